"""The shipped cuts of the Allen atlas (CCFv2): its layers in every plane, at several tilts.

A cut's coordinates are (y, x) in µm. Dorsal is up and the nose at the left; in a horizontal cut,
the nose is up.
"""

import dataclasses
import functools
from importlib.resources import files

import numpy as np

from ...errors import NucsegError
from .lines import SG, SP

PLANES = ("sagittal", "coronal", "horizontal")
CA1, CA2, CA3, DG = 1, 2, 3, 4
VOXEL = 25.0
"""µm."""
MIDLINE = 227.5 * VOXEL
# For each plane, the atlas's voxel at level 0, and whether levels rise or fall with the voxel.
_ZERO = {"sagittal": (228, -1), "coronal": (216, -1), "horizontal": (13, 1)}
_LEVEL_FROM = {
    "sagittal": "from the midline",
    "coronal": "from bregma",
    "horizontal": "below bregma",
}


@dataclasses.dataclass(frozen=True, eq=False)
class AtlasCut:
    index: int
    """In `atlas_cuts`. Threads that first ask for those together get objects of their own."""
    plane: str
    number: int
    """The voxel at which it passes between the two hippocampi, on the axis across it."""
    tilt: float
    """Degrees."""
    points: np.ndarray
    """(N, 2), along the middle of the layers. Of two hemispheres, those of the right one."""
    subfields: np.ndarray
    """(N,)."""
    places: np.ndarray
    """(N, 3): each point's µm from the front, from the top and from the midline."""
    outline: np.ndarray
    """(M, 2), of the tissue."""

    @property
    def paired(self) -> bool:
        """Whether it has two hemispheres, each the mirror image of the other."""
        return self.plane != "sagittal"

    @property
    def layers(self) -> np.ndarray:
        return np.where(self.subfields == DG, SG, SP)

    def points_on(self, side: int) -> np.ndarray:
        """Those of the right hemisphere (1), or of the left (-1)."""
        return self.points * (1, side) + (0, MIDLINE * (1 - side))


@functools.cache
def atlas_cuts() -> tuple[AtlasCut, ...]:
    with (
        (files("napari_nucseg.hippocampus") / "weights" / "cuts.npz").open("rb") as file,
        np.load(file) as stored,
    ):
        about, matrices = stored["cuts"], stored["places"]
        pixels = np.split(stored["pixels"], about[:-1, 3].cumsum())
        outlines = np.split(stored["outlines"], about[:-1, 4].cumsum())
    cuts: list[AtlasCut] = []
    for (plane, number, tilt), matrix, rows, outline in zip(
        about[:, :3].tolist(), matrices, pixels, outlines, strict=True
    ):
        places = VOXEL * (rows[:, :2] @ matrix[:, :2].T + matrix[:, 2])
        places[:, 2] = abs(places[:, 2] - MIDLINE)
        cuts.append(
            AtlasCut(
                len(cuts),
                PLANES[plane],
                number,
                tilt,
                VOXEL * rows[:, :2],
                rows[:, 2],
                places,
                VOXEL * outline,
            )
        )
    return tuple(cuts)


def upright_cuts(plane: str) -> list[AtlasCut]:
    """Those without tilt, in order of their numbers."""
    return [cut for cut in atlas_cuts() if cut.plane == plane and not cut.tilt]


def atlas_cut(plane: str, number: int) -> AtlasCut:
    """The upright cut that is nearest to a plane of the 25 µm atlas."""
    if plane not in PLANES:
        raise NucsegError(f"The plane must be one of {', '.join(PLANES)}, not {plane!r}.")
    cuts = upright_cuts(plane)
    if not cuts[0].number <= number <= cuts[-1].number:
        raise NucsegError(
            f"A {plane} atlas slice must be from {cuts[0].number} to {cuts[-1].number}, "
            f"not {number}."
        )
    return min(cuts, key=lambda cut: abs(cut.number - number))


def cuts_to_try(plane: str, number: int | None) -> list[AtlasCut]:
    """Those of a plane and a number, at any tilt. With "auto", a number is not horizontal."""
    if number is not None:
        if plane == "auto":
            plane = "sagittal" if number < MIDLINE / VOXEL else "coronal"
        number = atlas_cut(plane, number).number
    return [
        cut for cut in atlas_cuts() if plane in ("auto", cut.plane) and number in (None, cut.number)
    ]


def level_of(plane: str, number: float) -> float:
    """In mm: from the midline, from bregma (negative behind it), or below bregma."""
    zero, sign = _ZERO[plane]
    return sign * (number - zero) * VOXEL / 1000


def level_in_words(plane: str, number: float) -> str:
    return f"{level_of(plane, number):.2f} mm {_LEVEL_FROM[plane]}".replace("-", "−")
