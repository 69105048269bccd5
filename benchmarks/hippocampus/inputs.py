"""Changes to a section that should not change its result, and images that are no section."""

from collections.abc import Callable, Iterator

import cv2
import imageio.v3 as iio
import numpy as np
from scipy import ndimage

from tools.hippocampus.sections import FOLDER
from tools.reference_data import DATA

Change = Callable[[np.ndarray, bool], np.ndarray]
"""Alters an image, or with a true second argument its labels."""


def zoomed(factor: float) -> Change:
    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return lambda array, labels: cv2.resize(
        array, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST_EXACT if labels else how
    )


def turned(degrees: float, fill: int) -> Change:
    return lambda array, labels: ndimage.rotate(
        array, degrees, order=0 if labels else 1, cval=0 if labels else fill
    )


def as_jpeg(array: np.ndarray, labels: bool) -> np.ndarray:
    return (
        array if labels else iio.imread(iio.imwrite("<bytes>", array, extension=".jpg", quality=85))
    )


SLIGHT: dict[str, Change] = {
    "JPEG quality 85": as_jpeg,
    "mirrored": lambda array, _: array[:, ::-1],
    "half the resolution": zoomed(0.5),
}
STRONG: dict[str, Change] = {
    "inverted": lambda array, labels: array if labels else 255 - array,
    "turned 130°, white corners": turned(130, 255),
    "turned −65°, black corners": turned(-65, 0),
    "left half": lambda array, _: array[:, : array.shape[1] // 2],
}


def without_hippocampus() -> Iterator[tuple[str, np.ndarray]]:
    random = np.random.default_rng(0)
    yield "blank or noise", np.full((400, 600), 200, np.uint8)
    for sigma in (0, 2, 5, 12):
        yield "blank or noise", ndimage.gaussian_filter(random.random((500, 700)), sigma)
    section = iio.imread(FOLDER / "whole_sections" / "Prox1.jpg")
    cerebellum = np.s_[380:1300, 2050:2850], np.s_[400:900, 2150:2800], np.s_[700:1250, 2050:2800]
    for box in (*cerebellum, np.s_[:, :1100], np.s_[800:1250, 1100:1800], np.s_[1150:, 1950:]):
        yield "other parts of the brain", section[box]
        yield "other parts of the brain", 255 - section[box][:, ::-1]
    for kind, folder in [
        ("confocal", DATA / "rcm" / "test" / "images"),
        ("confocal", DATA / "rcm" / "cornea_no_nuclei"),
        ("nuclei", DATA / "other_nuclei" / "dsb2018_dark_nuclei" / "images"),
        ("nuclei", DATA / "other_nuclei" / "dsb2018_crowded" / "images"),
        ("nuclei", DATA / "other_nuclei" / "dsb2018_small" / "images"),
    ]:
        yield from ((kind, iio.imread(path)) for path in sorted(folder.glob("*.*"))[:6])
