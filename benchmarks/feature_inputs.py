"""What the features are timed on. Each fills a folder at so many `times` the usual size."""

import imageio.v3 as iio
import numpy as np
import tifffile

from napari_nucseg import save_outlines
from napari_nucseg.hippocampus import coronal_section

from .review import stack_and_labels
from .study import copied_results
from .volumes import written


def volume(folder, times):
    side = round(250 * times**0.5)
    written(folder, 50, side).rename(folder / "volume.tif")
    return f"50 × {side} × {side}"


def two_channels(folder, times):
    """Planes of 1000 × 1000 with 841 ellipsoids each, their labels, and two regions."""
    rng, planes = np.random.default_rng(0), 6 * times
    labels = np.zeros((planes, 1000, 1000), np.uint16)
    z, y, x = np.indices((6, 31, 31)) - np.array([2.5, 15, 15])[:, None, None, None]
    places = np.mgrid[0:planes:6, 0:969:34, 0:969:34].reshape(3, -1).T
    for label, (first, top, left) in enumerate(places, 1):
        a, b = rng.uniform(6, 10, 2)
        inside = (z / 2.8) ** 2 + (y / a) ** 2 + (x / b) ** 2 < 1
        labels[first : first + 6, top : top + 31, left : left + 31][inside] = label
    noise = rng.integers(100, 200, (1000, 1000), np.uint16)
    pixels = np.stack([noise + np.uint16(2000) * (labels > 0), noise + 1500 * (labels % 2)])
    about = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    about |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1.5}
    tifffile.imwrite(folder / "image.ome.tif", pixels, metadata=about)
    tifffile.imwrite(folder / "labels.tif", labels, photometric="minisblack")
    halves = 1 + np.indices((1000, 1000))[1] // 500
    save_outlines(halves, folder / "regions.geojson", names={1: "left", 2: "right"})
    return f"{planes} planes"


def confocal(folder, times):
    """Real frames with their reference labels."""
    frames, labels = stack_and_labels(4 * times)
    about = {"axes": "ZYX", "PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75, "PhysicalSizeZ": 16}
    for name, pixels in {"frames.tif": frames, "labels.tif": labels}.items():
        tifffile.imwrite(folder / name, pixels, ome=True, photometric="minisblack", metadata=about)
    return f"{len(frames)} frames"


def results(folder, times):
    copied_results(folder, 50 * times).rename(folder / "results")
    return f"{50 * times} stacks"


def brain(folder, times):
    """Simulated coronal sections of 2850 × 2000."""
    (folder / "brain").mkdir()
    sections = [coronal_section(level, pixel_size=4)[0] for level in (-1.8, -2.0, -2.2)]
    for i in range(3 * times):
        section = np.roll(sections[i // times], i, axis=1)
        iio.imwrite(folder / "brain" / f"section_{i + 1}.tif", section)
    return f"{3 * times} sections"
