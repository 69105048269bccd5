"""Tell a coronal section, which has a hippocampus in each half, from a sagittal one."""

import cv2
import numpy as np

from .likelihood import normalize_stain
from .lines import Line, points_of
from .section import Region, Section

_PIXEL = 40
"""µm."""
_TWIN = 0.58


def has_twin(section: Section, lines: list[Line], pixel_size: float) -> bool:
    """Whether the mirror image of what lies round `lines` is found beside it."""
    return twin_likeness(section, lines, pixel_size) > _TWIN


def twin_likeness(section: Section, lines: list[Line], pixel_size: float) -> float:
    """The best correlation of that mirror image with the rest of the section."""
    grid = section.grid(section.whole, pixel_size / _PIXEL)
    contrast = normalize_stain(section.sample(grid))[0].clip(min=0) ** 2
    contrast = cv2.GaussianBlur(contrast, (0, 0), 1.2)
    points = points_of(line.transformed(grid.from_image) for line in lines)
    box = Region.around(points, 3, grid.shape)
    height, width = box.shape
    mirrored = np.ascontiguousarray(contrast[box.slices][:, ::-1])
    # Where the twin's box may lie: beside this one, or overlapping it a little.
    down, across = np.indices(np.subtract(grid.shape, box.shape) + 1) - np.reshape(
        box[:2], (2, 1, 1)
    )
    tilts = np.where(abs(across) > 0.7 * width, np.degrees(np.arctan(down / (across + 1e-9))), 90)
    best = 0.0
    for tilt in np.arange(-24, 25, 3.0):
        if (places := abs(tilts - tilt) <= 3).any():
            turn = cv2.getRotationMatrix2D((width / 2, height / 2), -2 * tilt, 1)
            twin = cv2.warpAffine(mirrored, turn, (width, height))
            likeness = cv2.matchTemplate(contrast, twin, cv2.TM_CCOEFF_NORMED)
            # Blank glass correlates with anything, so the twin must be about as distinct, too.
            strength = cv2.matchTemplate(contrast, twin, cv2.TM_CCOEFF) / (
                twin.var() * twin.size + 1e-9
            )
            best = max(best, float(np.minimum(likeness, 1.5 * strength)[places].max()))
    return best
