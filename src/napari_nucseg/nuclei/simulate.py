"""Simulated frames with known nuclei, at the paper's 0.75 µm a pixel."""

import cv2
import numpy as np

from ..errors import NucsegError
from .settings import PAPER_PIXEL_SIZE, WORKING_DIAMETER

PIXEL_SIZE = PAPER_PIXEL_SIZE
Z_STEP = 4.0
"""µm between the planes of `simulate_stack`."""


def image_model(
    contrast: float = 2.0,
    *,
    seed: int = 0,
    size: int = 1000,
    count: int = 750,
    enlarged: float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's image model: round nuclei, apart, on Gaussian white noise.

    Parameters
    ----------
    contrast
        The mean intensity of the nuclei over that of the background.
    seed
        The same seed places the same nuclei at every contrast.
    size, count
        The frame's side in pixels, and the number of nuclei.
    enlarged
        The share of nuclei that have twice the usual diameter.

    Returns
    -------
    image : uint8
    labels : int32
    """
    if not contrast >= 1:
        raise NucsegError(f"contrast must be 1 or more, not {contrast!r}.")
    rng = np.random.default_rng(seed)
    radii = np.where(np.arange(count) < enlarged * count, 11.0, 5.5)
    labels = np.zeros((size, size), np.int32)
    signal = np.zeros((size, size), np.float32)
    background = 150 / contrast
    for label, (radius, (y, x)) in enumerate(zip(radii, _apart(radii, size, rng), strict=True), 1):
        reach = int(radius)
        box = np.s_[y - reach : y + reach + 1, x - reach : x + reach + 1]
        distance = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) / radius
        inside = distance <= 1
        # Level in the middle with a Gaussian rim, as in the frames that the authors released.
        profile = np.exp(-0.5 * (np.maximum(distance[inside] - 0.65, 0) / 0.25) ** 2)
        brightness = np.clip(rng.normal(1, 0.3), 0.3, 1.7) * (150 - background)
        labels[box][inside] = label
        signal[box][inside] = brightness * profile / profile.mean()
    return _as_bytes(background + signal + rng.normal(0, 35, signal.shape)), labels


def simulate_stack(
    planes: int = 16, size: int = 512, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A ZYX stack like epithelium in a round field, and its labels, numbered in each plane.

    From the first plane to the last, cells get smaller, nuclei larger, and contrast lower.
    """
    if planes < 1 or size < 32:
        raise NucsegError("A simulated stack needs at least one plane, of at least 32 pixels.")
    rng = np.random.default_rng(seed)
    field = np.hypot(*(np.indices((size, size)) - (size - 1) / 2)) < 0.48 * size
    frames = [tissue_frame(field, depth, rng) for depth in np.linspace(0, 1, planes)]
    images, labels = zip(*frames, strict=True)
    return np.stack(images), np.stack(labels)


def tissue_frame(
    field: np.ndarray, depth: float, rng: np.random.Generator, enlarged: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """One square frame with cell borders and speckle, at a `depth` from 0 (surface) to 1."""
    size = len(field)
    spacing = 52 - 20 * depth
    centres = _apart(np.full(max(int((size / spacing) ** 2), 1), spacing / 3.2), size, rng)
    labels = np.zeros(field.shape, np.int32)
    nuclei = np.zeros(field.shape, np.float32)
    for label, (y, x) in enumerate(centres[field[*centres.T]].tolist(), 1):
        radius = WORKING_DIAMETER / 2 * (0.92 + 0.2 * depth) * rng.uniform(0.88, 1.12)
        radius *= 2 if rng.random() < enlarged else 1
        stretch = rng.uniform(1, 1.25)
        ellipse = (x, y), (2 * radius * stretch - 1, 2 * radius / stretch - 1), rng.uniform(0, 180)
        cv2.ellipse(labels, ellipse, label, cv2.FILLED)
        cv2.ellipse(nuclei, ellipse, (1.9 - 1.0 * depth) * rng.uniform(0.7, 1.3), cv2.FILLED)
    return reflected(nuclei, centres, field, depth, rng), labels * field


def reflected(
    nuclei: np.ndarray,
    centres: np.ndarray,
    field: np.ndarray,
    depth: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The frame that nuclei of this added scatter give, in cells around these centres."""
    borders = _cell_borders(centres, len(field), rng) * np.exp(
        0.5 * smooth_noise(field.shape, 6, rng)
    )
    cytoplasm = np.exp(0.12 * smooth_noise(field.shape, 3, rng))
    scatter = cytoplasm + nuclei + (1.5 - 1.3 * depth) * borders * (nuclei == 0)
    scatter = cv2.GaussianBlur(scatter, (0, 0), 0.9 + 0.5 * depth)
    shading = (62 + 22 * depth) * np.exp(0.16 * smooth_noise(field.shape, 40, rng))
    speckle = np.exp(0.2 * smooth_noise(field.shape, 0.7, rng))
    return _as_bytes(np.maximum(scatter * shading * speckle, 1) * field)


def smooth_noise(shape: tuple[int, ...], sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Gaussian noise of unit variance, correlated over `sigma` pixels."""
    step = max(int(sigma / 2), 1)
    coarse = rng.standard_normal([side // step + 2 for side in shape], np.float32)
    kernel = cv2.getGaussianKernel(2 * int(3 * sigma / step) + 3, sigma / step)
    kernel = kernel / np.linalg.norm(kernel)
    noise = cv2.sepFilter2D(coarse, -1, kernel, kernel)
    noise = cv2.resize(noise, None, fx=step, fy=step, interpolation=cv2.INTER_CUBIC)
    return noise[: shape[0], : shape[1]]


def _cell_borders(centres: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The wavy edges of the centres' Voronoi cells."""
    free = np.ones((size, size), np.uint8)
    free[*centres.T] = 0
    _, cells = cv2.distanceTransformWithLabels(free, cv2.DIST_L2, 5)
    y, x = (
        axis + 2 * smooth_noise(free.shape, 7, rng) for axis in np.indices(free.shape, np.float32)
    )
    wavy = cv2.remap(cells.astype(np.float32), x, y, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
    return cv2.morphologyEx(wavy, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0


def _apart(radii: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Random centres for discs that touch neither each other nor the frame; largest first."""
    taken = np.zeros((size, size), np.uint8)
    centres: list[tuple[int, int]] = []
    for i, radius in enumerate(radii):
        if i and radius != radii[i - 1]:
            taken[:] = 0
            for (y, x), other in zip(centres, radii, strict=False):
                cv2.circle(taken, (x, y), int(other + radius) + 2, 1, cv2.FILLED)
        margin = min(int(radius), 11)
        for _ in range(1000 if size > 2 * margin else 0):
            y, x = rng.integers(margin, size - margin, 2).tolist()
            if not taken[y, x]:
                break
        else:
            raise NucsegError(f"{len(radii)} nuclei do not fit apart in {size}×{size} pixels.")
        centres.append((y, x))
        cv2.circle(taken, (x, y), int(2 * radius) + 2, 1, cv2.FILLED)
    return np.array(centres, int).reshape(-1, 2)


def _as_bytes(image: np.ndarray) -> np.ndarray:
    return np.rint(image.clip(0, 255)).astype(np.uint8)
