"""What every format's reader gives: an image's axes and calibration, and a way to its pixels."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ...errors import NucsegError

MAX_PLANE_PIXELS = 30_000 * 30_000
MAX_PLANES = 100_000
UNREADABLE = "Could not read"

Window = tuple[slice, slice]
WHOLE: Window = (slice(None), slice(None))
Read = Callable[[Mapping[str, int], Window], np.ndarray]


class Indexable(Protocol):
    def __getitem__(self, key: tuple[int | slice, ...], /) -> ArrayLike: ...


@dataclass(frozen=True)
class PixelType:
    dtype: np.dtype
    colour: bool = False
    full_scale: float | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """One field of view, with all its time points, channels and planes."""

    sizes: dict[str, int]
    """In the file's order: Y and X, and where there are any T, C, Z, S (colours or alpha) and
    others, which count through scenes."""
    types: tuple[PixelType, ...]
    """One for all channels, or one for each."""
    read: Read
    """Part of the plane at these indices: YX, with a last axis for colour and alpha if any."""
    steps: Mapping[str, float | None] = field(default_factory=dict)
    """µm along X, Y and Z, and seconds along T."""
    positions: tuple[float, ...] | None = None
    """Each plane's depth in µm, where the step does not give it."""
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    name: str = ""
    channels: tuple[str, ...] = ()
    tiled: bool = False
    """Whether reading part of a plane is quicker than reading all of it."""
    levels: tuple[Scene, ...] = ()
    """The smaller copies of a pyramid."""
    readings: tuple[str, ...] = ()
    """Where the file leaves it open, what its axes may be. `sizes` follows the first."""
    holds_labels: bool = False
    lossy: bool = False
    files: tuple[Path, ...] = ()
    """Other files that its header was read from."""

    def __post_init__(self) -> None:
        height, width = self.shape
        if not 0 < height * width <= MAX_PLANE_PIXELS:
            raise NucsegError(
                f"it claims planes of {width}×{height} pixels, and the limit is "
                f"{MAX_PLANE_PIXELS // 10**6} megapixels"
            )
        check_planes(self.sizes)

    @property
    def shape(self) -> tuple[int, int]:
        return self.size("Y"), self.size("X")

    @property
    def axes(self) -> str:
        """The axes that are longer than one, in the file's order."""
        return "".join(axis for axis, size in self.sizes.items() if size > 1)

    @property
    def depths(self) -> tuple[float, ...] | None:
        planes, step = self.size("Z"), self.steps.get("Z")
        if self.positions and len(self.positions) == planes:
            return self.positions
        return tuple(round(z * step, 9) for z in range(planes)) if step and planes > 1 else None

    @property
    def channel_names(self) -> tuple[str, ...]:
        count = self.size("C")
        return self.channels if len(self.channels) == count else ("",) * count

    def size(self, axis: str) -> int:
        return self.sizes.get(axis, 1)

    def type_of(self, channel: int) -> PixelType:
        return self.types[channel if len(self.types) > 1 else 0]


def check_planes(sizes: Mapping[str, int]) -> None:
    for axis, size in sizes.items():
        if axis not in "YX" and not 0 < size <= MAX_PLANES:
            raise NucsegError(f"it claims {size} planes, and the limit is {MAX_PLANES}")


def array_reader(array: Indexable, axes: str) -> Read:
    """`Scene.read` for anything that NumPy's slices can index."""

    def read(at: Mapping[str, int], window: Window) -> np.ndarray:
        within = {"Y": window[0], "X": window[1], "S": slice(None)}
        part = np.asarray(array[tuple(within.get(axis, at.get(axis, 0)) for axis in axes)])
        kept = [axis for axis in axes if axis in within]
        return part.transpose([kept.index(axis) for axis in "YXS" if axis in kept])

    return read


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into a message that names the file."""
    try:
        yield
    except NucsegError as error:
        if not str(error).startswith(UNREADABLE):
            error.args = (f"{UNREADABLE} {path}: {str(error).rstrip('.')}.",)
        raise
    except MemoryError as error:
        raise NucsegError(f"{UNREADABLE} {path}: there is not enough memory.") from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
        raise NucsegError(f"{UNREADABLE} {path}: {cause.rstrip('.')}.") from error
