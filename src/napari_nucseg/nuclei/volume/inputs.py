"""What the 3-D network reads: each level's light against its surroundings in 3-D, and its maps.

Its voxels are one level deep and two pixels of the plane network's grid wide.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy import ndimage

from ...cores import side_by_side
from ..model import NucleiModel
from ..steps.intensity import grey_of, shrunk
from ..steps.network_inputs import network_inputs
from .model import CHANNELS

DIAMETER = 14.0
"""The size of nucleus that the network is made for, in pixels."""
CORE = 5
"""Channels 0 to 3 are the light of a voxel's four pixels. Then come the plane's local contrast, its
core and outline maps, and the spacing of the levels."""
RANGE_LEVELS = 4
"""Light is set against the darkest and brightest places within so many levels."""
_BLOCK = 4
_DARKEST_REACH, _BRIGHTEST_REACH = 21, 11
"""The sides of the squares in which those places are sought, in blocks."""


def volume_inputs(
    pictures: Iterable[np.ndarray],
    field: np.ndarray,
    spacing: float,
    model: NucleiModel,
    inverted: bool,
) -> np.ndarray:
    """The network's input as bytes, ZCYX.

    Parameters
    ----------
    pictures
        Consecutive levels, each as `network_inputs` takes it with this `field`.
    spacing
        Of the levels, in nucleus diameters.
    """
    weight = shrunk(field.astype(np.float32), _BLOCK, _BLOCK)
    within = shrunk(field.astype(np.float32), 2, 2) > 0

    def seen_alone(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        picture = picture if model.channels > 1 else grey_of(picture)
        inputs = network_inputs(picture, field, model.channels, inverted)
        core, outline = (shrunk(each, 2, 2) for each in model.maps(inputs))
        level = np.empty((CHANNELS, *within.shape), np.uint8)
        level[4:7] = (128 + 32 * shrunk(inputs[0], 2, 2)).clip(0, 255), 255 * core, 255 * outline
        level[7] = min(128 + 200 * spacing, 255)
        grey = grey_of(picture)
        return level, grey, shrunk(grey, _BLOCK, _BLOCK) / np.maximum(weight, 1e-3)

    def lit(parts: tuple[np.ndarray, ...]) -> np.ndarray:
        level, grey, low, span = parts
        low, gain = (cv2.resize(each, grey.shape[::-1]) for each in (low, 128 / span))
        light = ((grey - low) * gain + 48).clip(0, 255)
        level[:4] = light[::2, ::2], light[::2, 1::2], light[1::2, ::2], light[1::2, 1::2]
        level *= within
        return level

    levels, greys, blocks = zip(*side_by_side(seen_alone, pictures), strict=True)
    ranges = _range(np.stack(blocks), weight)
    return np.stack(list(side_by_side(lit, zip(levels, greys, *ranges, strict=True))))


def _range(blocks: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The darkest block near each block, and how much brighter the brightest is."""
    depth = 2 * RANGE_LEVELS + 1
    # Blocks that the frame's edge cuts are noisier than the rest.
    whole = weight > 0.5 * weight.max()
    least, most = blocks[:, whole].min(axis=1), blocks[:, whole].max(axis=1)
    low = np.where(whole, blocks, most[:, None, None])
    high = np.where(whole, blocks, least[:, None, None])
    for level in range(len(blocks)):
        low[level] = cv2.erode(low[level], np.ones((_DARKEST_REACH,) * 2, np.uint8))
        high[level] = cv2.dilate(high[level], np.ones((_BRIGHTEST_REACH,) * 2, np.uint8))
    low = ndimage.uniform_filter1d(low, depth, axis=0, mode="nearest")
    high = ndimage.maximum_filter1d(high, depth, axis=0)
    # Empty ground stays dim, however far it is from the nearest nucleus.
    floor = ndimage.maximum_filter1d(most - least, depth)[:, None, None] / 12 + 1e-4
    span = np.maximum(high - low, floor)
    for level in range(len(blocks)):
        low[level], span[level] = (cv2.blur(each[level], (7, 7)) for each in (low, span))
    return low, span
