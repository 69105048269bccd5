"""A view as another lab might have prepared it, and another microscope shown it."""

import cv2
import numpy as np

from napari_nucseg.nuclei.simulate import smooth_noise

from .drawings import fibres
from .scene import Rng, Scene, between, blurred, spread

# Optical densities in red, green and blue.
HAEMATOXYLIN, EOSIN, DAB = (0.65, 0.70, 0.29), (0.16, 0.90, 0.35), (0.27, 0.57, 0.78)
NUCLEAR_DYES = (HAEMATOXYLIN, (0.75, 0.60, 0.25), (0.50, 0.82, 0.25), (0.60, 0.68, 0.45))
OTHER_DYES = (EOSIN, EOSIN, (0.07, 0.99, 0.11), (0.25, 0.80, 0.55), (0.40, 0.85, 0.30), DAB)
CHROMOGENS = (DAB, DAB, DAB, (0.37, 0.57, 0.73), (0.27, 0.68, 0.68), (0.21, 0.85, 0.48))
"""DAB, a greyer DAB, AEC and Fast Red."""


def restained(scene: Scene, rng: Rng, counterstain: tuple[float, ...] = EOSIN) -> Scene:
    """A stained view, unmixed and stained again: fainter or deeper, in other dyes, or glowing."""
    amounts, dyes = _unmixed(scene, counterstain)
    choice = rng.random()
    if choice < 0.13 and counterstain == EOSIN:
        glow = np.maximum(amounts[..., 0] - np.percentile(amounts[::4, ::4, 0], 30), 0)
        glow = (glow / (glow.max() + 1e-3)) ** rng.uniform(1, 1.8)
        picture = rng.uniform(2, 25) + 220 * glow
        return fluorescent(scene.but(picture=picture, dark=False, imaging="fluorescence"), rng)
    if choice < 0.25:
        return scene
    amounts *= spread(rng, 0.3, 3) * spread(rng, 0.2)
    if rng.random() < 0.3:
        # Each dye is taken up a little by the other's target.
        amounts[..., 0] += rng.uniform(0, 0.35) * amounts[..., 1]
    if rng.random() < 0.3:
        amounts[..., 0] *= 1 + _by_nucleus(scene, lambda n: spread(rng, 0.3, n) - 1)
    if rng.random() < 0.6:
        dyes[0] = rng.choice(NUCLEAR_DYES)
        dyes[1] = rng.choice(OTHER_DYES) if counterstain == EOSIN else counterstain
    return _stained(scene, amounts, dyes, rng)


def immunostained(scene: Scene, rng: Rng, counterstain: tuple[float, ...] = EOSIN) -> Scene:
    """A stained view in pale haematoxylin, with a strong marker in some of its cells or stroma."""
    shape, size, inside = scene.nuclei.shape, min(scene.diameter, 60), scene.nuclei > 0
    nuclear, other = cv2.split(_unmixed(scene, counterstain)[0].clip(0))[:2]
    nuclear /= (nuclear[inside].mean() if inside.any() else 0.7) + 0.05
    other /= np.percentile(other[::4, ::4], 90) + 0.05
    pale = between(rng, 0.2, 0.9) * (nuclear + rng.uniform(0, 0.25) * other)

    # A marker fills whole cells: each pixel goes with its nearest nucleus.
    away, cells = cv2.distanceTransformWithLabels((~inside).view(np.uint8), cv2.DIST_L2, 3)
    patches = smooth_noise(shape, size * between(rng, 1, 5), rng) - rng.uniform(-0.8, 0.8)
    if rng.random() < 0.6 and inside.any():
        marked = np.bincount(cells.ravel(), patches.ravel())[cells] > 0
        reach = size * between(rng, 0.3, 2.5) * np.exp(0.3 * smooth_noise(shape, size / 2, rng))
        marked &= away < reach
    else:
        marked = patches > 0
    square = np.ones((2, 2), np.uint8)
    walls = cv2.morphologyEx(cells.astype(np.float32), cv2.MORPH_GRADIENT, square) > 0
    grain = np.exp(rng.uniform(0.05, 0.35) * smooth_noise(shape, between(rng, 0.6, 3), rng))
    own = rng.uniform(0.2, 0.9)
    marker = (own * other + 1 - own) * rng.uniform(0.3, 1)
    marker += 1.5 * rng.random() ** 2 * blurred(walls, between(rng, 0.5, 1.5))
    marker += rng.uniform(0, 0.4) * blurred(fibres(rng, len(marker)), 0.8)
    marker *= grain * blurred(marked, between(rng, 0.6, 3))
    marker *= 1 - rng.uniform(0.3, 1) * blurred(inside, between(rng, 0.7, 1.5))
    amounts = np.dstack([pale, between(rng, 0.6, 2.8) * marker, 0 * pale]).astype(np.float32)
    dyes = np.array([rng.choice(NUCLEAR_DYES), rng.choice(CHROMOGENS), EOSIN], "f4")
    return _stained(scene, amounts, dyes, rng)


def stained_from_glow(scene: Scene, rng: Rng) -> Scene:
    """Fluorescent nuclei as haematoxylin, in drawn cytoplasm with gaps, fibres and blood cells."""
    shape, size = scene.picture.shape, min(scene.diameter, 60)
    inside = scene.nuclei > 0
    glow = np.maximum(scene.picture - np.percentile(scene.picture[::4, ::4], 10), 0)
    glow = (glow / (glow[inside].mean() + 1)).clip(0, 2.5) ** rng.uniform(0.6, 1.1)
    solid = smooth_noise(shape, size * between(rng, 0.2, 2), rng) + rng.uniform(0, 2)
    ground = (2 * solid + 6 * blurred(inside, size / 4)).clip(0, 1)
    ground *= np.exp(0.25 * smooth_noise(shape, max(size * between(rng, 0.05, 0.5), 0.5), rng))
    ground += blurred(fibres(rng, len(ground)), 0.8) * rng.uniform(0, 0.5)
    ground *= 1 - rng.uniform(0, 0.8) * blurred(inside, 0.8)
    blood = _spots(shape, rng.integers(25) * (rng.random() < 0.4), 0.35 * size, rng) * ~inside
    nuclear = rng.uniform(0.4, 1.4) * glow + rng.uniform(0, 0.35) * ground
    amounts = np.dstack([nuclear, rng.uniform(0.05, 0.9) * ground + blood, 0 * glow])
    dyes = np.array([rng.choice(NUCLEAR_DYES), rng.choice(OTHER_DYES), EOSIN], "f4")
    scene = scene.but(dark=True, imaging="stained")
    return _stained(scene, amounts.astype(np.float32), dyes, rng)


def fluorescent(scene: Scene, rng: Rng) -> Scene:
    """A fluorescent view with other chromatin, uneven nuclei, haze, debris and further dyes."""
    shape, size, inside = scene.picture.shape, min(scene.diameter, 100), scene.nuclei > 0
    ground = float(np.percentile(scene.picture[::4, ::4], 10))
    glow = scene.picture - ground
    level = max(float(glow[inside].mean()), 2) if inside.any() else 3 * float(glow.std()) + 1
    if rng.random() < 0.3:
        glow *= 1 + _by_nucleus(scene, lambda n: spread(rng, 0.45, n) - 1)
    if rng.random() < 0.35:
        # Chromocentres and nucleoli.
        grain = smooth_noise(shape, max(size * between(rng, 0.025, 0.09), 0.4), rng)
        spots = np.maximum(grain - rng.uniform(0.3, 1.3), 0) * rng.choice([-0.8, 1, 2])
        glow *= 1 + spots.clip(-0.8, 2) * blurred(inside, 0.7)
    if rng.random() < 0.1:
        # Chromatin at the rim, or a stain of the lamina.
        edge = cv2.morphologyEx(scene.nuclei, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        glow *= 1 - rng.uniform(0.3, 0.8) * blurred(inside & ~edge, max(size / 12, 0.5))
    if rng.random() < 0.3:
        glow += level * rng.uniform(0.05, 0.45) * _cytoplasm(scene, rng)
    if rng.random() < 0.25:
        clouds = smooth_noise(shape, size * between(rng, 0.7, 5), rng)
        glow += level * rng.uniform(0.03, 0.25) * np.exp(0.6 * clouds)
    if rng.random() < 0.15:
        glow += level * _spots(shape, rng.integers(25), size * rng.uniform(0.04, 0.13), rng)
    picture = glow * min(rng.uniform(40, 140) / level, 4) + rng.uniform(0, 25)
    if rng.random() < 0.15:
        colours = np.array([[0.1, 0.35, 1], [1, 0.3, 0.1], [0.3, 1, 0.1]]) * rng.random((3, 3))
        colours[[0, 1, 2], [2, 0, 1]] = 1
        layers = [picture, *(rng.uniform(-40, 90) * _cytoplasm(scene, rng) for _ in range(2))]
        if rng.random() < 0.4:
            layers[1] = picture * _by_nucleus(scene, lambda n: rng.random(n) ** 3)
        order = rng.permutation(3) if rng.random() < 0.3 else np.arange(3)
        picture = np.dstack(layers).clip(0) @ colours[order]
    return scene.but(picture=picture.clip(0, 255).astype(np.float32))


def recorded(scene: Scene, rng: Rng, strength: float = 1.0) -> Scene:
    """The view through other optics, camera and software. `strength` scales each one's chance."""
    picture, side = scene.picture.clip(0, 255), len(scene.picture)
    size = min(scene.diameter, 20) / 14

    def happens(chance: float) -> bool:
        return rng.random() < chance * strength

    def each_colour(array: np.ndarray) -> np.ndarray:
        return array[..., None] if picture.ndim == 3 else array

    if picture.ndim == 3 and happens(0.12):
        picture = cv2.transform(picture, rng.dirichlet([4, 4, 4])[None])
    if happens(0.25):
        picture = blurred(picture, size * between(rng, 0.4, 1.8))
    elif happens(0.15):
        picture += rng.uniform(0.3, 1.2) * (picture - blurred(picture, rng.uniform(0.7, 2)))
    if happens(0.5):
        picture = 255 * (picture.clip(0) / 255) ** spread(rng, 0.22)
    if happens(0.35):
        picture *= each_colour(np.exp(0.18 * smooth_noise((side, side), 50, rng)))
    contrast = float(picture[scene.field].std()) if scene.field.any() else 1
    if happens(0.1) and not scene.dark:
        # A rolling ball, or a constant taken off.
        disc = np.ones((int(size * rng.uniform(30, 60)),) * 2, np.uint8)
        floor = cv2.blur(cv2.morphologyEx(picture, cv2.MORPH_OPEN, disc), (9, 9))
        picture = (picture - floor - rng.uniform(0, 0.4) * contrast).clip(0)
    if happens(0.4):
        noise = rng.standard_normal(picture.shape, np.float32)
        noise = blurred(noise, 0.7) * 2 if rng.random() < 0.3 else noise
        noise *= np.sqrt(picture.clip(1) / picture.mean().clip(1)) if rng.random() < 0.5 else 1
        picture += contrast * between(rng, 0.05, 0.4 if scene.dark else 0.7) * noise
    if happens(0.45 if scene.others else 0.12):
        # Nuclei of as few as five pixels, which the working grid enlarges.
        few = max(round(side * min(rng.uniform(4.5, 9) / scene.diameter, 1)), side // 4)
        small = cv2.resize(picture, (few, few), interpolation=cv2.INTER_AREA)
        picture = cv2.resize(small, (side, side), interpolation=cv2.INTER_CUBIC)
    if happens(0.12):
        picture *= 255 / max(np.percentile(picture[::3, ::3], rng.uniform(88, 99.5)), 20)
    if happens(0.05):
        picture[*rng.integers(side, size=(2, rng.integers(1, 30)))] = 255
    pixels = np.rint(picture.clip(0, 255)).astype(np.uint8)
    if happens(0.12):
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_UNCHANGED)
    return scene.but(picture=pixels.astype(np.float32))


def _unmixed(scene: Scene, counterstain: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The amounts of haematoxylin, the counterstain and what is left over, and those three dyes."""
    dyes = np.array([HAEMATOXYLIN, counterstain, np.cross(HAEMATOXYLIN, counterstain)], "f4")
    density = -np.log((scene.picture.clip(0, 255) + 4) / 259)
    return cv2.transform(density, np.linalg.inv(dyes).T), dyes


def _stained(scene: Scene, amounts: np.ndarray, dyes: np.ndarray, rng: Rng) -> Scene:
    dyes = dyes + rng.normal(0, 0.06, (3, 3)).astype(np.float32)
    if rng.random() < 0.2:
        # A nuclear marker, such as Ki-67, turns some nuclei brown.
        share = rng.uniform(0.1, 1)
        marked = _by_nucleus(scene, lambda n: (rng.random(n) < share) * rng.uniform(0.3, 1, n))
        amounts[..., 2] = marked * (amounts[..., 0].clip(0) + 0.15) * rng.uniform(1, 3)
        amounts[..., 0] *= 1 - 0.7 * marked
        amounts[..., 1] *= rng.uniform(0, 0.5)
        dyes[2] = DAB + rng.normal(0, 0.06, 3)
    white = rng.uniform(215, 265) * spread(rng, 0.04, 3)
    return scene.but(picture=white * np.exp(-cv2.transform(amounts, dyes.T).clip(-0.1)))


def _by_nucleus(scene: Scene, values) -> np.ndarray:
    """An image with one of `values(count)` on each nucleus, and zero between them."""
    table = np.asarray(values(int(scene.nuclei.max()) + 1), np.float32)
    table[0] = 0
    return blurred(table[scene.nuclei], 0.7)


def _cytoplasm(scene: Scene, rng: Rng) -> np.ndarray:
    shape, size = scene.nuclei.shape, min(scene.diameter, 40)
    cells = blurred(scene.nuclei > 0, size * rng.uniform(0.2, 0.6))
    cells = (rng.uniform(4, 20) * cells * np.exp(smooth_noise(shape, size, rng)) - 0.5).clip(0, 1)
    grain = np.exp(rng.uniform(0.1, 0.5) * smooth_noise(shape, between(rng, 0.6, 4), rng))
    return cells * grain * (1 - rng.random() * blurred(scene.nuclei > 0, 0.8))


def _spots(shape: tuple[int, ...], count: int, radius: float, rng: Rng) -> np.ndarray:
    spots = np.zeros(shape, np.float32)
    for x, y in rng.integers(shape[0], size=(count, 2)).tolist():
        cv2.circle(spots, (x, y), int(radius * rng.uniform(0.6, 1.2)), rng.uniform(0.5, 1.8), -1)
    return blurred(spots, 0.7)
