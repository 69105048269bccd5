"""The network that finds the hippocampus, with its examples and its loss. Needs torch."""

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from napari_nucseg.hippocampus.steps.adaptive.contrast import local_contrast
from napari_nucseg.hippocampus.steps.adaptive.finder import (
    ANSWERS,
    CELL,
    FIELDS,
    ORIGIN,
    PIXEL,
    PLACE,
    REACHES,
    SCALE,
)
from napari_nucseg.hippocampus.steps.adaptive.finder import PLANES as OF_PLANES
from napari_nucseg.hippocampus.steps.cuts import MIDLINE, PLANES, VOXEL

from ..network import layer
from .mishaps import photographed
from .patch import Cutter
from .photographs import Album, other_micrographs
from .rendering import rendered

NAME = "finder"
SIDE = 160
_IN_RANGE, _OUT_OF_RANGE = 0.42, (0.75, 1.6)
"""How far off the scale may be, as a logarithm: where layers are found, and where none are."""


class Finder(nn.Module):
    """A U-Net that sees about 4 mm: the layers at each pixel, and where each cell of 8×8 lies."""

    inputs = len(REACHES)

    def __init__(self) -> None:
        super().__init__()
        self.down2 = nn.Sequential(nn.PixelUnshuffle(2), layer(4 * self.inputs, 32))
        self.down4 = nn.Sequential(layer(32, 48, 2, 2), layer(48, 48))
        self.down8 = nn.Sequential(layer(48, 96, 2, 2), layer(96, 96))
        self.deep8 = layer(96, 96)
        self.down16 = layer(96, 128, 2, 2)
        self.deep16 = nn.ModuleList(
            nn.Sequential(layer(128, 128), layer(128, 128)) for _ in range(2)
        )
        self.up8, self.mix8 = layer(128, 96, 1), layer(96, 96)
        self.up4, self.mix4 = layer(96, 48, 1), layer(48, 48)
        self.up2, self.mix2 = layer(48, 32, 1), layer(32, 16)
        self.head = nn.Conv2d(16, 16, 3, padding=1)
        self.beside = layer(96, 96, 1)
        self.head_of_cells = nn.Conv2d(96, 16, 1)

    def logits(self, picture: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        half = self.down2(picture)
        quarter = self.down4(half)
        eighth = self.down8(quarter)
        eighth = eighth + self.deep8(eighth)
        deepest = self.down16(eighth)
        for block in self.deep16:
            deepest = deepest + block(deepest)
        eighth = self.mix8(eighth + _doubled(self.up8(deepest)))
        quarter = self.mix4(quarter + _doubled(self.up4(eighth)))
        half = self.mix2(half + _doubled(self.up2(quarter)))
        return self.head(half)[:, :8], self.head_of_cells(self.beside(eighth))[:, :ANSWERS]

    def forward(self, picture: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        layers, cells = self.logits(picture)
        return functional.pixel_shuffle(torch.sigmoid(layers), 2), cells


def _doubled(features: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def example(album: Album | None, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Contrasts; sp, sg and their weight; and for each cell ten answers, NaN where not known.

    The answers are the three CA fields, the three planes, the logarithm of the pixel's size over
    `PIXEL`, and the place in the atlas. Without an album, no real section is used.
    """
    kind = random.choice(4, p=(0.42, 0.39, 0.16, 0.03) if album else (0.95, 0, 0, 0.05))
    astray = kind < 2 and random.random() < 0.13
    if astray:
        off = random.uniform(*_OUT_OF_RANGE) * random.choice([-1, 1])
    else:
        off = random.uniform(-_IN_RANGE, _IN_RANGE) if kind < 2 else random.uniform(-1.1, 1.3)
    cutter = Cutter(random, SIDE, PIXEL * float(np.exp(off)))
    if kind == 0:
        patch = rendered(cutter, on_layers=0.75)
    elif kind == 1:
        patch = album.pick(album.labelled, random).patch(cutter, on_layers=0.8)
    elif kind == 2:
        patch = album.pick(album.negative, random).patch(cutter, 0)
    else:
        patch = other_micrographs()[random.integers(len(other_micrographs()))].patch(cutter, 0)
    grey = photographed(cutter, patch, coarsest=85)
    if inverted := cutter.chance(0.1 if kind < 2 else 0.25):
        grey = 1 - grey
    if astray or inverted:
        patch.layers[:] = 0

    answers = np.full((SIDE // CELL, SIDE // CELL, ANSWERS), np.nan, np.float32)
    if patch.fields is not None:
        shares = _cells(np.dstack([patch.layers[..., 0] * (patch.fields == i) for i in (1, 2, 3)]))
        total = shares.sum(axis=-1, keepdims=True)
        np.divide(shares, total, out=answers[..., FIELDS], where=total > 0.02)
    answers[..., SCALE] = off
    if patch.plane:
        answers[..., OF_PLANES] = np.array(PLANES) == patch.plane
        place = VOXEL * _cells(patch.place)
        place[..., 2] = np.abs(place[..., 2] - MIDLINE)
        answers[..., PLACE] = (place - ORIGIN) / 1000
    answers[_cells(patch.layers).sum(axis=-1) < 0.02] = np.nan
    truth = np.dstack([patch.layers, patch.known])
    return local_contrast(grey, REACHES, patch.inside), *(
        np.ascontiguousarray(one.transpose(2, 0, 1)) for one in (truth, answers)
    )


def _cells(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (SIDE // CELL,) * 2, interpolation=cv2.INTER_AREA)


def layer_loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Cross-entropy and Dice. `logits` has the four pixels of each 2×2 block as channels."""
    logits = functional.pixel_shuffle(logits.float(), 2)
    layers, known = truth[:, :2], truth[:, 2:]
    entropy = functional.binary_cross_entropy_with_logits(logits, layers, known)
    found, layers = torch.sigmoid(logits) * known, layers * known
    both, each = ((found * layers).sum((0, 2, 3)), (found**2 + layers**2).sum((0, 2, 3)))
    return 10 * entropy + (1 - 2 * both / (each + 1)).mean()


def loss(
    logits: tuple[torch.Tensor, torch.Tensor], truth: torch.Tensor, answers: torch.Tensor
) -> torch.Tensor:
    cells, known, answers = logits[1].float(), ~answers.isnan(), answers.nan_to_num()
    errors = torch.cat(
        [
            -answers[:, FIELDS] * cells[:, FIELDS].log_softmax(dim=1),
            -answers[:, OF_PLANES] * cells[:, OF_PLANES].log_softmax(dim=1),
            (cells[:, SCALE:] - answers[:, SCALE:]).abs(),
        ],
        dim=1,
    )
    means = (errors * known).sum((0, 2, 3)) / known.sum((0, 2, 3)).clamp(min=50)
    weights = torch.tensor([0.2] * 3 + [0.12] * 3 + [1.0] + [0.2, 0.08, 0.08])
    return layer_loss(logits[0], truth) + means @ weights
