"""Drawing in napari: code that it compiles at first use, and tools' points and shapes."""

import functools

import numpy as np
from napari.layers import Points, Shapes

from ..widgets.tasks import wait


@functools.cache
def prepare_to_draw() -> None:
    """After an install, napari compiles its code for shapes at their first use: a long wait."""
    bent = [(0, 0), (0, 9), (2, 2), (9, 0)]
    # A stroke passes through these, and each has code of its own.
    shapes = {"path": bent[:2], "polygon": bent, "rectangle": [(0, 0), (9, 9)]}
    wait(
        lambda _: Shapes(list(map(np.array, shapes.values())), shape_type=list(shapes)),
        "Preparing to draw, this once…",
    )


@functools.cache
def prepare_to_colour(labels: type[np.unsignedinteger]) -> None:
    """For a background thread. napari halts to compile this at each session's first colour map."""
    from numba import from_dtype, typed, types

    typed.Dict.empty(from_dtype(np.dtype(labels)), types.uint8)[labels(1)] = np.uint8(1)


def on_plane(layer: Points | Shapes, z: int, points: np.ndarray) -> np.ndarray:
    """Rows and columns, as the layer's coordinates."""
    return np.c_[np.full(len(points), z), points][:, -layer.ndim :]


def put_points(layer: Points, z: int, points: np.ndarray) -> None:
    layer.selected_data = set()
    layer.data = on_plane(layer, z, points)
    # napari does not slice a hidden layer, and would look for the old points among the new.
    layer.set_view_slice()
