"""Where a plane shows tissue, by a small network that looks at it from afar."""

from typing import NamedTuple

import cv2
import numpy as np

from ...measure.rings import inside_intensities
from ...measure.shapes import Shapes
from ...models.network import check_network, session
from ..settings import NucleiSettings
from .components import bounding_box, select, widened
from .intensity import shrunk
from .network_inputs import BLOCK

SHRINK = 4
"""The map has one pixel to about this many of the working grid, along each side."""
CAPTION_BAND = 0.12
"""The share of a frame's height, at its top and bottom, where a banner may lie."""
STRIP = 512
"""A mosaic's map is made in strips of this many rows, to bound the memory."""
REACH = 96
"""How far the network sees, in the map's pixels."""
GRAIN, GRAINY = 0.01, 0.65
"""Of stroma in bright field: its least grain, against the light, and the share that has it."""


class TissueMap(NamedTuple):
    block: tuple[int, int]
    """The plane's pixels to one of the map, down and across."""
    means: np.ndarray
    """The plane at the map's size."""
    chance: np.ndarray
    """Of being tissue."""
    tissue: np.ndarray
    """Where that is likely, without specks and captions, and with its small gaps filled."""
    detail: np.ndarray
    """How far each pixel is brighter than those around it, compressed."""

    def spots_in_tissue(self, *, fluorescent: bool) -> tuple[float, int]:
        """Of the brightest spots, most of which are nuclei: how many lie in tissue, and all.

        A `fluorescent` one counts by its chance, since cultured cells look a little like tissue.
        If the tissue fills the frame, doubt changes no area, and would only pool like stacks apart.
        """
        spots = self.detail > self.detail.max() - 1.5
        counts = self.tissue * (self.chance if fluorescent and not self.tissue.all() else 1)
        return float(counts[spots].sum()), int(spots.sum())


def tissue_map(grey: np.ndarray, settings: NucleiSettings, network: bytes) -> TissueMap:
    """Tissue is what has texture between its nuclei, or nuclei side by side."""
    down, across = (max(round(SHRINK / zoom), 1) for zoom in settings.zoom)
    means = shrunk(grey, down, across)
    small = means.astype(np.float32) * (-1 if settings.dark_nuclei else 1)
    chance, detail = _chance_and_detail(small, network)
    tissue = _tidied(chance > 0.5, settings)
    if settings.dark_nuclei and not settings.reflectance and tissue.any() and not tissue.all():
        tissue |= _stroma(-small, ~tissue)
    return TissueMap((down, across), means, chance, tissue, detail)


def _stroma(light: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The network takes pale stroma with no nuclei for a gap, but glass is far calmer."""
    grain = np.abs(light - cv2.GaussianBlur(light, (0, 0), 2)) > GRAIN * light.max()
    return select(gaps, lambda s: inside_intensities(s, grain.view(np.uint8))[0].mean > GRAINY, 4)


def _tidied(likely: np.ndarray, settings: NucleiSettings) -> np.ndarray:
    speck, gap = (settings.working(name) / SHRINK**2 for name in ("hole_area", "background_area"))
    band = CAPTION_BAND * len(likely)

    def is_tissue(shapes: Shapes) -> np.ndarray:
        caption = (shapes.bbox[:, 2] <= band) | (shapes.bbox[:, 0] >= len(likely) - band)
        # A frame that is smaller than a speck may still be all tissue.
        return (shapes.area >= min(speck, likely.size / 2)) & (~caption | caption.all())

    def is_filled(shapes: Shapes) -> np.ndarray:
        # A large, dark cell can look like a gap. What lies open to the frame seldom is one.
        enclosed = (shapes.bbox != (0, 0, *likely.shape)).all(axis=1)
        return shapes.area < np.minimum(np.where(enclosed, gap, gap / 10), likely.size)

    tissue = select(likely, is_tissue)
    return tissue | select(~tissue, is_filled, 4)


def _chance_and_detail(small: np.ndarray, network: bytes) -> tuple[np.ndarray, np.ndarray]:
    inputs, chance = tissue_inputs(small), np.zeros(small.shape, np.float32)
    # What is quite flat, as most of a confocal frame is, needs no look.
    box = widened(bounding_box(np.abs(inputs[1]) > 0.01), (BLOCK, BLOCK), small.shape)
    height, width = chance[box].shape
    padding = (0, 0), (0, -height % BLOCK), (0, -width % BLOCK)
    padded = np.pad(inputs[:, *box], padding, "symmetric")
    for top in range(0, height, STRIP):
        first, strip = max(top - REACH, 0), chance[box][top : top + STRIP]
        part = padded[None, :, first : top + STRIP + REACH]
        (found,) = session(network, keep_memory=height <= STRIP).run(None, {"picture": part})
        strip[:] = found[0, 0, top - first :][: len(strip), :width]
    return chance, inputs[1]


def check_tissue_network(network: bytes) -> None:
    check_network(network, {"picture": (1, 2, BLOCK, 2 * BLOCK)}, (1, 1, BLOCK, 2 * BLOCK))


def tissue_inputs(small: np.ndarray) -> np.ndarray:
    """Level and fine detail, CYX. The detail is compressed, so that tissue in shadow shows."""
    sample = np.sort(small.ravel()[:: small.size // 20_000 * 2 + 1])
    low, middle, high = (float(sample[int(share * len(sample))]) for share in (0.002, 0.5, 0.998))
    span = max(high - low, float(np.ptp(small)) / 8, 1e-30)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 2)) * np.float32(50 / span)
    level = (small - np.float32(middle)) * np.float32(3 / span)
    return np.stack([level.clip(-5, 5), np.arcsinh(detail)])
