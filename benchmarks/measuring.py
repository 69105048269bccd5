"""Processor time of measuring and exporting: python -m benchmarks.measuring [PART...]

The parts are `function`, `command` and `widget`. Each runs on a small and a large stack of two
channels, whose planes have 1000×1000 pixels and about 800 ellipsoids.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from skimage.measure import regionprops_table

from napari_nucseg import measure_nuclei, read_stack, save_outlines
from napari_nucseg.image.references import read_reference

from .commands import NUCSEG

SIZES = (6, 60)
KNOWN = {"method": "paper", "field": "frame", "nucleus_size": 8}
RULE = {"positive": "GFP_mean", "positive_above": 1000}


def write_specimen(folder, planes):
    """The image, its labels with one id for each nucleus, and two regions."""
    rng = np.random.default_rng(0)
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
    return labels


def timed(name, action):
    start = time.process_time()
    result = action()
    print(f"  {name}: {time.process_time() - start:.2f} s", flush=True)
    return result


def function(folder, labels):
    stack = read_stack(folder / "image.ome.tif", channel="DAPI")
    more = {"link": True, "regions": folder / "regions.geojson", **RULE, **KNOWN}
    measure_nuclei(
        None, labels[:2], channels={"GFP": labels[:2]}, pixel_size=1, z_step=1, link=True
    )
    measure_nuclei(stack.data[0], labels[0], **KNOWN)
    found = timed("measure_nuclei", lambda: measure_nuclei(stack, labels, **KNOWN))
    timed("with 3-D, regions and a threshold", lambda: measure_nuclei(stack, labels, **more))
    shapes = ["area", "centroid", "axis_major_length", "solidity", "perimeter_crofton"]
    both = np.dstack([stack.plane(2), stack.at(channel=1).plane(2)]).compute()
    timed(
        "scikit-image on one plane, without rings",
        lambda: regionprops_table(labels[2], both, [*shapes, "intensity_mean", "intensity_median"]),
    )
    save_outlines(labels[0], folder / "first.zip")
    for name in ("nuclei.zip", "nuclei.geojson"):
        path = folder / name
        timed(
            f"write {name}, {len(found.nuclei):,} outlines",
            lambda path=path: save_outlines(labels, path, table=found.nuclei),
        )
        back = timed(
            f"read {name}", lambda path=path: np.asarray(read_reference(path, labels.shape))
        )
        assert np.array_equal(back, labels)


def command(folder, labels):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in (KNOWN | RULE).items()]
    options += ["--channel=DAPI", "--link", "--regions=regions.geojson", "--renumber", "--qupath"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [NUCSEG, "measure", "image.ome.tif", "labels.tif", "--out=out", *options]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"  nucseg measure, with all of it: {sum(after[:2]) - sum(before[:2]):.2f} s")


def widget(folder, labels):
    import napari

    from napari_nucseg.viewer.workflow import PLUGIN

    from .viewer import wait

    viewer = napari.Viewer()
    image = viewer.open(folder / "image.ome.tif", plugin=PLUGIN)[0]
    layer = viewer.add_labels(labels.copy(), scale=image.scale, units=image.units)
    panel = viewer.window.add_plugin_dock_widget(PLUGIN, "Measure")[1]
    wait(lambda: panel.found)

    def until(action, done):
        action()
        wait(done)

    def solids():
        return len(panel.found.objects) if panel.found.objects is not None else 0

    panel.depth_form.controls["link"].value = True
    timed("Measure all planes, in 3-D", lambda: until(panel.measure_all, solids))
    panel.positive.on.value = True
    timed("move the threshold", lambda: setattr(panel.positive.threshold, "value", 900))
    count, stroke = solids(), lambda: layer.paint((3, 995, 995), 60_000)
    timed("from a stroke to new tables", lambda: until(stroke, lambda: solids() > count))
    viewer.close()


def main(names):
    for planes in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            labels = write_specimen(Path(folder), planes)
            print(f"{planes} planes, {labels.max():,} nuclei")
            for part in (function, command, widget):
                if part.__name__ in (names or [part.__name__]):
                    part(Path(folder), labels)


if __name__ == "__main__":
    main(sys.argv[1:])
