"""Collect Python's garbage on the UI thread, where alone Qt's objects may be touched.

Python collects in whichever thread happens to allocate. In a worker, that walks and destroys Qt
objects while the event loop is using them, and now and then the program crashes.
"""

import functools
import gc

from qtpy.QtCore import QCoreApplication, QTimer

TICK_MS = 100
BACKLOG = 1_000_000
"""At so many new objects Python collects by itself again, as it must while no event loop runs."""
FULL_EVERY = 50
"""Collections of the middle generation. A full one halts the window for a moment."""


def collect_on_ui_thread() -> None:
    """From now on. Call this on that thread, before another is started."""
    if application := QCoreApplication.instance():
        _take_over(application)


@functools.cache
def _take_over(application: QCoreApplication) -> None:
    most_young, most_middle, most_old = gc.get_threshold()

    def collect() -> None:
        young, middle, old = gc.get_count()
        if young > most_young and gc.isenabled():
            gc.collect(2 if old > FULL_EVERY else 1 if middle > most_middle else 0)

    timer = QTimer(application)
    timer.timeout.connect(collect)
    timer.start(TICK_MS)
    gc.set_threshold(BACKLOG, most_middle, most_old)
