"""What the networks are shown: local contrast, which depends on neither exposure nor stain."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

STRIDE = 16
"""The sides of a network's input are multiples of this."""
BORDER = 16
"""The networks lose a layer that runs along the very edge of their input."""


def local_contrast(
    grey: np.ndarray, sigmas: Sequence[float], inside: np.ndarray | None = None
) -> np.ndarray:
    """How much darker each pixel is than its surroundings, for each of several reaches.

    Parameters
    ----------
    grey : (Y, X) float32 array
        Values from 0 to 1.
    sigmas
        The reaches, in pixels.
    inside : (Y, X) bool array, optional
        The pixels that belong to the image. The result is 0 at the others.

    Returns
    -------
    (len(sigmas), Y, X) float32 array
    """
    weight = np.ones_like(grey) if inside is None else inside.astype(np.float32)
    channels = []
    for sigma in sigmas:
        share = 1 if inside is None else _blur(weight, sigma) + 1e-6
        detail = (_blur(grey * weight, sigma) / share - grey) * weight
        spread = _blur(np.abs(detail), sigma) / share
        # arcsinh keeps a faint layer visible beside one that is ten times as dark.
        channels.append(np.arcsinh(detail / (spread + 0.004)))
    return np.stack(channels)


def padded(channels: np.ndarray) -> np.ndarray:
    """(C, Y, X), with a `BORDER` of zeros, and more below and to the right to fill a `STRIDE`."""
    beyond = ((BORDER, BORDER + -(side + 2 * BORDER) % STRIDE) for side in channels.shape[1:])
    return np.pad(channels, [(0, 0), *beyond])


def unpadded(maps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The part of a network's (C, Y, X) output that lies on an input of this (Y, X) shape."""
    return maps[:, BORDER : BORDER + shape[0], BORDER : BORDER + shape[1]]


def turns(
    channels: np.ndarray, chosen: Sequence[int]
) -> Iterator[tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]]:
    """Some of the eight ways to turn and mirror a (C, Y, X) array, each with the way back."""
    flips = (np.s_[:], np.s_[:, :, ::-1], np.s_[:, ::-1], np.s_[:, ::-1, ::-1])
    for way in chosen:
        axes, flip = (0, 1, 2) if way < 4 else (0, 2, 1), flips[way % 4]

        def back(result: np.ndarray, axes: tuple = axes, flip: slice | tuple = flip) -> np.ndarray:
            return result.transpose(axes)[flip]

        yield np.ascontiguousarray(channels[flip].transpose(axes)), back


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A wide Gaussian blur, made on a coarse grid."""
    height, width = image.shape
    size = max(1, round(2 * width / sigma)), max(1, round(2 * height / sigma))
    coarse = cv2.GaussianBlur(cv2.resize(image, size, interpolation=cv2.INTER_AREA), (0, 0), 2)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)
