import gc
import threading
import time
import weakref

import pytest
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QProgressDialog

from napari_nucseg.errors import Cancelled
from napari_nucseg.viewer.widgets import garbage
from napari_nucseg.viewer.widgets.tasks import Task, wait


class Cycle:
    def __init__(self, collectors):
        self.itself, self.collectors = self, collectors

    def __del__(self):
        self.collectors.add(threading.current_thread())


def dialogs():
    shown = [window for window in QApplication.topLevelWidgets() if window.isVisible()]
    return [window for window in shown if isinstance(window, QProgressDialog)]


def test_the_dialog_of_a_task_that_nobody_holds_any_more_closes(qtbot):
    task = Task(lambda progress: progress(3, 4))
    dialog = task.dialog("Working…")
    dialog.show()
    task.start()
    assert task.done(60)
    del task
    gc.collect()
    qtbot.waitUntil(lambda: not dialogs())


def test_garbage_is_collected_on_the_ui_thread_alone(qtbot):
    collectors = set()

    def work(_):
        for _ in range(50_000):
            Cycle(collectors)

    wait(work, "Working…")
    qtbot.waitUntil(lambda: bool(collectors))
    assert collectors == {threading.main_thread()}


def test_a_script_that_holds_up_the_window_has_its_garbage_collected(qtbot, monkeypatch):
    monkeypatch.setattr(garbage, "STALLED_SECONDS", 0.2)
    wait(lambda _: None, "Working…")

    watched, kept, end = weakref.ref(Cycle(set())), [], time.monotonic() + 60
    while watched() and time.monotonic() < end:
        kept += [[] for _ in range(1000)]
        time.sleep(0.01)
    assert watched() is None


def test_cancel_stops_the_work(qtbot):
    def work(progress):
        for step in range(6000):
            progress(step, 6000)
            time.sleep(0.01)

    QTimer.singleShot(0, lambda: dialogs()[0].close())
    with pytest.raises(Cancelled):
        wait(work, "Working…")
    assert not dialogs()


def test_quick_steps_do_not_flood_the_window(qtbot):
    task, told = Task(lambda progress: [progress(n, 5000) for n in range(5000)]), []
    task.progressed.connect(lambda done, total: told.append(done))
    with qtbot.waitSignal(task.finished):
        task.start()
    assert told[0] == 0 and len(told) < 500
