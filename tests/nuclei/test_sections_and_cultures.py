"""What lies around the nuclei in real pictures: glass, collagen and the floor of a dish."""

import cv2
import imageio.v3 as iio
import numpy as np
import pytest

from napari_nucseg import NucleiSettings, measure_nuclei, segment_nuclei
from napari_nucseg.nuclei.pipeline import segment_plane
from napari_nucseg.nuclei.sample import sample_stain
from napari_nucseg.nuclei.simulate import smooth_noise
from tools.nuclei.data import set_frames


@pytest.fixture(scope="module")
def stained():
    """With nuclei of 9 pixels, about the size of a JPEG block."""
    picture = np.asarray(sample_stain()[0].picture)[192:, 192:]
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def count(labels):
    return len(np.unique(labels[labels > 0]))


def assert_none_on_bare_ground(part, ground):
    height, width = part.shape[:2]
    picture = np.random.default_rng(0).normal(ground, 1.5, (320, width + 700, *part.shape[2:]))
    picture[:height, :width] = part
    saved = iio.imwrite("<bytes>", np.rint(picture.clip(0)).astype("u1"), extension=".jpg")
    labels = segment_plane(iio.imread(saved), NucleiSettings()).labels
    alone = count(segment_plane(part, NucleiSettings()).labels)
    assert count(labels[:, width + 20 :]) == 0 and count(labels) == pytest.approx(alone, rel=0.2)


def test_the_jpeg_blocks_of_bare_glass_are_no_nuclei(stained):
    assert_none_on_bare_ground(stained, 242.5)


def test_nor_are_those_beside_fluorescent_nuclei(data):
    frame = set_frames("kromp", "validation")[0]
    zoom = 9 / frame.diameter
    part = cv2.resize(frame.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)[:320]
    assert_none_on_bare_ground(part, np.percentile(part, 10) + 2)


def test_a_washed_out_section_is_not_taken_for_glass(stained):
    faint = np.rint(225 + 0.1 * stained).astype(np.uint8)
    counts = [count(segment_nuclei(each, channel_axis=-1)) for each in (faint, stained)]
    assert counts[0] == pytest.approx(counts[1], rel=0.1)


def test_dim_nuclei_in_sixteen_bits_outlive_a_bright_speck(stained):
    dim = np.pad(255 - stained[..., 1], [(0, 0), (0, 300)], constant_values=11).astype(np.uint16)
    speckled = cv2.circle(dim.copy(), (440, 80), 5, 60_000, -1)
    counts = [count(segment_nuclei(each, nucleus_size=9)[:, :160]) for each in (speckled, dim)]
    assert counts[0] == pytest.approx(counts[1], rel=0.15) and counts[0] > 30


def test_collagen_does_not_draw_every_look_away_from_the_nuclei(stained):
    rng = np.random.default_rng(0)
    waves = np.indices((900, 900)).sum(axis=0) + 14 * smooth_noise((900, 900), 14, rng)
    fibres = (0.55 + np.sin(waves / 3.5)).clip(0, 1)[..., None]
    picture = np.rint(245 * np.exp(-fibres * [0.2, 1.3, 0.7]) + rng.normal(0, 2, (900, 900, 3)))
    picture[600:760, 500:660] = stained
    picture = picture.clip(0, 255).astype(np.uint8)
    found = segment_plane(picture, NucleiSettings())
    assert found.settings.dark_nuclei and found.settings.nucleus_size == pytest.approx(9, rel=0.3)
    assert measure_nuclei(picture, found.labels, channel_axis=-1).planes["flag"][0] == ""


def test_a_lawn_of_cultured_cells_is_measured_against_the_whole_frame(data):
    picture = iio.imread(data / "nuclei_sets/kromp/images/otherspecimen_2.jpg")
    assert segment_plane(picture, NucleiSettings()).field.all()


@pytest.mark.parametrize(("name", "share"), [("5A_cores_16_43", 1), ("4A_cores_8_40", 0.5)])
def test_stroma_without_nuclei_is_tissue_and_a_lumen_is_not(data, name, share):
    picture = iio.imread(data / f"nuclei_sets/ihc_tma/images/{name}.jpg")
    assert segment_plane(picture, NucleiSettings()).field.mean() == pytest.approx(share, abs=0.05)
