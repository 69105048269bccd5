"""How long work tells of its progress, and is stopped."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called by the work with steps done and steps in all. It may raise `Cancelled`."""


def unwatched(done: int, total: int) -> None:
    """The progress of work that nobody is watching."""
