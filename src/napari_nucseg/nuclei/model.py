"""All that a nuclei method has learned."""

import dataclasses
import functools
from collections.abc import Mapping
from importlib import resources
from typing import ClassVar, Self

import numpy as np

from ..errors import NucsegError
from ..models.network import session, with_outputs
from .settings import WORKING_DIAMETER, NucleiSettings
from .steps.adapter import INNER_LAYERS, Adapter, Layers, adapter_layers
from .steps.ann import HIDDEN_UNITS, ObjectFilter
from .steps.features import FEATURES
from .steps.network_inputs import BLOCK
from .steps.stimulus import check_outline_network, network_input
from .steps.tissue_map import check_tissue_network
from .volume.model import VolumeModel, shipped_volume_model

DIAMETERS = (5, 32)
"""The least and greatest `NucleiModel.diameter`."""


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
    adapter: Adapter | None = dataclasses.field(default=None, repr=False)
    """A correction to the network's maps, learned from a user's labels."""
    volume: VolumeModel = dataclasses.field(default_factory=shipped_volume_model, repr=False)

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
        if self.adapter is None:
            return self._run(self.network, inputs)[0][0]
        maps, layers = self.network_layers(inputs)
        return (maps + self.adapter(layers)).clip(0, 1)

    def network_layers(self, inputs: np.ndarray) -> tuple[np.ndarray, Layers]:
        """The network's own maps, and what an adapter reads to correct them."""
        maps, *inner = self._run(with_outputs(self.network, INNER_LAYERS), inputs)
        scaled = zip(inner[:2], inner[2:], strict=True)
        layers = [np.moveaxis(levels[0], 2, 0).copy() * scale for levels, scale in scaled]
        return maps[0], adapter_layers(inputs, maps[0], layers)

    def _run(self, network: bytes, inputs: np.ndarray) -> list[np.ndarray]:
        name, _ = network_input(self.network)
        return session(network).run(None, {name: inputs[None]})

    def to_arrays(self) -> dict[str, np.ndarray]:
        weights = dataclasses.asdict(self.object_filter) | self.volume.to_arrays()
        if self.adapter:
            weights |= {f"adapter_{k}": v for k, v in dataclasses.asdict(self.adapter).items()}
        return {name: array for name, array in weights.items() if array is not None} | {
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
        if "direct_weights" in arrays:
            shapes["direct_weights"] = (len(features),)
        weights = {name: arrays[name].astype(float) for name in shapes}
        odds = float(arrays["outline_odds"])
        # Version 1 had no diameter of its own. It and the shipped files have no tissue map.
        diameter = float(arrays.get("diameter", WORKING_DIAMETER))
        tissue = arrays["tissue_network"].tobytes() if "tissue_network" in arrays else None
        if not (0 < odds < np.inf and DIAMETERS[0] <= diameter <= DIAMETERS[1]) or any(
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
        model = cls(method, ObjectFilter(**weights), *parts, volume=VolumeModel.from_arrays(arrays))
        return model._with_stored_adapter(arrays) if "adapter_hidden_bias" in arrays else model

    def _with_stored_adapter(self, arrays: Mapping[str, np.ndarray]) -> Self:
        names = (f"adapter_{field.name}" for field in dataclasses.fields(Adapter))
        adapter = Adapter(*(arrays[name].astype(np.float32) for name in names))
        _, layers = self.network_layers(np.zeros((self.channels, BLOCK, BLOCK), np.float32))
        if not adapter.suits(layers):
            raise NucsegError("The model's weights are damaged.")
        return dataclasses.replace(self, adapter=adapter)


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
