"""Simulated images to try things on. `nucseg view` shows the first when it is given none."""

import cv2
import numpy as np
from skimage.color import rgb_from_hdx

from ..image.image import Image
from .simulate import PIXEL_SIZE, Z_STEP, simulate_stack, smooth_noise
from .volume.simulate import Microscope, Nuclei, Specimen


def sample_stack() -> Image:
    data, _ = simulate_stack()
    depths = tuple(z * Z_STEP for z in range(len(data)))
    return Image(data, PIXEL_SIZE, depths, name="simulated epithelium")


def sample_volume() -> Image:
    """Nuclei of 8 µm in a block of tissue, and a marker that a third of them have."""
    pixel_size, step, rng = 0.5, 2, np.random.default_rng(0)
    specimen = Specimen.grown(range(0, 96, step), 224, Nuclei(diameter=16, packing=0.14), rng)
    positive = rng.random(specimen.labels.max() + 1) < 1 / 3
    positive[0] = False
    marker = np.where(positive[specimen.labels], specimen.dye, np.float32(0.12))
    scope = Microscope(fading=0.3, photons=60)
    return Image.from_array(
        np.stack([specimen.imaged(dye, scope, rng) for dye in (specimen.dye, marker)]),
        channel_axis=0,
        channel=0,
        channel_names=("DAPI", "marker"),
        pixel_size=pixel_size,
        depths=tuple(z * step * pixel_size for z in range(len(specimen.planes))),
        name="simulated tissue",
    )


def sample_stain() -> tuple[Image, np.ndarray, np.ndarray]:
    """A section's edge in haematoxylin and DAB; its labels; and the ids of the brown nuclei.

    Most of those lie in one patch, so that a region drawn around it differs from the rest.
    """
    size, rng = 512, np.random.default_rng(0)
    specimen = Specimen.grown(range(1), size, Nuclei(diameter=18, packing=0.2), rng)
    labels, dye = specimen.labels[0], specimen.dye[0]
    y, x = np.indices(labels.shape) / size
    tissue = y + 0.3 * x + 0.02 * smooth_noise(labels.shape, 40, rng) > 0.3
    labels = np.where(np.isin(labels, labels[~tissue]), 0, labels)
    nuclei = labels > 0
    ids, first = np.unique(labels[nuclei], return_index=True)
    in_patch = np.hypot(y - 0.62, x - 0.62)[nuclei][first] < 0.27
    positive = ids[rng.random(len(ids)) < np.where(in_patch, 0.75, 0.08)]
    brown, chromatin = np.isin(labels, positive), nuclei * dye / dye[nuclei].mean()
    cytoplasm = tissue * np.exp(0.3 * smooth_noise(labels.shape, 1.5, rng))
    haematoxylin = 0.13 * cytoplasm + np.where(brown, 0.2, 0.5) * chromatin
    dab = 0.03 * cytoplasm + 0.7 * brown * chromatin
    density = cv2.GaussianBlur(np.dstack([haematoxylin, dab]) @ rgb_from_hdx[:2], (0, 0), 0.9)
    rgb = np.rint(rng.normal(244 * 10**-density, 2).clip(0, 255)).astype(np.uint8)
    image = Image.from_array(rgb, channel_axis=-1, pixel_size=0.5, name="simulated stain")
    return image, labels, positive
