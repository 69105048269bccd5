"""What the tissue's outline against the glass says, where the layers leave a doubt."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..atlas_fit import AtlasFit
from ..cuts import MIDLINE, AtlasCut
from ..lines import mapped
from ..section import Region, Section
from .finder import Sighting
from .pruning import Candidate, pruned

_SIDE = 300
"""Of the thumbnail."""
_ALIKE, _BETTER = 0.8, 0.1
"""The least Dice of a whole section with the outline of its cut, and its lead over a wrong one."""
_LEAST_SAGITTAL = 25e6
"""µm², of a whole sagittal section."""


def could_be_a_slide(section: Section, region: Region) -> bool:
    """Whether glass parts the tissue into pieces, none of which spans a third of the region."""
    tissue, _ = _tissue(section, region)
    boxes = cv2.connectedComponentsWithStats(tissue)[2][1:]
    spans = boxes[:, cv2.CC_STAT_WIDTH] * boxes[:, cv2.CC_STAT_HEIGHT]
    return bool(len(spans) and spans.max() < tissue.size / 3)


def sagittal_if_shaped_so(
    found: Candidate, section: Section, sighting: Sighting, cuts: Sequence[AtlasCut]
) -> Candidate:
    """A lone hippocampus looks alike cut horizontally or sagittally, but its section does not."""
    fit, sagittal = found.fit, [cut for cut in cuts if not cut.paired]
    if not sagittal or len(fit.matches) > 1 or fit.matches[0].cut.plane != "horizontal":
        return found
    tissue, to_image = _tissue(section, section.whole)
    points = np.argwhere(cv2.medianBlur(tissue, 9))
    if len(points) < 3:
        return found
    hull = _hull(mapped(points, to_image) * fit.pixel_size)
    if cv2.contourArea(hull) < _LEAST_SAGITTAL:
        return found
    to_beat = max(_ALIKE, _likeness(fit, hull) + _BETTER)
    other = pruned(sighting, fit.kept or fit.lines, sagittal)
    return other if other and _likeness(other.fit, hull) >= to_beat else found


def _tissue(section: Section, region: Region) -> tuple[np.ndarray, np.ndarray]:
    """A small mask of what is unlike the region's edge, and the matrix from it to the image."""
    grid = section.grid(region, min(1, _SIDE / max(region.shape)))
    small = section.sample(grid)
    glass = np.median(np.r_[small[0], small[-1], small[:, 0], small[:, -1]])
    return cv2.medianBlur((abs(small - glass) > 0.1).view(np.uint8), 3), grid.to_image


def _likeness(fit: AtlasFit, hull: np.ndarray) -> float:
    """The Dice of the tissue's hull with that of the cut, or of its one hemisphere if better."""
    match = fit.matches[0]
    outlines = [whole := match.cut.outline]
    if match.cut.paired:
        across = MIDLINE + match.side * abs(whole[:, 1] - MIDLINE)
        outlines.append(np.c_[whole[:, 0], across])
    return max(
        2 * cv2.intersectConvexConvex(own, hull)[0] / (cv2.contourArea(own) + cv2.contourArea(hull))
        for own in (_hull(mapped(outline, match.matrix)) for outline in outlines)
    )


def _hull(points: np.ndarray) -> np.ndarray:
    return cv2.convexHull(np.ascontiguousarray(points, np.float32))
