"""The outline behind the Add tool in 3-D."""

import numpy as np
from scipy import ndimage

from ...labels.method import Sections
from ..steps.intensity import checked_plane
from .method import VolumeMethod


def solid_at(method: VolumeMethod, z: int, point: tuple[int, int]) -> Sections:
    """The nucleus at a point of plane `z`.

    This is the method's own candidate if it has one there, whatever its score. Otherwise it is the
    spot down to half its height, or where there is no spot, a ball of the usual size.
    """
    if candidate := method.candidate_at(z, point):
        return candidate.sections()
    settings, depths = method.complete_settings, method.depths
    radius = settings.nucleus_pixels / 2
    planes = np.flatnonzero(np.abs(depths - depths[z]) <= 3 * radius)
    reaches = np.ceil(3 * radius / np.array([settings.pixel_aspect, 1])).astype(int)
    rows, columns = (
        slice(max(at - reach, 0), min(at + reach + 1, side))
        for at, reach, side in zip(point, reaches.tolist(), method.shape[1:], strict=True)
    )
    crops = [checked_plane(method.plane(at, (rows, columns))) for at in planes.tolist()]
    grey = np.array(crops, np.float32)
    grey = ndimage.gaussian_filter(-grey if settings.dark_nuclei else grey, (0, *[radius / 4] * 2))
    y, x = np.ogrid[rows, columns]
    across = np.hypot((y - point[0]) * settings.pixel_aspect, x - point[1])
    radii = np.hypot((depths[planes] - depths[z])[:, None, None], across) / radius
    click = z - planes[0], point[0] - rows.start, point[1] - columns.start
    mask = ball = radii <= 1
    if (around := (radii > 1.5) & (radii < 3)).any():
        half = (grey[radii < 0.5].mean() + np.median(grey[around])) / 2
        parts, _ = ndimage.label((grey > half) & (radii < 2.3))
        spot = ndimage.binary_fill_holes(parts == parts[click])
        if parts[click] and 0.2 < spot.sum() / ball.sum() < 3:
            mask = spot
    found = {at: np.nonzero(plane) for at, plane in zip(planes.tolist(), mask, strict=True)}
    return {at: (y + rows.start, x + columns.start) for at, (y, x) in found.items() if len(y)}
