"""What a batch tells its user at the end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import Cancelled, NucsegError
from ..files.text import printable
from ..wording import listed


@dataclass
class BatchReport:
    """What a batch did. Printed, it gives the counts.

    Attributes
    ----------
    out
        The folder of the results.
    written, already_done
        The result folders that this run made, and those that it found made.
    corrected
        Those among them that hold hand corrections.
    problems
        A message for each input or plane that failed.
    """

    out: Path
    written: list[Path] = field(default_factory=list)
    already_done: list[Path] = field(default_factory=list)
    corrected: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    _notes: dict[str, list[str]] = field(default_factory=dict, repr=False)

    @property
    def notes(self) -> list[str]:
        """What went right, but perhaps not as the user expects."""
        notes = self._notes.items()
        return [printable(f"{text}: {listed(of)}." if of else f"{text}.") for text, of in notes]

    def note(self, text: str, *names: str) -> None:
        """The same text about many inputs becomes one note."""
        self._notes.setdefault(text, []).extend(names)

    def problem(self, path: Path, message: object) -> None:
        text = printable(message if str(path) in str(message) else f"{path}: {message}")
        if text not in self.problems:
            self.problems.append(text)

    @contextmanager
    def sparing_others(self, path: Path) -> Iterator[None]:
        """Bad input ends the block, and becomes a problem."""
        try:
            yield
        except Cancelled:
            raise
        except (NucsegError, OSError) as error:
            self.problem(path, error)

    def __str__(self) -> str:
        counts = len(self.written), len(self.already_done), len(self.problems)
        text = "Written: {}. Done earlier: {}. Problems: {}.".format(*counts)
        if self.corrected:
            text += f" With hand corrections: {len(self.corrected)}."
        return f"{text} The results are in {printable(self.out)}." if any(counts[:2]) else text
