"""napari's File ▸ Save: an analysis, or any labels with their calibration or as outlines."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import NucsegError
from ..image.image import Array, Image
from ..image.label_files import Spacing, write_labels
from ..image.outlines.files import write_outlines
from ..jobs import job_for
from ..labels.store import LabelStore
from ..nuclei.derived import PlaneWise
from .images import calibration, with_file_depths
from .live.analysis_layer import AnalysisLabels
from .live.live_array import LiveLabels
from .live.saver import save_with_progress
from .regions import value_names
from .widgets.tasks import wait


def write_analysis(path: str, layers: list[tuple[Array, dict, str]]) -> list[str]:
    """Of the layers given, the one analysis. It names its image, so that layer may come along."""
    arrays = [_finest(data, options) for data, options, _ in layers]
    analyses = [data.analysis for data in arrays if isinstance(data, AnalysisLabels)]
    if len(analyses) != 1:
        raise NucsegError("To save an analysis, select one Labels layer that NucSeg made.")
    save_with_progress(analyses[0], Path(path))
    return [path]


def write_outline_layer(path: str, data: Array, options: dict[str, Any]) -> list[str]:
    """Values that the layer names are written as regions."""
    store, names = _store(_finest(data, options)), value_names(options["features"])
    wait(
        lambda progress: write_outlines(
            path, store.each_plane(progress), stack=store.planes > 1, names=names
        ),
        "Saving the outlines…",
    )
    return [path]


def write_label_layer(path: str, data: Array, options: dict[str, Any]) -> list[str]:
    store = _store(data := _finest(data, options))
    if isinstance(data, AnalysisLabels):
        method = data.analysis.method
        spacing = job_for(method.kind).spacing(data.analysis.state)
        spacing = replace(spacing, origin=calibration(store.shape, options)["origin"])
    else:
        labels = Image(np.broadcast_to(0, store.shape), **calibration(store.shape, options))
        spacing = Spacing.of(with_file_depths(labels, options["metadata"], options))
    wait(
        lambda progress: write_labels(
            path, store.each_plane(progress), store.shape, store.dtype, spacing
        ),
        "Saving the labels…",
    )
    return [path]


def _finest(data: Array, options: dict[str, Any]) -> Array:
    return data[0] if options.get("multiscale") else data


def _store(data: Array) -> LabelStore:
    if isinstance(data, LiveLabels):
        return data.store.snapshot()
    if data.ndim > 3:
        raise NucsegError(f"These labels have {data.ndim} dimensions, and a stack at most 3.")
    return LabelStore(PlaneWise(data.shape, np.dtype(data.dtype), Image(data).plane))
