"""The candidates of one block of levels, by joining the sections that each plane has.

This serves where the 3-D network does not: in reflectance, which has no out-of-focus light to
discount; with the paper's method; and where planes are too far apart. Outlines stay as they are.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from ...cores import side_by_side
from ...errors import NucsegError
from ...labels.prefetch import stop_if_unwanted
from ...measure.linking import Slices, chains, middle_planes, pieces, successors
from ...measure.shapes import run_shapes
from ..pipeline import Segmentation
from ..settings import NucleiSettings
from .levels import Levels
from .solids import OWNER, Solids

LONG = 1.5
"""In diameters. A stack has a mark at every such length, and a chain of sections that runs this far
to both sides of one is cut there. So none is longer than three times this."""


def halo(levels: Levels) -> int:
    """The levels around a block's own that decide its chains."""
    return math.ceil(2.5 * LONG / levels.spacing) + 2


def link_block(
    segmented: Callable[[int], Segmentation],
    depths: Sequence[float],
    levels: Levels,
    own: range,
    settings: NucleiSettings,
    at_once: int,
) -> Solids:
    """The chains of sections whose middles lie on the `own` levels.

    `depths` are in pixels. So many planes may be segmented `at_once`.
    """
    runs, scores, slices = [np.empty((0, 5), np.int32)], [np.empty(0)], [np.empty((0, 4))]
    count = 0

    def found_on(z: int) -> Segmentation | None:
        with suppress(NucsegError):  # It is reported when that plane's labels are read.
            return segmented(z)
        return None

    planes = levels.planes_within(own.start - halo(levels), own.stop + halo(levels))
    for z, found in zip(planes, side_by_side(found_on, planes, at_once), strict=True):
        stop_if_unwanted()
        if found is None:
            continue
        rows, present = found.search.runs.copy(), np.unique(found.search.runs[:, 3])
        rows[:, 3] = np.searchsorted(present, rows[:, 3]) + 1
        shapes, aspect = run_shapes(rows, len(present)), settings.pixel_aspect
        plane = np.full(len(present), z)
        slices.append(np.column_stack([plane, shapes.centroid * (aspect, 1), shapes.area * aspect]))
        runs.append(np.insert(rows + np.array([0, 0, 0, count - 1], np.int32), 0, z, axis=1))
        scores.append(found.scores[present])
        count += len(present)
    table, all_runs, score = np.concatenate(slices), np.concatenate(runs), np.concatenate(scores)
    sections = Slices(table[:, 0].astype(int), table[:, 1:3], table[:, 3])
    objects = _objects(sections, score >= settings.threshold, depths, settings.nucleus_pixels)

    count = objects.max(initial=-1) + 1
    used = objects >= 0
    best = np.zeros(count)
    np.maximum.at(best, objects[used], score[used])
    _, middles, _ = middle_planes(sections.planes[used], objects[used])
    all_runs[:, OWNER] = objects[all_runs[:, OWNER]]
    all_runs = all_runs[all_runs[:, OWNER] >= 0]
    solids = Solids.of(all_runs, best, middles, np.full((count, 3), np.nan), np.empty((count, 0)))
    at = np.floor(levels.of_planes[solids.extents[:, 1]])
    return solids.only((own.start <= at) & (at < own.stop))


def _objects(
    sections: Slices, kept: np.ndarray, depths: Sequence[float], diameter: float
) -> np.ndarray:
    """Each section's object, from 0; or −1 if it is rejected, and only a nucleus's faint end."""
    objects, count = np.full(len(kept), -1), 0
    after = successors(sections, depths, diameter, bridging=False)
    ends = np.zeros(len(kept), bool)
    joined = np.flatnonzero(after >= 0)
    ends[joined[kept[after[joined]]]] = ends[after[joined[kept[joined]]]] = True
    for wanted in (True, False):
        members = np.flatnonzero(kept == wanted)
        some = sections.only(members)
        for chain in chains(successors(some, depths, diameter, bridging=wanted)):
            if wanted or not ends[members[chain]].any():
                for part in _short_parts(chain, np.take(depths, some.planes[chain]) / diameter):
                    objects[members[part]] = count + pieces(some.areas[part])
                    count = objects[members[part[-1]]] + 1
    return objects


def _short_parts(chain: np.ndarray, depths: np.ndarray) -> list[np.ndarray]:
    """A chain, cut at the marks. `depths` ascend, and are in diameters."""
    if depths[-1] - depths[0] < 2 * LONG:
        return [chain]
    marks = np.flatnonzero(np.diff(depths // LONG)) + 1
    far = np.minimum(depths[marks] - depths[0], depths[-1] - depths[marks]) >= LONG
    return np.split(chain, marks[far])
