"""The "Time" tab: the count, the NCR and one more column against time."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from magicgui.widgets import Container
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseEvent
from psygnal import Signal

from ....errors import NucsegError
from ....measure.plots import MARK, plot_time, time_axis
from ....measure.settings import MeasureSettings
from ....measure.tables import Tally
from ....progress import Progress, in_turn
from ...widgets.canvas import Canvas
from ...widgets.forms import button, embed
from ...widgets.panel import Panel
from .setup import Setup


class TimeTab(Container):
    """A time point's numbers stay for as long as all that they depend on does."""

    picked = Signal(int)

    def __init__(self, panel: Panel, setup: Callable[[], Setup]) -> None:
        self._setup = setup
        self._tallies: dict[int, tuple[Hashable, Tally]] = {}
        self._rows: dict[int, tuple[Tally, MeasureSettings, pd.DataFrame]] = {}
        self._drawn: tuple | None = None
        self.table = pd.DataFrame()
        """The summary of each time point that is measured."""
        self.all_button = button("Measure all time points", self.measure_all)
        self.tasks, self.canvas = panel.task_bar(), Canvas(panel.viewer, rows=3, height=300)
        super().__init__(widgets=[self.all_button, self.tasks, embed(self.canvas)], labels=False)
        self.margins = (0, 4, 0, 0)
        self.canvas.mpl_connect("button_press_event", self._on_click)

    def measure_all(self) -> None:
        setup = self._setup()
        times = [t for t in setup.times if t not in self._current(setup)]

        def work(progress: Progress) -> None:
            for time, own in in_turn(times, progress):
                self.keep(setup, time, setup.at(time).tally(setup.depth, own))

        self.tasks.run("Measuring…", work)

    def keep(self, setup: Setup, time: int, tally: Tally) -> None:
        self._tallies[time] = setup.origin(time), tally

    def catch_up(self, setup: Setup, chosen: str | None) -> None:
        """`chosen` is a column of the nuclei, to plot the mean of."""
        tallies, settings = self._current(setup), setup.labelled.assay.settings
        image = setup.labelled.method.image
        state = tallies, settings, chosen, image.time
        if state == self._drawn:
            return
        self._drawn = state
        self.all_button.enabled = len(tallies) < len(setup.times)
        rows = []
        for time, tally in tallies.items():
            # What is wrong with a threshold is said where it is set.
            with suppress(NucsegError):
                if self._rows.get(time, ())[:2] != (tally, settings):
                    summary = tally.marked(settings).at_time(time, image.time_step).summary
                    self._rows[time] = tally, settings, summary
                rows.append(self._rows[time][2])
        table = self.table = pd.concat(rows, ignore_index=True) if rows else pd.DataFrame()

        def draw(axes: Sequence[Axes]) -> None:
            plot_time(axes, table, chosen)
            for plot in axes:
                for now in time_axis(table)[0][table["time"] == image.time]:
                    plot.axvline(now, color=MARK, linewidth=1)

        self.canvas.plot(draw if rows else None)

    def _current(self, setup: Setup) -> dict[int, Tally]:
        known = sorted(self._tallies.copy().items())
        return {t: tally for t, (origin, tally) in known if origin == setup.origin(t)}

    def _on_click(self, event: MouseEvent) -> None:
        if event.xdata is not None and len(self.table):
            nearest = np.argmin(np.abs(time_axis(self.table)[0] - event.xdata))
            self.picked.emit(int(self.table["time"][nearest]))
