"""How live the window is, beside labels in memory: python -m benchmarks.viewer [PLANES]"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import napari
import numpy as np
import psutil
from qtpy.QtWidgets import QApplication

from napari_nucseg import segment_nuclei
from napari_nucseg.viewer import add_nuclei
from napari_nucseg.viewer.launch import open_window
from napari_nucseg.viewer.workflow import PLUGIN

from .stacks import frames, peak_memory, write_stack


def milliseconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - start)


def wait(condition, rest=0.001):
    while not condition():
        QApplication.processEvents()
        time.sleep(rest)


def pause(seconds):
    end = time.perf_counter() + seconds
    wait(lambda: time.perf_counter() > end)


def drawn(layer):
    wait(lambda: layer._slice.image.raw.any())


def z_steps(viewer, planes, rest):
    """The median time for which a step holds the window."""
    times = []
    for z in planes:
        times.append(milliseconds(viewer.dims.set_current_step, 0, z))
        pause(rest)
    return f"{median(times):.1f} ms"


def stroke(layer, y):
    with layer.block_history():
        for x in range(300, 700, 4):
            layer.paint((layer.data.shape[0] - 1, y, x), 7)


def interaction(viewer):
    stack = np.stack(list(frames(80)))
    labels = segment_nuclei(stack, pixel_size=0.75)
    for kind in ("in memory", "live"):
        image = viewer.add_image(stack)
        layer = add_nuclei(viewer, image) if kind == "live" else viewer.add_labels(labels)
        drawn(layer)
        print(f"z step, {kind}, resting on each plane: {z_steps(viewer, range(30), 0.1)}")
        print(f"z step, {kind}, scrubbing: {z_steps(viewer, range(45, 80), 0)}")
        pause(1)
        strokes = [milliseconds(stroke, layer, y) for y in range(300, 600, 30)]
        print(f"stroke of 100 stamps, {kind}: {median(strokes):.1f} ms")
        if kind == "live":
            controls = viewer.window.dock_widgets[f"Segment nuclei ({PLUGIN})"].form.controls
            viewer.dims.set_current_step(0, 70)
            for name, values in {"threshold": (0.3, 0.6, 0.4), "nucleus_size": (9, 12, 11)}.items():
                print(f"{name} slider, until new labels: {slider(controls[name], values, layer)}")
        viewer.layers.clear()


def slider(control, values, layer):
    times = []
    for value in values:
        pause(1)
        times.append(milliseconds(setattr, control, "value", value) + milliseconds(drawn, layer))
    return f"{median(times):.0f} ms"


def long_stack(viewer, path, planes):
    def show():
        (image,) = viewer.open(path, plugin=PLUGIN)
        drawn(add_nuclei(viewer, image))

    idle = psutil.Process().memory_info().rss / 1e6
    print(f"{planes} planes, from opening to the first labels: {milliseconds(show):.0f} ms")
    with peak_memory(psutil.Process()) as peak:
        for z in range(planes):
            viewer.dims.set_current_step(0, z)
            while not viewer.layers[-1].data.store.ready(z):
                time.sleep(0.002)
            if z % 20 == 0:
                QApplication.processEvents()
    print(f"scrubbing through all of them: {peak[0] - idle:.0f} MB above the idle viewer")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUCSEG_AUTOSAVE"] = scratch
        count = int(sys.argv[1]) if sys.argv[1:] else 2000
        window = open_window(write_stack(Path(scratch, "warm.tif"), 5), napari.Viewer())
        drawn(window.layers[-1])
        window.layers.clear()
        long_stack(window, write_stack(Path(scratch, "long.tif"), count), count)
        window.layers.clear()
        interaction(window)
        window.close()
