"""Beyond the paper: a network that finds the layers by their shape and their surroundings.

It takes a section turned any way, in any plane, with dark cells and pixels of about `PIXEL`. At a
quite different scale, or with bright cells, it has learned to find nothing. So every scale and
both kinds of stain are tried, and the layers show at the right ones.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ....models.network import session
from ..lines import mapped, values_at
from ..section import Grid, Region, Section, resize
from .contrast import BORDER, local_contrast, padded, turns, unpadded

PIXEL = 25.0
"""µm."""
REACHES = (4, 14, 50)
"""Of the contrasts that it is given, in its pixels."""
CELL = 8
"""It says where in the brain it is once for each square of this many pixels."""
ANSWERS = 10
FIELDS, PLANES, SCALE, PLACE = np.s_[:3], np.s_[3:6], 6, np.s_[7:10]
"""What it says of a cell: the odds of CA1, CA2 and CA3; those of the planes; the logarithm of the
true pixel size over `PIXEL`; and the place in the atlas."""
ORIGIN = np.array([7625.0, 3125.0, 2300.0])
"""Places are in mm from this one: µm from the front, from the top and from the midline."""
_CONTEXT = 3500
"""µm round the first glimpse of the layers, for what lies beside them and for the ventral part."""
_LEAST_STRENGTH = 8
_VIEWS = {1: (0, 3, 5, 6), 0.85: (1, 4), 1.2: (2, 7)}
"""The `turns` in which each multiple of the pixel size is read. A layer shows at all three, but
white matter or a cerebellar folium passes for one at a single scale."""


@dataclasses.dataclass(frozen=True, eq=False)
class Sighting:
    """What the network makes of a section, at one scale and for one kind of stain."""

    grid: Grid
    pixel_size: float
    """What the image's pixels were taken to measure, in µm."""
    dark_cells: bool
    layers: np.ndarray
    """(2, Y, X): the probabilities of sp and of sg."""
    cells: np.ndarray
    """(10, Y', X'): for each `CELL` of the padded grid."""

    def answers(self, points: np.ndarray) -> np.ndarray:
        """What it says at (N, 2) points of its grid, as an (N, 10) array."""
        at = (points + BORDER + 0.5) / CELL - 0.5
        return np.transpose([values_at(answer, at) for answer in self.cells])

    def on_grid(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) points of the image."""
        return mapped(points, self.grid.from_image)

    @property
    def sure(self) -> np.ndarray:
        """The (y, x) of the pixels that are more likely in a layer than not."""
        return np.argwhere(self.layers.max(axis=0) > 0.5)

    def judged(self) -> tuple[float, float]:
        """How strongly the layers show, and the pixel size in µm that they speak for."""
        if not len(sure := self.sure[::2]):
            return 0, self.pixel_size
        weights = self.layers.max(axis=0)[*sure.T] ** 4
        off = float(np.average(self.answers(sure)[:, SCALE], weights=weights))
        # An image that was enlarged too far has more pixels of layer, which must not count.
        return 2 * weights.sum() * math.exp(2 * off - 4 * off**2), self.pixel_size * math.exp(off)


def sightings(
    section: Section,
    region: Region,
    pixel_sizes: Sequence[float],
    stains: Sequence[bool],
    network: bytes,
) -> list[Sighting]:
    """A close look at each scale and stain (dark cells or not) at which the layers show best."""
    glimpses = [
        (*one.judged(), one)
        for size in pixel_sizes
        for one in _glimpses(section, region, size, stains, network)
    ]
    glimpses.sort(key=lambda glimpse: -glimpse[0])
    found: list[Sighting] = []
    for strength, size, one in glimpses:
        if strength < max(_LEAST_STRENGTH, glimpses[0][0] / 3) or len(found) == 2:
            break
        if any(
            other.dark_cells == one.dark_cells and abs(math.log(size / other.pixel_size)) < 0.45
            for other in found
        ):
            continue
        around = Region.around(mapped(one.sure, one.grid.to_image), _CONTEXT / size, section.shape)
        found.append(look(section, around.within(region), size, one.dark_cells, network))
    return found


def look(
    section: Section, region: Region, pixel_size: float, dark_cells: bool, network: bytes
) -> Sighting:
    """The mean over several scales, turned and mirrored, so that only what all see is sure."""
    first, *_ = glimpses = [
        one
        for factor, views in _VIEWS.items()
        for one in _glimpses(section, region, pixel_size * factor, [dark_cells], network, views)
    ]
    layers = [[resize(layer, first.grid.shape) for layer in one.layers] for one in glimpses]
    return dataclasses.replace(first, layers=np.mean(layers, axis=0).clip(0, 1))


def _glimpses(
    section: Section,
    region: Region,
    pixel_size: float,
    stains: Sequence[bool],
    network: bytes,
    views: Sequence[int] = (0,),
) -> Iterator[Sighting]:
    """One for each of `stains`."""
    grid = section.grid(region, pixel_size / PIXEL)
    contrast = padded(local_contrast(section.sample(grid, dark_cells=True), REACHES))
    ready = session(network, keep_memory=False)
    for dark_cells in stains:
        outputs = [
            [back(output[0]) for output in ready.run(None, {"picture": turned[np.newaxis]})]
            for turned, back in turns(contrast if dark_cells else -contrast, views)
        ]
        layers, cells = (np.mean(each, axis=0) for each in zip(*outputs, strict=True))
        yield Sighting(grid, pixel_size, dark_cells, unpadded(layers, grid.shape), cells)
