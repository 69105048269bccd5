"""Outlines as lines, which stay thin at any zoom, as the pixels of a Labels layer cannot."""

from collections.abc import Sequence

import numpy as np
from napari.layers import Vectors
from skimage.measure import find_contours

from ....nuclei.review.outline import Outline
from ...images import geometry
from ...live.live_layer import LiveLayer
from ...live.napari_private import spare_thumbnail

ASKED, NEIGHBOUR = (1.0, 1.0, 0.0, 1.0), (0.0, 0.9, 1.0, 0.75)
WIDTH = 1.6
"""On the screen, in pixels."""


def traced(outline: Outline, z: int) -> list[np.ndarray]:
    """The closed lines around its pixels on one plane, as rows of y and x."""
    points = np.column_stack(outline.pixels(z))
    corner = points.min(axis=0) - 1
    mask = np.zeros(points.max(axis=0) - corner + 2, bool)
    mask[*(points - corner).T] = True
    return [line + corner for line in find_contours(mask, 0.5)]


class Marks:
    """A layer that shows what is asked about among the nuclei around it."""

    def __init__(self, live: LiveLayer) -> None:
        self.live, layers = live, live.viewer.layers
        self.layer = Vectors(
            ndim=live.layer.ndim,
            name="Review",
            vector_style="line",
            opacity=1,
            **geometry(live.layer),
        )
        spare_thumbnail(self.layer)
        live.companions.add(self.layer)
        layers.insert(layers.index(live.layer) + 1, self.layer)
        layers.selection.active = live.layer

    def draw(self, asked: Sequence[Outline], neighbours: Sequence[Outline]) -> None:
        lines = [
            (np.insert(line, 0, z, axis=1)[:, -self.layer.ndim :], colour)
            for outlines, colour in ((neighbours, NEIGHBOUR), (asked, ASKED))
            for outline in outlines
            for z in outline.runs
            for line in traced(outline, z)
        ]
        steps = [np.stack([line[:-1], np.diff(line, axis=0)], axis=1) for line, _ in lines]
        self.layer.data = np.concatenate([np.zeros((0, 2, self.layer.ndim)), *steps])
        if lines:
            colours = [colour for _, colour in lines]
            self.layer.edge_color = np.repeat(colours, list(map(len, steps)), axis=0)
        self.keep_thin()

    def keep_thin(self) -> None:
        width = WIDTH / (self.live.viewer.scene.camera.zoom * abs(self.layer.scale[-1]))
        if width != self.layer.edge_width:
            self.layer.edge_width = width

    def remove(self) -> None:
        layers = self.live.viewer.layers
        if self.layer in layers:
            chosen = layers.selection.active
            layers.remove(self.layer)
            if chosen in layers:
                layers.selection.active = chosen
