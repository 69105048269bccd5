import gc
import threading

import numpy as np
import pytest
from napari.utils.notifications import notification_manager
from npe2 import PluginManifest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.viewer import add_nuclei


class User:
    """Drives a real window with the mouse and the keys."""

    def __init__(self, viewer, qtbot, monkeypatch):
        self.viewer, self.qtbot, self.monkeypatch = viewer, qtbot, monkeypatch
        self.canvas = viewer.window._qt_viewer.canvas

    def dock(self, name):
        _, widget = self.viewer.window.add_plugin_dock_widget("napari-nucseg", name)
        self.qtbot.wait(10)
        return widget

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=90_000)

    def push(self, button):
        assert button.enabled
        self.qtbot.mouseClick(button.native, Qt.MouseButton.LeftButton)

    def key(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(self.canvas.native, key, modifier)

    def go_to(self, z):
        self.viewer.dims.set_current_step(self.viewer.dims.ndim - 3, z)

    def drag(self, layer, *points, modifier=Qt.KeyboardModifier.NoModifier, meanwhile=None):
        """Through these (y, x) of the layer's data; one point is a click."""
        spots = [self._on_screen(layer, point) for point in points]
        native, left = self.canvas.native, Qt.MouseButton.LeftButton
        self.qtbot.mousePress(native, left, modifier, pos=spots[0])
        for spot in spots[1:]:
            self.qtbot.mouseMove(native, spot)
            self.qtbot.wait(30)
        if meanwhile:
            meanwhile()
        self.qtbot.mouseRelease(native, left, modifier, pos=spots[-1])
        self.qtbot.wait(10)

    def will_choose(self, path):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            self.monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
        self.monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    def will_answer(self, yes):
        answer = QMessageBox.StandardButton.Yes if yes else QMessageBox.StandardButton.No
        self.monkeypatch.setattr(QMessageBox, "exec", lambda _: answer)

    def sees(self, layer):
        """The labels that are on screen."""
        return layer._slice.image.raw

    def _on_screen(self, layer, point):
        y, x = layer.data_to_world((0, 0, *point)[-layer.ndim :])[-2:]
        camera, native = self.viewer.scene.camera, self.canvas.native
        return QPoint(
            round((x - camera.center[2]) * camera.zoom + native.width() / 2),
            round((y - camera.center[1]) * camera.zoom + native.height() / 2),
        )


@pytest.fixture(autouse=True)
def quick_collections():
    """napari collects garbage whenever a layer goes, and would look through all that is loaded."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def viewer(make_napari_viewer, npe2pm, qtbot):
    npe2pm.register(PluginManifest.from_distribution("napari-nucseg"))
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1366, 740)
    yield viewer
    viewer.layers.clear()
    qtbot.waitUntil(
        lambda: not any(t.name.startswith("nucseg") for t in threading.enumerate()), timeout=60_000
    )
    qtbot.wait(10)


@pytest.fixture
def user(viewer, qtbot, monkeypatch):
    return User(viewer, qtbot, monkeypatch)


@pytest.fixture
def image(viewer, tissue):
    return viewer.add_image(tissue, name="tissue", scale=(4, 0.75, 0.75), units="um")


@pytest.fixture
def nuclei(viewer, image, user):
    """A live layer, drawn, on plane 4."""
    user.go_to(4)
    layer = add_nuclei(viewer, image)
    user.until(lambda: user.sees(layer).any())
    return layer


@pytest.fixture
def computed(monkeypatch):
    """The planes that get segmented from now on. Clear `gate` to hold them up."""

    class Computed(list):
        gate = threading.Event()
        threads = set()  # noqa: RUF012

    planes, segment = Computed(), NucleiMethod.segment
    planes.gate.set()

    def record(method, z):
        planes.append(z)
        planes.threads.add(threading.current_thread())
        assert planes.gate.wait(60)
        return segment(method, z)

    monkeypatch.setattr(NucleiMethod, "segment", record)
    yield planes
    planes.gate.set()


@pytest.fixture
def messages(monkeypatch):
    shown = []
    monkeypatch.setattr(notification_manager, "dispatch", lambda n: shown.append(n.message))
    return shown


@pytest.fixture
def centres():
    """The middle pixels of a plane's objects, largest object first."""

    def of(plane):
        plane = np.asarray(plane)
        ids, areas = np.unique(plane[plane > 0], return_counts=True)
        pixels = [np.argwhere(plane == label) for label in ids[np.argsort(-areas)]]
        return [tuple(np.median(p, axis=0).astype(int).tolist()) for p in pixels]

    return of


@pytest.fixture
def set_threshold():
    def set_to(layer, threshold):
        method = layer.data.store.method
        settings = method.settings.replace(threshold=threshold)
        layer.data.store.method = method.configured(settings, method.model)

    return set_to
