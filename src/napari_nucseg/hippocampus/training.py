"""Retrain from labelled sections."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..errors import NucsegError
from ..image.image import Image
from ..models.training import Training
from ..progress import Progress, unwatched
from .forest_training import grow_forest
from .labelled import LabelledSection
from .model import HippocampusModel, model_or_shipped, shipped_networks
from .pipeline import one_section
from .scores import UNCERTAIN
from .settings import HippocampusSettings
from .steps.adaptive.correction import Correction, Examples
from .steps.adaptive.outline import likelihood_near

_SHARES = (1.0, 0.5)
"""Of a correction. What does not help in full may help in part."""
_FOLDS = 4


def train_hippocampus(
    images: Iterable[ArrayLike | Image],
    labels: Iterable[np.ndarray],
    settings: HippocampusSettings | None = None,
    model: HippocampusModel | None = None,
    *,
    progress: Progress | None = None,
) -> Training[HippocampusModel]:
    """Learn how some sections are outlined or, for the paper's method, grow its forest on them.

    Parameters
    ----------
    images : iterable of (Y, X) or (Y, X, 3) arrays, or of Images of one section
    labels : iterable of (Y, X) arrays
        1 for sp, 2 for sg, and 255 for pixels to leave out.
    settings : HippocampusSettings, optional
        Its `method` says what is learned.
    model : HippocampusModel, optional
        By default the shipped one.
    progress : callable, optional
        Called with the steps done and their total. It may raise to cancel.

    Returns
    -------
    training : Training
        The new `model`, and the scores `before` and `after`, from 0 to 1, on labels that were
        `held_out`: Dice, or the forest's accuracy. If Dice does not rise, the model is `unchanged`.

    Examples
    --------
    >>> image, labels = synthetic_section(seed=2, pixel_size=4.2)
    >>> model = train_hippocampus([image], [labels]).model
    >>> segment_hippocampus(image, model=model).found
    True
    """
    settings, model = settings or HippocampusSettings(), model_or_shipped(model)
    if model.networks is None:
        model = dataclasses.replace(model, networks=shipped_networks())
    images, labels = list(images), list(labels)
    if len(images) != len(labels):
        raise NucsegError(f"There are {len(images)} sections, and labels for {len(labels)}.")
    if not images:
        raise NucsegError("Training needs at least one section with labelled layers.")

    def sections() -> Iterator[LabelledSection]:
        for done, (image, known) in enumerate(zip(images, labels, strict=True)):
            (progress or unwatched)(done, len(images) + 1)
            pixels, own = one_section(image, settings)
            yield LabelledSection.of(pixels, known, own, model)

    if settings.method == "paper":
        return grow_forest(sections(), model, settings.seed)
    return _learn_outlines([_examples(section, model) for section in sections()], model)


def _examples(labelled: LabelledSection, model: HippocampusModel) -> Examples:
    networks = model.networks or shipped_networks()
    grid, grey, likelihood = likelihood_near(labelled.section, labelled.place, networks)
    layers, uncertain = labelled.on(grid)
    return Examples.of(grey, likelihood, np.where(uncertain, UNCERTAIN, layers))


def _learn_outlines(
    sections: Sequence[Examples], model: HippocampusModel
) -> Training[HippocampusModel]:
    parts = sections[0].halves() if len(sections) == 1 else sections
    folds = [parts[i::_FOLDS] for i in range(min(_FOLDS, len(parts)))]
    trials = [
        (Correction.train([part for part in parts if part not in fold]), part)
        for fold in folds
        for part in fold
    ]
    before = np.mean([part.dice(model.correction) for part in parts])
    after, share = max(
        (np.mean([part.dice(learned.scaled(share)) for learned, part in trials]), share)
        for share in _SHARES
    )
    held_out = "each section in turn" if len(sections) > 1 else "each half of the section in turn"
    if after <= before + 0.001:
        nothing = "The outlines already follow yours as well as they can, so nothing was changed."
        return Training(model, float(before), float(before), held_out, nothing, unchanged=True)
    trained = dataclasses.replace(model, correction=Correction.train(sections).scaled(share))
    learned = "Outlines now follow yours more closely."
    return Training(trained, float(before), float(after), held_out, learned)
