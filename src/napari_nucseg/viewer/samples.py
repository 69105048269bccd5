"""Sample data: simulated images, and one real stack that is downloaded on request."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pooch

from ..errors import NucsegError
from ..image import read_stack
from ..image.image import Image
from ..nuclei import simulate
from ..nuclei.sample import sample_stack, sample_stain, sample_volume
from ..progress import Progress
from .images import LayerData, image_layer
from .opening import channel_layers
from .widgets.tasks import wait

# Site 28 of Harris et al. 2015 (Biomedical Optics Laboratory, Texas A&M University).
REAL_STACK_URL = (
    "https://raw.githubusercontent.com/kmaitland/bmedoptics-segmentation-code/"
    "723d7e28a9141d569eded9c105acfe0bb16e239b/"
    "Cropped%20Images%20for%20Hand%20Segmentation/Originals/{depth}um_PNG%20Files/v0000028.png"
)
REAL_STACK_SHA256 = {
    "7.93": "c5fac5849502fc91d681885cdf041803cbfc3872d574a4d98b82a1e9fea3a5e8",
    "23.78": "ae1a531078119c84941348bc09519033001a48a854830137d39e05a11920c18f",
    "39.63": "d0cd8067ac1631121de070201224a02a5abb3a22b8f0aa1f026037c992dc1b05",
    "63.40": "5a70e7f99c397bfe5e48aaa0f99e441a64d5a982c31fcab9ae705a5966606689",
}


def simulated[T](make: Callable[[], T]) -> T:
    """A sample takes seconds to make."""
    return wait(lambda _: make(), "Making the sample…")


def simulated_stack() -> list[LayerData]:
    return [image_layer(simulated(sample_stack))]


def simulated_volume() -> list[LayerData]:
    return channel_layers(simulated(sample_volume))


def simulated_stain() -> list[LayerData]:
    return [image_layer(simulated(sample_stain)[0])]


def image_model() -> list[LayerData]:
    image, _ = simulate.image_model()
    return [image_layer(Image(image, simulate.PIXEL_SIZE, name="image model"))]


def real_stack() -> list[LayerData]:
    stack = read_stack(wait(_download, "Downloading the confocal stack…"))
    return [image_layer(replace(stack, pixel_size=simulate.PIXEL_SIZE))]


def _download(progress: Progress) -> Path:
    folder = Path(pooch.os_cache("napari-nucseg")) / "porcine mucosa"
    for done, (depth, checksum) in enumerate(REAL_STACK_SHA256.items()):
        progress(done, len(REAL_STACK_SHA256))
        url = REAL_STACK_URL.format(depth=depth)
        try:
            pooch.retrieve(url, f"sha256:{checksum}", f"{depth}um.png", folder)
        except (OSError, ValueError) as error:
            raise NucsegError(f"Could not download the sample from {url}: {error}") from error
    return folder
