"""Methods that show one step of the nuclei pipeline, or run one step alone."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ..image.image import Array
from ..image.masks import as_objects, object_dtype
from ..labels.ids import stack_ids
from ..labels.method import PlaneLabels
from ..labels.store import LabelStore
from .measuring import check_shapes, plane_to_measure
from .method import NucleiMethod
from .pipeline import score_objects
from .volume.method import VolumeMethod


@dataclass(frozen=True, eq=False)
class PlaneWise:
    """Labels from a function of the plane's number. See `Method`."""

    shape: tuple[int, ...]
    dtype: np.dtype
    labels: Callable[[int], np.ndarray]
    instances: bool = True

    def segment(self, z: int) -> PlaneLabels:
        return PlaneLabels.whole_field(np.asarray(self.labels(z), self.dtype))


def time_matrix(method: NucleiMethod) -> PlaneWise:
    return PlaneWise(method.shape, np.dtype(np.uint8), lambda z: method.stages(z).time_matrix)


def candidates(method: NucleiMethod) -> PlaneWise:
    """The SCM alone."""
    return _objects(method, lambda z: method.stages(z).candidates)


def rejected(method: NucleiMethod) -> PlaneWise:
    if isinstance(method, VolumeMethod):
        return PlaneWise(method.shape, method.dtype, lambda z: method.rejected(z).decode())
    return _objects(method, lambda z: method.stages(z).rejected)


def field_outline(store: LabelStore) -> PlaneWise:
    """The rim of the field that is measured, so with the user's exclusions."""

    def outline(z: int) -> np.ndarray:
        field = plane_to_measure(store, z).field.decode().view(np.uint8)
        return field - cv2.erode(field, np.ones((5, 5)), borderValue=(0,))

    return PlaneWise(store.shape, np.dtype(np.uint8), outline)


def filtered(method: NucleiMethod, labels: Array) -> PlaneWise:
    """The ANN alone: those objects of any labels that it takes for nuclei, with their own ids."""
    check_shapes(labels, method.image.data, "image")

    def keep(z: int) -> np.ndarray:
        plane = as_objects(labels, z)
        scores = score_objects(method.picture(z), plane, method.complete_settings, method.model)
        kept = [label for label, score in scores.items() if score >= method.settings.threshold]
        return np.where(np.isin(plane, kept), plane, 0)

    return PlaneWise(method.shape, object_dtype(labels), keep)


def _objects(method: NucleiMethod, labels: Callable[[int], np.ndarray]) -> PlaneWise:
    return PlaneWise(method.shape, method.dtype, lambda z: stack_ids(labels(z), z, method.shape))
