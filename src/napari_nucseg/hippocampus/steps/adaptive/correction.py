"""What retraining adds to the default method: it moves the outlines to where the user draws them.

For each layer, a logistic regression reads the network's odds and the image round a pixel, and
gives new odds.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np
from scipy.special import expit, logit

from ....errors import NucsegError
from .contrast import local_contrast

FEATURES = 12
_REACH = 8
"""Pixels of the outliner: an outline moves by no more than about 85 µm."""
_MOST_PIXELS = 20_000
"""Of each layer in each section."""


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """Pixels near the layers of one section."""

    features: list[np.ndarray]
    """For sp and for sg, (N, `FEATURES`). The first is the network's logit."""
    inside: list[np.ndarray]
    """For sp and for sg, whether the user's labels have that layer there."""

    @classmethod
    def of(cls, grey: np.ndarray, likelihood: np.ndarray, labels: np.ndarray) -> Self:
        """`labels` are on the same grid: 1 for sp, 2 for sg, and more for what is left out."""
        features, inside = [], []
        for layer, (near, rows) in enumerate(_features(grey, likelihood), start=1):
            # A stretch that the user added or removed whole says nothing of where edges lie.
            theirs, ours = (
                (labels == layer).view(np.uint8),
                (likelihood[layer - 1] > 0.5).view(np.uint8),
            )
            shared = cv2.dilate(theirs & ours, np.ones((2 * _REACH + 1,) * 2, np.uint8)) > 0
            (known,) = np.nonzero((labels[near] <= 2) & shared[near])
            known = known[:: 1 + len(known) // _MOST_PIXELS]
            features.append(rows[known])
            inside.append(labels[near][known] == layer)
        return cls(features, inside)

    def halves(self) -> list[Self]:
        """The upper and the lower one of each layer."""
        features, inside = (
            [np.array_split(rows, 2) for rows in one] for one in vars(self).values()
        )
        return [type(self)([f[i] for f in features], [k[i] for k in inside]) for i in (0, 1)]

    def dice(self, correction: Correction | None) -> float:
        """With the user's labels, as the mean over the layers that there are."""
        scores = []
        for layer, (features, inside) in enumerate(zip(self.features, self.inside, strict=True)):
            found = (correction.logits(layer, features) if correction else features[:, 0]) > 0
            if total := found.sum() + inside.sum():
                scores.append(2 * (found & inside).sum() / total)
        return float(np.mean(scores or [1]))


@dataclasses.dataclass(frozen=True, eq=False)
class Correction:
    weights: np.ndarray
    """(2, `FEATURES`): what each feature adds to the logit of sp, and of sg."""

    def __post_init__(self) -> None:
        sound = self.weights.shape == (2, FEATURES) and self.weights.dtype.kind == "f"
        if not sound or not np.isfinite(self.weights).all():
            raise NucsegError("The model's correction of the outlines is damaged.")

    @classmethod
    def train(cls, sections: Sequence[Examples]) -> Self:
        from sklearn.linear_model import LogisticRegression

        weights = np.zeros((2, FEATURES), np.float32)
        for layer in range(2):
            features = np.concatenate([one.features[layer] for one in sections])
            inside = np.concatenate([one.inside[layer] for one in sections])
            if 0 < inside.sum() < len(inside):
                fit = LogisticRegression(fit_intercept=False, max_iter=300)
                # These set the penalty, whose own parameter scikit-learn is renaming.
                shares = np.full(len(inside), 500 / len(inside))
                weights[layer] = fit.fit(features, inside, shares).coef_[0]
                weights[layer, 0] -= 1
        return cls(weights)

    def scaled(self, share: float) -> Self:
        return type(self)(self.weights * np.float32(share))

    def logits(self, layer: int, features: np.ndarray) -> np.ndarray:
        """`layer` counts from 0."""
        return features[:, 0] + features @ self.weights[layer]

    def applied(self, grey: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
        corrected = np.zeros_like(likelihood)
        for layer, (near, features) in enumerate(_features(grey, likelihood)):
            corrected[layer][near] = expit(self.logits(layer, features))
        return corrected


def _features(grey: np.ndarray, likelihood: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each layer, the pixels near it, and their features."""
    contrast = local_contrast(grey, [10])[0]
    fine, soft, wide = (cv2.GaussianBlur(contrast, (0, 0), sigma) for sigma in (0.7, 1.5, 4))
    found = []
    for own, other in (likelihood, likelihood[::-1]):
        inside = (own > 0.5).view(np.uint8)
        depth, distance = (cv2.distanceTransform(m, cv2.DIST_L2, 5) for m in (inside, 1 - inside))
        near = (distance <= _REACH) & inside.any()
        spread = [cv2.GaussianBlur(own, (0, 0), sigma)[near] for sigma in (1.5, 4)]
        columns = [
            logit(own[near].clip(0.004, 0.996)),
            np.full(near.sum(), 3),
            *(4 * share - 2 for share in (own[near], *spread)),
            4 * other[near],
            np.minimum(depth[near], 5),
            distance[near],
            *(2 * image[near] for image in (fine, soft, wide)),
            4 * fine[near] * spread[1],
        ]
        found.append((near, np.transpose(columns).astype(np.float32)))
    return found
