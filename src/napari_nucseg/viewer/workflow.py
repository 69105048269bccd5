"""The widgets of a job as numbered tabs in the order of the work, each leading to the next."""

from functools import partial
from typing import cast
from weakref import WeakKeyDictionary

import napari
from magicgui.widgets import Container, PushButton
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QTabBar

from .live.napari_private import main_window
from .widgets.forms import button, row
from .widgets.tasks import reported

PLUGIN = "napari-nucseg"
NUCLEI, HIPPOCAMPUS = "Segment nuclei", "Hippocampus"
CORRECT, MEASURE, BATCH, STUDY = "Correct and save", "Measure", "Batch", "Study"
EVALUATE, MEASURE_SECTIONS = "Evaluate", "Measure hippocampus"
TITLES = {
    NUCLEI: "Nuclei",
    HIPPOCAMPUS: "Hippocampus",
    CORRECT: "Correct",
    MEASURE: "Measure",
    MEASURE_SECTIONS: "Measure",
    BATCH: "Batch",
    STUDY: "Study",
}
"""Each widget that is a step, and a title short enough for its tab."""
STEPS = {
    NUCLEI: (NUCLEI, CORRECT, MEASURE, BATCH, STUDY),
    HIPPOCAMPUS: (HIPPOCAMPUS, CORRECT, MEASURE_SECTIONS, BATCH, STUDY),
}
PURPOSES = {
    CORRECT: "check and correct",
    MEASURE: "measure",
    MEASURE_SECTIONS: "measure",
    BATCH: "many images",
    STUDY: "compare groups",
}
DOCK_WIDTH = 450
"""In pixels: room for all the tabs."""


class Workflow:
    """Both jobs' widgets are docked, and only those of one job are in sight."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer, self._job = viewer, NUCLEI
        self._onward: WeakKeyDictionary[QDockWidget, PushButton] = WeakKeyDictionary()
        for name in TITLES:
            self.dock(name)

    @property
    def window(self) -> QMainWindow:
        """It is not kept: the buttons that hold this object would keep a closed window alive."""
        return cast(QMainWindow, main_window(self._viewer))

    def dock(self, name: str) -> QDockWidget:
        """It is made anew if the user has closed it."""
        dock, panel = self._viewer.window.add_plugin_dock_widget(PLUGIN, name)
        steps = self._steps_with(name)
        title = TITLES.get(name, name)
        dock.setWindowTitle(f"{steps.index(name) + 1} {title}" if steps else title)
        if name in steps[:-1]:
            if dock not in self._onward:
                self._onward[dock] = button("", partial(self._go_on, name))
                panel.native.layout().addWidget(self._footer(name, self._onward[dock]).native)
            self._onward[dock].text = f"Next: {PURPOSES[steps[steps.index(name) + 1]]}"
        return dock

    def show_job(self, job: str) -> None:
        self._job = job
        for name in TITLES:
            self.dock(name).setVisible(name in STEPS[job])
        self.go_to(job)
        self.window.resizeDocks([self.dock(job)], [DOCK_WIDTH], Qt.Orientation.Horizontal)

    def go_to(self, name: str) -> None:
        dock = self.dock(name)
        dock.show()
        # A dock gets its tab only once Qt has laid the window out.
        if layout := self.window.layout():
            layout.activate()
        dock.raise_()
        for bar in self.window.findChildren(
            QTabBar, options=Qt.FindChildOption.FindDirectChildrenOnly
        ):
            # With a larger font, titles scroll rather than turn into "Nuc…".
            bar.setElideMode(Qt.TextElideMode.ElideNone)
            bar.setUsesScrollButtons(True)

    def _footer(self, name: str, onward: PushButton) -> Container:
        """It lies below the part that scrolls, and so is always in sight."""
        asides = {
            NUCLEI: (
                "Hippocampus instead",
                partial(self.show_job, HIPPOCAMPUS),
                "Find the hippocampus in sections of mouse brain. The nuclei stay.",
            ),
            HIPPOCAMPUS: (
                "Nuclei instead",
                partial(self.show_job, NUCLEI),
                "Find and measure nuclei. The hippocampus stays.",
            ),
            MEASURE: (
                "Evaluate…",
                partial(self.go_to, EVALUATE),
                "Score the nuclei against outlines that you trust.",
            ),
        }
        onward.native.setStyleSheet("font-weight: bold")
        footer = row(button(*asides[name]), onward) if name in asides else row(onward)
        footer.margins = (6, 0, 6, 4)
        return footer

    def _steps_with(self, name: str) -> tuple[str, ...]:
        """Those of the job in hand, unless the widget belongs to the other job, or to none."""
        return next((steps for steps in (STEPS[self._job], *STEPS.values()) if name in steps), ())

    def _go_on(self, name: str) -> None:
        if name in STEPS:
            # The later steps have nothing to work on until the first has been taken.
            with reported():
                self._viewer.window.add_plugin_dock_widget(PLUGIN, name)[1].start()
        steps = self._steps_with(name)
        self.go_to(steps[steps.index(name) + 1])
