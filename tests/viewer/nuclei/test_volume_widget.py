"""Nuclei in 3-D, in the real window."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qtpy.QtCore import Qt

from napari_nucseg import segment_nuclei
from napari_nucseg.nuclei.volume.method import VolumeMethod
from napari_nucseg.nuclei.volume.simulate import Nuclei, simulate_volume
from napari_nucseg.viewer import add_nuclei
from napari_nucseg.viewer.live.live_layer import PROVISIONAL

PIXELS, TRUTH = simulate_volume(range(0, 48, 3), 80, 0, Nuclei(packing=0.1))


@pytest.fixture
def volume(viewer, user):
    layer = viewer.add_image(PIXELS, name="volume", scale=(1.5, 0.5, 0.5), units="um")
    user.go_to(8)
    return layer


def test_a_plane_is_provisional_until_its_3d_labels_are_there(viewer, user, volume, monkeypatch):
    gate, block = threading.Event(), VolumeMethod.block
    monkeypatch.setattr(VolumeMethod, "block", lambda *args: gate.wait(90) and block(*args))
    widget = user.dock("Segment nuclei")
    widget.volume.link.value = True
    user.push(widget.segment_button)
    layer, flat = widget.link.layer, segment_nuclei(PIXELS, pixel_size=0.5)
    try:
        assert PROVISIONAL in viewer.canvas.overlays
        for z in (8, 3):
            user.go_to(z)
            user.until(lambda z=z: np.array_equal(user.sees(layer) > 0, flat[z] > 0))
            assert PROVISIONAL in viewer.canvas.overlays and not widget.link.store.ready(z)
            assert "NCR" not in widget.readout.text.value
    finally:
        gate.set()
    solid = segment_nuclei(PIXELS, pixel_size=0.5, z_step=1.5, link=True)
    assert_array_equal(layer.data[3, :, :], solid[3])
    user.until(lambda: PROVISIONAL not in viewer.canvas.overlays)
    assert_array_equal(user.sees(layer), solid[3])
    widget.volume.link.value = False
    assert_array_equal(layer.data[3, :, :], flat[3])


def test_3d_is_offered_only_where_the_z_step_is_fine_enough(viewer, user):
    viewer.add_image(PIXELS)
    widget = user.dock("Segment nuclei")
    choice, z_step = widget.volume, widget.volume.form.controls["z_step"]
    assert not choice.link.enabled and "pixel size and the z step" in choice.why_not.value
    widget.form.controls["pixel_size"].value, z_step.value = 0.5, 16
    assert not choice.link.enabled and "too far apart" in choice.why_not.value
    z_step.value = 1.5
    assert choice.link.enabled and not choice.why_not.value


def test_pixel_size_and_z_step_say_where_they_came_from(viewer, user, volume):
    widget = user.dock("Segment nuclei")
    origin = widget.volume.origin
    assert origin.value == "Pixel size and z step are from the image."
    widget.volume.form.controls["z_step"].value = 3
    assert origin.value == "The pixel size is from the image. The z step is set by you."
    widget.form.controls["pixel_size"].value = 0.7
    assert origin.value == "Pixel size and z step are set by you."
    viewer.add_image(PIXELS[0])
    assert origin.value.startswith("Type the pixel size") and origin.visible


def test_the_tools_act_on_whole_nuclei(viewer, user, volume, centres):
    layer = add_nuclei(viewer, volume, link=True)
    user.until(lambda: layer.data.store.ready(8) and user.sees(layer).any())
    before = np.array(layer.data)
    point = centres(before[8])[0]
    label = before[8][point]
    user.key("D"), user.drag(layer, point)
    assert_array_equal(layer.data, before * (before != label))
    user.key("A"), user.drag(layer, point)
    assert_array_equal(layer.data == layer.data[(8, *point)], before == label)
    added = np.array(layer.data)
    user.key("S"), user.drag(layer, point, modifier=Qt.KeyboardModifier.ShiftModifier)
    assert 0 != layer.data[(8, *point)] != layer.data[(9, *point)] != 0
    user.key("G"), user.drag(layer, point), user.go_to(9), user.drag(layer, point)
    assert_array_equal(layer.data, added)
    for _ in range(4):
        layer.undo()
    assert_array_equal(layer.data, before)


def test_a_nucleus_is_brushed_on_through_the_planes_with_one_id(viewer, user, volume):
    layer = add_nuclei(viewer, volume, link=True, threshold=1)
    layer.mode, layer.brush_size = "paint", 5
    for z, point in ((8, (20, 20)), (9, (21, 20)), (10, (60, 60))):
        user.go_to(z)
        user.until(lambda z=z: layer.data.store.ready(z))
        user.drag(layer, point)
    assert 0 != layer.data[8, 20, 20] == layer.data[9, 21, 20] != layer.data[10, 60, 60] != 0


def test_labels_of_another_layer_are_taken_over_and_scored_in_3d(viewer, user, volume):
    theirs = viewer.add_labels(TRUTH, name="theirs", scale=volume.scale, units="um")
    widget = user.dock("Segment nuclei")
    widget.taker.layer_button.native.click()
    layer = widget.link.layer
    assert widget.volume.link.value and not theirs.visible
    assert_array_equal(layer.data > 0, TRUTH > 0)
    evaluate = user.dock("Evaluate")
    evaluate.source.layer.value = layer
    evaluate.reference.value = theirs
    evaluate.evaluate()
    user.until(lambda: "In 3-D: F1 1.000" in evaluate.status.value)
    layer.undo()
    assert not widget.volume.link.value and not layer.data.store.corrections


def test_the_sample_has_two_channels_and_is_offered_in_3d(viewer, user):
    layers = viewer.open_sample("napari-nucseg", "volume")
    assert [layer.name.split()[-1] for layer in layers] == ["DAPI", "marker"]
    widget = user.dock("Segment nuclei")
    assert widget.volume.link.enabled and widget.image.value is layers[0]
