"""3-D candidates, as runs along the rows of their planes."""

import dataclasses
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from ...labels.ids import linked_ids
from ...labels.method import Extent, Sections
from ...labels.runs import Runs

PLANE, ROW, START, STOP, OWNER = range(5)
SAME_PLACE = 0.3
"""Middles that two blocks or tiles find so near each other, in diameters, are of one nucleus."""


@dataclasses.dataclass(frozen=True, eq=False)
class Solids:
    """The candidates of a block or a tile. Each array but `runs` has a row for each."""

    runs: np.ndarray
    """Plane, row, start, stop and the candidate's index, in order of plane."""
    scores: np.ndarray
    extents: np.ndarray
    """As `Extent`."""
    seam_places: np.ndarray
    """The middle's z, y and x in diameters, if a neighbour may have found it too; else NaN."""
    features: np.ndarray
    """What the score was made from. It has no columns for chains of sections."""

    @classmethod
    def of(
        cls,
        runs: np.ndarray,
        scores: np.ndarray,
        middles: np.ndarray,
        seam_places: np.ndarray,
        features: np.ndarray,
    ) -> Self:
        """Those candidates that have a run on their plane in `middles`."""
        runs = runs[np.argsort(runs[:, PLANE], kind="stable")].astype(np.int32)
        planes, owners = runs[:, PLANE], runs[:, OWNER]
        first, last = middles.copy(), middles.copy()
        np.minimum.at(first, owners, planes)
        np.maximum.at(last, owners, planes)
        volumes = np.bincount(owners, runs[:, STOP] - runs[:, START], len(scores)).astype(int)
        present = np.bincount(owners[planes == middles[owners]], minlength=len(scores)) > 0
        extents = np.column_stack([first, middles, last, volumes])
        return cls(runs, scores, extents, seam_places, features).only(present)

    @classmethod
    def joined(cls, tiles: Sequence[Self]) -> Self:
        """Those of a block's tiles. Of a nucleus that two have found, the first sighting stands."""
        parts: list[Self] = []
        for tile in tiles:
            parts.append(tile.only(~tile.doubles_of(parts)))
        firsts = np.cumsum([0] + [len(part.scores) for part in parts])
        shifts = (np.array([0, 0, 0, 0, first], np.int32) for first in firsts)
        runs = np.concatenate([part.runs + by for part, by in zip(parts, shifts, strict=False)])
        columns = map(np.concatenate, zip(*(part._columns for part in parts), strict=True))
        return cls(runs[np.argsort(runs[:, PLANE], kind="stable")], *columns)

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.scores, self.extents, self.seam_places, self.features

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in vars(self).values())

    def only(self, chosen: np.ndarray) -> Self:
        runs = self.runs[chosen[self.runs[:, OWNER]]]
        runs[:, OWNER] = (chosen.cumsum() - 1)[runs[:, OWNER]]
        return type(self)(runs, *(column[chosen] for column in self._columns))

    def doubles_of(self, others: Sequence[Solids]) -> np.ndarray:
        """Which of these the others have found too."""
        theirs = np.concatenate([np.empty((0, 3)), *(other.seam_places for other in others)])
        doubled = ~np.isnan(self.seam_places[:, 0])
        tree = KDTree(theirs[~np.isnan(theirs[:, 0])])
        doubled[doubled] = tree.query(self.seam_places[doubled])[0] < SAME_PLACE
        return doubled

    def on_plane(self, z: int) -> np.ndarray:
        start, stop = np.searchsorted(self.runs[:, PLANE], [z, z + 1])
        return self.runs[start:stop]


class Cut(NamedTuple):
    """The candidates on one plane, kept or not, with their ids in the stack."""

    rows: np.ndarray
    """Row, start, stop and index into the others. Two blocks may both claim a pixel."""
    ids: np.ndarray
    scores: np.ndarray
    extents: np.ndarray
    features: np.ndarray

    @classmethod
    def through(cls, blocks: Sequence[Solids], z: int, shape: tuple[int, ...]) -> Self:
        """From the consecutive blocks whose candidates, or whose seams' candidates, reach `z`."""
        doubles = [later.doubles_of([earlier]) for earlier, later in pairwise(blocks)]
        own = ~np.concatenate([np.zeros(len(blocks[0].scores), bool), *doubles])
        columns = zip(*(block._columns for block in blocks), strict=True)
        scores, extents, _, features = map(np.concatenate, columns)
        ids = linked_ids(extents[own, 1], shape)
        firsts = np.cumsum([0] + [len(block.scores) for block in blocks])
        pairs = zip(blocks, firsts, strict=False)
        rows = np.concatenate([block.on_plane(z)[:, ROW:] + (0, 0, 0, by) for block, by in pairs])
        rows = rows[own[rows[:, -1]]]
        here, rows[:, -1] = np.unique(rows[:, -1], return_inverse=True)
        return cls(rows, ids[(own.cumsum() - 1)[here]], scores[here], extents[here], features[here])

    def labels(self, chosen: np.ndarray, shape: tuple[int, ...]) -> Runs:
        """Of the chosen candidates. Where two claim a pixel, the one that starts first has it."""
        rows = self.rows[chosen[self.rows[:, -1]]]
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        line = rows[:, 0] * shape[1]
        reached = np.maximum.accumulate(line + rows[:, 2])
        rows[1:, 1] = np.maximum(rows[1:, 1], reached[:-1] - line[1:])
        rows[:, -1] += 1
        numbered = Runs.from_rows(rows[rows[:, 1] < rows[:, 2]], shape)
        return numbered.with_values(np.insert(self.ids, 0, 0)[numbered.values])

    def described(self, ids: Sequence[int]) -> tuple[dict[int, float], dict[int, Extent]]:
        """The scores and the extents of these candidates."""
        chosen = np.isin(self.ids, ids)
        labels, extents = (
            self.ids[chosen].tolist(),
            map(Extent._make, self.extents[chosen].tolist()),
        )
        scores = dict(zip(labels, self.scores[chosen].tolist(), strict=True))
        return scores, dict(zip(labels, extents, strict=True))


@dataclasses.dataclass(frozen=True, eq=False)
class Solid:
    """One candidate, kept or rejected."""

    label: int
    score: float
    """Its chance of being a nucleus."""
    centre: tuple[int, int, int]
    """A voxel of it, on its middle plane."""
    volume: int
    """In voxels."""
    features: np.ndarray
    """The row that `VolumeModel.object_filter` scored; empty for a chain of sections."""
    sections: Callable[[], Sections]
