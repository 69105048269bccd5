"""Every channel of an image under the name that its columns have: dyes, colours or stains."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import NucsegError
from ..measure.intensities import STAINS, Channel, colours, column_names, stains
from .colour import COLOURS, to_grey
from .formats.scene import WHOLE, Window
from .image import Image, read_now

LONE_NAME = "intensity"
LARGEST_LOOKED_AT = 2048

_has_colour = WeakKeyDictionary[Image, bool]()


@dataclass(frozen=True, eq=False)
class Channels:
    image: Image | None
    white: float | None = None
    """If the nuclei are dark, and so any colours are those of stains: the level of bare glass."""
    others: Mapping[str, Image] = field(default_factory=dict)
    """Channels that are images of their own, by name."""

    window: Window = WHOLE
    """The part of each plane that is read."""

    def within(self, window: Window) -> Channels:
        return replace(self, window=window)

    @cached_property
    def names(self) -> list[str]:
        """No two of them give a column the same name."""
        names, taken = [], set[str]()
        for wanted in [*self._own_names(), *self.others]:
            name, n = " ".join(wanted.split()), 1
            while taken & {column.casefold() for column in column_names(name)}:
                n += 1
                name = f"{' '.join(wanted.split())}_{n}"
            taken |= {column.casefold() for column in column_names(name)}
            names.append(name)
        return names

    def on_plane(self, z: int, picture: np.ndarray | None = None) -> Iterator[Channel]:
        """One after another, since there may be dozens. `picture` spares reading the image again.

        One that cannot be read is blank: it may have been recorded on some of the planes only.
        """
        own = self.names[: len(self.names) - len(self.others)]
        if self.image is not None:
            yield from self._own(self.image, own, z, picture)
        for name, other in zip(self.names[len(own) :], self.others.values(), strict=True):
            yield _read(name, other, None, z, self.window)

    def _own(
        self, image: Image, names: list[str], z: int, picture: np.ndarray | None
    ) -> Iterator[Channel]:
        if image.channel_names == COLOURS and len(names) > 1:
            try:
                rgb = (
                    picture
                    if image.coloured and picture is not None
                    else _rgb(image, z, self.window)
                )
            except NucsegError:
                yield from map(Channel.blank, names)
            else:
                yield from stains(rgb, self.white) if self.white else colours(rgb, names)
            return
        for c, name in enumerate(names):
            in_hand = len(names) == 1 or c == image.channel
            if in_hand and picture is not None:
                yield Channel.of(name, picture if picture.ndim == 2 else to_grey(picture))
            else:
                yield _read(name, image, None if in_hand else c, z, self.window)

    def _own_names(self) -> tuple[str, ...]:
        if self.image is None:
            return ()
        names = self.image.channel_names
        if self.image.coloured and not shows_colour(self.image):
            return (LONE_NAME,)
        if names == COLOURS and self.white:
            return STAINS
        unnamed = [LONE_NAME] if len(names) == 1 else [f"channel_{c}" for c in range(len(names))]
        return tuple(name.strip() or other for name, other in zip(names, unnamed, strict=True))


def shows_colour(image: Image) -> bool:
    """Whether an image that is stored as red, green and blue is more than grey.

    The top and bottom are not looked at, since a grey frame may have a coloured banner there.
    """
    if image not in _has_colour:
        height, width = image.shape[-2:]
        top = max(height // 8, (height - LARGEST_LOOKED_AT) // 2)
        left = max(0, (width - LARGEST_LOOKED_AT) // 2)
        coloured = False
        for z in dict.fromkeys([image.planes // 2, 0, image.planes - 1]):
            with suppress(NucsegError):
                middle = read_now(image.section(z)[top : height - top, left : width - left])
                if coloured := bool((middle[..., :1] != middle[..., 1:]).any()):
                    break
        _has_colour[image] = coloured
    return _has_colour[image]


def _rgb(image: Image, z: int, window: Window) -> np.ndarray:
    if image.coloured:
        return read_now(image.section(z)[window])
    return np.dstack([read_now(image.at(channel=c).plane(z)[window]) for c in range(len(COLOURS))])


def _read(name: str, image: Image, channel: int | None, z: int, window: Window) -> Channel:
    try:
        chosen = image if channel is None else image.at(channel=channel)
        return Channel.of(name, read_now(chosen.plane(z)[window]))
    except NucsegError:
        return Channel.blank(name)
