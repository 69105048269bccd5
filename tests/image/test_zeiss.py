"""CZI: scenes, mosaics, pyramids and damage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from napari_nucseg import NucsegError, read_stack
from napari_nucseg.image import contents
from tests.image.czi import COMPRESSIONS, Tile, write_czi

GREY = np.full((8, 8), 90, np.uint8)


def test_channels_have_their_own_types_and_scenes_their_own_sizes(data):
    files = data / "hard_cases/files"
    bright = read_stack(files / "8_and_16_bit.czi", channel=0)
    assert (bright.channel_names, bright.data.dtype) == (("Bright", "DAPI"), np.uint8)
    assert bright.at(channel=1).data.max().compute() == 3992
    assert [read_stack(files / "unequal_scenes.czi", scene=i).planes for i in (0, 1)] == [2, 5]


@pytest.mark.parametrize(
    ("samples", "dtype", "channel", "between"),
    [
        (3, np.uint8, "", 255),
        (1, np.uint8, "", 0),
        (3, np.uint8, "<ContrastMethod>Fluorescence</ContrastMethod>", 0),
        (1, np.uint16, "<ContrastMethod>Brightfield</ContrastMethod>", 65535),
        (3, np.uint16, "<ComponentBitCount>12</ComponentBitCount>", 4095),
    ],
)
def test_what_was_not_scanned_is_bare_glass(tmp_path, samples, dtype, channel, between):
    pixels = np.full((8, 8, samples), 90, dtype)
    tiles = [Tile(pixels, {"X": place, "Y": place}) for place in (0, 20)]
    about = f"<Dimensions><Channels><Channel>{channel}</Channel></Channels></Dimensions>"
    image = read_stack(write_czi(tmp_path / "a.czi", tiles, image=about))
    assert image.data[0, ::27].compute().tolist() == [90, between]
    assert (image.picture[:4, 24:].read_directly() == between).all()


@given(seed=st.integers(0, 2**32), compression=st.sampled_from(list(COMPRESSIONS)))
def test_any_window_of_a_mosaic_has_the_highest_tile_of_its_own_scene(
    tmp_path_factory, seed, compression
):
    rng = np.random.default_rng(seed)
    stage, tiles = np.zeros((2, 60, 60), np.uint16), []
    for m in range(10):
        y, x, height, width = rng.integers([0, 0, 5, 5], [30, 30, 30, 30]).tolist()
        pixels = rng.integers(1, 4000, (height, width), np.uint16)
        stage[m % 2, y : y + height, x : x + width] = pixels
        tiles.append(Tile(pixels, {"X": x - 40, "Y": y + 7, "S": m % 2, "M": m}, compression))
    path = write_czi(tmp_path_factory.mktemp("czi") / "a.czi", rng.permutation(tiles))
    for scene, plane in enumerate(stage):
        y, x = plane.nonzero()
        expected = plane[y.min() : y.max() + 1, x.min() : x.max() + 1]
        window = tuple(slice(*sorted(rng.choice(n + 1, 2, replace=False))) for n in expected.shape)
        image = read_stack(path, scene=scene)
        assert_array_equal(image.data, expected)
        assert_array_equal(image.data[window].read_directly(), expected[window])


@pytest.mark.parametrize("compression", ["jpegxr", "zstd0", "zstd1"])
def test_pixels_that_compress_to_just_their_own_size(tmp_path, compression):
    rng, compress = np.random.default_rng(0), COMPRESSIONS[compression][1]
    tries = (
        rng.integers(0, rng.integers(2, 17), (n % 17 + 2, n % 20 + 2, 3), "u1")
        for n in range(20_000)
    )
    pixels = next(each for each in tries if len(compress(each)) == each.nbytes)
    path = write_czi(tmp_path / "a.czi", [Tile(pixels, compression=compression)])
    assert_array_equal(read_stack(path).picture, pixels)


def test_a_channel_that_is_stored_smaller_covers_the_same_ground(tmp_path):
    small = np.arange(16, dtype=np.uint8).reshape(4, 4)
    path = write_czi(tmp_path / "a.czi", [Tile(GREY), Tile(small, {"C": 1}, shrunk=2)])
    assert_array_equal(read_stack(path, channel=1).data, small.repeat(2, 0).repeat(2, 1))


def test_a_pyramid_is_not_drawn_over_the_picture(tmp_path):
    tiles = [Tile(GREY, {"S": 0, "M": 0}), Tile(GREY[:4, :4] + 1, {"S": 0}, shrunk=2, pyramid=True)]
    about = '<Dimensions><S><Scenes><Scene Index="0" Name="left"/></Scenes></S></Dimensions>'
    path = write_czi(tmp_path / "a.czi", tiles, image=about)
    assert_array_equal(read_stack(path).data, GREY)
    assert contents(path).scenes == ["left, 8×8"]


def test_a_plane_that_was_not_recorded_is_not_black(tmp_path):
    tiles = [Tile(GREY, {"C": c, "Z": z}) for c, z in [(0, 0), (1, 0), (0, 1)]]
    image = read_stack(write_czi(tmp_path / "a.czi", tiles), channel=1)
    assert_array_equal(image.plane(0), GREY)
    with pytest.raises(NucsegError, match=r"a\.czi: plane 1 .* not recorded"):
        image.plane(1).compute()


def test_a_window_reads_only_its_own_tiles_and_a_lost_tile_is_no_hole(tmp_path):
    path = write_czi(tmp_path / "a.czi", [Tile(GREY, {"X": x}) for x in (0, 8)])
    path.write_bytes(path.read_bytes().replace(b"ZISRAWSUBBLOCK", bytes(14), 1))
    image = read_stack(path)
    assert_array_equal(image.data[:, 8:].read_directly(), GREY)
    with pytest.raises(NucsegError, match=r"a\.czi: .*damaged"):
        image.data.compute()


def test_a_file_without_its_list_of_planes_is_refused(tmp_path):
    path = write_czi(tmp_path / "a.czi", [Tile(GREY)])
    path.write_bytes(path.read_bytes().replace(b"ZISRAWDIRECTORY", b"DELETED".ljust(15, b"\0")))
    with pytest.raises(NucsegError, match="list of planes is missing"):
        read_stack(path)


@pytest.mark.parametrize(
    ("tile", "message"),
    [
        (Tile(GREY, {"Z": 1}, part=1), "several files"),
        (Tile(GREY.astype(np.complex64), {"C": 1}), "complex"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, tile, message):
    with pytest.raises(NucsegError, match=message):
        read_stack(write_czi(tmp_path / "a.czi", [Tile(GREY), tile]), channel=0)
