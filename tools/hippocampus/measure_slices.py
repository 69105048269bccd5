"""Measure the sagittal slices of the paper's method from the Allen atlas.

python -m tools.hippocampus.measure_slices
"""

import cv2
import numpy as np
from scipy import ndimage

from napari_nucseg.hippocampus.steps.cuts import VOXEL
from napari_nucseg.hippocampus.steps.lines import Line, centre_lines
from napari_nucseg.hippocampus.steps.paper.atlas import TISSUE_PIXEL

from .atlas import SUBFIELD_IDS, annotation
from .models import WEIGHTS

SLICES = range(84, 217, 3)
"""From lateral to medial. The midline is plane 228."""
PIXEL = 12.5
"""µm."""
POINTS = 48
VENTRAL = 3600
"""µm from the top of the atlas. A piece that begins below this is ventral hippocampus..."""
FIRST_DIVIDED = 117
"""...from this plane on. More laterally, the hippocampus is in one piece."""


def tissue_of(plane: int) -> np.ndarray:
    # Ventricles and fissures count as tissue: a section's outline is all that is compared.
    tissue = ndimage.binary_fill_holes(annotation()[0][:, :, plane].T > 0).astype(np.float32)
    zoom = VOXEL / TISSUE_PIXEL
    smooth = ndimage.gaussian_filter(tissue, (2, 4))
    return cv2.resize(smooth, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) > 0.5


def layers_of(plane: int) -> np.ndarray:
    """Labels with pixels of `PIXEL`, cut at half of each layer's local peak."""
    indices, ids = annotation()
    slab, zoom, heights = ids[indices[:, :, plane - 3 : plane + 4].T], VOXEL / PIXEL, []
    for own in (SUBFIELD_IDS[:3], SUBFIELD_IDS[3:]):
        # CCFv2 was drawn coronally, so a sagittal plane is jagged.
        share = ndimage.gaussian_filter(np.isin(slab, own).astype(np.float32), (1.1, 0.9, 2.2))[3]
        peak = ndimage.gaussian_filter(ndimage.maximum_filter(share, 5), 1)
        height = share / np.maximum(peak, 0.35)
        heights.append(cv2.resize(height, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC))
    return np.argmax([np.full_like(heights[0], 0.5), *heights], axis=0).astype(np.uint8)


def lines_of(plane: int) -> list[Line]:
    labels = layers_of(plane)
    to_microns = np.array([[PIXEL, 0, PIXEL / 2], [0, PIXEL, PIXEL / 2]])
    lines = [line.smoothed(4).transformed(to_microns) for line in centre_lines(labels, 100)]
    return [line.resampled(POINTS) for line in lines if line.length > 200]


def main() -> None:
    lines = [(plane, line) for plane in SLICES for line in lines_of(plane)]
    np.savez_compressed(
        WEIGHTS / "atlas.npz",
        version=1,
        numbers=list(SLICES),
        tissue=[tissue_of(plane) for plane in SLICES],
        line_index=[
            (plane, line.layer, plane >= FIRST_DIVIDED and line.points[:, 0].min() > VENTRAL)
            for plane, line in lines
        ],
        line_samples=np.rint([np.c_[line.points, line.widths] for _, line in lines]),
    )


if __name__ == "__main__":
    main()
