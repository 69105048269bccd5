"""What happens to a section on the slide, under the microscope and in the file."""

import cv2
import numpy as np

from .patch import Cutter, Patch


def photographed(cutter: Cutter, patch: Patch, coarsest: float) -> np.ndarray:
    """The patch as a grey image with dark cells, from 0 to 1. Its truth is updated.

    `coarsest` is the largest pixel, in µm, that the image may have had.
    """
    shown = patch.light[patch.inside][::7]
    low, high = np.percentile(shown, (0.5, 99.5)) if shown.size else (0, 1)
    light = np.clip((patch.light - low) / (high - low + 1e-6), 0, 1.3).astype(np.float32)
    if cutter.chance(0.15):
        light += _scattered_cells(cutter, patch)
    _add_dirt(cutter, light, patch)
    if cutter.chance(0.4):
        light = (light + 0.3) * np.exp(cutter.between(0, 0.3) * cutter.noise(2500))
    if cutter.chance(0.2):
        light = (light + 0.3) * _tiles(cutter)
    light = np.maximum(light, 0) ** cutter.factor(0.35)
    if cutter.chance(0.25):
        # A thick section in a widefield microscope.
        haze = cutter.blurred(light, cutter.between(20, 120))
        light = cutter.blurred(light, cutter.between(0, 20)) + cutter.between(0, 3) * haze
    if cutter.chance(0.3):
        zoom = min(1, cutter.pixel / (coarsest * cutter.between(0.3, 1)))
        small = cv2.resize(light, None, None, zoom, zoom, cv2.INTER_AREA)
        light = cv2.resize(small, light.shape[::-1], interpolation=cv2.INTER_CUBIC)
    if cutter.chance(0.4):
        light += cutter.noise(cutter.between(0, 30)) * cutter.between(0, 0.35) * light.std()
    light = (light - light.min()) / (np.ptp(light) + 1e-6)
    if cutter.chance(0.15):
        light = np.minimum(light / cutter.between(0.5, 1), 1)
    light *= cutter.between(0.15, 1)
    _frame(cutter, light, patch)
    return 1 - light


def _scattered_cells(cutter: Cutter, patch: Patch) -> np.ndarray:
    """A gene of interneurons or glia, or plaques: spots everywhere, which outshine the layers."""
    radius = max(cutter.between(7, 25), 0.5 * cutter.pixel)
    share = cutter.between(0.003, 0.04) * (cutter.pixel / radius) ** 2
    share = share * np.exp(0.6 * cutter.noise(500)) * (1 + 3 * patch.layers[..., 0])
    cells = cutter.blurred(cutter.random.random(share.shape) < share, radius)
    return cells * 6 * (radius / cutter.pixel) ** 2 * cutter.between(0.2, 1)


def _add_dirt(cutter: Cutter, light: np.ndarray, patch: Patch) -> None:
    """Bubbles, hairs and folds, tears, specks and burnt-in text."""
    random = cutter.random

    def pixels(low: float, high: float) -> int:
        return max(1, round(cutter.between(low, high) / cutter.pixel))

    for kind in np.flatnonzero(random.random(5) < (0.18, 0.25, 0.12, 0.2, 0.07)):
        x, y = map(int, random.integers(cutter.side, size=2))
        mark = np.zeros(light.shape, np.uint8)
        shade = cutter.between(0.7, 1.4) if cutter.chance(0.75) else 0
        if kind == 0:
            radius = pixels(60, 400) if cutter.chance(0.6) else pixels(300, 1500)
            bubble = cv2.circle(mark.copy(), (x, y), radius, 1, -1) > 0
            light[bubble] *= (kept := cutter.between(0.3, 1))
            patch.known[bubble & (patch.layers.sum(axis=-1) > 0.1)] *= kept
            cv2.circle(mark, (x, y), radius, 255, pixels(15, 110))
        elif kind in (1, 2):
            axes, arc = (pixels(300, 2500), pixels(80, 1200)), cutter.between(30, 240)
            cv2.ellipse(mark, (x, y), axes, cutter.between(0, 360), 0, arc, 255, pixels(15, 100))
            shade = 0 if kind == 2 else shade
        elif kind == 3:
            mark = np.uint8(255) * (cutter.noise(cutter.between(40, 200)) > 2.4)
        else:
            text = "".join(random.choice(list("ACDGSUcdeghnprs0123569"), 5))
            cv2.putText(mark, text, (x - 30, y), 0, cutter.between(0.3, 0.9), 255, 1 + (y % 2))
        opacity = cutter.blurred(mark, 8) * (cutter.between(0.3, 1) / 255)
        light += opacity * (shade - light)


def _tiles(cutter: Cutter) -> np.ndarray:
    """The shading of a stitched image."""
    period = cutter.between(400, 1500) / cutter.pixel
    across = cutter.warp(np.zeros(2), cutter.pixel, 0) / period % 1 - cutter.between(0.2, 0.8)
    return 1 - cutter.between(0.1, 0.9) * (across[..., 0] ** 2 + across[..., 1] ** 2)


def _frame(cutter: Cutter, light: np.ndarray, patch: Patch) -> None:
    """Crop it, and give an image that was turned its flat corners."""
    if cutter.chance(0.35):
        top, bottom, left, right = cutter.random.integers(0, cutter.side // 3, 4)
        framed = np.zeros_like(patch.inside)
        framed[top : cutter.side - bottom, left : cutter.side - right] = True
        patch.inside &= framed
    patch.layers[~patch.inside] = 0
    if cutter.chance(0.35):
        light[~patch.inside] = cutter.random.choice([0, light.max(), np.median(light)])
        patch.known[~patch.inside] = 1
        patch.inside[:] = True
    patch.known[~patch.inside] = 0
