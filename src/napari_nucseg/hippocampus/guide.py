"""What a user has decided for one section, in place of the method's own choices."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..errors import NucsegError
from .steps.cuts import CA1, DG, atlas_cut
from .steps.landmarks import Landmarks
from .steps.lines import LAYER_NAMES, Line
from .steps.place import Localization
from .steps.section import Region

STAGES = ("localize", "segment", "expand")


@dataclasses.dataclass(frozen=True)
class Guide:
    slice_number: int | None = None
    region: Region | None = None
    accepted: Localization | None = None
    """Points that the user has moved or segmented from. They stand whatever their confidence."""
    stage: str | None = None
    """The last of `STAGES` to run, or None for as many as the settings say."""
    plane: str | None = None
    """That of `slice_number`."""
    landmarks: Landmarks | None = None
    """With the borders of subfields that the user has moved."""
    flipped: bool = False
    """Whether the section was mounted face down, so that its sides are swapped."""

    @property
    def for_labels(self) -> Guide:
        """Without what decides no label."""
        return dataclasses.replace(self, landmarks=None, flipped=False)

    def refitted(self, **changes: Region | int | str | None) -> Guide:
        """With another slice or region, and so without the points of the fit before."""
        return dataclasses.replace(self, accepted=None, **changes)  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        """As JSON holds it."""
        return vars(self) | {
            "accepted": self.accepted and localization_to_dict(self.accepted),
            "landmarks": _landmarks_to_rows(self.landmarks),
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Format 1 knew only sagittal sections, and no subfields."""
        number, region, place, stage = (
            values[name] for name in ("slice_number", "region", "accepted", "stage")
        )
        if stage not in (None, *STAGES):
            raise NucsegError(f"The stage must be one of {', '.join(STAGES)}, not {stage!r}.")
        cut = atlas_cut(values.get("plane") or "sagittal", number) if number else None
        return cls(
            cut.number if cut else None,
            region and Region(*map(int, region)),
            place and localization_from_dict(place),
            stage,
            cut.plane if cut else None,
            _landmarks_from_rows(values.get("landmarks")),
            bool(values.get("flipped")),
        )


def localization_to_dict(place: Localization) -> dict[str, Any]:
    """As JSON holds it."""
    return vars(place) | {
        "atlas_matrix": place.atlas_matrix.tolist(),
        "landmarks": _landmarks_to_rows(place.landmarks),
        "lines": [
            {"layer": line.layer, "points": np.c_[line.points, line.widths].tolist()}
            for line in place.lines
        ],
    }


def localization_from_dict(values: Mapping[str, Any]) -> Localization:
    lines = []
    for line in values["lines"]:
        rows = np.array(line["points"], float).reshape(-1, 3)
        if line["layer"] not in LAYER_NAMES or len(rows) < 2 or not (abs(rows) < 1e6).all():
            raise NucsegError("The saved points of a section are damaged.")
        lines.append(Line(line["layer"], rows[:, :2], rows[:, 2]))
    plane, number = values.get("plane", "sagittal"), int(values["atlas_slice"])
    atlas_cut(plane, number)
    return Localization(
        tuple(lines),
        float(values["confidence"]),
        number,
        np.array(values["atlas_matrix"], float).reshape(3, 3),
        Region(*map(int, values["region"])),
        float(values["pixel_size"]),
        bool(values["mirrored"]),
        bool(values["dark_cells"]),
        plane,
        _landmarks_from_rows(values.get("landmarks")),
    )


def _landmarks_to_rows(landmarks: Landmarks | None) -> list[list[float]] | None:
    return None if landmarks is None else np.column_stack(list(vars(landmarks).values())).tolist()


def _landmarks_from_rows(stored: list[list[float]] | None) -> Landmarks | None:
    if stored is None:
        return None
    rows = np.array(stored, float).reshape(-1, 6)
    least, most = (-1e6, -1e6, CA1, -1, 0, -1), (1e6, 1e6, DG, 1, 1, 1e6)
    if not ((rows >= least) & (rows <= most)).all():
        raise NucsegError("The saved subfields of a section are damaged.")
    subfields, sides, ventral, courses = rows[:, 2:].astype(int).T
    return Landmarks(rows[:, :2], subfields, sides, ventral > 0, courses)
