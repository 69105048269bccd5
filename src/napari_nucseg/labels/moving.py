"""Keep corrections on their own planes when a folder gains or loses a frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .corrections import Corrections
from .ids import id_stride
from .method import Method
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
    stride = id_stride(shape)

    def renumber(label: int) -> int:
        ours = method.instances and label and label // stride == old
        return label + (new - old) * stride if ours else label

    def fit(runs: Runs) -> Runs:
        if runs.values.dtype != bool:
            ids = np.array([renumber(label) for label in runs.values.tolist()], runs.values.dtype)
            runs = runs.with_values(ids)
        plane = runs.decode()[:height, :width]
        return Runs.encode(np.pad(plane, [(0, height - len(plane)), (0, width - plane.shape[1])]))

    if frozen := corrections.frozen:
        scores = {renumber(label): score for label, score in frozen.scores.items()}
        frozen = replace(frozen, labels=fit(frozen.labels), field=fit(frozen.field), scores=scores)
    return Corrections(
        fit(corrections.drawn),
        fit(corrections.claimed),
        fit(corrections.excluded),
        frozenset(map(renumber, corrections.ids)),
        frozen,
        kept=frozenset(map(renumber, corrections.kept)),
    )
