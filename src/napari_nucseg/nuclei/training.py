"""Adapt a method to labelled planes."""

import numpy as np

from .model import NucleiModel
from .pipeline import segment_plane
from .settings import NucleiSettings


def candidate_examples(
    image: np.ndarray, labels: np.ndarray, settings: NucleiSettings, model: NucleiModel
) -> tuple[np.ndarray, np.ndarray]:
    """The features of a plane's candidates, and whether each is a nucleus by `labels`."""
    found = segment_plane(image, settings, model)
    overlap = np.bincount(found.candidates[labels > 0], minlength=len(found.scores))[1:]
    return found.search.features, overlap > 0
