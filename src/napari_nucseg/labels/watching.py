"""The progress of one plane that takes minutes, as a whole slide does.

A method's `segment` takes no `Progress`, so whoever waits for the plane leaves one with the thread.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..progress import Progress, unwatched
from .prefetch import stop_if_unwanted

_watcher: ContextVar[Progress] = ContextVar("watcher", default=unwatched)


@contextmanager
def watching(progress: Progress) -> Iterator[None]:
    with _watcher.set(progress):
        yield


def plane_progress(done: int, total: int) -> None:
    """A `Progress` that tells whoever is `watching` in this thread, and stops if they cancel."""
    stop_if_unwanted()
    _watcher.get()(done, total)
