"""All that leans on parts of napari that are not public. Each says what it needs of napari.

pyproject.toml allows only those releases of napari on which tests/viewer has passed.
"""

import sys
from collections.abc import Callable
from typing import Any, cast

from napari.components import ViewerModel
from napari.layers import Labels, Vectors
from qtpy.QtCore import QChildEvent, QEvent, QObject, QTimer
from qtpy.QtWidgets import QOpenGLWidget, QPushButton, QWidget

DRAWING = "napari.layers._scalar_field._slice"
PAINTING = "napari.layers.labels.labels"
READING_MS = 70
"""For each letter of a message."""


def called_by(module: str) -> bool:
    """Whether code of this module called the function that asks.

    napari asks for pixels to draw just as a script asks for pixels to measure, so only the caller
    tells them apart. Should napari move that code, it gets what scripts get: slower, but right.
    """
    return sys._getframe(2).f_globals.get("__name__") == module


def unwrap[T](proxied: T) -> T:
    """The viewer or layer itself: the proxy that napari gives a widget wraps our objects too."""
    return getattr(proxied, "__wrapped__", proxied)


def main_window(viewer: ViewerModel) -> QWidget | None:
    """None for a viewer without a window."""
    return getattr(getattr(viewer, "window", None), "_qt_window", None)


def _qt_viewer(viewer: ViewerModel) -> Any:
    return getattr(getattr(viewer, "window", None), "_qt_viewer", None)


def guard_drawing(viewer: ViewerModel) -> None:
    """Make the canvas's OpenGL context the current one before any layer goes. It needs the canvas.

    napari frees the layer's shaders in whichever is current, which after a frame is Qt's own. Mesa
    may then crash in a later frame, most often after a Points or Shapes layer.
    """
    window = _qt_viewer(viewer)
    if window is not None and window.findChild(_ContextKeeper) is None:
        keeper = _ContextKeeper(window.canvas.native)
        viewer.layers.events.removing.connect(keeper.make_current, position="last")


class _ContextKeeper(QObject):
    """It lives as long as its canvas, and napari holds its method only that long."""

    def make_current(self) -> None:
        cast(QOpenGLWidget, self.parent()).makeCurrent()


def show_messages_whole(viewer: ViewerModel) -> None:
    """napari cuts a message off after some forty letters, and takes it down in four seconds.

    What to do about bad input comes later than that. This needs the class of napari's pop-ups.
    """
    window = _qt_viewer(viewer)
    if window is not None and window.findChild(_MessageOpener) is None:
        window.canvas.native.installEventFilter(_MessageOpener(window.canvas.native))


class _MessageOpener(QObject):
    def eventFilter(self, canvas: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QChildEvent) and event.polished():
            pop_up: Any = event.child()
            if type(pop_up).__name__ == "NapariQtNotification":
                slid_in = QTimer(pop_up)
                slid_in.setSingleShot(True)
                slid_in.timeout.connect(lambda: _open_up(pop_up))
                slid_in.start(pop_up.FADE_IN_RATE + 50)
        return False


def _open_up(pop_up: Any) -> None:
    label = pop_up.message
    if label.fontMetrics().horizontalAdvance(label.text()) > label.width():
        if not pop_up.property("expanded"):
            pop_up.expand()
        pop_up.timer.setInterval(max(pop_up.DISMISS_AFTER, READING_MS * len(label.text())))


def replace_history(
    layer: Labels, undo: Callable[[], None], redo: Callable[[], None]
) -> Callable[[], None]:
    """Have keys and scripts alike undo and redo by these. Returns what puts napari's own back.

    Binding the keys would be public, but `layer.undo()` would then still write napari's old ids.
    """
    vars(layer).update(undo=undo, redo=redo)

    def put_back() -> None:
        del layer.undo, layer.redo

    return put_back


def rewire_new_label_button(viewer: ViewerModel, layer: Labels, action: Callable[[], None]) -> None:
    """napari's button refuses all data but NumPy's, and has no hook. It is found by its name."""
    # Not in the whole window, which takes a third of a second with all the tabs in it.
    panel = getattr(_qt_viewer(viewer), "controls", None)
    for button in panel.findChildren(QPushButton, "newLabelButton") if panel else ():
        controls: QObject | None = button
        while controls is not None and not hasattr(controls, "layer"):
            controls = controls.parent()
        if getattr(controls, "layer", None) is layer:
            button.clicked.disconnect()
            button.clicked.connect(lambda: action())


def spare_thumbnail(layer: Vectors) -> None:
    """napari draws it in a Python loop at every change. Without this limit that is only slower."""
    layer._max_vectors_thumbnail = 1


def allow_large_selection(layer: Labels) -> None:
    """napari 0.10 overflows on a selected label above 255 while a layer is hidden or loading."""
    if not layer.show_selected_label:
        layer.colormap.selection = 1
