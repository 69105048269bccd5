"""Undo and redo. A step holds only what it changed, so it is as small as the edit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from .corrections import Corrections
from .method import PlaneLabels
from .runs import Runs

UNDO_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Change:
    """From one plane's corrections to others: the exclusive or of the two, which undoes itself."""

    drawn: Runs
    claimed: Runs
    excluded: Runs
    ids: tuple[int, ...]
    """Not a set, which would keep the room of those that it was made from."""
    kept: tuple[int, ...]
    whole: tuple[int, ...]
    frozen: PlaneLabels | None
    given: PlaneLabels | None
    """These two are those of the corrections to go to."""

    @classmethod
    def between(cls, start: Corrections, end: Corrections) -> Self:
        return cls(
            start.drawn ^ end.drawn,
            start.claimed ^ end.claimed,
            start.excluded ^ end.excluded,
            tuple(start.ids ^ end.ids),
            tuple(start.kept ^ end.kept),
            tuple(start.whole ^ end.whole),
            end.frozen,
            end.given,
        )

    def apply(self, start: Corrections) -> Corrections:
        return Corrections(
            start.drawn ^ self.drawn,
            start.claimed ^ self.claimed,
            start.excluded ^ self.excluded,
            start.ids.symmetric_difference(self.ids),
            self.frozen,
            kept=start.kept.symmetric_difference(self.kept),
            whole=start.whole.symmetric_difference(self.whole),
            given=self.given,
        )

    def back_to(self, start: Corrections) -> Self:
        """The change that takes back `apply(start)`."""
        return replace(self, frozen=start.frozen, given=start.given)


@dataclass(frozen=True, eq=False)
class Step:
    changes: dict[int, Change]
    """By plane."""
    swap: Callable[[], None] | None = None
    """Exchanges whatever else the step changed with what it was, both on undo and on redo."""
