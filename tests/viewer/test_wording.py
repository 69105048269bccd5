"""What a microscopist reads in the window."""

import re

from napari._qt.dialogs.qt_notification import NapariQtNotification
from napari.utils.notifications import Notification
from npe2 import PluginManifest
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QLabel

OF_THE_PAPERS = re.compile(r"\b(ANN|SCM|[Aa]daptive|[Ff]ield|Localize|Time matrix)\b|^[-−]1$")


def texts(widget):
    for each in widget.findChildren((QLabel, QAbstractButton, QAbstractSpinBox)):
        yield each.text()
    for box in widget.findChildren(QComboBox):
        yield from map(box.itemText, range(box.count()))


def test_the_papers_words_are_left_to_tooltips(user, nuclei):
    offered = PluginManifest.from_distribution("napari-nucseg").contributions
    names = [widget.display_name for widget in offered.widgets]
    shown = names + [command.title for command in offered.commands]
    for name in names:
        native = user.dock(name).native
        shown += texts(native)
    assert len(shown) > 300 and not list(filter(OF_THE_PAPERS.search, shown))


def test_a_long_message_is_shown_whole_and_for_long_enough(user):
    user.dock("Batch")
    window = user.viewer.window._qt_window
    window._show_notification_impl(Notification("This is what to do about it. " * 6))
    (pop_up,) = window.findChildren(NapariQtNotification)
    user.until(lambda: pop_up.property("expanded"))
    assert pop_up.timer.interval() > 10_000
    pop_up.close()


def test_each_tab_says_what_it_lacks_once_the_last_layer_has_gone(user, nuclei):
    names = "Segment nuclei", "Hippocampus", "Correct and save", "Measure", "Batch"
    widgets = [user.dock(name) for name in names]
    user.viewer.layers.clear()
    for widget in widgets:
        assert re.search("Drop a|first", " ".join(texts(widget.native)))
    assert not widgets[0].segment_button.enabled
