"""Run the planes' tasks on dask: local threads, or a cluster."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

import dask
from cachetools import LRUCache, cached
from dask.delayed import Delayed
from dask.threaded import get as on_threads

from ..cores import cores, limited_to, thread_pool
from ..errors import Cancelled, NucsegError
from ..jobs import Reporter
from ..labels.method import LinkedMethod, Method, is_linked

if TYPE_CHECKING:
    from distributed import Client

# Planes go to dask a group at a time, which bounds memory however long the stack is. These are
# a group's limits for each thread.
GROUP_PLANES, GROUP_PIXELS = 8, 16_000_000
CONNECT_SECONDS = 10
POLL_SECONDS = 2
NO_WORKER_SECONDS = 600

Finish = Callable[[], Sequence[object]]
"""Waits for a group of tasks, and gives their results."""


class Task(NamedTuple):
    delayed: Delayed
    pixels: int


class Engine(Protocol):
    @property
    def threads(self) -> int: ...

    @property
    def local(self) -> bool: ...

    def start(self, tasks: list[Delayed]) -> Finish: ...


def plane_tasks(
    open_reporter: Callable[[], Reporter], method: Method, engine: Engine
) -> Iterator[Task]:
    """A task for each plane. `open_reporter` holds no pixels: each worker opens the input."""
    token = uuid.uuid4().hex
    opener = dask.delayed(open_reporter, name=f"input-{token}", traverse=False)
    task = dask.delayed(_on_worker, name="plane")
    planes, pixels = math.prod(method.shape[:-2]), math.prod(method.shape[-2:])
    shares = _shares(method, engine, opener, token) if is_linked(method) else [None] * planes
    # Where too few planes run at once to fill the cores, each shares its tiles among several.
    side_by_side = max(min(planes, engine.threads * GROUP_PIXELS // pixels), 1)
    threads = math.ceil(engine.threads / side_by_side) if engine.local else 1
    for z, share in enumerate(shares):
        key = f"plane-{token}-{z}"
        yield Task(task(opener, token, threads, z, share, dask_key_name=key), pixels)


def _shares(method: LinkedMethod, engine: Engine, opener: Delayed, token: str) -> Iterator[Delayed]:
    """What each plane needs of its blocks, or why one failed.

    Each block is computed once, on the engine, and held only until its planes have their shares.
    """
    task = dask.delayed(_block_on_worker, name="block")
    on_worker = partial(task, opener, token, engine.threads if engine.local else 1)
    tasks = (
        (index, Task(on_worker(index, dask_key_name=f"block-{token}-{index}"), GROUP_PIXELS))
        for index in range(method.blocks)
    )
    blocks, held = computed(engine, tasks), dict[int, object]()
    for z in range(method.shape[0]):
        wanted = method.blocks_on(z)
        while wanted[-1] not in held:
            held.update([next(blocks)])
        held = {index: block for index, block in held.items() if index >= wanted.start}
        own = [held[index] for index in wanted]
        failure = next((block for block in own if isinstance(block, NucsegError)), None)
        share = failure or attempt(partial(method.share, blocks=own), z)
        yield dask.delayed(share, name=f"share-{token}-{z}", traverse=False)


def attempt(report: Callable[[int], object], z: int) -> object:
    """A plane's report, or its `NucsegError` unraised."""
    try:
        return report(z)
    except Cancelled:
        raise
    except NucsegError as error:
        return error
    except MemoryError:
        return NucsegError("There is not enough memory. Try fewer threads.")


def computed[Owner](
    engine: Engine, tasks: Iterable[tuple[Owner, Task]]
) -> Generator[tuple[Owner, object]]:
    """Every task's result, in order. The next group is computed while one is being used."""
    owners: list[Owner] = []
    finish: Finish = tuple
    for group in _groups(engine, tasks):
        start = partial(engine.start, [task.delayed for _, task in group])
        # Threads go straight on from one group to the next, unless its planes are so large that
        # one more in memory would matter.
        small = min(len(owners), len(group)) > engine.threads
        early = start() if small and engine.local else None
        finished = zip(owners, finish(), strict=True)
        owners, finish = [owner for owner, _ in group], early or start()
        yield from finished
    yield from zip(owners, finish(), strict=True)


@contextmanager
def open_engine(scheduler: str | None) -> Iterator[Engine]:
    """On the dask.distributed scheduler at this address, or on local threads if there is none."""
    if scheduler is None:
        try:
            with thread_pool(cores()) as pool, thread_pool(2) as ahead:
                yield _Threads(cores(), pool, ahead)
        finally:
            _opened.cache_clear()  # Windows lets nobody rename a file that is open.
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise NucsegError('A cluster needs one more package: pip install "distributed"') from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise NucsegError(f"Could not reach the dask scheduler at {scheduler}: {error}") from error
    with client:
        yield _Cluster(client)


class ClusterFailed(Exception):
    """Not a `NucsegError`, which would be blamed on the input at hand."""


class _Threads(NamedTuple):
    threads: int
    pool: ThreadPoolExecutor
    ahead: ThreadPoolExecutor
    local: bool = True

    def start(self, tasks: list[Delayed]) -> Finish:
        return self.ahead.submit(dask.compute, *tasks, scheduler=on_threads, pool=self.pool).result


class _Cluster:
    local = False

    def __init__(self, client: Client) -> None:
        self._client = client
        self.threads = 2

    def start(self, tasks: list[Delayed]) -> Finish:
        from distributed import KilledWorker

        @contextmanager
        def watched() -> Iterator[None]:
            try:
                yield
            except (KilledWorker, CancelledError, OSError) as error:
                raise ClusterFailed(str(error)) from error

        def finish() -> Sequence[object]:
            with watched():
                self._wait(futures)
                return self._client.gather(futures)

        with watched():
            futures = self._client.compute(tasks)
        return finish

    def _wait(self, futures: list) -> None:
        alone_since = None
        while True:
            threads = sum(self._client.nthreads().values())
            self.threads = max(threads, 2)
            with suppress(TimeoutError):
                for future in futures:
                    future.exception(timeout=POLL_SECONDS)
                return
            if threads:
                alone_since = None
            elif alone_since is None:
                alone_since = time.monotonic()
                logging.getLogger(__name__).warning(
                    "The cluster has no worker. Waiting up to %g minutes for one.",
                    NO_WORKER_SECONDS / 60,
                )
            elif time.monotonic() - alone_since > NO_WORKER_SECONDS:
                raise ClusterFailed("It has no worker.")


def _groups[Owner](
    engine: Engine, tasks: Iterable[tuple[Owner, Task]]
) -> Iterator[list[tuple[Owner, Task]]]:
    group: list[tuple[Owner, Task]] = []
    used = 0
    for owner, task in tasks:
        pixels = max(task.pixels, GROUP_PIXELS // GROUP_PLANES)
        if group and used + pixels > engine.threads * GROUP_PIXELS:
            yield group
            group, used = [], 0
        group.append((owner, task))
        used += pixels
    if group:
        yield group


def _on_worker(
    open_reporter: Callable[[], Reporter], token: str, threads: int, z: int, share: object
) -> object:
    def report(z: int) -> object:
        reporter = _opened(open_reporter, token)
        if is_linked(method := reporter.method):
            method.receive(z, share)
        return reporter.report(z)

    with limited_to(threads):
        return share if isinstance(share, NucsegError) else attempt(report, z)


def _block_on_worker(
    open_reporter: Callable[[], Reporter], token: str, threads: int, index: int
) -> object:
    def block(index: int) -> object:
        return cast(LinkedMethod, _opened(open_reporter, token).method).block(index)

    with limited_to(threads):
        return attempt(block, index)


@cached(LRUCache(4), key=lambda open_reporter, token: token, condition=threading.Condition())
def _opened(open_reporter: Callable[[], Reporter], token: str) -> Reporter:
    """The token keeps a worker that outlives a run from reading a changed file as it was."""
    return open_reporter()
