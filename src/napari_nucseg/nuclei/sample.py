"""Simulated stacks to try things on. `nucseg view` shows the first when it is given none."""

import numpy as np

from ..image.image import Image
from .simulate import PIXEL_SIZE, Z_STEP, simulate_stack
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
