"""The tab of the hippocampus's Measure widget that gives a series' volumes, and its plot."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from magicgui.widgets import CheckBox, ComboBox, Container
from matplotlib.axes import Axes

from ...errors import NucsegError
from ...hippocampus.measuring import report_sections
from ...hippocampus.method import SectionMethod
from ...hippocampus.series import MEASURED, Series
from ...hippocampus.tables import SectionTables
from ...progress import Progress
from ...wording import listed
from ..widgets.analysis_panel import AnalysisPanel
from ..widgets.canvas import Canvas
from ..widgets.forms import button, column, embed, narrow, note, row
from ..widgets.table_view import TableView

OUTDATED = "The labels or settings have changed. Measure the volumes again."
HEADINGS = {
    "volume_mm3": "mm³",
    "volume_ce": "CE",
    "sections": "sections",
    "estimated": "estimated",
    "outside": "not counted",
}


class SeriesView(Container):
    """It shows nothing that is of other labels or settings than the present ones."""

    def __init__(self, panel: AnalysisPanel[SectionMethod]) -> None:
        self._panel = panel
        self._series: Series | None = None
        self._tables: SectionTables | None = None
        self._measured: tuple = ()
        self.measure_button = button(
            "Measure volumes",
            self.measure,
            "Of all sections: the areas times the spacing, which is Cavalieri's rule. CE is the "
            "coefficient of error.",
        )
        self.by_subfield = CheckBox(text="By subfield and side", value=True)
        self.by_subfield.changed.connect(self._choose)
        self.tasks, self.remarks, self.volumes = panel.task_bar(), note(), TableView(sorts=True)
        self.curve = narrow(ComboBox(choices=lambda _: self._curves()))
        self.curve.changed.connect(self._plot)
        self.canvas = Canvas(panel.viewer, rows=1, height=170)
        self.canvas.figure.subplots_adjust(top=0.8)  # The legend lies above the axes.
        self.volumes.setMinimumHeight(206)
        self.plot = column(embed(self.volumes), row("Plot", self.curve), embed(self.canvas))
        start = row(self.measure_button, self.by_subfield)
        super().__init__(widgets=[start, self.tasks, self.remarks, self.plot], labels=False)
        self.margins = (0, 4, 0, 0)
        self.native.layout().setSpacing(2)
        self.native.layout().addStretch()
        self._show(None, "")

    def refresh(self) -> None:
        if self._measured and self._measured != self._state():
            self._show(None, OUTDATED if self._panel.link is self._measured[0] else "")
            self._measured = ()

    def measure(self) -> None:
        store = self._panel.bound.store.snapshot()
        method, state = store.method, self._state()
        sized = any(map(method.pixel_size, range(store.planes)))
        needed = {"pixel size": sized, "section spacing": method.settings.section_spacing}
        if lacking := [name for name, known in needed.items() if not known]:
            raise NucsegError(f"Type the {' and the '.join(lacking)} in the Hippocampus tab first.")

        def work(progress: Progress) -> SectionTables:
            return SectionTables.of(report_sections(store, progress), method.settings)

        def show(tables: SectionTables) -> None:
            self._measured, self._tables = state, tables
            self._choose()
            self.refresh()

        self.tasks.run("Measuring all sections…", work, show)

    def _choose(self) -> None:
        if self._measured and self._tables:
            layers, subfields = self._tables.series, self._tables.subfield_series
            series = subfields if self.by_subfield.value and subfields else layers
            self._show(series, _remarks(series) if series else "No section could be read.")

    def _state(self) -> tuple:
        link = self._panel.link
        return (link, link.analysis.method, link.store.corrections) if link else ()

    def _curves(self) -> list[tuple[str, str]]:
        curves = self._series.curves if self._series else {}
        return [(title.replace("\n", " "), name) for name, title in curves.items()]

    def _show(self, series: Series | None, text: str) -> None:
        self._series = series if series and not series.sections.empty else None
        self.remarks.value, self.remarks.visible = text, bool(text)
        self.plot.visible = self._series is not None
        table = series.volumes.set_index(_names(series)) if series else pd.DataFrame()
        self.volumes.show_table(table.filter(list(HEADINGS)).rename(columns=HEADINGS).reset_index())
        self.curve.reset_choices()
        self._plot()

    def _plot(self) -> None:
        series, name = self._series, self.curve.value
        self.canvas.plot(partial(_plot, series, name) if series and name else None)


def _plot(series: Series, curve: str, axes: Sequence[Axes]) -> None:
    series.plot(axes, [curve])
    tight = {
        "fontsize": 8,
        "borderpad": 0,
        "borderaxespad": 0,
        "columnspacing": 0.6,
        "labelspacing": 0.2,
    }
    axes[0].legend(
        frameon=False, ncols=5, loc="lower right", bbox_to_anchor=(1, 1), handlelength=1, **tight
    )


def _names(series: Series) -> pd.Series:
    return series.volumes[list(series.by)].agg(" ".join, axis=1).str.strip().rename("")


def _remarks(series: Series) -> str:
    """The sections that gave nothing at all, and then each problem once."""
    lines, sections = [], series.sections
    if len(sections):
        bare = sections.groupby("section", sort=False).filter(
            lambda rows: (rows["status"] != MEASURED).all()
        )
        for status, names in bare.groupby("status", sort=False)["section"]:
            lines.append(f"{str(status).capitalize()}: {listed(names.unique())}.")
    if lines:
        lines[-1] += " Mend any that shows a hippocampus."
    problems = series.volumes["problem"]
    for problem, names in _names(series)[problems != ""].groupby(problems, sort=False):
        which = "" if len(names) == len(problems) else f" for {listed(names)}"
        lines.append(f"No volume{which}. {problem}")
    return " ".join(lines)
