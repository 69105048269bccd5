"""The candidates of one block of levels, by the 3-D network."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress

import numpy as np

from ...cores import side_by_side
from ...errors import NucsegError
from ...labels.prefetch import stop_if_unwanted
from ...measure.shapes import row_runs
from ..model import NucleiModel
from ..settings import WORKING_DIAMETER, NucleiSettings
from ..steps.components import Box
from ..steps.field_of_view import picture_rows
from ..steps.grid import Window, cut_into_tiles, with_margin
from ..steps.intensity import clean_plane, grey_of
from .inputs import DIAMETER, volume_inputs
from .levels import Levels
from .maps import volume_maps
from .middles import REACH, find_candidates, judged, plane_between
from .solids import SAME_PLACE, Solids

SEAM = 1
"""A block also reports the middles within so many levels of its own, which its neighbour may see
on either side of the seam."""
HALO = SEAM + REACH
"""The levels that are searched above and below a block's own."""
_TILE, _TILE_MARGIN, _TILE_SEAM = 640, 40, 4
"""In the network's pixels: the side of a tile, what is searched around it, and as `SEAM`."""
# A large tile takes about 400 MB, so their number must not grow with that of the cores.
_LARGE_TILES, _LARGE = threading.BoundedSemaphore(2), 10_000_000

Read = Callable[[int, Box], np.ndarray]
"""Gives a box of a plane, in colour if the image is."""


def search_block(
    read: Read,
    shape: tuple[int, ...],
    levels: Levels,
    own: range,
    settings: NucleiSettings,
    model: NucleiModel,
) -> Solids:
    """The candidates whose middles lie on the `own` levels of a stack, each of them whole."""
    magnification = DIAMETER / WORKING_DIAMETER
    searched = range(max(own.start - HALO, 0), min(own.stop + HALO, len(levels)))
    frame = _frame(read, levels.planes_within(own.start, own.stop), shape)
    parts = []
    for tile in cut_into_tiles(frame, settings, round(_TILE / magnification)):
        rows, columns = with_margin(tile, round(_TILE_MARGIN / magnification), settings, shape[1:])
        box = slice(max(rows.start, frame[0].start), min(rows.stop, frame[0].stop)), columns
        whole = slice(0, box[0].stop - box[0].start), slice(0, columns.stop - columns.start)
        window = Window.over(whole, settings, magnification)
        with _LARGE_TILES if len(searched) * np.prod(window.shape) > _LARGE else nullcontext():
            search = _TileSearch(read, box, window, levels, searched, settings)
            parts.append(search.solids(model, own, tile))
    return Solids.joined(parts)


def _frame(read: Read, planes: range, shape: tuple[int, ...]) -> Box:
    """The planes without their banners, going by the first."""
    rows, columns = slice(0, shape[1]), slice(0, shape[2])
    for z in planes[:1]:
        with suppress(NucsegError):
            between = picture_rows(grey_of(clean_plane(read(z, (rows, columns)))))
            rows = between if between.stop > between.start else rows
    return rows, columns


@dataclasses.dataclass(frozen=True)
class _TileSearch:
    read: Read
    box: Box
    window: Window
    """Over the box alone, as if that were a plane."""
    levels: Levels
    searched: range
    settings: NucleiSettings

    def solids(self, model: NucleiModel, own: range, tile: Box) -> Solids:
        """Those whose middles lie on these levels and in this part of the box, or at its seams."""
        spacing, corner = self.levels.spacing, np.array([side.start for side in self.box])
        everywhere = np.ones([side.stop for side in self.window.box], bool)
        _, field = self.window.image(everywhere.view(np.uint8), everywhere, self.settings)
        dark = bool(self.settings.dark_nuclei)
        inputs = volume_inputs(self._pictures(everywhere), field, spacing, model, dark)
        maps = volume_maps(inputs, model.volume.network)
        candidates = find_candidates(inputs, maps, spacing)
        scores = judged(maps, candidates, model.volume.object_filter)

        # Levels, and the network's pixels from the plane's corner.
        zoom = np.array(self.window.zoom)
        places = candidates.middles * (1, 2, 2) + (self.searched.start + 0.5, *(corner * zoom + 1))
        low, high = np.array([(side.start, side.stop) for side in (own, *tile)]).T * (1, *zoom)
        inward = np.minimum(places - low, high - places) / (SEAM, _TILE_SEAM, _TILE_SEAM)
        wanted, at_seam = inward.min(axis=1) > -1, inward.min(axis=1) < 2
        numbers = np.concatenate([[0], np.arange(1, len(scores) + 1) * wanted]).astype(np.int32)

        def runs_on(z: int) -> np.ndarray:
            level = self.levels.of_planes[z] - self.searched.start
            labels, logits = plane_between(maps, candidates.owners, level, numbers)
            if not labels.any():
                return np.empty((0, 5), np.int32)
            rows = row_runs(np.ascontiguousarray(self.window.to_plane(labels, logits)))
            return np.insert(rows + np.array([*corner, corner[1], -1], np.int32), 0, z, axis=1)

        planes = self.levels.planes_within(self.searched[0], self.searched[-1])
        runs = [np.empty((0, 5), np.int32), *side_by_side(runs_on, planes)]
        middles = self.levels.nearest_planes(candidates.middles[:, 0] + self.searched.start)
        # Where levels are far apart, the next one still counts as the same place.
        in_diameters = places * (min(spacing, SAME_PLACE / 1.5), 1 / DIAMETER, 1 / DIAMETER)
        in_diameters[~at_seam] = np.nan
        return Solids.of(np.concatenate(runs), scores, middles, in_diameters, candidates.features)

    def _pictures(self, everywhere: np.ndarray) -> Iterator[np.ndarray]:
        """Each level on the network's grid. The nearest plane stands in for one that fails."""

        @functools.lru_cache(maxsize=4)
        def plane(z: int) -> np.ndarray:
            count = len(self.levels.of_planes)
            for near in sorted(range(max(z - 2, 0), min(z + 3, count)), key=lambda at: abs(at - z)):
                with suppress(NucsegError):  # It is reported when that plane's labels are read.
                    return clean_plane(self.read(near, self.box))
            return np.zeros(everywhere.shape, np.uint8)

        for level in self.searched:
            stop_if_unwanted()
            planes = [(plane(z), share) for z, share in self.levels.weights(level).items()]
            if len(planes) == 1:
                mean = planes[0][0]
            else:
                # A plane of a colour stack may happen to be grey.
                parts = (np.atleast_3d(pixels) * np.float32(share) for pixels, share in planes)
                mean = functools.reduce(np.add, parts)
                mean = mean if mean.shape[2] == 3 else mean[..., 0]
            yield self.window.image(mean, everywhere, self.settings)[0]
