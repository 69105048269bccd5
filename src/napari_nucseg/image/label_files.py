"""Write labels as calibrated OME-TIFF or OME-Zarr, a plane at a time."""

import functools
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from ..atomic import atomic
from ..cores import side_by_side
from ..errors import NucsegError
from ..measure import planes as large
from ..measure.planes import Sliceable
from .formats.scene import Window
from .formats.tiff_metadata import OWN_LABELS, OWN_Z
from .image import Image

TIFF_SUFFIX, ZARR_SUFFIX = ".ome.tif", ".ome.zarr"
TILE = 512
STRIP_PIXELS = 2**20
LEVELS = (4, 16, 64)
"""By how much each level of a pyramid is smaller than its plane."""


@dataclass(frozen=True)
class Spacing:
    """In µm; `None` where unknown."""

    pixel_size: float | None = None
    pixel_aspect: float = 1.0
    depths: Sequence[float] | None = None
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The z, y and x of the first pixel."""

    @classmethod
    def of(cls, image: Image) -> Spacing:
        return cls(image.pixel_size, image.pixel_aspect, image.depths, image.origin)

    @property
    def z_step(self) -> float | None:
        """The distance between planes, if they are evenly spaced."""
        steps = np.diff(self.depths or ())
        even = steps.size and steps[0] and np.allclose(steps, steps.mean(), rtol=1e-3)
        return round(abs(float(steps.mean())), 9) if even else None

    @property
    def steps(self) -> dict[str, float | None]:
        height = self.pixel_size and self.pixel_size * self.pixel_aspect
        return {"Z": self.z_step, "Y": height, "X": self.pixel_size}


def write_labels(
    path: str | Path,
    planes: Iterable[Sliceable],
    shape: tuple[int, ...],
    dtype: np.dtype,
    spacing: Spacing,
) -> None:
    """Write OME-Zarr if `path` ends in .zarr, else OME-TIFF; whole or not at all."""
    path = Path(path)
    write = _write_zarr if path.suffix.lower() == ".zarr" else _write_tiff
    if (
        write is _write_zarr
        and path.is_dir()
        and not {"zarr.json", ".zgroup"} & {entry.name for entry in path.iterdir()}
    ):
        raise NucsegError(f"{path} is a folder of other files. Choose another name.")
    with atomic(path) as scratch:
        write(scratch, planes, shape, np.dtype(dtype), spacing)


def _write_tiff(
    path: Path,
    planes: Iterable[Sliceable],
    shape: tuple[int, ...],
    dtype: np.dtype,
    spacing: Spacing,
) -> None:
    axes = "ZYX"[-len(shape) :]
    metadata: dict[str, object] = {"axes": axes, "Name": OWN_LABELS}
    for axis in axes:
        if step := spacing.steps[axis]:
            metadata |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": "µm"}
    z, y, x = spacing.origin
    count = math.prod(shape[:-2])
    positions = {"Z": list(spacing.depths or ()), "Y": [y] * count, "X": [x] * count}
    metadata["Plane"] = {
        name: values
        for axis, places in positions.items()
        if (places if axis == "Z" else any(places))
        for name, values in {
            f"Position{axis}": places,
            f"Position{axis}Unit": ["µm"] * count,
        }.items()
    }
    if z:
        metadata["Description"] = f"{OWN_Z}{z}"
    stored = dtype if dtype.itemsize < 8 else np.dtype(np.uint32)
    height, width = shape[-2:]
    tiled, rows = height * width > large.LARGEST_WHOLE, max(STRIP_PIXELS // width, 1)
    options: dict[str, Any] = {"dtype": stored, "photometric": "minisblack", "compression": "zlib"}
    options |= {"tile": (TILE, TILE)} if tiled else {"rowsperstrip": rows}
    strips = [np.s_[top : top + rows, :] for top in range(0, height, rows)]

    def packed(planes: Iterable[Sliceable], size: tuple[int, ...], step: int) -> Iterator[bytes]:
        windows = list(large.squares(size[-2:], TILE)) if tiled else strips
        parts = ((plane, window) for plane in planes for window in windows)
        return side_by_side(lambda part: _packed(*part, step, stored, tiled), parts)

    # A slide gets a pyramid, without which no viewer can show it.
    steps = list(takewhile(lambda step: max(shape) > step * TILE, LEVELS)) if tiled else []
    planes, steps = (list(planes), steps) if len(shape) == 2 else (planes, [])
    with tifffile.TiffWriter(path, ome=True, bigtiff=math.prod(shape) > 2**32) as file:
        finest = packed(planes, shape, 1)
        file.write(finest, shape=shape, subifds=len(steps), metadata=metadata, **options)
        for step in steps:
            size = math.ceil(height / step), math.ceil(width / step)
            file.write(packed(planes, size, step), shape=size, subfiletype=1, **options)


def _packed(plane: Sliceable, window: Window, step: int, dtype: np.dtype, tiled: bool) -> bytes:
    """A window of the level that has every `step`th pixel."""
    if step > 1:
        rows, columns = (slice(side.start * step, side.stop * step, step) for side in window)
        window = rows, columns
    labels = _narrowed(np.asarray(plane[window]), dtype)
    if tiled and not labels.any():
        return _empty_tile(dtype)
    if tiled and labels.shape != (TILE, TILE):
        labels = np.pad(labels, [(0, TILE - side) for side in labels.shape])
    return _deflated(labels)


@functools.cache
def _empty_tile(dtype: np.dtype) -> bytes:
    """Most of a slide's are."""
    return _deflated(np.zeros((TILE, TILE), dtype))


def _deflated(labels: np.ndarray) -> bytes:
    """On labels, zlib-ng is four times as quick as zlib or libdeflate, and best at level 2."""
    pixels = np.ascontiguousarray(labels).data
    if imagecodecs.ZLIBNG.available:
        return bytes(imagecodecs.zlibng_encode(pixels, level=2))
    return zlib.compress(pixels, 2)


def _narrowed(plane: np.ndarray, dtype: np.dtype) -> np.ndarray:
    narrow = plane.astype(dtype, copy=False)
    if narrow is not plane and not np.array_equal(narrow, plane):
        raise NucsegError("These ids need 64 bits, which OME-TIFF lacks. Save them as OME-Zarr.")
    return narrow


def _write_zarr(
    path: Path,
    planes: Iterable[Sliceable],
    shape: tuple[int, ...],
    dtype: np.dtype,
    spacing: Spacing,
) -> None:
    import zarr  # Slow to import.

    from .formats.ome_zarr import OWN

    steps = dict(list(spacing.steps.items())[-len(shape) :])
    names, origin = [axis.lower() for axis in steps], list(spacing.origin[-len(shape) :])
    axes = [
        {"name": name, "type": "space"} | ({"unit": "micrometer"} if step else {})
        for name, step in zip(names, steps.values(), strict=True)
    ]
    placed: list[dict] = [{"type": "scale", "scale": [step or 1.0 for step in steps.values()]}]
    placed += [{"type": "translation", "translation": origin}] * any(origin)
    image = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": placed}]}
    about: dict[str, object] = {
        "ome": {"version": "0.5", "multiscales": [image], "image-label": {}}
    }
    if spacing.depths:
        about[OWN] = {"depths": [float(depth) for depth in spacing.depths], "z": spacing.origin[0]}
    array = zarr.create_group(path, attributes=about).create_array(
        "0",
        shape=shape,
        dtype=dtype,
        chunks=(1, *(min(side, 2048) for side in shape[-2:]))[-len(shape) :],
        dimension_names=names,
    )
    for z, plane in enumerate(planes):
        for window in large.squares(plane.shape, 2048):
            array[(z, *window)[-len(shape) :]] = plane[window]
