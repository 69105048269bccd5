"""What has been learned about nuclei in 3-D."""

import dataclasses
import functools
from collections.abc import Mapping
from importlib import resources
from typing import Self

import numpy as np

from ...errors import NucsegError
from ...models.network import check_network
from ..steps.ann import ObjectFilter

PREFIX = "volume_"
"""Of the names of its arrays in a model file."""
CHANNELS = 8
"""The network has as many inputs as outputs."""


@dataclasses.dataclass(frozen=True, eq=False)
class VolumeModel:
    network: bytes
    """In ONNX format."""
    object_filter: ObjectFilter

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = vars(self.object_filter) | {"network": np.frombuffer(self.network, np.uint8)}
        return {PREFIX + name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Those of a model file. One that has none, as in version 1, gets the shipped ones."""
        shipped = _shipped_arrays()
        if (direct := f"{PREFIX}direct_weights") in arrays:  # From a user's training.
            shipped = shipped | {direct: shipped[f"{PREFIX}low"]}
        own = {name: arrays.get(name, array) for name, array in shipped.items()}
        network = own.pop(f"{PREFIX}network").tobytes()
        if any(a.shape != shipped[n].shape or not np.isfinite(a).all() for n, a in own.items()):
            raise NucsegError("The model's weights are damaged.")
        if network != shipped[f"{PREFIX}network"].tobytes():
            check_network(network, {"picture": (5, CHANNELS, 8, 12)}, (5, CHANNELS, 8, 12))
        weights = {name.removeprefix(PREFIX): array.astype(float) for name, array in own.items()}
        return cls(network, ObjectFilter(**weights))


@functools.cache
def shipped_volume_model() -> VolumeModel:
    return VolumeModel.from_arrays({})


@functools.cache
def _shipped_arrays() -> dict[str, np.ndarray]:
    with (resources.files("napari_nucseg.nuclei") / "weights" / "volume.npz").open("rb") as file:
        return dict(np.load(file))
