import shutil
import struct
import sys

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

from napari_nucseg import NucsegError, read_labels, read_sections, read_stack, segment_nuclei
from napari_nucseg.image import contents
from tests.image.czi import Tile, write_czi
from tests.image.lif import write_lif

OME = {"axes": "ZYX", "PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75, "PhysicalSizeZ": 4}


def frames(suffix, convert=lambda plane: plane):
    def write(path, stack):
        path.mkdir()
        for z, plane in enumerate(stack):
            iio.imwrite(path / f"v{z}{suffix}", convert(plane))

    return write


def tiff(convert=lambda stack: stack, **options):
    return lambda path, stack: tifffile.imwrite(path, convert(stack), **options)


def appended(path, stack):
    for plane in stack:
        tifffile.imwrite(path, plane, append=True)


def palette(plane):
    picture = Image.fromarray(255 - plane).convert("P")
    picture.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3))
    return picture


def palette_frames(path, stack):
    path.mkdir()
    for z, plane in enumerate(stack):
        palette(plane).save(path / f"{z}.bmp")


def ome_zarr(version):
    def write(path, stack):
        axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
        scale = [{"type": "scale", "scale": [4000, 750, 750]}]
        image = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": scale}]}
        about = {"multiscales": [image]}
        about = {"ome": about} if version == 3 else about
        group = zarr.create_group(path, zarr_format=version, attributes=about)
        group.create_array("0", data=stack, chunks=(2, 64, 64))

    return write


def zeiss(path, stack):
    tiles = [Tile(plane, {"Z": z}) for z, plane in enumerate(stack)]
    write_czi(path, tiles, steps={"X": 0.75, "Y": 0.75, "Z": 4})


def leica(path, stack):
    write_lif(path, stack, "ZYX", {"X": 0.75, "Y": 0.75, "Z": 4})


CALIBRATED = {
    "a.ome.tif": tiff(metadata=OME),
    "imagej.tif": tiff(
        imagej=True,
        resolution=(1 / 750,) * 2,
        metadata={"axes": "ZYX", "unit": "nm", "spacing": 4000},
    ),
    "4.zarr": ome_zarr(2),
    "5.zarr": ome_zarr(3),
    "a.czi": zeiss,
    "a.lif": leica,
}
UNCALIBRATED = {
    "plain.tif": tiff(photometric="minisblack", resolution=(72, 72), metadata=None),
    "taken for colour.tif": tiff(photometric="rgb", planarconfig="separate"),
    "big.btf": tiff(photometric="minisblack", bigtiff=True, byteorder=">", resolution=(300, 300)),
    "tiled.TIFF": tiff(photometric="minisblack", tile=(64, 64), compression="zstd"),
    "one header.tif": tiff(imagej=True, truncate=True, metadata={"axes": "ZYX"}),
    "inverted.tif": tiff(lambda s: 255 - s, photometric="miniswhite"),
    "16.tif": tiff(lambda s: s * np.uint16(257), photometric="minisblack", compression="lzw"),
    "appended.tif": appended,
    "png #1 [核]": frames(".png"),
    "rgba": frames(".png", lambda p: np.dstack([p, p, p, np.full_like(p, 255)])),
    "bmp": frames(".BMP"),
    "tif": frames(".tif"),
    "palette": palette_frames,
}


@pytest.mark.parametrize("name", CALIBRATED | UNCALIBRATED)
def test_every_way_of_saving_gives_the_same_labels(tissue, tmp_path, name):
    (tmp_path / "é #2 (a)").mkdir()
    path = tmp_path / "é #2 (a)" / name
    (CALIBRATED | UNCALIBRATED)[name](path, tissue[:4])
    stack = read_stack(path)
    assert (stack.pixel_size, stack.depths) == (
        (0.75, (0, 4, 8, 12)) if name in CALIBRATED else (None, None)
    )
    assert stack.data.chunksize[0] == 1
    assert_array_equal(
        stack.data[2, 50:90, 100:] // (stack.data.dtype.itemsize * 256 - 255),
        tissue[2, 50:90, 100:],
    )
    assert_array_equal(segment_nuclei(stack.data), segment_nuclei(tissue[:4]))


@pytest.mark.parametrize(
    ("name", "shape", "choices", "z_step", "pixel_size"),
    [
        ("imagej/xyz_8bit__mitotic_plate_calibrated.tif", (6, 263, 263), (1, 1, 1), 3, 0.085196),
        ("imagej/xyzc_16bit__spots.tif", (17, 88, 89), (1, 2, 1), 0.4, 0.094134),
        ("imagej/xyzc_8bit_spheres.tif", (25, 50, 50), (1, 2, 1), 2, 1),
        ("imagej/xy_16bit_*", (253, 269), (1, 1, 1), None, 0.2),
        ("imagej/xyz_8bit__nucleus.tif", (7, 207, 207), (1, 1, 1), None, None),
        ("ome_tiff/z-series*", (5, 167, 439), (1, 1, 1), None, None),
        ("ome_tiff/time-series*", (167, 439), (1, 1, 7), None, None),
        ("ome_tiff/multi-channel.*", (167, 439), (1, 3, 1), None, None),
        ("ome_tiff/multi-channel-z*", (5, 167, 439), (1, 3, 1), None, None),
        ("ome_tiff/multifile", (5, 24, 18), (1, 1, 1), None, None),
        ("ome_tiff/multifile/*", (5, 24, 18), (1, 1, 1), None, None),
        ("tiff/shapes_*", (72, 128), (1, 1, 1), None, None),
        ("tiff/hopper*", (128, 128), (1, 1, 1), None, None),
        ("tiff/16bit*", (64, 64), (1, 1, 1), None, None),
        ("bmp_png/pal8*", (64, 127), (1, 1, 1), None, None),
        ("bmp_png/i_trns.png", (64, 64), (1, 1, 1), None, None),
        ("bmp_png/pil123p.png", (150, 162), (1, 1, 1), None, None),
        ("ome_zarr/ngio*", (10, 64, 64), (1, 1, 1), 1, 0.5),
        ("ome_zarr/*.zip", (128, 128), (1, 2, 1), None, None),
        ("ome_zarr/image-03.zarr", (2, 100, 100), (1, 1, 1), 1, 1),
        ("vendor/*.nd2", (10, 31, 38), (1, 2, 3), 0.5, 0.167809),
        ("vendor/*.czi", (2, 251, 251), (2, 1, 1), 0.3, 0.195644),
    ],
)
def test_real_files_open_as_they_state(data, name, shape, choices, z_step, pixel_size):
    paths = list((data / "formats").glob(name))
    assert paths
    for path in paths:
        inside = contents(path)
        assert (len(inside.scenes), len(inside.channels), inside.times) == choices
        last = dict(zip(("scene", "channel", "time"), np.subtract(choices, 1), strict=True))
        stack = read_stack(path, **last)
        assert stack.data.compute().shape == shape
        assert stack.pixel_size == (pixel_size and pytest.approx(pixel_size, rel=1e-5))
        assert (stack.depths and stack.depths[1]) == z_step


def test_one_picture_in_seven_encodings_is_one_picture(data):
    stacks = [read_stack(path) for path in (data / "formats" / "tiff").glob("shapes_*")]
    greys = np.array([stack.data.compute() / (stack.full_scale or 255) for stack in stacks])
    assert np.abs(greys - greys[0]).mean(axis=(1, 2)).max() < 0.01


def test_channels_and_times_must_be_chosen(tmp_path):
    data = np.arange(2 * 3 * 5 * 64, dtype=np.uint16).reshape(2, 3, 5, 8, 8)
    names = {"Name": ["DAPI", "GFP", "RCM"]}
    tifffile.imwrite(tmp_path / "a.ome.tif", data, metadata={"axes": "TCZYX", "Channel": names})
    with pytest.raises(NucsegError, match=r"2 time points. Choose a time: 0, 1"):
        read_stack(tmp_path / "a.ome.tif")
    with pytest.raises(NucsegError, match=r"no channel 3.*0 \(DAPI\), 1 \(GFP\), 2 \(RCM\)"):
        read_stack(tmp_path / "a.ome.tif", time=1, channel=3)
    assert_array_equal(read_stack(tmp_path / "a.ome.tif", time=1, channel=2).data, data[1, 2])
    tifffile.imwrite(tmp_path / "b.tif", data[0])
    with pytest.raises(NucsegError, match="which axis is depth"):
        read_stack(tmp_path / "b.tif")


def test_a_pyramid_with_oblong_pixels(tmp_path):
    image = np.random.default_rng(0).integers(0, 255, (300, 4200), np.uint8)
    sizes = {"PhysicalSizeX": 0.0005, "PhysicalSizeXUnit": "mm", "PhysicalSizeY": 1}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(image, tile=(128, 128), subifds=1, metadata=sizes)
        file.write(image[::2, ::2], tile=(128, 128), subfiletype=1)
    stack = read_stack(tmp_path / "a.ome.tif")
    assert (stack.pixel_size, stack.pixel_aspect) == (0.5, 2)
    assert_array_equal(stack.data, image)
    assert_array_equal(stack.levels[0], image[::2, ::2])


def test_alpha_is_laid_over_black_for_nuclei_and_white_for_sections(tmp_path):
    iio.imwrite(tmp_path / "a.png", np.array([[[90, 90, 90, 255], [90, 90, 90, 0]]], np.uint8))
    assert read_stack(tmp_path / "a.png").data.compute().tolist() == [[90, 0]]
    assert read_sections(tmp_path / "a.png").section(0)[0, :, 0].tolist() == [90, 255]


def test_labels_keep_their_ids_whatever_their_colours(tmp_path):
    palette(np.array([[255, 254, 250]], np.uint8)).save(tmp_path / "a.png")
    assert read_labels(tmp_path / "a.png").data.compute().tolist() == [[0, 1, 5]]
    iio.imwrite(tmp_path / "b.png", np.array([[[0, 0, 0], [255, 0, 0], [0, 255, 0]]], np.uint8))
    assert len(np.unique(read_labels(tmp_path / "b.png").data.compute())) == 3


@pytest.mark.parametrize("kept", [0, 0.0001, 0.3, 0.6, 0.99])
@pytest.mark.parametrize(
    "name",
    [
        "a.ome.tif",
        "imagej.tif",
        "plain.tif",
        "one header.tif",
        "appended.tif",
        "16.tif",
        "a.lif",
        "a.czi",
        "a.png",
        "a.jpg",
        "a.bmp",
    ],
)
def test_a_truncated_file_is_named_and_never_passes_for_a_shorter_stack(
    tissue, tmp_path, name, kept
):
    path = tmp_path / name
    write = (CALIBRATED | UNCALIBRATED).get(name, lambda path, stack: iio.imwrite(path, stack[0]))
    write(path, tissue[:4])
    whole = read_stack(path).data.compute()
    cut = tmp_path / f"cut {name}"
    cut.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(NucsegError, match=f"cut {name}"):
        assert_array_equal(read_stack(cut).data, whole)


def test_a_missing_part_of_an_ome_tiff_is_not_a_black_plane(data, tmp_path):
    for path in sorted((data / "formats/ome_tiff/multifile").iterdir())[:-1]:
        shutil.copyfile(path, tmp_path / path.name)
    with pytest.raises(NucsegError, match="missing"):
        read_stack(tmp_path / "multifile-Z1.ome.tiff")
    with pytest.raises(NucsegError, match="missing"):
        read_stack(tmp_path)


def test_absurd_sizes_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8), np.uint8), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(2_000_000_000)
    iio.imwrite(tmp_path / "a.bmp", np.zeros((8, 8), np.uint8))
    header = (tmp_path / "a.bmp").read_bytes()
    (tmp_path / "a.bmp").write_bytes(header[:18] + struct.pack("<ii", 10**6, 10**6) + header[26:])
    ome_zarr(3)(tmp_path / "a.zarr", np.zeros((2, 8, 8), np.uint8))
    zarr.open_array(tmp_path / "a.zarr" / "0").resize((10**6, 8, 8))
    tifffile.imwrite(
        tmp_path / "a.ome.tif", np.zeros((2, 8, 8), np.uint8), metadata={"axes": "ZYX"}
    )
    claim = tifffile.tiffcomment(tmp_path / "a.ome.tif").replace('SizeZ="2"', 'SizeZ="2000000000"')
    tifffile.tiffcomment(tmp_path / "a.ome.tif", claim)
    for name in ("a.tif", "a.bmp", "a.zarr", "a.ome.tif"):
        with pytest.raises(NucsegError, match=f"{name}.*limit"):
            read_stack(tmp_path / name)


def test_without_the_extra_the_message_has_the_install_line(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    monkeypatch.delitem(sys.modules, "napari_nucseg.image.formats.nikon", raising=False)
    (tmp_path / "a.nd2").touch()
    with pytest.raises(NucsegError, match=r"pip install .*\[formats\]"):
        read_stack(tmp_path / "a.nd2")
