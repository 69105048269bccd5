"""An NCR is right, or its plane is flagged."""

import functools

import cv2
import imageio.v3 as iio
import numpy as np
import pytest
import skimage.data
import tifffile

from napari_nucseg import measure_nuclei, segment_nuclei
from napari_nucseg.nuclei.simulate import image_model
from tools.nuclei.data import rcm_frames
from tools.nuclei.mishaps import MISHAPS


def planes(image, **typed):
    return measure_nuclei(image, segment_nuclei(image, **typed), **typed).planes


@functools.cache
def real_frames():
    frames = [frame.image for split in ("train", "test") for frame in rcm_frames(split)]
    return [(frame, planes(frame).iloc[0]) for frame in frames]


def test_no_good_frame_is_flagged_and_the_table_says_what_the_field_is(data):
    assert {(row.flag, row.field) for _, row in real_frames()} == {("", "tissue")}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_mishap_moves_the_ncr_by_under_a_tenth(data, mishap):
    """On the three hardest frames, which are of the surface, and on three drawn at random."""
    rng = np.random.default_rng(MISHAPS.index(mishap))
    for index in (0, 7, 16, *rng.integers(23, size=3)):
        frame, before = real_frames()[index]
        assert planes(mishap(frame, rng)).ncr[0] == pytest.approx(before.ncr, rel=0.1), index


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("half_off_tissue", 0.059),
        ("half_off_tissue_two_specks", 0.059),
        ("stray_light", 0.063),
        ("hot_pixels", 0.063),
    ],
)
def test_what_lies_beside_the_tissue_does_not_count(data, name, right):
    image = iio.imread(data / "hard_cases" / "ncr" / f"{name}.png")
    assert planes(image, pixel_size=0.75).ncr[0] == pytest.approx(right, rel=0.1)


def test_a_ball_of_even_density_has_one_ncr(data):
    ncr = planes(tifffile.imread(data / "hard_cases/ncr/spheroid.tif")).ncr[1:-1]
    assert ncr.notna().all() and ncr.max() < 1.15 * ncr.min()


def test_one_large_nucleus_is_measured_against_the_frame(data):
    middle = planes(tifffile.imread(data / "formats/imagej/xyz_8bit__nucleus.tif")).iloc[2:5]
    assert middle.ncr.between(0.3, 0.5).all() and set(middle.field) == {"frame"}


@pytest.mark.parametrize("gain", [1.5, 2])
def test_clipping_is_flagged_before_it_inflates_the_ncr_by_a_fifth(data, gain):
    for frame, before in real_frames()[::3]:
        after = planes((frame * float(gain)).clip(0, 255).astype(np.uint8)).iloc[0]
        assert after.flag == "saturated" or after.ncr == pytest.approx(before.ncr, rel=0.2)


def test_nuclei_of_three_pixels_are_flagged():
    image = cv2.resize(image_model(4)[0], None, fx=0.28, fy=0.28, interpolation=cv2.INTER_AREA)
    assert planes(image, nucleus_size=3.1).flag[0] == "too small"
    assert planes(image).flag[0] != ""


def test_a_size_that_gives_chromatin_is_flagged(data):
    image = iio.imread(data / "nuclei_sets/coelho_3t3/images/dna-0.jpg")
    assert planes(image).flag[0] == ""
    assert planes(image, nucleus_size=14).flag[0] == "wrong size"


def test_objects_in_a_picture_without_nuclei_are_flagged(data):
    section = iio.imread(data / "hippocampus/sections/coronal/abba_s14.png")
    row = planes(section, reflectance=False, nucleus_size=14).iloc[0]
    assert row["count"] > 0 and row.flag == "no nuclei" and np.isnan(row.ncr)


@pytest.mark.parametrize("picture", [skimage.data.moon, skimage.data.page])
def test_a_few_craters_or_letters_that_look_like_nuclei_do_not_lift_the_flag(picture):
    assert planes(picture()).flag[0] != ""


def test_pale_nuclei_among_many_rejected_candidates_are_not_doubted(data):
    image = iio.imread(data / "nuclei_sets/ihc_tma/images/4A_cores_18_32.jpg")
    assert planes(image, channel_axis=-1).flag[0] != "no nuclei"
