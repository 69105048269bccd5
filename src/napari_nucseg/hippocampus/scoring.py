"""Score many sections against references: those of an analysis, or those in files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import NucsegError
from ..files.analysis import SUFFIX, open_analysis
from ..image import read_labels
from ..image.image import Array, Image
from ..image.pairs import paired
from ..image.references import read_reference
from ..labels.store import LabelStore
from ..progress import Progress, unwatched
from .method import SectionMethod, unpadded
from .scores import layer_scores


def score_sections(
    store: LabelStore[SectionMethod], reference: Array | Mapping[str, Array], progress: Progress
) -> pd.DataFrame:
    """TP, FP and Dice of each section on which `reference` has labels, then their means.

    The reference is an array of the store's shape, or lazy planes by the sections' names.
    """
    image = store.method.image
    if not isinstance(reference, Mapping) and tuple(reference.shape) != store.shape:
        raise NucsegError(
            f"The labels have the shape {store.shape}, but the reference has {reference.shape}."
        )
    rows = []
    for z, name in enumerate(image.names):
        progress(z, store.planes)
        if isinstance(reference, Mapping):
            wanted, by_name = np.asarray(reference.get(name, 0)), True
        else:
            wanted, by_name = np.asarray(Image(reference).plane(z)), False
        if wanted.any():
            labels = store.plane(z).labels.decode()
            labels = unpadded(labels, image.section(z)) if by_name else labels
            rows.append({"section": name} | layer_scores(labels, wanted))
    if not rows:
        raise NucsegError(
            "No section has a reference. It must mark sp as 1 and sg as 2 and, in a folder, be "
            "named as its section is."
        )
    return _with_means(rows)


def layer_table(labels: Path, reference: Path) -> pd.DataFrame:
    """The same for labels or analyses in a file or folder, and references named alike."""
    rows = []
    for name, (found, wanted) in paired(labels, reference, analyses=True).items():
        if found.suffix.lower() == SUFFIX:
            store = open_analysis(found, kind=SectionMethod.kind).store
            ours = Image(np.reshape(list(store.each_plane(unwatched)), store.shape))
        else:
            ours = read_labels(found)
        theirs = Image(read_reference(wanted, ours.shape))
        if theirs.shape != ours.shape:
            raise NucsegError(f"{found} has the shape {ours.shape}, but {wanted} {theirs.shape}.")
        for z in range(ours.planes):
            scores = layer_scores(np.asarray(ours.plane(z)), np.asarray(theirs.plane(z)))
            rows.append({"section": name if ours.planes == 1 else f"{name}:{z}"} | scores)
    return _with_means(rows)


def _with_means(rows: list[dict]) -> pd.DataFrame:
    return pd.DataFrame([*rows, {"section": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}])
