"""Stages 1 and 2 of the default method: the layers that the networks see, if the atlas has them."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ....errors import NucsegError
from ....progress import Progress
from ..atlas_fit import lines_in_microns
from ..cuts import AtlasCut
from ..place import SMALLEST, Localization
from ..section import Region, Section, resize
from . import finder
from .finder import Sighting
from .parts import ONE_AT_A_TIME, PROBABLE, with_other_parts
from .pruning import GOOD_ENOUGH, SURE, Candidate, pruned, sureness_of
from .silhouette import could_be_a_slide, sagittal_if_shaped_so

_FIELDS = (1300, 1950, 2900, 4400, 6600, 9900, 14_800)
"""µm. The sides of a square as large as the image, from a close crop to a whole section."""
_LARGEST = 30_000
"""µm. That of a slide, which is slow to read, and so is tried only if nothing else is found."""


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

    def best_at(sizes: list[float], best: Localization | None) -> Localization | None:
        for sighting in finder.sightings(section, searched, sizes, stains, networks.finder):
            progress(1, 3)
            place = _localization(section, sighting, networks, cuts)
            if place and (not best or place.confidence > best.confidence):
                best = place
            if best and best.confidence >= GOOD_ENOUGH:
                break
        return best

    best = best_at(sizes, None)
    if pixel_size is None and not (best and best.confidence >= PROBABLE):
        size = _LARGEST / math.sqrt(math.prod(searched.shape))
        if size <= finder.PIXEL and could_be_a_slide(section, searched):
            best = best_at([size], best)
    progress(2, 3)
    return best and dataclasses.replace(best, region=region or best.region)


def pixel_sizes_to_try(shape: tuple[int, int], pixel_size: float | None) -> list[float]:
    side = math.sqrt(math.prod(shape))
    if pixel_size is None:
        sizes = [field / side for field in _FIELDS]
    elif pixel_size * side > _LARGEST:
        raise NucsegError(
            f"At {pixel_size:g} µm a pixel this image covers {(pixel_size * side / 1000) ** 2:.0f} "
            "mm², too much for one section of a mouse brain. Check the pixel size. "
            f"If it is a whole slide, {ONE_AT_A_TIME}"
        )
    else:
        # A rat's brain is larger than the atlas, and a young or shrunken one smaller.
        sizes = [pixel_size * factor for factor in (0.7, 1, 1.45)]
    return [size for size in sizes if size * min(shape) >= SMALLEST]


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
            best, sighting = other, again
    best = sagittal_if_shaped_so(best, section, sighting, cuts)
    return best.fit.localization(section.shape, best.confidence, sighting.dark_cells)


def _candidate(sighting: Sighting, cuts: Sequence[AtlasCut]) -> Candidate | None:
    fine = 2 * sighting.grid.shape[0], 2 * sighting.grid.shape[1]
    labels = labels_of(np.stack([resize(layer, fine) for layer in sighting.layers]))
    lines = lines_in_microns(labels, sighting.grid.region, sighting.pixel_size)
    if not (lines := [line for line in lines if sureness_of(sighting, line).max() > SURE]):
        return None
    return with_other_parts(pruned(sighting, lines, cuts), sighting, lines, cuts)


def labels_of(likelihood: np.ndarray, level: float = 0.5) -> np.ndarray:
    """1 for sp and 2 for sg, where the two together are likelier than `level`."""
    return (likelihood.sum(axis=0) > level) * (1 + (likelihood[1] > likelihood[0]).view(np.uint8))
