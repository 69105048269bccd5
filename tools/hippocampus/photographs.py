"""Patches of real images: sections with and without a hippocampus, and other micrographs."""

import collections
import dataclasses
import functools
from collections.abc import Mapping

import cv2
import imageio.v3 as iio
import numpy as np

from napari_nucseg.hippocampus import synthetic_section
from napari_nucseg.hippocampus.steps.atlas_fit import localize_labels
from napari_nucseg.hippocampus.steps.cuts import cuts_to_try

from ..reference_data import DATA
from .patch import Cutter, Patch
from .sections import UNCERTAIN, RealSection, real_sections

_DORSAL = (305, 100, 155)
"""The voxel about which the paper's synthetic images lie."""
_OTHER_MICROGRAPHS = (
    "rcm/train/images",
    *(f"nuclei_sets/{name}/images" for name in ("kromp", "monuseg", "gbm40", "ihc_tma")),
)


@dataclasses.dataclass(frozen=True, eq=False)
class Photograph:
    levels: list[tuple[np.ndarray, ...]]
    """A pyramid of pairs: three colours with cells bright; and sp, sg and what is known."""
    pixel: float
    spots: np.ndarray
    """The (x, y) of some pixels in the layers."""
    section: RealSection | None = None
    fields: np.ndarray | None = None
    exactness: float = 1
    """From 0 to 1: how exact its labels are, and so how often the outliner sees it."""

    def patch(self, cutter: Cutter, on_layers: float) -> Patch:
        near = len(self.spots) and cutter.chance(on_layers)
        anywhere = cutter.random.uniform(0.1, 0.9, (1, 2)) * self.levels[0][0].shape[1::-1]
        where = cutter.warp(
            cutter.spot(self.spots if near else anywhere, self.pixel), self.pixel, 40
        )
        level = int(np.clip(np.log2(cutter.pixel / self.pixel) + 0.35, 0, len(self.levels) - 1))
        colour, truth = (
            cv2.remap(part, (where + 0.5) / 2**level - 0.5, None, cv2.INTER_LINEAR, None, border)
            / np.float32(255)
            for part, border in zip(
                self.levels[level], (cv2.BORDER_REPLICATE, cv2.BORDER_CONSTANT), strict=True
            )
        )
        light = colour @ cutter.random.dirichlet((1.5, 1.5, 1.5)).astype(np.float32)
        size = np.array(self.levels[0][0].shape[1::-1], np.float32)
        inside = cv2.inRange(where, (0, 0), tuple(map(float, size - 1))) > 0
        patch = Patch(light, truth[..., :2].copy(), truth[..., 2].copy(), inside)
        # The only ones with layers that are no real section are the paper's, which are sagittal.
        patch.plane = self.section.plane if self.section else "sagittal"
        place = (self.section.number, np.nan, np.nan) if self.section else _DORSAL
        patch.place = np.full((*light.shape, 3), place, np.float32)
        if self.fields is not None:
            patch.fields = cv2.remap(self.fields, where, None, cv2.INTER_NEAREST)
        if near:
            _restain(cutter, patch)
        return patch


class Album:
    """The photographs that one build may learn from, each source as likely as its share says."""

    def __init__(
        self, left_out: str | None, more_layers: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """`more_layers` has labels, by name, for sections that come with none."""
        self.labelled = collections.defaultdict(list)
        self.negative = collections.defaultdict(list)
        for section in real_sections():
            if section.fold == left_out:
                continue
            layers = section.layers()
            if section.plane is None:
                self.negative[section.source].append(_of_section(section, None, 1))
            elif layers is not None:
                exactness = (
                    0.1 if section.subfields_path else 1 if section.source == "crops" else 0.6
                )
                self.labelled[section.source].append(_of_section(section, layers, exactness))
            elif more_layers and section.name in more_layers:
                guessed = _of_section(section, more_layers[section.name], exactness=0)
                self.labelled[section.source].append(guessed)
        self.labelled["paper"] = _synthetic_sections()

    @staticmethod
    def pick(sources: Mapping[str, list[Photograph]], random: np.random.Generator) -> Photograph:
        """A source with many sections counts for more, but far from in proportion."""
        groups = list(sources.values())
        shares = np.array([len(group) for group in groups]) ** 0.4
        group = groups[random.choice(len(groups), p=shares / shares.sum())]
        return group[random.integers(len(group))]


@functools.cache
def other_micrographs() -> list[Photograph]:
    """No brain at all. Each is taken for a field of 5 mm."""
    paths = [
        path for folder in _OTHER_MICROGRAPHS for path in sorted((DATA / folder).iterdir())[:10]
    ]
    images = map(iio.imread, paths)
    return [_photograph(image, None, 5000 / len(image)) for image in images]


@functools.cache
def _synthetic_sections() -> list[Photograph]:
    """The paper's synthetic images, from seeds that no test or benchmark uses."""
    sizes = (2.1, 4.2, 4.2, 8.4, 12.6) * 2
    pairs = (synthetic_section(1000 + i, pixel_size=size) for i, size in enumerate(sizes))
    return [
        dataclasses.replace(_photograph(255 - image, layers, size), exactness=0.3)
        for (image, layers), size in zip(pairs, sizes, strict=True)
    ]


def _of_section(section: RealSection, layers: np.ndarray | None, exactness: float) -> Photograph:
    image = section.image()
    plain = _photograph(
        255 - image if section.dark_cells else image, layers, _pixel(section, layers)
    )
    fields = section.subfields()
    if fields is not None:
        fields = np.where(fields <= 3, fields, 0).astype(np.uint8)
    return dataclasses.replace(plain, section=section, fields=fields, exactness=exactness)


def _pixel(section: RealSection, layers: np.ndarray | None) -> float:
    """The listed sizes are rough, and brains shrink. The atlas's fit to the layers tells better."""
    if layers is not None and section.plane:
        place = localize_labels(layers, section.pixel_size, cuts_to_try(section.plane, None))
        if place and place.confidence > 0.5:
            return float(abs(np.linalg.det(place.atlas_matrix)) ** -0.5)
    return section.pixel_size


def _photograph(image: np.ndarray, layers: np.ndarray | None, pixel: float) -> Photograph:
    colour = np.dstack([image] * 3) if image.ndim == 2 else image[..., :3]
    layers = np.zeros(image.shape[:2], np.uint8) if layers is None else layers
    truth = np.dstack([layers == 1, layers == 2, layers != UNCERTAIN]) * np.uint8(255)
    levels = [(np.ascontiguousarray(colour), truth)]
    while min(levels[-1][0].shape[:2]) > 40:
        levels.append(
            tuple(cv2.resize(part, None, None, 0.5, 0.5, cv2.INTER_AREA) for part in levels[-1])
        )
    return Photograph(levels, pixel, np.argwhere(np.isin(layers, (1, 2)))[::9, ::-1])


def _restain(cutter: Cutter, patch: Patch) -> None:
    """Another gene or dye: each stretch of a layer stains more strongly, or hardly at all."""
    layers = cutter.blurred(patch.layers, 12)
    around = np.clip(1 - 4 * layers.sum(axis=-1), 0.001, 1)
    neuropil = cutter.blurred(patch.light * around, 60) / cutter.blurred(around, 60)
    for mask in cv2.split(layers):
        if cutter.chance(0.4):
            gain = np.exp(cutter.random.normal(-0.25, 0.5) + 0.35 * cutter.noise(600))
            patch.light += np.minimum(2.5 * mask, 1) * (gain - 1) * (patch.light - neuropil)
    if cutter.chance(0.3):
        # Other stains shade the regions otherwise.
        spread = float(patch.light.std())
        shades = cutter.blurred(patch.light, cutter.between(60, 150))
        turns = (shades - shades.mean()) / (spread + 1e-6) * cutter.between(1, 3)
        patch.light += spread * cutter.between(0, 1) * np.sin(turns + cutter.between(0, 6.3))
