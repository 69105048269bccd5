"""The results of the hippocampus, as a study takes them."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image

from ..files.pictures import jpeg
from ..image.image import Source
from ..jobs import Studied
from .measurements import SUMMED, areas_of, joined_parts
from .tables import read_rows

PICTURE_PIXELS = 700
FAILED = ("not found", "not segmented", "failed")


class SectionsStudied(Studied):
    """See `Studied`."""

    input_word, row_word = "brain", "row"
    details: Mapping[str, str] = {}
    method = (
        "outline and measure the cell layers of the hippocampus, by a method based on that of "
        "Mesejo et al. (2012). The borders of subfields come from the Allen Mouse Brain Common "
        "Coordinate Framework, and not from a marker"
    )
    citation = (
        "Mesejo, Ugolotti, Cagnoni, Di Cunto and Giacobini (2012), Automatic segmentation of "
        "hippocampus in histological images of mouse brains using deformable models and random "
        "forest, IEEE CBMS, doi:10.1109/CBMS.2012.6266318."
    )

    def rows(self, folder: Path, table: str) -> pd.DataFrame:
        """A row for each layer of each section."""
        layers = read_rows(io.StringIO(table))
        return layers.assign(flag=layers["status"].where(layers["status"].isin(FAILED), ""))

    def rows_by(self, axis: str, folder: Path, rows: pd.DataFrame) -> pd.DataFrame:
        """A row for each subfield on each side of each section, and for each that has none."""
        path = folder / "subfields.csv"
        parts = read_rows(path) if axis in ("", "subfield") and path.is_file() else pd.DataFrame()
        if "subfield" not in parts:  # Release 0.1.0 knew only the layers.
            return rows
        joined = joined_parts(parts)
        flag = joined["status"].where(joined["subfield"].isna(), "")
        return joined.drop(columns=["status", "stain_measure"]).assign(flag=flag)

    def weights(self, rows: pd.DataFrame, measure: str) -> pd.Series | float:
        return 1.0 if measure in rows.filter(regex=SUMMED) else areas_of(rows)

    def surface(self, rows: pd.DataFrame) -> None:
        """Sections have none."""

    def picture(self, folder: Path, source: Source, rows: pd.DataFrame) -> tuple[bytes, str]:
        """The middle one of the sections' overlays."""
        paths = [*folder.glob("overlay.png"), *sorted(folder.glob("overlays/*.png"))]
        path = paths[len(paths) // 2] if paths else folder / "contact_sheet.png"
        with PIL.Image.open(path) as picture:
            picture.thumbnail((PICTURE_PIXELS, PICTURE_PIXELS))
            return jpeg(np.asarray(picture.convert("RGB"))), path.stem * (len(paths) > 1)


STUDIED = SectionsStudied()
