"""A square of a section with its truth, and the random ways in which one is cut out."""

import dataclasses

import cv2
import numpy as np


@dataclasses.dataclass
class Patch:
    """All arrays have the square's size."""

    light: np.ndarray
    """Cells are bright. The range is of no account."""
    layers: np.ndarray
    """(Y, X, 2): how much of each pixel is sp, and sg."""
    known: np.ndarray
    """From 0 to 1: how far `layers` can be trusted."""
    inside: np.ndarray
    """False beyond the image's frame."""
    fields: np.ndarray | None = None
    """1, 2 or 3 where the CA field is known."""
    place: np.ndarray | None = None
    """(Y, X, 3): the atlas's voxel, or NaN along the axes where it is not known."""
    plane: str | None = None


@dataclasses.dataclass(frozen=True)
class Cutter:
    """Cuts out one patch, of `side` pixels of `pixel` µm."""

    random: np.random.Generator
    side: int
    pixel: float

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def factor(self, sigma: float) -> float:
        return float(np.exp(self.random.normal(0, sigma)))

    def noise(self, grain: float = 0) -> np.ndarray:
        """Normal noise that varies over `grain` µm."""
        count = min(self.side, int(self.side * self.pixel / max(grain, 1)) + 2)
        noise = self.random.standard_normal((count, count), np.float32)
        return cv2.resize(noise, (self.side, self.side), interpolation=cv2.INTER_CUBIC)

    def blurred(self, image: np.ndarray, reach: float) -> np.ndarray:
        """Over `reach` µm."""
        sigma = min(reach / self.pixel, 12)
        return cv2.GaussianBlur(image.astype(np.float32), (0, 0), max(sigma, 0.3))

    def grid(self) -> np.ndarray:
        """Each pixel's (x, y)."""
        return np.dstack(np.indices((self.side, self.side), np.float32)[::-1])

    def warp(self, centre: np.ndarray, source_pixel: float, bending: float) -> np.ndarray:
        """Each pixel's (x, y) in a source: turned, stretched, and bent by about `bending` µm."""
        angle = self.random.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        stretch = np.eye(2) + self.random.normal(0, 0.07, (2, 2))
        matrix = turn @ stretch * self.pixel / np.sqrt(np.linalg.det(stretch))
        bend = np.dstack([self.noise(1300) + 0.35 * self.noise(450) for _ in "xy"])
        microns = cv2.transform(self.grid() - self.side / 2, matrix) + bending * bend
        return microns / np.float32(source_pixel) + centre.astype(np.float32)

    def spot(self, places: np.ndarray, source_pixel: float) -> np.ndarray:
        """A centre near one of `places`."""
        spread = 0.17 * self.side * self.pixel / source_pixel
        return places[self.random.integers(len(places))] + self.random.normal(0, spread, 2)
