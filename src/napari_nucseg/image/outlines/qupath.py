"""GeoJSON as QuPath reads and writes it: in pixels, with the plane beside the coordinates."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ...errors import NucsegError
from .fill import inside_rings
from .outline import Kind, Outline, Traced

KINDS: dict[str, Kind] = {
    "annotation": "region",
    "tmaCore": "region",
    "detection": "object",
    "cell": "object",
    # Up to QuPath 0.2, and as a feature's id.
    "PathAnnotationObject": "region",
    "TMACoreObject": "region",
    "PathDetectionObject": "object",
    "PathCellObject": "object",
}
# Those that QuPath gives these classes, so that its own counts and colours apply.
POSITIVE = {"name": "Positive", "color": [250, 62, 62]}
NEGATIVE = {"name": "Negative", "color": [112, 112, 225]}


def read_geojson(content: bytes) -> list[Outline]:
    """A collection or a list of features, one feature, or a bare geometry."""
    try:
        found = json.loads(content)
    except ValueError as error:
        raise NucsegError(f"it is not GeoJSON ({error})") from error
    return list(_outlines(found))


def write_geojson(path: Path, outlines: Iterable[Traced]) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for i, outline in enumerate(outlines):
            file.write("," * bool(i) + "\n" + json.dumps(_feature(outline), separators=(",", ":")))
        file.write("\n]}\n")


def _outlines(node: object) -> Iterator[Outline]:
    if isinstance(node, dict) and "features" in node:
        node = node["features"]
    if isinstance(node, list):
        for feature in node:
            yield from _outlines(feature)
        return
    if not isinstance(node, dict) or not {"geometry", "coordinates", "geometries"} & node.keys():
        raise NucsegError("it is JSON, but not GeoJSON")
    about = node.get("properties") or {}
    kind = about.get("objectType") or about.get("object_type") or node.get("id")
    # Of a cell, the nucleus is what is compared.
    geometry = node.get("nucleusGeometry") or node.get("geometry", node)
    if geometry and kind != "root":
        yield _outline(geometry, about, KINDS.get(str(kind)))
    yield from _outlines(about.get("childObjects", []))


def _outline(geometry: dict, about: dict, kind: Kind | None) -> Outline:
    rings = [np.array(ring, float)[:, :2] for ring in _rings(geometry) if ring]
    if not all(np.isfinite(ring).all() for ring in rings):
        raise NucsegError("an outline has a point that is no number")
    plane, name = geometry.get("plane", {}), str(about.get("name") or "")
    # QuPath keeps an object's measurements in single precision, too little for an id.
    label, measured = name if kind == "object" else "", about.get("measurements")
    if kind == "region" and isinstance(measured, dict):
        label = str(measured.get("label")).removesuffix(".0")
    x, y = np.concatenate(rings).min(axis=0) if rings else (0, 0)
    return Outline(
        name or _class_name(about.get("classification")),
        partial(inside_rings, rings) if rings else None,
        (y, x),
        # QuPath leaves out the first plane and time point.
        plane=int(plane.get("z", 0)),
        time=int(plane.get("t", 0)),
        label=int(label) if re.fullmatch(r"[1-9][0-9]{0,17}", label) else None,
        kind=kind,
    )


def _rings(geometry: dict) -> list[list]:
    match geometry["type"]:
        case "Polygon":
            return geometry["coordinates"]
        case "MultiPolygon":
            return [ring for polygon in geometry["coordinates"] for ring in polygon]
        case "GeometryCollection":
            return [ring for part in geometry["geometries"] for ring in _rings(part)]
    return []


def _class_name(classification: object) -> str:
    if isinstance(classification, dict):
        classification = classification.get("name") or classification.get("names")
    if isinstance(classification, list):
        return ": ".join(map(str, classification))
    return str(classification or "")


def _feature(outline: Traced) -> dict[str, object]:
    polygons = [
        [[*points, points[0]] for points in (ring.tolist() for ring in polygon)]
        for polygon in outline.polygons
    ]
    geometry: dict[str, object] = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    if outline.plane or outline.time:
        geometry["plane"] = {"c": -1, "z": outline.plane or 0, "t": outline.time or 0}
    values = {**outline.measurements, "label": outline.label}
    about: dict[str, object] = {
        "objectType": "annotation" if outline.region else "detection",
        "name": outline.region or str(outline.label),
        "measurements": {k: v + 0 for k, v in values.items() if not isinstance(v, str)},
    }
    if texts := {k: v for k, v in values.items() if isinstance(v, str)}:
        about["metadata"] = texts
    if outline.region:
        about["classification"] = {"name": outline.region}
    elif "positive" in values:
        about["classification"] = POSITIVE if values["positive"] else NEGATIVE
    return {"type": "Feature", "geometry": geometry, "properties": about}
