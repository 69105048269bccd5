"""What the label store needs from a segmentation method, and what it gets for a plane."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from ..image.image import Image
from ..models.model import Model
from ..models.training import Training
from ..parameters import Parameters
from ..progress import Progress
from .runs import Runs

if TYPE_CHECKING:
    from .store import LabelStore

GUIDES = "guides"
"""The key in stored settings for what the user has decided plane by plane, by `str(z)`."""
MEASURING = "measuring"
"""The key in stored settings for those that bear on measurements alone, and on no label."""


@dataclasses.dataclass(frozen=True, eq=False)
class PlaneLabels:
    """One plane's objects, with the ids they have in the stack."""

    labels: Runs
    field: Runs
    """The pixels that count as tissue."""
    scores: Mapping[int, float] = dataclasses.field(default_factory=dict)
    """The ANN's score, by id."""
    corrected: frozenset[int] = frozenset()
    """The ids of objects that the user drew or changed."""
    kept: frozenset[int] = frozenset()
    """The ids of objects that the user approved as they were. They have no score."""
    flag: str = ""
    """Why the method doubts this plane's measurements, if it does."""
    details: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Whatever else the method found that its results need, as JSON holds it."""
    checksum: str = ""
    """In an analysis, that of the pixels on which they were found."""

    @classmethod
    def whole_field(cls, labels: np.ndarray) -> "PlaneLabels":
        return cls(Runs.encode(labels), Runs.full(labels.shape, np.True_))

    @property
    def nbytes(self) -> int:
        return self.labels.nbytes + self.field.nbytes + 100 * len(self.scores)


class Method(Protocol):
    """An image with all that decides its labels. It never changes: new settings make a new one."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the labels: YX or ZYX."""

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def instances(self) -> bool:
        """Whether each id is one object (a nucleus) rather than a class (a cell layer)."""

    def segment(self, z: int) -> PlaneLabels:
        """Compute plane `z`, which is 0 for a YX image. Called from several threads."""


class StorableMethod(Method, Protocol):
    """A method that a saved analysis can hold."""

    kind: ClassVar[str]
    """The name of its job."""

    @property
    def image(self) -> Image: ...

    @property
    def settings(self) -> Parameters: ...

    @property
    def model(self) -> Model | None:
        """The user's own, if there is one."""

    @property
    def model_in_use(self) -> Model:
        """Stored even if it is the shipped one, which a later release may replace."""

    @property
    def guided(self) -> bool:
        """Whether its settings hold work of the user's on single planes."""

    def with_model(self, model: Any) -> Self:
        """`model` is of this method's job."""

    def with_image(self, image: Image) -> Self:
        """The same choices on these pixels. It remembers nothing that was computed."""

    def train(self, store: "LabelStore[Self]", progress: Progress) -> Training[Model]:
        """A model that has learned from the corrections in a snapshot of this method's store."""

    def stored_settings(self) -> dict[str, Any]:
        """All that decides the labels besides the image and the model, as JSON holds it."""

    @classmethod
    def from_stored(cls, image: Image, settings: Mapping[str, Any], model: Any) -> Self:
        """From `stored_settings`, and a model of its job or None for the shipped one."""
