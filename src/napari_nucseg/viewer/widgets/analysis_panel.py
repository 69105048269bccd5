"""A dock widget that works on one analysis at a time."""

from napari.components import ViewerModel

from ...labels.method import StorableMethod
from ..live.analysis_layer import AnalysisLayer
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
