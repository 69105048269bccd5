"""The "Study" widget: from the results of batches to a figure, its statistics and a report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from magicgui.widgets import ComboBox
from napari.components import ViewerModel
from napari.utils.notifications import show_warning
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from ...batch.inputs import RESULTS, inputs_in
from ...batch.report import BatchReport
from ...batch.runner import run_batch
from ...errors import NucsegError
from ...files.text import printable
from ...image.formats.scene import reading
from ...jobs import Value
from ...measure.columns import quantity_of, title_of
from ...progress import Progress
from ...study.comparison import Comparison
from ...study.design import Edit
from ...study.entries import Entry
from ...study.output import REPORT, files_in_the_way, write_study
from ...study.results import NoResults, summarised_table
from ...study.rows import NOTHING
from ...study.settings import StudySettings
from ...study.sheets import SHEET_SUFFIXES
from ...study.study import Study
from ...wording import counted, listed
from ..live.analysis_layer import links_in
from ..widgets.batch_widget import batches, open_analyses
from ..widgets.drops import Drops
from ..widgets.forms import (
    Fold,
    ParameterForm,
    ask_folder,
    ask_open_path,
    button,
    column,
    confirm,
    embed,
    narrow,
    note,
    row,
)
from ..widgets.panel import Panel
from ..widgets.tasks import LatestTask, Task, reported
from .chart import Chart
from .design_table import DesignTable
from .revisiting import Revisiting

EMPTY = (
    "Drop a study's folder here, or add it. Folders such as control/mouse 1/ give each stack its "
    "group and its subject, and you can change them."
)
HOW_TO_CORRECT = "Click a point to correct its plane, and save with Ctrl+S."
OUT = "nucseg-study"


class Compared(NamedTuple):
    """All that takes time to work out, so that the window never waits for it."""

    comparison: Comparison
    measures: list[str]
    axes: list[str]
    text: str


class StudyWidget(Panel):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.study = Study()
        self.tasks, self.reading = self.task_bar(), self.task_bar()
        self.revisiting = Revisiting(self, lambda: self.study, self._on_measured)
        self.comparison: Comparison | None = None
        self._comparing = LatestTask()
        self._sheet: Path | None = None

        self.add_button = button("Add folder…", self.choose_folder, "Of results, or of stacks.")
        self.sheet_button = button(
            "Open design…", self.choose_sheet, "A CSV or Excel sheet: name, group, subject, …"
        )
        self.table, self.chart = DesignTable(), Chart(self.viewer)
        self.remove_button = button(
            "Remove",
            self.remove_selected,
            "Take the selected rows off the list. No file is deleted.",
        )
        self.surface_button = button(
            "Surface is this plane",
            self.set_surface,
            "The plane in view is its stack's depth zero.",
        )
        self.choices = {name: narrow(ComboBox()) for name in ("measure", "by", "reference")}
        others = ("effect", "paired", "bin_width")
        blank = dict.fromkeys(others, "automatic") | {"time": "all"}
        self.form = ParameterForm(StudySettings, blank, blank=blank)
        self.form.show_values(self.study.settings)
        self.save_button = button(
            "Save figures, tables and report…", self.save, "PDF, SVG, PNG, Excel and HTML."
        )
        self.hint, self.result, self.notes = note(EMPTY), note(), note()
        self.work = column(
            embed(self.table),
            row("Compare", self.choices["measure"], "by", self.choices["by"]),
            embed(self.chart),
            self.result,
            self.notes,
            note(HOW_TO_CORRECT),
            row(self.surface_button, self.remove_button),
            Fold("Statistics", row("Control group", self.choices["reference"]), self.form),
        )
        self.lay_out(
            row(self.add_button, self.sheet_button),
            self.tasks,
            self.reading,
            self.revisiting.bar,
            self.hint,
            self.work,
            pinned=column(self.save_button),
        )
        self.work.visible = self.save_button.visible = self.sheet_button.enabled = False

        Drops(self.native, self.take)
        self.table.edited.connect(reported()(self.edit))
        self.table.opened.connect(reported()(lambda entry: self.open(entry, entry.surface or 0)))
        self.chart.picked.connect(reported()(self._on_pick))
        self.form.edited.connect(self._set)
        for name, choice in self.choices.items():
            choice.tooltip = f"<p>{StudySettings.descriptions()[name].help}</p>"
            choice.changed.connect(lambda value, name=name: self._set(name, value))
        self.listen(batches.finished, self._on_batch)

    def close_down(self) -> None:
        self._comparing.forget()
        super().close_down()

    def choose_folder(self) -> None:
        if folder := ask_folder("A study's folder, or its results"):
            self.take([folder])

    def choose_sheet(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in SHEET_SUFFIXES)
        if path := ask_open_path("The design of the study", f"Sheets ({patterns})"):
            self.take([path])

    def take(self, paths: Sequence[Path]) -> None:
        """Folders, and design sheets."""
        sheets = [
            path for path in paths if path.is_file() and path.suffix.lower() in SHEET_SUFFIXES
        ]
        sheets = [path for path in sheets if not summarised_table(path)]
        if folders := [path for path in paths if path not in sheets]:
            self._read(folders, then=lambda: self.take(sheets))
        elif sheets:
            if not self.study.results:
                raise NucsegError("Add the study's folder first, and then its design.")
            self._keep(self.study.with_sheet(sheets[0]))
            self._sheet = sheets[0]

    def edit(self, edits: Mapping[Path, Edit]) -> None:
        self._keep(self.study.edited(edits))

    def remove_selected(self) -> None:
        if not (folders := {entry.result.folder for entry in self.table.selected}):
            raise NucsegError("Select the rows to remove.")
        study = replace(self.study, removed=self.study.removed | folders)
        self._show(study if study.entries else Study())

    def open(self, entry: Entry, plane: int) -> None:
        self.revisiting.open(entry, plane)
        self.table.select(entry.result.folder)

    def set_surface(self) -> None:
        for link in links_in(self.viewer):
            if link.layer.visible and (entry := self.revisiting.entry_of(link)):
                self.edit({entry.result.folder: Edit(surface=link.z)})
                return
        raise NucsegError("Double-click a stack's name to open it, and go to its surface.")

    def save(self) -> None:
        study, sheet = self.study, self._sheet
        if unsaved := self.revisiting.left_out():
            raise NucsegError(
                f"The study does not have the corrections of {unsaved[0].layer.name} yet. Save its "
                "analysis, and let it be measured."
            )
        beside = study.entries[0].result.folder
        start = next((each.parent for each in beside.parents if each.name == RESULTS), "")
        if not (chosen := ask_folder("The folder for the figures, tables and report", start)):
            return
        # Ten files are not strewn among others.
        ours = (chosen / REPORT).exists() or not any(chosen.iterdir())
        out = chosen if ours else chosen / OUT
        if files_in_the_way(study, out, sheet) and not confirm(
            f"Replace the study in {printable(out)}?"
        ):
            return

        def done(problems: list[str]) -> None:
            self._say("\n".join([*problems, f"Saved in {printable(out)}."]))
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(out / REPORT)))

        self.tasks.run(
            "Writing the study…",
            lambda progress: write_study(
                study, out, overwrite=True, sheet=sheet, progress=progress
            ),
            done,
        )

    def _read(self, folders: Sequence[Path], then: Callable[[], None]) -> None:
        def work(progress: Progress) -> tuple[Study | None, list[Path]]:
            """With the images that have no results."""
            with reading(folders[0]):
                images = [each for f in folders if f.is_dir() for each in inputs_in(f.resolve())]
            try:
                found = Study().with_results(folders, progress)
            except NoResults as error:
                if len(folders) == 1 and images:
                    return None, images
                raise NucsegError(f"{error} The Batch tab makes them.") from error
            done = {result.record.specimen.source.path for result in found.results.values()}
            done |= {path.parent for path in done}
            return found, [path for path in images if path not in done]

        def show(outcome: tuple[Study | None, list[Path]]) -> None:
            found, images = outcome
            if found is None:
                self._offer_batch(folders[0], images, then)
                return
            self._show(self.study.joined(found))
            then()
            if images:
                names = listed(printable(path.name) for path in images)
                self._say(f"These have no results, which the Batch tab makes: {names}.")

        self.reading.run("Reading the results…", work, show)

    def _offer_batch(self, folder: Path, inputs: list[Path], then: Callable[[], None]) -> None:
        if not confirm(
            f"{printable(folder.name)} holds {counted(len(inputs), 'image')}, and no results yet. "
            "Find and measure their nuclei now?\n\nFor settings of your own, or the hippocampus, "
            "use the Batch tab."
        ):
            return
        inputs = [*inputs, *open_analyses(self.viewer, "nuclei", inputs)]

        def done(report: BatchReport) -> None:
            self._tell(report)
            if report.written:
                self._read([report.out], then)

        self.tasks.run(
            "Segmenting…",
            lambda progress: run_batch("nuclei", inputs, folder / RESULTS, progress=progress),
            done,
        )

    def _on_batch(self, summary: Path) -> None:
        """A batch's results come here by themselves, unless another study is open."""
        if not self.study.results or summary.parent in {f.parent for f in self.study.results}:
            self._read([summary], then=lambda: None)

    def _on_pick(self, name: str, plane: int) -> None:
        if entry := next((entry for entry in self.study.entries if entry.name == name), None):
            self.open(entry, plane)

    def _on_measured(self, report: BatchReport, again: Study) -> None:
        self._tell(report)
        self._show(self.study.joined(again))

    def _say(self, text: str) -> None:
        self.hint.value, self.hint.visible = text, bool(text)

    def _tell(self, report: BatchReport) -> None:
        if report.problems:
            show_warning("\n".join(report.problems[:5]))

    def _keep(self, study: Study) -> None:
        before = self.study
        self._show(study)
        study.keep_edits(before)

    def _set(self, name: str, value: Value) -> None:
        self._show(replace(self.study, settings=self.study.settings.replace(**{name: value})))

    def _show(self, study: Study) -> None:
        reference = study.settings.reference
        if reference and reference not in {entry.group for entry in study.counted}:
            study = replace(study, settings=study.settings.replace(reference=None))
        self.study, self.comparison, self.save_button.enabled = study, None, False
        self.work.visible = self.save_button.visible = self.sheet_button.enabled = bool(
            study.results
        )
        self._say("" if study.results else EMPTY)
        self.table.show_entries(study.entries, surfaces=study.has_depths)
        self.surface_button.visible = study.has_depths
        self.form.show_values(study.settings)
        if study.results:
            self._comparing.run(lambda: _compared(study), self._on_compared)
        else:
            self._comparing.forget()

    def _on_compared(self, task: Task[Compared]) -> None:
        try:
            self.comparison, measures, axes, self.result.value = task.result()
        except NucsegError as error:
            self.result.value, self.notes.value = str(error), ""
        else:
            compared = self.comparison
            self.notes.value, self.save_button.enabled = "\n".join(compared.notes), True
            self._offer("measure", {title_of(name): name for name in measures}, compared.measure)
            self._offer("by", {name: name for name in axes}, quantity_of(compared.axis or NOTHING))
            self._offer(
                "reference", {name: name for name in sorted(compared.groups)}, compared.groups[0]
            )
        self.chart.show_comparison(self.comparison)

    def _offer(self, name: str, choices: Mapping[str, str], chosen: str) -> None:
        choice = self.choices[name]
        with choice.changed.blocked():
            choice.choices = list(choices.items())
            if chosen in choices.values():
                choice.value = chosen


def _compared(study: Study) -> Compared:
    compared = study.comparison
    _ = compared.by_depth, compared.means
    return Compared(compared, study.measures, study.axes, str(compared))
