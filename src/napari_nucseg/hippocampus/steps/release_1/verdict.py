"""Its confidence, and its refusal of coronal sections and of epithelia."""

import dataclasses
import math

import cv2
import numpy as np

from ..lines import points_of
from ..paper.fitting import Attempt
from ..paper.registration import has_outline, overview
from ..paper.search import View, distinct_slices
from ..place import Localization
from ..section import Region, Section
from .evidence import Likelihood

_TWIN = 0.45
_SURFACE = 250
"""µm. The cortex over the hippocampus is thicker than this."""


def judged(best: Attempt, seed: int, in_region: bool) -> Localization | None:
    """`in_region` says that the user chose where to look."""
    section, fitted = best.section, best.dorsal.lines
    judge = Likelihood(section.sample(best.grid))
    confidence = judge.score(fitted, judge.settle(fitted), not best.outlined)
    confidence = math.sqrt(confidence) if best.outlined else confidence
    place = dataclasses.replace(best.localization(in_region), confidence=confidence)
    if in_region or not confidence:
        return place
    dorsal = points_of(line.transformed(best.grid.to_image) for line in fitted)
    if not best.outlined and _share_at_surface(section, dorsal, _SURFACE / place.pixel_size) > 0.3:
        return None
    for view in _views_of_twin(best.view, dorsal, section.shape):
        twin = Attempt(section, view, seed, Likelihood)
        if twin.evidence.strength and twin.fit() >= _TWIN:
            return None
    return place


def _share_at_surface(section: Section, points: np.ndarray, depth: float) -> float:
    """The share of points within `depth` pixels of the surface of a lone, rounded specimen.

    A band of cells there is an epithelium, as of an embryo: the hippocampus lies under the cortex.
    """
    grid, tissue = overview(section)
    if not has_outline(tissue):
        return 0
    # Bright layers on a black ground are their own outline, but no rounded one.
    if tissue.sum() < 0.9 * cv2.contourArea(cv2.convexHull(cv2.findNonZero(tissue.view(np.uint8)))):
        return 0
    below = cv2.distanceTransform(tissue.view(np.uint8), cv2.DIST_L2, 3) * grid.to_image[0, 0]
    on_grid = (np.c_[points, np.ones(len(points))] @ grid.from_image.T)[:, :2]
    rows, columns = np.rint(on_grid).clip(0, np.subtract(grid.shape, 1)).astype(int).T
    return float(np.mean(below[rows, columns] < depth))


def _views_of_twin(view: View, points: np.ndarray, shape: tuple[int, int]) -> list[View]:
    """Where the mirror image of the model at `points` would be, were the section coronal."""
    (top, left), (bottom, right) = points.min(axis=0), points.max(axis=0)
    width = right - left
    sides = (left - 2 * width, left + width / 8), (right - width / 8, right + 2 * width)
    # The height allows for a tilt of 20°.
    corners = (np.array([(top - 0.7 * width, a), (bottom + 0.7 * width, b)]) for a, b in sides)
    regions = (Region.around(pair, 0, shape) for pair in corners)
    return [
        View(region, view.pixel_size, not view.mirrored, distinct_slices())
        for region in regions
        if region.shape[1] > 0.6 * width
    ]
