"""The labelled reference images, as the nuclei tools and benchmarks use them."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np

from napari_nucseg.nuclei.settings import NucleiSettings

from .reference_data import DATA

ROOT = Path(__file__).resolve().parents[1]
WEIGHTS = ROOT / "src" / "napari_nucseg" / "nuclei" / "weights"
HELD_OUT_MODEL = ROOT / "benchmarks" / "adaptive_held_out.npz"
"""The adaptive model that has seen none of the images on which the benchmark scores it."""


@dataclasses.dataclass(frozen=True)
class Frame:
    path: Path
    image: np.ndarray
    labels: np.ndarray
    settings: NucleiSettings

    @property
    def depth(self) -> float:
        return float(self.path.stem.split("_")[1].removesuffix("um"))

    def other(self, folder: str) -> np.ndarray:
        """Other labels of this frame, such as those in "observer_AV"."""
        return iio.imread(self.path.parents[1] / folder / self.path.name)


def rcm_frames(split: str) -> list[Frame]:
    """The paper's "train" or "test" frames, with the labels of its observer KM."""
    settings = NucleiSettings(pixel_size=0.75, full_scale=255)
    return [Frame(*read, settings) for read in _read(DATA / "rcm" / split)]


def dsb_frames(group: str) -> list[Frame]:
    """Data Science Bowl images, "small", "crowded" or "dark_nuclei", with their nucleus sizes."""
    frames = []
    for path, image, labels in _read(DATA / "other_nuclei" / f"dsb2018_{group}"):
        areas = np.unique(labels[labels > 0], return_counts=True)[1]
        size = 2 * np.sqrt(np.median(areas) / np.pi)
        dark = group == "dark_nuclei"
        settings = NucleiSettings(nucleus_size=size, dark_nuclei=dark, full_scale=255)
        frames.append(Frame(path, image, labels, settings))
    return frames


def cornea_frames() -> list[Frame]:
    """Confocal frames of 400 µm with nerves and speckle, but no nuclei."""
    settings = NucleiSettings(pixel_size=400 / 384, full_scale=255)
    images = {path: read_grey(path) for path in sorted(DATA.glob("rcm/cornea_no_nuclei/*.jpg"))}
    return [Frame(path, image, np.zeros_like(image), settings) for path, image in images.items()]


class Collection(NamedTuple):
    rcm: list[Frame]
    dsb_small: list[Frame]
    dsb_crowded: list[Frame]
    dsb_dark: list[Frame]
    cornea: list[Frame]


def split_frames() -> tuple[Collection, Collection]:
    """Frames to learn from and to score on: the paper's split, and alternate ones of the rest."""
    others = [*map(dsb_frames, ("small", "crowded", "dark_nuclei")), cornea_frames()]
    return (
        Collection(rcm_frames("train"), *(group[::2] for group in others)),
        Collection(rcm_frames("test"), *(group[1::2] for group in others)),
    )


def read_grey(path: Path) -> np.ndarray:
    image = iio.imread(path)
    return np.rint(image[..., :3].mean(axis=-1)).astype(np.uint8) if image.ndim == 3 else image


def _read(folder: Path) -> list[tuple[Path, np.ndarray, np.ndarray]]:
    paths = sorted((folder / "images").glob("*.png"))
    if not paths:
        raise SystemExit(f"No reference images in {folder}. Set NUCSEG_DATA to their folder.")
    return [(path, read_grey(path), iio.imread(folder / "labels" / path.name)) for path in paths]
