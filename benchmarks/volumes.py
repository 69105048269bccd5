"""Accuracy, time and memory in 3-D: python -m benchmarks.volumes [SECTION...]

The sections are accuracy, reflectance, speed, command and window. The last needs a display.
"""

import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import cv2
import dask
import dask.array as da
import numpy as np
import psutil
import tifffile

from napari_nucseg import evaluate, segment_nuclei
from napari_nucseg.image.image import Image
from napari_nucseg.nuclei.volume.simulate import (
    Microscope,
    Nuclei,
    simulate_epithelium,
    simulate_volume,
)
from tools.nuclei.data import set_frames

from .commands import nuclei
from .nuclei.__main__ import print_table
from .stacks import peak_memory

Rows = Iterator[tuple[object, ...]]
EVEN = range(0, 80, 2)
SIMULATED = {
    "Simulated tissue": (EVEN, Nuclei(), Microscope()),
    "Packed, with no seam between nuclei": (EVEN, Nuclei(packing=0.7, seams=0), Microscope()),
    "Steps of half a nucleus": (range(0, 105, 7), Nuclei(), Microscope()),
    "Steps of 1 to 5 pixels": (np.cumsum([1, 4, 2, 5, 3, 1, 5] * 4), Nuclei(), Microscope()),
    "90% of the light lost with depth": (EVEN, Nuclei(), Microscope(fading=0.9, photons=20)),
    "An open pinhole": (EVEN, Nuclei(packing=0.1), Microscope(section=6)),
    "Flat nuclei on a spinning disc": (
        EVEN,
        Nuclei(diameter=18, packing=0.12, height=0.65),
        Microscope(blur=0.5, section=0.8, photons=2000, haze=0.5),
    ),
}


def scored(stacks: Iterable[tuple[Image, np.ndarray]]) -> list[object]:
    """Nuclei; then F1 and volume in 3-D, and with the planes' own sections joined."""
    totals = np.zeros((2, 5))
    for image, truth in stacks:
        for total, link in zip(totals, (True, False), strict=True):
            row = evaluate(segment_nuclei(image, link=link), truth, link=True).iloc[-1]
            count, voxels = row["objects_3d"] + row["reference_objects_3d"], (truth > 0).sum()
            total += [
                *(row["f1_3d"] * count, count),
                *(row["volume_ratio"] * voxels, voxels),
                row["reference_objects_3d"],
            ]
    return [int(totals[0, 4]), *(totals[:, [0, 2]] / totals[:, [1, 3]]).ravel().tolist()]


def calibrated(pixels: np.ndarray, pixel_size: float, depths: Iterable[float]) -> Image:
    return Image(pixels, pixel_size, tuple(map(float, depths)))


def accuracy() -> Rows:
    """3-D F1 at IoU 0.5 and total volume against the reference, with only the calibration given."""
    yield "Stacks", "Nuclei", "F1", "Volume", "F1, sections joined", "Volume, sections joined"
    for name, size in (("bbbc050_3d", 0.8), ("stardist_3d", 1)):
        frames = set_frames(name, "test")
        images = [calibrated(f.image, size, 2 * np.arange(len(f.image))) for f in frames]
        yield name, *scored(zip(images, (frame.labels for frame in frames), strict=True))
    for name, (depths, *recipe) in SIMULATED.items():
        pixels, truth = simulate_volume(depths, 128, 100, *recipe)
        yield name, *scored([(calibrated(pixels, 0.5, np.divide(depths, 2)), truth)])


def reflectance() -> Rows:
    """What linking does to the planes of simulated reflectance stacks."""
    yield "Z step, µm", "3-D F1", "Volume", "Worst change of a plane's F1", "Of its NCR"
    for step in (1, 2, 4):
        pixels, truth = simulate_epithelium(range(0, 64, step), seed=100)
        flat, solid = (
            evaluate(segment_nuclei(pixels, pixel_size=0.75, **options), truth, pixels)
            for options in ({}, {"link": True, "z_step": 0.75 * step})
        )
        changes = (solid["f1"] - flat["f1"]).min(), (solid["ncr"] / flat["ncr"] - 1).abs().max()
        yield 0.75 * step, *solid.iloc[-1][["f1_3d", "volume_ratio"]], *map(float, changes)


@cache
def piece(kind: str) -> tuple[np.ndarray, float, float]:
    """Pixels to tile a large stack with, their size and their z step."""
    if kind == "Reflectance":
        within_field = simulate_epithelium(range(0, 100, 2), 370)[0][:, 60:310, 60:310]
        return within_field, 0.75, 1.5
    if kind == "Nuclei of 40 pixels":
        pixels = simulate_volume(range(0, 100, 2), 88)[0]
        return np.stack([cv2.resize(plane, (250, 250)) for plane in pixels]), 0.2, 1.1
    return simulate_volume(range(0, 150, 3), 250)[0], 0.5, 1.5


def large(kind: str, planes: int, side: int) -> Image:
    pixels, size, step = piece(kind)
    there_and_back = np.concatenate([pixels, pixels[::-1]])

    def plane(block_id: tuple[int, ...]) -> np.ndarray:
        own = there_and_back[block_id[0] % len(there_and_back)]
        return np.pad(own, (0, side - len(own)), "symmetric")[None]

    chunks = (1,) * planes, (side,), (side,)
    lazy = da.map_blocks(plane, chunks=chunks, meta=pixels[:0])
    return calibrated(lazy, size, step * np.arange(planes))


def processor_seconds(image: Image, *, link: bool) -> float:
    start = time.process_time()
    segment_nuclei(image, link=link).max().compute()
    return time.process_time() - start


def speed() -> Rows:
    """Processor seconds of `segment_nuclei` on two threads, and the process's peak memory."""
    yield "Stack", "Plane by plane", "3-D", "Ratio", "MB"
    sizes = [("Fluorescence", 50, 250), ("Nuclei of 40 pixels", 128, 1000)]
    sizes += [("Reflectance", 128, 1000), ("Fluorescence", 128, 1000), ("Fluorescence", 300, 1000)]
    with dask.config.set(num_workers=2):
        for kind, depth, side in sizes:
            segment_nuclei(large(kind, 8, 250), link=True).compute()
            image = large(kind, depth, side)
            flat = processor_seconds(image, link=False)
            with peak_memory(psutil.Process()) as peak:
                solid = processor_seconds(image, link=True)
            yield f"{kind}, {depth} × {side} × {side}", flat, solid, solid / flat, round(peak[0])


def written(folder: str, planes: int, side: int) -> Path:
    path, image = Path(folder, f"{planes}.tif"), large("Fluorescence", planes, side)
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1.5, "axes": "ZYX"}
    pages = (image.data[z].compute() for z in range(planes))
    tifffile.imwrite(path, pages, shape=image.shape, dtype="u2", ome=True, metadata=sizes)
    return path


def command() -> Rows:
    """Seconds and peak megabytes of `nucseg nuclei` on two threads."""
    yield "Stack", "Plane by plane", "--link"
    with tempfile.TemporaryDirectory() as folder:
        for planes, side in ((50, 250), (128, 1000)):
            path = written(folder, planes, side)
            runs = [nuclei(path, "--threads", "2", *link) for link in ([], ["--link"])]
            yield f"{planes} × {side} × {side}", *(f"{s:.0f} s, {peak:.0f} MB" for s, peak in runs)


def window(sides: tuple[int, ...] = (250, 1000)) -> Rows:
    """Seconds in the window, on 50 planes."""
    import napari

    from napari_nucseg.nuclei import quick_edits
    from napari_nucseg.viewer import add_nuclei

    from .viewer import drawn, milliseconds, wait

    yield "Side", "Provisional labels", "3-D labels", "Delete", "Another threshold"
    viewer = napari.Viewer()
    for side in sides:
        pixels = large("Fluorescence", 50, side).data.compute()
        image = viewer.add_image(pixels, scale=(1.5, 0.5, 0.5), units="um")
        layer = add_nuclei(viewer, image, link=True)
        store, z = layer.data.store, layer.data.link.z

        def final(store=store, z=z) -> None:
            wait(lambda: store.ready(z))

        times = [milliseconds(drawn, layer), milliseconds(final)]
        layer.data.await_planes([z])
        point = tuple(np.argwhere(store.labels(z))[1000])
        times.append(milliseconds(quick_edits.delete, store, z, point))
        store.method = store.method.configured(store.method.settings.replace(threshold=0.4), None)
        times.append(milliseconds(final))
        yield side, *(np.array([times[0], times[0] + times[1], *times[2:]]) / 1000).tolist()
        store.undo()
        viewer.layers.clear()
    viewer.close()


SECTIONS = {table.__name__: table for table in (accuracy, reflectance, speed, command, window)}

if __name__ == "__main__":
    cv2.setNumThreads(1)
    for section in sys.argv[1:] or SECTIONS:
        print_table(str(SECTIONS[section].__doc__).rstrip("."), SECTIONS[section]())
