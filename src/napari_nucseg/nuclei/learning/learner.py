"""Try changes to a model in turn, each mildest first, and keep what helps on held-out labels."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...progress import Progress
from ..model import DIAMETERS, NucleiModel
from ..steps.adapter import Adapter, narrow_features
from ..steps.ann import ObjectFilter
from ..steps.stimulus import Maps
from .examples import DECIDED, UNTOUCHED, Example
from .judging import FIRM, FOLDS, MILD, STRONG, Bar, Outcome, best_of
from .views import Candidates, Strips, Subject, View

MIRRORINGS = ((), (0, 1), (0,), (1,))
PIXELS_FOR_MIRRORS = 2_000_000
"""Few working pixels are seen mirrored too, up to this many in all."""
CELLS = 45_000
"""To which each adapter is fitted."""
SIZES = {1.25: Bar(0.6), 0.8: STRONG}
WIDTHS = {0.7: FIRM, 1.4: FIRM, 0.35: STRONG, 2.8: STRONG}
"""The factors tried on the model's `diameter` and `outline_odds`, and the bar for each."""
NARROW, WIDE = {0.5: MILD, 1.0: Bar(1.5)}, {0.55: Bar(1.5), 1.0: STRONG}
"""The shares of its correction that are tried, for a narrow adapter and for a wide one."""
FREEDOMS = {0.003: MILD, 0.012: Bar(0.5), 0.05: STRONG, 0.5: STRONG}
"""See `ObjectFilter.tilted`."""
HOLDS = (1.0, 0.04)
"""How firmly what is untouched is held to what the old model made of it, against a label's 1."""


@dataclass(frozen=True, eq=False)
class Trial:
    outcome: Outcome
    found: list[Candidates]
    model: Callable[[], NucleiModel]
    """Fits it to all labels, which only the winner needs."""
    bar: Bar
    shrunk: bool = False
    maps: list[Maps] | None = None


class Learner:
    """`model` is the best so far, and `outcome` what it finds on labels held out."""

    def __init__(
        self, examples: Sequence[Example], model: NucleiModel, seed: int, progress: Progress
    ) -> None:
        self.model, self._seed = model, seed
        self._holds = HOLDS if any(example.partial for example in examples) else HOLDS[:1]
        self._steps, self._progress = itertools.count(), progress
        self._trials = (
            len(SIZES) + len(WIDTHS) + len(self._holds) * (len(NARROW) + len(WIDE) + len(FREEDOMS))
        )
        pixels = sum(example.working_pixels for example in examples) * model.magnification**2
        self._mirrorings = int(np.clip(PIXELS_FOR_MIRRORS // pixels, 1, len(MIRRORINGS)))
        self.subjects = [
            Subject(example, axes, strips, model)
            for axes in MIRRORINGS[: self._mirrorings]
            for example, strips in zip(examples, _folds(examples), strict=True)
        ]
        self._found = [subject.first for subject in self.subjects]
        self.outcome = self._judge(self._found, [s.first_scores for s in self.subjects])

    def learn(self) -> dict[str, Trial | None]:
        """By the words for each kind of change, the trial that was kept."""
        kept = {}
        if self.model.method == "adaptive":
            kept["the size at which nuclei are sought"] = self._adopt(self._sizes())
            views = [View(subject, self.model) for subject in self.subjects]
            kept["what nuclei look like"] = adapted = self._adopt(self._adapters(views))
            maps = (adapted and adapted.maps) or [view.maps() for view in views]
            kept["the width of outlines"] = self._adopt(self._widths(maps))
        kept["which candidates to keep"] = self._adopt(self._filters())
        return kept

    def _adopt(self, trials: Iterable[Trial]) -> Trial | None:
        if best := best_of(trials, self.outcome):
            self.model, self.outcome, self._found = best.model(), best.outcome, best.found
        return best

    def _sizes(self) -> Iterator[Trial]:
        for factor, bar in SIZES.items():
            model = dataclasses.replace(self.model, diameter=self.model.diameter * factor)
            if DIAMETERS[0] <= model.diameter <= DIAMETERS[1]:
                found = [subject.candidates(model) for subject in self.subjects]
                yield self._plain(model, found, bar)

    def _widths(self, maps: Sequence[Maps]) -> Iterator[Trial]:
        for factor, bar in WIDTHS.items():
            model = dataclasses.replace(self.model, outline_odds=self.model.outline_odds * factor)
            yield self._plain(model, self._candidates(model, maps), bar)

    def _adapters(self, views: Sequence[View]) -> Iterator[Trial]:
        model, lessons = self.model, [view.lesson() for view in views]
        few = narrow_features(views[0].layers)
        for hold in self._holds:
            features, present, change, folds = _sample(views, lessons, hold, self._seed)
            if len(np.unique(folds)) < FOLDS:
                return
            kinds = (few, NARROW), (features.shape[1], WIDE)
            # A narrow one could not take over from the present adapter, if that is wide.
            wide = model.adapter is not None and model.adapter.hidden_weights[few:].any()
            for reads, strengths in kinds:
                fit = functools.partial(Adapter.fit, reads=reads, seed=self._seed)
                adapters = [fit(features[folds != k], change[folds != k]) for k in range(FOLDS)]
                changes = [_held_out_change(view, adapters) for view in views]
                whole = functools.partial(fit, reads=features.shape[1] if wide else reads)
                for strength, bar in strengths.items():
                    maps = [view.maps(strength * c) for view, c in zip(views, changes, strict=True)]
                    wanted = present + strength * change
                    final = functools.partial(_with_adapter, model, whole, features, wanted)
                    trial = self._plain(model, self._candidates(model, maps), bar)
                    yield dataclasses.replace(trial, model=final, shrunk=strength < 1, maps=maps)

    def _filters(self) -> Iterator[Trial]:
        model, found = self.model, self._found
        features, status, folds, iou = (
            np.concatenate([getattr(each, name) for each in found])
            for name in ("features", "status", "fold", "iou")
        )
        if not len(features):
            return
        chances = np.where(status == DECIDED, is_nucleus(iou, model), model.object_filter(features))
        ends = np.cumsum([len(each.iou) for each in found])[:-1]
        for hold, (freedom, bar) in itertools.product(self._holds, FREEDOMS.items()):
            weights = ((status == DECIDED) + hold * (status == UNTOUCHED)) / self._mirrorings
            fit = functools.partial(model.object_filter.tilted, features, chances, freedom=freedom)
            scores = np.zeros(len(features))
            for fold in range(FOLDS):
                scores[folds == fold] = fit(weights * (folds != fold))(features[folds == fold])
            final = functools.partial(_with_filter, model, fit, weights)
            outcome = self._judge(found, np.split(scores, ends))
            yield Trial(outcome, found, final, bar, shrunk=bar is not STRONG)

    def _candidates(self, model: NucleiModel, maps: Sequence[Maps]) -> list[Candidates]:
        return [s.candidates(model, own) for s, own in zip(self.subjects, maps, strict=True)]

    def _plain(self, model: NucleiModel, found: list[Candidates], bar: Bar) -> Trial:
        scores = [model.object_filter(each.features) for each in found]
        return Trial(self._judge(found, scores), found, lambda: model, bar)

    def _judge(self, found: Sequence[Candidates], scores: Sequence[np.ndarray]) -> Outcome:
        self._progress(next(self._steps), self._trials)
        return Outcome.of(self.subjects, found, scores, self._mirrorings)


def is_nucleus(iou: np.ndarray, model: NucleiModel) -> np.ndarray:
    """The paper asks only for a touch. Just under a match, 0.45 spares near misses."""
    return iou > (0 if model.method == "paper" else 0.45)


def holds_out_planes(examples: Sequence[Example]) -> bool:
    return len({example.source for example in examples}) >= FOLDS


def _folds(examples: Sequence[Example]) -> list[Strips]:
    """Whole planes or, if there are too few, strips that share out what is decided on each."""
    if holds_out_planes(examples):
        sources = list(dict.fromkeys(example.source for example in examples))
        return [Strips(sources.index(e.source) % FOLDS, np.zeros(0)) for e in examples]
    shares = np.arange(1, FOLDS) / FOLDS
    return [Strips(0, np.quantile(e.places if len(e.places) else [0], shares)) for e in examples]


def _sample(
    views: Sequence[View], lessons: Sequence[tuple[np.ndarray, ...]], hold: float, seed: int
) -> list[np.ndarray]:
    """Cells drawn by their weight: features, the present change, the further one, and the fold."""
    rng, parts = np.random.default_rng(seed), []
    weights = [decided + hold * untouched for _, decided, untouched in lessons]
    total = sum(float(each.sum()) for each in weights)
    for view, (change, *_), weight in zip(views, lessons, weights, strict=True):
        rows, columns = np.nonzero(counts := rng.poisson(weight * CELLS / max(total, 1)))
        rows, columns = (each.repeat(counts[counts > 0]) for each in (rows, columns))
        fold = view.column_folds[2 * columns]
        parts.append((*view.cells(rows, columns), change[:, rows, columns].T, fold))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _held_out_change(view: View, adapters: Sequence[Adapter]) -> np.ndarray:
    """Each part by the adapter that did not learn from it."""
    layers, folds = view.layers, view.column_folds
    return np.sum([adapters[k](layers) * (folds == k) for k in np.unique(folds)], axis=0)


def _with_adapter(
    model: NucleiModel, fit: Callable[..., Adapter], features: np.ndarray, changes: np.ndarray
) -> NucleiModel:
    return dataclasses.replace(model, adapter=fit(features, changes))


def _with_filter(
    model: NucleiModel, fit: Callable[[np.ndarray], ObjectFilter], weights: np.ndarray
) -> NucleiModel:
    return dataclasses.replace(model, object_filter=fit(weights))
