"""What users teach: a small MLP that reads the network's inner layers, and corrects its maps.

It works on cells of 2×2 pixels, as the network's last layer does. scikit-learn fits it; NumPy runs
it.
"""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np

from .intensity import shrunk

INNER_LAYERS = tuple(f"/{n}/{n}.2/Relu_output_0_DequantizeLinear_Output" for n in ("mix2", "mix4"))
"""The last features at a half and a quarter of the resolution, as the export names them."""
HIDDEN_UNITS = 32
OUTPUTS = 8
"""For each of two maps, the four pixels of a cell."""

Layers = Sequence[np.ndarray]
"""Each is CYX, with a value for every cell or for every 2×2 cells. The first has every cell."""


def adapter_layers(inputs: np.ndarray, maps: np.ndarray, inner: Layers) -> list[np.ndarray]:
    """All that an adapter reads. The picture is there for what the network ignores."""
    coarse = [shrunk(channel, 2, 2) for channel in (*inputs, *maps)]
    blurred = [cv2.GaussianBlur(channel, (0, 0), sigma) for sigma in (1, 3) for channel in coarse]
    return [to_cells(maps), to_cells(inputs[:1]), np.array(coarse + blurred), *inner]


def features_at(layers: Layers, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A row of features for each of these cells."""
    steps = (layers[0].shape[1] // layer.shape[1] for layer in layers)
    parts = [
        each[:, rows // step, columns // step] for each, step in zip(layers, steps, strict=True)
    ]
    return np.vstack(parts, dtype=np.float32).T


def to_cells(maps: np.ndarray) -> np.ndarray:
    """CYX at half the resolution, with the four pixels of each cell as channels."""
    count, height, width = maps.shape
    cells = maps.reshape(count, height // 2, 2, width // 2, 2).transpose(0, 2, 4, 1, 3)
    return cells.reshape(4 * count, height // 2, width // 2)


@dataclasses.dataclass(frozen=True, eq=False)
class Adapter:
    """One layer of rectified units."""

    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def __call__(self, layers: Layers) -> np.ndarray:
        """What to add to the two maps, 2YX."""
        _, height, width = layers[0].shape
        hidden = np.tile(self.hidden_bias[:, None, None], (1, height, width))
        ends = np.cumsum([len(layer) for layer in layers])
        for layer, weights in zip(layers, np.split(self.hidden_weights, ends[:-1]), strict=True):
            step, part = height // layer.shape[1], np.tensordot(weights, layer, (0, 0))
            hidden += part if step == 1 else part.repeat(step, 2).repeat(step, 1)
        cells = np.tensordot(self.output_weights, np.maximum(hidden, 0, out=hidden), (0, 0))
        cells += self.output_bias[:, None, None]
        pixels = cells.reshape(2, 2, 2, height, width).transpose(0, 3, 1, 4, 2)
        return pixels.reshape(2, 2 * height, 2 * width)

    def suits(self, layers: Layers) -> bool:
        """Whether its weights are whole, and for these layers."""
        arrays = dataclasses.astuple(self)
        units, features = self.hidden_bias.size, sum(map(len, layers))
        shapes = [(features, units), (units,), (units, OUTPUTS), (OUTPUTS,)]
        return (
            [array.shape for array in arrays] == shapes
            and units <= 8 * HIDDEN_UNITS
            and all(np.abs(array).max(initial=0) < 1e6 for array in arrays)
        )

    @classmethod
    def fit(cls, features: np.ndarray, changes: np.ndarray, seed: int) -> Self:
        """To rows of `features_at`, and the changes to the maps that are wanted at those cells."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        mean, spread = features.mean(axis=0), features.std(axis=0) + 0.05
        # Changes of about 1 suit the size of the first weights.
        scaled, gain = (features - mean) / spread, 4
        network = MLPRegressor(hidden_layer_sizes=(HIDDEN_UNITS,), alpha=0.7, batch_size=256)
        network.set_params(warm_start=True, random_state=seed)
        for rate, epochs in ((3e-3, 3), (4e-4, 2)):
            network.set_params(learning_rate_init=rate, max_iter=epochs)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                network.fit(scaled, gain * changes)
        (hidden, output), biases = network.coefs_, network.intercepts_
        hidden = hidden / spread[:, None]
        arrays = hidden, biases[0] - mean @ hidden, output / gain, biases[1] / gain
        # The penalty drives unused weights to denormal numbers, which are slow to multiply.
        return cls(*(np.where(np.abs(a) > 1e-7, a, 0).astype(np.float32) for a in arrays))
