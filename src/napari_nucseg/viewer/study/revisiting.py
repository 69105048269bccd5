"""A study's inputs in the viewer: they are opened, corrected, saved, and then measured again."""

from collections.abc import Callable

from qtpy.QtCore import QTimer

from ...batch.again import measure_again
from ...batch.report import BatchReport
from ...progress import Progress
from ...study.entries import Entry
from ...study.study import Study
from ..live.analysis_layer import AnalysisLayer, links_in
from ..live.live_layer import go_to_plane
from ..widgets.panel import Panel
from .opening import is_of, show_result

WATCH_MS = 1000


class Revisiting:
    def __init__(
        self,
        panel: Panel,
        study: Callable[[], Study],
        on_measured: Callable[[BatchReport, Study], None],
    ) -> None:
        """`on_measured` gets a study of just the input that was measured again."""
        self.bar = panel.task_bar()
        self._viewer, self._study, self._on_measured = panel.viewer, study, on_measured
        self._opened: AnalysisLayer | None = None
        self._tried: set[str] = set()
        """The checksums of the saved analyses whose measuring has begun. It may have failed."""
        self._watch = QTimer(panel.native)
        self._watch.timeout.connect(self._measure_what_was_saved)
        self._watch.start(WATCH_MS)

    def open(self, entry: Entry, plane: int) -> None:
        """An input that was only looked at makes way for the next."""
        viewer, last = self._viewer, self._opened
        before, link = links_in(viewer), show_result(viewer, entry.result)
        if link is not last:
            if last in before and not last.analysis.unsaved and not self._awaits_measuring(last):
                for layer in reversed([x for x in viewer.layers if last.owns(x)]):
                    viewer.layers.remove(layer)
            self._opened = None if link in before else link
            viewer.reset_view()
        go_to_plane(viewer, link.layer, plane)

    def entry_of(self, link: AnalysisLayer) -> Entry | None:
        return next((e for e in self._study().entries if is_of(link.analysis, e.result)), None)

    def left_out(self) -> list[AnalysisLayer]:
        """The open inputs with work that the study lacks. Any that failed are tried again."""
        if links := list(filter(self._lacks_work_of, links_in(self._viewer))):
            self._tried.clear()
        return links

    def _awaits_measuring(self, link: AnalysisLayer) -> bool:
        """Whether it has been saved since its result was made."""
        if (file := link.analysis.file) is None or not (entry := self.entry_of(link)):
            return False
        return file.checksum != entry.result.record.analysis_checksum

    def _lacks_work_of(self, link: AnalysisLayer) -> bool:
        analysis = link.analysis
        unsaved = analysis.unsaved and (analysis.state.holds_work or analysis.file)
        return bool(unsaved and self.entry_of(link)) or self._awaits_measuring(link)

    def _measure_what_was_saved(self) -> None:
        """One at a time, since each run rewrites its batch's summary."""
        if self.bar.task or not self._study().results:
            return
        for link in filter(self._awaits_measuring, links_in(self._viewer)):
            file, entry = link.analysis.file, self.entry_of(link)
            if file and entry and file.checksum not in self._tried:
                break
        else:
            return
        self._tried.add(file.checksum)

        def work(progress: Progress) -> tuple[BatchReport, Study]:
            report = measure_again(entry.result.folder, file.path, progress)
            return report, Study().with_results(report.written or [entry.result.folder])

        self.bar.run(f"Measuring {entry.name} again…", work, lambda done: self._on_measured(*done))
