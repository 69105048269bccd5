import shutil

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from qtpy.QtCore import Qt

from napari_nucseg import load_model, read_analysis, read_labels
from napari_nucseg.nuclei.simulate import simulate_stack
from napari_nucseg.viewer import add_nuclei

Key, PLUGIN = Qt.Key, "napari-nucseg"


@pytest.fixture
def widget(user, nuclei):
    return user.dock("Correct and save")


def plane(layer, z=4):
    return layer.data[z, :, :]


def count(layer):
    return len(np.unique(plane(layer))) - 1


def test_delete_add_split_and_merge_by_key_and_click(user, nuclei, widget, centres):
    history, point = [plane(nuclei)], centres(plane(nuclei))[1]
    start, was = count(nuclei), plane(nuclei) == plane(nuclei)[point]

    def use(key, *strokes):
        user.key(key)
        for stroke in strokes:
            user.drag(nuclei, *stroke)
        user.until(lambda: np.array_equal(user.sees(nuclei), plane(nuclei)))
        history.append(plane(nuclei))
        return count(nuclei) - start

    assert use(Key.Key_D, [point]) == -1
    assert widget.tool_buttons["Delete"].native.isChecked()
    assert use(Key.Key_A, [point]) == 0
    added = plane(nuclei) == plane(nuclei)[point]
    assert (added & was).sum() > 0.6 * (added | was).sum()
    y, x = point
    assert use(Key.Key_S, [(y - 9, x), (y + 9, x)]) == 1
    assert use(Key.Key_G, [(y, x - 2)], [(y, x + 2)]) == 0
    assert use(Key.Key_S, [point]) == 1
    for earlier in history[-2::-1]:
        user.push(widget.undo_button)
        assert_array_equal(plane(nuclei), earlier)


def test_a_click_on_nothing_says_so_and_a_drag_only_pans(user, nuclei, widget, centres, messages):
    user.push(widget.tool_buttons["Delete"])
    user.drag(nuclei, (2, 2))
    assert messages == ["There is no nucleus here."]
    user.drag(nuclei, centres(plane(nuclei))[0], (2, 2))
    assert not nuclei.data.store.corrections
    nuclei.mode = "paint"
    assert not widget.tool_buttons["Delete"].native.isChecked()


def test_a_lasso_excludes_an_area_on_a_range_of_planes(user, nuclei, widget):
    widget.on_range.value, widget.first.value, widget.last.value = True, 3, 6
    user.push(widget.tool_buttons["Exclude"])
    user.drag(
        nuclei, (20, 20), (20, 60), (20, 120), (120, 120), (120, 20), (90, 20), (60, 20), (25, 20)
    )
    user.until(lambda: "Measured area" in user.viewer.layers)
    assert len(user.viewer.layers) == 3
    store = nuclei.data.store
    assert list(store.corrections) == [3, 4, 5, 6]
    assert not store.plane(6).field.decode()[25:115, 25:115].any()
    assert not plane(nuclei, 6)[25:115, 25:115].any()
    assert "Edited: planes 3–6" in widget.marks.value
    user.key(Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert not store.corrections


def test_review_jump_and_revert(user, nuclei, widget, set_threshold):
    reviewed = plane(nuclei)
    user.key(Key.Key_R)
    nuclei.paint((8, 50, 50), 3)
    set_threshold(nuclei, 1.0)
    assert_array_equal(plane(nuclei), reviewed)
    assert widget.reviewed.value
    assert widget.marks.value == "Edited: plane 8. Reviewed: plane 4."
    user.key(Key.Key_N)
    assert widget.link.z == 8 and not widget.reviewed.value
    for yes in (False, True):
        user.will_answer(yes)
        user.push(widget.revert_button)
        assert (8 in nuclei.data.store.corrections) != yes
    user.push(widget.previous_button)
    assert widget.link.z == 4


def test_training_offers_a_model_and_corrections_survive_it(user, tmp_path, messages):
    stack, truth = simulate_stack(planes=3, size=448, seed=5)
    layer = add_nuclei(user.viewer, user.viewer.add_image(stack), pixel_size=0.75, method="paper")
    widget = user.dock("Correct and save")
    user.push(widget.trainer.train_button)
    assert "reviewed first" in messages[0]
    for z in (0, 1):
        layer.data[z] = truth[z]
        layer.data.store.review(z)
    user.push(widget.trainer.train_button)
    user.until(lambda: widget.trainer.training or len(messages) > 1)
    assert "before" in widget.trainer.result.value, messages
    assert layer.data.store.method.model is None and not widget.trainer.training.unchanged
    layer.paint((2, 200, 200), 7)
    user.will_choose(tmp_path / "mine")
    user.push(widget.trainer.save_button)
    assert load_model(tmp_path / "mine.npz").method == "paper"
    user.push(widget.trainer.keep_button)
    assert layer.data.store.method.model is widget.trainer.training.model
    assert_array_equal(layer.data[:2], truth[:2])
    assert layer.data[2, 200, 200] == 7


def test_close_the_widget_edit_and_reopen_it(user, nuclei, widget):
    user.viewer.window.remove_dock_widget(widget.native)
    widget.native.deleteLater()
    user.qtbot.wait(20)
    nuclei.paint((6, 50, 50), 3)
    assert "Edited: plane 6" in user.dock("Correct and save").marks.value


def test_erase_save_move_and_reopen(user, nuclei, widget, centres, tmp_path):
    point = centres(plane(nuclei))[0]
    nuclei.fill((4, *point), 0)
    user.will_choose(tmp_path / "here" / "work")
    user.push(widget.save_button)
    assert widget.save_state.value == "Saved as work.nucseg."
    saved = np.asarray(nuclei.data)
    user.viewer.layers.clear()
    shutil.copytree(tmp_path / "here", tmp_path / "there")

    image, layer = user.viewer.open(tmp_path / "there" / "work.nucseg", plugin=PLUGIN)
    assert_array_equal(layer.data, saved)
    assert layer.data[4, *point] == 0
    assert_array_equal(layer.scale, (4, 0.75, 0.75))
    assert user.dock("Segment nuclei").link.image is image
    layer.paint((4, 9, 9), 5)
    assert "Changed since" in widget.save_state.value
    layer.undo()
    assert_array_equal(layer.data, saved)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr", "a.nucseg", "builtin.tif"])
def test_naparis_save_writes_real_labels_on_every_plane(user, nuclei, tmp_path, name, tissue):
    nuclei.paint((4, 9, 9), 5)
    path = tmp_path / name
    if name == "builtin.tif":
        tifffile.imwrite(path, np.asarray(nuclei.data))
    else:
        user.viewer.layers.save(str(path), selected=True, plugin=PLUGIN)
    if name == "a.nucseg":
        written = np.stack([read_analysis(path).store.labels(z) for z in range(10)])
    else:
        written = read_labels(path).data
    assert_array_equal(written, nuclei.data)
    assert np.asarray(written).any(axis=(1, 2)).all()
    if ".ome" in name:
        assert (read_labels(path).pixel_size, read_labels(path).depths[1]) == (0.75, 4)


@pytest.mark.parametrize("answer", ["Restore them", "Delete them", "Ask me next time"])
def test_unsaved_corrections_are_offered_back(user, nuclei, image, autosave_folder, answer):
    nuclei.paint((4, 9, 9), 5)
    user.until(lambda: list(autosave_folder.glob("*.nucseg")))
    nuclei.paint((5, 9, 9), 6)
    user.viewer.layers.remove(nuclei)
    layer = add_nuclei(user.viewer, image)
    user.until(lambda: layer.data.link.saver.offer)
    next(
        button for button in layer.data.link.saver.offer.buttons() if button.text() == answer
    ).click()
    assert (layer.data[4:6, 9, 9].tolist() == [5, 6]) == (answer == "Restore them")
    assert len(list(autosave_folder.glob("*.nucseg"))) == (answer != "Delete them")
