"""Files that are easily misread in silence, with the right values."""

import json
import shutil
import struct
import zipfile

import imagecodecs
import imageio.v3 as iio
import liffile
import nd2
import numpy as np
import psutil
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal

from napari_nucseg import NucsegError, read_labels, read_sections, read_stack
from napari_nucseg.image import contents
from napari_nucseg.image.formats import tiff
from napari_nucseg.image.formats.axes import AmbiguousAxes
from napari_nucseg.image.reading import holds_labels, read_source

NOISE = np.random.default_rng(0).integers(0, 4000, (6, 6, 32, 40), np.uint16)

pytestmark = pytest.mark.filterwarnings("ignore:.*stored as RGB")


@pytest.fixture
def hard(data):
    return data / "hard_cases"


@pytest.mark.parametrize(
    ("name", "planes", "pixel_size", "step"),
    [
        ("files/micromanager.tif", 5, 0.5, 2),
        ("files/stage_positions.ome.tif", 5, None, 4),
        ("files/small.svs", 1, 0.499, None),
        ("imagej/z_step_1um.tif", 5, 0.5, 1),
        ("imagej/z_step_2um.tif", 5, 0.5, 2),
        ("imagej/angstrom.tif", 3, 0.5, 2),
        ("imagej/inch.tif", 3, 0.5, 2),
        ("imagej/cm.tif", 3, 0.5, 2),
        ("imagej/nm.tif", 5, 0.25, 0.9),
    ],
)
def test_calibration_is_read_as_its_writer_meant(hard, name, planes, pixel_size, step):
    image = read_stack(hard / name, channel=0)
    assert (image.planes, image.pixel_size) == (planes, pixel_size)
    assert image.depths == (step and pytest.approx(np.arange(planes) * step))


def test_every_leica_scan_is_what_the_library_reads(hard):
    path = hard / "files/xz-example.lif"
    with liffile.LifFile(path) as file:
        xzt, xzy, xz = (image.asarray() for image in file.images)
    assert_array_equal(read_stack(path, scene=0, channel=1).data, xzy[:, 1].transpose(1, 0, 2))
    assert_array_equal(read_stack(path, scene=1, channel=1, time=7).data, xzt[7, 1])
    side = read_stack(path, scene=2, channel=0)
    assert_array_equal(side.data, xz[0])
    assert (side.pixel_size, side.pixel_aspect) == pytest.approx((0.1027, 1), rel=1e-3)
    sweep = read_stack(hard / "files/wavelength_sweep.lif", scene=44, time=1)
    assert (sweep.pixel_size, sweep.depths[1]) == pytest.approx((0.1048, 0.5002), rel=1e-3)
    assert_array_equal(sweep.data, liffile.imread(hard / "files/wavelength_sweep.lif", 2)[1, 9])


def test_nikon_colour_frames_are_blue_green_red(data, tmp_path, monkeypatch):
    frame = np.broadcast_to(np.uint16([10, 20, 30]), (31, 38, 3))
    monkeypatch.setattr(nd2.ND2File, "sizes", {"Y": 31, "X": 38, "S": 3})
    monkeypatch.setattr(nd2.ND2File, "read_frame", lambda file, index: frame)
    image = read_stack(shutil.copy(data / "formats/vendor/cluster.nd2", tmp_path))
    assert image.rgb[0, 0].compute().tolist() == [30, 20, 10]


def test_a_frame_that_a_nikon_file_lacks_is_not_a_black_plane(data, tmp_path, monkeypatch):
    image = read_stack(
        shutil.copy(data / "formats/vendor/cluster.nd2", tmp_path), time=0, channel=0
    )
    monkeypatch.setattr(nd2.ND2File, "read_frame", lambda file, i: file._rdr._missing_frame(i))
    with pytest.raises(NucsegError, match="not recorded"):
        image.plane(0).compute()


def test_a_nikon_file_is_what_the_library_reads(data):
    path = data / "formats/vendor/cluster.nd2"
    assert_array_equal(read_stack(path, time=2, channel=1).data, nd2.imread(path)[2, :, 1])
    assert str(path.resolve()) not in [file.path for file in psutil.Process().open_files()]


@pytest.mark.parametrize(
    ("name", "count"),
    [("four_channels_last.tif", 4), ("shapes_hyper.tif", 7), ("two_channels_last.tif", 2)],
)
def test_channels_that_come_last_are_channels(hard, name, count):
    with pytest.raises(NucsegError, match=f"has {count} channels"):
        read_stack(hard / "files" / name)
    stored = tifffile.imread(hard / "files" / name)
    for channel in (0, count - 1):
        assert_array_equal(
            read_stack(hard / "files" / name, channel=channel).data, stored[..., channel]
        )


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("name", ["a.png", "a.ome.tif", "plain.tif"])
def test_channels_come_last_in_other_files_too(tmp_path, name, count):
    array = np.dstack(NOISE[0, :count])
    if name == "a.png":
        (tmp_path / name).write_bytes(imagecodecs.png_encode(array))
    else:
        tifffile.imwrite(tmp_path / name, array, metadata=None if name == "plain.tif" else {})
    assert_array_equal(read_stack(tmp_path / name, channel=0).data, NOISE[0, 0])


@pytest.mark.parametrize("extra", ["unassalpha", "assocalpha"])
def test_a_real_alpha_is_laid_over_the_ground_once(tmp_path, extra):
    half = 100 if extra == "assocalpha" else 199
    pixels = np.uint8([[[200, 200, 200, 255], [half, half, half, 128]]]).repeat(2, 0)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=[extra])
    assert read_stack(tmp_path / "a.tif").data[0].compute().tolist() == [200, 100]


@pytest.mark.parametrize("options", [{}, {"imagej": True}])
def test_the_planes_of_labels_are_not_channels(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", NOISE[0, :3], **options)
    assert_array_equal(read_labels(tmp_path / "a.tif").data, NOISE[0, :3])


@pytest.mark.parametrize(
    ("array", "choices"),
    [
        (NOISE[0, :3], {"CYX", "ZYX", "SYX"}),
        (NOISE[:2, :5], {"ZCYX", "CZYX", "TZYX"}),
        (NOISE[:2, :4], {"ZCYX", "CZYX"}),
        (NOISE[0].transpose(1, 2, 0), {"YXC", "YXZ"}),
    ],
)
def test_an_ambiguous_array_names_the_choices_and_each_can_be_chosen(tmp_path, array, choices):
    tifffile.imwrite(tmp_path / "a.tif", array)
    with pytest.raises(AmbiguousAxes, match="--axes") as caught:
        read_stack(tmp_path / "a.tif")
    assert choices <= caught.value.choices.keys()
    for axes in caught.value.choices:
        assert axes in str(caught.value)
        chosen = {"channel": 1 if "C" in axes else None, "time": 1 if "T" in axes else 0}
        image = read_stack(tmp_path / "a.tif", axes=axes.lower(), scene=int("P" in axes), **chosen)
        part = array[tuple(1 if axis in "TCP" else slice(None) for axis in axes)]
        kept = [axis for axis in axes if axis in "ZYXS"]
        part = part.transpose([kept.index(axis) for axis in "ZYXS" if axis in kept])
        assert_array_equal(read_source(image.source).picture, part)


def test_the_user_can_overrule_a_file_and_its_spacing_follows(tmp_path):
    about = {"unit": "um", "spacing": 3}
    tifffile.imwrite(tmp_path / "a.tif", NOISE[0], imagej=True, resolution=(2, 2), metadata=about)
    with pytest.raises(NucsegError, match=r"6 channels.*axes as ZYX"):
        read_stack(tmp_path / "a.tif")
    image = read_stack(tmp_path / "a.tif", axes="ZYX")
    assert (image.pixel_size, image.depths[1], image.planes) == (0.5, 3, 6)
    for wrong in ("ZCYX", "ZZX", "QYX", "SYX"):
        with pytest.raises(NucsegError, match=r"do not fit its shape|cannot be red"):
            read_stack(tmp_path / "a.tif", axes=wrong)


def test_a_stack_saved_as_png_has_all_its_planes(tmp_path):
    stack = NOISE[0].astype(np.uint8)
    iio.imwrite(tmp_path / "a.png", stack)
    assert_array_equal(read_stack(tmp_path / "a.png").data, stack)


def test_jpeg_serves_for_a_mask_but_not_for_ids(tmp_path):
    mask = np.zeros((40, 40), np.uint8)
    mask[5:18, 7:21] = 255
    iio.imwrite(tmp_path / "mask.jpg", mask)
    assert_array_equal(read_labels(tmp_path / "mask.jpg").data, mask)
    iio.imwrite(tmp_path / "ids.jpg", mask // 20)
    with pytest.raises(NucsegError, match="JPEG"):
        read_labels(tmp_path / "ids.jpg")


def test_a_zeiss_lsm(tmp_path):
    info = np.zeros(1, np.dtype(tifffile.TIFF.CZ_LSMINFO))
    stated = {"MagicNumber": 67127628, "StructureSize": info.nbytes, "DataType": 2}
    stated |= dict(zip(("DimensionZ", "DimensionChannels"), (4, 3), strict=True))
    stated |= {"DimensionY": 32, "DimensionX": 40, "DimensionTime": 1}
    for name, value in (
        stated | {"VoxelSizeX": 2e-7, "VoxelSizeY": 2e-7, "VoxelSizeZ": 1.5e-6}
    ).items():
        info[name] = value
    options = {"photometric": "rgb", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.lsm") as file:
        for z, plane in enumerate(NOISE[:4, :3]):
            tags = [(34412, "B", info.nbytes, info.tobytes(), True)] * (z == 0)
            file.write(plane, extratags=tags, **options)
            file.write(plane[:, ::4, ::4].astype(np.uint8), subfiletype=1, **options)
    image = read_stack(tmp_path / "a.lsm", channel=2)
    assert (image.pixel_size, image.depths[1], image.full_scale) == (0.2, 1.5, 4095)
    assert_array_equal(image.data, NOISE[:4, 2])


def test_a_metamorph_stk(tmp_path):
    path = tmp_path / "a.stk"
    # The first tag lists settings as an id and a value or an offset; the second, each plane's z.
    tags = [
        (33628, "I", 8, [0] * 8, True),
        (33629, "2I", 18, [5, 2, 2451545, 0, 2451545, 0] * 6, True),
    ]
    tifffile.imwrite(path, NOISE[0], truncate=True, metadata={}, extratags=tags)
    with tifffile.TiffFile(path, mode="r+") as file:
        page, end = file.pages[0], path.stat().st_size
        page.tags["ImageDescription"].overwrite("Exposure: 10 ms")
        patches = {
            page.tags[33628].valueoffset: struct.pack("<8I", 3, 1, 4, end, 5, end, 6, end + 8),
            page.tags[33628].offset + 4: struct.pack("<I", 4),
            page.tags[33629].offset + 4: struct.pack("<I", 6),
            end: struct.pack("<3I", 13, 40, 3) + b"um\0",
        }
    with path.open("r+b") as file:
        for place, value in patches.items():
            file.seek(place)
            file.write(value)
    image = read_stack(path)
    assert (image.pixel_size, image.depths[1]) == (0.325, 2.5)
    assert_array_equal(image.data, NOISE[0])


def test_a_hamamatsu_ndpi_without_its_macro_picture(tmp_path):
    path, slide = tmp_path / "a.ndpi", np.dstack(NOISE[0, :3]).astype(np.uint8)
    pages = [(slide, 20), (slide[::2, ::2], 10), (slide[:9], -1)]
    body, link = bytearray(b"II*\0" + bytes(8)), 4
    for pixels, magnification in pages:
        start, (height, width, _) = len(body), pixels.shape
        body += pixels.tobytes() + struct.pack("<2I", 40_000, 1) + b"Hamamatsu\0" + b"\x08\0" * 3
        after, lens = start + pixels.size, struct.unpack("<I", struct.pack("<f", magnification))[0]
        tags = [
            *[(256, 4, 1, width), (257, 4, 1, height), (258, 3, 3, after + 18), (259, 3, 1, 1)],
            *[(262, 3, 1, 2), (271, 2, 10, after + 8), (273, 4, 1, start), (277, 3, 1, 3)],
            *[
                (278, 4, 1, height),
                (279, 4, 1, pixels.size),
                (282, 5, 1, after),
                (283, 5, 1, after),
            ],
            *[(296, 3, 1, 3), (65420, 4, 1, 1), (65421, 11, 1, lens)],
        ]
        struct.pack_into("<Q", body, link, len(body))
        body += struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        link = len(body)
        body += bytes(8 + 4 * len(tags))  # NDPI's 64-bit link, and the tags' high words.
    path.write_bytes(body)
    image = read_stack(path)
    assert (image.pixel_size, image.planes) == (0.25, 1)
    assert_array_equal(image.rgb, slide)


@pytest.mark.parametrize("pixel_size", [0.5, 0])
def test_a_micro_manager_stack_that_was_stopped_early(tmp_path, pixel_size):
    summary = {
        "MicroManagerVersion": "2.0",
        "Frames": 1,
        "Slices": 3,
        "Channels": 2,
        "BitDepth": 12,
    }
    summary |= {"ChNames": ["DAPI", "GFP"], "z-step_um": -2, "SlicesFirst": False}
    text, plane = json.dumps(summary).encode(), json.dumps({"PixelSizeUm": pixel_size}).encode()
    imagej = b"ImageJ=1.51s\nchannels=2\nslices=3\nunit=um\n\0"
    body, link, index = bytearray(b"II*\0" + bytes(28)), 4, b""
    body += struct.pack("<2I", 2355492, len(text)) + text
    for c, z in list(np.ndindex(2, 3))[:-1]:
        # Thirteen tags, and then the pixels.
        start, size = len(body), NOISE[c, z].nbytes
        after = start + 162 + size
        tags = [
            *[(256, 4, 1, 40), (257, 4, 1, 32), (258, 3, 1, 16), (262, 3, 1, 1)],
            *[(270, 2, len(imagej), after + 8), (273, 4, 1, start + 162), (277, 3, 1, 1)],
            *[(278, 3, 1, 32), (279, 4, 1, size), (282, 5, 1, after), (283, 5, 1, after)],
            *[(296, 3, 1, 3), (51123, 2, len(plane), after + 8 + len(imagej))],
        ]
        struct.pack_into("<I", body, link, start)
        body += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        link, index = len(body), index + struct.pack("<5I", c, z, 0, 0, start)
        body += bytes(4) + NOISE[c, z].tobytes() + struct.pack("<2I", 10_000, 1) + imagej + plane
    struct.pack_into("<2I", body, 8, 54773648, len(body))
    (tmp_path / "a_MMStack.ome.tif").write_bytes(
        body + struct.pack("<2I", 3453623, 5) + index + bytes(200)
    )
    image = read_stack(tmp_path / "a_MMStack.ome.tif", channel=0)
    assert (image.pixel_size, image.depths) == (pixel_size or None, (0, 2, 4))
    assert (image.channel_names, image.full_scale) == (("DAPI", "GFP"), 4095)
    assert_array_equal(image.data, NOISE[0, :3])
    with pytest.raises(NucsegError, match="missing"):
        image.at(channel=1).data.compute()


def test_a_slide_is_read_in_tiles_by_many_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_nucseg.image.lazy_planes.TILE", 24)
    slide = np.tile(np.dstack(NOISE[0, :3]).astype(np.uint8), (4, 3, 1))
    options = {"description": "Aperio Image Library|MPP = 0.25", "metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        file.write(slide, tile=(16, 16), compression="zlib", **options)
        file.write(slide[::8, ::8], **options)
        file.write(slide[::4, ::4], tile=(16, 16), **options)
        file.write(slide[:9], subfiletype=9, **options)
    image = read_stack(tmp_path / "a.svs")
    assert (image.pixel_size, image.rgb.npartitions) == (0.25, 30)
    assert_array_equal(image.rgb.compute(num_workers=8), slide)
    assert_array_equal(image.levels[0], slide[::4, ::4])
    assert not [f for f in psutil.Process().open_files() if str(tmp_path) in f.path]


def test_an_ome_tiff_with_a_file_for_each_channel_is_one_image(tmp_path):
    parts = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{c}.ome.tif">u{c}</UUID></TiffData>'
        for c in (0, 1)
    )
    for c in (0, 1):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="o" UUID="u{c}"><Image ID="none"/>'
            '<Image ID="i"><Pixels '
            'DimensionOrder="XYCZT" Type="uint16" SizeX="40" SizeY="32" SizeC="2" SizeZ="1" '
            f'SizeT="1" PhysicalSizeX="0.3">{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", NOISE[0, c], description=xml, metadata=None)
    image = read_stack(tmp_path, channel=1)
    assert image.pixel_size == 0.3
    assert_array_equal(image.data, NOISE[0, 1])


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("version", ["0.1", "0.2", "0.3"])
def test_early_ome_zarr(tmp_path, version, zipped):
    path, array = tmp_path / "a.zarr", NOISE[:2] if version == "0.3" else NOISE[None, :2]
    image = {"version": version, "datasets": [{"path": "0"}]}
    image |= {"axes": list("czyx")} if version == "0.3" else {}
    group = zarr.create_group(path, zarr_format=2, attributes={"multiscales": [image]})
    keys = {"name": "v2", "separator": "." if version == "0.1" else "/"}
    group.create_array("0", data=array, chunk_key_encoding=keys)
    header = json.loads((path / "0/.zarray").read_text())
    del header["dimension_separator"]
    (path / "0/.zarray").write_text(json.dumps(header))
    if zipped:
        path = shutil.make_archive(str(path), "zip", tmp_path, "a.zarr")
    image = read_stack(path, channel=1)
    assert_array_equal(image.data, NOISE[1])
    assert not [f for f in psutil.Process().open_files() if str(tmp_path) in f.path]
    assert not holds_labels(path)


def test_a_zip_of_something_else_says_so(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    with pytest.raises(NucsegError, match="not of an OME-Zarr"):
        read_stack(tmp_path / "a.zip")


def test_the_labels_of_the_first_release_are_known_as_labels(data):
    results = list((data.parent / "released/0.1.0/results").rglob("labels.ome.tif"))
    assert results and all(map(holds_labels, results))
    assert not holds_labels(data.parent / "released/0.1.0/stack.ome.tif")


def test_a_plane_is_read_from_the_file_as_it_is_now(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, NOISE[0])
    images = read_stack(path), read_sections(path)
    for change in (path.unlink, lambda: tifffile.imwrite(path, NOISE[0, :5])):
        change()
        for image in images:
            with pytest.raises(NucsegError, match=r"a\.tif.*(No such file|has changed)"):
                image.plane(2).compute()
    tifffile.imwrite(path, NOISE[1], compression="zlib")
    for image in images:
        assert_array_equal(image.data, NOISE[1])


def test_a_section_that_could_not_be_opened_is_tried_again(tmp_path):
    tifffile.imwrite(tmp_path / "1.tif", NOISE[0, 0])
    (tmp_path / "2.tif").touch()
    sections = read_sections(tmp_path)
    with pytest.raises(NucsegError, match=r"2\.tif"):
        sections.section(1)
    tifffile.imwrite(tmp_path / "2.tif", NOISE[0, 1])
    assert_array_equal(sections.section(1), NOISE[0, 1])


@pytest.mark.parametrize("one_file", [True, False])
def test_headers_are_not_read_again_for_each_time_point(tmp_path, monkeypatch, one_file):
    series = np.zeros((200, 8, 8), np.uint8)
    if one_file:
        tifffile.imwrite(tmp_path / "a.ome.tif", series, metadata={"axes": "TYX"})
    for t, plane in enumerate([] if one_file else series):
        tifffile.imwrite(tmp_path / f"t{t}.tif", plane)
    path, opened, read = tmp_path / ("a.ome.tif" * one_file), [], tiff.scenes
    monkeypatch.setattr("napari_nucseg.image.formats.CLOCK_TICK_NS", 0)
    assert contents(path).times == 200
    monkeypatch.setattr(tiff, "scenes", lambda *given: opened.append(given) or read(*given))
    assert [read_stack(path, time=t).time for t in range(200)] == list(range(200))
    assert not opened
