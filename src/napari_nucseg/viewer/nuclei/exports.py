"""What the Measure widget can write. Each export starts afresh from the labels as they are."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...atomic import new_folder
from ...files.pictures import write_depth_plot
from ...files.tables import write_csv
from ...image.label_files import TIFF_SUFFIX, ZARR_SUFFIX, write_labels
from ...measure.settings import DepthSettings, ReportSettings
from ...nuclei import results
from ...nuclei.measuring import Labelled
from ...progress import Progress


@dataclass(frozen=True)
class Export:
    suffix: str
    """Empty for a folder."""
    name: str
    write: Callable[[Labelled, DepthSettings, Path, Progress], object]


def _workbook(labelled: Labelled, depth: DepthSettings, path: Path, progress: Progress) -> None:
    stack = results.StackResult.measured(labelled, depth, progress)
    results.write_report(stack.measurements, stack.provenance(), path)


def _planes(labelled: Labelled, depth: DepthSettings, path: Path, progress: Progress) -> None:
    write_csv(labelled.measurements(depth, progress).planes, path)


def _nuclei(labelled: Labelled, depth: DepthSettings, path: Path, progress: Progress) -> None:
    write_csv(labelled.measurements(depth, progress).nuclei, path)


def _plot(labelled: Labelled, depth: DepthSettings, path: Path, progress: Progress) -> None:
    write_depth_plot(labelled.measurements(depth, progress).planes, path)


def _overlays(labelled: Labelled, depth: DepthSettings, path: Path, progress: Progress) -> None:
    with new_folder(path) as folder:
        results.write_overlays(labelled, folder, progress)


def _labels(labelled: Labelled, depth: DepthSettings, path: Path, progress: Progress) -> None:
    store, spacing = labelled.store, results.spacing_of(labelled.method, depth)
    write_labels(path, store.each_plane(progress), store.shape, store.dtype, spacing)


def _everything(labelled: Labelled, depth: DepthSettings, path: Path, progress: Progress) -> None:
    with new_folder(path) as folder:
        stack = results.StackResult.measured(labelled, depth, progress)
        results.write_results(folder, [stack], ReportSettings())


EXPORTS = {
    "Excel workbook": Export(".xlsx", "report", _workbook),
    "Planes as CSV": Export(".csv", "planes", _planes),
    "Nuclei as CSV": Export(".csv", "nuclei", _nuclei),
    "Depth plot as PNG": Export(".png", "depth", _plot),
    "Depth plot as SVG": Export(".svg", "depth", _plot),
    "Overlay pictures": Export("", "overlays", _overlays),
    "Labels as OME-TIFF": Export(TIFF_SUFFIX, "labels", _labels),
    "Labels as OME-Zarr": Export(ZARR_SUFFIX, "labels", _labels),
    "Tables, plot and labels": Export("", "results", _everything),
}
