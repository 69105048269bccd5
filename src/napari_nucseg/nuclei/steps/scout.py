"""Look for nuclei at every size, an octave apart, and tell their size, polarity and kind.

A small network reads a few samples of each octave. It has learned to answer only to nuclei of
about `DIAMETER` pixels, and not to the chromatin within larger ones or to clumps of smaller ones.
"""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from ...models.network import session
from .intensity import grey_of, shrunk
from .network_inputs import network_inputs

SIDE, DIAMETER = 96, 13
"""Of a sample, and of the nuclei that the network answers to, in the pixels of an octave."""
SMALLEST_SIDE = 12
FINEST, COARSEST = -1, 4
"""The octaves: nuclei of 4 to 300 pixels. Further off, a round field looks like a nucleus."""
_DIAGONAL = np.eye(7, dtype=np.uint8)
_LINES = np.ones((1, 7), np.uint8), np.ones((7, 1), np.uint8), _DIAGONAL, _DIAGONAL[::-1].copy()


class Sighting:
    """What the network made of the samples of one octave.

    Parameters
    ----------
    octave
        The plane was shrunk by two to this power.
    answers
        A column for each block of the samples. Rows: the logit of a nucleus; log2 of its size over
        `DIAMETER`; logits of its being dark, and seen by reflectance.
    places
        The middle of each sample, as shares of the plane's height and width.
    """

    def __init__(
        self, octave: int, answers: np.ndarray, places: tuple[tuple[float, float], ...]
    ) -> None:
        self.octave, self.answers, self.places = octave, answers, places
        self.weights = (1 + np.tanh(answers[0] / 2)) ** 3 / 8 + 1e-9
        _, size, dark, reflectance = ((answers * self.weights).sum(1) / self.weights.sum()).tolist()
        self.certainty = sum(np.sort(answers[0])[-4:].tolist()) / 4
        """The logit of there being nuclei of this size, from the four surest blocks."""
        self.diameter = DIAMETER * 2 ** (octave + size)
        """In the plane's pixel widths."""
        self.dark, self.reflectance = dark > 0, reflectance > 0

    def places_by_promise(self) -> list[tuple[float, tuple[float, float]]]:
        """Each place after the weight of the nuclei seen there."""
        weights = self.weights.reshape(len(self.places), -1).sum(axis=1)
        return list(zip(weights.tolist(), self.places, strict=True))


def scout(
    plane: np.ndarray,
    network: bytes,
    pixel_aspect: float = 1,
    diameter: float | None = None,
    effort: int = 1,
) -> list[Sighting]:
    """A sighting for each octave of a clean plane, or for that which holds `diameter` alone.

    `effort` multiplies the number of samples.
    """
    if pixel_aspect != 1:
        size = plane.shape[1], max(round(len(plane) * pixel_aspect), 1)
        plane = cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
    last = min(int(math.log2(max(min(plane.shape[:2]) / SMALLEST_SIDE, 1))), COARSEST)
    octaves = list(range(FINEST, last + 1))
    if diameter:
        octaves = [min(max(round(math.log2(diameter / DIAMETER)), FINEST), last)]
    pyramid = [plane]
    for _ in range(max(octaves[-1], 0) + 2):
        pyramid.append(shrunk(pyramid[-1], 2, 2))
    samples = [_samples(pyramid, octave, effort, fewer=bool(diameter)) for octave in octaves]
    batch = np.array([_inputs(sample) for group in samples for sample in group.values()])
    (answers,) = session(network).run(None, {"picture": batch})
    sightings = []
    for octave, places in zip(octaves, samples, strict=True):
        own, answers = answers[: len(places)], answers[len(places) :]
        sightings.append(Sighting(octave, own.swapaxes(0, 1).reshape(4, -1), tuple(places)))
    return sightings


def ranked(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Sightings on any planes, pooled by octave; first the one with most to say for it."""
    pooled: dict[int, Sighting] = {}
    for each in sightings:
        if earlier := pooled.get(each.octave):
            answers = np.hstack([earlier.answers, each.answers])
            each = Sighting(each.octave, answers, earlier.places + each.places)
        pooled[each.octave] = each
    return sorted(pooled.values(), key=_merit, reverse=True)


def _merit(sighting: Sighting) -> float:
    """Many nuclei outweigh one: from afar, a round field or a spheroid looks like a nucleus."""
    return min(sighting.certainty, 3) + math.log(sighting.weights.sum())


def _samples(
    pyramid: list[np.ndarray], octave: int, effort: int, fewer: bool
) -> dict[tuple[float, float], np.ndarray]:
    """Squares of an octave with much detail of a nucleus's size, well apart; more of a mosaic."""
    level, side = pyramid[max(octave, 0)], SIDE // 2 if octave < 0 else SIDE
    room = level.shape[0] * level.shape[1] / SIDE**2
    count = 1 + sum(room > bound for bound in ((12, 200, 800) if fewer else (2, 12, 200, 400, 800)))
    count = min(count * effort, math.ceil(level.shape[0] * level.shape[1] / side**2))
    promise = _promise(pyramid[max(octave, 0) + 2].astype(np.float32))
    busy = cv2.blur(promise, (side // 5,) * 2, borderType=cv2.BORDER_CONSTANT)
    apart = max(side // 4, int(math.sqrt(busy.size / count) / 3))
    samples = {}
    for _ in range(count):
        y, x = divmod(int(busy.argmax()), busy.shape[1])
        busy[max(y - apart, 0) : y + apart, max(x - apart, 0) : x + apart] = -1
        top, left = (
            max(min(4 * at - side // 2, size - side), 0)
            for at, size in zip((y, x), level.shape, strict=False)
        )
        sample: np.ndarray = level[top : top + side, left : left + side].astype(np.float32)
        if octave < 0:
            sample = cv2.resize(sample, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        samples[(top + side / 2) / len(level), (left + side / 2) / level.shape[1]] = sample
    return samples


def _promise(coarse: np.ndarray) -> np.ndarray:
    """High where there may be nuclei, in a picture on which they are about three pixels across."""
    grey = grey_of(coarse)
    if coarse.ndim == 2 or np.median(grey[::3, ::3]) <= (top := grey.max()) / 4 or top <= 0:
        # The root keeps a rim or a speck of glare from outweighing many faint nuclei.
        return cv2.sqrt(cv2.absdiff(grey, cv2.blur(grey, (7, 7))))
    # In a stained section the collagen is busiest. Nuclei absorb red, and no line fits into them.
    density = -np.log(np.maximum(coarse[..., 0], 0) / top + np.float32(0.04))
    return density - np.max([cv2.morphologyEx(density, cv2.MORPH_OPEN, x) for x in _LINES], axis=0)


def _inputs(sample: np.ndarray) -> np.ndarray:
    """A sample that is smaller than `SIDE` lies in the middle."""
    top, left = ((SIDE - side) // 2 for side in sample.shape[:2])
    box = np.s_[top : top + sample.shape[0], left : left + sample.shape[1]]
    picture, field = np.zeros((SIDE, SIDE, *sample.shape[2:]), "f4"), np.zeros((SIDE, SIDE), bool)
    picture[box], field[box] = sample * (255 / (np.abs(sample).max() or 1)), True
    return network_inputs(picture, field, channels=4)
