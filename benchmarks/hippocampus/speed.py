"""Time and memory of `segment_hippocampus`: `python -m benchmarks.hippocampus.speed`.

Each input is timed in a new process, whose peak memory includes the image itself.
"""

import resource
import statistics
import subprocess
import sys
import time

import cv2
import imageio.v3 as iio
import numpy as np

from napari_nucseg.hippocampus import segment_hippocampus, synthetic_section
from tools.reference_data import DATA

FOLDER = DATA / "hippocampus"


def whole_section(size: tuple[int, int] | None = None) -> np.ndarray:
    image = iio.imread(FOLDER / "whole_sections" / "Prox1.jpg")
    if size is None:
        return image
    # Enlarged alike in both directions, on more glass.
    zoom = size[1] / len(image)
    matrix = np.array([[zoom, 0, (size[0] - zoom * image.shape[1]) / 2], [0, zoom, 0]])
    return cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)


def enlarged(name: str) -> np.ndarray:
    image = iio.imread(FOLDER / "sections" / name)
    zoom = min(3000 / image.shape[1], 2000 / len(image))
    return cv2.warpAffine(image, zoom * np.eye(2, 3), (3000, 2000), borderMode=cv2.BORDER_REPLICATE)


INPUTS = {
    "crop, 700 × 425": lambda: iio.imread(FOLDER / "sagittal_ish" / "images" / "Dsp.png"),
    "real region, 2500 × 2000": lambda: cv2.resize(
        whole_section()[300:800, 1200:1825], (2500, 2000)
    ),
    "synthetic region, 2500 × 2000": lambda: synthetic_section()[0],
    "section, 2980 × 1888": whole_section,
    "coronal section, 3000 × 2000": lambda: enlarged("coronal/rat_nissl_s46.jpg"),
    "caudal section, 3000 × 2000": lambda: enlarged("coronal/ara_plate84.jpg"),
    "cerebellum, 3000 × 2000": lambda: enlarged("negative/ara_plate118.jpg"),
    "section, 15000 × 8000": lambda: whole_section((15000, 8000)),
    "no hippocampus, 2500 × 2000": lambda: cv2.resize(
        whole_section()[400:1200, 1980:], (2500, 2000)
    ),
}


def time_one(name: str, method: str) -> None:
    image, seconds = INPUTS[name](), []
    for _ in range(4):
        start = time.perf_counter()
        found = segment_hippocampus(image, method=method).found
        seconds.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
    times = f"first {seconds[0]:.2f} s, then {statistics.median(seconds[1:]):.2f} s"
    print(f"{name:30} {method:9} {times}, {gigabytes:.2f} GB, found: {found}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        time_one(*sys.argv[1:])
    else:
        for method in ("adaptive", "paper"):
            for name in INPUTS:
                subprocess.run([sys.executable, "-m", __spec__.name, name, method], check=True)
