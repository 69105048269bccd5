"""A second process for writing that is all Python, such as plots.

In a thread, such work holds the GIL, and stalls the threads that segment the next stack.
"""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module


class _Helper:
    """It takes seconds to start, and gets no work until it has."""

    def __init__(self, process: Executor) -> None:
        self.process = process
        self.started: Future[None] | None = None

    def take(self, work: partial[None]) -> Future[None] | None:
        with suppress(BrokenExecutor, OSError):
            if self.started is None:
                self.started = self.process.submit(_load, work.func.__module__)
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
    """Do `work`, which can be pickled, beside the block if there is a helper, and else after it."""
    future = helper.take(work) if (helper := _helper.get()) else None
    try:
        yield
    finally:
        # Even after a failure: the helper must not write to a folder that is being cleared away.
        wait([future] if future else [])
    if future is None or isinstance(future.exception(), BrokenExecutor):
        work()
    else:
        future.result()


def _load(module: str) -> None:
    import_module(module)
