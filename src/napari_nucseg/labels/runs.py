"""Run-length coded planes: a plane of labels takes tens of kilobytes in place of megabytes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numba
import numpy as np


@dataclass(frozen=True, eq=False)
class Runs:
    """A plane, row after row, as runs of equal values. Run i begins at flat index `starts[i]`."""

    shape: tuple[int, ...]
    starts: np.ndarray
    values: np.ndarray

    @classmethod
    def encode(cls, plane: np.ndarray) -> Self:
        flat = plane.ravel()
        starts = _changes(flat)
        return cls(plane.shape, starts, flat[starts])

    @classmethod
    def from_rows(cls, rows: np.ndarray, shape: tuple[int, ...]) -> Runs:
        """From stretches (y, start, stop, value) that do not overlap, without making the plane."""
        y, start, stop, value = rows[np.lexsort((rows[:, 1], rows[:, 0]))].T
        edges = np.column_stack([start, stop]) + y[:, None].astype(np.int64) * shape[1]
        starts = np.concatenate([[0], edges.ravel()])
        values = np.zeros(len(starts), rows.dtype)
        values[1::2] = value
        filled = np.diff(starts, append=shape[0] * shape[1]) > 0
        return cls(shape, starts[filled], values[filled]).with_values(values[filled])

    @classmethod
    def full(cls, shape: tuple[int, ...], value: np.generic) -> Self:
        return cls(shape, np.zeros(1, np.int64), np.array([value]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=self.shape[0] * self.shape[1])

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.values.nbytes

    @property
    def ids(self) -> list[int]:
        """The values other than zero, ascending."""
        return np.unique(self.values[self.values != 0]).tolist()

    def renamed(self, names: Mapping[int, int]) -> Runs:
        """With these values replaced by others."""
        old, index = np.unique(self.values, return_inverse=True)
        new = np.array([names.get(value, value) for value in old.tolist()], old.dtype)
        return self.with_values(new[index])

    def where_in(self, values: Collection[int]) -> Runs:
        return self.with_values(np.isin(self.values, np.fromiter(values, self.values.dtype)))

    def pixels_of(self, value: int) -> tuple[np.ndarray, np.ndarray]:
        """As `np.nonzero(plane == value)`, without making the plane."""
        chosen = self.values == value
        lengths = self.lengths[chosen]
        firsts = np.repeat(self.starts[chosen] - (lengths.cumsum() - lengths), lengths)
        return np.divmod(firsts + np.arange(len(firsts)), self.shape[1])

    def decode(self) -> np.ndarray:
        return self[:, :]

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        """As `decode()[window]`, without making the rest of the plane."""
        rows, columns = (range(size)[side] for size, side in zip(self.shape, window, strict=True))
        wide = range(columns.start, columns.stop)
        out = np.empty((len(rows), len(wide)), self.values.dtype)
        # Only the size of a value matters, so the loop is compiled for few types.
        bits, starts = f"u{out.itemsize}", np.require(self.starts, np.int64, ["C", "W"])
        values = np.require(self.values, None, ["C", "W"]).view(bits)
        begins = (
            np.arange(rows.start, rows.stop, rows.step, dtype=np.int64) * self.shape[1]
            + columns.start
        )
        _fill(out.view(bits), starts, values, begins, np.searchsorted(starts, begins, "right") - 1)
        return out[:, :: columns.step]

    def at(self, flat_index: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.starts, flat_index, side="right") - 1]

    def same_as(self, other: Runs) -> bool:
        return np.array_equal(self.starts, other.starts) and np.array_equal(
            self.values, other.values
        )

    def __xor__(self, other: Runs) -> Runs:
        """Bitwise, pixel by pixel: zero wherever the two agree."""
        runs, (mine, theirs) = align(self, other)
        return runs.with_values(mine ^ theirs)

    def with_values(self, values: np.ndarray) -> Runs:
        """The same runs with other values; neighbours that now agree are joined."""
        keep = _changes(values)
        return Runs(self.shape, self.starts[keep], values[keep])


def align(*planes: Runs) -> tuple[Runs, list[np.ndarray]]:
    """Cut planes at each other's breaks, so that their values combine element by element.

    Returns the common runs, whose `with_values` makes a plane of a result, and each plane's values.
    """
    starts = np.sort(np.concatenate([plane.starts for plane in planes]), kind="stable")
    starts = starts[_changes(starts)]
    values = [plane.at(starts) for plane in planes]
    return Runs(planes[0].shape, starts, values[0]), values


def _changes(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))


@numba.njit(nogil=True, cache=True)
def _fill(
    out: np.ndarray, starts: np.ndarray, values: np.ndarray, begins: np.ndarray, firsts: np.ndarray
) -> None:
    """Row y begins at flat index `begins[y]`, in run `firsts[y]`. `np.repeat` holds the GIL."""
    height, width = out.shape
    for y in range(height):
        x, run = 0, firsts[y]
        while x < width:
            stop = min(starts[run + 1] - begins[y], width) if run + 1 < len(starts) else width
            out[y, x:stop] = values[run]
            x, run = stop, run + 1
