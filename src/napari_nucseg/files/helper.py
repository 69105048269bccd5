"""A second process for writing that is all Python, such as plots.

In a thread, such work holds the GIL, and stalls the threads that segment the next stack.
"""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module

from ..cores import beside

SLOW_TO_IMPORT = ("pandas", "matplotlib.figure", "napari_nucseg.measure.plots")

_helper = ContextVar[Executor | None]("helper", default=None)


@contextmanager
def helped() -> Iterator[None]:
    """Within this block, `meanwhile` uses another process, if one can be started."""
    # Unlike multiprocessing, loky does not run the user's script again in the new process.
    from loky import ProcessPoolExecutor

    process, token = ProcessPoolExecutor(1), _helper.set(None)
    try:
        with suppress(OSError):
            process.submit(_load)
            _helper.set(process)
        yield
    finally:
        _helper.reset(token)
        process.shutdown(kill_workers=True)


@contextmanager
def meanwhile(work: partial[None]) -> Iterator[None]:
    """As `beside`, in the helper if there is one. `work` can be pickled."""
    with beside(partial(_do, helper, work) if (helper := _helper.get()) else work):
        yield


def _do(helper: Executor, work: partial[None]) -> None:
    """In this process, if the other has died."""
    with suppress(BrokenExecutor):
        return helper.submit(work).result()
    return work()


def _load() -> None:
    for module in SLOW_TO_IMPORT:
        import_module(module)
