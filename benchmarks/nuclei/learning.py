"""Training by users, scored on the images of a set that training did not get."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from napari_nucseg import NucleiModel, NucleiSettings, load_model, train_nuclei
from napari_nucseg.labels.store import LabelStore
from napari_nucseg.measure.scores import PlaneCounts, compare, overlaps, scores
from napari_nucseg.models.training import Training
from napari_nucseg.nuclei.inference import complete_for_plane
from napari_nucseg.nuclei.model import shipped_model
from napari_nucseg.nuclei.pipeline import segment_plane
from napari_nucseg.nuclei.review.queue import Review, stack_questions
from napari_nucseg.nuclei.training import train_on_corrections
from tools.nuclei.data import LEFT_OUT, TRAINING_SETS, UNSEEN_MODEL, rcm_frames, set_frames
from tools.nuclei.oracle import Oracle, image_of, store_of

from .methods import Table, held_out_model

DRAWS = 4
MH, KM = "confocal, observer MH", "confocal, observer KM"
UNSEEN = ("tissue_dapi", *LEFT_OUT, MH)


class Trials:
    """A set's test images. The model is one that has not seen the set, where there is one."""

    def __init__(self, name: str) -> None:
        confocal = name in (MH, KM)
        frames = rcm_frames("test") if confocal else set_frames(name, "test")
        general = load_model(UNSEEN_MODEL) if name in LEFT_OUT else shipped_model("general")
        self.model, self.count = held_out_model() if confocal else general, 4 if confocal else 3
        self.images = [frame.image for frame in frames]
        self.labels = [f.other("observer_MH") if name == MH else f.labels for f in frames]
        self.settings = [complete_for_plane(NucleiSettings(), image) for image in self.images]
        self.before = self._compared(self.model, range(len(frames)))

    def run(
        self, train: Callable[[Sequence[int]], Training[NucleiModel]], draws: int
    ) -> Iterator[tuple[float, float, float, float]]:
        """For each draw: F1 on the other images before and after, the change in Dice, seconds."""
        rng = np.random.default_rng(0)
        for _ in range(draws):
            given, others = np.split(rng.permutation(len(self.images)), [self.count])
            start, training = time.process_time(), train(given.tolist())
            seconds, old = time.process_time() - start, scores(self.before[i] for i in others)
            new = old if training.unchanged else scores(self._compared(training.model, others))
            yield old["f1"], new["f1"], new["dice"] - old["dice"], seconds

    def from_labels(self, given: Sequence[int]) -> Training[NucleiModel]:
        images = [image_of(self.images[i]) for i in given]
        return train_nuclei(images, [self.labels[i] for i in given], model=self.model)

    def from_corrections(
        self, correct: Callable[[LabelStore, np.ndarray], None], given: Sequence[int]
    ) -> Training[NucleiModel]:
        stores = [store_of(self.images[i], self.model) for i in given]
        for store, i in zip(stores, given, strict=True):
            correct(store, self.labels[i])
        return train_on_corrections(stores)

    def _compared(self, model: NucleiModel, chosen: Sequence[int]) -> list[PlaneCounts]:
        found = (segment_plane(self.images[i], self.settings[i], model).labels for i in chosen)
        return [compare(labels, self.labels[i]) for labels, i in zip(found, chosen, strict=True)]


trials = functools.cache(Trials)


def from_labels() -> Table:
    """Learning from three labelled images, or four confocal frames: F1 on the set's others."""
    yield (
        *("Images", "Set seen", "Before", "After", "Errors removed"),
        *("Worst draw", "Best draw", "Dice", "Seconds"),
    )
    for name in (*UNSEEN, KM, *(name for name in TRAINING_SETS if name not in LEFT_OUT)):
        own = trials(name)
        draws = DRAWS if name in UNSEEN else DRAWS // 2
        before, after, dice, seconds = np.transpose(list(own.run(own.from_labels, draws)))
        gain = after - before
        yield (
            *(name, "no" if name in UNSEEN else "yes", before.mean(), after.mean()),
            f"{gain.sum() / (1 - before).sum():.0%}",
            *(f"{value:+.3f}" for value in (gain.min(), gain.max(), dice.mean())),
            f"{seconds.max():.1f}",
        )


def from_corrections() -> Table:
    """Learning from unfinished images: the change in F1 on the set's others."""
    ways = {"30 answers an image": _answer, "12 added and 12 deleted an image": _add_and_delete}
    yield "Images", *ways
    for name in (*UNSEEN, KM):
        own = trials(name)
        runs = (own.run(functools.partial(own.from_corrections, way), 1) for way in ways.values())
        yield name, *(f"{after - before:+.3f}" for run in runs for before, after, *_ in run)


def _answer(store: LabelStore, labels: np.ndarray) -> None:
    questions, oracle = stack_questions(store), Oracle(labels)
    Review(store, questions).answer((q, oracle.choice(q)) for q in questions[:30])


def _add_and_delete(store: LabelStore, labels: np.ndarray) -> None:
    """Errors alone, as a user picks them: objects and nuclei that touch none of the other."""
    shown, rng = store.labels(0), np.random.default_rng(0)
    pairs = overlaps(shown, labels)
    false = rng.permutation(np.setdiff1d(pairs.labels, pairs.label))[:12]
    store.write(0, np.isin(shown, false), 0)
    for missed in rng.permutation(np.setdiff1d(pairs.references, pairs.reference))[:12]:
        store.write(0, labels == missed, store.new_id(0))
        store.commit()
    store.commit()


TABLES = [from_labels, from_corrections]
