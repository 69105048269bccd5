"""The labels of a whole slide in napari, which may draw only the part that is in view."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ...errors import NucsegError
from ...labels.stack import StackLabels

if TYPE_CHECKING:
    from .live_array import LiveLabels

COARSEST = 64
"""Pixels a side. napari never reads that level again, so it must be too small to be shown."""


def layer_data(array: LiveLabels) -> LiveLabels | list[LiveLabels | Level]:
    """The array itself, or for a slide a pyramid that begins with it."""
    if not array.store.slide:
        return array
    halvings = math.ceil(math.log2(max(array.shape) / COARSEST))
    return [array, *(Level(array.store, 2**n) for n in range(1, halvings + 1))]


def refuse_slide(store: StackLabels, what: str) -> None:
    """For work that would hold all of a plane's pixels at once."""
    if store.slide:
        raise NucsegError(f"{what} needs a smaller image than a whole slide. Use a crop of it.")


class Level:
    """Every so-manyth pixel, for drawing alone. It is blank until the slide has been searched."""

    ndim = 2

    def __init__(self, store: StackLabels, step: int) -> None:
        self._store, self._step, self.dtype = store, step, store.dtype
        self.shape = tuple(-(-side // step) for side in store.shape)
        self.size = math.prod(self.shape)

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        sides = [range(size)[side] for size, side in zip(self.shape, window, strict=True)]
        if not self._store.ready(0):
            return np.zeros([len(side) for side in sides], self.dtype)
        step = self._step
        fine = tuple(slice(side.start * step, side.stop * step, side.step * step) for side in sides)
        return self._store.labels(0, fine)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    def __deepcopy__(self, memo: dict) -> np.ndarray:
        return self[:, :]
