"""Work that is shared among the processor's cores, in threads.

What is shared out does not share itself out again, so work never has more threads than cores.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

_limit = ContextVar[int | None]("cores", default=None)


def cores() -> int:
    """How many the work at hand may use."""
    return _limit.get() or _all_cores()


@contextmanager
def limited_to(count: int | None) -> Iterator[None]:
    """Within this block, `cores` is `count`, if one is given."""
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Each of its threads has one core."""
    return ThreadPoolExecutor(threads, "nucseg", initializer=_limit.set, initargs=(1,))


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], most: int | None = None
) -> Generator[Result]:
    """As `map`, on all cores, or on `most` of them if each item takes much memory.

    `items` are taken in the caller's thread, and only a few ahead of the results. So memory is
    bounded, and work that is given up ends soon.
    """
    threads = min(cores(), most or cores())
    # The last autosave runs as Python exits, when no thread can be started.
    if threads == 1 or not threading.main_thread().is_alive():
        yield from map(work, items)
        return
    pool, ahead = thread_pool(threads), deque[Future[Result]]()
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) == 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def beside(work: Callable[[], object]) -> Iterator[None]:
    """Do `work` while the block runs, or after it if there is only one core."""
    if cores() == 1:
        yield
        work()
        return
    # Even after a failure the work is waited for: it may write to what is then cleared away.
    with thread_pool(1) as pool:
        done = pool.submit(work)
        yield
    done.result()


@functools.cache
def _all_cores() -> int:
    from loky import cpu_count  # Unlike that of `os`, it knows a container's or a cluster's limit.

    return cpu_count()
