"""Reference labels standing in for a user: they judge candidates, and answer the review."""

from collections.abc import Sequence

import numpy as np

from napari_nucseg import Image, NucleiModel, NucleiSettings
from napari_nucseg.labels.store import LabelStore
from napari_nucseg.measure.shapes import run_shapes
from napari_nucseg.nuclei.learning.learner import is_nucleus
from napari_nucseg.nuclei.learning.views import best_matches
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.pipeline import Segmentation
from napari_nucseg.nuclei.review.outline import RESIZE_STEP, Outline
from napari_nucseg.nuclei.review.questions import Question


def image_of(picture: np.ndarray) -> Image:
    return Image.from_array(picture, channel_axis=-1 if picture.ndim == 3 else None)


def store_of(picture: np.ndarray, model: NucleiModel | None) -> LabelStore[NucleiMethod]:
    """Of one plane, with nothing set."""
    return LabelStore(NucleiMethod(image_of(picture), NucleiSettings(), model))


def labelled_candidates(
    found: Segmentation, labels: np.ndarray, field: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The features of the candidates whose centres are in the field, and which are nuclei."""
    features = found.search.features
    shapes = run_shapes(found.search.runs, len(features))
    present = shapes.area > 0
    if field is not None:
        present &= field[*np.rint(np.nan_to_num(shapes.centroid)).astype(int).T]
    _, iou = best_matches(found.candidates, len(features), labels)
    return features[present], is_nucleus(iou[present], found.model)


class Oracle:
    """It answers from one plane's labels, as F1 at an IoU of 0.5 would have it."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels, self._areas = labels, np.bincount(labels.ravel())

    def iou(self, outline: Outline) -> float:
        """With the reference nucleus that fits it best."""
        (z,) = outline.runs
        under = self.labels[outline.pixels(z)]
        ids, shared = np.unique(under[under != 0], return_counts=True)
        return float((shared / (len(under) + self._areas[ids] - shared)).max(initial=0))

    def gain(self, outlines: Sequence[Outline]) -> int:
        """How many fewer errors there are with these outlines than with none."""
        return sum(1 if self.iou(outline) >= 0.5 else -1 for outline in outlines)

    def prefers(self, other: Sequence[Outline], shown: Sequence[Outline]) -> bool:
        """One false nucleus is no better an answer than two."""
        return self.gain(other) > max(self.gain(shown), -len(other) if other else -np.inf)

    def choice(self, question: Question) -> Sequence[Outline]:
        other = question.no if question.presumed else question.yes
        return other if self.prefers(other, question.shown) else question.shown

    def resized_choice(self, question: Question) -> Sequence[Outline]:
        """As `choice`, with up to two presses of bigger or tighter where that mends the outline."""
        if (chosen := self.choice(question)) or question.kind != "nucleus":
            return chosen
        sizes = (question.yes[0].resized(RESIZE_STEP**presses) for presses in (1, -1, 2, -2))
        return next(([outline] for outline in sizes if self.iou(outline) >= 0.5), [])
