"""All that a nuclei method has learned."""

import dataclasses
import functools
from collections.abc import Mapping
from importlib import resources
from typing import ClassVar, Self

import numpy as np

from ..errors import NucsegError
from ..models.network import session
from .settings import WORKING_DIAMETER, NucleiSettings
from .steps.ann import HIDDEN_UNITS, ObjectFilter
from .steps.features import FEATURES
from .steps.stimulus import check_outline_network, network_input
from .steps.tissue_map import check_tissue_network


@functools.cache
def shipped_network(name: str) -> bytes:
    """The "scout" or "tissue" network that comes with the package."""
    return (resources.files(__package__) / "weights" / f"{name}.onnx").read_bytes()


@dataclasses.dataclass(frozen=True, eq=False)
class NucleiModel:
    """The object filter of one method and, for the adaptive one, the network of its stimulus.

    `train_nuclei` and `load_model` give one, `save_model` writes it, and `segment_nuclei` takes it.

    Examples
    --------
    >>> shipped_model("paper").method
    'paper'
    """

    kind: ClassVar[str] = "nuclei"

    method: str
    object_filter: ObjectFilter = dataclasses.field(repr=False)
    network: bytes = dataclasses.field(default=b"", repr=False)
    """In ONNX format."""
    outline_odds: float = 1.0
    """Sets how wide outlines are drawn, to match the areas of the training labels."""
    diameter: float = WORKING_DIAMETER
    """The size of nucleus that the network is made for, in pixels."""
    tissue_network: bytes = dataclasses.field(
        default_factory=lambda: shipped_network("tissue"), repr=False
    )

    @property
    def magnification(self) -> float:
        """How much finer than the working grid the network's own is."""
        return self.diameter / WORKING_DIAMETER

    @property
    def channels(self) -> int:
        """How many of the `network_inputs` the network reads."""
        return network_input(self.network)[1]

    def maps(self, inputs: np.ndarray) -> np.ndarray:
        """The core and outline maps, 2YX, of a window's `network_inputs`."""
        name, _ = network_input(self.network)
        return session(self.network).run(None, {name: inputs[None]})[0][0]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return dataclasses.asdict(self.object_filter) | {
            "method": np.array(self.method),
            "features": np.array(FEATURES[self.method]),
            "network": np.frombuffer(self.network, np.uint8),
            "outline_odds": np.array(self.outline_odds),
            "diameter": np.array(self.diameter),
            "tissue_network": np.frombuffer(self.tissue_network, np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        method, features = str(arrays["method"]), tuple(arrays["features"].tolist())
        if features != FEATURES.get(method):
            raise NucsegError(
                f"The model was made for other features ({', '.join(map(str, features))}) than "
                "this version measures. Train it again."
            )
        shapes = {
            "low": (len(features),),
            "high": (len(features),),
            "hidden_weights": (len(features), HIDDEN_UNITS),
            "hidden_bias": (HIDDEN_UNITS,),
            "output_weights": (HIDDEN_UNITS,),
            "output_bias": (1,),
        }
        weights = {name: arrays[name].astype(float) for name in shapes}
        odds = float(arrays["outline_odds"])
        # Version 1 had neither its own diameter nor a tissue map.
        diameter = float(arrays.get("diameter", WORKING_DIAMETER))
        tissue = arrays["tissue_network"].tobytes() if "tissue_network" in arrays else None
        if not (0 < odds < np.inf and 5 <= diameter <= 32) or any(
            array.shape != shapes[name] or not np.isfinite(array).all()
            for name, array in weights.items()
        ):
            raise NucsegError("The model's weights are damaged.")
        network = arrays["network"].tobytes()
        if method == "adaptive":
            check_outline_network(network)
        if tissue is not None:
            check_tissue_network(tissue)
        parts = network, odds, diameter, tissue or shipped_network("tissue")
        return cls(method, ObjectFilter(**weights), *parts)


@functools.cache
def shipped_model(name: str) -> NucleiModel:
    """The "general", "reflectance" or "paper" model that comes with the package."""
    with (resources.files(__package__) / "weights" / f"{name}.npz").open("rb") as file:
        return NucleiModel.from_arrays(np.load(file))


def model_for(settings: NucleiSettings, model: NucleiModel | None) -> NucleiModel:
    """`model`, checked against the method; or else the shipped one for these complete settings."""
    check_model(settings, model)
    adaptive = "reflectance" if settings.reflectance else "general"
    return model or shipped_model("paper" if settings.method == "paper" else adaptive)


def check_model(settings: NucleiSettings, model: object) -> None:
    if model is None:
        return
    if not isinstance(model, NucleiModel):
        raise NucsegError(f"model must be a nuclei model from load_model, not {model!r}.")
    if model.method != settings.method:
        raise NucsegError(
            f"The model was trained for the {model.method} method, not the {settings.method} one. "
            "Change the method or the model."
        )
