"""The paper's line profile through a nucleus (its figure 6)."""

from dataclasses import dataclass

import numpy as np

from ..errors import NucsegError


@dataclass(frozen=True, eq=False)
class LineProfile:
    position: np.ndarray
    """From the centre of the nucleus, in `unit`."""
    intensity: np.ndarray
    """Scaled so that the brightest point is 1."""
    edges: tuple[float, float]
    """Where the line crosses the outline."""
    unit: str


def line_profile(
    image: np.ndarray, labels: np.ndarray, label: int, *, pixel_size: float | None = None
) -> LineProfile:
    """The intensity along the row through a nucleus's centre, to one diameter on either side."""
    rows, columns = np.nonzero(labels == label)
    if not label or not rows.size:
        raise NucsegError(f"There is no nucleus {label} on this plane.")
    row = rows[len(rows) // 2]
    left, right = columns[rows == row].min(), columns[rows == row].max() + 1
    x = np.arange(max(2 * left - right, 0), min(2 * right - left, image.shape[1]))
    intensity = image[row, x].astype(float)
    width = pixel_size or 1.0
    half = (right - left) / 2 * width
    return LineProfile(
        (x - (left + right - 1) / 2) * width,
        intensity / (np.abs(intensity).max() or 1),
        (-half, half),
        "px" if pixel_size is None else "µm",
    )
