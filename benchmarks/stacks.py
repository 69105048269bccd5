"""Large inputs made of the real frames, and a watch on a process's memory."""

import threading
from contextlib import contextmanager, suppress
from itertools import cycle, islice

import imageio.v3 as iio
import numpy as np
import psutil
import tifffile

from tools.reference_data import DATA


def frames(count):
    """Real 1000×1000 frames, over and over."""
    real = [iio.imread(path) for path in sorted((DATA / "rcm/test/images").iterdir())]
    return islice(cycle(real), count)


def write_stack(path, planes):
    sizes = {"PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75, "PhysicalSizeZ": 4}
    shape, metadata = (planes, 1000, 1000), {"axes": "ZYX"} | sizes
    options = {"photometric": "minisblack", "ome": True, "bigtiff": True}
    tifffile.imwrite(path, frames(planes), shape=shape, dtype="u1", metadata=metadata, **options)
    return path


def write_mosaic(path):
    """10,000×10,000, all tissue."""
    tiles = np.stack([frame[200:600, 300:700] for frame in frames(625)])
    mosaic = tiles.reshape(25, 25, 400, 400).swapaxes(1, 2).reshape(10_000, 10_000)
    tifffile.imwrite(path, mosaic, tile=(512, 512))
    return path


@contextmanager
def peak_memory(process):
    """Yields a list whose one item is the most megabytes that the process has held."""
    peak, stop = [0], threading.Event()

    def watch():
        with suppress(psutil.Error):
            while not stop.wait(0.01):
                peak[0] = max(peak[0], process.memory_info().rss / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    stop.set()
