"""Simulated stacks with known 3-D nuclei."""

import dataclasses
import math
from collections.abc import Sequence

import cv2
import numpy as np
from scipy import fft
from scipy.spatial.transform import Rotation

from ...errors import NucsegError
from ...measure.shapes import object_shapes
from ..settings import WORKING_DIAMETER
from ..simulate import reflected

_HAZE_DEPTH = 14


@dataclasses.dataclass(frozen=True)
class Nuclei:
    """What lies under the microscope. Lengths are in pixel widths."""

    diameter: float = 14.0
    packing: float = 0.2
    """The share of the volume that nuclei would fill if all found room: from 0.5 they press."""
    variety: float = 0.12
    """The spread of the logarithm of their diameters."""
    elongation: float = 0.15
    """The same for their three axes, which point anywhere."""
    height: float = 1.0
    """Under 1 they are all flattened, as on glass."""
    lumpiness: float = 0.06
    """How far outlines stray from an ellipsoid, in radii."""
    overlap: float = 0.1
    """How far neighbours may press into each other, in diameters."""
    unevenness: float = 0.25
    """The spread of the logarithm of their brightness."""
    texture: float = 0.2
    """The same within a nucleus, over `grain` pixels."""
    grain: float = 1.2
    rim: float = 0.0
    """Above 0 the envelope is brighter than the middle, and below 0 dimmer."""
    nucleoli: float = -0.5
    """How much brighter a few spots are than the rest."""
    seams: float = 0.4
    """How much darker it is where two nuclei touch."""
    background: float = 0.05
    """The glow between them, against their own."""


@dataclasses.dataclass(frozen=True)
class Microscope:
    """A Gaussian beam behind a pinhole. Lengths are in pixel widths."""

    blur: float = 0.8
    """The beam's σ at its focus."""
    focal_depth: float = 2.0
    """The distance from the focus at which the beam has twice the area."""
    section: float = 2.0
    """The distance at which the pinhole lets half the light through. Large in wide field."""
    fading: float = 0.5
    """The share of the light that is lost from the first plane to the last."""
    photons: float = 40.0
    """From a pixel of a typical nucleus."""
    read_noise: float = 1.5
    """In photons."""
    haze: float = 0.0
    """The share of the light that gets past the pinhole from any depth, as on a spinning disc."""


def simulate_volume(
    depths: Sequence[float] = range(0, 80, 2),
    size: int = 160,
    seed: int = 0,
    nuclei: Nuclei | None = None,
    microscope: Microscope | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """A fluorescence stack, and its nuclei with one id each.

    Parameters
    ----------
    depths
        Of the planes, ascending, in pixel widths. The steps may be uneven.
    size
        The side of a plane in pixels.
    seed
        The same seed places the same nuclei under every microscope.
    nuclei, microscope
        By default, tissue with nuclei of 14 pixels under a confocal microscope.

    Returns
    -------
    image : uint16
    labels : int32

    Examples
    --------
    >>> image, labels = simulate_volume(range(0, 30, 3), size=48)
    >>> image.shape
    (10, 48, 48)
    """
    rng = np.random.default_rng(seed)
    specimen = Specimen.grown(depths, size, nuclei or Nuclei(), rng)
    return specimen.imaged(specimen.dye, microscope or Microscope(), rng), specimen.plane_labels


def simulate_epithelium(
    depths: Sequence[float] = range(0, 60, 2), size: int = 256, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A finely stepped reflectance stack at 0.75 µm a pixel, and its nuclei with one id each.

    The parameters are those of `simulate_volume`. Each plane has speckle of its own, and contrast
    falls with depth.
    """
    rng = np.random.default_rng(seed)
    nuclei = Nuclei(1.1 * WORKING_DIAMETER, 0.04, variety=0.08, elongation=0.1, overlap=-0.6)
    labels = Specimen.grown(depths, size, nuclei, rng).plane_labels
    field = np.hypot(*(np.indices((size, size)) - (size - 1) / 2)) < 0.48 * size
    scatter = np.concatenate([[0], rng.uniform(0.7, 1.3, labels.max())]).astype(np.float32)
    planes = []
    for plane, depth in zip(labels, np.linspace(0, 1, len(labels)), strict=True):
        shapes = object_shapes(plane, int(labels.max()))
        centres = np.vstack([shapes.centroid[shapes.area > 0], [0, 0]]).astype(int)
        planes.append(reflected((1.9 - depth) * scatter[plane], centres, field, depth, rng))
    return np.stack(planes), labels * field


@dataclasses.dataclass(frozen=True, eq=False)
class Specimen:
    """Nuclei in cubic voxels, which reach beyond the first and last planes."""

    labels: np.ndarray
    dye: np.ndarray
    planes: np.ndarray
    """The layer of voxels on which each plane is focused."""

    @classmethod
    def grown(
        cls, depths: Sequence[float], size: int, nuclei: Nuclei, rng: np.random.Generator
    ) -> Specimen:
        if not len(depths) or size < 16 or (np.diff(depths) < 0).any():
            raise NucsegError("A simulated volume needs ascending depths, and 16 pixels or more.")
        beyond = math.ceil(nuclei.diameter / 2)
        planes = np.rint(np.subtract(depths, depths[0])).astype(int) + beyond
        shape = (int(planes[-1]) + beyond + 1, size, size)
        labels, nearest, second = _bodies(shape, nuclei, rng)
        brightness = np.exp(rng.normal(0, nuclei.unevenness, labels.max() + 1), dtype=np.float32)
        dye = brightness[labels] * np.exp(nuclei.texture * _noise(shape, nuclei.grain, rng))
        dye *= 1 + nuclei.rim * (np.minimum(nearest, 1) ** 3 - 0.5)
        spots = (_noise(shape, nuclei.diameter / 10, rng) > 1.1) & (nearest < 0.8)
        dye *= 1 + np.float32(nuclei.nucleoli) * spots
        dye *= 1 - np.float32(nuclei.seams) * (second - nearest < 3 / nuclei.diameter)
        glow = nuclei.background * np.exp(0.4 * _noise(shape, nuclei.diameter / 2, rng))
        return cls(labels, dye * (labels > 0) + glow, planes)

    @property
    def plane_labels(self) -> np.ndarray:
        return self.labels[self.planes]

    def imaged(self, dye: np.ndarray, scope: Microscope, rng: np.random.Generator) -> np.ndarray:
        """The planes that a camera records of a dye in this specimen."""
        size = dye.shape[-1]
        squares = fft.fftfreq(size)[:, None] ** 2 + fft.rfftfreq(size) ** 2
        defocus = np.arange(len(dye))[:, None, None]
        variance = scope.blur**2 * (1 + (defocus / scope.focal_depth) ** 2)
        passed = [1 / (1 + (defocus / depth) ** 4) for depth in (scope.section, _HAZE_DEPTH)]
        focused, stray = (each / (2 * each.sum() - 1) for each in passed)
        transfer = np.exp(-2 * np.pi**2 * variance * squares)
        transfer = (transfer * (focused + scope.haze * (stray - focused))).astype(np.float32)
        spectra, layers = fft.rfft2(dye), np.arange(len(dye))
        seen = [(transfer[np.abs(layers - z)] * spectra).sum(axis=0) for z in self.planes]
        light = fft.irfft2(seen, (size, size)).clip(0)
        light *= (1 - scope.fading) ** np.linspace(0, 1, len(light))[:, None, None]
        counts = rng.poisson(scope.photons * light) + rng.normal(0, scope.read_noise, light.shape)
        return np.rint(100 + 1000 * counts / scope.photons).clip(0, 65535).astype(np.uint16)


def _bodies(
    shape: tuple[int, int, int], nuclei: Nuclei, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels, and each voxel's distance in radii from the nearest middle and from the next."""
    labels = np.zeros(shape, np.int32)
    nearest, second = np.full((2, *shape), 2, np.float32)
    lumps = 1 + nuclei.lumpiness * _noise(shape, nuclei.diameter / 5, rng)
    squeeze = np.array([nuclei.height, 1, 1])
    for label, (centre, radius) in enumerate(_places(shape / squeeze, nuclei, rng), 1):
        logs = rng.normal(0, nuclei.elongation, 3).clip(-0.6, 0.6)
        turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()
        to_world = squeeze[:, None] * turn * radius * np.exp(logs - logs.mean())
        centre, reach = centre * squeeze, 1.25 * np.linalg.norm(to_world, axis=1)
        ends = zip(centre - reach, centre + reach + 1, shape, strict=True)
        box = tuple(slice(max(int(low), 0), min(int(high), side)) for low, high, side in ends)
        z, y, x = (axis - at for axis, at in zip(np.ogrid[box], centre, strict=True))
        squares = sum((a * z + b * y + c * x) ** 2 for a, b, c in np.linalg.inv(to_world))
        distance = np.sqrt(squares, dtype=np.float32) * lumps[box]
        labels[box][distance < np.minimum(nearest[box], 1)] = label
        second[box] = np.minimum(second[box], np.maximum(nearest[box], distance))
        nearest[box] = np.minimum(nearest[box], distance)
    return labels, nearest, second


def _places(
    extent: np.ndarray, nuclei: Nuclei, rng: np.random.Generator
) -> list[tuple[np.ndarray, float]]:
    """Centres and radii of balls, each put down at random where there is room."""
    wanted = math.ceil(nuclei.packing * extent.prod() / (np.pi / 6 * nuclei.diameter**3))
    centres, radii = np.empty((0, 3)), np.empty(0)
    for radius in nuclei.diameter / 2 * np.exp(rng.normal(0, nuclei.variety, wanted)):
        tries = rng.random((12, 3)) * extent
        gaps = np.linalg.norm(tries[:, None] - centres, axis=2) / (radii + radius)
        if len(free := tries[(gaps >= 1 - nuclei.overlap).all(axis=1)]):
            centres, radii = np.vstack([centres, free[0]]), np.append(radii, radius)
    return list(zip(centres, radii, strict=True))


def _noise(shape: tuple[int, int, int], sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Of about unit variance, correlated over `sigma` voxels."""
    coarse = [math.ceil(side / (2 * sigma)) + 1 for side in shape]
    knots = rng.standard_normal(coarse, np.float32)
    planes = np.stack([cv2.resize(k, shape[:0:-1], interpolation=cv2.INTER_CUBIC) for k in knots])
    rows = planes.reshape(len(planes), -1)
    return 1.2 * cv2.resize(rows, (rows.shape[1], shape[0])).reshape(shape)
