"""Sections whose hippocampus is known exactly: the paper's (its stage 6), and coronal ones."""

import cv2
import numpy as np

from ..errors import NucsegError
from .steps.cuts import level_of, upright_cuts
from .steps.lines import Line, draw_bands, points_of
from .steps.paper.atlas import atlas_slice
from .structures import SUBFIELDS

PAPER_PIXEL_SIZE = 1.05
"""µm."""
_FIELD = np.array([2000, 2500]) * PAPER_PIXEL_SIZE
_SLIDE = (8000, 11_400)
"""µm: the atlas in a coronal plane."""
_GLASS = (226, 218, 230)


def synthetic_section(
    seed: int = 0, *, pixel_size: float = PAPER_PIXEL_SIZE
) -> tuple[np.ndarray, np.ndarray]:
    """A hippocampus of small circles among 1,000 to 3,000 ellipses, under heavy noise.

    Parameters
    ----------
    seed : int
        One seed always gives one image.
    pixel_size : float
        µm. The field is 2.6 mm wide, which is 2500 × 2000 pixels by default.

    Returns
    -------
    image : (Y, X, 3) uint8 array
    labels : (Y, X) uint8 array
        The bands that the circles fill: 1 for sp, 2 for sg.

    Examples
    --------
    >>> image, labels = synthetic_section(pixel_size=10.5)
    >>> image.shape, int(labels.max())
    ((200, 250, 3), 2)
    """
    if not 0.5 <= pixel_size <= 25:
        raise NucsegError(f"pixel_size must be from 0.5 to 25 µm, not {pixel_size!r}.")
    random = np.random.default_rng(seed)
    lines = _random_layers(random)
    shape = tuple(int(side) for side in np.rint(_FIELD / pixel_size))
    image = np.full((*shape, 3), _GLASS, np.uint8)

    def draw(centre: np.ndarray, radii: np.ndarray) -> None:
        colour = random.uniform(20, 130) + random.uniform(-20, 50, 3)
        box = (centre[::-1] / pixel_size, 2 * radii / pixel_size, random.uniform(0, 180))
        cv2.ellipse(image, box, colour, cv2.FILLED)  # type: ignore[call-overload]

    for _ in range(random.integers(1000, 3001)):
        largest = 30 if random.random() < 0.05 else 9
        draw(random.uniform(0, _FIELD), random.uniform(largest / 3, largest, 2))
    for line in lines:
        # About one circle to 55 µm², which leaves a few gaps.
        cells = line.resampled(int(line.length * line.widths.mean() / 55))
        for point, normal, width in zip(cells.points, cells.normals, cells.widths, strict=True):
            radius = random.uniform(3, 8)
            offset = normal * random.uniform(-1, 1) * (width / 2 - radius / 2)
            draw(point + offset, np.full(2, radius))

    mean, variance, density = random.uniform((0, 0.01, 0.05), (0.2, 0.15, 0.25))
    noise = random.standard_normal(image.shape, np.float32) * np.float32(255 * variance**0.5)
    image = np.clip(image + noise + np.float32(255 * mean), 0, 255).astype(np.uint8)
    struck = random.random(shape, np.float32) < density
    image[struck] = 255 * random.integers(2, size=(struck.sum(), 1), dtype=np.uint8)
    return image, draw_bands((line.transformed(np.eye(3) / pixel_size) for line in lines), shape)


def _random_layers(random: np.random.Generator) -> list[Line]:
    """The dorsal layers of some atlas slice, stretched, turned, bent and centred, in µm."""
    lines = atlas_slice(int(random.integers(123, 190))).dorsal
    points = points_of(lines)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    angle = np.radians(random.uniform(-12, 12))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    matrix = np.diag(random.uniform((1, 0.9), (1.25, 1.1))) @ turn
    middle = _FIELD / 2 + random.uniform(-100, 100, 2)
    waves, phases = random.normal(0, 1 / 450, (2, 2)), random.uniform(0, 2 * np.pi, 2)
    bent = []
    for line in lines:
        placed = (line.points - centre) @ matrix + middle
        placed += 45 * np.sin(placed @ waves + phases)
        bent.append(Line(line.layer, placed, 30 + 0.45 * line.widths).smoothed(1))
    return bent


def coronal_section(
    level: float = -2.0, *, seed: int = 0, pixel_size: float = 8.0
) -> tuple[np.ndarray, np.ndarray]:
    """A whole coronal section with bright nuclei, as in DAPI, drawn from the atlas's shapes.

    Parameters
    ----------
    level : float
        In mm from bregma, from -3.6 to -1.0.
    seed : int
        One seed always gives one image.
    pixel_size : float
        µm. The field is 11.4 mm wide.

    Returns
    -------
    image : (Y, X) uint8 array
    subfields : (Y, X) uint8 array
        1 CA1, 2 CA2, 3 CA3, 4 dentate gyrus.

    Examples
    --------
    >>> image, subfields = coronal_section(pixel_size=20)
    >>> image.shape, int(subfields.max())
    ((400, 570), 4)
    """
    if not (2 <= pixel_size <= 25 and -3.6 <= level <= -1):
        raise NucsegError("pixel_size must be from 2 to 25 µm, and level from -3.6 to -1.0 mm.")
    cut = min(upright_cuts("coronal"), key=lambda one: abs(level_of("coronal", one.number) - level))
    random, shape = np.random.default_rng(seed), tuple(round(n / pixel_size) for n in _SLIDE)

    def blurred(mask: np.ndarray, reach: float) -> np.ndarray:
        return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), reach / pixel_size)

    drawn = np.zeros((len(SUBFIELDS), *shape), np.uint8)
    for side in (1, -1):
        places = np.rint(cut.points_on(side)[:, ::-1] / pixel_size).astype(int).tolist()
        for place, subfield in zip(places, cut.subfields, strict=True):
            cv2.circle(drawn[subfield - 1], place, round(36 / pixel_size), (1,), cv2.FILLED)
    shares = np.array([blurred(mask, 20) for mask in drawn])
    subfields = (shares.sum(axis=0) > 0.5) * (1 + shares.argmax(axis=0).astype(np.uint8))
    corners = np.rint(cut.outline[:, ::-1] / pixel_size).astype(np.int32)
    tissue = cv2.fillPoly(np.zeros(shape, np.uint8), [corners], (1,))
    # The strata beside the layers have few cells.
    strata = np.clip(14 * blurred(subfields > 0, 150), 0, 1)
    density = np.choose(subfields, [0.2 * tissue * (1 - 0.8 * strata), 0.65, 0.55, 0.55, 0.95])
    nuclei = blurred(random.poisson(density * pixel_size**2 / 25) * 25 / pixel_size**2, 5)
    light = 8 + 14 * tissue + 190 * nuclei + random.normal(0, 2, shape)
    return light.clip(0, 255).astype(np.uint8), subfields
