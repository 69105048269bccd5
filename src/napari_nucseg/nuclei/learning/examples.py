"""Pieces of planes with what the user has said about them, few enough to learn from in seconds."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...labels.store import LabelStore
from ...measure.shapes import compact_labels, object_shapes
from ...progress import Progress
from ..method import NucleiMethod
from ..model import NucleiModel, model_for
from ..pipeline import searched_field
from ..settings import NucleiSettings
from ..steps.components import Box, bounding_box, components, morph, within
from ..steps.field_of_view import CleanPlane
from ..steps.grid import cut_into_tiles, with_margin
from ..steps.intensity import clean_plane, shrunk

IGNORED, UNTOUCHED, DECIDED = range(3)
"""What the user has said of a pixel: that it does not count, nothing, or what it is."""
SIDE, MARGIN = 700, 24
"""Of an example, in working pixels: the longest side without the margin, which is ignored."""
CLOSE_SIDE = 130
"""In place of `SIDE`, where corrections are spread over more planes than there is room for."""
ENOUGH_ACROSS = 28
"""Pixels across a nucleus."""
MOST_PIXELS = 5_000_000
"""Working pixels in all examples together. Those with the most labels are used."""


@dataclass(frozen=True, eq=False)
class Example:
    plane: np.ndarray
    searched: np.ndarray
    labels: np.ndarray
    """The user's nuclei, numbered from 1."""
    status: np.ndarray
    settings: NucleiSettings
    source: int
    """The same for pieces of one plane."""
    weight: float = 1
    """How many times its own area it stands for, in what the user left untouched."""

    @property
    def working_pixels(self) -> float:
        return self.labels.size * math.prod(self.settings.zoom)

    @functools.cached_property
    def partial(self) -> bool:
        """Whether it is of a plane that the user has not finished."""
        return bool((self.status == UNTOUCHED).any())

    @functools.cached_property
    def places(self) -> np.ndarray:
        """The column of each thing that the user decided: a nucleus, or a spot that is none."""
        decided = self.status == DECIDED
        parts = [compact_labels(self.labels * decided)[0]]
        if self.partial:
            parts.append(components(decided & ~morph(self.labels > 0, cv2.MORPH_DILATE, 5))[0])
        return np.concatenate([object_shapes(p, int(p.max())).centroid[:, 1] for p in parts])

    def mirrored(self, axes: tuple[int, ...]) -> Example:
        arrays = self.plane, self.searched, self.labels, self.status
        plane, searched, labels, status = (np.ascontiguousarray(np.flip(a, axes)) for a in arrays)
        return replace(self, plane=plane, searched=searched, labels=labels, status=status)


@dataclass(frozen=True, eq=False)
class LabelledPlane:
    picture: np.ndarray
    labels: np.ndarray
    status: np.ndarray
    settings: NucleiSettings
    """Complete."""


def corrected_planes(
    store: LabelStore[NucleiMethod], progress: Progress
) -> Iterator[LabelledPlane]:
    """A reviewed plane is decided throughout; any other only where the user touched or answered."""
    method = store.method
    for done, (z, corrections) in enumerate(store.corrections.items()):
        progress(done, len(store.corrections))
        if corrections.outdated:
            continue
        if corrections.reviewed:
            labels, status = store.plane(z).labels.decode(), np.full(store.shape[-2:], DECIDED)
        else:
            labels, status = corrections.drawn.decode(), UNTOUCHED + corrections.claimed.decode()
        status = np.where(corrections.excluded.decode(), IGNORED, status).astype(np.uint8)
        if (status == DECIDED).any():
            yield LabelledPlane(method.picture(z), labels, status, method.complete_settings)


def best_examples(planes: Iterable[LabelledPlane], model: NucleiModel | None) -> list[Example]:
    """The pieces that say most, in their own order. Planes are held one at a time.

    If there is no room for all, unfinished planes give only the places that the user touched.
    """
    wide, close = _Best(), _Best()
    for source, labelled in enumerate(planes):
        pieces = _Pieces(labelled, source, model)
        whole = list(pieces.wide())
        wide.add(whole)
        close.add(pieces.close() if (labelled.status == UNTOUCHED).any() else whole)
    return (close if wide.overflowed else wide).examples()


class _Best:
    """Those with the most labels for their size, up to `MOST_PIXELS`."""

    def __init__(self) -> None:
        self.overflowed = False
        self._order = itertools.count()
        self._ranked: list[tuple[float, int, Example]] = []

    def add(self, examples: Iterable[Example]) -> None:
        self._ranked += [
            (-len(e.places) / e.working_pixels, next(self._order), e) for e in examples
        ]
        self._ranked.sort()
        sizes = np.cumsum([example.working_pixels for *_, example in self._ranked])
        room = max(int(np.searchsorted(sizes, MOST_PIXELS)), 1)
        self.overflowed |= room < len(sizes)
        del self._ranked[room:]

    def examples(self) -> list[Example]:
        return [example for *_, example in sorted(self._ranked, key=lambda entry: entry[1])]


class _Pieces:
    """The two ways to cut up a plane."""

    def __init__(self, labelled: LabelledPlane, source: int, model: NucleiModel | None) -> None:
        self._labelled, self._source = labelled, source
        self._plane, self._settings = clean_plane(labelled.picture), labelled.settings
        clean = CleanPlane(self._plane)
        tissue = clean.field(self._settings, model_for(self._settings, model).tissue_network)
        self._searched = searched_field(clean, tissue, self._settings)
        self._area = bounding_box(self._searched | (labelled.labels > 0))

    def wide(self) -> Iterator[Example]:
        for tile in cut_into_tiles(self._area, self._settings, SIDE):
            if (self._labelled.status[tile] == DECIDED).any():
                yield self._example(*self._framed(tile))

    def close(self) -> Iterator[Example]:
        """Each correction goes whole to the small tile that holds its centre."""
        spots, count = components(self._labelled.status == DECIDED)
        centres = object_shapes(spots, count).centroid
        tiles, touched = cut_into_tiles(self._area, self._settings, CLOSE_SIDE), []
        for tile in tiles:
            first, beyond = np.transpose([(side.start, side.stop) for side in tile])
            own = np.append(False, ((first <= centres) & (centres < beyond)).all(axis=1))
            touched += [(tile, own)] * bool(own.any())
        for tile, own in touched:
            box, status = self._framed(tile)
            status[status == DECIDED] = IGNORED
            status[own[spots[box]]] = DECIDED
            yield replace(self._example(box, status), weight=len(tiles) / len(touched))

    def _framed(self, tile: Box) -> tuple[Box, np.ndarray]:
        """The tile with its margin, and the status there."""
        box = with_margin(tile, MARGIN, self._settings, self._plane.shape)
        status = np.zeros_like(self._labelled.status[box])
        status[within(tile, box)] = self._labelled.status[tile]
        return box, status

    def _example(self, box: Box, status: np.ndarray) -> Example:
        arrays = self._plane[box], self._searched[box], self._labelled.labels[box]
        return _coarse(*arrays, status, self._settings, self._source)


def _coarse(
    plane: np.ndarray,
    searched: np.ndarray,
    labels: np.ndarray,
    status: np.ndarray,
    settings: NucleiSettings,
    source: int,
) -> Example:
    """With just enough pixels to judge an outline, since each trial goes over them all."""
    step = int(np.clip(settings.nucleus_pixels // ENOUGH_ACROSS, 1, min(labels.shape)))
    if step > 1:
        height, width = (side - side % step for side in labels.shape)
        plane = shrunk(plane[:height, :width], step, step)
        middles = np.s_[step // 2 : height : step, step // 2 : width : step]
        searched, labels, status = searched[middles], labels[middles], status[middles]
        # With no pixel size, sizes are in pixels, as they would be at a size of 1.
        settings = settings.replace(pixel_size=step * (settings.pixel_size or 1))
    labels, _ = compact_labels(np.ascontiguousarray(labels))
    return Example(plane.copy(), searched.copy(), labels, status.copy(), settings, source)
