"""The model around a trained network: its object filter, and outlines of the right area."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from napari_nucseg.nuclei.model import NucleiModel
from napari_nucseg.nuclei.pipeline import segment_plane
from napari_nucseg.nuclei.settings import NucleiSettings
from napari_nucseg.nuclei.steps.ann import ObjectFilter
from napari_nucseg.nuclei.steps.features import FEATURES

from .data import Frame
from .library import Library
from .oracle import labelled_candidates
from .outlines import Outlines
from .scene import Scene

FILTER_SCENES = 2000


def complete(network: bytes, task: Outlines, library: Library, frames: list[Frame]) -> NucleiModel:
    """`frames`, if there are any, are confocal ones whose counts and areas are to be matched."""
    undecided = ObjectFilter.undecided(len(FEATURES["adaptive"]))
    model = NucleiModel("adaptive", undecided, network, diameter=task.diameter)
    # The filter is fitted to outlines of the width that it will see, and that width depends on it.
    for count in (FILTER_SCENES // 4, FILTER_SCENES)[not frames :]:
        views = (task.view(library, 160) for _ in range(count))
        examples = zip(*(_candidates(view, model) for view in views), strict=True)
        ann = ObjectFilter.fit(*map(np.concatenate, examples), penalty=1, seed=0)
        model = dataclasses.replace(model, object_filter=ann)
        model = _calibrated(model, frames) if frames else model
    return model


def _candidates(view: Scene, model: NucleiModel) -> tuple[np.ndarray, np.ndarray]:
    settings = NucleiSettings(
        nucleus_size=model.diameter,
        dark_nuclei=view.dark,
        reflectance=False,
        field="frame",
        full_scale=255,
    )
    # What lies beyond the scene is mirror-smooth, and candidates there are left out.
    return labelled_candidates(
        segment_plane(view.picture, settings, model), view.nuclei, view.field
    )


def _calibrated(model: NucleiModel, frames: Sequence[Frame]) -> NucleiModel:
    """The model shifted to keep as many nuclei as the gold standard, with no bias in their area."""
    settings = NucleiSettings(
        nucleus_size=model.diameter, dark_nuclei=False, reflectance=True, field="tissue"
    )
    count = sum(len(np.unique(frame.labels)) - 1 for frame in frames)
    low, high, found = 0.25, 4.0, [None] * len(frames)
    for _ in range(8):
        odds = float(np.sqrt(low * high))
        model = dataclasses.replace(model, outline_odds=odds)
        found = [
            segment_plane(frame.image, settings, model, previous=previous)
            for frame, previous in zip(frames, found, strict=True)
        ]
        cut = np.sort(np.concatenate([result.scores for result in found]))[-count]
        # Each frame counts the same, as it does in the NCR error.
        ratios = [
            (result.scores >= cut)[result.candidates].sum() / np.count_nonzero(frame.labels)
            for frame, result in zip(frames, found, strict=True)
        ]
        low, high = (low, odds) if np.mean(ratios) > 1 else (odds, high)
    bias = model.object_filter.output_bias - np.log(cut / (1 - cut))
    ann = dataclasses.replace(model.object_filter, output_bias=bias)
    return dataclasses.replace(model, object_filter=ann)
