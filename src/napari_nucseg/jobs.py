"""The jobs, as saving, batch, the command line and the shared widgets see them.

A job is a package whose `job.py` holds a `JOB`, and whose `weights` folder holds the models that it
ships. To add one, add the package's name to `KINDS`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol, Self, runtime_checkable

from .errors import NucsegError
from .parameters import Parameters
from .progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from .image.image import Image, Source
    from .image.label_files import Spacing
    from .labels.analysis import Analysis, State
    from .labels.method import StorableMethod
    from .models.model import Model

KINDS = ("nuclei", "hippocampus")

Value = bool | int | float | str | None
Values = Mapping[str, Value]
"""Settings by name."""
Summary = Mapping[str, "pd.DataFrame | Callable[[Path], None]"]
"""Tables by the names of their files, and what writes a picture by its name with a suffix."""


class Job(Protocol):
    """What the rest of the package needs of a job.

    Importing a job loads no more than its settings, so that `nucseg --help` is quick. Its methods
    import what they need.
    """

    kind: str
    """The name of its package and its command, which its files also carry."""
    purpose: str
    """A sentence for the command's help."""
    settings_classes: tuple[type[Parameters], ...]
    """The method's settings, then any others that its results depend on."""
    parts: tuple[str, ...]
    """The fields of `Source` that a user may choose. With "time", each time point is a result."""

    def read_image(self, source: Source) -> Image:
        """Open a file or folder as this job takes it."""

    def model_class(self) -> type[Model]:
        """Its `from_arrays` takes the arrays of a model file."""

    def method_class(self) -> type[StorableMethod]:
        """Its `from_stored` takes what a saved analysis holds."""

    def reporter_class(self) -> type[Reporter]:
        """What a batch makes of each image."""

    def overruling(self, image: Image, values: Values) -> list[str]:
        """The names of those values that were typed over the image's own calibration."""

    def spacing(self, state: State) -> Spacing:
        """The calibration of an analysis's labels, typed values included."""


@dataclass(frozen=True)
class Result:
    """A result folder, as a summary takes it."""

    name: str
    folder: Path
    source: Source
    settings: str
    """A short code, which is the same for results that may be pooled."""
    corrected: bool
    """Whether it comes from a saved analysis that holds work done by hand."""
    table: str
    """The text of its `Reporter.table`, as that was written."""
    checksums: Sequence[str]
    """Of each plane's pixels. Results of release 0.1.0 have none."""


class Note(Protocol):
    def __call__(self, text: str, *names: str) -> None:
        """Tell the user something, about the results of these names."""


class Reporter[Plane](Protocol):
    """Takes one image to its result folder, by way of a small, picklable report on each plane."""

    table: ClassVar[str]
    """The CSV file in a result folder that summaries are made of."""
    summary: ClassVar[str]
    """How the names of the summary's files begin."""
    own_settings: ClassVar[tuple[str, ...]]
    """Those that describe an image, not the method. Results that differ in them still pool."""
    inferable: ClassVar[tuple[str, ...]]
    """Those that are found for each image unless they are set. An analysis that sets them for its
    own image still pools with the others."""

    @classmethod
    def for_image(cls, image: Image, stored: Values, given: Values, model: Model | None) -> Self:
        """`given` values come first, then the image's calibration, then `stored` values."""

    @classmethod
    def for_analysis(
        cls, analysis: Analysis, stored: Values, given: Values, model: Model | None
    ) -> Self:
        """`given` values and `model` overrule the analysis. `stored` ones only calibrate it."""

    @property
    def method(self) -> StorableMethod: ...

    @property
    def settings(self) -> Values:
        """Those in use, apart from what is inferred."""

    def inferred(self) -> Values:
        """The settings that are worked out from the image, for which planes may be read."""

    def report(self, z: int) -> Plane:
        """Segment and measure a plane. Called from several threads, or on a cluster."""

    def failed(self, z: int, error: NucsegError) -> Plane:
        """What stands for a plane that could not be reported."""

    def write(self, folder: Path, planes: Iterable[Plane]) -> None: ...

    @classmethod
    def summarise(cls, results: Sequence[Result], note: Note) -> Summary:
        """What spans the results."""


@runtime_checkable
class SlideReporter(Protocol):
    """A `Reporter` whose image may be one plane that takes minutes."""

    @property
    def is_slide(self) -> bool: ...

    def report(self, z: int, progress: Progress) -> object: ...


class Studied(Protocol):
    """What a study needs of a job's results. It is the `STUDIED` in the job's `study.py`."""

    input_word: str
    """What one input is called: "stack", say."""
    row_word: str
    details: Mapping[str, str]
    """The CSV files that have a row for each object, by the name of their sheet."""
    method: str
    """For a paper's methods, after "… was used to"."""
    citation: str

    def rows(self, folder: Path, table: str) -> pd.DataFrame:
        """What groups are compared on. Each row has its `plane`. `table` is `Result.table`."""

    def rows_by(self, axis: str, folder: Path, rows: pd.DataFrame) -> pd.DataFrame:
        """Finer rows, if a comparison along `axis` needs them. Else `rows`."""

    def weights(self, rows: pd.DataFrame, measure: str) -> pd.Series | float:
        """How much each row counts in a mean of this measure."""

    def surface(self, rows: pd.DataFrame) -> int | None:
        """The plane at which the tissue begins, if there are planes above it."""

    def picture(self, folder: Path, source: Source, rows: pd.DataFrame) -> tuple[bytes, str]:
        """A JPEG of the outlines on the image, and what part of the input it shows."""


def job_for(kind: str) -> Job:
    """The job of this name. Names come from files, so no other module is ever imported."""
    if kind not in KINDS:
        raise NucsegError(f"There is no job called {kind!r}. The jobs are: {', '.join(KINDS)}.")
    return import_module(f".{kind}.job", __package__).JOB


def studied(kind: str) -> Studied:
    return import_module(f".{job_for(kind).kind}.study", __package__).STUDIED


def all_jobs() -> list[Job]:
    return [job_for(kind) for kind in KINDS]
