"""The "Measure" widget: plots and tables of the nuclei, a threshold, regions, and exports."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from magicgui.widgets import CheckBox, ComboBox
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseEvent as PlotClick
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.notifications import show_info
from qtpy.QtCore import QTimer
from vispy.app import MouseEvent

from ...errors import NucsegError
from ...measure.plots import MARK, plot_depth
from ...measure.settings import DepthSettings, MeasureSettings, ReportSettings
from ...measure.tables import Measurements, Tally
from ...measure.tables import column as column_of
from ..images import suggested_path
from ..live.drawing import prepare_to_colour
from ..live.live_layer import go_to_plane, plane_in_view
from ..time_slider import go_to_time
from ..widgets.canvas import Canvas
from ..widgets.forms import (
    Fold,
    ParameterForm,
    ask_save_path,
    button,
    column,
    embed,
    narrow,
    note,
    row,
)
from ..widgets.panel import Panel
from ..widgets.table_view import TableView
from ..widgets.tabs import Tabs
from ..widgets.tasks import Task, reported
from .exports import EXPORTS, Request, exports_for
from .labels_choice import NO_LAYER, LabelsChoice, OtherChannels
from .measuring.colouring import Colouring
from .measuring.measured_planes import MeasuredPlanes
from .measuring.positive import VALUE, PositiveTab
from .measuring.regions import RegionsTab
from .measuring.selection import NucleiTable
from .measuring.setup import Setup
from .measuring.tallying import Tallying
from .measuring.time_course import TimeTab

# The widget catches up at this pace, and only while the user rests on a plane, so that it never
# slows scrubbing or painting.
TICK_MS = 250


class MeasureWidget(Panel):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.found: Measurements | None = None
        """Of the planes that are measured so far."""
        self._setup: Setup | None = None
        self._marked: tuple | None = None
        self._drawn: tuple | None = None
        self._z = -1
        self._layer: Labels | None = None
        self._own_depth, self._own_measure = DepthSettings(), MeasureSettings()
        self._exports = EXPORTS
        self._colouring = Colouring()
        self.tallying = Tallying(self, self._on_tally)
        self.tasks, self.export_tasks = self.tallying.bar, self.task_bar()
        self.source = LabelsChoice(self)
        self.channels = OtherChannels(self, self.source)
        self.depth_form = ParameterForm(
            DepthSettings, blank={"z_step": "from the file", "surface": "from the file"}
        )
        self.depth_fold = Fold("Depth axis and 3-D", self.depth_form)
        self.status = note(lines=2)
        self.all_button = button("Measure all planes", self.measure_all)
        self.plot = Canvas(self.viewer, rows=3, height=340)
        self.nuclei, self.planes = NucleiTable(self.viewer), TableView(sorts=True)
        self.positive, self.regions = PositiveTab(self.viewer), RegionsTab(self, self.source)
        self.time = TimeTab(self, self.setup)
        self.tabs = Tabs(
            {
                "Depth": self.plot,
                "Time": self.time,
                "Planes": self.planes,
                "Nuclei": self.nuclei,
                "Positive": self.positive,
                "Regions": self.regions,
            }
        )
        self.format = narrow(ComboBox(choices=lambda _: list(self._exports)))
        self.export_button = button("Export…", self.export, "Of all planes, corrections included.")
        about = ReportSettings.descriptions()["renumber"]
        self.renumber = CheckBox(text=about.label, tooltip=f"<p>{about.help}</p>")
        self.work = column(
            self.all_button,
            self.tasks,
            embed(self.tabs),
            row(self.format, self.export_button),
            self.renumber,
            self.export_tasks,
            self.depth_fold,
            self.channels,
        )
        self.lay_out(self.source, self.status, self.work)

        self.source.chosen.connect(self._on_source)
        self.tabs.currentChanged.connect(self._on_tab)
        for signal in (self.source.edited, self.channels.chosen, self.regions.changed):
            signal.connect(self._on_edit)
        self.depth_form.edited.connect(self._on_depth)
        self.positive.edited.connect(self._on_measure)
        self.positive.recoloured.connect(self._colour)
        self.time.picked.connect(lambda t: go_to_time(self.viewer, self.source.image_layer, t))
        self.plot.mpl_connect("button_press_event", self._on_plot_click)
        self.planes.clicked.connect(lambda cell: self._go_to_row(cell.row()))
        self.listen(self.viewer.dims.events.point, self._on_move)
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self.catch_up)
        self._timer.start(TICK_MS)
        self._on_source()

    @property
    def depth(self) -> DepthSettings:
        analysis = self.source.analysis
        return analysis.depth if analysis else self._own_depth

    @property
    def measure(self) -> MeasureSettings:
        analysis = self.source.analysis
        return analysis.measure if analysis else self._own_measure

    def setup(self) -> Setup:
        """The labels, and all that is chosen for them, as they are now."""
        labelled = self.source.labelled()
        assay = replace(labelled.assay, settings=self.measure, others=self.channels.images())
        regions, series = self.regions.regions(), self.source.time_points()
        return Setup(replace(labelled, assay=assay), self.depth, regions, series)

    def measure_all(self) -> None:
        self.tallying.want_all()
        self.catch_up()

    def export(self) -> None:
        setup, export = self.setup(), self._exports[self.format.value]
        measured = self.tallying.measured or MeasuredPlanes(setup.labelled)
        renumber = self.renumber.value
        whole = setup.series is not None and export.all_times
        suggestion = f"{suggested_path(setup.labelled.method.image, timed=not whole)} {export.name}"
        if path := ask_save_path(f"Export: {self.format.value}", suggestion, export.suffix):
            self.export_tasks.run(
                f"Writing {path.name}…",
                lambda progress: export.write(Request(setup, measured, renumber, path, progress)),
                lambda _: show_info(f"Wrote {path}"),
            )

    def catch_up(self) -> None:
        layer = self._layer
        # Colours that tell of measurements must follow corrections, whichever tab is in front.
        if layer is None or (self.behind_a_tab and not self._colouring.active):
            return
        z, self._z = self._z, plane_in_view(self.viewer, layer)
        if z != self._z and self.tallying.measured:
            return
        try:
            setup = self._setup = self._setup or self._adopt(self.setup())
            self.tallying.catch_up(setup, self._z)
            self._draw(setup)
        except NucsegError as error:
            self._show_nothing(str(error))

    def close_down(self) -> None:
        self._watch(None)
        super().close_down()

    def _adopt(self, setup: Setup) -> Setup:
        self.tallying.adopt(setup)
        self.depth_form.show_values(setup.depth)
        stack = setup.labelled.store.planes > 1
        slide = setup.labelled.store.slide
        self.all_button.text = "Measure the slide" if slide else "Measure all planes"
        self.all_button.visible, self.depth_fold.visible = stack or slide, stack
        self.tabs.offer("Depth", stack)
        self.tabs.offer("Time", setup.series is not None)
        self.positive.nuclear_channel = setup.labelled.method.image.channel
        self._exports = exports_for(setup)
        self.format.reset_choices()
        return setup

    def _on_tally(self, setup: Setup, whole: bool) -> None:
        if self.tallying.tally and whole and setup.series:
            self.time.keep(setup, setup.time, self.tallying.tally)
        self.catch_up()

    def _draw(self, setup: Setup) -> None:
        tallying, tally = self.tallying, self.tallying.tally
        self.all_button.enabled = not tallying.complete
        if setup.series:
            by_value = self.positive.colour.value == VALUE
            self.time.catch_up(setup, self.positive.column.value if by_value else None)
        if tally is None:
            waits = setup.labelled.store.slide and not self.tasks.task and not tallying.complete
            self._show_nothing(tallying.problem or ("Not measured yet." if waits else "Measuring…"))
            return
        if (marked := (tally, setup.labelled.assay.settings)) != self._marked:
            self._marked = marked
            self._mark(tally, setup)
        if tallying.joining:
            self.status.value = "Measuring in 3-D…"
        found = self.found
        assert found is not None and self._layer is not None
        self.nuclei.show_nuclei(self._layer, setup.labelled, found, self._z)
        if (drawn := (tally, self._z)) != self._drawn:
            self._drawn = drawn
            image = setup.labelled.method.image
            depth = setup.depth.depths(image.planes, image.depths)[0][self._z]
            self.plot.plot(lambda axes: _plot_depth(axes, found.planes, depth))

    def _mark(self, tally: Tally, setup: Setup) -> None:
        settings, problem = setup.labelled.assay.settings, ""
        try:
            found = setup.labelled.assay.tables(setup.labelled.method, tally)
        except NucsegError as error:
            found = tally.marked(MeasureSettings())
            waiting = setup.depth.link and tally.objects is None
            problem = f"Measure all planes, for {settings.positive}." if waiting else str(error)
        self.found, self.status.value = found, _status(found, setup)
        self.planes.show_table(found.planes)
        self.positive.show_tables(found, settings, problem)
        self.regions.show_tables(found)
        self._colour()

    def _colour(self) -> None:
        colours = self.positive.colours()
        if colours is None or self._layer is None or self.found is None:
            self._colouring.restore()
        else:
            self._colouring.show(self._layer, self.found.nuclei, colours, self._z)

    def _show_nothing(self, why: str) -> None:
        self.status.value = why
        if self.found is not None:
            self.found = self._marked = self._drawn = None
            self.nuclei.clear()
            self.planes.show_table(pd.DataFrame())
            self.plot.plot(None)
            self.positive.show_tables(None, self.measure)
            self.regions.show_tables(None)
            self._colour()

    def _on_source(self) -> None:
        self._watch(self.source.layer.value)
        self.tallying.forget()
        self._setup = None
        self.work.enabled = self._layer is not None
        self._show_nothing("" if self._layer else NO_LAYER)

    def _watch(self, layer: Labels | None) -> None:
        self.stop_listening(self._on_label)
        self._colouring.restore()
        if self._layer:
            self._layer.mouse_drag_callbacks.remove(self._on_click)
        self._layer = layer
        if layer:
            self.listen(layer.events.selected_label, self._on_label)
            layer.mouse_drag_callbacks.append(self._on_click)

    def _on_tab(self) -> None:
        if self.tabs.currentWidget() is self.positive.native:
            Task(lambda _: prepare_to_colour(np.uint32)).start()

    def _on_label(self) -> None:
        if self._layer and self._layer.mode == "pick":
            self.nuclei.select(self._layer.selected_label)

    def _on_click(self, layer: Labels, event: MouseEvent) -> Iterator[None]:
        """With the table open, a plain click selects a nucleus in it."""
        yield
        if event.type == "mouse_release" and layer.mode == "pan_zoom" and self.nuclei.isVisible():
            self.nuclei.select(layer.get_value(event.position, world=True) or self.nuclei.label)

    def _on_move(self) -> None:
        if self._layer is not None:
            self._colouring.follow(plane_in_view(self.viewer, self._layer))

    def _on_edit(self) -> None:
        self._setup = None

    def _on_depth(self, name: str, value: object) -> None:
        with reported():
            depth = self.depth.replace(**{name: value})
            if self.source.analysis:
                self.source.analysis.depth = depth
            else:
                self._own_depth = depth
        self._on_edit()

    def _on_measure(self, measure: MeasureSettings) -> None:
        if self.source.analysis:
            self.source.analysis.measure = measure
        else:
            self._own_measure = measure
        self._on_edit()
        self.catch_up()

    def _on_plot_click(self, event: PlotClick) -> None:
        table = self.planes.table
        if event.xdata is not None and len(table):
            self._go_to_row(int(np.argmin(abs(table[column_of(table, "depth")] - event.xdata))))

    def _go_to_row(self, index: int) -> None:
        go_to_plane(self.viewer, self.source.layer.value, int(self.planes.table["plane"][index]))


def _plot_depth(axes: Sequence[Axes], planes: pd.DataFrame, depth: float) -> None:
    plot_depth(axes, planes)
    for plot in axes:
        plot.axvline(depth, color=MARK, linewidth=1)


def _status(found: Measurements, setup: Setup) -> str:
    summary, planes = found.summary.iloc[0], setup.labelled.store.planes
    text = f"{len(found.planes)} of {planes} planes measured."
    if planes == 1:
        text = f"{len(found.nuclei):,} {'nucleus' if len(found.nuclei) == 1 else 'nuclei'}."
    if found.objects is not None:
        text += f" In 3-D: {len(found.objects):,} nuclei"
        if np.isfinite(summary["density_per_mm3"]):
            text += f", {summary['density_per_mm3']:,.0f} per mm³"
        blank = len(found.objects) and found.objects["volume_um3"].isna().all()
        text += ". The planes are too far apart to give volumes." if blank else "."
    elif setup.depth.link:
        text += " The count in 3-D needs all."
    if setup.labelled.method.settings.pixel_size is None:
        text += " Sizes are in pixels: the pixel size is unknown."
    return text
