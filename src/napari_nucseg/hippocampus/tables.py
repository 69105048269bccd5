"""The tables of some sections, alike in Python, the widget and the batch."""

import dataclasses
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import NucsegError
from ..image.image import Image
from ..labels.store import LabelStore
from ..progress import Progress, unwatched
from .measurements import Row
from .measuring import SectionReport, report_labels, report_sections
from .method import SectionMethod, unpadded
from .model import HippocampusModel
from .pipeline import check_square
from .scores import checked_labels
from .series import Series, measure_series, measure_subfield_series
from .settings import HippocampusSettings


@dataclasses.dataclass(frozen=True, eq=False)
class SectionTables:
    """What `measure_sections` gives. A column's name ends in its unit.

    Attributes
    ----------
    layers : DataFrame
        A row for each layer of each section.
    subfields : DataFrame
        A row for each subfield, on each side and in the dorsal and the ventral part.
    profile : DataFrame
        The stain at each step along the layers.
    series, subfield_series : Series or None
        If the spacing is known, the volumes and the course along the brain: of each layer, and of
        each subfield on each side.

    Examples
    --------
    >>> from napari_nucseg import Image
    >>> labels = np.zeros((40, 80), np.uint8)
    >>> labels[5:10, 10:70] = labels[30:35, 10:50] = 1
    >>> measure_sections(Image(labels), [labels]).layers["area_px"].tolist()
    [500.0, 0.0]
    """

    layers: pd.DataFrame
    subfields: pd.DataFrame
    profile: pd.DataFrame
    series: Series | None
    subfield_series: Series | None

    @classmethod
    def of(cls, reports: Iterable[SectionReport], settings: HippocampusSettings) -> Self:
        """From every section's report in turn. Only their rows are kept."""
        # A batch's summary makes its volumes from this table alone.
        cut = {"section_spacing_um": settings.section_spacing, "number_step": settings.number_step}
        cut = {name: value for name, value in cut.items() if value is not None}
        layers, subfields, profile = list[Row](), list[Row](), list[Row]()
        for z, report in enumerate(reports):
            layers += [{**row, "plane": z, **cut} for row in report.layers]
            subfields += [row | {"plane": z} for row in report.subfields]
            profile += report.profile
        table, parts = _table(layers), _table(subfields)
        series = of_subfields = None
        if (spacing := settings.section_spacing) and "layer" in table:
            series = measure_series(table, spacing, number_step=settings.number_step)
            of_subfields = measure_subfield_series(parts, spacing, settings.number_step)
        return cls(table, parts, _table(profile), series, of_subfields)


def measure_sections(
    sections: Image,
    labels: Sequence[ArrayLike] | np.ndarray | None = None,
    *,
    model: HippocampusModel | None = None,
    progress: Progress = unwatched,
    **settings: float | str | None,
) -> SectionTables:
    """Find the layers on one channel of some sections, and measure every channel in them.

    Parameters
    ----------
    sections : Image
        From `read_sections` or `Image.from_array`. The layers are found on its chosen channel.
    labels : list of (Y, X) arrays, optional
        For each section, 1 for sp and 2 for sg. They are measured in place of finding any.
    model : HippocampusModel, optional
        A retrained model, in place of the shipped one.
    progress : callable, optional
        Called with the sections done and their total. It may raise to cancel.
    **settings
        Those of `HippocampusSettings`, such as ``pixel_size`` and ``section_spacing`` in µm.

    Returns
    -------
    tables : SectionTables
        The data frames `layers`, `subfields` and `profile`, and with a spacing the `series`.

    Examples
    --------
    >>> from napari_nucseg import Image
    >>> labels = np.zeros((3, 40, 80), np.uint8)
    >>> labels[:, 15:25, 10:60] = 1
    >>> both = np.stack([90 * labels + 10, 30 * labels + 5])
    >>> dapi = Image.from_array(both, channel_axis=0, channel=0, channel_names=["DAPI", "GFP"])
    >>> tables = measure_sections(dapi, labels, pixel_size=10, section_spacing=200, cells="bright")
    >>> float(tables.layers["stain_in_GFP"][0])
    30.0
    >>> float(tables.series.volumes["volume_mm3"][0].round(6))
    0.03
    """
    if not isinstance(sections, Image):
        raise NucsegError("Give the sections as read_sections or Image.from_array returns them.")
    check_square(sections)
    method = SectionMethod(sections, HippocampusSettings.from_dict(settings), model)
    if labels is None:
        return SectionTables.of(report_sections(LabelStore(method), progress), method.settings)
    return SectionTables.of(_report_given(method, labels, progress), method.settings)


def _report_given(
    method: SectionMethod, given: Sequence[ArrayLike] | np.ndarray, progress: Progress
) -> Iterator[SectionReport]:
    sections = method.image
    each = [given] if getattr(given, "ndim", None) == 2 else given
    if len(each) != sections.planes:
        raise NucsegError(f"There are {sections.planes} sections, and labels for {len(each)}.")
    for z in range(sections.planes):
        progress(z, sections.planes)
        image, labels = sections.section(z), np.asarray(each[z])
        if labels.shape == sections.shape[-2:]:
            labels = unpadded(labels, image)
        labels = checked_labels(labels, image.shape[:2])
        about: Row = {"status": "given" if labels.any() else "not found"}
        yield report_labels(method, z, image, labels, method.outcome(z, pixels=image), about)


def read_rows(file: Path | io.StringIO) -> pd.DataFrame:
    """A table that was written, with names as text, so that a section called 007 or NA stays so."""
    return pd.read_csv(file, dtype={"section": str}, keep_default_na=False, na_values=[""])


def _table(rows: list[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["section"])
