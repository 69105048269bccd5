"""Labels as polygons along the edges of their pixels, so that filling gives them back exactly."""

from collections.abc import Iterator

import cv2
import numba
import numpy as np

from ...measure.planes import Sliceable, squares
from ...measure.shapes import compact_labels, object_shapes
from .outline import Polygon

SQUARE, WIDEST = 4096, 1024
"""Pixels: the side of the parts in which a slide is traced, and of the largest nucleus."""


def traced(
    plane: Sliceable, origin: tuple[int, int] = (0, 0)
) -> Iterator[tuple[int, list[Polygon]]]:
    """Each value of a plane but 0, with a polygon for each of its pieces.

    No ring crosses or touches itself, which QuPath would refuse: pixels that meet only at a corner
    are separate pieces. `origin` is the y and x of the first pixel of a plane that is in memory.
    """
    if isinstance(plane, np.ndarray):
        yield from _traced(plane, origin, None)
        return
    for own in squares(plane.shape, SQUARE):
        # An object is traced in the square that holds the top left corner of its box.
        rows, columns = (slice(max(side.start - 1, 0), side.stop + WIDEST) for side in own)
        if (part := plane[rows, columns]).any():
            yield from _traced(part, (rows.start, columns.start), own)


def _traced(
    part: np.ndarray, corner: tuple[int, int], own: tuple[slice, slice] | None
) -> Iterator[tuple[int, list[Polygon]]]:
    labels, ids = compact_labels(part)
    boxes = object_shapes(labels, len(ids)).bbox.tolist()
    for number, (top, left, bottom, right) in enumerate(boxes, 1):
        y, x = top + corner[0], left + corner[1]
        if own and not (own[0].start <= y < own[0].stop and own[1].start <= x < own[1].stop):
            continue
        mask = np.zeros((bottom - top + 2, right - left + 2), np.uint8)
        mask[1:-1, 1:-1] = labels[top:bottom, left:right] == number
        count, pieces = cv2.connectedComponents(mask, connectivity=4)
        corners, rings = _rings(pieces)
        corners += x - 1, y - 1
        polygons: list[Polygon] = [[] for _ in range(count - 1)]
        for piece, start, stop in rings.tolist():
            polygons[piece - 1].append(corners[start:stop])
        yield int(ids[number - 1]), polygons


@numba.njit(nogil=True, cache=True)
def _rings(pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All rings' corners as x and y, and each ring's piece, start and stop. A rim precedes holes.

    A ring is walked with its piece on the right, from the top edge of a pixel.
    """
    # East, south, west and north: the step, and the pixel that lies ahead on the right.
    step_y, step_x = (0, 1, 0, -1), (1, 0, -1, 0)
    ahead_y, ahead_x = (0, 0, -1, -1), (0, -1, -1, 0)
    walked = np.zeros(pieces.shape, np.bool_)
    # These first entries only give the types.
    corners, rings = [(0, 0)], [(np.int64(0), 0, 0)]
    for top in range(1, pieces.shape[0]):
        for left in range(1, pieces.shape[1]):
            piece = np.int64(pieces[top, left])
            if not piece or pieces[top - 1, left] == piece or walked[top, left]:
                continue
            start, y, x, heading = len(corners) - 1, top, left, 0
            while heading or not walked[y, x]:
                if not heading:
                    walked[y, x] = True
                y, x, leftwards = y + step_y[heading], x + step_x[heading], (heading + 3) % 4
                if pieces[y + ahead_y[leftwards], x + ahead_x[leftwards]] == piece:
                    heading = leftwards
                elif pieces[y + ahead_y[heading], x + ahead_x[heading]] == piece:
                    continue
                else:
                    heading = (heading + 1) % 4
                corners.append((x, y))
            rings.append((piece, start, len(corners) - 1))
    return np.array(corners)[1:], np.array(rings)[1:]
