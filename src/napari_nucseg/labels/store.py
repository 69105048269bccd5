"""The labels of a stack: computed by plane on demand, with the user's corrections on top."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar, cast

import numpy as np
from psygnal import Signal

from ..errors import NucsegError
from ..progress import Progress
from .cache import PlaneCache
from .corrections import Corrections, changed_ids
from .findings import Findings
from .history import UNDO_STEPS, Change, Step
from .ids import unused_ids
from .linked import LinkedPlanes
from .memo import Memo
from .method import Method, PlaneLabels, Sections, StorableMethod, is_linked
from .prefetch import Prefetcher
from .runs import Runs

M = TypeVar("M", bound=Method)
Key = Any
"""Whatever NumPy takes as an index."""
SKETCHES_KEPT = 64


class LabelStore(Generic[M]):
    """Labels by plane. Any thread may read; edits come from one thread.

    The undo history holds corrections, never labels, so it stays valid across new settings. The
    store of an analysis has `findings`, which tie its labels to the pixels and to the last save.

    If it is `linked`, an id is one object through the stack, and touching it on one plane makes it
    the user's on all.
    """

    computed = Signal(int)
    """A requested plane is ready, provisional or failed. Sent from a background thread."""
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
        self.shape, self.dtype = method.shape, method.dtype
        self.planes = math.prod(self.shape[:-2])
        self.corrections: Mapping[int, Corrections] = dict(corrections or {})
        """By plane, for those edited or reviewed. Replaced on change, so safe to keep."""
        self._untouched = Corrections.none(self.shape[-2:], self.dtype)
        self._seen: tuple[PlaneCache, LinkedPlanes] | None = None
        self._use(method, findings)
        self._requested: int | None = None
        self._prefetcher = Prefetcher(self._prefetch, self.planes, math.prod(self.shape[-2:]))
        self._sketcher = Prefetcher(self._sketch, self.planes, math.prod(self.shape[-2:]))
        self._drafts: dict[int, tuple[Runs, np.ndarray]] = {}
        self._step_start: Mapping[int, Corrections] | None = None
        self._undo: deque[Step] = deque(maxlen=UNDO_STEPS)
        self._redo: deque[Step] = deque(maxlen=UNDO_STEPS)
        self.check_reviews()

    # Reading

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

    def found(self, z: int) -> PlaneLabels:
        """Plane `z` without the user's edits. Waits for the method if need be."""
        return self._view.found(z) if self.linked else self._found(z, self._corrections(z))

    def plane(self, z: int) -> PlaneLabels:
        """Plane `z` with its committed corrections. Waits for the method if need be."""
        if self.linked:
            return self._view.plane(z)
        corrections = self._corrections(z)
        return corrections.apply(self._found(z, corrections), instances=self.method.instances)

    def labels(self, z: int, key: Key = ...) -> np.ndarray:
        """A copy of `plane[key]`, with any stroke in progress."""
        if draft := self._drafts.get(z):
            return draft[1][key].copy()
        labels = self.plane(z).labels
        rows, columns = coordinates(labels.shape, key)
        if 64 * rows.size < math.prod(labels.shape):
            return labels.at(rows * labels.shape[1] + columns)
        return labels.decode()[key]

    def sections(self, z: int, label: int) -> Sections:
        """All of the object that has this id on plane `z`."""
        found = {at: self.plane(at).labels.pixels_of(label) for at in self._planes_of(z, [label])}
        return {at: pixels for at, pixels in found.items() if len(pixels[0])}

    def provisional(self, z: int) -> np.ndarray | None:
        """Labels that may be shown, and no more, while the plane is not `ready`."""
        latest = self._sketches.peek(z)
        if latest is None:
            return None
        return self._corrections(z).apply(latest, instances=True).labels.decode()

    def each_plane(self, progress: Progress) -> Iterator[np.ndarray]:
        for z in range(self.planes):
            progress(z, self.planes)
            yield self.plane(z).labels.decode()

    def ready(self, z: int) -> bool:
        """Whether reading the plane would return at once."""
        if not self._at_hand(z):
            return False
        waiting = self._view.untallied(self.found(z)) if self.linked else []
        return all(self._at_hand(at) or at in self._cache.errors for at in waiting)

    def unready_around(self, z: int) -> list[int]:
        """The other planes that an edit on this one, which is ready, might have to wait for."""
        reach = self.found(z).reach if self.linked else ()
        return [at for at in reach if not self.ready(at) and not self.error(at)]

    def needs_method(self, z: int) -> bool:
        """Whether what the method finds on the plane bears on any labels."""
        return not self._corrections(z).given and (self.linked or not self.reviewed(z))

    def version(self, z: int) -> tuple[object, ...]:
        """What stays equal for as long as the plane's labels do, once the plane has been read."""
        own = self.method, self.corrections.get(z)
        if not self.linked or z not in self._reaches:
            return own
        view, (reach, ids) = self._view, self._reaches[z]
        near = tuple(view.corrections[at] for at in view.decided_within(reach))
        names = tuple((i, view.names[i]) for i in sorted(view.names.keys() & ids))
        return (own, near, names) if near or names else own

    @property
    def worked_on(self) -> list[int]:
        """The planes that are edited or reviewed."""
        return [z for z, each in self.corrections.items() if each.edited or each.frozen]

    def reviewed(self, z: int) -> bool:
        return self._corrections(z).reviewed

    def error(self, z: int) -> Exception | None:
        """Why the plane failed when it was last tried."""
        return None if self.ready(z) else self._cache.errors.get(z)

    def request(self, z: int) -> None:
        """Have the plane and its neighbours computed in the background.

        If it has failed before, it is tried again.
        """
        self._requested = z
        if self.linked and not self.ready(z):
            self._sketcher.request(z)
        self._prefetcher.request(z)

    def cancel_requests(self) -> None:
        self._prefetcher.cancel()
        self._sketcher.cancel()

    def hold(self, everything: bool) -> None:
        self._cache.hold(everything)

    def snapshot(self) -> "LabelStore[M]":
        """The labels as they are now, for a long job that later edits must not reach."""
        self.commit()
        copy = LabelStore(self.method, self.corrections, findings=self.findings)
        copy._cache, copy._reaches = self._cache, self._reaches
        return copy

    def new_id(self, z: int) -> int:
        """An id for an object that the user draws on this plane."""
        taken = set[int]().union(*(each.ids for each in self.corrections.values()))
        return next(unused_ids(z, self.shape, taken))

    # Editing

    def write(self, z: int, key: Key, value: int | np.ndarray) -> None:
        """Set `plane[key]`. Writes cost no more than in memory; `commit` makes them one step."""
        if z not in self._drafts:
            before = self.plane(z).labels
            self._drafts[z] = before, before.decode()
        self._drafts[z][1][key] = value

    def commit(self) -> bool:
        """Turn the writes so far into corrections. Tells whether they changed anything."""
        drafts, self._drafts, instances = self._drafts, {}, self.method.instances
        edits = {z: (before, Runs.encode(after)) for z, (before, after) in drafts.items()}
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

    def _corrections(self, z: int) -> Corrections:
        return self.corrections.get(z, self._untouched)

    def _found(self, z: int, corrections: Corrections) -> PlaneLabels:
        frozen = corrections.frozen if corrections.reviewed else None
        return frozen or corrections.given or self._cache.get(z)

    def _at_hand(self, z: int) -> bool:
        return not self.needs_method(z) or self._cache.peek(z) is not None

    @property
    def _view(self) -> LinkedPlanes:
        corrections, cache, reaches, view = self.corrections, self._cache, self._reaches, self._seen
        if view and view[0] is cache and view[1].corrections is corrections:
            return view[1]

        def found(z: int) -> PlaneLabels:
            plane = corrections.get(z, self._untouched).given or cache.get(z)
            reaches[z] = plane.reach, array("Q", plane.extents)
            return plane

        tallies = view[1].tallies if view and view[0] is cache else {}
        self._seen = cache, (new := LinkedPlanes(corrections, found, self.shape, tallies))
        return new

    def _planes_of(self, z: int, labels: Collection[int]) -> list[int]:
        """Those on which the objects of plane `z` with these ids may lie, and that can be read."""
        if not self.linked:
            return [z]
        readable = []
        for at in sorted(self._view.planes_of(z, labels)):
            with suppress(NucsegError):
                self.found(at)
                readable.append(at)
        return readable

    def _use(self, method: M, findings: Findings | None) -> None:
        find = partial(findings.find, cast(StorableMethod, method)) if findings else method.segment
        self._method, self.findings = method, findings
        self._cache, self.linked = PlaneCache(find), is_linked(method)
        self._sketches = Memo[int, PlaneLabels](SKETCHES_KEPT)
        self._reaches: dict[int, tuple[range, array[int]]] = {}
        """The planes that each plane's objects reach, and their ids. It outlasts the cache."""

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

    def _prefetch(self, z: int) -> None:
        if self.ready(z) or (self.error(z) and z != self._requested):
            return
        try:
            self.plane(z)
        except NucsegError:
            pass  # The cache keeps it for `error`.
        finally:
            self.computed.emit(z)

    def _sketch(self, z: int) -> None:
        """On a thread of its own, since the other may be busy with a block for many seconds."""
        sketches, method = self._sketches, self.method
        saved = self.findings is not None and self.findings.holds(cast(StorableMethod, method), z)
        if is_linked(method) and not (saved or self.ready(z) or sketches.peek(z)):
            with suppress(NucsegError):  # The plane itself will fail in the same way.
                if sketch := method.provisional(z):
                    sketches.put(z, sketch)
                    self.computed.emit(z)


def coordinates(shape: tuple[int, ...], key: Key) -> list[np.ndarray]:
    """For each axis, the position of every element of `array[key]`, without making the array."""
    return [np.broadcast_to(axis, shape)[key] for axis in np.indices(shape, sparse=True)]
