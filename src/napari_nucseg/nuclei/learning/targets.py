"""The maps that the network would give if it drew as these labels do."""

import cv2
import numpy as np

FINE = 2
"""Labels are taken on a grid this much finer than the maps', so that outlines can cut pixels."""


def target_maps(labels: np.ndarray) -> np.ndarray:
    """Core and outline, 2YX, of 16-bit labels on the fine grid.

    The core rises from 0 to 1 between a fifth and three fifths of each nucleus's greatest depth.
    """
    square, inside = np.ones((3, 3), np.uint8), labels > 0
    inner = (cv2.erode(labels, square) == cv2.dilate(labels, square)) & inside
    depth = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 5)[inside].clip(0, 200) + 0.5
    deepest = np.zeros(int(labels.max()) + 1, np.float32)
    np.maximum.at(deepest, labels[inside], depth)
    core = np.zeros(labels.shape, np.float32)
    core[inside] = ((depth / deepest[labels[inside]] - 0.2) / 0.4).clip(0, 1)
    size = labels.shape[1] // FINE, labels.shape[0] // FINE
    maps = core, inside.astype(np.float32)
    return np.array([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in maps])
