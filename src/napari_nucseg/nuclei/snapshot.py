"""One small picture of a stack's nuclei, by which its result is checked at a glance."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import NucsegError
from ..files.pictures import RED, Scale, jpeg, overlay
from ..image.image import Image
from ..image.pairs import LABELS_FILE
from ..image.reading import read_labels
from ..measure.tables import column

SNAPSHOT = "overlay.jpg"
PIXELS, NUCLEI_ACROSS = 420, 50
"""A larger plane is cropped: shrunk further, its nuclei would be too small to judge."""


def plane_shown(planes: pd.DataFrame) -> int:
    """Of those that count, the one whose number of nuclei is the most usual."""
    counted = planes[planes["flag"].fillna("") == ""]
    planes = counted if len(counted) else planes
    order = np.argsort(planes["count"].to_numpy(float, na_value=-1), kind="stable")
    return int(planes["plane"].iloc[order[len(order) // 2]])


def snapshot(
    folder: Path, image: Image | None, planes: pd.DataFrame, nuclei: pd.DataFrame | None = None
) -> bytes:
    """A JPEG of the outlines in a result folder, with a scale bar. Without `image`, on black."""
    labels, z = read_labels(folder / LABELS_FILE), plane_shown(planes)
    if image is not None and image.shape[-2:] != labels.shape[-2:]:
        raise NucsegError(f"{image.name} has changed since it was measured.")
    nuclei = pd.read_csv(folder / "nuclei.csv") if nuclei is None else nuclei
    window = _window(nuclei[nuclei["plane"] == z], labels)
    outlined = np.asarray(labels.plane(z)[window])
    pixels = np.zeros(outlined.shape, np.uint8) if image is None else image.section(z)[window]
    return jpeg(overlay(np.asarray(pixels), {RED: outlined}, Scale.of(labels.pixel_size), PIXELS))


def _window(nuclei: pd.DataFrame, labels: Image) -> tuple[slice, ...]:
    """Around the nucleus that is nearest to the middle of them all."""
    shape, size = np.array(labels.shape[-2:]), labels.pixel_size or 1
    side, centre = PIXELS, shape / 2
    if len(nuclei):
        side = max(side, round(NUCLEI_ACROSS * nuclei[column(nuclei, "diameter")].median() / size))
        places = nuclei[[column(nuclei, "y"), column(nuclei, "x")]].to_numpy(float)
        places = places / (size * labels.pixel_aspect, size)
        centre = places[np.argmin(np.abs(places - np.median(places, axis=0)).sum(axis=1))]
    corner = np.clip(centre - side / 2, 0, np.maximum(shape - side, 0)).astype(int)
    return tuple(slice(start, start + side) for start in corner.tolist())
