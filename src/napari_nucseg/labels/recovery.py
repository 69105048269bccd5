"""Bring the work of an autosave into an open analysis, without losing any that it has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import eq
from typing import Any

import numpy as np

from ..models.model import model_checksum
from .analysis import State
from .corrections import Corrections, same_corrections
from .ids import unused_ids
from .method import GUIDES
from .runs import align


@dataclass(frozen=True)
class Recovery:
    now: State
    """The open analysis."""
    saved: State
    """What it was when it was opened or last saved."""
    lost: State
    """The autosave, on the same image."""
    has_file: bool
    """Whether there was a save. If so, only an autosave that follows it changes its settings."""
    follows: bool
    """Whether `lost` went on from that very save. Only then was what it lacks taken back."""
    newer: bool
    """Whether `lost` was written after that save."""

    def result(self) -> State | None:
        """`now` with the work of `lost`, or None if that adds nothing."""
        now, states = self.now, (self.now, self.saved, self.lost)
        versions = [now.corrections, self.saved.corrections, self._lost_renamed()]
        corrections = self._merge(versions, same_corrections, self._both)
        guides = self._merge([_guides(s) for s in states], eq, lambda z, first, second: first)
        drawn = [dict.fromkeys(state.regions, True) for state in states]
        regions = tuple(self._merge(drawn, eq, lambda *_: True))
        with_work = replace(now, corrections=corrections, regions=regions)
        adds_work = guides != _guides(now) or not with_work.same_as(now)

        mine, before, theirs = map(_choices, states)
        entitled = self.follows or (adds_work and not self.has_file)
        chosen = self.lost if entitled and mine == before != theirs else now
        if chosen is now and guides == _guides(now):
            return with_work if adds_work else None
        method = chosen.method
        settings = _settings(chosen) | (
            {GUIDES: guides} if GUIDES in method.stored_settings() else {}
        )
        return State(
            method.from_stored(method.image, settings, method.model),
            corrections,
            chosen.depth,
            chosen.measure,
            regions,
        )

    def _lost_renamed(self) -> Mapping[int, Corrections]:
        """A 3-D object whose id has since gone to one in another place gets a new one."""
        mine, theirs = self.now.corrections, self.lost.corrections
        used = [set[int]().union(*(each.ids for each in c.values())) for c in (mine, theirs)]
        clashing = used[0] & set[int]().union(*(each.whole for each in theirs.values()))
        for z in mine.keys() & theirs.keys():
            _, (drawn, claimed) = align(theirs[z].drawn, mine[z].claimed)
            clashing -= mine[z].ids.intersection(drawn[claimed].tolist())
        free = unused_ids(0, self.now.method.shape, used[0] | used[1])
        names = dict(zip(sorted(clashing), free, strict=False))

        def renamed(ids: frozenset[int]) -> frozenset[int]:
            return frozenset(names.get(label, label) for label in ids)

        return {
            z: replace(
                each,
                drawn=each.drawn.renamed(names),
                ids=renamed(each.ids),
                kept=renamed(each.kept),
                whole=renamed(each.whole),
            )
            if names
            else each
            for z, each in theirs.items()
        }

    def _merge[K, T](
        self,
        versions: Sequence[Mapping[K, T]],
        same: Callable[[T | None, T | None], bool],
        both: Callable[[K, T, T], T],
    ) -> dict[K, T]:
        """Key by key. `both` joins two versions of a plane, of which the first has its way."""
        merged = {}
        for z in {**versions[0], **versions[2]}:
            mine, before, theirs = (version.get(z) for version in versions)
            if same(mine, theirs) or (self.follows and same(theirs, before)):
                merged[z] = mine
            elif self.follows and same(mine, before):
                merged[z] = theirs
            elif mine is None or theirs is None:
                merged[z] = mine or theirs
            elif self.newer and same(mine, before):
                merged[z] = both(z, theirs, mine)
            else:
                merged[z] = both(z, mine, theirs)
        return {z: plane for z, plane in merged.items() if plane is not None}

    def _both(self, z: int, first: Corrections, second: Corrections) -> Corrections:
        """All of `first`, and what `second` has decided in other places."""
        runs, (drawn, claimed, excluded, more_drawn, more_claimed, more_excluded) = align(
            first.drawn,
            first.claimed,
            first.excluded,
            second.drawn,
            second.claimed,
            second.excluded,
        )
        taken = more_claimed & ~claimed & ~excluded
        approved = np.isin(more_drawn, list(second.kept))
        if self.now.method.instances:
            # An object comes whole or not at all, and is not joined to one that has its id.
            taken &= ~np.isin(more_drawn, np.setdiff1d(more_drawn[~taken], [0]))
            clashing = first.ids.intersection(more_drawn[taken].tolist()) - second.whole
            free = unused_ids(z, self.now.method.shape, first.ids | second.ids)
            for old, new in zip(sorted(clashing), free, strict=False):
                more_drawn[more_drawn == old] = new
        return Corrections(
            runs.with_values(np.where(taken, more_drawn, drawn)),
            runs.with_values(claimed | taken),
            runs.with_values(excluded | more_excluded),
            first.ids.union(second.ids, more_drawn[more_drawn != 0].tolist()),
            first.frozen or second.frozen,
            kept=first.kept.union(more_drawn[taken & approved].tolist()),
            whole=first.whole | second.whole.intersection(more_drawn[taken].tolist()),
            given=first.given or second.given,
        )


def _guides(state: State) -> dict[str, Any]:
    return state.method.stored_settings().get(GUIDES, {})


def _settings(state: State) -> dict[str, Any]:
    return {name: value for name, value in state.method.stored_settings().items() if name != GUIDES}


def _choices(state: State) -> tuple[object, ...]:
    return _settings(state), model_checksum(state.method.model_in_use), state.depth, state.measure
