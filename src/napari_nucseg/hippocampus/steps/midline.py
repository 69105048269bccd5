"""The midline of an upright section with two hemispheres, from its symmetry alone."""

import cv2
import numpy as np

from .section import Grid, Section

_SIDE = 128
"""Of the thumbnail, which is coarse so that a few degrees of turn do not matter."""
_LEAST_LIKENESS = 0.55
"""Sagittal sections stay below this, and whole, upright coronal ones are mostly near 0.8."""


def midline_of(section: Section, labels: np.ndarray) -> float | None:
    """The column in which the image mirrors itself.

    None if there is none, as when sagittal, or if `labels` cross it, as no layer does the midline.
    """
    grid = Grid.over(section.whole, _SIDE / max(section.shape))
    small = section.sample(grid)
    detail = cv2.GaussianBlur(small, (0, 0), 1.5) - cv2.GaussianBlur(small, (0, 0), 6)
    # Entry k of a row's convolution with itself pairs the columns that add up to k.
    likeness = sum(np.convolve(row, row) for row in detail) / (np.square(detail).sum() + 1e-9)
    if likeness.max() < _LEAST_LIKENESS:
        return None
    column = float(grid.to_image[1] @ (0, likeness.argmax() / 2, 1))
    return None if labels[:, int(column)].any() else column
