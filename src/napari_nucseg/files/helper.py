"""A second process for writing that is all Python, such as plots.

In a thread, such work holds the GIL, and stalls the threads that segment the next stack.
"""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module

from ..cores import beside

SLOW_TO_IMPORT = ("matplotlib.figure", "napari_nucseg.measure.plots")


class _Helper:
    """It takes a second to start, and gets no work until it has."""

    def __init__(self, process: Executor) -> None:
        self.process = process
        self.started: Future[None] | None = None

    def do(self, work: partial[None]) -> None:
        """In this process, if the other cannot."""
        with suppress(BrokenExecutor):
            if future := self._take(work):
                return future.result()
        return work()

    def _take(self, work: partial[None]) -> Future[None] | None:
        with suppress(OSError):
            if self.started is None:
                self.started = self.process.submit(_load, work.func.__module__, *SLOW_TO_IMPORT)
            elif self.started.done():
                return self.process.submit(work)
        return None


_helper = ContextVar[_Helper | None]("helper", default=None)


@contextmanager
def helped() -> Iterator[None]:
    """Within this block, `meanwhile` may use another process."""
    # Unlike multiprocessing, loky does not run the user's script again in the new process.
    from loky import ProcessPoolExecutor

    process = ProcessPoolExecutor(1)
    token = _helper.set(_Helper(process))
    try:
        yield
    finally:
        _helper.reset(token)
        process.shutdown(kill_workers=True)


@contextmanager
def meanwhile(work: partial[None]) -> Iterator[None]:
    """As `beside`, in the helper if there is one. `work` can be pickled."""
    with beside(partial(helper.do, work) if (helper := _helper.get()) else work):
        yield


def _load(*modules: str) -> None:
    for module in modules:
        import_module(module)
