"""Join the sections of a nucleus in neighbouring planes into one 3-D object."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from .shapes import compact_labels, object_shapes

# Two nuclei that lie one on the other show as a waist, this much smaller than both.
WAIST = 0.5
WIDEST_STEP = 0.6
"""In nucleus diameters. Beyond it, many nuclei are cut only once."""


class Slices(NamedTuple):
    """Sections of nuclei, all in one unit of length."""

    planes: np.ndarray
    centres: np.ndarray
    areas: np.ndarray

    @classmethod
    def of(cls, z: int, labels: np.ndarray) -> tuple[Slices, np.ndarray]:
        """Those of a plane of labels, in pixels, and their ids."""
        compact, ids = compact_labels(labels)
        shapes = object_shapes(compact, len(ids))
        return cls(np.full(len(ids), z), shapes.centroid, shapes.area), ids

    @classmethod
    def joined(cls, planes: Sequence[tuple[Slices, np.ndarray]]) -> tuple[Slices, np.ndarray]:
        """What `of` gave for several planes, as one."""
        slices, ids = zip(*planes, strict=True)
        columns = map(np.concatenate, zip(*slices, strict=True))
        return cls(*columns), np.concatenate(ids, dtype=np.int64, casting="unsafe")

    @property
    def diameters(self) -> np.ndarray:
        return 2 * np.sqrt(self.areas / np.pi)

    def only(self, chosen: np.ndarray) -> Slices:
        return Slices(*(column[chosen] for column in self))


def gives_volumes(depths: Sequence[float], nucleus_size: float) -> bool:
    """Whether planes at these depths are close enough to give the volume of such nuclei."""
    steps = np.abs(np.diff(depths))
    return len(steps) > 0 and bool(np.median(steps) <= WIDEST_STEP * nucleus_size)


def link(nuclei: pd.DataFrame, depths: Sequence[float]) -> np.ndarray:
    """The 3-D object of each row of a calibrated table of nuclei. See `objects_of`."""
    planes, areas, labels = (nuclei[name].to_numpy() for name in ("plane", "area_um2", "label"))
    return objects_of(Slices(planes, nuclei[["y_um", "x_um"]].to_numpy(), areas), labels, depths)


def objects_of(slices: Slices, labels: np.ndarray, depths: Sequence[float]) -> np.ndarray:
    """The 3-D object of each section: its own label if those are 3-D, else a number from 1.

    Planes that are further apart than the median nucleus is wide share no object either way.
    """
    width = float(np.median(slices.diameters)) if len(labels) else 0.0
    if (
        spans_planes(slices, labels)
        and np.median(np.abs(np.diff(depths))) <= slices.diameters.max()
    ):
        return labels
    objects, count = np.zeros(len(labels), int), 0
    for chain in chains(successors(slices, depths, width, bridging=False)):
        objects[chain] = count + 1 + pieces(slices.areas[chain])
        count = objects[chain[-1]]
    return objects


def spans_planes(slices: Slices, labels: np.ndarray) -> bool:
    """Whether labels are of 3-D objects: nearly wherever one comes again, it is at the same place.

    Numbers that start anew from 1 on each plane are not, though they often agree by chance.
    """
    order = np.lexsort((slices.planes, labels))
    again = np.flatnonzero(np.diff(labels[order]) == 0)
    upper, lower = order[again], order[again + 1]
    _, index, counts = np.unique(slices.planes, return_inverse=True, return_counts=True)
    if not len(again) or (labels <= counts[index]).all():
        return False
    _, index = np.unique(labels, return_inverse=True)
    widest = np.zeros(index.max() + 1)
    np.maximum.at(widest, index, slices.diameters)
    moved = np.linalg.norm(slices.centres[upper] - slices.centres[lower], axis=1)
    return bool((moved <= 0.75 * widest[index[upper]]).mean() >= 0.9)


def successors(
    slices: Slices, depths: Sequence[float], diameter: float, *, bridging: bool
) -> np.ndarray:
    """For each section the one that goes on from it in a later plane, or −1.

    Two are joined if each is the other's nearest, the centre of one lies within the other, and
    their planes are at most `diameter` apart. `bridging` also joins across one plane on which a
    nucleus was missed, if that is thin.
    """
    after, has_before = np.full(len(slices.planes), -1), np.zeros(len(slices.planes), bool)
    order, widths = np.argsort(slices.planes, kind="stable"), slices.diameters
    planes, firsts = np.unique(slices.planes[order], return_index=True)
    on_plane = dict(zip(planes.tolist(), np.split(order, firsts[1:]), strict=False))
    for step, widest in [(1, diameter), (2, WIDEST_STEP * diameter)][: 1 + bridging]:
        for z in on_plane.keys() & {below - step for below in on_plane}:
            upper, lower = on_plane[z], on_plane[z + step]
            upper, lower = upper[after[upper] < 0], lower[~has_before[lower]]
            if len(upper) and len(lower) and abs(depths[z + step] - depths[z]) <= widest:
                above, below = slices.centres[upper], slices.centres[lower]
                distance, nearest = KDTree(below).query(above)
                joined = KDTree(above).query(below)[1][nearest] == range(len(upper))
                joined &= 2 * distance <= np.maximum(widths[upper], widths[lower[nearest]])
                after[upper[joined]] = lower[nearest[joined]]
                has_before[lower[nearest[joined]]] = True
    return after


def chains(after: np.ndarray) -> Iterator[np.ndarray]:
    """The sections that `successors` joins, from the top of each chain down."""
    below = after.tolist()
    for top in np.setdiff1d(np.arange(len(below)), after).tolist():
        chain = [top]
        while below[chain[-1]] >= 0:
            chain.append(below[chain[-1]])
        yield np.array(chain)


def middle_planes(planes: np.ndarray, objects: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first, middle and last plane of objects 0, 1, …, from those of their sections."""
    counts = np.bincount(objects)
    ordered, ends = planes[np.lexsort((planes, objects))], counts.cumsum()
    return ordered[ends - counts], ordered[ends - 1 - counts // 2], ordered[ends - 1]


def pieces(areas: np.ndarray) -> np.ndarray:
    """For each section of a chain, the number of waists above it."""
    smaller_side = np.minimum(
        np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1]
    )
    narrowness = areas / smaller_side
    cut = int(narrowness.argmin())
    if narrowness[cut] >= WAIST:
        return np.zeros(len(areas), int)
    upper = pieces(areas[: cut + 1])
    return np.concatenate([upper, upper[-1] + 1 + pieces(areas[cut + 1 :])])
