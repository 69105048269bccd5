"""Between napari's layers and `Image`."""

import dataclasses
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from napari.utils.transforms import Affine

from ..errors import NucsegError
from ..image.formats.scene import Window, reading
from ..image.formats.units import micrometres
from ..image.image import Array, Image, Section, Source, read_now
from ..image.label_files import Spacing
from ..image.lazy_planes import TILE, lazy_planes
from ..image.reading import read_source
from ..image.section_reading import read_sections
from .live.napari_private import DRAWING, called_by
from .series import Series, SeriesArray
from .widgets.tasks import reported

# The key in a layer's metadata for the `Image` that it shows.
SHOWS = "nucseg"
# A grey frame may have a coloured banner; a stained section is coloured throughout.
COLOURFUL = 0.1
NOT_DEPTH = {"c": "channels", "channel": "channels", "t": "time points", "time": "time points"}

LayerData = tuple[Any, dict[str, Any], str]


class _Drawable(da.Array):
    """A dask array on which napari draws an unreadable plane as blank. All others get the error."""

    def __getitem__(self, key: object) -> Array:
        part = super().__getitem__(key)
        if called_by(DRAWING):
            with reported():
                return part.compute(scheduler="synchronous" if part.npartitions == 1 else "threads")
            return np.broadcast_to(part.dtype.type(0), part.shape)
        return part


def image_layer(image: Image, **options: object) -> LayerData:
    """Layer data that shows an image."""
    rgb = image.coloured and bool(image.sections or image.levels or colourful(image))
    data: Any = image.picture if rgb else image.data
    levels: list[Any] = list(image.levels)
    options = {"name": image.name, "metadata": {SHOWS: image}, "rgb": rgb} | options
    # napari would otherwise keep a quarter of the memory full of planes that were once in view.
    options["cache"] = False
    options |= {"multiscale": bool(levels)} | placement(image, data.ndim - rgb)
    if image.time_points > 1:
        series, first = (
            Series(image),
            {"scale": 1, "translate": 0, "units": "pixel", "axis_labels": "t"},
        )
        data, *levels = (SeriesArray(series, rgb, level) for level in range(1 + len(levels)))
        options |= {name: [first[name], *rest] for name, rest in placement(image, 3).items()}
    if data.dtype == np.uint8:
        options["contrast_limits"] = (0, 255)
    elif image.planes > 1 and not (rgb or levels or image.sections):
        options["contrast_limits"] = _contrast(image)
    if isinstance(data, da.Array):
        data, *levels = (_Drawable(a.dask, a.name, a.chunks, a.dtype) for a in (data, *levels))
    return [data, *levels] if levels else data, options, "image"


def _contrast(stack: Image) -> tuple[float, float] | None:
    """Of the middle plane. napari would take the first, which is often above the specimen."""
    with suppress(NucsegError):
        middle = read_now(stack.plane(stack.planes // 2)[: 4 * TILE, : 4 * TILE])
        known = middle[np.isfinite(middle)]
        if known.size and known.min() < known.max():
            return float(known.min()), float(known.max())
    return None


def colourful(image: Image) -> bool:
    """Whether the first plane is in colour to the eye, and not just stored as RGB."""
    with suppress(NucsegError):
        first = image.section(0)
        top, left = (max(0, side // 2 - 1024) for side in first.shape[:2])
        middle = np.asarray(first[top : top + 2048, left : left + 2048])
        return middle.ndim == 3 and bool((middle[..., :1] != middle).mean() > COLOURFUL)
    return False


def placement(image: Image, ndim: int) -> dict[str, Any]:
    """The scale, place and units that show an image's calibration."""
    aspect = image.pixel_aspect
    spacing = Spacing(image.pixel_size, aspect, image.depths)
    if not spacing.pixel_size:
        scale, units = [1, aspect, 1], ["pixel"] * 3
    else:
        scale = [spacing.z_step or 1, spacing.pixel_size * aspect, spacing.pixel_size]
        units = ["um" if spacing.z_step else "pixel", "um", "um"]
    origin = [place * (unit == "um") for place, unit in zip(image.origin, units, strict=True)]
    placed: dict[str, list] = {
        "scale": scale,
        "translate": origin,
        "units": units,
        "axis_labels": ["z", "y", "x"],
    }
    return {name: values[-ndim:] for name, values in placed.items()}


def geometry(layer: Layer, most: int = 3) -> dict[str, Any]:
    """The options that lay another layer on this one's axes of space, or on the last `most`."""
    series = series_of(layer)
    n = min(len(series.now.shape) if series else layer.ndim, most)
    options = {
        name: getattr(layer, name)[-n:] for name in ("scale", "translate", "units", "axis_labels")
    }
    # The shear is listed row by row of a triangle, so that of the last axes comes last.
    options |= {"rotate": layer.rotate[-n:, -n:], "shear": layer.shear[-(n * (n - 1) // 2) :]}
    return options | {"affine": layer.affine.affine_matrix[-n - 1 :, -n - 1 :]}


def shown_by(layer: Layer) -> Image | None:
    """The `Image` that our reader made this layer from, if it still shows that."""
    if series := series_of(layer):
        return series.now
    image, data = layer.metadata.get(SHOWS), finest(layer)
    for shown in (image.data, image.picture) if image else ():
        lazy = isinstance(data, da.Array) and isinstance(shown, da.Array)
        if shown is data or (lazy and shown.name == data.name):
            return image
    return None


def series_of(layer: Layer) -> Series | None:
    """If the layer shows a time series. `shown_by` then gives the time point in view."""
    data = finest(layer)
    return data.series if isinstance(data, SeriesArray) else None


def time_in_view(viewer: ViewerModel, layer: Layer) -> int:
    """Of a TZYX layer."""
    point = ((0,) * layer.ndim + tuple(viewer.dims.point))[-layer.ndim :]
    return int(np.clip(round(layer.world_to_data(point)[0]), 0, layer.level_shapes[0][0] - 1))


def finest(layer: Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def stack_of(layer: ImageLayer) -> Image:
    """Any 2-D or 3-D image layer as a depth stack, with the calibration that the layer states."""
    shown = shown_by(layer)
    if shown is None:
        return _image_of(layer)
    # Not the display's planes, which may be padded.
    stack = read_source(shown.source) if shown.sections and shown.source else shown
    return _recalibrated(stack, shown, geometry(layer))


def sections_of(layer: ImageLayer, *, reopen: bool = True) -> Image:
    """Any 2-D or 3-D image layer as sections, with the pixel size that the layer states.

    Without `reopen` it reads no file, and the sections may lack their names.
    """
    shown = shown_by(layer)
    stated = labels_of(layer)
    if abs(stated.pixel_aspect - 1) > 0.01:
        raise NucsegError(f"The pixels of {layer.name} are not square, as a section's must be.")
    if shown is None:
        return _as_sections(_image_of(layer), reopen=False)
    sections = _as_sections(shown, reopen=reopen)
    sections = dataclasses.replace(sections, origin=stated.origin)
    if _scaled_as_opened(shown, geometry(layer)) and shown.pixel_size == sections.pixel_size:
        return sections
    return sections.with_pixel_sizes([stated.pixel_size] * sections.planes)


def _as_sections(image: Image, *, reopen: bool) -> Image:
    """Each plane as a section. A file that was opened as a stack can give their names."""
    source = image.source
    if image.sections:
        return image
    # Frames that are in the order of their depths may not be in that of their names.
    in_order = source and not (image.depths and source.path.is_dir())
    if reopen and source and in_order and image.time_points == 1 and not source.scene:
        with suppress(NucsegError):
            again = read_sections(source.path, channel=source.channel, axes=source.axes)
            if again.shape == image.shape:
                return again
    sections = tuple(
        Section(name, partial(_read_now, image, z), image.pixel_size)
        for z, name in enumerate(image.names)
    )
    return dataclasses.replace(image, sections=sections)


def _read_now(image: Image, z: int) -> np.ndarray:
    return np.asarray(image.section(z))


def _image_of(layer: ImageLayer) -> Image:
    """The pixels of a layer that did not come from our reader."""
    data = _planes_of(layer)
    if layer.rgb or not isinstance(data, np.ndarray):
        data = _lazy(data, min(layer.ndim, 3), layer.name)
    source = Source(Path(layer.source.path)) if layer.source.path else None
    known = calibration(data.shape[: min(layer.ndim, 3)], geometry(layer))
    channel_axis = -1 if layer.rgb else None
    return Image.from_array(
        data, channel_axis=channel_axis, name=layer.name, source=source, **known
    )


def _lazy(data: Array, ndim: int, name: str) -> da.Array:
    """Another reader's array, plane by plane, and failing with a message as our own do."""

    def read(z: int, window: Window) -> np.ndarray:
        with reading(name):
            part = data[(z, *window)[-ndim:]]
            return (
                part.compute(scheduler="synchronous")
                if isinstance(part, da.Array)
                else np.asarray(part)
            )

    shape = (1,) * (3 - ndim) + tuple(data.shape)
    planes = lazy_planes(read, shape, data.dtype, tiled=max(shape[1:3]) > 2 * TILE)
    return planes if planes.ndim == data.ndim else planes[None]


def labels_of(layer: Labels | ImageLayer, time: int | None = None) -> Image:
    """A layer's values as they are, with the calibration that it states.

    With `time`, a layer of four axes is TZYX.
    """
    if series := series_of(layer):
        data, axes = series.now.data, len(series.now.shape)
    elif time is not None and layer.ndim == 4:
        data, axes = at_time(finest(layer), time), 2 + (layer.level_shapes[0][1] > 1)
    else:
        data, axes = _planes_of(layer), min(layer.ndim, 3)
    placed = geometry(layer, axes)
    labels = Image(data, name=layer.name, **calibration(data.shape[:axes], placed))
    return with_file_depths(labels, layer.metadata, placed)


def at_time(data: Array, time: int) -> Array:
    """Of TZYX: ZYX, or YX if there is one plane."""
    return data[time] if data.shape[1] > 1 else data[time, 0]


def with_file_depths(
    labels: Image, metadata: Mapping[str, Any], placed: Mapping[str, Any]
) -> Image:
    """A layer's scale cannot hold uneven depths, but the file that it came from can."""
    opened = metadata.get(SHOWS)
    if opened and opened.planes == labels.planes and _scaled_as_opened(opened, placed):
        return dataclasses.replace(labels, depths=opened.depths)
    return labels


def _recalibrated(image: Image, shown: Image, placed: Mapping[str, Any]) -> Image:
    """`image`, with what the user has changed of the layer that shows `shown`."""
    stated = calibration(shown.shape, placed)
    if not _scaled_as_opened(shown, placed):
        stated["depths"] = stated["depths"] or image.depths
        return dataclasses.replace(image, **stated)
    moved = not np.allclose(_in_world(placed)[1], placement(shown, len(shown.shape))["translate"])
    return dataclasses.replace(image, origin=stated["origin"]) if moved else image


def calibration(shape: tuple[int, ...], placed: Mapping[str, Any]) -> dict[str, Any]:
    """From a layer's `geometry`. A scale without a unit is in µm, unless it is napari's 1."""
    scale, start = _in_world(placed)
    units = [
        "um" if unit == "pixel" and step != 1 else unit
        for step, unit in zip(scale, map(str, placed["units"]), strict=True)
    ]
    steps = [micrometres(step, unit) for step, unit in zip(scale, units, strict=True)]
    height, width = steps[-2:] if all(steps[-2:]) else (None, None)
    aspect = height / width if width and height else scale[-2] / scale[-1]
    # With no pixel size, a z scale only sets the proportions of the 3-D view.
    z_step = steps[0] if len(shape) == 3 and (width or str(placed["units"][0]) != "pixel") else None
    depths = tuple(z * z_step for z in range(shape[0])) if z_step else None
    origin = [place * (micrometres(1, unit) or 0) for place, unit in zip(start, units, strict=True)]
    return {
        "pixel_size": width,
        "pixel_aspect": float(aspect),
        "depths": depths,
        "origin": (0.0, *origin)[-3:],
    }


def suggested_path(image: Image, *, timed: bool = True) -> Path:
    """Where a file made from this image would go, less its suffix: beside the image."""
    name = image.name + (time_suffix(image) if timed else "")
    folder = image.source.path.parent if image.source else Path.home()
    return folder / name.replace("/", " ").replace("\\", " ")


def time_suffix(image: Image) -> str:
    """For the name of what belongs to one time point of a series."""
    return f" time {image.time}" if image.time_points > 1 else ""


def _in_world(placed: Mapping[str, Any]) -> tuple[list[float], list[float]]:
    """The length of a step along each axis, and the place of the first pixel."""
    own = Affine(**{name: placed[name] for name in ("scale", "translate", "rotate", "shear")})
    matrix = np.asarray(placed["affine"]) @ own.affine_matrix
    steps = np.linalg.norm(matrix[:-1, :-1], axis=0)
    return [float(f"{step:.12g}") for step in steps], matrix[:-1, -1].tolist()


def _scaled_as_opened(shown: Image, placed: Mapping[str, Any]) -> bool:
    opened = placement(shown, len(shown.shape))
    if len(placed["scale"]) != len(opened["scale"]):
        return False
    factors = [[micrometres(1, str(unit)) for unit in each["units"]] for each in (opened, placed)]
    return factors[0] == factors[1] and np.allclose(_in_world(placed)[0], opened["scale"])


def _planes_of(layer: Layer) -> Array:
    """The layer's finest data as YX or ZYX, without leading axes of length one."""
    data, shape = finest(layer), tuple(layer.level_shapes[0])
    if math.prod(shape[:-3]) > 1:
        raise NucsegError(
            f"{layer.name} has {layer.ndim} dimensions, and a stack has at most 3. Open the file "
            "with the NucSeg reader, or right-click the layer and choose Split Stack."
        )
    meaning = layer.ndim > 2 and NOT_DEPTH.get(str(layer.axis_labels[-3]).lower())
    if meaning and shape[-3] > 1:
        raise NucsegError(
            f"The first axis of {layer.name} holds {meaning}, not depth. "
            "Right-click the layer and choose Split Stack."
        )
    if layer.ndim <= 3:
        return data
    # Indexing a Zarr array would read all of it.
    lazy = isinstance(data, np.ndarray | da.Array)
    chunks = (1,) * (layer.ndim - 2) + (-1,) * (data.ndim - layer.ndim + 2)
    return (data if lazy else da.from_array(data, chunks, name=False))[(0,) * (layer.ndim - 3)]
