"""A task for each plane of an input, and what becomes of a plane that fails."""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import dask
from cachetools import LRUCache, cached
from dask.delayed import Delayed

from ..errors import NucsegError

Input = TypeVar("Input")
Outcome = TypeVar("Outcome")


def plane_tasks(
    open_input: Callable[[], Input], work: Callable[[Input, int], Any], planes: int
) -> list[Delayed]:
    """Tasks that give `work(open_input(), z)`, or a `NucsegError` unraised.

    Both functions are sent to the workers, so hold no pixels: each worker opens the input itself.
    """
    token = uuid.uuid4().hex
    opener = dask.delayed(open_input, name=f"input-{token}", traverse=False)
    task = dask.delayed(_attempt, name="plane")
    return [task(work, opener, token, z, dask_key_name=f"plane-{token}-{z}") for z in range(planes)]


def flagged(
    results: Iterable[Outcome | NucsegError],
    names: list[str],
    stand_in: Callable[[int, NucsegError], Outcome],
    problems: list[str],
) -> Iterator[Outcome]:
    """A plane that failed gets a stand-in and a line in `problems`. If all did, the input fails."""
    for z, (name, result) in enumerate(zip(names, results, strict=True)):
        if isinstance(result, NucsegError):
            problems.append(f"{name}: {result}")
            if len(problems) == len(names):
                raise NucsegError(problems[0])
            result = stand_in(z, result)
        yield result


def _attempt(work: Callable, open_input: Callable, token: str, z: int) -> Any:
    try:
        return work(_opened(open_input, token), z)
    except NucsegError as error:
        return error
    except MemoryError:
        return NucsegError("There is not enough memory. Try fewer threads.")


@cached(LRUCache(4), key=lambda open_input, token: token, condition=threading.Condition())
def _opened(open_input: Callable, token: str) -> Any:
    """The token keeps a worker that outlives a run from reading a changed file as it was."""
    return open_input()
