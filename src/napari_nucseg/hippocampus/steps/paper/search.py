"""Where to look: the regions, scales and sides at which the models are tried, likeliest first."""

import dataclasses
import math
from collections.abc import Sequence

from ..place import SMALLEST
from ..section import Region
from .atlas import AtlasSlice, atlas_slices
from .registration import Registration

_FIELDS = (2300, 3400, 1550, 5000, 7500, 11000)
"""µm. The sides of a square as large as the image, from a close crop to a whole section."""
_COARSEST = 32
"""µm a pixel. In a coarser image, only an outline can show where the hippocampus is."""


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """One guess at how the hippocampus lies in the image."""

    region: Region
    pixel_size: float
    """µm, if the brain were as large as the atlas."""
    mirrored: bool
    slices: Sequence[AtlasSlice]
    registration: Registration | None = None


def views_to_try(
    shape: tuple[int, int],
    pixel_size: float | None,
    registrations: list[Registration],
    region: Region | None = None,
    chosen: AtlasSlice | None = None,
) -> list[list[View]]:
    """Groups of views. A group has one scale, and both sides on which the nose may be.

    `region` and `chosen` are the user's, and replace those of the registration.
    """
    groups = []
    # A young brain is small, but an outline of a quite different size is no brain.
    if registrations and (not pixel_size or 0.7 < registrations[0].pixel_size / pixel_size < 2):
        groups.append(
            [
                View(
                    region or one.region(shape),
                    one.pixel_size,
                    one.mirrored,
                    [chosen] if chosen else one.neighbours,
                    one,
                )
                for one in registrations
            ]
        )
        if registrations[0].certain:
            return groups
    region = region or Region(0, 0, *shape)
    side = math.sqrt(math.prod(region.shape))
    if pixel_size is None:
        sizes = [field / side for field in _FIELDS if field / side <= _COARSEST]
    else:
        sizes = [pixel_size * factor for factor in (1, 1.4, 0.75)]
    slices = [chosen] if chosen else distinct_slices()
    return groups + [
        [View(region, size, mirrored, slices) for mirrored in (False, True)]
        for size in sizes
        if size * min(region.shape) >= SMALLEST
    ]


def distinct_slices() -> list[AtlasSlice]:
    """All the lateral slices, and every other one of the medial, which differ little."""
    return [one for one in atlas_slices() if one.lateral > 2000 or one.number % 2]
