"""The shapes of labelled objects, for the ANN's features and for tables.

Labels are numbered 1 to `count` (see `compact_labels`). Row i of a result is object i + 1.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.cpython.unsafe import numbers

trailing_zeros: Any = numbers.trailing_zeros
"""Of a word, in one instruction, within compiled code."""
_GATHER = np.uint64(0x0102040810204080)
"""Multiplying by this gathers the low bits of a word's eight bytes in its top byte."""


class Shapes(NamedTuple):
    """Sizes and positions in pixels."""

    area: np.ndarray
    centroid: np.ndarray
    """Rows of (y, x)."""
    bbox: np.ndarray
    """Rows of (top, left, bottom, right); the last two are one past the object."""
    eccentricity: np.ndarray
    """Of the second moments of whole pixels, as in MATLAB, rather than of their centres."""
    extent: np.ndarray
    axes: np.ndarray
    """Rows of the lengths of the ellipse with the same moments, in pixel widths, longer first."""
    runs: np.ndarray
    """The `row_runs` that all this is of."""


def compact_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels with any ids renumbered from 1, as int32, and the sorted ids that they had."""
    inside = labels != 0
    values = labels[inside]
    # Most pixels repeat their neighbour's id, and need not be sorted.
    ids = np.unique(np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]]))
    compact = np.zeros(labels.shape, np.int32)
    compact[inside] = np.searchsorted(ids, values) + 1
    return compact, ids


def object_shapes(labels: np.ndarray, count: int, pixel_aspect: float = 1.0) -> Shapes:
    """Area, centroid, bounding box, eccentricity and extent; an absent id has area 0.

    `pixel_aspect`, a pixel's height over its width, corrects the eccentricity.
    """
    return run_shapes(row_runs(np.require(labels, np.int32, ["C", "W"])), count, pixel_aspect)


def run_shapes(runs: np.ndarray, count: int, pixel_aspect: float = 1.0) -> Shapes:
    """As `object_shapes`, from the labels' `row_runs`."""
    runs = np.require(runs, np.int32, ["C", "W"])
    sums, bbox = _moments(runs, count)
    return Shapes._make((*_shapes(sums, bbox, float(pixel_aspect)), runs))


def solidity(shapes: Shapes) -> np.ndarray:
    """Each object's area over the number of pixels in its convex hull."""
    hulls = _hull_areas(*by_object(shapes.runs, len(shapes.area)), shapes.bbox)
    return shapes.area / np.maximum(hulls, 1)


@numba.njit(nogil=True, cache=True)
def row_runs(labels: np.ndarray) -> np.ndarray:
    """Each stretch of one label along a row, as (y, start, stop, label), in reading order."""
    height, width = labels.shape
    runs, size = np.empty((16 * width + 1, 4), np.int32), np.uint64(0)
    # Changes are found by vector code and then visited as bits, so that flat parts cost little.
    changes = np.zeros(width // 64 * 64 + 64, np.uint8)
    words = changes.view(np.uint64)
    for y in range(height if width else 0):
        if size + width >= len(runs):
            runs = np.concatenate((runs, runs))
        row, start = labels[y], np.uint64(0)
        for x in range(width - 1):
            changes[x] = row[x + 1] != row[x]
        changes[width - 1] = 1
        for block in range(len(words) // 8):
            bits = np.uint64(0)
            for k in range(8):
                bits |= words[8 * block + k] * _GATHER >> np.uint64(56) << np.uint64(8 * k)
            while bits:
                stop = np.uint64(64 * block + 1) + trailing_zeros(bits)
                bits &= bits - np.uint64(1)
                runs[size, 0], runs[size, 1], runs[size, 2] = y, start, stop
                runs[size, 3] = row[start]
                size += np.uint64(row[start] != 0)
                start = stop
    return runs[:size]


@numba.njit(nogil=True, cache=True)
def by_object(runs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The runs sorted by label, and where those of each object begin, and the last ones end."""
    firsts = np.zeros(count + 2, np.int64)
    for k in range(len(runs)):
        if 0 < runs[k, 3] <= count:
            firsts[runs[k, 3] + 1] += 1
    for i in range(count + 1):
        firsts[i + 1] += firsts[i]
    ordered = np.empty((firsts[-1], 3), np.int32)
    for k in range(len(runs)):
        if 0 < runs[k, 3] <= count:
            at = firsts[runs[k, 3]]
            ordered[at, 0], ordered[at, 1], ordered[at, 2] = runs[k, 0], runs[k, 1], runs[k, 2]
            firsts[runs[k, 3]] = at + 1
    return ordered, firsts[:-1]


@numba.njit(nogil=True, cache=True)
def _moments(runs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sums of 1, y, x, y², x² and xy, and bounding boxes."""
    sums = np.zeros((count, 6), np.int64)
    bbox = np.zeros((count, 4), np.int64)
    for k in range(len(runs)):
        y, start, stop, i = np.int64(runs[k, 0]), runs[k, 1], runs[k, 2], runs[k, 3] - 1
        if not 0 <= i < count:
            continue
        if sums[i, 0] == 0:
            bbox[i, 0], bbox[i, 1] = y, start
        bbox[i, 1], bbox[i, 2], bbox[i, 3] = min(bbox[i, 1], start), y + 1, max(bbox[i, 3], stop)
        n = stop - start
        sum_x = n * (start + stop - 1) // 2
        sums[i, 0] += n
        sums[i, 1] += n * y
        sums[i, 2] += sum_x
        sums[i, 3] += n * y * y
        sums[i, 4] += n * start * (stop - 1) + (n - 1) * n * (2 * n - 1) // 6
        sums[i, 5] += sum_x * y
    return sums, bbox


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _shapes(sums: np.ndarray, bbox: np.ndarray, aspect: float) -> tuple[np.ndarray, ...]:
    """The arrays of `Shapes`, from `_moments`."""
    count = len(sums)
    area, centroid, axes = np.empty(count, np.int64), np.empty((count, 2)), np.empty((count, 2))
    eccentricity, extent = np.empty(count), np.empty(count)
    for i in range(count):
        area[i], n = sums[i, 0], max(sums[i, 0], 1)
        y, x = sums[i, 1] / n, sums[i, 2] / n
        var_y = (sums[i, 3] / n - y * y + 1 / 12) * aspect**2
        var_x = sums[i, 4] / n - x * x + 1 / 12
        tilt = 2 * (sums[i, 5] / n - x * y) * aspect
        gap = np.sqrt((var_y - var_x) ** 2 + tilt**2)
        centroid[i, 0], centroid[i, 1] = y, x
        eccentricity[i] = np.sqrt(2 * gap / (var_y + var_x + gap))
        extent[i] = area[i] / max((bbox[i, 2] - bbox[i, 0]) * (bbox[i, 3] - bbox[i, 1]), 1)
        centres = var_y + var_x - (aspect**2 + 1) / 12
        apart = np.sqrt((var_y - var_x - (aspect**2 - 1) / 12) ** 2 + tilt**2)
        axes[i, 0] = np.sqrt(8 * max(centres + apart, 0))
        axes[i, 1] = np.sqrt(8 * max(centres - apart, 0))
    return area, centroid, bbox, eccentricity, extent, axes


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _hull_areas(runs: np.ndarray, firsts: np.ndarray, bbox: np.ndarray) -> np.ndarray:
    """Pixel centres within the hull of the midpoints of each object's pixel edges."""
    areas = np.zeros(len(bbox), np.int64)
    far = 1 << 40
    # In half pixels: the least x (side 0) and the least −x (side 1) at each half row.
    edge, chain = np.empty((2, 0), np.int64), np.empty(0, np.int64)
    for i in range(len(bbox)):
        areas[i] = bbox[i, 2] - bbox[i, 0]
        levels = 2 * areas[i] + 1
        if levels > len(chain):
            edge, chain = np.empty((2, levels), np.int64), np.empty(levels, np.int64)
        for level in range(levels):
            edge[0, level] = edge[1, level] = far
        for k in range(firsts[i], firsts[i + 1]):
            level = 2 * (runs[k, 0] - bbox[i, 0]) + 1
            for side in range(2):
                position = 2 - 2 * runs[k, 2] if side else 2 * runs[k, 1]
                edge[side, level - 1] = min(edge[side, level - 1], position)
                edge[side, level] = min(edge[side, level], position - 1)
                edge[side, level + 1] = min(edge[side, level + 1], position)
        for side in range(2):
            n = 0
            for level in range(levels):
                x = edge[side, level]
                # A corner can only lie at either end, or where the edge juts out.
                if x == far or (
                    0 < level < levels - 1
                    and 2 * x >= edge[side, level - 1] + edge[side, level + 1]
                ):
                    continue
                while n >= 2:
                    a, b = chain[n - 2], chain[n - 1]
                    rise = edge[side, b] - edge[side, a]
                    if rise * (level - a) < (x - edge[side, a]) * (b - a):
                        break
                    n -= 1
                chain[n] = level
                n += 1
            for k in range(n - 1):
                a, b = chain[k], chain[k + 1]
                for level in range(a | 1, b, 2):
                    across = edge[side, a] * (b - level) + edge[side, b] * (level - a)
                    areas[i] += int(np.floor(-across / (2 * (b - a))))
    return areas
