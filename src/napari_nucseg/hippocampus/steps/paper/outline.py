"""The paper's stages 3 to 5 together: Otsu's threshold in windows, and expansion by the forest."""

import numpy as np

from ..place import Localization
from ..section import Section
from .expansion import expand_windows
from .forest import Forest
from .texture import grey_levels, texture_features
from .thresholding import otsu_segmenter, segment_windows


class PaperOutline:
    """The layers on the working grid."""

    def __init__(self, section: Section, place: Localization, forest: Forest, seed: int) -> None:
        self.grid = place.working_grid(section)
        self.lines = [line.transformed(self.grid.from_image) for line in place.lines]
        self.grey, self._forest, self._seed = (
            section.sample(self.grid, place.dark_cells),
            forest,
            seed,
        )
        self._levels = grey_levels(self.grey)
        self.segmenter = otsu_segmenter(self.grey)

    def segmented(self) -> np.ndarray:
        """Within the windows round the points."""
        return segment_windows(self.lines, self.grid.shape, self.segmenter)

    def expanded(self, labels: np.ndarray | None = None) -> np.ndarray:
        """And as far beyond the windows, or beyond `labels`, as the forest accepts."""
        return expand_windows(
            self.segmented() if labels is None else labels,
            self.lines,
            self.segmenter,
            lambda layer, points: self.votes(layer, points) > 0.5,
            np.random.default_rng(self._seed),
        )

    def votes(self, layer: int, points: np.ndarray) -> np.ndarray:
        """The share of trees that take each of (N, 2) pixels for hippocampus."""
        return self._forest.probability(texture_features(self._levels, points))
