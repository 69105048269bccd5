"""Grow the paper's random forest from labelled sections."""

import dataclasses
from collections.abc import Iterable

import cv2
import numpy as np

from ..errors import NucsegError
from ..models.training import Training
from .labelled import NO_SURROUNDINGS, LabelledSection
from .model import HippocampusModel
from .steps.paper.forest import Forest
from .steps.paper.texture import grey_levels, texture_features
from .steps.section import WORKING_PIXEL

POINTS = 100
"""Inside the layers, and as many outside, from each section."""


def grow_forest(
    sections: Iterable[LabelledSection], model: HippocampusModel, seed: int
) -> Training[HippocampusModel]:
    """From the model's own samples and new ones. The scores are the forest's accuracy."""
    random = np.random.default_rng(seed)
    samples = [sample_section(section, random, 3 * POINTS) for section in sections]
    features, inside = (np.concatenate(column) for column in zip(*samples, strict=True))
    if len(samples) > 1:
        tested = np.repeat(np.arange(len(samples)), 6 * POINTS) % 3 == 1
        held_out = f"{tested.sum() // (6 * POINTS)} of {len(samples)} sections"
    else:
        # The points of each class are in order from top to bottom, so few windows overlap.
        tested = np.arange(len(inside)) % (3 * POINTS) >= 2 * POINTS
        held_out = "the lowest third of the section's points"

    def grown(rows: np.ndarray) -> HippocampusModel:
        pooled = np.r_[model.features, features[rows]], np.r_[model.inside, inside[rows]]
        forest = Forest.train(*pooled, seed)
        return dataclasses.replace(model, forest=forest, features=pooled[0], inside=pooled[1])

    before, after = (
        float(np.mean((one.forest.probability(features[tested]) > 0.5) == inside[tested]))
        for one in (model, grown(~tested))
    )
    return Training(grown(np.ones_like(tested)), before, after, held_out)


def sample_section(
    labelled: LabelledSection,
    random: np.random.Generator,
    count: int = POINTS,
    near_share: float = 0.5,
) -> tuple[np.ndarray, np.ndarray]:
    """Texture features at `count` points in the layers and `count` outside, and which is which.

    `near_share` of those outside lie within 130 µm of a layer, where expansion has to decide.
    """
    section, place = labelled.section, labelled.place
    grid = place.working_grid(section)
    layers, uncertain = labelled.on(grid)
    inside = layers > 0
    distance = cv2.distanceTransform((~inside).view(np.uint8), cv2.DIST_L2, 3) * WORKING_PIXEL
    # Labels are good to a few pixels, so the very edge counts as neither.
    outside = ~uncertain & (distance > 15)
    near = round(count * near_share)
    groups = ([(inside, count)], [(outside & (distance < 130), near), (outside, count - near)])
    if not all(mask.any() for group in groups for mask, _ in group):
        raise NucsegError(NO_SURROUNDINGS)
    points = []
    for group in groups:
        picks = [random.choice(np.flatnonzero(mask), size) for mask, size in group]
        points.append(np.c_[np.unravel_index(np.sort(np.concatenate(picks)), grid.shape)])
    levels = grey_levels(section.sample(grid, place.dark_cells))
    features = texture_features(levels, np.concatenate(points))
    return features, np.arange(2 * count) < count
