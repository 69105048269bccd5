"""Reading the labels of a stack: computed by plane on demand, with corrections on top."""

import math
from array import array
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np
from psygnal import Signal

from ..errors import NucsegError
from ..measure.planes import Sliceable
from ..progress import Progress
from .cache import PlaneCache
from .corrections import Corrections
from .findings import Findings
from .linked import LinkedPlanes
from .memo import Memo
from .method import Method, PlaneLabels, Sections, StorableMethod, is_linked, is_slide_sized
from .prefetch import Prefetcher

Key = Any
"""Whatever NumPy takes as an index."""
SKETCHES_KEPT = 64
MOST_LOOKED_UP = 2**25
"""Pixels of a slide that are read one by one, rather than from the whole plane."""


class StackLabels[M: Method]:
    """The part of `LabelStore` that any thread may use.

    Those of an analysis have `findings`, which tie them to the pixels and to the last save. If they
    are `linked`, an id is one object through the stack.
    """

    computed = Signal(int)
    """A requested plane is ready, provisional or failed. Sent from a background thread."""

    def __init__(
        self, method: M, corrections: Mapping[int, Corrections], findings: Findings | None
    ) -> None:
        self.shape, self.dtype = method.shape, method.dtype
        self.planes = math.prod(self.shape[:-2])
        self.slide = method.instances and is_slide_sized(self.shape)
        """Whether its one plane takes minutes and gigabytes. `request` does not search it."""
        self.corrections: Mapping[int, Corrections] = dict(corrections)
        """By plane, for those edited or reviewed. Replaced on change, so safe to keep."""
        self._untouched = Corrections.none(self.shape[-2:], self.dtype)
        self._seen: tuple[PlaneCache, LinkedPlanes] | None = None
        self._applied: tuple[PlaneLabels, Corrections, PlaneLabels] | None = None
        self._use(method, findings)
        self._requested: int | None = None
        self._prefetcher = Prefetcher(self._prefetch, self.planes, math.prod(self.shape[-2:]))
        self._sketcher = Prefetcher(self._sketch, self.planes, math.prod(self.shape[-2:]))

    def found(self, z: int) -> PlaneLabels:
        """Plane `z` without the user's edits. Waits for the method if need be."""
        return self._view.found(z) if self.linked else self._found(z, self._corrections(z))

    def plane(self, z: int) -> PlaneLabels:
        """Plane `z` with its committed corrections. Waits for the method if need be."""
        if self.linked:
            return self._view.plane(z)
        corrections = self._corrections(z)
        found, last = self._found(z, corrections), self._applied
        # A slide is read anew whenever the view moves.
        if not (last and last[0] is found and last[1] is corrections):
            shown = corrections.apply(found, instances=self._method.instances)
            last = self._applied = found, corrections, shown
        return last[2]

    def labels(self, z: int, key: Key = ...) -> np.ndarray:
        """A copy of `plane[key]`."""
        labels = self.plane(z).labels
        rows, columns = coordinates(labels.shape, key)
        if rows.size < (MOST_LOOKED_UP if self.slide else math.prod(labels.shape) / 64):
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

    def each_plane(self, progress: Progress) -> Iterator[Sliceable]:
        for z in range(self.planes):
            progress(z, self.planes)
            labels = self.plane(z).labels
            yield labels if self.slide else labels.decode()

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
        own = self._method, self.corrections.get(z)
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
        self._cache = PlaneCache(find, self.computed.emit if self.slide else None)
        self.linked = is_linked(method)
        self._sketches = Memo[int, PlaneLabels](SKETCHES_KEPT)
        self._reaches: dict[int, tuple[range, array[int]]] = {}
        """The planes that each plane's objects reach, and their ids. It outlasts the cache."""

    def _prefetch(self, z: int) -> None:
        if self.ready(z) or (self.error(z) and z != self._requested):
            return
        if self.slide and not self._saved(z):
            return
        try:
            self.plane(z)
        except NucsegError:
            pass  # The cache keeps it for `error`.
        finally:
            self.computed.emit(z)

    def _sketch(self, z: int) -> None:
        """On a thread of its own, since the other may be busy with a block for many seconds."""
        sketches, method = self._sketches, self._method
        if is_linked(method) and not (self._saved(z) or self.ready(z) or sketches.peek(z)):
            with suppress(NucsegError):  # The plane itself will fail in the same way.
                if sketch := method.provisional(z):
                    sketches.put(z, sketch)
                    self.computed.emit(z)

    def _saved(self, z: int) -> bool:
        findings, method = self.findings, cast(StorableMethod, self._method)
        return findings is not None and findings.holds(method, z)


def coordinates(shape: tuple[int, ...], key: Key) -> list[np.ndarray]:
    """For each axis, the position of every element of `array[key]`, without making the array."""
    return [np.broadcast_to(axis, shape)[key] for axis in np.indices(shape, sparse=True)]
