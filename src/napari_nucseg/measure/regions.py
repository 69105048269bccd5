"""How much of a plane's field and nuclei lies in each region."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .planes import Sliceable

BAND = 1024


class Area(NamedTuple):
    """A region's pixels on one plane."""

    name: int | str
    window: tuple[slice, slice]
    inside: np.ndarray
    """Which of the window's pixels are the region's."""


@dataclass(frozen=True, eq=False)
class RegionOnPlane:
    """Areas are in pixels."""

    name: int | str
    area: int
    field_area: int
    nuclear_area: int
    members: np.ndarray
    """The rows, among the plane's nuclei, of those whose centre is in the region."""


def measure_regions(
    areas: Sequence[Area], nuclear: Sliceable, field: Sliceable, centres: np.ndarray
) -> list[RegionOnPlane]:
    """From the masks of the nuclei and of the field, and the nuclei's y and x in pixels.

    A nucleus counts where its centre is, so once only in regions that meet. Its area counts on
    each side of the border as it lies, so that a thin region's NCR is not too high.
    """
    pixels, regions = np.floor(centres + 0.5).astype(int), []
    for name, window, inside in areas:
        local = pixels - [side.start for side in window]
        near = np.flatnonzero(((local >= 0) & (local < inside.shape)).all(axis=1))
        in_field, in_nuclei = (_shared(inside, window, mask) for mask in (field, nuclear))
        members = near[inside[*local[near].T]]
        regions.append(RegionOnPlane(name, _count(inside), in_field, in_nuclei, members))
    return regions


def _shared(inside: np.ndarray, window: tuple[slice, slice], mask: Sliceable) -> int:
    """A band at a time: the region may be most of a slide."""
    total, (rows, columns) = 0, window
    for top in range(0, len(inside), BAND):
        own = inside[top : top + BAND]
        total += _count(own & mask[rows.start + top : rows.start + top + len(own), columns])
    return total


def _count(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))
