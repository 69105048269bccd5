"""A quick network learns to draw the maps of a larger one, which has learned from the labels."""

import dataclasses
from pathlib import Path

import numpy as np

from napari_nucseg.files.models import load_model
from napari_nucseg.nuclei.model import NucleiModel

from .library import Library
from .outlines import Outlines, inputs_of, targets_of
from .scene import between

CLIPPED_VIEWS = 0.35


@dataclasses.dataclass(frozen=True)
class Pupil(Outlines):
    teacher: NucleiModel

    @classmethod
    def of(cls, path: Path) -> Pupil:
        teacher = load_model(path)
        return cls(teacher.channels, teacher.diameter, teacher)

    def example(self, library: Library) -> tuple[np.ndarray, np.ndarray]:
        """The teacher also reads the view upside down: the mean is surer than either reading.

        Some views are clipped for the pupil alone, since the teacher draws clipped nuclei larger.
        """
        view, rng = self.view(library, 128), library.rng
        inputs, targets = inputs_of(view, view.dark, self.channels), targets_of(view)
        turned = self.teacher.maps(np.ascontiguousarray(inputs[:, ::-1, ::-1]))[:, ::-1, ::-1]
        targets[:2] = (self.teacher.maps(inputs) + turned) / 2
        if not view.dark and view.field.any() and rng.random() < CLIPPED_VIEWS:
            top = np.percentile(view.picture[view.field], 100 - between(rng, 1, 12))
            inputs = inputs_of(view.but(picture=view.picture.clip(None, top)), False, self.channels)
        return inputs, targets
