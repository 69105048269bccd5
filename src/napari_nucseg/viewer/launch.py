"""`nucseg view`: napari with both jobs' widgets docked. The job that suits the image starts."""

from contextlib import suppress
from pathlib import Path

import napari
from napari.layers import Image
from qtpy.QtCore import Qt, QTimer

from ..errors import NucsegError
from ..hippocampus import segment_hippocampus
from ..nuclei.inference import shows_nuclei
from .images import sections_of
from .live.analysis_layer import holds_analysis
from .nuclei.layer import nuclei_method
from .widgets.tasks import reported, wait

PLUGIN = "napari-nucseg"
NUCLEI, HIPPOCAMPUS = "Segment nuclei", "Hippocampus"
TABS = {
    NUCLEI: "Nuclei",
    HIPPOCAMPUS: "Hippocampus",
    "Correct and save": "Correct",
    "Measure": "Measure",
    "Evaluate": "Evaluate",
    "Batch": "Batch",
    "Study": "Study",
}
"""Each widget, and a title short enough for its tab."""
DOCK_WIDTH = 450
"""In pixels: room for all the tabs."""
NOTHING_SEEN = (
    "Neither nuclei nor a hippocampus is plain to see, so nothing was started. Press Segment, or "
    "use the Hippocampus tab."
)


def view(path: Path | None = None) -> None:
    open_window(path)
    napari.run()


def open_window(path: Path | None = None, viewer: napari.Viewer | None = None) -> napari.Viewer:
    """Show an image, a saved analysis or else the sample."""
    viewer = viewer or napari.Viewer(title="NucSeg")
    if path is None:
        viewer.open_sample(PLUGIN, "epithelium")
    else:
        viewer.open(path, plugin=PLUGIN)
    image = next((layer for layer in viewer.layers if isinstance(layer, Image)), None)
    resumed = any(map(holds_analysis, viewer.layers))
    if image and not resumed:
        viewer.layers.selection.active = image
    docked = {name: viewer.window.add_plugin_dock_widget(PLUGIN, name) for name in TABS}
    for name, (dock, _) in docked.items():
        dock.setWindowTitle(TABS[name])
    window = dock.window()
    window.showMaximized()
    job = None
    if resumed:
        job = HIPPOCAMPUS if docked[HIPPOCAMPUS][1].link else NUCLEI
    elif image:
        with reported():
            job = _job_that_suits(image)
        if job == NUCLEI:
            docked[NUCLEI][1].segment()
        elif job == HIPPOCAMPUS:
            docked[HIPPOCAMPUS][1].run(None)
        else:
            docked[NUCLEI][1].readout.say(NOTHING_SEEN)
    # These depend on the layout, which Qt settles only once it runs.
    QTimer.singleShot(0, docked[job or NUCLEI][0].raise_)
    QTimer.singleShot(
        0, lambda: window.resizeDocks([dock], [DOCK_WIDTH], Qt.Orientation.Horizontal)
    )
    QTimer.singleShot(300, viewer.reset_view)
    return viewer


def _job_that_suits(layer: Image) -> str | None:
    # Pictures of unequal size are no stack, and pixels that are not square are no section.
    with suppress(NucsegError):
        method = nuclei_method(layer)
        if wait(lambda _: shows_nuclei(method.picture, method.image.planes), "Looking for nuclei…"):
            return NUCLEI
    with suppress(NucsegError):
        sections = sections_of(layer)
        z = sections.planes // 2

        def found(_: object) -> bool:
            return segment_hippocampus(
                sections.section(z), pixel_size=sections.pixel_sizes[z]
            ).found

        if wait(found, "Looking for a hippocampus…"):
            return HIPPOCAMPUS
    return None
