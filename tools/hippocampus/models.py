"""Where the hippocampus's models lie, and those that have not seen a fold's sections."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

from napari_nucseg.hippocampus import HippocampusModel, HippocampusSettings
from napari_nucseg.hippocampus.forest_training import POINTS, sample_section
from napari_nucseg.hippocampus.labelled import LabelledSection
from napari_nucseg.hippocampus.model import shipped_model
from napari_nucseg.hippocampus.steps.adaptive.recognition import Networks
from napari_nucseg.hippocampus.steps.paper.forest import Forest

from .sections import RealSection, real_sections

_ROOT = Path(__file__).resolve().parents[2]
WEIGHTS = _ROOT / "src" / "napari_nucseg" / "hippocampus" / "weights"
FOLD_WEIGHTS = _ROOT / "benchmarks" / "hippocampus" / "weights"
BUILD = _ROOT / "build" / "hippocampus"


def crops() -> list[RealSection]:
    """The forest grows from these, in this order."""
    return [section for section in real_sections() if section.source == "crops"]


def crop_samples(
    crop: RealSection, random: np.random.Generator, count: int = POINTS, near_share: float = 0.5
) -> tuple[np.ndarray, np.ndarray]:
    labelled = LabelledSection.of(
        crop.image(), crop.layers(), HippocampusSettings(), shipped_model()
    )
    return sample_section(labelled, random, count, near_share)


@functools.cache
def model_of_fold(fold: str) -> HippocampusModel:
    """Its forest is the shipped one, which the default method does not use."""
    files = (FOLD_WEIGHTS / f"{name}_{fold}.onnx" for name in ("finder", "outliner"))
    return dataclasses.replace(shipped_model(), networks=Networks(*map(Path.read_bytes, files)))


@functools.cache
def paper_model_of_fold(fold: str) -> HippocampusModel:
    """With a forest that has not seen the fold's crops either."""
    model = model_of_fold(fold)
    used = np.repeat([crop.fold != fold for crop in crops()], 2 * POINTS)
    features, inside = model.features[used], model.inside[used]
    forest = Forest.train(features, inside)
    return dataclasses.replace(model, forest=forest, features=features, inside=inside)
