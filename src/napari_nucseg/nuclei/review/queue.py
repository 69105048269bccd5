"""A stack's questions in order. Answers are corrections, so the store alone says which are open."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import cast

import numpy as np

from ...cores import side_by_side
from ...errors import UnreadablePlane
from ...labels.corrections import Corrections
from ...labels.runs import Runs
from ...labels.store import LabelStore
from ...progress import Progress, unwatched
from ..method import NucleiMethod
from ..quick_edits import add_sections, delete
from ..volume.method import VolumeMethod
from .outline import Outline
from .questions import Question, plane_questions
from .solids import solid_questions

LARGEST_SIDE_BY_SIDE = 2100**2
"""Planes of more pixels are taken one at a time, to bound the memory."""
DECIDED_SHARE = 0.25
"""A question is closed once the user has decided this much of one of its outlines."""
TRUSTED_ERRORS = 8
"""The estimate of the errors left follows the answers once they have shown about this many."""


def stack_questions(
    store: LabelStore[NucleiMethod], progress: Progress = unwatched
) -> list[Question]:
    """Most doubtful first; among equals, to a hundredth, what changes the NCR most."""
    if isinstance(store.method, VolumeMethod):
        questions = solid_questions(cast("LabelStore[VolumeMethod]", store), progress)
    else:
        questions = _planes_questions(store, progress)
    return sorted(questions, key=lambda q: (-round(q.doubt, 2), -q.ncr_effect))


def _planes_questions(store: LabelStore[NucleiMethod], progress: Progress) -> list[Question]:
    questions = []
    small = math.prod(store.shape[-2:]) <= LARGEST_SIDE_BY_SIDE
    work, planes = functools.partial(_questions_on, store), range(store.planes)
    progress(0, store.planes)
    with closing(side_by_side(work, planes, 4 if small else 1)) as found:
        for z, own in enumerate(found):
            progress(z + 1, store.planes)
            questions += own
    return questions


def _questions_on(store: LabelStore[NucleiMethod], z: int) -> list[Question]:
    if store.reviewed(z):
        return []
    try:
        return plane_questions(store.method, z, store.found(z))
    except UnreadablePlane:  # It is reported where it is shown, and must not stop the others.
        return []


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
        self._at_first = store.method, store.corrections

    @property
    def outdated(self) -> bool:
        """Whether the questions are of other labels than the store's method or stand-ins give."""
        (method, then), now = self._at_first, self.store.corrections
        given = [{z: each.given for z, each in own.items() if each.given} for own in (then, now)]
        reopened = any(each.reviewed and not self.store.reviewed(z) for z, each in then.items())
        return method is not self.store.method or given[0] != given[1] or reopened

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
    z = question.plane
    # By the centre, since the rim may have gone to a neighbour that the user drew.
    shown = {outline: int(store.labels(z, outline.centre(z))) for outline in question.shown}
    for outline, label in shown.items():
        if label and outline in chosen:
            store.keep(z, [label])
        elif label:
            delete(store, z, outline.centre(z))
    for outline in chosen:
        if not shown.get(outline):
            add_sections(store, {at: outline.pixels(at) for at in outline.runs})
    if not (chosen or any(shown.values())):
        for at in question.yes[0].runs:
            store.keep_empty(at, question.yes[0].pixels(at))
