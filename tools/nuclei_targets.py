"""A training scene for the adaptive method, and what its network should give for it."""

import dataclasses

import cv2
import numpy as np

from napari_nucseg.measure.shapes import compact_labels, object_shapes

SIZE = 256
Rng = np.random.Generator


@dataclasses.dataclass
class Scene:
    grey: np.ndarray
    field: np.ndarray
    labels: np.ndarray
    targets: np.ndarray
    """Core, outline, and the outline's weight in the loss, along the last axis."""
    zoom: float = 1.0
    """What brings it to the working grid."""


def targets(opinions: list[tuple[float, np.ndarray]]) -> np.ndarray:
    """What the network should give, from weighted sets of labels.

    Far from any nucleus the outline hardly counts. The network then draws a doubtful nucleus at
    its full size, and leaves the doubt to the core map.
    """
    total = np.zeros((*opinions[0][1].shape, 3), np.float32)
    for share, original in opinions:
        labels, ids = compact_labels(original)
        core = np.zeros(labels.shape, np.float32)
        for i, (top, left, bottom, right) in enumerate(object_shapes(labels, len(ids)).bbox, 1):
            mask = np.pad(labels[top:bottom, left:right] == i, 1).view(np.uint8)
            depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)[1:-1, 1:-1] - 0.5
            core[top:bottom, left:right] += np.clip((depth / depth.max() - 0.2) / 0.4, 0, 1)
        near = cv2.distanceTransform((labels == 0).view(np.uint8), cv2.DIST_L2, 3) < 5
        total += share * np.dstack([core, labels > 0, np.where(near, 1, 0.08)])
    total[..., 1] /= total[..., 2]
    return total


def labelled(grey: np.ndarray, labels: np.ndarray, zoom: float = 1.0) -> Scene:
    field = np.ones(grey.shape, bool)
    return Scene(grey.astype(np.float32), field, labels, targets([(1, labels)]), zoom)
