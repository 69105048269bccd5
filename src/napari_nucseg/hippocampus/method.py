"""The hippocampus pipeline as a method of the label store."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ..errors import NucsegError
from ..image.image import Image
from ..labels.memo import Memo
from ..labels.method import MEASURING, PlaneLabels
from ..labels.runs import Runs
from ..labels.store import LabelStore
from ..models.training import Training
from ..progress import Progress
from .guide import Guide, localization_from_dict, localization_to_dict
from .localization import localize
from .model import HippocampusModel, model_or_shipped
from .pipeline import segment_layers
from .settings import OF_TABLES, HippocampusSettings
from .steps.adaptive.parts import SeveralSectionsError
from .steps.place import Localization
from .steps.section import Section

REMEMBERED = 2000
"""Fits and outcomes, of some tens of kilobytes each."""


@dataclasses.dataclass(frozen=True, eq=False)
class Outcome:
    """What the method made of one section."""

    labels: Runs
    """Of the section's own shape."""
    localization: Localization | None
    """The best fit, even if it was too poor to count."""
    found: bool
    dark_cells: bool

    @property
    def confidence(self) -> float:
        return self.localization.confidence if self.localization else 0.0

    @property
    def place(self) -> Localization | None:
        """The fit, if it counts."""
        return self.localization if self.found else None

    def details(self) -> dict[str, Any]:
        """What goes with its labels, so that a saved analysis keeps it."""
        fit = self.localization and localization_to_dict(self.localization)
        return {"fit": fit, "found": self.found, "dark_cells": bool(self.dark_cells)}


@functools.lru_cache(maxsize=8)
def outcome_of(plane: PlaneLabels) -> Outcome | None:
    """That behind these labels. Sections that were reviewed in release 0.1.0 have none."""
    if not (details := plane.details):
        return None
    fit = details["fit"] and localization_from_dict(details["fit"])
    return Outcome(plane.labels, fit, details["found"], details["dark_cells"])


@dataclasses.dataclass(frozen=True, eq=False)
class SectionMethod:
    """Sections with the settings, model and guides that segment them. See `Method`."""

    kind: ClassVar[str] = "hippocampus"
    instances: ClassVar[bool] = False
    dtype: ClassVar[np.dtype] = np.dtype(np.uint8)

    image: Image
    settings: HippocampusSettings = dataclasses.field(default_factory=HippocampusSettings)
    """A pixel size here overrules the sections' own."""
    model: HippocampusModel | None = None
    guides: Mapping[int, Guide] = dataclasses.field(default_factory=dict)
    _memory: Memo[tuple, Any] = dataclasses.field(
        default_factory=lambda: Memo(REMEMBERED), repr=False
    )
    """Outlives a change of settings or guides, so that only what it affects is computed again."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.image.shape

    @property
    def model_in_use(self) -> HippocampusModel:
        return model_or_shipped(self.model)

    @property
    def guided(self) -> bool:
        """Whether the guides hold work of the user's, beyond the choice of a stage."""
        return any(dataclasses.replace(g, stage=None) != Guide() for g in self.guides.values())

    def with_model(self, model: HippocampusModel | None) -> SectionMethod:
        return dataclasses.replace(self, model=model)

    def with_image(self, image: Image) -> SectionMethod:
        return SectionMethod(image, self.settings, self.model, self.guides)

    def with_settings(self, settings: HippocampusSettings) -> SectionMethod:
        return dataclasses.replace(self, settings=settings)

    def with_guide(self, z: int, guide: Guide) -> SectionMethod:
        guides = {at: one for at, one in {**self.guides, z: guide}.items() if one != Guide()}
        return dataclasses.replace(self, guides=guides)

    def guide(self, z: int) -> Guide:
        return self.guides.get(z, Guide())

    def pixel_size(self, z: int) -> float | None:
        return self.settings.pixel_size or self.image.pixel_sizes[z]

    def known_outcome(self, z: int) -> Outcome | None:
        """The outcome, if it has been computed."""
        return self._memory.peek(self._key(z))

    def outcome(
        self, z: int, progress: Progress | None = None, pixels: np.ndarray | None = None
    ) -> Outcome:
        """`pixels` spares a second reading of the section."""
        return self._memory.get(self._key(z), lambda: self._compute(z, progress, pixels))

    def segment(self, z: int) -> PlaneLabels:
        outcome = self.outcome(z)
        labels, details = outcome.labels, outcome.details()
        if labels.shape == self.shape[-2:]:
            return PlaneLabels(labels, Runs.full(labels.shape, np.True_), details=details)
        padding = [(0, int(extra)) for extra in np.subtract(self.shape[-2:], labels.shape)]
        field = np.pad(np.ones(labels.shape, bool), padding)
        return PlaneLabels(
            Runs.encode(np.pad(labels.decode(), padding)), Runs.encode(field), details=details
        )

    def train(self, store: LabelStore, progress: Progress) -> Training[HippocampusModel]:
        from .training import train_hippocampus

        reviewed = {z: store.plane(z) for z in store.corrections if store.reviewed(z)}
        if not reviewed:
            raise NucsegError("Correct a few sections and mark them as reviewed first.")
        images = [self.image.section(z) for z in reviewed]
        labels = (
            unpadded(plane.labels.decode(), image)
            for plane, image in zip(reviewed.values(), images, strict=True)
        )
        sections = [
            Image.from_array(
                image, channel_axis=-1 if image.ndim == 3 else None, pixel_size=self.pixel_size(z)
            )
            for z, image in zip(reviewed, images, strict=True)
        ]
        return train_hippocampus(sections, labels, self.settings, self.model, progress=progress)

    def stored_settings(self) -> dict[str, Any]:
        guides = {str(z): guide.to_dict() for z, guide in self.guides.items()}
        values = self.settings.to_dict()
        usual = HippocampusSettings().to_dict()
        series = {name: value for name in OF_TABLES if (value := values.pop(name)) != usual[name]}
        return values | {"guides": guides} | ({MEASURING: series} if series else {})

    @classmethod
    def from_stored(
        cls, image: Image, settings: Mapping[str, Any], model: HippocampusModel | None
    ) -> SectionMethod:
        values = dict(settings)
        values |= values.pop(MEASURING, {})
        guides = {int(z): Guide.from_dict(guide) for z, guide in values.pop("guides").items()}
        return cls(image, HippocampusSettings.from_dict(values), model, guides)

    def _key(self, z: int) -> tuple:
        return z, self.settings.for_labels, self.model, self.guide(z).for_labels

    def _compute(self, z: int, progress: Progress | None, pixels: np.ndarray | None) -> Outcome:
        guide, settings = (
            self.guide(z),
            self.settings.for_labels.replace(pixel_size=self.pixel_size(z)),
        )
        if guide.plane and (settings.method != "paper" or guide.plane == "sagittal"):
            settings = settings.replace(plane=guide.plane)
        section = Section.from_image(
            self.image.section(z) if pixels is None else pixels, settings.cells
        )

        def fit() -> list[Localization | str | None]:
            """Or the refusal, which takes longer than any fit, and is asked for again and again."""
            where: dict[str, Any] = {"slice_number": guide.slice_number, "region": guide.region}
            try:
                return [localize(section, settings, self.model, progress=progress, **where)]
            except SeveralSectionsError as error:
                return [str(error)]

        of_fit = settings.replace(expand=True, min_confidence=0), self.model
        place = (
            guide.accepted
            or self._memory.get((z, *of_fit, guide.slice_number, guide.region), fit)[0]
        )
        if isinstance(place, str):
            raise SeveralSectionsError(place)
        found = bool(guide.accepted or (place and place.confidence >= settings.min_confidence))
        stage = guide.stage or ("expand" if settings.expand else "segment")
        labels = Runs.full(section.shape, np.uint8(0))
        if found and place.lines and stage != "localize":
            layers = segment_layers(section, place, settings, self.model, expand=stage == "expand")
            labels = Runs.encode(layers)
        return Outcome(labels, place, found, place.dark_cells if found else section.dark_cells)


def unpadded(labels: np.ndarray, section: np.ndarray) -> np.ndarray:
    """The part of a plane of the stack that lies on its section."""
    return labels[: section.shape[0], : section.shape[1]]
