"""The "Measure hippocampus" widget: tables, volumes, scores and the export."""

import pandas as pd
from matplotlib.axes import Axes
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.notifications import show_info

from ...atomic import new_folder
from ...errors import NucsegError
from ...hippocampus.measurements import CHANNEL_COLUMNS, channels_in
from ...hippocampus.measuring import SectionReport, report_section, report_sections
from ...hippocampus.method import SectionMethod
from ...hippocampus.results import write_section_results
from ...hippocampus.scoring import score_sections
from ...hippocampus.structures import LAYERS
from ...image import read_labels
from ...image.formats import format_of
from ...image.pairs import by_name
from ...image.references import read_reference
from ...progress import Progress
from ..images import finest, suggested_path
from ..live.analysis_layer import holds_analysis
from ..live.live_layer import ILLUSTRATION
from ..widgets.analysis_panel import AnalysisPanel
from ..widgets.canvas import Canvas
from ..widgets.forms import (
    ask_folder,
    ask_open_path,
    ask_save_path,
    button,
    column,
    embed,
    note,
    row,
)
from ..widgets.table_view import TableView
from ..widgets.tabs import Tabs
from ..widgets.tasks import LatestTask, Task
from .guide_layers import COLOURS
from .series_view import SeriesView
from .status import describe

SHOWN = "^((area|length|thickness)_(um2?|px)|mean_stain|background)$"
HEADINGS = {"_um2": " (µm²)", "_um": " (µm)", "_px": " (px)", "_": " "}
NO_LAYER = "Find the hippocampus first, or drop a saved analysis (.nucseg) on the window."
LAYER_KEY = "sp is the pyramidal layer of CA1 to CA3, and sg the granule layer of DG."


def _may_be_reference(layer: Layer) -> bool:
    ours = holds_analysis(layer) or ILLUSTRATION in layer.metadata
    return isinstance(layer, Labels) and not ours


class MeasureSectionsWidget(AnalysisPanel[SectionMethod]):
    """The tables and the profile of the section in view follow its labels."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._latest = LatestTask()
        self._measured: tuple = ()
        self._in_front = False
        self.layer = self.analysis_choice(self.bind, SectionMethod.kind)
        self.status = note(lines=2)
        self.subfields, self.layers = TableView(sorts=True), TableView()
        self.channels, self.scores = TableView(sorts=True), TableView()
        self.profile = Canvas(self.viewer, rows=1, height=260)
        self.series = SeriesView(self)
        self.reference = self.layer_choice(
            _may_be_reference,
            follow=False,
            nothing="from disk…",
        )
        self.evaluate_button = button(
            "Evaluate", self.evaluate, "TP, FP and Dice against labels: 1 sp, 2 sg, 255 uncertain."
        )
        evaluation = row("Reference", self.reference, self.evaluate_button)
        self.tabs = Tabs(
            {
                "Subfields": self.subfields,
                "Volumes": self.series,
                "Layers": column(embed(self.layers), note(LAYER_KEY)),
                "Channels": self.channels,
                "Profile": self.profile,
                "Scores": column(evaluation, embed(self.scores)),
            }
        )
        self.export_button = button(
            "Export all sections…",
            self.export,
            "Labels, overlays, tables and a contact sheet, with corrections.",
        )
        self.work = embed(self.tabs)
        self.lay_out(
            row("Labels", self.layer),
            self.status,
            self.work,
            grows=self.work,
            pinned=column(self.tasks, self.export_button),
        )
        self.bind(self.chosen_analysis(self.layer))

    def refresh(self) -> None:
        link = self.link
        self.work.enabled = self.export_button.enabled = link is not None
        self.status.value = describe(link, "") if link else NO_LAYER
        self.tabs.offer("Volumes", bool(link and link.store.planes > 1))
        self.series.refresh()
        unseen = self.behind_a_tab and not self._in_front
        if unseen or (link and not link.store.ready(link.z)):
            link = None
        state = (link.analysis.method, link.store.corrections, link.z) if link else ()
        if state == self._measured:
            return
        if state[:2] != self._measured[:2]:
            self.scores.show_table(pd.DataFrame())
        self._measured = state
        self._latest.forget()
        self._show(None)
        if link:
            store, z = link.store.snapshot(), link.z
            self._latest.run(lambda: report_section(store, z), self._on_measured)

    def _on_visibility(self, visible: bool) -> None:
        super()._on_visibility(visible)
        self._in_front = visible
        if visible:
            self.refresh()

    def close_down(self) -> None:
        self._latest.forget()
        super().close_down()

    def evaluate(self) -> None:
        store = self.bound.store.snapshot()
        source = store.method.image.source
        if self.reference.value:
            reference = finest(self.reference.value)
        elif source and source.path.is_dir() and not format_of(source.path):
            if not (folder := ask_folder("The folder of reference labels, named as the sections")):
                return
            reference = {name: read_labels(path).data for name, path in by_name(folder).items()}
        elif path := ask_open_path("Open the reference labels"):
            reference = read_reference(path, store.shape)
        else:
            return
        self.tasks.run(
            "Evaluating…", lambda progress: score_sections(store, reference, progress), self._scored
        )

    def export(self) -> None:
        store = self.bound.store.snapshot()
        suggestion = f"{suggested_path(store.method.image)} hippocampus"
        if path := ask_save_path("Export to a new folder", suggestion, ""):

            def write(progress: Progress) -> None:
                with new_folder(path) as folder:
                    write_section_results(folder, report_sections(store, progress), store.method)

            self.tasks.run(f"Writing {path.name}…", write, lambda _: show_info(f"Wrote {path}"))

    def _scored(self, table: pd.DataFrame) -> None:
        names = {"tp": "TP", "fp": "FP", "dice_sp": "Dice sp", "dice_sg": "Dice sg"}
        self.scores.show_table(table.round(3).rename(columns=names)[[*names.values(), "section"]])

    def _on_measured(self, task: Task[SectionReport]) -> None:
        try:
            self._show(task.result())
        except NucsegError as error:
            self.subfields.show_table(pd.DataFrame({"problem": [str(error)]}))

    def _show(self, report: SectionReport | None) -> None:
        if report is None or not report.profile:
            for view in (self.layers, self.channels, self.subfields):
                view.show_table(pd.DataFrame())
            self.profile.plot(None)
            return
        layers = pd.DataFrame(report.layers).set_index("layer")
        kind = layers["stain_measure"].iloc[0]
        tables = {
            self.layers: _on_its_side(layers),
            self.channels: _by_channel(layers),
            self.subfields: _by_subfield(pd.DataFrame(report.subfields)),
        }
        for view, table in tables.items():
            view.show_table(table)
            view.resizeColumnsToContents()
        self.profile.plot(lambda axes: _plot_profile(axes[0], pd.DataFrame(report.profile), kind))


def _on_its_side(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each size, and for the stain of the image that is shown: the dock is narrow."""
    return table.filter(regex=SHOWN).rename(columns=_heading).T.rename_axis("").reset_index()


def _by_subfield(rows: pd.DataFrame) -> pd.DataFrame:
    names = rows["subfield"] + " " + (rows["side"] + " " + rows["part"]).str.strip()
    return (
        rows.filter(regex=SHOWN).rename(columns=_heading).set_index(names.rename("")).reset_index()
    )


def _by_channel(layers: pd.DataFrame) -> pd.DataFrame:
    """A row for each channel of each layer. An image of one channel has a word on that."""
    rows = [
        {"channel": channel, "layer": layer}
        | {quantity: values[column.format(channel)] for quantity, column in CHANNEL_COLUMNS.items()}
        for channel in channels_in(layers.columns)
        for layer, values in layers.iterrows()
    ]
    return pd.DataFrame(rows or {"": ["The image has one channel."]})


def _heading(column: str) -> str:
    for part, words in HEADINGS.items():
        column = column.replace(part, words)
    return column


def _plot_profile(axes: Axes, profile: pd.DataFrame, kind: str) -> None:
    """The first piece of a layer, which is the dorsal one, is solid, and any others dotted."""
    position = next(name for name in profile if name.startswith("position"))
    for layer in LAYERS:
        for piece, steps in profile[profile["layer"] == layer.name].groupby("piece"):
            style, label = ("-", layer.name) if piece == 1 else (":", None)
            colour = COLOURS[layer.label]
            axes.plot(steps[position], steps["stain"], style, c=colour, lw=1, label=label)
    axes.set(xlabel=f"{_heading(position)} from the dorsal end", ylabel=kind)
    axes.legend(frameon=False)
