"""Step 7: the numbers by which the ANN judges a candidate."""

import numpy as np

from ...measure.rings import inside_intensities, ring_intensities
from ...measure.shapes import Shapes, solidity
from ..settings import PAPER_PIXEL_SIZE
from .stimulus import Maps

_SHARED = ("eccentricity", "extent", "solidity", "mean", "spread", "ring_mean", "ring_spread")
FEATURES = {
    "paper": ("area", *_SHARED),
    "adaptive": ("log_area", *_SHARED, "core_max", "core_mean", "outline_mean", "ring_outline"),
}


def object_features(shapes: Shapes, maps: Maps) -> np.ndarray:
    """A row for each object of the working grid, with the columns that `FEATURES` names."""
    form = shapes.eccentricity, shapes.extent, solidity(shapes)
    ring = ring_intensities(shapes, maps.image)
    if maps.core is None or maps.outline is None:
        columns = [shapes.area * PAPER_PIXEL_SIZE**2, *form]
        for part in (*inside_intensities(shapes, maps.image), ring):
            # The paper speaks of a standard deviation; its program takes a quarter of the range.
            columns += [part.mean, (part.max - part.min) / 4]
    else:
        inside, core, outline = inside_intensities(shapes, maps.image, maps.core, maps.outline)
        columns = [np.log1p(shapes.area), *form, inside.mean, inside.sd, ring.mean, ring.sd]
        columns += [core.max, core.mean, outline.mean]
        columns += [ring_intensities(shapes, maps.outline, scale=0.5).mean]
    features = np.array(columns).T
    return np.where(np.isnan(features), 0, features)
