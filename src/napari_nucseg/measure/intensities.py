"""What each channel shows inside the nuclei of a plane, and in a ring around each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numba
import numpy as np

STATISTICS = ("mean", "median", "total", "ring_mean", "ratio")
"""How the names of a channel's columns end."""
STAINS = ("haematoxylin", "eosin", "DAB")
STAIN_DENSITIES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
"""Of each, in red, green and blue: Ruifrok and Johnston 2001, as in scikit-image."""
_UNMIXING = np.linalg.inv(STAIN_DENSITIES)


class Channel(NamedTuple):
    """One channel of one plane."""

    name: str
    at: Callable[[np.ndarray], np.ndarray]
    """Its values at these indices of the flattened plane."""

    @classmethod
    def of(cls, name: str, plane: np.ndarray) -> Channel:
        return cls(name, plane.ravel().take)

    @classmethod
    def blank(cls, name: str) -> Channel:
        return cls(name, lambda index: np.full(len(index), np.nan, np.float32))


def colours(rgb: np.ndarray, names: Iterable[str]) -> list[Channel]:
    pixels = rgb.reshape(-1, 3)
    return [Channel(name, pixels[:, i].__getitem__) for i, name in enumerate(names)]


def stains(rgb: np.ndarray, white: float) -> list[Channel]:
    """The optical density of each of `STAINS`. Only the pixels that are measured are unmixed."""
    pixels = rgb.reshape(-1, 3)

    def absorbed(levels: np.ndarray) -> np.ndarray:
        # Black is taken for the darkest level that eight bits tell from it.
        return -np.log10(np.maximum(levels / np.float32(white), 1 / 255))

    def density(weights: np.ndarray, index: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8:
            table = np.outer(weights, absorbed(np.arange(256, dtype=np.uint8)))
            return _looked_up(np.require(pixels, None, ["C", "W"]), index, table)
        return np.maximum(absorbed(pixels.take(index, axis=0)) @ weights, 0)

    each = zip(STAINS, _UNMIXING.T.astype(np.float32), strict=True)
    return [Channel(name, partial(density, weights)) for name, weights in each]


@dataclass(frozen=True, eq=False)
class Pixels:
    """Indices of a flattened plane. Object i + 1 has those from `starts[i]` to `starts[i + 1]`."""

    index: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, runs: np.ndarray, count: int, shape: tuple[int, ...]) -> Self:
        """From the `row_runs` of a plane of this shape."""
        counts = np.bincount(runs[:, 3], runs[:, 2] - runs[:, 1], count + 1)
        starts = counts.astype(np.int64).cumsum()
        index = np.empty(starts[-1], np.int32 if shape[0] * shape[1] < 2**31 else np.int64)
        _list_pixels(index, runs, starts.copy(), shape[1])
        return cls(index, starts)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    def values(self, channel: Channel) -> np.ndarray:
        """As floats of a size that holds them exactly."""
        values = channel.at(self.index)
        return values.astype(np.promote_types(values.dtype, np.float32), copy=False)


def channel_columns(
    channels: Iterable[Channel], inside: Pixels, ring: Pixels
) -> dict[str, np.ndarray]:
    """The `STATISTICS` of each channel. Pixels that are NaN are left out."""
    columns: dict[str, np.ndarray] = {}
    for channel in channels:
        mean, median, total = _statistics(inside.values(channel), inside.starts, True)
        around = _statistics(ring.values(channel), ring.starts, False)[0]
        found = mean, median, total, around, ratio(mean, around)
        columns |= dict(zip(column_names(channel.name), found, strict=True))
    return columns


def column_names(channel: str) -> list[str]:
    return [f"{channel}_{statistic}" for statistic in STATISTICS]


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN unless `below` is more than zero."""
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def rings(runs: np.ndarray, field: np.ndarray, width: float, pixel_aspect: float) -> np.ndarray:
    """The pixels of the field within `width` pixels of an object, each with its nearest's label.

    So the rings of neighbours share no pixel. However narrow, a ring has a pixel on every side.
    The objects are given by their `row_runs`.
    """
    reach, result = max(width, 1.0, pixel_aspect) * (1 + 1e-6), np.zeros(field.shape, np.int32)
    rows = min(int(reach / pixel_aspect), len(field))
    rises = (np.arange(-rows, rows + 1) * pixel_aspect).astype(np.float32) ** 2
    firsts = np.searchsorted(runs[:, 0], np.arange(len(field) + 1))
    _nearest(result, runs, firsts, np.require(field, bool, ["C", "W"]), rises, float(reach))
    return result


@numba.njit(nogil=True, cache=True)
def _looked_up(pixels: np.ndarray, index: np.ndarray, table: np.ndarray) -> np.ndarray:
    result = np.empty(len(index), np.float32)
    for i in range(len(index)):
        at = np.uint64(index[i])
        total = table[0, pixels[at, 0]] + table[1, pixels[at, 1]] + table[2, pixels[at, 2]]
        result[i] = max(total, np.float32(0))
    return result


@numba.njit(nogil=True, cache=True)
def _list_pixels(index: np.ndarray, runs: np.ndarray, free: np.ndarray, width: int) -> None:
    """`free` is where in `index` each object's next pixel goes."""
    for k in range(len(runs)):
        at, length = free[runs[k, 3] - 1], runs[k, 2] - runs[k, 1]
        own, first = index[at : at + length], runs[k, 0] * width + runs[k, 1]
        for i in range(length):
            own[i] = first + i
        free[runs[k, 3] - 1] += length


@numba.njit(nogil=True, cache=True)
def _statistics(values: np.ndarray, starts: np.ndarray, with_median: bool) -> np.ndarray:
    """Means, medians and totals. It overwrites the values."""
    result = np.empty((3, len(starts) - 1))
    for i in range(len(starts) - 1):
        own, known, total = values[starts[i] : starts[i + 1]], 0, 0.0
        for value in own:
            if value == value:
                own[np.uint64(known)], known, total = value, known + 1, total + value
        result[0, i] = total / known if known else np.nan
        result[1, i] = _median(own[:known]) if known and with_median else np.nan
        result[2, i] = total if known else np.nan
    return result


@numba.njit(inline="always")
def _median(values: np.ndarray) -> float:
    """Quickselect without a branch on any value: four times as quick as numba's own."""
    size, luck = len(values), 1
    even, rank, above = size % 2 == 0, (size - 1) // 2, np.inf
    while True:
        luck = luck * 48271 % 2147483647
        pivot, less, up_to = values[luck % size], 0, 0
        for i in range(size):
            less, up_to = less + (values[i] < pivot), up_to + (values[i] <= pivot)
        if less <= rank < up_to:
            break
        lower, kept = rank < less, np.uint64(0)
        for i in range(size):
            value = values[kept] = values[i]
            kept += np.uint64(value < pivot if lower else value > pivot)
        size, rank, above = (less, rank, pivot) if lower else (size - up_to, rank - up_to, above)
    if not even or rank + 1 < up_to:
        return pivot
    for i in range(size):
        above = min(above, values[i]) if values[i] > pivot else above
    return (np.float64(pivot) + above) / 2


@numba.njit(nogil=True, cache=True)
def _nearest(
    result: np.ndarray,
    runs: np.ndarray,
    firsts: np.ndarray,
    field: np.ndarray,
    rises: np.ndarray,
    reach: float,
) -> None:
    """An exact distance transform as far as `reach`: along each row, and then over nearby rows.

    Row y has the runs from `firsts[y]`. `rises` are the squared distances to the rows in reach.
    SciPy's has no such limit, takes fifty times as long, and needs five times the memory.
    """
    (height, width), held = result.shape, len(rises)
    rows, side, far = held // 2, int(reach), np.float32(reach * reach)
    squared, owners = np.empty((held, width), np.float32), np.empty((held, width), np.int32)
    least = np.empty(width, np.float32)
    for y in range(-rows, height):
        if y + rows < height:
            along, owner = squared[(y + rows) % held], owners[(y + rows) % held]
            along[:] = far
            for k in range(firsts[y + rows], firsts[y + rows + 1]):
                start, stop = runs[k, 1], runs[k, 2]
                for x in range(max(start - side, 0), min(stop + side, width)):
                    distance = np.float32(max(start - x, x + 1 - stop, 0)) ** 2
                    if distance < along[np.uint64(x)]:
                        along[np.uint64(x)], owner[np.uint64(x)] = distance, runs[k, 3]
        top, bottom = max(y - rows, 0), min(y + rows + 1, height)
        if y < 0 or firsts[top] == firsts[bottom]:
            continue
        least[:], nearest, wanted = far, result[y], field[y]
        for row in range(top, bottom):
            along, owner, rise = squared[row % held], owners[row % held], rises[row - y + rows]
            for x in range(width):
                # All is read first and written always, so that the loop is vectorised.
                new, old, other, own = along[x] + rise, least[x], owner[x], nearest[x]
                least[x], nearest[x] = new if new < old else old, other if new < old else own
        for x in range(width):
            nearest[x] *= (least[x] > 0) & wanted[x]
