"""An outline as it is read from a file, and as it is written to one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..formats.scene import Window

Fill = Callable[[tuple[int, ...]], tuple[Window, np.ndarray]]
"""For a plane's shape: a window on it, and which of the window's pixels are inside."""
Kind = Literal["object", "region"]
Polygon = list[np.ndarray]
"""Its rim, then its holes. Each is rows of x and y of pixel corners, and is not closed."""


@dataclass(frozen=True, eq=False)
class Outline:
    """What a file leaves unsaid is `None`."""

    name: str
    fill: Fill | None
    """None for what encloses nothing: a line, a point or a caption."""
    corner: tuple[float, float] = (0, 0)
    """The least y and x of its points."""
    plane: int | None = None
    time: int | None = None
    label: int | None = None
    """The value that it had in the labels from which it was traced."""
    kind: Kind | None = None


@dataclass(frozen=True, eq=False)
class Traced:
    """The pixels of one value on one plane."""

    label: int
    polygons: list[Polygon]
    plane: int | None
    """None unless it is of a stack. Likewise `time`, unless it is of a time series."""
    time: int | None
    region: str | None
    """Its name, if it is a region and not an object."""
    measurements: Mapping[str, bool | int | float | str]
