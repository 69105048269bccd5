"""Keep corrections on their own planes when a folder gains or loses a frame."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .corrections import Corrections
from .ids import id_stride
from .method import Extent, Method, PlaneLabels
from .runs import Runs


def plane_places(before: Sequence[str], now: Sequence[str]) -> dict[int, int]:
    """Where each plane is now, going by checksums, in which "" is unknown. Lost ones are left out.

    A plane that has changed is taken to be still next to the plane that it followed.
    """
    places = {
        z: z for z, (old, new) in enumerate(zip(before, now, strict=False)) if old == new != ""
    }
    free = {z: checksum for z, checksum in enumerate(now) if z not in places}
    by_checksum = {checksum: z for z, checksum in reversed(free.items()) if checksum}
    for z, checksum in enumerate(before):
        if z not in places and checksum in by_checksum:
            places[z] = by_checksum.pop(checksum)
            del free[places[z]]
    shift = 0
    for z in range(len(before)):
        if z in places:
            shift = places[z] - z
        elif free.pop(z + shift, None) is not None:
            places[z] = z + shift
    return places


def moved(corrections: Corrections, old: int, new: int, method: Method) -> Corrections:
    """Those of plane `old`, for plane `new` of a stack that may be padded to another size."""
    height, width = shape = method.shape[-2:]
    stride, last = id_stride(shape), math.prod(method.shape[:-2]) - 1
    # An object that spans planes must keep one id on all of them.
    spanning = corrections.whole.union(corrections.given.extents if corrections.given else ())

    def renumber(label: int) -> int:
        ours = method.instances and label and label // stride == old
        return label + (new - old) * stride if ours and label not in spanning else label

    def fit(runs: Runs) -> Runs:
        if runs.values.dtype != bool:
            runs = runs.renamed({label: renumber(label) for label in runs.ids})
        plane = runs.decode()[:height, :width]
        return Runs.encode(np.pad(plane, [(0, height - len(plane)), (0, width - plane.shape[1])]))

    def shifted(extent: Extent) -> Extent:
        top, middle, bottom = (min(max(z + new - old, 0), last) for z in extent[:3])
        return Extent(top, middle, bottom, extent.volume)

    def fit_plane(plane: PlaneLabels | None) -> PlaneLabels | None:
        return plane and replace(
            plane,
            labels=fit(plane.labels),
            field=fit(plane.field),
            scores={renumber(label): score for label, score in plane.scores.items()},
            extents={label: shifted(extent) for label, extent in plane.extents.items()},
        )

    return Corrections(
        fit(corrections.drawn),
        fit(corrections.claimed),
        fit(corrections.excluded),
        frozenset(map(renumber, corrections.ids)),
        fit_plane(corrections.frozen),
        kept=frozenset(map(renumber, corrections.kept)),
        whole=corrections.whole,
        given=fit_plane(corrections.given),
    )
