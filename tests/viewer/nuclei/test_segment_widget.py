import numpy as np
import pytest
from npe2 import PluginManifest
from numpy.testing import assert_array_equal
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication, QLabel, QScrollArea, QWidget
from superqt import QCollapsible

from napari_nucseg import measure_nuclei, save_model, segment_nuclei
from napari_nucseg.files.settings import save_settings
from napari_nucseg.nuclei import pipeline, search
from napari_nucseg.nuclei.model import shipped_model
from napari_nucseg.nuclei.settings import NucleiSettings

MANIFEST = PluginManifest.from_distribution("napari-nucseg").contributions


@pytest.fixture
def widget(user, image):
    user.go_to(4)
    widget = user.dock("Segment nuclei")
    user.push(widget.segment_button)
    user.until(lambda: "NCR" in widget.readout.text.value)
    return widget


def test_it_is_in_the_segment_menu():
    listed = [item.command for item in MANIFEST.menus["napari/layers/segment"]]
    assert "napari-nucseg.segment" in listed


def test_every_widget_says_what_to_do_first_and_fits_a_small_screen(user, tissue):
    widgets = [user.dock(each.display_name) for each in MANIFEST.widgets]
    for widget in widgets:
        texts = " ".join(label.text() for label in widget.native.findChildren(QLabel))
        assert "Drop " in texts or "first" in texts, widget
    user.viewer.add_image(tissue, name="a very long name " * 20)
    user.push(widgets[0].segment_button)
    for widget in widgets:
        widget.native.parent().raise_()
        for fold in widget.native.findChildren(QCollapsible):
            fold.expand(animate=False)
        user.qtbot.wait(50)
        area = widget.native.findChild(QScrollArea)
        assert area.widget().width() <= area.viewport().width() <= 400, widget
    assert user.viewer.window.geometry()[2:] == (1366, 740)


def test_the_readout_is_that_of_the_plane_in_view(user, widget, tissue):
    labels = segment_nuclei(tissue, pixel_size=0.75)
    planes = measure_nuclei(tissue, labels, pixel_size=0.75).planes
    for z in (4, 9):
        user.go_to(z)
        assert widget.readout.text.value.startswith((f"Plane {z}:", f"Plane {z},"))
        user.until(lambda: "NCR" in widget.readout.text.value)
        row = planes.iloc[z]
        assert widget.readout.text.value == (
            f"Plane {z}, at {4 * z} µm: {row['count']} nuclei\n"
            f"NCR {row.ncr:.4f}, mean area {row.mean_area_um2:.1f} µm²"
        )


def test_a_slider_reruns_only_the_stages_after_it(user, widget, tissue, monkeypatch):
    expected = segment_nuclei(tissue, pixel_size=0.75, threshold=1.0)[4]
    user.until(lambda: all(map(widget.link.store.ready, range(1, 8))))
    monkeypatch.setattr(pipeline.CleanPlane, "field", None)
    monkeypatch.setattr(search, "time_matrix", None)
    before = user.sees(widget.link.layer).copy()
    widget.form.controls["threshold"].value = 1.0
    user.until(lambda: "segmenting" not in widget.readout.text.value)
    assert_array_equal(user.sees(widget.link.layer), expected)
    assert (before != expected).any()


def test_the_fold_sets_and_resets_the_papers_parameters(user, widget):
    controls = widget.form.controls
    widget.form.fold.fold.expand()
    controls["method"].value = "paper"  # It has more rows, which must find room.
    assert controls["f"].value == pytest.approx(0.928, abs=1e-3)
    controls["h"].value = 2
    assert widget.link.store.method.settings.h == 2
    rows = [control.native for control in (controls["growth_area"], widget.form.reset_button)]
    user.until(lambda: all(row.height() >= row.minimumSizeHint().height() for row in rows))
    user.qtbot.wait(50)
    user.push(widget.form.reset_button)
    assert widget.link.store.method.settings == NucleiSettings(method="paper", pixel_size=0.75)
    assert controls["h"].value == 1.4
    assert all(control.tooltip for control in controls.values())


def test_an_impossible_value_is_refused_and_put_back(widget, messages):
    widget.form.controls["min_area"].value = 1e6
    assert "min_area must be less than max_area" in messages[0]
    assert widget.form.controls["min_area"].value < 100
    assert widget.link.store.method.settings.min_area is None


def test_overlays_follow_the_settings_and_go_with_the_nuclei(user, widget, tissue):
    for box in widget.overlays.values():
        box.value = True
    widget.form.controls["threshold"].value = 1.0
    layers = user.viewer.layers
    found = pipeline.segment_plane(tissue[4], widget.link.store.method.complete_settings)
    user.until(
        lambda: np.array_equal(user.sees(layers["Rejected candidates"]) > 0, found.rejected > 0)
    )
    user.until(lambda: np.array_equal(user.sees(layers["Order of detection"]), found.time_matrix))
    user.until(lambda: user.sees(layers["Measured area"]).any())
    assert layers.selection.active is widget.link.layer
    layers.remove("Order of detection")
    assert not widget.overlays["Order of detection"].value
    layers.remove(widget.link.layer)
    user.until(lambda: len(layers) == 1)
    assert widget.segment_button.visible


def test_what_is_found_is_shown_and_can_be_overruled(user, tissue):
    user.viewer.add_image(255 - tissue[5].repeat(2, 0).repeat(2, 1))
    widget = user.dock("Segment nuclei")
    form, controls = widget.form, widget.form.controls
    user.push(widget.segment_button)
    user.until(lambda: "pixels" in widget.readout.text.value)
    assert form.automatic_size.value and 18 < controls["nucleus_size"].value < 28
    shown = [controls[name].native.currentText() for name in ("dark_nuclei", "field")]
    assert shown == ["automatic: yes", "automatic: tissue"]
    assert form.settings == NucleiSettings()

    before = widget.readout.text.value
    controls["field"].native.setCurrentText("frame")
    user.until(lambda: "NCR" in widget.readout.text.value)
    assert widget.link.store.method.settings.field == "frame"
    assert widget.readout.text.value != before

    controls["nucleus_size"].value = 20
    assert not form.automatic_size.value
    controls["pixel_size"].value = 0.3
    assert form.settings.nucleus_pixels == pytest.approx(20)
    form.automatic_size.native.click()
    user.until(lambda: controls["nucleus_size"].value != 6)
    assert widget.link.store.method.settings.nucleus_size is None


def test_settings_and_models_load_from_files(user, widget, tmp_path):
    widget.form.controls["threshold"].value = 0.3
    user.will_choose(tmp_path / "mine.toml")
    widget.files.save()
    widget.form.controls["threshold"].value = 0.9
    widget.files.load()
    assert widget.link.store.method.settings.threshold == 0.3
    save_model(shipped_model("paper"), tmp_path / "model.npz")
    user.will_choose(tmp_path / "model.npz")
    widget.files.load_model()
    assert widget.link.store.method.model.method == widget.form.settings.method == "paper"
    assert "own" in widget.files.model_name.value
    user.will_choose(tmp_path / "mine.toml")
    widget.files.save()
    widget.files.shipped_button.native.click()
    assert widget.link.store.method.model is None
    widget.files.load()
    assert widget.link.store.method.model.method == "paper"


def test_loaded_settings_leave_the_image_its_own_pixel_size(user, widget, tmp_path):
    save_settings(tmp_path / "pixels.toml", NucleiSettings(nucleus_size=12))
    user.will_choose(tmp_path / "pixels.toml")
    widget.files.load()
    assert (widget.form.settings.pixel_size, widget.form.settings.nucleus_size) == (0.75, 9)


def test_scm_then_ann_give_the_whole_method(user, image, tissue):
    scm, ann = user.dock("Find all candidates"), user.dock("Filter labels")
    user.push(scm.run_button)
    candidates = np.asarray(scm.result.layer.data)
    user.viewer.layers.remove(scm.result.layer)
    user.viewer.add_labels(candidates, scale=image.scale, units=image.units)
    user.push(ann.run_button)
    whole = segment_nuclei(tissue, pixel_size=0.75)
    assert_array_equal(candidates, segment_nuclei(tissue, pixel_size=0.75, threshold=0))
    assert_array_equal(ann.result.layer.data, whole)
    assert (candidates != whole).any()


def test_new_pixels_in_the_image_layer_never_keep_the_old_labels(user, widget, image, tissue):
    nuclei = user.viewer.layers[-1]
    image.data = tissue[:, ::-1]
    expected = segment_nuclei(tissue[4, ::-1], pixel_size=0.75) > 0
    user.until(lambda: np.array_equal(user.sees(nuclei) > 0, expected))
    image.data = tissue[:, :100]
    assert not nuclei.visible and widget.segment_button.visible


def test_the_wheel_changes_no_setting(widget):
    before = widget.form.settings
    for name in ("threshold", "method", "iterations"):
        native = widget.form.controls[name].native
        for part in (native, *native.findChildren(QWidget)):
            turn = (
                QPoint(),
                QPoint(0, -120),
                Qt.MouseButton.NoButton,
                Qt.KeyboardModifier.NoModifier,
            )
            wheel = QWheelEvent(QPointF(), QPointF(), *turn, Qt.ScrollPhase.NoScrollPhase, False)
            QApplication.sendEvent(part, wheel)
    assert widget.form.settings == before
