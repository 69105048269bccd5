"""Take labels made elsewhere into an analysis, to be corrected and saved like its own."""

from dataclasses import replace

import numpy as np

from ..errors import NucsegError
from ..image.image import Array
from ..labels.analysis import State
from ..labels.corrections import Corrections
from ..labels.ids import linked_ids
from ..labels.method import Extent
from ..measure.linking import Slices, middle_planes, objects_of, spans_planes
from ..progress import Progress, unwatched
from .measuring import Labelled
from .method import NucleiMethod
from .volume.method import VolumeMethod


def with_labels(
    state: State[NucleiMethod], labels: Array, progress: Progress = unwatched
) -> State[NucleiMethod]:
    """`state`, with these labels in the place of the method's and of all corrections to those.

    Excluded areas stay. Labels whose ids span planes make it 3-D. Where it is 3-D and they do not,
    their sections are joined.
    """
    method, depth = state.method, state.depth
    store = Labelled.from_labels(labels, method.image, method.complete_settings, method.model).store
    planes, parts = [], []
    for z in range(store.planes):
        progress(z, store.planes)
        planes.append(store.plane(z))
        parts.append(Slices.of(z, planes[-1].labels.decode()))
    slices, ids = Slices.joined(parts)
    if spans_planes(slices, ids) and not method.linked:
        try:
            method = method.with_depth(depth := depth.replace(link=True))
        except NucsegError as error:
            raise NucsegError(
                "These labels are 3-D objects. Give the pixel size and the z step first."
            ) from error
    new, extents = _renumbered(slices, ids, method)
    blank, corrections = Corrections.none(method.shape[-2:], method.dtype), {}
    for z, plane in enumerate(planes):
        here = slices.planes == z
        names = dict(zip(ids[here].tolist(), new[here].tolist(), strict=True))
        wide = plane.labels.with_values(plane.labels.values.astype(np.uint64)).renamed(names)
        given = replace(
            plane,
            labels=wide.with_values(wide.values.astype(method.dtype)),
            scores={names[label]: score for label, score in plane.scores.items()},
            details={"field": method.complete_settings.field},
            extents={label: extents[label] for label in names.values()},
        )
        excluded = state.corrections.get(z, blank).excluded
        corrections[z] = replace(blank, excluded=excluded, given=given)
    return replace(state, method=method, corrections=corrections, depth=depth)


def _renumbered(
    slices: Slices, ids: np.ndarray, method: NucleiMethod
) -> tuple[np.ndarray, dict[int, Extent]]:
    """Each section's id in the analysis, and each object's extent."""
    objects = np.arange(len(ids))
    if isinstance(method, VolumeMethod):
        _, objects = np.unique(objects_of(slices, ids, method.depths.tolist()), return_inverse=True)
    first, middle, last = middle_planes(slices.planes, objects)
    new, volumes = linked_ids(middle, method.shape), np.bincount(objects, slices.areas).astype(int)
    extents = np.column_stack([first, middle, last, volumes]).tolist()
    return new[objects], dict(zip(new.tolist(), map(Extent._make, extents), strict=True))
