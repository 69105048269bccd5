"""Named parts of an image, in each of which nuclei are counted."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

import numpy as np

from ..errors import NucsegError
from ..measure.regions import Area
from ..measure.shapes import compact_labels, object_shapes
from .formats import is_frames, stem
from .formats.scene import Window
from .image import Array, Image, as_array
from .outlines.files import described, holds_outlines, names_by_value, read_outlines
from .outlines.outline import Outline
from .pairs import by_name
from .references import read_reference


@dataclass(frozen=True, eq=False)
class Regions:
    """A label image with a name for each of its values, for `measure_nuclei`.

    Parameters
    ----------
    labels
        Whole numbers, with 0 for no region. Of the image's shape or, to hold for every plane, YX.
    names
        By value. Values that share a name are one region.

    Examples
    --------
    >>> halves = Regions(np.array([[1, 1, 2, 2]]), {1: "left", 2: "right"})
    >>> [area.name for area in halves.on_plane(0, (1, 4))]
    ['left', 'right']
    """

    labels: Array
    names: Mapping[int, str] | None = None

    def __post_init__(self) -> None:
        labels = self.labels.data if isinstance(self.labels, Image) else as_array(self.labels)
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "names", names_by_value(self.names))

    def on_plane(self, z: int, shape: tuple[int, ...]) -> list[Area]:
        """The regions on plane `z` of an image of this shape."""
        if tuple(self.labels.shape) not in (shape, shape[-2:]):
            raise NucsegError(
                f"The regions have the shape {self.labels.shape}, but the image has {shape}."
            )
        if self.labels.dtype.kind not in "bui":
            raise NucsegError(f"Regions must be whole numbers, not {self.labels.dtype}.")
        labels, values = compact_labels(np.asarray(Image(self.labels).plane(z)))
        boxes = object_shapes(labels, len(values)).bbox.tolist()
        parts = []
        for number, (top, left, bottom, right) in enumerate(boxes, 1):
            value, window = int(values[number - 1]), np.s_[top:bottom, left:right]
            name = value if self.names is None else self.names.get(value, str(value))
            parts.append(Area(name, window, labels[window] == number))
        return list(_joined(parts))


@dataclass(frozen=True, eq=False)
class DrawnRegions:
    """Outlines, which may overlap. Those that share a name are one region."""

    outlines: tuple[Outline, ...]

    @classmethod
    def of(cls, outlines: Iterable[Outline], time: int = 0) -> DrawnRegions:
        """Every program ties an outline to the plane in view, whether that was meant or not.

        So outlines that are all on one plane reach through the stack, and likewise through time.
        """
        areas = enumerate((outline for outline in outlines if outline.fill), 1)
        kept = [replace(outline, name=_tidy(outline.name) or f"region {i}") for i, outline in areas]
        if len({outline.time for outline in kept} - {None}) > 1:
            kept = [outline for outline in kept if outline.time in (None, time)]
        if len({outline.plane for outline in kept} - {None}) == 1:
            kept = [replace(outline, plane=None) for outline in kept]
        return cls(tuple(kept))

    def on_plane(self, z: int, shape: tuple[int, ...]) -> list[Area]:
        here = (o for o in self.outlines if o.plane in (None, z))
        parts = (Area(o.name, *o.fill(shape[-2:])) for o in here if o.fill)
        return list(_joined(part for part in parts if part.inside.any()))


AnyRegions = Regions | DrawnRegions


@runtime_checkable
class HasRegions(Protocol):
    """Such as the result of `segment_hippocampus`."""

    @property
    def regions(self) -> Regions: ...


RegionsLike = AnyRegions | HasRegions | Image | Array | Mapping[str, Array] | str | Path


def as_regions(given: RegionsLike, image: Image) -> AnyRegions:
    """What a user passed for the regions of this image."""
    if isinstance(given, AnyRegions):
        return given
    if isinstance(given, HasRegions):
        return given.regions
    if isinstance(given, str | Path):
        return read_regions(regions_file(Path(given), image), image)
    if hasattr(given, "data_to_world"):
        raise NucsegError("Give a napari layer as napari_nucseg.viewer.regions_of(layer, image).")
    if isinstance(given, Mapping):
        return DrawnRegions(tuple(_masks(given, image)))
    return Regions(cast(Array, given))


def regions_file(path: Path, image: Image) -> Path:
    """`path` or, if that is a folder of several images' regions, this image's file in it."""
    if not path.exists():
        raise NucsegError(f"The regions {path} do not exist.")
    if not is_frames(path):
        return path
    name, files = stem(image.source.path) if image.source else image.name, by_name(path)
    if found := files.get(name) or files.get(f"{name}_regions"):
        return found
    raise NucsegError(f"{path} has no regions that are named like the image {name}.")


def read_regions(path: Path, image: Image) -> AnyRegions:
    """From a file of outlines, or from a label image."""
    if not holds_outlines(path):
        time = image.time if image.time_points > 1 else None
        return Regions(read_reference(path, image.shape, time))
    regions = DrawnRegions.of(read_outlines(path, image.shape, "region"), image.time)
    if not regions.outlines:
        raise NucsegError(f"{path} has no outline of an area. Lines and points are no regions.")
    for outline in regions.outlines:
        if not 0 <= (outline.plane or 0) < image.planes:
            raise NucsegError(
                f"{described(path, outline)} is on plane {outline.plane}, and the image's last is "
                f"{image.planes - 1}."
            )
    return regions


def _tidy(name: str) -> str:
    """Names that look alike are one, however their accents and spaces were typed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _masks(masks: Mapping[str, Array], image: Image) -> Iterator[Outline]:
    def fill(mask: Array, z: int, shape: tuple[int, ...]) -> tuple[Window, np.ndarray]:
        return np.s_[0 : shape[0], 0 : shape[1]], np.asarray(Image(mask).plane(z)) != 0

    for name, mask in masks.items():
        if np.shape(mask) not in (image.shape, image.shape[-2:]):
            raise NucsegError(
                f"The region {name} has the shape {np.shape(mask)}, but the image has "
                f"{image.shape}."
            )
        for z in range(image.planes):
            yield Outline(str(name), partial(fill, mask, z), plane=z)


def _joined(parts: Iterable[Area]) -> Iterator[Area]:
    """One area for each name."""
    alike = defaultdict(list)
    for part in parts:
        alike[part.name].append(part)
    for name, own in alike.items():
        starts, stops = (
            np.array([[getattr(side, end) for side in part.window] for part in own])
            for end in ("start", "stop")
        )
        (top, left), (bottom, right) = starts.min(axis=0), stops.max(axis=0)
        inside = np.zeros((bottom - top, right - left), bool)
        for part, (y, x) in zip(own, starts - (top, left), strict=True):
            height, width = part.inside.shape
            inside[y : y + height, x : x + width] |= part.inside
        yield Area(name, np.s_[top:bottom, left:right], inside)
