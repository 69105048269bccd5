"""The size, polarity and kind of a plane's nuclei: the scout proposes, and a trial run decides."""

import math
from typing import NamedTuple

import numpy as np

from ..measure.shapes import run_shapes
from .model import NucleiModel, model_for, shipped_network
from .search import search_box
from .settings import NUCLEUS_PIXEL_LIMITS, USUAL_NUCLEUS_SIZE, WORKING_DIAMETER, NucleiSettings
from .steps.components import bounding_box
from .steps.scout import Sighting, ranked, scout

HOPELESS, ENOUGH, PLAIN = -1.5, 0.3, 1.5
"""Levels of `evidence`: not worth a trial; taken for nuclei; in need of no second look."""
PROPOSALS = 3
WINDOWS, WINDOW_NUCLEI = 3, 22
"""A trial runs at so many places, which together make a square of so many diameters."""


class Sample(NamedTuple):
    plane: np.ndarray
    """Clean, and without its banners."""
    sightings: list[Sighting]

    @property
    def certainty(self) -> float:
        return max((sighting.certainty for sighting in self.sightings), default=-math.inf)


class Guess(NamedTuple):
    diameter: float
    """In pixel widths."""
    dark: bool
    reflectance: bool
    evidence: float
    nuclei: int
    """How many were outlined in the trial."""


def scouted(plane: np.ndarray, settings: NucleiSettings) -> Sample:
    """At the settings' nucleus size; at every size if they have none, or nothing is plain there."""
    looks: list[tuple[float | None, int]] = [(None, 1), (None, 3)]
    if settings.nucleus_size is not None:
        looks = [(settings.nucleus_pixels, 1), (settings.nucleus_pixels, 4), (None, 3)]
    for look in looks:
        sample = Sample(plane, scout(plane, shipped_network("scout"), settings.pixel_aspect, *look))
        if sample.certainty >= PLAIN:
            break
    return sample


def evidence(certainty: float, scores: np.ndarray) -> float:
    """How much speaks for nuclei: the scout's logit, and the share of candidates that are kept.

    Among nuclei the ANN keeps half or more. In other pictures it sifts a few from very many.
    """
    return certainty + 6 * ((scores >= 0.5).sum() / max(len(scores), 1) - 0.5)


def best_guess(samples: list[Sample], settings: NucleiSettings) -> Guess | None:
    """`None` if nothing looks like nuclei. `settings` have a full scale, and what was typed."""
    proposals = ranked(sighting for sample in samples for sighting in sample.sightings)
    guesses = []
    for proposal in [each for each in proposals if each.certainty > HOPELESS][:PROPOSALS]:
        if settings.nucleus_size is not None and proposal.certainty >= PLAIN:
            return Guess(
                proposal.diameter, proposal.dark, proposal.reflectance, proposal.certainty, 0
            )
        guesses.append(_tried(proposal, samples, settings))
        if guesses[-1].evidence >= 2 * PLAIN:
            break
    believed = (guess for guess in guesses if guess.evidence >= ENOUGH)
    best = max(believed, key=lambda guess: guess.evidence + math.log1p(guess.nuclei), default=None)
    usual = USUAL_NUCLEUS_SIZE / settings.pixel_size if settings.pixel_size else WORKING_DIAMETER
    rivals = [usual] if best is None or (best.reflectance and best.evidence < PLAIN) else []
    if best and best.nuclei == 1:
        # From afar, a confocal frame's round field is one perfect nucleus.
        rivals += [guess.diameter for guess in guesses if guess.reflectance and guess.nuclei > 1]
    return next(filter(None, (_closer_look(samples, size, settings) for size in rivals)), best)


def _closer_look(samples: list[Sample], diameter: float, settings: NucleiSettings) -> Guess | None:
    """At many places, for this size alone: `None` unless it is plain.

    Debris, as at a tissue's surface, draws the first looks to itself, and makes every size look a
    little likely.
    """
    network, aspect = shipped_network("scout"), settings.pixel_aspect
    closer = [
        Sample(plane, scout(plane, network, aspect, diameter, effort=4))
        for plane, sightings in samples
        if sightings
    ]
    for proposal in ranked(sighting for sample in closer for sighting in sample.sightings):
        if proposal.certainty >= 2 * PLAIN:
            guess = _tried(proposal, closer, settings)
            return guess if guess.evidence >= PLAIN else None
    return None


def _tried(proposal: Sighting, samples: list[Sample], settings: NucleiSettings) -> Guess:
    """Outline the nuclei around the scout's best places, and take their median diameter."""
    places = [
        (weight, place, sample.plane)
        for sample in samples
        for sighting in sample.sightings
        if sighting.octave == proposal.octave
        for weight, place in sighting.places_by_promise()
    ]
    places = sorted(places, key=lambda place: -place[0])[:WINDOWS]
    seen = settings.filled(dark_nuclei=proposal.dark, reflectance=proposal.reflectance)
    trial = NucleiSettings(
        dark_nuclei=seen.dark_nuclei,
        reflectance=seen.reflectance,
        full_scale=seen.full_scale,
        pixel_aspect=seen.pixel_aspect,
    )
    model, diameter = model_for(trial, None), proposal.diameter
    for _ in range(2):
        trial = trial.replace(nucleus_size=_convenient(diameter, model))
        side = round(WINDOW_NUCLEI * diameter / math.sqrt(len(places)))
        found = [_candidates(plane, place, side, trial, model) for _, place, plane in places]
        areas, scores = np.hstack(found)
        if not len(areas := areas[scores >= 0.5]):
            break
        before, diameter = diameter, 2 * math.sqrt(np.median(areas) * trial.pixel_aspect / np.pi)
        if abs(math.log(max(diameter, 1) / before)) < 0.3:
            break
    if trial.reflectance:
        # Faint nuclei are outlined the smaller for a smaller size, so the scout's word counts too.
        diameter = _epithelial(math.sqrt(diameter * proposal.diameter), settings.pixel_size)
    support = evidence(proposal.certainty, scores)
    return Guess(
        _convenient(diameter, model), proposal.dark, proposal.reflectance, support, len(areas)
    )


def _candidates(
    plane: np.ndarray,
    place: tuple[float, float],
    side: int,
    settings: NucleiSettings,
    model: NucleiModel,
) -> np.ndarray:
    """The area in the plane's pixels, and the score, of each candidate in a square."""
    top, left = (
        max(min(round(share * size - side / 2), size - side), 0)
        for share, size in zip(place, plane.shape, strict=False)
    )
    square = plane[top : top + side, left : left + side]
    field = np.ones(square.shape[:2], bool)
    found = search_box(square, field, bounding_box(field), settings, model)
    areas = run_shapes(found.runs, len(found.features)).area
    return np.array([areas, model.object_filter(found.features)])


def _epithelial(diameter: float, pixel_size: float | None) -> float:
    """The usual size, unless this is far from it.

    In reflectance, nuclei are smaller at the surface and enlarged in disease. The network finds
    both at the usual size, whereas a size that followed the enlarged ones would lose the rest.
    """
    if pixel_size and 0.55 < diameter * pixel_size / USUAL_NUCLEUS_SIZE < 2:
        return USUAL_NUCLEUS_SIZE / pixel_size
    return WORKING_DIAMETER if 0.78 < diameter / WORKING_DIAMETER < 1.35 else diameter


def _convenient(diameter: float, model: NucleiModel) -> float:
    """A size near the network's own is taken for it: resampling would cost time and detail."""
    low, high = NUCLEUS_PIXEL_LIMITS
    diameter = min(max(diameter, 1.01 * low), 0.99 * high)
    return model.diameter if abs(math.log(diameter / model.diameter)) < 0.18 else diameter
