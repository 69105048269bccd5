"""The mouse tools and keys of a live nuclei layer."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from napari.layers import Labels, Shapes
from napari.utils.events import Event
from skimage.draw import polygon2mask
from vispy.app import MouseEvent

from ...labels.store import LabelStore
from ...nuclei import quick_edits
from ...nuclei.method import NucleiMethod
from ...nuclei.quick_edits import Point
from ..images import geometry
from ..live.live_layer import LiveLayer
from ..live.new_labels import NewLabels
from ..live.slides import refuse_slide
from ..live.tools import Tool, Tools
from ..widgets.tasks import reported, wait
from .overlays import FIELD_OUTLINE, add_overlay

# The mouse may slip this many screen pixels during a click.
SLIP = 4

TOOLS = {
    "Delete": Tool("D", "Click a nucleus to delete it."),
    "Add": Tool("A", "Click the middle of a missed nucleus to outline it."),
    "Split": Tool("S", "Click a nucleus to split it in two, or drag a line across it."),
    "Merge": Tool("G", "Click one part of a nucleus, then the other."),
    "Exclude": Tool("O", "Drag around an area to leave it unmeasured.", ranged=True, draws=True),
}
IN_3D: dict[str | None, str] = {"Split": " Shift-click parts it between this plane and the next."}


class QuickTools(Tools):
    offered = TOOLS

    def __init__(self, live: LiveLayer) -> None:
        super().__init__(live)
        self.store = cast("LabelStore[NucleiMethod]", live.store)
        self.new_labels = NewLabels(live)
        self._first_part: tuple[int, Point] | None = None
        self._lasso: Shapes | None = None
        live.on_mouse(self._on_press)

    @property
    def hint(self) -> str:
        if self._first_part:
            return f"Now click the other part{', on any plane' * self.store.linked}."
        return super().hint + IN_3D.get(self.tool, "") * self.store.linked

    def take(self, tool: str | None) -> None:
        if tool == "Exclude":
            refuse_slide(self.store, "Excluding")
        super().take(tool)

    def _release(self) -> None:
        self._first_part = None
        lasso, self._lasso = self._lasso, None
        layers = self.live.viewer.layers
        if lasso in layers:
            chosen = layers.selection.active
            layers.remove(lasso)
            if self.layer in layers:
                layers.selection.active = chosen if chosen in layers else self.layer

    def _grip(self) -> None:
        if self.layer.mode == "pan_zoom":
            self.layer.mouse_pan = self.tool != "Split"
        if self.tool == "Exclude":
            self._take_lasso()

    def _works_on(self, layer: object) -> bool:
        return layer is (self.layer if self._lasso is None else self._lasso)

    def _on_press(self, layer: Labels, event: MouseEvent) -> Iterator[None]:
        if not self.tool or event.button != 1 or not self.live.shows_planes:
            return
        start, pressed_at = self._pixel(event), np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        dragged = np.abs(event.pos - pressed_at).max() > SLIP
        corner = np.subtract(self.store.shape[-2:], 1)
        with reported():
            self.live.array.await_planes([z := self.live.z])
            if dragged and self.tool == "Split":
                ends = np.clip([start, self._pixel(event)], 0, corner)
                quick_edits.cut(self.store, z, *map(tuple, ends))
            elif not dragged and np.array_equal(np.clip(start, 0, corner), start):
                self._click(z, start, shift="Shift" in event.modifiers)

    def _click(self, z: int, point: Point, *, shift: bool) -> None:
        store, method = self.store, self.store.method
        if self.tool == "Delete":
            quick_edits.delete(store, z, point)
        elif self.tool == "Add":
            quick_edits.check_free(store, z, point)
            sections = wait(lambda _: quick_edits.outline(method, z, point), "Outlining…")
            self.live.array.await_planes(sections)
            quick_edits.add_sections(store, sections)
        elif self.tool == "Split" and shift and store.linked:
            quick_edits.split_below(store, z, point)
        elif self.tool == "Split":
            quick_edits.split(store, method, z, point)
        elif self.tool == "Merge":
            first, self._first_part = self._first_part, None
            if first and (first[0] == z or store.linked):
                quick_edits.merge(store, *first, point, z)
            elif store.labels(z, point):
                self._first_part = z, point
            self.announce()

    def _pixel(self, event: MouseEvent) -> Point:
        y, x = np.round(self.layer.world_to_data(event.position)[-2:]).astype(int).tolist()
        return y, x

    def _take_lasso(self) -> None:
        """napari's own lasso shows the outline as it is drawn."""
        lasso = Shapes(ndim=self.layer.ndim, name="Area to exclude", **geometry(self.layer))
        lasso.current_edge_color, lasso.current_face_color = "orange", "transparent"
        self._lasso = self.live.viewer.add_layer(lasso)
        lasso.mode = "add_polygon_lasso"
        lasso.events.data.connect(self._on_lasso)
        self.live.companions.add(lasso)
        self._lend_keys(lasso)

    def _on_lasso(self, event: Event) -> None:
        if event.action == "added" and len(event.value):
            area = polygon2mask(self.store.shape[-2:], event.value[-1][:, -2:])
            self.store.exclude(self.planes or [self.live.z], area)
            # napari is still busy with the lasso's layer.
            self.live.soon(self._show_exclusion)

    def _show_exclusion(self) -> None:
        self.take(None)
        if FIELD_OUTLINE not in self.live.overlays:
            add_overlay(self.live, FIELD_OUTLINE)
