"""Move a fitted model onto the crest of the layer likelihood, point by point.

Shape modes give the layers' course. This gives the last few pixels, the true widths, and the
places where each layer ends. All lengths are in pixels of the likelihood.
"""

import cv2
import numpy as np

from ..lines import Line, best_path

LEVEL = 0.4
"""The least likelihood at which a point counts as on its layer."""
_STEP = 4
_LONGEST_GAP = 11
"""In points: about 450 µm. A layer is carried across a gap no longer than this."""
_FEWEST_POINTS = 4


def snap(lines: list[Line], likelihood: np.ndarray) -> list[Line]:
    """The stretches of `lines` that lie on their layer, centred on it."""
    crests = [
        cv2.GaussianBlur(layer, (0, 0), 1.5) + 0.7 * cv2.GaussianBlur(layer, (0, 0), 5)
        for layer in likelihood
    ]
    snapped = []
    for line in lines:
        for reach in (14, 8, 4):
            line = _onto_crest(line.spaced(_STEP), crests[line.layer - 1], reach)
        snapped += _supported(line, likelihood[line.layer - 1])
    return snapped


def sampled(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`image` at (..., 2) points, interpolated, and 0 beyond its frame."""
    x, y = (
        axis.reshape(len(points), -1).astype(np.float32)
        for axis in np.moveaxis(points, -1, 0)[::-1]
    )
    return cv2.remap(image, x, y, cv2.INTER_LINEAR).reshape(points.shape[:-1])


def _across(line: Line, offsets: np.ndarray) -> np.ndarray:
    return line.points[:, np.newaxis] + offsets[:, np.newaxis] * line.normals[:, np.newaxis]


def _onto_crest(line: Line, crest: np.ndarray, reach: int) -> Line:
    """The smooth path of highest `crest` within `reach`, by dynamic programming."""
    offsets = np.arange(-reach, reach + 1.0)
    places = _across(line, offsets)
    gains = sampled(crest, places) - 0.002 * np.abs(offsets)
    jumps = 0.02 * (offsets[:, np.newaxis] - offsets) ** 2
    path = best_path(gains, jumps)
    return Line(line.layer, places[np.arange(len(path)), path], line.widths).smoothed(0.8)


def _supported(line: Line, likelihood: np.ndarray) -> list[Line]:
    """Cut off the ends that lie on nothing, and part the line at long gaps."""
    (on_layer,) = np.nonzero(sampled(likelihood, line.points) > LEVEL)
    inside = sampled(likelihood, _across(line, np.arange(-14.0, 15))) > LEVEL
    widths = sum(half.cumprod(axis=1).sum(axis=1) for half in (inside[:, 14:], inside[:, 13::-1]))
    stretches = []
    for run in np.split(on_layer, np.flatnonzero(np.diff(on_layer) > _LONGEST_GAP) + 1):
        if len(run) >= _FEWEST_POINTS:
            span = np.arange(run[0], run[-1] + 1)
            # A layer tapers as it fades, which says nothing of its width across the gap.
            usual = np.maximum(widths[run], 0.8 * np.median(widths[run]))  # type: ignore[index]
            stretches.append(Line(line.layer, line.points[span], np.interp(span, run, usual)))
    return stretches
