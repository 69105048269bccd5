"""Collect Python's garbage on the UI thread, where alone Qt's objects may be touched.

Python collects in whichever thread happens to allocate. In a worker, that walks and destroys Qt
objects while the event loop is using them, and now and then the program crashes.
"""

import functools
import gc
import threading

from qtpy.QtCore import QCoreApplication, QTimer

TICK_MS = 100
STALLED_SECONDS = 3
"""With no event loop for so long, as while a script runs, Python collects by itself again."""
FULL_EVERY = 50
"""Collections of the middle generation. A full one halts the window for a moment."""


def collect_on_ui_thread() -> None:
    """From now on. Call this on that thread, before another is started."""
    if application := QCoreApplication.instance():
        _collector(application).tick()


class _Collector:
    def __init__(self, application: QCoreApplication) -> None:
        self._most_young, self._most_middle, _ = gc.get_threshold()
        self._ticked = threading.Event()
        timer = QTimer(application)
        timer.timeout.connect(self.collect)
        timer.start(TICK_MS)
        threading.Thread(target=self._watch, name="garbage-watch", daemon=True).start()

    def tick(self) -> None:
        gc.set_threshold(0)  # Python then never collects by itself.
        self._ticked.set()

    def collect(self) -> None:
        self.tick()
        young, middle, old = gc.get_count()
        if young > self._most_young and gc.isenabled():
            gc.collect(2 if old > FULL_EVERY else 1 if middle > self._most_middle else 0)

    def _watch(self) -> None:
        while self._ticked.wait():
            while self._ticked.wait(STALLED_SECONDS):
                self._ticked.clear()
            gc.set_threshold(self._most_young)


_collector = functools.cache(_Collector)
