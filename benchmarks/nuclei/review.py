"""The guided review, with the reference labels answering."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_nucseg import load_model
from napari_nucseg.labels.store import LabelStore
from napari_nucseg.measure.scores import PlaneCounts, compare, overlaps, scores
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.review.outline import Outline
from napari_nucseg.nuclei.review.questions import Question
from napari_nucseg.nuclei.review.queue import Review, stack_questions
from tools.nuclei.data import UNSEEN_MODEL, rcm_frames, set_frames
from tools.nuclei.oracle import Oracle, store_of

from .methods import Table, held_out_model

SETS = ("confocal", "kromp", "tissue_dapi")
ANSWERS = (0, 10, 20, 30, 60)
Choice = Callable[[Oracle, Question], Sequence[Outline]]


class Case(NamedTuple):
    store: LabelStore[NucleiMethod]
    questions: list[Question]
    oracle: Oracle


@functools.cache
def cases(name: str) -> list[Case]:
    """The set's test images, with a model that has seen none of the set, or none of these."""
    frames = rcm_frames("test") if name == "confocal" else set_frames(name, "test")
    models = {"confocal": held_out_model(), "tissue_dapi": None}
    model = models[name] if name in models else load_model(UNSEEN_MODEL)
    stores = [store_of(frame.image, model) for frame in frames]
    return [
        Case(store, stack_questions(store), Oracle(frame.labels))
        for store, frame in zip(stores, frames, strict=True)
    ]


def answered(
    case: Case, counts: Sequence[int], choice: Choice = Oracle.choice, shuffled: bool = False
) -> Iterator[Review]:
    """A fresh review of the case, after each of these numbers of answers."""
    order = list(case.questions)
    if shuffled:
        np.random.default_rng(0).shuffle(order)
    review, done = Review(case.store.snapshot(), order), 0
    for count in counts:
        review.answer((q, choice(case.oracle, q)) for q in order[done:count] if review.is_open(q))
        done = count
        yield review


def compared(review: Review, case: Case) -> PlaneCounts:
    return compare(review.store.labels(0), case.oracle.labels)


def f1_by_answers() -> Table:
    """F1 against the number of answers an image."""
    yield "Images", "Order", *ANSWERS
    ways = {
        "most doubtful first": {},
        "the same, with Bigger and Tighter": {"choice": Oracle.resized_choice},
        "random": {"shuffled": True},
    }
    for name in SETS:
        for way, options in ways.items():
            rows = [[compared(r, c) for r in answered(c, ANSWERS, **options)] for c in cases(name)]
            yield name, way, *(scores(column)["f1"] for column in zip(*rows, strict=True))


def errors_reached() -> Table:
    """An image's errors, and the share of them that lie under its first 30 questions."""
    yield "Images", "Questions", "Splits and merges", "False", "Missed", "Under the first 30"
    for name in SETS:
        counts = []
        for store, questions, oracle in cases(name):
            labels, truth, asked = store.labels(0), oracle.labels, np.zeros(store.shape, bool)
            for outline in (o for question in questions[:30] for o in question.yes + question.no):
                asked[outline.pixels(0)] = True
            pairs = overlaps(labels, truth)
            false = np.setdiff1d(pairs.labels, pairs.label[pairs.iou >= 0.5])
            missed = np.setdiff1d(pairs.references, pairs.reference[pairs.iou >= 0.5])
            reached = np.isin(false, labels[asked]).sum() + np.isin(missed, truth[asked]).sum()
            regroupings = sum(question.kind != "nucleus" for question in questions)
            counts.append([len(questions), regroupings, len(false), len(missed), reached])
        *means, reached = np.mean(counts, axis=0)
        yield name, *(f"{mean:.0f}" for mean in means), f"{reached / sum(means[2:]):.0%}"


def honesty() -> Table:
    """The mean doubt of the questions in a range, and the share of them that were errors."""
    edges = (0, 0.05, 0.15, 0.3, 0.5, 1)
    yield "Images", *(f"{low} to {high}" for low, high in itertools.pairwise(edges))
    for name in SETS:
        asked = [(q.doubt, _wrong(q, c.oracle)) for c in cases(name) for q in c.questions]
        doubt, wrong = np.transpose(asked)
        ranges = [np.digitize(doubt, edges) == i for i in range(1, len(edges))]
        yield name, *(f"{doubt[own].mean():.2f}, {wrong[own].mean():.2f}" for own in ranges)


def errors_left() -> Table:
    """The errors left in an image as the panel says, and those that its open questions hold."""
    counts = (0, 30, 60)
    yield "Images", *(f"After {count} answers" for count in counts)
    for name in SETS:
        rows = [
            [
                (review.errors_left(), sum(_wrong(q, case.oracle) for q in review.upcoming()))
                for review in answered(case, counts)
            ]
            for case in cases(name)
        ]
        yield name, *(f"{said:.1f}, {true:.1f}" for said, true in np.mean(rows, axis=0))


def _wrong(question: Question, oracle: Oracle) -> bool:
    return oracle.choice(question) is not question.shown


TABLES = [f1_by_answers, errors_reached, honesty, errors_left]
