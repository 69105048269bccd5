import zipfile

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from roifile import ImagejRoi, roiwrite

from napari_nucseg import NucsegError
from napari_nucseg.image.outlines.fill import filled
from napari_nucseg.image.references import read_reference

SQUARE = [[2, 1], [6, 1], [6, 4], [2, 4]]


def test_every_kind_of_roi_fills_as_imagej_filled_it(data):
    paths = sorted((data / "hard_cases/imagej").glob("*.roi"))
    assert len(paths) >= 13
    for path in paths:
        theirs = tifffile.imread(path.with_suffix(".mask.tif")) > 0
        assert_array_equal(read_reference(path, theirs.shape) > 0, theirs, path.name)
    for name in ("slice3", "hyper_c2_z3"):
        stack = read_reference(paths[0].with_stem(name), (5, *theirs.shape))
        assert np.asarray(stack).any(axis=(1, 2)).tolist() == [False, False, True, False, False]


@given(st.integers(1, 47), st.integers(1, 39))
def test_outlines_that_meet_share_no_pixel_and_miss_none(x, y):
    corners = [[-4, -4], [20, -4], [20, 16], [-4, 16]]
    covered = np.zeros((16, 20), int)
    for i in range(4):
        triangle = np.array([corners[i - 1], corners[i], [x / 2 - 4, y / 2 - 4]], float)
        window, inside = filled(ImagejRoi.frompoints(triangle), covered.shape)
        covered[window] += inside
    assert (covered == 1).all()


def test_a_set_as_a_mac_zips_it_with_planes_in_its_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("set/a.roi", ImagejRoi.frompoints(SQUARE, name="0002-0002-0004").tobytes())
        archive.writestr("__MACOSX/set/._a.roi", "litter")
    assert np.asarray(read_reference(tmp_path / "a.zip", (3, 8, 8))).sum((1, 2)).tolist() == [
        0,
        12,
        0,
    ]


def test_outlines_of_another_image_or_of_several_times_are_refused(tmp_path):
    roiwrite(tmp_path / "a.zip", [ImagejRoi.frompoints(SQUARE, t=t, name=str(t)) for t in (0, 1)])
    with pytest.raises(NucsegError, match="several time points"):
        read_reference(tmp_path / "a.zip", (8, 8))
    ImagejRoi.frompoints(np.add(SQUARE, 50)).tofile(tmp_path / "a.roi")
    with pytest.raises(NucsegError, match="outside the image"):
        read_reference(tmp_path / "a.roi", (8, 8))


def test_a_label_file_that_calls_its_planes_channels_fits_its_image(tmp_path):
    labels = np.arange(5 * 64, dtype=np.uint16).reshape(5, 8, 8)
    about = {"axes": "CYX", "Channel": {"Name": list("abcde")}}
    tifffile.imwrite(tmp_path / "a.ome.tif", labels, metadata=about)
    assert_array_equal(read_reference(tmp_path / "a.ome.tif", labels.shape), labels)
    with pytest.raises(NucsegError, match="5 channels"):
        read_reference(tmp_path / "a.ome.tif", (8, 8))
