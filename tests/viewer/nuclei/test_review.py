import numpy as np
import pytest
from numpy.testing import assert_array_equal
from qtpy.QtCore import Qt

from napari_nucseg import doubtful_nuclei
from napari_nucseg.models.training import Training
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.model import shipped_model
from napari_nucseg.viewer import add_nuclei
from napari_nucseg.viewer.nuclei.overlays import GAP, STRIPE, add_overlay
from napari_nucseg.viewer.nuclei.review.guide import BANNER
from napari_nucseg.viewer.nuclei.review.marks import ASKED

K, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def image(viewer, tissue):
    return viewer.add_image(tissue[2:7], name="tissue", scale=(4, 0.75, 0.75), units="um")


@pytest.fixture
def widget(user, nuclei):
    return user.dock("Correct and save")


@pytest.fixture
def guide(widget):
    return widget.link.guide


def in_view(user):
    """The plane and the pixel at the middle of the canvas."""
    y, x = np.rint(np.array(user.viewer.scene.camera.center[-2:]) / 0.75).astype(int)
    return user.viewer.dims.current_step[0], y, x


def test_keys_go_through_the_questions_of_doubtful_nuclei(user, nuclei, widget, guide, tissue):
    table, camera = doubtful_nuclei(tissue[2:7], pixel_size=0.75), user.viewer.scene.camera
    places, view = [tuple(row) for row in table[["plane", "y_px", "x_px"]].to_numpy()], camera.zoom
    user.key(K.Key_Q)
    assert camera.zoom > view and "Y keep" in user.viewer.canvas.overlays[BANNER].text
    marks = user.viewer.layers["Review"]
    asked = marks.data[(marks.edge_color == ASKED).all(axis=1), 0]
    assert np.abs(asked.mean(axis=0) - places[0]).max() < 2
    assert marks.edge_width * 0.75 * camera.zoom < 2 and nuclei.opacity < 0.2
    for place, key in zip(places, [K.Key_Y, K.Key_X, K.Key_W, K.Key_X], strict=False):
        assert in_view(user) == place
        user.key(key)
    assert [bool(nuclei.data[p]) for p in places[:4]] == [True, False, table.kept[2], False]
    assert "left" in widget.guided.outlook.value and "nuclei" in widget.guided.readout.text.value
    user.until(lambda: "NCR" in widget.guided.readout.text.value)

    user.key(K.Key_Z, CONTROL)
    user.until(lambda: in_view(user) == places[3])
    area = guide.question.yes[0].area(places[3][0])
    user.key(K.Key_B)
    user.key(K.Key_Y)
    plane = nuclei.data[places[3][0]]
    assert (plane == plane[places[3][1:]]).sum() > 1.2 * area

    user.go_to((places[4][0] + 1) % 5)
    user.key(K.Key_X)
    assert in_view(user) == places[4] and guide.waiting

    user.key(K.Key_Q)
    assert "Review" not in user.viewer.layers and BANNER not in user.viewer.canvas.overlays
    assert camera.zoom == view and nuclei.opacity >= 0.5
    user.key(K.Key_Q)
    assert in_view(user) == places[4]


def test_a_tool_on_the_way_and_what_ends_a_review(user, nuclei, widget, guide, set_threshold):
    question = next(q for q in guide.prepared().upcoming() if q.presumed and not q.no)
    guide.start(question)
    user.key(K.Key_D)
    user.qtbot.wait(100)  # Until the canvas is drawn, clicks fall on the old view.
    user.drag(nuclei, question.centre)
    assert not guide.waiting
    user.until(lambda: "by hand" in user.viewer.canvas.overlays[BANNER].text)
    assert guide.question is question
    user.key(K.Key_Y)
    assert guide.question is not question and not nuclei.data[question.plane, *question.centre]
    nuclei.mode = "paint"
    assert nuclei.opacity >= 0.5

    set_threshold(nuclei, 0.6)
    assert guide.question is None and "Review" not in user.viewer.layers
    user.push(widget.guided.start_button)
    user.viewer.layers.remove("Review")
    user.until(lambda: guide.question is None)
    user.push(widget.guided.start_button)
    user.viewer.layers.remove(nuclei)
    user.until(lambda: len(user.viewer.layers) == 1)
    assert BANNER not in user.viewer.canvas.overlays and widget.guided is None


def test_going_on_to_another_tab_ends_the_review(user, nuclei, widget, guide):
    zoom = user.viewer.scene.camera.zoom
    user.push(widget.guided.start_button)
    user.dock("Measure")
    user.until(lambda: guide.question is None)
    assert user.viewer.scene.camera.zoom == zoom and nuclei.opacity >= 0.5


def test_the_gallery_and_the_offer_after_a_round(user, nuclei, widget, guide, monkeypatch):
    offer = Training(
        shipped_model("general"), 0.5, 0.9, "", "Learned. " * 99, effect="It would add 3."
    )
    monkeypatch.setattr(NucleiMethod, "train", lambda *_: offer)
    before = np.asarray(nuclei.data)
    user.push(widget.guided.gallery_button)
    gallery = widget.guided.gallery
    asked = [tile.question for tile in gallery.tiles]
    assert asked == guide.review.upcoming(36)
    flipped = next(tile for tile in gallery.tiles if not tile.question.no)
    user.qtbot.mouseClick(flipped, Qt.MouseButton.LeftButton)
    place = flipped.question.plane, *flipped.question.centre
    user.qtbot.keyClick(gallery, K.Key_Return)
    changed = np.asarray(nuclei.data) != before
    assert changed[place] and changed.sum() == flipped.question.yes[0].area(place[0])
    assert not set(asked) & {tile.question for tile in gallery.tiles}

    user.until(lambda: widget.trainer.training)
    assert (
        "It would add 3." in widget.trainer.result.value and widget.link.store.method.model is None
    )
    user.qtbot.wait(50)
    for button in (widget.save_button, widget.trainer.keep_button):
        assert button.native.visibleRegion().boundingRect() == button.native.rect()
    user.push(widget.trainer.keep_button)
    assert widget.link.store.method.model is offer.model and not gallery.isVisible()
    nuclei.undo()
    assert widget.link.store.method.model is None and widget.trainer.training is None
    nuclei.undo()
    assert_array_equal(nuclei.data, before)


def test_what_is_judged_stays_in_sight(user, nuclei, widget, set_threshold):
    viewer, camera = user.viewer, user.viewer.scene.camera
    assert viewer.canvas.overlays.scale_bar.visible
    camera.zoom = 4
    assert (nuclei.contour, nuclei.opacity) == (1, 1)
    camera.zoom = 0.5
    assert (nuclei.contour, nuclei.opacity) == (0, 0.5)
    nuclei.opacity, camera.zoom = 0.7, 4
    assert (nuclei.contour, nuclei.opacity) == (0, 0.7)

    set_threshold(nuclei, 1.0)
    rejected = add_overlay(widget.link, "Rejected candidates").layer
    user.until(lambda: set(np.unique(user.sees(rejected))) == {0, STRIPE, GAP})
    user.qtbot.keyPress(user.canvas.native, K.Key_H)
    assert nuclei.opacity == 0 and not rejected.visible
    user.qtbot.keyRelease(user.canvas.native, K.Key_H)
    assert nuclei.opacity == 0.7 and rejected.visible

    tops = set()
    for key in (K.Key_D, K.Key_S, K.Key_Escape, K.Key_Q, K.Key_Y):
        user.key(key)
        user.qtbot.wait(20)
        tops.add(widget.undo_button.native.mapTo(widget.native, widget.native.rect().topLeft()).y())
    assert len(tops) == 1


def test_a_lone_plane_in_colour(user, tissue):
    image = user.viewer.add_image(np.dstack([255 - tissue[5]] * 3), rgb=True)
    guide = add_nuclei(user.viewer, image).data.link.guide
    user.key(K.Key_Q)
    first = guide.question
    user.key(K.Key_X)
    assert not guide.review.is_open(first)
    controls = user.dock("Correct and save").guided
    user.push(controls.gallery_button)
    assert controls.gallery.tiles[0].question is guide.question
