"""A whole slide in the window. Neither its pixels nor its labels are ever held whole."""

import threading

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QApplication, QProgressDialog, QPushButton

from napari_nucseg.files.analysis import save_analysis
from napari_nucseg.image import lazy_planes
from napari_nucseg.labels.runs import Runs
from napari_nucseg.measure import planes
from napari_nucseg.nuclei import glass, slides
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.steps import grid
from napari_nucseg.viewer.samples import simulated_stain

PLUGIN, SHAPE = "napari-nucseg", (1100, 1300)


@pytest.fixture
def widget(user, viewer, tmp_path, monkeypatch):
    """Segment nuclei, with a slide that is small but for the lowered limits."""
    monkeypatch.setattr(planes, "LARGEST_WHOLE", 10**6)
    monkeypatch.setattr(grid, "TILE", 120)
    monkeypatch.setattr(glass, "SAMPLE_SIDE", 300)
    monkeypatch.setattr(lazy_planes, "TILE", 256)
    pixels = np.random.default_rng(0).integers(241, 244, (*SHAPE, 3), np.uint8)
    pixels[300:700, 400:800] = np.asarray(simulated_stain()[0][0])[:400, :400]
    tifffile.imwrite(tmp_path / "slide.tif", pixels, tile=(256, 256), photometric="rgb")
    viewer.open(tmp_path / "slide.tif", plugin=PLUGIN)
    for owner, name in ((Runs, "decode"), (NucleiMethod, "picture")):
        monkeypatch.setattr(owner, name, never_whole(getattr(owner, name)))
    return user.dock("Segment nuclei")


def never_whole(read):
    def checked(*arguments):
        pixels = read(*arguments)
        assert pixels.shape[:2] != SHAPE
        return pixels

    return checked


def test_its_search_shows_progress_and_stays_cancelled(user, widget, monkeypatch):
    cancelled, tiles, segment = threading.Event(), [], slides.segment_plane

    def held_up(*arguments):
        tiles.append(1)
        assert cancelled.wait(60)
        return segment(*arguments)

    def cancel_once_it_counts():
        dialog = QApplication.activeModalWidget()
        if tiles and isinstance(dialog, QProgressDialog) and dialog.maximum() > 4:
            total.append(dialog.maximum())
            dialog.findChild(QPushButton).click()
            cancelled.set()

    monkeypatch.setattr(slides, "segment_plane", held_up)
    total, timer = [], QTimer()
    timer.timeout.connect(cancel_once_it_counts)
    timer.start(50)
    user.push(widget.segment_button)
    timer.stop()
    begun = len(tiles)
    user.dock("Measure")
    user.viewer.scene.camera.zoom *= 2
    user.qtbot.wait(600)
    assert total and len(tiles) == begun and not widget.link.store.ready(0)
    assert "press Segment" in widget.readout.text.value and not widget.link.store.error(0)


def test_it_is_drawn_corrected_measured_and_saved(user, viewer, widget, tmp_path, messages):
    user.push(widget.segment_button)
    link = widget.link
    user.until(lambda: user.sees(link.layer).any())
    labels = link.store.plane(0).labels
    count, point = len(labels.ids), np.median(labels.pixels_of(labels.ids[9]), axis=1)
    assert count > 50 and not widget.segment_button.visible

    viewer.scene.camera.center, viewer.scene.camera.zoom = point, 4
    user.key(Qt.Key.Key_D)
    user.drag(link.layer, point)
    user.until(lambda: f": {count - 1} nuclei" in widget.readout.text.value)
    user.key(Qt.Key.Key_Q)
    assert "crop" in messages[-1]

    measure = user.dock("Measure")
    user.until(lambda: measure.all_button.text == "Measure the slide")
    user.push(measure.all_button)
    user.until(lambda: measure.found)
    assert len(measure.found.nuclei) == count - 1
    measure.nuclei.select(labels.ids[0])
    user.until(lambda: measure.nuclei.profile)

    save_analysis(link.analysis, tmp_path / "slide.nucseg")
    viewer.layers.clear()
    layer = viewer.open(tmp_path / "slide.nucseg", plugin=PLUGIN)[-1]
    viewer.reset_view()
    user.until(lambda: user.sees(layer).any())
    layer.save(str(tmp_path / "labels.tif"), plugin=PLUGIN)
    assert len(np.unique(tifffile.imread(tmp_path / "labels.tif"))) == count
