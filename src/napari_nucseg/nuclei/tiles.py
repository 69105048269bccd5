"""Search a mosaic in overlapping tiles, which share the plane's field of view and working grid."""

import dataclasses

import numpy as np

from ..cores import side_by_side
from ..measure.shapes import object_shapes, run_shapes
from .model import NucleiModel
from .search import Search, plane_runs, search_box
from .settings import NucleiSettings
from .steps.components import Box, paint, within
from .steps.grid import OVERLAP, cut_into_tiles, with_margin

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

    def search(tile: Box) -> Search:
        wide = with_margin(tile, OVERLAP, settings, plane.shape)
        return dataclasses.replace(search_box(plane, field, wide, settings, model), stages={})

    taken = np.zeros(field.shape, bool)
    times, runs, features, count = [], [], [], 0
    for tile, found in zip(tiles, side_by_side(search, tiles, TILES_AT_ONCE), strict=True):
        times += [(tile, window, working) for _, window, working in found.times]
        top, left = found.box[0].start, found.box[1].start
        local = found.runs - np.array([top, left, left, 0], np.int32)
        own = within(tile, found.box)
        labels, new = claim(local, len(found.features), own, taken[found.box], count)
        runs.append(plane_runs(labels, found.box))
        features.append(found.features[new])
        count += int(new.sum())
    return Search(box, times, np.concatenate(runs), np.concatenate(features))


def claim(
    runs: np.ndarray, count: int, own: Box, taken: np.ndarray, last_id: int
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates that reach into a tile's own part, whole and renumbered, and which they are.

    One that crosses a seam is seen whole from both sides, and the first sighting stands: its
    pixels are marked in `taken`, from whose corner the `runs` of the `count` candidates count.
    """
    labels = paint(runs, np.arange(1, count + 1, dtype=np.int32), taken.shape)
    seen = np.bincount(labels[taken], minlength=count + 1)[1:]
    new = (object_shapes(labels[own], count).area > 0) & (2 * seen < run_shapes(runs, count).area)
    labels = paint(runs, ((last_id + new.cumsum()) * new).astype(np.int32), taken.shape) * ~taken
    taken |= labels > 0
    return labels, new
