"""Times and memory of the commands, and of measuring: python -m benchmarks.commands [PART...]

`full_slide` takes a quarter of an hour, so runs only when it is named.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import psutil

from .features import NUCSEG
from .stacks import frames, peak_memory, write_full_slide, write_mosaic, write_slide, write_stack


def run(*command, cores=None):
    """Seconds and peak megabytes of a new process."""
    start = time.perf_counter()
    process = psutil.Popen(command, stdout=DEVNULL, stderr=DEVNULL)
    if cores:
        process.cpu_affinity(process.cpu_affinity()[:cores])
    with peak_memory(process) as peak:
        if process.wait():
            sys.exit(f"{command} failed")
    return time.perf_counter() - start, peak[0]


def nuclei(path, *options, cores=None):
    with tempfile.TemporaryDirectory() as out:
        return run(NUCSEG, "nuclei", path, "--out", out, *options, cores=cores)


def start(folder):
    stack = write_stack(folder / "four.tif", 4)
    first = "import napari_nucseg as n, sys; s = n.read_stack(sys.argv[1]); "
    first += "n.segment_nuclei(s.data, pixel_size=s.pixel_size)[0].compute()"
    for name, timed in {
        "nucseg --help": lambda: run(NUCSEG, "--help"),
        "first labelled plane of a new process": lambda: run(sys.executable, "-c", first, stack),
        "nucseg nuclei, 4 planes": lambda: nuclei(stack),
    }.items():
        seconds, megabytes = min(timed() for _ in range(4))
        print(f"{name}: {seconds:.2f} s, {megabytes:.0f} MB")


def measuring(folder):
    from napari_nucseg import measure_nuclei, segment_nuclei

    stack = np.stack(list(frames(200)))
    measure_nuclei(stack[0], segment_nuclei(stack[0]))
    began = time.perf_counter()
    labels = segment_nuclei(stack, pixel_size=0.75)
    segmented = time.perf_counter()
    measure_nuclei(stack, labels, pixel_size=0.75)
    measured = time.perf_counter()
    print(f"200 planes: segment {segmented - began:.1f} s, measure {measured - segmented:.1f} s")


def scaling(folder):
    """What a second core gains, with the start of the command and without it."""
    tiny = write_stack(folder / "tiny.tif", 2)
    least = min(nuclei(tiny, cores=1)[0] for _ in range(2))
    for stacks, planes in ((1, 400), (30, 10)):
        (inputs := folder / f"{stacks} of {planes}").mkdir()
        paths = [write_stack(inputs / f"{i}.tif", planes, first=i) for i in range(stacks)]
        (one, _), (two, memory) = (nuclei(*paths, "--threads", str(n), cores=n) for n in (1, 2))
        print(
            f"nucseg nuclei, {stacks} × {planes} planes: {one:.1f} s on one core, {two:.1f} s on "
            f"two, {one / two:.2f} times as fast, or {(one - least) / (two - least):.2f} without "
            f"the {least:.1f} s that any run takes; {memory:.0f} MB"
        )
        shutil.rmtree(inputs)


def mosaic(folder):
    seconds, megabytes = nuclei(write_mosaic(folder / "mosaic.tif"), "--pixel-size", "0.75")
    print(f"nucseg nuclei, 10,000×10,000: {seconds:.1f} s, {megabytes:.0f} MB")


def slide(folder):
    _slide(*write_slide(folder / "slide.ome.tif"), "30,000×30,000, mostly bare")


def full_slide(folder, side=30_000):
    _slide(*write_full_slide(folder / "slide.ome.tif", side), f"{side:,}×{side:,}, all tissue")


def small_slide(folder):
    full_slide(folder, 10_240)


def _slide(path, labelled, kind):
    out, before = path.with_name("out"), psutil.Process().cpu_times()
    seconds, megabytes = run(NUCSEG, "nuclei", path, "--out", out)
    processor = sum(psutil.Process().cpu_times()[2:4]) - sum(before[2:4])
    (found,) = pd.read_csv(out / "summary.csv")["count"]
    print(
        f"nucseg nuclei, a slide of {kind}: {seconds:.0f} s, {processor:.0f} s of processor time, "
        f"{megabytes:.0f} MB; {found} nuclei, where {labelled} are labelled"
    )


if __name__ == "__main__":
    usual = start, measuring, scaling, mosaic, slide, small_slide
    parts = {part.__name__: part for part in (*usual, full_slide)}
    for name in sys.argv[1:] or [part.__name__ for part in usual]:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
