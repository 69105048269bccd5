"""Whole hippocampi that one cut of the atlas leaves out: of this section, or of another?"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ....errors import NucsegError
from ..cuts import MIDLINE, AtlasCut
from ..lines import SG, SP, Line, mapped, points_of
from ..matching import Match
from .finder import Sighting
from .pruning import GOOD_ENOUGH, Candidate, pruned

ONE_AT_A_TIME = "draw a region round one section, or save each as an image of its own."
PROBABLE = 0.65
"""The confidence from which a part counts, if it lies where the section has room for it."""
_GAP = 700
"""µm. Layers that come this close are of one part."""
_LEAST = {SP: 1000, SG: 600}
"""µm of each layer, in a part that can be judged by itself."""
_ASTRAY = 2000
"""µm. How far a slanting cut or a tear can move a part. The next section is further off."""
_MOST_PARTS = 4
_OTHER_SIDE = np.array([[1, 0, 0], [0, -1, 2 * MIDLINE], [0, 0, 1]])


class SeveralSectionsError(NucsegError):
    """An image has hippocampi that cannot be of one section."""


def with_other_parts(
    whole: Candidate | None, sighting: Sighting, lines: list[Line], cuts: Sequence[AtlasCut]
) -> Candidate | None:
    """The fit to all `lines`, and any hemisphere or ventral part that fits only by itself."""
    if len(parts := _parts(lines)) < 2:
        return whole
    if whole and whole.confidence >= PROBABLE:
        return _joined(whole, parts, sighting, cuts)
    # Several sections together fit nothing, so each part is asked alone.
    for part in parts[:_MOST_PARTS]:
        if (alone := pruned(sighting, part, cuts)) and alone.confidence >= GOOD_ENOUGH:
            _joined(alone, parts, sighting, cuts)
            break
    return whole


def _joined(
    first: Candidate, parts: list[list[Line]], sighting: Sighting, cuts: Sequence[AtlasCut]
) -> Candidate:
    fit, held = first.fit, KDTree(points_of(first.fit.kept or first.fit.lines))
    alike = [cut for cut in cuts if cut.plane == fit.matches[0].cut.plane]
    left_out = [part for part in parts if np.mean(held.query(points_of(part))[0] < 1) < 0.2]
    for part in left_out[:_MOST_PARTS]:
        if not (other := pruned(sighting, part, alike)) or other.confidence < PROBABLE:
            continue
        matches = [_in_section(match, fit.matches[0]) for match in other.fit.matches]
        if all(matches):
            fit = fit.joined(dataclasses.replace(other.fit, matches=list(filter(None, matches))))
        elif other.confidence >= GOOD_ENOUGH:
            raise SeveralSectionsError(
                "This image shows the hippocampi of more than one section. To measure them, "
                f"{ONE_AT_A_TIME}"
            )
    return Candidate(fit, first.confidence)


def _in_section(match: Match, first: Match) -> Match | None:
    """`match`, as the hemisphere that it is of `first`'s section; None if it lies elsewhere."""
    options = [match]
    if match.cut.paired:
        mirrored = match.matrix @ _OTHER_SIDE
        options.append(dataclasses.replace(match, matrix=mirrored, side=-match.side))
    for option in options:
        points = option.cut.points_on(option.side)
        apart = mapped(points, option.matrix) - mapped(points, first.matrix)
        same_hand = np.linalg.det(option.matrix) * np.linalg.det(first.matrix) > 0
        if same_hand and np.median(np.linalg.norm(apart, axis=1)) < _ASTRAY:
            return option
    return None


def _parts(lines: list[Line]) -> list[list[Line]]:
    """The groups of lines that have enough of both layers, the longest first."""
    trees = [KDTree(line.points) for line in lines]
    near = [[one.count_neighbors(other, _GAP) > 0 for other in trees] for one in trees]
    count, groups = connected_components(np.array(near))
    parts = [[lines[i] for i in np.flatnonzero(groups == group)] for group in range(count)]
    parts = [
        part
        for part in parts
        if all(sum(x.length for x in part if x.layer == layer) >= _LEAST[layer] for layer in _LEAST)
    ]
    return sorted(parts, key=lambda part: -len(points_of(part)))
