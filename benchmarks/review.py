"""The guided review of a stack in the real window: python -m benchmarks.review [PLANES]

The planes are the confocal test frames, mirrored to make enough, and their reference labels press
the keys. The model has seen none of them.
"""

import itertools
import os
import sys
import tempfile
import time

import napari
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_nucseg.measure.scores import compare, scores
from napari_nucseg.viewer import add_nuclei
from napari_nucseg.viewer.nuclei.review.guide import NO_KEY, START_KEY, YES_KEY
from napari_nucseg.viewer.workflow import PLUGIN
from tools.nuclei.data import rcm_frames
from tools.nuclei.oracle import Oracle

from .nuclei.methods import held_out_model
from .viewer import wait

KEYED, IN_ALL = 2, 30
"""The answers for each plane that are given by key, and in all. The rest go through the gallery."""


def stack_and_labels(planes: int) -> tuple[np.ndarray, ...]:
    frames = itertools.product([(), (0,), (1,), (0, 1)], rcm_frames("test"))
    pairs = [(np.flip(f.image, axes), np.flip(f.labels, axes)) for axes, f in frames][:planes]
    return tuple(map(np.stack, zip(*pairs, strict=True)))


def main(planes: int) -> None:
    stack, truth = stack_and_labels(planes)
    oracles, viewer = list(map(Oracle, truth)), napari.Viewer()
    viewer.window.resize(1366, 740)
    image = viewer.add_image(stack, scale=(16, 0.75, 0.75), units="um")
    layer = add_nuclei(viewer, image, model=held_out_model())
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Correct and save")
    guide, store, canvas = (
        widget.link.guide,
        layer.data.store,
        viewer.window._qt_viewer.canvas.native,
    )

    def press(key: str) -> float:
        """The processor time for which the key holds the window, in ms, drawing apart."""
        start = time.thread_time()
        QTest.keyClick(canvas, Qt.Key(ord(key)))
        return 1000 * (time.thread_time() - start)

    def report(stage: str) -> None:
        f1 = scores(compare(store.labels(z), truth[z]) for z in range(planes))["f1"]
        print(f"{stage}: F1 {f1:.3f}. {guide.outlook}", flush=True)

    def says_yes(question) -> bool:
        return oracles[question.plane].choice(question) is question.yes

    start = time.process_time()
    press(START_KEY)
    report(f"{START_KEY} took {time.process_time() - start:.1f} s of processor time")
    times = []
    for _ in range(KEYED * planes):
        times.append(press(YES_KEY if says_yes(guide.question) else NO_KEY))
        QTest.qWait(1)
    usual, slow = np.percentile(times, (50, 95))
    report(f"{len(times)} keys, {usual:.0f} ms each and 19 in 20 under {slow:.0f} ms")
    wait(lambda: widget.tasks.task is None)
    print(f"Offered meanwhile: {widget.trainer.result.value}")

    press(START_KEY)
    widget.guided.open_gallery()
    gallery, clicks, pages = widget.guided.gallery, 0, 0
    while guide.answers < IN_ALL * planes:
        for tile in gallery.tiles:
            if tile.isChecked() != says_yes(tile.question):
                QTest.mouseClick(tile, Qt.MouseButton.LeftButton)
                clicks += 1
        QTest.keyClick(gallery, Qt.Key.Key_Return)
        pages += 1
    report(f"{pages} pages of the gallery with {clicks} clicks, {guide.answers} answers in all")
    widget.tasks.cancel()
    viewer.layers.clear()
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUCSEG_AUTOSAVE"] = scratch
        main(int(sys.argv[1]) if sys.argv[1:] else 50)
