"""A scene's planes as a dask array."""

from collections.abc import Callable

import dask.array as da
import numpy as np

from .formats.scene import Window

TILE = 1024

Read = Callable[[int, Window], np.ndarray]


def lazy_planes(
    read: Read, shape: tuple[int, ...], dtype: np.dtype, *, tiled: bool = False
) -> da.Array:
    """ZYX, or ZYX and colour, from `read(z, window)`; without the Z axis if there is one plane."""
    planes = _Planes(read, shape, np.dtype(dtype).newbyteorder("="))
    chunks = (1, *[TILE if tiled else -1] * 2, -1)[: len(shape)]
    meta = np.empty((0,) * len(shape), planes.dtype)
    array = da.from_array(planes, chunks, name=False, meta=meta, getitem=_chunk)
    return array[0] if shape[0] == 1 else array


class _Planes:
    def __init__(self, read: Read, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.read, self.shape, self.dtype, self.ndim = read, shape, dtype, len(shape)


def _chunk(planes: _Planes, key: tuple[slice, ...]) -> np.ndarray:
    return planes.read(key[0].start, (key[1], key[2])).astype(planes.dtype, copy=False)[None]
