"""A label store as the array that a napari Labels layer holds."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike
from psygnal import Signal

from ...errors import NucsegError
from ...labels.stack import Key, coordinates
from ...labels.store import LabelStore
from ...progress import Progress, unwatched
from ..widgets.tasks import wait
from .napari_private import DRAWING, PAINTING, called_by

if TYPE_CHECKING:
    from .live_layer import LiveLayer

MAX_BYTES_AT_ONCE = 4 * 2**30
ARRAY_METHODS = {"all", "any", "astype", "copy", "max", "mean", "min", "nonzero", "ravel", "sum"}


class LiveLabels(NDArrayOperatorsMixin):
    """Reads like an integer array and takes writes as corrections.

    Drawing never waits: it gets zeros, or provisional labels, until the real ones are ready. Every
    other reader gets real labels. A bare integer index gives a lazy view of that plane, through
    which it can be edited too.
    """

    wanted = Signal(list)
    """napari is drawing these planes."""

    def __init__(self, store: LabelStore, plane: int | None = None, attended: bool = False) -> None:
        self.store = store
        self.dtype = store.dtype
        self.shape = store.shape if plane is None else store.shape[1:]
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.link: LiveLayer | None = None
        """What shows this array, once it is in a viewer."""
        self.attended = attended
        """Whether anything will draw the labels when they arrive. If not, drawing waits too."""
        self._plane = plane or 0

    def __getitem__(self, key: Key) -> Any:
        if self.ndim == 3 and isinstance(key, int | np.integer):
            return LiveLabels(self.store, range(self.shape[0])[key])
        parts = list(self._by_plane(key))
        planes = [z for z, _, _ in parts]
        shape = np.broadcast_to(0, self.shape)[key].shape
        drawing = called_by(DRAWING) and self.attended
        if drawing:
            self.wanted.emit(planes)
        if math.prod(shape) * self.dtype.itemsize > MAX_BYTES_AT_ONCE:
            if drawing:
                return np.zeros((1,) * len(shape), self.dtype)
            raise too_large()
        ready = all(map(self.store.ready, planes))
        if ready and len(parts) == 1 and parts[0][2] is ...:
            return self.store.labels(*parts[0][:2])
        result = np.zeros(shape, self.dtype)

        def fill(progress: Progress) -> None:
            for done, (z, inside, where) in enumerate(parts):
                progress(done, len(parts))
                result[where] = self.store.labels(z, inside)

        if ready:
            fill(unwatched)
        elif not drawing:
            wait(fill, "Segmenting…")
        elif len(parts) == 1 and (sketch := self.store.provisional(planes[0])) is not None:
            result[parts[0][2]] = sketch[parts[0][1]]
        return result[()]

    def __setitem__(self, key: Key, value: ArrayLike) -> None:
        parts = list(self._by_plane(key))
        values = np.broadcast_to(value, np.broadcast_to(0, self.shape)[key].shape)
        self.await_planes([z for z, _, _ in parts])
        for z, inside, where in parts:
            self.store.write(z, inside, values[where])
        if not (called_by(PAINTING) and self.link and self.link.in_stroke()):
            self.store.commit()

    def await_planes(self, planes: Iterable[int]) -> None:
        """Return once these planes can be edited. Nothing is computed on the UI thread."""
        store, planes = self.store, list(planes)
        if missing := [z for z in planes if not store.ready(z)]:
            wait(partial(compute, store, missing), "Segmenting…")
        if missing := sorted({at for z in planes for at in store.unready_around(z)}):
            wait(partial(_try_each, store, missing), "Segmenting…")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = [np.asarray(i) if isinstance(i, LiveLabels) else i for i in inputs]
        if any(out is self for out in options.get("out", ())):
            self[...] = getattr(ufunc, method)(*arrays, **options | {"out": None})
            return self
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name not in ARRAY_METHODS:
            raise AttributeError(name)
        return lambda *arguments, **options: getattr(self[...], name)(*arguments, **options)

    def __len__(self) -> int:
        return self.shape[0]

    def __deepcopy__(self, memo: dict) -> np.ndarray:
        """Duplicating the layer gives an ordinary one."""
        return self[...]

    def _by_plane(self, key: Key) -> Iterator[tuple[int, Key, Key]]:
        """Each plane that `self[key]` touches, the key within it, and its place in the result."""
        key = key if isinstance(key, tuple) else (key,)
        key = tuple(np.asarray(k) if isinstance(k, LiveLabels | list) else k for k in key)
        if self.ndim == 2:
            yield self._plane, key, ...
        elif len(key) == 1 and key[0] is ...:
            yield from self._by_plane(slice(None))
        elif key and all(isinstance(k, int | np.integer | slice) for k in key):
            planes = range(self.shape[0])[key[0]]
            if isinstance(planes, range):
                yield from ((z, key[1:], i) for i, z in enumerate(planes))
            else:
                yield planes, key[1:], ...
        else:
            planes, rows, columns = map(np.asarray, coordinates(self.shape, key))
            for z in np.unique(planes).tolist():
                where = planes == z
                yield z, (rows[where], columns[where]), where


def compute(store: LabelStore, planes: list[int], progress: Progress) -> None:
    for done, z in enumerate(planes):
        progress(done, len(planes))
        store.plane(z)


def _try_each(store: LabelStore, planes: list[int], progress: Progress) -> None:
    """A plane that fails must not keep the user from editing its neighbours."""
    for done, z in enumerate(planes):
        progress(done, len(planes))
        with suppress(NucsegError):
            store.plane(z)


def too_large() -> NucsegError:
    return NucsegError(
        f"These labels take more than {MAX_BYTES_AT_ONCE >> 30} GB at once. "
        "View them plane by plane, and save them as OME-TIFF or OME-Zarr."
    )
