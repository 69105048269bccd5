"""Labels with their image, to be measured plane by plane. Widget, Python and command come here."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..cores import side_by_side
from ..errors import NucsegError
from ..image.image import Array, Image
from ..image.masks import as_objects, object_dtype
from ..jobs import Values
from ..labels.analysis import Analysis
from ..labels.method import PlaneLabels
from ..labels.runs import Runs
from ..labels.store import LabelStore
from ..labels.watching import plane_progress
from ..measure.planes import at_once
from ..measure.settings import DepthSettings
from ..progress import Progress, unwatched
from .assay import Assay, PlaneResult
from .calibration import settings_for
from .doubts import doubt
from .glass import is_slide
from .method import NucleiMethod
from .model import NucleiModel
from .pipeline import score_objects
from .review.ranking import REVIEWED
from .segment import as_image, check_dimensions
from .settings import NucleiSettings
from .slides import slide_result
from .steps.field_of_view import field_of_view
from .steps.intensity import clean_plane

if TYPE_CHECKING:
    from ..measure.tables import Measurements, Tally

WITHOUT_IMAGE = {"dark_nuclei": False, "reflectance": False, "field": "frame", "full_scale": 1}


@dataclass(frozen=True, eq=False)
class Labelled:
    """Labels, and the image and settings to measure them with."""

    store: LabelStore
    method: NucleiMethod
    assay: Assay = dataclasses.field(default_factory=Assay)

    @classmethod
    def from_analysis(cls, analysis: Analysis[NucleiMethod]) -> Labelled:
        return cls(analysis.store.snapshot(), analysis.method, Assay(analysis.measure))

    @classmethod
    def from_labels(
        cls,
        labels: Array,
        image: Image | None,
        settings: NucleiSettings,
        model: NucleiModel | None = None,
        *,
        depths: tuple[float, ...] | None = None,
        scored: bool = True,
    ) -> Labelled:
        """Labels made elsewhere. Without an image, the field is the whole plane."""
        check_shapes(labels, image.data if image else labels, "image")
        if labels.dtype.kind not in "bui":
            raise NucsegError(f"Labels must be whole numbers, not {labels.dtype}.")
        blank = Image(np.broadcast_to(np.float32(np.nan), labels.shape), depths=depths)
        settings = settings if image else settings.resolved().replace(**WITHOUT_IMAGE)
        method = NucleiMethod(image or blank, settings, model)
        store = LabelStore(_Given(labels, method if image else None, scored))
        return cls(store, method, Assay(own_channels=image is not None))

    @classmethod
    def from_arrays(
        cls,
        labels: Image | Array,
        image: Image | Array | None,
        channel_axis: int | None,
        settings: Values,
        model: NucleiModel | None = None,
        *,
        scored: bool = True,
    ) -> Labelled:
        """As `from_labels`, from what users pass to the public functions."""
        stack = None if image is None else as_image(image, channel_axis)
        given = as_image(labels)
        chosen = settings_for(stack or given, **settings)
        return cls.from_labels(given.data, stack, chosen, model, depths=given.depths, scored=scored)

    def with_labels(self, labels: Array) -> Labelled:
        """Labels from elsewhere as they are now. What was found out about their image is kept."""
        given = self.store.method
        method = None if given.method is None else self.method
        return replace(self, store=LabelStore(_Given(labels, method, given.scored)))

    def still_has(self, z: int, labels: Runs) -> bool:
        """Whether these are labels from elsewhere, and plane `z` is as given. It is quick."""
        given = self.store.method
        return isinstance(given, _Given) and labels.same_as(Runs.encode(given.objects(z)))

    def result(self, z: int) -> PlaneResult:
        if is_slide(self.method.image):
            plane = plane_to_measure(self.store, z)
            return slide_result(self.method, self.assay, plane_progress, plane)
        picture = self.method.picture(z)
        return self.assay.plane(self.method, z, picture, plane_to_measure(self.store, z))

    def results(
        self, progress: Progress = unwatched, result: Callable[[int], PlaneResult] | None = None
    ) -> Iterator[PlaneResult]:
        """`result` stands in for this one's own, to spare planes that are measured already."""
        planes = self.store.planes
        with closing(
            side_by_side(result or self.result, range(planes), at_once(self.store.shape))
        ) as results:
            for z in range(planes):
                progress(z, planes)
                yield next(results)

    def tally(self, depth: DepthSettings, progress: Progress = unwatched) -> Tally:
        self.assay.check(self.method, depth)
        results = dict(enumerate(self.results(progress)))
        return self.assay.tally(self.method, depth, results, progress)

    def measurements(self, depth: DepthSettings, progress: Progress = unwatched) -> Measurements:
        return self.assay.tables(self.method, self.tally(depth, progress))


def plane_to_measure(store: LabelStore, z: int) -> PlaneLabels:
    """Plane `z` with its corrections.

    A review vouches for the nuclei, so ends the method's doubt. It does not choose between tissue
    and frame, which must be the same for the whole stack.
    """
    corrections, plane = store.corrections.get(z), store.plane(z)
    if corrections is None or not (corrections.reviewed or corrections.given):
        return plane
    method: NucleiMethod = store.method
    settings = method.complete_settings
    # Release 0.1.0 knew only the tissue.
    if plane.details.get("field", "tissue") != settings.field:
        picture = clean_plane(method.picture(z))
        field = field_of_view(picture, settings, method.model_in_use.tissue_network)
        field &= ~corrections.excluded.decode()
        plane = replace(plane, field=Runs.encode(field | (plane.labels.decode() != 0)))
    if not corrections.reviewed:
        return plane
    return replace(plane, flag="", details={**plane.details, REVIEWED: True})


def check_shapes(labels: Array | LabelStore, other: Array, name: str) -> None:
    check_dimensions(labels.shape)
    if labels.shape != other.shape:
        raise NucsegError(
            f"The labels have the shape {labels.shape}, but the {name} has {other.shape}."
        )


class _Given:
    """Existing labels as a `Method`, with the field and ANN scores of their image."""

    instances, linked = True, False

    def __init__(self, labels: Array, method: NucleiMethod | None, scored: bool) -> None:
        self._labels, self.method, self.scored = labels, method, scored
        self.shape = labels.shape
        self.dtype = object_dtype(labels)

    def objects(self, z: int) -> np.ndarray:
        return as_objects(self._labels, z)

    def segment(self, z: int) -> PlaneLabels:
        labels, method = self.objects(z), self.method
        if method is None:
            return PlaneLabels.whole_field(labels)
        picture, settings = clean_plane(method.picture(z)), method.complete_settings
        field = field_of_view(picture, settings, method.model_in_use.tissue_network) | (labels != 0)
        # Labels on a featureless image say that it is tissue all the same.
        field |= labels.any() and not (field & (labels == 0)).any()
        scores = (
            score_objects(picture, labels, settings, method.model, field) if self.scored else {}
        )
        flag = ""
        # Objects that the ANN would not keep are someone's own judgement, and are not doubted.
        if scores and np.median(list(scores.values())) >= settings.threshold:
            flag = doubt(picture, settings, lambda: method.segmented(picture).scores[1:])
        return PlaneLabels(Runs.encode(labels), Runs.encode(field), scores, flag=flag)
