"""Compute the plane in view first, then its neighbours, off the caller's thread."""

import threading
from collections.abc import Callable
from contextvars import ContextVar

NEIGHBOURS = (1, -1, 2, -2, 3, -3)
# Beyond this many pixels a plane takes seconds, and a neighbour would hold up the next request.
LARGEST_PREFETCHED = 3000 * 3000

_unwanted: ContextVar[threading.Event] = ContextVar("unwanted")


class _Abandoned(BaseException):
    """No `Exception`, since it is no failure of the plane."""


def stop_if_unwanted() -> None:
    """For work of many seconds to call now and then. It acts only in a prefetcher's thread."""
    if (unwanted := _unwanted.get(None)) and unwanted.is_set():
        raise _Abandoned


class Prefetcher:
    """One thread, which lives only while there is work. The latest request replaces the others."""

    def __init__(self, compute: Callable[[int], None], planes: int, pixels: int) -> None:
        self._compute = compute
        self._planes = planes
        self._steps = (0, *NEIGHBOURS) if pixels <= LARGEST_PREFETCHED else (0,)
        self._wanted: list[int] = []
        self._running = False
        self._cancelled = threading.Event()
        self._lock = threading.Lock()

    def request(self, z: int) -> None:
        with self._lock:
            self._wanted = [z + step for step in self._steps if 0 <= z + step < self._planes]
            if not self._running:
                self._start()

    def cancel(self) -> None:
        """Forget the requests, and let the plane in hand stop early."""
        with self._lock:
            self._wanted = []
            self._cancelled.set()
            self._cancelled = threading.Event()

    def _start(self) -> None:
        self._running = True
        threading.Thread(target=self._work, name="nucseg-planes").start()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._wanted:
                    self._running = False
                    return
                z = self._wanted.pop(0)
                _unwanted.set(self._cancelled)
            try:
                self._compute(z)
            except _Abandoned:
                continue
            except Exception:
                # The error ends this thread, which is how it gets reported. Another goes on.
                self._start()
                raise
