"""A Shapes or Labels layer as regions."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Shapes

from ..errors import NucsegError
from ..image.outlines.fill import inside_rings
from ..image.outlines.outline import Outline
from ..image.regions import AnyRegions, DrawnRegions, Regions
from .images import at_time, finest, labels_of, series_of
from .live.napari_private import unwrap

NAME = "name"
"""The feature of a layer that names its shapes or values."""
ELLIPSE_POINTS = 360

RegionsAt = Callable[[int], AnyRegions]
"""The regions at a time point. It touches no layer, so any thread may call it."""


def regions_of(layer: Shapes | Labels, image: Layer) -> AnyRegions:
    """A layer as the `regions` of `measure_nuclei`.

    Parameters
    ----------
    layer
        Its feature `name`, if it has one, names the regions. Shapes may overlap, and if all are on
        one plane they reach through the stack.
    image
        The layer that it lies on: the image, or its nuclei.

    Returns
    -------
    regions
        As the layer is now, at the time point in view.

    Examples
    --------
    >>> regions = regions_of(viewer.layers["Shapes"], image)  # doctest: +SKIP
    >>> measure_nuclei(image.data, nuclei.data, regions=regions).regions  # doctest: +SKIP
    """
    series = series_of(unwrap(image))
    return regions_in_time(unwrap(layer), unwrap(image))(series.time if series else 0)


def regions_in_time(layer: Shapes | Labels, image: Layer) -> RegionsAt:
    if isinstance(layer, Shapes):
        return partial(DrawnRegions.of, list(_outlines(layer, image)))
    height, width = layer.level_shapes[0][-2:]
    corners = np.array([[0, 0], [0, width], [height, 0]])
    there = _moved(np.pad(corners, ((0, 0), (layer.ndim - 2, 0))), layer, image)[:, -2:]
    if np.abs(there - corners).max() > 0.5:
        raise NucsegError(
            f"The pixels of {layer.name} do not lie on those of {image.name}. Give both layers the "
            "same scale and place."
        )
    names = value_names(layer.features)
    if layer.ndim < 4:
        regions = Regions(labels_of(layer).data, names)
        return lambda _: regions
    data = finest(layer)
    return lambda time: Regions(at_time(data, time), names)


def value_names(features: pd.DataFrame) -> dict[int, str] | None:
    """As napari's own hover reads them: by the column `index`, or else by the row's number."""
    if NAME not in features:
        return None
    values = features["index"] if "index" in features else range(len(features))
    names = zip(values, map(_text, features[NAME]), strict=True)
    return {int(value): name for value, name in names if name}


def shape_names(layer: Shapes) -> list[str]:
    own = layer.features[NAME] if NAME in layer.features else [""] * layer.nshapes
    return [_text(name) or f"region {i}" for i, name in enumerate(own, 1)]


def _text(name: object) -> str:
    return "" if pd.isna(name) else str(name).strip()


def _outlines(layer: Shapes, image: Layer) -> Iterator[Outline]:
    for name, kind, points in zip(shape_names(layer), layer.shape_type, layer.data, strict=False):
        if kind in ("line", "path"):
            continue
        points = _moved(np.asarray(points, float), layer, image)
        if np.ptp(points[:, :-2], axis=0).max(initial=0) > 0.5:
            raise NucsegError(f"Draw {name} on one plane of the stack, and not across planes.")
        known = np.rint(points[0, :-2]).astype(int).tolist()[::-1][: max(layer.ndim - 2, 0)]
        plane, time = [*known, None, None][:2]
        ring = _ellipse(points[:, -2:]) if kind == "ellipse" else points[:, -2:]
        # napari counts from the middle of the first pixel, and outlines from its corner.
        yield Outline(name, partial(inside_rings, [ring[:, ::-1] + 0.5]), plane=plane, time=time)


def _ellipse(corners: np.ndarray) -> np.ndarray:
    """The one within a parallelogram."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_POINTS, endpoint=False)
    radii = (corners[[1, 3]] - corners[0]) / 2
    return corners.mean(axis=0) + np.column_stack([np.cos(angles), np.sin(angles)]) @ radii


def _moved(points: np.ndarray, layer: Layer, other: Layer) -> np.ndarray:
    """From the data of one layer to that of the other."""

    def move(point: np.ndarray) -> np.ndarray:
        world = (0.0,) * (other.ndim - layer.ndim) + tuple(layer.data_to_world(point))
        return np.asarray(other.world_to_data(world))

    origin = move(np.zeros(layer.ndim))
    return origin + points @ np.array([move(step) - origin for step in np.eye(layer.ndim)])
