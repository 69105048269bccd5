"""Editing the labels of a stack. Each edit becomes corrections, and a step that can be undone."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import numpy as np
from psygnal import Signal

from .corrections import Corrections, changed_ids
from .drafts import Draft, SlideDraft
from .findings import Findings
from .history import UNDO_STEPS, Change, Step
from .ids import unused_ids
from .method import Method, StorableMethod
from .runs import Runs
from .stack import Key, StackLabels


class LabelStore[M: Method](StackLabels[M]):
    """Labels by plane. Any thread may read; edits come from one thread.

    The undo history holds corrections, never labels, so it stays valid across new settings. If the
    labels are `linked`, touching an object on one plane makes it the user's on all.
    """

    corrected = Signal(list)
    """The corrections of these planes have changed."""
    reconfigured = Signal()
    """The method has changed, and with it every plane that is not reviewed."""

    def __init__(
        self,
        method: M,
        corrections: Mapping[int, Corrections] | None = None,
        *,
        findings: Findings | None = None,
    ) -> None:
        super().__init__(method, corrections or {}, findings)
        self._drafts: dict[int, Draft | SlideDraft] = {}
        self._step_start: Mapping[int, Corrections] | None = None
        self._undo: deque[Step] = deque(maxlen=UNDO_STEPS)
        self._redo: deque[Step] = deque(maxlen=UNDO_STEPS)
        self.check_reviews()

    @property
    def method(self) -> M:
        return self._method

    @method.setter
    def method(self, method: M) -> None:
        self.reconfigure(method, self.findings)

    def reconfigure(self, method: M, findings: Findings | None) -> None:
        self.commit()
        if self.linked:  # A block for the old settings would hold up the new ones for long.
            self.cancel_requests()
        self._use(method, findings)
        self.check_reviews()
        self.reconfigured.emit()

    def labels(self, z: int, key: Key = ...) -> np.ndarray:
        """A copy of `plane[key]`, with any stroke in progress."""
        draft = self._drafts.get(z)
        return draft[key] if draft else super().labels(z, key)

    def snapshot(self) -> LabelStore[M]:
        """The labels as they are now, for a long job that later edits must not reach."""
        self.commit()
        copy = LabelStore(self.method, self.corrections, findings=self.findings)
        copy._cache, copy._reaches = self._cache, self._reaches
        return copy

    def new_id(self, z: int) -> int:
        """An id for an object that the user draws on this plane."""
        taken = set[int]().union(*(each.ids for each in self.corrections.values()))
        return next(unused_ids(z, self.shape, taken))

    def write(self, z: int, key: Key, value: int | np.ndarray) -> None:
        """Set `plane[key]`. Writes cost no more than in memory; `commit` makes them one step."""
        if z not in self._drafts:
            self._drafts[z] = (SlideDraft if self.slide else Draft)(self.plane(z).labels)
        self._drafts[z][key] = value

    def commit(self) -> bool:
        """Turn the writes so far into corrections. Tells whether they changed anything."""
        drafts, self._drafts, instances = self._drafts, {}, self.method.instances
        edits = {z: (draft.before, draft.after) for z, draft in drafts.items()}
        step = {z: self._corrections(z).record(*edits[z], instances=instances) for z in edits}
        if self.linked:
            touched = {z: changed_ids(*edit) for z, edit in edits.items()}
            labels = set[int]().union(*touched.values())
            for z in {at for met, ids in touched.items() for at in self._planes_of(met, ids)}:
                visible = edits[z][1] if z in edits else self.plane(z).labels
                own = step.get(z, self._corrections(z))
                step[z] = own.claim(visible, labels, kept=False, whole=True)
        return self._do(step)

    def keep(self, z: int, labels: Collection[int]) -> None:
        """Approve these objects of plane `z`. No change of settings alters them from then on."""
        self.commit()
        visible = {at: self.plane(at).labels for at in self._planes_of(z, labels)}
        self._do(
            {
                at: self._corrections(at).claim(shown, labels, kept=True, whole=self.linked)
                for at, shown in visible.items()
            }
        )

    def keep_empty(self, z: int, key: Key) -> None:
        """Approve the background in `plane[key]`, so that no change of settings fills it."""
        self.commit()
        area = np.zeros(self.shape[-2:], bool)
        area[key] = True
        self._do({z: self._corrections(z).keep_empty(self.plane(z).labels, Runs.encode(area))})

    @contextmanager
    def one_step(self) -> Iterator[None]:
        """All edits made within are undone together. If one fails, none is made."""
        self.commit()
        if self._step_start is not None:
            yield
            return
        start = self._step_start = self.corrections
        try:
            yield
            self.commit()
            end = self.corrections
        finally:
            self.corrections, self._step_start, self._drafts = start, None, {}
        self._do({z: end.get(z, self._untouched) for z in {*start, *end}})

    def exclude(self, planes: Iterable[int], area: np.ndarray) -> None:
        """Take the pixels of a YX mask out of these planes' fields, with the objects there."""
        self.commit()
        runs = Runs.encode(area)
        self._do({z: self._corrections(z).exclude(runs) for z in planes})

    def review(self, z: int, reviewed: bool = True) -> None:
        """Freeze the plane against changes of method, or let it follow the method again.

        In a linked store that keeps its objects, whole.
        """
        if self.reviewed(z) == reviewed:
            return
        with self.one_step():
            frozen = None
            if reviewed:
                frozen = self._corrections(z).given or self._cache.get(z)
                # Labels from elsewhere are vouched for on the pixels of today.
                checksum = (
                    self.findings.noted(cast(StorableMethod, self.method), z)
                    if self.findings
                    else ""
                )
                frozen = replace(frozen, checksum=frozen.checksum or checksum)
            if frozen and self.linked:
                self.keep(z, self.plane(z).labels.ids)
                frozen = frozen.emptied()
            self._do({z: replace(self._corrections(z), frozen=frozen)})

    def revert(self, z: int) -> None:
        """Drop the plane's corrections and its review mark. Linked objects are reverted whole."""
        self.commit()
        if own := self.corrections.get(z):
            others = self._view.reverted(z) if self.linked else {}
            self.restore(others | {z: replace(self._untouched, given=own.given)})

    def restore(
        self, corrections: Mapping[int, Corrections | None], swap: Callable[[], None] | None = None
    ) -> None:
        """Replace the corrections of the given planes. `swap` is called now, and is the step's."""
        self.commit()
        self._do({z: new or self._untouched for z, new in corrections.items()}, swap)

    def check_reviews(self) -> None:
        """Let review marks lapse or come back, by what the findings now know of the pixels."""
        planes = [z for z, old in self.corrections.items() if self._checked(z, old) is not old]
        if planes:
            self._publish({z: self.corrections[z] for z in planes})

    def undo(self) -> list[int]:
        """Take back the last step, and return the planes that it touched."""
        return self._replay(self._undo, self._redo)

    def redo(self) -> list[int]:
        return self._replay(self._redo, self._undo)

    def _checked(self, z: int, corrections: Corrections) -> Corrections:
        if self.findings is None:
            return corrections
        frozen = corrections.frozen
        outdated = frozen is not None and frozen.checksum != self.findings.checksums.get(z, "")
        same = outdated == corrections.outdated
        return corrections if same else replace(corrections, outdated=outdated)

    def _do(self, new: dict[int, Corrections], swap: Callable[[], None] | None = None) -> bool:
        new = {z: plane for z, plane in new.items() if plane is not self._corrections(z)}
        if self._step_start is not None:
            self.corrections = {**self.corrections, **new}
        elif new or swap:
            changes = {z: Change.between(plane, self._corrections(z)) for z, plane in new.items()}
            self._redo.clear()
            self._undo.append(Step(changes, swap))
            self._publish(new, swap)
        return bool(new)

    def _replay(self, source: deque[Step], target: deque[Step]) -> list[int]:
        self.commit()
        if not source:
            return []
        step = source.pop()
        changes = [(z, change, self._corrections(z)) for z, change in step.changes.items()]
        target.append(Step({z: change.back_to(now) for z, change, now in changes}, step.swap))
        self._publish({z: change.apply(now) for z, change, now in changes}, step.swap)
        return sorted(step.changes)

    def _publish(self, new: dict[int, Corrections], swap: Callable[[], None] | None = None) -> None:
        merged = {**self.corrections, **{z: self._checked(z, plane) for z, plane in new.items()}}
        self.corrections = {z: plane for z, plane in sorted(merged.items()) if not plane.empty}
        if swap:
            swap()
        self.corrected.emit(sorted(new))
