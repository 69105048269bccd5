"""The shipped geometry of the Allen atlas (CCFv2): tissue and cell layers, by sagittal slice.

Coordinates are in µm, as (dorsal to ventral, anterior to posterior): the nose is at the left.
"""

import dataclasses
import functools
from importlib.resources import files

import cv2
import numpy as np

from ....errors import NucsegError
from ..lines import Line

TISSUE_PIXEL = 100.0
"""µm."""
_MIDLINE, _SPACING = 228, 25


@dataclasses.dataclass(frozen=True, eq=False)
class AtlasSlice:
    number: int
    """The plane's index in the 25 µm atlas."""
    tissue: np.ndarray
    """A mask with pixels of `TISSUE_PIXEL`."""
    dorsal: tuple[Line, ...]
    """The layers of the dorsal hippocampus, or of all of it where it is in one piece."""
    ventral: tuple[Line, ...]

    @property
    def lateral(self) -> float:
        """The distance from the midline, in µm."""
        return float((_MIDLINE - self.number) * _SPACING)

    @property
    def outlines(self) -> list[np.ndarray]:
        """Of the tissue, each as (N, 2) points."""
        contours, _ = cv2.findContours(
            self.tissue.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        smooth = (cv2.approxPolyDP(contour, 0.8, closed=True) for contour in contours)
        return [(one[:, 0, ::-1] + 0.5) * TISSUE_PIXEL for one in smooth if len(one) > 2]


@functools.cache
def atlas_slices() -> tuple[AtlasSlice, ...]:
    """From lateral to medial."""
    with (
        (files("napari_nucseg.hippocampus") / "weights" / "atlas.npz").open("rb") as file,
        np.load(file) as stored,
    ):
        numbers, tissue, index, samples = (
            stored[name] for name in ("numbers", "tissue", "line_index", "line_samples")
        )

    def lines(number: int, ventral: bool) -> tuple[Line, ...]:
        chosen = np.flatnonzero((index[:, 0] == number) & (index[:, 2] == ventral))
        return tuple(Line(int(index[i, 1]), samples[i, :, :2], samples[i, :, 2]) for i in chosen)

    return tuple(
        AtlasSlice(int(number), mask, lines(number, False), lines(number, True))
        for number, mask in zip(numbers, tissue, strict=True)
    )


def atlas_slice(number: int) -> AtlasSlice:
    """The shipped slice nearest to plane `number` of the 25 µm atlas."""
    slices = atlas_slices()
    if not slices[0].number <= number <= slices[-1].number:
        raise NucsegError(
            f"The atlas slice must be from {slices[0].number} to {slices[-1].number}, not {number}."
        )
    return min(slices, key=lambda one: abs(one.number - number))
