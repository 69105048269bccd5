"""A stack's 3-D labels as a dask graph: a task for each block, and one for each plane."""

import uuid
from collections.abc import Callable

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from .method import VolumeMethod
from .solids import Solids


def linked_labels(method: VolumeMethod, *, lazy: bool) -> da.Array | np.ndarray:
    """A block is let go once its planes are painted, so memory does not grow with depth."""
    token, count = uuid.uuid4().hex, method.blocks
    settled = delayed(method, name=f"nuclei-method-{token}", traverse=False)

    def task(name: str, function: Callable, index: int, *blocks: Delayed) -> Delayed:
        key = f"nuclei-{name}-{token}-{index}"
        return delayed(function, name=name)(settled, index, *blocks, dask_key_name=key)

    blocks = [task("block", _block, index) for index in range(count)]
    planes = [
        task("plane", _plane, z, *(blocks[index] for index in method.blocks_on(z)))
        for z in range(method.shape[0])
    ]
    labels = da.stack([da.from_delayed(plane, method.shape[1:], method.dtype) for plane in planes])
    if lazy:
        return labels
    array = np.empty(method.shape, method.dtype)
    da.store(labels, array, lock=False, scheduler="threads")
    return array


def _block(method: VolumeMethod, index: int) -> Solids:
    return method.block(index)


def _plane(method: VolumeMethod, z: int, *blocks: Solids) -> np.ndarray:
    return method.kept_in(method.share(z, blocks)).decode()
