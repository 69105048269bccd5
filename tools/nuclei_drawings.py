"""Drawn training scenes: nuclei and noise as other microscopes show them."""

import cv2
import numpy as np

from napari_nucseg.nuclei.simulate import smooth_noise

from .nuclei_targets import SIZE, Rng, Scene, labelled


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


def colony(rng: Rng) -> Scene:
    """Fluorescent nuclei packed side by side, round or long, in the haze that they give off."""
    shape = SIZE, SIZE
    pitch, stretch = rng.uniform(11, 16), np.exp(rng.uniform(0, 0.45))
    headings = rng.uniform(0, 180) + 25 * smooth_noise(shape, 50, rng)
    room = smooth_noise(shape, 25, rng) > rng.uniform(-1.5, 0.8)
    labels, signal = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    claimed = np.zeros(shape, np.uint8)
    count, disorder, brightness = 0, rng.choice([5, 90]), rng.uniform(0.1, 0.4)
    for y, x in rng.integers(SIZE, size=(4000, 2)).tolist():
        if claimed[y, x] or not room[y, x]:
            continue
        count += 1
        axes = 10.7 * np.exp(rng.normal(0, 0.13)) * np.array([stretch, 1 / stretch])
        angle = float(headings[y, x] + rng.normal(0, disorder))
        cv2.ellipse(labels, ((x, y), axes, angle), count, -1)
        cv2.ellipse(signal, ((x, y), axes, angle), np.exp(rng.normal(0, brightness)), -1)
        cv2.ellipse(claimed, ((x, y), axes * 2 * pitch / 11.7, angle), 1, -1)
    square = np.ones((2, 2), np.uint8)
    seams = cv2.morphologyEx(labels.astype(np.float32), cv2.MORPH_GRADIENT, square) > 0
    signal *= 1 - rng.uniform(0.1, 0.4) * seams
    signal *= np.exp(rng.uniform(0, 0.25) * smooth_noise(shape, rng.uniform(0.7, 2), rng))
    haze = rng.uniform(0, 1.2) * cv2.GaussianBlur(signal, (0, 0), rng.uniform(3, 20))
    grey = cv2.GaussianBlur(signal, (0, 0), rng.uniform(0.4, 1.3)) + haze + rng.uniform(0.02, 0.4)
    grey += rng.uniform(0, 0.08) * rng.standard_normal(shape, np.float32)
    return labelled(np.rint(np.clip(grey * rng.uniform(25, 90), 0, 255)), labels)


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
