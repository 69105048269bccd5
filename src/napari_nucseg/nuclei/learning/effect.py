"""What a new model would do to the nuclei of an analysis."""

import numpy as np

from ...labels.store import LabelStore
from ...measure.scores import overlaps
from ...progress import Progress
from ..method import NucleiMethod
from ..model import NucleiModel

MOST_PIXELS = 30_000_000
"""A larger stack is judged by planes spread evenly through it."""
REDRAWN_BELOW = 0.8
"""The IoU under which an outline counts as changed."""


def effect(store: LabelStore[NucleiMethod], model: NucleiModel, progress: Progress) -> str:
    """In words. Corrections stand under both models, so they are in none of the numbers."""
    new = LabelStore(store.method.with_model(model), store.corrections)
    free = [z for z in range(store.planes) if not store.reviewed(z)]
    step = -(-len(free) * store.shape[-2] * store.shape[-1] // MOST_PIXELS)
    planes = free if store.linked else free[:: max(step, 1)]
    ids: list[set[int]] = [set() for _ in range(5)]
    for done, z in enumerate(planes):
        progress(done, len(planes))
        pairs = overlaps(new.labels(z), store.labels(z))
        same, alike = pairs.iou >= 0.3, pairs.iou >= REDRAWN_BELOW
        found = pairs.labels, pairs.label[same], pairs.references, pairs.reference[same]
        for known, more in zip(ids, (*found, pairs.reference[alike]), strict=True):
            known.update(more.tolist())
    counts = np.diff(list(map(len, ids)))[[0, 2, 3]] * -len(free) / max(len(planes), 1)
    added, removed, redrawn = (f"{'about ' * (planes != free)}{abs(n):.0f}" for n in counts)
    return f"It would add {added} nuclei, remove {removed} and redraw {redrawn}."
