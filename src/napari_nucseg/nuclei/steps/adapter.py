"""What users teach: a small MLP that reads the network's inner layers, and corrects its maps.

It works on cells of 2×2 pixels. scikit-learn fits it; NumPy runs it.
"""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np

from .intensity import shrunk

INNER_LAYERS = ("inner_last", "inner_wider", "inner_last_scale", "inner_wider_scale")
"""The network's last features and some earlier ones, YXC in 8 bits, and their scales."""
HIDDEN_UNITS = 32
OUTPUTS = 8
"""For each of two maps, the four pixels of a cell."""

Layers = Sequence[np.ndarray]
"""Each is CYX, with a value for every cell or for every 2×2 cells. The first has every cell."""


def adapter_layers(inputs: np.ndarray, maps: np.ndarray, inner: Layers) -> list[np.ndarray]:
    """All that an adapter reads: the `narrow_features`, then the picture and its context."""
    coarse = _coarse(inputs)
    # The network of release 0.1.0 has no such layers.
    last, wider = inner if len(inner) == 2 else (coarse[:0], coarse[:0])
    if last.shape[1:] != coarse.shape[1:]:
        # Left in blocks, they would give the corrected maps steps, and each step a seed.
        last = np.array([cv2.resize(channel, coarse.shape[:0:-1]) for channel in last])
    own = [to_cells(maps), _blurred(_coarse(maps)), last]
    return [*own, to_cells(inputs[:1]), np.vstack([coarse, _blurred(coarse)]), wider]


def narrow_features(layers: Layers) -> int:
    """How many of the first features are the network's conclusions, and not the picture itself.

    What is learned from these holds on other kinds of image too. The rest can show what the network
    is blind to.
    """
    return sum(map(len, layers[:-3]))


def _coarse(channels: np.ndarray) -> np.ndarray:
    return np.array([shrunk(channel, 2, 2) for channel in channels])


def _blurred(channels: np.ndarray) -> np.ndarray:
    return np.array([cv2.GaussianBlur(c, (0, 0), sigma) for sigma in (1, 3) for c in channels])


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
            if weights.any():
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
    def fit(cls, features: np.ndarray, changes: np.ndarray, reads: int, seed: int) -> Self:
        """To rows of `features_at`, and the changes to the maps that are wanted at those cells.

        It `reads` so many of the first features.
        """
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        features, unread = features[:, :reads], features.shape[1] - reads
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
        padded = np.pad(hidden, [(0, unread), (0, 0)])
        arrays = padded, biases[0] - mean @ hidden, output / gain, biases[1] / gain
        # The penalty drives unused weights to denormal numbers, which are slow to multiply.
        return cls(*(np.where(np.abs(a) > 1e-7, a, 0).astype(np.float32) for a in arrays))
