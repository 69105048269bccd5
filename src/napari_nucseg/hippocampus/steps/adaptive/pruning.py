"""The atlas on the lines that show, without those stretches that it has no place for."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ..atlas_fit import SHORTEST, AtlasFit
from ..cuts import PLANES, AtlasCut
from ..lines import LAYER_NAMES, SG, SP, Line, points_of, values_at
from ..matching import Seen, match_atlas
from ..place import ramp
from . import finder
from .finder import Sighting

SURE = 0.75
"""A line needs a point at which the network is this sure."""
GOOD_ENOUGH = 0.8
"""A confidence that leaves no doubt that this is a hippocampus."""
_PRUNINGS = 3
_THIN = 110
"""µm. What is wider, as the subiculum is, counts as a layer only if the network is sure of it."""
_BROAD = 90
"""µm. Few stretches of sp are wider, and those are the plainest."""
_LEAST_GYRUS = 500
"""µm."""


class Candidate(NamedTuple):
    fit: AtlasFit
    confidence: float


def pruned(sighting: Sighting, lines: list[Line], cuts: Sequence[AtlasCut]) -> Candidate | None:
    """`lines` are in µm. None if nothing is left of them."""
    kept = lines
    # Strays can draw the atlas to a plane that has room for some of them, so prune until it rests.
    for _ in range(_PRUNINGS):
        fit = _fit(sighting, kept, cuts)
        pairs = zip(fit.lines, fit.misfits(), strict=True)
        if not (kept := [part for pair in pairs for part in _plausible(sighting, *pair)]):
            return None
        kept = _like_the_rest(sighting, kept)
        if len(points_of(kept)) >= 0.9 * len(fit.seen.points):
            break
    fit, share = dataclasses.replace(fit, kept=kept), len(points_of(kept)) / len(points_of(lines))
    sureness = np.concatenate([sureness_of(sighting, line) for line in kept]).mean()
    sp, sg = (sum(x.length for x in kept if x.layer == layer) / 1000 for layer in LAYER_NAMES)
    factors = (
        ramp(sureness, 0.5, 0.95),
        ramp(share, 0.2, 0.7),
        ramp(sp + sg, 0.5, 2),
        ramp(min(sp, sg), -1.8, 0.6),
        # Any short curve fits some cut, and no long one fits exactly.
        ramp(fit.cost - 0.012 * min(sp + sg, 25), 0.85, 0.42),
    )
    return Candidate(fit, math.prod(factors))


def _fit(sighting: Sighting, lines: list[Line], cuts: Sequence[AtlasCut]) -> AtlasFit:
    size = sighting.pixel_size
    answers = sighting.answers(sighting.on_grid(points_of(lines) / size))
    planes = softmax(answers[:, finder.PLANES], axis=1).mean(axis=0)
    hints = {"fields": softmax(answers[:, finder.FIELDS], axis=1)}
    # Where the user has overruled the network, its idea of the place must not count against them.
    if len({cut.number for cut in cuts if cut.plane == PLANES[planes.argmax()]}) > 1:
        hints |= {"planes": planes, "places": finder.ORIGIN + 1000 * answers[:, finder.PLACE]}
    seen = Seen.of(lines, np.reshape(sighting.grid.region, (2, 2)) * size, **hints)
    return AtlasFit(lines, size, seen, match_atlas(seen, cuts))


def _plausible(sighting: Sighting, line: Line, misfits: np.ndarray) -> list[Line]:
    """The surer the network, the further a stretch may be from the atlas's layer, and the wider."""
    sure = sureness_of(sighting, line)
    close = misfits < np.interp(sure, (0.5, 0.8, 1), (120, 250, 600))
    parts = line.stretches(close & ((sure > 0.7) | (line.widths < _THIN)))
    return [x for x in parts if x.length >= SHORTEST and sureness_of(sighting, x).max() > SURE]


def _like_the_rest(sighting: Sighting, lines: list[Line]) -> list[Line]:
    """Without the lines of sp that are broad and doubtful, or far fainter than the section's sp.

    The fimbria, the optic tract and the ventricle's wall lie just where the atlas has ventral sp a
    few levels on, so its fit cannot tell them from a layer.
    """
    sure = {line: sureness_of(sighting, line).mean() for line in lines if line.layer == SP}
    if not sure:
        return lines
    usual = np.median(np.repeat(list(sure.values()), [len(line.points) for line in sure]))
    # But a dentate gyrus vouches for the sp beside it, as in a faint ventral hippocampus.
    for gyrus in (line for line in lines if line.layer == SG and line.length > _LEAST_GYRUS):
        gaps = {line: cdist(line.points, gyrus.points).min() for line in sure}
        sure[min(gaps, key=gaps.__getitem__)] = 1
    for_broad, for_any = min(0.85, usual - 0.05), min(0.75, 1 - 6 * (1 - usual))
    return [
        line
        for line in lines
        if sure.get(line, 1) >= (for_broad if np.median(line.widths) > _BROAD else for_any)
    ]


def sureness_of(sighting: Sighting, line: Line) -> np.ndarray:
    """At each point of a line in µm."""
    points = sighting.on_grid(line.points / sighting.pixel_size)
    return values_at(sighting.layers[line.layer - 1], points)
