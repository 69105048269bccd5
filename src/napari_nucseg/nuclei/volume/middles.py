"""From the 3-D network's maps to candidates: each voxel goes to the middle that it points at.

So nuclei part where they touch, also one above the other, with no seam in the image. And nothing
here looks further than a nucleus is long, which lets a stack be worked in blocks.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..steps.ann import ObjectFilter
from .inputs import CORE
from .maps import CHANCES, MIDDLE, WAY, WAY_STEP, ZERO

REACH = 11
"""No voxel goes to a middle that is more levels away."""
_FEWEST_VOTES = 0.05
_FURTHEST_MISS = 4
"""A voxel goes to no middle that is further from where it points, in voxels."""
_FAINT = ZERO - 24
"""Voxels are given out down to this logit, so that an outline can be cut between two levels."""
_SPLINTER = 0.3
"""A candidate with a lower score gives its voxels to any better one that they point near."""


class Candidates(NamedTuple):
    owners: np.ndarray
    """For each voxel its candidate, numbered from 1."""
    middles: np.ndarray
    """The level, row and column of each."""
    features: np.ndarray


def find_candidates(inputs: np.ndarray, maps: np.ndarray, spacing: float) -> Candidates:
    """`spacing` is that of the levels, in nucleus diameters."""
    votes = _votes(maps)
    ndimage.gaussian_filter(votes, 0.6, output=votes, radius=1)
    middles = _peaks(votes)
    peak_votes = votes[*middles.T]
    del votes
    owners = np.zeros(maps[:, 0].shape, np.int32)
    _give_out(maps, middles, np.ones(len(middles), bool), owners)
    sums = _sums(inputs, maps, middles, owners).T + 1e-3
    volume, inside, miss, faces, touching, on_edge, light, noise, core, around = sums
    nearness = CHANCES[maps[middles[:, 0], MIDDLE, middles[:, 1], middles[:, 2]]]
    contrast = (light / volume - around / (faces - touching - on_edge + 0.01)).clip(1, 255)
    size = np.log1p(volume)
    features = [
        nearness,
        core / volume,
        np.log(contrast),
        np.log(contrast / (noise / volume + 1)),
        np.log1p(faces) - 2 / 3 * size,
        size - _usual(size, middles, nearness > 0.7),
        np.log(peak_votes),
        np.log1p(volume * spacing),
        np.log(peak_votes / (volume + 1)),
        inside / volume,
        miss / volume,
        touching / faces,
        on_edge / faces,
        np.full(len(middles), spacing),
    ]
    return Candidates(owners, middles, np.column_stack(features))


def _usual(values: np.ndarray, middles: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """For each candidate, the median value of the sure ones nearest to it."""
    if not sure.any():
        return values
    _, nearest = KDTree(middles[sure]).query(middles, range(1, min(sure.sum(), 9) + 1))
    return np.median(values[sure][nearest], axis=1)


def judged(maps: np.ndarray, candidates: Candidates, object_filter: ObjectFilter) -> np.ndarray:
    """The candidates' scores. Splinters go back to their nuclei, in `candidates.owners`."""
    scores = object_filter(candidates.features)
    _give_out(maps, candidates.middles, scores >= _SPLINTER, candidates.owners)
    return scores


@numba.njit(nogil=True, cache=True, fastmath=True)
def plane_between(
    maps: np.ndarray, owners: np.ndarray, level: float, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of a plane at a fractional level, its candidate's number and its logit."""
    near = int(level + 0.5)
    far = min(max(near + (1 if level > near else -1), 0), len(maps) - 1)
    share, (height, width) = np.float32(abs(level - near)), owners.shape[1:]
    labels = np.zeros((2 * height, 2 * width), np.int32)
    logits = np.empty(labels.shape, np.float32)
    for y in range(2 * height):
        for x in range(2 * width):
            pixel, v, u = 2 * (y % 2) + x % 2, y // 2, x // 2
            logit = (1 - share) * maps[near, pixel, v, u] + share * maps[far, pixel, v, u] - ZERO
            logits[y, x] = logit
            if logit >= 0:
                labels[y, x] = numbers[owners[near, v, u] or owners[far, v, u]]
    return labels, logits


@numba.njit(nogil=True, cache=True, fastmath=True)
def _pointed_at(maps: np.ndarray, z: int, y: int, x: int) -> tuple[float, float, float]:
    levels, _, height, width = maps.shape
    return (
        min(max(z + (maps[z, WAY, y, x] - float(ZERO)) * WAY_STEP, 0.0), levels - 1.0),
        min(max(y + (maps[z, WAY + 1, y, x] - float(ZERO)) * WAY_STEP, 0.0), height - 1.0),
        min(max(x + (maps[z, WAY + 2, y, x] - float(ZERO)) * WAY_STEP, 0.0), width - 1.0),
    )


@numba.njit(nogil=True, cache=True)
def _most_inside(maps: np.ndarray, z: int, y: int, x: int) -> int:
    return max(maps[z, 0, y, x], maps[z, 1, y, x], maps[z, 2, y, x], maps[z, 3, y, x])


@numba.njit(nogil=True, cache=True, fastmath=True)
def _votes(maps: np.ndarray) -> np.ndarray:
    """Each voxel's nearness to a middle, moved to where it points and shared among eight voxels."""
    levels, _, height, width = maps.shape
    votes = np.zeros((levels + 1, height + 1, width + 1), np.float32)
    for z, y, x in np.ndindex(levels, height, width):
        weight = CHANCES[maps[z, MIDDLE, y, x]]
        if weight > 0.03:
            w, v, u = _pointed_at(maps, z, y, x)
            k, j, i = int(w), int(v), int(u)
            for c, b, a in np.ndindex(2, 2, 2):
                share = abs((1 - c - w + k) * (1 - b - v + j) * (1 - a - u + i))
                votes[k + c, j + b, i + a] += weight * share
    return votes[:-1, :-1, :-1]


@numba.njit(nogil=True, cache=True)
def _peaks(votes: np.ndarray) -> np.ndarray:
    """The voxels that have more votes than their 26 neighbours. Of equals, the first."""
    levels, height, width = votes.shape
    found = []
    for z, y, x in np.ndindex(levels, height, width):
        mine = votes[z, y, x]
        if mine < _FEWEST_VOTES:
            continue
        for c, b, a in np.ndindex(3, 3, 3):
            w, v, u = z + c - 1, y + b - 1, x + a - 1
            if not (0 <= w < levels and 0 <= v < height and 0 <= u < width):
                continue
            if votes[w, v, u] > mine or (votes[w, v, u] == mine and (w, v, u) < (z, y, x)):
                break
        else:
            found.extend([z, y, x])
    return np.array(found, np.int64).reshape(-1, 3)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _give_out(
    maps: np.ndarray, middles: np.ndarray, chosen: np.ndarray, owners: np.ndarray
) -> None:
    """Give each voxel to the chosen middle nearest to where it points, if there is one near."""
    levels, height, width = owners.shape
    nearest, squares = np.zeros_like(owners), np.full(owners.shape, _FURTHEST_MISS**2 + 1, np.uint8)
    far = _FURTHEST_MISS
    for index in np.flatnonzero(chosen):
        z, y, x = middles[index]
        for w in range(max(z - far, 0), min(z + far + 1, levels)):
            for v in range(max(y - far, 0), min(y + far + 1, height)):
                for u in range(max(x - far, 0), min(x + far + 1, width)):
                    square = (w - z) ** 2 + (v - y) ** 2 + (u - x) ** 2
                    if square < squares[w, v, u]:
                        squares[w, v, u], nearest[w, v, u] = square, index + 1
    for z, y, x in np.ndindex(levels, height, width):
        if _most_inside(maps, z, y, x) >= _FAINT:
            down, along, across = _pointed_at(maps, z, y, x)
            owner = nearest[int(down + 0.5), int(along + 0.5), int(across + 0.5)]
            if owner and abs(middles[owner - 1, 0] - z) <= REACH:
                owners[z, y, x] = owner


@numba.njit(nogil=True, cache=True, fastmath=True)
def _sums(
    inputs: np.ndarray, maps: np.ndarray, middles: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Over each candidate's voxels: 1, the chance of being inside, and how far it points amiss.
    Then its faces: all, those against another candidate, and those on the edge of the block.
    Then over its voxels the light, the noise and the planes' core map; and the light at its free
    faces."""
    levels, height, width = owners.shape
    sums = np.zeros((len(middles), 10))
    for z, y, x in np.ndindex(levels, height, width):
        owner = owners[z, y, x]
        if not owner or _most_inside(maps, z, y, x) < ZERO:
            continue
        i = owner - 1
        down, along, across = _pointed_at(maps, z, y, x)
        down, along, across = down - middles[i, 0], along - middles[i, 1], across - middles[i, 2]
        sums[i, 0] += 1
        sums[i, 1] += CHANCES[_most_inside(maps, z, y, x)]
        sums[i, 2] += np.sqrt(down**2 + along**2 + across**2)
        sums[i, 6] += inputs[z, 0, y, x] / 2 + inputs[z, 3, y, x] / 2
        sums[i, 7] += abs(np.float32(inputs[z, 0, y, x]) - inputs[z, 1, y, x])
        sums[i, 8] += inputs[z, CORE, y, x]
        for c, b, a in ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)):
            w, v, u = z + c, y + b, x + a
            if not (0 <= w < levels and 0 <= v < height and 0 <= u < width):
                sums[i, 3] += 1
                sums[i, 5] += 1
            elif _most_inside(maps, w, v, u) < ZERO:
                sums[i, 3] += 1
                sums[i, 9] += inputs[w, 0, v, u] / 2 + inputs[w, 3, v, u] / 2
            elif owners[w, v, u] != owner:
                sums[i, 3] += 1
                sums[i, 4] += 1
    return sums
