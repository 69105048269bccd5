"""Matplotlib plots in a dock, in the colours of napari's theme."""

from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from napari.components import ViewerModel
from napari.utils.theme import get_theme
from qtpy.QtGui import QShowEvent


class Canvas(FigureCanvasQTAgg):
    def __init__(self, viewer: ViewerModel, rows: int, height: int) -> None:
        super().__init__(Figure((3, height / 100), dpi=100))
        self.viewer = viewer
        self.axes: list[Axes] = list(self.figure.subplots(rows, sharex=True, squeeze=False)[:, 0])
        self.figure.subplots_adjust(0.2, 40 / height, 0.97, 0.98, hspace=0.2)
        self.setMinimumSize(200, height)
        self.plot(None)
        viewer.events.theme.connect(self._colour)
        self.destroyed.connect(lambda: viewer.events.theme.disconnect(self._colour))

    def plot(self, draw: Callable[[Sequence[Axes]], None] | None) -> None:
        """Replace the plots with what `draw(axes)` makes."""
        for plot in self.axes:
            plot.clear()
            plot.set_visible(draw is not None)
        if draw:
            draw(self.axes)
        self._colour()

    def draw_idle(self) -> None:
        """Not behind another tab: drawing takes a tenth of a second, and showing it will."""
        if self.isVisible():
            super().draw_idle()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.draw_idle()

    def _colour(self) -> None:
        theme = get_theme(self.viewer.theme)
        ink, paper = theme.text.as_hex(), theme.background.as_hex()
        self.figure.set_facecolor(paper)
        for plot in self.axes:
            plot.set_facecolor(paper)
            plot.spines[:].set_color(ink)
            plot.tick_params(colors=ink, labelsize=7)
            plot.label_outer()
            legend = plot.get_legend()
            for text in [plot.xaxis.label, plot.yaxis.label, *(legend.texts if legend else ())]:
                text.set(color=ink, fontsize=8)
        self.draw_idle()
