"""An image as the rest of the package sees it: lazy planes, with what is known of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..errors import NucsegError
from .colour import COLOURS, in_colour, to_grey

CHOICES_LISTED = 12


class Array(Protocol):
    """A NumPy or dask array, or anything else that is sliced as they are."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __array__(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Source:
    """The part of a file or folder that an image was read from: `read_stack`'s arguments."""

    path: Path
    channel: int | None = None
    scene: int | None = None
    time: int | None = None
    axes: str | None = None


@dataclass(frozen=True, eq=False)
class Section:
    """A plane that is a picture of its own, with its own name, size and pixel size."""

    name: str
    read: Callable[[], np.ndarray]
    pixel_size: float | None = None
    channels: tuple[tuple[str, Callable[[], np.ndarray]], ...] = ()
    """The name of each channel of its own file, and what reads it. Files may differ in these."""


@dataclass(frozen=True, eq=False)
class Image:
    """A plane or a stack: one channel at one time, from which `at` reaches all the others.

    `read_stack` and `read_sections` give one for a file, and `Image.from_array` for an array with
    colours or channels. What is not known of the calibration is `None`.

    Attributes
    ----------
    data
        Grey values, YX or ZYX. From a file, a dask array that reads only the planes asked for.
    pixel_size
        The width of a pixel in µm.
    depths
        Each plane's depth in µm.
    pixel_aspect
        A pixel's height over its width.
    full_scale
        The intensity that counts as white, if the file states it.
    name
        For layers, tables and files.
    source
        Where it was read from.
    rgb
        If the image is in colour, `data` with a last axis of red, green and blue.
    levels
        Smaller copies of `picture`, for display.
    origin
        The z, y and x of the first pixel in µm.
    channel_names, channel
        A name for each channel, empty where the file has none, and which of them this is. A colour
        image has the channels red, green and blue, and `channel` is `None` until one is chosen.
    time_points, time, time_step
        How many time points there are, which of them this is, and the seconds between them.
    sections
        Where the planes are pictures of their own. `data` then pads them at the bottom and right.

    Examples
    --------
    >>> image = Image(np.zeros((3, 64, 64), np.uint8), pixel_size=0.75, depths=(0, 4, 8))
    >>> image.planes, image.plane(1).shape
    (3, (64, 64))
    """

    data: Array
    pixel_size: float | None = None
    depths: tuple[float, ...] | None = None
    pixel_aspect: float = 1.0
    full_scale: float | None = None
    name: str = "image"
    source: Source | None = None
    rgb: Array | None = field(default=None, repr=False)
    levels: tuple[Array, ...] = field(default=(), repr=False)
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    channel_names: tuple[str, ...] = ("",)
    channel: int | None = None
    time_points: int = 1
    time: int = 0
    time_step: float | None = None
    sections: tuple[Section, ...] = field(default=(), repr=False)
    _select: Callable[[int | None, int], Image] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.depths is not None:
            object.__setattr__(self, "depths", tuple(map(float, self.depths)))
            if self.data.ndim == 3 and len(self.depths) != self.planes:
                raise NucsegError(f"There are {len(self.depths)} depths for {self.planes} planes.")

    @classmethod
    def from_array(
        cls,
        array: Any,
        *,
        channel_axis: int | None = None,
        channel: int | str | None = None,
        **known: Any,
    ) -> Image:
        """An image of pixels that are at hand. It is lazy if `array` is a dask array.

        Parameters
        ----------
        array
            YX or ZYX, and `channel_axis` if there is one.
        channel_axis
            The axis of colours or channels. Three are red, green and blue, unless `channel` or
            `channel_names` is given. So are four, if the last looks like opacity.
        channel
            Which channel to take: its name, or its number from 0.
        **known
            Any other attribute of `Image`, such as `pixel_size` in µm.

        Returns
        -------
        image

        Examples
        --------
        >>> image = Image.from_array(np.zeros((64, 80, 3), np.uint8), channel_axis=-1)
        >>> image.coloured, image.shape, image.section(0).shape
        (True, (64, 80), (64, 80, 3))
        """
        array = as_array(array)
        if unknown := known.keys() - {each.name for each in fields(cls)}:
            raise NucsegError(
                f"An image has no {', '.join(sorted(unknown))}. Its calibration is pixel_size, "
                "pixel_aspect and depths."
            )
        if channel_axis is None:
            choose("The image", "channel", channel, [""])
            return cls(array, **known)
        if array.ndim < 3 or channel_axis not in range(-array.ndim, array.ndim):
            raise NucsegError(
                f"Axis {channel_axis} of an image of shape {array.shape} is not one of colours."
            )
        pixels = np.moveaxis(array, channel_axis, -1)
        coloured = channel is None and "channel_names" not in known and in_colour(pixels, -1)
        names = known.pop("channel_names", COLOURS if coloured else ("",) * pixels.shape[-1])
        if not coloured and len(names) != pixels.shape[-1]:
            raise NucsegError(f"There are {len(names)} names for {pixels.shape[-1]} channels.")

        def select(channel: int | str | None, time: int) -> Image:
            about: dict[str, Any] = known | {"channel_names": tuple(names), "_select": select}
            if coloured and channel is None:
                return cls(to_grey(pixels[..., :3]), rgb=pixels[..., :3], **about)
            channel = choose("The image", "channel", channel, names)
            return cls(pixels[..., channel], channel=channel, **about)

        return select(channel, 0)

    @property
    def shape(self) -> tuple[int, ...]:
        """YX or ZYX: the shape of its labels."""
        return tuple(self.data.shape)

    @property
    def planes(self) -> int:
        return self.data.shape[0] if self.data.ndim == 3 else 1

    @property
    def coloured(self) -> bool:
        """Whether it is stored as red, green and blue, none of which was chosen."""
        return self.rgb is not None

    @property
    def picture(self) -> Array:
        """All that the image shows: `rgb` if it is in colour, else `data`."""
        return self.data if self.rgb is None else self.rgb

    @property
    def names(self) -> tuple[str, ...]:
        """Each plane's name."""
        if self.sections:
            return tuple(section.name for section in self.sections)
        return tuple(self.name + f"_{z}" * (self.planes > 1) for z in range(self.planes))

    @property
    def pixel_sizes(self) -> tuple[float | None, ...]:
        """Each plane's pixel size in µm. Sections that differ in it have no `pixel_size`."""
        if self.sections and self.pixel_size is None:
            return tuple(section.pixel_size for section in self.sections)
        return (self.pixel_size,) * self.planes

    def plane(self, z: int) -> Any:
        """Plane `z` in grey, as lazy as `data` is."""
        return self.data[z] if self.data.ndim == 3 else self.data

    def section(self, z: int) -> Any:
        """Plane `z` at its own size: YX3 if it is in colour, else YX.

        It is as lazy as `data` is, except that one of `sections` is read at once.
        """
        if self.sections:
            return self.sections[z].read()
        return self.picture[z] if self.data.ndim == 3 else self.picture

    def at(self, *, channel: int | str | None = None, time: int | None = None) -> Image:
        """Another channel or time point, with this image's name and calibration.

        Parameters
        ----------
        channel, time
            Counted from 0, or a channel's name. What is left out stays as it is.

        Returns
        -------
        image
            No plane has been read for it yet.

        Examples
        --------
        >>> both = np.stack([np.zeros((8, 8)), np.ones((8, 8))])
        >>> first = Image.from_array(both, channel_axis=0, channel=0, pixel_size=0.5)
        >>> second = first.at(channel=1)
        >>> float(second.data.max()), second.pixel_size
        (1.0, 0.5)
        """
        time = self.time if time is None else time
        if time != self.time:
            choose(self.name, "time", time, [""] * self.time_points)
        if isinstance(channel, str):
            channel = choose(self.name, "channel", channel, self.channel_names)
        if self._select is None:
            choose(self.name, "channel", channel, [""])
            return self
        other = self._select(self.channel if channel is None else channel, time)
        kept = ("pixel_size", "depths", "pixel_aspect", "name", "origin")
        other = replace(other, **{name: getattr(self, name) for name in kept})
        return other.with_pixel_sizes(self.pixel_sizes) if self.sections else other

    def with_pixel_sizes(self, sizes: Sequence[float | None]) -> Image:
        """The same pixels, with a pixel size in µm for each plane."""
        sections = self.sections
        if sections:
            sections = tuple(replace(s, pixel_size=p) for s, p in zip(sections, sizes, strict=True))
        shared = sizes[0] if len(set(sizes)) == 1 else None
        return replace(self, sections=sections, pixel_size=shared)


def as_array(given: Any) -> Any:
    """What a user passed for pixels or labels, as lazy as it is."""
    if isinstance(given, str | Path):
        raise NucsegError(f"Open {given} first, with read_stack or read_labels.")
    try:
        return given if hasattr(given, "dtype") else np.asarray(given)
    except ValueError as error:
        raise NucsegError("The planes or rows of an image must all have one size.") from error


def read_now(pixels: Array) -> np.ndarray:
    """In this thread: it may run within a dask task, which on a cluster must not start others."""
    if not hasattr(pixels, "dask") or not hasattr(pixels, "compute"):
        return np.asarray(pixels)
    if hasattr(pixels, "read_directly") and (plane := pixels.read_directly()) is not None:
        return plane
    from dask import get  # By its name, dask would first import `distributed`, which is slow.

    return np.asarray(pixels.compute(scheduler=get))


def named(name: str, names: Sequence[str]) -> int | None:
    """The index of the only one that has this name, in capitals or not."""
    wanted = name.strip().casefold()
    found = [i for i, own in enumerate(names) if wanted and own.strip().casefold() == wanted]
    return found[0] if len(found) == 1 else None


def choose(owner: str | Path, what: str, wanted: int | str | None, names: Sequence[str]) -> int:
    """The index that was asked for or named, or the only one; else a message that lists them."""
    if isinstance(wanted, str) and (index := named(wanted, names)) is not None:
        return index
    if wanted is None and len(names) == 1:
        return 0
    if isinstance(wanted, Integral) and 0 <= wanted < len(names):
        return int(wanted)
    listed = [f"{i} ({name})" if name else str(i) for i, name in enumerate(names)]
    if len(listed) > CHOICES_LISTED:
        listed[CHOICES_LISTED - 2 : -1] = ["…"]
    plural = "time points" if what == "time" else f"{what}s"
    problem = f"has {len(names)} {plural}" if wanted is None else f"has no {what} {wanted!r}"
    raise NucsegError(f"{owner} {problem}. Choose a {what}: {', '.join(listed)}.")
