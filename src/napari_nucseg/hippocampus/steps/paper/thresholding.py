"""Stage 3: a median filter, window masks round the model's points, and iterative Otsu in each.

All of it works on the grid of `WORKING_PIXEL`, where the paper's 25 × 25 median is 5 × 5.
"""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np

from ..lines import SG, SP, Line, draw_paths
from ..place import WINDOW_REACH
from ..section import Region

_MEDIAN = 5
_FULLEST = 0.6

WindowSegmenter = Callable[[int, Region], np.ndarray]
"""From a layer and a window to that layer's mask within the window."""


def median_filter(grey: np.ndarray) -> np.ndarray:
    """The constant-time median of an image from 0 to 1, as 8 bits."""
    return cv2.medianBlur(np.rint(255 * np.clip(grey, 0, 1)).astype(np.uint8), _MEDIAN)


def window_at(point: np.ndarray, shape: tuple[int, ...]) -> Region:
    return Region.around(np.rint(point)[np.newaxis], WINDOW_REACH, shape)


def window_masks(lines: Iterable[Line], shape: tuple[int, ...]) -> list[tuple[int, Region]]:
    """A layer and a window for each point in the image, half a window apart."""
    spaced = [line.spaced(WINDOW_REACH) for line in lines]
    return [
        (line.layer, window_at(point, shape))
        for line in spaced
        for point in line.points[line.within(shape)]
    ]


def iterative_otsu(window: np.ndarray) -> np.ndarray:
    """The largest dark component of an 8-bit window, split again while it fills most of it."""
    kept = np.ones(window.shape, bool)
    while kept.mean() > _FULLEST:
        values = window[kept]
        if values.min() == values.max():
            return np.zeros_like(kept)
        threshold, _ = cv2.threshold(values, 0, 1, cv2.THRESH_OTSU)
        kept = largest_component(kept & (window <= threshold))
    return kept


def largest_component(mask: np.ndarray) -> np.ndarray:
    _, pieces = cv2.connectedComponents(mask.view(np.uint8))
    return mask & (pieces == np.bincount(pieces[mask], minlength=1).argmax())


def otsu_segmenter(grey: np.ndarray) -> WindowSegmenter:
    """The paper's way to segment a window."""
    smooth = median_filter(grey)
    return lambda _, window: iterative_otsu(smooth[window.slices])


def segment_windows(
    lines: Sequence[Line], shape: tuple[int, ...], segmenter: WindowSegmenter
) -> np.ndarray:
    """Labels from the windows along `lines`. A pixel claimed by both layers goes to the nearer."""
    claims = np.zeros(shape, np.uint8)
    for layer, window in window_masks(lines, shape):
        claims[window.slices] |= segmenter(layer, window) * np.uint8(layer)
    paths = draw_paths(lines, shape, width=3)
    to_sp, to_sg = (
        cv2.distanceTransform((paths != layer).view(np.uint8), cv2.DIST_L2, 3) for layer in (SP, SG)
    )
    return np.where(claims == SP | SG, np.where(to_sp < to_sg, SP, SG), claims).astype(np.uint8)
