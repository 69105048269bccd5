"""An example as a model sees it: its maps, the cells to learn from, and its candidates."""

import dataclasses
import functools

import cv2
import numpy as np

from ...measure.scores import overlaps
from ...measure.shapes import object_shapes, run_shapes
from ..model import NucleiModel
from ..pipeline import search_area
from ..search import MAPS, search_box, window_inputs
from ..steps.adapter import Layers, features_at, to_cells
from ..steps.components import morph, paint
from ..steps.grid import Window
from ..steps.intensity import shrunk
from ..steps.stimulus import Maps
from .examples import DECIDED, UNTOUCHED, Example
from .targets import FINE, target_maps

SAME = 0.3
"""The IoU from which two outlines are of one object, however badly drawn."""
REDRAWN_BELOW = 0.8
"""The IoU under which an outline counts as changed."""
RING = 7
"""The side of the square by which an outline tells of what lies around it, in the maps' pixels."""
BARE_GROUND = 0.13
"""The weight of a cell with no nucleus near, by the labels or by the network."""


@dataclasses.dataclass(frozen=True, eq=False)
class Candidates:
    """Each array has an entry for each candidate."""

    features: np.ndarray
    status: np.ndarray
    fold: np.ndarray
    nucleus: np.ndarray
    """The user's nucleus that it fits best, or 0."""
    iou: np.ndarray
    former: np.ndarray
    """The candidate of the model that training began with that it fits best, or 0."""
    likeness: np.ndarray
    """Its IoU with that."""


class Strips:
    """Folds side by side. With no edges, all of an example is in the `first`."""

    def __init__(self, first: int, edges: np.ndarray) -> None:
        self._first, self._edges = first, edges

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._first + np.digitize(x, self._edges)


class Subject:
    """An example, mirrored one way, with what the model that training began with finds in it."""

    def __init__(
        self, example: Example, axes: tuple[int, ...], strips: Strips, model: NucleiModel
    ) -> None:
        self.example, self._strips, self._mirrored = example.mirrored(axes), strips, 1 in axes
        self.box = search_area(self.example.searched, example.settings)
        labels = self.example.labels
        centres = object_shapes(labels, int(labels.max())).centroid
        self.nucleus_status, self.nucleus_fold = self._status(labels), self.folds(centres[:, 1])
        self._former: np.ndarray | None = None
        self.first = self.candidates(model)
        self.first_scores = model.object_filter(self.first.features)

    def folds(self, x: np.ndarray) -> np.ndarray:
        return self._strips(self.example.labels.shape[1] - 1 - x if self._mirrored else x)

    def candidates(self, model: NucleiModel, maps: Maps | None = None) -> Candidates:
        """`maps` stand in for the model's own."""
        example = self.example
        stages: dict[int, tuple] = {MAPS: maps} if maps else {}
        found = search_box(
            example.plane, example.searched, self.box, example.settings, model, stages
        )
        count = len(found.features)
        labels = paint(found.runs, np.arange(1, count + 1, dtype=np.int32), example.labels.shape)
        if self._former is None:
            self._former = labels
        folds = self.folds(run_shapes(found.runs, count).centroid[:, 1])
        nucleus, iou = best_matches(labels, count, example.labels)
        former, alike = best_matches(labels, count, self._former)
        status = self._status(labels, count)
        # What fits a nucleus shares its fate, also where the two lie on an edge.
        fits = iou >= SAME
        status[fits], folds[fits] = (
            a[nucleus[fits] - 1] for a in (self.nucleus_status, self.nucleus_fold)
        )
        former *= alike >= SAME
        return Candidates(found.features, status, folds, nucleus, iou, former, alike)

    def _status(self, labels: np.ndarray, count: int | None = None) -> np.ndarray:
        """For each object, that of most of its pixels."""
        inside, count = labels > 0, int(labels.max()) if count is None else count
        votes = (labels[inside] - 1) * 3 + self.example.status[inside]
        return np.bincount(votes, minlength=3 * count).reshape(count, 3).argmax(axis=1)


class View:
    """A subject on the grid of one model, of the adaptive method."""

    def __init__(self, subject: Subject, model: NucleiModel) -> None:
        self.subject, example = subject, subject.example
        self._window = Window.over(subject.box, example.settings, model.magnification)
        inputs, self._field = window_inputs(
            self._window, example.plane, example.searched, example.settings, model
        )
        self._contrast = inputs[0].copy()
        self._own, layers = model.network_layers(inputs)
        self._layers = [layer.astype(np.float16) for layer in layers]
        self._start = (self._own + model.adapter(layers)).clip(0, 1) if model.adapter else self._own

    @property
    def layers(self) -> Layers:
        return [layer.astype(np.float32) for layer in self._layers]

    def maps(self, change: np.ndarray | None = None) -> Maps:
        """The model's, with a change added."""
        maps = self._start if change is None else (self._start + change).clip(0, 1)
        return Maps(self._field, self._contrast, *maps)

    @functools.cached_property
    def column_folds(self) -> np.ndarray:
        """For each column of the maps."""
        window = self._window
        return self.subject.folds((window.start[1] + np.arange(window.shape[1])) / window.zoom[1])

    def lesson(self) -> tuple[np.ndarray, ...]:
        """By cell: the change that the labels call for, and weights as decided and as untouched."""
        window, example, box = self._window, self.subject.example, self.subject.box
        labels = window.finer(FINE).to_working(np.ascontiguousarray(example.labels[box]))
        wanted = target_maps(labels.astype(np.uint16))
        status = window.to_working(example.status[box].astype(np.int32)) * self._field
        near = morph(wanted[1] > 0.5, cv2.MORPH_DILATE, RING)
        # An outline says that the nucleus ends there, but nothing of another beside it.
        others = morph((self._start[0] > 0.5) & ~near, cv2.MORPH_DILATE, RING)
        decided = (status == DECIDED) | ((status == UNTOUCHED) & near & ~others)
        change = (wanted - self._start) * decided
        # Far from nuclei the outline map is of no account. See `Maps`.
        change[1] *= np.where(near, 1, 0.1)
        busy = np.where(near | (self._start[0] > 0.1), 1, BARE_GROUND)
        weights = (busy * decided, busy * ((status == UNTOUCHED) & ~decided))
        return to_cells(change), *(shrunk(each.astype(np.float32), 2, 2) for each in weights)

    def cells(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their features, and the change that the model's present adapter makes there."""
        present = to_cells(self._start - self._own)[:, rows, columns].T
        return features_at(self._layers, rows, columns), present


def best_matches(labels: np.ndarray, count: int, others: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each object from 1 to `count`, the id of the other that fits it best, and their IoU."""
    pairs = overlaps(labels, others)
    best, iou, order = np.zeros(count, int), np.zeros(count), np.argsort(pairs.iou)
    # Of several values for one index the last stays, which is the best.
    index = pairs.label[order] - 1
    best[index], iou[index] = pairs.reference[order], pairs.iou[order]
    return best, iou
