import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile
from pandas.testing import assert_frame_equal
from qtpy.QtCore import QPoint, Qt
from skimage.draw import disk
from typer.testing import CliRunner

from napari_nucseg import measure_nuclei, read_labels
from napari_nucseg.cli import app
from napari_nucseg.measure.scores import AGREED
from napari_nucseg.nuclei.measuring import Labelled
from napari_nucseg.viewer.nuclei.exports import EXPORTS


def measured(user, widget, planes):
    user.until(lambda: len(widget.planes.table) == planes and not widget.tasks.task)
    return widget.planes.table


def export(user, widget, kind, path):
    widget.format.value = kind
    user.will_choose(path)
    user.push(widget.export_button)
    user.until(lambda: not widget.export_tasks.task)


@pytest.fixture
def widget(user, nuclei):
    widget = user.dock("Measure")
    user.until(lambda: len(widget.planes.table))
    return widget


def test_the_plot_fills_in_follows_corrections_and_moves_the_viewer(user, nuclei, widget, centres):
    assert len(widget.planes.table) < 10
    user.push(widget.all_button)
    before = measured(user, widget, 10)["count"].to_numpy()
    nuclei.fill((4, *centres(nuclei.data[4])[0]), 0)
    user.until(lambda: widget.planes.table.set_index("plane")["count"].get(4) == before[4] - 1)
    assert widget.plot.axes[1].lines[0].get_ydata()[4] == before[4] - 1
    widget.plot.draw()
    x, y = widget.plot.axes[0].transData.transform((7 * 4, 0.01))
    spot = QPoint(round(x), widget.plot.height() - round(y))
    user.qtbot.mouseClick(widget.plot, Qt.MouseButton.LeftButton, pos=spot)
    assert user.viewer.dims.current_step[0] == 7


def test_table_and_viewer_select_each_others_nuclei(user, nuclei, widget, centres):
    widget.tabs.setCurrentWidget(widget.nuclei)
    view = widget.nuclei.view
    user.until(lambda: len(view.table))
    point = centres(nuclei.data[4])[2]
    user.drag(nuclei, point)
    assert view.table["label"][view.currentIndex().row()] == nuclei.data[4, *point]
    np.testing.assert_allclose(widget.nuclei.ring.data[0], (4, *point), atol=1.5)
    user.until(lambda: widget.nuclei.profile)
    assert 3 < widget.nuclei.profile.edges[1] < 7
    view.selectRow(0)
    ring = widget.nuclei.ring.data[0].round().astype(int)
    assert nuclei.data[tuple(ring)] == view.table["label"][0]
    assert user.viewer.layers.selection.active is nuclei


@pytest.mark.parametrize("by", ["click", "row"])
def test_a_stroke_is_not_joined_to_the_selected_nucleus(user, nuclei, widget, centres, by):
    widget.tabs.setCurrentWidget(widget.nuclei)
    user.until(lambda: len(widget.nuclei.view.table))
    before = nuclei.data[4, :, :]
    user.drag(nuclei, centres(before)[0]) if by == "click" else widget.nuclei.view.selectRow(0)
    assert widget.nuclei.ring.visible
    nuclei.mode, nuclei.brush_size = "paint", 4
    user.viewer.reset_view()
    user.drag(nuclei, (8, 8))
    assert nuclei.data[4, 8, 8] not in before


def test_widget_python_and_command_give_the_same_numbers(user, nuclei, widget, tissue, tmp_path):
    nuclei.data.store.review(2)
    widget.depth_form.controls["surface"].value = 2
    export(user, widget, "Planes as CSV", tmp_path / "planes")
    from_widget = pd.read_csv(tmp_path / "planes.csv")
    assert from_widget["depth_um"][0] == -8

    table = measure_nuclei(tissue, nuclei.data, pixel_size=0.75, z_step=4, surface=2).planes
    table.loc[2, "likely_false"] = 0  # Bare labels do not tell of the review.
    assert_frame_equal(
        from_widget.drop(columns="flag"), table.drop(columns="flag"), check_dtype=False
    )

    nuclei.paint((4, 90, 90), 5)
    export(user, widget, "Tables, plot and labels", tmp_path / "widget")
    user.viewer.layers.save(str(tmp_path / "work.nucseg"), selected=True, plugin="napari-nucseg")
    CliRunner().invoke(
        app, ["nuclei", str(tmp_path / "work.nucseg"), "--out", str(tmp_path / "cli")]
    )
    for name in ("planes.csv", "nuclei.csv"):
        assert (tmp_path / "cli" / "work" / name).read_text() == (
            tmp_path / "widget" / name
        ).read_text()
    assert (
        pd.read_csv(tmp_path / "widget" / "nuclei.csv").query("corrected")["label"].tolist()[0] == 5
    )


def test_every_export_is_written(user, nuclei, widget, tmp_path):
    for i, (kind, about) in enumerate(EXPORTS.items()):
        export(user, widget, kind, tmp_path / str(i))
        assert (tmp_path / f"{i}{about.suffix}").exists(), kind
    assert openpyxl.load_workbook(tmp_path / "0.xlsx").sheetnames == [
        "planes",
        "nuclei",
        "settings",
    ]
    assert len(list((tmp_path / "5").iterdir())) == 10
    np.testing.assert_array_equal(read_labels(tmp_path / "7.ome.zarr").data, nuclei.data)


def test_an_export_measures_only_the_planes_that_have_changed(
    user, nuclei, widget, centres, tmp_path, monkeypatch
):
    export(user, widget, "Planes as CSV", tmp_path / "before")
    measured(user, widget, 10)
    asked, result = set(), Labelled.result
    monkeypatch.setattr(Labelled, "result", lambda own, z: asked.add(z) or result(own, z))
    nuclei.fill((4, *centres(nuclei.data[4])[0]), 0)
    export(user, widget, "Planes as CSV", tmp_path / "after")
    before, after = (pd.read_csv(tmp_path / f"{name}.csv")["count"] for name in ("before", "after"))
    assert asked == {4} and (before - after).tolist() == [z == 4 for z in range(10)]


def test_any_labels_layer_is_measured_in_its_own_units(user):
    labels = np.zeros((200, 200), np.uint8)
    labels[disk((100, 100), 40)] = 7
    layer = user.viewer.add_labels(labels, scale=(0.5, 0.5), units="um")
    widget = user.dock("Measure")
    assert measured(user, widget, 1)["mean_area_um2"][0] == pytest.approx(np.pi * 400, rel=0.01)
    layer.paint((20, 20), 3)
    user.until(lambda: widget.planes.table.get("count", [0])[0] == 2)
    layer.undo()
    user.until(lambda: widget.planes.table.get("count", [0])[0] == 1)
    widget.source.form.controls["pixel_size"].value = 0
    assert "mean_area_px" in measured(user, widget, 1)
    assert "in pixels" in widget.status.value


def test_evaluate_scores_a_reference_file_and_maps_it(user, nuclei, centres, tmp_path):
    reference = np.asarray(nuclei.data)
    false, missed = centres(reference[4])[:2]
    reference[reference == reference[4][false]] = 0
    tifffile.imwrite(tmp_path / "reference.tif", reference)
    nuclei.fill((4, *missed), 0)
    widget = user.dock("Evaluate")
    user.will_choose(tmp_path / "reference.tif")
    user.push(widget.open_button)
    user.push(widget.evaluate_button)
    user.until(lambda: widget.map)
    pooled = widget.table.table.iloc[-1]
    assert (pooled.false_objects, pooled.reference_objects - pooled.hits) == (1, 1)
    shown = widget.map.layer
    assert shown.get_color(shown.data[4, *false]).tolist() == [1, 0, 0, 1]
    assert shown.get_color(shown.data[4, *missed]).tolist() == [0, 0, 1, 1]
    nuclei.undo()
    assert not widget.result.visible


def test_the_map_of_an_inverted_mask_agrees_with_its_scores(user):
    labels = np.zeros((60, 60), np.uint8)
    labels[disk((30, 30), 8)] = 1
    user.viewer.add_labels(labels, name="ours")
    user.viewer.add_labels(np.where(labels, 0, 255).astype(np.uint8), name="theirs")
    widget = user.dock("Evaluate")
    widget.source.layer.value = user.viewer.layers["ours"]
    user.push(widget.evaluate_button)
    user.until(lambda: widget.map)
    assert widget.table.table["f1"].min() == 1
    np.testing.assert_array_equal(np.asarray(widget.map.layer.data), labels * AGREED)


def test_the_field_of_labels_from_elsewhere_can_be_chosen(user, tissue):
    user.viewer.add_image(tissue[4])
    labels = np.zeros(tissue[4].shape, np.uint8)
    labels[disk((100, 100), 6)] = 1
    user.viewer.add_labels(labels)
    widget = user.dock("Measure")
    for field in ("frame", "tissue"):
        widget.source.form.controls["field"].value = field
        assert measured(user, widget, 1)["field"][0] == field
