"""A scene's planes as a dask array."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import dask.array as da
import numpy as np

from .formats.scene import WHOLE, Window

TILE = 1024

Read = Callable[[int, Window], np.ndarray]


def lazy_planes(
    read: Read, shape: tuple[int, ...], dtype: np.dtype, *, tiled: bool = False
) -> da.Array:
    """ZYX, or ZYX and colour, from `read(z, window)`; without the Z axis if there is one plane."""
    planes = _Planes(read, shape, np.dtype(dtype).newbyteorder("="), tiled)
    chunks = (1, *[TILE if tiled else -1] * 2, -1)[: len(shape)]
    meta = np.empty((0,) * len(shape), planes.dtype)
    array = da.from_array(planes, chunks, name=False, meta=meta, getitem=_chunk)
    array = _Direct.of(array, planes, tuple(map(range, shape)))
    return array[0] if shape[0] == 1 else array


class _Planes:
    def __init__(self, read: Read, shape: tuple[int, ...], dtype: np.dtype, tiled: bool) -> None:
        self.read, self.shape, self.dtype, self.ndim = read, shape, dtype, len(shape)
        self.tiled = tiled


class _Direct(da.Array):
    """It knows which part of the planes it is, so that `read_now` needs no graph for a window.

    A graph holds the GIL for longer than reading a plane takes, and reads whole chunks.
    """

    __slots__ = ("_known_as", "_part", "_planes")
    _known_as: str
    _part: tuple[Any, ...]
    """For each axis of the planes, an index or a range."""
    _planes: _Planes

    @classmethod
    def of(cls, array: da.Array, planes: _Planes, part: tuple[Any, ...]) -> da.Array:
        direct = cls(array.dask, array.name, array.chunks, meta=array)
        direct._known_as, direct._part, direct._planes = array.name, part, planes
        return direct

    def __getitem__(self, key: Any) -> da.Array:
        array = super().__getitem__(key)
        keys = [] if key is ... else list(key) if isinstance(key, tuple) else [key]
        if not (self._untouched and all(map(_is_plain, keys))):
            return array
        part = [own[keys.pop(0)] if keys and isinstance(own, range) else own for own in self._part]
        return self.of(array, self._planes, tuple(part))

    def read_directly(self) -> np.ndarray | None:
        """None unless it is a window of one plane."""
        if not (self._untouched and self.size):
            return None
        z, *sides = (slice(s.start, s.stop) if isinstance(s, range) else s for s in self._part)
        if isinstance(z, slice) or not all(isinstance(side, slice) for side in sides[:2]):
            return None
        window = WHOLE
        if self._planes.tiled:
            window, sides[:2] = (sides[0], sides[1]), WHOLE
        return np.array(self._planes.read(z, window)[*sides], self.dtype, order="C")

    @property
    def _untouched(self) -> bool:
        """Assigning to a dask array gives it a new name, and dask's own copies have no part."""
        return getattr(self, "_known_as", None) == self.name


def _is_plain(key: object) -> bool:
    if isinstance(key, slice):
        ends = (end is None or isinstance(end, Integral) for end in (key.start, key.stop))
        return key.step is None and all(ends)
    return isinstance(key, Integral) and not isinstance(key, bool)


def _chunk(planes: _Planes, key: tuple[slice, ...]) -> np.ndarray:
    return planes.read(key[0].start, (key[1], key[2])).astype(planes.dtype, copy=False)[None]
