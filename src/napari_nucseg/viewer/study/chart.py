"""A study's figure in the dock, with a point for each plane that can be clicked."""

import html
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import Event, MouseEvent
from napari.components import ViewerModel
from qtpy.QtCore import Qt, Signal

from ...study.comparison import Comparison
from ...study.plots import legend_of, places_of, plot_course, styles_of
from ...study.rows import is_depth
from ..widgets.canvas import Canvas

REACH = 12
"""How near to a point a click must be, in pixels."""


class Chart(Canvas):
    picked = Signal(str, int)
    """With an input's name, and a plane."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer, rows=1, height=230)
        self.figure.subplots_adjust(left=0.15)
        self.points = pd.DataFrame(columns=["name", "plane", "x", "y"])
        self.mpl_connect("button_press_event", self._on_click)
        self.mpl_connect("motion_notify_event", self._on_move)

    def show_comparison(self, compared: Comparison | None) -> None:
        self.points = self.points.iloc[:0]
        self.plot(None if compared is None else lambda axes: self._draw(axes, compared))

    def _draw(self, axes: Sequence[Axes], compared: Comparison) -> None:
        plot, points = axes[0], []
        planes = compared.planes.dropna(subset="level")
        for group, style in styles_of(compared).items():
            own = planes[planes["group"] == group]
            along_depth = is_depth(compared.axis) and len(compared.values.columns) > 1
            x = own[compared.axis] if along_depth else places_of(compared, group, own["level"])
            points.append(own[["name", "plane"]].assign(x=x, y=own[compared.measure].astype(float)))
            faint = float(np.clip(6 / np.sqrt(len(planes)), 0.1, 0.7))
            plot.plot(x, points[-1]["y"], ".", color=style.color, markersize=7, alpha=faint, mew=0)
        self.points = pd.concat(points)
        plot_course(plot, compared)
        lines, names = legend_of(compared, 22, lines=1)
        low, high = plot.get_ylim()
        rows = -(-len(names) // 2)
        plot.set_ylim(low, high + 0.085 * rows * (high - low))
        plot.legend(lines, names, frameon=False, fontsize=8, ncols=2, loc="upper left", borderpad=0)

    def _nearest(self, event: Event) -> pd.Series | None:
        if self.points.empty or not isinstance(event, MouseEvent):
            return None
        spots = self.axes[0].transData.transform(self.points[["x", "y"]].to_numpy(float))
        distances = np.hypot(*(spots - (event.x, event.y)).T) / self.devicePixelRatioF()
        return self.points.iloc[int(distances.argmin())] if distances.min() <= REACH else None

    def _on_click(self, event: Event) -> None:
        if (point := self._nearest(event)) is not None:
            self.picked.emit(point["name"], int(point["plane"]))

    def _on_move(self, event: Event) -> None:
        point, shapes = self._nearest(event), Qt.CursorShape
        self.setCursor(shapes.ArrowCursor if point is None else shapes.PointingHandCursor)
        tip = (
            "" if point is None else f"<p>{html.escape(point['name'])}, plane {point['plane']}</p>"
        )
        self.setToolTip(tip)
