"""Cuts through the Allen atlas (CCFv2), in any plane and at any tilt."""

import dataclasses
import functools
import json

import cv2
import numpy as np
import tifffile
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ..reference_data import DATA

FOLDER = DATA / "hippocampus" / "atlas"
"""The volume's axes run from front to back, from dorsal to ventral, and from left to right."""
SUBFIELD_IDS = (407, 446, 495, 632)
"""The pyramidal layer of CA1, CA2 and CA3, and the granule layer."""
CENTRE = np.array([305.0, 125.0, 227.5])
"""Between the two hippocampi, in voxels. Cuts are tilted about it."""
# The axes along a cut's rows and columns, and across it.
_AXES = {"sagittal": (1, 0, 2), "coronal": (1, 2, 0), "horizontal": (0, 2, 1)}
_HIPPOCAMPUS = np.s_[235:380, 50:270, 50:406]


@dataclasses.dataclass(frozen=True)
class Cut:
    plane: str
    number: float
    """The voxel at which it crosses the axis across it."""
    tilt: tuple[float, float] = (0, 0)
    """Degrees, about its rows and about its columns."""

    @functools.cached_property
    def voxels(self) -> np.ndarray:
        """Where each of its pixels lies in the atlas, as a (3, Y, X) array."""
        down, across, through = _AXES[self.plane]
        axes, shape = np.eye(3), annotation()[0].shape
        turn = Rotation.from_rotvec(self.tilt @ axes[[across, down]], degrees=True)
        pivot = CENTRE.copy()
        pivot[through] = self.number
        rows, columns = np.ogrid[: shape[down], : shape[across]]
        steps = turn.apply(axes[[down, across]])[..., None, None]
        offsets = steps[0] * (rows - pivot[down]) + steps[1] * (columns - pivot[across])
        return (pivot[:, None, None] + offsets).astype(np.float32)

    @property
    def place(self) -> np.ndarray:
        """The (3, 3) matrix from a pixel's (y, x, 1) to its voxel."""
        origin = self.voxels[:, 0, 0]
        return np.c_[self.voxels[:, 1, 0] - origin, self.voxels[:, 0, 1] - origin, origin]

    def structures(self) -> np.ndarray:
        """Indices into `structure_paths`. CCFv2 was drawn coronally, so other cuts are smoothed."""
        found = ndimage.map_coordinates(annotation()[0], self.voxels, order=0)
        sigma = {"coronal": (1, 1), "sagittal": (1.3, 3), "horizontal": (3, 1.3)}[self.plane]
        smooth, most = np.zeros_like(found), np.zeros(found.shape, np.float32)
        for index, box in enumerate(ndimage.find_objects(found + 1)):
            if box:
                box = tuple(slice(max(0, side.start - 6), side.stop + 6) for side in box)
                mask = (found[box] == index).astype(np.float32)
                share = cv2.GaussianBlur(mask, (0, 0), sigma[1], None, sigma[0])
                smooth[box][share > most[box]] = index
                np.maximum(most[box], share, out=most[box])
        return smooth

    def layers(self) -> tuple[np.ndarray, np.ndarray]:
        """Smooth ridges along sp and sg, about 1 at their crests, and the nearest CA field."""
        corner = np.reshape([side.start for side in _HIPPOCAMPUS], (3, 1, 1))
        shares = [ndimage.map_coordinates(one, self.voxels - corner, order=1) for one in _shares()]
        ridges = []
        for share in (sum(shares[:3]), shares[3]):
            peak = cv2.GaussianBlur(cv2.dilate(share, np.ones((5, 5))), (0, 0), 1)
            ridges.append(share / np.maximum(peak, 0.35))
        fields = np.argmax([cv2.GaussianBlur(share, (0, 0), 1.5) for share in shares[:3]], axis=0)
        return np.dstack(ridges), fields.astype(np.uint8) + 1


@functools.cache
def annotation() -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's index into the structures' ids, and those ids. Index 0 is outside the brain."""
    volume = tifffile.imread(FOLDER / "ccfv2_annotation_25um.tif")
    ids = np.unique(volume[::2, ::2, ::2])
    indices = [
        np.searchsorted(ids, plane).clip(0, len(ids) - 1).astype(np.int16) for plane in volume
    ]
    return np.stack(indices), ids


@functools.cache
def structure_paths() -> list[str]:
    """Each structure's name after those of its ancestors, in lower case."""
    paths = {}
    pending = [("", json.loads((FOLDER / "structure_tree.json").read_bytes())["msg"][0])]
    while pending:
        parent, structure = pending.pop()
        path = paths[structure["id"]] = f"{parent}/{structure['name'].lower()}"
        pending += [(path, child) for child in structure["children"]]
    # CCFv2 gives fibre tracts and ventricles the id of all grey matter.
    paths[8] = "/fiber tracts"
    return [paths.get(int(i), "") for i in annotation()[1]]


@functools.cache
def _shares() -> list[np.ndarray]:
    """How much of each voxel round the hippocampus each subfield fills, smoothed."""
    indices, ids = annotation()
    masks = (ids[indices[_HIPPOCAMPUS]] == i for i in SUBFIELD_IDS)
    return [ndimage.gaussian_filter(mask.astype(np.float32), (2, 0.9, 0.9)) for mask in masks]
