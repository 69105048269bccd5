"""Patches rendered from cuts of the atlas, in stains of every kind.

They supply the planes, tilts and levels that no real section shows, and each pixel's place in the
atlas. A stain is a random mixture of cell bodies, neuropil and fibres.
"""

import dataclasses
import functools

import cv2
import numpy as np

from napari_nucseg.hippocampus.steps.cuts import VOXEL

from .atlas import Cut, structure_paths
from .patch import Cutter, Patch

# How many cuts are made in each plane, between which voxels, and how far they tilt, in degrees.
_CUTS = (
    ("coronal", 110, (254, 300), (6, 3)),
    ("coronal", 110, (290, 358), (6, 3)),
    ("coronal", 60, (20, 510), (6, 3)),
    ("sagittal", 110, (72, 222), (5, 6)),
    ("horizontal", 60, (70, 250), (7, 3)),
)
# How densely cells lie in a structure whose path holds the words. The first match counts.
_DENSITIES = (
    ("ventricular systems", 0.0),
    ("fiber tracts", 0.12),
    ("hippocampal region/dentate gyrus/dentate gyrus, polymorph", 0.15),
    ("hippocampal region/induseum", 0.5),
    ("hippocampal region/fasciola", 0.5),
    ("hippocampal region", 0.04),
    ("granular layer", 0.95),
    ("granule layer", 0.7),
    ("mitral layer", 0.7),
    ("medial habenula", 0.7),
    ("calleja", 0.7),
    ("glomerular layer", 0.45),
    ("molecular layer", 0.06),
    ("stratum radiatum", 0.06),
    ("subiculum", 0.25),
    ("pyramidal layer", 0.55),
    ("layer 1", 0.06),
    ("layer 2", 0.34),
    ("", 0.24),
)


@dataclasses.dataclass(frozen=True)
class _Drawn:
    """A cut, ready to be rendered."""

    plane: str
    structures: np.ndarray
    ridges: np.ndarray
    fields: np.ndarray
    place: np.ndarray
    """The atlas's voxel, as an affine map of (x, y, 1)."""
    layer_spots: np.ndarray
    tissue_spots: np.ndarray


def rendered(cutter: Cutter, on_layers: float) -> Patch:
    """`on_layers` is the share of patches that are centred near a layer."""
    cut = _drawn(int(cutter.random.integers(len(_cuts()))))
    near = len(cut.layer_spots) and cutter.chance(on_layers)
    where = cutter.warp(
        cutter.spot(cut.layer_spots if near else cut.tissue_spots, VOXEL), VOXEL, 45
    )
    structures, fields = (
        cv2.remap(one, where, None, cv2.INTER_NEAREST) for one in (cut.structures, cut.fields)
    )
    ridges = cv2.remap(cut.ridges, where, None, cv2.INTER_CUBIC)
    # Real layers are mostly thinner than the atlas draws them.
    edge = cutter.random.uniform(0.5, (0.86, 0.8)).astype(np.float32)
    edge = np.minimum(edge + 0.03 * cutter.noise(500)[..., None], 0.88)
    layers = np.clip((ridges - edge) * (70 / cutter.pixel) + 0.5, 0, 1)
    layers[..., 0] *= 1 - layers[..., 1]
    light, tissue = _stained(cutter, structures, layers, fields)
    place = cv2.transform(where, cut.place)
    if cutter.chance(0.25):
        # One hemisphere, or a piece that was cut out.
        beyond = place[..., 2] - 228 if cutter.chance(0.6) else 40 * cutter.noise(5000) - 20
        tissue = tissue * (kept := np.clip(4 * cutter.noise(600) - beyond, 0, 1))
        layers *= kept[..., None]
    light = _mounted(cutter, light, tissue)
    known = np.ones_like(light)
    return Patch(light, layers, known, known > 0, fields, place, cut.plane)


def _stained(
    cutter: Cutter, structures: np.ndarray, layers: np.ndarray, fields: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The light of the tissue, and where the tissue is."""
    random, (densities, fibres, families) = cutter.random, _kinds()

    def varied(sigma: float) -> np.ndarray:
        """A factor for each structure. Kindred ones are alike."""
        draws = random.normal(0, sigma, (len(families), len(densities))) * [[0.8], [0.6], [0.35]]
        return np.exp(np.take_along_axis(draws, families, axis=1).sum(axis=0))

    one_gene = cutter.chance(0.3)
    variety = cutter.between(0.3, 1.0) if one_gene else cutter.between(0.05, 0.3)
    density = densities * varied(variety) * cutter.between(0.4, 1.3)
    density[fibres] *= cutter.between(0.2, 2.2)
    neuropil = varied(cutter.between(0.05, 0.3))
    neuropil[fibres] *= cutter.factor(0.5)
    tables = np.stack([density, neuropil, densities > 0, fibres], -1).astype(np.float32)
    density, neuropil, tissue, fibre = cv2.split(cutter.blurred(tables[structures], 16))
    density = cutter.blurred(density, cutter.between(5, 35))

    strengths = np.exp(random.normal(0, 0.7 * variety, 5)).astype(np.float32)
    strengths[1:4] *= cutter.between(0.3, 0.9) * cutter.factor(0.5 * variety)
    sp = cutter.blurred(strengths[fields], 60) * np.exp(0.15 * cutter.noise(700))
    for mask, strength in zip(cv2.split(layers), (sp, strengths[4]), strict=True):
        mask = cutter.blurred(mask, cutter.between(2, 12))
        density += mask * (strength - density)
    grain = (
        np.sqrt(np.clip(density, 0, 0.4)) * cutter.between(0.05, 0.5) * min(1, 14 / cutter.pixel)
    )
    light = np.maximum(density + grain * cutter.noise(cutter.between(8, 28)), 0)
    # Neuropil shines in fluorescence. In a stain of neuropil, the layers are what stays pale.
    share = cutter.between(-0.5, 0.5) if cutter.chance(0.45) else cutter.between(0, 0.1)
    outside_layers = 1 - np.minimum(layers.sum(axis=-1), 1)
    light += share * (neuropil - 1) * outside_layers * (1 + 0.1 * cutter.noise(60))
    light += fibre * random.normal(0, 0.3) * cutter.chance(0.4)
    light += cutter.between(0, 0.03) * cutter.noise(cutter.between(60, 250))

    # Purkinje cells lie in a thin, curved sheet on the granular layer, and other genes mark others.
    if cutter.chance(0.5):
        chosen = (densities > 0.9) | ((random.random(len(densities)) < 0.04) & (densities > 0.1))
        side = cutter.blurred(chosen[structures], cutter.between(20, 50))
        beads = np.clip(1 + cutter.between(0, 0.6) * cutter.noise(40), 0, None)
        light += (4 * side * (1 - side)) ** 3 * beads * cutter.between(0.2, 1) * outside_layers

    # Ventricles open within the fibres, and clefts along the border of the hippocampus.
    room = cutter.blurred(fibre, 70) + 0.18 * cutter.noise(900) + 0.04 * cutter.noise(150)
    ventricle = np.clip(12 * (room - cutter.between(0.7, 1.2)), 0, 1) * fibre
    hippocampus = cutter.blurred((densities[structures] == 0.04), 30)
    border = 4 * hippocampus * (1 - hippocampus) * (1 - cutter.blurred(fibre, 40)) ** 3
    cleft = np.clip(3 * border + cutter.noise(700) - cutter.between(2, 4.5), 0, 1) * (border > 0.3)
    light += border**3 * cutter.between(0, 0.3) * np.clip(cutter.noise(200) + 0.5, 0, 2)
    plexus = np.clip(cutter.noise(70) + cutter.noise(600) - 0.8, 0, 1) * ventricle
    light += plexus * cutter.between(0, 0.8)
    return light, tissue * (1 - np.maximum(ventricle, cleft) + plexus).clip(0, 1)


def _mounted(cutter: Cutter, light: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """On glass, with pia and the lining of the ventricles."""
    soft = cutter.blurred(tissue, cutter.between(10, 35))
    lining = np.clip(4 * soft * (1 - soft), 0, 1) ** 2 * np.clip(1 + cutter.noise(400), 0, 2)
    glass = -cutter.between(0, 0.5) if cutter.chance(0.8) else cutter.between(0.3, 1.5)
    light = glass + tissue * (light - glass)
    return light + lining * cutter.between(0, 1) ** 2


@functools.cache
def _cuts() -> list[tuple[str, float, tuple[float, float]]]:
    random = np.random.default_rng(0)
    return [
        (plane, number, tuple(random.normal(0, tilt)))
        for plane, count, span, tilt in _CUTS
        for number in np.linspace(*span, count)
    ]


@functools.cache
def _drawn(index: int) -> _Drawn:
    cut = Cut(*_cuts()[index])
    structures, (ridges, fields) = cut.structures(), cut.layers()
    # Half of the other spots are on dense layers, which are the most like the hippocampus.
    dense = _kinds()[0][structures] > 0.4
    share = dense.sum() / (structures > 0).sum() + 0.01
    others = dense | (structures > 0) & (np.random.default_rng(index).random(dense.shape) < share)
    spots = (np.argwhere(mask)[::9, ::-1] for mask in (ridges.max(-1) > 0.9, others))
    return _Drawn(cut.plane, structures, ridges, fields, cut.place[:, [1, 0, 2]], *spots)


@functools.cache
def _kinds() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each structure's density of cells, whether it is of fibres, and three kinds of its family."""
    paths = structure_paths()
    densities = [next(d for words, d in _DENSITIES if words in path) * bool(path) for path in paths]
    divisions = ["/".join(path.split("/")[:6]) for path in paths]
    strata = [path.rsplit(", ", 1)[-1] for path in paths]
    families = [np.unique(names, return_inverse=True)[1] for names in (divisions, strata, paths)]
    return np.array(densities), np.array(["fiber" in path for path in paths]), np.array(families)
