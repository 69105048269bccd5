"""Each stage alone, against a plain or a known answer."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops

from napari_nucseg.hippocampus import Region, Section, synthetic_section
from napari_nucseg.hippocampus.scores import points_on_layer
from napari_nucseg.hippocampus.steps.lines import Line, draw_bands, points_of
from napari_nucseg.hippocampus.steps.padding import fill_padding
from napari_nucseg.hippocampus.steps.paper.atlas import TISSUE_PIXEL, atlas_slice, atlas_slices
from napari_nucseg.hippocampus.steps.paper.deformable import PIXEL, band_contrast, fit_models
from napari_nucseg.hippocampus.steps.paper.evolution import evolve
from napari_nucseg.hippocampus.steps.paper.expansion import expand_windows
from napari_nucseg.hippocampus.steps.paper.registration import register
from napari_nucseg.hippocampus.steps.paper.texture import LEVELS, WINDOWS, texture_features
from napari_nucseg.hippocampus.steps.paper.thresholding import (
    iterative_otsu,
    otsu_segmenter,
    segment_windows,
)
from napari_nucseg.hippocampus.steps.section import Grid


def test_the_atlas_has_the_layers_where_the_anatomy_does():
    def layers(lines):
        return sorted(line.layer for line in lines)

    assert layers(atlas_slice(87).dorsal) == [1]
    assert layers(atlas_slice(135).dorsal) == layers(atlas_slice(135).ventral) == [1, 2]
    assert not atlas_slice(190).ventral
    for one in atlas_slices():
        assert one.tissue[*(points_of(one.dorsal) // TISSUE_PIXEL).astype(int).T].all()


@pytest.mark.parametrize(("number", "side"), [(108, 1), (156, -1)])
def test_registration_recovers_a_slice_and_its_placement(number, side):
    chosen = atlas_slice(number)
    cos, sin = 3 * np.cos(0.25), 3 * np.sin(0.25)
    linear = np.array([[cos, sin], [-sin, cos]]) * (1, side)
    shift = (200, 280) - linear @ np.argwhere(chosen.tissue).mean(axis=0)
    tissue = cv2.warpAffine(chosen.tissue * 1.0, np.c_[linear[::-1, ::-1], shift[::-1]], (560, 400))
    best = register(Section.from_image(1 - tissue / 2, "dark"))[0]
    assert best.mirrored == (side < 0) and abs(best.slice.number - number) <= 6
    assert best.pixel_size == pytest.approx(TISSUE_PIXEL / 3, rel=0.05)
    points = (points_of(chosen.dorsal) / TISSUE_PIXEL - 0.5) @ linear.T + shift
    region = best.region(tissue.shape)
    assert (points > region[:2]).all() and (points < region[2:]).all()


@pytest.mark.parametrize("fill", [0, 255])
def test_the_corners_of_a_turned_image_are_filled_but_glass_is_not(fill):
    tissue = np.random.default_rng(0).uniform(100, 200, (200, 300)).astype(np.float32)
    turned = ndimage.rotate(tissue, 20, order=1, cval=fill)
    fill_padding(turned)
    assert turned.min() >= 100 and turned.max() <= 200
    section = np.where(np.pad(atlas_slice(141).tissue, 5), np.float32(150), np.float32(fill))
    fill_padding(section)
    assert section[0, 0] == fill


def test_a_crop_is_not_registered(synthetic):
    assert register(Section.from_image(synthetic[0])) == []


def test_evolution_solves_each_problem_within_its_bounds():
    targets = np.array([[0.3, -0.2], [5.0, 0.0]])
    random = np.random.default_rng(0)
    population, costs = evolve(
        lambda members: ((members - targets[:, None]) ** 2).sum(axis=2),
        random.uniform(-1, 1, (2, 20, 2)),
        (-np.ones(2), np.ones(2)),
        60,
        random,
    )
    assert population[:, 0] == pytest.approx(np.array([[0.3, -0.2], [1, 0]]), abs=1e-3)
    assert (np.diff(costs) >= 0).all()


def test_the_models_find_their_own_shape_among_others():
    lines = atlas_slice(126).dorsal
    matrix = np.array([[0.98, 0.2, 0], [-0.2, 0.98, 0]]) / PIXEL
    matrix[:, 2] = (120, 150) - matrix[:, :2] @ points_of(lines).mean(axis=0)
    labels = draw_bands([line.transformed(matrix) for line in lines], (240, 300))
    shapes = [atlas_slice(number).dorsal for number in (96, 126, 198)]
    fit = fit_models(band_contrast(np.float32(labels == 0)), shapes, np.random.default_rng(0))
    assert fit.index == 1 and fit.scale == pytest.approx(1, abs=0.1)
    assert points_on_layer(fit.lines, labels, tolerance=2) > 0.9


def test_otsu_is_repeated_past_glass_and_keeps_the_largest_piece():
    window = np.full((40, 40), 100, np.uint8)
    window[:, :10], window[18:26, 10:], window[2:5, 30:33] = 255, 70, 70
    expected = np.zeros((40, 40), bool)
    expected[18:26, 10:] = True
    assert np.array_equal(iterative_otsu(window), expected)
    assert not iterative_otsu(np.full((9, 9), 7, np.uint8)).any()


def test_layers_that_touch_are_parted_between_their_lines():
    grey = np.ones((100, 200), np.float32)
    grey[40:60] = 0
    lines = [Line(k, np.array([[y, 0.0], [y, 199]]), np.full(2, 10)) for k, y in ((1, 44), (2, 55))]
    labels = segment_windows(lines, grey.shape, otsu_segmenter(grey))
    assert (labels[40:49] == 1).all() and (labels[51:60] == 2).all()


@pytest.mark.parametrize(
    ("limit", "least", "most"), [(0, 100, 105), (250, 240, 275), (999, 400, 400)]
)
def test_expansion_goes_as_far_as_the_classifier_allows(limit, least, most):
    grey = np.ones((120, 400), np.float32)
    grey[50:62] = 0
    grey[70:75, 200:230] = 0
    lines, segmenter = (
        [Line(2, np.array([[56.0, 10], [56, 80]]), np.full(2, 12))],
        otsu_segmenter(grey),
    )
    labels = expand_windows(
        segment_windows(lines, grey.shape, segmenter),
        lines,
        segmenter,
        lambda layer, points: points[:, 1] < limit,
        np.random.default_rng(0),
    )
    assert least <= (labels[56] == 2).sum() <= most and not labels[64:].any()


@given(st.integers(0, 999), st.integers(2, 69), st.integers(2, 79))
def test_texture_features_equal_those_of_scipy_and_scikit_image(seed, y, x):
    levels = np.random.default_rng(seed).integers(LEVELS, size=(70, 80), dtype=np.uint8)
    features = texture_features(levels, np.array([[y, x]])).reshape(len(WINDOWS), 11)
    for size, measured in zip(WINDOWS, features, strict=True):
        window = levels[
            max(0, y - size // 2) : y + size // 2, max(0, x - size // 2) : x + size // 2
        ]
        values, shares = window.ravel() + 0.5, np.bincount(window.ravel()) / window.size
        pairs = graycomatrix(window, [2**0.5], [np.pi / 4], LEVELS, normed=True)
        i, j = np.indices((LEVELS, LEVELS))
        expected = [
            *(values.mean(), values.std(), stats.skew(values), stats.kurtosis(values) + 3),
            *(stats.entropy(shares, base=2), stats.variation(values), (shares**2).sum()),
            *(graycoprops(pairs, name)[0, 0] for name in ("contrast", "correlation", "ASM")),
            (pairs[..., 0, 0] / (1 + abs(i - j))).sum(),
        ]
        assert measured == pytest.approx(expected, rel=1e-3, abs=1e-3)


@given(st.floats(0.3, 3), st.booleans(), st.integers(30, 60), st.integers(40, 100))
def test_a_grid_maps_pixels_points_and_labels_alike(zoom, mirrored, y, x):
    labels = cv2.circle(np.zeros((100, 140), np.uint8), (x, y), 14, 2, -1)
    grid = Grid.over(Region(10, 21, 90, 130), zoom, mirrored)
    grey = Section.from_image(labels, "dark").sample(grid)
    centre = (np.indices(grid.shape) * grey).sum(axis=(1, 2)) / grey.sum()
    assert (grid.to_image @ np.r_[centre, 1])[:2] == pytest.approx((y, x), abs=0.2)
    back = grid.place_labels(grid.take_labels(labels), labels.shape)
    assert (back != labels).sum() < 0.15 * (labels > 0).sum()


def test_a_large_image_is_reduced_without_shifting_it():
    image = np.zeros((301, 7001), np.uint8)
    image[100:160, 5000:5100] = 1
    section = Section.from_image(image, "dark")
    grid = section.grid(Region(50, 4801, 250, 5300), 0.2)
    grey = section.sample(grid)
    centre = (np.indices(grid.shape) * grey).sum(axis=(1, 2)) / grey.sum()
    assert section.reduction == 3
    assert (grid.to_image @ np.r_[centre, 1])[:2] == pytest.approx((129.5, 5049.5), abs=0.3)


def test_synthetic_images_follow_their_seed(synthetic):
    image, labels = synthetic
    assert image.shape == (500, 625, 3) and set(np.unique(labels)) == {0, 1, 2}
    assert np.array_equal(image, synthetic_section(2, pixel_size=4.2)[0])
    assert not np.array_equal(labels, synthetic_section(3, pixel_size=4.2)[1])
    assert image[labels > 0].mean() < image[labels == 0].mean() - 30
