"""The nuclei as a table, which shares its selection with the viewer."""

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels, Points
from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ....measure.intensities import STATISTICS
from ....measure.plots import plot_profile
from ....measure.profile import LineProfile, line_profile
from ....measure.tables import Measurements, column
from ....nuclei.measuring import Labelled
from ...images import geometry
from ...live.live_layer import go_to_plane
from ...widgets.canvas import Canvas
from ...widgets.table_view import TableView
from ...widgets.tasks import LatestTask, Task, reported

THIS_PLANE, ALL_PLANES, IN_3D = "On this plane", "On all measured planes", "In 3-D"
FIRST = ("plane", "label", "object", "positive", "region")
# The viewer shows these, and they would push the measurements out of sight.
PLACES = ("first_plane", "last_plane", "depth_", "y_", "x_")


class NucleiTable(QWidget):
    """The selected nucleus gets a ring and a line profile.

    It never becomes the layer's selected label, with which the next stroke would be joined to it.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer = viewer
        self.scope = QComboBox()
        self.view, self.canvas = TableView(sorts=True), Canvas(viewer, rows=1, height=120)
        self.profile: LineProfile | None = None
        self.ring: Points | None = None
        self.label = 0
        self._shown: tuple[Labels, Labelled, Measurements] | None = None
        self._z = 0
        self._selecting = False
        self._profiling = LatestTask()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.addWidget(self.scope)
        layout.addWidget(self.view, 1)
        layout.addWidget(self.canvas)
        self.scope.hide()
        self.scope.activated.connect(self._fill)
        self.view.selection.currentRowChanged.connect(self._on_row)
        self.destroyed.connect(self._profiling.forget)

    def show_nuclei(self, layer: Labels, labelled: Labelled, found: Measurements, z: int) -> None:
        earlier, moved = self._shown, z != self._z
        self._shown, self._z = (layer, labelled, found), z
        scopes = [IN_3D] * (found.objects is not None) + [THIS_PLANE]
        scopes += [ALL_PLANES] * (labelled.store.planes > 1)
        if scopes != [self.scope.itemText(i) for i in range(self.scope.count())]:
            self.scope.clear()
            self.scope.addItems(scopes)
            self.scope.setVisible(len(scopes) > 1)
        if not earlier or earlier[2] is not found or (moved and self._scope == THIS_PLANE):
            self._fill()

    def clear(self) -> None:
        self._shown = None
        self.view.show_table(pd.DataFrame())
        self._unselect()

    def select(self, label: int) -> None:
        """The nucleus with this id on the plane in view."""
        self.label = label
        if not self._shown:
            return
        nuclei, table = self._shown[2].nuclei, self.view.table
        own = nuclei[(nuclei["plane"] == self._z) & (nuclei["label"] == label)]
        if own.empty:
            self._unselect()
            return
        keys = (
            ["object"] if self._scope == IN_3D else table.columns.intersection(["plane", "label"])
        )
        rows = np.flatnonzero((table[keys] == own[keys].iloc[0]).all(axis=1))
        self._selecting = True
        self.view.selectRow(int(rows[0]))
        self._selecting = False
        self._mark(own.iloc[0])

    @property
    def _scope(self) -> str:
        return self.scope.currentText()

    def _fill(self) -> None:
        if not self._shown:
            return
        found = self._shown[2]
        table = (
            found.objects if self._scope == IN_3D and found.objects is not None else found.nuclei
        )
        if self._scope == THIS_PLANE:
            table = table[table["plane"] == self._z].drop(columns="plane")
        first = [name for name in FIRST if name in table]
        last = [name for name in table if name.startswith(PLACES) and not name.endswith(STATISTICS)]
        rest = [name for name in table if name not in (*first, *last, "time", "time_s")]
        self.view.show_table(table[first + rest + last].reset_index(drop=True))
        self.select(self.label)

    def _unselect(self) -> None:
        self.view.selection.clear()
        self._profiling.forget()
        if self.profile:
            self.profile = None
            self.canvas.plot(None)
        if self.ring is not None:
            self.ring.visible = False

    def _on_row(self, index: QModelIndex) -> None:
        """The view goes to the row's nucleus, and in 3-D to its widest slice."""
        if self._selecting or not (self._shown and index.isValid()):
            return
        (layer, _, found), table, row = self._shown, self.view.table, index.row()
        nuclei = found.nuclei
        if self._scope == IN_3D:
            own = nuclei[nuclei["object"] == table["object"][row]].nlargest(1, "area_um2")
        else:
            z = table["plane"][row] if "plane" in table else self._z
            own = nuclei[(nuclei["plane"] == z) & (nuclei["label"] == table["label"][row])]
        nucleus = own.iloc[0]
        chosen = int(own["plane"].iloc[0]), int(own["label"].iloc[0])
        centre = self._mark(nucleus)
        if chosen != (self._z, self.label):
            self._z, self.label = chosen
            go_to_plane(self.viewer, layer, self._z)
            self.viewer.scene.camera.center = layer.data_to_world(centre)[-3:]

    def _mark(self, nucleus: pd.Series) -> tuple[float, ...]:
        """Returns its place in the layer."""
        assert self._shown is not None
        layer, labelled, found = self._shown
        z, label, settings = int(nucleus["plane"]), int(nucleus["label"]), labelled.method.settings
        width = settings.pixel_size or 1
        y, x, size = (
            nucleus[column(found.nuclei, name)] / width for name in ("y", "x", "diameter")
        )
        centre = (labelled.method.image.time, z, y / settings.pixel_aspect, x)[-layer.ndim :]
        self._draw_ring(layer, centre[-3:], 2 * size)

        def profile() -> LineProfile:
            labels = labelled.store.plane(z).labels
            window = _around(*labels.pixels_of(label))
            image = labelled.method.plane(z, window)
            return line_profile(image, labels[window], label, pixel_size=settings.pixel_size)

        self._profiling.run(profile, self._show_profile)
        return centre

    @reported()
    def _show_profile(self, task: Task[LineProfile]) -> None:
        profile = self.profile = task.result()
        self.canvas.plot(lambda axes: plot_profile(axes[0], profile))

    def _draw_ring(self, layer: Labels, centre: tuple[float, ...], size: float) -> None:
        """One layer serves all selections: removing one takes napari a fifth of a second."""
        layers, active = self.viewer.layers, self.viewer.layers.selection.active
        ring = self.ring if self.ring in layers else None
        if ring is not None and ring.ndim != len(centre):
            layers.remove(ring)
        if ring is None or ring not in layers:
            look = {"face_color": "transparent", "border_color": "yellow"}
            ring = self.ring = Points([centre], name="Selected nucleus", **look, **geometry(layer))
            ring.editable = False
            layers.append(ring)
            layers.selection.active = active
        for name, value in geometry(layer).items():
            if not np.array_equal(geometry(ring)[name], value):
                setattr(ring, name, value)
        ring.data, ring.size, ring.visible = [centre], size, True


def _around(rows: np.ndarray, columns: np.ndarray) -> tuple[slice, slice]:
    """The rows of a nucleus, to its own width on either side. The plane may be a whole slide."""
    if not rows.size:
        return np.s_[0:1, 0:1]
    left, right = columns.min(), columns.max() + 1
    return np.s_[rows.min() : rows.max() + 1, max(2 * left - right, 0) : 2 * right - left]
