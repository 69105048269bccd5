"""One-click corrections to nuclei. Each is one step of the undo history.

In a linked store they act on the whole nucleus, and otherwise on its plane.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from ..errors import NucsegError
from ..labels.method import Sections
from ..labels.store import LabelStore
from .editing import split_object
from .method import NucleiMethod
from .volume.editing import solid_at
from .volume.method import VolumeMethod

Point = tuple[int, int]
# A merge closes a gap of up to twice this many pixels between the two parts.
BRIDGE = 2


def delete(store: LabelStore, z: int, point: Point) -> None:
    _set(store, _nucleus(store, z, point), 0)


def outline(method: NucleiMethod, z: int, point: Point) -> Sections:
    """The nucleus that a click with the Add tool means. This may take a moment."""
    if isinstance(method, VolumeMethod):
        return solid_at(method, z, point)
    return {z: method.outline_at(z, point)}


def add(store: LabelStore, z: int, point: Point, pixels: tuple[np.ndarray, np.ndarray]) -> None:
    """Add the nucleus outlined at the point, leaving its neighbours as they are."""
    check_free(store, z, point)
    add_sections(store, {z: pixels})


def check_free(store: LabelStore, z: int, point: Point) -> None:
    if store.labels(z, point):
        raise NucsegError("There is a nucleus here already.")


def add_sections(store: LabelStore, sections: Sections) -> None:
    """Add one nucleus on these pixels, where they are free."""
    free = _part(sections, lambda z, rows, columns: store.labels(z, (rows, columns)) == 0)
    _set(store, free, _new_id(store, sections))


def split(store: LabelStore, method: NucleiMethod, z: int, point: Point) -> None:
    """Split the nucleus under the point in two, where the image suggests."""
    nucleus = _nucleus(store, z, point)
    rows, columns = np.concatenate([*nucleus.values()], axis=1)
    top, left, planes = rows.min(), columns.min(), range(min(nucleus), max(nucleus) + 1)
    window = np.s_[top : rows.max() + 1, left : columns.max() + 1]
    image = np.stack([method.plane(at, window) for at in planes])
    mask = np.zeros(image.shape, bool)
    for at, (rows, columns) in nucleus.items():
        mask[at - planes.start, rows - top, columns - left] = True
    if isinstance(method, VolumeMethod) and len(planes) > 1:
        step = np.ptp(method.depths[planes]) / (len(planes) - 1)
        parts = split_object(mask, image, (step, method.settings.pixel_aspect, 1))
    else:
        parts = split_object(mask[0], image[0])[None]
    second = _part(nucleus, lambda at, y, x: parts[at - planes.start, y - top, x - left] == 2)
    _set(store, second, _new_id(store, second))


def split_below(store: LabelStore, z: int, point: Point) -> None:
    """Part the nucleus under the point after this plane; on its last plane, before it."""
    nucleus = _nucleus(store, z, point)
    if len(nucleus) < 2:
        raise NucsegError("This nucleus lies on one plane only.")
    lower = {at: pixels for at, pixels in nucleus.items() if at > z} or {z: nucleus[z]}
    _set(store, lower, _new_id(store, lower))


def cut(store: LabelStore, z: int, start: Point, end: Point) -> None:
    """Split the nucleus that the line from `start` to `end` crosses, along that line."""
    line = np.linspace(start, end, int(np.abs(np.subtract(end, start)).max()) + 1)
    under = store.labels(z, tuple(line.round().astype(int).T))
    ids, counts = np.unique(under[under != 0], return_counts=True)
    if not ids.size:
        raise NucsegError("Drag across the nucleus to split.")
    store.commit()
    nucleus, (down, across) = store.sections(z, int(ids[counts.argmax()])), np.subtract(end, start)
    side = _part(nucleus, lambda _, y, x: (y - start[0]) * across > (x - start[1]) * down)
    _set(store, side, _new_id(store, nucleus))


def merge(
    store: LabelStore, z: int, first: Point, second: Point, second_z: int | None = None
) -> None:
    """Make the nucleus under `second`, perhaps on another plane, part of that under `first`."""
    second_z = z if second_z is None else second_z
    parts = _nucleus(store, z, first), _nucleus(store, second_z, second)
    label, other = store.labels(z, first), store.labels(second_z, second)
    if label == other:
        raise NucsegError("To merge, click two different nuclei.")
    joined = dict(parts[1])
    for at in parts[0].keys() & parts[1].keys():
        rows, columns = np.concatenate([parts[0][at], parts[1][at]], axis=1)
        top, left = rows.min(), columns.min()
        region = store.labels(at, np.s_[top : rows.max() + 1, left : columns.max() + 1])
        both = np.isin(region, [label, other])
        closed = ndimage.binary_closing(np.pad(both, BRIDGE), np.ones((2 * BRIDGE + 1,) * 2))
        rows, columns = np.nonzero(both | (closed[BRIDGE:-BRIDGE, BRIDGE:-BRIDGE] & (region == 0)))
        joined[at] = rows + top, columns + left
    _set(store, joined, int(label))


def _nucleus(store: LabelStore, z: int, point: Point) -> Sections:
    store.commit()
    if not (label := int(store.labels(z, point))):
        raise NucsegError("There is no nucleus here.")
    return store.sections(z, label)


def _part(
    sections: Sections, chosen: Callable[[int, np.ndarray, np.ndarray], np.ndarray]
) -> Sections:
    """The pixels for which `chosen(z, rows, columns)` is true."""
    masks = {z: chosen(z, *pixels) for z, pixels in sections.items()}
    return {z: (y[masks[z]], x[masks[z]]) for z, (y, x) in sections.items() if masks[z].any()}


def _new_id(store: LabelStore, sections: Sections) -> int:
    return store.new_id(sorted(sections)[len(sections) // 2])


def _set(store: LabelStore, sections: Sections, value: int) -> None:
    store.commit()
    for z, pixels in sections.items():
        store.write(z, pixels, value)
    store.commit()
