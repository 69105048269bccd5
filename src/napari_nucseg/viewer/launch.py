"""`nucseg view`: napari with the widgets docked."""

from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QTimer

from ..stack.sections import Sections
from .analysis_layer import holds_analysis
from .images import shown_by

PLUGIN = "napari-nucseg"
NUCLEI = ("Segment nuclei", "Correct and save", "Measure")
SECTIONS = ("Hippocampus", "Correct and save")


def view(path: Path | None = None) -> None:
    open_window(path)
    napari.run()


def open_window(path: Path | None = None, viewer: Any = None) -> napari.Viewer:
    """Show an image, a saved analysis or else the sample. Grey images get their nuclei at once."""
    viewer = viewer or napari.Viewer(title="NucSeg")
    if path is None:
        viewer.open_sample(PLUGIN, "epithelium")
    else:
        viewer.open(path, plugin=PLUGIN)
    names = SECTIONS if isinstance(shown_by(viewer.layers[0]), Sections) else NUCLEI
    if not holds_analysis(viewer.layers[-1]):
        viewer.layers.selection.active = viewer.layers[0]
    docked = [viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True) for name in names]
    dock, widget = docked[0]
    if names is NUCLEI and widget.link is None and widget.segment_button.enabled:
        widget.segment()
    # Both depend on the layout, which Qt settles only once it runs.
    QTimer.singleShot(0, dock.raise_)
    QTimer.singleShot(100, viewer.reset_view)
    return viewer
