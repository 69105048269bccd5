"""The files that report the nuclei of one stack, or of a time series."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..cores import beside
from ..files.helper import meanwhile
from ..files.pictures import BLUE, RED, Scale, write_depth_plot, write_figure, write_overlay
from ..files.provenance import provenance_table
from ..files.settings import SETTINGS_SUFFIX, save_settings
from ..files.tables import write_csv, write_workbook
from ..files.text import printable
from ..image.label_files import Spacing, write_labels
from ..image.outlines import IMAGEJ_SUFFIX, QUPATH_SUFFIX
from ..image.outlines.files import known_values, outlines_of, write_traced
from ..image.outlines.outline import Traced
from ..image.outlines.tracing import traced
from ..image.pairs import LABELS_FILE
from ..jobs import Value
from ..labels.runs import Runs
from ..measure.linking import Slices, spans_planes
from ..measure.planes import Sliceable
from ..measure.settings import DepthSettings, ReportSettings
from ..measure.tables import Measurements, column
from ..parameters import Parameters
from ..progress import Progress, unwatched
from .assay import Assay, PlaneResult
from .glass import is_slide
from .measuring import Labelled, plane_to_measure
from .method import NucleiMethod
from .snapshot import write_snapshot


@dataclass(frozen=True, eq=False)
class StackResult:
    """A stack's labels with the tables that match them, and all that made both."""

    method: NucleiMethod
    depth: DepthSettings
    assay: Assay
    labels: list[Runs]
    measurements: Measurements

    @classmethod
    def of(
        cls,
        results: Iterable[PlaneResult],
        method: NucleiMethod,
        depth: DepthSettings,
        assay: Assay,
        progress: Progress = unwatched,
    ) -> Self:
        """From the results of all planes, in order."""
        assay.check(method, depth)
        planes = dict(enumerate(results))
        measurements = assay.tables(method, assay.tally(method, depth, planes, progress))
        return cls(method, depth, assay, [plane.labels for plane in planes.values()], measurements)

    @classmethod
    def measured(cls, labelled: Labelled, depth: DepthSettings, progress: Progress) -> Self:
        return cls.of(labelled.results(progress), labelled.method, depth, labelled.assay, progress)

    def renumbered(self) -> Self:
        """With ids from 1 and without gaps, in 16 bits if they fit. A 3-D nucleus has one."""
        nuclei, objects = self.measurements.nuclei, self.measurements.objects
        ids, new = np.unique(_identities(nuclei), return_inverse=True)
        new = (new + 1).astype(np.promote_types(np.min_scalar_type(len(ids)), np.uint16))
        labels, old = [], nuclei["label"].to_numpy()
        firsts = np.searchsorted(nuclei["plane"], range(len(self.labels) + 1))
        for runs, first, stop in zip(self.labels, firsts, firsts[1:], strict=False):
            rows = np.searchsorted(old[first:stop], runs.values) + 1
            own = np.insert(new[first:stop], 0, 0)
            labels.append(runs.with_values(own[np.where(runs.values != 0, rows, 0)]))
        found = replace(self.measurements, nuclei=nuclei.assign(label=new.astype(int)))
        if objects is not None:
            found = replace(
                found,
                nuclei=found.nuclei.assign(object=new.astype(int)),
                objects=objects.assign(object=np.arange(1, len(ids) + 1)),
            )
        return replace(self, labels=labels, measurements=found)

    def write(self, folder: Path, report: ReportSettings, progress: Progress = unwatched) -> None:
        """Labels, tables, plot and settings, and the outlines that `report` asks for.

        Each file is whole or absent. For a folder that is, call this inside `atomic(folder)`.
        """
        method, found = self.method, self.measurements
        with (
            meanwhile(partial(write_depth_plot, found.planes, folder / "depth.png")),
            beside(partial(write_tables, found, self.provenance(), folder)),
        ):
            self.write_labels(folder / LABELS_FILE, progress)
            write_snapshot(folder, method, self.labels, found)
        chosen: list[Parameters] = [method.settings, self.depth, self.assay.settings]
        if report != ReportSettings():
            regions = report.regions and printable(Path(report.regions).resolve())
            chosen.append(report.replace(regions=regions))
        settings = folder / f"settings{SETTINGS_SUFFIX}"
        save_settings(settings, *chosen, model=method.model, image=method.image)
        if report.imagej:
            self.write_outlines(folder / f"nuclei_rois{IMAGEJ_SUFFIX}", progress)
            if self.assay.regions is not None:
                self.write_regions(folder / f"regions_rois{IMAGEJ_SUFFIX}")
        if report.qupath:
            self.write_outlines(folder / f"nuclei{QUPATH_SUFFIX}", progress)

    def write_labels(self, path: Path, progress: Progress) -> None:
        dtype = np.result_type(*{runs.values.dtype for runs in self.labels})
        spacing = spacing_of(self.method, self.depth)
        write_labels(path, self._runs(progress), self.method.shape, dtype, spacing)

    def write_outlines(self, path: Path, progress: Progress) -> None:
        """Each slice has its measurements and, ending in `_3d` if need be, its 3-D nucleus's.

        QuPath tells regions from nuclei, so gets those too.
        """
        table, objects = self.measurements.nuclei, self.measurements.objects
        if objects is not None:
            shared = [name for name in ("time", "time_s", "region", "positive") if name in table]
            table = table.merge(
                objects.drop(columns=shared), "left", "object", suffixes=("", "_3d")
            )
        stack = self.method.image.planes > 1
        nuclei = outlines_of(self._planes(progress), stack=stack, table=table, time=self._time)
        regions = self._regions() if path.suffix.lower() == QUPATH_SUFFIX else ()
        write_traced(path, chain(regions, nuclei))

    def write_regions(self, path: Path) -> None:
        """As outlines, each with its measurements on its plane."""
        write_traced(path, self._regions())

    def provenance(self) -> pd.DataFrame:
        return provenance(self.method, self.depth, self.assay)

    @property
    def _time(self) -> int | None:
        return self.method.image.time if self.method.image.time_points > 1 else None

    def _regions(self) -> Iterator[Traced]:
        regions, table, image = (
            self.assay.regions,
            self.measurements.region_planes,
            self.method.image,
        )
        if regions is None or table is None:
            return
        numbers = {name: number for number, name in enumerate(table["region"].unique(), 1)}
        places = zip(table["plane"], table["region"], strict=True)
        rows = dict(zip(places, known_values(table.drop(columns="region")), strict=True))
        for z in range(image.planes):
            for name, (ys, xs), inside in regions.on_plane(z, image.shape):
                for _, polygons in traced(inside, (ys.start, xs.start)):
                    plane = z if image.planes > 1 else None
                    yield Traced(
                        numbers[name], polygons, plane, self._time, str(name), rows[z, name]
                    )

    def _runs(self, progress: Progress) -> Iterator[Runs]:
        for z, runs in enumerate(self.labels):
            progress(z, len(self.labels))
            yield runs

    def _planes(self, progress: Progress) -> Iterator[Sliceable]:
        whole = not is_slide(self.method.image)
        return (runs.decode() if whole else runs for runs in self._runs(progress))


def _identities(nuclei: pd.DataFrame) -> np.ndarray:
    """For each slice, a number that only those of the same nucleus share."""
    if "object" in nuclei:
        return nuclei["object"].to_numpy()
    y, x, area = (nuclei[column(nuclei, name)].to_numpy() for name in ("y", "x", "area"))
    slices, labels = (
        Slices(nuclei["plane"].to_numpy(), np.c_[y, x], area),
        nuclei["label"].to_numpy(),
    )
    return labels if spans_planes(slices, labels) else np.arange(len(labels))


def write_results(
    folder: Path,
    stacks: Iterable[StackResult],
    report: ReportSettings,
    progress: Progress = unwatched,
    *,
    series: bool = False,
) -> Measurements:
    """A folder of results. A `series` has one for each time point, beside the tables of all."""
    parts = []
    for stack in stacks:
        stack, image = stack.renumbered() if report.renumber else stack, stack.method.image
        own = folder / f"time_{image.time:0{len(str(image.time_points - 1))}}" if series else folder
        own.mkdir(exist_ok=True)
        stack.write(own, report, progress)
        parts.append(stack.measurements)
    measurements = Measurements.joined(parts)
    if series:
        write_tables(measurements, stack.provenance(), folder)
        write_time_plot(measurements.summary, folder / "time.png")
    return measurements


def write_tables(measurements: Measurements, provenance: pd.DataFrame, folder: Path) -> None:
    for name, table in measurements.tables.items():
        write_table(table, folder / f"{name}.csv")
    write_csv(provenance, folder / "provenance.csv", encoding="utf-8-sig")
    write_report(measurements, provenance, folder / "report.xlsx")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As CSV. Excel needs to be told of UTF-8, if the names of channels or regions use it."""
    names = [*table.columns, *(table["region"].dropna().unique() if "region" in table else ())]
    write_csv(table, path, encoding="utf-8" if "".join(map(str, names)).isascii() else "utf-8-sig")


def write_report(measurements: Measurements, provenance: pd.DataFrame, path: Path) -> None:
    write_workbook(measurements.tables | {"settings": provenance}, path)


def write_time_plot(summary: pd.DataFrame, path: Path) -> None:
    """In the format of the path's suffix."""
    from matplotlib.figure import Figure  # Slow to import.

    from ..measure.plots import plot_time

    def draw(figure: Figure) -> None:
        figure.subplots_adjust(left=0.18, right=0.96, bottom=0.09, top=0.97, hspace=0.15)
        plot_time(figure.subplots(3, sharex=True), summary)

    write_figure(draw, (5, 6), path)


def write_overlays(labelled: Labelled, folder: Path, progress: Progress) -> None:
    """A picture of each plane as in the paper: nuclei outlined in red, the field in blue."""
    planes, scale = labelled.store.planes, Scale.of(labelled.method.settings.pixel_size)
    for z in range(planes):
        progress(z, planes)
        plane = plane_to_measure(labelled.store, z)
        outlined = {BLUE: plane.field.decode(), RED: plane.labels.decode()}
        name = f"plane_{z:0{len(str(planes))}}.png"
        write_overlay(labelled.method.picture(z), outlined, folder / name, scale)


def spacing_of(method: NucleiMethod, depth: DepthSettings) -> Spacing:
    depths, unit = depth.depths(method.image.planes, method.image.depths)
    settings = method.settings
    known = depths if unit == "um" else None
    return Spacing(settings.pixel_size, settings.pixel_aspect, known, origin=method.image.origin)


def provenance(method: NucleiMethod, depth: DepthSettings, assay: Assay) -> pd.DataFrame:
    """All that made the numbers: image, parameters, model and versions."""
    settings, source = method.complete_settings, method.image.source
    parts = vars(source) if source else {}
    rows = {
        "image": method.image.name,
        **{name: part for name, part in parts.items() if name != "path" and part is not None},
        "lengths": "µm" if settings.pixel_size else "pixels: the pixel size is unknown",
        **settings.resolved().to_dict(),
        **depth.to_dict(),
        **assay.settings.to_dict() | {"ring_width": assay.ring_width(method)},
        "inferred": " ".join(inferred_settings(method)),
    }
    return provenance_table(rows, method.model_in_use)


def inferred_settings(method: NucleiMethod) -> Mapping[str, Value]:
    """The values that were worked out from the stack, since nothing set them."""
    chosen, complete = method.settings.to_dict(), method.complete_settings.to_dict()
    return {name: value for name, value in complete.items() if value != chosen[name]}
