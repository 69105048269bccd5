from dataclasses import replace

import dask.array as da
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from napari_nucseg import NucsegError, read_sections, read_stack
from napari_nucseg.image.image import Image

RGB = np.random.default_rng(0).integers(0, 256, (3, 20, 24, 3), np.uint8)
GREY = np.rint(RGB.mean(-1))


def test_every_channel_and_time_is_reached_with_the_typed_calibration(tmp_path):
    data = np.arange(2 * 3 * 5 * 64, dtype=np.uint16).reshape(2, 3, 5, 8, 8)
    about = {"axes": "TCZYX", "Channel": {"Name": ["DAPI", "GFP", "RCM"]}, "PhysicalSizeX": 2}
    tifffile.imwrite(tmp_path / "a.ome.tif", data, metadata=about)
    image = replace(read_stack(tmp_path / "a.ome.tif", channel=1, time=0), pixel_size=0.3)
    assert (image.channel_names, image.time_points) == (("DAPI", "GFP", "RCM"), 2)
    for t, c in np.ndindex(2, 3):
        other = image.at(time=t).at(channel=c)
        assert_array_equal(other.data, data[t, c])
        assert (other.pixel_size, other.source.time, other.source.channel) == (0.3, t, c)
    assert_array_equal(image.at(time=1).data, data[1, 1])
    with pytest.raises(NucsegError, match="no channel 3"):
        image.at(channel=3)


@pytest.mark.parametrize("form", ["array", "dask", "file", "folder"])
def test_colour_comes_along_until_a_channel_is_chosen(tmp_path, form):
    if form == "file":
        tifffile.imwrite(tmp_path / "a.tif", RGB, photometric="rgb")
        image = read_stack(tmp_path / "a.tif")
    elif form == "folder":
        for z, plane in enumerate(RGB):
            iio.imwrite(tmp_path / f"{z}.png", plane)
        image = read_stack(tmp_path)
    else:
        array = np.moveaxis(RGB, -1, 1)
        image = Image.from_array(da.from_array(array) if form == "dask" else array, channel_axis=1)
    assert image.coloured and image.shape == (3, 20, 24)
    assert isinstance(image.section(1), np.ndarray if form == "array" else da.Array)
    assert_array_equal(image.section(1), RGB[1])
    assert_array_equal(image.data, GREY)
    blue = image.at(channel=2)
    assert not blue.coloured and blue.channel_names[blue.channel] == "blue"
    assert_array_equal(blue.section(1), RGB[1, ..., 2])


def test_two_channels_of_an_array_must_be_chosen_from():
    with pytest.raises(NucsegError, match="2 channels"):
        Image.from_array(RGB[..., :2], channel_axis=-1)
    with pytest.raises(NucsegError, match="not one of colours"):
        Image.from_array(RGB, channel_axis=4)


def test_sections_keep_their_own_sizes_and_pixel_sizes(tmp_path):
    for name, picture, step in (("a", RGB[0], 2), ("b", RGB[1, :9], 4)):
        about = {"PhysicalSizeX": step, "PhysicalSizeY": step}
        tifffile.imwrite(tmp_path / f"{name}.ome.tif", picture, metadata=about)
    image = read_sections(tmp_path)
    assert (image.names, image.pixel_sizes, image.pixel_size) == (("a", "b"), (2, 4), None)
    assert (image.shape, image.picture.shape) == ((2, 20, 24), (2, 20, 24, 3))
    assert_array_equal(image.section(1), RGB[1, :9])
    assert_array_equal(image.data[1, :9], GREY[1, :9])
    assert replace(image, pixel_size=3).pixel_sizes == (3, 3)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_fourth_dye_is_not_dropped_as_opacity(lazy):
    form = da.from_array if lazy else np.asarray
    dyes = form(np.concatenate([RGB, RGB[..., :1] // 2], axis=-1))
    with pytest.raises(NucsegError, match="4 channels"):
        Image.from_array(dyes, channel_axis=-1)
    cut_out = np.where(np.arange(24) < 5, 0, 255).astype(np.uint8)
    for alpha in (cut_out, np.float32(255)):
        rgba = np.concatenate([RGB, np.broadcast_to(alpha, GREY.shape)[..., None]], axis=-1)
        assert_array_equal(Image.from_array(form(rgba), channel_axis=-1).rgb, RGB)


@pytest.mark.parametrize(
    ("array", "known", "message"),
    [
        ("stack.tif", {}, "Open stack.tif first"),
        ([GREY[0], GREY[0, :5]], {}, "one size"),
        (GREY, {"depths": (0, 1)}, "2 depths for 3 planes"),
        (GREY, {"z_step": 2}, "no z_step"),
        (RGB, {"channel_axis": "c"}, "not one of colours"),
    ],
)
def test_slips_with_arrays_are_named(array, known, message):
    with pytest.raises(NucsegError, match=message):
        Image.from_array(array, **known)


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i4", "f4"])
def test_grey_is_the_same_in_memory_and_lazily(dtype):
    rgba = np.random.default_rng(0).integers(0, 256, (2, 30, 40, 4)).astype(dtype)
    rgba[..., 3] = 255
    for pixels in (rgba, rgba[0], da.from_array(rgba)):
        grey, mean = Image.from_array(pixels, channel_axis=-1).data, pixels[..., :3].mean(axis=-1)
        np.testing.assert_allclose(grey, mean if dtype == "f4" else np.rint(mean), 1e-6)
