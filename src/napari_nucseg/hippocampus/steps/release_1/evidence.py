"""The network's likelihood as what the models are fitted to, and as the judge of their fit."""

import cv2
import numpy as np

from ..lines import LAYER_NAMES, Line, centre_lines, draw_paths
from ..paper.deformable import PIXEL
from ..paper.fitting import Contrast, mean_of
from ..place import ramp
from .likelihood import layer_likelihood
from .snapping import LEVEL, snap

_MM = 1000 / PIXEL


class Likelihood(Contrast):
    def __init__(self, grey: np.ndarray) -> None:
        self._likelihood, self._shape = layer_likelihood(grey), grey.shape
        self.maps = self._likelihood[:, np.newaxis]
        sure = np.count_nonzero(self._likelihood > 0.7)
        self.strength = float(sure**2 / self._likelihood.sum()) if sure > 100 else 0.0

    def settle(self, fitted: list[Line]) -> list[Line]:
        return snap(fitted, self._likelihood)

    def score(self, fitted: list[Line], settled: list[Line], both_layers: bool) -> float:
        """High if the network is sure, and it and the model account for each other."""
        sureness, support, lengths = self._agreement(fitted, settled)
        covered = draw_paths(settled, self._shape, 24) > 0
        around = draw_paths(fitted, self._shape, 100) > 0
        explained = self._likelihood[:, covered].sum() / (self._likelihood[:, around].sum() + 1)
        return (
            ramp(sureness, 0.82, 0.96)
            * ramp(support, 0.3, 0.88)
            * ramp(explained, 0.4, 0.8)
            * ramp(sum(lengths), 0.8, 2.5)
            * (ramp(min(lengths), 0.2, 0.65) if both_layers else 1)
        )

    def confirms(self, fitted: list[Line], settled: list[Line]) -> bool:
        sureness, support, lengths = self._agreement(fitted, settled)
        return sureness > 0.75 and support > 0.4 and sum(lengths) > 0.35

    def strays(self, settled: list[Line]) -> list[Line]:
        reached, close = (draw_paths(settled, self._shape, width) > 0 for width in (4, 90))
        labels = np.zeros(self._shape, np.uint8)
        for layer, likelihood in enumerate(self._likelihood, start=1):
            count, pieces = cv2.connectedComponents((likelihood > LEVEL).view(np.uint8))
            area, total, touching, nearby = (
                np.bincount(pieces.ravel(), weights.ravel(), count)
                for weights in (np.ones_like(close), likelihood, reached, close)
            )
            stray = (area >= 120) & (total > 0.8 * area) & (touching == 0) & (nearby > 0)
            labels[stray[pieces]] = layer
        return [line.spaced(4) for line in centre_lines(labels, 1)]

    def _agreement(
        self, fitted: list[Line], settled: list[Line]
    ) -> tuple[float, float, list[float]]:
        """The mean likelihood on the layers, the model's share on them, and their lengths in mm."""
        by_layer = [
            self.along([line for line in settled if line.layer == layer]) for layer in LAYER_NAMES
        ]
        on_layer = [values[values > LEVEL] for values in by_layer]
        both = np.concatenate(on_layer)
        support = len(both) / max(1, len(self.along(fitted)))
        return mean_of(both), support, [len(values) / _MM for values in on_layer]
