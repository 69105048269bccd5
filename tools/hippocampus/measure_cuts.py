"""Measure the layers of the atlas in cuts of every plane, for the package to ship.

python -m tools.hippocampus.measure_cuts
"""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from napari_nucseg.hippocampus.steps.cuts import PLANES

from .atlas import Cut
from .models import WEIGHTS

# The voxels at which each plane is cut, and its tilts in degrees.
_CUTS = {
    "sagittal": (range(69, 220, 3), [(0, 0), (0, -9), (0, 9), (-9, 0), (9, 0)]),
    "coronal": (range(248, 365, 4), [(tilt, 0) for tilt in (0, -6, 6, -12, 12)]),
    "horizontal": (range(68, 253, 6), [(tilt, 0) for tilt in (0, -10, 10)]),
}
_MIDLINE = 228


def layer_pixels(cut: Cut) -> np.ndarray:
    """The (y, x, subfield) of pixels along the middle of the layers, in one hemisphere."""
    ridges, fields = cut.layers()
    rows = []
    for ridge, subfields in zip(cv2.split(ridges), (fields, np.full_like(fields, 4)), strict=True):
        mask = cv2.GaussianBlur(ridge, (0, 0), 1) > 0.45
        # A layer that is cut at a glancing angle is a patch, which a line does not stand for.
        patch = cv2.erode(mask.view(np.uint8), np.ones((5, 5))) > 0
        middle = skeletonize(mask) | (patch & (np.indices(mask.shape) % 4 == 0).all(axis=0))
        if cut.plane != "sagittal":
            middle[:, :_MIDLINE] = False
        rows.append(np.c_[np.argwhere(middle), subfields[middle]])
    return np.concatenate(rows).astype(np.int16)


def outline(cut: Cut) -> np.ndarray:
    """The (y, x) of the corners of the tissue's largest piece."""
    tissue = cv2.GaussianBlur((cut.structures() > 0).astype(np.float32), (0, 0), 3) > 0.5
    contours, _ = cv2.findContours(tissue.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 1, closed=True)
    return corners[:, 0, ::-1].astype(np.int16)


def main() -> None:
    arrays: dict[str, list] = {name: [] for name in ("cuts", "places", "pixels", "outlines")}
    for plane, (numbers, tilts) in _CUTS.items():
        for cut in (Cut(plane, number, tilt) for number in numbers for tilt in tilts):
            pixels, corners = layer_pixels(cut), outline(cut)
            if len(pixels) >= 25:
                about = PLANES.index(plane), cut.number, np.hypot(*cut.tilt)
                arrays["cuts"].append([(*about, len(pixels), len(corners))])
                arrays["places"].append([cut.place])
                arrays["pixels"].append(pixels)
                arrays["outlines"].append(corners)
    joined = {name: np.concatenate(parts) for name, parts in arrays.items()}
    np.savez_compressed(WEIGHTS / "cuts.npz", **joined | {"cuts": joined["cuts"].astype(np.int16)})


if __name__ == "__main__":
    main()
