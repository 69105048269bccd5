"""The nuclei pipeline as a method of the label store."""

from collections.abc import Mapping
from types import EllipsisType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..image.image import Array, Image, read_now
from ..labels.ids import id_dtype, stack_ids
from ..labels.memo import Memo
from ..labels.method import PlaneLabels
from ..labels.runs import Runs
from ..labels.watching import plane_progress
from ..measure.settings import DepthSettings
from ..progress import Progress
from .calibration import with_pixel_size
from .doubts import doubt
from .editing import outline_at
from .glass import complete_for_slide, is_slide
from .inference import complete
from .model import NucleiModel, check_model, model_for
from .pipeline import Segmentation, segment_plane
from .settings import INFERRED, NucleiSettings
from .steps.components import Box
from .tiles import search_in_tiles

if TYPE_CHECKING:
    from ..labels.analysis import Analysis
    from ..labels.store import LabelStore
    from ..models.training import Training

STAGE_CACHE_BYTES = 192 * 2**20
INFERENCES_KEPT = 256
LINK = "link"
"""The key in stored settings for the z step of a linked method."""


class NucleiMethod:
    """A stack with the settings and model that segment it. See `Method`.

    `settings` hold only what the user chose. `complete_settings` add what is found from the image.
    """

    kind: ClassVar[str] = "nuclei"
    instances = True
    guided = False
    linked = False

    def __init__(
        self, image: Image, settings: NucleiSettings, model: NucleiModel | None = None
    ) -> None:
        check_model(settings, model)
        self.image, self.settings, self.model = image, settings, model
        self.shape, self.dtype = image.shape, id_dtype(image.shape)
        self._complete = settings if settings.complete else None
        # These two outlive a change of settings.
        self._stages: Memo[int, Segmentation] = Memo(STAGE_CACHE_BYTES, lambda found: found.nbytes)
        self._inferred: Memo[tuple, dict[str, Any]] = Memo(INFERENCES_KEPT)

    def __reduce__(self) -> tuple:
        """For another process, which needs neither the caches nor their locks."""
        return NucleiMethod, (self.image, self.known_settings, self.model)

    def configured(self, settings: NucleiSettings, model: NucleiModel | None) -> NucleiMethod:
        """The same stack under other settings. Only the stages after the change will run."""
        return self._lend_caches(self._like(self.image, settings, model))

    def with_model(self, model: NucleiModel) -> NucleiMethod:
        return self.configured(self.settings.replace(method=model.method), model)

    def with_image(self, image: Image) -> NucleiMethod:
        return self._like(image, self.settings, self.model)

    def with_depth(self, depth: DepthSettings) -> NucleiMethod:
        """The same stack in 3-D if `depth.link` says so, and otherwise plane by plane."""
        choices = self.image, self.settings, self.model
        if depth.link:
            from .volume.method import VolumeMethod  # It derives from this class.

            return self._lend_caches(VolumeMethod(*choices, depth.z_step))
        return self._lend_caches(NucleiMethod(*choices)) if self.linked else self

    @property
    def model_in_use(self) -> NucleiModel:
        return self.model or model_for(self.complete_settings, None)

    @property
    def known_settings(self) -> NucleiSettings:
        """The complete settings if they have been found yet, and otherwise the user's."""
        if self._complete is None and (inferred := self._inferred.peek(self._question)):
            self._complete = self.settings.replace(**inferred)
        return self._complete or self.settings

    @property
    def complete_settings(self) -> NucleiSettings:
        """With nothing left to infer, for which a few planes may have to be read."""
        if self._complete is None:
            self._complete = self.settings.replace(
                **self._inferred.get(self._question, self._infer)
            )
        return self._complete

    def plane(self, z: int, window: Box | EllipsisType = ...) -> np.ndarray:
        """Plane `z` in grey."""
        return read_now(self.image.plane(z)[window])

    def picture(self, z: int, window: Box | EllipsisType = ...) -> np.ndarray:
        """Plane `z`, in colour if the image is."""
        return read_now(self._lazy_picture(z)[window])

    def segmented(self, picture: np.ndarray, previous: Segmentation | None = None) -> Segmentation:
        """The steps to the nuclei of one of this stack's pictures. Nothing is cached."""
        settings = self.complete_settings
        return segment_plane(
            picture, settings, self.model, previous=previous, searcher=search_in_tiles
        )

    def stages(self, z: int) -> Segmentation:
        return self._stages_of(z, self.picture(z))

    def segment(self, z: int) -> PlaneLabels:
        if is_slide(self.image):
            from .slides import segment_slide  # It needs this module.

            return segment_slide(self, plane_progress)
        picture = self.picture(z)
        return plane_labels(picture, self._stages_of(z, picture), z, self.shape)

    def labels_of(self, picture: np.ndarray, z: int) -> PlaneLabels:
        """As `segment`, for a plane that has been read and is wanted only once."""
        return plane_labels(picture, self.segmented(picture), z, self.shape)

    def outline_at(self, z: int, point: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        return outline_at(self._lazy_picture(z), point, self.complete_settings, self.model)

    def train(self, store: LabelStore[NucleiMethod], progress: Progress) -> Training[NucleiModel]:
        from .training import training_to_offer  # It needs this module.

        return training_to_offer(store, progress)

    def stored_settings(self) -> dict[str, Any]:
        return self.settings.to_dict() | {"inferred": self._unset_in(self.complete_settings)}

    @classmethod
    def from_stored(cls, image: Image, settings: Mapping[str, Any], model: Any) -> NucleiMethod:
        typed = {name: value for name, value in settings.items() if name not in ("inferred", LINK)}
        method = cls(image, NucleiSettings.from_dict(typed), model)
        if (stored := method.settings.replace(**settings.get("inferred", {}))).complete:
            method._inferred.put(method._question, method._unset_in(stored))
        if LINK in settings:
            return method.with_depth(DepthSettings(link=True, **settings[LINK]))
        return method

    def _like(
        self, image: Image, settings: NucleiSettings, model: NucleiModel | None
    ) -> NucleiMethod:
        return NucleiMethod(image, settings, model)

    def _lend_caches(self, method: NucleiMethod) -> NucleiMethod:
        method._stages, method._inferred = self._stages, self._inferred
        return method

    @property
    def _question(self) -> tuple:
        """All that the inferred values depend on, besides the image."""
        names = (*INFERRED, "method", "pixel_size", "pixel_aspect")
        return tuple(getattr(self.settings, name) for name in names)

    def _infer(self) -> dict[str, Any]:
        if is_slide(self.image):
            return self._unset_in(complete_for_slide(self.settings, self.image))
        return self._unset_in(complete(self.settings, self.picture, self.image.planes))

    def _unset_in(self, found: NucleiSettings) -> dict[str, Any]:
        unset = (name for name in INFERRED if getattr(self.settings, name) is None)
        return {name: getattr(found, name) for name in unset}

    def _lazy_picture(self, z: int) -> Array:
        return self.image.picture[z] if len(self.shape) == 3 else self.image.picture

    def _stages_of(self, z: int, picture: np.ndarray) -> Segmentation:
        with self._stages.lock(z):
            return self._stages.put(z, self.segmented(picture, self._stages.peek(z)))


def overrule(
    analysis: Analysis[NucleiMethod], typed: Mapping[str, Any], model: NucleiModel | None = None
) -> None:
    """Put typed settings, and a chosen model, in the place of an analysis's own."""
    method, changes = analysis.method, dict(typed)
    settings = method.settings
    if pixel_size := changes.pop("pixel_size", None):
        settings = with_pixel_size(settings, pixel_size)
    settings = settings.replace(**changes)
    if model or settings != method.settings:
        analysis.store.method = method.configured(settings, model or method.model)


def plane_labels(
    picture: np.ndarray, found: Segmentation, z: int, shape: tuple[int, ...]
) -> PlaneLabels:
    """The kept nuclei of plane `z`, with the ids that they have in a stack of this shape."""
    rows = found.search.runs
    local = Runs.from_rows(rows[found.scores[rows[:, 3]] >= found.settings.threshold], shape[-2:])
    ids = stack_ids(local.values, z, shape)
    kept = ids != 0
    scores = dict(zip(ids[kept].tolist(), found.scores[local.values[kept]].tolist(), strict=True))
    flag = doubt(picture, found.settings, lambda: found.scores[1:]) if scores else ""
    field, details = Runs.encode(found.field), {"field": found.settings.field}
    return PlaneLabels(local.with_values(ids), field, scores, flag=flag, details=details)
