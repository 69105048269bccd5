"""What training does beyond the object filter, and what it must leave alone."""

import dataclasses
import io
import re

import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from skimage.draw import ellipse
from skimage.segmentation import expand_labels

from napari_nucseg import Image, NucleiSettings, NucsegError, segment_nuclei, train_nuclei
from napari_nucseg.files.models import load_model, model_from_bytes, model_to_bytes
from napari_nucseg.labels.analysis import Analysis, State
from napari_nucseg.measure.scores import compare, scores
from napari_nucseg.measure.settings import DepthSettings
from napari_nucseg.models.model import model_checksum
from napari_nucseg.models.training import verdict
from napari_nucseg.nuclei.learning import examples
from napari_nucseg.nuclei.learning.effect import effect
from napari_nucseg.nuclei.learning.untouched import Flips
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.review.queue import Review, stack_questions
from napari_nucseg.nuclei.simulate import image_model
from napari_nucseg.nuclei.volume.simulate import simulate_volume
from napari_nucseg.progress import unwatched
from tools.nuclei.data import UNSEEN_MODEL, set_frames

BRIGHT = {"nucleus_size": 8 / 0.75, "dark_nuclei": False, "reflectance": True, "field": "frame"}


def with_dark_nuclei(seed):
    """Every third nucleus is a dark spot, which is no candidate at any threshold."""
    image, labels = image_model(2.6, seed=seed, size=192, count=36)
    dark = (labels > 0) & (labels % 3 == 0)
    return np.where(dark, image // 8, image), labels, dark


def analysis_of(picture, **settings):
    image = Image.from_array(picture, channel_axis=-1 if picture.shape[-1] == 3 else None)
    return Analysis(State(NucleiMethod(image, NucleiSettings(**settings))))


@pytest.fixture(scope="module")
def taught():
    images, labels, _ = zip(*map(with_dark_nuclei, range(3)), strict=True)
    return train_nuclei(list(images), list(labels), NucleiSettings(**BRIGHT))


def test_nuclei_that_were_no_candidates_appear(taught):
    image, labels, dark = with_dark_nuclei(7)
    assert (segment_nuclei(image, threshold=0, **BRIGHT)[dark] > 0).mean() < 0.1
    found = segment_nuclei(image, model=taught.model, **BRIGHT)
    assert (found[dark] > 0).mean() > 0.6 and scores([compare(found, labels)])["f1"] > 0.9
    assert "Learned: " in taught.learned and "what nuclei look like" in taught.learned


def test_a_model_file_holds_what_was_learned(taught):
    again, (image, *_) = model_from_bytes(model_to_bytes(taught.model)), with_dark_nuclei(7)
    assert model_checksum(again) == model_checksum(taught.model)
    assert_array_equal(*(segment_nuclei(image, model=m, **BRIGHT) for m in (again, taught.model)))


@pytest.mark.parametrize("harm", [lambda a: a[1:], lambda a: a * np.nan, lambda a: a.ravel()])
def test_a_damaged_adapter_is_refused(taught, harm):
    arrays, file = dict(np.load(io.BytesIO(model_to_bytes(taught.model)))), io.BytesIO()
    np.savez(file, **arrays | {"adapter_hidden_weights": harm(arrays["adapter_hidden_weights"])})
    with pytest.raises(NucsegError, match="damaged"):
        model_from_bytes(file.getvalue())


def test_a_second_round_keeps_the_first_and_follows_wider_outlines(taught):
    images, labels, _ = zip(*map(with_dark_nuclei, range(3, 6)), strict=True)
    wide = [expand_labels(each, 1.5) for each in labels]
    model = train_nuclei(list(images), wide, NucleiSettings(**BRIGHT), taught.model).model
    image, truth, dark = with_dark_nuclei(7)
    before, after = (segment_nuclei(image, model=m, **BRIGHT) for m in (taught.model, model))
    dice = [
        scores([compare(found, expand_labels(truth, 1.5))])["dice"] for found in (before, after)
    ]
    assert dice[1] > dice[0] + 0.07 and (after[dark] > 0).mean() > 0.6


def test_labels_that_teach_nothing_leave_the_model_as_it_was():
    """A quarter of the nuclei are left out at random."""
    images, labels = zip(
        *(image_model(2.6, seed=s, size=160, count=28) for s in range(3)), strict=True
    )
    found = [segment_nuclei(image, **BRIGHT) for image in images]
    rng = np.random.default_rng(0)
    labels = [each * (rng.random(each.max() + 1) > 0.25)[each] for each in found]
    training = train_nuclei(list(images), labels, NucleiSettings(**BRIGHT))
    image, truth = image_model(2.6, seed=9, size=256, count=70)
    f1 = [
        scores([compare(segment_nuclei(image, model=model, **BRIGHT), truth)])["f1"]
        for model in (None, training.model)
    ]
    assert f1[1] >= f1[0] and training.after >= training.before
    assert "help" in training.learned


def test_only_what_was_touched_counts_as_the_users_word():
    image, _ = image_model(2.6, size=192, count=36)
    store = analysis_of(np.stack([image] * 3), **BRIGHT).store
    shown = store.labels(0)
    kept, deleted = np.unique(shown)[1:3]
    store.keep(0, [kept])
    store.write(0, shown == deleted, 0)
    store.exclude([0], np.tile(np.arange(192) > 180, (192, 1)) & (shown == 0))
    store.review(2)
    touched, reviewed = examples.corrected_planes(store, unwatched)
    assert_array_equal(touched.labels, shown * (shown == kept))
    assert_array_equal(touched.status == examples.DECIDED, np.isin(shown, [kept, deleted]))
    assert (touched.status[:, 181:][shown[:, 181:] == 0] == examples.IGNORED).all()
    assert (reviewed.status == examples.DECIDED).all()
    assert_array_equal(reviewed.labels, store.labels(2))


def after_deleting(chosen, picture, **settings):
    """The labels before, and those of the model that is trained on these deletions alone."""
    analysis = analysis_of(picture, **settings)
    before = analysis.store.labels(0)
    analysis.store.write(0, np.isin(before, chosen(before)), 0)
    analysis.store.commit()
    return before, segment_nuclei(picture, model=train_nuclei(analysis).model, **settings)


def discs(radii):
    """Sharp fluorescent objects on a grid, all beyond doubt, and their labels."""
    rng, labels = np.random.default_rng(0), np.zeros((240, 240), np.int32)
    for label, (y, x) in enumerate(np.ndindex(8, 8), 1):
        centre = 30 * np.array([y, x]) + 15 + rng.uniform(-3, 3, 2)
        labels[ellipse(*centre, *radii(label), labels.shape, rng.uniform(0, 3))] = label
    glow = cv2.GaussianBlur(20 + 140.0 * (labels > 0), (0, 0), 1)
    return rng.poisson(glow).astype(np.uint8), labels


GLOWING = {"nucleus_size": 14, "dark_nuclei": False, "reflectance": False, "field": "frame"}


def test_deleting_some_of_many_like_nuclei_does_not_teach_to_find_none():
    picture, _ = discs(lambda _: (6, 8))
    before, after = after_deleting(lambda found: np.unique(found)[1::4], picture, **GLOWING)
    assert scores([compare(after, before)])["f1"] > 0.98


def test_deleting_half_of_a_false_kind_drops_the_rest_of_it():
    picture, truth = discs(lambda label: (4, 11) if label % 3 == 0 else (7, 7))
    rods = (truth > 0) & (truth % 3 == 0)
    half = rods & (truth % 2 == 0)
    before, after = after_deleting(lambda found: np.unique(found[half])[1:], picture, **GLOWING)
    assert (before[rods & ~half] > 0).mean() > 0.8 and (after[rods & ~half] > 0).mean() < 0.3
    assert (after[(truth > 0) & ~rods] > 0).mean() > 0.85


@given(st.integers(6, 200), st.integers(20, 5000), st.floats(0.3, 1), st.floats(0, 0.2))
def test_removals_that_hit_the_deletions_only_by_chance_are_a_loss(deleted, shown, share, doubt):
    right, untouched, all_doubt = share * deleted, share * shown, doubt * (deleted + shown)
    flips = Flips(right, 0, untouched, share * all_doubt, deleted, all_doubt, shown, untouched)
    assert flips.gain < -0.5 * untouched


def test_a_dozen_strokes_bring_in_the_pale_nuclei_of_a_stained_section():
    picture = np.ascontiguousarray(skimage.data.immunohistochemistry()[200:, 100:])
    analysis = analysis_of(picture, nucleus_size=14, dark_nuclei=True, reflectance=False)
    store = analysis.store
    # The early network, which never saw a marker beside a pale counterstain.
    store.method = analysis.method.with_model(load_model(UNSEEN_MODEL))
    # Model-labelled: y, x, the two radii and the angle.
    for stroke in [
        *[(227, 116, 12, 5, 0.7), (157, 88, 10, 4, 0.1), (160, 306, 11, 4, 0.1)],
        *[(166, 318, 11, 4, 0), (74, 143, 8, 6, 0.5), (197, 138, 10, 5, 0.2)],
        *[(47, 353, 10, 4, -0.4), (265, 81, 8, 4, 0.1), (77, 21, 6, 4, 0.4)],
        *[(12, 186, 6, 5, 0.4), (294, 112, 7, 4, 0.7), (125, 92, 6, 4, 0.1)],
    ]:
        store.write(0, ellipse(*stroke[:4], rotation=stroke[4]), store.new_id(0))
        store.commit()
    before, training = store.labels(0), analysis.method.train(store.snapshot(), unwatched)
    store.method = analysis.method.with_model(training.model)
    red, _, blue = cv2.blur(picture, (15, 15)).astype(int).transpose(2, 0, 1)
    stroma = blue > red - 5
    counts = [
        [len(np.unique(labels[part])) for labels in (before, store.labels(0))]
        for part in (stroma, red > blue + 40)
    ]
    assert counts[0][1] >= counts[0][0] + 15 and abs(counts[1][1] - counts[1][0]) <= 8
    added = int(training.effect.split()[3])
    assert added >= 15 and "corrections and answers" in training.held_out


def test_answers_in_3d_teach_which_candidates_to_keep():
    """To this user, the smaller objects are no nuclei."""
    stack, _ = simulate_volume(range(0, 40, 2), 160)
    depth = DepthSettings(z_step=2.0, link=True)
    method = NucleiMethod(Image(stack), NucleiSettings(pixel_size=1.0)).with_depth(depth)
    analysis = Analysis(State(method, depth=depth))
    questions = [q for q in stack_questions(analysis.store) if q.presumed]
    least = np.quantile([q.ncr_effect for q in questions], 0.4)
    answers = ((q, q.yes if q.ncr_effect > least else ()) for q in questions)
    Review(analysis.store, questions).answer(answers)
    training = train_nuclei(analysis)
    model = model_from_bytes(model_to_bytes(training.model))
    labels = segment_nuclei(stack, model=model, pixel_size=1.0, z_step=2.0, link=True)
    right = [bool(labels[q.plane, *q.centre]) == (q.ncr_effect > least) for q in questions]
    assert training.after > training.before and np.mean(right) > 0.8


def test_analyses_are_checked():
    image, labels = image_model(2.6, size=96, count=8)
    one, other = analysis_of(image), analysis_of(image, method="paper")
    for arguments, cause in [
        (([one],), "Too few labels"),
        (([one, other],), "differ in their method"),
        (([one, image],), "Give nothing else"),
        ((one, labels), "Give nothing else"),
        ((image,), "needs labels"),
        ((image, labels, {"pixel_size": 1}), "as NucleiSettings"),
        ((image, labels, None, None, -1), "seed must be"),
    ]:
        with pytest.raises(NucsegError, match=cause):
            train_nuclei(*arguments)


def test_of_many_planes_those_that_say_most_are_used(monkeypatch):
    monkeypatch.setattr(examples, "MOST_PIXELS", 2.5 * 96**2)
    settings = NucleiSettings(**BRIGHT, full_scale=255)
    planes = [
        examples.LabelledPlane(*image_model(size=96, count=n), np.full((96, 96), 2), settings)
        for n in (2, 7, 1, 5, 3)
    ]
    assert [example.source for example in examples.best_examples(planes, None)] == [1, 3]


def test_answers_on_more_planes_than_there_is_room_for_all_count(monkeypatch):
    monkeypatch.setattr(examples, "MOST_PIXELS", 2 * 400**2)
    image, labels = image_model(2.6, size=400, count=100)
    settings = NucleiSettings(**BRIGHT, full_scale=255)
    planes = [
        examples.LabelledPlane(image, labels * (labels == n), 1 + (labels == n), settings)
        for n in range(1, 11)
    ]
    best = examples.best_examples(planes, None)
    assert [(e.source, len(e.places)) for e in best] == [(z, 1) for z in range(10)]
    whole = [np.sum(e.labels > 0) == np.sum(labels == n) for n, e in enumerate(best, 1)]
    assert all(whole) and min(example.weight for example in best) > 5


def test_deletions_alone_are_given_no_score(taught):
    assert "Score" in verdict(taught)
    assert verdict(dataclasses.replace(taught, before=0, after=0)) == taught.learned


def test_a_model_that_changes_only_what_is_settled_says_so(taught):
    store = analysis_of(with_dark_nuclei(7)[0], **BRIGHT).store
    said, count = effect(store, taught.model, unwatched), len(np.unique(store.labels(0))) - 1
    assert re.fullmatch(rf"It would add \d+ nuclei.*, where there are {count} now\.", said)
    store.review(0)
    assert "for other images" in effect(store, taught.model, unwatched)


def test_large_nuclei_are_learned_from_fewer_pixels_and_a_blank_does_no_harm():
    image, labels = image_model(2.6, size=96, count=12)
    image, labels = (np.pad(a.repeat(6, 0).repeat(6, 1), (0, 1), "edge") for a in (image, labels))
    settings = NucleiSettings(**BRIGHT | {"nucleus_size": 64, "field": "tissue"}, full_scale=255)
    plane = examples.LabelledPlane(image, labels, np.full(labels.shape, 2, np.uint8), settings)
    (example,) = examples.best_examples([plane], None)
    assert example.settings.nucleus_pixels == 32 and max(example.labels.shape) <= 288
    odd = labels * (labels != 1)
    training = train_nuclei([image, image * 0], [odd, labels * (labels == 1)], settings)
    assert training.before > 0.8


def test_three_images_of_a_lab_that_no_network_saw(data):
    frames = set_frames("tissue_dapi", "test")
    model = train_nuclei([f.image for f in frames[:3]], [f.labels for f in frames[:3]]).model
    before, after = (
        scores(compare(segment_nuclei(f.image, model=m), f.labels) for f in frames[3:])["f1"]
        for m in (None, model)
    )
    assert 1 - after < 0.85 * (1 - before)
