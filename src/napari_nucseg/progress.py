"""How long work tells of its progress, and is stopped."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

Progress = Callable[[int, int], None]
"""Called by the work with steps done and steps in all. It may raise `Cancelled`."""


def unwatched(done: int, total: int) -> None:
    """The progress of work that nobody is watching."""


def in_turn[T](parts: Sequence[T], progress: Progress) -> Iterator[tuple[T, Progress]]:
    """Each part of a job with a progress of its own, for parts that are equally long."""

    def advance(before: int, done: int, total: int) -> None:
        progress(before * total + done, len(parts) * total)

    for before, part in enumerate(parts):
        yield part, partial(advance, before)
