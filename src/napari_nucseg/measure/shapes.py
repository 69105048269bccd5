"""Shape and intensity statistics of labelled objects, for the ANN's features and for tables.

Labels are numbered 1 to `count` (see `compact_labels`). Row i of a result is object i + 1.
"""

from typing import NamedTuple

import numba
import numpy as np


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


class Intensities(NamedTuple):
    """NaN where there is no pixel to measure."""

    mean: np.ndarray
    sd: np.ndarray
    min: np.ndarray
    max: np.ndarray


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
    sums, bbox = _moments(runs, count)
    area = sums[:, 0]
    y, x, yy, xx, xy = (sums[:, 1:] / np.maximum(area, 1)[:, None]).T
    var_y, var_x = (yy - y * y + 1 / 12) * pixel_aspect**2, xx - x * x + 1 / 12
    gap = np.hypot(var_y - var_x, 2 * (xy - x * y) * pixel_aspect)
    box_area = (bbox[:, 2] - bbox[:, 0]) * (bbox[:, 3] - bbox[:, 1])
    centres = var_y + var_x - (pixel_aspect**2 + 1) / 12
    apart = np.hypot(var_y - var_x - (pixel_aspect**2 - 1) / 12, 2 * (xy - x * y) * pixel_aspect)
    return Shapes(
        area=area,
        centroid=np.column_stack([y, x]),
        bbox=bbox,
        eccentricity=np.sqrt(2 * gap / (var_y + var_x + gap)),
        extent=area / np.maximum(box_area, 1),
        axes=np.sqrt(8 * np.maximum(np.column_stack([centres + apart, centres - apart]), 0)),
    )


def solidity(labels: np.ndarray, shapes: Shapes) -> np.ndarray:
    """Each object's area over the number of pixels in its convex hull."""
    hulls = _hull_areas(np.require(labels, np.int32, ["C", "W"]), shapes.bbox)
    return shapes.area / np.maximum(hulls, 1)


def inside_intensities(image: np.ndarray, labels: np.ndarray, shapes: Shapes) -> Intensities:
    """Intensity statistics of each object's own pixels."""
    return _statistics(image, labels, shapes, np.zeros(1), np.full(1, -1), None)


def ring_intensities(
    image: np.ndarray,
    labels: np.ndarray,
    shapes: Shapes,
    *,
    scale: float = 1.0,
    where: np.ndarray | None = None,
) -> Intensities:
    """Intensity statistics of the paper's ring around each object.

    The ring is the object's dilation by a 9×9 octagon less that by a disc of radius 2, both
    enlarged by `scale`. Only the pixels of the boolean mask `where` count, if it is given.
    """
    reach = max(round(4 * scale), 2)
    rows = np.abs(np.arange(-reach, reach + 1))
    octagon = np.minimum(reach, reach * 3 // 2 - rows)
    radius = reach // 2
    disc = np.where(rows <= radius, np.sqrt(np.abs(radius**2 - rows**2)), -1)
    return _statistics(image, labels, shapes, octagon, disc, where)


def _statistics(
    image: np.ndarray,
    labels: np.ndarray,
    shapes: Shapes,
    outer: np.ndarray,
    inner: np.ndarray,
    where: np.ndarray | None,
) -> Intensities:
    # Few types, so that the loop is seldom compiled; but a mosaic has no room for a float copy.
    dtype = image.dtype if image.dtype in (np.uint8, np.uint16) else np.float32
    columns = _band_statistics(
        np.require(image, dtype, ["C", "W"]),
        np.require(labels, np.int32, ["C", "W"]),
        shapes.bbox,
        outer.astype(np.int64),
        inner.astype(np.int64),
        np.ones((0, 0), bool) if where is None else np.require(where, bool, ["C", "W"]),
    )
    return Intensities(*columns)


@numba.njit(nogil=True, cache=True)
def row_runs(labels: np.ndarray) -> np.ndarray:
    """Each stretch of one label along a row, as (y, start, stop, label), in reading order."""
    height, width = labels.shape
    runs = np.empty((8 * width, 4), np.int32)
    edges = np.zeros(width + 1, np.int32)
    size = 0
    for y in range(height if width else 0):
        if size + width > len(runs):
            runs = np.concatenate((runs, runs))
        row, count = labels[y], 1
        # Without a branch, which speckle would make unpredictable.
        for x in range(width - 1):
            edges[np.uint32(count)] = x + 1
            count += row[x + 1] != row[x]
        edges[count] = width
        for k in range(count):
            runs[size, 0], runs[size, 1], runs[size, 2] = y, edges[k], edges[k + 1]
            runs[size, 3] = row[edges[k]]
            size += row[edges[k]] != 0
    return runs[:size]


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


@numba.njit(nogil=True, cache=True)
def _hull_areas(labels: np.ndarray, bbox: np.ndarray) -> np.ndarray:
    """Pixel centres within the hull of the midpoints of each object's pixel edges."""
    areas = np.zeros(len(bbox), np.int64)
    far = 1 << 40
    for i in range(len(bbox)):
        top, left, bottom, right = bbox[i]
        # In half pixels: the least x (side 0) and the least −x (side 1) at each half row.
        levels = 2 * (bottom - top) + 1
        edge = np.full((2, levels), far, np.int64)
        for y in range(top, bottom):
            level = 2 * (y - top) + 1
            for x in range(left, right):
                if labels[y, x] == i + 1:
                    for side, position in ((0, 2 * x), (1, -2 * x)):
                        edge[side, level - 1] = min(edge[side, level - 1], position)
                        edge[side, level] = min(edge[side, level], position - 1)
                        edge[side, level + 1] = min(edge[side, level + 1], position)
        areas[i] = bottom - top
        chain = np.empty(levels, np.int64)
        for side in range(2):
            xs, n = edge[side], 0
            for level in range(levels):
                if xs[level] == far:
                    continue
                while n >= 2:
                    a, b = chain[n - 2], chain[n - 1]
                    if (xs[b] - xs[a]) * (level - a) < (xs[level] - xs[a]) * (b - a):
                        break
                    n -= 1
                chain[n] = level
                n += 1
            for k in range(n - 1):
                a, b = chain[k], chain[k + 1]
                for level in range(a | 1, b, 2):
                    areas[i] += -(xs[a] * (b - level) + xs[b] * (level - a)) // (2 * (b - a))
    return areas


@numba.njit(nogil=True, cache=True)
def _band_statistics(
    image: np.ndarray,
    labels: np.ndarray,
    bbox: np.ndarray,
    outer: np.ndarray,
    inner: np.ndarray,
    where: np.ndarray,
) -> np.ndarray:
    """Statistics between two dilations, each given by its half-width on every row (−1: none)."""
    result = np.full((4, len(bbox)), np.nan)
    height, width = labels.shape
    reach = len(outer) // 2
    for i in range(len(bbox)):
        top, left, bottom, right = bbox[i]
        # Bit 1 marks the outer dilation and bit 2 the inner.
        marks = np.zeros((bottom - top + 2 * reach, right - left + 2 * reach), np.uint8)
        for y in range(top, bottom):
            x = left
            while x < right:
                start = x
                while x < right and labels[y, x] == i + 1:
                    x += 1
                if x > start:
                    first, last = start - left + reach, x - left + reach
                    for k in range(len(outer)):
                        for column in range(first - outer[k], last + outer[k]):
                            marks[y - top + k, column] |= 1
                        if inner[k] >= 0:
                            for column in range(first - inner[k], last + inner[k]):
                                marks[y - top + k, column] |= 2
                x += 1
        n, origin, total, squares, low, high = 0, 0.0, 0.0, 0.0, np.inf, -np.inf
        for y in range(max(top - reach, 0), min(bottom + reach, height)):
            for x in range(max(left - reach, 0), min(right + reach, width)):
                if marks[y - top + reach, x - left + reach] == 1 and (
                    where.size == 0 or where[y, x]
                ):
                    value = np.float64(image[y, x])
                    if n == 0:
                        origin = value
                    n += 1
                    total += value - origin
                    squares += (value - origin) ** 2
                    low, high = min(low, value), max(high, value)
        if n:
            result[0, i] = origin + total / n
            result[1, i] = np.sqrt(max(squares / n - (total / n) ** 2, 0.0))
            result[2, i], result[3, i] = low, high
    return result
