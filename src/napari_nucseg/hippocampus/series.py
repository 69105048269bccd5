"""A series of sections through one brain: its course, and volumes by Cavalieri's rule."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..errors import NucsegError
from ..files.pictures import Colour, write_figure
from ..image.colour import COLOURS
from ..measure.plots import plot_series
from .measurements import CHANNEL_COLUMNS, Row, channels_in, joined_parts
from .numbering import Slot, slots_of
from .settings import HippocampusSettings
from .structures import LAYERS, SUBFIELDS, Structure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LONGEST_GAP = 2
"""Sections in a row whose areas may be estimated from their neighbours'."""
MOST_STAINS_PLOTTED = 6
MEASURED, MISSING = "measured", "missing"
_ABOUT_VOLUME = ("volume_mm3", "volume_ce", "sections", "first", "last", "estimated", "outside")


@dataclasses.dataclass(frozen=True, eq=False)
class Series:
    """What `measure_series` makes of one brain.

    Attributes
    ----------
    volumes : DataFrame
        A row for each layer: ``volume_mm3`` and its coefficient of error, or else the ``problem``.
        It names the sections whose areas are ``estimated``, and those ``outside`` the volume.
    sections : DataFrame
        A row for each layer at each place in the series, missing sections included, with its
        ``position_um``, ``status``, area and stain. It is empty if the names give no order.

    Examples
    --------
    >>> rows = {"section": ["s1", "s2", "s4"], "layer": "sp", "area_um2": [1e5, 2e5, 4e5]}
    >>> measure_series(pd.DataFrame(rows), 100).sections["status"].tolist()
    ['measured', 'measured', 'missing', 'measured']
    """

    volumes: pd.DataFrame
    sections: pd.DataFrame
    by: tuple[str, ...] = ("layer",)

    @property
    def curves(self) -> dict[str, str]:
        """The columns that are worth a plot, area first, each with the title of its axis."""
        table = self.sections
        areas = {"area_mm2": "Area (mm²)", "area_px": "Area (px)"}
        curves = dict([(c, title) for c, title in areas.items() if c in table][:1])
        kinds = table["stain_measure"].dropna().unique() if "stain_measure" in table else []
        if len(kinds) != 1:  # Densities and intensities share no axis.
            return curves
        names = _stain_columns(table)
        # A colour picture has one stain, unless it merges fluorescent channels.
        if not names or (tuple(names.values()) == COLOURS and kinds[0] != "intensity"):
            names = {"mean_stain": "Stain"}
        shown = [column for column in names if column in table][:MOST_STAINS_PLOTTED]
        return curves | {column: f"{names[column]}\n({kinds[0]})" for column in shown}

    def plot(
        self,
        axes: Sequence[Axes],
        columns: Sequence[str] = (),
        structures: Sequence[Structure] = LAYERS + SUBFIELDS,
    ) -> None:
        """Draw these of the `curves`, or else the first, along the brain: one on each of `axes`."""
        curves = {column: self.curves[column] for column in columns} or self.curves
        colours: dict[str, Colour] = {one.name: one.colour for one in structures}
        plot_series(axes, self.sections, curves, self.by, colours)

    def write_plot(
        self, path: str | Path, structures: Sequence[Structure] = LAYERS + SUBFIELDS
    ) -> None:
        """Save the area and each stain along the brain, as .png, .svg or .pdf."""
        if self.sections.empty:
            raise NucsegError(f"There is nothing to plot. {self.volumes['problem'].iloc[0]}")
        rows = len(self.curves)

        def draw(figure: Figure) -> None:
            figure.set_layout_engine("constrained")
            self.plot(list(figure.subplots(rows, sharex=True, squeeze=False)[:, 0]), (), structures)

        write_figure(draw, (7, 1.5 + 1.7 * rows), path)


def measure_series(
    layers: pd.DataFrame,
    section_spacing: float,
    *,
    number_step: int | None = None,
    by: Sequence[str] = ("layer",),
) -> Series:
    """Volumes by Cavalieri's rule: the sum of a layer's areas, times the spacing.

    The numbers in the sections' names give their order, and show which are missing. A section
    without the layer never counts as zero. Between two that have it, its area is interpolated, for
    up to two in a row. Before the first and after the last, it is outside the volume.

    Parameters
    ----------
    layers : DataFrame
        Of one brain, as `measure_sections` gives it and ``layers.csv`` holds it: ``section``,
        ``layer`` and ``area_um2``.
    section_spacing : float
        In µm, from one section of the series to the next: 240 for every sixth of 40 µm.
    number_step : int, optional
        By how much the names' number rises over one spacing. By default the names tell. With 0,
        the sections are taken in the order of their names, and none is missing.
    by : list of str
        The columns that tell the layers apart. Add one, such as the side, for a volume of each.

    Returns
    -------
    series : Series
        A volume that cannot be given is NaN, and ``problem`` says why.

    Examples
    --------
    >>> rows = {"section": ["s1", "s2", "s4"], "layer": "sp", "area_um2": [1e5, 2e5, 4e5]}
    >>> sp = measure_series(pd.DataFrame(rows), 100).volumes.iloc[0]
    >>> float(sp["volume_mm3"]), sp["estimated"]
    (0.1, 's3 (missing)')
    """
    HippocampusSettings(number_step=number_step).check({"section_spacing": section_spacing})
    by = [by] if isinstance(by, str) else list(by)
    if lacking := [column for column in ("section", *by) if column not in layers]:
        raise NucsegError(f"The table of layers has no column {', '.join(lacking)}.")
    if layers["section"].isna().any():
        raise NucsegError("The table of layers has a section without a name.")
    try:
        areas = dict.fromkeys(layers.filter(["area_um2", "area_px"]), float)
        layers = layers.reset_index(drop=True).astype({"section": str} | areas)
    except ValueError as error:
        raise NucsegError(f"The table of layers has an area that is no number: {error}") from error
    # Two files may give one name, and are then two sections.
    ids = layers["plane"] if "plane" in layers else layers["section"]
    layers["given"] = pd.factorize(ids)[0]
    if layers.duplicated(["given", *by]).any():
        raise NucsegError(f"The table has several rows for one section and {', '.join(by)}.")
    given = layers.drop_duplicates("given")
    groups = {key: rows.set_index("given") for key, rows in layers.groupby(by, sort=len(by) > 1)}
    if not groups:
        raise NucsegError("The table of layers has no section that was measured.")
    try:
        slots, problem = slots_of(given["section"].tolist(), number_step), ""
    except NucsegError as error:
        slots, problem = [], str(error)
    statuses = given["status"].tolist() if "status" in given else [""] * len(given)
    courses, volumes = [], []
    for key, rows in groups.items():
        name = dict(zip(by, key, strict=True))
        course = _course(rows, slots, statuses, section_spacing)
        volume = {"problem": problem} if problem else _volume(course, section_spacing)
        volumes.append(name | dict.fromkeys(_ABOUT_VOLUME, math.nan) | volume)
        courses.append(pd.concat([pd.DataFrame(name, course.index), course], axis=1))
    table = pd.DataFrame(volumes).astype({"sections": "Int64"})
    table.insert(len(by) + 2, "section_spacing_um", float(section_spacing))
    return Series(table, pd.concat(courses, ignore_index=True), tuple(by))


def measure_subfield_series(
    subfields: pd.DataFrame, section_spacing: float, number_step: int | None
) -> Series | None:
    """Of each subfield on each side, dorsal and ventral together. None if no section has one."""
    if "subfield" not in subfields or subfields["subfield"].isna().all():
        return None
    by = ["subfield", "side"]
    sides = subfields["side"].astype(object).fillna("")
    if sides[sides != ""].nunique() == 1:
        # A series of one hemisphere: its sections are all of one side, told or not.
        sides[:] = sides[subfields["subfield"].notna()].mode()[0]
    rows = joined_parts(subfields.assign(side=sides))
    return measure_series(rows, section_spacing, number_step=number_step, by=by)


def _course(
    rows: pd.DataFrame, slots: Sequence[Slot], statuses: Sequence[str], spacing: float
) -> pd.DataFrame:
    """One layer at each slot. Where it has no area, the status says why."""
    rows = rows.reindex([-1 if slot.given is None else slot.given for slot in slots])
    rows = rows.reset_index(drop=True)
    areas = rows.filter(["area_um2", "area_px"]).astype(float)
    present = (areas > 0).any(axis=1)
    areas = areas.where(present, axis=0)
    if "area_um2" in areas:
        areas.insert(0, "area_mm2", areas.pop("area_um2") / 1e6)

    def status(slot: Slot, present: bool) -> str:
        if slot.given is None or present:
            return MEASURED if present else MISSING
        own = statuses[slot.given]
        return own if own in ("failed", "not segmented") else "not found"

    about = {
        "section": [slot.name for slot in slots],
        "position_um": spacing * np.arange(len(slots), dtype=float),
        "status": list(map(status, slots, present, strict=True)),
    }
    stains = rows.filter(["mean_stain", "stain_measure", *_stain_columns(rows)])
    return pd.concat([pd.DataFrame(about), areas, stains.where(present, axis=0)], axis=1)


def _stain_columns(table: pd.DataFrame) -> dict[str, str]:
    """Each channel's column of stain, and its name."""
    return {CHANNEL_COLUMNS["stain"].format(name): name for name in channels_in(table.columns)}


def _volume(course: pd.DataFrame, spacing: float) -> Row:
    (measured,) = np.nonzero(course["status"] == MEASURED)
    span = np.arange(measured[0], measured[-1] + 1) if len(measured) else measured

    def named(places: Iterable[int]) -> str:
        return ", ".join(f"{course['section'][i]} ({course['status'][i]})" for i in places)

    row: Row = {"sections": len(measured), "outside": named(np.setdiff1d(course.index, span))}
    if len(course) == 1:
        return row | {"problem": "One section is no series. Give the folder that holds them all."}
    if len(measured) < 2:
        return row | {"problem": "A volume needs the layer in at least two sections."}
    row |= {"first": course["section"][span[0]], "last": course["section"][span[-1]]}
    gaps = [range(a + 1, b) for a, b in pairwise(measured)]
    if long := [i for gap in gaps if len(gap) > LONGEST_GAP for i in gap]:
        problem = f"More than {LONGEST_GAP} sections in a row have no area: {named(long)}."
        return row | {"problem": problem}
    known = course.reindex(columns=["area_mm2"])["area_mm2"][measured]
    if known.isna().any():
        lacking = ", ".join(course["section"][measured[known.isna()]])
        which = "" if known.isna().all() else f" of {lacking}"
        return row | {"problem": f"A volume needs the pixel size{which}."}
    areas = np.interp(span, measured, known)
    return row | {
        "volume_mm3": float(areas.sum() * spacing / 1000),
        "volume_ce": _coefficient_of_error(areas),
        "estimated": named(i for gap in gaps for i in gap),
        "problem": "",
    }


def _coefficient_of_error(areas: np.ndarray) -> float:
    """How much the volume would vary with where the series began, as a share of it.

    This is Gundersen and Jensen's estimate, for an object whose area changes without jumps (m = 1).
    """
    if len(areas) < 3:
        return math.nan
    same, next_one, next_but_one = (areas[lag:] @ areas[: len(areas) - lag] for lag in range(3))
    return float(np.sqrt((3 * same - 4 * next_one + next_but_one) / 240) / areas.sum())
