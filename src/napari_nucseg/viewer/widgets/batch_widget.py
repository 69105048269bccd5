"""The "Batch" widget: many inputs, with the settings and model of a layer that has been tuned."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from magicgui.widgets import CheckBox, LineEdit
from napari.components import ViewerModel
from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QListWidget, QListWidgetItem

from ...batch.inputs import RESULTS, expanded, inputs_in
from ...batch.report import BatchReport
from ...batch.runner import run_batch
from ...errors import NucsegError
from ...files.analysis import SUFFIX
from ...files.settings import StoredSettings
from ...files.text import printable
from ...image.formats import format_of, is_frames
from ...image.formats.folder import entries
from ...image.formats.scene import reading
from ...image.image import Image, named
from ...jobs import job_for
from ...labels.analysis import Analysis
from ...progress import Progress
from ..images import finest
from ..live.analysis_layer import holds_analysis, links_in
from .drops import Drops
from .forms import ask_folder, button, column, confirm, embed, narrow, note, row
from .panel import Panel
from .tasks import wait

NO_LAYER = "Segment one image first. The batch uses the settings and model of that layer."
READY = (
    "Add the images, or drop their folder here, and press Run. An image that has a saved analysis "
    "is counted once, with its corrections."
)
LINES_SHOWN = 10


class _Batches:
    finished = Signal(Path)
    """With the summary of the results, for the Study widget."""


batches = _Batches()


class BatchWidget(Panel):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.tasks = self.task_bar()
        self.layer = self.layer_choice(holds_analysis)
        self.inputs = QListWidget()
        self.inputs.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.inputs.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.inputs.setFixedHeight(130)
        self.inputs.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self._paths: list[Path] = []
        self.files_button = button("Add files…", self.add_files)
        self.folder_button = button(
            "Add a folder as one…", self.add_folder, "Its pictures are one stack, or one brain."
        )
        self.study_button = button(
            "Add all in a folder…",
            self.add_study,
            "Each stack in it or in its subfolders is an input. You can also drop it here.",
        )
        self.remove_button = button(
            "Remove", self.remove_selected, "Take the selected inputs off the list."
        )
        self.out = narrow(LineEdit())
        self.out_button = button("Choose…", self.choose_out)
        self.overwrite = CheckBox(
            text="Replace earlier results", tooltip="Otherwise they are kept, and the run resumes."
        )
        self.run_button, self.status = button("Run", self.run), note()
        self.work = column(
            row(self.files_button, self.folder_button),
            self.study_button,
            embed(self.inputs),
            row(self.remove_button, button("Clear", self.clear)),
            row("Results in", self.out, self.out_button),
            self.overwrite,
            self.run_button,
        )
        self.lay_out(row("Settings of", self.layer), self.work, self.tasks, self.status)
        Drops(self.native, self.take)
        self.layer.changed.connect(self._on_layer)
        self._on_layer()

    def add_files(self) -> None:
        self._add(map(Path, QFileDialog.getOpenFileNames(self.native, "Add files")[0]))

    def add_folder(self) -> None:
        if folder := ask_folder("Add a folder of frames"):
            self._add([folder])

    def add_study(self) -> None:
        if folder := ask_folder("Add everything in a folder"):
            self._add_found(lambda: _all_in(folder), folder)

    def take(self, paths: Sequence[Path]) -> None:
        """What was dropped. A folder of frames is one input, and any other gives all it holds."""

        def find() -> list[Path]:
            return [
                each for path in paths for each in (inputs_in(path) if is_frames(path) else [path])
            ]

        self._add_found(find, paths[0] if is_frames(paths[0]) else paths[0].parent)

    def remove_selected(self) -> None:
        if not (rows := sorted(map(self.inputs.row, self.inputs.selectedItems()), reverse=True)):
            raise NucsegError("Select the inputs to remove.")
        for index in rows:
            del self._paths[index]
            self.inputs.takeItem(index)

    def clear(self) -> None:
        self._paths = []
        self.inputs.clear()

    def choose_out(self) -> None:
        if folder := ask_folder("The folder for the results"):
            self.out.value = str(folder)

    def run(self) -> None:
        if not self._paths or not self.out.value.strip():
            raise NucsegError("Add some inputs, and choose a folder for the results.")
        analysis: Analysis = finest(self.layer.value).analysis
        method, job = analysis.method, job_for(analysis.method.kind)
        kept = method.settings, analysis.depth, analysis.measure
        chosen = [each for each in kept if type(each) in job.settings_classes]
        settings = StoredSettings.chosen_on(method.image, chosen, method.model)
        source = method.image.source
        inputs = [*self._paths, *open_analyses(self.viewer, job.kind, self._paths)]
        out, overwrite = Path(self.out.value).expanduser(), self.overwrite.value

        def work(progress: Progress) -> BatchReport:
            return run_batch(
                job.kind,
                inputs,
                out,
                settings=settings,
                overwrite=overwrite,
                progress=progress,
                channel=_channel_of(method.image),
                axes=source.axes if source else None,
            )

        self.status.value = ""
        self.tasks.run("Segmenting…", work, partial(self._show, job.reporter_class().summary))

    def _add_found(self, find: Callable[[], list[Path]], folder: Path) -> None:
        with reading(folder):
            found = wait(lambda _: find(), "Looking for images…")
        if not found:
            raise NucsegError(f"{printable(folder)} holds no images.")
        self._add(found)
        beside = folder.parent if found == [folder] else folder
        self.out.value = self.out.value or str(beside / RESULTS)

    def _add(self, paths: Iterable[Path]) -> None:
        # The list's text cannot hold every file name, so the paths are kept beside it.
        for path in paths:
            if path not in self._paths:
                self._paths.append(path)
                QListWidgetItem(printable(path), self.inputs).setToolTip(printable(path))

    def _show(self, summary: str, report: BatchReport) -> None:
        lines = [*report.problems, *report.notes]
        more = [f"… and {len(lines) - LINES_SHOWN} more."] * (len(lines) > LINES_SHOWN)
        self.status.value = "\n\n".join([str(report), *lines[:LINES_SHOWN], *more])
        if report.written or report.already_done:
            batches.finished.emit(report.out / f"{summary}.csv")

    def _on_layer(self) -> None:
        self.work.enabled = self.layer.value is not None
        self.status.value = READY if self.layer.value else NO_LAYER


def open_analyses(viewer: ViewerModel, kind: str, paths: Sequence[Path]) -> list[Path]:
    """The files of the inputs' analyses that are open here. Any that need it are saved."""
    inputs = wait(
        lambda _: {each.resolve() for path in paths for each in (path, *expanded(path))},
        "Looking for images…",
    )
    files = []
    for link in links_in(viewer, kind):
        analysis = link.analysis
        own = [each.path for each in (analysis.file, analysis.method.image.source) if each]
        if inputs.isdisjoint(path.resolve() for path in own):
            continue
        if analysis.unsaved and (analysis.file or analysis.state.holds_work):
            question = f"{link.layer.name} has changes that the batch would lack. Save them now?"
            if not (confirm(question) and link.saver.save()):
                raise NucsegError(f"Save the analysis of {link.layer.name} first.")
        files += [analysis.file.path] if analysis.file else []
    return files


def _all_in(folder: Path) -> list[Path]:
    """The folder's own pictures are inputs one by one, and so are its saved analyses."""
    own = [path for path in entries(folder) if format_of(path) or path.suffix.lower() == SUFFIX]
    return own + [each for path in entries(folder) if is_frames(path) for each in inputs_in(path)]


def _channel_of(image: Image) -> int | str | None:
    """By its name where it has one, since other inputs may hold their channels in another order."""
    channel = image.source.channel if image.source else None
    if channel is None:
        return None
    name = image.channel_names[channel]
    return name if named(name, image.channel_names) == channel else channel
