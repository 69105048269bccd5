"""Stage 1: choose the sagittal atlas slice by affine registration of the tissue's outline."""

import dataclasses

import cv2
import numba
import numpy as np

from ..section import Grid, Region, Section
from .atlas import TISSUE_PIXEL, AtlasSlice, atlas_slices
from .evolution import evolve

_OVERVIEW = 240
"""Pixels along the longer side."""
_SAMPLES = 300
_MIN_OVERLAP = 0.85
_MARGIN = 900
"""µm round the hippocampus, for what an outline cannot tell."""
# Shift (in radii of the tissue), angle, log of scale, log of aspect, shear.
_REACH = np.array([0.35, 0.35, np.radians(30), 0.25, 0.15, 0.12])


@dataclasses.dataclass(frozen=True, eq=False)
class Registration:
    """One atlas slice laid over a whole section."""

    slice: AtlasSlice
    matrix: np.ndarray
    """Affine, from the atlas's (y, x, 1) in µm to the image's in pixels."""
    overlap: float
    """The Dice coefficient of the two outlines."""

    @property
    def certain(self) -> bool:
        """Whether nothing but a whole sagittal section is likely to have this outline."""
        return self.overlap >= 0.955

    @property
    def mirrored(self) -> bool:
        """Whether the nose is at the right."""
        return bool(np.linalg.det(self.matrix) < 0)

    @property
    def pixel_size(self) -> float:
        """In µm, if the brain were as large as the atlas."""
        return float(abs(np.linalg.det(self.matrix)) ** -0.5)

    def region(self, shape: tuple[int, int]) -> Region:
        """Where the hippocampus is expected, in this slice or in its neighbours."""
        lines = [line for one in self.neighbours for line in one.dorsal + one.ventral]
        points = np.concatenate([line.transformed(self.matrix).points for line in lines])
        return Region.around(points, _MARGIN / self.pixel_size, shape)

    @property
    def neighbours(self) -> list[AtlasSlice]:
        """The slices that an outline cannot tell from this one."""
        return [one for one in atlas_slices() if abs(one.lateral - self.slice.lateral) <= 900]


def register(section: Section, seed: int = 0) -> list[Registration]:
    """The best slice with the nose at the left, and at the right; the better of the two first.

    The list is empty if the image does not show the outline of a sagittal section, as in a crop.
    """
    grid, tissue = overview(section)
    if not has_outline(tissue):
        return []
    random = np.random.default_rng(seed)
    slices = atlas_slices()[::2]
    atlas_points = [np.argwhere(one.tissue) for one in slices]
    centres = np.array([points.mean(axis=0) for points in atlas_points])
    radii = np.sqrt([len(points) / np.pi for points in atlas_points])
    # Evenly spread points of each slice, about its centre and in units of its radius.
    samples = np.array([p[np.linspace(0, len(p) - 1, _SAMPLES).astype(int)] for p in atlas_points])
    samples = (samples - centres[:, None]) / radii[:, None, None]
    centre, radius = np.argwhere(tissue).mean(axis=0), np.sqrt(tissue.sum() / np.pi)

    def best_on(side: int) -> Registration:
        def placements(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return radius * _linear_part(poses) * (1, side), centre + radius * poses[..., :2]

        def cost(poses: np.ndarray) -> np.ndarray:
            return -_overlaps(tissue, samples, *placements(poses))

        start = random.uniform(-0.6, 0.6, (len(slices), 24, len(_REACH))) * _REACH
        poses, costs = evolve(cost, start, (-_REACH, _REACH), 30, random)
        best = int(costs[:, 0].argmin())
        linear, shift = placements(poses[best, 0])
        matrix = np.eye(3)
        matrix[:2, :2] = linear / (radii[best] * TISSUE_PIXEL)
        matrix[:2, 2] = shift - linear @ (centres[best] + 0.5) / radii[best]
        return Registration(slices[best], grid.to_image @ matrix, -float(costs[best, 0]))

    found = sorted(map(best_on, (1, -1)), key=lambda registration: -registration.overlap)
    return found if found[0].overlap >= _MIN_OVERLAP else []


def overview(section: Section) -> tuple[Grid, np.ndarray]:
    grid = section.grid(section.whole, _OVERVIEW / max(section.shape))
    return grid, tissue_mask(section.sample(grid))


def tissue_mask(grey: np.ndarray) -> np.ndarray:
    """What is darker than the glass at the image's border, without specks or holes."""
    smooth = cv2.GaussianBlur(grey, (0, 0), 0.8)
    glass = np.median(np.r_[smooth[0], smooth[-1], smooth[:, 0], smooth[:, -1]])
    mask = (glass - smooth > max(0.02, 0.3 * np.percentile(glass - smooth, 85))).view(np.uint8)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [outline for outline in outlines if cv2.contourArea(outline) > 0.015 * mask.sum()]
    return cv2.drawContours(np.zeros_like(mask), large, -1, (1,), cv2.FILLED) > 0


def has_outline(tissue: np.ndarray) -> bool:
    """False for a crop: its tissue runs off the frame, or is a rectangle if it has been turned."""
    border = np.r_[tissue[0], tissue[-1], tissue[:, 0], tissue[:, -1]]
    if tissue.mean() < 0.03 or border.mean() > 0.2:
        return False
    _, (width, height), _ = cv2.minAreaRect(np.argwhere(tissue).astype(np.float32))
    return bool(tissue.sum() < 0.9 * width * height)


def _linear_part(poses: np.ndarray) -> np.ndarray:
    angle, scale, aspect, shear = np.moveaxis(poses[..., 2:], -1, 0)
    cos, sin, down, across = np.cos(angle), np.sin(angle), *np.exp([scale + aspect, scale - aspect])
    entries = [cos * down, (cos * shear - sin) * across, sin * down, (sin * shear + cos) * across]
    return np.stack(entries, axis=-1).reshape(*angle.shape, 2, 2)


@numba.njit(nogil=True, cache=True)
def _overlaps(
    tissue: np.ndarray, samples: np.ndarray, linear: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """The Dice coefficient of `tissue` and each placement of each slice, from its samples."""
    overlaps = np.empty(shift.shape[:2])
    tissue_area = tissue.sum()
    for i, j in np.ndindex(overlaps.shape):
        (a, b), (c, d) = linear[i, j]
        hits = 0
        for k in range(samples.shape[1]):
            y = a * samples[i, k, 0] + b * samples[i, k, 1] + shift[i, j, 0] + 0.5
            x = c * samples[i, k, 0] + d * samples[i, k, 1] + shift[i, j, 1] + 0.5
            if 0 <= y < tissue.shape[0] and 0 <= x < tissue.shape[1]:
                hits += tissue[int(y), int(x)]
        area = np.pi * abs(a * d - b * c)
        overlaps[i, j] = 2 * area * hits / samples.shape[1] / (area + tissue_area)
    return overlaps
