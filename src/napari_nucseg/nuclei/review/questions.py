"""What there is to ask about a plane, and how likely each answer is to change it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from ...labels.method import PlaneLabels
from ...labels.runs import Runs
from ..method import NucleiMethod
from .opinions import opinions
from .outline import Outline
from .rivals import SHOWN, Rivals

Kind = Literal["nucleus", "split", "merge"]

LEAST_DOUBT = 0.02
"""What is not shown is asked about only if it is at least this likely."""
PAIR_WEIGHTS = {"split": (-0.65, 0.51, 0.74, -0.71), "merge": (-1.09, -0.24, 0.35, 0.18)}
"""On `pair_evidence`, for the logit that a change is right. From `tools.nuclei.fit_doubts`."""


@dataclass(frozen=True, eq=False, slots=True)
class Question:
    """Is this a nucleus? Or, for a split or a merge: are these two nuclei, and not one?"""

    kind: Kind
    plane: int
    yes: tuple[Outline, ...]
    no: tuple[Outline, ...]
    """The nuclei that are there after each answer."""
    presumed: bool
    """The answer that leaves the labels as they are."""
    doubt: float
    """The chance of the other answer."""
    ncr_effect: float
    """The share of the field that the other answer adds to the nuclei, or takes from them."""

    @property
    def shown(self) -> tuple[Outline, ...]:
        return self.yes if self.presumed else self.no

    @property
    def centre(self) -> tuple[int, int]:
        """A pixel of what is asked about; of two shown nuclei, of the smaller."""
        return (self.shown or self.yes)[-1].centre(self.plane)


def plane_questions(method: NucleiMethod, z: int, found: PlaneLabels) -> list[Question]:
    """The questions about what the method has `found` on plane `z`."""
    return questions_among(plane_rivals(method, z, found), z, found.field)


def questions_among(rivals: Rivals, z: int, field: Runs) -> list[Question]:
    """No two are of one shown nucleus: the more doubtful stands."""
    shape, tissue, asked, questions = field.shape, field_area(field), set[int](), []
    for doubt, kind, yes, no in sorted(_options(rivals), key=lambda option: -option[0]):
        shown = [outline for outline in (*yes, *no) if rivals.source[outline] == SHOWN]
        if asked.isdisjoint(shown):
            asked.update(shown)
            sides = [
                tuple(Outline(shape, {z: rivals.runs(outline, shown)}) for outline in side)
                for side in (yes, no)
            ]
            areas = [sum(outline.area(z) for outline in side) for side in sides]
            effect = abs(areas[0] - areas[1]) / tissue
            questions.append(Question(kind, z, sides[0], sides[1], yes[0] in shown, doubt, effect))
    return questions


def plane_rivals(method: NucleiMethod, z: int, found: PlaneLabels) -> Rivals:
    picture, settings = method.picture(z), method.complete_settings
    usual = math.pi / 4 * settings.nucleus_pixels**2 / settings.pixel_aspect
    return Rivals(found.labels, opinions(picture, method.stages(z)), usual)


def pair_evidence(rivals: Rivals, whole: int, parts: Sequence[int]) -> tuple[Kind, np.ndarray]:
    """1, the logits of the less and of the more likely part, and that of the whole."""
    evidence = np.array([1, *np.sort(rivals.logit[list(parts)]), rivals.logit[whole]])
    return "split" if rivals.source[whole] == SHOWN else "merge", evidence


def field_area(field: Runs) -> int:
    return max(int(field.lengths[field.values].sum()), 1)


def _options(rivals: Rivals) -> Iterator[tuple[float, Kind, Sequence[int], Sequence[int]]]:
    """The doubt, the kind, and the outlines after yes and after no."""
    chance = expit(rivals.logit).tolist()
    for outline in np.flatnonzero(rivals.source == SHOWN).tolist():
        yield 1 - chance[outline], "nucleus", [outline], []
    for outline in rivals.missed():
        if chance[outline] < LEAST_DOUBT:
            break
        yield chance[outline], "nucleus", [outline], []
    for whole, *parts in rivals.pairs():
        kind, evidence = pair_evidence(rivals, whole, parts)
        yield float(expit(evidence @ PAIR_WEIGHTS[kind])), kind, parts, [whole]
