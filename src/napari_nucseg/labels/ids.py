"""Label ids that are unique across a stack, yet depend on no other plane.

Nucleus 34 of plane 12 in a stack of 1000×1000 frames has the id 1200034.
"""

import math
from collections.abc import Container, Iterator
from itertools import count

import numpy as np

from ..errors import NucsegError


def id_stride(plane_shape: tuple[int, ...]) -> int:
    """Ids set aside for each plane: a power of ten, with room for an object per 16 pixels."""
    return 10 ** math.ceil(math.log10(max(math.prod(plane_shape) / 16, 1000)))


def id_dtype(shape: tuple[int, ...]) -> np.dtype:
    """The smallest usual type that holds every id of a YX or ZYX stack."""
    largest = math.prod(shape[:-2]) * id_stride(shape[-2:])
    return np.dtype(np.uint32 if largest < 2**32 else np.uint64)


def unused_ids(plane: int, shape: tuple[int, ...], taken: Container[int]) -> Iterator[int]:
    """Ids for objects drawn by hand, from the half of a plane's range that methods never reach."""
    stride = id_stride(shape[-2:])
    return (i for i in count(plane * stride + stride // 2) if i not in taken)


def linked_ids(middles: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Ids for objects whose middles are on these planes, each from its middle plane's range."""
    order = np.argsort(middles, kind="stable")
    numbers = np.empty(len(middles), np.int64)
    numbers[order] = np.arange(len(order)) - np.searchsorted(middles[order], middles[order]) + 1
    stride = id_stride(shape[-2:])
    if numbers.max(initial=0) >= stride // 2:
        raise NucsegError(f"A plane has {stride // 2} objects or more. Raise the nucleus size.")
    return (middles * stride + numbers).astype(id_dtype(shape))


def stack_ids(labels: np.ndarray, plane: int, shape: tuple[int, ...]) -> np.ndarray:
    """One plane's labels, numbered from 1, with the ids they have in a stack of this shape."""
    stride = id_stride(shape[-2:])
    if labels.max(initial=0) >= stride:
        raise NucsegError(f"Plane {plane} has {stride} objects or more. Raise the nucleus size.")
    ids = labels.astype(id_dtype(shape))
    return np.add(ids, plane * stride, out=ids, where=labels > 0)
