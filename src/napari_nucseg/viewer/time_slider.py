"""What follows napari's time slider: each time point has labels of its own, shown in turn.

Those that hold work stay in the list of layers. The others make way for the next time point's.
"""

from weakref import WeakKeyDictionary, WeakSet, ref

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.utils.events import Event
from qtpy.QtCore import QTimer

from ..jobs import job_for
from ..labels.analysis import Analysis, State
from .images import series_of, time_in_view
from .live.analysis_layer import AnalysisLayer, add_analysis, links_in, live
from .widgets.tasks import reported

# Dragging the slider, or playing the series, segments nothing on the way.
REST_MS = 250

_followers = WeakKeyDictionary[ViewerModel, "_Follower"]()


def follow_time(viewer: ViewerModel) -> None:
    """From now on, and once however often this is called."""
    if viewer not in _followers:
        _followers[viewer] = _Follower(viewer)


def go_to_time(viewer: ViewerModel, image: ImageLayer, time: int) -> None:
    viewer.dims.set_point(viewer.dims.ndim - 4, image.data_to_world((time, 0, 0, 0))[0])


def time_points_of(link: AnalysisLayer) -> dict[int, AnalysisLayer]:
    """The layers of the same job on the same series, by time point. `link` is one of them."""
    links = links_in(link.viewer, link.analysis.method.kind)
    alike = [other for other in links if link.image is not None and other.image is link.image]
    return {_time(other): other for other in [*alike, link]}


class _Follower:
    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = ref(viewer)
        self._left = WeakSet[AnalysisLayer]()
        """The layers that were in view before the slider moved."""
        self._entered = WeakKeyDictionary[AnalysisLayer, tuple]()
        """The settings with which each came into view."""
        self._rest = QTimer()
        self._rest.setSingleShot(True)
        self._rest.timeout.connect(self._arrive)
        viewer.dims.events.point.connect(self._on_move, position="first")
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        self._on_move()

    def _on_inserted(self, event: Event) -> None:
        """napari would start in the middle, which is not the time point that was opened."""
        viewer, series = self._viewer(), series_of(event.value)
        if viewer is not None and series:
            go_to_time(viewer, event.value, series.opened_at)
            self._on_move()

    def _on_move(self) -> None:
        if (viewer := self._viewer()) is None:
            return
        moved = False
        for layer in viewer.layers:
            if (series := series_of(layer)) and series.time != (
                time := time_in_view(viewer, layer)
            ):
                series.time, moved = time, True
        if not moved:
            return
        for link in links_in(viewer):
            series = None if link.image is None else series_of(link.image)
            if series and link.layer.visible and _time(link) != series.time:
                link.layer.visible = False
                self._left.add(link)
        self._rest.start(REST_MS)

    @reported()
    def _arrive(self) -> None:
        left, self._left = list(self._left), WeakSet()
        for link in left:
            if link.image is not None and link.array.link is link:
                self._take_over(link, link.image)

    def _take_over(self, old: AnalysisLayer, image: ImageLayer) -> None:
        viewer, analysis, series = old.viewer, old.analysis, series_of(image)
        if not series or image not in viewer.layers:
            return
        others = time_points_of(old)
        follows = "time" in job_for(analysis.method.kind).parts
        # Settings that were changed on one time point hold for all.
        if follows and self._entered.get(old) != _settings(analysis):
            for other in others.values():
                _configure(other.analysis, analysis)
        new, active = others.get(series.time), viewer.layers.selection.active
        if new is None and follows:
            method = analysis.method.with_image(old.image_of(image))
            state = State(method, depth=analysis.depth, measure=analysis.measure)
            new = live(viewer, add_analysis(viewer, Analysis(state), image))
        if new is None:
            self._left.add(old)  # It comes back with its time point.
            return
        new.layer.visible, self._entered[new] = True, _settings(new.analysis)
        viewer.layers.selection.active = new.layer  # The widgets follow that.
        if new is not old and follows and not (analysis.state.holds_work or analysis.file):
            old.remove()
        if active is not old.layer and active in viewer.layers:
            viewer.layers.selection.active = active


def _time(link: AnalysisLayer) -> int:
    return link.analysis.method.image.time


def _settings(analysis: Analysis) -> tuple:
    return analysis.method.settings, analysis.method.model, analysis.depth, analysis.measure


def _configure(analysis: Analysis, like: Analysis) -> None:
    if _settings(analysis)[:2] != _settings(like)[:2]:
        analysis.store.method = like.method.with_image(analysis.method.image)
    if (analysis.depth, analysis.measure) != (like.depth, like.measure):
        analysis.depth, analysis.measure = like.depth, like.measure
