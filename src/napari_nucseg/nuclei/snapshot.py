"""One small picture of a stack's nuclei, by which its result is checked at a glance."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..atomic import atomic
from ..errors import NucsegError
from ..files.pictures import RED, Scale, jpeg, overlay
from ..image.image import Image, read_now
from ..image.pairs import LABELS_FILE
from ..image.reading import read_labels
from ..measure.planes import Sliceable
from ..measure.tables import Measurements, column
from .method import NucleiMethod

SNAPSHOT = "overlay.jpg"
PIXELS, NUCLEI_ACROSS = 420, 50
"""A larger plane is cropped: shrunk further, its nuclei would be too small to judge."""


def plane_shown(planes: pd.DataFrame) -> int:
    """Of those that count, the one whose number of nuclei is the most usual."""
    counted = planes[planes["flag"].fillna("") == ""]
    planes = counted if len(counted) else planes
    order = np.argsort(planes["count"].to_numpy(float, na_value=-1), kind="stable")
    return int(planes["plane"].iloc[order[len(order) // 2]])


def write_snapshot(
    folder: Path, method: NucleiMethod, labels: Sequence[Sliceable], found: Measurements
) -> None:
    """Nothing, if the plane cannot be read: the tables say so."""
    z, settings = plane_shown(found.planes), method.settings
    image = replace(
        method.image, pixel_size=settings.pixel_size, pixel_aspect=settings.pixel_aspect
    )
    with suppress(NucsegError):
        picture = _drawn(image, z, labels[z], found.nuclei)
        with atomic(folder / SNAPSHOT) as scratch:
            scratch.write_bytes(picture)


def snapshot_of(folder: Path, image: Image | None, planes: pd.DataFrame) -> bytes:
    """For a result folder that has none. Without its `image`, the outlines are on black."""
    labels, z = read_labels(folder / LABELS_FILE), plane_shown(planes)
    if image is not None and image.shape != labels.shape:
        raise NucsegError(f"{image.name} has changed since it was measured.")
    image = image or Image(np.broadcast_to(np.uint8(0), labels.shape))
    image = replace(image, pixel_size=labels.pixel_size, pixel_aspect=labels.pixel_aspect)
    return _drawn(image, z, labels.plane(z), pd.read_csv(folder / "nuclei.csv"))


def _drawn(image: Image, z: int, labels: Sliceable, nuclei: pd.DataFrame) -> bytes:
    """A JPEG of the outlines, with a scale bar."""
    needed = [column(nuclei, name) for name in ("y", "x", "diameter")]
    window = _window(nuclei[needed][nuclei["plane"] == z], image)
    pixels, outlined = read_now(image.section(z)[window]), read_now(labels[window])
    return jpeg(overlay(pixels, {RED: outlined}, Scale.of(image.pixel_size), PIXELS))


def _window(nuclei: pd.DataFrame, image: Image) -> tuple[slice, slice]:
    """Around the nucleus that is nearest to the middle of them all."""
    shape, size = np.array(image.shape[-2:]), image.pixel_size or 1
    side, centre = PIXELS, shape / 2
    if len(nuclei):
        side = max(side, round(NUCLEI_ACROSS * nuclei[column(nuclei, "diameter")].median() / size))
        places = nuclei[[column(nuclei, "y"), column(nuclei, "x")]].to_numpy(float)
        places = places / (size * image.pixel_aspect, size)
        centre = places[np.argmin(np.abs(places - np.median(places, axis=0)).sum(axis=1))]
    corner = np.clip(centre - side / 2, 0, np.maximum(shape - side, 0)).astype(int)
    top, left = corner.tolist()
    return np.s_[top : top + side, left : left + side]
