"""Search a mosaic in overlapping tiles, which share the plane's field of view and working grid."""

import numpy as np

from ..measure.shapes import object_shapes
from ..nuclei.components import Box
from ..nuclei.grid import OVERLAP, cut_into_tiles, with_margin
from ..nuclei.model import NucleiModel
from ..nuclei.pipeline import Search, search_box
from ..nuclei.settings import NucleiSettings

TILES_AT_ONCE = 2
"""Bounds the memory, whatever the number of cores."""


def search_in_tiles(
    plane: np.ndarray,
    field: np.ndarray,
    box: Box,
    settings: NucleiSettings,
    model: NucleiModel,
    stages: dict[int, tuple] | None = None,
) -> Search:
    """As `search_box`, in bounded memory."""
    tiles = cut_into_tiles(box, settings)
    if len(tiles) == 1:
        return search_box(plane, field, box, settings, model, stages)
    import dask

    def search(index: int) -> Search:
        wide = with_margin(tiles[index], OVERLAP, settings, plane.shape)
        found = search_box(plane, field, wide, settings, model)
        return Search(wide, found.time_matrix, found.candidates, found.features)

    times, candidates = np.zeros(plane.shape, np.uint8), np.zeros(plane.shape, np.int32)
    features: list[np.ndarray] = []
    for first in range(0, len(tiles), TILES_AT_ONCE):
        batch = range(len(tiles))[first : first + TILES_AT_ONCE]
        tasks = [dask.delayed(search, pure=False)(index) for index in batch]
        for index, found in zip(batch, dask.compute(*tasks, scheduler="threads"), strict=True):
            own = tuple(
                slice(side.start - wide.start, side.stop - wide.start)
                for side, wide in zip(tiles[index], found.box, strict=True)
            )
            times[tiles[index]] = found.time_matrix[own]
            features.append(_paste(found, own, candidates, sum(map(len, features))))
    return Search(box, times[box], candidates[box], np.concatenate(features))


def _paste(found: Search, own: tuple, candidates: np.ndarray, pasted: int) -> np.ndarray:
    """Add, whole, the candidates that reach into a tile's own part; return their features.

    One that crosses a seam is seen whole from both sides, and the first sighting stands.
    """
    count, labels, target = len(found.features), found.candidates, candidates[found.box]
    area = object_shapes(labels, count).area
    seen = np.bincount(labels[target > 0], minlength=count + 1)[1:]
    new = (object_shapes(labels[own], count).area > 0) & (2 * seen < area)
    ids = np.concatenate([[0], (pasted + new.cumsum()) * new]).astype(np.int32)
    np.copyto(target, ids[labels], where=target == 0)
    return found.features[new]
