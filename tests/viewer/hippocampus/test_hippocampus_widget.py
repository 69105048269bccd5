import re
import threading

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
from napari._app_model import get_app_model
from qtpy.QtCore import Qt

from napari_nucseg.files.analysis import read_analysis
from napari_nucseg.files.settings import load_settings
from napari_nucseg.hippocampus import HippocampusSettings, layer_scores, synthetic_section
from napari_nucseg.hippocampus import method as section_method
from napari_nucseg.hippocampus.measuring import report_section
from napari_nucseg.hippocampus.steps.paper import forest
from napari_nucseg.viewer import add_hippocampus
from napari_nucseg.viewer.hippocampus.guide_layers import guide_layers


@pytest.fixture(scope="module")
def section():
    return synthetic_section(2, pixel_size=4.2)


@pytest.fixture
def widget(viewer, user, section):
    viewer.add_image(section[0], name="section", scale=(4.2, 4.2), units="um")
    return user.dock("Hippocampus")


@pytest.fixture
def found(widget, user):
    user.push(widget.find_button)
    settle(user, widget)
    return widget


def settle(user, widget):
    user.qtbot.wait(20)
    user.until(
        lambda: widget.link and not widget.tasks.task and widget.link.store.ready(widget.link.z)
    )
    user.qtbot.wait(20)


def take(user, tool):
    """By its button in the Correct widget, whose controls for the section are returned."""
    correct = user.dock("Correct and save")
    user.push(correct.tool_buttons[tool])
    return correct.guided


def labels_of(widget):
    return widget.link.store.labels(widget.link.z)


def test_one_button_finds_shows_measures_and_evaluates(found, user, viewer, section):
    assert [x.name for x in viewer.layers][1:] == [
        "section hippocampus",
        "subfields",
        "fitted points",
    ]
    assert found.atlas.place and found.origin.value == "The pixel size is from the image."
    measure = user.dock("Measure hippocampus")
    user.until(lambda: len(measure.layers.table) and user.sees(found.link.layer).any())
    assert "Found" in found.status.value and not found.find_button.visible
    points = viewer.layers["fitted points"].data
    assert np.mean(section[1][*np.rint(points).astype(int).T] > 0) > 0.85

    def area():
        table = measure.layers.table
        return table.set_index("").loc["area (µm²)", "sp"] if len(table) else None

    before = area()
    assert before == pytest.approx(np.sum(labels_of(found) == 1) * 4.2**2)
    found.link.layer.data[:10, :10] = 1
    user.until(lambda: area() == pytest.approx(before + 100 * 4.2**2))

    measure.reference.value = viewer.add_labels(section[1])
    measure.tabs.go_to("Scores")
    user.push(measure.evaluate_button)
    user.until(lambda: len(measure.scores.table))
    expected = layer_scores(labels_of(found), section[1])
    assert measure.scores.table["TP"][0] == pytest.approx(expected["tp"], abs=1e-3)


def test_the_stages_run_one_by_one_from_the_layers_menu(widget, user, viewer):
    def run(stage):
        get_app_model().commands.execute_command(f"napari-nucseg.{stage}_hippocampus").result()
        settle(user, widget)
        return labels_of(widget)

    assert not run("localize").any()
    points = viewer.layers["fitted points"]
    points.selected_data = set(range(3, len(points.data) - 3))
    points.remove_selected()
    points.data[2], points.data[3] = points.data[1] + 1, points.data[4] + 1
    settle(user, widget)
    segmented, expanded = run("segment"), run("expand")
    assert 0 < np.count_nonzero(segmented) < 0.6 * np.count_nonzero(expanded)


def test_dragged_points_move_the_labels_and_are_saved(found, user, viewer, tmp_path):
    points = viewer.layers["fitted points"]
    take(user, "Drag points")
    top = int(points.data[:, 0].argmin())
    start = points.data[top].copy()
    goal = start - (40, 0)
    assert not labels_of(found)[*goal.astype(int)]
    user.drag(points, start, start - (1, 0), start - (20, 0), goal)
    settle(user, found)
    assert points.data[top] == pytest.approx(goal, abs=4)
    assert labels_of(found)[*points.data[top].astype(int)] == 1

    user.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    settle(user, found)
    assert not labels_of(found)[*goal.astype(int)] and not found.link.analysis.method.guides
    found.link.redo()
    settle(user, found)

    count, between = len(points.data), points.data[top - 2 : top].mean(axis=0) + 2
    points.add(between)
    settle(user, found)
    assert len(points.data) == count + 1 and points.data[top - 1] == pytest.approx(between)

    user.will_answer(False)
    user.push(found.stage_buttons["localize"])
    user.push(found.stage_buttons["expand"])
    settle(user, found)
    assert points.data[top + 1] == pytest.approx(goal, abs=4)

    viewer.layers.selection.active = found.link.layer
    user.will_choose(tmp_path / "work.nucseg")
    user.dock("Correct and save").save()
    saved = labels_of(found)
    assert np.array_equal(read_analysis(tmp_path / "work.nucseg").store.labels(0), saved)
    viewer.layers.clear()
    viewer.open(tmp_path / "work.nucseg", plugin="napari-nucseg")
    settle(user, found)
    assert guide_layers(found.link).points.data[top + 1] == pytest.approx(goal, abs=4)


def test_a_drawn_region_and_a_chosen_slice_are_followed(viewer, user, section):
    width = section[0].shape[1]
    viewer.add_image(np.hstack([section[0]] * 2))
    widget = user.dock("Hippocampus")
    user.push(widget.find_button)
    user.until(lambda: "more than one section" in widget.status.value)
    viewer.reset_view()
    controls = take(user, "Draw region")
    for half in (1, 0):
        corners = [
            (20, half * width + 10),
            (200, half * width + 200),
            (480, (half + 1) * width - 10),
        ]
        before = widget.link.analysis.method
        user.drag(viewer.layers["region"], *corners)
        user.until(lambda before=before: widget.link.analysis.method is not before)
        settle(user, widget)
        user.until(lambda: widget.status.value.startswith("Found"))
        assert set(np.nonzero(labels_of(widget))[1] // width) == {half}
        assert len(viewer.layers["region"].data) == 1
    controls.level.value = ("sagittal", 150)
    settle(user, widget)
    assert "Sagittal, 1.95 mm from the midline" in widget.status.value
    user.will_answer(True)
    user.push(controls.reset_button)
    assert not widget.link.analysis.method.guides and controls.level.value == (None, None)


def test_a_folder_of_any_sizes_is_scrubbed_corrected_and_exported(viewer, user, section, tmp_path):
    (folder := tmp_path / "sections").mkdir()
    iio.imwrite(folder / "a.png", section[0][:, :600])
    iio.imwrite(folder / "b.png", np.full((90, 700), 200, np.uint8))
    viewer.open(folder, plugin="napari-nucseg")
    user.go_to(0)
    widget = user.dock("Hippocampus")
    user.push(widget.find_button)
    settle(user, widget)
    assert widget.status.value.startswith("a: Found") and not labels_of(widget)[:, 600:].any()
    user.go_to(1)
    user.until(lambda: widget.status.value.startswith("b: Not found"))
    assert not len(viewer.layers["fitted points"].data)

    (references := tmp_path / "references").mkdir()
    iio.imwrite(references / "a_labels.png", section[1][:, :600])
    user.will_choose(references)
    measure = user.dock("Measure hippocampus")
    measure.tabs.go_to("Scores")
    user.push(measure.evaluate_button)
    user.until(lambda: len(measure.scores.table))
    scores = measure.scores.table
    assert scores["section"].tolist() == ["a", "mean"] and scores["TP"].min() > 0.8

    # Half of the stroke is on the padding below the section.
    widget.link.layer.data[1, 80:100, 10:110] = 2
    user.will_choose(tmp_path / "out")
    user.push(measure.export_button)
    user.until(lambda: (tmp_path / "out").exists())
    table = pd.read_csv(tmp_path / "out" / "layers.csv").set_index(["section", "layer"])
    assert table.loc[("b", "sg"), ["status", "area_px"]].tolist() == ["corrected", 1000]
    assert iio.imread(tmp_path / "out" / "overlays" / "a.png").shape == (500, 600, 3)


def test_a_poor_fit_is_shown_with_its_points_and_counts_once_accepted(viewer, user, section):
    add_hippocampus(viewer, viewer.add_image(section[0]), min_confidence=1)
    widget = user.dock("Hippocampus")
    settle(user, widget)
    assert "Not found" in widget.status.value and not len(viewer.layers["fitted points"].data)
    controls = take(user, "Drag points")
    assert "poor" in controls.status.value and len(viewer.layers["fitted points"].data)
    user.push(controls.accept_button)
    settle(user, widget)
    assert layer_scores(labels_of(widget), section[1])["tp"] > 0.8

    # Fewer points on a layer that is hidden again, and a setting that undo must leave alone.
    user.key(Qt.Key.Key_Escape)
    assert not viewer.layers["fitted points"].visible
    widget.controls["pixel_size"].value = 4.2
    widget.link.undo()
    settle(user, widget)
    assert not labels_of(widget).any() and widget.link.analysis.method.settings.pixel_size == 4.2

    def fit_arrives():
        widget.controls["min_confidence"].value = 0
        user.until(lambda: "Found" in widget.status.value)

    take(user, "Draw region")
    viewer.reset_view()
    user.drag(viewer.layers["region"], (20, 10), (100, 100), (480, 330), meanwhile=fit_arrives)
    settle(user, widget)
    assert labels_of(widget).any() and not labels_of(widget)[:, 400:].any()


def test_each_layer_has_a_brush_as_wide_as_it_is(found, user, viewer):
    take(user, "Paint DG")
    viewer.reset_view()
    layer = found.link.layer
    user.qtbot.wait(100)
    user.drag(layer, (20, 20), (20, 60))
    assert labels_of(found)[20, 40] == 2 and layer.brush_size == 14
    for key, label in ((Qt.Key.Key_C, 1), (Qt.Key.Key_E, 0)):
        user.key(key)
        user.drag(layer, (20, 20), (20, 60))
        assert labels_of(found)[20, 40] == label
    user.key(Qt.Key.Key_Escape)
    assert layer.mode == "pan_zoom"


def test_cancel_leaves_nothing_and_the_work_is_off_the_ui_thread(widget, user, viewer, monkeypatch):
    gate, threads, localize = threading.Event(), [], section_method.localize

    def held(*args, **options):
        threads.append(threading.current_thread())
        assert gate.wait(60)
        return localize(*args, **options)

    monkeypatch.setattr(section_method, "localize", held)
    user.push(widget.find_button)
    job = widget.tasks.task
    user.until(lambda: threads)
    user.push(widget.tasks.cancel_button)
    gate.set()
    user.until(job.done)
    user.qtbot.wait(20)
    assert threading.main_thread() not in threads and len(viewer.layers) == 1


def test_corrections_outlive_settings_and_retrain_the_forest(viewer, user, section, monkeypatch):
    monkeypatch.setattr(forest, "TREES", 10)
    layer = add_hippocampus(viewer, viewer.add_image(section[0]))
    widget, correct = user.dock("Hippocampus"), user.dock("Correct and save")
    layer.data[:10, :10] = 2
    widget.controls["method"].value = "paper"
    settle(user, widget)
    assert widget.link.analysis.method.settings.method == "paper"
    assert (labels_of(widget)[:10, :10] == 2).all()
    correct.reviewed.value = True
    user.push(correct.trainer.train_button)
    user.until(lambda: correct.trainer.training)
    user.push(correct.trainer.keep_button)
    assert len(widget.link.analysis.method.model.forest.roots) == 10
    assert widget.files.shipped_button.enabled

    viewer.layers.remove(layer)
    user.until(lambda: len(viewer.layers) == 1)
    assert widget.link is None


def test_the_sample_has_its_true_layers(viewer):
    truth, image = viewer.open_sample("napari-nucseg", "section")
    assert image.rgb and truth.data.shape == (2000, 2500) and truth.data.max() == 2
    assert list(truth.scale) == list(image.scale) == [1.05, 1.05]


def test_settings_are_saved_for_the_command_line(widget, user, tmp_path):
    widget.controls["seed"].value = 7
    user.will_choose(tmp_path / "mine.toml")
    widget.files.save()
    assert load_settings(tmp_path / "mine.toml", HippocampusSettings)[0]["seed"] == 7
    widget.controls["seed"].value = 3
    widget.files.load()
    assert widget.controls["seed"].value == 7


def test_a_fluorescent_series_gives_every_channel_and_volumes(viewer, user, tmp_path, messages):
    (folder := tmp_path / "brain").mkdir()
    for n in (1, 2, 4):
        pixels = np.full((2, 60, 80), 50 + n, np.uint16)
        pixels[0, 20:30, 10:60] += 300
        metadata = {"axes": "CYX", "Channel": {"Name": ["GFP", "DAPI"]}}
        tifffile.imwrite(folder / f"s{n}.ome.tif", pixels, metadata=metadata)
    _, dapi = viewer.open(folder, plugin="napari-nucseg")
    layer = add_hippocampus(viewer, dapi, pixel_size=10, cells="bright")
    layer.data[:, 20:30, 10:60] = 1
    widget = user.dock("Hippocampus")
    widget.image.value = dapi
    assert widget.link
    measure = user.dock("Measure hippocampus")
    user.until(lambda: len(measure.channels.table))
    sp = measure.channels.table.query("layer == 'sp'").set_index("channel")
    assert sp["stain"].to_dict() == {"GFP": 300, "DAPI": 0}
    assert measure.subfields.table["area (µm²)"].item() == 50_000

    series = measure.series
    measure.tabs.go_to("Volumes")
    series.by_subfield.value = False
    assert widget.origin.value.endswith("set by you. Volumes need the section spacing.")
    user.push(series.measure_button)
    assert "Type the section spacing" in messages[-1]
    widget.controls["section_spacing"].value = 200
    assert widget.origin.value == "Pixel size and section spacing are set by you."
    user.push(series.measure_button)
    user.until(lambda: len(series.volumes.table))
    sp = series.volumes.table.set_index("").loc["sp"]
    assert sp["mm³"] == pytest.approx(0.04) and sp["estimated"] == "s3 (missing)"
    assert series.remarks.value.startswith("Missing: s3.") and "for sg" in series.remarks.value
    series.curve.value = "stain_in_GFP"
    assert series.canvas.axes[0].lines[1].get_ydata().tolist() == [300] * 3
    layer.data[0, :5, :5] = 1
    user.until(lambda: "have changed" in series.remarks.value)
    assert not series.plot.visible


def test_a_coronal_series_has_subfields_whose_borders_are_dragged_and_saved(viewer, user, tmp_path):
    viewer.open_sample("napari-nucseg", "coronal")
    user.go_to(2)
    widget = user.dock("Hippocampus")
    user.push(widget.find_button)
    settle(user, widget)
    assert re.search(r"Coronal, −2\.[12]\d mm from bregma", widget.status.value)

    measure = user.dock("Measure hippocampus")

    def areas():
        table = measure.subfields.table
        return table.set_index("")["area (µm²)"] if len(table) else None

    user.until(lambda: areas() is not None)
    before, labels = areas(), labels_of(widget)
    assert set(np.unique(viewer.layers["subfields"].data[2])) == {0, 1, 2, 3, 4}
    controls = take(user, "Drag borders")
    borders = viewer.layers["subfield borders"]
    left = borders.data[borders.data[:, 2] < labels.shape[1] / 2, 1:]
    start = left[left[:, 0].argmin()]  # Between CA1 and CA2.
    viewer.scene.camera.center, viewer.scene.camera.zoom = start * 8, 0.2
    user.drag(borders, *(start + np.array([(0, 0), (-1, 2), (-10, 15), (-20, 40)])))
    user.until(lambda: widget.link.analysis.method.guides)
    assert areas() is None  # Behind another tab, it measures nothing.
    measure.native.parent().raise_()
    user.until(lambda: areas() is not None and not areas().equals(before))
    moved = (areas() - before)[lambda change: change != 0]
    assert moved.index.tolist() == ["CA1 left dorsal", "CA2 left dorsal"]
    assert moved.sum() == pytest.approx(0) and moved["CA2 left dorsal"] > 10_000
    assert np.array_equal(labels_of(widget), labels)

    after = areas()
    controls.flipped.value = True
    user.until(
        lambda: areas() is not None and areas()["CA2 right dorsal"] == after["CA2 left dorsal"]
    )
    shown, viewer.layers.selection.active = areas(), widget.link.layer
    user.will_choose(tmp_path / "work.nucseg")
    user.dock("Correct and save").save()
    opened = read_analysis(tmp_path / "work.nucseg")
    rows = pd.DataFrame(report_section(opened.store, 2).subfields)
    assert rows["area_um2"].tolist() == shown.tolist() and set(rows["status"]) == {"guided"}
