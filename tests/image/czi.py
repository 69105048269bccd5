"""A small writer of CZI files. Zeiss's open libCZI reads them, but for 8-bit colour in JPEG XR."""

import struct
from dataclasses import dataclass, field

import imagecodecs
import numpy as np

TYPES = {("u1", 1): 0, ("u2", 1): 1, ("f4", 1): 2, ("u1", 3): 3, ("u2", 3): 4, ("c8", 1): 10}
# Each one's number, and how it stores pixels of red, green and blue.
COMPRESSIONS = {
    "none": (0, lambda rgb: rgb[..., ::-1].tobytes()),
    "jpegxr": (4, lambda rgb: imagecodecs.jpegxr_encode(np.ascontiguousarray(rgb), level=1.0)),
    "zstd0": (5, lambda rgb: imagecodecs.zstd_encode(rgb[..., ::-1].tobytes())),
    "zstd1": (6, lambda rgb: b"\x01" + imagecodecs.zstd_encode(rgb[..., ::-1].tobytes())),
}
HEADER_BYTES = 32 + 512


@dataclass
class Tile:
    pixels: np.ndarray
    at: dict[str, int] = field(default_factory=dict)
    """Its first index along any of X, Y, Z, C, T, S (scene) and M (place in a mosaic's pile)."""
    compression: str = "none"
    shrunk: int = 1
    """How many pixels of the stage each of its own spans."""
    pyramid: bool = False
    part: int = 0
    """Which of several files holds it."""


def write_czi(path, tiles, steps=None, image=""):
    """`steps` are in µm, and `image` is the XML inside the metadata's Image element."""
    body, entries = b"", []
    for tile in tiles:
        entries.append(_entry(tile, HEADER_BYTES + len(body)))
        data = bytes(COMPRESSIONS[tile.compression][1](np.atleast_3d(tile.pixels)))
        head = struct.pack("<iiq", 0, 0, len(data)) + entries[-1]
        body += _segment("ZISRAWSUBBLOCK", head.ljust(256, b"\0") + data)
    distances = "".join(
        f'<Distance Id="{axis}"><Value>{step / 1e6}</Value></Distance>'
        for axis, step in (steps or {}).items()
    )
    xml = (
        f"<ImageDocument><Metadata><Information><Image>{image}</Image></Information>"
        f"<Scaling><Items>{distances}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    metadata = _segment("ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    directory = _segment("ZISRAWDIRECTORY", struct.pack("<i124x", len(tiles)) + b"".join(entries))
    end = HEADER_BYTES + len(body)
    header = struct.pack("<ii44xqq444x", 1, 0, end + len(metadata), end)
    path.write_bytes(_segment("ZISRAWFILE", header) + body + metadata + directory)
    return path


def _entry(tile, position):
    height, width, samples = np.atleast_3d(tile.pixels).shape
    sizes = {"X": (width * tile.shrunk, width), "Y": (height * tile.shrunk, height)}
    at = {"X": 0, "Y": 0, "C": 0} | tile.at
    kind, compression = TYPES[tile.pixels.dtype.str[1:], samples], COMPRESSIONS[tile.compression][0]
    pyramid = 2 * tile.pyramid
    entry = struct.pack(
        "<2siqiiB5xi", b"DV", kind, position, tile.part, compression, pyramid, len(at)
    )
    for axis, start in at.items():
        size, stored = sizes.get(axis, (1, 1))
        entry += struct.pack("<4siifi", axis.encode(), start, size, 0, stored)
    return entry


def _segment(name, data):
    room = len(data) + -len(data) % 32
    return struct.pack("<16sqq", name.encode(), room, len(data)) + data.ljust(room, b"\0")
