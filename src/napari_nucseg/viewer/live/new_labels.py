"""Gives the brush an unused id, so that a nucleus drawn by hand is never part of another."""

import numpy as np
from napari.layers import Labels
from vispy.app import MouseEvent

from .live_layer import LiveLayer
from .napari_private import allow_large_selection, rewire_new_label_button


class NewLabels:
    """Stands in for napari's new-label key and button, which refuse all but numpy arrays.

    An id is also offered on each new plane, and for each stroke that starts away from the last
    one. A label that the user picks or types is left alone until the plane changes;
    in 3-D also then, so that a nucleus can be drawn on through the stack.
    """

    def __init__(self, live: LiveLayer) -> None:
        self.live, self.layer = live, live.layer
        live.listen(self.layer.events.selected_label, self._on_selected)
        live.listen(self.layer.events.mode, self._on_change)
        self.offer()
        live.bind_key("M", self.offer)
        live.on_mouse(self._on_press)
        live.changed.connect(self._on_change)
        live.listen(live.viewer.layers.selection.events.active, self._take_over_button)
        self._take_over_button()

    def offer(self) -> None:
        self._plane = self.live.z
        self._offered = self.layer.selected_label = self.live.store.new_id(self._plane)

    def _on_selected(self) -> None:
        self._plane = self.live.z
        allow_large_selection(self.layer)

    def _on_change(self) -> None:
        # Not while merely scrubbing: napari takes milliseconds to select a label.
        in_hand = self.layer.mode != "pan_zoom"
        if in_hand and self.live.z != self._plane and self.layer.selected_label:
            if self.live.store.linked:
                self._plane = self.live.z
            else:
                self.offer()

    def _on_press(self, layer: Labels, event: MouseEvent) -> None:
        if layer.selected_label != self._offered or not self.live.shows_planes:
            return
        reach = layer.brush_size // 2 + 1
        centre = np.round(layer.world_to_data(event.position)[-2:]).astype(int)
        window = tuple(slice(max(c - reach, 0), max(c + reach + 1, 0)) for c in centre)
        if layer.mode == "polygon" or (
            layer.mode == "paint"
            and self.live.store.ready(self._plane)
            and not self._is_near(window)
        ):
            self.offer()

    def _is_near(self, window: tuple[slice, ...]) -> bool:
        """Whether the offered id is in this window, on this plane or in 3-D on the next."""
        store, z = self.live.store, self._plane
        planes = [z, z - 1, z + 1] if store.linked else [z]
        drawn = (at for at in planes if at in store.corrections and store.ready(at))
        return any(self._offered in store.labels(at, window) for at in drawn)

    def _take_over_button(self) -> None:
        rewire_new_label_button(self.live.viewer, self.layer, self.offer)
