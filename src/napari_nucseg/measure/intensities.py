"""What each channel shows inside the nuclei of a plane, and in a ring around each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numba
import numpy as np

from .shapes import row_runs

STATISTICS = ("mean", "median", "total", "ring_mean", "ratio")
"""How the names of a channel's columns end."""
STAINS = ("haematoxylin", "eosin", "DAB")
# Their optical densities in red, green and blue: Ruifrok and Johnston 2001, as in scikit-image.
_UNMIXING = np.linalg.inv([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])


class Channel(NamedTuple):
    """One channel of one plane."""

    name: str
    at: Callable[[np.ndarray], np.ndarray]
    """Its values at these indices of the flattened plane."""

    @classmethod
    def of(cls, name: str, plane: np.ndarray) -> "Channel":
        return cls(name, plane.ravel().take)

    @classmethod
    def blank(cls, name: str) -> "Channel":
        return cls(name, lambda index: np.full(len(index), np.nan, np.float32))


def colours(rgb: np.ndarray, names: Iterable[str]) -> list[Channel]:
    pixels = rgb.reshape(-1, 3)
    return [Channel(name, pixels[:, i].__getitem__) for i, name in enumerate(names)]


def stains(rgb: np.ndarray, white: float) -> list[Channel]:
    """The optical density of each of `STAINS`. Only the pixels that are measured are unmixed."""
    pixels = rgb.reshape(-1, 3)

    def density(stain: int, index: np.ndarray) -> np.ndarray:
        # Black is taken for the darkest level that eight bits tell from it.
        passed = np.maximum(pixels.take(index, axis=0) / np.float32(white), 1 / 255)
        return np.maximum(np.log10(passed) @ -_UNMIXING[:, stain].astype(np.float32), 0)

    return [Channel(name, partial(density, i)) for i, name in enumerate(STAINS)]


@dataclass(frozen=True, eq=False)
class Pixels:
    """Indices of a flattened plane. Object i + 1 has those from `starts[i]` to `starts[i + 1]`."""

    index: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, count: int) -> Self:
        runs = row_runs(np.require(labels, np.int32, ["C", "W"]))
        y, start, stop, label = runs[np.argsort(runs[:, 3], kind="stable")].T.astype(np.int64)
        ends = np.concatenate([[0], np.cumsum(stop - start)])
        dtype = np.int32 if labels.size < 2**31 else np.int64
        index = np.repeat((y * labels.shape[1] + start - ends[:-1]).astype(dtype), stop - start)
        index += np.arange(len(index), dtype=dtype)
        return cls(index, ends[np.searchsorted(label, np.arange(1, count + 2))])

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


def rings(labels: np.ndarray, field: np.ndarray, width: float, pixel_aspect: float) -> np.ndarray:
    """The pixels of the field within `width` pixels of an object, each with its nearest's label.

    So the rings of neighbours share no pixel. However narrow, a ring has a pixel on every side.
    """
    reach = max(width, 1.0, pixel_aspect)
    nearest = _nearest(np.require(labels, np.int32, ["C", "W"]), reach, float(pixel_aspect))
    return np.multiply(nearest, field, out=nearest)


@numba.njit(nogil=True, cache=True)
def _statistics(values: np.ndarray, starts: np.ndarray, with_median: bool) -> np.ndarray:
    result = np.full((3, len(starts) - 1), np.nan)
    for i in range(len(starts) - 1):
        known, total = 0, 0.0
        for value in values[starts[i] : starts[i + 1]]:
            if value == value:
                known, total = known + 1, total + value
        if known:
            result[0, i], result[2, i] = total / known, total
            if with_median:
                result[1, i] = np.nanmedian(values[starts[i] : starts[i + 1]])
    return result


@numba.njit(nogil=True, cache=True)
def _nearest(labels: np.ndarray, reach: float, aspect: float) -> np.ndarray:
    """The exact distance transform of Felzenszwalb and Huttenlocher, as far as `reach`.

    SciPy's has no such limit, takes ten times as long, and needs five times the memory.
    """
    height, width = labels.shape
    result = np.zeros((height, width), np.int32)
    rows, most = int(reach / aspect + 1e-9), reach * reach * (1 + 1e-9)
    # In each column: the last labelled row, and the next one or how far it has been looked for.
    above, below = np.full(width, -rows - 1), np.zeros(width, np.int64)
    # The columns that are nearest to some part of a row, and where each one's part begins.
    column, owner = np.empty(width, np.int64), np.empty(width, np.int32)
    squared, begins = np.empty(width), np.empty(width + 1)
    for y in range(height):
        n, last = 0, min(y + rows, height - 1)
        for x in range(width):
            ahead = max(below[x], y)
            while ahead <= last and not labels[ahead, x]:
                ahead += 1
            below[x] = ahead
            if ahead == y:
                above[x] = y
            row = ahead if ahead <= last and ahead - y < y - above[x] else above[x]
            if abs(row - y) > rows:
                continue
            own, begin = ((row - y) * aspect) ** 2, -np.inf
            while n:
                other = column[n - 1]
                begin = (own + x * x - squared[n - 1] - other * other) / (2 * (x - other))
                if begin > begins[n - 1]:
                    break
                n -= 1
            column[n], owner[n], squared[n], begins[n] = x, labels[row, x], own, begin
            n += 1
        begins[n] = np.inf
        for k in range(n):
            half = np.sqrt(max(most - squared[k], 0.0))
            first = max(np.floor(begins[k]) + 1, np.ceil(column[k] - half), 0.0)
            for x in range(int(first), int(min(begins[k + 1], column[k] + half, width - 1) + 1)):
                if not labels[y, x]:
                    result[y, x] = owner[k]
    return result
