"""Planes that are too large to hold whole, and so are taken a window at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

LARGEST_WHOLE = 100_000_000
"""Pixels. Finding and measuring the nuclei of such a plane at once takes over 2 GB."""


def at_once(shape: tuple[int, ...]) -> int:
    """How many planes of a stack of this shape are worked on side by side, at most."""
    return max(min(LARGEST_WHOLE // 2 // math.prod(shape[-2:]), math.prod(shape[:-2])), 1)


class Sliceable(Protocol):
    """A NumPy plane, or one that is stored otherwise and gives any window of itself."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, window: tuple[slice, slice], /) -> np.ndarray: ...


def squares(shape: tuple[int, ...], side: int) -> Iterator[tuple[slice, slice]]:
    """Windows that cover a plane, row by row. The last ones reach past its edges."""
    corners = itertools.product(range(0, shape[0], side), range(0, shape[1], side))
    return ((slice(top, top + side), slice(left, left + side)) for top, left in corners)
