"""The outlines behind the hand tools: click to add a nucleus, and split one in two."""

import cv2
import numpy as np

from ..errors import NucsegError
from ..image.image import Array
from .model import NucleiModel
from .pipeline import segment_plane
from .settings import WORKING_DIAMETER, NucleiSettings
from .steps.components import fill_holes, morph, touching
from .steps.grid import OVERLAP, Window, with_margin
from .steps.intensity import checked_plane, grey_of


def outline_at(
    plane: Array,
    point: tuple[float, float],
    settings: NucleiSettings,
    model: NucleiModel | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the nucleus at (y, x). Only that part of a lazy plane is read.

    This is the method's own candidate if it has one there, whatever its score. Otherwise it is the
    spot down to half its height, or where there is no spot, a disc of the usual size.
    """
    y, x = (round(value) for value in point)
    if not (0 <= y < plane.shape[0] and 0 <= x < plane.shape[1]):
        raise NucsegError(f"The point ({y}, {x}) is outside the image.")
    box = with_margin(np.s_[y : y + 1, x : x + 1], OVERLAP, settings, plane.shape)
    crop, click = checked_plane(plane[box]), (y - box[0].start, x - box[1].start)
    # The user has pointed at a nucleus, whether or not it lies in the tissue.
    found = segment_plane(crop, settings.replace(field="frame"), model)
    candidates = found.candidates
    if candidates[click]:
        mask = candidates == candidates[click]
    else:
        mask = _spot(grey_of(crop), click, found.settings)
    rows, columns = np.nonzero(mask)
    return rows + box[0].start, columns + box[1].start


def split_object(
    mask: np.ndarray, image: np.ndarray, spacing: tuple[float, ...] = (1, 1)
) -> np.ndarray:
    """Labels 1 and 2 that cover `mask`: cut at its waist or dark seam, else across its length.

    `spacing` has the length of a voxel along each axis, of which there may be two or three.
    """
    from skimage.morphology import local_maxima
    from skimage.segmentation import watershed

    mask = np.asarray(mask, bool)
    points = np.argwhere(mask)
    if len(points) < 2:
        raise NucsegError("An object of one pixel cannot be split.")
    relief = _relief(mask, np.asarray(image, np.float32), spacing)
    peaks = np.argwhere(local_maxima(relief) & mask)
    if len(peaks) > 1:
        # The highest peak, and the one that is both high and far from it.
        heights = relief[*peaks.T]
        first = peaks[heights.argmax()]
        second = peaks[(heights * np.linalg.norm((peaks - first) * spacing, axis=1)).argmax()]
        markers = np.zeros(mask.shape, np.int32)
        markers[*first], markers[*second] = 1, 2
        parts = watershed(-relief, markers, mask=mask, connectivity=mask.ndim)
        parts[mask & (parts == 0)] = 1
        if np.bincount(parts[mask], minlength=3)[1:].min() > 0.1 * len(points):
            return parts
    centred = (points - points.mean(axis=0)) * spacing
    along = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    parts = np.zeros(mask.shape, np.int32)
    parts[mask] = 1 + (along > 0)
    return parts


def _relief(mask: np.ndarray, image: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """High deep inside the mask, and where the image looks most like the mask's middle."""
    from scipy.ndimage import distance_transform_edt, gaussian_filter

    depth = distance_transform_edt(np.pad(mask, 1), spacing)[(slice(1, -1),) * mask.ndim]
    sigma = max(float(depth.max()) / 6, 0.5) / np.array(spacing)
    smooth = gaussian_filter(image, sigma, mode="mirror")
    # Nuclei may be bright or dark.
    sign = 1 if np.average(smooth, weights=depth) >= smooth[mask].mean() else -1
    shade = sign * smooth - (sign * smooth)[mask].min()
    relief = depth / depth.max() + 0.5 * shade / (shade[mask].max() or 1)
    return gaussian_filter(relief * mask, sigma, mode="mirror") * mask


def _spot(crop: np.ndarray, click: tuple[int, int], settings: NucleiSettings) -> np.ndarray:
    window = Window.over(np.s_[0 : crop.shape[0], 0 : crop.shape[1]], settings)
    grey, inside = window.image(crop, np.ones(crop.shape, bool), settings)
    grey = cv2.GaussianBlur(grey, (0, 0), 1.5)
    y, x = (
        (position + 0.5) * zoom - 0.5 for position, zoom in zip(click, window.zoom, strict=True)
    )
    radii = np.hypot(np.arange(len(grey))[:, None] - y, np.arange(grey.shape[1]) - x)
    radii /= WORKING_DIAMETER / 2
    mask = disc = radii <= 1
    middle, around = inside & (radii < 0.5), inside & (radii > 1.5) & (radii < 3)
    if middle.any() and around.any():
        half = (grey[middle].mean() + np.median(grey[around])) / 2
        bright = morph((grey > half) & (radii < 2.3), cv2.MORPH_OPEN, 3)
        spot = fill_holes(touching(bright, radii < 0.2, 4))
        if 0.3 < spot.sum() / disc.sum() < 2.5:
            mask = spot
    on_plane = window.to_plane(mask.astype(np.int32)) > 0
    on_plane[click] = True
    return on_plane
