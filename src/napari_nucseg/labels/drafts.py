"""A plane's labels while they are being written to."""

import numpy as np

from .runs import Runs, align
from .stack import Key, coordinates


class Draft:
    """In pixels, so that each stamp of a brush costs no more than in an array."""

    def __init__(self, before: Runs) -> None:
        self.before, self._pixels = before, before.decode()

    @property
    def after(self) -> Runs:
        return Runs.encode(self._pixels)

    def __getitem__(self, key: Key) -> np.ndarray:
        return self._pixels[key].copy()

    def __setitem__(self, key: Key, value: int | np.ndarray) -> None:
        self._pixels[key] = value


class SlideDraft:
    """In runs, since the pixels would take gigabytes."""

    def __init__(self, before: Runs) -> None:
        self.before = self.after = before

    def __getitem__(self, key: Key) -> np.ndarray:
        return self.after.at(self._places(key))

    def __setitem__(self, key: Key, value: int | np.ndarray) -> None:
        places, shape = self._places(key), self.before.shape
        values = np.broadcast_to(np.asarray(value, self.before.values.dtype), places.shape)
        # Of two writes to one pixel, the later stands.
        places, last = np.unique(places.ravel()[::-1], return_index=True)
        y, x = np.divmod(places, shape[1])
        written = Runs.from_rows(np.column_stack([y, x, x + 1, np.arange(len(y)) + 1]), shape)
        runs, (old, number) = align(self.after, written)
        old[number > 0] = values.ravel()[::-1][last][number[number > 0] - 1]
        self.after = runs.with_values(old)

    def _places(self, key: Key) -> np.ndarray:
        rows, columns = coordinates(self.before.shape, key)
        return np.asarray(rows * self.before.shape[1] + columns)
