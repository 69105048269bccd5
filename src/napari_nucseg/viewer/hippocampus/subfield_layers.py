"""The subfields as a layer that follows the labels, and their borders as points to drag."""

import dataclasses

import numpy as np
import pandas as pd
from napari.layers import Points
from napari.utils.colormaps import DirectLabelColormap
from napari.utils.events import Event
from qtpy.QtCore import QObject, Qt

from ...hippocampus.anatomy import Subfields
from ...hippocampus.method import SectionMethod
from ...hippocampus.steps.place import Localization
from ...hippocampus.structures import SUBFIELDS
from ..images import geometry
from ..live.analysis_layer import AnalysisLayer
from ..live.drawing import put_points
from ..live.live_layer import GEOMETRY, ILLUSTRATION, LiveLayer, add_view
from .guiding import set_guide

_HANDLE = 130
"""µm: the size of a border's point."""


def subfield_layers(link: AnalysisLayer[SectionMethod]) -> SubfieldLayers:
    """Those of this analysis, made now if it has none."""
    return link.findChild(SubfieldLayers) or SubfieldLayers(link)


class SubfieldLayers(QObject):
    def __init__(self, link: AnalysisLayer[SectionMethod]) -> None:
        super().__init__(link)
        self.link = link
        self._shown: tuple[int, Localization | None] = (-1, None)
        self._drawing = False
        # Adding its layer refreshes the widgets, which then ask for `place`.
        self.view: LiveLayer | None = None
        self.borders = Points(
            name="subfield borders",
            face_color="#0000",
            border_color="white",
            border_width=0.2,
            canvas_size_limits=(12, 40),
            ndim=link.layer.ndim,
            **geometry(link.layer),
        )
        link.companions.add(self.borders)
        link.listen(self.borders.events.data, self._on_borders)
        for name in GEOMETRY:
            link.listen(getattr(link.layer.events, name), self._follow_labels)
        link.changed.connect(self._follow)
        # Not at once: napari may be working through a list of layers to remove that has these.
        link.removed.connect(self._remove, Qt.ConnectionType.QueuedConnection)
        self.view = self._add_view()

    @property
    def place(self) -> Localization | None:
        """Of the section in view, once its subfields are there."""
        view, z = self.view, self.link.z
        return view.store.plane(z).details["place"] if view and view.store.ready(z) else None

    def shown_borders(self) -> Points:
        """Their layer, with the subfields in sight again if the user has hidden or removed them."""
        if not self.view or self.view.layer not in self.link.viewer.layers:
            self.view = self._add_view()
        self.view.layer.visible = True
        return self.borders

    def _add_view(self) -> LiveLayer:
        link, layers = self.link, self.link.viewer.layers
        colours = {one.label: np.r_[one.colour, 255] / 255 for one in SUBFIELDS}
        view = add_view(
            link.viewer,
            Subfields(link.store.snapshot()),
            link.layer,
            name="subfields",
            metadata={ILLUSTRATION: True},
            features=pd.DataFrame([{"index": one.label, "name": one.name} for one in SUBFIELDS]),
            colormap=DirectLabelColormap(color_dict={None: "transparent"} | colours),
            opacity=0.85,
        )

        def follow() -> None:
            view.store.method = Subfields(link.store.snapshot())

        for signal in (link.store.reconfigured, link.store.corrected):
            view.listen(signal, follow)
        view.changed.connect(link.changed)
        link.companions.add(view.layer)
        layers.move(layers.index(view.layer), layers.index(link.layer) + 1)
        layers.selection.active = link.layer
        return view

    def _follow(self) -> None:
        z, place = self.link.z, self.place
        if (z, place) == self._shown:
            return
        self._shown, self._drawing = (z, place), True
        try:
            points = (
                place.landmarks.border_points if place and place.landmarks else np.empty((0, 2))
            )
            put_points(self.borders, z, points)
            if place and len(points):
                self.borders.size = _HANDLE / place.pixel_size
        finally:
            self._drawing = False

    def _on_borders(self, event: Event) -> None:
        if self._drawing or event.action not in ("changed", "added", "removed"):
            return
        (z, place), points = self._shown, np.array(self.borders.data[:, -2:])
        landmarks = place.landmarks if place else None
        # Borders can only be moved. After any other edit they are drawn again where they are.
        self._shown = (-1, None)
        if event.action != "changed" or landmarks is None:
            self.link.soon(self._follow)
            return
        for border in event.data_indices:
            landmarks = landmarks.with_border_at(border, points[border])
        guide = dataclasses.replace(self.link.analysis.method.guide(z), landmarks=landmarks)
        self.link.soon(lambda: set_guide(self.link, z, guide))

    def _follow_labels(self, event: Event) -> None:
        setattr(self.borders, event.type, geometry(event.source)[event.type])

    def _remove(self) -> None:
        if self.view:
            self.view.remove()
        if self.borders in (layers := self.link.viewer.layers):
            layers.remove(self.borders)
