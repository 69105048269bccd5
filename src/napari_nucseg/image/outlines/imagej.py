"""ImageJ's ROIs: a .roi file, or a zip of them as the ROI Manager saves it."""

import json
import re
import zipfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from .fill import CLOSE, LINE, MOVE, filled
from .outline import Outline, Traced

AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL)
# The ROI Manager's names for outlines on a stack: the plane, then y and x.
NAMED_BY_PLANE = re.compile(r"(\d{4,6})-\d{4,6}-\d{4,6}")
WIDEST_POLYGON = 2**15 - 1
"""A polygon's points are stored in 16 bits, from its corner."""


def read_roi(content: bytes) -> Outline:
    roi = ImagejRoi.frombytes(content)
    area = roi.roitype in AREAS and roi.subtype not in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE)
    named = NAMED_BY_PLANE.match(roi.name)
    position = roi.z_position or roi.position or (int(named[1]) if named else 0)
    label, kind = map(roi.properties.get, ("label", "kind"))
    return Outline(
        roi.name,
        partial(filled, roi) if area else None,
        (roi.top, roi.left),
        plane=position - 1 if position else None,
        time=roi.t_position - 1 if roi.t_position else None,
        label=label if type(label) is int and 0 < label < 2**63 else None,
        kind="region" if kind == "region" else None,
    )


def write_roi_set(path: Path, outlines: Iterable[Traced]) -> None:
    entries = set[str]()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for outline in outlines:
            roi = _roi(outline)
            # The ROI Manager lists these names, so each must be one of its own.
            entry = f"{roi.position:04}-" * bool(roi.position) + re.sub(r"[^\w .+-]", "_", roi.name)
            while entry in entries or entry.startswith("."):
                entry = f"_{entry}"
            entries.add(entry)
            archive.writestr(f"{entry}.roi", roi.tobytes())


def _roi(outline: Traced) -> ImagejRoi:
    rings = [ring for polygon in outline.polygons for ring in polygon]
    # roifile miscounts the characters that take more than 16 bits.
    name = re.sub(r"[^\0-\ud7ff\ue000-\uffff]", "_", outline.region or str(outline.label))
    plane = outline.plane
    roi = ImagejRoi.frompoints(
        np.concatenate(rings), name=name, position=plane, z=plane, t=outline.time
    )
    # These are corners of pixels, which roifile took for pixels.
    roi.right, roi.bottom, roi.roitype = roi.right - 1, roi.bottom - 1, ROI_TYPE.TRACED
    if len(rings) > 1 or max(roi.right - roi.left, roi.bottom - roi.top) > WIDEST_POLYGON:
        roi.multi_coordinates = np.concatenate([_path(ring) for ring in rings])
        roi.roitype, roi.shape_roi_size = ROI_TYPE.RECT, len(roi.multi_coordinates)
        roi.n_coordinates, roi.options = 0, ROI_OPTIONS.NONE
    about = {**outline.measurements, "label": outline.label}
    about |= {"kind": "region"} if outline.region else {}
    roi.props = "".join(f"{_key(key)}: {_value(value)}\n" for key, value in about.items())
    return roi


def _path(ring: np.ndarray) -> np.ndarray:
    steps = np.column_stack([np.full(len(ring), LINE), ring])
    steps[0, 0] = MOVE
    return np.append(steps, CLOSE).astype(np.float32)


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _value(re.sub(r"\W", "_", name))


def _value(value: bool | int | float | str) -> str:
    """As in a file of Java's properties, whose escapes are those of JSON."""
    if isinstance(value, float):
        return f"{value:.10g}"
    return json.dumps(value)[1:-1] if isinstance(value, str) else str(value).lower()
