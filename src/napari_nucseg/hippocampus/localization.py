"""Stages 1 and 2 of either method: the atlas slice, the region and the layers' centre lines."""

import dataclasses
import functools
import math
from numbers import Real

import numpy as np
from scipy.spatial import KDTree

from ..errors import NucsegError
from ..progress import Progress, unwatched
from .model import HippocampusModel, model_or_shipped
from .settings import HippocampusSettings
from .steps.adaptive.recognition import recognize
from .steps.cuts import cuts_to_try
from .steps.lines import LAYER_NAMES, points_of
from .steps.paper.atlas import atlas_slice
from .steps.paper.fitting import Contrast, best_attempt
from .steps.place import Localization, ramp
from .steps.release_1.evidence import Likelihood
from .steps.release_1.verdict import judged
from .steps.section import Region, Section

_CLOSE = 80
"""µm. The paper's model is on a layer if it is this close to the networks' line."""


def localize(
    section: Section,
    settings: HippocampusSettings | None = None,
    model: HippocampusModel | None = None,
    *,
    slice_number: int | None = None,
    region: tuple[int, int, int, int] | None = None,
    progress: Progress | None = None,
) -> Localization | None:
    """The best fit of the atlas, however poor: see its `confidence`.

    Parameters
    ----------
    section : Section
    settings : HippocampusSettings, optional
    model : HippocampusModel, optional
        A retrained model, in place of the shipped one.
    slice_number : int, optional
        Use this atlas slice instead of choosing one: see `segment_hippocampus`.
    region : Region, optional
        Look only here.
    progress : callable, optional
        Called with the steps done and their total. It may raise to cancel.

    Returns
    -------
    Localization or None
        None for an image with nothing to fit, and with the paper's method for a section that is
        not sagittal.

    Examples
    --------
    >>> section = Section.from_image(synthetic_section(seed=2, pixel_size=4.2)[0])
    >>> localize(section, slice_number=150).atlas_slice
    150
    """
    settings, model = settings or HippocampusSettings(), model_or_shipped(model)
    progress, by_paper = progress or unwatched, settings.method == "paper"
    sagittal = by_paper or model.networks is None
    if not isinstance(slice_number, Real | None):
        raise NucsegError(f"slice_number must be a number, not {slice_number!r}.")
    chosen = atlas_slice(slice_number) if sagittal and slice_number is not None else None
    region = None if region is None else _on_section(region, section)
    fit_slices = functools.partial(
        best_attempt, section, settings.pixel_size, settings.seed, chosen, region, progress
    )
    if (networks := model.networks) is None:
        best = fit_slices(Contrast if by_paper else Likelihood)
        return judged(best, settings.seed, region is not None) if best else None
    stains = (True, False) if settings.cells == "auto" else (settings.cells == "dark",)

    def seen_in(plane: str) -> Localization | None:
        cuts, size = cuts_to_try(plane, slice_number), settings.pixel_size
        return recognize(section, networks, cuts, stains, size, region, progress)

    seen = seen_in(settings.plane)
    if not by_paper:
        return seen
    # The paper never says "not found", and by contrast alone nerves or folia pass for layers. So
    # the networks judge its fit. They move no point and no label.
    if seen and seen.plane != "sagittal":
        # A crop of one hippocampus looks much the same in any plane. Two are never sagittal.
        both_sides = seen.landmarks and len(set(seen.landmarks.sides)) > 1
        seen = None if both_sides else seen_in("sagittal")
    if seen is None:
        return None
    if (best := fit_slices()) is None:
        return None
    fit = best.localization(keep_region=region is not None)
    return dataclasses.replace(
        fit,
        confidence=seen.confidence * ramp(_share_on(fit, seen), 0.3, 0.7),
        landmarks=seen.landmarks,
    )


def _on_section(region: tuple[int, int, int, int], section: Section) -> Region:
    edges = np.array(region, object)
    if edges.shape != (4,) or not all(isinstance(x, Real) and math.isfinite(x) for x in edges):
        raise NucsegError(f"region must be (top, left, bottom, right) in pixels, not {region!r}.")
    return Region.around(np.array([region[:2], np.subtract(region[2:], 1)]), 0, section.shape)


def _share_on(fit: Localization, seen: Localization) -> float:
    """The share of one localization's points in the region that lie on the other's lines."""
    close = []
    for layer in LAYER_NAMES:
        own, theirs = (
            points_of(line for line in place.lines if line.layer == layer) for place in (fit, seen)
        )
        own = own[((own >= fit.region[:2]) & (own < fit.region[2:])).all(axis=1)]
        close += list(KDTree(theirs).query(own)[0] * seen.pixel_size < _CLOSE)
    return sum(close) / max(1, len(close))
