"""A time series as the array of one image layer, whose first axis gives napari's time slider."""

from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from ..image.image import Image
from .live.napari_private import DRAWING, called_by
from .widgets.tasks import reported

Key = int | slice | tuple[int | slice, ...]


class Series:
    """All time points of one channel, and which of them is in view."""

    def __init__(self, image: Image) -> None:
        self.time = self.opened_at = image.time
        self._first, self._images = image, {image.time: image}

    def __len__(self) -> int:
        return self._first.time_points

    @property
    def now(self) -> Image:
        return self.at(self.time)

    def at(self, time: int) -> Image:
        """Always the same object, by which an analysis finds its layer."""
        if time not in self._images:
            self._images.setdefault(time, self._first.at(time=time))
        return self._images[time]


class SeriesArray:
    """TZYX, with a Z of one for single planes, so that napari never takes time for depth.

    As a dask array it would need a task for each plane of each time point, before showing one.
    """

    def __init__(self, series: Series, rgb: bool, level: int = 0) -> None:
        self.series, self._rgb, self._level = series, rgb, level
        first = self._pixels(series.time)
        self.shape, self.dtype = (len(series), *first.shape), first.dtype
        self.ndim, self.size = len(self.shape), len(series) * first.size

    def __getitem__(self, key: Key) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        shape = np.broadcast_to(0, self.shape)[key].shape
        if not called_by(DRAWING):
            return self._read(key).reshape(shape)
        with reported():
            return self._read(key).reshape(shape)
        return np.broadcast_to(self.dtype.type(0), shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __deepcopy__(self, memo: dict) -> Self:
        """Duplicating the layer shares its pixels, which nothing writes to."""
        return self

    def _read(self, key: tuple) -> np.ndarray:
        key = (slice(None), *key) if not key or key[0] is ... else key
        times = np.atleast_1d(np.arange(self.shape[0])[key[0]]).tolist()
        return np.array([np.asarray(self._pixels(t)[key[1:]]) for t in times], self.dtype)

    def _pixels(self, time: int) -> np.ndarray:
        image = self.series.at(time)
        pixels = (image.picture if self._rgb else image.data, *image.levels)[self._level]
        return pixels[None] if image.data.ndim == 2 else pixels[:]
