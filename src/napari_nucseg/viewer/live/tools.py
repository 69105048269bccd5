"""The tool in hand. A job's own tools derive from this, and the Correct widget offers them."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from napari.components.overlays import TextOverlay
from napari.layers import Layer

from .drawing import prepare_to_draw
from .live_layer import LiveLayer, bind_action

PUT_DOWN_KEY = "Escape"
BANNER = "nucseg_tool"
"""The name of the canvas overlay that shows the tool in hand."""
BANNER_WIDTH = 56
"""Letters. No more fit the canvas of a small laptop."""
# napari's own tools that change labels at a click.
PAINTING_MODES = ("paint", "erase", "fill", "polygon")


@dataclass(frozen=True)
class Tool:
    key: str
    hint: str
    ranged: bool = False
    """Whether it can act on a range of planes at once."""
    draws: bool = False
    """Whether it needs a Shapes layer."""


class Tools:
    """At most one is in hand, which the canvas shows.

    Choosing one of napari's own tools, or another layer, puts it down.
    """

    offered: ClassVar[Mapping[str, Tool]] = {}

    def __init__(self, live: LiveLayer) -> None:
        self.live, self.layer = live, live.layer
        self.tool: str | None = None
        self.planes: range | None = None
        """Those that a ranged tool acts on, if not just the one in view."""
        self._banner = TextOverlay(
            visible=True, color="black", box=True, box_color="orange", position="top_left"
        )
        self._changing, self._mode = False, self.layer.mode
        for name, tool in self.offered.items():
            live.bind_key(tool.key, partial(self.toggle, name))
        live.listen(self.layer.events.mode, self._on_mode)
        live.listen(live.viewer.layers.selection.events.active, self._on_active_layer)
        live.removed.connect(lambda: self.take(None))

    @property
    def hint(self) -> str:
        return self.offered[self.tool].hint if self.tool else ""

    def toggle(self, tool: str) -> None:
        self.take(None if tool == self.tool else tool)

    def take(self, tool: str | None) -> None:
        if tool is None and self.tool is None:
            return
        if tool and self.offered[tool].draws:
            prepare_to_draw()
        self._changing = True
        try:
            self._release()
            if tool:
                self.layer.mode = "pan_zoom"
                self.live.viewer.layers.selection.active = self.layer
            self.tool = tool
            # Only while there is something to put down, since napari's polygon needs the key too.
            self.live.bind_key(PUT_DOWN_KEY, partial(self.take, None) if tool else None)
            if self.layer.mode == "pan_zoom":
                self.layer.cursor = "cross" if tool else "standard"
            self._grip()
            self._mode = self.layer.mode
        finally:
            self._changing = False
        self.announce()

    def put_down_all(self) -> None:
        """Also napari's brush and the like, so that a click changes nothing."""
        self.take(None)
        if self.layer.mode in PAINTING_MODES:
            self.layer.mode = "pan_zoom"

    def announce(self) -> None:
        """Show the tool and its hint, on the canvas and in the widgets."""
        overlays = self.live.viewer.canvas.overlays
        if self.tool:
            hint = textwrap.fill(f"{self.tool}: {self.hint}", BANNER_WIDTH)
            self._banner.text = f"{hint}\nEsc puts the tool down."
            if overlays.get(BANNER) is not self._banner:
                overlays[BANNER] = self._banner
        elif overlays.get(BANNER) is self._banner:
            del overlays[BANNER]
        self.live.changed.emit()

    def _release(self) -> None:
        """Clear away what the tool in hand needed."""

    def _grip(self) -> None:
        """Set up what the tool now in hand needs."""

    def _lend_keys(self, layer: Layer) -> None:
        """Keys go to the selected layer, which for some tools is one of their own."""
        history = {"Control-Z": self.live.undo, "Control-Shift-Z": self.live.redo}
        for key, action in (self.live.keys | history).items():
            bind_action(layer, key, action)

    def _on_mode(self) -> None:
        # Holding the space bar pans for a moment, and then returns to the tool's own mode.
        if not self._changing and self.layer.mode not in ("pan_zoom", self._mode):
            self.take(None)

    def _on_active_layer(self) -> None:
        if self.tool and not self._changing:
            # Not at once: napari may be working through a list of layers.
            self.live.soon(self._check_active_layer)

    def _check_active_layer(self) -> None:
        if not self._works_on(self.live.viewer.layers.selection.active):
            self.take(None)

    def _works_on(self, layer: object) -> bool:
        return layer is self.layer
