"""Read and write files of outlines, for ImageJ or for QuPath by their suffix."""

import functools
import gzip
import math
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from ...atomic import atomic
from ...errors import NucsegError
from ...measure.planes import Sliceable
from ..formats import format_of
from ..formats.scene import reading
from ..image import Array, Image
from ..masks import as_objects
from . import GEOJSON_SUFFIXES, IMAGEJ_SUFFIX, OUTLINE_SUFFIXES, QUPATH_SUFFIX
from .imagej import read_roi, write_roi_set
from .outline import Kind, Outline, Traced
from .qupath import read_geojson, write_geojson
from .tracing import traced

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2**30
PAGE, PAGES_KEPT = 2048, 32


def holds_outlines(path: Path) -> bool:
    return path.suffix.lower() in OUTLINE_SUFFIXES and not format_of(path)


def read_outlines(path: Path, shape: tuple[int, ...], kind: Kind) -> list[Outline]:
    """A file's outlines, for an image of this shape.

    QuPath's files may hold both regions and the objects in them. Only those of `kind` are then
    taken.
    """
    with reading(path):
        outlines = [
            outline
            for name, content in _members(path)
            for outline in ([read_roi(content)] if name.endswith(".roi") else read_geojson(content))
        ]
    outlines = [outline for outline in outlines if outline.kind == kind] or outlines
    for outline in outlines:
        if outline.corner[0] >= shape[-2] or outline.corner[1] >= shape[-1]:
            raise NucsegError(
                f"{described(path, outline)} lies outside the image of {shape[-1]}×{shape[-2]}, "
                "so was drawn on another."
            )
    return outlines


def described(path: Path, outline: Outline) -> str:
    return f"{path}: the outline {outline.name}" if outline.name else f"{path}: an outline"


def save_outlines(
    labels: Image | Array,
    path: str | Path,
    *,
    names: Mapping[int, str] | None = None,
    table: pd.DataFrame | None = None,
) -> None:
    """Write labels as an ImageJ ROI set or as QuPath GeoJSON.

    The outlines run along the edges of pixels, with any holes and pieces, so that they give back
    the very same pixels.

    Parameters
    ----------
    labels
        YX or ZYX. They are read a plane at a time. A mask of 1 or 8 bits is taken part by part.
    path
        Ends in .zip for ImageJ, or in .geojson for QuPath.
    names
        A name for each value, if the labels are regions, such as subfields. QuPath then gets
        annotations in place of detections.
    table
        Measurements to go with the outlines, such as the `nuclei` of `measure_nuclei`. It has a
        column `label` and, unless its rows hold for every plane, `plane`. If it has several time
        points, the labels must be an `Image` of one of them.

    Examples
    --------
    >>> found = measure_nuclei(stack, labels)  # doctest: +SKIP
    >>> save_outlines(labels, "nuclei.geojson", table=found.nuclei)  # doctest: +SKIP
    """
    stack = labels if isinstance(labels, Image) else Image.from_array(labels)
    if stack.data.ndim not in (2, 3) or stack.data.dtype.kind not in "bui":
        raise NucsegError(
            f"Labels must be YX or ZYX whole numbers, not {stack.data.dtype} of {stack.shape}."
        )
    names = names_by_value(names)
    may_be_mask = names is None and stack.data.dtype.itemsize == 1
    planes = (
        as_objects(stack.data, z) if may_be_mask else np.asarray(stack.plane(z))
        for z in range(stack.planes)
    )
    time = stack.time if stack.time_points > 1 else None
    write_outlines(path, planes, stack=stack.planes > 1, names=names, table=table, time=time)


def names_by_value(given: Mapping[int, str] | None) -> dict[int, str] | None:
    """What a user passed for the names of regions."""
    if given is not None and not isinstance(given, Mapping):
        raise NucsegError('Give the names by their values, as in {1: "cortex", 2: "medulla"}.')
    return None if given is None else {value: str(name) for value, name in given.items()}


def write_outlines(
    path: str | Path,
    planes: Iterable[Sliceable],
    *,
    stack: bool,
    names: Mapping[int, str] | None = None,
    table: pd.DataFrame | None = None,
    time: int | None = None,
) -> None:
    """As `save_outlines`, from the planes in order. With `stack`, outlines are tied to theirs."""
    write_traced(Path(path), outlines_of(planes, stack=stack, names=names, table=table, time=time))


def outlines_of(
    planes: Iterable[Sliceable],
    *,
    stack: bool,
    names: Mapping[int, str] | None = None,
    table: pd.DataFrame | None = None,
    time: int | None = None,
) -> Iterator[Traced]:
    table = None if table is None else _at_time(table, time)
    for z, plane in enumerate(planes):
        row_of = None if table is None else _by_label(table, z)
        for label, polygons in traced(plane):
            name = None if names is None else names.get(label, str(label))
            values = row_of(label) if row_of else {}
            yield Traced(label, polygons, z if stack else None, time, name, values)


def write_traced(path: Path, outlines: Iterable[Traced]) -> None:
    writers = {IMAGEJ_SUFFIX: write_roi_set, QUPATH_SUFFIX: write_geojson}
    if path.suffix.lower() not in writers:
        raise NucsegError(
            f"{path.name} must end in {IMAGEJ_SUFFIX} for ImageJ, or in {QUPATH_SUFFIX} for QuPath."
        )
    with atomic(path) as scratch:
        writers[path.suffix.lower()](scratch, outlines)


def known_values(table: pd.DataFrame) -> list[dict[str, bool | int | float | str]]:
    """Each row without its blanks, which neither format can hold."""
    names = [str(name) for name in table]
    return [
        {
            name: value
            for name, value in zip(names, row, strict=True)
            if (math.isfinite(value) if isinstance(value, float) else isinstance(value, int | str))
        }
        for row in table.astype(object).to_numpy().tolist()
    ]


def _at_time(table: pd.DataFrame, time: int | None) -> pd.DataFrame:
    """Every time point has the same ids, so the rows of another would pass for this one's."""
    if "label" not in getattr(table, "columns", ()):
        raise NucsegError(
            "The table that goes with outlines needs a column `label`, as the `nuclei` of "
            "measure_nuclei have."
        )
    if "time" not in table or table["time"].nunique() < 2:
        return table
    if time is None:
        raise NucsegError("The table has several time points. Give the rows of these labels' own.")
    return table[table["time"] == time]


def _by_label(table: pd.DataFrame, z: int) -> Callable[[int], dict[str, bool | int | float | str]]:
    """Gives a label's row. As dictionaries, all those of a slide would take gigabytes."""
    own = np.flatnonzero(table["plane"] == z) if "plane" in table else np.arange(len(table))
    places = dict(zip(table["label"].to_numpy()[own].tolist(), range(len(own)), strict=True))

    @functools.lru_cache(PAGES_KEPT)
    def page(number: int) -> list[dict[str, bool | int | float | str]]:
        return known_values(table.iloc[own[number * PAGE : (number + 1) * PAGE]])

    return lambda label: (
        page(places[label] // PAGE)[places[label] % PAGE] if label in places else {}
    )


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name, in small letters, and the content of the file or of each one that it packs."""
    suffix = path.suffix.lower()
    if suffix != IMAGEJ_SUFFIX:
        with gzip.open(path) if suffix == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1 if suffix == ".gz" else _checked(path.stat().st_size))
        _checked(len(content))
        yield path.name.lower(), content
        return
    with zipfile.ZipFile(path) as archive:
        # macOS adds a hidden ._name.roi for each file that it zips.
        seen = [m for m in archive.infolist() if not PurePosixPath(m.filename).name.startswith(".")]
        members = [m for m in seen if m.filename.lower().endswith((".roi", *GEOJSON_SUFFIXES))]
        if seen and not members:
            raise NucsegError("it holds no ImageJ ROIs and no GeoJSON")
        _checked(sum(member.file_size for member in members))
        for member in members:
            yield member.filename.lower(), archive.read(member)


def _checked(size: int) -> int:
    if size > MAX_BYTES:
        raise NucsegError(f"it holds over {MAX_BYTES >> 30} GB of outlines")
    return size
