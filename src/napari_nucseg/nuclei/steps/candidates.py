"""Steps 4 to 6: seeds in the time matrix, their growth pulse by pulse, and the shape limits."""

import cv2
import numpy as np

from ...measure.shapes import Shapes, run_shapes
from ..settings import NucleiSettings
from .components import connected_runs, fill_holes, marked, only, paint, select
from .growth import grown_apart


def find_candidates(
    times: np.ndarray, field: np.ndarray, settings: NucleiSettings, magnification: float = 1
) -> tuple[np.ndarray, int]:
    """The `row_runs` of the candidate nuclei, and their count. See `Window.over` for the rest."""

    def within_limits(shapes: Shapes) -> np.ndarray:
        area = shapes.area / magnification**2
        return (
            (settings.working("min_area") < area)
            & (area < settings.working("max_area"))
            & (shapes.eccentricity < settings.working("max_eccentricity"))
        )

    if settings.method == "paper":
        runs, count = seeds(times, unfired=int(times.max()))
        mask = grow_within_limits(paint(runs, np.ones(count, bool), times.shape), times, settings)
        return connected_runs(select(mask & field, within_limits, connectivity=4))
    runs, count = seeds(times, unfired=255)
    runs = grown_apart(runs, times)
    return only(runs, within_limits(run_shapes(runs, count)))


def seeds(times: np.ndarray, unfired: int) -> tuple[np.ndarray, int]:
    """The runs and count of the time matrix's regional minima. Silent pixels hold `unfired`."""
    # Less one, so that 0 comes last.
    levels, square = times - np.uint8(1), np.ones((3, 3), np.uint8)
    last = min(int(levels.max()), (unfired - 1) % 256)
    levels = cv2.threshold(levels, last, 0, cv2.THRESH_TRUNC, levels)[1]
    eroded = cv2.erode(levels, square)
    lowest = eroded == levels
    # The last level is a minimum only of a blank plane.
    lowest &= levels < last
    runs, count = connected_runs(lowest)
    # Neighbours that are both lowest have one level. Such a plateau is no minimum if it drains:
    # if a pixel of its level beside it has an earlier neighbour.
    others = np.negative(lowest.view(np.uint8), out=lowest.view(np.uint8))
    others |= levels
    draining = np.equal(cv2.erode(others, square, eroded), levels, out=lowest)
    return only(runs, ~marked(runs, count, draining))


def grow_within_limits(mask: np.ndarray, times: np.ndarray, settings: NucleiSettings) -> np.ndarray:
    """The paper's growth: each pulse joins the mask where the result stays small and round."""
    largest = settings.working("growth_area")
    for pulse in range(1, int(times.max()) + 1):
        grown = select(
            mask | (times == pulse),
            lambda s: (s.area < largest) & (s.eccentricity < settings.growth_eccentricity),
        )
        mask = mask | fill_holes(grown)
    return mask
