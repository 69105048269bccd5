"""The network that outlines the layers near a rough guess, with its examples. Needs torch."""

import cv2
import numpy as np

from napari_nucseg.hippocampus.steps.adaptive.contrast import local_contrast
from napari_nucseg.hippocampus.steps.adaptive.outliner import PIXEL, REACHES

from ..network import Network
from .finding import layer_loss as loss
from .mishaps import photographed
from .patch import Cutter, Patch
from .photographs import Album
from .rendering import rendered

__all__ = ["NAME", "example", "loss", "outliner"]

NAME = "outliner"
SIDE = 96


def outliner() -> Network:
    return Network(len(REACHES) + 2, 2, (32, 48, 64), fine=True)


def example(album: Album | None, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Contrasts and a guess at the layers; and sp, sg and their weight."""
    cutter = Cutter(random, SIDE, PIXEL * float(np.exp(random.uniform(-0.3, 0.3))))
    if album is None or cutter.chance(0.25):
        patch = rendered(cutter, on_layers=1)
    else:
        photograph = album.pick(album.labelled, random)
        while random.random() >= photograph.exactness:
            photograph = album.pick(album.labelled, random)
        patch = photograph.patch(cutter, on_layers=1)
    guess = _guess(cutter, patch)
    grey = photographed(cutter, patch, coarsest=40)
    inputs = np.concatenate([local_contrast(grey, REACHES, patch.inside), guess * patch.inside])
    return inputs, np.stack([*cv2.split(patch.layers), patch.known])


def _guess(cutter: Cutter, patch: Patch) -> np.ndarray:
    """As the finder or a user's points give it: beside the layer, too wide or thin, or fading."""
    guesses = []
    for layer in cv2.split(patch.layers):
        shift = np.dstack([cutter.noise(500), cutter.noise(500)]) * cutter.between(3, 24)
        where = cutter.grid() + shift / cutter.pixel
        soft = cutter.blurred(layer, cutter.between(15, 45))
        soft = cv2.remap(soft, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        crest = np.maximum(cutter.blurred(cv2.dilate(soft, np.ones((9, 9))), 25), 0.3)
        edge = np.clip(cutter.between(0.35, 0.8) + 0.08 * cutter.noise(400), 0.2, 0.9)
        guess = np.clip((soft / crest - edge) * cutter.between(2, 6) + 0.5, 0, 1) * (soft > 0.03)
        if cutter.chance(0.08):
            x, y, *axes = map(int, cutter.random.integers(10, SIDE, 4))
            arc = (x, y), axes, cutter.between(0, 360), 0, 80, cutter.between(0.3, 0.8), 5
            guess = np.maximum(guess, cv2.ellipse(np.zeros_like(guess), *arc))
        fading = np.clip(cutter.between(0.8, 1.8) + 0.3 * cutter.noise(500), 0.15, 1)
        guesses.append(cutter.blurred(guess * fading, 11))
    return np.stack(guesses)
