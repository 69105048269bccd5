"""The real sections that the tools and the benchmarks share, and the folds that leave some out.

Layers are model-labelled: 1 sp, 2 sg, 255 uncertain. Those of the Allen plates are the atlas's
borders, placed by an automatic fit.
"""

import dataclasses
import functools
import re
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd

from napari_nucseg.hippocampus.scores import UNCERTAIN

from ..reference_data import DATA

FOLDER = DATA / "hippocampus"
FOLDS = ("a", "b")
_LEFT_OUT = {
    "a": ("abba", "oregon", "visium", "cb", "glt", "calb1", "sebre", "prox1", "brainglobe"),
    "b": ("justinas", "dart", "mob", "rat", "myelin", "pynutil", "brainmaps"),
}
_LAST_PLATE_OF_A = 76


@dataclasses.dataclass(frozen=True)
class RealSection:
    path: Path
    source: str
    plane: str | None
    """None if it has no hippocampus."""
    pixel_size: float
    """µm, if the brain were as large as the atlas. Most are estimates."""
    dark_cells: bool
    fold: str
    """The fold that leaves it out."""
    number: float = np.nan
    """Its plane of the atlas, where that is known."""
    layers_path: Path | None = None
    subfields_path: Path | None = None

    @property
    def name(self) -> str:
        return self.path.stem

    def image(self) -> np.ndarray:
        return iio.imread(self.path)

    def subfields(self) -> np.ndarray | None:
        """1 CA1, 2 CA2, 3 CA3, 4 dentate gyrus."""
        if self.subfields_path is None:
            return None
        values = iio.imread(self.subfields_path)
        return np.where((values <= 4) | (values == UNCERTAIN), values, 0)

    def layers(self) -> np.ndarray | None:
        if (subfields := self.subfields()) is not None:
            return np.where(subfields == 4, 2, np.where(subfields <= 3, subfields > 0, subfields))
        return None if self.layers_path is None else iio.imread(self.layers_path)


@functools.cache
def real_sections() -> tuple[RealSection, ...]:
    """A fold leaves out whole sources, a run of Allen plates, and every other ISH crop.

    Each crop is of another brain and another gene.
    """
    table = pd.read_csv(FOLDER / "sections" / "sections.csv")
    sections = [_listed(row) for row in table.to_dict("records")]
    for i, path in enumerate(sorted((FOLDER / "sagittal_ish" / "images").glob("*.png"))):
        labels = FOLDER / "sagittal_ish" / "labels" / path.name
        sections.append(
            RealSection(path, "crops", "sagittal", 4.6, True, FOLDS[i % 2], layers_path=labels)
        )
    whole = FOLDER / "whole_sections"
    labels = whole / "Prox1_labels.png"
    sections.append(
        RealSection(whole / "Prox1.jpg", "prox1", "sagittal", 4.2, True, "a", layers_path=labels)
    )
    sections += [
        RealSection(path, "sebre", "sagittal", 22, True, "a")
        for path in sorted(whole.glob("sebre*"))
    ]
    sections += [
        RealSection(path, "brainmaps", "sagittal", 90, True, "b")
        for path in sorted((FOLDER / "nissl_thumbnails").iterdir())
    ]
    return tuple(sections)


def _listed(row: dict) -> RealSection:
    folder, name = row["file"].split("/")
    source = re.sub("gif$", "", name.split("_")[0])
    if source == "ara":
        fold = "a" if row["ap_index_25um"] <= 4 * _LAST_PLATE_OF_A else "b"
    else:
        (fold,) = (fold for fold, sources in _LEFT_OUT.items() if source in sources)
    pixel_size = 8.0 if np.isnan(row["um_per_px"]) else row["um_per_px"]
    return RealSection(
        FOLDER / "sections" / row["file"],
        source,
        None if folder == "negative" else folder,
        pixel_size * (0.68 if source == "rat" else 1),
        not str(row["cell_layers"]).startswith(("bright", "pale")) or "channel1" in name,
        fold,
        row["ap_index_25um"],
        *(
            FOLDER / "sections" / row[column] if isinstance(row[column], str) else None
            for column in ("layers", "subfields")
        ),
    )
