import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QPushButton, QTabBar

from napari_nucseg.viewer.launch import open_window
from napari_nucseg.viewer.live.analysis_layer import holds_analysis


def jobs_started(user, path):
    open_window(path, user.viewer)
    widgets = user.viewer.window.dock_widgets.values()
    assert {"SegmentWidget", "HippocampusWidget"} <= {type(widget).__name__ for widget in widgets}
    user.until(lambda: not any(hasattr(w, "tasks") and w.tasks.task for w in widgets))
    user.qtbot.wait(350)
    layers = user.viewer.layers
    return [
        kind for kind in ("nuclei", "hippocampus") if any(holds_analysis(x, kind) for x in layers)
    ]


def test_the_sample_shows_its_nuclei(user):
    assert jobs_started(user, None) == ["nuclei"]
    user.until(lambda: user.sees(user.viewer.layers[-1]).any())


@pytest.mark.parametrize(
    ("pattern", "started"),
    [
        ("nuclei_sets/gbm40/images/01.jpg", ["nuclei"]),
        ("nuclei_sets/ihc_tma/images/2A_cores_12_17.jpg", ["nuclei"]),  # They are faint.
        ("hippocampus/sagittal_ish/images/*", ["hippocampus"]),
    ],
)
def test_a_colour_picture_starts_the_job_that_it_shows(user, data, pattern, started):
    assert jobs_started(user, min(data.glob(pattern))) == started


def test_a_grey_brain_section_is_not_taken_for_nuclei(user, data):
    assert "nuclei" not in jobs_started(user, data / "hippocampus/sections/coronal/abba_s14.png")


def test_a_picture_of_neither_starts_nothing_and_says_so(user, tmp_path):
    iio.imwrite(
        tmp_path / "noise.png", np.random.default_rng(0).integers(255, size=(99, 99), dtype="u1")
    )
    assert jobs_started(user, tmp_path / "noise.png") == []
    widgets = user.viewer.window.dock_widgets.values()
    assert any(
        "nothing was started" in w.readout.text.value for w in widgets if hasattr(w, "readout")
    )
    press(user, "Next: ")
    assert holds_analysis(user.viewer.layers[-1], "nuclei")


def test_a_nuclear_stain_is_segmented_and_another_channel_can_be_picked(user, tissue, tmp_path):
    about = {"axes": "CYX", "Channel": {"Name": ["actin", "GFP", "Hoechst 33342"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", tissue[3:6], metadata=about, photometric="minisblack")
    assert jobs_started(user, tmp_path / "a.ome.tif") == ["nuclei"]
    layers = user.viewer.layers
    assert [x.name for x in layers if x.visible] == ["a Hoechst 33342", "a Hoechst 33342 nuclei"]
    press(user, "Next: ")
    press(user, "Next: ")
    user.until(lambda: user.dock("Measure").positive.column.value == "GFP_mean")
    widget = user.dock("Segment nuclei")
    user.qtbot.keyClick(widget.image.native, Qt.Key.Key_Up)
    assert [x.name for x in layers if x.visible] == ["a GFP"] and widget.segment_button.visible


def in_sight(user, kind):
    found = user.viewer.window._qt_window.findChildren(kind)
    return [widget for widget in found if not widget.visibleRegion().isEmpty()]


def tabs(user):
    """Their titles, and that of the one in front."""
    (bar,) = [bar for bar in in_sight(user, QTabBar) if bar.tabText(0).startswith("1 ")]
    assert bar.tabRect(bar.count() - 1).right() <= bar.width()
    return [bar.tabText(i) for i in range(bar.count())], bar.tabText(bar.currentIndex())


def press(user, text):
    (button,) = [b for b in in_sight(user, QPushButton) if b.text().startswith(text)]
    button.click()
    user.qtbot.wait(50)


def test_each_tab_leads_to_the_next_in_either_job(user):
    jobs_started(user, None)
    nuclei = ["1 Nuclei", "2 Correct", "3 Measure", "4 Batch", "5 Study"]
    hippocampus = ["1 Hippocampus", *nuclei[1:]]
    for steps, name, other in (
        (nuclei, "Segment nuclei", "Hippocampus instead"),
        (hippocampus, "Hippocampus", "Nuclei instead"),
    ):
        for step in steps[:-1]:
            assert tabs(user) == (steps, step)
            press(user, "Next: ")
        assert tabs(user) == (steps, steps[-1])
        user.viewer.window.add_plugin_dock_widget("napari-nucseg", name)[0].raise_()
        user.qtbot.wait(50)
        press(user, other)
    for text in ("Next: check", "Next: measure", "Evaluate…"):
        press(user, text)
    assert tabs(user) == ([*nuclei, "Evaluate"], "Evaluate")
