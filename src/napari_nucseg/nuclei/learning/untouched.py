"""What a change to a model probably does to the objects of which the user has said nothing.

Users pick errors to correct, so what they touched favours any change, even a blind one: a model
that finds nothing agrees with every deletion.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .examples import DECIDED, UNTOUCHED
from .views import REDRAWN_BELOW, SAME, Candidates, Subject

NEVER_A_CANDIDATE = 0.02
"""The chance that there is a nucleus where the model had no candidate."""
MISSED = 1.5
"""Missed nuclei for each that is among the rejected candidates."""
PRIOR_ANSWERS = 2
"""How many answers the old model's doubt counts as."""
DOUBTFUL = 0.25
"""Objects with more doubt and with less are judged apart. The review asks about the former."""
REDRAWING, OUTLINES = 0.4, 4
"""The errors that a new outline counts as, if the user gave fewer than so many to judge it by."""


class Flips(NamedTuple):
    """Counts of the objects that a change makes appear, or of those that it makes vanish."""

    right: float
    wrong: float
    """These two are by the user's word."""
    untouched: float
    doubt: float
    """The errors among all three, if the old scores are honest."""
    picked: float
    """The errors of this direction that the user corrected, flipped or not."""
    all_doubt: float
    """The same as `doubt`, of all that could have flipped."""
    shown: float
    """The untouched objects that could have vanished; 0 for those that appear."""
    in_all: float
    """What the `untouched` stand for, with the parts of their planes that are no examples."""

    @property
    def gain(self) -> float:
        """The errors mended less those made, among the untouched.

        Only the `right` flips that chance does not explain show a kind of object on which the old
        model errs, and so errs where it is untouched too. Users may pick by the old model's doubt,
        or for reasons that the change has not grasped, such as lying on the border.
        """
        if not self.untouched:
            return 0.0
        by_doubt = self._hits(self.doubt / max(self.all_doubt, 1e-9))
        by_doubt = min(by_doubt, self.doubt + np.sqrt(self.doubt))
        blindly = self._hits(self.untouched / self.shown) if self.shown else 0
        surprise = max(self.right - max(by_doubt, blindly), 0)
        usual = self.doubt / (self.right + self.wrong + self.untouched)
        votes = surprise + (min(blindly, self.right) + PRIOR_ANSWERS) * usual
        voters = surprise + min(blindly, self.right) + PRIOR_ANSWERS + self.wrong
        return self.in_all * (2 * votes / voters - 1)

    def _hits(self, share: float) -> float:
        """How many of the `picked` may well lie by chance in this share of all."""
        share = min(share, 1)
        return self.picked * share + 1.3 * np.sqrt(self.picked * share * (1 - share))


def untouched_gain(
    subjects: Sequence[Subject],
    found: Sequence[Candidates],
    keeps: Sequence[np.ndarray],
    mirrorings: int,
) -> float:
    """In errors, for one mirroring. `keeps` says which of the candidates the new model keeps."""
    cases = list(zip(subjects, found, keeps, strict=True))
    flips = np.sum([list(_flips(*case)) for case in cases], axis=0) / mirrorings
    outlines = sum((subject.nucleus_status == DECIDED).sum() for subject in subjects) / mirrorings
    redrawn = sum(_redrawn(*case) for case in cases) / mirrorings if outlines < OUTLINES else 0
    return sum(Flips(*each).gain for each in flips) - REDRAWING * redrawn


def _was_kept(subject: Subject) -> np.ndarray:
    """By the id of the old model's candidate."""
    return np.append(False, subject.first_scores >= subject.example.settings.threshold)


def _redrawn(subject: Subject, now: Candidates, kept: np.ndarray) -> float:
    stay = kept & _was_kept(subject)[now.former] & (now.status == UNTOUCHED)
    return (now.likeness[stay] < REDRAWN_BELOW).sum() * subject.example.weight


def _flips(subject: Subject, now: Candidates, kept: np.ndarray) -> Iterator[Flips]:
    """For objects that appear and that vanish, sure and doubtful."""
    first, scores, was_kept = subject.first, subject.first_scores, _was_kept(subject)
    appear, shown = kept & ~was_kept[now.former], was_kept[1:]
    vanish = shown & ~np.isin(np.arange(1, len(was_kept)), now.former[kept])
    chances = np.append(NEVER_A_CANDIDATE, scores)
    false = shown & (first.status == DECIDED) & (first.iou < SAME)
    directions = (
        (appear, now.status, now.iou >= SAME, chances[now.former]),
        (vanish, first.status, first.iou < SAME, 1 - scores),
    )
    pools = (
        (_doubts_of_missed(subject), scores[~shown], MISSED, np.zeros(0)),
        (1 - scores[false], 1 - scores[shown], 1, 1 - scores[shown & (first.status == UNTOUCHED)]),
    )
    for (flipped, status, right, doubt), (picked, others, factor, left) in zip(
        directions, pools, strict=True
    ):
        for doubtful in (False, True):
            own = flipped & ((doubt >= DOUBTFUL) == doubtful)
            decided, untouched = own & (status == DECIDED), own & (status == UNTOUCHED)
            yield Flips(
                right=(decided & right).sum(),
                wrong=(decided & ~right).sum(),
                untouched=untouched.sum(),
                doubt=doubt[decided | untouched].sum(),
                picked=((picked >= DOUBTFUL) == doubtful).sum(),
                all_doubt=factor * others[(others >= DOUBTFUL) == doubtful].sum(),
                shown=((left >= DOUBTFUL) == doubtful).sum(),
                in_all=untouched.sum() * subject.example.weight,
            )


def _doubts_of_missed(subject: Subject) -> np.ndarray:
    """For each of the user's nuclei where the old model kept nothing: its candidate's score."""
    first, missed = subject.first, subject.nucleus_status == DECIDED
    near, doubts = first.iou >= SAME, np.full(len(missed), NEVER_A_CANDIDATE)
    missed[first.nucleus[near & _was_kept(subject)[1:]] - 1] = False
    np.maximum.at(doubts, first.nucleus[near] - 1, subject.first_scores[near])
    return doubts[missed]
