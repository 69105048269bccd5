"""Keeps a Labels layer in step with its label store. It needs no widget, so outlives them all."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np
from napari.components import ViewerModel
from napari.components.overlays import TextOverlay
from napari.layers import Labels, Layer
from napari.utils.events import Event
from napari.utils.notifications import show_warning
from qtpy.QtCore import QObject, Qt, QTimer, Signal

from ...errors import NucsegError, UnreadablePlane
from ...labels.method import Method
from ...labels.store import LabelStore
from ..images import finest, geometry
from ..widgets.garbage import collect_on_ui_thread
from ..widgets.tasks import Task, reported
from .live_array import MAX_BYTES_AT_ONCE, LiveLabels, compute, too_large
from .napari_private import guard_drawing, replace_history
from .slides import refuse_slide

GEOMETRY = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
# The key in a layer's metadata that marks it as only illustrating other labels.
ILLUSTRATION = "nucseg_illustration"
RETRY_MS = 3000
PROVISIONAL = "nucseg_provisional"
"""The name of the canvas overlay that says so."""


class Emitter(Protocol):
    """A signal of Qt, psygnal or napari."""

    def connect(self, slot: Any, /) -> object: ...

    def disconnect(self, slot: Any, /) -> object: ...


def plane_in_view(viewer: ViewerModel, layer: Layer) -> int:
    if layer.ndim == 2:
        return 0
    z = round(layer.world_to_data(viewer.dims.point)[-3])
    return int(np.clip(z, 0, layer.level_shapes[0][-3] - 1))


def go_to_plane(viewer: ViewerModel, layer: Layer, z: int) -> None:
    if layer.ndim >= 3:
        place = layer.data_to_world((0, z, 0, 0)[-layer.ndim :])
        viewer.dims.set_point(viewer.dims.ndim - 3, place[-3])


def bind_action(layer: Layer, key: str, action: Callable[[], None]) -> None:
    layer.bind_key(key, lambda _: reported()(action)(), overwrite=True)


def add_view(viewer: ViewerModel, method: Method, image: Layer, **options: Any) -> LiveLayer:
    """Add a read-only layer of a method's labels, lying on `image`."""
    array = LiveLabels(LabelStore(method), attended=True)
    refuse_slide(array.store, "This layer")
    layer = Labels(array, multiscale=False, **geometry(image), **options)
    layer.editable = False
    link = LiveLayer(viewer, layer, image)
    viewer.add_layer(layer)
    return link


class LiveLayer(QObject):
    """Draws planes as they arrive, and routes napari's undo and redo to the store."""

    changed = Signal()
    """The plane in view, its labels or the corrections have changed."""
    removed = Signal()
    _computed = Signal(int)
    _wanted = Signal(list)

    def __init__(self, viewer: ViewerModel, layer: Labels, image: Layer | None) -> None:
        super().__init__()
        collect_on_ui_thread()
        self.viewer, self.layer, self.image = viewer, layer, image
        self.array: LiveLabels = finest(layer)
        self.store = self.array.store
        self.overlays: dict[str, LiveLayer] = {}
        self.companions: WeakSet[Layer] = WeakSet()
        """Other layers that belong to this one, such as its overlays."""
        self.keys: dict[str, Callable[[], None]] = {}
        self._failure: tuple[int, str] | None = None
        """The last plane that failed while it was in view, and why."""
        self._volume: Task[None] | None = None
        self._blank = True
        self._next_write_ends_step = False
        self._already_drawn = False
        self._mark = TextOverlay(
            text="Provisional: the 3-D nuclei are on their way…",
            visible=True,
            color="black",
            box=True,
            box_color="lightgrey",
            position="top_right",
        )

        # A script may make many edits in a row; one refresh serves them all.
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._refresh)
        self._retry = QTimer(self)
        self._retry.setSingleShot(True)
        self._retry.timeout.connect(self._prefetch)
        # Qt signals carry the news from whichever thread it arises in to this one.
        self._computed.connect(self._draw_plane)
        self._wanted.connect(self._fetch_volume, Qt.ConnectionType.QueuedConnection)
        self._wanted.connect(self._prefetch, Qt.ConnectionType.QueuedConnection)
        self.changed.connect(self._mark_provisional)
        self._clean_up = ExitStack()
        slots: list[tuple[Emitter, Callable]] = [
            (self.store.computed, self._relay_computed),
            (self.store.corrected, self._draw_corrections),
            (self.store.reconfigured, self._redraw),
            (self.array.wanted, self._fetch),
            (layer.events.visible, self._mark_provisional),
            (layer.events.paint, self._on_paint),
            (layer.events.data, self._on_data),
            (viewer.dims.events.point, self._on_move),
            (viewer.layers.events.removed, self._on_removed),
        ]
        for signal, slot in slots:
            self.listen(signal, slot)
        if image is not None:
            for name in GEOMETRY:
                self.listen(getattr(image.events, name), self._follow_image)
        guard_drawing(viewer)
        self.array.link, self.array.attended = self, True
        # napari's own history holds ids, which new settings would make stale.
        self._clean_up.callback(replace_history(layer, self.undo, self.redo))
        self._clean_up.callback(self._unbind_keys)
        self._mark_provisional()  # The first plane may be drawn before any change is signalled.
        self.store.request(self.z)

    @property
    def z(self) -> int:
        return plane_in_view(self.viewer, self.layer)

    @property
    def shows_planes(self) -> bool:
        """Whether the view is of one YX plane, as opposed to 3-D or rolled axes."""
        dims = self.viewer.dims
        return sorted(dims.displayed) == [dims.ndim - 2, dims.ndim - 1]

    @property
    def provisional(self) -> bool:
        """Whether the plane in view is still waiting for its 3-D labels."""
        store, z = self.store, self.z
        return store.linked and not store.ready(z) and not store.error(z)

    def listen(self, signal: Emitter, slot: Callable) -> None:
        """Connect for as long as the layer is live. `bind_key` and `on_mouse` last as long."""
        signal.connect(slot)
        self._clean_up.callback(signal.disconnect, slot)

    def owns(self, layer: Layer) -> bool:
        return layer is self.layer or layer is self.image or layer in self.companions

    def bind_key(self, key: str, action: Callable[[], None] | None) -> None:
        """None gives the key back to napari."""
        if action:
            self.keys[key] = action
            bind_action(self.layer, key, action)
        elif self.keys.pop(key, None):
            self.layer.bind_key(key, None, overwrite=True)

    def soon(self, action: Callable[[], None]) -> None:
        """Once napari has finished with the present event, if the layer is still live then."""
        QTimer.singleShot(0, lambda: action() if self.array.link is self else None)

    def on_mouse(self, callback: Callable) -> None:
        """Have a drag callback run ahead of napari's own."""
        self.layer.mouse_drag_callbacks.insert(0, callback)
        self._clean_up.callback(self.layer.mouse_drag_callbacks.remove, callback)

    def remove(self) -> None:
        if self.layer in self.viewer.layers:
            self.viewer.layers.remove(self.layer)

    def undo(self) -> None:
        self._reveal(self.store.undo())

    def redo(self) -> None:
        self._reveal(self.store.redo())

    def _unbind_keys(self) -> None:
        for key in list(self.keys):
            self.bind_key(key, None)

    def _reveal(self, planes: list[int]) -> None:
        if planes and self.z not in planes:
            go_to_plane(self.viewer, self.layer, planes[(len(planes) - 1) // 2])
        self._refresh()

    def _on_paint(self) -> None:
        # The event follows a dragged stroke's writes, but precedes the write of any other edit.
        self._already_drawn = True
        self._next_write_ends_step = not self.store.commit()
        self._already_drawn = False

    def in_stroke(self) -> bool:
        """Whether more writes of the same stroke will follow the one that napari has just made."""
        ends, self._next_write_ends_step = self._next_write_ends_step, False
        return not ends

    def _fetch(self, planes: list[int]) -> None:
        self._blank = not all(map(self.store.ready, planes))
        if self._blank and len(planes) == 1:
            self.store.request(planes[0])
        self._wanted.emit(planes)

    def _prefetch(self) -> None:
        """Only once the step is drawn, which would otherwise share the GIL with the neighbours."""
        if self.array.link is self and self.shows_planes:
            self.store.request(self.z)

    def _fetch_volume(self, planes: list[int]) -> None:
        """3-D view and rolled axes show every plane, so nothing is drawn until all are there."""
        whole = len(planes) > 1 and self.array.link is self
        self.store.hold(whole)
        if not whole:
            self._stop_volume()
        elif self.viewer.dims.ndisplay == 3 and self._too_large():
            show_warning(str(too_large()))
            self._show_planes()
        elif self._blank and self._volume is None:
            store = self.store.snapshot()
            task = self._volume = Task(lambda progress: compute(store, planes, progress))
            self._dialog = task.dialog("Segmenting the whole stack…")
            task.finished.connect(lambda: self._end_volume(task))
            task.start()

    def _too_large(self) -> bool:
        return self.array.size * self.array.dtype.itemsize > MAX_BYTES_AT_ONCE

    def _end_volume(self, task: Task[None]) -> None:
        if task is not self._volume:
            return
        self._volume = None
        with reported():
            task.result()
            self._redraw()
            return
        self._show_planes()

    def _stop_volume(self) -> None:
        task, self._volume = self._volume, None
        if task:
            task.cancel()

    def _show_planes(self) -> None:
        """Leave a view that cannot be filled: it would look like a stack without nuclei."""
        self.viewer.dims.ndisplay = 2
        self.viewer.dims.order = tuple(range(self.viewer.dims.ndim))

    def _relay_computed(self, z: int) -> None:
        self._computed.emit(z)

    def _draw_plane(self, z: int) -> None:
        if z != self.z or self.array.link is not self:
            return
        if error := self.store.error(z):
            self._report(z, error)
        else:
            if self._failure and self._failure[0] == z and self.image is not None:
                self._failure = None
                self.image.refresh(extent=False)  # It may have been drawn blank.
            if self._blank or self.store.slide:
                self._refresh()
        self.changed.emit()

    def _mark_provisional(self) -> None:
        overlays = self.viewer.canvas.overlays
        shown = overlays.get(PROVISIONAL) is self._mark
        wanted = self.array.link is self and self.layer.visible and self.provisional
        if wanted and not shown:
            overlays[PROVISIONAL] = self._mark
        elif shown and not wanted:
            del overlays[PROVISIONAL]

    def _report(self, z: int, error: Exception) -> None:
        earlier, self._failure = self._failure, (z, str(error))
        # A fault of ours is no warning: napari has shown it, with its traceback.
        if isinstance(error, NucsegError) and self._failure != earlier:
            show_warning(str(error))
        if isinstance(error, UnreadablePlane):
            self._retry.start(RETRY_MS)

    def _draw_corrections(self) -> None:
        # A stroke on a linked object may change what else gives way.
        if not self._already_drawn or self.store.linked:
            self._soon.start()
        self.changed.emit()

    def _refresh(self) -> None:
        self._soon.stop()
        self.layer.refresh(extent=False)

    def _redraw(self) -> None:
        self._stop_volume()
        self._refresh()
        self._on_move()

    def _on_move(self) -> None:
        if not self.layer.visible:
            self.store.request(self.z)  # The widgets still show the plane's numbers.
        self.changed.emit()

    def _follow_image(self, event: Event) -> None:
        if len(geometry(event.source)["scale"]) == self.layer.ndim:
            setattr(self.layer, event.type, geometry(event.source)[event.type])

    def _on_data(self) -> None:
        if finest(self.layer) is not self.array:
            self._detach()

    def _on_removed(self, event: Event) -> None:
        if event.value is self.layer:
            self._detach()

    def _detach(self) -> None:
        self.store.commit()
        self._clean_up.close()
        self._soon.stop()
        self._retry.stop()
        self._stop_volume()
        self.store.cancel_requests()
        self.store.hold(False)
        self.array.link, self.array.attended = None, False
        self._mark_provisional()
        self.removed.emit()
