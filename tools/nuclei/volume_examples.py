"""What the 3-D network learns from: embryos, and simulated volumes of every kind."""

import dataclasses
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_nucseg.nuclei.model import shipped_model
from napari_nucseg.nuclei.volume.inputs import DIAMETER, volume_inputs
from napari_nucseg.nuclei.volume.levels import FINEST, Levels
from napari_nucseg.nuclei.volume.simulate import Microscope, Nuclei, simulate_volume

from .data import Frame, set_frames

EMBRYO_STEP = 1.75 / 0.8
"""Between the training embryos' planes, in pixel widths."""
HELD_OUT = ("Emb03", "Emb07")
"""Settings are chosen on these embryos, and only the score's ANN learns from them."""
LEVELS, SIDE = 26, 88


@dataclasses.dataclass(frozen=True, eq=False)
class Example:
    inputs: np.ndarray
    """From `volume_inputs`."""
    labels: np.ndarray
    """On the levels, at twice the inputs' resolution."""
    spacing: float


def embryos(*, held_out: bool) -> list[Frame]:
    frames = set_frames("bbbc050_3d", "learn") + set_frames("bbbc050_3d", "validation")
    frames = [frame for frame in frames if frame.path.name.startswith(HELD_OUT) == held_out]
    return frames if held_out else [*map(_mended, frames)]


def random_volume(
    rng: np.random.Generator, levels: int = LEVELS, side: int = SIDE
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An image, its labels and its depths in pixels, with nuclei about `DIAMETER` across."""

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def often(share: float) -> bool:
        return bool(rng.random() < share)

    nuclei = Nuclei(
        diameter=DIAMETER * float(np.exp(rng.normal(0.08, 0.18))),
        packing=between(0.2, 0.9) if often(0.65) else between(0.005, 0.2),
        variety=rng.uniform(0.05, 0.25),
        elongation=rng.uniform(0.02, 0.33),
        height=between(0.45, 1.7) if often(0.4) else 1,
        lumpiness=rng.uniform(0, 0.13),
        overlap=rng.uniform(-0.1, 0.25),
        unevenness=rng.uniform(0.05, 0.5),
        texture=rng.uniform(0, 0.5),
        grain=between(0.6, 3),
        rim=rng.uniform(-1.9, 1.3) * often(0.7),
        nucleoli=rng.choice([0, rng.uniform(-0.9, 0), rng.uniform(0, 1.5)]),
        seams=rng.uniform(0, 0.8) * often(0.6),
        background=between(0.005, 0.4),
    )
    microscope = Microscope(
        blur=between(0.4, 1.4),
        focal_depth=between(1.2, 4),
        section=between(5, 16) if often(0.12) else between(0.7, 4.5),
        fading=rng.uniform(0, 0.8),
        photons=between(8, 600),
        read_noise=between(0.3, 3),
    )
    if often(0.35):
        # Cultured cells on a spinning disc: flat and sharp, with ghosts above and below them.
        nuclei = dataclasses.replace(
            nuclei,
            height=rng.uniform(0.5, 1),
            packing=between(0.03, 0.35),
            grain=between(0.5, 1.2),
            rim=rng.uniform(-0.3, 0.9),
        )
        microscope = dataclasses.replace(
            microscope,
            blur=between(0.35, 0.9),
            section=between(0.6, 2),
            haze=rng.uniform(0.2, 0.7),
            photons=between(60, 4000),
        )
    step = DIAMETER * (FINEST if often(0.55) else between(FINEST, 0.55) * min(nuclei.height, 1))
    step = max(step, DIAMETER * FINEST)
    steps = step * (rng.uniform(0.6, 1.4, levels) if often(0.15) else np.ones(levels))
    depths = np.rint(steps.cumsum())
    depths = depths[depths < 5 * levels]
    image, labels = simulate_volume(depths, side, int(rng.integers(2**31)), nuclei, microscope)
    return image, labels, depths


def simulated(rng: np.random.Generator) -> Example:
    image, labels, depths = random_volume(rng)
    even = np.linspace(depths[0], depths[-1], len(depths))
    return _example(_disturbed(image, rng), labels, even, rng)


def embryo(frame: Frame, rng: np.random.Generator) -> Example:
    """Turned, scaled, squeezed along z, and seen with other noise."""
    zoom = DIAMETER / frame.diameter * np.exp(rng.normal(0.1, 0.15))
    side = min(int(max(frame.labels.shape[1:]) * zoom) // 8 * 8, 104)
    middle = np.array(ndimage.center_of_mass(frame.labels.any(axis=0)))[::-1]
    matrix = cv2.getRotationMatrix2D(middle.tolist(), rng.uniform(0, 360), zoom)
    matrix[:, 2] += side / 2 - middle + rng.normal(0, 3, 2)
    planes = frame.image.astype(np.float32)
    if (blur := 0.3 * np.sqrt(max(zoom**-2 - 1, 0)) + rng.uniform(0, 1) ** 3) > 0.2:
        planes = ndimage.gaussian_filter(planes, (0, blur, blur))

    def warped(stack: np.ndarray, how: int, border: int) -> np.ndarray:
        return np.stack([cv2.warpAffine(p, matrix, (side, side), None, how, border) for p in stack])

    image = warped(planes, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
    labels = warped(frame.labels.astype(np.uint16), cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    image += rng.normal(0, rng.uniform(0, 1.2) ** 2 * planes[:, :10].std(), image.shape)
    step = EMBRYO_STEP * zoom * rng.uniform(0.55, 1.1)
    # What the border reflects is another nucleus, and so needs another label.
    return _example(_disturbed(image, rng), label(labels), step * np.arange(len(image)), rng)


def lone_nuclei(frames: list[Frame]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For those that touch no other: their light, with its blur, and each voxel's depth in them."""
    cut = []
    for frame in (frame for frame in frames if len(np.unique(frame.labels)) > 6):
        for index, box in enumerate(ndimage.find_objects(frame.labels), 1):
            if box is None or box[0].start < 2 or box[0].stop > len(frame.labels) - 2:
                continue
            box = tuple(slice(max(side.start - 4, 0), side.stop + 4) for side in box)
            labels, image = frame.labels[box], frame.image[box].astype(np.float32)
            own, others = labels == index, (labels > 0) & (labels != index)
            distance = ndimage.distance_transform_edt(~own)
            if own.sum() > 500 and not others[distance < 2.5].any():
                light = image - np.percentile(ndimage.uniform_filter(image, 3), 15)
                light *= np.clip(2 - distance / 2, 0, 1) * ~others / light[own].mean()
                cut.append((light, ndimage.distance_transform_edt(own, (0.8, 1, 1))))
    return cut


def crowded(nuclei: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> Frame:
    """A late embryo put together from `lone_nuclei`: unlike the real ones, it has sure labels."""
    shape = np.array([56, 112, 112])
    image, deepest = np.zeros((2, *shape), np.float32)
    labels, count, wanted = np.zeros(shape, np.uint16), 0, rng.integers(20, 70)
    overlap, reach = rng.uniform(0.03, 0.2), rng.uniform(0.6, 1)
    for _ in range(300):
        light, depth = nuclei[rng.integers(len(nuclei))]
        if rng.random() < 0.5:
            light, depth = light.swapaxes(1, 2), depth.swapaxes(1, 2)
        place = (1 + rng.uniform(-1, 1, 3) * (1, reach, reach)) / 2
        corner = ((shape - light.shape) * place).astype(int)
        box = tuple(map(slice, corner, corner + light.shape, strict=True))
        if count < wanted and (labels[box][depth > 0] > 0).mean() < overlap:
            count += 1
            own = depth > deepest[box]
            labels[box][own], deepest[box][own] = count, depth[own]
            light = light * np.exp(rng.normal(0, 0.25))
            # Nuclei that press on each other do not share their space.
            image[box] += light - 0.6 * np.minimum(image[box], light).clip(0)
    haze = ndimage.uniform_filter(ndimage.uniform_filter(image, (11, 9, 9)), (11, 9, 9))
    image += rng.uniform(0, 1.5) * haze
    image *= np.linspace(1, rng.uniform(0.35, 1), len(image))[:, None, None]
    image += rng.normal(0, rng.uniform(0.03, 0.16), shape) * np.sqrt(0.5 + image.clip(0))
    return Frame(Path("crowded"), image, labels, 16.0)


def _mended(frame: Frame) -> Frame:
    """The labels of late embryos were parted by a program, which left splinters: rejoin those."""
    labels = frame.labels.astype(np.uint16)
    volumes = np.bincount(labels.ravel())
    usual = np.median(volumes[1:][volumes[1:] > 0])
    for small in np.flatnonzero((volumes > 0) & (volumes < 0.3 * usual)):
        splinter = labels == small
        beside = labels[ndimage.binary_dilation(splinter) & ~splinter]
        if (beside > 0).mean() > 0.2:
            labels[splinter] = np.bincount(beside[beside > 0]).argmax()
    return dataclasses.replace(frame, labels=labels)


def _disturbed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 255, perhaps with a gamma, saturation, a black level, flicker or specks."""
    low, high = np.percentile(image, [0.1, 99.95])
    image = ((image - low) / (high - low)).astype(np.float32)
    if rng.random() < 0.2:
        specks = (rng.random(image.shape) < rng.uniform(0, 1e-4)).astype(np.float32)
        specks = ndimage.gaussian_filter(specks, rng.uniform(0.4, 1.0))
        image += specks * (rng.uniform(0.3, 2) / (specks.max() or 1))
    if rng.random() < 0.25:
        image = image.clip(0) ** rng.uniform(0.6, 1.4)
    if rng.random() < 0.15:
        image = image.clip(None, rng.uniform(0.5, 1))
    if rng.random() < 0.1:
        image = image.clip(np.percentile(image, rng.uniform(5, 40)))
    if rng.random() < 0.15:
        image *= rng.normal(1, 0.05, (len(image), 1, 1))
    return (10 + 200 * image).astype(np.float32)


def _example(
    image: np.ndarray, labels: np.ndarray, depths: np.ndarray, rng: np.random.Generator
) -> Example:
    levels = Levels.through(depths.tolist(), DIAMETER)
    field = np.ones(image.shape[1:], bool)
    if rng.random() < 0.3:  # The grid reaches up to seven pixels beyond the frame.
        field[-rng.integers(1, 8) :] = field[:, -rng.integers(1, 8) :] = False
    pictures = (
        field * sum(share * image[z] for z, share in levels.weights(level).items())
        for level in range(len(levels))
    )
    inputs = volume_inputs(pictures, field, levels.spacing, shipped_model("general"), False)
    nearest = np.abs(levels.of_planes - np.arange(len(levels))[:, None]).argmin(axis=1)
    return Example(inputs, (labels[nearest] * field).astype(np.uint16), levels.spacing)
