"""Corrections on top of objects that span planes.

Corrections stay with their planes, but an object of the method stands or gives way as a whole.
A section that was drawn or reviewed plane by plane joins the object that lies at its place.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from ..errors import NucsegError
from .corrections import Corrections, centre_runs
from .ids import id_stride
from .method import PlaneLabels
from .runs import Runs, align


@dataclass(frozen=True, eq=False)
class Tally:
    """What one plane's corrections do to the method's objects, by the method's ids."""

    corrections: Corrections
    mine: PlaneLabels
    """The plane with the user's objects alone."""
    blocked: Runs
    joined: dict[int, int]
    """For each of the user's lone sections that lies on an object, that object."""
    lost: dict[int, int]
    """The pixels of each object that are blocked."""
    struck: frozenset[int]
    """The objects whose centre is."""


@dataclass(frozen=True, eq=False)
class LinkedPlanes:
    """A stack as the user sees it, under one set of corrections."""

    corrections: Mapping[int, Corrections]
    found: Callable[[int], PlaneLabels]
    shape: tuple[int, ...]
    tallies: dict[int, Tally]
    """A cache, which may outlive the corrections but not the method."""

    def plane(self, z: int) -> PlaneLabels:
        found = self.found(z)
        if not self.corrections:
            return found
        gone, names = self._given_way(found), self.names
        tally = self._tally(z) if self._decided(z) else None
        joined = tally.joined if tally else {}
        shown = {i: names.get(i, i) for i in found.extents.keys() - gone - set(joined.values())}
        labels = found.labels.renamed(dict.fromkeys(found.extents, 0) | shown)
        scores = {new: found.scores[old] for old, new in shown.items() if old in found.scores}
        if tally is None:
            return replace(found, labels=labels, scores=scores)
        mine, joining = tally.mine, {own: names.get(i, i) for own, i in joined.items()}
        runs, (theirs, ours, blocked) = align(labels, mine.labels.renamed(joining), tally.blocked)
        return replace(
            mine,
            labels=runs.with_values(np.where(blocked, ours, theirs)),
            scores=scores | {joining.get(i, i): score for i, score in mine.scores.items()},
            corrected=frozenset(joining.get(i, i) for i in mine.corrected),
            kept=frozenset(joining.get(i, i) for i in mine.kept),
        )

    def planes_of(self, z: int, labels: Collection[int]) -> set[int]:
        """The planes on which the objects with these visible ids may lie. They are met near `z`."""
        wanted, stride = set(labels), id_stride(self.shape[-2:])
        planes = {at for at, own in self.corrections.items() if not wanted.isdisjoint(own.ids)}
        olds = {new: old for old, new in self.names.items()}
        for label in wanted - self.names.keys():
            old = olds.get(label, label)
            # The brush may carry an id to a plane where its object is not. Its id tells the middle.
            middle = [old // stride] if old % stride < stride // 2 else []
            met = (self.found(at).extents.get(old) for at in (z, *middle) if at < self.shape[0])
            if extent := next(filter(None, met), None):
                planes.update(extent.planes)
        return planes | {z}

    def reverted(self, z: int) -> dict[int, Corrections]:
        """The corrections that change if the objects touched on plane `z` are given back, whole."""
        own, found = self.corrections[z], self.found(z)
        theirs = list(self._tally(z).lost)
        places = {
            at: self.found(at).labels.where_in(theirs)
            for at in {at for i in theirs for at in found.extents[i].planes} & {*self.corrections}
        }
        mine = set(own.ids)
        for at, place in places.items():
            _, (inside, drawn) = align(place, self.corrections[at].drawn)
            mine.update(drawn[inside & (drawn != 0)].tolist())
        nowhere = Runs.full(self.shape[-2:], np.False_)
        return {
            at: each.released(places.get(at, nowhere), mine)
            for at, each in self.corrections.items()
            if at in places or not mine.isdisjoint(each.ids)
        }

    def untallied(self, found: PlaneLabels) -> list[int]:
        """The planes whose own labels are needed before this one can be shown."""
        return [z for z in self.decided_within(found.reach) if not self._cached(z)]

    def decided_within(self, planes: range) -> list[int]:
        return [z for z in planes if self._decided(z)]

    @cached_property
    def names(self) -> dict[int, int]:
        """For each id that the user has taken, the one under which the method's object shows.

        These come from the last quarter of the id's own range, and depend on no plane's labels.
        """
        taken = set[int]().union(*(each.ids for each in self.corrections.values()))
        for each in self.corrections.values():
            taken.update(each.frozen.labels.ids if each.frozen else ())
        stride, names = id_stride(self.shape[-2:]), {}
        for label in sorted(taken):
            first = label - label % stride + 3 * stride // 4 + label % (stride // 8)
            if label % stride < stride // 2:
                names[label] = next(i for i in count(first) if i not in taken)
                taken.add(names[label])
            else:
                names[label] = label
        return names

    def _decided(self, z: int) -> bool:
        own = self.corrections.get(z)
        return own is not None and (own.edited or own.reviewed)

    def _given_way(self, found: PlaneLabels) -> set[int]:
        """The plane's objects whose centre, or half of whose volume, is blocked."""
        lost, gone = dict.fromkeys(found.extents, 0), set[int]()
        for z in self.decided_within(found.reach):
            try:
                tally = self._tally(z)
            except NucsegError:
                continue  # That plane's failure is reported when it is shown.
            gone |= tally.struck
            for label in tally.lost.keys() & lost.keys():
                lost[label] += tally.lost[label]
        return gone | {i for i, voxels in lost.items() if 2 * voxels >= found.extents[i].volume}

    def _cached(self, z: int) -> Tally | None:
        tally = self.tallies.get(z)
        return tally if tally and tally.corrections is self.corrections[z] else None

    def _tally(self, z: int) -> Tally:
        tally = self.tallies[z] = self._cached(z) or _tally(self.corrections[z], self.found(z), z)
        return tally


def _tally(corrections: Corrections, found: PlaneLabels, z: int) -> Tally:
    frozen = corrections.frozen if corrections.reviewed else None
    mine = corrections.apply(frozen or found.emptied(), instances=True)
    runs, (theirs, ours, claimed, excluded) = align(
        found.labels, mine.labels, corrections.claimed, corrections.excluded
    )
    blocked = claimed | excluded | corrections.reviewed
    lone = (ours != 0) & ~np.isin(ours, list(corrections.whole))
    joined = _partners(np.where(lone, ours, 0), theirs, runs.lengths)
    ids, index = np.unique(theirs, return_inverse=True)
    lost = np.bincount(index, runs.lengths * blocked).astype(int)
    lost[(ids == 0) | np.isin(ids, list(joined.values()))] = 0
    central = ids[(lost > 0) & blocked[centre_runs(runs, index)]].tolist()
    return Tally(
        corrections,
        mine,
        runs.with_values(blocked),
        joined,
        dict(zip(ids[lost > 0].tolist(), lost[lost > 0].tolist(), strict=True)),
        frozenset(label for label in central if found.extents[label].middle == z),
    )


def _partners(ours: np.ndarray, theirs: np.ndarray, lengths: np.ndarray) -> dict[int, int]:
    """Pairs that share half of the smaller section, each in one pair at most: the best."""
    if not (both := (ours != 0) & (theirs != 0)).any():
        return {}
    pairs, index = np.unique([ours[both], theirs[both]], axis=1, return_inverse=True)
    shared, areas = np.bincount(index, lengths[both]), []
    for values, paired in zip((ours, theirs), pairs, strict=True):
        ids, index = np.unique(values, return_inverse=True)
        areas.append(np.bincount(index, lengths)[np.searchsorted(ids, paired)])
    order = np.argsort(-shared, kind="stable")
    partners, spoken_for = dict[int, int](), set[int]()
    for own, other in pairs.T[order[(2 * shared >= np.minimum(*areas))[order]]].tolist():
        if own not in partners and other not in spoken_for:
            partners[own] = other
            spoken_for.add(other)
    return partners
