"""A stack's questions in order. Answers are corrections, so the store alone says which are open."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ...labels.corrections import Corrections
from ...labels.runs import Runs
from ...labels.store import LabelStore
from ...progress import Progress, unwatched
from ..method import NucleiMethod
from .outline import Outline
from .questions import Question, plane_questions

DECIDED_SHARE = 0.25
"""A question is closed once the user has decided this much of one of its outlines."""
TRUSTED_ERRORS = 8
"""The estimate of the errors left follows the answers once they have shown about this many."""


def stack_questions(
    store: LabelStore[NucleiMethod], progress: Progress = unwatched
) -> list[Question]:
    """Most doubtful first; among equals, to a hundredth, what changes the NCR most."""
    questions = []
    for z in range(store.planes):
        progress(z, store.planes)
        questions += plane_questions(store.method, z, store.found(z))
    return sorted(questions, key=lambda q: (-round(q.doubt, 2), -q.ncr_effect))


class Review:
    """The `stack_questions` of a store, as its corrections come and go."""

    def __init__(self, store: LabelStore[NucleiMethod], questions: Sequence[Question]) -> None:
        self.store, self.questions = store, questions
        self._doubts = np.array([question.doubt for question in questions])
        self._open = np.ones(len(questions), bool)
        self._answered, self._wrong = np.zeros((2, len(questions)), bool)
        self._skips = np.zeros(len(questions), int)
        self._ranks = {question: rank for rank, question in enumerate(questions)}
        self._by_plane: dict[int, list[int]] = {}
        for rank, question in enumerate(questions):
            self._by_plane.setdefault(question.plane, []).append(rank)
        self._places: dict[int, _Places] = {}
        self._seen: Mapping[int, Corrections] = {}

    def upcoming(self, count: int | None = None) -> list[Question]:
        """The next open questions. Those that were skipped come after the others."""
        return [self.questions[rank] for rank in self._waiting()[:count]]

    def is_open(self, question: Question) -> bool:
        self._catch_up()
        return bool(self._open[self._ranks[question]])

    def skip(self, question: Question) -> None:
        self._skips[self._ranks[question]] += 1

    def errors_left(self, count: int | None = None) -> float:
        """How many of the open questions, or of the next `count`, are likely to change the labels.

        It is scaled by how the answers have borne the doubts out. Only those that came in turn
        count, since what a user picks to correct is always wrong.
        """
        ranks = self._waiting()[:count]
        in_turn = np.logical_and.accumulate(~self._open | (self._skips > 0)) & self._answered
        found, expected = self._wrong[in_turn].sum(), self._doubts[in_turn].sum()
        scale = (found + TRUSTED_ERRORS) / (expected + TRUSTED_ERRORS)
        return float(np.minimum(self._doubts[ranks] * scale, 1).sum())

    def answer(self, answers: Iterable[tuple[Question, Sequence[Outline]]]) -> None:
        """Put each question's chosen outlines in its place, all in one step of the undo history."""
        with self.store.one_step():
            for question, chosen in answers:
                _answer(self.store, question, chosen)

    def _waiting(self) -> np.ndarray:
        self._catch_up()
        ranks = np.flatnonzero(self._open)
        return ranks[np.argsort(self._skips[ranks], kind="stable")]

    def _catch_up(self) -> None:
        now = self.store.corrections
        for z in {*now, *self._seen} & self._by_plane.keys():
            if (corrections := now.get(z)) is not self._seen.get(z):
                ranks = self._by_plane[z]
                if z not in self._places:
                    self._places[z] = _Places([self.questions[rank] for rank in ranks])
                states = self._places[z].states(corrections)
                self._open[ranks], self._answered[ranks], self._wrong[ranks] = states
        self._seen = now


class _Places:
    """Where the questions of one plane lie, to tell at once which of them corrections close."""

    def __init__(self, questions: Sequence[Question]) -> None:
        runs = [[outline.runs[q.plane] for outline in q.shown or q.yes] for q in questions]
        self._question = np.repeat(np.arange(len(runs)), list(map(len, runs)))
        flat = [each for outlines in runs for each in outlines]
        self._outline = np.repeat(np.arange(len(flat)), list(map(len, flat)))
        self._starts, self._lengths = np.concatenate(flat).T
        self._shown = np.array([bool(question.shown) for question in questions])
        shape = questions[0].yes[0].shape
        self._centres = np.ravel_multi_index(np.transpose([q.centre for q in questions]), shape)

    def states(self, corrections: Corrections | None) -> tuple[np.ndarray, ...]:
        """For each question: is it open, is it answered, and did that answer change the labels?"""
        never = np.zeros_like(self._shown)
        if corrections is None:
            return ~never, never, never
        answered = self._under(corrections.claimed)
        closed = answered | self._under(corrections.excluded) | corrections.reviewed
        drawn = corrections.drawn.at(self._centres)
        changed = np.where(self._shown, ~np.isin(drawn, list(corrections.kept)), drawn != 0)
        return ~closed, answered, changed

    def _under(self, mask: Runs) -> np.ndarray:
        """Whether the mask holds a question's centre, or much of one of its outlines."""
        edges = np.append(mask.starts, np.prod(mask.shape))
        so_far = np.append(0, np.cumsum(mask.lengths * mask.values))
        before, after = np.interp([self._starts, self._starts + self._lengths], edges, so_far)
        much = np.bincount(self._outline, after - before - DECIDED_SHARE * self._lengths) >= 0
        return mask.at(self._centres) | (np.bincount(self._question, much) > 0)


def _answer(store: LabelStore[NucleiMethod], question: Question, chosen: Sequence[Outline]) -> None:
    for outline in question.shown:
        for z in outline.runs:
            rows, columns = outline.pixels(z)
            under = store.labels(z, (rows, columns))
            # Its rim may have gone to a neighbour that the user drew.
            labels, counts = np.unique(under, return_counts=True)
            own = under == (label := labels[counts.argmax()])
            if outline in chosen:
                store.keep(z, [label])
            else:
                store.write(z, (rows[own], columns[own]), 0)
    for outline in chosen:
        if outline not in question.shown:
            label = store.new_id(question.plane)
            for z in outline.runs:
                rows, columns = outline.pixels(z)
                free = store.labels(z, (rows, columns)) == 0
                store.write(z, (rows[free], columns[free]), label)
            store.commit()
    if not (chosen or question.shown):
        for z in question.yes[0].runs:
            store.keep_empty(z, question.yes[0].pixels(z))
