"""Long work off the UI thread, with progress and cancel."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from napari.utils.notifications import show_warning
from qtpy.QtCore import QEventLoop, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QProgressDialog, QWidget

from ...errors import Cancelled, NucsegError
from ...labels.watching import watching
from ...progress import Progress, unwatched
from .garbage import collect_on_ui_thread

# Work that ends sooner than this needs no dialog.
PATIENCE_MS = 300
# Qt repaints the window for each step of a bar, and quick steps would leave it no time for input.
STEP_SECONDS = 0.1

# Qt drops the queued signals of a task that has been collected, and its dialog would never close.
_unfinished: set[Task] = set()


@contextmanager
def reported() -> Iterator[None]:
    """Show bad input as a message. Works as a decorator too."""
    try:
        yield
    except Cancelled:
        pass
    except NucsegError as error:
        show_warning(str(error))


class Task[T](QObject):
    """`work(progress)` in a thread of its own. The signals arrive on the UI thread."""

    progressed = Signal(int, int)
    finished = Signal()

    def __init__(self, work: Callable[[Progress], T]) -> None:
        super().__init__()
        self.cancelled = False
        self._work = work
        self._result: T
        self._error: Exception | None = None
        self._told = 0.0, 0
        """When progress was last signalled, and out of how many steps."""
        self._thread = threading.Thread(target=self._run, name="nucseg-task")

    def start(self) -> None:
        collect_on_ui_thread()
        _unfinished.add(self)
        self.finished.connect(lambda: _unfinished.discard(self))
        self._thread.start()

    def cancel(self) -> None:
        self.cancelled = True

    def done(self, timeout: float = 0) -> bool:
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def result(self) -> T:
        """What the work returned, or what it raised."""
        self._thread.join()
        if self._error:
            raise self._error
        return self._result

    def dialog(self, text: str) -> QProgressDialog:
        """A progress dialog that cancels this task, and closes when it ends."""
        dialog = QProgressDialog(text, "Cancel", 0, 0, _outermost_window())
        dialog.setWindowTitle("NucSeg")
        dialog.setMinimumDuration(PATIENCE_MS)
        dialog.setAutoReset(False)
        dialog.canceled.connect(self.cancel)

        def advance(done: int, total: int) -> None:
            dialog.setMaximum(total)
            dialog.setValue(done)

        def close() -> None:
            self.progressed.disconnect(advance)
            dialog.reset()
            dialog.deleteLater()

        self.progressed.connect(advance)
        self.finished.connect(close)
        return dialog

    def _progress(self, done: int, total: int) -> None:
        # Python waits for this thread before it exits, so stop when the program has ended.
        if self.cancelled or not threading.main_thread().is_alive():
            raise Cancelled("Cancelled.")
        now = time.monotonic()
        if now - self._told[0] > STEP_SECONDS or total != self._told[1]:
            self._told = now, total
            self.progressed.emit(done, total)

    def _run(self) -> None:
        try:
            with watching(self._progress):
                self._result = self._work(self._progress)
        except Exception as error:
            self._error = error
        self.finished.emit()


def _outermost_window() -> QWidget | None:
    """The active one may be a dialog that is closing, and would take its children with it."""
    window = QApplication.activeWindow()
    while window is not None and (parent := window.parentWidget()) is not None:
        window = parent
    return None if isinstance(window, QProgressDialog) else window


def wait[T](work: Callable[[Progress], T], text: str) -> T:
    """Do `work` for a caller that needs the result now, while the window stays alive."""
    if QApplication.instance() is None or threading.current_thread() is not threading.main_thread():
        return work(unwatched)
    task, loop = Task(work), QEventLoop()
    dialog = task.dialog(text)
    task.finished.connect(loop.quit)
    task.start()
    if not task.done(PATIENCE_MS / 1000):
        dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
        dialog.show()
    loop.exec()
    return task.result()


class LatestTask:
    """Small tasks, one at a time, of which only the last one asked for matters."""

    def __init__(self) -> None:
        self._task: Task | None = None
        self._next: tuple[Callable[[], object], Callable[[Task], None]] | None = None
        self._wanted = False

    def run[T](self, work: Callable[[], T], then: Callable[[Task[T]], None]) -> None:
        """It starts once the event loop is idle, so that it never slows the step that asked."""
        self._next, self._wanted = (work, then), False
        QTimer.singleShot(0, lambda: None if self._task else self._start())

    def forget(self) -> None:
        self._next, self._wanted = None, False

    def _start(self) -> None:
        self._task = None
        if self._next:
            (work, then), self._next, self._wanted = self._next, None, True
            task = self._task = Task(lambda _: work())
            task.finished.connect(lambda: self._wanted and then(task))
            task.finished.connect(self._start)
            task.start()
