"""Checksums of files, and of planes' pixels, which tell whether labels belong to their image.

None is ever cached: an array can be changed in place, and a file rewritten.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import dask.array as da
import numpy as np

from ..cores import side_by_side
from ..errors import Cancelled, UnreadablePlane
from ..image.image import Array, Image, read_now
from ..progress import Progress, unwatched
from .method import is_slide_sized
from .watching import plane_progress

BANDS_AT_ONCE = 4


def plane_checksum(image: Image, z: int) -> str:
    """Of the plane's shape, type and pixels, whichever way a file stores them."""
    with reading_plane():
        plane = image.section(z)
        digest = hashlib.sha256(
            f"{tuple(map(int, plane.shape))} {stored_type(plane).name}".encode()
        )
        for band in bands(plane):
            digest.update(band)
    return digest.hexdigest()[:32]


def plane_checksums(
    image: Image, progress: Progress = unwatched, planes: list[int] | None = None
) -> dict[int, str]:
    """Of these planes, by default all. Those that cannot be read are left out."""
    planes = list(range(image.planes)) if planes is None else planes
    checksums = {}
    for done, z in enumerate(planes):
        progress(done, len(planes))
        try:
            checksums[z] = plane_checksum(image, z)
        except UnreadablePlane:
            continue
    return checksums


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stored_type(pixels: Array) -> np.dtype:
    """That of a copy of the pixels in a file. Bits become bytes, since readers turn 1 into 255."""
    return np.dtype(np.uint8) if pixels.dtype == bool else pixels.dtype


def bands(plane: Array) -> Iterator[memoryview]:
    """A plane's bytes, little-endian, from top to bottom. A slide is never in memory whole."""
    parts: list[Array] = [plane]
    if isinstance(plane, da.Array):
        edges = np.cumsum([0, *plane.chunks[0]]).tolist()
        parts = [plane[top:bottom] for top, bottom in pairwise(edges)]
    progress = plane_progress if is_slide_sized(plane.shape[:2]) else unwatched
    for done, part in enumerate(side_by_side(read_now, parts, min(len(parts), BANDS_AT_ONCE))):
        progress(done, len(parts))
        yield np.ascontiguousarray(part, part.dtype.newbyteorder("<")).data


@contextmanager
def reading_plane() -> Iterator[None]:
    """Layers come from any plugin's reader, so reading one of their planes can raise anything."""
    try:
        yield
    except Cancelled:
        raise
    except Exception as error:
        raise UnreadablePlane(str(error) or type(error).__name__) from error
