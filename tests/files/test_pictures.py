import imageio.v3 as iio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_nucseg import Image
from napari_nucseg.files.pictures import RED, Scale, Tile, overlay, write_contact_sheet
from napari_nucseg.hippocampus.measuring import report_labels
from napari_nucseg.hippocampus.method import SectionMethod
from napari_nucseg.hippocampus.results import write_section_results


def bar_in(picture):
    """The row and the length of the longest white run."""
    white = (picture == 255).all(axis=2).sum(axis=1)
    return int(white.argmax()), int(white.max())


@pytest.mark.parametrize(
    ("pixel_size", "expected"),
    [
        (4.2, (238, "1 mm")),
        (0.75, (133, "100 µm")),
        (0.002, (250, "0.5 µm")),
        (None, (200, "200 px")),
    ],
)
def test_a_bar_is_a_round_length(pixel_size, expected):
    assert Scale.of(pixel_size).bar(1000) == expected


def test_a_reduced_picture_keeps_a_true_bar_and_its_thinnest_outline():
    line = np.zeros((1000, 2000), bool)
    line[501, 100:900] = True
    picture = overlay(np.full(line.shape, 200, np.uint8), {RED: line}, Scale.of(2.5), longest=400)
    assert picture.shape == (200, 400, 3) and bar_in(picture)[1] == 1000 / 12.5
    assert (picture[100, 20:180] == RED).all()


def test_the_overlay_of_a_large_section_has_a_true_bar(tmp_path):
    pixels = np.full((400, 4000), 200, np.uint8)
    method, about = SectionMethod(Image(pixels, 2.0)), {"status": "not segmented"}
    write_section_results(
        tmp_path, [report_labels(method, 0, pixels, 0 * pixels, method.outcome(0), about)], method
    )
    assert bar_in(iio.imread(tmp_path / "overlay.png"))[1] == round(2000 / (2.0 * 3))


def test_the_bar_makes_way_for_outlines():
    image, low = np.full((200, 400), 90, np.uint8), np.zeros((200, 400), bool)
    low[170:190, 5:395] = True
    assert bar_in(overlay(image, {}, Scale.of(1)))[0] > 170
    assert bar_in(overlay(image, {RED: low}, Scale.of(1)))[0] < 30


def test_a_hot_pixel_does_not_darken_the_picture():
    image = np.tile(np.arange(100, 300, dtype=np.float32), (100, 1))
    image[0, :2] = 65535, np.nan
    assert overlay(image, {})[50, 100, 0] == pytest.approx(128, abs=2)


@given(st.integers(1, 70), st.integers(1, 70), st.floats(0.05, 500))
def test_any_small_picture_is_drawn(height, width, size):
    image = np.full((height, width), np.nan)
    assert max(overlay(image, {RED: image != 0}, Scale.of(size), 50).shape[:2]) <= 50


def test_a_contact_sheet_has_every_picture_in_order_and_long_names_stay_in_place(tmp_path):
    pictures = [np.full((50 + n, 200, 3), (n + 1, 200, 0), np.uint8) for n in range(7)]
    tiles = [Tile("W" * 200 * (n == 0), "", picture) for n, picture in enumerate(pictures)]
    write_contact_sheet(tiles, "", tmp_path / "sheet.png")
    sheet = iio.imread(tmp_path / "sheet.png")
    places = [np.argwhere((sheet == picture[0, 0]).all(axis=2)) for picture in pictures]
    assert [len(place) for place in places] == [picture[..., 0].size for picture in pictures]
    middles = [tuple(place.mean(axis=0) // 50) for place in places]
    assert middles == sorted(middles)
    text = np.argwhere(sheet.min(axis=2) > 150)
    assert len(text) and text[:, 1].max() <= places[0][:, 1].max()
