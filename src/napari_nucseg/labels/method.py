"""What the label store needs from a segmentation method, and what it gets for a plane."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NamedTuple,
    Protocol,
    Self,
    TypeGuard,
    runtime_checkable,
)

import numpy as np

from ..image.image import Image
from ..measure import planes
from ..measure.settings import DepthSettings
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

Sections = dict[int, tuple[np.ndarray, np.ndarray]]
"""The rows and columns of an object, by plane."""


class Extent(NamedTuple):
    """Where an object lies along z."""

    first: int
    middle: int
    last: int
    volume: int
    """In voxels."""

    @property
    def planes(self) -> range:
        return range(self.first, self.last + 1)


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
    extents: Mapping[int, Extent] = dataclasses.field(default_factory=dict)
    """From a linked method, that of each of the objects that it found."""

    @classmethod
    def whole_field(cls, labels: np.ndarray) -> PlaneLabels:
        return cls(Runs.encode(labels), Runs.full(labels.shape, np.True_))

    @property
    def nbytes(self) -> int:
        described = 100 * len(self.scores) + 200 * len(self.extents)
        return self.labels.nbytes + self.field.nbytes + described

    @functools.cached_property
    def reach(self) -> range:
        """The planes on which these objects lie."""
        extents = self.extents.values()
        first, last = min(extents, default=None), max((e.last for e in extents), default=-1)
        return range(first.first if first else 0, last + 1)

    def emptied(self) -> PlaneLabels:
        """The same plane with no object."""
        nothing = Runs.full(self.labels.shape, self.labels.values.dtype.type(0))
        return dataclasses.replace(self, labels=nothing, scores={}, extents={})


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


class LinkedMethod(Method, Protocol):
    """A method whose objects span planes, and have one id on all of them.

    It works in blocks of planes. Each object belongs to one block, but may reach into the next.
    """

    @property
    def blocks(self) -> int: ...

    def blocks_on(self, z: int) -> range:
        """Those whose objects may reach plane `z`."""

    def block(self, index: int) -> object:
        """Compute a block, on any machine. `segment` does so itself, unless it has `receive`d."""

    def share(self, z: int, blocks: Sequence[object]) -> object:
        """The little that plane `z` needs of its blocks."""

    def receive(self, z: int, share: object) -> None:
        """Take what `share` gave elsewhere, for the next time that this plane is segmented."""

    def planes_read(self, z: int) -> range:
        """Those whose pixels bear on the labels of plane `z`."""

    def provisional(self, z: int) -> PlaneLabels | None:
        """Labels to look at until the plane's own are there, unless those come as quickly."""


@runtime_checkable
class Linkable(Protocol):
    def with_depth(self, depth: DepthSettings) -> Self:
        """The method that is linked, or is not, as these settings ask."""


def is_linked(method: Method) -> TypeGuard[LinkedMethod]:
    """A method that is says so in an attribute `linked`."""
    return getattr(method, "linked", False)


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

    def train(self, store: LabelStore[Self], progress: Progress) -> Training[Model]:
        """A model that has learned from the corrections in a snapshot of this method's store."""

    def stored_settings(self) -> dict[str, Any]:
        """All that decides the labels besides the image and the model, as JSON holds it."""

    @classmethod
    def from_stored(cls, image: Image, settings: Mapping[str, Any], model: Any) -> Self:
        """From `stored_settings`, and a model of its job or None for the shipped one."""


def is_slide_sized(shape: tuple[int, ...]) -> bool:
    """Whether it is that of one plane that is too large to hold."""
    return len(shape) == 2 and math.prod(shape) > planes.LARGEST_WHOLE
