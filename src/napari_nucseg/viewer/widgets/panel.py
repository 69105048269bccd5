"""What every dock widget has: a choice of layer, and a bar for the task that it is running."""

from collections.abc import Callable

from magicgui.widgets import ComboBox, Container, ProgressBar, Widget
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDockWidget,
    QFrame,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QWidget,
)

from ...progress import Progress
from ..live.analysis_layer import links_in
from ..live.live_layer import Emitter
from ..live.napari_private import guard_drawing, show_messages_whole, unwrap
from ..live.saved_analyses import offer_saved_analyses
from ..time_slider import follow_time
from .forms import button, narrow, note, row
from .tasks import Task, reported


class Panel(Container):
    """A column that scrolls up and down, never sideways.

    Going to a panel puts down the tool in hand, so that a click meant for it changes no label.
    """

    has_tools = False
    """Whether the tools are this panel's own. They are then put down when it is left."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(labels=False)
        self.viewer = unwrap(viewer)
        guard_drawing(self.viewer)
        show_messages_whole(self.viewer)
        follow_time(self.viewer)
        self.margins = (0, 0, 0, 0)
        self._bars: list[TaskBar] = []
        self._listening: list[tuple[Emitter, Callable]] = []

    def lay_out(
        self, *widgets: Widget, grows: Widget | None = None, pinned: Container | None = None
    ) -> None:
        """The one that `grows` takes the spare height. What is `pinned` never scrolls away."""
        self.body = Container(widgets=widgets, labels=False)
        self.body.margins = (6, 4, 6, 4)
        self.body.native.layout().setSpacing(4)
        if grows is None:
            self.body.native.layout().addStretch()
        else:
            self.body.native.layout().setStretchFactor(grows.native, 1)
        area = QScrollArea()
        area.setWidget(self.body.native)
        area.setWidgetResizable(True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setMinimumWidth(340)
        area.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.native.layout().addWidget(area)
        if pinned is not None:
            pinned.margins = (6, 0, 6, 0)
            self.native.layout().addWidget(pinned.native)
        self._wheel = _WheelScrollsOnly(area)
        for kind in (QAbstractSpinBox, QComboBox, QSlider):
            for control in area.findChildren(kind):
                control.installEventFilter(self._wheel)
        self.native.destroyed.connect(lambda: self.close_down())
        self._dock = _DockWatcher(self.native, self._on_visibility)
        if isinstance(application := QApplication.instance(), QApplication):
            self.listen(application.focusChanged, self._on_focus)
        # For images that came through another reader than ours.
        self.listen(self.viewer.layers.events.inserted, self._on_new_layer)
        self._on_new_layer()

    @property
    def behind_a_tab(self) -> bool:
        return self.native.window().isVisible() and self.native.visibleRegion().isEmpty()

    def listen(self, signal: Emitter, slot: Callable) -> None:
        """Connect to something that outlives this widget."""
        signal.connect(slot)
        self._listening.append((signal, slot))

    def stop_listening(self, *slots: Callable) -> None:
        for signal, slot in [pair for pair in self._listening if pair[1] in slots]:
            signal.disconnect(slot)
            self._listening.remove((signal, slot))

    def task_bar(self) -> TaskBar:
        """A bar whose task ends with this widget."""
        self._bars.append(TaskBar())
        return self._bars[-1]

    def close_down(self) -> None:
        for bar in self._bars:
            bar.abandon()
        self.stop_listening(*(slot for _, slot in self._listening))

    def layer_choice(
        self, fits: Callable[[Layer], bool], *, follow: bool = True, nothing: str = ""
    ) -> ComboBox:
        """A list of the layers that fit. With `follow`, selecting one in napari chooses it.

        `nothing` names a last entry, whose value is False.
        """
        layers, last = self.viewer.layers, [(nothing, False)] if nothing else []
        choice = ComboBox(choices=lambda _: [(x.name, x) for x in layers if fits(x)] + last)
        narrow(choice)

        filled = False

        def update() -> None:
            nonlocal filled
            choice.reset_choices()
            was_filled, filled = filled, choice.value is not None
            if was_filled and not filled:
                choice.changed.emit(None)  # The list does not tell when its last entry goes.
            # Opening an image of several channels selects the last, and shows only the first.
            if follow and (active := layers.selection.active) in choice.choices and active.visible:
                choice.value = active

        events = layers.events
        for signal in (events.inserted, events.removed, events.renamed):
            self.listen(signal, update)
        self.listen(layers.selection.events.active, update)
        update()
        return choice

    def _on_visibility(self, visible: bool) -> None:
        if visible != self.has_tools:
            for link in links_in(self.viewer):
                link.tools.put_down_all()

    def _on_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        if not self.has_tools and new is not None and self.native.isAncestorOf(new):
            for link in links_in(self.viewer):
                link.tools.take(None)

    def _on_new_layer(self) -> None:
        offer_saved_analyses(self.viewer)


class _DockWatcher(QObject):
    """Tells when a panel's tab comes to the front or leaves it. Only its dock is told of that."""

    def __init__(self, panel: QWidget, on_visibility: Callable[[bool], None]) -> None:
        super().__init__(panel)
        self._on_visibility = on_visibility
        self._dock: QDockWidget | None = None
        panel.installEventFilter(self)

    def eventFilter(self, panel: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Show:
            dock = panel
            while dock is not None and not isinstance(dock, QDockWidget):
                dock = dock.parent()
            if dock is not None and dock is not self._dock:
                self._dock = dock
                dock.visibilityChanged.connect(self._tell)
                self._tell(True)
        return False

    def _tell(self, visible: bool) -> None:
        self._on_visibility(visible)


class _WheelScrollsOnly(QObject):
    """Scrolling down a panel must not change the settings that pass under the pointer."""

    def eventFilter(self, control: QObject | None, event: QEvent | None) -> bool:
        if event is None or event.type() != QEvent.Type.Wheel:
            return False
        event.ignore()
        return True


class TaskBar(Container):
    """Progress and a Cancel button, shown while a task runs. A new task cancels the last."""

    def __init__(self) -> None:
        self.task: Task | None = None
        self.text, self.bar = note(), ProgressBar(min=0, max=0)
        self.cancel_button = button("Cancel", self.cancel)
        parts = [self.text, row(self.bar, self.cancel_button)]
        super().__init__(widgets=parts, labels=False, visible=False)
        self.margins = (0, 0, 0, 0)

    def run[T](
        self, text: str, work: Callable[[Progress], T], then: Callable[[T], object] | None = None
    ) -> None:
        """Do `work` in the background, and give its result to `then` on the UI thread."""
        self.cancel()
        task = self.task = Task(work)
        self.text.value, self.bar.max = text, 0
        # One that has no place in a panel would open as a window, and take the keyboard.
        self.visible = self.native.parent() is not None

        def advance(done: int, total: int) -> None:
            if task is self.task:
                self.bar.max, self.bar.value = total, done

        @reported()
        def finish() -> None:
            if task is self.task:
                self.task, self.visible = None, False
                result = task.result()
                if then:
                    then(result)

        task.progressed.connect(advance)
        task.finished.connect(finish)
        task.start()

    def cancel(self) -> None:
        self.abandon()
        self.visible = False

    def abandon(self) -> None:
        """Cancel without touching the bar, which may be gone."""
        task, self.task = self.task, None
        if task:
            task.cancel()
