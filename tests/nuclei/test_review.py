import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from skimage.draw import ellipse

from napari_nucseg import (
    Image,
    NucleiSettings,
    NucsegError,
    doubtful_nuclei,
    load_model,
    read_analysis,
    segment_nuclei,
)
from napari_nucseg.files.analysis import save_analysis
from napari_nucseg.labels.analysis import Analysis, State
from napari_nucseg.labels.method import PlaneLabels
from napari_nucseg.labels.runs import Runs
from napari_nucseg.labels.store import LabelStore
from napari_nucseg.measure.scores import compare, scores
from napari_nucseg.measure.settings import DepthSettings
from napari_nucseg.nuclei.derived import PlaneWise
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.review.opinions import Opinion
from napari_nucseg.nuclei.review.outline import Outline
from napari_nucseg.nuclei.review.questions import questions_among
from napari_nucseg.nuclei.review.queue import Review, stack_questions
from napari_nucseg.nuclei.review.rivals import Rivals
from napari_nucseg.nuclei.volume.simulate import simulate_volume
from tools.nuclei.data import HELD_OUT_MODEL, rcm_frames
from tools.nuclei.oracle import Oracle, store_of


@pytest.fixture(scope="module")
def begun(tissue):
    method = NucleiMethod(Image(tissue[3:6], 0.75), NucleiSettings(pixel_size=0.75))
    return method, stack_questions(LabelStore(method))


@pytest.fixture
def review(begun):
    return Review(LabelStore(begun[0]), begun[1])


def drawn(*ellipses):
    labels = np.zeros((40, 60), np.uint32)
    for label, numbers in enumerate(ellipses, 1):
        labels[ellipse(*numbers)] = label
    return labels


ONE, TWO = drawn((20, 30, 7, 14)), drawn((20, 23, 7, 7), (20, 37, 7, 7))


def review_of(shown, other, score=0.95):
    """Of a plane on which five of six opinions see `other`."""
    opinions = [Opinion(Runs.encode(p), np.full(p.max(), score)) for p in [shown, *[other] * 5]]
    found = PlaneLabels.whole_field(shown)
    questions = questions_among(Rivals(found.labels, opinions, 150), 0, found.field)
    return Review(LabelStore(PlaneWise(shown.shape, shown.dtype, lambda _: shown)), questions)


def test_the_table_lists_every_kept_nucleus_and_some_others_in_order(tissue, begun):
    table = doubtful_nuclei(tissue[3:6], pixel_size=0.75)
    labels = segment_nuclei(tissue[3:6], pixel_size=0.75)
    y, x = (np.rint(table[name] / 0.75).astype(int) for name in ("y_um", "x_um"))
    assert_array_equal(labels[table.plane, y, x], table.label)
    assert_array_equal(table.kept, table.label > 0)
    assert (~table.kept).sum() > 0 and table.kept.sum() >= 0.95 * (len(np.unique(labels)) - 1)
    assert not table.label[table.kept].duplicated().any()
    assert table.doubt.is_monotonic_decreasing
    assert table.doubt.tolist() == [round(question.doubt, 2) for question in begun[1]]
    single = table.query("question == 'nucleus' and kept")
    assert_array_equal(single.area_um2, np.bincount(labels.ravel())[single.label] * 0.75**2)


def test_among_equals_what_changes_the_ncr_most_comes_first(begun):
    sure = [q.ncr_effect for q in begun[1] if round(q.doubt, 2) == round(begun[1][-1].doubt, 2)]
    assert len(set(sure)) > 5 and sure == sorted(sure, reverse=True)


@pytest.mark.parametrize("settings", [{}, {"method": "paper"}])
def test_with_no_pixel_size_places_are_in_pixels_and_a_blank_has_none(tissue, settings):
    table = doubtful_nuclei(tissue[4], **settings)
    assert len(table) and "area_px" in table and not table.filter(like="_um").columns.size
    blank = doubtful_nuclei(np.zeros((64, 64), np.uint8), **settings)
    assert blank.empty and list(blank) == list(table)


@pytest.mark.parametrize(("shown", "other", "kind"), [(ONE, TWO, "split"), (TWO, ONE, "merge")])
@pytest.mark.parametrize("two", [True, False])
def test_a_split_or_a_merge_is_one_question_and_one_answer(shown, other, kind, two):
    review = review_of(shown, other, score=0.99)
    review = Review(review.store, [q for q in review.questions if q.kind == kind])
    (question,) = review.upcoming()
    review.answer([(question, question.yes if two else question.no)])
    assert scores([compare(review.store.labels(0), TWO if two else ONE)])["f1_iou_0.9"] == 1
    assert not review.upcoming()
    review.store.undo()
    assert_array_equal(review.store.labels(0), shown)
    assert review.upcoming() == [question]


def test_a_nucleus_that_only_second_opinions_see_is_offered():
    review = review_of(ONE * 0, ONE)
    (question,) = review.upcoming()
    assert question.doubt > 0.5 and not question.shown
    review.answer([(question, question.yes)])
    assert_array_equal(review.store.labels(0) > 0, ONE > 0)


@given(st.data())
def test_answers_do_what_they_say_and_nothing_else(begun, data):
    review = Review(store := LabelStore(begun[0]), begun[1])
    question, yes = data.draw(st.sampled_from(begun[1][:40])), data.draw(st.booleans())
    z, chosen = question.plane, question.yes if yes else question.no
    before, asked = store.labels(z), np.zeros(store.shape[1:], bool)
    for outline in question.yes + question.no:
        asked[outline.pixels(z)] = True
    review.answer([(question, chosen)])
    after = store.labels(z)
    assert_array_equal(after[~asked], before[~asked])
    assert len(set(after[asked].tolist()) - {0}) == len(chosen)
    assert np.count_nonzero(after[asked]) == sum(outline.area(z) for outline in chosen)
    assert not review.is_open(question)
    assert len(review.upcoming()) >= len(begun[1]) - 2


def test_answers_outlast_new_settings_and_a_save_and_are_not_asked_again(begun, tmp_path):
    analysis = Analysis(State(begun[0]))
    kept, missed = ([q for q in begun[1] if bool(q.shown) == x and not q.no][:4] for x in (1, 0))
    answers = dict(zip(kept + missed, [True, False] * 4, strict=False))
    Review(analysis.store, begun[1]).answer((q, q.yes if a else q.no) for q, a in answers.items())
    for threshold in (0.0, 1.0):
        settings = analysis.method.settings.replace(threshold=threshold)
        analysis.store.method = analysis.method.configured(settings, None)
        assert {q: bool(analysis.store.labels(q.plane, q.centre)) for q in answers} == answers
    save_analysis(analysis, tmp_path / "a.nucseg")
    table = doubtful_nuclei(again := read_analysis(tmp_path / "a.nucseg"))
    assert len(table) > 20
    for q in answers:
        near = np.hypot(table.y_px - q.centre[0], table.x_px - q.centre[1]) < 3
        assert not (near & (table.plane == q.plane)).any()
    with pytest.raises(NucsegError, match="own settings"):
        doubtful_nuclei(again, threshold=0.3)


def test_skipped_questions_come_last_and_other_corrections_close_some(review):
    first, second = review.upcoming(2)
    review.skip(first)
    assert review.upcoming()[0] is second and review.upcoming()[-1] is first
    review.store.review(0)
    review.store.exclude([1], np.tile(np.arange(192) < 96, (192, 1)))
    left = review.upcoming()
    assert {q.plane for q in left} == {1, 2}
    assert min(q.centre[1] for q in left if q.plane == 1) >= 96


def test_a_plane_that_is_no_longer_reviewed_needs_new_questions(begun):
    store = LabelStore(begun[0])
    for z in (0, 1):
        store.review(z)
    review = Review(store, stack_questions(store))
    assert {q.plane for q in review.questions} == {2} and not review.outdated
    store.review(1, False)
    assert review.outdated


def test_the_errors_left_follow_how_the_answers_went(begun):
    left = []
    for wrong in (False, True):
        review = Review(LabelStore(begun[0]), begun[1])
        review.answer((q, q.yes if q.presumed != wrong else q.no) for q in review.upcoming(12))
        left.append(review.errors_left())
    assert left[0] < sum(q.doubt for q in review.upcoming()) < left[1]


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("labels", [ONE, np.roll(ONE, -13, axis=0)])
def test_a_resized_outline_has_that_area_around_the_same_pixels(labels, factor):
    outline = Outline.of({0: np.nonzero(labels)}, labels.shape)
    rows, columns = outline.resized(factor).pixels(0)
    assert len(rows) == round(factor * labels.sum())
    assert labels[rows, columns].sum() == min(len(rows), labels.sum())


def test_in_3d_a_nucleus_is_asked_about_once_and_answered_whole():
    stack, _ = simulate_volume(range(0, 40, 2), 80)
    calibration = {"pixel_size": 1.0, "z_step": 2.0, "link": True}
    table, labels = doubtful_nuclei(stack, **calibration), segment_nuclei(stack, **calibration)
    assert sorted(table.label[table.kept]) == np.unique(labels)[1:].tolist()

    method = NucleiMethod(Image(stack), NucleiSettings(pixel_size=1.0, threshold=1))
    store = LabelStore(method.with_depth(DepthSettings(z_step=2.0, link=True)))
    review = Review(store, stack_questions(store))
    first, second = review.upcoming(2)
    review.answer([(first, first.yes), (second, ())])
    after = np.stack([store.labels(z) for z in range(len(stack))])
    (label,) = np.unique(after)[1:]
    assert len(first.yes[0].runs) > 3
    assert_array_equal(after == label, labels == labels[first.plane, *first.centre])
    assert not {first, second} & set(review.upcoming())


def test_thirty_answers_on_unseen_confocal_frames(data):
    model, after, doubts, wrong = load_model(HELD_OUT_MODEL), [], [], []
    for frame in rcm_frames("test"):
        store, oracle = store_of(frame.image, model), Oracle(frame.labels)
        questions = stack_questions(store)
        doubts += [question.doubt for question in questions]
        wrong += [oracle.choice(question) is not question.shown for question in questions]
        Review(store, questions).answer((q, oracle.choice(q)) for q in questions[:30])
        after.append(compare(store.labels(0), frame.labels))
    assert scores(after)["f1"] > 0.93
    assert sum(doubts) == pytest.approx(sum(wrong), rel=0.15)
