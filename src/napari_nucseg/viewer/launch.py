"""`nucseg view`: napari with both jobs' widgets docked. The job that suits the image starts."""

from contextlib import suppress
from pathlib import Path

import napari
from napari.layers import Image
from qtpy.QtCore import QTimer

from ..errors import NucsegError
from ..hippocampus import segment_hippocampus
from ..labels.method import is_slide_sized
from ..nuclei.inference import shows_nuclei
from .images import sections_of
from .live.analysis_layer import holds_analysis
from .nuclei.layer import nuclei_method
from .widgets.tasks import reported, wait
from .workflow import HIPPOCAMPUS, NUCLEI, PLUGIN, Workflow

NOTHING_SEEN = (
    "Neither nuclei nor a hippocampus is plain to see, so nothing was started. Press Segment, or "
    "Hippocampus instead."
)
FEWEST_FAINT = 10
SETTLING_MS = 2000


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
    image = next((x for x in viewer.layers if isinstance(x, Image) and x.visible), None)
    resumed = any(map(holds_analysis, viewer.layers))
    if image and not resumed:
        viewer.layers.selection.active = image
    workflow = Workflow(viewer)
    nuclei, hippocampus = (
        viewer.window.add_plugin_dock_widget(PLUGIN, name)[1] for name in (NUCLEI, HIPPOCAMPUS)
    )
    workflow.show_job(NUCLEI)
    workflow.window.showMaximized()
    job = None
    if resumed:
        job = HIPPOCAMPUS if hippocampus.link else NUCLEI
    elif image and not is_slide_sized(tuple(image.level_shapes[0])):
        with reported():
            job = _job_that_suits(image)
        if job == NUCLEI:
            nuclei.segment()
        elif job == HIPPOCAMPUS:
            hippocampus.run(None)
        else:
            nuclei.readout.say(NOTHING_SEEN)
    # This depends on the layout, which Qt settles only once it runs.
    QTimer.singleShot(0, lambda: workflow.show_job(job or NUCLEI))
    _keep_in_view(viewer)
    return viewer


def _keep_in_view(viewer: napari.Viewer) -> None:
    """The window takes its size late on a busy machine. The image fills it whenever that is."""
    resized = viewer.canvas.events.size

    def fit() -> None:
        QTimer.singleShot(0, viewer.reset_view)

    def settle() -> None:
        QTimer.singleShot(SETTLING_MS, lambda: resized.disconnect(fit))

    resized.connect(fit)
    fit()
    QTimer.singleShot(0, settle)


def _job_that_suits(layer: Image) -> str | None:
    """Faint nuclei come last, since the cells of a brain section can pass for them."""
    signs = (NUCLEI, _plain_nuclei), (HIPPOCAMPUS, _hippocampus), (NUCLEI, _faint_nuclei)
    for job, shows in signs:
        # Pictures of unequal size are no stack, and pixels that are not square are no section.
        with suppress(NucsegError):
            if shows(layer):
                return job
    return None


def _plain_nuclei(layer: Image) -> bool:
    method = nuclei_method(layer)
    return wait(lambda _: shows_nuclei(method.picture, method.image.planes), "Looking for nuclei…")


def _hippocampus(layer: Image) -> bool:
    sections = sections_of(layer)
    z = sections.planes // 2
    return wait(
        lambda _: segment_hippocampus(sections.section(z), pixel_size=sections.pixel_sizes[z]),
        "Looking for a hippocampus…",
    ).found


def _faint_nuclei(layer: Image) -> bool:
    """Of a stain. Bright specks would be too many things."""
    method = nuclei_method(layer)

    def count(_: object) -> int:
        stained = method.complete_settings.dark_nuclei
        return len(method.segment(method.image.planes // 2).labels.ids) if stained else 0

    return wait(count, "Looking for faint nuclei…") >= FEWEST_FAINT
