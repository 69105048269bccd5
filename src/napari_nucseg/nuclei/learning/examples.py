"""Pieces of planes with what the user has said about them, few enough to learn from in seconds."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ...labels.store import LabelStore
from ...measure.shapes import compact_labels, object_shapes
from ...progress import Progress
from ..method import NucleiMethod
from ..model import NucleiModel, model_for
from ..pipeline import searched_field
from ..settings import NucleiSettings
from ..steps.components import bounding_box, components, morph, within
from ..steps.field_of_view import CleanPlane
from ..steps.grid import cut_into_tiles, with_margin
from ..steps.intensity import clean_plane, shrunk

IGNORED, UNTOUCHED, DECIDED = range(3)
"""What the user has said of a pixel: that it does not count, nothing, or what it is."""
SIDE, MARGIN = 700, 24
"""Of an example, in working pixels: the longest side without the margin, which is ignored."""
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
        return Example(plane, searched, labels, status, self.settings, self.source)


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
    """The pieces that say most, in their own order. Planes are held one at a time."""
    best: list[tuple[float, int, Example]] = []
    pieces = (e for source, each in enumerate(planes) for e in _pieces(each, source, model))
    for order, example in enumerate(pieces):
        best = sorted([*best, (-len(example.places) / example.working_pixels, order, example)])
        sizes = np.cumsum([example.working_pixels for *_, example in best])
        del best[max(int(np.searchsorted(sizes, MOST_PIXELS)), 1) :]
    return [example for *_, example in sorted(best, key=lambda entry: entry[1])]


def _pieces(labelled: LabelledPlane, source: int, model: NucleiModel | None) -> Iterator[Example]:
    plane, settings = clean_plane(labelled.picture), labelled.settings
    clean = CleanPlane(plane)
    tissue = clean.field(settings, model_for(settings, model).tissue_network)
    searched = searched_field(clean, tissue, settings)
    for tile in cut_into_tiles(bounding_box(searched | (labelled.labels > 0)), settings, SIDE):
        if (labelled.status[tile] == DECIDED).any():
            box = with_margin(tile, MARGIN, settings, plane.shape)
            status = np.zeros_like(labelled.status[box])
            status[within(tile, box)] = labelled.status[tile]
            yield _coarse(plane[box], searched[box], labelled.labels[box], status, settings, source)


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
