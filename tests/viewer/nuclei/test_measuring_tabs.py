"""The Measure widget's threshold, colours, regions, 3-D nuclei and time."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.colors import to_rgba
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QOpenGLContext
from qtpy.QtWidgets import QInputDialog
from skimage.draw import disk
from vispy.gloo.context import GLContext

from napari_nucseg import measure_nuclei, read_analysis, read_stack, save_outlines, segment_nuclei
from napari_nucseg.image.references import read_reference
from napari_nucseg.measure.plots import NEGATIVE, POSITIVE
from napari_nucseg.nuclei.measuring import Labelled
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.viewer import add_nuclei, regions_of

PLUGIN, LEFT = "napari-nucseg", Qt.MouseButton.LeftButton


def export(user, widget, kind, path):
    widget.format.value = kind
    user.will_choose(path)
    user.push(widget.export_button)
    user.until(lambda: not widget.export_tasks.task)


def click(user, canvas, x):
    canvas.draw()
    plot = canvas.axes[0]
    across, up = plot.transData.transform((x, np.mean(plot.get_ylim())))
    user.qtbot.mouseClick(canvas, LEFT, pos=QPoint(round(across), canvas.height() - round(up)))


def sort(user, view, name):
    header, section = view.horizontalHeader(), view.table.columns.get_loc(name)
    view.scrollTo(view.model().index(0, section))
    spot = QPoint(header.sectionViewportPosition(section) + 15, 5)
    user.qtbot.mouseClick(header.viewport(), LEFT, pos=spot)


def column(widget, table, name):
    found = widget.found and getattr(widget.found, table)
    return found[name].tolist() if found is not None and name in found else None


@pytest.fixture
def balls(user):
    """Three, of radii 5, 6 and 4 µm, on voxels of 2 × 0.5 × 0.5 µm."""
    z, y, x = np.indices((12, 80, 80)) * np.array([2, 0.5, 0.5])[:, None, None, None]
    labels = np.zeros(z.shape, np.uint16)
    for label, (cz, cy, cx, r) in enumerate([(8, 10, 10, 5), (11, 10, 28, 6), (15, 28, 28, 4)], 1):
        labels[(z - cz) ** 2 + (y - cy) ** 2 + (x - cx) ** 2 < r * r] = label
    return user.viewer.add_labels(labels, scale=(2, 0.5, 0.5), units="um")


@pytest.fixture
def discs(user):
    """Four, on a single plane."""
    labels = np.zeros((100, 100), np.uint8)
    for label, centre in enumerate([(20, 20), (20, 70), (70, 20), (70, 70)], 1):
        labels[disk(centre, 4 + label)] = label
    return user.viewer.add_labels(labels, scale=(0.5, 0.5), translate=(7, 3), units="um")


def test_a_threshold_on_the_histogram_marks_colours_and_is_saved(user, tissue, tmp_path, centres):
    gfp = 40 + 160 * (np.indices(tissue[4].shape)[0] < 96)
    about = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.uint8([tissue[4], gfp]), metadata=about)
    nuclei = add_nuclei(user.viewer, user.viewer.open(tmp_path / "a.ome.tif", plugin=PLUGIN)[0])
    own, widget = nuclei.colormap, user.dock("Measure")
    widget.tabs.setCurrentWidget(widget.positive.native)
    user.until(lambda: widget.found)
    assert widget.positive.column.value == "GFP_mean"
    click(user, widget.positive.canvas, 120)
    measure, table = nuclei.data.analysis.measure, widget.found.nuclei
    assert measure.positive_above == pytest.approx(120, abs=2)
    stack = read_stack(tmp_path / "a.ome.tif", channel="DAPI")
    expected = measure_nuclei(stack, nuclei.data, **measure.to_dict())
    assert_frame_equal(table.drop(columns="ann_score"), expected.nuclei.drop(columns="ann_score"))
    assert widget.positive.share.value.startswith(f"{table['positive'].mean():.1%} positive")
    for label, positive in zip(table["label"], table["positive"], strict=True):
        assert_allclose(nuclei.get_color(label), to_rgba(POSITIVE if positive else NEGATIVE))

    nuclei.fill(centres(nuclei.data)[0], 0)
    user.until(lambda: len(widget.found.nuclei) == len(table) - 1)
    user.viewer.layers.save(str(tmp_path / "a.nucseg"), selected=True, plugin=PLUGIN)
    assert read_analysis(tmp_path / "a.nucseg").measure == measure
    widget.positive.on.value = False
    assert "positive" not in widget.found.nuclei and nuclei.colormap is own


def test_the_layer_is_coloured_by_any_column_on_each_plane(user, balls):
    widget = user.dock("Measure")
    user.push(widget.all_button)
    user.until(lambda: widget.found and len(widget.found.planes) == 12)
    widget.positive.column.value, widget.positive.colour.value = "area_um2", "this column"
    brightness = []
    for z in (3, 5):
        user.go_to(z)
        brightness.append(balls.get_color(2)[1])
    assert brightness[0] < brightness[1] > balls.get_color(1)[1]


def test_nuclei_in_3d_are_listed_sorted_and_exported(user, balls, tmp_path):
    widget = user.dock("Measure")
    widget.tabs.setCurrentWidget(widget.nuclei)
    widget.depth_form.controls["link"].value = True
    user.until(lambda: "The count in 3-D needs all" in widget.status.value)
    user.push(widget.all_button)
    user.until(lambda: "In 3-D: 3 nuclei, 78,125 per mm³" in widget.status.value)
    view = widget.nuclei.view
    sort(user, view, "volume_um3")
    assert view.table["object"].tolist() == [3, 1, 2]
    view.selectRow(0)
    assert user.viewer.dims.current_step[0] in (7, 8)
    sort(user, view, "volume_um3")
    assert view.table["object"].tolist() == [2, 1, 3] and view.currentIndex().row() == 2
    export(user, widget, "3-D nuclei as CSV", tmp_path / "objects.csv")
    expected = measure_nuclei(None, balls.data, pixel_size=0.5, z_step=2, link=True).objects
    assert_frame_equal(pd.read_csv(tmp_path / "objects.csv"), expected, check_dtype=False)
    widget.depth_form.controls["z_step"].value = 16
    user.until(lambda: "too far apart" in widget.status.value)


def test_regions_are_drawn_named_and_taken_to_qupath(user, discs, tmp_path, monkeypatch):
    widget = user.dock("Measure")
    tab = widget.regions
    widget.tabs.setCurrentWidget(tab.native)
    user.push(tab.draw_button)
    shapes = tab.layer.value
    shapes.mode = "add_rectangle"
    user.viewer.reset_view()
    user.drag(shapes, (5, 5), (30, 50), (45, 95))
    shapes.add_ellipses(np.array([[70, 70], [20, 15]]))
    user.until(lambda: column(widget, "regions", "count") == [2, 1])
    assert widget.found.regions["region_area_um2"][1] == pytest.approx(np.pi * 75, rel=0.02)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("tumour", True))
    tab.view.doubleClicked.emit(tab.view.model().index(0, 0))
    user.until(lambda: column(widget, "regions", "region") == ["region 2", "tumour"])
    expected = measure_nuclei(None, discs.data, regions=regions_of(shapes, discs), pixel_size=0.5)
    assert_frame_equal(widget.found.regions, expected.regions)

    export(user, widget, "Nuclei for QuPath", tmp_path / "a.geojson")
    assert_array_equal(read_reference(tmp_path / "a.geojson", (100, 100)), discs.data)
    user.viewer.layers.remove(shapes)
    user.until(lambda: widget.found.regions is None)
    user.will_choose(tmp_path / "a.geojson")
    user.push(tab.open_button)
    user.until(lambda: widget.found.regions is not None)
    assert_frame_equal(widget.found.regions, expected.regions)


def test_a_labels_layer_gives_regions_by_its_names_and_follows_the_brush(user, discs):
    widget = user.dock("Measure")
    parts = user.viewer.add_labels(
        1 + np.indices((100, 100))[1] // 50,
        features={"index": [1, 2], "name": ["CA1", "CA3"]},
        scale=discs.scale,
        translate=discs.translate,
        units="um",
    )
    widget.source.layer.value, widget.regions.layer.value = discs, parts
    user.until(lambda: column(widget, "regions", "region") == ["CA1", "CA3"])
    user.viewer.layers.selection.active = parts
    parts.paint((20, 20), 2)
    user.until(lambda: column(widget, "regions", "count") == [1, 3])
    parts.translate = (0, 0)
    user.until(lambda: "do not lie on" in widget.status.value)


def test_a_stroke_on_labels_from_elsewhere_measures_one_plane_again(user, tissue, monkeypatch):
    for name, data in (("GFP", tissue[:3] // 2), ("DAPI", tissue[:3])):
        user.viewer.add_image(data, name=name)
    layer = user.viewer.add_labels(segment_nuclei(tissue[:3], method="paper"))
    widget = user.dock("Measure")
    user.push(widget.all_button)
    user.until(lambda: len(column(widget, "planes", "count") or ()) == 3)
    assert len(widget.found.nuclei.filter(regex="_total$").columns) == 2
    before, again, result = column(widget, "planes", "count"), [], Labelled.result
    monkeypatch.setattr(NucleiMethod, "_infer", lambda _: pytest.fail("inferred again"))
    monkeypatch.setattr(Labelled, "result", lambda own, z: again.append(z) or result(own, z))
    layer.paint((1, 8, 8), 999)
    user.until(lambda: column(widget, "planes", "count") == [before[0], before[1] + 1, before[2]])
    assert again == [1]


def test_a_time_series_has_a_slider_labels_that_follow_and_a_plot(user, tissue, tmp_path, centres):
    frames = tissue[[2, 4, 6, 7], :128, :128]
    about = {"axes": "TYX", "TimeIncrement": 300.0}
    tifffile.imwrite(tmp_path / "a.ome.tif", frames, metadata=about, photometric="minisblack")
    viewer = user.viewer
    (image,) = viewer.open(tmp_path / "a.ome.tif", plugin=PLUGIN)
    assert (viewer.dims.nsteps[0], viewer.dims.current_step[0]) == (4, 0)
    first = add_nuclei(viewer, image, method="paper")
    expected = [segment_nuclei(frame, method="paper") for frame in frames]
    counts = [len(np.unique(labels)) - 1 for labels in expected]
    first.fill(centres(first.data)[0], 0)
    widget = user.dock("Measure")
    for time in (1, 2):
        viewer.dims.set_current_step(0, time)
        assert not first.visible
        user.until(lambda time=time: column(widget, "planes", "time") == [time])
        assert_array_equal(user.sees(image), frames[time])
        assert_array_equal(widget.source.layer.value.data, expected[time])
    assert [layer.name for layer in viewer.layers] == ["a", "a time 0 nuclei", "a time 2 nuclei"]

    widget.tabs.setCurrentWidget(widget.time.native)
    user.push(widget.time.all_button)
    user.until(lambda: len(widget.time.table) == 4)
    counts[0] -= 1
    assert widget.time.canvas.axes[0].lines[0].get_xydata().tolist() == [
        [5 * t, count] for t, count in enumerate(counts)
    ]
    export(user, widget, "Planes as CSV", tmp_path / "planes.csv")
    table = pd.read_csv(tmp_path / "planes.csv")
    assert (table["time_s"].tolist(), table["count"].tolist()) == ([0, 300, 600, 900], counts)

    widget.positive.on.value = True
    click(user, widget.time.canvas, 0)
    user.until(lambda: first.visible and column(widget, "planes", "count") == counts[:1])
    assert first.data.analysis.measure.positive == "intensity_mean" and len(viewer.layers) == 2


def test_the_analysis_of_a_time_point_opens_at_that_time(user, tissue, tmp_path):
    viewer, path = user.viewer, tmp_path / "a.nucseg"
    tifffile.imwrite(tmp_path / "a.ome.tif", tissue[:5, :64, :64], metadata={"axes": "TYX"})
    (image,) = viewer.open(tmp_path / "a.ome.tif", plugin=PLUGIN)
    viewer.dims.set_current_step(0, 3)
    add_nuclei(viewer, image, method="paper")
    viewer.layers.save(str(path), selected=True, plugin=PLUGIN)
    viewer.layers.clear()
    image, nuclei = viewer.open(path, plugin=PLUGIN)
    assert viewer.dims.current_step[0] == 3 and nuclei.visible and nuclei.data.link.image is image


def test_labels_from_elsewhere_for_every_time_point(user, tissue, tmp_path):
    frames = tissue[:4, :96, :96].reshape(2, 2, 96, 96) * np.uint16([1, 9])[:, None, None]
    tifffile.imwrite(tmp_path / "a.ome.tif", frames, metadata={"axes": "TZYX"})
    (image,) = user.viewer.open(tmp_path / "a.ome.tif", plugin=PLUGIN)
    assert image.contrast_limits[1] == frames[0, 1].max()
    labels = np.zeros(frames.shape, np.uint8)
    labels[:, :, 10:20, 10:20], labels[1, :, 40:50, 40:50] = 3, 4
    user.viewer.add_labels(labels)
    widget = user.dock("Measure")
    user.until(lambda: widget.found)
    user.push(widget.time.all_button)
    user.until(lambda: len(widget.time.table) == 2)
    assert widget.time.table["count"].tolist() == [2, 4]
    user.viewer.dims.set_current_step(0, 1)
    user.until(lambda: set(column(widget, "planes", "count") or ()) == {2})


def test_the_image_is_found_whichever_is_opened_first(user):
    widget, viewer = user.dock("Measure"), user.viewer
    labels = viewer.add_labels(np.zeros((20, 20), int))
    image = viewer.add_image(np.zeros((20, 20)))
    assert widget.source.image.value is image
    viewer.add_labels(labels.data)
    assert widget.source.image.value is image


def test_outlines_are_saved_and_opened_through_the_file_menu(user, discs, tmp_path):
    viewer, names = user.viewer, {"index": [1, 2, 3, 4], "name": list("abcd")}
    discs.features = names
    viewer.layers.save(str(tmp_path / "a.zip"), selected=True, plugin=PLUGIN)
    save_outlines(discs.data, tmp_path / "b.geojson")
    with pytest.raises(ValueError, match="Open the image first"):
        viewer.open(tmp_path / "a.zip", plugin=PLUGIN)
    viewer.add_image(np.zeros((100, 100)), scale=(2, 2))
    named, plain = (viewer.open(tmp_path / n, plugin=PLUGIN)[0] for n in ("a.zip", "b.geojson"))
    for layer in (named, plain):
        assert_array_equal(layer.data, discs.data)
        assert layer.scale.tolist() == [2, 2]
    assert named.features.to_dict("list") == names


def test_a_layer_is_freed_in_the_context_that_drew_it(user, discs, monkeypatch):
    """In any other, Mesa crashed in one of the next frames, though only now and then."""
    widget, canvas, contexts = user.dock("Measure"), user.canvas.native, []
    user.until(lambda: widget.found)
    widget.nuclei.view.selectRow(0)
    canvas.repaint()
    finish = GLContext.finish
    monkeypatch.setattr(
        GLContext,
        "finish",
        lambda own: (contexts.append(QOpenGLContext.currentContext()), finish(own)),
    )
    user.viewer.layers.clear()
    canvas.repaint()
    assert set(contexts) == {canvas.context()}
