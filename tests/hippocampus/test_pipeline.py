import dataclasses

import cv2
import dask.array as da
import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage

from napari_nucseg import Image, NucsegError, segment_hippocampus
from napari_nucseg.hippocampus import (
    HippocampusSettings,
    Section,
    expand_layers,
    layer_scores,
    localize,
    segment_layers,
)
from napari_nucseg.hippocampus.scores import points_on_layer
from napari_nucseg.hippocampus.steps.lines import Line, centre_line

CROP = np.s_[330:850, 1150:1900]


def dice(labels, reference):
    scores = layer_scores(labels, reference)
    return min(scores["dice_sp"], scores["dice_sg"])


def assert_not_found(result, shape):
    assert not result.found and result.confidence < 0.65
    assert result.labels.shape == shape[:2] and not result.labels.any()


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_both_methods_segment_a_synthetic_image(synthetic, method):
    image, reference = synthetic
    result = segment_hippocampus(image, method=method)
    assert result.found and result.labels.dtype == np.uint8
    assert dice(result.labels, reference) > 0.85
    assert points_on_layer(result.localization.lines, reference, tolerance=6) >= 0.9


def test_a_seed_repeats_exactly_and_another_agrees(synthetic, found):
    assert np.array_equal(segment_hippocampus(synthetic[0]).labels, found.labels)
    assert dice(segment_hippocampus(synthetic[0], seed=7).labels, found.labels) > 0.95


@pytest.mark.parametrize(("method", "step"), [("adaptive", 1), ("adaptive", -1), ("paper", -1)])
def test_a_whole_section_gives_both_hippocampi_with_the_nose_either_way(prox1, method, step):
    image, reference = prox1
    result = segment_hippocampus(image[:, ::step], method=method)
    labels, place = result.labels[:, ::step], result.localization
    assert place.mirrored == (step < 0) and 129 <= place.atlas_slice <= 156
    assert place.pixel_size == pytest.approx(4.2, rel=0.1)
    assert dice(labels[:1000], reference[:1000]) > 0.8
    assert dice(labels[1000:], reference[1000:]) > 0.55


def fluorescent(image):
    """Bright cells in the blue channel alone, on 16 bits, with a hot pixel."""
    blue = np.zeros(image.shape, np.uint16)
    blue[..., 2] = 100 + 12 * (255 - image.mean(axis=2))
    blue[5, 5] = 65535
    return blue


def with_holes(image):
    grey = image.mean(axis=2) / 255
    grey[:20, :20], grey[100, 100] = np.nan, np.inf
    return grey


@pytest.mark.parametrize(
    "change",
    [
        fluorescent,
        with_holes,
        lambda image: da.from_array(np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])),
    ],
)
def test_kinds_of_pixel(prox1, change):
    result = segment_hippocampus(change(prox1[0][CROP]))
    assert result.localization.dark_cells == (change is not fluorescent)
    assert dice(result.labels, prox1[1][CROP]) > 0.8


@pytest.mark.parametrize(("zoom", "pixel_size"), [(1 / 6, None), (1 / 6, 25), (4.4, None)])
def test_any_resolution_known_or_not(prox1, zoom, pixel_size):
    image = cv2.resize(prox1[0][CROP], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    reference = cv2.resize(
        prox1[1][CROP], image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    assert dice(segment_hippocampus(image, pixel_size=pixel_size).labels, reference) > 0.75


@pytest.mark.parametrize(("degrees", "fill"), [(20, 255), (-20, 0)])
def test_tilt(prox1, degrees, fill):
    image = ndimage.rotate(prox1[0][CROP][..., 1], degrees, order=1, cval=fill)
    reference = ndimage.rotate(prox1[1][CROP], degrees, order=0)
    assert dice(segment_hippocampus(image).labels, reference) > 0.8


@pytest.mark.parametrize("method", ["adaptive", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (40, 40, 3), (300, 400)])
def test_blank_images_of_any_shape_are_not_found(method, shape):
    assert_not_found(segment_hippocampus(np.ones(shape), method=method), shape)


@pytest.mark.parametrize("shape", [(2, 2), (5, 4000), (300, 400)])
def test_noise_is_not_found(shape):
    assert_not_found(segment_hippocampus(np.random.default_rng(0).random(shape)), shape)


@pytest.mark.parametrize(
    "path",
    [
        "rcm/cornea_no_nuclei/zxOD172.jpg",
        "other_nuclei/dsb2018_crowded/images/538b7673d507.png",  # An embryo.
    ],
)
def test_other_images_are_not_found(data, path):
    image = iio.imread(data / path)
    assert_not_found(segment_hippocampus(image), image.shape)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_the_cerebellum_is_not_found(prox1, method):
    image = prox1[0][380:1300, 2050:2850]
    assert_not_found(segment_hippocampus(image, pixel_size=4.2, method=method), image.shape)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((5, 60, 60)), {}, "one grey"),
        (np.zeros((0, 60)), {}, "one grey"),
        (np.zeros((60, 60), complex), {}, "real numbers"),
        (np.broadcast_to(0, (70_000, 70_000)), {}, "lower resolution"),
        (np.zeros((600, 600)), {"pixel_size": 352.8}, "Check the pixel size"),
        (np.zeros((60, 60)), {"method": "best"}, "method must be"),
        (np.zeros((60, 60)), {"slice_number": 300, "method": "paper"}, "from 84 to 216"),
        (np.zeros((60, 60)), {"slice_number": 400}, "coronal atlas slice must be from"),
        (np.zeros((60, 60)), {"plane": "coronal", "method": "paper"}, "for sagittal sections"),
    ],
)
def test_bad_input_is_refused_by_name(image, options, message):
    with pytest.raises(NucsegError, match=message):
        segment_hippocampus(image, **options)


def test_a_region_and_a_slice_can_be_chosen(synthetic):
    image, reference = synthetic
    pair, width = np.hstack([image, image]), image.shape[1]
    result = segment_hippocampus(pair, region=(-5, width, 9999, 9999), slice_number=150)
    assert result.localization.atlas_slice == 150
    assert not result.labels[:, :width].any()
    assert dice(result.labels[:, width:], reference) > 0.85


def test_progress_can_cancel(synthetic):
    def cancel(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        segment_hippocampus(synthetic[0], progress=cancel)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_expansion_recovers_a_model_that_was_cut_short(prox1, method):
    section, settings = Section.from_image(prox1[0][CROP]), HippocampusSettings(method=method)
    whole = localize(section, settings)
    lines = tuple(line.resampled(40)[12:28] for line in whole.lines)
    short = dataclasses.replace(whole, lines=lines)
    labels = segment_layers(section, short, settings)
    expanded = expand_layers(section, short, labels, settings)
    before, after = (layer_scores(one, prox1[1][CROP]) for one in (labels, expanded))
    assert after["tp"] > before["tp"] + 0.15 and after["fp"] < 0.15
    assert np.array_equal(expanded[labels > 0], labels[labels > 0])


def test_a_line_over_unstained_tissue_still_gives_a_band(synthetic, found):
    line = Line(1, np.array([[30.0, 100], [30, 300]]), np.full(2, 14.0))
    place = dataclasses.replace(found.localization, lines=(line,))
    labels = segment_layers(Section.from_image(synthetic[0]), place)
    assert labels[30, 100:300].all()
    assert labels.sum() == pytest.approx(14 * 210, rel=0.2)


def test_the_papers_expansion_follows_the_layer_and_not_a_fold_that_it_runs_into(synthetic, found):
    """Otsu's threshold takes any dark band. Only the forest tells a fold from cells."""
    image, reference = synthetic[0].copy(), synthetic[1]
    whole = centre_line(reference == 1, 1).resampled(40)
    whole = max(whole, whole[::-1], key=lambda line: line.points[0, 0])  # From CA3 to CA1.
    place = dataclasses.replace(found.localization, lines=(whole[10:20],))
    start, away = whole.points[10], whole.points[10] - whole.points[12]
    ends = np.rint([start, start + 150 * away / np.linalg.norm(away)]).astype(int)[:, ::-1]
    fold = cv2.line(np.zeros_like(reference), *ends.tolist(), 1, 16) > 0
    image[fold] = 120
    section, settings = Section.from_image(image), HippocampusSettings(method="paper")
    labels = segment_layers(section, place, settings)
    grown = (expand_layers(section, place, labels, settings) > 0) & (labels == 0)
    assert (grown & fold).sum() < 0.4 * fold.sum()
    assert (grown & ~fold & (reference == 1)).sum() > 0.4 * (reference == 1).sum()


def test_an_image_of_one_section_brings_its_pixel_size(synthetic):
    assert segment_hippocampus(Image(synthetic[0].mean(axis=-1), pixel_size=4.2)).found
    with pytest.raises(NucsegError, match="At 420 µm a pixel"):
        segment_hippocampus(Image(synthetic[0].mean(axis=-1), pixel_size=420))
    with pytest.raises(NucsegError, match="has 2 sections"):
        segment_hippocampus(Image(np.zeros((2, 50, 50))))


@pytest.mark.parametrize(
    "wrong",
    [{"model": "m.npz"}, {"region": (1, 2)}, {"region": (0, 0, "9", 9)}, {"slice_number": "150"}],
)
def test_an_argument_of_the_wrong_kind_is_named(wrong):
    with pytest.raises(NucsegError, match=f"^{next(iter(wrong))} must be"):
        segment_hippocampus(np.zeros((50, 50)), **wrong)
