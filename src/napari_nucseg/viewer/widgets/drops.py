"""Files and folders that are dropped on a widget."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtGui import QDropEvent
from qtpy.QtWidgets import QWidget

from .tasks import reported


class Drops(QObject):
    """Without it, napari would try to open what is dropped as layers."""

    def __init__(self, widget: QWidget, take: Callable[[list[Path]], None]) -> None:
        super().__init__(widget)
        self._take = reported()(take)
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, widget: QObject | None, event: QEvent | None) -> bool:
        if not isinstance(event, QDropEvent) or not (content := event.mimeData()):
            return False
        paths = [Path(url.toLocalFile()) for url in content.urls() if url.isLocalFile()]
        if not paths:
            return False
        # After a move, the file browser would delete what was dropped.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if event.type() == QEvent.Type.Drop:
            # The file browser hangs until this returns, and taking may ask a question.
            QTimer.singleShot(0, lambda: self._take(paths))
        return True
