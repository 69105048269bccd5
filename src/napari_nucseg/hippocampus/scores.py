"""Agreement with a reference: the paper's TP and FP, Dice for each layer, and localization."""

import math
from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..errors import NucsegError
from .steps.lines import LAYER_NAMES, Line

UNCERTAIN = 255
"""Marks the pixels of a reference that no score counts."""


def checked_labels(
    labels: ArrayLike, shape: tuple[int, ...], names: Mapping[int, str] = LAYER_NAMES
) -> np.ndarray:
    """`labels` as 8 bits, if they have `shape` and hold no label but those in `names`."""
    labels = np.asarray(labels)
    if labels.shape != tuple(shape):
        raise NucsegError(f"Labels of shape {labels.shape} do not match the shape {tuple(shape)}.")
    used = labels[labels != 0]
    if (strange := used[~np.isin(used, [*names, UNCERTAIN])]).size:
        known = ", ".join(f"{label} ({name})" for label, name in names.items())
        raise NucsegError(
            f"Hippocampus labels are 0, {known} or 255 (uncertain), not {strange[0]}."
        )
    return labels.astype(np.uint8, copy=False)


def layer_scores(labels: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """Compare one section's labels with a reference.

    Parameters
    ----------
    labels, reference : (Y, X) array
        1 for sp and 2 for sg. Pixels that are 255 in either are uncertain, and not counted.

    Returns
    -------
    scores : dict
        ``tp``, the share of the reference that is found; ``fp``, the share of what is found that
        is outside the reference; ``dice_sp`` and ``dice_sg``. A share of nothing is NaN.

    Examples
    --------
    >>> layer_scores(np.array([[1, 1, 1, 2]]), np.array([[1, 0, 0, 2]]))
    {'tp': 1.0, 'fp': 0.5, 'dice_sp': 0.5, 'dice_sg': 1.0}
    """
    labels, reference = (checked_labels(one, np.shape(labels)) for one in (labels, reference))
    counted = ((labels > 0) | (reference > 0)) & (labels != UNCERTAIN) & (reference != UNCERTAIN)
    pairs = np.bincount(3 * labels[counted] + reference[counted], minlength=9).reshape(3, 3)
    scores = {
        "tp": _share(pairs[1:, 1:].sum(), pairs[:, 1:].sum()),
        "fp": _share(pairs[1:, 0].sum(), pairs[1:].sum()),
    }
    for layer, name in LAYER_NAMES.items():
        total = pairs[layer].sum() + pairs[:, layer].sum()
        scores[f"dice_{name}"] = _share(2 * pairs[layer, layer], total)
    return scores


def points_on_layer(lines: Iterable[Line], reference: np.ndarray, tolerance: float) -> float:
    """The share of the points in the image that lie within `tolerance` pixels of their layer.

    Points on uncertain pixels are left out. A localization is good if the share is at least 0.9.
    """
    hits = []
    for line in lines:
        away = (reference != line.layer).view(np.uint8)
        distance = cv2.distanceTransform(away, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        rows, columns = np.rint(line.points[line.within(reference.shape)]).astype(int).T
        hits += list(distance[rows, columns][reference[rows, columns] != UNCERTAIN] <= tolerance)
    return _share(sum(hits), len(hits))


def _share(part: float | np.integer, whole: float | np.integer) -> float:
    return float(part / whole) if whole else math.nan
