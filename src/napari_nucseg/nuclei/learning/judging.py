"""Whether a change to a model is a gain, going by labels that the change did not learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import expit

from .examples import DECIDED, UNTOUCHED
from .views import SAME, Candidates, Subject

FOLDS = 3
LEAST_GAIN = 0.25
"""In errors."""
NEVER_A_CANDIDATE = 0.02
"""The chance that there is a nucleus where the model had no candidate."""
MISSED = 1.5
"""Missed nuclei for each that is among the rejected candidates."""
PRIOR_ANSWERS = 2
"""How many answers the old model's doubt counts as, in judging changes to what is untouched."""
DOUBTFUL = 0.25
"""Objects with more doubt and with less are judged apart. The review asks about the former."""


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
        credits, folds, false, flips = [], [], np.zeros(FOLDS), []
        matches = objects = 0
        for subject, candidates, score in zip(subjects, found, scores, strict=True):
            kept = score >= subject.example.settings.threshold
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
            flips.append(_flips(subject, candidates, kept))
        credit, fold = np.concatenate(credits), np.concatenate(folds)
        false -= np.bincount(fold, credit, FOLDS)
        unseen = sum(unseen_gain(*each) for each in np.sum(flips, axis=0) / mirrorings)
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


def _flips(subject: Subject, now: Candidates, kept: np.ndarray) -> np.ndarray:
    """For objects that appear and that vanish, sure and doubtful: `unseen_gain`'s arguments."""
    first, scores = subject.first, subject.first_scores
    was_kept = np.append(False, scores >= subject.example.settings.threshold)
    appear = kept & ~was_kept[now.former]
    vanish = was_kept[1:] & ~np.isin(np.arange(1, len(was_kept)), now.former[kept])
    chances = np.append(NEVER_A_CANDIDATE, scores)
    unkept, missed = ~was_kept[1:], _missed(subject)
    false = was_kept[1:] & (first.status == DECIDED) & (first.iou < SAME)
    rows = []
    # The old model's doubt of each missed nucleus: that of the candidate there, if it had one.
    near, missed_doubt = first.iou >= SAME, np.full(len(missed), NEVER_A_CANDIDATE)
    np.maximum.at(missed_doubt, first.nucleus[near] - 1, scores[near])
    directions = (
        (appear, now.status, now.iou >= SAME, chances[now.former]),
        (vanish, first.status, first.iou < SAME, 1 - scores),
    )
    errors = (
        (missed_doubt[missed], scores[unkept], MISSED),
        (1 - scores[false], 1 - scores[~unkept], 1),
    )
    for (flipped, status, right, doubt), (picked, others, factor) in zip(
        directions, errors, strict=True
    ):
        for doubtful in (False, True):
            own = flipped & ((doubt >= DOUBTFUL) == doubtful)
            decided, untouched = own & (status == DECIDED), own & (status == UNTOUCHED)
            counts = decided & right, decided & ~right, untouched, doubt * (decided | untouched)
            rest = (
                (picked >= DOUBTFUL) == doubtful,
                factor * others[(others >= DOUBTFUL) == doubtful],
            )
            rows.append(
                [each.sum() for each in (*counts, *rest, untouched * subject.example.weight)]
            )
    return np.array(rows)


def _missed(subject: Subject) -> np.ndarray:
    """For each of the user's nuclei, whether the old model kept nothing there."""
    first, missed = subject.first, subject.nucleus_status == DECIDED
    kept = subject.first_scores >= subject.example.settings.threshold
    missed[first.nucleus[kept & (first.iou >= SAME)] - 1] = False
    return missed


def unseen_gain(
    right: float,
    wrong: float,
    untouched: float,
    doubt: float,
    picked: float,
    all_doubt: float,
    in_all: float,
) -> float:
    """The errors mended less those made, among the flips of one direction that are `untouched`.

    Users pick errors to correct, so what they touched favours any change, even a blind one. If the
    old scores are honest, the flips hold `doubt` errors, and their share of those that were
    `picked` is their share of `all_doubt`. Only more that are `right` than that show a kind of
    object on which the old model errs, and so errs where it is untouched too. The
    untouched stand for `in_all`, with those on the parts of their planes that are no examples.
    """
    if not untouched:
        return 0.0
    share = min(doubt / max(all_doubt, 1e-9), 1)
    by_chance = min(
        doubt + np.sqrt(doubt), picked * share + 1.3 * np.sqrt(picked * share * (1 - share))
    )
    surprise, usual = max(right - by_chance, 0), doubt / (right + wrong + untouched)
    chance = (surprise + PRIOR_ANSWERS * usual) / (surprise + wrong + PRIOR_ANSWERS)
    return in_all * (2 * chance - 1)
