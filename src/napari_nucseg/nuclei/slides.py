"""Find and measure the nuclei of a whole slide, a tile at a time. Bare glass is skipped.

Neither the slide nor its labels are ever in memory as an image.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..cores import side_by_side
from ..image.colour import to_grey
from ..image.image import read_now
from ..labels.ids import stack_ids
from ..labels.method import PlaneLabels
from ..labels.runs import Runs
from ..measure.morphometry import Ground, PlaneMeasures, ground_of, joined_measures
from ..progress import Progress
from .assay import Assay, PlaneResult, standing_doubt
from .doubts import doubt
from .glass import Glass
from .method import NucleiMethod
from .pipeline import segment_plane
from .review.ranking import LIKELY_FALSE, likely_false
from .search import plane_runs
from .steps.components import Box, bounding_box, paint, within
from .steps.grid import OVERLAP, cut_into_tiles, with_margin
from .tiles import claim

BAND = 1024
"""So many rows of a slide are put in order at once."""
PIXELS_AT_ONCE = 48_000_000
"""In the tiles that are worked on side by side, which bounds the memory on any number of cores."""
SEARCHED_AT_ONCE = 3
"""The network takes 0.4 GB for each tile, and keeps it. A full slide's nuclei take 2 GB."""


class _Tile(NamedTuple):
    own: Box
    wide: Box
    """With the margin that its nuclei and their surroundings need."""


class _Found(NamedTuple):
    runs: np.ndarray
    """The nuclei, as rows of y, start, stop and number, counted from the wide box's corner."""
    scores: np.ndarray
    """Of all candidates."""
    field_runs: np.ndarray
    """The tissue in the tile's own box, at its place in the slide."""


class _Claimed(NamedTuple):
    """A tile's runs, at their places in the slide."""

    tile: _Tile
    nuclei: np.ndarray
    tissue: np.ndarray


class _Bands:
    """A plane's runs, which grow from the top without being copied: there may be a gigabyte."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._shape, self._dtype, self.rows = shape, dtype, 0
        self._starts, self._values = bytearray(), bytearray()

    def above(self, bottom: int) -> list[Box]:
        tops = range(self.rows, bottom, BAND)
        return [np.s_[top : min(top + BAND, bottom), 0 : self._shape[1]] for top in tops]

    def append(self, band: Runs) -> None:
        goes_on = int(self._values[-self._dtype.itemsize :] == band.values[:1].tobytes())
        self._starts += (band.starts[goes_on:] + self.rows * self._shape[1]).data
        self._values += band.values[goes_on:].data
        self.rows += band.shape[0]

    def runs(self) -> Runs:
        starts = np.frombuffer(self._starts, np.int64)
        return Runs(self._shape, starts, np.frombuffer(self._values, self._dtype))


def slide_result(
    method: NucleiMethod, assay: Assay, progress: Progress, plane: PlaneLabels | None = None
) -> PlaneResult:
    """As `Assay.plane`. `plane` has the nuclei, if they need not be found."""
    if plane is not None:
        return _measured(method, assay, plane, progress)
    # Finding takes most of the time.
    plane = segment_slide(method, lambda done, total: progress(2 * done, 3 * total))
    return _measured(
        method, assay, plane, lambda done, total: progress(2 * total + done, 3 * total)
    )


def segment_slide(method: NucleiMethod, progress: Progress) -> PlaneLabels:
    settings, shape, glass = method.complete_settings, method.shape, Glass.of(method.image)
    tiles = _tiles(method, glass.covered_in)

    def find(tile: _Tile) -> _Found:
        found = segment_plane(read_now(method.image.picture[tile.wide]), settings, method.model)
        runs, own = found.search.runs, within(tile.own, tile.wide)
        kept = runs[found.scores[runs[:, 3]] >= settings.threshold]
        return _Found(
            kept, found.scores[1:], plane_runs(found.tissue[own].view(np.uint8), tile.own)
        )

    labels, field = _Bands(shape, method.dtype), _Bands(shape, np.dtype(bool))
    held, scores, count = list[_Claimed](), [np.zeros(0)], 0
    fullest: tuple[int, _Tile, np.ndarray] | None = None

    def settle(bottom: int) -> None:
        """Put in order the rows above one that no tile reaches any more."""
        for band in labels.above(bottom):
            nuclei = [each.nuclei for each in held]
            own = Runs.from_rows(_cut(nuclei, band), _shape(band))
            labels.append(replace(own, values=stack_ids(own.values, 0, shape)))
            if settings.field == "frame":
                field.append(Runs.full(_shape(band), np.True_))
            else:
                field.append(Runs.encode(_mask(band, [*nuclei, *(each.tissue for each in held)])))
        held[:] = [each for each in held if each.tile.wide[0].stop > labels.rows]

    searched = _in_turn(find, tiles, progress, SEARCHED_AT_ONCE)
    for i, (tile, found) in enumerate(zip(tiles, searched, strict=True)):
        settle(min(later.wide[0].start for later in tiles[i:]))
        taken = _mask(tile.wide, [each.nuclei for each in held if _meet(tile, each.tile)])
        claimed, new = claim(
            found.runs, len(found.scores), within(tile.own, tile.wide), taken, count
        )
        held.append(_Claimed(tile, plane_runs(claimed, tile.wide), found.field_runs))
        scores.append(found.scores[new])
        count += len(scores[-1])
        if len(scores[-1]) > (fullest[0] if fullest else 0):
            fullest = len(scores[-1]), tile, found.scores
    settle(shape[0])
    flag = ""
    if fullest:
        _, tile, candidates = fullest
        flag = doubt(read_now(method.image.picture[tile.own]), settings, lambda: candidates)
    by_id = dict(enumerate(np.concatenate(scores).tolist(), 1))
    details = {"field": settings.field}
    return PlaneLabels(labels.runs(), field.runs(), by_id, flag=flag, details=details)


def _measured(
    method: NucleiMethod, assay: Assay, plane: PlaneLabels, progress: Progress
) -> PlaneResult:
    settings, channels = method.complete_settings, assay.channels(method)

    def measure(tile: _Tile) -> tuple[PlaneMeasures, Ground]:
        picture, own = read_now(method.image.picture[tile.wide]), within(tile.own, tile.wide)
        labels, field = plane.labels[tile.wide], plane.field[tile.wide]
        runs = Runs.encode(labels)
        here = frozenset(np.unique(runs.values).tolist())
        scores = {label: plane.scores[label] for label in here if label in plane.scores}
        part = PlaneLabels(
            runs, Runs.encode(field), scores, plane.corrected & here, plane.kept & here
        )
        measures = assay.plane(method, 0, picture, part, channels.within(tile.wide)).measures
        # The hair keeps a centre that lies right on a seam to one side, however it was rounded.
        centres = np.floor(measures.centres + 0.5 + 1e-6)
        low, high = [side.start for side in own], [side.stop for side in own]
        mine = ((low <= centres) & (centres < high)).all(axis=1)
        corner = tile.wide[0].start, tile.wide[1].start
        grey = picture[own] if picture.ndim == 2 else to_grey(picture[own])
        ground = ground_of(
            grey, field[own] & (labels[own] == 0), field[own], bool(settings.dark_nuclei)
        )
        return measures.part(mine, corner, settings.pixel_size, settings.pixel_aspect), ground

    tiles = _tiles(method, lambda box: _around(plane.field[box], box))
    # A bare slide has the same columns.
    tiles = tiles or [_Tile(*[np.s_[0:1, 0:1]] * 2)]
    parts = list(_in_turn(measure, tiles, progress))
    flag = standing_doubt(plane, sum(len(measures.centres) for measures, _ in parts))
    measures = joined_measures(
        parts, settings.pixel_size, settings.pixel_aspect, str(settings.field), flag
    )
    measures.summary[LIKELY_FALSE] = likely_false(plane)
    return PlaneResult(plane.labels, plane.field, measures)


def _tiles(method: NucleiMethod, wanted_of: Callable[[Box], Box | None]) -> list[_Tile]:
    settings, (height, width) = method.complete_settings, method.shape
    boxes = filter(None, map(wanted_of, cut_into_tiles(np.s_[0:height, 0:width], settings)))
    return [_Tile(box, with_margin(box, OVERLAP, settings, method.shape)) for box in boxes]


def _in_turn[T](
    work: Callable[[_Tile], T], tiles: Sequence[_Tile], progress: Progress, most: int | None = None
) -> Iterator[T]:
    """The results in order."""
    largest = max((math.prod(_shape(tile.wide)) for tile in tiles), default=1)
    fitting = max(PIXELS_AT_ONCE // largest, 2)
    with closing(side_by_side(work, tiles, min(fitting, most or fitting))) as results:
        for done in range(len(tiles)):
            progress(done, len(tiles))
            yield next(results)


def _cut(parts: Sequence[np.ndarray], box: Box) -> np.ndarray:
    """What lies in a box of some tiles' runs, each in order of y, counted from the box's corner."""
    rows, columns = box
    pieces = [runs[slice(*np.searchsorted(runs[:, 0], [rows.start, rows.stop]))] for runs in parts]
    runs = np.concatenate([np.zeros((0, 4), np.int32), *pieces])
    runs -= np.array([rows.start, columns.start, columns.start, 0], np.int32)
    runs[:, 1:3] = runs[:, 1:3].clip(0, columns.stop - columns.start)
    return runs


def _mask(box: Box, parts: Sequence[np.ndarray]) -> np.ndarray:
    runs = _cut(parts, box)
    runs[:, 3] = 1
    return paint(runs, np.ones(1, bool), _shape(box))


def _around(mask: np.ndarray, box: Box) -> Box | None:
    """The least box of the slide that holds the mask of this box."""
    rows, columns = (
        slice(side.start + part.start, side.start + part.stop)
        for side, part in zip(box, bounding_box(mask), strict=True)
    )
    return (rows, columns) if rows.stop > rows.start else None


def _meet(one: _Tile, other: _Tile) -> bool:
    return all(
        a.start < b.stop and b.start < a.stop for a, b in zip(one.wide, other.wide, strict=True)
    )


def _shape(box: Box) -> tuple[int, int]:
    return box[0].stop - box[0].start, box[1].stop - box[1].start
