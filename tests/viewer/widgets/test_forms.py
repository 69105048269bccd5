import pytest
from qtpy.QtCore import Qt

from napari_nucseg import NucleiSettings
from napari_nucseg.measure.settings import DepthSettings
from napari_nucseg.viewer.widgets.forms import ParameterForm


@pytest.mark.parametrize(
    ("settings", "name", "typed"),
    [(NucleiSettings, "pixel_size", 0.75), (DepthSettings, "surface", 12)],
)
def test_a_number_can_be_typed_over_the_word_for_no_value(qtbot, settings, name, typed):
    form, edits = ParameterForm(settings, [name], blank={name: "unknown"}), []
    qtbot.addWidget(form.native)
    form.show_values(settings())
    form.edited.connect(lambda *edit: edits.append(edit))
    form.native.show()
    box = form.controls[name].native
    assert box.text() == "unknown"
    qtbot.mouseClick(box.lineEdit(), Qt.MouseButton.LeftButton)
    qtbot.keyClicks(box, f"{typed}\r")
    assert edits == [(name, typed)] and type(edits[0][1]) is type(typed)


def test_what_is_unset_shows_its_word_from_the_start(qtbot):
    form = ParameterForm(DepthSettings, ["surface"], blank={"surface": "from the file"})
    qtbot.addWidget(form.native)
    assert form.controls["surface"].native.text() == "from the file"
