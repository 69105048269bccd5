"""The grey value of a colour picture, as both methods and all measurements take it."""

from typing import Any

import cv2
import numpy as np

COLOURS = ("red", "green", "blue")
SIDE_LOOKED_AT = 1024
_QUICK = (np.uint8, np.uint16, np.float32)
"""The types that OpenCV takes."""


def mean_colour(data: Any, axis: int = -1) -> Any:
    """The mean of red, green and blue, as floats, lazy if `data` is. Alpha is left out."""
    # Adding whole planes is several times quicker than a mean along the short axis.
    first, *others = np.moveaxis(data, axis, 0)[:3]
    return sum(others, first.astype(np.float32)) / np.float32(1 + len(others))


def to_grey(rgb: Any) -> Any:
    """The mean along the last axis, lazy if `rgb` is. Integers are rounded, and keep their type."""
    if isinstance(rgb, np.ndarray) and rgb.ndim > 3 and len(rgb):
        return np.stack([to_grey(plane) for plane in rgb])  # Spares a whole stack of floats.
    if isinstance(rgb, np.ndarray) and rgb.shape[2:] == (3,) and rgb.size and rgb.dtype in _QUICK:
        return cv2.transform(rgb, np.full((1, 3), 1 / 3))
    grey = mean_colour(rgb)
    return grey if rgb.dtype.kind == "f" else np.rint(grey).astype(rgb.dtype)


def opaque(pixels: np.ndarray, *, white: bool) -> np.ndarray:
    """YX or RGB pixels, with any alpha laid over black or white. One bit becomes eight."""
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    top = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() < top:
        mixed = (colour.astype(np.float32) - white * top) * (alpha / np.float32(top)) + white * top
        colour = (mixed if top == 1 else np.rint(mixed)).astype(pixels.dtype)
    return colour[..., 0] if colour.shape[2] == 1 else colour


def is_alpha(sample: np.ndarray, *, declared: bool) -> bool:
    """Whether a picture's last sample is opacity, and not one more channel.

    Opacity is mostly all or nothing. If the file does not declare any, it can only be padding.
    """
    full = sample == (np.iinfo(sample.dtype).max if sample.dtype.kind in "ui" else 1)
    if not declared:
        return bool(full.all())
    return bool(full.any() and 2 * full.sum() >= np.count_nonzero(sample))


def in_colour(array: Any, axis: int) -> bool:
    """Whether this axis holds red, green and blue, with at most their opacity beside them."""
    if array.shape[axis] != 4:
        return array.shape[axis] == 3
    fourth = np.moveaxis(array, axis, 0)[3]
    plane = fourth[tuple(size // 2 for size in fourth.shape[:-2])]
    top, left = (max(side - SIDE_LOOKED_AT, 0) // 2 for side in plane.shape)
    middle = np.asarray(plane[top : top + SIDE_LOOKED_AT, left : left + SIDE_LOOKED_AT])
    return bool((middle == middle[:1, :1]).all()) or is_alpha(middle, declared=True)
