"""Stage 5: follow each layer beyond the model, by new windows that the forest accepts."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from ..lines import LAYER_NAMES, Line
from .thresholding import WindowSegmenter, window_at, window_masks

VOTERS = 9
"""Random points of a new piece that are classified."""
MAX_ROUNDS = 25
"""A round adds half a window, so a layer grows by about 3 mm at most."""
_SQUARE = np.ones((3, 3), np.uint8)

Classifier = Callable[[int, np.ndarray], np.ndarray]
"""From a layer and (N, 2) pixels to whether each is hippocampus."""


def expand_windows(
    labels: np.ndarray,
    lines: Iterable[Line],
    segmenter: WindowSegmenter,
    classifier: Classifier,
    random: np.random.Generator,
) -> np.ndarray:
    """A copy of `labels`, grown wherever it meets the edge of the windows along `lines`."""
    labels = labels.copy()
    searched = {layer: labels == layer for layer in LAYER_NAMES}
    for layer, window in window_masks(lines, labels.shape):
        searched[layer][window.slices] = True
    for _ in range(MAX_ROUNDS):
        seeds = [
            (layer, seed)
            for layer, area in searched.items()
            for seed in _intersections(labels == layer, area)
        ]
        if not seeds:
            break
        for layer, seed in seeds:
            window = window_at(seed, labels.shape)
            part, seen = labels[window.slices], searched[layer][window.slices]
            piece = _attached(segmenter(layer, window) & (part == 0) & ~seen, part == layer)
            seen[:] = True
            if piece.any():
                voters = random.choice(np.argwhere(piece), VOTERS) + window[:2]
                if classifier(layer, voters).mean() > 0.5:
                    part[piece] = layer
    return labels


def _intersections(mask: np.ndarray, searched: np.ndarray) -> list[np.ndarray]:
    """The middle pixel of each stretch in which `mask` meets the edge of the searched area."""
    edge = mask & ~cv2.erode(searched.view(np.uint8), _SQUARE).view(bool)
    if not edge.any():
        return []
    count, stretches = cv2.connectedComponents(edge.view(np.uint8))
    pixels, owners = np.argwhere(edge), stretches[edge]
    groups = (pixels[owners == stretch] for stretch in range(1, count))
    return [group[len(group) // 2] for group in groups]


def _attached(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The pieces of `new` that touch `old`."""
    _, pieces = cv2.connectedComponents(new.view(np.uint8))
    return new & np.isin(pieces, pieces[cv2.dilate(old.view(np.uint8), _SQUARE) > 0])
