"""Perimeters and surfaces by Crofton's formula: from how often lines leave an object.

Adding up the edges of pixels makes a disc's outline 27% too long and a ball's surface 50% too
large, and a mesh still follows the terraces between distant planes. Crossings do neither.
"""

from itertools import product

import numba
import numpy as np
from scipy.spatial import SphericalVoronoi


def perimeters(runs: np.ndarray, count: int, height: float, width: float) -> np.ndarray:
    """From the `row_runs` of objects numbered from 1, and a pixel's size."""
    steps = _steps(np.array([height, width]))
    vectors = steps * [height, width]
    angles = np.arctan2(*vectors.T) % np.pi
    order = np.argsort(angles)
    gaps = np.diff(angles[order], append=angles[order[0]] + np.pi)
    weights = ((gaps + np.roll(gaps, 1)) / 2)[np.argsort(order)]
    exits = _exits(runs[:, :1], runs[:, 1:], count, steps)
    return exits @ (weights * height * width / np.hypot(*vectors.T))


def surfaces(runs: np.ndarray, voxels: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    """From rows of (z, y, start, stop, object) in reading order, with objects numbered from 1.

    `voxels` has each object's depth, height and width of a voxel, since planes may be uneven.
    """
    usual = np.median(voxels, axis=0)
    steps = _steps(usual)
    directions = steps * usual / np.linalg.norm(steps * usual, axis=1, keepdims=True)
    weights = SphericalVoronoi(np.vstack([directions, -directions])).calculate_areas()
    lengths = np.linalg.norm(steps * voxels[:, None], axis=2)
    shadows = _exits(runs[:, :2], runs[:, 2:], len(voxels), steps) / lengths
    # A long step leaps over the short chords near the rim. This share is what a ball would lose.
    diameters = np.cbrt(6 / np.pi * volumes)[:, None]
    shadows /= 1 - np.minimum(lengths / diameters, 1) ** 2 / 3
    return shadows @ weights[: len(steps)] * voxels.prod(axis=1) * 2 / np.pi


def _steps(pixel: np.ndarray) -> np.ndarray:
    """Whole steps along the axes and near the true diagonals: 4 directions in 2-D, 13 in 3-D."""
    signs = np.array(list(product((0, 1, -1), repeat=len(pixel))))
    steps = []
    for sign in signs[[tuple(sign) > tuple(-sign) for sign in signs]]:
        steps.append(sign * np.rint(pixel[sign != 0].max() / pixel).astype(int))
    return np.array(steps)


def _exits(rows: np.ndarray, runs: np.ndarray, count: int, steps: np.ndarray) -> np.ndarray:
    """For each object and step, how many of its pixels have no other of its pixels a step on."""
    order = np.argsort(runs[:, 2], kind="stable")
    start, stop, owner = runs[order].T.astype(np.int64)
    # All on one line, with so much room between rows and planes that no step reaches the next.
    room = np.abs(steps).max(axis=0) + np.append(rows.max(axis=0, initial=0), stop.max(initial=0))
    strides = np.append(np.cumprod(room[:0:-1] + 1)[::-1], 1)
    base = rows[order] @ strides[:-1]
    firsts = np.searchsorted(owner, np.arange(1, count + 2))
    return _unshared(base + start, base + stop, firsts, steps @ strides)


@numba.njit(nogil=True, cache=True)
def _unshared(
    starts: np.ndarray, stops: np.ndarray, firsts: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    result = np.zeros((len(firsts) - 1, len(shifts)))
    for i in range(len(firsts) - 1):
        end = firsts[i + 1]
        size = (stops[firsts[i] : end] - starts[firsts[i] : end]).sum()
        for k, shift in enumerate(shifts):
            a, b, shared = firsts[i], firsts[i], 0
            while a < end and b < end:
                shared += max(
                    min(stops[a] + shift, stops[b]) - max(starts[a] + shift, starts[b]), 0
                )
                if stops[a] + shift < stops[b]:
                    a += 1
                else:
                    b += 1
            result[i, k] = size - shared
    return result
