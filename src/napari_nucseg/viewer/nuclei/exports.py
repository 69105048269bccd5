"""What the Measure widget can write. Each export is of the labels as they are when it starts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...atomic import new_folder
from ...files.pictures import write_depth_plot
from ...image.label_files import TIFF_SUFFIX, ZARR_SUFFIX, write_labels
from ...image.outlines import IMAGEJ_SUFFIX, QUPATH_SUFFIX
from ...measure.settings import ReportSettings
from ...measure.tables import Measurements
from ...nuclei import results
from ...nuclei.results import StackResult
from ...progress import Progress, in_turn
from ..live.slides import refuse_slide
from .measuring.measured_planes import MeasuredPlanes
from .measuring.setup import Setup


@dataclass(frozen=True)
class Request:
    setup: Setup
    measured: MeasuredPlanes
    renumber: bool
    path: Path
    progress: Progress

    def stack(self, time: int | None = None) -> StackResult:
        """By default the time point in view."""
        setup, in_view = self.setup, time in (None, self.setup.time)
        labelled = setup.at(setup.time if time is None else time)
        known = partial(self.measured.result, setup.labelled) if in_view else None
        planes = labelled.results(self.progress, known)
        stack = StackResult.of(planes, labelled.method, setup.depth, labelled.assay, self.progress)
        return stack.renumbered() if self.renumber else stack

    def stacks(self) -> Iterator[StackResult]:
        """Every time point."""
        for time, progress in in_turn(self.setup.times, self.progress):
            yield replace(self, progress=progress).stack(time)

    def measurements(self) -> Measurements:
        return Measurements.joined([stack.measurements for stack in self.stacks()])


@dataclass(frozen=True)
class Export:
    suffix: str
    """Empty for a folder."""
    name: str
    write: Callable[[Request], object]
    all_times: bool = True
    """Of a time series, or else only the time point in view."""


def _workbook(request: Request) -> None:
    setup = request.setup
    about = results.provenance(setup.labelled.method, setup.depth, setup.labelled.assay)
    results.write_report(request.measurements(), about, request.path)


def _table(name: str, request: Request) -> None:
    results.write_table(getattr(request.measurements(), name), request.path)


def _depth_plot(request: Request) -> None:
    write_depth_plot(request.stack().measurements.planes, request.path)


def _time_plot(request: Request) -> None:
    results.write_time_plot(request.measurements().summary, request.path)


def _overlays(request: Request) -> None:
    refuse_slide(request.setup.labelled.store, "An overlay picture")
    with new_folder(request.path) as folder:
        results.write_overlays(request.setup.labelled, folder, request.progress)


def _labels(request: Request) -> None:
    if request.renumber:
        request.stack().write_labels(request.path, request.progress)
        return
    store, method = request.setup.labelled.store, request.setup.labelled.method
    spacing = results.spacing_of(method, request.setup.depth)
    write_labels(
        request.path, store.each_plane(request.progress), store.shape, store.dtype, spacing
    )


def _outlines(request: Request) -> None:
    request.stack().write_outlines(request.path, request.progress)


def _regions(request: Request) -> None:
    request.stack().write_regions(request.path)


def _everything(request: Request) -> None:
    with new_folder(request.path) as folder:
        series = request.setup.series is not None
        results.write_results(folder, request.stacks(), ReportSettings(), series=series)


EXPORTS = {
    "Excel workbook": Export(".xlsx", "report", _workbook),
    "Planes as CSV": Export(".csv", "planes", partial(_table, "planes")),
    "Nuclei as CSV": Export(".csv", "nuclei", partial(_table, "nuclei")),
    "Depth plot as PNG": Export(".png", "depth", _depth_plot, all_times=False),
    "Depth plot as SVG": Export(".svg", "depth", _depth_plot, all_times=False),
    "Overlay pictures": Export("", "overlays", _overlays, all_times=False),
    "Labels as OME-TIFF": Export(TIFF_SUFFIX, "labels", _labels, all_times=False),
    "Labels as OME-Zarr": Export(ZARR_SUFFIX, "labels", _labels, all_times=False),
    "Tables, plot and labels": Export("", "results", _everything),
    "Nuclei for ImageJ": Export(IMAGEJ_SUFFIX, "nuclei", _outlines, all_times=False),
    "Nuclei for QuPath": Export(QUPATH_SUFFIX, "nuclei", _outlines, all_times=False),
}
IN_3D = {"3-D nuclei as CSV": Export(".csv", "objects", partial(_table, "objects"))}
OF_REGIONS = {
    "Regions as CSV": Export(".csv", "regions", partial(_table, "regions")),
    "Regions for ImageJ": Export(IMAGEJ_SUFFIX, "regions", _regions, all_times=False),
    "Regions for QuPath": Export(QUPATH_SUFFIX, "regions", _regions, all_times=False),
}
IN_TIME = {
    "Time points as CSV": Export(".csv", "time", partial(_table, "summary")),
    "Time plot as PNG": Export(".png", "time", _time_plot),
    "Time plot as SVG": Export(".svg", "time", _time_plot),
}


def exports_for(setup: Setup) -> dict[str, Export]:
    offered = (IN_3D, setup.depth.link), (OF_REGIONS, setup.regions), (IN_TIME, setup.series)
    return EXPORTS | {name: each for some, due in offered if due for name, each in some.items()}
