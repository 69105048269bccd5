"""Whether a change to a model is a gain, going by labels that the change did not learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import expit

from .examples import DECIDED
from .untouched import untouched_gain
from .views import SAME, Candidates, Subject

FOLDS = 3
LEAST_GAIN = 0.25
"""In errors."""


class Bar(NamedTuple):
    """The gain that a change must show: so many standard errors, plus a share of all errors."""

    sureness: float
    share: float = 0


# A few images say little about the next. A mild change seldom harms there, and a strong one often.
MILD, FIRM, STRONG = Bar(0, 0.01), Bar(1.1), Bar(1.1, 0.12)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a model finds in all subjects. Counts are the mean over the ways they are mirrored."""

    credit: np.ndarray
    """From 0 to 1 for each of the user's nuclei in each subject: how well it is found."""
    folds: np.ndarray
    """The fold of each."""
    false: np.ndarray
    """By fold, the kept objects less their credit."""
    f1: float
    unseen_gain: float
    """The errors that it probably mends, less those that it makes, where the user said nothing."""
    mirrorings: int
    partial: bool
    """Whether any label is of a plane that the user has not finished."""

    @classmethod
    def of(
        cls,
        subjects: Sequence[Subject],
        found: Sequence[Candidates],
        scores: Sequence[np.ndarray],
        mirrorings: int,
    ) -> Self:
        credits, folds, false = [], [], np.zeros(FOLDS)
        keeps = [
            score >= subject.example.settings.threshold
            for subject, score in zip(subjects, scores, strict=True)
        ]
        matches = objects = 0
        for subject, candidates, kept in zip(subjects, found, keeps, strict=True):
            judged, wanted = (
                kept & (candidates.status == DECIDED),
                subject.nucleus_status == DECIDED,
            )
            iou = np.zeros(len(wanted) + 1)
            np.maximum.at(iou, candidates.nucleus[judged], candidates.iou[judged])
            credits.append(_credit(iou[1:][wanted], subject.example.partial))
            folds.append(subject.nucleus_fold[wanted])
            false += np.bincount(candidates.fold[judged], minlength=FOLDS)
            matches += int((iou[1:][wanted] >= 0.5).sum())
            objects += int(judged.sum() + wanted.sum())
        credit, fold = np.concatenate(credits), np.concatenate(folds)
        false -= np.bincount(fold, credit, FOLDS)
        unseen = untouched_gain(subjects, found, keeps, mirrorings)
        partial = any(subject.example.partial for subject in subjects)
        return cls(credit, fold, false, 2 * matches / max(objects, 1), unseen, mirrorings, partial)

    @property
    def _price(self) -> float:
        """Of keeping one more object, where a match earns 2. F1 rises if that exceeds F1 itself.

        Of corrections alone, F1 says nothing, and errors are counted.
        """
        credit = self.credit.sum()
        soft_f1 = 2 * credit / max(len(self.credit) + credit + self.false.sum(), 1)
        return 1.0 if self.partial else max(float(soft_f1), 0.6)

    def beats(self, other: Outcome, bar: Bar) -> bool:
        found, false = self.credit - other.credit, self.false - other.false
        credit = np.bincount(self.folds, found, FOLDS)
        by_fold = (2 * credit - other._price * (credit + false)) / self.mirrorings
        # For all but a mild change, one image that gains much must not outvote one that loses.
        gain = by_fold.sum() + min(bar.sureness, 1) * by_fold.clip(None, 0).sum()
        # What is guessed of the untouched may undo a gain on the labels or add to it, but is none.
        gain += min(self.unseen_gain - other.unseen_gain, 2 * max(gain, 0))
        # An object that is no nucleus comes or goes about as often as one that is.
        spread = np.sqrt((2 * found @ found + np.abs(false).sum()) / self.mirrorings)
        errors = ((1 - other.credit).sum() + other.false.sum()) / self.mirrorings
        needed = LEAST_GAIN + bar.sureness * spread + bar.share * errors
        return bool(gain > needed and self.f1 >= other.f1 - 0.001)


class Tried(Protocol):
    @property
    def outcome(self) -> Outcome: ...

    @property
    def bar(self) -> Bar: ...


def best_of[T: Tried](trials: Iterable[T], present: Outcome) -> T | None:
    """Mildest first. Each must clear its bar over the `present`, and beat the best before it."""
    best = None
    for trial in trials:
        better = best is None or trial.outcome.beats(best.outcome, Bar(trial.bar.sureness / 2))
        if better and trial.outcome.beats(present, trial.bar):
            best = trial
    return best


def _credit(iou: np.ndarray, rough: bool) -> np.ndarray:
    """Mostly for a match, with no step that a pixel could tip; the rest for a close outline.

    A correction may be a `rough` stroke, which says above all that a nucleus is there.
    """
    credit = 0.7 * expit((iou - 0.5) / 0.03) + 0.3 * ((iou - 0.5) / 0.35).clip(0, 1)
    return 0.6 * credit + 0.4 * expit((iou - SAME) / 0.03) if rough else credit
