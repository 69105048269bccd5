"""The questions about nuclei in 3-D: one for each, on its middle plane."""

from collections import defaultdict

import numpy as np

from ...errors import UnreadablePlane
from ...labels.runs import Runs, align
from ...labels.store import LabelStore
from ...progress import Progress
from ..volume.method import VolumeMethod
from .outline import Outline
from .questions import LEAST_DOUBT, Question, field_area


def solid_questions(store: LabelStore[VolumeMethod], progress: Progress) -> list[Question]:
    """Labels that were taken from elsewhere have no scores, and so give none."""
    runs: defaultdict[tuple[int, bool], dict[int, np.ndarray]] = defaultdict(dict)
    scores: dict[int, float] = {}
    field = 0
    for z in range(store.planes):
        progress(z, store.planes)
        if z in store.corrections and store.corrections[z].given:
            continue
        try:
            found, cut = store.found(z), store.method.cut(z)
        except UnreadablePlane:  # It is reported when it is shown.
            continue
        both, (shown, rejected) = align(found.labels, store.method.rejected(z))
        scores |= dict(zip(cut.ids.tolist(), cut.scores.tolist(), strict=True)) | dict(found.scores)
        field += field_area(found.field)
        for kept, labels in ((True, shown), (False, rejected * (shown == 0))):
            for label, own in _by_label(both.with_values(labels)).items():
                runs[label, kept][z] = own
    questions = []
    for (label, kept), planes in runs.items():
        doubt = 1 - scores.get(label, 1) if kept else scores[label]
        if kept or doubt >= LEAST_DOUBT:
            outline = Outline(store.shape[-2:], planes)
            so_far = np.cumsum([outline.area(z) for z in planes])
            middle = list(planes)[np.searchsorted(so_far, so_far[-1] / 2)]
            effect = float(so_far[-1] / field)
            questions.append(Question("nucleus", middle, (outline,), (), kept, doubt, effect))
    return questions


def _by_label(labels: Runs) -> dict[int, np.ndarray]:
    runs = np.column_stack([labels.starts, labels.lengths])
    order = np.argsort(labels.values, kind="stable")
    ids, first = np.unique(labels.values[order], return_index=True)
    parts = zip(ids.tolist(), np.split(runs[order], first[1:]), strict=True)
    return {label: own for label, own in parts if label}
