"""What a new model would do to the nuclei of an analysis."""

from ...labels.store import LabelStore
from ...measure.scores import overlaps
from ...progress import Progress
from ..method import NucleiMethod
from ..model import NucleiModel
from .views import REDRAWN_BELOW, SAME

MOST_PIXELS = 30_000_000
"""A larger stack is judged by planes spread evenly through it."""
NONE_HERE = (
    "It would change no nucleus here, beyond those that you have settled. Its gain is for other "
    "images."
)


def effect(store: LabelStore[NucleiMethod], model: NucleiModel, progress: Progress) -> str:
    """In words. Corrections stand under both models, so they are in none of the numbers."""
    new = LabelStore(store.method.with_model(model), store.corrections)
    free = [z for z in range(store.planes) if not store.reviewed(z)]
    step = -(-len(free) * store.shape[-2] * store.shape[-1] // MOST_PIXELS)
    planes = free if store.linked else free[:: max(step, 1)]
    # Sets of ids, since a nucleus in 3-D is on many planes.
    after, known, before, kept, unchanged = (set[int]() for _ in range(5))
    for done, z in enumerate(planes):
        progress(done, len(planes))
        pairs = overlaps(new.labels(z), store.labels(z))
        after.update(pairs.labels.tolist())
        before.update(pairs.references.tolist())
        known.update(pairs.label[pairs.iou >= SAME].tolist())
        kept.update(pairs.reference[pairs.iou >= SAME].tolist())
        unchanged.update(pairs.reference[pairs.iou >= REDRAWN_BELOW].tolist())
    changes = {"add": after - known, "remove": before - kept, "redraw": kept - unchanged}
    about, scale = "about " * (planes != free), len(free) / max(len(planes), 1)
    said = [f"{verb} {about}{round(len(ids) * scale)}" for verb, ids in changes.items() if ids]
    if not said:
        return NONE_HERE
    said[0] += " nucleus" if said[0].endswith(" 1") else " nuclei"
    changed = " and ".join(filter(None, [", ".join(said[:-1]), said[-1]]))
    return f"It would {changed}, where there are {about}{round(len(before) * scale)} now."
