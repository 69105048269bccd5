"""Results that were slow to compute, kept for several threads in bounded memory."""

import threading
from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary

from cachetools import LRUCache


class Memo[K: Hashable, V]:
    """Forgets the values that were used longest ago.

    Parameters
    ----------
    max_size
        Of all values together. One that is larger still is kept alone.
    size
        Of one value; by default 1.
    """

    def __init__(self, max_size: int, size: Callable[[V], int] = lambda value: 1) -> None:
        self._values: LRUCache[K, V] = LRUCache(max_size, lambda value: min(size(value), max_size))
        self._locks: WeakValueDictionary[K, threading.RLock] = WeakValueDictionary()
        self._guard = threading.Lock()

    def peek(self, key: K) -> V | None:
        with self._guard:
            return self._values.get(key)

    def put(self, key: K, value: V) -> V:
        with self._guard:
            self._values[key] = value
        return value

    def get(self, key: K, compute: Callable[[], V]) -> V:
        """The value, computed in the calling thread unless another is already at it."""
        with self.lock(key):
            value = self.peek(key)
            return self.put(key, compute()) if value is None else value

    def lock(self, key: K) -> threading.RLock:
        """Held while this key's value is computed."""
        with self._guard:
            return self._locks.setdefault(key, threading.RLock())

    def snapshot(self) -> dict[K, V]:
        with self._guard:
            return dict(self._values)
