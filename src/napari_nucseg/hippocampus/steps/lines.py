"""A cell layer as a centre line with a width at each point."""

import dataclasses
from collections.abc import Iterable

import cv2
import numpy as np
from scipy import ndimage

SP, SG = 1, 2
LAYER_NAMES = {SP: "sp", SG: "sg"}


@dataclasses.dataclass(frozen=True, eq=False)
class Line:
    """One stretch of sp or of sg."""

    layer: int
    points: np.ndarray
    """(N, 2), as (y, x), in order along the layer."""
    widths: np.ndarray
    """(N,), in the unit of `points`."""

    def __getitem__(self, part: slice | np.ndarray) -> Line:
        return Line(self.layer, self.points[part], self.widths[part])

    @property
    def distances(self) -> np.ndarray:
        """Of each point from the first, along the line."""
        return np.r_[0, np.cumsum(np.linalg.norm(np.diff(self.points, axis=0), axis=1))]

    @property
    def length(self) -> float:
        return float(self.distances[-1])

    @property
    def normals(self) -> np.ndarray:
        tangents = np.gradient(self.points, axis=0)
        return tangents[:, ::-1] * (1, -1) / (np.linalg.norm(tangents, axis=1)[:, None] + 1e-9)

    def within(self, shape: tuple[int, ...]) -> np.ndarray:
        """Whether each point lies in an image of `shape`."""
        y, x = self.points.T
        return (y > -0.5) & (y < shape[0] - 0.5) & (x > -0.5) & (x < shape[1] - 0.5)

    def stretches(self, chosen: np.ndarray) -> list[Line]:
        """Each run of `chosen` points."""
        (rows,) = np.nonzero(chosen)
        return [
            self[run] for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(run)
        ]

    def resampled(self, count: int) -> Line:
        """The same line through `count` evenly spaced points."""
        distances = self.distances
        at = np.linspace(0, distances[-1], count)
        y, x, widths = (np.interp(at, distances, v) for v in (*self.points.T, self.widths))
        return Line(self.layer, np.c_[y, x], widths)

    def spaced(self, step: float) -> Line:
        """The same line through points about `step` apart."""
        return self.resampled(max(2, round(self.length / step) + 1))

    def smoothed(self, sigma: float) -> Line:
        """Averaged over `sigma` points. The ends stay where they are."""
        reach = int(3 * sigma) + 1
        kernel = cv2.getGaussianKernel(2 * reach + 1, sigma).ravel()
        y, x = (np.pad(v, reach, "reflect", reflect_type="odd") for v in self.points.T)
        y, x, widths = (
            np.convolve(v, kernel, "valid") for v in (y, x, np.pad(self.widths, reach, "edge"))
        )
        return Line(self.layer, np.c_[y, x], widths)

    def transformed(self, matrix: np.ndarray) -> Line:
        """Mapped by an affine `matrix` that acts on (y, x, 1)."""
        zoom = np.sqrt(abs(np.linalg.det(matrix[:2, :2])))
        return Line(self.layer, mapped(self.points, matrix), self.widths * zoom)


def mapped(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(N, 2) points, mapped by an affine `matrix` that acts on (y, x, 1)."""
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def values_at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`image` at (N, 2) points, interpolated, and 0 beyond its frame."""
    return ndimage.map_coordinates(image, points.T, order=1, mode="grid-constant")


def best_path(gains: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """A state for each point of a line, given its gain in each and the costs of changing state."""
    total, sources = gains[0], []
    for gain in gains[1:]:
        options = total - changes
        sources.append(options.argmax(axis=1))
        total = gain + options.max(axis=1)
    path = [total.argmax()]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return np.array(path[::-1])


def draw_bands(lines: Iterable[Line], shape: tuple[int, ...]) -> np.ndarray:
    """Labels in which each line is a band of its own width."""
    labels = np.zeros(shape, np.uint8)
    for line in lines:
        dense = line.spaced(max(1.0, line.widths.min() / 4))
        # OpenCV takes sixteenths of a pixel, and draws a disc half a pixel too large.
        for (y, x), width in zip(np.rint(dense.points * 16), dense.widths, strict=True):
            radius = max(0, round(8 * width - 8))
            cv2.circle(labels, (int(x), int(y)), radius, line.layer, cv2.FILLED, shift=4)
    return labels


def draw_paths(lines: Iterable[Line], shape: tuple[int, ...], width: int) -> np.ndarray:
    """Labels in which every line is `width` pixels wide."""
    labels = np.zeros(shape, np.uint8)
    for line in lines:
        path = np.rint(line.points[:, ::-1]).astype(np.int32)
        cv2.polylines(labels, [path], False, (line.layer,), width)
    return labels


def pixels_of(labels: np.ndarray, label: int) -> np.ndarray:
    """The (y, x) of those with this label, row by row."""
    found = cv2.findNonZero((labels == label).view(np.uint8))
    return np.empty((0, 2), np.int32) if found is None else found.reshape(-1, 2)[:, ::-1]


def points_of(lines: Iterable[Line]) -> np.ndarray:
    return np.concatenate([np.empty((0, 2)), *(line.points for line in lines)])


def centre_line(mask: np.ndarray, layer: int) -> Line:
    """The longest path through the skeleton of a connected `mask`, with points a pixel apart."""
    from skimage.graph import MCP_Geometric
    from skimage.morphology import skeletonize

    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    piece = np.pad(mask[top : top + height, left : left + width], 1).astype(np.uint8)
    depth = cv2.distanceTransform(piece, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    skeleton = skeletonize(piece)
    end = tuple(np.argwhere(skeleton)[0])
    # The farthest point from any point is one end; the farthest from that is the other.
    for _ in range(2):
        paths = MCP_Geometric(np.where(skeleton, 1.0, -1.0))
        costs = np.nan_to_num(paths.find_costs([end])[0], posinf=-1)
        end = np.unravel_index(costs.argmax(), costs.shape)
    path = np.array(paths.traceback(end))
    widths = 2 * depth[*path.T].astype(float) - 0.5
    line = Line(layer, np.add(path, (top - 1.0, left - 1.0)), widths)
    return line.spaced(1).smoothed(max(2.0, float(np.median(widths)) / 3)).spaced(1)


def covering_lines(labels: np.ndarray, shortest: float) -> list[Line]:
    """Centre lines, and more for what those leave out: a branch, or the other half of a ring."""
    lines, rest = list[Line](), labels
    for _ in range(3):
        lines += (more := [one for one in centre_lines(rest, shortest) if one.length >= shortest])
        wider = [Line(line.layer, line.points, 1.5 * line.widths + 2) for line in more]
        for layer in LAYER_NAMES:
            covered = draw_bands((line for line in wider if line.layer == layer), labels.shape)
            rest = np.where(covered == rest, 0, rest)
    return lines


def centre_lines(labels: np.ndarray, min_area: float) -> list[Line]:
    """The centre line of each piece of sp and of sg that has at least `min_area` pixels."""
    lines = []
    for layer in LAYER_NAMES:
        count, pieces, stats, _ = cv2.connectedComponentsWithStats((labels == layer).view(np.uint8))
        large = [i for i in range(1, count) if stats[i, cv2.CC_STAT_AREA] >= min_area]
        lines += [centre_line(pieces == i, layer) for i in large]
    return lines
