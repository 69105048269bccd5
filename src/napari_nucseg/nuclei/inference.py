"""Find what the user left unset, once for a whole stack, from planes that show something."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..errors import NucsegError
from .model import shipped_network
from .settings import WORKING_DIAMETER, NucleiSettings
from .sizing import PLAIN, Sample, best_guess, scouted
from .steps.field_of_view import picture_rows
from .steps.intensity import clean_plane, grey_of, infer_full_scale
from .steps.tissue_map import tissue_map

PLANES_WANTED, PLANES_SCOUTED, PLANES_READ = 3, 9, 63
"""The search ends at so many planes with nuclei, or that are not blank, or in all."""
PLANES_MAPPED = 15
"""In so many planes of a fluorescent stack, the nuclei must lie in tissue."""

Read = Callable[[int], ArrayLike]
"""Gives plane z, YX or YX3."""


def complete(settings: NucleiSettings, read: Read, planes: int) -> NucleiSettings:
    """`settings`, with nothing left to infer, for a stack of so many planes.

    Which planes are read depends on nothing but the image and `settings`.
    """
    if settings.complete:
        return settings
    if settings.method == "paper":
        size = settings.resolved().nucleus_size
        settings = settings.filled(nucleus_size=size, dark_nuclei=False, reflectance=True)
    samples = _telling_planes(settings, read, planes)
    if settings.full_scale is None:
        settings = settings.replace(full_scale=infer_full_scale(s.plane for s in samples))
    seen = True
    if not _nuclei_known(settings):
        seen = (guess := best_guess(samples, settings)) is not None
        # Failing that, the reflectance network: it is the one that noise fools least.
        diameter, dark, reflectance = guess[:3] if guess else (WORKING_DIAMETER, False, True)
        size = float(f"{diameter * (settings.pixel_size or 1):.4g}")
        settings = settings.filled(nucleus_size=size, dark_nuclei=dark, reflectance=reflectance)
    if settings.field is None:
        # Cultured cells often lie in colonies, so in fluorescence nearly all must be in the tissue.
        needed = 0.5 if seen and (settings.reflectance or settings.dark_nuclei) else 0.9
        in_tissue = _share_in_tissue(samples, settings) >= needed
        if in_tissue and planes > 1 and not (settings.reflectance or settings.dark_nuclei):
            in_tissue = _tissue_throughout(settings, read, planes)
        settings = settings.replace(field="tissue" if in_tissue else "frame")
    return settings


def complete_for_plane(settings: NucleiSettings, plane: np.ndarray) -> NucleiSettings:
    return complete(settings, lambda _: plane, 1)


def shows_nuclei(read: Read, planes: int) -> bool:
    """Whether an image plainly has several nuclei, and not just something like one or two."""
    samples = _telling_planes(NucleiSettings(), read, planes)
    settings = NucleiSettings(full_scale=infer_full_scale(sample.plane for sample in samples))
    guess = best_guess(samples, settings)
    return guess is not None and guess.evidence >= 2 * PLAIN and guess.nuclei >= 5


def _nuclei_known(settings: NucleiSettings) -> bool:
    return None not in (settings.nucleus_size, settings.dark_nuclei, settings.reflectance)


def _telling_planes(settings: NucleiSettings, read: Read, planes: int) -> list[Sample]:
    """Planes with nuclei; failing that, the likeliest with anything; failing that, a blank one."""
    samples: list[Sample] = []
    blank, failure, looked_at = [], None, 0
    for z in _spread(planes):
        # A bad plane is reported when it is segmented, and must not stop the others.
        try:
            plane = clean_plane(read(z))
        except NucsegError as error:
            failure = error
            continue
        if not (picture := _picture(plane)).size:
            blank = [Sample(plane, [])]
            continue
        if planes == 1 and _nuclei_known(settings):
            return [Sample(picture, [])]
        samples = sorted([*samples, scouted(picture, settings)], key=lambda s: -s.certainty)
        samples, looked_at = samples[:PLANES_WANTED], looked_at + 1
        enough = len(samples) == PLANES_WANTED and samples[-1].certainty >= PLAIN
        if enough or looked_at == PLANES_SCOUTED:
            break
    if failure and not (samples or blank):
        raise failure
    return [sample for sample in samples if sample.certainty >= PLAIN] or samples or blank


def _spread(planes: int) -> list[int]:
    """The middle plane, then those at the quarters, the eighths, and so on."""
    shares = ((2 * k + 1) / 2**depth for depth in range(1, 8) for k in range(2 ** (depth - 1)))
    return list(dict.fromkeys(int(share * planes) for share in shares))[:PLANES_READ]


def _share_in_tissue(samples: list[Sample], settings: NucleiSettings) -> float:
    network = shipped_network("tissue")
    maps = (tissue_map(grey_of(sample.plane), settings, network) for sample in samples)
    inside, spots = np.sum([found.spots_in_tissue() for found in maps], axis=0)
    return inside / spots


def _tissue_throughout(settings: NucleiSettings, read: Read, planes: int) -> bool:
    """Whether hardly a plane has its nuclei outside the tissue.

    A nuclear dye shows little of what lies between the nuclei, so that a loose cluster passes for
    tissue on some planes and not on others. The field of those would be their nuclei alone.
    """
    mapped, bare = _spread(planes)[:PLANES_MAPPED], 0
    for z in mapped:
        try:
            picture = _picture(clean_plane(read(z)))
        except NucsegError:
            continue
        if picture.size and _share_in_tissue([Sample(picture, [])], settings) < 0.5:
            bare += scouted(picture, settings).certainty >= PLAIN
        if bare > len(mapped) / 10:
            return False
    return True


def _picture(plane: np.ndarray) -> np.ndarray:
    return plane[picture_rows(grey_of(plane))]
