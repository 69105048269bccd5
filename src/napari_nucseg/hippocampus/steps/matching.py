"""Stages 1 and 2 in any plane: the cut of the atlas whose layers best fit those that were seen.

Each cut is fitted from many poses by iterating closest points. Points are complex numbers x + iy,
in µm, so that a pose is q = a·p + b·conj(p) + t: `a` turns and scales, and `b` stretches.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numba
import numpy as np

from .cuts import DG, MIDLINE, PLANES, AtlasCut, atlas_cuts
from .lines import SG, SP, Line, points_of

_CELL, _CELLS = 75.0, 96
"""The closest point of a cut is looked up in a square of this many cells, of so many µm."""
_TURNS = 16
_FIRST_POINTS, _LAST_POINTS = 32, 160
_RIVALS = 10
_NEIGHBOURS = 20
"""In voxels: how far from a well-fitting cut the tilted ones are tried."""
_TEMPERATURE = 0.015
"""Cuts whose costs are this close count about alike for the level."""


@dataclasses.dataclass(frozen=True, eq=False)
class Seen:
    """Evenly spaced points on the layers of a section. Without the network, it has no hints."""

    points: np.ndarray
    """(N, 2), as (y, x) in µm."""
    layers: np.ndarray
    frame: np.ndarray
    """(2, 2): the least and the greatest (y, x) at which a layer could have been seen."""
    places: np.ndarray | None = None
    """(N, 3): hints at `AtlasCut.places`."""
    fields: np.ndarray | None = None
    """(N, 3): the probabilities of CA1, CA2 and CA3."""
    planes: np.ndarray | None = None
    """(3,): the probabilities of the planes."""

    @classmethod
    def of(cls, lines: Sequence[Line], frame: np.ndarray, **hints: np.ndarray) -> Self:
        layers = np.repeat([line.layer for line in lines], [len(line.points) for line in lines])
        return cls(points_of(lines), layers, frame, **hints)


@dataclasses.dataclass(frozen=True, eq=False)
class Match:
    """A cut laid over one hemisphere of a section."""

    cut: AtlasCut
    matrix: np.ndarray
    """Affine, from the cut's (y, x, 1) to that of the points that were seen."""
    side: int
    """The hemisphere of the cut: 1 for the right, -1 for the left."""
    own: np.ndarray
    """Which of the points that were seen are of this hemisphere."""
    number: float
    """The mean of the numbers of the cuts that fit about as well."""
    cost: float


class _Library(NamedTuple):
    points: np.ndarray
    subfields: np.ndarray
    places: np.ndarray
    counts: np.ndarray
    paired: np.ndarray
    corners: np.ndarray
    closest: np.ndarray


class _Target(NamedTuple):
    points: np.ndarray
    layers: np.ndarray
    places: np.ndarray
    fields: np.ndarray
    frame: np.ndarray


def match_atlas(seen: Seen, cuts: Sequence[AtlasCut]) -> list[Match]:
    """The best of `cuts` for each hemisphere that shows, the larger hemisphere first."""
    library = _library()
    doubts = np.zeros(3) if seen.planes is None else -0.06 * np.log(seen.planes + 0.02)
    everywhere = np.ones(len(seen.points), bool)

    def prior(cut: AtlasCut) -> float:
        rare = 0.04 * (cut.plane == "horizontal") + 0.0002 * cut.tilt**2
        return doubts[PLANES.index(cut.plane)] + rare

    def refined(near: AtlasCut, pose: np.ndarray, target: _Target) -> list[tuple]:
        fits = []
        for cut in cuts:
            if cut.plane == near.plane and abs(cut.number - near.number) <= _NEIGHBOURS:
                own = pose.copy()
                cost = _fit(library, cut.index, target, own, 12, np.inf)
                fits.append((cost + prior(cut), cut, own))
        return sorted(fits, key=lambda fit: fit[0])

    upright = [cut for cut in cuts if not cut.tilt]
    # Cuts next to each other are alike, and the refinement tries them all.
    upright, rough = upright[::2] if len(upright) > 10 else upright, []
    for mirrored in (False, True):
        target = _target(seen, everywhere, _FIRST_POINTS, mirrored)
        anchors = _anchors(target)
        for cut in upright:
            cost, pose = _search(library, cut.index, target, anchors)
            rough.append((cost + prior(cut), cut, pose, mirrored))
    targets = [_target(seen, everywhere, _LAST_POINTS, mirrored) for mirrored in (False, True)]
    rivals = sorted(rough, key=lambda fit: fit[0])[:_RIVALS]
    (_, cut, pose), mirrored = min(
        ((refined(cut, pose, targets[mirrored])[0], mirrored) for _, cut, pose, mirrored in rivals),
        key=lambda fit: fit[0][0],
    )

    across = np.linalg.inv(_matrix(pose, mirrored))[1] @ np.c_[seen.points, everywhere].T
    sides = np.where(cut.paired & (across < MIDLINE), -1, 1)
    larger = 1 if sides.mean() >= 0 else -1
    if np.mean(sides != larger) < 0.05:
        sides[:] = larger
    matches = []
    # A section is seldom cut quite straight, so each hemisphere has a level of its own.
    for side in (side for side in (larger, -larger) if side in sides):
        fits = refined(cut, pose, _target(seen, sides == side, _LAST_POINTS, mirrored))
        cost, own_cut, own_pose = fits[0]
        weights = [np.exp((cost - fit[0]) / _TEMPERATURE) for fit in fits]
        number = float(np.average([fit[1].number for fit in fits], weights=weights))
        matches.append(
            Match(own_cut, _matrix(own_pose, mirrored), side, sides == side, number, cost)
        )
    return matches


def _target(seen: Seen, chosen: np.ndarray, most: int, mirrored: bool) -> _Target:
    (rows,) = np.nonzero(chosen)
    rows = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
    flip = (1j, -1 if mirrored else 1)
    return _Target(
        seen.points[rows] @ flip,
        seen.layers[rows].astype(np.int64) - SP,
        np.zeros((0, 3)) if seen.places is None else seen.places[rows].astype(float),
        np.zeros((0, 3)) if seen.fields is None else seen.fields[rows].astype(float),
        np.sort(seen.frame * (1, flip[1]), axis=0).astype(float),
    )


def _anchors(target: _Target) -> np.ndarray:
    """For each layer, a point with both layers round it, and so surely no stray."""
    near = np.exp(-abs(target.points[:, None] - target.points) / 600)
    company = np.prod([0.1 + near[:, target.layers == layer].sum(axis=1) for layer in (0, 1)], 0)
    return np.array([np.argmax(company * (target.layers == one)) for one in set(target.layers)])


def _matrix(pose: np.ndarray, mirrored: bool) -> np.ndarray:
    """From the cut's (y, x, 1) to the section's."""
    a, b, t = pose
    images = np.array([1j * (a - b), -(a + b) if mirrored else a + b, t])
    return np.linalg.inv(np.array([images.imag, images.real, (0, 0, 1)]))


@functools.cache
def _library() -> _Library:
    cuts = atlas_cuts()
    counts = np.array([len(cut.points) for cut in cuts])
    shape = len(cuts), counts.max()
    points, subfields, places = (
        np.zeros(shape, complex),
        np.zeros(shape, int),
        np.zeros((*shape, 3)),
    )
    corners = np.zeros(len(cuts), complex)
    closest = np.full((len(cuts), 2, _CELLS, _CELLS), -1, np.int16)
    for i, cut in enumerate(cuts):
        used = np.s_[i, : counts[i]]
        points[used], subfields[used], places[used] = (
            cut.points @ (1j, 1),
            cut.subfields,
            cut.places,
        )
        corner = (cut.points.min(axis=0) + cut.points.max(axis=0) - _CELL * _CELLS) / 2
        corners[i], cells = corner @ (1j, 1), ((cut.points - corner) // _CELL).astype(int)
        for layer in {SP, SG} & set(cut.layers.tolist()):
            (own,) = np.nonzero(cut.layers == layer)
            marked = np.full((_CELLS, _CELLS), -1)
            marked[*cells[own].T] = own
            _, nearest = cv2.distanceTransformWithLabels(
                (marked < 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
            )
            closest[i, layer - SP] = marked[marked >= 0].take(nearest.astype(int) - 1)
    paired = np.array([cut.paired for cut in cuts])
    return _Library(points, subfields, places, counts, paired, corners, closest)


@numba.njit(nogil=True, cache=True)
def _search(
    library: _Library, cut: int, target: _Target, anchors: np.ndarray
) -> tuple[float, np.ndarray]:
    """The best pose, from those that put an anchor on its layer, turned every way."""
    least, best = np.inf, np.array([1, 0, 0], np.complex128)
    for anchor in anchors:
        tried = np.empty(0, np.complex128)
        for k in range(library.counts[cut]):
            start = library.points[cut, k]
            if (library.subfields[cut, k] == DG) != target.layers[anchor]:
                continue
            if len(tried) and np.abs(tried - start).min() < 400:
                continue
            tried = np.append(tried, start)
            for turn in range(_TURNS):
                a = np.exp(2j * np.pi * turn / _TURNS)
                pose = np.array([a, 0, start - a * target.points[anchor]])
                cost = _fit(library, cut, target, pose, 8, least)
                if cost < least:
                    least, best = cost, pose
    return least, best


@numba.njit(nogil=True, cache=True, fastmath=True, inline="always")
def _closest(library: _Library, cut: int, layer: int, at: complex) -> tuple[int, complex, int]:
    """The cut's closest point of a layer: its index, or -1; where it is; and its hemisphere."""
    left = library.paired[cut] and at.real < MIDLINE
    cell = ((2 * MIDLINE - at.conjugate() if left else at) - library.corners[cut]) / _CELL
    row, column = min(max(cell.imag, 0), _CELLS - 1), min(max(cell.real, 0), _CELLS - 1)
    k = library.closest[cut, layer, int(row), int(column)]
    if k < 0:
        return k, at + 5000, int(left)
    point = library.points[cut, k]
    return k, 2 * MIDLINE - point.conjugate() if left else point, int(left)


@numba.njit(nogil=True, cache=True, fastmath=True, inline="always")
def _squared(z: complex) -> float:
    return z.real**2 + z.imag**2


@numba.njit(nogil=True, cache=True, fastmath=True)
def _fit(
    library: _Library, cut: int, target: _Target, pose: np.ndarray, rounds: int, to_beat: float
) -> float:
    """Improve `pose` in place, and return its cost. A hopeless one is given up early."""
    a, b, t = pose
    for done in range(rounds):
        reach = (120 + 500 * 0.6**done) ** 2
        total = spread = misfit = 0.0
        mean_p = mean_q = squares = along = against = 0j
        for i, p in enumerate(target.points):
            at = a * p + b * p.conjugate() + t
            q = _closest(library, cut, target.layers[i], at)[1]
            weight = reach / (reach + _squared(q - at))
            misfit += 1 - weight
            total += weight
            mean_p += weight * p
            mean_q += weight * q
            spread += weight * _squared(p)
            squares += weight * p * p
            along += weight * q * p.conjugate()
            against += weight * q * p
        if done >= 2 and misfit / len(target.points) > 0.7 * to_beat:
            return np.inf
        mean_p, mean_q = mean_p / total, mean_q / total
        spread -= total * _squared(mean_p)
        squares -= total * mean_p * mean_p
        along -= total * mean_q * mean_p.conjugate()
        against -= total * mean_q * mean_p
        # Least squares, with springs that hold the scale to 1 and the stretch to 0.
        spring = total * 250**2
        first, second = spread + spring, 1.05 * spread + 2 * spring
        along += spring * a / abs(a)
        determinant = first * second - _squared(squares)
        a = (along * second - against * squares.conjugate()) / determinant
        b = (against * first - along * squares) / determinant
        t = mean_q - a * mean_p - b * mean_p.conjugate()
    pose[0], pose[1], pose[2] = a, b, t
    return _cost(library, cut, target, a, b, t)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _cost(
    library: _Library, cut: int, target: _Target, a: complex, b: complex, t: complex
) -> float:
    """What was seen beside the cut's layers, what of those was not seen, and what the hints say."""
    count = len(target.points)
    placed = a * target.points + b * target.points.conjugate() + t
    beside = astray = 0.0
    on_side = np.zeros(2)
    for i, at in enumerate(placed):
        k, q, side = _closest(library, cut, target.layers[i], at)
        on_side[side] += 1
        beside += _squared(q - at) / (_squared(q - at) + 130**2)
        if len(target.places):
            for axis, reach in enumerate((4000, 9000, 9000)):
                astray += abs(target.places[i, axis] - library.places[cut, k, axis]) / reach
            if k >= 0 and not target.layers[i]:
                astray += 0.2 * (1 - target.fields[i, library.subfields[cut, k] - 1])
    unseen = expected = 0.0
    # Fewer points leave wider gaps between them.
    near = 200**2 + (0.3 * 25 * library.counts[cut] * np.count_nonzero(on_side) / count) ** 2
    for left in np.nonzero(on_side > 0.05 * count)[0]:
        for k in range(0, library.counts[cut], 1 + library.counts[cut] // count):
            q = library.points[cut, k]
            q = 2 * MIDLINE - q.conjugate() if left else q
            p = (a.conjugate() * (q - t) - b * (q - t).conjugate()) / (_squared(a) - _squared(b))
            frame, layer = target.frame, library.subfields[cut, k] == DG
            if frame[0, 0] <= p.imag <= frame[1, 0] and frame[0, 1] <= p.real <= frame[1, 1]:
                least = 1e9
                for i, at in enumerate(placed):
                    least = min(least, _squared(at - q) + 1e9 * (target.layers[i] != layer))
                unseen += least / (least + near)
                expected += 1
    strain = 0.5 * np.log(abs(a)) ** 2 + 3 * _squared(b / a)
    return (beside + astray) / count + 0.7 * unseen / max(expected, 1) + strain
