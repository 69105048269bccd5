import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.measure import regionprops
from skimage.morphology import disk

from napari_nucseg.measure.rings import inside_intensities, ring_intensities
from napari_nucseg.measure.shapes import compact_labels, object_shapes, solidity

LABELS = arrays(
    np.uint64,
    array_shapes(min_dims=2, max_dims=2, max_side=16),
    elements=st.sampled_from([0, 0, 3, 7, 2**40]),
)


@given(LABELS)
def test_shapes_agree_with_scikit_image(original):
    labels, ids = compact_labels(original)
    assert np.array_equal(np.insert(ids, 0, 0)[labels], original)
    shapes = object_shapes(labels, len(ids))
    solidities = solidity(shapes)
    for i, region in enumerate(regionprops(labels)):
        assert shapes.area[i] == region.area
        assert tuple(shapes.bbox[i]) == region.bbox
        assert shapes.centroid[i] == pytest.approx(region.centroid)
        assert shapes.extent[i] == pytest.approx(region.extent)
        assert solidities[i] == pytest.approx(region.solidity)
        major, minor = np.array(region.inertia_tensor_eigvals) + 1 / 12
        assert shapes.eccentricity[i] == pytest.approx(np.sqrt(1 - minor / major), abs=1e-6)


@given(LABELS, st.sampled_from([1, 1, 4, 11]))
def test_intensities_agree_with_plain_dilation(original, stretch):
    # Wide objects cross the words of 64 bits in which their rows are held.
    original = original.repeat(stretch, axis=1)
    labels, ids = compact_labels(original)
    rng = np.random.default_rng(0)
    image, where = rng.integers(0, 256, labels.shape), rng.random(labels.shape) < 0.8
    shapes = object_shapes(labels, len(ids))
    inside = np.array(inside_intensities(shapes, image)[0])
    around = np.array(ring_intensities(shapes, image, where=where))
    octagon = np.abs(np.mgrid[-4:5, -4:5]).sum(axis=0) <= 6
    for i in range(len(ids)):
        mask = labels == i + 1
        ring = ndimage.binary_dilation(mask, octagon) & ~ndimage.binary_dilation(mask, disk(2))
        for found, v in ((inside[:, i], image[mask]), (around[:, i], image[ring & where])):
            expected = [v.mean(), v.std(), v.min(), v.max()] if v.size else [np.nan] * 4
            np.testing.assert_allclose(found, expected, atol=1e-6)


def test_tall_pixels_make_a_flat_rectangle_square():
    labels = np.ones((5, 10), np.int32)
    assert object_shapes(labels, 1, pixel_aspect=2).eccentricity == pytest.approx(0, abs=1e-6)
