"""The mouse tools and keys of a live hippocampus layer."""

from typing import cast

from napari.layers import Layer

from ...hippocampus.method import SectionMethod
from ...hippocampus.steps.lines import SG, SP
from ..live.analysis_layer import AnalysisLayer
from ..live.live_layer import LiveLayer
from ..live.tools import Tool, Tools
from .guide_layers import POINTS_TOOL, guide_layers, known_outcome
from .subfield_layers import subfield_layers

BORDERS_TOOL, REGION_TOOL = "Drag borders", "Draw region"
TOOLS = {
    "Paint CA": Tool("C", "Paint the pyramidal layer of CA1 to CA3."),
    "Paint DG": Tool("G", "Paint the granule layer of the dentate gyrus."),
    "Erase": Tool("E", "Rub out what is no cell layer."),
    POINTS_TOOL: Tool("D", "Drag a point onto its layer. The outline follows."),
    BORDERS_TOOL: Tool("B", "Drag a ring along the layer, to where two subfields meet."),
    REGION_TOOL: Tool("O", "Drag a rectangle around the hippocampus.", draws=True),
}
BRUSHES = {"Paint CA": ("paint", SP), "Paint DG": ("paint", SG), "Erase": ("erase", None)}
BRUSH = 60
"""µm: about a layer's thickness."""


class SectionTools(Tools):
    offered = TOOLS

    def __init__(self, live: LiveLayer) -> None:
        super().__init__(live)
        self._link = cast("AnalysisLayer[SectionMethod]", live)
        self._handles: Layer | None = None
        """The layer of points or shapes that the tool in hand works on."""
        self._usual_brush = self.layer.brush_size

    def _release(self) -> None:
        handles, self._handles = self._handles, None
        layers = self.live.viewer.layers
        if self.tool in BRUSHES and self.layer.mode == BRUSHES[self.tool][0]:
            self.layer.mode = "pan_zoom"
        if handles is not None and handles in layers:
            handles.visible = False
            if layers.selection.active is handles and self.layer in layers:
                layers.selection.active = self.layer

    def _grip(self) -> None:
        if self.tool in BRUSHES:
            self.layer.mode, label = BRUSHES[self.tool]
            self.layer.selected_label = label or self.layer.selected_label
            self._fit_brush()
        elif self.tool == BORDERS_TOOL:
            self._hold(subfield_layers(self._link).shown_borders(), "select")
        elif self.tool == POINTS_TOOL:
            self._hold(guide_layers(self._link).points, "select")
        elif self.tool == REGION_TOOL:
            self._hold(guide_layers(self._link).region(), "add_rectangle")

    def _works_on(self, layer: object) -> bool:
        return layer is (self.layer if self._handles is None else self._handles)

    def _hold(self, handles: Layer, mode: str) -> None:
        layers, self._handles = self.live.viewer.layers, handles
        if handles not in layers:
            layers.append(handles)
        layers.selection.active, handles.visible, handles.mode = handles, True, mode
        self._lend_keys(handles)

    def _fit_brush(self) -> None:
        """Unless the user has chosen a size. The fit has a scale even where the file has none."""
        z = self.live.z
        outcome = known_outcome(self._link, z)
        fitted = outcome and outcome.place and outcome.place.pixel_size
        size = self._link.analysis.method.pixel_size(z) or fitted
        if size and self.layer.brush_size == self._usual_brush:
            self.layer.brush_size = self._usual_brush = max(round(BRUSH / size), 2)
