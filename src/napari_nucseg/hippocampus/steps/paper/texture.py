"""Stage 4, first half: the paper's 11 texture features in each of 5 windows."""

import numba
import numpy as np

from ..section import stretched

WINDOWS = (6, 18, 30, 42, 60)
"""On the working grid: the paper's 30, 90, 150, 210 and 300 pixels."""
FEATURES = (
    "mean",
    "standard deviation",
    "skewness",
    "kurtosis",
    "entropy",
    "coefficient of variation",
    "energy",
    "co-occurrence contrast",
    "co-occurrence correlation",
    "co-occurrence energy",
    "co-occurrence homogeneity",
)
FEATURE_COUNT = len(WINDOWS) * len(FEATURES)
LEVELS = 32


def grey_levels(grey: np.ndarray) -> np.ndarray:
    """A region's own range of intensity, in `LEVELS` steps."""
    return np.minimum(stretched(grey) * LEVELS, LEVELS - 1).astype(np.uint8)


def texture_features(levels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The features round (N, 2) pixels of `grey_levels`, as (N, 55), window by window.

    A window is cut off at the image's frame.
    """
    counts, pairs = _histograms(levels, np.asarray(points, np.int64), np.array(WINDOWS))
    level = np.arange(LEVELS) + 0.5
    shares = counts / counts.sum(axis=-1, keepdims=True)
    mean = shares @ level
    variance, third, fourth = ((shares * (level - mean[..., None]) ** n).sum(-1) for n in (2, 3, 4))
    spread = np.sqrt(variance) + 1e-6
    entropy = -(shares * np.log2(shares + 1e-12)).sum(axis=-1)

    pairs = pairs.reshape(*mean.shape, LEVELS**2)
    pairs /= np.maximum(pairs.sum(axis=-1, keepdims=True), 1)
    i, j = np.indices((LEVELS, LEVELS)).reshape(2, -1)
    weights = np.array([i, j, i * i, j * j, i * j, 1 / (1 + abs(i - j))], np.float32)
    mean_i, mean_j, ii, jj, ij, homogeneity = np.moveaxis(pairs @ weights.T, -1, 0)
    variances = np.maximum((ii - mean_i**2) * (jj - mean_j**2), 1e-4)
    features = (
        *(mean, spread, third / spread**3, fourth / spread**4, entropy, spread / mean),
        (shares**2).sum(axis=-1),
        ii + jj - 2 * ij,
        (ij - mean_i * mean_j) / np.sqrt(variances),
        np.einsum("...k,...k", pairs, pairs),
        homogeneity,
    )
    return np.stack(features, axis=-1).reshape(len(points), FEATURE_COUNT).astype(np.float32)


@numba.njit(nogil=True, cache=True)
def _histograms(
    levels: np.ndarray, points: np.ndarray, windows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the levels in each window, and of the pairs of levels at offset (1, 1)."""
    counts = np.zeros((len(points), len(windows), LEVELS))
    pairs = np.zeros((len(points), len(windows), LEVELS, LEVELS), np.float32)
    for i, j in np.ndindex(counts.shape[:2]):
        y, x, half = points[i, 0], points[i, 1], windows[j] // 2
        window = levels[max(0, y - half) : y + half, max(0, x - half) : x + half]
        for row, column in np.ndindex(window.shape):
            counts[i, j, window[row, column]] += 1
            if row and column:
                pairs[i, j, window[row - 1, column - 1], window[row, column]] += 1
    return counts, pairs
