"""Adapt a model to a user's labels or corrections. `learning/` does the work."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import cast

import numpy as np

from ..errors import NucsegError
from ..image.image import Array, Image
from ..image.masks import as_objects
from ..labels.analysis import Analysis
from ..labels.store import LabelStore
from ..models.model import model_checksum
from ..models.training import Training
from ..progress import Progress, unwatched
from .calibration import CALIBRATION
from .inference import complete
from .learning.effect import effect
from .learning.examples import DECIDED, LabelledPlane, best_examples, corrected_planes
from .learning.learner import Learner, Trial, holds_out_planes, is_nucleus
from .learning.solids import learn_filter, verdicts
from .method import NucleiMethod
from .model import NucleiModel, check_model, model_for
from .pipeline import checked_labels
from .segment import as_image
from .settings import NucleiSettings
from .steps.intensity import checked_plane
from .volume.method import VolumeMethod

FEWEST_NUCLEI = 10
FEWEST_CORRECTIONS = 6
NO_HELP = "No change helped on the labels held out, so the model is as it was."

Planes = Image | Array | Sequence[Image | Array]
Analyses = Analysis[NucleiMethod] | Sequence[Analysis[NucleiMethod]]


def train_nuclei(
    images: Planes | Analyses,
    labels: Planes | None = None,
    settings: NucleiSettings | None = None,
    model: NucleiModel | None = None,
    seed: int = 0,
    *,
    channel_axis: int | None = None,
    fields: Planes | None = None,
) -> Training[NucleiModel]:
    """Adapt a model to your nuclei: which it finds, and how it outlines them.

    Each change is tried on labels that it did not learn from. One that does not help there is
    shrunk or dropped, so the result may be the model that training began with.

    Parameters
    ----------
    images, labels
        One plane, a stack, what `read_stack` returns, or a list of these of any sizes; and their
        label images, in which every nucleus is labelled. Or, with no labels, one or a list of what
        `read_analysis` returns. Of those, only reviewed planes and what the user touched count.
    settings
        Those with which the model will be used. What they leave unset is found from each image.
        Analyses have their own.
    model
        The model to start from; by default the shipped one that suits the images, or the one that
        the analyses use.
    seed
        The same seed and labels give the same model.
    channel_axis
        The axis of the array, or of each array in a list, that holds red, green and blue.
    fields
        A boolean mask for each plane. Objects outside it are ignored.

    Returns
    -------
    training
        The new `model`; F1 at IoU 0.5 `before` and `after`, on what was `held_out`; and what was
        `learned`, in words.

    Raises
    ------
    NucsegError
        If there are too few labels, or they do not belong to the images.

    Examples
    --------
    >>> from napari_nucseg.nuclei.simulate import image_model
    >>> image, labels = image_model(size=300, count=60, enlarged=0.4)
    >>> large = labels * (np.bincount(labels.ravel()) > 200)[labels]
    >>> training = train_nuclei(image, large)
    >>> training.after > training.before
    True
    """
    if not isinstance(settings, NucleiSettings | None):
        raise NucsegError("Give the settings as NucleiSettings(pixel_size=…), say.")
    if not isinstance(seed, Integral) or seed < 0:
        raise NucsegError(f"The seed must be a whole number from 0, not {seed!r}.")
    given = _listed(images)
    analyses = [each for each in given if isinstance(each, Analysis)]
    if analyses:
        if len(analyses) < len(given) or any(x is not None for x in (labels, settings, fields)):
            raise NucsegError("Analyses bring their own labels and settings. Give nothing else.")
        return train_on_corrections([each.store.snapshot() for each in analyses], model, seed)
    if labels is None:
        raise NucsegError("Training needs labels for the images, or else saved analyses.")
    settings = settings or NucleiSettings()
    check_model(settings, model)
    stacks = [as_image(image, channel_axis) for image in given]
    truths, planes = _planes(labels), sum(stack.planes for stack in stacks)
    masks = [None] * planes if fields is None else _planes(fields)
    if not planes == len(truths) == len(masks) > 0:
        raise NucsegError(
            f"Training needs labels for each plane, not {len(truths)} for {planes} planes."
        )
    said = zip(truths, masks, strict=True)
    labelled = (
        plane
        for stack in stacks
        for plane in labelled_planes(stack, _calibrated(settings, stack), said)
    )
    return train_on_planes(labelled, model, seed)


def training_to_offer(store: LabelStore[NucleiMethod], progress: Progress) -> Training[NucleiModel]:
    """From one store's corrections, with word of how many of its nuclei would change."""
    training = train_on_corrections([store], progress=progress)
    if training.unchanged:
        return training
    return replace(training, effect=effect(store, training.model, progress))


def train_on_corrections(
    stores: Sequence[LabelStore[NucleiMethod]],
    model: NucleiModel | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Training[NucleiModel]:
    """From what the user has touched, answered or reviewed. The stores must be at rest."""
    if any(not isinstance(store.method, NucleiMethod) for store in stores):
        raise NucsegError("Only analyses of nuclei can train a model of nuclei.")
    if len({store.method.settings.method for store in stores}) > 1:
        raise NucsegError("The analyses differ in their method. Train on those of one method.")
    if model is None:
        models = {model_checksum(s.method.model_in_use): s.method.model_in_use for s in stores}
        if len(models) > 1:
            raise NucsegError("The analyses use different models. Say which one to start from.")
        (model,) = models.values()
    check_model(stores[0].method.settings, model)
    in_3d = [isinstance(s.method, VolumeMethod) and s.method.by_network for s in stores]
    if all(in_3d):
        return _train_in_3d(cast("Sequence[LabelStore[VolumeMethod]]", stores), model, progress)
    if any(in_3d):
        raise NucsegError("Nuclei in 3-D are found by another network. Train on them apart.")
    planes = (plane for store in stores for plane in corrected_planes(store, progress))
    return train_on_planes(planes, model, seed, progress)


def _train_in_3d(
    stores: Sequence[LabelStore[VolumeMethod]], model: NucleiModel, progress: Progress
) -> Training[NucleiModel]:
    given = verdicts(stores, progress)
    _check_count(count := int(given.decided.sum()), FEWEST_CORRECTIONS)
    new, before, after = learn_filter(given, model, stores[0].method.settings.threshold)
    held_out = f"{count} corrections and answers in 3-D, held out a third at a time"
    learned = "Learned: which candidates to keep in 3-D." if new else NO_HELP
    return Training(new or model, before.f1, after.f1, held_out, learned, unchanged=not new)


def train_on_planes(
    planes: Iterable[LabelledPlane],
    model: NucleiModel | None,
    seed: int,
    progress: Progress = unwatched,
) -> Training[NucleiModel]:
    examples = best_examples(planes, model)
    partial = any(example.partial for example in examples)
    count = sum(len(example.places) for example in examples)
    _check_count(count, FEWEST_CORRECTIONS if partial else FEWEST_NUCLEI)
    votes: Counter[NucleiModel] = Counter()
    for example in examples:
        votes[model_for(example.settings, model)] += len(example.places)
    learner = Learner(examples, votes.most_common(1)[0][0], seed, progress)
    if not partial:
        _check_classes(learner)
    before, kept = learner.outcome.f1, learner.learn()
    sources = len({example.source for example in examples})
    held_out = f"{count} {'corrections and answers' if partial else 'nuclei'} in {sources} "
    held_out += f"plane{'s' * (sources > 1)}, held out a third "
    held_out += "of the planes at a time" if holds_out_planes(examples) else "of each at a time"
    unchanged = not any(kept.values())
    return Training(learner.model, before, learner.outcome.f1, held_out, _in_words(kept), unchanged)


def labelled_planes(
    stack: Image,
    settings: NucleiSettings,
    said: Iterator[tuple[Array | None, Array | None]],
) -> Iterator[LabelledPlane]:
    """The stack's planes, each with the next labels and field that are `said`. None skips one."""
    pictures = _planes(stack)
    settings = complete(settings, pictures.__getitem__, len(pictures))
    for picture, (truth, field) in zip(pictures, said, strict=False):
        if truth is None:
            continue
        plane = checked_plane(picture)
        labels = as_objects(checked_labels(truth, plane.shape[:2]))
        counted = True if field is None else checked_labels(field, labels.shape) != 0
        status = np.full(labels.shape, DECIDED, np.uint8) * counted
        yield LabelledPlane(plane, labels, status, settings)


def _calibrated(settings: NucleiSettings, image: Image) -> NucleiSettings:
    """`settings`, with the image's own calibration where they give none."""
    defaults = NucleiSettings()
    unset = [name for name in CALIBRATION if getattr(settings, name) == getattr(defaults, name)]
    return settings.replace(**{name: getattr(image, name) for name in unset})


def _listed(given: Planes | Analyses) -> list:
    return list(given) if isinstance(given, list | tuple) else [given]


def _planes(stacks: Planes) -> list[Array]:
    """Each as lazy as its stack is."""
    return [
        image.picture[z] if image.data.ndim == 3 else image.picture
        for image in map(as_image, _listed(stacks))
        for z in range(image.planes)
    ]


def _check_count(count: int, fewest: int) -> None:
    if count < fewest:
        raise NucsegError(
            f"Too few labels: training needs at least {FEWEST_NUCLEI} nuclei on finished planes, "
            f"or {FEWEST_CORRECTIONS} corrections or answers, and has {count}."
        )


def _check_classes(learner: Learner) -> None:
    iou = np.concatenate([s.first.iou[s.first.status == DECIDED] for s in learner.subjects])
    if not is_nucleus(iou, learner.model).any():
        raise NucsegError(
            "Only one class to learn from: no candidate matches a labelled nucleus. Check that the "
            "labels belong to these images, the nucleus size, and whether the nuclei are dark."
        )
    if learner.outcome.f1 == 1 and iou.min() >= 0.5 and iou.mean() > 0.85:
        raise NucsegError(
            "Only one class to learn from: every candidate is a labelled nucleus, and is drawn "
            "alike. Add a plane on which the method goes wrong."
        )


def _in_words(kept: Mapping[str, Trial | None]) -> str:
    learned = [name + " (shrunk)" * trial.shrunk for name, trial in kept.items() if trial]
    dropped = [name for name, trial in kept.items() if not trial]
    if not learned:
        return NO_HELP
    text = f"Learned: {'; '.join(learned)}."
    return text + f" Dropped, as no help on the labels held out: {'; '.join(dropped)}." * bool(
        dropped
    )
