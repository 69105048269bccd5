"""Stages 1 and 2 of the default method: the layers that the networks see, if the atlas has them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ....errors import NucsegError
from ....progress import Progress
from ..atlas_fit import SHORTEST, AtlasFit, lines_in_microns
from ..cuts import PLANES, AtlasCut
from ..lines import LAYER_NAMES, Line, points_of, values_at
from ..matching import Seen, match_atlas
from ..place import SMALLEST, Localization, ramp
from ..section import Region, Section, resize
from . import finder
from .finder import Sighting

_FIELDS = (1300, 1950, 2900, 4400, 6600, 9900, 14_800)
"""µm. The sides of a square as large as the image, from a close crop to a slide."""
_LARGEST = 30_000
"""µm. The side of a square that is too large for a section."""
_GOOD_ENOUGH = 0.8
_SURE = 0.75
"""A line needs a point at which the network is this sure."""
_THIN = 110
"""µm. What is wider, as the subiculum is, counts as a layer only if the network is sure of it."""


@dataclasses.dataclass(frozen=True)
class Networks:
    """In ONNX format."""

    finder: bytes = dataclasses.field(repr=False)
    outliner: bytes = dataclasses.field(repr=False)


def recognize(
    section: Section,
    networks: Networks,
    cuts: Sequence[AtlasCut],
    stains: Sequence[bool],
    pixel_size: float | None,
    region: Region | None,
    progress: Progress,
) -> Localization | None:
    """The best of `cuts` for the layers that show, however poor. `stains` are `dark_cells`."""
    searched = region or section.whole
    progress(0, 3)
    sizes = pixel_sizes_to_try(searched.shape, pixel_size)
    best = None
    for sighting in finder.sightings(section, searched, sizes, stains, networks.finder):
        progress(1, 3)
        place = _localization(section, sighting, networks, cuts)
        if place and (not best or place.confidence > best.confidence):
            best = place
        if best and best.confidence >= _GOOD_ENOUGH:
            break
    progress(2, 3)
    return best and dataclasses.replace(best, region=region or best.region)


def pixel_sizes_to_try(shape: tuple[int, int], pixel_size: float | None) -> list[float]:
    side = math.sqrt(math.prod(shape))
    if pixel_size is None:
        sizes = [field / side for field in _FIELDS]
    elif pixel_size * side > _LARGEST:
        raise NucsegError(
            f"At {pixel_size:g} µm a pixel this image covers {(pixel_size * side / 1000) ** 2:.0f} "
            "mm², too much for one section of a mouse brain. Check the pixel size."
        )
    else:
        # A rat's brain is larger than the atlas, and a young or shrunken one smaller.
        sizes = [pixel_size * factor for factor in (0.7, 1, 1.45)]
    return [size for size in sizes if size * min(shape) >= SMALLEST]


class _Candidate(NamedTuple):
    fit: AtlasFit
    confidence: float


def _localization(
    section: Section, sighting: Sighting, networks: Networks, cuts: Sequence[AtlasCut]
) -> Localization | None:
    if (best := _candidate(sighting, cuts)) is None:
        return None
    if best.confidence and abs(math.log(best.fit.scale)) > 0.1:
        # The network is surest at the right scale, which the atlas has just revealed.
        size, region = sighting.pixel_size * best.fit.scale, sighting.grid.region
        again = finder.look(section, region, size, sighting.dark_cells, networks.finder)
        if (other := _candidate(again, cuts)) and other.confidence > 0.9 * best.confidence:
            best = other
    return best.fit.localization(section.shape, best.confidence, sighting.dark_cells)


def _candidate(sighting: Sighting, cuts: Sequence[AtlasCut]) -> _Candidate | None:
    """The atlas on the lines that show, without those stretches that it has no place for."""
    fine = 2 * sighting.grid.shape[0], 2 * sighting.grid.shape[1]
    labels = labels_of(np.stack([resize(layer, fine) for layer in sighting.layers]))
    lines = lines_in_microns(labels, sighting.grid.region, sighting.pixel_size)
    if not (lines := [line for line in lines if _sureness(sighting, line).max() > _SURE]):
        return None
    fit = _fit(sighting, lines, cuts)
    pairs = zip(lines, fit.misfits(), strict=True)
    if not (kept := [part for pair in pairs for part in _plausible(sighting, *pair)]):
        return None
    share = len(points_of(kept)) / len(points_of(lines))
    fit = _fit(sighting, kept, cuts) if share < 0.9 else dataclasses.replace(fit, kept=kept)
    sureness = np.concatenate([_sureness(sighting, line) for line in kept]).mean()
    sp, sg = (sum(x.length for x in kept if x.layer == layer) / 1000 for layer in LAYER_NAMES)
    factors = (
        ramp(sureness, 0.5, 0.95),
        ramp(share, 0.2, 0.7),
        ramp(sp + sg, 0.5, 2),
        ramp(min(sp, sg), -1.8, 0.6),
        # Any short curve fits some cut, and no long one fits exactly.
        ramp(fit.cost - 0.012 * min(sp + sg, 25), 0.85, 0.42),
    )
    return _Candidate(fit, math.prod(factors))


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
    sure = _sureness(sighting, line)
    close = misfits < np.interp(sure, (0.5, 0.8, 1), (120, 250, 600))
    parts = line.stretches(close & ((sure > 0.7) | (line.widths < _THIN)))
    return [x for x in parts if x.length >= SHORTEST and _sureness(sighting, x).max() > _SURE]


def _sureness(sighting: Sighting, line: Line) -> np.ndarray:
    """At each point of a line in µm."""
    points = sighting.on_grid(line.points / sighting.pixel_size)
    return values_at(sighting.layers[line.layer - 1], points)


def labels_of(likelihood: np.ndarray, level: float = 0.5) -> np.ndarray:
    """1 for sp and 2 for sg, where the two together are likelier than `level`."""
    return (likelihood.sum(axis=0) > level) * (1 + (likelihood[1] > likelihood[0]).view(np.uint8))
