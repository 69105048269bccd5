"""Step 1: the field of view, against whose area the NCR is measured.

The paper takes all that is dark for background, and so mistakes a white surround for tissue and
dark tissue for background. Here the field is either the whole frame or the tissue, as a setting
says for the whole stack. Tissue is judged place by place, so that no speck can tip a plane.
"""

import cv2
import numpy as np

from ..settings import NucleiSettings
from .components import bounding_box, morph, touching, widened
from .intensity import as_eight_bits, grey_of
from .tissue_map import CAPTION_BAND, TissueMap, tissue_map

_MAP_SETTINGS = (
    "dark_nuclei",
    "reflectance",
    "full_scale",
    "hole_area",
    "background_area",
    "pixel_size",
)


class CleanPlane:
    """A `clean_plane`, with what both the search for settings and the segmenting derive from it."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, self.grey = pixels, grey_of(pixels)
        self.rows = picture_rows(self.grey)
        self._maps: dict[tuple, tuple[np.ndarray, TissueMap]] = {}

    @property
    def picture(self) -> np.ndarray:
        """Without banners; of no size if the plane is constant."""
        return self.pixels[self.rows]

    def whole_frame(self) -> np.ndarray:
        field = np.zeros(self.grey.shape, bool)
        field[self.rows] = True
        return field

    def field(self, settings: NucleiSettings, network: bytes) -> np.ndarray:
        """`network` is that of the tissue map."""
        if settings.field == "frame" or not self.picture.size:
            return self.whole_frame()
        field = np.zeros(self.grey.shape, bool)
        _mark_tissue(field[self.rows], *self.mapped(settings, network))
        return field

    def mapped(self, settings: NucleiSettings, network: bytes) -> tuple[np.ndarray, TissueMap]:
        """The `picture` in grey, and its tissue map."""
        key = settings.zoom, network, *(getattr(settings, name) for name in _MAP_SETTINGS)
        if key not in self._maps:
            grey = as_eight_bits(self.grey[self.rows], settings.full_scale)
            self._maps[key] = grey, tissue_map(grey, settings, network)
        return self._maps[key]


def field_of_view(plane: np.ndarray, settings: NucleiSettings, network: bytes) -> np.ndarray:
    """The field of a clean plane. `network` is that of the tissue map."""
    return CleanPlane(plane).field(settings, network)


def picture_rows(grey: np.ndarray) -> slice:
    """The rows between any banners."""
    least, most = cv2.minMaxLoc(grey)[:2]
    if least == most:
        return slice(0, 0)
    top, bottom = (_banner_height(side, most - least) for side in (grey, grey[::-1]))
    return slice(top, len(grey) - bottom)


def _banner_height(plane: np.ndarray, span: float) -> int:
    """The rows at the top that are mostly of one value, and end abruptly right across the frame."""
    height, width = plane.shape
    if height < 100 or width < 100:
        return 0
    band = plane[: int(height * CAPTION_BAND) + 1, :: max(width // 250, 1)].astype(np.float32)
    usual = np.sort(band[:3], axis=None)[band[:3].size // 2]
    # JPEG leaves ripples around text.
    plain = (np.abs(band - usual) <= span / 100).sum(axis=1) / band.shape[1]
    ends = np.flatnonzero((plain[:-1] > 0.9) & (plain[1:] < 0.4)) + 1
    banners = (int(end) for end in ends if plain[:end].mean() > 0.6 and plain[end:].mean() < 0.4)
    return max(banners, default=0)


def _mark_tissue(field: np.ndarray, grey: np.ndarray, found: TissueMap) -> None:
    """Set `field` where the map has tissue, to the pixel."""
    tissue = found.tissue
    if tissue.all() or not tissue.any():
        field[:] = tissue.any()
        return
    chance = np.where(tissue == (found.chance > 0.5), found.chance, tissue)
    blocks = widened(bounding_box(tissue), (3, 3), tissue.shape)
    down, across = found.block
    box = np.s_[
        blocks[0].start * down : blocks[0].stop * down,
        blocks[1].start * across : blocks[1].stop * across,
    ]
    pixels = np.ascontiguousarray(grey[box])

    def enlarged(array: np.ndarray, interpolation: int) -> np.ndarray:
        large = cv2.resize(array[blocks], None, fx=across, fy=down, interpolation=interpolation)
        return large[: pixels.shape[0], : pixels.shape[1]]

    inside = enlarged((255 * chance).astype(np.uint8), cv2.INTER_LINEAR) > 127
    beside = found.means[morph(tissue, cv2.MORPH_DILATE, 7) & ~morph(tissue, cv2.MORPH_DILATE, 3)]
    values, counts = np.unique(beside, return_counts=True)
    value = float(values[counts.argmax()]) if len(beside) else np.nan
    flat = touching(found.means == value, ~tissue)
    # A surround of one value was put there by a program, and its edge is exact. But a subtracted
    # background leaves that value all through the tissue too.
    if counts.max(initial=0) > 0.3 * len(beside) and (found.means[tissue] == value).mean() < 0.05:
        near = enlarged(morph(flat, cv2.MORPH_DILATE, 5).view(np.uint8), cv2.INTER_NEAREST) > 0
        # JPEG and interpolation leave ripples along it.
        ripple = abs(float(np.median(found.means[tissue][::7])) - value) / 12
        ripple = ripple if pixels.dtype == np.float32 else int(ripple)
        blank = near & (cv2.inRange(pixels, value - ripple, value + ripple) > 0)
        outside = ~inside
        inside |= near & morph(inside, cv2.MORPH_DILATE, 2 * max(found.block) + 1)
        inside &= ~touching(blank, outside, 4)
    field[box] = inside
