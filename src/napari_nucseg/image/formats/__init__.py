"""One module for each file format. Each has `scenes(path, raw)`; see `Scene`."""

import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from ...errors import NucsegError
from .axes import as_stated, each_position, upright
from .scene import Scene, Window, reading

FORMATS = {
    **dict.fromkeys([".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", ".svs", ".ndpi"], "tiff"),
    **dict.fromkeys([".png", ".bmp", ".jpg", ".jpeg"], "picture"),
    **dict.fromkeys([".zarr", ".zarr.zip"], "ome_zarr"),
    ".czi": "zeiss",
    ".nd2": "nikon",
    ".lif": "leica",
}
VENDOR_LIBRARIES = ("czifile", "nd2", "liffile")
FILES_WATCHED = 50
# A file that was written this lately may be written again with no change to its time stamp.
CLOCK_TICK_NS = 20_000_000


@dataclass(frozen=True)
class _Header:
    """What was read of a file, and the state that the file was in."""

    key: _Key
    parsed: Sequence[Scene]
    stamps: Mapping[Path, Hashable]

    @property
    def current(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self.stamps.items())

    @cached_property
    def scenes(self) -> Sequence[Scene]:
        """Scenes that follow the file if it is written again. A folder's open each frame anew."""
        if is_frames(self.key.path):
            return self.parsed
        return [
            replace(
                scene,
                read=partial(self._read, i, 0),
                levels=tuple(
                    replace(smaller, read=partial(self._read, i, level))
                    for level, smaller in enumerate(scene.levels, 1)
                ),
            )
            for i, scene in enumerate(self.parsed)
        ]

    def _read(self, index: int, level: int, at: Mapping[str, int], window: Window) -> np.ndarray:
        header = self if self.current else _header(self.key)
        if header is not self and header._layout != self._layout:
            raise NucsegError("its size or type has changed since it was opened. Open it again")
        scene = header.parsed[index]
        return (scene, *scene.levels)[level].read(at, window)

    @cached_property
    def _layout(self) -> list[tuple]:
        return [(s.sizes, s.types, [level.shape for level in s.levels]) for s in self.parsed]


class _Key(NamedTuple):
    path: Path
    raw: bool
    axes: str | None


# A header takes as long to read as the file has planes, and a batch asks once for each time point.
_headers: LRUCache[_Key, _Header] = LRUCache(16)
_lock = threading.Lock()


def format_of(path: Path) -> str | None:
    """The module that reads this path, going by its name; a plain folder has none."""
    name = path.name.lower()
    if path.is_dir():
        return "ome_zarr" if (path / ".zattrs").exists() or (path / "zarr.json").exists() else None
    return next((module for suffix, module in FORMATS.items() if name.endswith(suffix)), None)


def is_frames(path: Path) -> bool:
    """Whether this is a folder of images, and not one image that is stored as a folder."""
    return path.is_dir() and not format_of(path)


def stem(path: Path) -> str:
    """The name without its format: "a" for a.ome.tif."""
    name = path.name
    for suffix in (*FORMATS, ".ome", ".nucseg"):
        if name.lower().endswith(suffix) and len(name) > len(suffix):
            name = name[: -len(suffix)]
    return name


def open_scenes(path: Path, *, raw: bool = False, axes: str | None = None) -> Sequence[Scene]:
    """The images in a file or folder. With `raw`, values are as stored: no palette is applied.

    No file is left open, and each plane is read from the file as it is then.
    """
    return _header(_Key(path.absolute(), raw, (axes or "").strip().upper() or None)).scenes


def file_scenes(path: Path, raw: bool, axes: str | None = None) -> list[Scene]:
    """As `open_scenes`, for a file that is read once and at once."""
    with reading(path):
        path.stat()
        module = format_of(path) or ("ome_zarr" if path.suffix.lower() == ".zip" else None)
        if module is None:
            raise NucsegError(f"its name ends in none of {', '.join(FORMATS)}")
        found = _reader(module)(path, raw)
        if not found:
            raise NucsegError("it holds no image")
        found = [as_stated(scene, axes) if axes else upright(scene) for scene in found]
        return [part for scene in found for part in each_position(scene)]


def _reader(module: str) -> Callable[[Path, bool], list[Scene]]:
    try:
        return import_module(f".{module}", __name__).scenes
    except ImportError as error:
        if not (error.name or "").startswith(VENDOR_LIBRARIES):
            raise
        raise NucsegError(
            "this format needs the formats extra. In the napari-nucseg folder, run: "
            'pip install ".[formats]"'
        ) from error


def _header(key: _Key) -> _Header:
    with _lock:
        header = _headers.get(key)
    if header and header.current:
        return header
    stamps = {key.path: _stamp(key.path)}
    if is_frames(key.path):
        from . import folder

        with reading(key.path):
            scenes = folder.scenes(*key)
    else:
        scenes = file_scenes(*key)
    others = list({file: None for scene in scenes for file in scene.files if file != key.path})
    stamps |= {file: _stamp(file) for file in others[:: 1 + len(others) // FILES_WATCHED]}
    with _lock:
        header = _headers[key] = _Header(key, scenes, stamps)
    return header


def _stamp(path: Path) -> Hashable:
    """Equal to an earlier one only if the file is surely as it was."""
    try:
        about = path.stat()
    except OSError:
        return object()
    if abs(time.time_ns() - about.st_mtime_ns) < CLOCK_TICK_NS:
        return object()
    return about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino
