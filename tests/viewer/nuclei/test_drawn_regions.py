"""Regions that are drawn in the window are part of the analysis."""

import json
import zipfile

import numpy as np
import pytest
import tifffile
from pandas.testing import assert_frame_equal

from napari_nucseg import NucsegError, read_analysis
from napari_nucseg.files.analysis import save_analysis
from napari_nucseg.viewer import add_nuclei

PLUGIN = "napari-nucseg"
TRIANGLE = np.array([(10, 10), (10, 120), (120, 60)])


@pytest.fixture
def segmented(viewer, tissue, tmp_path):
    def open_it(name="a.ome.tif", first=4):
        about = {"axes": "ZYX", "PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75, "PhysicalSizeZ": 4}
        tifffile.imwrite(tmp_path / name, tissue[first : first + 2], metadata=about)
        return add_nuclei(viewer, viewer.open(tmp_path / name, plugin=PLUGIN)[0])

    return open_it


def drawn(user):
    widget = user.dock("Measure")
    widget.regions.draw()
    shapes = widget.regions.layer.value
    shapes.add_polygons(TRIANGLE)
    shapes.add_ellipses(np.array([[170, 170], [40, 25]]))
    widget.regions.rename("region 1", "tumour")
    return widget, shapes


def regions_table(user, widget):
    def whole():
        found = widget.found
        return found and len(found.planes) == 2 and found.regions is not None

    widget.measure_all()
    user.until(whole)
    return widget.found.regions


def test_they_are_saved_and_can_be_edited_after_opening(user, viewer, segmented, tmp_path):
    analysis = segmented().data.analysis
    widget, _ = drawn(user)
    before = regions_table(user, widget)
    assert analysis.unsaved and before["count"].min() > 0
    save_analysis(analysis, tmp_path / "a.nucseg")
    viewer.layers.clear()

    analysis = viewer.open(tmp_path / "a.nucseg", plugin=PLUGIN)[-1].data.analysis
    assert_frame_equal(regions_table(user, widget), before)
    shapes = viewer.layers["Regions"]
    assert shapes.shape_type == ["polygon", "ellipse"] and not analysis.unsaved
    shapes.selected_data = {1}
    shapes.remove_selected()
    assert [sketch.name for sketch in analysis.regions] == ["tumour"] and analysis.unsaved


def test_they_outlast_their_layer_a_crash_and_the_undo_of_a_model(user, viewer, segmented):
    layer = segmented()
    analysis = layer.data.analysis
    analysis.adopt(analysis.state)
    widget, shapes = drawn(user)
    layer.undo()
    viewer.add_shapes(TRIANGLE + 50, shape_type="polygon")
    viewer.layers.remove(shapes)
    assert len(regions := analysis.regions) == 2 and not widget.regions.layer.value
    viewer.layers.clear()

    link = segmented().data.link
    user.until(lambda: link.saver.offer)
    next(b for b in link.saver.offer.buttons() if b.text() == "Restore them").click()
    user.until(lambda: "Regions" in viewer.layers)
    assert link.analysis.regions == regions and viewer.layers["Regions"].nshapes == 2


def test_each_image_has_its_own(user, viewer, segmented):
    first = segmented()
    widget, shapes = drawn(user)
    other = segmented("b.ome.tif", 6)
    assert not widget.regions.layer.value and not other.data.analysis.regions
    viewer.layers.selection.active = first
    assert widget.regions.layer.value is shapes


def test_shapes_on_several_planes_come_back_on_theirs(user, viewer, segmented, tmp_path):
    layer = segmented()
    on_planes = [np.c_[np.full(3, z), TRIANGLE + 60 * z] for z in (0, 1)]
    shapes = viewer.add_shapes(on_planes, shape_type="polygon", scale=layer.scale, units="um")
    user.dock("Measure").regions.layer.value = shapes
    save_analysis(layer.data.analysis, tmp_path / "a.nucseg")
    viewer.layers.clear()
    viewer.open(tmp_path / "a.nucseg", plugin=PLUGIN)
    user.until(lambda: "Regions" in viewer.layers)
    np.testing.assert_allclose(viewer.layers["Regions"].data, on_planes, atol=1e-3)

    with zipfile.ZipFile(tmp_path / "a.nucseg") as archive:
        header = json.loads(archive.read("analysis.json"))
    header["regions"][0]["kind"] = "ellipse"
    with zipfile.ZipFile(tmp_path / "bad.nucseg", "w") as archive:
        archive.writestr("analysis.json", json.dumps(header))
    with pytest.raises(NucsegError, match="damaged"):
        read_analysis(tmp_path / "bad.nucseg")
