"""Correcting nuclei in 3-D, and taking over labels made elsewhere."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from napari_nucseg import NucleiSettings, NucsegError, read_analysis
from napari_nucseg.errors import UnreadablePlane
from napari_nucseg.files.analysis import save_analysis
from napari_nucseg.image.image import Image
from napari_nucseg.labels.analysis import Analysis, State
from napari_nucseg.labels.recovery import Recovery
from napari_nucseg.measure.settings import DepthSettings
from napari_nucseg.nuclei import quick_edits
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.taking import with_labels
from napari_nucseg.nuclei.volume import method as volume_method

SHAPE = (24, 48, 64)
UPPER, LOWER, ALONE = CENTRES = (6, 16, 16), (13, 16, 16), (12, 30, 46)
SETTINGS = NucleiSettings(
    pixel_size=1, nucleus_size=14, dark_nuclei=False, reflectance=False, field="frame"
)
LINKED = DepthSettings(z_step=2, link=True)


def balls():
    z, y, x = np.indices(SHAPE)
    inside = [(2 * (z - a)) ** 2 + (y - b) ** 2 + (x - c) ** 2 < 49 for a, b, c in CENTRES]
    return np.select(inside, [1, 2, 3])


def opened(depth=LINKED, settings=SETTINGS):
    light = ndimage.gaussian_filter(150.0 * (balls() > 0), (0.6, 0.8, 0.8))
    pixels = np.random.default_rng(0).poisson(10 + light).astype(np.uint8)
    return Analysis(State(NucleiMethod(Image(pixels), settings).with_depth(depth), depth=depth))


def seen(analysis):
    return np.array([analysis.store.labels(z) for z in range(SHAPE[0])])


def tune(analysis, **changes):
    method = analysis.method
    analysis.store.method = method.configured(method.settings.replace(**changes), None)


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def click(centre):
    return centre[0], centre[1:]


@pytest.fixture
def analysis():
    return opened()


def test_nuclei_that_touch_from_above_are_two(analysis):
    labels = seen(analysis)
    assert len(np.unique(labels)) == 4
    assert min(iou(labels == labels[c], balls() == balls()[c]) for c in CENTRES) > 0.75


def test_a_deleted_nucleus_goes_whole_and_stays_gone_and_comes_back_by_add(analysis):
    store, before = analysis.store, seen(analysis)
    quick_edits.delete(store, ALONE[0] + 2, ALONE[1:])
    assert_array_equal(seen(analysis), np.where(before == before[ALONE], 0, before))
    tune(analysis, nucleus_size=18)
    assert not seen(analysis)[:, :, 32:].any()
    quick_edits.add_sections(store, quick_edits.outline(store.method, *click(ALONE)))
    labels = seen(analysis)
    assert iou(labels == labels[ALONE], balls() == 3) > 0.7
    store.undo(), store.undo(), tune(analysis, nucleus_size=14)
    assert_array_equal(seen(analysis), before)


def test_add_outlines_a_spot_that_is_no_candidate_and_else_a_ball(analysis, monkeypatch):
    monkeypatch.setattr(type(analysis.method), "candidate_at", lambda *_: None)
    tune(analysis, threshold=1)
    for centre in (ALONE, (19, 36, 12)):
        sections = quick_edits.outline(analysis.method, *click(centre))
        quick_edits.add_sections(analysis.store, sections)
    labels = seen(analysis)
    assert iou(labels == labels[ALONE], balls() == 3) > 0.85
    assert 2 * (labels == labels[19, 36, 12]).sum() == pytest.approx(4.19 * 7**3, rel=0.1)


@pytest.mark.parametrize("how", ["click", "below", "line"])
def test_merge_and_split_act_through_the_planes(analysis, how):
    store, before = analysis.store, seen(analysis)
    quick_edits.merge(store, *click(UPPER), LOWER[1:], LOWER[0])
    both = seen(analysis) == before[UPPER]
    assert both[np.isin(before, [before[UPPER], before[LOWER]])].all()
    if how == "click":
        quick_edits.split(store, store.method, *click(UPPER))
    elif how == "below":
        quick_edits.split_below(store, 9, UPPER[1:])
    else:
        quick_edits.cut(store, UPPER[0], (5, 16), (28, 16))
    tune(analysis, nucleus_size=12)
    labels = seen(analysis)
    assert len(np.unique(labels)) == 4 and labels[both].all()
    if how == "line":
        assert labels[6, 16, 13] == labels[13, 16, 13] != labels[13, 16, 19] == labels[6, 16, 19]
    else:
        assert min(iou(labels == labels[c], before == before[c]) for c in (UPPER, LOWER)) > 0.9


def test_the_brush_changes_one_plane_and_revert_gives_back_the_whole_nucleus(analysis):
    store, before = analysis.store, seen(analysis)
    expected, label = before.copy(), before[ALONE]
    expected[18, 28:32, 44:48] = label  # A plane that it does not reach.
    store.write(18, np.s_[28:32, 44:48], label)
    store.commit()
    tune(analysis, nucleus_size=18)
    assert_array_equal(seen(analysis) == label, expected == label)
    tune(analysis, nucleus_size=14)
    store.revert(ALONE[0])
    assert_array_equal(seen(analysis), before)
    assert not store.corrections


def test_sections_corrected_plane_by_plane_join_their_nucleus():
    analysis = opened(replace(LINKED, link=False))
    store, (z, y, x) = analysis.store, ALONE
    store.write(z, np.s_[y - 2 : y + 2, x : x + 12], store.labels(z, (y, x)))
    store.review(z + 1)
    flat = seen(analysis) > 0
    analysis.depth = LINKED
    labels = seen(analysis)
    assert len(np.unique(labels)) == 4 and labels[z, y, x + 11] == labels[z - 1, y, x]
    assert_array_equal(labels[z + 1] > 0, flat[z + 1])
    assert_array_equal(labels[z, :, 32:] > 0, flat[z, :, 32:])
    quick_edits.delete(store, z - 1, (y, x))
    assert not seen(analysis)[:, :, 32:].any()


def test_the_version_of_a_plane_changes_when_a_correction_elsewhere_changes_it(analysis):
    store, (_, y, x) = analysis.store, ALONE
    z = int(seen(analysis)[ALONE]) // 1000  # Its middle plane.
    before = [store.version(at) for at in (z + 2, 22)]
    store.exclude([z], np.indices(SHAPE[1:])[1] > 32)
    assert not store.labels(z + 2, (y, x))
    assert [store.version(at) == old for at, old in zip((z + 2, 22), before, strict=True)] == [0, 1]


def test_each_candidate_is_listed_on_one_plane(analysis):
    labels, method = seen(analysis), analysis.method
    solids = [solid for z in range(SHAPE[0]) for solid in method.centred_on(z) if solid.score > 0.5]
    assert [solid.label for solid in solids] == np.unique(labels)[1:].tolist()
    for solid in solids:
        painted = np.zeros(SHAPE, bool)
        for z, pixels in solid.sections().items():
            painted[z][pixels] = True
        assert_array_equal(painted, labels == labels[solid.centre])
        assert solid.volume == painted.sum()


def test_the_threshold_searches_nothing_again(analysis, monkeypatch):
    seen(analysis)
    monkeypatch.setattr(volume_method.search, "search_block", None)
    tune(analysis, threshold=1)
    assert not seen(analysis).any() and analysis.method.rejected(ALONE[0]).ids


def test_saved_labels_stand_until_any_plane_changes(analysis, tmp_path, monkeypatch):
    before = seen(analysis)
    save_analysis(analysis, tmp_path / "a.nucseg")
    with monkeypatch.context() as patch:
        patch.setattr(volume_method.search, "search_block", None)
        again = read_analysis(tmp_path / "a.nucseg")
        assert again.store.linked and again.depth == LINKED
        quick_edits.delete(again.store, *click(ALONE))
        assert_array_equal(seen(again), np.where(before == before[ALONE], 0, before))
    analysis.method.image.data[10:15, :, 32:] = 10
    assert save_analysis(analysis, tmp_path / "a.nucseg") == [10, 11, 12, 13, 14]
    labels = seen(read_analysis(tmp_path / "a.nucseg"))
    assert before[ALONE] not in labels and labels[UPPER]


def test_a_plane_that_cannot_be_read_fails_alone(analysis, monkeypatch):
    picture = NucleiMethod.picture

    def failing(method, z, window=...):
        if z == ALONE[0] + 1:
            raise UnreadablePlane("cut short")
        return picture(method, z, window)

    monkeypatch.setattr(NucleiMethod, "picture", failing)
    store, (z, y, x) = analysis.store, ALONE
    with pytest.raises(NucsegError, match="cut short"):
        store.labels(z + 1)
    assert store.labels(z, (y, x)) == store.labels(z + 2, (y, x)) != 0
    quick_edits.delete(store, z, (y, x))
    monkeypatch.undo()
    assert not seen(analysis)[:, :, 32:].any()


def test_an_autosave_keeps_its_nucleus_apart_from_one_that_has_its_id(analysis):
    start, states = analysis.state, []
    for planes, column in (((20, 21, 22), 2), ((19, 21, 23), 50)):
        each = Analysis(start)
        quick_edits.add_sections(each.store, dict.fromkeys(planes, np.array([[40], [column]])))
        states.append(each.state)
    merged = Recovery(states[0], start, states[1], has_file=False, follows=False, newer=False)
    labels = seen(Analysis(merged.result()))
    assert len({*labels[20:23, 40, 2]}) == len({*labels[19::2, 40, 50]}) == 1
    assert 0 != labels[21, 40, 2] != labels[21, 40, 50] != 0


@pytest.mark.parametrize("ids", ["3-D", "plane by plane"])
def test_labels_made_elsewhere_are_corrected_and_saved(ids, tmp_path):
    theirs = np.roll(balls(), 3, axis=2) * 70_000
    analysis = opened(replace(LINKED, link=ids != "3-D"))
    if ids != "3-D":
        theirs = np.stack([ndimage.label(plane)[0] for plane in theirs])
    before, truth = seen(analysis), np.roll(balls(), 3, axis=2)
    analysis.adopt(with_labels(analysis.state, theirs))
    labels = seen(analysis)
    assert analysis.store.linked and not analysis.store.worked_on
    assert len(np.unique([labels.ravel(), truth.ravel()], axis=1).T) == 4
    quick_edits.delete(analysis.store, *click(UPPER))
    tune(analysis, threshold=1)
    save_analysis(analysis, tmp_path / "a.nucseg")
    assert_array_equal(seen(read_analysis(tmp_path / "a.nucseg")), labels * (truth != 1))
    analysis.store.revert(UPPER[0])
    assert_array_equal(seen(analysis), labels)
    for _ in range(3):
        analysis.store.undo()
    tune(analysis, threshold=0.5)
    assert_array_equal(seen(analysis), before)


def test_labels_that_do_not_suit_are_refused_with_the_cause():
    analysis = opened(DepthSettings())
    with pytest.raises(NucsegError, match=r"3-D objects\. Give the pixel size and the z step"):
        with_labels(analysis.state, balls() * 7)
    with pytest.raises(NucsegError, match="shape"):
        with_labels(analysis.state, balls()[1:])
    analysis.adopt(with_labels(analysis.state, balls() > 0))
    assert_array_equal(seen(analysis) > 0, balls() > 0)
    with pytest.raises(NucsegError, match="taken over plane by plane"):
        analysis.depth = LINKED
    assert not analysis.store.linked and not analysis.depth.link


def test_a_block_that_is_no_longer_wanted_is_given_up(analysis, monkeypatch):
    store, started, go_on, read = analysis.store, threading.Event(), threading.Event(), []
    clean = volume_method.search.clean_plane

    def slow(plane):
        read.append(plane)
        started.set()
        assert go_on.wait(60)
        return clean(plane)

    monkeypatch.setattr(volume_method.search, "clean_plane", slow)
    store.request(5)
    assert started.wait(60)
    tune(analysis, nucleus_size=12)
    go_on.set()
    for thread in threading.enumerate():
        if thread.name == "nucseg-planes":
            thread.join(60)
    assert len(read) == 1 and not store.error(5)
