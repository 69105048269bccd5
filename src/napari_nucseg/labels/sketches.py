"""The regions that a user has drawn on an image, as an analysis keeps them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ..image.outlines.fill import inside_rings
from ..image.outlines.outline import Outline
from ..image.regions import DrawnRegions

KINDS = ("polygon", "rectangle", "ellipse")
ELLIPSE_POINTS = 360


@dataclass(frozen=True)
class Sketch:
    name: str
    kind: str
    points: tuple[tuple[float, float], ...]
    """Rows and columns, from the middle of the first pixel. An ellipse has its box's corners."""
    plane: int | None = None
    time: int | None = None

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Raises ValueError, KeyError or TypeError for what `vars` of one would not give."""
        kind, points = values["kind"], tuple((float(y), float(x)) for y, x in values["points"])
        enough = len(points) >= 2 if kind == "polygon" else len(points) == 4
        if kind not in KINDS or not enough or not np.isfinite(points).all():
            raise ValueError("It is no shape.")
        plane, time = (None if values[at] is None else int(values[at]) for at in ("plane", "time"))
        return cls(str(values["name"]), kind, points, plane, time)

    def outline(self) -> Outline:
        points = np.array(self.points)
        ring = _ellipse(points) if self.kind == "ellipse" else points
        # Outlines count from the corner of the first pixel.
        fill = partial(inside_rings, [ring[:, ::-1] + 0.5])
        return Outline(self.name, fill, plane=self.plane, time=self.time)


def sketched_regions(sketches: Iterable[Sketch], time: int = 0) -> DrawnRegions:
    return DrawnRegions.of((sketch.outline() for sketch in sketches), time)


def _ellipse(corners: np.ndarray) -> np.ndarray:
    """The one within a parallelogram."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_POINTS, endpoint=False)
    radii = (corners[[1, 3]] - corners[0]) / 2
    return corners.mean(axis=0) + np.column_stack([np.cos(angles), np.sin(angles)]) @ radii
