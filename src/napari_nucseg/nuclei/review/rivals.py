"""Every outline that a plane's labels or any opinion holds, and how far the opinions back each."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from ...labels.runs import Runs, align
from .opinions import Opinion

SHOWN = 0
"""The `source` of the outlines that the user sees. The opinions follow from 1."""
SAME_SPOT = 0.3
"""Outlines that share more than this, of their union or of the smaller, are of one thing."""
SURE = 0.997
TRUE_WEIGHTS = np.array([0.55, 0.42, 0.71, -1.27, 0.18, -0.83])
"""On `Rivals.evidence`, for the logit of being a nucleus. From `tools.nuclei.fit_doubts`."""


class Rivals:
    """Outlines are numbered from 0, and each array has an entry for each.

    Attributes
    ----------
    source, label, area
        Where an outline is from, its id there, and its pixels.
    evidence
        The columns are 1; the logit of the mean score that the opinions give to the spot; the same,
        counting only as far as they draw it alike; the mean IoU with their outlines; and the
        logarithm of the area over the plane's usual one, where it is less and where it is more.
    logit
        Of the chance that a person would draw this nucleus, to an IoU of 0.5.
    """

    def __init__(self, shown: Runs, opinions: Sequence[Opinion], usual_area: float) -> None:
        """`usual_area`, in pixels, stands in where the plane has too few nuclei to tell."""
        self._runs, planes = align(shown, *(opinion.candidates for opinion in opinions))
        self._shown, self._lengths = planes[SHOWN], self._runs.lengths
        blocks, labels = zip(*map(_incidence, planes), strict=True)
        self._cover = sparse.vstack(blocks, format="csr")
        self.label = np.concatenate(labels, dtype=np.int64)
        self.source = np.repeat(np.arange(len(labels)), list(map(len, labels)))
        self._shared = (self._cover.multiply(self._lengths) @ self._cover.T).tocsr()
        self.area = self._shared.diagonal()
        scores = [np.zeros(len(labels[SHOWN]))]
        scores += [op.scores[ids - 1] for op, ids in zip(opinions, labels[1:], strict=True)]
        size = np.log(self.area / np.median([*self.area[self.source == SHOWN], *[usual_area] * 3]))
        backing = self._backing(np.concatenate(scores), len(opinions))
        self.evidence = np.column_stack(
            [np.ones(len(size)), *backing, size.clip(None, 0), size.clip(0, None)]
        )
        self.logit = self.evidence @ TRUE_WEIGHTS

    def missed(self) -> Iterator[int]:
        """The likeliest outline of each spot at which no nucleus is shown."""
        taken = self._shared @ (self.source == SHOWN) > SAME_SPOT * self.area
        for outline in np.argsort(-self.logit, kind="stable").tolist():
            if not taken[outline]:
                others, shared = self._touching(outline)
                smaller = np.minimum(self.area[others], self.area[outline])
                taken[others[shared > SAME_SPOT * smaller]] = True
                yield outline

    def pairs(self) -> Iterator[tuple[int, int, int]]:
        """An outline and two that make it up, where either the one or the two are shown."""
        overlap = self._shared.tocoo()
        whole, part, shared = overlap.row, overlap.col, overlap.data
        inside = (shared > 0.6 * self.area[part]) & (shared > 0.1 * self.area[whole])
        inside &= (self.source[whole] == SHOWN) != (self.source[part] == SHOWN)
        whole, part, shared = whole[inside], part[inside], shared[inside]
        group = whole * (self.source.max(initial=0) + 1) + self.source[part]
        order = np.lexsort((-shared, group))
        _, first, count = np.unique(group[order], return_index=True, return_counts=True)
        one, other = order[first[count > 1]], order[first[count > 1] + 1]
        filled = shared[one] + shared[other] > 0.6 * self.area[whole[one]]
        yield from np.column_stack([whole[one], part[one], part[other]])[filled].tolist()

    def runs(self, outline: int, replacing: Sequence[int] = ()) -> np.ndarray:
        """Its pixels, as rows of a flat start and a length.

        It gives way to the shown nuclei, other than itself and the outlines that it is `replacing`.
        """
        runs = self._cover.indices[slice(*self._cover.indptr[outline : outline + 2])]
        if self.source[outline] != SHOWN:
            runs = runs[np.isin(self._shown[runs], [0, *self.label[list(replacing)]])]
        return np.column_stack([self._runs.starts[runs], self._lengths[runs]])

    def _touching(self, outline: int) -> tuple[np.ndarray, np.ndarray]:
        """The outlines that overlap this one, and the pixels that each shares with it."""
        span = slice(*self._shared.indptr[outline : outline + 2])
        return self._shared.indices[span], self._shared.data[span]

    def _backing(self, scores: np.ndarray, opinions: int) -> list[np.ndarray]:
        overlap = self._shared.tocoo()
        own, other = overlap.row, overlap.col
        iou = overlap.data / (self.area[own] + self.area[other] - overlap.data)
        best, score = np.zeros((2, len(self.area), opinions + 1))
        np.maximum.at(best, (own, self.source[other]), iou)
        nearest = iou == best[own, self.source[other]]
        score[own[nearest], self.source[other[nearest]]] = scores[other[nearest]]
        best, score = best[:, 1:], score[:, 1:]
        backing = [score * (best > SAME_SPOT), score * expit((best - 0.55) / 0.07)]
        return [*logit(np.mean(backing, axis=2).clip(1 - SURE, SURE)), best.mean(axis=1)]


def _incidence(labels: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """A row for each object that marks its runs, and the objects' ids."""
    runs = np.flatnonzero(labels)
    ids, rows = np.unique(labels[runs], return_inverse=True)
    marks = np.ones(len(runs), np.int64)
    return sparse.csr_array((marks, (rows, runs)), shape=(len(ids), len(labels))), ids
