"""The pixels of an ImageJ ROI, exactly as ImageJ 1.53 fills it.

Its coordinates are those of pixel corners. A pixel is inside if its centre is, and a centre that
lies on an edge belongs to the pixels on that edge's left, so that neighbours share none.
"""

import math
from collections.abc import Iterator

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from ..formats.scene import Window

# Java's codes for the steps of a path, and how many points each takes.
MOVE, LINE, QUADRATIC, CUBIC, CLOSE = range(5)
POINTS = {MOVE: 1, LINE: 1, QUADRATIC: 2, CUBIC: 3, CLOSE: 0}
FLATNESS = 0.01
MOST_HALVINGS = 10
# How far along its tangent a control point lies, for a Bézier curve to pass for a quarter circle.
KAPPA = 4 * (math.sqrt(2) - 1) / 3
SPLINE_OVERLAP = 7


def filled(roi: ImagejRoi, shape: tuple[int, ...]) -> tuple[Window, np.ndarray]:
    """A window on a plane of this shape, and which of its pixels are inside the ROI."""
    if roi.composite:
        return inside_rings(list(_subpaths(np.asarray(roi.multi_coordinates, float))), shape)
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        points = np.asarray(roi.coordinates(), np.float32)
        # ImageJ keeps them in single precision, from the corner of their bounds.
        corner = points.min(axis=0)
        relative = (points - corner).astype(float)
        spline = roi.options & ROI_OPTIONS.SPLINE_FIT
        return inside_rings([(_spline(relative, roi) if spline else relative) + corner], shape)
    left, top, width, height = roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top
    if roi.subpixelrect:
        left, top = int(roi.xd), int(roi.yd)
        width, height = math.ceil(roi.widthd), math.ceil(roi.heightd)
    start, size = np.array([left, top]), np.maximum([width, height], 1)
    if roi.roitype == ROI_TYPE.RECT:
        return inside_rings([_rectangle(size, roi.rounded_rect_arc_size) + start], shape)
    window = _window(start, start + size, shape)
    y, x = np.ogrid[window]
    a, b = size / 2
    return window, (x - left - a + 0.5) ** 2 / a**2 + (y - top - b + 0.5) ** 2 / b**2 <= 1


def _window(low: np.ndarray, high: np.ndarray, shape: tuple[int, ...]) -> Window:
    """From x, y to x, y, as far as that is on the plane."""
    (left, top), (right, bottom) = np.clip([np.floor(low), np.ceil(high)], 0, shape[::-1]).astype(
        int
    )
    return np.s_[top:bottom, left:right]


def inside_rings(outlines: list[np.ndarray], shape: tuple[int, ...]) -> tuple[Window, np.ndarray]:
    """By the even-odd rule, so that an outline within another is a hole."""
    starts = np.concatenate(outlines)
    ends = np.concatenate([np.roll(outline, -1, axis=0) for outline in outlines])
    rows, columns = window = _window(starts.min(axis=0), starts.max(axis=0), shape)
    first, last = np.sort(np.floor(np.c_[starts[:, 1], ends[:, 1]] + 0.5)).T
    first, last = (np.clip(y, rows.start, rows.stop).astype(int) for y in (first, last))
    edge = np.repeat(np.arange(len(starts)), last - first)
    row = first[edge] + np.arange(len(edge)) - np.searchsorted(edge, edge)
    (x, y), (dx, dy) = starts[edge].T, (ends - starts)[edge].T
    column = np.floor(x + (row + 0.5 - y) * dx / dy + 0.5 + 1e-8)
    column = np.clip(column, columns.start, columns.stop).astype(int)
    crossings = np.zeros((rows.stop - rows.start, columns.stop - columns.start + 1), bool)
    np.logical_xor.at(crossings, (row - rows.start, column - columns.start), True)
    return window, np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def _subpaths(path: np.ndarray) -> Iterator[np.ndarray]:
    """A composite ROI's outlines. roifile's own refuses those with curves."""
    points: list[np.ndarray] = []
    i = 0
    while i < len(path):
        step = int(path[i])
        controls = path[i + 1 : i + 1 + 2 * POINTS[step]].reshape(-1, 2)
        i += 1 + controls.size
        if step in (MOVE, CLOSE) and points:
            yield np.array(points)
            points = points[:1] if step == CLOSE else []
        points += (
            _flattened(np.array([*points[-1:], *controls])) if len(controls) > 1 else [*controls]
        )
    if points:
        yield np.array(points)


def _flattened(controls: np.ndarray, halvings: int = 0) -> list[np.ndarray]:
    """Points along a Bézier curve after its first, halving it until each part is nearly flat."""
    chord, inner = controls[-1] - controls[0], controls[1:-1] - controls[0]
    along = np.clip(inner @ chord / (chord @ chord or 1), 0, 1)
    if halvings == MOST_HALVINGS or np.hypot(*(inner - along[:, None] * chord).T).max() < FLATNESS:
        return [controls[-1]]
    levels = [controls]
    while len(levels[-1]) > 1:
        levels.append((levels[-1][:-1] + levels[-1][1:]) / 2)
    halves = [level[0] for level in levels], [level[-1] for level in reversed(levels)]
    return [point for half in halves for point in _flattened(np.array(half), halvings + 1)]


def _rectangle(size: np.ndarray, diameter: int) -> np.ndarray:
    """Its outline from the origin, with the corners rounded to this diameter."""
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    radii, points = np.minimum(size, diameter) / 2, []
    for i, corner in enumerate(corners):
        before, after = ((corners[j % 4] - corner) * radii for j in (i - 1, i + 1))
        arc = corner * size + [before, before * (1 - KAPPA), after * (1 - KAPPA), after]
        points += [arc[0], *_flattened(arc)]
    return np.array(points)


def _spline(points: np.ndarray, roi: ImagejRoi) -> np.ndarray:
    """The closed curve of Edit ▸ Selection ▸ Fit Spline, whose nodes are all that a file holds."""
    from scipy.interpolate import CubicSpline  # Slow to import.

    nodes = np.vstack([points, points[:1]])
    sides = np.hypot(*np.diff(nodes, axis=0).T)
    knots = np.r_[0, np.cumsum(np.maximum(np.sqrt(sides), 0.001))]
    # Not quite periodic: a natural spline that overlaps itself by some nodes at each end.
    extra = min(SPLINE_OVERLAP, len(points))
    curve = CubicSpline(
        np.r_[knots[-extra - 1 : -1] - knots[-1], knots, knots[1 : extra + 1] + knots[-1]],
        np.vstack([nodes[-extra - 1 : -1], nodes, nodes[1 : extra + 1]]),
        bc_type="natural",
    )
    length = sides.sum()
    if roi.roitype == ROI_TYPE.FREEHAND:  # Measured along a running mean of three points.
        smooth = np.vstack([points[:1], (points[:-2] + points[1:-1] + points[2:]) / 3, nodes[-2:]])
        length = np.hypot(*np.diff(smooth, axis=0).T).sum()
    return curve(np.linspace(0, knots[-1], max(int(length / 2), 100)))
