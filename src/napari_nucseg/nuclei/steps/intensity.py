"""Check a plane, and bring any bit depth to the paper's 0 to 255."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ...errors import NucsegError
from ...image.colour import to_grey
from ..settings import NucleiSettings


def checked_plane(plane: ArrayLike) -> np.ndarray:
    """A YX or YX3 plane as a contiguous array of uint8, uint16 or float32, which OpenCV takes."""
    plane = np.asarray(plane)
    if plane.ndim < 2 or plane.shape[2:] not in ((), (3,)):
        raise NucsegError(f"A plane must have 2 dimensions (YX), not the shape {plane.shape}.")
    if plane.dtype.kind not in "buif":
        raise NucsegError(f"An image must hold real numbers, not {plane.dtype}.")
    if plane.size == 0:
        raise NucsegError(f"The image has no pixels: its shape is {plane.shape}.")
    if plane.dtype.kind == "u" and plane.itemsize <= 2:
        return np.ascontiguousarray(plane, plane.dtype.newbyteorder("="))
    plane = np.ascontiguousarray(plane, np.float32)
    if not np.isfinite([plane.min(), plane.max()]).all():
        raise NucsegError("The image holds NaN or infinite values. Replace them, with 0 say.")
    return plane


def clean_plane(plane: ArrayLike) -> np.ndarray:
    """As `checked_plane`, without hot or dead pixels, and grey if it has no colour."""
    plane = checked_plane(plane)
    if plane.ndim == 3:
        return plane if np.ptp(plane[::8, ::8], axis=2).any() else grey_of(plane)
    smooth = cv2.medianBlur(plane, 3)
    (least, most), (low, high) = (cv2.minMaxLoc(array)[:2] for array in (plane, smooth))
    low, high = 2 * low - high, 2 * high - low
    if low <= least and most <= high:
        return plane
    return np.where((plane < low) | (plane > high), smooth, plane)


def grey_of(plane: np.ndarray) -> np.ndarray:
    """A checked plane's mean of red, green and blue, in its own type."""
    return plane if plane.ndim == 2 else to_grey(plane)


def shrunk(plane: np.ndarray, down: int, across: int) -> np.ndarray:
    """The mean of each block of this size. The last blocks are filled up from the edge."""
    below, beside = -plane.shape[0] % down, -plane.shape[1] % across
    if below or beside:
        plane = cv2.copyMakeBorder(plane, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    size = plane.shape[1] // across, plane.shape[0] // down
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)


def infer_full_scale(planes: Iterable[ArrayLike]) -> float:
    """The intensity that counts as white: the top of the least bit depth that holds the planes.

    Floats may also run from 0 to 1. If they fit no usual range, their maximum is taken.
    """
    checked = [checked_plane(plane) for plane in planes]
    if all(plane.dtype == np.uint8 for plane in checked):
        return 255.0
    brightest = max(float(plane.max()) for plane in checked)
    if brightest <= 1:
        return brightest if 0 < brightest < 1 / 8 else 1.0
    top = next((2**bits - 1 for bits in (8, 10, 12, 14, 16) if brightest < 2**bits), brightest)
    if brightest < 16 and any((plane % 1).any() for plane in checked):
        return brightest
    # Eight bits shifted up into more, as 16 times their value say, stop short of the top.
    step = (int(top) + 1) // 256
    if 1 < step <= 256 and not any((plane[::7] % step).any() for plane in checked):
        return 255.0 * step
    return float(top)


def as_eight_bits(pixels: np.ndarray, full_scale: float | None) -> np.ndarray:
    """An 8-bit picture stored in more bits gets its very levels back, and so the very same nuclei.

    Any other is returned as it is.
    """
    if pixels.dtype == np.uint8 or full_scale is None:
        return pixels
    sample = np.multiply(pixels[::5, ::5], 255 / full_scale, dtype=np.float32)
    whole = np.abs(sample - np.rint(sample)).max() < 0.13 and sample.std() > 1
    if whole and pixels.min() >= 0 and pixels.max() <= full_scale:
        return cv2.convertScaleAbs(pixels, alpha=255 / full_scale)
    return pixels


def level_scale(pixels: np.ndarray, settings: NucleiSettings) -> tuple[np.ndarray, float, float]:
    """The pixels `as_eight_bits`, and the gain and offset that then give their `grey_levels`."""
    assert settings.full_scale is not None
    levels = as_eight_bits(pixels, settings.full_scale)
    gain = 255 / settings.full_scale if levels is pixels else 1
    return (levels, -gain, 255) if settings.dark_nuclei else (levels, gain, 0)


def grey_levels(pixels: np.ndarray, settings: NucleiSettings) -> np.ndarray:
    """Floats on a scale of 0 to 255, with nuclei bright."""
    pixels, gain, offset = level_scale(pixels, settings)
    grey = pixels.astype(np.float32)
    if gain != 1:
        grey *= np.float32(gain)
    if offset:
        grey += np.float32(offset)
    return grey
