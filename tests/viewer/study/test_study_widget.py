import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDesktopServices, QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication, QLineEdit

from napari_nucseg import run_batch
from napari_nucseg.nuclei import results
from napari_nucseg.study import figures
from napari_nucseg.study.study import Study
from napari_nucseg.viewer.live.analysis_layer import links_in

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


@pytest.fixture
def folder(tmp_path, tissue, monkeypatch):
    """Two groups of two mice, with a stack of three planes each."""
    monkeypatch.setattr(results, "write_depth_plot", lambda planes, path: path.touch())
    about = {"axes": "ZYX", "PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75, "PhysicalSizeZ": 4}
    for i, name in enumerate(("control/m1/a", "control/m2/b", "treated/m3/c", "treated/m4/d")):
        (path := tmp_path / "study" / f"{name}.ome.tif").parent.mkdir(parents=True)
        tifffile.imwrite(path, tissue[2 * i : 2 * i + 3, 40:152, 40:152], metadata=about)
    return tmp_path / "study"


def drop(widget, *paths):
    content = QMimeData()
    content.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    how = Qt.DropAction.CopyAction, content, LEFT, PLAIN
    QApplication.sendEvent(widget.native, QDragEnterEvent(QPoint(9, 9), *how))
    QApplication.sendEvent(widget.native, QDropEvent(QPointF(9, 9), *how))


def type_in(user, widget, row, column, text):
    widget.table.edit(widget.table.model().index(row, column))
    editor = [box for box in widget.table.findChildren(QLineEdit) if box.isVisible()][-1]
    editor.setText(text)
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.qtbot.wait(10)
    user.until(lambda: widget.comparison)


def click_on(user, widget, name, plane):
    chart = widget.chart
    chart.draw()
    point = chart.points.query("name == @name and plane == @plane")[["x", "y"]]
    x, y = chart.axes[0].transData.transform(point.to_numpy(float))[0]
    user.qtbot.mouseClick(chart, LEFT, pos=QPoint(round(x), round(chart.height() - y)))


def test_from_a_dropped_folder_of_stacks_to_the_report(
    user, folder, tmp_path, monkeypatch, messages
):
    shown = []
    monkeypatch.setattr(QDesktopServices, "openUrl", shown.append)
    monkeypatch.setattr(figures, "DPI", 50)
    widget = user.dock("Study")
    user.will_answer(yes=True)
    drop(widget, folder)
    user.until(lambda: widget.comparison)
    assert widget.comparison.members == {"control": {"m1", "m2"}, "treated": {"m3", "m4"}}
    assert "no test is possible" in widget.result.value

    widget.table.selectAll()
    type_in(user, widget, 0, 1, "all four")
    assert widget.comparison.groups == ["all four"]
    (sheet := tmp_path / "design.csv").write_text("mouse;group\nm1;x\nm2;y\nm3;x\nm4;y\n")
    drop(widget, sheet)
    user.until(lambda: widget.comparison and widget.comparison.groups == ["x", "y"])
    widget.table.selectRow(1)
    type_in(user, widget, 1, 4, "a bubble")
    assert "Left out: b (a bubble)" in widget.notes.value
    assert Study().with_results([folder]).design.equals(widget.study.design)
    type_in(user, widget, 1, 3, "7")
    assert "its planes are 0 to 2" in messages[-1]

    widget.table.selectRow(0)
    user.push(widget.remove_button)
    widget.choices["measure"].value = "mean_area_um2"
    user.until(lambda: widget.comparison)
    assert widget.comparison.members == {"x": {"m3"}, "y": {"m4"}}
    user.will_choose(folder)
    user.push(widget.save_button)
    user.until(lambda: shown)
    assert shown[0].toLocalFile() == str(folder / "nucseg-study" / "report.html")
    subjects = pd.read_excel(folder / "nucseg-study" / "study.xlsx", "subjects")
    assert subjects.columns[2] == "mean_area_um2" and subjects["subject"].tolist() == ["m3", "m4"]


def test_a_click_opens_the_plane_and_a_correction_is_measured_alone(user, viewer, folder, messages):
    out = run_batch("nuclei", folder, folder / "out", threshold=0.7, z_step=5).out
    widget = user.dock("Study")
    user.will_choose(out)
    user.push(widget.add_button)
    user.until(lambda: widget.comparison)
    click_on(user, widget, "a", 1)
    click_on(user, widget, "c", 2)
    (link,) = links_in(viewer)
    assert (link.image.name, link.z, len(viewer.layers)) == ("c", 2, 2)
    np.testing.assert_array_equal(link.layer.data, tifffile.imread(out / "c/labels.ome.tif"))

    assert widget.choices["measure"].value == "ncr"
    before = widget.comparison.planes.set_index(["name", "plane"])["ncr"]
    written = {path: path.stat().st_mtime_ns for path in out.glob("*/labels.ome.tif")}
    link.layer.data[2, 10:50, 10:50] = 9999
    link.analysis.store.commit()
    user.push(widget.save_button)
    assert "does not have the corrections of c" in messages[-1]
    user.will_choose(folder / "treated/m3/c.nucseg")
    link.saver.save()
    user.until(lambda: widget.comparison and "Corrected by hand: c." in widget.notes.value)
    after = widget.comparison.planes.set_index(["name", "plane"])["ncr"]
    assert after.index[after != before].tolist() == [("c", 2)] and not widget.comparison.warnings
    assert [p.parent.name for p, time in written.items() if p.stat().st_mtime_ns != time] == ["c"]

    user.go_to(1)
    user.push(widget.surface_button)
    user.until(lambda: widget.comparison)
    assert widget.comparison.planes.query("name == 'c'")["depth_um"].tolist() == [-5, 0, 5]


def test_a_batch_takes_a_parent_folder_and_hands_its_results_on(user, folder, nuclei):
    study, batch = user.dock("Study"), user.dock("Batch")
    drop(batch, folder)
    user.until(lambda: batch.inputs.count() == 4)
    batch.inputs.setCurrentRow(1)
    user.push(batch.remove_button)
    user.push(batch.run_button)
    user.until(lambda: study.comparison)
    assert [entry.name for entry in study.study.entries] == ["a", "c", "d"]
    assert (folder / "nucseg-results" / "summary.csv").exists()
    drop(study, folder)
    user.until(lambda: "have no results, which the Batch tab makes: b.ome.tif." in study.hint.value)
