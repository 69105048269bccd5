"""How nuclei are drawn, so that what is being judged stays in sight."""

import math
import warnings
from collections.abc import Iterator

from napari.layers import Layer

from ...nuclei.method import NucleiMethod
from ..live.analysis_layer import AnalysisLayer
from ..live.tools import PAINTING_MODES

HIDE_KEY = "H"
LEAST_ON_SCREEN, LEAST_IN_PIXELS = 12, 7
"""A nucleus that is fewer pixels across would be all outline, and is filled."""
LARGEST_OUTLINED = 2100**2
"""napari traces the whole plane at every step, which takes too long above this many pixels."""
FAINT = 0.12


class Display:
    """Outlines or filled labels by the zoom, until the user sets napari's contour or opacity."""

    def __init__(self, live: AnalysisLayer[NucleiMethod]) -> None:
        self.live, self.layer, viewer = live, live.layer, live.viewer
        self._automatic, self._faint, self._hidden, self._setting = True, False, False, False
        self._chosen = self.layer.contour, self.layer.opacity
        """The contour and opacity outside a review."""
        self._filled_opacity = self.layer.opacity
        viewer.canvas.overlays.scale_bar.visible = True
        events = self.layer.events
        live.listen(events.contour, self._on_contour)
        live.listen(events.opacity, self._on_opacity)
        live.listen(events.mode, self._update)
        live.listen(viewer.scene.camera.events.zoom, self._update)
        live.listen(viewer.dims.events.ndisplay, self._update)
        # napari cuts its first 3-D slice before anyone else hears of it, so with the contour on.
        warnings.filterwarnings("ignore", "Contours are not displayed", module="napari")
        live.changed.connect(self._update)
        self.layer.bind_key(HIDE_KEY, self._hide, overwrite=True)
        live.removed.connect(lambda: self.layer.bind_key(HIDE_KEY, None, overwrite=True))

    def fade(self, faint: bool) -> None:
        """To a tint, while the review draws finer outlines. A brush brings the labels back."""
        self._faint = faint
        self._update()

    def _hide(self, _: object) -> Iterator[None]:
        """napari resumes this when the key is let go."""
        others = [layer for layer in self.live.companions if layer.visible]
        self._set_hidden(True, others)
        yield
        self._set_hidden(False, others)

    def _set_hidden(self, hidden: bool, others: list[Layer]) -> None:
        self._hidden = hidden
        for layer in others:
            layer.visible = not hidden
        self._update()

    def _on_contour(self) -> None:
        if not self._setting:
            self._automatic, self._chosen = False, (self.layer.contour, self._chosen[1])

    def _on_opacity(self) -> None:
        if not self._setting:
            self._automatic, self._chosen = False, (self._chosen[0], self.layer.opacity)

    def _update(self) -> None:
        if self._automatic:
            width = self._outline_width()
            self._chosen = width, 1.0 if width else self._filled_opacity
        contour, opacity = self._chosen
        if self._faint and self.layer.mode not in PAINTING_MODES:
            contour, opacity = 0, FAINT
        self._setting = True
        try:
            for name, value in (("contour", contour), ("opacity", 0 if self._hidden else opacity)):
                if getattr(self.layer, name) != value:
                    setattr(self.layer, name, value)
        finally:
            self._setting = False

    def _outline_width(self) -> int:
        """In the image's pixels: about one on the screen, or 0 for filled."""
        viewer, settings = self.live.viewer, self.live.store.method.known_settings
        zoom, size = viewer.scene.camera.zoom * abs(self.layer.scale[-1]), settings.nucleus_pixels
        outlined = (
            settings.complete
            and viewer.dims.ndisplay == 2
            and size >= max(LEAST_IN_PIXELS, LEAST_ON_SCREEN / zoom)
        )
        if self.layer.multiscale:  # napari traces what is in view, at about the screen's scale.
            return int(outlined)
        outlined &= math.prod(self.live.store.shape[-2:]) <= LARGEST_OUTLINED
        return math.ceil(1 / zoom) if outlined else 0
