"""Fit the weights that turn second opinions into the review's chances, and print them.

    python -m tools.nuclei.fit_doubts

They are `TRUE_WEIGHTS` and `PAIR_WEIGHTS` in `nuclei/review`. No test image is used, and each image
but the confocal ones is read by a network that did not learn from it.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from napari_nucseg import load_model
from napari_nucseg.nuclei.review.outline import Outline
from napari_nucseg.nuclei.review.questions import pair_evidence, plane_rivals
from napari_nucseg.nuclei.review.rivals import SHOWN, Rivals

from .data import HELD_OUT_MODEL, TRAINING_SETS, UNSEEN_MODEL, rcm_frames, set_frames
from .oracle import Oracle, store_of

FRAMES_OF_A_SET = 8


def examples() -> list[tuple[Rivals, list[Outline], Oracle]]:
    groups = [(load_model(HELD_OUT_MODEL), rcm_frames("train"))]
    unseen = load_model(UNSEEN_MODEL)
    groups += [(unseen, set_frames(name, "validation")[:FRAMES_OF_A_SET]) for name in TRAINING_SETS]
    result = []
    for model, frames in groups:
        for frame in frames:
            store = store_of(frame.image, model)
            rivals = plane_rivals(store.method, 0, store.found(0))
            shown = np.flatnonzero(rivals.source == SHOWN)
            runs = (rivals.runs(outline, shown) for outline in range(len(rivals.area)))
            outlines = [Outline(store.shape, {0: each}) for each in runs]
            result.append((rivals, outlines, Oracle(frame.labels)))
    return result


def fitted(rows: list[tuple[np.ndarray, bool]]) -> np.ndarray:
    evidence, truth = map(np.array, zip(*rows, strict=True))
    return LogisticRegression(fit_intercept=False).fit(evidence, truth).coef_[0].round(2)


def main() -> None:
    planes = examples()
    true = fitted(
        [
            (rivals.evidence[i], oracle.iou(outlines[i]) >= 0.5)
            for rivals, outlines, oracle in planes
            for i in [*np.flatnonzero(rivals.source == SHOWN), *rivals.missed()]
        ]
    )
    print("TRUE_WEIGHTS", true.tolist())
    pairs: dict[str, list] = {"split": [], "merge": []}
    for rivals, outlines, oracle in planes:
        rivals.logit = rivals.evidence @ true
        for whole, *parts in rivals.pairs():
            kind, evidence = pair_evidence(rivals, whole, parts)
            one, two = [outlines[whole]], [outlines[part] for part in parts]
            wrong = oracle.prefers(two, one) if kind == "split" else oracle.prefers(one, two)
            pairs[kind].append((evidence, wrong))
    print("PAIR_WEIGHTS", {kind: fitted(rows).tolist() for kind, rows in pairs.items()})


if __name__ == "__main__":
    main()
