"""What the networks that outline nuclei learn: a view in, the core and outline maps out."""

import dataclasses

import cv2
import numpy as np
import torch
from torch.nn import functional

from napari_nucseg.nuclei.learning.targets import FINE, target_maps
from napari_nucseg.nuclei.settings import WORKING_DIAMETER
from napari_nucseg.nuclei.steps.network_inputs import network_inputs

from .library import Library
from .scene import Scene, spread

OBSERVERS = (0.7, 0.15, 0.15)
"""The gold standard leads; the other two soften it where people disagree."""


@dataclasses.dataclass(frozen=True)
class Outlines:
    channels: int
    diameter: float
    """The size of nucleus that the network is made for, in pixels."""

    def view(self, library: Library, side: int) -> Scene:
        """Sizes vary widely, so that a wrong nucleus size hardly moves an outline."""
        name, scene = library.pick()
        diameter = self.diameter * float(spread(library.rng, 0.2).clip(0.6, 1.6))
        if scene.diameter == self.diameter == WORKING_DIAMETER and library.rng.random() < 0.35:
            diameter = self.diameter
        return library.changed(name, scene.view(diameter, side, library.rng))

    def example(self, library: Library) -> tuple[np.ndarray, np.ndarray]:
        view = self.view(library, 128)
        return inputs_of(view, view.dark, self.channels), targets_of(view)

    @staticmethod
    def loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        truth = functional.pixel_unshuffle(truth, 2)
        return functional.binary_cross_entropy_with_logits(logits, truth[:, :8], truth[:, 8:])


def inputs_of(view: Scene, dark: bool, channels: int) -> np.ndarray:
    picture = cv2.copyTo(255 - view.picture if dark else view.picture, view.field.view(np.uint8))
    return network_inputs(picture, view.field, channels, inverted=dark)


def targets_of(view: Scene) -> np.ndarray:
    """Core, outline, and the weight of each in the loss.

    Far from any nucleus the outline hardly counts. The network then draws a doubtful nucleus at
    its full size, and leaves the doubt to the core map.
    """
    shares = OBSERVERS if view.others else (1.0,)
    total = sum(
        share * _opinion(labels)
        for share, labels in zip(shares, (view.labels, *view.others), strict=True)
    )
    total[1] /= total[3]
    return total * view.field


def _opinion(labels: np.ndarray) -> np.ndarray:
    core, inside = target_maps(labels)
    coarse = labels[::FINE, ::FINE]
    near = cv2.distanceTransform((coarse == 0).view(np.uint8), cv2.DIST_L2, 3) < 5
    # Where two nuclei meet, the core map alone keeps them apart.
    wide = np.ones((5, 5), np.uint8)
    seam = cv2.dilate(coarse, wide) > cv2.erode(coarse - np.uint16(1), wide).astype(int) + 1
    return np.array([core, inside, 1 + 1.5 * seam, np.where(near, 1, 0.08)], np.float32)
