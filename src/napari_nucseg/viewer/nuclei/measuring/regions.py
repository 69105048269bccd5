"""The "Regions" tab: which regions there are, and a row for each."""

import functools
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from magicgui.widgets import Container
from napari.layers import Labels, Layer, Shapes
from psygnal import Signal
from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QInputDialog

from ....image.image import Image
from ....image.regions import AnyRegions, read_regions
from ....measure.tables import Measurements
from ....nuclei.derived import PlaneWise
from ....nuclei.method import NucleiMethod
from ...live.analysis_layer import holds_analysis, links_in, live
from ...live.drawing import prepare_to_draw
from ...live.live_layer import ILLUSTRATION, add_view
from ...regions import (
    NAME,
    RegionsAt,
    name_shapes,
    regions_in_time,
    regions_layer,
    shape_names,
    value_names,
)
from ...widgets.forms import ask_open_path, button, embed, note, row
from ...widgets.panel import Panel
from ...widgets.table_view import TableView
from ...widgets.tasks import wait
from ..drawn_regions import RegionKeeper
from ..labels_choice import EditWatcher, LabelsChoice
from ..layer import NucleiLayer

FROM_FILE = "nucseg_regions"
"""The key in a layer's metadata for the regions that it only shows: they may overlap."""
NO_REGIONS = "Press Draw, and drag around a region. Or open outlines, or choose a layer."
# What a user came for, before the rest.
FIRST = ("region", "count_3d", "positive_share_3d", "count", "positive_share", "ncr")


class RegionsTab(Container):
    changed = Signal()

    def __init__(self, panel: Panel, source: LabelsChoice) -> None:
        self._panel, self._source = panel, source
        self._regions: RegionsAt | None = None
        self._lies_on: Layer | None = None
        self._chosen: Layer | bool = False
        self._watcher = EditWatcher(panel, self._on_change)
        self.layer = panel.layer_choice(self._fits, follow=False, nothing="none")
        self.draw_button = button(
            "Draw", self.draw, "Drag around a region. It is saved with the analysis."
        )
        self.open_button = button(
            "Open…", self.open, "An ImageJ ROI set, QuPath GeoJSON, or a label image."
        )
        self.view, self.hint = TableView(sorts=True), note(NO_REGIONS)
        buttons = row(self.draw_button, self.open_button)
        parts = [row("Regions", self.layer), buttons, embed(self.view), self.hint]
        super().__init__(widgets=parts, labels=False)
        self.margins = (0, 4, 0, 0)
        self.native.layout().setStretch(2, 1)
        self.layer.value = False
        self.layer.changed.connect(self._on_layer)
        self.view.doubleClicked.connect(self._ask_for_name)
        panel.listen(source.chosen, self._on_source)
        self._on_source()

    def regions(self) -> RegionsAt | None:
        """The same object, until they change."""
        layer, below = self.layer.value, self._source.image_layer or self._source.layer.value
        if layer and (self._regions is None or below is not self._lies_on):
            self._regions = layer.metadata.get(FROM_FILE) or regions_in_time(layer, below)
            self._lies_on = below
        return self._regions if layer else None

    def show_tables(self, found: Measurements | None) -> None:
        table = found.regions if found and found.regions is not None else pd.DataFrame()
        first = [name for name in FIRST if name in table]
        rest = [name for name in table if name not in (*first, "time", "time_s")]
        self.view.show_table(table[first + rest] if len(table) else pd.DataFrame())
        named = len(table) and self.layer.value and FROM_FILE not in self.layer.value.metadata
        self.hint.value = "Double-click a row to name it." if named else NO_REGIONS * table.empty

    def draw(self) -> None:
        layer = self.layer.value
        if not isinstance(layer, Shapes):
            if keeper := self._keeper():
                layer = keeper.layer or keeper.show()
            else:
                prepare_to_draw()
                layer = self._panel.viewer.add_layer(regions_layer(self._source.layer.value))
            self.layer.value = layer
        self._panel.viewer.layers.selection.active = layer
        layer.mode = "add_polygon_lasso"

    def open(self) -> None:
        if path := ask_open_path("Regions: an ImageJ ROI set, QuPath GeoJSON or a label image"):
            self._show_file(path, self._source.labelled().method.image)

    def rename(self, old: int | str, new: str) -> None:
        """Regions that get the same name are measured as one."""
        layer = self.layer.value
        if isinstance(layer, Shapes):
            name_shapes(layer, [new if name == old else name for name in shape_names(layer)])
        else:
            known = value_names(layer.features) or {}
            values = [value for value, name in known.items() if name == old] or [int(old)]
            known |= dict.fromkeys(values, new)
            kept = layer.features
            kept = kept.set_index("index") if "index" in kept else kept
            named = kept.reindex(kept.index.union(list(known))).assign(**{NAME: pd.Series(known)})
            layer.features = named.rename_axis("index").reset_index()
        self._on_change()

    def _fits(self, layer: Layer) -> bool:
        if isinstance(layer, Labels) and ILLUSTRATION in layer.metadata:
            return FROM_FILE in layer.metadata or NAME in layer.features
        nuclei = layer is self._source.layer.value or holds_analysis(layer, NucleiMethod.kind)
        return isinstance(layer, Shapes | Labels) and not nuclei

    def _show_file(self, path: Path, image: Image) -> None:
        @functools.cache
        def regions(time: int) -> AnyRegions:
            return read_regions(path, image.at(time=time))

        wait(lambda _: regions(image.time).on_plane(0, image.shape), f"Reading {path.name}…")
        now = regions(image.time)
        numbers: dict[int | str, int] = {}

        def drawn(z: int) -> np.ndarray:
            plane = np.zeros(image.shape[-2:], np.uint32)
            for area in sorted(now.on_plane(z, image.shape), key=lambda a: -a.inside.sum()):
                plane[area.window][area.inside] = numbers.setdefault(area.name, len(numbers) + 1)
            return plane

        viewer, below = self._panel.viewer, self._source.layer.value
        method = PlaneWise(image.shape, np.dtype(np.uint32), drawn)
        about = {ILLUSTRATION: True, FROM_FILE: regions}
        placed = self._source.image_layer or below
        shown = add_view(viewer, method, placed, name=path.name, metadata=about)
        shown.layer.contour = 2
        viewer.layers.selection.active, self.layer.value = below, shown.layer

    def _keeper(self) -> RegionKeeper | None:
        """None for labels that are no analysis."""
        if not self._source.analysis:
            return None
        return cast(NucleiLayer, live(self._panel.viewer, self._source.layer.value)).regions

    def _on_source(self) -> None:
        self.layer.reset_choices()
        self._panel.stop_listening(self._choose_own)
        if keeper := self._keeper():
            self._panel.listen(keeper.shown, self._choose_own)
        self._choose_own()

    def _choose_own(self) -> None:
        """What was drawn on one image says nothing of another."""
        if (keeper := self._keeper()) and keeper.layer is not None:
            self.layer.value = keeper.layer
        elif any(link.image is not self._source.image_layer for link in self._owners()):
            self.layer.value = False

    def _owners(self) -> list[NucleiLayer]:
        """The analyses that keep the chosen layer's shapes."""
        links = cast("list[NucleiLayer]", links_in(self._panel.viewer, NucleiMethod.kind))
        return [link for link in links if link.regions.layer is self.layer.value]

    def _on_layer(self) -> None:
        layer = self.layer.value
        gone, self._chosen = self._chosen and self._chosen not in self.layer.choices, layer
        if gone and layer:
            # The list has fallen back on another layer, which the user never chose.
            self.layer.value = False
            return
        if isinstance(layer, Shapes) and (keeper := self._keeper()):
            keeper.keep(layer)
        self._panel.stop_listening(self._on_change)
        self._watcher.watch(layer if isinstance(layer, Labels) else None)
        if layer:
            for event in ("data", "features", "scale", "translate", "affine"):
                self._panel.listen(getattr(layer.events, event), self._on_change)
        self._on_change()

    def _on_change(self) -> None:
        self._regions = None
        self.changed.emit()

    def _ask_for_name(self, cell: QModelIndex) -> None:
        old = self.view.table["region"][cell.row()]
        if FROM_FILE not in self.layer.value.metadata:
            new, agreed = QInputDialog.getText(self.native, "NucSeg", "Name", text=str(old))
            if agreed and new.strip():
                self.rename(old, new.strip())
