"""Beyond the paper: a network that finds the layers' edges near a rough guess at them."""

import cv2
import numpy as np

from ....models.network import session
from ..section import resize
from .contrast import local_contrast, padded, turns, unpadded

PIXEL = 10.5
"""µm."""
REACHES = (10, 40)
"""Of the contrasts that it is given, in its pixels."""


def outlined(grey: np.ndarray, guess: np.ndarray, network: bytes, views: int) -> np.ndarray:
    """The probabilities of sp and of sg, as a (2, Y, X) array.

    Parameters
    ----------
    grey : (Y, X) array
        With dark cells, and pixels of about `PIXEL`.
    guess : (2, Y', X') array
        The same from the finder or from a user's points, for the same region at any resolution.
    views
        How many ways the image is turned and mirrored. The results are averaged.
    """
    guess = np.stack([cv2.GaussianBlur(resize(one, grey.shape), (0, 0), 0.8) for one in guess])
    inputs = np.concatenate([local_contrast(grey, REACHES), guess.clip(0, 1)])
    likelihood = np.zeros_like(guess)
    ready = session(network, keep_memory=False)
    # Far from the guess it finds nothing, and most of a whole section is far.
    for box in _boxes(guess.max(axis=0) > 0.1):
        part = inputs[:, *box]
        runs = (
            back(ready.run(None, {"picture": turned[np.newaxis]})[0][0])
            for turned, back in turns(padded(part), range(views))
        )
        found = unpadded(np.mean(list(runs), axis=0), part.shape[1:])
        np.maximum(likelihood[:, *box], found, out=likelihood[:, *box])
    return likelihood


def _boxes(mask: np.ndarray) -> list[tuple[slice, slice]]:
    near = cv2.dilate(mask.view(np.uint8), np.ones((49, 49), np.uint8))
    stats = cv2.connectedComponentsWithStats(near)[2]
    return [
        np.s_[top : top + rows, left : left + columns] for left, top, columns, rows, _ in stats[1:]
    ]
