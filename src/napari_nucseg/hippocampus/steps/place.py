"""What stages 1 and 2 give, in either method."""

import dataclasses

import numpy as np

from .cuts import level_of
from .landmarks import Landmarks
from .lines import Line, points_of
from .section import WORKING_PIXEL, Grid, Region, Section

WINDOW_REACH = 22
"""Working pixels from a window's centre to its edge. It is 236 µm wide: two or three layers."""
SMALLEST = 400
"""µm. No image that is narrower holds a hippocampus."""
MARGIN = 1000
"""µm round the fitted models, for expansion and for the networks' context."""


@dataclasses.dataclass(frozen=True, eq=False)
class Localization:
    """Where the hippocampus lies, in the image's pixels.

    Attributes
    ----------
    lines : tuple of Line
        The fitted models: each layer's centre line, with a width at each point.
    confidence : float
        From 0 to 1.
    atlas_slice : int
        The plane of the 25 µm atlas that fits best. It counts from the side of the brain in a
        sagittal section, where the midline is 228; from the front in a coronal one; and from the
        top in a horizontal one.
    atlas_matrix : (3, 3) array
        Affine, from that slice's (y, x, 1) in µm to the image.
    region : Region
        The part of the image that the later stages work on.
    pixel_size : float
        µm, if the brain were as large as the atlas. It scales the stages, never a measurement.
    mirrored : bool
        Whether a sagittal section, with its dorsal side up, has its nose at the right.
    dark_cells : bool
        Whether cells are darker than what lies between them.
    plane : {"sagittal", "coronal", "horizontal"}
    landmarks : Landmarks or None
        The subfields, sides and parts along the layers.

    Examples
    --------
    >>> place = segment_hippocampus(synthetic_section(seed=2, pixel_size=4.2)[0]).localization
    >>> place.mirrored, place.dark_cells
    (False, True)
    """

    lines: tuple[Line, ...]
    confidence: float
    atlas_slice: int
    atlas_matrix: np.ndarray
    region: Region
    pixel_size: float
    mirrored: bool
    dark_cells: bool
    plane: str = "sagittal"
    landmarks: Landmarks | None = None

    @property
    def level(self) -> float:
        """In mm: from the midline if sagittal, from bregma if coronal, below it if horizontal."""
        return level_of(self.plane, self.atlas_slice)

    def working_grid(self, section: Section) -> Grid:
        """The region, and any points that were dragged out of it."""
        zoom = self.pixel_size / WORKING_PIXEL
        windows = Region.around(points_of(self.lines), WINDOW_REACH / zoom, section.shape)
        corners = np.reshape([windows, self.region], (4, 2)) - np.array([[0], [1], [0], [1]])
        return section.grid(Region.around(corners, 0, section.shape), zoom, self.mirrored)


def ramp(value: float, low: float, high: float) -> float:
    """0 at `low`, 1 at `high`: one factor of a confidence."""
    return float(np.clip((value - low) / (high - low), 0, 1))
