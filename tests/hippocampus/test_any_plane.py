"""Sections in any plane and turned any way; and none where there is none."""

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from napari_nucseg import Image, NucsegError, segment_hippocampus
from napari_nucseg.hippocampus import layer_scores, method, train_hippocampus
from napari_nucseg.hippocampus.steps.adaptive import pruning
from napari_nucseg.hippocampus.steps.cuts import atlas_cut, atlas_cuts, cuts_to_try
from napari_nucseg.hippocampus.steps.lines import mapped
from napari_nucseg.hippocampus.steps.matching import Seen, match_atlas

LAYER_OF = np.array([0, 1, 1, 1, 2], np.uint8)


def dice(labels, reference):
    scores = layer_scores(labels, reference)
    return min(scores["dice_sp"], scores["dice_sg"])


def test_a_coronal_section_gives_both_sides_its_plane_and_its_level(coronal):
    _, subfields, result = coronal
    assert (result.plane, result.localization.dark_cells) == ("coronal", False)
    assert result.level == pytest.approx(-2.0, abs=0.1)
    for half in np.s_[:, :475], np.s_[:, 475:]:
        assert dice(result.labels[half], LAYER_OF[subfields[half]]) > 0.85


@pytest.mark.parametrize("degrees", [90, 205])
def test_it_may_be_turned_any_way(coronal, degrees):
    image, subfields = (ndimage.rotate(one, degrees, order=0) for one in coronal[:2])
    result = segment_hippocampus(255 - image)
    assert result.plane == "coronal" and dice(result.labels, LAYER_OF[subfields]) > 0.85


def test_the_plane_can_be_overruled_and_the_papers_method_stays_sagittal(coronal):
    crop = coronal[0][100:330, 150:475]
    assert segment_hippocampus(crop).plane == "coronal"
    assert segment_hippocampus(crop, plane="sagittal", min_confidence=0).plane == "sagittal"
    assert segment_hippocampus(crop, slice_number=288).level == pytest.approx(-1.8)
    assert not segment_hippocampus(coronal[0], method="paper").found


@settings(max_examples=12)
@example(("coronal", 288), 0, 0.8515625, 1)
@given(
    st.sampled_from([("sagittal", 135), ("coronal", 288), ("coronal", 336), ("horizontal", 164)]),
    st.floats(0, 6.3),
    st.floats(0.85, 1.15),
    st.sampled_from([1, -1]),
)
def test_a_cut_is_recognized_by_its_shape_in_any_pose(which, angle, zoom, mirror):
    cut = atlas_cut(*which)
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    pose = np.array([[cos, mirror * sin, 700], [-sin, mirror * cos, -300], [0, 0, 1]])
    sides = (1, -1)[: 1 + cut.paired]
    points = mapped(np.concatenate([cut.points_on(side) for side in sides]), pose)
    frame = np.array([[-1e5, -1e5], [1e5, 1e5]])
    seen = Seen(points, np.tile(cut.layers, len(sides)), frame)
    matches = match_atlas(seen, cuts_to_try("auto", None))
    assert [match.cut.plane for match in matches] == [cut.plane] * len(sides)
    for match in matches:
        assert abs(match.number - cut.number) <= 8
        # A shrunken hippocampus is much like that of a level further forward.
        assert abs(np.linalg.det(match.matrix)) ** 0.5 == pytest.approx(zoom, rel=0.13)
        fitted = mapped(match.cut.points_on(match.side), match.matrix)
        assert np.median(KDTree(points).query(fitted)[0]) < 40


def test_cuts_that_another_thread_loaded_at_the_same_time_serve_as_well():
    cut, cuts = atlas_cut("sagittal", 135), cuts_to_try("sagittal", 135)
    atlas_cuts.cache_clear()
    seen = Seen(cut.points, cut.layers, np.array([[0, 0], [1e5, 1e5]]))
    assert match_atlas(seen, cuts)[0].cut.index == cut.index


def test_a_band_that_the_atlas_has_no_place_for_is_left_out(coronal, monkeypatch):
    """Here, a copy of a dentate gyrus in the middle of the thalamus."""
    image = coronal[0].copy()
    image[330:420, 390:560] = image[170:260, 280:450]
    result = segment_hippocampus(image)
    assert result.found and not result.labels[280:].any()
    monkeypatch.setattr(pruning, "_plausible", lambda sighting, line, misfits: [line])
    assert segment_hippocampus(image, min_confidence=0).labels[280:].any()


@pytest.mark.parametrize("tiles", [(1, 2), (2, 1), (3, 4)])
def test_several_sections_are_refused_until_a_region_is_drawn(coronal, tiles):
    """The largest is a whole slide."""
    image, subfields = (one[::2, ::2] for one in coronal[:2])
    slide = np.tile(image, tiles)
    with pytest.raises(NucsegError, match=r"more than one section.*draw a region"):
        segment_hippocampus(slide)
    labels = segment_hippocampus(slide, region=(0, 0, *image.shape)).labels
    own = labels[: image.shape[0], : image.shape[1]]
    assert dice(own, LAYER_OF[subfields]) > 0.8 and own.sum() == labels.sum()


def test_a_refusal_is_worked_out_once(coronal, monkeypatch):
    asked, localize = [], method.localize
    monkeypatch.setattr(method, "localize", lambda *a, **k: asked.append(a) or localize(*a, **k))
    sections = method.SectionMethod(Image.from_array(np.tile(coronal[0][::2, ::2], (1, 2))))
    for _ in range(2):
        with pytest.raises(NucsegError, match="more than one section"):
            sections.outcome(0)
    assert len(asked) == 1


def test_a_third_hippocampus_is_refused_but_can_be_learned_from(coronal):
    image, truth = (np.pad(one, [(0, 250), (0, 0)]) for one in (coronal[0], LAYER_OF[coronal[1]]))
    image[-230:, 150:475] = image[100:330, 150:475]
    with pytest.raises(NucsegError, match="more than one section"):
        segment_hippocampus(image)
    assert train_hippocampus([image], [truth]).before > 0.8


def test_a_hemisphere_that_has_slipped_on_the_slide_is_still_found(coronal):
    def torn(array):
        left, right = np.hsplit(array, [475])
        return np.hstack([left, np.zeros_like(left[:, :90]), ndimage.rotate(right, 25, **how)])

    how = {"order": 0, "reshape": False}
    result, truth = segment_hippocampus(torn(coronal[0])), torn(LAYER_OF[coronal[1]])
    for half in np.s_[:, :475], np.s_[:, 475:]:
        assert dice(result.labels[half], truth[half]) > 0.85
    marks = result.localization.landmarks
    seen = marks.courses >= 0
    assert (marks.sides[seen] == np.where(marks.points[seen, 1] < 500, -1, 1)).all()


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("abba_s14", 0.9),
        ("abba_s16", 0.85),
        ("justinas_plate73", 0.9),
        ("visium_he_frozen2", 0.88),
        ("oregon_dapi_A5", 0.75),  # Its fimbria is as bright as CA3.
        ("oregon_dapi_A2", 0.75),  # Its optic tract lies where the atlas has ventral CA3.
    ],
)
def test_sections_of_labs_that_the_model_has_not_seen(real, name, least):
    section, model = real(name)
    result = segment_hippocampus(section.image(), model=model)
    assert result.plane == "coronal" and dice(result.labels, section.layers()) > least
    away = cv2.distanceTransform((section.layers() == 0).view(np.uint8), cv2.DIST_L2, 5)
    assert np.mean(away[result.labels > 0] * section.pixel_size > 100) < 0.03


def test_the_cerebellum_beside_a_hippocampus_is_no_dentate_gyrus(real):
    section, model = real("Prox1")
    result = segment_hippocampus(section.image(), model=model)
    assert result.plane == "sagittal" and not result.labels[:, 1950:].any()


def test_a_horizontal_section_is_known_for_one(real):
    section, model = real("brainmaps_323")
    assert segment_hippocampus(section.image(), model=model).plane == "horizontal"


def test_the_outline_of_a_whole_section_tells_the_plane_of_a_lone_hippocampus(real, coronal):
    """By its layers alone, this young mouse's section is horizontal."""
    assert segment_hippocampus(real("sebre_panel1")[0].image()).plane == "sagittal"
    halved = coronal[0].copy()
    halved[:, 475:] = halved[0, 0]
    assert segment_hippocampus(halved).plane == "coronal"


def test_a_broad_and_faint_layer_stands_if_it_is_the_only_one(real):
    section, model = real("sebre_panel1")
    assert set(segment_hippocampus(section.image(), model=model).labels.flat) == {0, 1, 2}


@pytest.mark.parametrize(
    "name", ["cb_1_0", "cb_5_0", "cb_29_3", "mob_bubble", "ara_plate16", "justinas_plate113"]
)
def test_cerebellum_olfactory_bulb_and_bubbles_are_not_found(real, name):
    section, unseen = real(name)
    for model in (unseen, None):
        result = segment_hippocampus(section.image(), model=model)
        assert not result.found and result.plane is None and not result.subfields.any()
