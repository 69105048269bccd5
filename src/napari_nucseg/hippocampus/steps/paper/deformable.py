"""Stage 2: deformable models of sp and sg, fitted together by differential evolution.

A model is the centre lines of one atlas slice, with a pose and shape modes. The first modes bend
both layers alike, and the later ones move each layer too little for sg to land on sp.
"""

import dataclasses
import functools
from collections.abc import Sequence

import cv2
import numba
import numpy as np

from ..lines import Line
from .evolution import evolve

PIXEL = 10.5
"""µm. Models are fitted on a grid of this size, with the nose at the left."""
_POINTS = 64
_MODES = 12
_STIFFNESS = 0.004
_DIRECTIONS = 8
_MAX_TILT = np.radians(38)
# Blur in pixels, shape modes in play, generations, and shapes that go on to the next round.
_ROUNDS = ((12, 0, 25, 32), (6, 3, 35, 16), (3, 6, 50, 6), (1, _MODES, 120, 1))


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    """A model where differential evolution left it."""

    index: int
    """Of the shape that fitted best."""
    lines: list[Line]
    pose: np.ndarray
    """The affine matrix from the shape's µm to the grid, without the shape modes."""
    scale: float
    """The size of the fitted model over that of its shape."""


def band_contrast(grey: np.ndarray) -> np.ndarray:
    """The paper's similarity: how much darker a band is than the bands on each side of it.

    Returns
    -------
    (2, directions, Y, X) array
        From -1 to 1, for each layer and each direction of the band's normal.
    """
    y, x = np.mgrid[-12:13, -12:13]
    contrasts = []
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        down, right = np.sin(angle), np.cos(angle)
        band = np.exp(-((y * down + x * right) ** 2) / 8 - (x * down - y * right) ** 2 / 72)
        mean = cv2.filter2D(grey, -1, band / band.sum())
        sides = [
            cv2.warpAffine(
                mean,
                np.array([[1, 0, reach * right], [0, 1, reach * down]]),
                mean.shape[::-1],
                borderMode=cv2.BORDER_REPLICATE,
            )
            for reach in (-10, 10)
        ]
        contrasts.append(np.minimum(*sides) - mean)
    contrast = np.array(contrasts, np.float32)
    # One very dark stretch must not outweigh the rest of the model.
    contrast /= np.abs(contrast) + 2 * np.median(np.abs(contrast[:, ::4, ::4])) + 0.005
    return np.broadcast_to(contrast, (2, *contrast.shape))


def evidence_along(evidence: np.ndarray, line: Line) -> np.ndarray:
    """The evidence at each point of `line` that lies on the grid."""
    directions = np.rint(np.arctan2(*line.normals.T) / np.pi * evidence.shape[1]).astype(int)
    inside = line.within(evidence.shape[2:])
    rows, columns = np.rint(line.points[inside]).astype(int).T
    return evidence[line.layer - 1, directions[inside] % evidence.shape[1], rows, columns]


def fit_models(
    evidence: np.ndarray,
    shapes: Sequence[tuple[Line, ...]],
    random: np.random.Generator,
    box: np.ndarray | None = None,
    scale_range: float = 1.45,
) -> Fit:
    """Fit every shape coarsely, then the best few in full.

    Parameters
    ----------
    evidence : (2, directions, Y, X) array
        From `band_contrast`.
    shapes : sequence of tuple of Line
        The candidates, in µm.
    box : (2, 2) array, optional
        The least and the greatest (y, x) of the model's centre. By default the whole grid.
    scale_range : float
        By what factor the model may be larger or smaller than its shape.
    """
    if box is None:
        box = np.array([(0, 0), evidence.shape[2:]]) + np.outer((-1, 1), (20, 20))
    reach = np.r_[_MAX_TILT, np.log(scale_range), np.full(2 * _MODES, 3)]
    low, high = np.r_[box[0], -reach], np.r_[box[1], reach]
    models = np.array([_model(shape) for shape in shapes])
    chosen = np.arange(len(models))

    population = random.uniform(low[:4], high[:4], (len(models), 36, 4))
    for blur, modes, generations, kept in _ROUNDS:
        size = 4 + 2 * modes
        if new := size - population.shape[2]:
            population = np.pad(population[:, :1], ((0, 0), (0, 0), (0, new))).repeat(36, axis=1)
            spread = np.r_[blur + 1, blur + 1, 0.06, 0.06, np.full(2 * modes, 0.6)]
            population[:, 1:] += spread * random.standard_normal(population[:, 1:].shape)
        step = max(1, blur // 2)
        cost = functools.partial(_costs, _widened(evidence, blur, step), step, models[chosen])
        population, costs = evolve(cost, population, (low[:size], high[:size]), generations, random)
        best = costs[:, 0].argsort()[:kept]
        population, chosen = population[best], chosen[best]
    index = int(chosen[0])
    return Fit(index, *_placed(shapes[index], population[0, 0]))


def _widened(evidence: np.ndarray, blur: int, step: int) -> np.ndarray:
    """Evidence that attracts a model from `blur` pixels away, at every `step`-th pixel."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * (blur // 2) + 1,) * 2)
    maps = [
        cv2.GaussianBlur(cv2.dilate(one, disc)[::step, ::step], (0, 0), 0.5 + blur / step / 6)
        for layer in evidence
        for one in layer
    ]
    return np.reshape(maps, (*evidence.shape[:2], *maps[0].shape))


@functools.cache
def _sampled(shape: tuple[Line, ...]) -> list[Line]:
    """The shape through `_POINTS` points in all."""
    lengths = np.cumsum([0, *(line.length for line in shape)])
    counts = np.diff(np.rint(lengths / lengths[-1] * (_POINTS - 2 * len(shape)))).astype(int) + 2
    return [line.resampled(count) for line, count in zip(shape, counts, strict=True)]


@functools.cache
def _model(shape: tuple[Line, ...]) -> np.ndarray:
    """A row a point: y and x from the centre, normal's angle, layer, mm of line, shape modes."""
    lines = _sampled(shape)
    points = np.concatenate([line.points for line in lines])
    normals = np.concatenate([line.normals for line in lines])
    layers, steps, owners = np.repeat(
        [(line.layer, line.length / len(line.points), i) for i, line in enumerate(lines)],
        [len(line.points) for line in lines],
        axis=0,
    ).T
    along = np.concatenate([line.distances for line in lines])
    # The modes are the principal components of smooth random bending, with sizes in µm.
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    together = 130**2 * np.exp(-0.5 * (apart / 900) ** 2)
    alone = 75**2 * np.exp(-0.5 * ((along[:, None] - along) / 450) ** 2)
    variances, vectors = np.linalg.eigh(together + alone * (owners[:, None] == owners))
    modes = vectors[:, : -_MODES - 1 : -1] * np.sqrt(variances[: -_MODES - 1 : -1])
    centred = points - points.mean(axis=0)
    return np.c_[centred / PIXEL, np.arctan2(*normals.T), layers, steps / 1000, modes / PIXEL]


def _placed(shape: tuple[Line, ...], member: np.ndarray) -> tuple[list[Line], np.ndarray, float]:
    lines = _sampled(shape)
    cos, sin = np.cos(member[2]), np.sin(member[2])
    pose = np.eye(3)
    pose[:2, :2] = np.exp(member[3]) / PIXEL * np.array([[cos, sin], [-sin, cos]])
    points = np.concatenate([line.points for line in lines])
    pose[:2, 2] = member[:2] - pose[:2, :2] @ points.mean(axis=0)
    bends = PIXEL * _model(shape)[:, 5:] @ member[4:].reshape(-1, 2)
    bends_by_line = np.split(bends, np.cumsum([len(line.points) for line in lines])[:-1])
    swelling = np.sqrt((points + bends).var(axis=0).sum() / points.var(axis=0).sum())
    placed = [
        Line(line.layer, line.points + bend, line.widths).transformed(pose)
        for line, bend in zip(lines, bends_by_line, strict=True)
    ]
    return placed, pose, float(np.exp(member[3]) * swelling)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _costs(
    evidence: np.ndarray, step: int, models: np.ndarray, population: np.ndarray
) -> np.ndarray:
    """A member is y, x, angle, log of scale, and a (y, x) weight for each shape mode."""
    costs = np.empty(population.shape[:2])
    _, directions, height, width = evidence.shape
    for i, j in np.ndindex(costs.shape):
        member, model = population[i, j], models[i]
        scale = np.exp(member[3])
        cos, sin = scale * np.cos(member[2]), scale * np.sin(member[2])
        gain = length = bending = last_y = last_x = 0.0
        for k in range(len(model)):
            y, x = model[k, 0], model[k, 1]
            for mode in range(len(member) // 2 - 2):
                y += model[k, 5 + mode] * member[4 + 2 * mode]
                x += model[k, 5 + mode] * member[5 + 2 * mode]
            # A point stands for the line up to it, so that points gain nothing by crowding.
            stretch = np.sqrt((y - last_y) ** 2 + (x - last_x) ** 2) * PIXEL / 1000
            last_y, last_x = y, x
            row = (member[0] + cos * y + sin * x) / step + 0.5
            column = (member[1] - sin * y + cos * x) / step + 0.5
            # A point beyond the frame costs less than one on bare tissue: layers may be cut off.
            value = -0.05
            if 0 <= row < height and 0 <= column < width:
                direction = int(((model[k, 2] + member[2]) / np.pi + 2) * directions + 0.5)
                layer = int(model[k, 3]) - 1
                value = evidence[layer, direction % directions, int(row), int(column)] - 0.3
            gain += value * (min(stretch, 1.3 * model[k, 4]) if value > 0 else model[k, 4])
            length += model[k, 4]
        for weight in member[4:]:
            bending += weight * weight
        costs[i, j] = _STIFFNESS * length * (bending + 10 * member[3] ** 2) / 2 - gain * scale
    return costs
