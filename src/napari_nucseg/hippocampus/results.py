"""The files that report the hippocampus in some sections."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import NucsegError
from ..files.pictures import (
    Colour,
    Scale,
    Tile,
    overlay,
    tile_width,
    write_contact_sheet,
    write_overlay,
)
from ..files.provenance import provenance_table
from ..files.settings import SETTINGS_SUFFIX, save_settings
from ..files.tables import write_csv
from ..image.label_files import TIFF_SUFFIX, Spacing, write_labels
from ..image.outlines import IMAGEJ_SUFFIX, QUPATH_SUFFIX
from ..image.outlines.files import write_outlines
from .measurements import joined_parts
from .measuring import SectionReport
from .method import SectionMethod
from .numbering import slots_of
from .structures import LAYERS, SUBFIELDS
from .tables import SectionTables


def write_section_results(
    folder: Path,
    reports: Iterable[SectionReport],
    method: SectionMethod,
    spare_pixel_size: float | None = None,
) -> None:
    """Write each section's labels and overlay, the tables and pictures of all, and what made them.

    `spare_pixel_size` is the one, in µm, that sections took for want of their own.
    """
    tiles, taken = list[Tile](), set[str]()

    def written() -> Iterator[SectionReport]:
        for report in reports:
            tiles.append(_write_section(folder, report, method, taken))
            yield report

    measured = SectionTables.of(written(), method.settings)
    tables = {name: getattr(measured, name) for name in ("layers", "subfields", "profile")}
    for prefix, series in (("", measured.series), ("subfield_", measured.subfield_series)):
        if series:
            tables[f"{prefix}volumes"] = series.volumes
        if series and len(tiles) > 1 and not series.sections.empty:
            tables[f"{prefix}series"] = series.sections
            series.write_plot(folder / f"{prefix}series.png")
    if method.settings.section_spacing:
        # If the names give no order, the volumes say so.
        with suppress(NucsegError):
            slots = slots_of([tile.name for tile in tiles], method.settings.number_step)
            tiles = [Tile(n, "missing", alert=True) if i is None else tiles[i] for n, i in slots]
    write_contact_sheet(tiles, method.image.name, folder / "contact_sheet.png")
    settings = method.settings.replace(pixel_size=method.settings.pixel_size or spare_pixel_size)
    tables["provenance"] = provenance_table(settings.to_dict(), method.model_in_use)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv", encoding="utf-8-sig")
    # A spare pixel size has overruled nothing.
    image = None if spare_pixel_size else method.image
    save_settings(folder / f"settings{SETTINGS_SUFFIX}", settings, model=method.model, image=image)


def _write_section(
    folder: Path, report: SectionReport, method: SectionMethod, taken: set[str]
) -> Tile:
    """Its labels and overlay. What stands for it on the contact sheet is returned."""
    about, planes = report.layers[0], method.image.planes
    if report.labels is None or report.subfield_labels is None or report.preview is None:
        return Tile(report.name, "failed", alert=True)
    name = _free_name(report.name, taken)

    def path(single: str, many: str, suffix: str) -> Path:
        chosen = folder / f"{single if planes == 1 else f'{many}/{name}'}{suffix}"
        chosen.parent.mkdir(parents=True, exist_ok=True)
        return chosen

    labels, subfields, step = (
        report.labels.decode(),
        report.subfield_labels.decode(),
        report.preview_step,
    )
    spacing = Spacing(report.pixel_size, origin=method.image.origin)
    for kind, array in (("labels", labels), ("subfields", subfields)):
        write_labels(path(kind, kind, TIFF_SUFFIX), [array], array.shape, array.dtype, spacing)
    if subfields.any():
        names, table = {one.label: one.name for one in SUBFIELDS}, _by_label(report)
        for suffix in (IMAGEJ_SUFFIX, QUPATH_SUFFIX):
            outlines = path("outlines", "outlines", suffix)
            write_outlines(outlines, [subfields], stack=False, names=names, table=table)
    outlined = outlines_by_colour(labels[::step, ::step], subfields[::step, ::step])
    scale = Scale.of(report.pixel_size).reduced(step)
    write_overlay(report.preview, outlined, path("overlay", "overlays", ".png"), scale)
    remark = str(about["status"])
    if remark in ("found", "not found"):
        remark += f", confidence {about['confidence']:.2f}"
    if about["cut"]:
        remark += f", {about['level_mm']:.2f} mm"
    picture = overlay(report.preview, outlined, scale, tile_width(planes))
    return Tile(report.name, remark, picture, alert=not labels.any())


def outlines_by_colour(labels: np.ndarray, subfields: np.ndarray) -> dict[Colour, np.ndarray]:
    """Each subfield, and whatever of sp the atlas could not part."""
    masks = {LAYERS[0].colour: (labels == LAYERS[0].label) & (subfields == 0)}
    return masks | {one.colour: subfields == one.label for one in SUBFIELDS}


def _by_label(report: SectionReport) -> pd.DataFrame:
    """A row for each subfield, with both sides together, as an outline has them."""
    rows = joined_parts(pd.DataFrame(report.subfields).assign(plane=0, side=""))
    rows["label"] = rows["subfield"].map({one.name: one.label for one in SUBFIELDS})
    return (
        rows.dropna(subset="label")
        .astype({"label": int})
        .select_dtypes("number")
        .drop(columns="plane")
    )


def _free_name(name: str, taken: set[str]) -> str:
    """a.png and a.tif are two sections, and some file systems take A for a."""
    name = name.replace("/", " ").replace("\\", " ")
    names = (name if n == 1 else f"{name}_{n}" for n in count(1))
    free = next(one for one in names if one.casefold() not in taken)
    taken.add(free.casefold())
    return free
