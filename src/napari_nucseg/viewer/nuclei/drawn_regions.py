"""Keeps the regions of an analysis and their Shapes layer in step, with or without a widget."""

from napari.layers import Layer, Shapes
from qtpy.QtCore import QObject, Signal

from ...labels.sketches import Sketch
from ..live.analysis_layer import AnalysisLayer
from ..live.drawing import prepare_to_draw
from ..regions import regions_layer, sketches_of
from ..widgets.tasks import reported


class RegionKeeper(QObject):
    """Deleting a shape drops its region. Removing their layer does not: it can be shown again."""

    shown = Signal()
    """The analysis's regions have a new layer."""

    def __init__(self, link: AnalysisLayer) -> None:
        super().__init__(link)
        self._link = link
        self._layer: Shapes | None = None
        self._drawn: tuple[Sketch, ...] = ()
        """What the layer shows, or showed before it was removed."""
        link.listen(link.analysis.changed, self._on_analysis)
        link.removed.connect(self._let_go)
        self._on_analysis()

    @property
    def layer(self) -> Shapes | None:
        return self._layer if self._layer in self._link.viewer.layers else None

    def keep(self, layer: Shapes) -> None:
        """From now on, the analysis's regions are this layer's shapes."""
        if layer is not self._layer:
            self._watch(layer)
            self._take()

    def show(self) -> Shapes:
        """A new layer with the analysis's regions, in place of any that it had."""
        link, old = self._link, self.layer
        self._drawn = sketches = link.analysis.regions
        prepare_to_draw()
        layer = regions_layer(self._below, sketches)
        active = link.viewer.layers.selection.active
        link.viewer.add_layer(layer)
        self._watch(layer)
        self.shown.emit()
        if old is not None:
            link.viewer.layers.remove(old)
        link.viewer.layers.selection.active = link.layer if active is old else active
        return layer

    @property
    def _below(self) -> Layer:
        return self._link.layer if self._link.image is None else self._link.image

    def _watch(self, layer: Shapes) -> None:
        self._let_go()
        self._layer = layer
        self._link.companions.add(layer)
        for signal in (layer.events.data, layer.events.features):
            signal.connect(self._take)

    @reported()
    def _take(self) -> None:
        assert self._layer is not None
        self._drawn = self._link.analysis.regions = sketches_of(self._layer, self._below)

    def _on_analysis(self) -> None:
        """It was opened with regions, or has got them back from an autosave."""
        if self._link.analysis.regions != self._drawn:
            self._link.soon(self._catch_up)

    def _catch_up(self) -> None:
        if self._link.analysis.regions != self._drawn:
            self.show()

    def _let_go(self) -> None:
        if (layer := self._layer) is not None:
            for signal in (layer.events.data, layer.events.features):
                signal.disconnect(self._take)
        self._layer = None
