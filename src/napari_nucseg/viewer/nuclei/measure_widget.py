"""The "Measure" widget: NCR, count and area against depth, the tables, and exports."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from magicgui.widgets import ComboBox
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseEvent as PlotClick
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.notifications import show_info
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QTabWidget
from vispy.app import MouseEvent

from ...errors import NucsegError
from ...measure.plots import MARK, plot_depth
from ...measure.settings import DepthSettings
from ...measure.tables import column as column_of
from ...measure.tables import planes_table
from ..images import suggested_path
from ..live.live_layer import go_to_plane, plane_in_view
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
from ..widgets.tasks import reported
from .exports import EXPORTS
from .labels_choice import NO_LAYER, LabelsChoice
from .measured_planes import MeasuredPlanes
from .selection import NucleiTable

# The widget catches up at this pace, and only while the user rests on a plane, so that it never
# slows scrubbing or painting.
TICK_MS = 250


class MeasureWidget(Panel):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.measured: MeasuredPlanes | None = None
        self._whole_stack, self._stale = False, True
        self._drawn: tuple | None = None
        self._z = -1
        self._layer: Labels | None = None
        self._own_depth = DepthSettings()
        self.tasks, self.export_tasks = self.task_bar(), self.task_bar()
        self.source = LabelsChoice(self)
        self.depth_form = ParameterForm(
            DepthSettings, blank={"z_step": "from the file", "surface": "from the file"}
        )
        self.status = note()
        self.all_button = button("Measure all planes", self.measure_all)
        self.plot = Canvas(self.viewer, rows=3, height=340)
        self.nuclei, self.planes = NucleiTable(self.viewer), TableView()
        self.tabs = QTabWidget()
        self.tabs.addTab(self.plot, "Depth")
        self.tabs.addTab(self.planes, "Planes")
        self.tabs.addTab(self.nuclei, "Nuclei")
        self.format = narrow(ComboBox(choices=list(EXPORTS)))
        self.export_button = button("Export…", self.export, "Of all planes, corrections included.")
        self.work = column(
            self.all_button,
            self.tasks,
            embed(self.tabs),
            row(self.format, self.export_button),
            self.export_tasks,
            Fold("Depth axis and 3-D", self.depth_form),
        )
        self.lay_out(self.source, self.status, self.work)

        self.source.chosen.connect(self._on_source)
        self.source.edited.connect(self._on_edit)
        self.depth_form.edited.connect(self._on_depth)
        self.tasks.cancel_button.clicked.connect(self._stop_measuring)
        self.plot.mpl_connect("button_press_event", self._on_plot_click)
        self.planes.clicked.connect(lambda cell: self._go_to_row(cell.row()))
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self.catch_up)
        self._timer.start(TICK_MS)
        self._on_source()

    @property
    def depth(self) -> DepthSettings:
        analysis = self.source.analysis
        return analysis.depth if analysis else self._own_depth

    def measure_all(self) -> None:
        self._whole_stack = True
        if self.measured:
            self.measured.forget_failures()
        self.tasks.cancel()
        self.catch_up()

    def export(self) -> None:
        labelled, depth, export = self.source.labelled(), self.depth, EXPORTS[self.format.value]
        suggestion = f"{suggested_path(labelled.method.image)} {export.name}"
        if path := ask_save_path(f"Export: {self.format.value}", suggestion, export.suffix):
            self.export_tasks.run(
                f"Writing {path.name}…",
                lambda progress: export.write(labelled, depth, path, progress),
                lambda _: show_info(f"Wrote {path}"),
            )

    def catch_up(self) -> None:
        if self._layer is not None and self.source.layer.value is None:
            self._on_source()  # The list of layers has run empty.
        layer = self._layer
        behind_a_tab = self.native.window().isVisible() and self.native.visibleRegion().isEmpty()
        if layer is None or behind_a_tab:
            return
        z, self._z = self._z, plane_in_view(self.viewer, layer)
        if z != self._z and self.measured:
            return
        try:
            if self._stale or not self.measured:
                labelled, self._stale = self.source.labelled(), False
                self.measured = self.measured or MeasuredPlanes(labelled)
                self.measured.labelled = labelled
            self._measure_missing(self.measured)
            self._draw(self.measured)
        except NucsegError as error:
            self.status.value = str(error)

    def close_down(self) -> None:
        self._watch(None)
        super().close_down()

    def _measure_missing(self, measured: MeasuredPlanes) -> None:
        if not self.tasks.task:
            planes = measured.missing(computed_only=not self._whole_stack)
            if measured.due(self._z):
                planes = [self._z, *(z for z in planes if z != self._z)]
            if planes:
                self.tasks.run("Measuring…", lambda progress: measured.measure(planes, progress))
                self.tasks.visible = self._whole_stack and len(planes) > 1

    def _draw(self, measured: MeasuredPlanes) -> None:
        measures, z, image = measured.measures, self._z, measured.labelled.method.image
        state = measures, z, self.depth
        if state == self._drawn:
            return
        earlier, self._drawn = self._drawn, state
        self.depth_form.show_values(self.depth)
        self.all_button.enabled = len(measures) < image.planes or bool(measured.failed)
        if z not in measures:
            self.nuclei.clear()
        elif not earlier or earlier[0].get(earlier[1]) is not measures[z]:
            self.nuclei.show_plane(self.source.layer.value, measured.labelled, z, measures[z])
        self.status.value = f"{len(measures)} of {image.planes} planes measured."
        if measured.labelled.method.settings.pixel_size is None:
            self.status.value += " Sizes are in pixels: the pixel size is unknown."
        depths, unit = self.depth.depths(image.planes, image.depths)
        table = planes_table(measures, depths, unit) if measures else pd.DataFrame()
        self.planes.show_table(table)

        def draw(axes: Sequence[Axes]) -> None:
            plot_depth(axes, table)
            for plot in axes:
                plot.axvline(depths[z], color=MARK, linewidth=1)

        self.plot.plot(draw if measures else None)

    def _on_source(self) -> None:
        self._watch(self.source.layer.value)
        self.tasks.cancel()
        self.measured, self._drawn, self._whole_stack = None, None, False
        self.work.enabled = self._layer is not None
        self.status.value = "" if self._layer else NO_LAYER
        self.nuclei.clear()
        self.planes.show_table(pd.DataFrame())
        self.plot.plot(None)

    def _watch(self, layer: Labels | None) -> None:
        self.stop_listening(self._on_label)
        if self._layer:
            self._layer.mouse_drag_callbacks.remove(self._on_click)
        self._layer = layer
        if layer:
            self.listen(layer.events.selected_label, self._on_label)
            layer.mouse_drag_callbacks.append(self._on_click)

    def _on_label(self) -> None:
        if self._layer and self._layer.mode == "pick":
            self.nuclei.select(self._layer.selected_label)

    def _on_click(self, layer: Labels, event: MouseEvent) -> Iterator[None]:
        """With the table open, a plain click selects a nucleus in it."""
        yield
        if event.type == "mouse_release" and layer.mode == "pan_zoom" and self.nuclei.isVisible():
            self.nuclei.select(layer.get_value(event.position, world=True) or self.nuclei.label)

    def _on_edit(self) -> None:
        self._stale = True

    def _on_depth(self, name: str, value: object) -> None:
        with reported():
            depth = self.depth.replace(**{name: value})
            if self.source.analysis:
                self.source.analysis.depth = depth
            else:
                self._own_depth = depth

    def _stop_measuring(self) -> None:
        self._whole_stack = False

    def _on_plot_click(self, event: PlotClick) -> None:
        table = self.planes.table
        if event.xdata is not None and len(table):
            self._go_to_row(int(np.argmin(abs(table[column_of(table, "depth")] - event.xdata))))

    def _go_to_row(self, index: int) -> None:
        go_to_plane(self.viewer, self.source.layer.value, int(self.planes.table["plane"][index]))
