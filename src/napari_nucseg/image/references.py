"""Read the outlines that labels are compared with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from ..errors import NucsegError
from .formats import is_frames
from .formats.scene import Window, reading
from .image import Array, choose
from .lazy_planes import lazy_planes
from .outlines.files import described, holds_outlines, read_outlines
from .outlines.outline import Fill, Outline
from .reading import read_labels


def read_reference(path: str | Path, shape: tuple[int, ...], time: int | None = None) -> Array:
    """A label image, a mask or a file of outlines, as a lazy array for labels of `shape`.

    `time` is the time point that is wanted, if the image is one of a series.
    """
    path = Path(path)
    if not holds_outlines(path):
        return _label_image(path, shape, time)
    return outline_labels(path, shape, time)[0]


def outline_labels(
    path: Path, shape: tuple[int, ...], time: int | None = None
) -> tuple[Array, dict[int, str]]:
    """The labels of a file of outlines, and the names of those values that are regions."""
    planes = shape[0] if len(shape) == 3 else 1
    outlines = read_outlines(path, shape, "object")
    if time is not None:
        outlines = [outline for outline in outlines if outline.time in (None, time)]
    elif len({outline.time for outline in outlines} - {None}) > 1:
        raise NucsegError(f"{path} has outlines of several time points. Save those of one.")
    labels, by_plane = list(_labels(outlines)), defaultdict[int, list[tuple[int, Fill]]](list)
    for label, outline in zip(labels, outlines, strict=True):
        z = outline.plane if planes > 1 else 0
        if outline.fill is None:
            raise NucsegError(
                f"{described(path, outline)} is a line, a point or a caption, not an outline."
            )
        if z is None or not 0 <= z < planes:
            raise NucsegError(
                f"{described(path, outline)} is not tied to one of the {planes} planes. "
                "In ImageJ, add each outline to the ROI Manager while its plane is shown."
            )
        by_plane[z].append((label, outline.fill))
    dtype = np.dtype(np.int32 if max(labels, default=0) < 2**31 else np.int64)

    def draw(z: int, window: Window) -> np.ndarray:
        plane = np.zeros(shape[-2:], dtype)
        with reading(path):
            for label, fill in by_plane.get(z, ()):
                around, inside = fill(plane.shape)
                plane[around][inside] = label
        return plane

    pairs = zip(labels, outlines, strict=True)
    names = {label: o.name for label, o in pairs if o.kind == "region" and o.name}
    return lazy_planes(draw, (planes, *shape[-2:]), dtype).reshape(shape), names


def _labels(outlines: Sequence[Outline]) -> Iterator[int]:
    """The values that they were traced from, and new ones for those that were drawn since.

    A copy of an object carries the old value along, but is another object. An outline with the
    name of a region is a part of it.
    """
    fresh = count(max((outline.label or 0 for outline in outlines), default=0) + 1)
    regions = {o.name: o.label for o in outlines if o.kind == "region" and o.label}
    taken = set[tuple[int | None, int | None]]()
    for outline in outlines:
        own = None if (outline.plane, outline.label) in taken else outline.label
        taken.add((outline.plane, outline.label))
        yield own or regions.get(outline.name) or next(fresh)


def _label_image(path: Path, shape: tuple[int, ...], time: int | None) -> Array:
    """Whatever the file calls its axes, planes that make up the image's shape are its planes."""
    try:
        labels = read_labels(path)
        if time is not None and labels.shape[1:] == shape:
            return labels.plane(choose(path, "time", time, [""] * labels.planes))
        return labels.data
    except NucsegError:
        stack, series = ("Z", "T") if is_frames(path) else ("ZYX", "T" + "ZYX"[-len(shape) :])
        in_time = [] if time is None else [(None, time), (series, time)]
        for axes, at in [*in_time, (stack, None)]:
            with suppress(NucsegError):
                planes = read_labels(path, axes=axes, time=at)
                if planes.shape == shape:
                    return planes.data
        raise
