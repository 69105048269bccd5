"""Stage 4, second half: the random forest that tells the layers' texture from all else."""

import dataclasses
from typing import Self

import numpy as np

from ....errors import NucsegError
from .texture import FEATURE_COUNT

TREES = 500
FEATURES_PER_SPLIT = 7
LEAF = 255
_DEEPEST = 40


@dataclasses.dataclass(frozen=True, eq=False)
class Forest:
    """The trees' nodes in plain arrays, depth first, so that a left child follows its parent."""

    roots: np.ndarray
    features: np.ndarray
    """What a node compares, or `LEAF`."""
    values: np.ndarray
    """A node's threshold, or a leaf's share of hippocampus."""
    skips: np.ndarray
    """How far on a node's right child lies."""

    def __post_init__(self) -> None:
        arrays = (self.roots, self.features, self.skips)
        sound = (
            all(array.ndim == 1 and array.size and array.dtype.kind == "u" for array in arrays)
            and self.values.dtype.kind == "f"
            and self.features.shape == self.values.shape == self.skips.shape
        )
        if sound:
            (splits,) = np.nonzero(self.features != LEAF)
            ends = np.r_[self.roots, splits + 1, splits + self.skips[splits]]
            sound = bool(ends.max() < len(self.features) and np.isfinite(self.values).all())
            sound = sound and bool((self.features[splits] < FEATURE_COUNT).all())
        if not sound:
            raise NucsegError("The model's random forest is damaged.")

    @classmethod
    def train(cls, features: np.ndarray, inside: np.ndarray, seed: int = 0) -> Self:
        """Grow the paper's forest on texture features; `inside` marks the hippocampus."""
        from sklearn.ensemble import RandomForestClassifier

        classifier = RandomForestClassifier(
            TREES,
            max_features=FEATURES_PER_SPLIT,
            max_depth=_DEEPEST,
            min_samples_leaf=2,
            random_state=seed,
        ).fit(features, inside)
        trees = [estimator.tree_ for estimator in classifier.estimators_]
        nodes = [
            np.where(
                tree.children_left < 0,
                np.broadcast_arrays(LEAF, tree.value[:, 0, 1], 0),
                [tree.feature, tree.threshold, tree.children_right - np.arange(tree.node_count)],
            )
            for tree in trees
        ]
        compared, values, skips = np.concatenate(nodes, axis=1)
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]], dtype=np.uint32)
        return cls(
            roots, compared.astype(np.uint8), values.astype(np.float32), skips.astype(np.uint32)
        )

    def probability(self, features: np.ndarray) -> np.ndarray:
        """For each row of features, the trees' mean vote for hippocampus."""
        nodes = np.tile(self.roots.astype(np.int64), len(features))
        moving = np.arange(len(nodes))
        for _ in range(_DEEPEST):
            moving = moving[self.features[nodes[moving]] != LEAF]
            at = nodes[moving]
            left = features[moving // len(self.roots), self.features[at]] <= self.values[at]
            nodes[moving] += np.where(left, 1, self.skips[at]).astype(np.int64)
        return self.values[nodes].reshape(len(features), len(self.roots)).mean(axis=1)
