"""The "Positive" tab: a threshold on the histogram of any column, and the nuclei's colours."""

from collections.abc import Sequence

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container, FloatSpinBox
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton, MouseEvent
from napari.components import ViewerModel
from psygnal import Signal
from qtpy.QtWidgets import QAbstractSpinBox

from ....measure.intensities import STATISTICS
from ....measure.plots import plot_histogram
from ....measure.positive import is_positive, measured_columns, proposed_threshold, values_of
from ....measure.settings import MeasureSettings
from ....measure.tables import Measurements
from ...widgets.canvas import Canvas
from ...widgets.forms import ParameterForm, embed, narrow, note, row
from . import colouring

OWN, POSITIVE, VALUE, REGION = "nucleus", "positive or not", "this column", "region"
HINT = "Click on the histogram to set a threshold."


class PositiveTab(Container):
    edited = Signal(MeasureSettings)
    recoloured = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        self._settings = MeasureSettings()
        self._found: Measurements | None = None
        self._columns: list[str] = []
        self._chosen = ""
        self._showing = False
        self.nuclear_channel: int | None = None
        """The one that the nuclei were found in, which is no marker."""
        self.column = narrow(ComboBox(choices=lambda _: self._columns))
        self.canvas = Canvas(viewer, rows=1, height=170)
        self.on = CheckBox(text="Positive if", tooltip="<p>Adds the column `positive`.</p>")
        self.side = narrow(ComboBox(choices=["above", "below"]))
        self.threshold = narrow(FloatSpinBox(min=-1e15, max=1e15))
        self.threshold.native.setDecimals(4)
        self.threshold.native.setKeyboardTracking(False)
        self.threshold.native.setStepType(QAbstractSpinBox.StepType.AdaptiveDecimalStepType)
        self.share = note(HINT, lines=2)
        self.colour = narrow(ComboBox(choices=[OWN, POSITIVE, VALUE, REGION]))
        self.form = ParameterForm(
            MeasureSettings, ["ring_width"], blank={"ring_width": "automatic"}
        )
        rule = row(self.on, self.side, self.threshold)
        for i, stretch in enumerate((0, 2, 3)):
            rule.native.layout().setStretch(i, stretch)
        parts = [
            row("Column", self.column),
            embed(self.canvas),
            rule,
            self.share,
            row("Colour by", self.colour),
            self.form,
        ]
        super().__init__(widgets=parts, labels=False)
        self.margins = (0, 4, 0, 0)
        self.native.layout().setStretch(1, 1)
        self.column.changed.connect(self._on_column)
        self.on.changed.connect(self._on_switch)
        for control in (self.side, self.threshold):
            control.changed.connect(lambda: self._set(self.threshold.value))
        self.colour.changed.connect(self._on_colour)
        self.form.edited.connect(
            lambda name, value: self.edited.emit(self._settings.replace(**{name: value}))
        )
        for event in ("button_press_event", "motion_notify_event"):
            self.canvas.mpl_connect(event, self._on_mouse)

    def show_tables(
        self, found: Measurements | None, settings: MeasureSettings, problem: str = ""
    ) -> None:
        self._found, self._settings, self._showing = found, settings, True
        if found:
            columns = measured_columns(found.objects, found.nuclei)
            self._columns = sorted(columns, key=lambda name: not name.endswith(STATISTICS))
            self.column.reset_choices()
            marked = (name for name in self._columns if name.casefold() == _folded(settings))
            likely = _likely(columns, self.nuclear_channel)
            kept = self._chosen if self._chosen in columns else likely
            self.column.value = next(marked, kept)
            self.form.show_values(settings, calibrated="area_um2" in found.nuclei)
        above, below = settings.positive_above, settings.positive_below
        self.threshold.enabled = self.side.enabled = settings.positive is not None
        self.on.value = settings.positive is not None
        if limits := [limit for limit in (above, below) if limit is not None]:
            self.side.value, self.threshold.value = "below" if above is None else "above", limits[0]
        self._showing = False
        self.share.value = problem or _share(found) or HINT
        self._draw()

    def colours(self) -> np.ndarray | None:
        """For each row of the nuclei, or None for the layer's own."""
        found, by = self._found, self.colour.value
        if found and by == POSITIVE and "positive" in found.nuclei:
            return colouring.by_positive(found.nuclei["positive"])
        if found and by == REGION and "region" in found.nuclei:
            return colouring.by_name(found.nuclei["region"])
        if not found or by != VALUE:
            return None
        values = shown = self._values()
        if found.objects is not None:
            values = shown[np.searchsorted(found.objects["object"], found.nuclei["object"])]
        return colouring.by_value(values, shown)

    def _values(self) -> np.ndarray:
        found = self._found
        return values_of(self.column.value, found.nuclei, found.objects) if found else np.zeros(0)

    def _draw(self) -> None:
        settings, name, values = self._settings, self.column.value, self._values()
        marking = bool(name) and name.casefold() == _folded(settings)
        bounds = settings.positive_above, settings.positive_below
        limits = [limit for limit in bounds if marking and limit is not None]
        positive = is_positive(values, settings).to_numpy(bool, na_value=False) if marking else None

        def draw(axes: Sequence[Axes]) -> None:
            scale = self.colour.value == VALUE
            plot_histogram(axes[0], values, name, positive, limits, as_scale=scale)

        self.canvas.plot(draw if self._found else None)

    def _set(self, threshold: float) -> None:
        if self._showing or not self._found:
            return
        if self._settings.positive is None:
            self.colour.value = POSITIVE
        bound = {f"positive_{self.side.value}": threshold}
        self.edited.emit(MeasureSettings(self._settings.ring_width, self.column.value, **bound))

    def _propose(self) -> None:
        if (found := self._found) and not self._showing:
            self._set(proposed_threshold(self.column.value, found.nuclei, found.objects))

    def _on_column(self) -> None:
        if self._showing:
            return
        self._chosen = self.column.value
        if self.on.value:
            self._propose()
        self._on_colour()

    def _on_switch(self, on: bool) -> None:
        if on:
            self._propose()
        elif not self._showing:
            self._chosen = self.column.value
            self.edited.emit(MeasureSettings(self._settings.ring_width))

    def _on_colour(self) -> None:
        self._draw()
        self.recoloured.emit()

    def _on_mouse(self, event: MouseEvent) -> None:
        if event.button == MouseButton.LEFT and event.inaxes and event.xdata is not None:
            # No more digits than the pointer can mean.
            digits = 2 - int(np.floor(np.log10(np.ptp(event.inaxes.get_xlim()))))
            self._set(round(float(event.xdata), digits))


def _folded(settings: MeasureSettings) -> str:
    return (settings.positive or "").strip().casefold()


def _likely(columns: list[str], nuclear_channel: int | None) -> str:
    """The last marker's mean. Of stains, DAB is the last."""
    means = [name for name in columns if name.endswith("_mean") and not name.endswith("_ring_mean")]
    means = [name for c, name in enumerate(means) if c != nuclear_channel] or means
    return means[-1] if means else next(name for name in columns if "area_" in name)


def _share(found: Measurements | None) -> str:
    if not found or "positive_share" not in found.summary:
        return ""
    ending = "" if found.objects is None else "_3d"
    yes, no = (int(found.summary[name + ending].iloc[0]) for name in ("positive", "negative"))
    if not yes + no:
        return "No nucleus has a value in this column."
    planes = len(found.planes)
    where = " in 3-D" if ending else f" on {planes} planes" * (planes > 1)
    return f"{yes / (yes + no):.1%} positive: {yes:,} of {yes + no:,} nuclei{where}."
