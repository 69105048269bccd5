"""Time and memory of the shipped nuclei models, beside Voronoi-Otsu."""

import functools
import multiprocessing
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask.array as da
import numpy as np
import psutil

from napari_nucseg import segment_nuclei
from napari_nucseg.cores import limited_to
from napari_nucseg.measure.scores import compare, scores
from napari_nucseg.nuclei.model import shipped_model
from napari_nucseg.nuclei.pipeline import segment_plane
from napari_nucseg.nuclei.settings import NucleiSettings
from napari_nucseg.nuclei.simulate import image_model
from tools.nuclei.data import rcm_frames, set_frames

from .methods import METHODS, Table, voronoi_otsu

USUAL = 8 / 0.75


def tissue(size: int) -> np.ndarray:
    """A plane that tissue fills: the middles of the test frames, side by side."""
    middles = [frame.image[235:645, 270:680] for frame in rcm_frames("test")]
    side = size // 410 + 1
    order = np.random.default_rng(0).integers(len(middles), size=(side, side))
    return np.block([[middles[i] for i in row] for row in order])[:size, :size].copy()


def speed() -> Table:
    """Milliseconds a plane (and how many times as fast as the peer)."""
    peer = voronoi_otsu()
    yield "Plane", "Size known", "Nothing set", "`paper`", "Voronoi-Otsu"
    for name, planes in {
        "Real frame, 1000 × 1000": [(frame.image, USUAL) for frame in rcm_frames("test")],
        "Tissue, 256 × 256": [(tissue(256), USUAL)],
        "Tissue, 1000 × 1000": [(tissue(1000), USUAL)],
        "Tissue, 4000 × 4000": [(tissue(4000), USUAL)],
        "5,000 nuclei, 1400 × 1400": [(image_model(size=1400, count=5000)[0], USUAL)],
        "H&E, 1000 × 1000": _of_set("monuseg"),
        "DAPI tissue, 256 × 256": _of_set("tissue_dapi"),
        "DAPI tumour and cultures (`kromp`), up to 1360 × 1024": _of_set("kromp"),
        "DAB, 301 × 301": _of_set("ihc_tma"),
        "Large fluorescent nuclei, 1349 × 1030": _of_set("coelho_u2os"),
    }.items():
        times = np.mean([_milliseconds(_rivals(*each, peer)) for each in planes], axis=0)
        theirs = times[-1] if peer else np.nan
        yield name, *(f"{ms:.0f} ({theirs / ms:.1f})" for ms in times[:3]), f"{theirs:.0f}"


def _rivals(plane: np.ndarray, size: float, peer: Callable | None) -> list[Callable]:
    ours = functools.partial(segment_nuclei, plane, channel_axis=-1 if plane.ndim == 3 else None)
    options = {"nucleus_size": size}, {}, {"nucleus_size": size, "method": "paper"}
    theirs = [functools.partial(peer, np.atleast_3d(plane)[..., 0])] if peer else []
    return [functools.partial(ours, **each) for each in options] + theirs


def networks() -> Table:
    """The outlining networks alone."""
    yield "Network", "Milliseconds a megapixel"
    for name in ("reflectance", "general"):
        model = shipped_model(name)
        inputs = np.random.default_rng(0).normal(size=(model.channels, 1000, 1024))
        (taken,) = _milliseconds([functools.partial(model.maps, inputs.astype(np.float32))])
        yield f"`{name}`", f"{taken / 1.024:.0f}"


def _of_set(name: str) -> list[tuple[np.ndarray, float]]:
    """The first test images of a set, each with the size of its nuclei."""
    return [(frame.image, frame.diameter) for frame in set_frames(name, "test")[:5]]


def first_plane() -> Table:
    """Start and scaling."""
    yield "Method", "First plane in a new process, s", "A stack of 60 on two cores against one"
    stack = np.array([frame.image for frame in rcm_frames("test")] * 4)
    for method in METHODS:
        script = (
            "from napari_nucseg import segment_nuclei\n"
            "from napari_nucseg.nuclei.simulate import image_model\n"
            f"segment_nuclei(image_model()[0], method={method!r})"
        )
        start = timeit.timeit(
            lambda s=script: subprocess.run([sys.executable, "-c", s], check=True), number=1
        )
        work, times = functools.partial(segment_nuclei, stack, method=method), [np.inf] * 2
        for count in (1, 2) * 3:
            with limited_to(count):
                times[count - 1] = min(times[count - 1], timeit.timeit(work, number=1))
        yield method, f"{start:.1f}", f"{times[0] / times[1]:.2f}×"


def mosaic() -> Table:
    """Mosaics in tiles."""
    yield "Method", "10,000×10,000: seconds", "Peak memory, GB", "F1 to untiled, at 5000×5000"
    plane = tissue(5000)
    for method in METHODS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(_run_mosaic, method).result()
        tiled = segment_nuclei(plane, method=method)
        whole = segment_plane(plane, NucleiSettings(method=method)).labels
        yield (
            method,
            f"{seconds:.1f}",
            f"{peak / 1e9:.2f}",
            f"{scores([compare(tiled, whole)])['f1']:.4f}",
        )


def _run_mosaic(method: str) -> tuple[float, int]:
    """Seconds, and the most memory that the process held, looked at every 5 ms."""
    plane = da.from_array(tissue(10_000), chunks=2048)
    start, peak, process = time.perf_counter(), 0, psutil.Process()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(segment_nuclei(plane, method=method).compute)
        while not job.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        job.result()
    return time.perf_counter() - start, peak


def _milliseconds(functions: list[Callable]) -> np.ndarray:
    """For each function, the best of three runs.

    They take turns, so that a change in the machine's speed falls on all alike.
    """
    with limited_to(1):
        runs = [[timeit.timeit(function, number=1) for function in functions] for _ in range(3)]
    return 1000 * np.min(runs, axis=0)
