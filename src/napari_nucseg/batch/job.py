"""What the batch runner needs to know of a kind of work."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from dask.delayed import Delayed


@dataclass(frozen=True, eq=False)
class Plan:
    """The work for one result folder. Making it reads only the input's metadata."""

    path: Path
    name: str
    """The name that the folder gets, unless another input has it."""
    recipe: dict[str, Any]
    """All that decides the results besides the pixels, as JSON holds it."""
    tasks: Sequence[Delayed]
    """One a plane. Each reads its own pixels, and returns any `NucsegError` unraised."""
    pixels: int
    """In one task's plane, to bound how many run at once."""
    write: Callable[[Path, Iterator[Any]], list[str]]
    """Fills a folder from the tasks' results, in order. Returns what was wrong with any plane."""
    part: str = ""
    """Which channel, scene or time point of the file."""


@dataclass(frozen=True)
class Result:
    """A complete result folder."""

    folder: Path
    input: Path
    recipe: dict[str, Any]


class Job(Protocol):
    kind: str

    def plans(self, path: Path) -> Sequence[Plan]:
        """The work for one input. Raises `NucsegError` if it is bad."""

    def summarise(self, results: Sequence[Result], out: Path) -> None:
        """Write the tables that span all results of this kind in `out`."""
