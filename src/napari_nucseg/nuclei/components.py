"""Connected components of boolean masks."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from ..measure.shapes import Shapes, object_shapes

Box = tuple[slice, slice]


def components(mask: np.ndarray, connectivity: Literal[4, 8] = 8) -> tuple[np.ndarray, int]:
    """The mask's components, numbered from 1, and their count."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    return labels, count - 1


def lookup(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """An image with `values[i]` on object i + 1, and zero between objects."""
    return np.concatenate([np.zeros(1, values.dtype), values]).take(labels, mode="clip")


def select(
    mask: np.ndarray, keep: Callable[[Shapes], np.ndarray], connectivity: Literal[4, 8] = 8
) -> np.ndarray:
    """The components of `mask` whose shapes pass a test."""
    labels, count = components(mask, connectivity)
    return lookup(labels, keep(object_shapes(labels, count)))


def touching(mask: np.ndarray, marks: np.ndarray, connectivity: Literal[4, 8] = 8) -> np.ndarray:
    """The components of `mask` that hold a marked pixel."""
    labels, count = components(mask, connectivity)
    return lookup(labels, np.bincount(labels[marks], minlength=count + 1)[1:] > 0)


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """As `scipy.ndimage.binary_fill_holes`, by one flood from outside."""
    flooded = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    cv2.floodFill(flooded, None, (0, 0), 2)
    return flooded[1:-1, 1:-1] != 2


def morph(mask: np.ndarray, operation: int, footprint: int | np.ndarray) -> np.ndarray:
    """One of OpenCV's `MORPH_` operations; a number stands for a square of that side."""
    if isinstance(footprint, int):
        footprint = np.ones((footprint, footprint), np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), operation, footprint).view(bool)


def bounding_box(mask: np.ndarray) -> Box:
    """The least box that holds the mask; of no size if the mask is empty."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def widened(box: Box, margins: tuple[int, int], shape: tuple[int, ...]) -> Box:
    """`box` with a margin on each side, as far as a plane of this shape goes."""
    rows, columns = (
        slice(max(side.start - margin, 0), min(side.stop + margin, size))
        for side, margin, size in zip(box, margins, shape, strict=True)
    )
    return rows, columns
