"""Whether what was found on a plane can be taken for its nuclei at all."""

import math
from collections.abc import Callable

import numpy as np

from ..measure.flags import NO_NUCLEI, WRONG_POLARITY, WRONG_SIZE
from .model import shipped_network
from .settings import NucleiSettings
from .sizing import HOPELESS, PLAIN, best_guess, evidence, scouted
from .steps.intensity import clean_plane
from .steps.scout import scout

WRONG_BY = 2.0
"""A nucleus size that is further off than this factor gives chromatin or clumps."""


def doubt(picture: np.ndarray, settings: NucleiSettings, scores: Callable[[], np.ndarray]) -> str:
    """A flag for a plane on which objects were found with these complete settings, or "".

    `scores` gives the ANN's score for each candidate, should the scout alone not be sure.
    """
    plane, size = clean_plane(picture), settings.nucleus_pixels
    (near,) = scout(plane, shipped_network("scout"), settings.pixel_aspect, size)
    if near.dark == settings.dark_nuclei and (
        near.certainty >= 2 * PLAIN or evidence(near.certainty, scores()) >= PLAIN
    ):
        return ""
    unsized = NucleiSettings(pixel_aspect=settings.pixel_aspect, full_scale=settings.full_scale)
    guess = best_guess([scouted(plane, unsized)], unsized)
    if guess is None:
        return NO_NUCLEI
    if guess.dark != settings.dark_nuclei:
        return WRONG_POLARITY
    if abs(math.log(guess.diameter / size)) > math.log(WRONG_BY):
        return WRONG_SIZE
    # The trial sees only the likeliest places, and most pictures have a few that look like nuclei.
    own = evidence(near.certainty, scores())
    return NO_NUCLEI if own < HOPELESS and guess.evidence < min(2 * PLAIN, -own) else ""
