"""Learning from corrections in 3-D, where a network of its own outlines the nuclei.

That network stays as it is. Its filter learns which candidates to keep.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...labels.store import LabelStore
from ...progress import Progress
from ..model import NucleiModel
from ..steps.ann import ObjectFilter
from ..volume.method import VolumeMethod
from .judging import FOLDS, Bar, Outcome, best_of
from .learner import FREEDOMS, HOLDS
from .untouched import Flips


class Verdicts(NamedTuple):
    """Each array has an entry for each 3-D candidate on the planes that the user worked on."""

    features: np.ndarray
    decided: np.ndarray
    is_nucleus: np.ndarray


class _Trial(NamedTuple):
    outcome: Outcome
    bar: Bar
    ann: ObjectFilter


def verdicts(stores: Sequence[LabelStore[VolumeMethod]], progress: Progress) -> Verdicts:
    rows = []
    for store in stores:
        for done, z in enumerate(store.worked_on):
            progress(done, len(store.worked_on))
            corrections, labels = store.corrections[z], store.plane(z).labels
            for solid in store.method.centred_on(z):
                place = np.ravel_multi_index(solid.centre[1:], labels.shape)
                if not (corrections.outdated or corrections.excluded.at(place)):
                    decided = corrections.reviewed or corrections.claimed.at(place)
                    rows.append((solid.features, decided, labels.at(place) != 0))
    return Verdicts(*(np.array([row[i] for row in rows]) for i in range(3)))


def learn_filter(
    given: Verdicts, model: NucleiModel, threshold: float
) -> tuple[NucleiModel | None, Outcome, Outcome]:
    """The new model, if it helps, and the outcomes on held-out verdicts before and after."""
    features, decided, is_nucleus = given
    old, folds = model.volume.object_filter, decided.cumsum() % FOLDS
    first = old(features)
    was_kept, doubt = first >= threshold, np.where(first >= threshold, 1 - first, first)

    def outcome(kept: np.ndarray) -> Outcome:
        unseen = 0.0
        for side in (was_kept, ~was_kept):
            flipped, wrong = side & (kept != was_kept), decided & (is_nucleus != was_kept)
            counts = flipped & wrong, flipped & decided & ~wrong, flipped & ~decided
            pools = side & wrong, doubt * side, side & was_kept & ~decided
            # Those that are untouched here are all that there are.
            sums = (each.sum() for each in (*counts, doubt * flipped, *pools, flipped & ~decided))
            unseen += Flips(*sums).gain
        wanted = decided & is_nucleus
        false = np.bincount(folds, kept & decided & ~is_nucleus, FOLDS)
        f1 = 2 * (kept & wanted).sum() / max((kept & decided).sum() + wanted.sum(), 1)
        return Outcome(kept[wanted].astype(float), folds[wanted], false, float(f1), unseen, 1, True)

    trials = []
    chances = np.where(decided, is_nucleus, first)
    for hold in HOLDS:
        weights = np.where(decided, 1, hold)
        for freedom, bar in FREEDOMS.items():
            fit = functools.partial(old.tilted, features, chances, freedom=freedom)
            scores = np.choose(folds, [fit(weights * (folds != k))(features) for k in range(FOLDS)])
            trials.append(_Trial(outcome(scores >= threshold), bar, fit(weights)))
    before = outcome(was_kept)
    if (best := best_of(trials, before)) is None:
        return None, before, before
    return (
        replace(model, volume=replace(model.volume, object_filter=best.ann)),
        before,
        best.outcome,
    )
