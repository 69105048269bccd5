"""A dock widget that works on one analysis at a time."""

from collections.abc import Callable

from magicgui.widgets import ComboBox
from napari.components import ViewerModel

from ...labels.method import StorableMethod
from ..live.analysis_layer import AnalysisLayer, holds_analysis, live
from .panel import Panel


class AnalysisPanel[M: StorableMethod](Panel):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.link: AnalysisLayer[M] | None = None
        self.tasks = self.task_bar()

    @property
    def bound(self) -> AnalysisLayer[M]:
        """`link`, for the controls that are enabled only while there is one."""
        assert self.link is not None
        return self.link

    def analysis_choice(
        self, on_choice: Callable[[AnalysisLayer[M] | None], None], kind: str | None = None
    ) -> ComboBox:
        """A list of the layers that hold an analysis, of this job or of any."""
        choice = self.layer_choice(lambda layer: holds_analysis(layer, kind))
        choice.changed.connect(lambda: on_choice(self.chosen_analysis(choice)))
        return choice

    def chosen_analysis(self, choice: ComboBox) -> AnalysisLayer[M] | None:
        return live(self.viewer, choice.value) if choice.value else None

    def bind(self, link: AnalysisLayer[M] | None) -> None:
        if link is not self.link:
            self.stop_listening(self._on_change)
            self.link = link
            if link:
                self.listen(link.changed, self._on_change)
                self.listen(link.analysis.changed, self._on_change)
        self.refresh()

    def refresh(self) -> None:
        """Show the state of `link`: called on every change to it, or to the plane in view."""
        raise NotImplementedError

    def _on_change(self) -> None:
        self.refresh()
