"""Connected components of boolean masks.

The paper's method labels a mask some twenty times a plane. Working on runs along the rows, and
never on an image of labels, makes that three times as fast as with OpenCV.
"""

from collections.abc import Callable
from typing import Literal

import cv2
import numba
import numpy as np

from ...measure.shapes import Shapes, row_runs, run_shapes

Box = tuple[slice, slice]


def components(mask: np.ndarray, connectivity: Literal[4, 8] = 8) -> tuple[np.ndarray, int]:
    """The mask's components, numbered from 1 in reading order, and their count."""
    runs, count = connected_runs(mask, connectivity)
    return paint(runs, np.arange(1, count + 1, dtype=np.int32), mask.shape), count


def select(
    mask: np.ndarray, keep: Callable[[Shapes], np.ndarray], connectivity: Literal[4, 8] = 8
) -> np.ndarray:
    """The components of `mask` whose shapes pass a test."""
    runs, count = connected_runs(mask, connectivity)
    return paint(runs, keep(run_shapes(runs, count)), mask.shape)


def touching(mask: np.ndarray, marks: np.ndarray, connectivity: Literal[4, 8] = 8) -> np.ndarray:
    """The components of `mask` that hold a marked pixel."""
    runs, count = connected_runs(mask, connectivity)
    return paint(runs, marked(runs, count, marks), mask.shape)


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """As `scipy.ndimage.binary_fill_holes`."""

    def enclosed(shapes: Shapes) -> np.ndarray:
        return (shapes.bbox != (0, 0, *mask.shape)).all(axis=1)

    return mask | select(~mask, enclosed, 4)


def morph(mask: np.ndarray, operation: int, footprint: int | np.ndarray) -> np.ndarray:
    """One of OpenCV's `MORPH_` operations; a number stands for a square of that side."""
    if isinstance(footprint, int):
        footprint = np.ones((footprint, footprint), np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), operation, footprint).view(bool)


def bounding_box(mask: np.ndarray) -> Box:
    """The least box that holds the mask; of no size if the mask is empty."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def within(box: Box, outer: Box) -> Box:
    """`box`, counted from the corner of `outer`."""
    rows, columns = (
        slice(side.start - wide.start, side.stop - wide.start)
        for side, wide in zip(box, outer, strict=True)
    )
    return rows, columns


def widened(box: Box, margins: tuple[int, int], shape: tuple[int, ...]) -> Box:
    """`box` with a margin on each side, as far as a plane of this shape goes."""
    rows, columns = (
        slice(max(side.start - margin, 0), min(side.stop + margin, size))
        for side, margin, size in zip(box, margins, shape, strict=True)
    )
    return rows, columns


def paint(runs: np.ndarray, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An image with `values[i]` on the runs of object i + 1, and zero between objects."""
    # NumPy asks for large pages, and so gets fresh memory several times as fast as numba.
    image = np.zeros(shape, values.dtype)
    _paint(image, runs, values)
    return image


def connected_runs(mask: np.ndarray, connectivity: Literal[4, 8] = 8) -> tuple[np.ndarray, int]:
    """As `components`, but giving `row_runs`."""
    runs = row_runs(np.require(mask, bool, ["C", "W"]).view(np.uint8))
    return runs, _connect(runs, int(connectivity == 8))


def only(runs: np.ndarray, keep: np.ndarray) -> tuple[np.ndarray, int]:
    """The runs of the objects to keep, numbered from 1 again, and their count."""
    if keep.all():
        return runs, len(keep)
    kept = np.compress(keep[runs[:, 3] - 1], runs, axis=0)
    kept[:, 3] = keep.cumsum()[kept[:, 3] - 1]
    return kept, int(keep.sum())


def moved(runs: np.ndarray, down: int, across: int) -> np.ndarray:
    return runs + np.array([down, across, across, 0], np.int32) if down or across else runs


def marked(runs: np.ndarray, count: int, marks: np.ndarray) -> np.ndarray:
    """Whether each object holds a marked pixel."""
    return _marked(runs, count, np.ascontiguousarray(marks))


@numba.njit(nogil=True, cache=True)
def _paint(image: np.ndarray, runs: np.ndarray, values: np.ndarray) -> None:
    for k in range(len(runs)):
        value = values[runs[k, 3] - 1]
        if value:
            for x in range(np.uint64(runs[k, 1]), np.uint64(runs[k, 2])):
                image[np.uint64(runs[k, 0]), x] = value


@numba.njit(nogil=True, cache=True)
def _connect(runs: np.ndarray, slack: int) -> int:
    """Give runs that touch one label, by union-find, and count the labels."""
    parent = np.arange(len(runs))
    above = 0
    for k in range(len(runs)):
        y, start, stop = runs[k, 0] - 1, runs[k, 1] - slack, runs[k, 2] + slack
        while runs[above, 0] < y or (runs[above, 0] == y and runs[above, 2] <= start):
            above += 1
        other, own = above, k
        while runs[other, 0] == y and runs[other, 1] < stop:
            root = other
            while parent[root] != root:
                parent[root] = parent[parent[root]]
                root = parent[root]
            parent[max(root, own)] = min(root, own)
            own = min(root, own)
            other += 1
    count = 0
    for k in range(len(runs)):
        count += parent[k] == k
        runs[k, 3] = count if parent[k] == k else runs[parent[k], 3]
    return count


@numba.njit(nogil=True, cache=True)
def _marked(runs: np.ndarray, count: int, marks: np.ndarray) -> np.ndarray:
    found = np.zeros(count, np.bool_)
    for k in range(len(runs)):
        any_marked = found[runs[k, 3] - 1]
        for x in range(np.uint64(runs[k, 1]), np.uint64(runs[k, 2])):
            any_marked |= marks[np.uint64(runs[k, 0]), x]
        found[runs[k, 3] - 1] = any_marked
    return found
