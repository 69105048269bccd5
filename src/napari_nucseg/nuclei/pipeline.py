"""The one pipeline of both methods: field of view, stimulus, time matrix, candidates, ANN."""

import dataclasses
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..errors import NucsegError
from ..labels.ids import stack_ids
from ..measure.shapes import compact_labels, object_shapes
from .inference import complete_for_plane
from .model import NucleiModel, model_for
from .search import CANDIDATES, FIELD, Search, first_change, search_box, window_maps
from .settings import NucleiSettings
from .steps.components import Box, bounding_box, paint, within
from .steps.features import object_features
from .steps.field_of_view import CleanPlane
from .steps.grid import OVERLAP, Window, cut_into_tiles, with_margin
from .steps.intensity import clean_plane


@dataclasses.dataclass(frozen=True, eq=False)
class Segmentation:
    """One plane's nuclei, and the steps to them. Images have the plane's shape."""

    tissue: np.ndarray
    """The field of view, before the nuclei that lie outside it are added."""
    scores: np.ndarray
    """The ANN's score, indexed by candidate id."""
    settings: NucleiSettings
    model: NucleiModel
    search: Search

    @property
    def time_matrix(self) -> np.ndarray:
        times = np.zeros(self.tissue.shape, np.uint8)
        for own, window, working in self.search.times:
            times[own] = window.to_plane(working)[within(own, window.box)]
        return times

    @property
    def field(self) -> np.ndarray:
        """The area against which the NCR is measured. It holds every nucleus."""
        if self.settings.searches_tissue_only or self.settings.field == "frame":
            return self.tissue
        return self.tissue | (self.labels > 0)

    @property
    def candidates(self) -> np.ndarray:
        return self._only(True)

    @property
    def labels(self) -> np.ndarray:
        """The candidates that the ANN keeps, with their ids."""
        return self._only(self.scores >= self.settings.threshold)

    @property
    def rejected(self) -> np.ndarray:
        return self._only(self.scores < self.settings.threshold)

    @property
    def nbytes(self) -> int:
        search = self.search
        arrays = [self.tissue, search.runs, search.features]
        arrays += [working for *_, working in search.times]
        arrays += [part for stage in search.stages.values() for part in stage if part is not None]
        return sum(array.nbytes for array in arrays)

    def labels_in_stack(self, z: int, shape: tuple[int, ...]) -> np.ndarray:
        """`labels`, with the ids that they have on plane `z` of a stack of this shape."""
        ids = stack_ids(self._ids(self.scores >= self.settings.threshold), z, shape)
        return paint(self.search.runs, ids, self.tissue.shape)

    def _only(self, keep: np.ndarray | bool) -> np.ndarray:
        return paint(self.search.runs, self._ids(keep), self.tissue.shape)

    def _ids(self, keep: np.ndarray | bool) -> np.ndarray:
        return (np.arange(len(self.scores), dtype=np.int32) * keep)[1:]


def segment_plane(
    plane: ArrayLike,
    settings: NucleiSettings,
    model: NucleiModel | None = None,
    *,
    previous: Segmentation | None = None,
    searcher: Callable[..., Search] = search_box,
) -> Segmentation:
    """Segment the nuclei of one plane. Safe to call from several threads.

    Parameters
    ----------
    plane
        YX or YX3, of any type.
    settings
        What they leave unset is found from this plane.
    model
        By default the shipped one.
    previous
        A result for the same plane. Only the stages after a change are computed again.
    searcher
        Stands in for `search_box`, to work in tiles.
    """
    clean = CleanPlane(plane := clean_plane(plane))
    settings = complete_for_plane(settings, clean)
    model = model_for(settings, model)
    changed = (
        first_change(previous.settings, previous.model, settings, model) if previous else FIELD
    )
    if previous and changed > FIELD:
        field = previous.tissue
    else:
        field = clean.field(settings, model.tissue_network)
    if previous and changed > CANDIDATES:
        search = previous.search
    else:
        done = previous.search.stages if previous else {}
        kept = {stage: result for stage, result in done.items() if stage < changed}
        searched = searched_field(clean, field, settings)
        search = searcher(plane, searched, search_area(searched, settings), settings, model, kept)
    scores = np.concatenate([[0], model.object_filter(search.features)])
    return Segmentation(field, scores, settings, model, search)


def score_objects(
    plane: ArrayLike,
    labels: ArrayLike,
    settings: NucleiSettings,
    model: NucleiModel | None = None,
    field: np.ndarray | None = None,
) -> dict[int, float]:
    """The ANN's score for each object of any labels of a plane, by label id.

    `field` spares finding the plane's field of view again.
    """
    clean = CleanPlane(plane := clean_plane(plane))
    compact, ids = compact_labels(checked_labels(labels, plane.shape[:2]))
    if not len(ids):
        return {}
    settings = complete_for_plane(settings, clean)
    model = model_for(settings, model)
    field = clean.field(settings, model.tissue_network) if field is None else field
    field = searched_field(clean, field, settings) | (compact > 0)
    shapes, scores = object_shapes(compact, len(ids)), np.zeros(len(ids))
    area = search_area(field, settings)
    tiles = cut_into_tiles(area, settings)
    for tile in tiles:
        box = with_margin(tile, OVERLAP, settings, plane.shape) if len(tiles) > 1 else area
        window = Window.over(box, settings, model.magnification)
        working = window.to_working(np.ascontiguousarray(compact[box]))
        maps = window_maps(window, plane, field, settings, model)
        features = object_features(object_shapes(working, len(ids)), maps)
        low, high = [side.start for side in tile], [side.stop for side in tile]
        own = ((low <= shapes.centroid) & (shapes.centroid < high)).all(axis=1)
        # An object too small to have a pixel on the working grid is no nucleus.
        own &= features[:, 0] > 0
        scores[own] = model.object_filter(features[own])
    return dict(zip(ids.tolist(), scores.tolist(), strict=True))


def checked_labels(labels: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """`labels` as an array, if they can be those of a plane of this shape."""
    labels = np.asarray(labels)
    if labels.shape != shape:
        raise NucsegError(f"The labels have the shape {labels.shape}, but the image has {shape}.")
    if labels.dtype.kind not in "bui":
        raise NucsegError(f"Labels must be whole numbers, not {labels.dtype}.")
    return labels


def searched_field(plane: CleanPlane, field: np.ndarray, settings: NucleiSettings) -> np.ndarray:
    """Where nuclei are looked for."""
    same = settings.searches_tissue_only or settings.field == "frame"
    return field if same else plane.whole_frame()


def search_area(field: np.ndarray, settings: NucleiSettings) -> Box:
    """The field's bounding box, with room for the paper's closing and ring."""
    return with_margin(bounding_box(field), 5, settings, field.shape)
