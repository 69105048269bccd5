"""Large inputs made of the real frames, and a watch on a process's memory."""

import threading
from contextlib import contextmanager, suppress
from itertools import cycle, islice, product

import cv2
import imagecodecs
import imageio.v3 as iio
import numpy as np
import psutil
import tifffile

from tools.reference_data import DATA

TILE = 256


def frames(count):
    """Real 1000×1000 frames, over and over."""
    real = [iio.imread(path) for path in sorted((DATA / "rcm/test/images").iterdir())]
    return islice(cycle(real), count)


def write_stack(path, planes, first=0):
    """With another `first`, its pixels are another stack's."""
    sizes = {"PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75, "PhysicalSizeZ": 4}
    shape, metadata = (planes, 1000, 1000), {"axes": "ZYX"} | sizes
    options = {"photometric": "minisblack", "ome": True, "bigtiff": True}
    pixels = (np.roll(frame, first, axis=1) for frame in frames(planes))
    tifffile.imwrite(path, pixels, shape=shape, dtype="u1", metadata=metadata, **options)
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


def write_slide(path, side=30_000, section=4):
    """A tiled JPEG pyramid of bare glass, with a round section of `section` × `section` real H&E
    fields of 1000 × 1000, and the number of nuclei that were labelled in it."""
    folder = DATA / "nuclei_sets/monuseg"
    names = islice(cycle(sorted((folder / "images").iterdir())), section**2)
    pairs = [(iio.imread(p), iio.imread(next(folder.glob(f"labels/{p.stem}.*")))) for p in names]
    width, corner = 1000 * section, side // 3
    disc = np.hypot(*np.ogrid[-1 : 1 : width * 1j, -1 : 1 : width * 1j]) < 1
    tissue, nuclei = np.empty((width, width, 3), np.uint8), 0
    for i, (field, labels) in enumerate(pairs):
        box = tuple(slice(1000 * n, 1000 * n + 1000) for n in divmod(i, section))
        tissue[box] = field
        nuclei += len(np.unique(labels[disc[box]])) - 1
    glass = np.random.default_rng(0).normal(242, 1.5, (TILE, TILE, 3)).astype(np.uint8)
    bare = _jpeg(glass)

    def tiles(step):
        small = cv2.resize(tissue, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        inside, start = disc[::step, ::step], corner // step
        for top, left in product(range(-start, side // step - start, TILE), repeat=2):
            box = np.s_[max(top, 0) : max(top + TILE, 0), max(left, 0) : max(left + TILE, 0)]
            if inside[box].any():
                y, x = np.nonzero(inside[box])
                tile = glass.copy()
                tile[y + max(-top, 0), x + max(-left, 0)] = small[box][y, x]
            yield _jpeg(tile) if inside[box].any() else bare

    _write_pyramid(path, tiles, side, 0.25)
    return path, nuclei


def write_full_slide(path, side=30_000):
    """As `write_slide`, but all tissue: 8 × 8 real fields at half their size, over and over."""
    folder = DATA / "nuclei_sets/monuseg"
    names = list(islice(cycle(sorted((folder / "images").iterdir())), 64))
    fields = [cv2.resize(iio.imread(p), (512, 512), interpolation=cv2.INTER_AREA) for p in names]
    tissue = np.reshape(fields, (8, 8, 512, 512, 3)).swapaxes(1, 2).reshape(4096, 4096, 3)
    counts = [
        len(np.unique(iio.imread(next(folder.glob(f"labels/{p.stem}.*"))))) - 1 for p in names
    ]

    def tiles(step):
        small = cv2.resize(tissue, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        corners = product(range(0, len(small), TILE), repeat=2)
        packed = {(y, x): _jpeg(small[y : y + TILE, x : x + TILE]) for y, x in corners}
        for y, x in product(range(0, side // step, TILE), repeat=2):
            yield packed[y % len(small), x % len(small)]

    _write_pyramid(path, tiles, side, 0.49)
    return path, round(sum(counts) * (side / 4096) ** 2)


def _jpeg(tile):
    return imagecodecs.jpeg8_encode(np.ascontiguousarray(tile), 80)


def _write_pyramid(path, tiles, side, pixel_size):
    options = {"dtype": "u1", "tile": (TILE, TILE), "photometric": "rgb", "compression": "jpeg"}
    sizes = {"axes": "YXS", "PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size}
    with tifffile.TiffWriter(path, ome=True, bigtiff=True) as file:
        file.write(tiles(1), shape=(side, side, 3), subifds=2, metadata=sizes, **options)
        for step in (4, 16):
            file.write(tiles(step), shape=(side // step, side // step, 3), subfiletype=1, **options)
