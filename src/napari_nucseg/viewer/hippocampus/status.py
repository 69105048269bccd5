"""What has become of the section in view, in words."""

from ...hippocampus.method import SectionMethod
from ...hippocampus.steps.cuts import level_in_words
from ..live.analysis_layer import AnalysisLayer
from .guide_layers import known_outcome, poor_fit

FINDING = "Finding the hippocampus…"
POOR_FIT = "This fit is poor (confidence {:.2f}). Drag its points, or press Accept the fit."


def describe(link: AnalysisLayer[SectionMethod], advice: str) -> str:
    """`advice` is for a section in which nothing was found."""
    z, method = link.z, link.analysis.method
    name = f"{method.image.names[z]}: " if link.store.planes > 1 else ""
    if error := link.store.error(z):
        return f"{name}{error}"
    if (outcome := known_outcome(link, z)) is None:
        return name + ("Reviewed." if link.reviewed else FINDING)
    if poor_fit(link):
        return name + POOR_FIT.format(outcome.confidence)
    if (place := outcome.place) is None:
        if z in link.store.corrections and link.store.corrections[z].edited:
            return f"{name}Not found by itself, so only what you paint is measured."
        return f"{name}Not found (confidence {outcome.confidence:.2f}). {advice}"
    verdict = "Found, with" if method.guide(z).accepted is None else "Placed by you. The fit had"
    return (
        f"{name}{verdict} confidence {outcome.confidence:.2f}. "
        f"{place.plane.capitalize()}, {level_in_words(place.plane, place.atlas_slice)}. "
        f"{'Dark' if outcome.dark_cells else 'Bright'} cells."
        + " It is reviewed, so its labels stay as they are."
        * link.reviewed
    )
