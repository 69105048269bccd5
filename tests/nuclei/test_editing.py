import dask.array as da
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_nucseg import NucleiSettings, NucsegError
from napari_nucseg.nuclei.editing import outline_at, split_object
from napari_nucseg.nuclei.simulate import image_model


@pytest.mark.parametrize("limits", [{}, {"method": "paper"}, {"min_area": 1000}])
def test_a_click_outlines_the_nucleus_whether_or_not_it_is_a_candidate(limits):
    image, truth = image_model(3, size=400, count=30)
    for label in range(1, 6):
        wanted = truth == label
        point = np.argwhere(wanted).mean(axis=0) + 1
        pixels = outline_at(da.from_array(image), point, NucleiSettings(**limits))
        shared = wanted[pixels].sum()
        assert shared / (wanted.sum() + len(pixels[0]) - shared) > 0.55


@given(st.integers(0, 59), st.integers(0, 59), st.sampled_from([None, 3, 30]))
def test_a_click_on_nothing_gives_a_disc(y, x, size):
    settings = NucleiSettings(nucleus_size=size)
    rows, columns = outline_at(np.zeros((60, 60)), (y, x), settings)
    distance = np.hypot(rows - y, columns - x) / settings.nucleus_pixels
    assert distance.min() == 0 and 0.3 < distance.max() < 0.6


def test_a_click_outside_is_refused():
    with pytest.raises(NucsegError, match="outside"):
        outline_at(np.zeros((9, 9)), (-2, 3), NucleiSettings())


@pytest.mark.parametrize("sign", [1, -1])
def test_unequal_nuclei_part_at_their_waist(sign):
    y, x = np.ogrid[:30, :44]
    large, small = np.hypot(y - 15, x - 14) < 11, np.hypot(y - 15, x - 30) < 7
    parts = split_object(large | small, sign * (large | small))
    assert (parts[large & ~small] == parts[15, 14]).mean() > 0.97
    assert (parts[small & ~large] == 3 - parts[15, 14]).mean() > 0.95


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_any_mask_is_covered_by_two_parts(mask):
    assume(mask.sum() > 1)
    parts = split_object(mask, np.random.default_rng(0).random(mask.shape))
    assert np.array_equal(parts > 0, mask) and set(parts[mask]) == {1, 2}
