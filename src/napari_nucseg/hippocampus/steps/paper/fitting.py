"""The paper's stages 1 and 2 together: the atlas slice, the region and the layers' centre lines."""

import dataclasses
import functools
import math

import numpy as np

from ....progress import Progress
from ..lines import Line, draw_paths, points_of
from ..place import MARGIN, Localization, ramp
from ..section import Region, Section
from .atlas import AtlasSlice, atlas_slices
from .deformable import PIXEL, Fit, band_contrast, evidence_along, fit_models
from .registration import register
from .search import View, views_to_try

_GOOD_ENOUGH = 0.85
_MISPLACED = 1200
"""µm. How far from its expected place a model is sought."""


class Contrast:
    """What the models are fitted to: how much darker a layer is than its surroundings."""

    def __init__(self, grey: np.ndarray) -> None:
        self.maps = band_contrast(grey)
        self.strength = float(np.ptp(grey) > 0)
        """How much looks like a layer. Views are fitted in order of this, and not if it is 0."""

    def settle(self, fitted: list[Line]) -> list[Line]:
        """The final lines, from those that differential evolution gave."""
        return fitted

    def score(self, fitted: list[Line], settled: list[Line], both_layers: bool) -> float:
        """From 0 to 1, for a dorsal hippocampus."""
        values = self.along(settled)
        return ramp(mean_of(values), 0.4, 0.75) * ramp(len(values) * PIXEL, 1000, 4300)

    def confirms(self, fitted: list[Line], settled: list[Line]) -> bool:
        """Whether a ventral hippocampus is there, given that a dorsal one is."""
        return mean_of(self.along(settled)) > 0.6

    def strays(self, settled: list[Line]) -> list[Line]:
        """Pieces of layer close to the models, which no atlas slice has in that place."""
        return []

    def along(self, lines: list[Line]) -> np.ndarray:
        """The evidence at every pixel of `lines` that is in the frame."""
        return np.concatenate([[], *(evidence_along(self.maps, line.spaced(1)) for line in lines)])


def mean_of(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0


def best_attempt(
    section: Section,
    pixel_size: float | None,
    seed: int,
    chosen: AtlasSlice | None,
    region: Region | None,
    progress: Progress,
    evidence: type[Contrast] = Contrast,
) -> Attempt | None:
    """The view in which the deformable models fit best."""
    groups = views_to_try(section.shape, pixel_size, register(section, seed), region, chosen)
    look = functools.partial(Attempt, section, seed=seed, evidence=evidence)
    best = None
    for done, group in enumerate(groups):
        progress(done, len(groups) + 1)
        for attempt in sorted(map(look, group), key=lambda attempt: -attempt.evidence.strength):
            if attempt.evidence.strength and attempt.fit() > (best.score if best else -1):
                best = attempt
        if best and best.score >= _GOOD_ENOUGH:
            break
    if best and best.view.registration is None and abs(math.log(best.dorsal.scale)) > 0.12:
        # The evidence is clearest at the right scale, which the fit has just revealed.
        size = best.view.pixel_size / best.dorsal.scale
        again = look(dataclasses.replace(best.view, pixel_size=size))
        if again.fit() > best.score - 0.1:
            return again
    return best


class Attempt:
    """The models fitted in one view."""

    dorsal: Fit
    lines: list[Line]
    score: float

    def __init__(self, section: Section, view: View, seed: int, evidence: type[Contrast]) -> None:
        self.section, self.view = section, view
        self.grid = section.grid(view.region, view.pixel_size / PIXEL, view.mirrored)
        self.evidence = evidence(section.sample(self.grid))
        self._random = np.random.default_rng(seed)

    @property
    def slice(self) -> AtlasSlice:
        return self.view.slices[self.dorsal.index]

    @property
    def outlined(self) -> bool:
        """Whether the tissue has the outline of a whole sagittal section."""
        return self.view.registration is not None and self.view.registration.certain

    def fit(self) -> float:
        shapes, box = [one.dorsal for one in self.view.slices], None
        if registration := self.view.registration:
            box = self._box(shapes, self.grid.from_image @ registration.matrix)
        self.dorsal = fit_models(self.evidence.maps, shapes, self._random, box)
        self.lines = self.evidence.settle(self.dorsal.lines)
        # The most lateral sections have no sg, but a lone arc proves nothing without an outline.
        self.score = self.evidence.score(self.dorsal.lines, self.lines, not self.outlined)
        return self.score

    def localization(self, keep_region: bool) -> Localization:
        view, to_image = self.view, self.grid.to_image
        lines = self.lines + self._ventral_lines()
        lines += self.evidence.strays(lines)
        lines = [line.transformed(to_image) for line in lines or self.dorsal.lines]
        region = view.region
        if not (keep_region or view.registration):
            region = Region.around(points_of(lines), MARGIN / view.pixel_size, self.section.shape)
        return Localization(
            tuple(lines),
            self.score,
            self.slice.number,
            view.registration.matrix if view.registration else to_image @ self.dorsal.pose,
            region,
            view.pixel_size,
            view.mirrored,
            self.section.dark_cells,
        )

    def _ventral_lines(self) -> list[Line]:
        """A second fit, about where the dorsal one puts the ventral hippocampus."""
        close = [one for one in atlas_slices() if abs(one.lateral - self.slice.lateral) <= 600]
        shapes = [one.ventral for one in close if one.ventral]
        if not shapes:
            return []
        registration = self.view.registration
        pose = self.grid.from_image @ registration.matrix if registration else self.dorsal.pose
        box = self._box(shapes, pose)
        if box is None:
            return []
        unclaimed = self.evidence.maps * (draw_paths(self.lines, self.grid.shape, 24) == 0)
        fit = fit_models(unclaimed, shapes, self._random, box)
        lines = self.evidence.settle(fit.lines)
        return lines if self.evidence.confirms(fit.lines, lines) else []

    def _box(self, shapes: list[tuple[Line, ...]], pose: np.ndarray) -> np.ndarray | None:
        """Where the centre of a model may lie, or None if `pose` puts it off the grid."""
        expected = points_of(line.transformed(pose) for shape in shapes for line in shape).mean(0)
        if (expected < 0).any() or (expected > self.grid.shape).any():
            return None
        return expected + np.outer((-1, 1), (_MISPLACED / PIXEL,) * 2)
