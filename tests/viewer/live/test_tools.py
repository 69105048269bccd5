import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget

from napari_nucseg.viewer.live.tools import BANNER

Key = Qt.Key


def banner(user):
    overlay = user.viewer.canvas.overlays.get(BANNER)
    return overlay.text if overlay else ""


def test_every_tools_banner_fits_the_canvas_of_a_small_screen(user, nuclei):
    tools = nuclei.data.link.tools
    for tool in tools.offered:
        tools.take(tool)
        assert tool in banner(user) and max(map(len, banner(user).splitlines())) <= 60


def test_a_tool_is_put_down_when_its_panel_is_left(user, nuclei, centres):
    widgets = [user.dock(name) for name in ("Measure", "Correct and save")]
    measure, correct = (widget.native.parent() for widget in widgets)
    assert isinstance(measure, QDockWidget)
    measure.window().tabifyDockWidget(measure, correct)
    point = centres(nuclei.data[4])[0]

    def go_to(dock):
        dock.raise_()
        user.qtbot.wait(30)

    for arm in (lambda: user.key(Key.Key_D), lambda: setattr(nuclei, "mode", "erase")):
        go_to(correct)
        arm()
        assert "Delete" in banner(user) or nuclei.mode == "erase"
        go_to(measure)
        assert not banner(user)
        user.drag(nuclei, point)
        assert not nuclei.data.store.corrections

    # Escape and another layer put it down too.
    for leave in (lambda: user.key(Key.Key_Escape), user.viewer.layers.select_previous):
        user.key(Key.Key_G)
        user.drag(nuclei, point)
        assert "Merge: Now click the other part." in banner(user)
        leave()
        user.until(lambda: not banner(user))


def test_keys_work_while_exclude_is_in_hand(user, nuclei):
    link, before = nuclei.data.link, nuclei.data[4, :, :]
    nuclei.paint((4, 9, 9), 5)
    user.key(Key.Key_O)
    user.qtbot.wait(10)
    user.key(Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    user.key(Key.Key_R)
    assert link.reviewed and np.array_equal(nuclei.data[4], before)
    assert link.tools.tool == "Exclude"
    user.key(Key.Key_D)
    user.qtbot.wait(10)
    assert link.tools.tool == "Delete" and len(user.viewer.layers) == 2
    assert user.viewer.layers.selection.active is nuclei
