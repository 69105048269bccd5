"""Pictures and labels on another grid."""

from typing import NamedTuple

import numba
import numpy as np

_Taps = tuple[np.ndarray, np.ndarray, np.ndarray]


class Axis(NamedTuple):
    """Pixel i of the `length` new ones lies at `origin + step * i` among the old."""

    origin: float
    step: float
    length: int


def resampled(pixels: np.ndarray, down: Axis, across: Axis, *, black_beyond: bool) -> np.ndarray:
    """A YX or YX3 picture in float32: bicubic, and blurred first where it shrinks.

    Beyond its edge the picture is black, or else goes on as it ends. One pass along each axis does
    all this in a quarter of the time of OpenCV's blur and warp.
    """
    # So that a new pixel which the picture only partly covers counts as inside it.
    rim = int(max(down.step, across.step) / 2 + 0.49) if black_beyond else 2**30
    result = np.empty((down.length, across.length, *pixels.shape[2:]), np.float32)
    rows, columns = _weights(*down, len(pixels), rim), _weights(*across, pixels.shape[1], rim)
    flat = np.require(pixels, None, ["C", "W"]).reshape(len(pixels), -1)
    _resample(flat, *rows, *columns, result.reshape(down.length, -1))
    return result


@numba.njit(nogil=True, cache=True)
def _weights(
    origin: float, step: float, length: int, size: int, rim: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel, the first of the old that it draws on, and their weights."""
    sigma = 0.3 * np.sqrt(max(step**2 - 1, 1e-6))
    reach = int(4 * sigma + 0.25)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    bell /= bell.sum()
    taps = min(4 + 2 * reach, size)
    firsts, weights = np.empty(length, np.int64), np.zeros((length, taps), np.float32)
    for i in range(length):
        position = origin + step * i
        nearest = int(np.floor(position)) - 1
        firsts[i] = min(max(nearest - reach, 0), size - taps)
        for tap in range(max(nearest, -rim), min(nearest + 4, size + rim)):
            t = abs(position - tap)
            cubic = 1 + t * t * (1.25 * t - 2.25) if t < 1 else 0.75 * (1 - t) * (2 - t) ** 2
            for k in range(len(bell)):
                mirrored = size - 1 - abs(size - 1 - abs(min(max(tap, 0), size - 1) + k - reach))
                weights[i, min(max(mirrored - firsts[i], 0), taps - 1)] += cubic * bell[k]
    return firsts, weights


@numba.njit(nogil=True, cache=True, fastmath=True)
def _resample(
    pixels: np.ndarray,
    tops: np.ndarray,
    row_weights: np.ndarray,
    lefts: np.ndarray,
    column_weights: np.ndarray,
    result: np.ndarray,
) -> None:
    """Rows hold their channels side by side. Those of a band become columns, for vector code."""
    channels, band = result.shape[1] // len(lefts), 16
    line, sums = np.empty(pixels.shape[1], np.float32), np.empty(band, np.float32)
    turned = np.zeros((pixels.shape[1], band), np.float32)
    for first in range(0, len(result), band):
        count = min(band, len(result) - first)
        for i in range(count):
            line[:] = 0
            for k in range(row_weights.shape[1]):
                weight, row = row_weights[first + i, k], pixels[tops[first + i] + k]
                for x in range(len(line)):
                    line[x] += weight * np.float32(row[x])
            for x in range(len(line)):
                turned[x, i] = line[x]
        for j in range(len(lefts)):
            for channel in range(channels):
                for i in range(band):
                    sums[i] = 0
                for k in range(column_weights.shape[1]):
                    weight, at = column_weights[j, k], (lefts[j] + k) * channels + channel
                    for i in range(band):
                        sums[i] += weight * turned[np.uint64(at), i]
                for i in range(count):
                    result[np.uint64(first + i), np.uint64(j * channels + channel)] = sums[i]


@numba.njit(nogil=True, cache=True)
def resampled_labels(labels: np.ndarray, down: Axis, across: Axis) -> np.ndarray:
    """Each pixel takes the label with most bilinear weight, which keeps outlines smooth."""
    (origin_y, step_y, height), (origin_x, step_x, width) = down, across
    result = np.zeros((height, width), np.int32)
    last_y, last_x = labels.shape[0] - 1, labels.shape[1] - 1
    for i in range(height):
        y = origin_y + step_y * i
        if not -0.5 <= y <= last_y + 0.5:
            continue
        y = max(y, 0.0)
        above, below, v = labels[int(y)], labels[min(int(y) + 1, last_y)], y - int(y)
        for j in range(width):
            x = origin_x + step_x * j
            if not -0.5 <= x <= last_x + 0.5:
                continue
            x = max(x, 0.0)
            left, right, u = int(x), min(int(x) + 1, last_x), x - int(x)
            a, b, c, d = above[left], above[right], below[left], below[right]
            if a == b == c == d:
                result[i, j] = a
                continue
            most = 0.0
            for label in (a, b, c, d):
                weight = (1 - v) * ((1 - u) * (a == label) + u * (b == label))
                weight += v * ((1 - u) * (c == label) + u * (d == label))
                if weight > most:
                    most, result[i, j] = weight, label
    return result


def enlarged_labels(
    labels: np.ndarray, stimulus: np.ndarray, level: float, down: Axis, across: Axis
) -> np.ndarray:
    """Objects end where the interpolated `stimulus` falls to `level`; between two, the label with
    most weight in a B-spline wins. Both give smooth curves at any enlargement."""
    result = np.zeros((down.length, across.length), np.int32)
    rows, columns = _taps(*down, labels.shape[0]), _taps(*across, labels.shape[1])
    _enlarge(labels, stimulus, level, rows, columns, result)
    return result


@numba.njit(nogil=True, cache=True, fastmath=True)
def _enlarge(
    labels: np.ndarray,
    stimulus: np.ndarray,
    level: float,
    row_taps: _Taps,
    column_taps: _Taps,
    result: np.ndarray,
) -> None:
    (rows, row_cubic, row_spline), (columns, column_cubic, column_spline) = row_taps, column_taps
    line = np.empty(labels.shape[1], np.float32)
    # Rows between the same two of `labels` share all but their pixels on an outline, or `edges`.
    plain, edges, count = np.empty(len(columns), np.int32), np.empty(len(columns), np.uint32), 0
    for i in range(len(rows)):
        above, below, out = labels[rows[i, 1]], labels[rows[i, 2]], result[i]
        if i == 0 or rows[i, 1] != rows[i - 1, 1] or rows[i, 2] != rows[i - 1, 2]:
            count = 0
            for j in range(len(columns)):
                left, right = columns[j, 1], columns[j, 2]
                a, b, c, d = above[left], above[right], below[left], below[right]
                plain[j], edges[np.uint32(count)] = max(a, b, c, d), j
                count += ((a ^ b) | (a ^ c) | (a ^ d)) != 0
        for j in range(len(out)):
            out[j] = plain[j]
        line[:] = 0
        for k in range(4 if count else 0):
            weight, source = row_cubic[i, k], stimulus[rows[i, k]]
            for x in range(len(line)):
                line[x] += weight * source[x]
        for edge in range(count):
            j, value = edges[edge], np.float32(0)
            for k in range(4):
                value += column_cubic[j, k] * line[columns[j, k]]
            left, right, best = columns[j, 1], columns[j, 2], plain[j]
            corners, rivals = (above[left], above[right], below[left], below[right]), False
            for k in range(4):
                rivals |= (corners[k] != 0) & (corners[k] != best)
            if rivals and value >= level:
                most, tried = np.float32(0), np.int32(0)
                for label in corners:
                    if label and label != tried and (label != best or most == 0):
                        share, tried = np.float32(0), label
                        for v in range(4):
                            for u in range(4):
                                there = np.float32(labels[rows[i, v], columns[j, u]] == label)
                                share += there * row_spline[i, v] * column_spline[j, u]
                        if share > most:
                            most, best = share, label
            out[j] = best * (value >= level)


@numba.njit(nogil=True, cache=True)
def _taps(origin: float, step: float, count: int, size: int) -> _Taps:
    """For each position, the four nearest indices and their Catmull-Rom and B-spline weights."""
    index = np.empty((count, 4), np.uint32)
    cubic, spline = np.empty((count, 4), np.float32), np.empty((count, 4), np.float32)
    for i in range(count):
        position = origin + step * i
        for k in range(4):
            tap = int(np.floor(position)) + k - 1
            index[i, k], t = min(max(tap, 0), size - 1), abs(position - tap)
            cubic[i, k] = 1 + t * t * (1.5 * t - 2.5) if t < 1 else (1 - t) * (2 - t) ** 2 / 2
            spline[i, k] = 2 / 3 + t * t * (t / 2 - 1) if t < 1 else (2 - t) ** 3 / 6
    return index, cubic, spline
