"""What the method has learned."""

import dataclasses
import functools
from collections.abc import Mapping
from importlib.resources import files
from typing import ClassVar, Self

import numpy as np

from ..errors import NucsegError
from ..models.network import check_network
from .steps.adaptive import finder, outliner
from .steps.adaptive.correction import Correction
from .steps.adaptive.recognition import Networks
from .steps.paper.forest import Forest
from .steps.paper.texture import FEATURE_COUNT

_WEIGHTS = files(__package__) / "weights"


@functools.cache
def shipped_networks() -> Networks:
    return Networks(*((_WEIGHTS / f"{name}.onnx").read_bytes() for name in ("finder", "outliner")))


@dataclasses.dataclass(frozen=True, eq=False)
class HippocampusModel:
    """The default method's networks, and the paper's forest with the samples that it grew from.

    `train_hippocampus` and `load_model` give one.

    Attributes
    ----------
    forest : Forest
        Tells the layers' texture from that of other tissue.
    features : (N, 55) float array
        The texture of each sample that the forest grew from.
    inside : (N,) bool array
        Whether each sample is hippocampus.
    networks : Networks or None
        One finds the layers, and one outlines them. A model of format 1 has none, and works as it
        did in release 0.1.0: in sagittal sections alone.
    correction : Correction or None
        What retraining has added to the networks' outlines.

    Examples
    --------
    >>> model = train_hippocampus([image], [labels]).model  # doctest: +SKIP
    >>> save_model(model, "hippocampus.npz")  # doctest: +SKIP
    """

    kind: ClassVar[str] = "hippocampus"

    forest: Forest
    features: np.ndarray
    inside: np.ndarray
    networks: Networks | None = dataclasses.field(default_factory=shipped_networks)
    correction: Correction | None = None

    def to_arrays(self) -> dict[str, np.ndarray]:
        forest = {f"forest_{name}": array for name, array in vars(self.forest).items()}
        pairs = vars(self.networks).items() if self.networks else []
        networks = {name: np.frombuffer(one, np.uint8) for name, one in pairs}
        learned = {"correction": self.correction.weights} if self.correction else {}
        return forest | {"features": self.features, "inside": self.inside} | networks | learned

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        try:
            forest = Forest(*(arrays[f"forest_{one.name}"] for one in dataclasses.fields(Forest)))
            features, inside = arrays["features"], arrays["inside"]
        except KeyError as error:
            raise NucsegError(f"The hippocampus model is incomplete: {error}.") from error
        kinds = features.dtype.kind + inside.dtype.kind
        fits = features.ndim == 2 and features.shape == (*inside.shape, FEATURE_COUNT)
        if kinds != "fb" or not fits or not np.isfinite(features).all():
            raise NucsegError("The model's training samples are damaged.")
        if "finder" not in arrays:
            return cls(forest, features, inside, networks=None)
        weights = arrays.get("correction")
        correction = None if weights is None else Correction(weights)
        return cls(forest, features, inside, _checked_networks(arrays), correction)


def _checked_networks(arrays: Mapping[str, np.ndarray]) -> Networks:
    networks = Networks(
        *(np.asarray(arrays.get(name, [])).tobytes() for name in ("finder", "outliner"))
    )
    plane, cells = (32, 64), (32 // finder.CELL, 64 // finder.CELL)
    picture: dict[str, tuple[int, ...]] = {"picture": (1, len(finder.REACHES), *plane)}
    check_network(networks.finder, picture, (1, 2, *plane), (1, finder.ANSWERS, *cells))
    picture = {"picture": (1, len(outliner.REACHES) + 2, *plane)}
    check_network(networks.outliner, picture, (1, 2, *plane))
    return networks


@functools.cache
def shipped_model() -> HippocampusModel:
    with (
        (_WEIGHTS / "forest.npz").open("rb") as file,
        np.load(file) as arrays,
    ):
        return dataclasses.replace(
            HippocampusModel.from_arrays(arrays), networks=shipped_networks()
        )


def model_or_shipped(model: object) -> HippocampusModel:
    """What a user passed as `model`, if it is one."""
    if not isinstance(model, HippocampusModel | None):
        raise NucsegError(f"model must be a hippocampus model from load_model, not {model!r}.")
    return model or shipped_model()
