"""`nucseg view`: napari with the widgets docked."""

from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QTimer

PLUGIN = "napari-nucseg"
WIDGETS = ("Segment nuclei", "Correct and save", "Measure")


def view(path: Path | None = None) -> None:
    open_window(path)
    napari.run()


def open_window(path: Path | None = None, viewer: Any = None) -> napari.Viewer:
    """Show an image, a saved analysis or else the sample, with its nuclei."""
    viewer = viewer or napari.Viewer(title="NucSeg")
    if path is None:
        viewer.open_sample(PLUGIN, "epithelium")
    else:
        viewer.open(path, plugin=PLUGIN)
    docked = [viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True) for name in WIDGETS]
    dock, widget = docked[0]
    if widget.link is None and widget.segment_button.enabled:
        widget.segment()
    QTimer.singleShot(0, dock.raise_)
    return viewer
