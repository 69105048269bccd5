"""The fitted points and the region as layers. Editing them guides the section in view."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from napari.layers import Points, Shapes
from napari.utils.colormaps import DirectLabelColormap
from napari.utils.events import Event
from qtpy.QtCore import QObject, Qt
from vispy.app import MouseEvent

from ...hippocampus.guide import Guide
from ...hippocampus.method import Outcome, SectionMethod, outcome_of
from ...hippocampus.steps.lines import Line, points_of
from ...hippocampus.steps.place import Localization
from ...hippocampus.steps.section import Region
from ...hippocampus.structures import LAYER_COLOURS
from ..images import geometry
from ..live.analysis_layer import AnalysisLayer
from ..live.drawing import on_plane, put_points
from ..live.live_layer import GEOMETRY
from .guiding import set_guide
from .subfield_layers import subfield_layers

POINTS_TOOL = "Drag points"
SPACING = 130
"""µm between points: few enough to drag, and enough to follow a bend."""
COLOURS = {layer: np.r_[colour, 255] / 255 for layer, colour in LAYER_COLOURS.items()}


def guide_layers(link: AnalysisLayer[SectionMethod]) -> GuideLayers:
    """Those of this analysis, made now if it has none."""
    return link.findChild(GuideLayers) or GuideLayers(link)


def known_outcome(link: AnalysisLayer[SectionMethod], z: int) -> Outcome | None:
    """What the method has made of a section, or had made of it when the analysis was saved."""
    store = link.store
    saved = outcome_of(store.found(z)) if store.ready(z) else None
    return link.analysis.method.known_outcome(z) or saved


def shown_localization(link: AnalysisLayer[SectionMethod]) -> Localization | None:
    """The fit on the section in view. One too poor to count shows only if the user asked for it."""
    guide, outcome = link.analysis.method.guide(link.z), known_outcome(link, link.z)
    if guide.accepted or outcome is None:
        return guide.accepted
    asked = guide.for_labels != Guide() or link.tools.tool == POINTS_TOOL
    return outcome.localization if outcome.found or asked else None


def poor_fit(link: AnalysisLayer[SectionMethod]) -> Localization | None:
    """The fit that is shown, if it does not count until the user accepts it."""
    outcome = known_outcome(link, link.z)
    return shown_localization(link) if outcome and not outcome.found else None


class GuideLayers(QObject):
    def __init__(self, link: AnalysisLayer[SectionMethod]) -> None:
        super().__init__(link)
        self.link = link
        self._shown: tuple[int, Localization | None, Region | None] = (-1, None, None)
        self._lines: list[Line] = []
        self._drawing = self._dragging = False
        labels = link.layer
        colours = {0: "transparent", None: "yellow"} | COLOURS
        labels.colormap = DirectLabelColormap(color_dict=colours)
        self._region: Shapes | None = None
        # They would hide the labels, and so wait until they are asked for.
        self.points = Points(
            name="fitted points",
            border_width=0,
            canvas_size_limits=(6, 30),
            visible=False,
            **self._placement(),
        )
        link.companions.add(self.points)
        link.changed.connect(self._follow)
        link.listen(self.points.events.data, self._on_points)
        self.points.mouse_drag_callbacks.append(self._on_drag)
        for name in GEOMETRY:
            link.listen(getattr(labels.events, name), self._follow_labels)
        # Not at once: napari may be working through a list of layers to remove that has these.
        link.removed.connect(self._remove, Qt.ConnectionType.QueuedConnection)
        link.viewer.layers.append(self.points)
        subfield_layers(link)
        link.viewer.layers.selection.active = labels
        self._follow()

    def region(self) -> Shapes:
        """It is made when first asked for. See `prepare_to_draw`."""
        if self._region is None:
            look = {"edge_color": "orange", "face_color": "#0000"}
            self._region = Shapes(name="region", **look, **self._placement())
            self._draw_region(self._shown[0], self._shown[2])
            self.link.companions.add(self._region)
            self.link.listen(self._region.events.data, self._on_region)
            self._region.mouse_drag_callbacks.append(self._on_drag)
        return self._region

    def _placement(self) -> dict[str, Any]:
        return geometry(self.link.layer) | {"ndim": self.link.layer.ndim}

    def _layers(self) -> list[Points | Shapes]:
        return [layer for layer in (self.points, self._region) if layer is not None]

    def _follow(self) -> None:
        z, place = self.link.z, shown_localization(self.link)
        region = self.link.analysis.method.guide(z).region or (place and place.region) or None
        if self._dragging or (z, place, region) == self._shown:
            return
        self._drawing = True
        try:
            if (z, place) != self._shown[:2]:
                self._draw_points(z, place)
            if (z, region) != self._shown[::2]:
                self._draw_region(z, region)
        finally:
            self._shown, self._drawing = (z, place, region), False

    def _on_drag(self, layer: Points | Shapes, event: MouseEvent) -> Iterator[None]:
        """A fit that arrives must not replace what is under the mouse."""
        self._dragging = True
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self._dragging = False
        self.link.soon(self._follow)

    def _draw_points(self, z: int, place: Localization | None) -> None:
        step = SPACING / place.pixel_size if place else 1
        self._lines = [line.spaced(step) for line in place.lines] if place else []
        if place and place is self.link.analysis.method.guide(z).accepted:
            self._lines = [
                # Points that the user has placed stay where they were put.
                fine if len(fine.points) < 2 * len(coarse.points) else coarse
                for fine, coarse in zip(place.lines, self._lines, strict=True)
            ]
        put_points(self.points, z, points_of(self._lines))
        if self._lines:
            self.points.size = self.points.current_size = 0.35 * step
            self.points.face_color = [COLOURS[one.layer] for one in self._lines for _ in one.points]

    def _draw_region(self, z: int, region: Region | None) -> None:
        if (layer := self._region) is None:
            return
        layer.data = []
        width = layer.current_edge_width = max(self.link.store.shape[-2:]) / 400
        if region:
            top, left, bottom, right = np.subtract(region, 0.5)
            corners = np.array([(top, left), (top, right), (bottom, right), (bottom, left)])
            layer.add_rectangles(on_plane(layer, z, corners), edge_width=width)

    def _on_points(self, event: Event) -> None:
        if self._drawing or event.action not in ("changed", "added", "removed"):
            return
        z, place, region = self._shown
        points = np.array(self.points.data[:, -2:], float)
        if place and self._lines:
            lines = _edited(self._lines, points, event.action, event.data_indices)
            accepted = dataclasses.replace(place, lines=tuple(lines))
            if event.action == "changed":
                # napari is still in the drag, and the layer already shows these points.
                self._lines, self._shown = lines, (z, accepted, region)
            guide = self.link.analysis.method.guide(z)
            self._guide(z, dataclasses.replace(guide, accepted=accepted))

    def _on_region(self, event: Event) -> None:
        if self._drawing or event.action not in ("changed", "added", "removed"):
            return
        z, shapes = self._shown[0], self.region().data
        guide, region = self.link.analysis.method.guide(z), None
        if shapes:
            region = Region.around(shapes[-1][:, -2:].round(3), -0.5, self.link.store.shape[-2:])
        if region != self._shown[2]:
            self._guide(z, guide.refitted(region=region))

    def _guide(self, z: int, guide: Guide) -> None:
        """Once napari has finished with the mouse event, since the layers will be drawn anew."""
        self.link.soon(lambda: set_guide(self.link, z, guide))

    def _follow_labels(self, event: Event) -> None:
        for layer in self._layers():
            setattr(layer, event.type, geometry(event.source)[event.type])

    def _remove(self) -> None:
        layers = self.link.viewer.layers
        for layer in self._layers():
            if layer in layers:
                layers.remove(layer)


def _edited(
    lines: list[Line], points: np.ndarray, action: str, indices: Sequence[int]
) -> list[Line]:
    """`lines` after napari has moved, added or removed some of their points."""
    owners = np.repeat(np.arange(len(lines)), [len(line.points) for line in lines])
    widths = np.concatenate([line.widths for line in lines])
    if action == "removed":
        kept = np.delete(np.arange(len(owners)), list(indices))[: len(points)]
        owners, widths = owners[kept], widths[kept]
    points, added = points[: len(owners)], points[len(owners) :]
    owners, widths = owners[: len(points)], widths[: len(points)]
    for point in added:
        nearest = int(np.linalg.norm(points - point, axis=1).argmin())
        # Before or after its nearest neighbour, whichever makes the shorter line.
        own = np.flatnonzero(owners == owners[nearest])
        at = min(
            (nearest, nearest + 1),
            key=lambda at: _length(np.insert(points[own], at - own[0], point, axis=0)),
        )
        points = np.insert(points, at, point, axis=0)
        owners, widths = (np.insert(array, at, array[nearest]) for array in (owners, widths))
    parts = [
        Line(one.layer, points[owners == i], widths[owners == i]) for i, one in enumerate(lines)
    ]
    return [line for line in parts if len(line.points) > 1]


def _length(points: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
