"""The nuclei of a stack in 3-D, as a method of the label store."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import NucsegError
from ...image.image import Image
from ...labels.ids import id_stride
from ...labels.memo import Memo
from ...labels.method import PlaneLabels, Sections
from ...labels.runs import Runs, align
from ...measure.linking import gives_volumes
from ...measure.planes import at_once
from ...measure.settings import DepthSettings
from ...measure.shapes import run_shapes
from ..doubts import doubt
from ..method import LINK, NucleiMethod
from ..model import NucleiModel
from ..settings import NucleiSettings
from ..steps.field_of_view import field_of_view
from ..steps.intensity import clean_plane
from . import search, sections
from .levels import Levels
from .solids import Cut, Solid, Solids

BLOCK_LEVELS = 64
BLOCK_CACHE_BYTES = 128 * 2**20
CUTS_KEPT = 32


class VolumeMethod(NucleiMethod):
    """A `NucleiMethod` that is also a `LinkedMethod`. `NucleiMethod.with_depth` gives one.

    `z_step` is in µm, or `None` for the image's own depths.
    """

    linked = True

    def __init__(
        self,
        image: Image,
        settings: NucleiSettings,
        model: NucleiModel | None = None,
        z_step: float | None = None,
    ) -> None:
        super().__init__(image, settings, model)
        depths, unit = DepthSettings(z_step=z_step).depths(image.planes, image.depths)
        if not settings.pixel_size or unit != "um" or not np.ptp(depths):
            raise NucsegError("Nuclei in 3-D need a stack, its pixel size and its z step.")
        self.z_step = z_step
        self.depths = np.abs(np.diff(depths, prepend=depths[0])).cumsum() / settings.pixel_size
        """Ascending from 0, in pixel widths."""
        self._blocks: Memo[tuple, Solids] = Memo(BLOCK_CACHE_BYTES, lambda block: block.nbytes)
        """Outlives a change of settings."""
        self._cuts: Memo[int, Cut] = Memo(CUTS_KEPT)
        self._received: dict[int, Cut] = {}

    def __reduce__(self) -> tuple:
        return VolumeMethod, (self.image, self.known_settings, self.model, self.z_step)

    def with_depth(self, depth: DepthSettings) -> NucleiMethod:
        return self if depth.link and depth.z_step == self.z_step else super().with_depth(depth)

    def stored_settings(self) -> dict[str, Any]:
        return super().stored_settings() | {LINK: {"z_step": self.z_step}}

    def segment(self, z: int) -> PlaneLabels:
        return self.labels_of(self.picture(z), z)

    def labels_of(self, picture: np.ndarray, z: int) -> PlaneLabels:
        settings, plane = self.complete_settings, clean_plane(picture)
        cut = self._received.pop(z, None) or self.cut(z)
        labels = self.kept_in(cut)
        scores, extents = cut.described(labels.ids)
        tissue = Runs.encode(field_of_view(plane, settings, self.model_in_use.tissue_network))
        runs, (inside, ids) = align(tissue, labels)
        return PlaneLabels(
            labels,
            runs.with_values(inside | (ids != 0)),
            scores,
            flag=doubt(picture, settings, lambda: cut.scores) if scores else "",
            details={"field": settings.field},
            extents=extents,
        )

    def provisional(self, z: int) -> PlaneLabels | None:
        if all(self._blocks.peek(self._key(index)) for index in self.blocks_on(z)):
            return None
        # Among the ids for drawing by hand, so that one that is picked up joins no nucleus.
        labels, half = (plane := super().segment(z)).labels, id_stride(self.shape[-2:]) // 2
        return replace(plane, labels=labels.renamed({i: i + half for i in labels.ids}))

    def kept_in(self, cut: Cut) -> Runs:
        return cut.labels(cut.scores >= self.settings.threshold, self.shape[-2:])

    def rejected(self, z: int) -> Runs:
        cut = self.cut(z)
        return cut.labels(cut.scores < self.settings.threshold, self.shape[-2:])

    def cut(self, z: int) -> Cut:
        """All candidates on plane `z`."""
        return self._cuts.get(z, lambda: self.share(z, [*map(self._cached, self.blocks_on(z))]))

    def centred_on(self, z: int) -> list[Solid]:
        """The candidates, kept or rejected, whose middles are on plane `z`."""
        cut = self.cut(z)
        return self._solids(z, np.flatnonzero(cut.extents[:, 1] == z))

    def candidate_at(self, z: int, point: tuple[int, int]) -> Solid | None:
        (row, start, stop, index), (y, x) = self.cut(z).rows.T, point
        return next(iter(self._solids(z, index[(row == y) & (start <= x) & (x < stop)])), None)

    # Blocks

    @functools.cached_property
    def levels(self) -> Levels:
        return Levels.through(self.depths.tolist(), self.complete_settings.nucleus_pixels)

    @property
    def blocks(self) -> int:
        return math.ceil(len(self.levels) / BLOCK_LEVELS)

    def blocks_on(self, z: int) -> range:
        # One more than an object reaches, since its id depends on those of the block before.
        level, reach, edges = self.levels.of_planes[z], self._halo + 2, self._edges
        first, last = np.searchsorted(edges[1:-1], [level - reach, level + reach], "right")
        return range(first, last + 1)

    def block(self, index: int) -> Solids:
        settings, own = self.complete_settings, range(*self._edges[index : index + 2])
        if self.by_network:
            model = self.model_in_use
            return search.search_block(self.picture, self.shape, self.levels, own, settings, model)
        depths, most = self.depths.tolist(), at_once(self.shape)
        return sections.link_block(self.stages, depths, self.levels, own, settings, most)

    def share(self, z: int, blocks: Sequence[Solids]) -> Cut:
        return Cut.through(blocks, z, self.shape)

    def receive(self, z: int, share: Cut) -> None:
        self._received[z] = share

    def planes_read(self, z: int) -> range:
        blocks, halo = self.blocks_on(z), self._halo + 1
        first, last = self._edges[blocks.start], self._edges[blocks.stop]
        return self.levels.planes_within(first - halo, last + halo)

    @functools.cached_property
    def by_network(self) -> bool:
        """Whether the 3-D network finds the nuclei. Otherwise the planes' own are linked."""
        settings = self.complete_settings
        fine = gives_volumes(self.depths.tolist(), settings.nucleus_pixels)
        return fine and settings.method == "adaptive" and not settings.reflectance

    @property
    def _halo(self) -> int:
        return search.HALO if self.by_network else sections.halo(self.levels)

    @functools.cached_property
    def _edges(self) -> list[int]:
        """The first level of each block, and the end of the last."""
        return np.linspace(0, len(self.levels), self.blocks + 1).astype(int).tolist()

    def _key(self, index: int) -> tuple:
        """The network's candidates are judged against the threshold only afterwards."""
        settings = self.complete_settings
        deciding = settings.replace(threshold=0, field=None) if self.by_network else settings
        return deciding, self.model, self.z_step, index

    def _cached(self, index: int) -> Solids:
        return self._blocks.get(self._key(index), lambda: self.block(index))

    def _solids(self, z: int, chosen: np.ndarray) -> list[Solid]:
        cut = self.cut(z)
        rows, starts, stops, index = cut.rows.T
        numbered = (cut.rows + np.array([0, 0, 0, 1])).astype(np.int32)
        y, x = run_shapes(numbered, len(cut.ids)).centroid[index].T
        columns = np.clip(x.round().astype(int), starts, stops - 1)
        order = np.lexsort((np.hypot(rows - y, columns - x), index))
        central = order[np.searchsorted(index[order], chosen)]
        return [
            Solid(
                label := int(cut.ids[i]),
                float(cut.scores[i]),
                (z, int(rows[run]), int(columns[run])),
                int(cut.extents[i, 3]),
                cut.features[i],
                functools.partial(self._sections, label, *cut.extents[i, [0, 2]].tolist()),
            )
            for i, run in zip(chosen, central, strict=True)
        ]

    def _sections(self, label: int, first: int, last: int) -> Sections:
        cuts = {z: self.cut(z) for z in range(first, last + 1)}
        planes = {z: cut.labels(cut.ids == label, self.shape[-2:]) for z, cut in cuts.items()}
        return {z: plane.pixels_of(label) for z, plane in planes.items() if plane.ids}

    def _like(
        self, image: Image, settings: NucleiSettings, model: NucleiModel | None
    ) -> NucleiMethod:
        return VolumeMethod(image, settings, model, self.z_step)

    def _lend_caches(self, method: NucleiMethod) -> NucleiMethod:
        if isinstance(method, VolumeMethod):
            method._blocks = self._blocks
        return super()._lend_caches(method)
