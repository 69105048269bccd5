"""Labels for the sections that come with none, made by the networks of the folds.

They are model-labelled. Only the shipped finder learns from them, so they enter no score.
"""

import cv2
import numpy as np

from napari_nucseg.hippocampus import (
    HippocampusModel,
    HippocampusSettings,
    Section,
    localize,
    segment_layers,
)
from napari_nucseg.hippocampus.steps.adaptive import finder
from napari_nucseg.hippocampus.steps.landmarks import UNSEEN
from napari_nucseg.hippocampus.steps.section import resize

from .sections import UNCERTAIN, RealSection

_LEAST_CONFIDENCE = 0.7
_WRONG = ("brainmaps_256", "sebre_panel1", "sebre_panel2")
"""Their overlays show a false layer, or lack a true one."""


def self_labelled(real: RealSection, model: HippocampusModel) -> np.ndarray | None:
    """Uncertain wherever the network wavers, or the atlas has a layer that was not seen."""
    settings = HippocampusSettings(cells="dark" if real.dark_cells else "bright", plane=real.plane)
    section = Section.from_image(real.image(), settings.cells)
    place = localize(section, settings, model)
    if real.name in _WRONG or not place or place.confidence < _LEAST_CONFIDENCE:
        return None
    labels = segment_layers(section, place, model=model, expand=True)
    doubted = np.zeros_like(labels)
    reach = max(1, round(300 / place.pixel_size))
    for y, x in place.landmarks.points[place.landmarks.courses == UNSEEN].astype(int).tolist():
        cv2.circle(doubted, (x, y), reach, 1, cv2.FILLED)
    sighting = finder.look(
        section, place.region, place.pixel_size, place.dark_cells, model.networks.finder
    )
    region = sighting.grid.region
    doubted[region.slices] |= resize(sighting.layers.max(axis=0), region.shape) > 0.3
    away = cv2.distanceTransform((labels == 0).view(np.uint8), cv2.DIST_L2, 3) * place.pixel_size
    return np.where((doubted > 0) & (away > 40), UNCERTAIN, labels)
