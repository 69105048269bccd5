"""Its outlines: from the likelihood, in place of Otsu's threshold."""

import numpy as np

from ..adaptive.outline import tidied
from ..adaptive.recognition import labels_of
from ..lines import Line, draw_bands
from ..paper.deformable import PIXEL
from ..paper.forest import Forest
from ..paper.outline import PaperOutline
from ..place import Localization
from ..section import WORKING_PIXEL, Section, resize
from .likelihood import layer_likelihood
from .snapping import sampled

LEVEL = 0.3
"""The likelihood at the outline. It is below a half since a missed pixel matters more."""
_ZOOMS = (0.9, 1.1, 1.3)
"""The network is asked at several scales, since that of the image is only estimated."""


class LikelihoodOutline(PaperOutline):
    def __init__(self, section: Section, place: Localization, forest: Forest, seed: int) -> None:
        super().__init__(section, place, forest, seed)
        shape = self.grid.shape
        total = np.zeros((2, *shape), np.float32)
        for zoom in _ZOOMS:
            small = tuple(max(1, round(n * zoom * WORKING_PIXEL / PIXEL)) for n in shape)
            total += [resize(one, shape) for one in layer_likelihood(resize(self.grey, small))]
        self._likelihood = likelihood = total / len(_ZOOMS)
        labels = labels_of(likelihood, LEVEL)
        bands = draw_bands(
            (part for line in self.lines for part in _faint(line, likelihood)), shape
        )
        outlined = tidied(np.where(labels, labels, bands), self.lines)
        self.segmenter = lambda layer, window: outlined[window.slices] == layer

    def segmented(self) -> np.ndarray:
        return tidied(super().segmented(), self.lines)

    def votes(self, layer: int, points: np.ndarray) -> np.ndarray:
        return (super().votes(layer, points) + self._likelihood[layer - 1, *points.T]) / 2


def _faint(line: Line, likelihood: np.ndarray) -> list[Line]:
    dense = line.spaced(2)
    (faint,) = np.nonzero(sampled(likelihood[line.layer - 1], dense.points) <= LEVEL)
    runs = np.split(faint, np.flatnonzero(np.diff(faint) > 1) + 1)
    return [dense[max(0, run[0] - 2) : run[-1] + 3] for run in runs if len(run) > 2]
