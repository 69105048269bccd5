"""The part of the Hippocampus widget that gives a series' volumes, and its plot along the brain."""

import pandas as pd
from magicgui.widgets import CheckBox, ComboBox

from ...errors import NucsegError
from ...hippocampus.measuring import report_sections
from ...hippocampus.method import SectionMethod
from ...hippocampus.series import Series
from ...hippocampus.settings import OF_SERIES, HippocampusSettings
from ...hippocampus.tables import SectionTables
from ...progress import Progress
from ..widgets.analysis_panel import AnalysisPanel
from ..widgets.canvas import Canvas
from ..widgets.forms import Fold, ParameterForm, button, column, embed, narrow, note, row

OUTDATED = "The labels or settings have changed. Measure the series again."


class SeriesView(Fold):
    """It shows nothing that is of other labels or settings than the present ones."""

    def __init__(self, panel: AnalysisPanel[SectionMethod]) -> None:
        self._panel = panel
        self._series: Series | None = None
        self._tables: SectionTables | None = None
        self._measured: tuple = ()
        blank = dict(zip(OF_SERIES, ("unknown", "automatic"), strict=True))
        self.form = ParameterForm(HippocampusSettings, OF_SERIES, blank=blank)
        self.measure_button = button(
            "Measure series", self.measure, "Each layer's volume, by Cavalieri's rule."
        )
        self.by_subfield = CheckBox(text="By subfield and side")
        self.by_subfield.changed.connect(self._choose)
        self.tasks, self.volumes = panel.task_bar(), note()
        self.curve = narrow(ComboBox(choices=lambda _: self._curves()))
        self.curve.changed.connect(self._plot)
        self.canvas = Canvas(panel.viewer, rows=1, height=190)
        self.canvas.figure.subplots_adjust(top=0.88)  # The legend lies above the axes.
        self.plot = column(row("Plot", self.curve), embed(self.canvas))
        start = row(self.measure_button, self.by_subfield)
        super().__init__("Series", self.form, start, self.tasks, self.volumes, self.plot)
        self._show(None, "")

    def refresh(self) -> None:
        link = self._panel.link
        self.visible = bool(link and link.store.planes > 1)
        if link:
            self.form.show_values(link.analysis.method.settings)
        if self._measured and self._measured != self._state():
            self._show(None, OUTDATED if link is self._measured[0] else "")
            self._measured = ()

    def measure(self) -> None:
        store = self._panel.bound.store.snapshot()
        settings, state = store.method.settings, self._state()
        if not settings.section_spacing:
            raise NucsegError("Type the section spacing: the µm from one section to the next.")

        def work(progress: Progress) -> SectionTables:
            return SectionTables.of(report_sections(store, progress), settings)

        def show(tables: SectionTables) -> None:
            self._measured, self._tables = state, tables
            self._choose()
            self.refresh()

        self.tasks.run("Measuring the series…", work, show)

    def _choose(self) -> None:
        if self._measured and self._tables:
            layers, subfields = self._tables.series, self._tables.subfield_series
            series = subfields if self.by_subfield.value and subfields else layers
            self._show(series, _describe(series) if series else "No section could be read.")

    def _state(self) -> tuple:
        link = self._panel.link
        return (link, link.analysis.method, link.store.corrections) if link else ()

    def _curves(self) -> list[tuple[str, str]]:
        curves = self._series.curves if self._series else {}
        return [(title.replace("\n", " "), name) for name, title in curves.items()]

    def _show(self, series: Series | None, text: str) -> None:
        self._series = series if series and not series.sections.empty else None
        self.volumes.value, self.plot.visible = text, self._series is not None
        self.curve.reset_choices()
        self._plot()

    def _plot(self) -> None:
        series, name = self._series, self.curve.value
        self.canvas.plot((lambda axes: series.plot(axes, [name])) if series and name else None)


def _describe(series: Series) -> str:
    """Each layer's volume, and then each remark once, with the layers that it holds for."""
    lines, remarks = [], dict[str, list[str]]()
    for _, volume in series.volumes.iterrows():
        name = " ".join(str(volume[column]) for column in series.by).strip()
        if volume["problem"]:
            remarks.setdefault(f"No volume for {{}}. {volume['problem']}", []).append(name)
            continue
        error = "" if pd.isna(volume["volume_ce"]) else f", CE {volume['volume_ce']:.3f}"
        lines.append(
            f"{name}: {volume['volume_mm3']:.4g} mm³ from {volume['sections']} sections{error}."
        )
        for key, words in (("estimated", "Estimated for"), ("outside", "Not counted for")):
            if isinstance(volume[key], str) and volume[key]:
                remarks.setdefault(f"{words} {{}}: {volume[key]}.", []).append(name)
    lines += [text.replace("{}", " and ".join(names), 1) for text, names in remarks.items()]
    return "\n".join(lines)
