"""A Shapes or Labels layer as regions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Shapes

from ..errors import NucsegError
from ..image.regions import AnyRegions, Regions
from ..labels.sketches import KINDS, Sketch, sketched_regions
from .images import at_time, finest, geometry, labels_of, series_of
from .live.napari_private import unwrap

NAME = "name"
"""The feature of a layer that names its shapes or values."""
COLOUR = "#00b800"
"""It shows on black and on bare glass, and is no stain's."""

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
        return partial(sketched_regions, sketches_of(layer, image))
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


def regions_layer(below: Layer, sketches: Sequence[Sketch] = ()) -> Shapes:
    """A layer to draw regions on. With a plane's two axes alone, it shows on every plane."""
    places = [(sketch.time, sketch.plane) for sketch in sketches]
    # Where all are on one plane or at one time point, they hold for all.
    timed, stacked = (len({place[axis] for place in places}) > 1 for axis in (0, 1))
    ndim = min(4 if timed else 2 + stacked, below.ndim)
    placed = geometry(below, ndim)
    if len(placed["scale"]) < ndim:  # A time series: `geometry` has only the axes of space.
        placed = {name: getattr(below, name)[-ndim:] for name in ("scale", "translate", "units")}
    layer = Shapes(
        ndim=ndim,
        name="Regions",
        face_color="transparent",
        edge_color=COLOUR,
        edge_width=max(1, max(below.level_shapes[0][-2:]) // 300),
        opacity=1,
        features=pd.DataFrame({NAME: pd.Series(dtype=object)}),
        feature_defaults={NAME: ""},
        text={"string": NAME, "color": COLOUR},
        **placed,
    )
    for sketch in sketches:
        points = [(sketch.time or 0, sketch.plane or 0, *point)[-ndim:] for point in sketch.points]
        layer.add(np.array(points), shape_type=sketch.kind)
    name_shapes(layer, [sketch.name for sketch in sketches])
    return layer


def name_shapes(layer: Shapes, names: Sequence[str]) -> None:
    layer.features = layer.features.assign(**{NAME: pd.Series(names, dtype=object)})
    layer.feature_defaults = layer.feature_defaults.assign(**{NAME: ""})
    layer.refresh_text()


def sketches_of(layer: Shapes, image: Layer) -> tuple[Sketch, ...]:
    """The shapes that enclose something, in the pixels of `image`."""
    sketches = []
    for name, kind, points in zip(shape_names(layer), layer.shape_type, layer.data, strict=False):
        if kind not in KINDS:
            continue
        points = _moved(np.asarray(points, float), layer, image)
        if np.ptp(points[:, :-2], axis=0).max(initial=0) > 0.5:
            raise NucsegError(f"Draw {name} on one plane of the stack, and not across planes.")
        known = np.rint(points[0, :-2]).astype(int).tolist()[::-1][: max(layer.ndim - 2, 0)]
        plane, time = [*known, None, None][:2]
        corners = tuple(map(tuple, points[:, -2:].tolist()))
        sketches.append(Sketch(name, kind, corners, plane, time))
    return tuple(sketches)


def _moved(points: np.ndarray, layer: Layer, other: Layer) -> np.ndarray:
    """From the data of one layer to that of the other."""

    def move(point: np.ndarray) -> np.ndarray:
        world = (0.0,) * (other.ndim - layer.ndim) + tuple(layer.data_to_world(point))
        return np.asarray(other.world_to_data(world))

    origin = move(np.zeros(layer.ndim))
    return origin + points @ np.array([move(step) - origin for step in np.eye(layer.ndim)])
