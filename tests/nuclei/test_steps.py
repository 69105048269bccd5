"""Each fast step against a plain version written from the paper."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.morphology import local_minima

from napari_nucseg.nuclei.settings import NucleiSettings
from napari_nucseg.nuclei.steps.candidates import seeds
from napari_nucseg.nuclei.steps.components import (
    components,
    connected_runs,
    fill_holes,
    paint,
    touching,
)
from napari_nucseg.nuclei.steps.grid import Window
from napari_nucseg.nuclei.steps.growth import grown_apart
from napari_nucseg.nuclei.steps.resampling import Axis, resampled
from napari_nucseg.nuclei.steps.scm import time_matrix

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=14)
MASKS = arrays(bool, SHAPES, fill=st.nothing())
TIMES = arrays(np.uint8, SHAPES, elements=st.sampled_from([0, 2, 3, 4]), fill=st.nothing())


@given(st.integers(0, 1000), st.sampled_from([0, 0.025, 0.25]), st.sampled_from([0.8, 1.078]))
def test_time_matrix_follows_the_equations(seed, linking, g):
    s = np.random.default_rng(seed).random((13, 40), np.float32)
    weights = linking * np.array([[0.5, 1, 0.5], [1, 0, 1], [0.5, 1, 0.5]])
    u = e = y = expected = np.zeros(s.shape)
    for n in range(1, 7):
        u = 0.928 * u + s * ndimage.convolve(y, weights, mode="constant") + s
        y = (u > e).astype(float)
        e = g * e + 1.4 * y
        expected = np.where((expected == 0) & (y > 0) & (n > 1), n, expected)
    found = time_matrix(s, f=0.928, g=g, h=1.4, linking=linking, iterations=6)
    assert np.array_equal(found, expected)


@given(MASKS, st.sampled_from([4, 8]))
def test_components_agree_with_scipy(mask, connectivity):
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    expected, count = ndimage.label(mask, structure)
    labels, found = components(mask, connectivity)
    assert found == count and np.array_equal(labels, expected)
    assert np.array_equal(fill_holes(mask), ndimage.binary_fill_holes(mask))
    marks = np.eye(*mask.shape, dtype=bool)
    assert np.array_equal(
        touching(mask, marks, connectivity), mask & np.isin(expected, expected[marks])
    )


@given(TIMES)
def test_seeds_are_regional_minima(times):
    levels = np.where(times == 0, 4, times)
    expected = local_minima(np.pad(levels, 1, constant_values=9))[1:-1, 1:-1]
    runs, count = seeds(times, unfired=4)
    found = paint(runs, np.ones(count, bool), times.shape)
    assert np.array_equal(found, expected & (levels < levels.max()))


def grown(times):
    """From the pixels of the first pulse."""
    runs, count = connected_runs(times == 2)
    ids = np.arange(1, count + 1, dtype=np.int32)
    return paint(runs, ids, times.shape), paint(grown_apart(runs, times), ids, times.shape)


@given(TIMES)
def test_each_pixel_goes_to_a_seed_that_reaches_it_at_the_earliest_pulse(times):
    start, labels = grown(times)
    assert np.array_equal(labels[start > 0], start[start > 0])
    assert np.array_equal(labels > 0, touching(times > 0, start > 0, 4))
    for pulse in (3, 4):
        reached = touching((times > 0) & (times <= pulse), start > 0, 4)
        for label in range(1, start.max() + 1):
            own = reached & (labels == label)
            assert np.array_equal(touching(own, start == label, 4), own)


def test_seeds_meet_at_the_latest_pulse():
    _, labels = grown(np.array([[2, 3, 3, 3, 3, 5, 2]], np.uint8))
    assert labels[0, :5].tolist() == [1] * 5


@given(st.integers(0, 1000), st.integers(13, 96), st.sampled_from([(), (3,)]))
def test_resampling_is_a_blur_and_a_bicubic_warp(seed, step, colour):
    step /= 32  # OpenCV 4 rounds places to this share of a pixel.
    picture = np.random.default_rng(seed).integers(0, 256, (37, 45, *colour), np.uint8)
    down, across = Axis(0.3125, step, int(36 / step)), Axis(0.125, step, int(44 / step))
    blurred = cv2.GaussianBlur(np.float32(picture), (0, 0), 0.3 * max(step**2 - 1, 1e-6) ** 0.5)
    expected = cv2.warpAffine(
        blurred,
        np.array([[step, 0, across.origin], [0, step, down.origin]]),
        (across.length, down.length),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    found = resampled(picture, down, across, black_beyond=False)
    np.testing.assert_allclose(found, expected, atol=0.1)


@given(st.floats(4, 40), st.sampled_from([0.5, 1, 2]), st.integers(0, 20))
def test_the_working_grid_keeps_objects_in_place(size, aspect, corner):
    settings = NucleiSettings(nucleus_size=size, pixel_aspect=aspect, full_scale=255)
    disc = np.hypot(*np.ogrid[-70:60, -65:65]) < 40
    window = Window.over(np.s_[corner:130, corner:130], settings)
    grey, _ = window.image(disc * np.uint8(255), np.ones(disc.shape, bool), settings)
    back = window.to_plane((grey > 127).astype(np.int32))
    assert ndimage.center_of_mass(back) == pytest.approx(
        (70 - corner, 65 - corner), abs=0.2 + 0.2 / min(window.zoom)
    )
    assert back.sum() == pytest.approx(disc.sum(), rel=0.04)
