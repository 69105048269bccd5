"""A section with the user's labels, made ready for training."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import NucsegError
from .localization import localize
from .model import HippocampusModel
from .scores import UNCERTAIN, checked_labels
from .settings import HippocampusSettings
from .steps.adaptive.parts import SeveralSectionsError
from .steps.atlas_fit import lines_in_microns, pixel_size_of
from .steps.lines import points_of
from .steps.place import MARGIN, Localization
from .steps.section import Grid, Region, Section

NO_SURROUNDINGS = "A section for training must show tissue both in and beside its layers."


@dataclasses.dataclass(frozen=True, eq=False)
class LabelledSection:
    section: Section
    labels: np.ndarray
    place: Localization
    """The method's own if it finds one, so that training sees what use will see."""

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        labels: ArrayLike,
        settings: HippocampusSettings,
        model: HippocampusModel,
    ) -> Self:
        section = Section.from_image(image, settings.cells)
        labels = checked_labels(labels, section.shape)
        layers = np.where(labels == UNCERTAIN, 0, labels)
        if labels.all() and layers.any():
            raise NucsegError(NO_SURROUNDINGS)
        size = settings.pixel_size or pixel_size_of(layers)
        if not (lines := lines_in_microns(layers, section.whole, size)):
            raise NucsegError(
                "A section for training has no labelled layer: paint sp as 1, sg as 2."
            )
        try:
            place = localize(section, settings.replace(method="adaptive"), model)
        except SeveralSectionsError:  # The labels say which is meant.
            place = None
        if not place or place.confidence < settings.min_confidence:
            own = tuple(line.transformed(np.eye(3) / size) for line in lines)
            region = Region.around(points_of(own), MARGIN / size, section.shape)
            place = Localization(own, 0, 0, np.eye(3), region, size, False, section.dark_cells)
        return cls(section, labels, place)

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The layers, and what is uncertain."""
        uncertain = self.labels == UNCERTAIN
        return grid.take_labels(self.labels * ~uncertain), grid.take_labels(uncertain) > 0
