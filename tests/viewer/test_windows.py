"""Windows that come and go beside the main one."""

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QAbstractSpinBox, QApplication, QDialog, QWidget

from napari_nucseg.viewer.widgets.tasks import Task
from napari_nucseg.viewer.workflow import TITLES


class Opened(QObject):
    def __init__(self):
        super().__init__()
        self.windows = []

    def eventFilter(self, widget, event):
        shown = event.type() == QEvent.Type.Show and isinstance(widget, QWidget)
        if shown and widget.isWindow() and not isinstance(widget, QDialog):
            self.windows.append((widget, [type(c).__name__ for c in widget.children()]))
        return False


def test_no_part_of_a_widget_opens_as_a_window(user, nuclei, qapp):
    """It would flash up, and take the keyboard from the main one."""
    qapp.installEventFilter(opened := Opened())
    try:
        for name in TITLES:
            widget = user.dock(name)
            if name == "Measure":
                user.until(lambda widget=widget: widget.found)
    finally:
        qapp.removeEventFilter(opened)
    assert not opened.windows


def test_a_progress_dialog_outlives_the_one_before_it(user, monkeypatch):
    window = user.viewer.window._qt_window
    closing = QDialog(window)
    monkeypatch.setattr(QApplication, "activeWindow", lambda: closing)
    assert Task(print).dialog("Saving…").parent() is window


def test_a_button_that_goes_away_leaves_the_keys_to_the_image(user, image):
    widget = user.dock("Segment nuclei")
    widget.segment_button.native.setFocus()
    widget.segment_button.native.setAttribute(Qt.WidgetAttribute.WA_UnderMouse)
    user.push(widget.segment_button)
    assert not widget.segment_button.visible
    assert not isinstance(widget.native.window().focusWidget(), QAbstractSpinBox)
