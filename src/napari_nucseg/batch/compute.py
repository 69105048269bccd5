"""Run the planes' tasks on dask: local threads, or a cluster."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import dask
from dask.delayed import Delayed
from dask.system import CPU_COUNT

from ..errors import NucsegError
from .job import Plan

# Planes go to dask a group at a time, which bounds memory however long the stack is. These are
# a group's limits for each thread.
GROUP_PLANES, GROUP_PIXELS = 8, 16_000_000
CONNECT_SECONDS = 10


class Engine:
    def __init__(self, threads: int, **options: Any) -> None:
        self._threads, self._options = threads, options

    def results(self, plans: Iterable[Plan]) -> Generator[Any]:
        """Every task's result, in order. The next group is computed while one is being used."""
        with ThreadPoolExecutor(1, "nucseg-batch") as ahead:
            running: Future[tuple] = ahead.submit(tuple)
            for group in self._groups(plans):
                finished = running.result()
                running = ahead.submit(dask.compute, *group, **self._options)
                yield from finished
            yield from running.result()

    def _groups(self, plans: Iterable[Plan]) -> Iterator[list[Delayed]]:
        group: list[Delayed] = []
        room = self._threads * GROUP_PIXELS
        for plan in plans:
            for task in plan.tasks:
                if group and room < plan.pixels:
                    yield group
                    group, room = [], self._threads * GROUP_PIXELS
                group.append(task)
                room -= max(plan.pixels, GROUP_PIXELS // GROUP_PLANES)
        yield group


@contextmanager
def engine(scheduler: str | None, threads: int | None) -> Iterator[Engine]:
    """On the dask.distributed scheduler at this address, or on local threads if there is none."""
    if scheduler is None:
        threads = threads or CPU_COUNT
        with ThreadPoolExecutor(threads, "nucseg-batch") as pool:
            yield Engine(threads, scheduler="threads", pool=pool)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise NucsegError('A cluster needs one more package: pip install "distributed"') from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise NucsegError(f"Could not reach the dask scheduler at {scheduler}: {error}") from error
    with client:
        try:
            yield Engine(max(sum(client.nthreads().values()), 2), scheduler=client.get)
        except (KilledWorker, CancelledError) as error:
            raise NucsegError(f"The cluster failed. Run again to resume. {error}") from error
