"""The layers of a section, parted by side, by dorsal or ventral part, and by subfield."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from .steps.cuts import DG
from .steps.landmarks import LEFT, MIDDLE, RIGHT, Landmarks
from .steps.lines import LAYER_NAMES, SG, SP, pixels_of
from .structures import SUBFIELDS

_SIDES = {LEFT: "left", MIDDLE: "", RIGHT: "right"}
_SUBFIELDS = {0: "CA"} | {one.label: one.name for one in SUBFIELDS}


class Zone(NamedTuple):
    side: int
    """Of the image."""
    ventral: bool | None
    """None without landmarks."""
    subfield: int
    """0 for sp without landmarks."""

    @property
    def layer(self) -> int:
        return SG if self.subfield == DG else SP

    def columns(self, image_left: str = "unknown", flipped: bool = False) -> dict[str, str]:
        """What a table says of it. `image_left` is the setting; a `flipped` section reverses it."""
        side = self.side
        if image_left != "unknown":
            # A sagittal section is all of one hemisphere, whichever way it is mounted.
            side = (side or LEFT) * (-1 if image_left == "right" else 1)
        return {
            "side": _SIDES[-side if flipped and self.side else side],
            "side_of": ("image" if image_left == "unknown" else "animal") * bool(side),
            "part": {None: "", False: "dorsal", True: "ventral"}[self.ventral],
            "subfield": _SUBFIELDS[self.subfield],
        }


@dataclasses.dataclass(frozen=True, eq=False)
class Zones:
    shape: tuple[int, ...]
    pixels: dict[Zone, np.ndarray]
    """Each one's (y, x)."""

    @classmethod
    def of(
        cls, labels: np.ndarray, landmarks: Landmarks | None, midline: float | None = None
    ) -> Self:
        """`midline` is the column that parts the sides of what has no landmarks."""
        parts = [one for layer in LAYER_NAMES for one in _parted(labels, layer, landmarks, midline)]
        return cls(labels.shape, dict(sorted(parts, key=lambda part: _rank(part[0]))))

    @property
    def subfields(self) -> np.ndarray:
        """As labels."""
        labels = np.zeros(self.shape, np.uint8)
        for zone, pixels in self.pixels.items():
            labels[*pixels.T] = zone.subfield
        return labels


def _parted(
    labels: np.ndarray, layer: int, landmarks: Landmarks | None, midline: float | None
) -> Iterator[tuple[Zone, np.ndarray]]:
    if not len(pixels := pixels_of(labels, layer)):
        return
    nearest = landmarks.nearest(pixels, layer) if landmarks else None
    if landmarks is None or nearest is None:
        sides = np.full(len(pixels), MIDDLE)
        if midline is not None:
            sides = np.where(pixels[:, 1] < midline, LEFT, RIGHT)
        for side in np.unique(sides).tolist():
            yield Zone(side, None, DG * (layer == SG)), pixels[sides == side]
        return
    columns = np.c_[landmarks.sides, landmarks.ventral, landmarks.subfields]
    kinds, kind_of = np.unique(columns, axis=0, return_inverse=True)
    kind_of = kind_of[nearest]
    for kind in np.unique(kind_of):
        side, ventral, subfield = kinds[kind].tolist()
        yield Zone(side, bool(ventral), subfield), pixels[kind_of == kind]


def _rank(zone: Zone) -> tuple[int, bool, int]:
    return zone.side, bool(zone.ventral), zone.subfield
