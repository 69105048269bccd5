"""Hand corrections to one plane, kept apart from what the method found.

Corrections are places, not ids, so they outlive any change of settings. Touching a nucleus makes
the whole of it the user's: its pixels are *claimed*, and what is left of it is *drawn*. The
method's objects give way wherever pixels are claimed, so a deleted nucleus stays deleted even if
new settings outline it a little differently. To *keep* a nucleus is to claim it as it is.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .method import PlaneLabels
from .runs import Runs, align


@dataclass(frozen=True, eq=False)
class Corrections:
    drawn: Runs
    """The user's objects, by id."""
    claimed: Runs
    """Pixels that the user has decided, whether as an object or as background."""
    excluded: Runs
    """Pixels taken out of the field of view."""
    ids: frozenset[int] = frozenset()
    """Every id that the user has touched. None is given to one of the method's objects again."""
    frozen: PlaneLabels | None = None
    """On a reviewed plane, what the method had found. It stands in for the method from then on."""
    outdated: bool = False
    """Whether the pixels are no longer those of `frozen`, which then waits for them to return."""
    kept: frozenset[int] = frozenset()
    """The drawn objects that the user approved, and has not changed."""
    whole: frozenset[int] = frozenset()
    """The drawn objects that were decided in 3-D. Any other is a lone section."""
    given: PlaneLabels | None = None
    """Labels made elsewhere, which stand in for the method's."""

    @classmethod
    def none(cls, shape: tuple[int, ...], dtype: np.dtype) -> Self:
        nowhere = Runs.full(shape, np.False_)
        return cls(Runs.full(shape, dtype.type(0)), nowhere, nowhere)

    @property
    def edited(self) -> bool:
        return bool(self.claimed.values.any() or self.excluded.values.any())

    @property
    def reviewed(self) -> bool:
        return self.frozen is not None and not self.outdated

    @property
    def empty(self) -> bool:
        return not self.edited and self.frozen is None and self.given is None

    def apply(self, found: PlaneLabels, *, instances: bool) -> PlaneLabels:
        """The plane as the user sees it: the method's labels with these corrections on top."""
        if not self.edited:
            return found
        runs, (labels, field, drawn, claimed, excluded) = align(
            found.labels, found.field, self.drawn, self.claimed, self.excluded
        )
        blocked = claimed | excluded
        scores = found.scores
        if instances:
            ids, index = np.unique(labels, return_inverse=True)
            shown = self._free_ids(ids)
            shown[_gives_way(runs, index, blocked)] = 0
            labels = shown[index]
            renamed = zip(ids.tolist(), shown.tolist(), strict=True)
            scores = {new: scores[old] for old, new in renamed if new and old in scores}
        mine = frozenset(self.drawn.ids)
        return replace(
            found,
            labels=runs.with_values(np.where(blocked, drawn, labels)),
            field=runs.with_values((field & ~excluded) | (drawn != 0)),
            scores=scores,
            corrected=mine - self.kept,
            kept=mine & self.kept,
        )

    def record(self, before: Runs, after: Runs, *, instances: bool) -> Self:
        """These corrections, plus the edit that turned the visible labels `before` into `after`."""
        runs, (old, new, drawn, claimed) = align(before, after, self.drawn, self.claimed)
        taken = old != new
        if not taken.any():
            return self
        touched = changed_ids(before, after)
        if instances:
            taken |= np.isin(old, np.array(touched, old.dtype))
        return replace(
            self,
            drawn=runs.with_values(np.where(taken, new, drawn)),
            claimed=runs.with_values(claimed | taken),
            ids=self.ids.union(touched),
            kept=self.kept.difference(touched),
        )

    def claim(self, visible: Runs, labels: Collection[int], *, kept: bool, whole: bool) -> Self:
        """These corrections, with those objects of the visible labels made the user's as they are.

        If they are `kept`, those that the user has drawn still count as drawn.
        """
        runs, (shown, drawn, claimed) = align(visible, self.drawn, self.claimed)
        taken = np.isin(shown, np.fromiter(labels, shown.dtype)) & (shown != 0)
        present, fresh = (set(shown[part].tolist()) for part in (taken, taken & (drawn == 0)))
        marks = self.kept | fresh if kept else self.kept - present
        wholes = self.whole | present if whole else self.whole
        if (shown == drawn)[taken].all() and (marks, wholes) == (self.kept, self.whole):
            return self
        return replace(
            self,
            drawn=runs.with_values(np.where(taken, shown, drawn)),
            claimed=runs.with_values(claimed | taken),
            ids=self.ids | present,
            kept=marks,
            whole=wholes,
        )

    def released(self, area: Runs, labels: Collection[int]) -> Self:
        """These corrections without those drawn objects, and with an area left to the method."""
        runs, (inside, theirs, drawn, claimed) = align(
            area, self.drawn.where_in(labels), self.drawn, self.claimed
        )
        return replace(
            self,
            drawn=runs.with_values(np.where(inside | theirs, 0, drawn)),
            claimed=runs.with_values(claimed & ~inside & ~theirs),
            ids=self.ids.difference(labels),
            kept=self.kept.difference(labels),
            whole=self.whole.difference(labels),
        )

    def keep_empty(self, visible: Runs, area: Runs) -> Self:
        """These corrections, with the background in an area approved as background."""
        runs, (shown, inside, claimed) = align(visible, area, self.claimed)
        taken = inside & (shown == 0) & ~claimed
        return replace(self, claimed=runs.with_values(claimed | taken)) if taken.any() else self

    def exclude(self, area: Runs) -> Self:
        runs, (inside, drawn, excluded) = align(area, self.drawn, self.excluded)
        return replace(
            self,
            drawn=runs.with_values(np.where(inside, 0, drawn)),
            excluded=runs.with_values(excluded | inside),
        )

    def _free_ids(self, ids: np.ndarray) -> np.ndarray:
        """The method's ids, each moved past the others if the user's objects have taken it.

        Steps of the whole span keep each object's new id independent of the other objects, so no
        id changes under the brush.
        """
        free = ids.copy()
        if (used := ids[ids != 0]).size:
            span = used[-1] - used[0] + 1
            mine = np.fromiter(self.ids, ids.dtype)
            while (clash := np.isin(free, mine)).any():
                free[clash] += span
        return free


def changed_ids(before: Runs, after: Runs) -> list[int]:
    """Those of the objects that gained or lost a pixel."""
    _, (old, new) = align(before, after)
    ids = np.union1d(old[old != new], new[old != new])
    return ids[ids != 0].tolist()


def same_corrections(one: Corrections | None, other: Corrections | None) -> bool:
    """Whether they show the same labels, however they came about."""
    if one is other or one is None or other is None:
        return one is other
    pairs = [(one.drawn, other.drawn), (one.claimed, other.claimed), (one.excluded, other.excluded)]
    for mine, theirs in ((one.frozen, other.frozen), (one.given, other.given)):
        if mine and theirs:
            pairs += [(mine.labels, theirs.labels), (mine.field, theirs.field)]
    marks = [(not each.frozen, not each.given, each.kept, each.whole) for each in (one, other)]
    return marks[0] == marks[1] and all(a.same_as(b) for a, b in pairs)


def _gives_way(runs: Runs, index: np.ndarray, blocked: np.ndarray) -> np.ndarray:
    """For each object: is its centre, or half of its area, blocked? Others are only trimmed."""
    lengths = runs.lengths
    area = np.bincount(index, lengths)
    return (2 * np.bincount(index, lengths * blocked) >= area) | blocked[centre_runs(runs, index)]


def centre_runs(runs: Runs, index: np.ndarray) -> np.ndarray:
    """For each object, the run under its centre: the middle of the row that halves its area."""
    objects = runs.with_values(index)
    lengths = objects.lengths
    area = np.bincount(objects.values, lengths)
    order = np.argsort(objects.values, kind="stable")
    middle = order[np.searchsorted(np.cumsum(lengths[order]), np.cumsum(area) - area / 2)]
    return np.searchsorted(runs.starts, objects.starts[middle] + lengths[middle] // 2, "right") - 1
