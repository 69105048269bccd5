"""Intensity statistics inside each object and in the paper's ring around it."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from .shapes import Shapes, by_object, trailing_zeros

_ONE, _LAST, _ALL = np.uint64(1), np.uint64(63), np.uint64(2**64 - 1)


class Intensities(NamedTuple):
    """NaN where there is no pixel to measure."""

    mean: np.ndarray
    sd: np.ndarray
    min: np.ndarray
    max: np.ndarray


def inside_intensities(shapes: Shapes, *images: np.ndarray) -> list[Intensities]:
    """Of each object's own pixels, in each of these images, which are of one type."""
    return _statistics(shapes, images, np.array([[0], [-1]]), None)


def ring_intensities(
    shapes: Shapes, image: np.ndarray, *, scale: float = 1.0, where: np.ndarray | None = None
) -> Intensities:
    """Of each object's dilation by a 9×9 octagon, less that by a disc of radius 2.

    Both are enlarged by `scale`. Only the pixels of the boolean mask `where` count, if it is given.
    """
    return _statistics(shapes, [image], _octagon_and_disc(max(round(4 * scale), 2)), where)[0]


@functools.cache
def _octagon_and_disc(reach: int) -> np.ndarray:
    rows, radius = np.abs(np.arange(-reach, reach + 1)), reach // 2
    disc = np.where(rows <= radius, np.sqrt(np.abs(radius**2 - rows**2)), -1)
    return np.array([np.minimum(reach, reach * 3 // 2 - rows), disc], np.int64)


def _statistics(
    shapes: Shapes, images: Sequence[np.ndarray], footprints: np.ndarray, where: np.ndarray | None
) -> list[Intensities]:
    # Few types, so that the loop is seldom compiled; but a mosaic has no room for a float copy.
    dtype = images[0].dtype if images[0].dtype in (np.uint8, np.uint16) else np.float32
    columns = _band_statistics(
        tuple(np.require(image, dtype, ["C", "W"]).ravel() for image in images),
        images[0].shape,
        *by_object(shapes.runs, len(shapes.area)),
        shapes.bbox,
        footprints,
        np.ones((0, 0), bool) if where is None else np.require(where, bool, ["C", "W"]),
    )
    return [Intensities(*each) for each in columns]


@numba.njit(nogil=True, cache=True)
def _band_statistics(
    images: tuple[np.ndarray, ...],
    shape: tuple[int, int],
    runs: np.ndarray,
    firsts: np.ndarray,
    bbox: np.ndarray,
    footprints: np.ndarray,
    where: np.ndarray,
) -> np.ndarray:
    """Between two dilations, whose `footprints` give a half-width for every row (−1: none).

    The `images` are flat. An object's surroundings are held as bits, in rows of 64-bit words.
    """
    result = np.full((len(images), 4, len(bbox)), np.nan)
    height, width = shape
    reach, masked = footprints.shape[1] // 2, where.size > 0
    bits, places = np.empty((3, 0), np.uint64), np.empty(0, np.uint64)
    for i in range(len(bbox)):
        if firsts[i] == firsts[i + 1]:
            continue
        top, left, rows = bbox[i, 0] - reach, bbox[i, 1] - reach, bbox[i, 2] - bbox[i, 0]
        words = (bbox[i, 3] + reach - left + 63) >> 6
        size = (rows + 2 * reach) * words
        if size > bits.shape[1]:
            bits = np.empty((3, 2 * size), np.uint64)
        for k in range(size):
            bits[0, k] = bits[1, k] = bits[2, k] = 0
        for k in range(firsts[i], firsts[i + 1]):
            row, start, stop = runs[k, 0] - bbox[i, 0], runs[k, 1] - left, runs[k, 2] - left
            for word in range(start >> 6, (stop + 63) >> 6):
                before, after = max(start - 64 * word, 0), max(64 * word + 64 - stop, 0)
                ones = (_ALL << np.uint64(before)) & (_ALL >> np.uint64(after))
                bits[2, np.uint64(row * words + word)] |= ones
        _dilate(bits, rows, words, footprints)
        if 64 * size > len(places):
            places = np.empty(128 * size, np.uint64)
        n = 0
        for y in range(max(top, 0), min(bbox[i, 2] + reach, height)):
            for word in range(words):
                at = np.uint64((y - top) * words + word)
                band = bits[0, at] & ~bits[1, at]
                while band:
                    # Unsigned, so that a place left of the image is beyond its width too.
                    x = np.uint64(left + 64 * word) + trailing_zeros(band)
                    band &= band - _ONE
                    if x < np.uint64(width) and (not masked or where[np.uint64(y), x]):
                        places[np.uint64(n)] = np.uint64(y * width) + x
                        n += 1
        for which in range(len(images) if n else 0):
            mean, sd, low, high = _summary(images[which], places, n)
            result[which, 0, i], result[which, 1, i] = mean, sd
            result[which, 2, i], result[which, 3, i] = low, high
    return result


@numba.njit(nogil=True, cache=True, fastmath=True)
def _summary(pixels: np.ndarray, places: np.ndarray, n: int) -> tuple[float, float, float, float]:
    """The `Intensities` at the first `n` places."""
    origin = low = high = np.float64(pixels[places[0]])
    total = squares = 0.0
    for k in range(n):
        value = np.float64(pixels[places[k]])
        total += value - origin
        squares += (value - origin) ** 2
        low, high = value if value < low else low, value if value > high else high
    return origin + total / n, np.sqrt(max(squares / n - (total / n) ** 2, 0.0)), low, high


@numba.njit(nogil=True, cache=True, inline="always")
def _dilate(bits: np.ndarray, rows: int, words: int, footprints: np.ndarray) -> None:
    """Draw the object of `bits[2]`, which is used up, dilated by each footprint."""
    size = np.uint64(rows * words)
    for half_width in range(footprints.shape[1] // 2 + 1):
        if half_width:
            before = np.uint64(0)
            for k in range(size):
                word, after = bits[2, k], bits[2, k + _ONE]
                bits[2, k] = word | word << _ONE | word >> _ONE | before >> _LAST | after << _LAST
                before = word
        for which in range(2):
            for row in range(footprints.shape[1]):
                if footprints[which, row] == half_width:
                    for k in range(size):
                        bits[which, np.uint64(row * words) + k] |= bits[2, k]
