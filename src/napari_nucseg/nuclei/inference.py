"""Find what the user left unset, once for a whole stack, from planes that show something."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..errors import NucsegError
from .model import shipped_network
from .settings import WORKING_DIAMETER, NucleiSettings
from .sizing import PLAIN, Sample, best_guess, scouted
from .steps.field_of_view import CleanPlane
from .steps.intensity import clean_plane, infer_full_scale

PLANES_WANTED, PLANES_SCOUTED, PLANES_READ = 3, 9, 63
"""The search ends at so many planes with nuclei, or that are not blank, or in all."""
PLANES_MAPPED = 15
"""In so many planes of a fluorescent stack, the nuclei must lie in tissue."""

Read = Callable[[int], ArrayLike]
"""Gives plane z, YX or YX3."""
_ReadClean = Callable[[int], CleanPlane]


def complete(settings: NucleiSettings, read: Read, planes: int) -> NucleiSettings:
    """`settings`, with nothing left to infer, for a stack of so many planes.

    Which planes are read depends on nothing but the image and `settings`.
    """
    return _complete(settings, _cleaned(read), planes)


def complete_for_plane(settings: NucleiSettings, plane: np.ndarray | CleanPlane) -> NucleiSettings:
    if isinstance(plane, CleanPlane):
        return _complete(settings, lambda _: plane, 1)
    return complete(settings, lambda _: plane, 1)


def _cleaned(read: Read) -> _ReadClean:
    return lambda z: CleanPlane(clean_plane(read(z)))


def _complete(settings: NucleiSettings, read: _ReadClean, planes: int) -> NucleiSettings:
    if settings.complete:
        return settings
    if settings.method == "paper":
        size = settings.resolved().nucleus_size
        settings = settings.filled(nucleus_size=size, dark_nuclei=False, reflectance=True)
    telling = _telling_planes(settings, read, planes)
    samples = list(telling.values())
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
        needed = 0.5 if seen and not _fluorescent(settings) else 0.9
        in_tissue = _share_in_tissue(telling, settings) >= needed
        if in_tissue and planes > 1 and _fluorescent(settings):
            in_tissue = _tissue_throughout(settings, read, planes)
        settings = settings.replace(field="tissue" if in_tissue else "frame")
    return settings


def shows_nuclei(read: Read, planes: int) -> bool:
    """Whether an image plainly has several nuclei, and not just something like one or two."""
    samples = list(_telling_planes(NucleiSettings(), _cleaned(read), planes).values())
    settings = NucleiSettings(full_scale=infer_full_scale(sample.plane for sample in samples))
    guess = best_guess(samples, settings)
    return guess is not None and guess.evidence >= 2 * PLAIN and guess.nuclei >= 5


def _nuclei_known(settings: NucleiSettings) -> bool:
    return None not in (settings.nucleus_size, settings.dark_nuclei, settings.reflectance)


def _fluorescent(settings: NucleiSettings) -> bool:
    return not (settings.reflectance or settings.dark_nuclei)


def _telling_planes(
    settings: NucleiSettings, read: _ReadClean, planes: int
) -> dict[CleanPlane, Sample]:
    """Planes with nuclei; failing that, the likeliest with anything; failing that, a blank one."""
    best: list[tuple[CleanPlane, Sample]] = []
    blank, failure, looked_at = {}, None, 0
    for z in _spread(planes):
        # A bad plane is reported when it is segmented, and must not stop the others.
        try:
            plane = read(z)
        except NucsegError as error:
            failure = error
            continue
        if not plane.picture.size:
            blank = {plane: Sample(plane.pixels, [])}
            continue
        if planes == 1 and _nuclei_known(settings):
            return {plane: Sample(plane.picture, [])}
        best.append((plane, scouted(plane.picture, settings)))
        best = sorted(best, key=lambda pair: -pair[1].certainty)[:PLANES_WANTED]
        looked_at += 1
        enough = len(best) == PLANES_WANTED and best[-1][1].certainty >= PLAIN
        if enough or looked_at == PLANES_SCOUTED:
            break
    if failure and not (best or blank):
        raise failure
    plain = {plane: sample for plane, sample in best if sample.certainty >= PLAIN}
    return plain or dict(best) or blank


def _spread(planes: int) -> list[int]:
    """The middle plane, then those at the quarters, the eighths, and so on."""
    shares = ((2 * k + 1) / 2**depth for depth in range(1, 8) for k in range(2 ** (depth - 1)))
    spread = dict.fromkeys(int(share * planes) for share in shares) if planes > 1 else [0]
    return list(spread)[:PLANES_READ]


def _share_in_tissue(planes: Iterable[CleanPlane], settings: NucleiSettings) -> float:
    network = shipped_network("tissue")
    maps = [plane.mapped(settings, network)[1] for plane in planes if plane.picture.size]
    counts = [found.spots_in_tissue(fluorescent=_fluorescent(settings)) for found in maps]
    return sum(inside for inside, _ in counts) / max(sum(spots for _, spots in counts), 1)


def _tissue_throughout(settings: NucleiSettings, read: _ReadClean, planes: int) -> bool:
    """Whether hardly a plane has its nuclei outside the tissue.

    A nuclear dye shows little of what lies between the nuclei, so that a loose cluster passes for
    tissue on some planes and not on others. The field of those would be their nuclei alone.
    """
    mapped, bare = _spread(planes)[:PLANES_MAPPED], 0
    for z in mapped:
        try:
            plane = read(z)
        except NucsegError:
            continue
        if plane.picture.size and _share_in_tissue([plane], settings) < 0.5:
            bare += scouted(plane.picture, settings).certainty >= PLAIN
        if bare > len(mapped) / 10:
            return False
    return True
