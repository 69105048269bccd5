"""Random training scenes for the adaptive method: real frames, altered, and drawn ones."""

import dataclasses
from collections.abc import Callable

import cv2
import numpy as np

from napari_nucseg.measure.shapes import compact_labels, object_shapes
from napari_nucseg.nuclei.simulate import smooth_noise, tissue_frame

from .nuclei_data import Collection, Frame

SIZE = 256
OBSERVERS = {"labels": 0.7, "observer_AV": 0.15, "observer_MH": 0.15}
"""The gold standard leads; the other two soften it where people disagree."""
Rng = np.random.Generator


@dataclasses.dataclass
class Scene:
    grey: np.ndarray
    field: np.ndarray
    labels: np.ndarray
    targets: np.ndarray
    """Core, outline, and the outline's weight in the loss, along the last axis."""
    zoom: float = 1.0
    """What brings it to the working grid."""


def targets(opinions: list[tuple[float, np.ndarray]]) -> np.ndarray:
    """What the network should give, from weighted sets of labels.

    Far from any nucleus the outline hardly counts. The network then draws a doubtful nucleus at
    its full size, and leaves the doubt to the core map.
    """
    total = np.zeros((*opinions[0][1].shape, 3), np.float32)
    for share, original in opinions:
        labels, ids = compact_labels(original)
        core = np.zeros(labels.shape, np.float32)
        for i, (top, left, bottom, right) in enumerate(object_shapes(labels, len(ids)).bbox, 1):
            mask = np.pad(labels[top:bottom, left:right] == i, 1).view(np.uint8)
            depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)[1:-1, 1:-1] - 0.5
            core[top:bottom, left:right] += np.clip((depth / depth.max() - 0.2) / 0.4, 0, 1)
        near = cv2.distanceTransform((labels == 0).view(np.uint8), cv2.DIST_L2, 3) < 5
        total += share * np.dstack([core, labels > 0, np.where(near, 1, 0.08)])
    total[..., 1] /= total[..., 2]
    return total


def labelled(grey: np.ndarray, labels: np.ndarray, zoom: float = 1.0) -> Scene:
    field = np.ones(grey.shape, bool)
    return Scene(grey.astype(np.float32), field, labels, targets([(1, labels)]), zoom)


def confocal(frame: Frame) -> Scene:
    field = cv2.morphologyEx(frame.image, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    left, top, width, height = cv2.boundingRect(field.view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    opinions = [(share, frame.other(name)[box]) for name, share in OBSERVERS.items()]
    grey = frame.image[box].astype(np.float32)
    return Scene(grey, field[box], frame.labels[box].astype(np.int32), targets(opinions))


def other_microscope(frame: Frame) -> Scene:
    grey = 255 - frame.image if frame.settings.dark_nuclei else frame.image
    return labelled(grey, frame.labels.astype(np.int32), frame.settings.zoom[1])


def with_enlarged_nuclei(
    scene: Scene, rng: Rng, factors: tuple[float, float] = (1.5, 2.3)
) -> Scene:
    """The scene with some of its nuclei magnified in place, or painted over as large ellipses."""
    grey, labels, maps = scene.grey.copy(), scene.labels.copy(), scene.targets.copy()
    shapes = object_shapes(scene.labels, int(scene.labels.max()))
    reach = 28
    rim = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) < reach - 5
    used = ~scene.field
    for i in rng.permutation(np.flatnonzero(shapes.area > 50))[:60]:
        y, x = np.rint(shapes.centroid[i]).astype(int)
        box = np.s_[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        if used[box].shape != rim.shape or used[box][rim].any():
            continue
        matrix = cv2.getRotationMatrix2D((reach, reach), rng.uniform(0, 360), rng.uniform(*factors))
        own = (labels[box] == i + 1).astype(np.float32)
        mask = cv2.warpAffine(own, matrix, rim.shape) > 0.5
        cover = cv2.dilate(mask.view(np.uint8), np.ones((7, 7), np.uint8))
        if (labels[box][cover > 0] * (own[cover > 0] == 0)).any() or (mask & ~rim).any():
            continue
        grain = smooth_noise(rim.shape, rng.uniform(0.3, 1), rng)
        if rng.random() < 0.65:
            patch = cv2.warpAffine(grey[box], matrix, rim.shape, flags=cv2.INTER_CUBIC)
            patch *= 1 + rng.choice([0, 0.08, 0.15]) * grain
            blend = cv2.GaussianBlur(
                (cover if rng.random() < 0.6 else mask).astype("f4"), (0, 0), 1
            )
        else:
            patch = grey[box][own > 0].mean() * (1 + rng.uniform(0.03, 0.25) * grain)
            blend = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), rng.uniform(0.3, 2))
        grey[box] += blend * (patch.clip(0, 255) - grey[box])
        labels[box] = np.where(mask, i + 1, labels[box] * (own == 0))
        maps[box][cover > 0] = targets([(1, mask)])[cover > 0]
        used[box] |= cover > 0
    return Scene(grey, scene.field, labels, maps)


def drawn(rng: Rng, nuclei: bool = True) -> Scene:
    """Ellipses, at times touching, on any kind of noise; without them, a frame of nothing."""
    shape = SIZE, SIZE
    labels, signal = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    # The paper's image model: even discs, some barely visible, on white noise.
    plain = rng.random() < (0.4 if nuclei else 0.1)
    noise = rng.uniform(0.2, 0.6) if plain else np.exp(rng.uniform(np.log(0.01), np.log(0.45)))
    strength = noise * rng.uniform(1, 3.5) if plain else max(4 * noise, rng.uniform(0.3, 3))
    spread, enlarged = 0.03 if plain else rng.uniform(0, 0.2), rng.choice([0, 0.1, 0.4])
    y = x = last = 0.0
    for label in range(1, int(np.exp(rng.uniform(2.5, 5.5))) if nuclei else 0):
        radius = 5.4 * np.exp(rng.normal(0, spread))
        radius *= rng.uniform(1.5, 2.3) if rng.random() < enlarged else 1
        if not plain and rng.random() < 0.25:
            angle, gap = rng.uniform(0, 2 * np.pi), (radius + last) * rng.uniform(0.8, 1.1)
            y, x = y + gap * np.sin(angle), x + gap * np.cos(angle)
        else:
            y, x = rng.uniform(0, SIZE, 2)
        last, stretch = radius, np.exp(abs(rng.normal(0, 1.2 * spread)))
        box = np.s_[
            max(int(y) - 24, 0) : max(int(y) + 25, 0), max(int(x) - 24, 0) : max(int(x) + 25, 0)
        ]
        rows, columns = np.arange(SIZE)[box[0], None] - y, np.arange(SIZE)[box[1]] - x
        turned = (columns + 1j * rows) * np.exp(1j * rng.uniform(0, np.pi))
        distance = np.hypot(turned.real / stretch, turned.imag * stretch) / radius
        mask, taken = distance <= 1, labels[box] > 0
        if not mask.any() or taken[distance <= (1.3 if plain else 0.7)].any():
            continue
        labels[box][mask & ~taken] = label
        falloff = distance[mask & ~taken] ** (8 if plain and label % 4 else 2)
        brightness = max(strength * rng.normal(1, 0.35 if plain else 0.2), 0.5 * noise)
        signal[box][mask & ~taken] = brightness * np.exp(-rng.uniform(0, 0.9) * falloff)
    if not plain:
        signal *= np.exp(rng.uniform(0, 0.2) * smooth_noise(shape, rng.uniform(0.7, 2), rng))
        signal += _fibres(rng) * (rng.random() < (0.2 if nuclei else 0.3))
        signal = cv2.GaussianBlur(signal, (0, 0), rng.uniform(0.2, 1.5))
    grey = 1 + signal
    if plain:
        grey += noise * rng.standard_normal(shape, np.float32)
    else:
        grey = grey * np.exp(rng.uniform(0, 0.25) * smooth_noise(shape, rng.uniform(15, 60), rng))
        grey = _noisy(grey, noise if nuclei else rng.uniform(0.05, 1), rng, nuclei)
    return labelled(np.rint(np.clip(grey * rng.uniform(15, 160 / (1 + strength)), 0, 255)), labels)


def _noisy(grey: np.ndarray, level: float, rng: Rng, fine: bool) -> np.ndarray:
    grain = rng.uniform(0.2, 1.0) if fine else rng.uniform(0.2, 3.3)
    first, second = (smooth_noise(grey.shape, grain, rng) for _ in range(2))
    speckle = (first**2 + second**2) / 2
    return [
        grey + level * first,
        grey * np.exp(level * first),
        grey * (1 + level * (speckle - 1)),
        grey * (1 + 2 * level * (np.sqrt(speckle) - 0.89)),
        grey + level * rng.uniform(-1.7, 1.7, grey.shape),
        rng.poisson(grey / level**2) * level**2,
    ][rng.integers(6)]


def _fibres(rng: Rng) -> np.ndarray:
    """Beaded, wandering lines, like nerves and folds."""
    lines = np.zeros((SIZE, SIZE), np.float32)
    for _ in range(rng.integers(2, 14)):
        heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.3, rng.integers(3, 50)).cumsum()
        path = rng.uniform(0, SIZE, 2) + 6 * np.c_[np.cos(heading), np.sin(heading)].cumsum(axis=0)
        cv2.polylines(
            lines, [path.astype(np.int32)], False, rng.uniform(0.3, 2), rng.integers(1, 4)
        )
    return lines * np.exp(0.4 * smooth_noise(lines.shape, 2.5, rng))


def altered(scene: Scene, rng: Rng, scale_spread: float) -> Scene:
    """A random square of the scene, as another microscope might have shown it."""
    height, width = scene.grey.shape
    turn = np.linalg.matrix_power([[0, 1], [-1, 0]], rng.integers(4)) * [1, rng.choice([-1, 1])]
    # Interpolation softens speckle, so some squares keep their very pixels.
    if scene.zoom != 1 or rng.random() < 0.6:
        angle = rng.uniform(0, 2 * np.pi)
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        stretch = np.exp(rng.normal(0, scale_spread) + rng.normal(0, 0.06, 2)) / scene.zoom
        turn = turn @ rotation * stretch
    room = np.maximum(np.array([width, height]) / 2 - 0.4 * SIZE / scene.zoom, 4)
    centre = np.array([width, height]) / 2 + rng.uniform(-1, 1, 2) * room
    matrix = np.column_stack([turn, np.rint(centre - turn @ [SIZE / 2, SIZE / 2])])

    def warp(array: np.ndarray, interpolation: int) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(array, matrix, (SIZE, SIZE), flags=flags)

    weight = warp(scene.field.astype(np.float32), cv2.INTER_CUBIC)
    field = weight > 0.5
    grey = (warp(scene.grey, cv2.INTER_CUBIC) / np.maximum(weight, 0.5)).clip(0, 255)
    if rng.random() < 0.25:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.3, 0.9))
    if rng.random() < 0.6:
        grey = 255 * (grey / 255) ** np.float32(np.exp(rng.normal(0, 0.2)))
    if rng.random() < 0.4:
        shading = rng.normal(0, 0.12) + 0.15 * smooth_noise(grey.shape, 60, rng)
        grey = np.minimum(grey * np.exp(shading), 255)
    if rng.random() < 0.25:
        grey += rng.uniform(0, 0.35) * grey[field].std() * rng.standard_normal(grey.shape)
    labels = warp(scene.labels.astype(np.float32), cv2.INTER_NEAREST).astype(np.int32)
    maps = warp(scene.targets, cv2.INTER_LINEAR) * field[..., None]
    maps[..., 2] = np.maximum(maps[..., 2], 0.08)
    return Scene((grey * field).astype(np.float32), field, labels * field, maps)


def scene_source(frames: Collection, rng: Rng) -> Callable[[], Scene]:
    """A function that gives a new scene on each call."""
    real = [confocal(frame) for frame in frames.rcm]
    enlarged = [with_enlarged_nuclei(scene, rng) for scene in real * (48 // len(real))]
    small, varied, cornea = (
        [other_microscope(frame) for frame in group]
        for group in (frames.dsb_small, frames.dsb_crowded + frames.dsb_dark, frames.cornea)
    )
    whole = np.ones((SIZE, SIZE), bool)
    tissue = [labelled(*tissue_frame(whole, rng.random(), rng, i % 3 / 8)) for i in range(60)]

    def one_of(scenes: list[Scene], spread: float) -> Callable[[], Scene]:
        return lambda: altered(scenes[rng.integers(len(scenes))], rng, spread)

    def drawing(nuclei: bool) -> Callable[[], Scene]:
        return lambda: (
            altered(drawn(rng, nuclei), rng, 0.05) if rng.random() < 0.3 else drawn(rng, nuclei)
        )

    makers, shares = zip(
        (one_of(real, 0.1), 0.43),
        (one_of(enlarged, 0.08), 0.16),
        (one_of(small, 0.2), 0.11),
        (one_of(varied, 0.2), 0.06),
        (one_of(cornea, 0.25), 0.02),
        (one_of(tissue, 0.1), 0.02),
        (drawing(nuclei=True), 0.12),
        (drawing(nuclei=False), 0.08),
        strict=True,
    )
    return lambda: makers[rng.choice(len(makers), p=shares)]()
