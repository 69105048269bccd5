"""Zeiss CZI, through czifile.

Its own scenes give all channels one type, leave a missing plane black and need the file open, so
it only lists and decodes the sub-blocks, which are put together here.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

import czifile
import numpy as np
from czifile import CziDirectoryEntryDV as Block

from ...errors import NucsegError
from .scene import PixelType, Scene, Window
from .units import full_scale, micrometres, seconds

AXES = "TZCRIHVB"
NO_SCENE = -1

# The sub-blocks of each plane that the file holds, lowest first, by its indices along AXES.
type Planes = dict[tuple[int, ...], list[Block]]


def scenes(path: Path, raw: bool) -> list[Scene]:
    with czifile.CziFile(path) as file:
        _check_whole(file)
        blocks, finest = file.subblock_directory, file.filtered_subblock_directory
        metadata = file.xml_element
    planes: dict[int, Planes] = defaultdict(lambda: defaultdict(list))
    for block in finest:
        at = dict(zip(block.dims, block.start, strict=True))
        planes[block.scene_index][tuple(at.get(axis, 0) for axis in AXES)].append(block)
    # Zeiss's library counts a pyramid's sub-blocks towards a scene's size. They may reach further.
    bounds = defaultdict(list)
    for block in blocks:
        bounds[block.scene_index].append(_bounds(block))
    metadata = Element("ImageDocument") if metadata is None else metadata
    return [
        _scene(path, index, np.array(bounds[index]), planes[index], metadata)
        for index in sorted(planes.keys() - {NO_SCENE} or planes)
    ]


def _check_whole(file: czifile.CziFile) -> None:
    """czifile makes do with the sub-blocks that it finds, which would pass for a shorter stack."""
    directory = czifile.CziSegment(file, file.header.directory_position).data()
    if not isinstance(directory, czifile.CziSubBlockDirectorySegmentData):
        raise NucsegError("it is truncated or damaged: its list of planes is missing")
    if any(block.file_part not in (0, file.header.file_part) for block in directory):
        raise NucsegError("its planes are spread over several files. Save it as one file in ZEN")


def _bounds(block: Block) -> tuple[int, int, int, int]:
    """Top, left, bottom and right, on the stage."""
    sizes = dict(zip(block.dims, block.shape, strict=True))
    if any(sizes.get(axis, 1) > 1 for axis in AXES):
        raise NucsegError("it holds line or spot scans, not planes")
    y, x = map(block.dims.index, "YX")
    return block.start[y], block.start[x], block.stop[y], block.stop[x]


def _scene(path: Path, index: int, bounds: np.ndarray, planes: Planes, metadata: Element) -> Scene:
    rows, columns = (range(bounds[:, i].min(), bounds[:, i + 2].max()) for i in (0, 1))
    indices = dict(zip(AXES, (sorted(set(i)) for i in zip(*planes, strict=True)), strict=True))
    stored = {plane[AXES.index("C")]: blocks[0].pixel_type for plane, blocks in planes.items()}
    places = {plane: np.array([*map(_bounds, blocks)]).T for plane, blocks in planes.items()}
    image = next(metadata.iterfind("Metadata/Information/Image"), Element("Image"))
    listed = dict(enumerate(image.iterfind("Dimensions/Channels/Channel")))
    channels = [listed.get(c, Element("Channel")) for c in indices["C"]]
    types = [
        _type(stored[c], about, image) for c, about in zip(indices["C"], channels, strict=True)
    ]

    def read(at: Mapping[str, int], window: Window) -> np.ndarray:
        plane = tuple(indices[axis][at.get(axis, 0)] for axis in AXES)
        if plane not in places:
            raise NucsegError(f"plane {at.get('Z', 0)} of this channel and time was not recorded")
        y, x = rows[window[0]], columns[window[1]]
        top, left, bottom, right = places[plane]
        within = (top < y.stop) & (bottom > y.start) & (left < x.stop) & (right > x.start)
        kind, channel = types[at.get("C", 0)], channels[at.get("C", 0)]
        samples = 3 if kind.colour else 1
        pixels = np.full((len(y), len(x), samples), _unscanned(kind, channel), kind.dtype)
        with czifile.CziFile(path) as file:
            for i in np.flatnonzero(within):
                into, out_of = zip(
                    _overlap(y, top[i], bottom[i]), _overlap(x, left[i], right[i]), strict=True
                )
                pixels[into] = _pixels(file, planes[plane][i])[*out_of, :samples]
        return pixels if kind.colour else pixels[..., 0]

    steps = {
        distance.get("Id", ""): micrometres(distance.findtext("Value"), "m")
        for distance in metadata.iterfind("Metadata/Scaling/Items/Distance")
    }
    steps["T"] = seconds(image.findtext("Dimensions/T/Positions/Interval/Increment"), "s")
    named = image.find(f"Dimensions/S/Scenes/Scene[@Index='{index}']")
    return Scene(
        {axis: len(values) for axis, values in indices.items()}
        | {"Y": len(rows), "X": len(columns)},
        tuple(types),
        read,
        steps,
        name="" if named is None else named.get("Name", ""),
        channels=tuple(channel.get("Name", "") for channel in channels),
        tiled=True,
    )


def _overlap(window: range, start: int, stop: int) -> tuple[slice, slice]:
    """What a window and a sub-block share along one axis: in the one, and in the other."""
    first, last = max(window.start, start), min(window.stop, stop)
    return slice(first - window.start, last - window.start), slice(first - start, last - start)


def _pixels(file: czifile.CziFile, block: Block) -> np.ndarray:
    """Y, X and samples, at the size that it has on the stage."""
    segment = block.read_segment_data(file)
    if not isinstance(segment, czifile.CziSubBlockSegmentData):
        raise NucsegError("it is damaged: pixels that its header lists are not in the file")
    dtype, samples = block.dtype, block.pixel_type.samples
    size = block.stored_size * dtype.itemsize
    if block.decode and segment.data_size == size:
        # czifile takes what compression left at just its own size for plain pixels.
        pictorial = block.compression.name.startswith("JP")
        layout = {} if pictorial else {"itemsize": dtype.itemsize, "samples": samples}
        pixels = np.frombuffer(block.decode(segment.data(raw=True), out=size, **layout), dtype)
    else:
        pixels = segment.data()
    y, x = map(block.dims.index, "YX")
    pixels = np.moveaxis(pixels.reshape(block.stored_shape), (y, x), (-3, -2))
    pixels = pixels.reshape(pixels.shape[-3:])
    for axis, side in enumerate((block.shape[y], block.shape[x])):
        if side != pixels.shape[axis]:  # Fast Airyscan and PALM store at another scale.
            pixels = pixels.take(np.arange(side) * pixels.shape[axis] // side, axis)
    return pixels


def _type(stored: czifile.CziPixelType, channel: Element, image: Element) -> PixelType:
    if stored.name == "UNKNOWN" or stored.dtype.kind == "c":
        raise NucsegError(f"its pixels are of a type that cannot be read: {stored.name.lower()}")
    bits = channel.findtext("ComponentBitCount")
    if image.findtext("PixelType", stored.name).upper() == stored.name:
        bits = bits or image.findtext("ComponentBitCount")
    return PixelType(stored.dtype, stored.samples > 1, full_scale(bits, stored.dtype))


def _unscanned(kind: PixelType, channel: Element) -> float:
    """What lies between a mosaic's tiles: bare glass is white in bright field."""
    lit = channel.findtext("IlluminationType", "") + channel.findtext("ContrastMethod", "")
    bright = "Brightfield" in lit or (
        kind.colour and "luorescence" not in lit and "Dark" not in lit
    )
    white = kind.full_scale or (1 if kind.dtype.kind == "f" else np.iinfo(kind.dtype).max)
    return white if bright else 0
