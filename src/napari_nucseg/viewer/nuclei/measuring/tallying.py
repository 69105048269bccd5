"""Planes are measured in the background, and then tallied. A threshold needs neither again."""

import time
from collections.abc import Callable

from ....errors import Cancelled, NucsegError
from ....measure.tables import Tally
from ....progress import Progress
from ...widgets.panel import Panel
from .measured_planes import MeasuredPlanes
from .setup import Setup

FILL_SECONDS = 2
"""Between two tallies, while a stack fills in."""


class Tallying:
    def __init__(self, panel: Panel, on_tally: Callable[[Setup, bool], None]) -> None:
        """`on_tally` is told what a new tally is of, and whether it has every plane."""
        self.bar, self._adding = panel.task_bar(), panel.task_bar()
        self.measured: MeasuredPlanes | None = None
        self.tally: Tally | None = None
        self.problem = ""
        """Why there is no tally."""
        self._on_tally = on_tally
        self._tallied: tuple | None = None
        self._whole_stack, self._next = False, 0.0
        self.bar.cancel_button.clicked.connect(self._stop)

    @property
    def complete(self) -> bool:
        """Whether every plane has been measured, and none has failed."""
        measured = self.measured
        whole = measured and len(measured.results) == measured.labelled.store.planes
        return bool(measured and whole and not measured.failed)

    @property
    def joining(self) -> bool:
        """Whether the nuclei are being measured in 3-D, which takes a while."""
        return bool(self._adding.task and self.complete and self._tallied and self._tallied[1].link)

    def adopt(self, setup: Setup) -> None:
        self.measured = self.measured or MeasuredPlanes(setup.labelled)
        if self.measured.labelled.method is not setup.labelled.method:
            self._forget_tally()  # Numbers of other settings must not stay up.
        self.measured.labelled = setup.labelled

    def want_all(self) -> None:
        """Without this, only the planes that have been looked at are measured."""
        self._whole_stack = True
        if self.measured:
            self.measured.forget_failures()
        self.bar.cancel()

    def forget(self) -> None:
        self.bar.cancel()
        self._forget_tally()
        self.measured, self._whole_stack = None, False

    def catch_up(self, setup: Setup, z: int) -> None:
        """Start what is due, with the plane in view first."""
        assert self.measured is not None
        if not self.bar.task:
            self._measure_missing(self.measured, z)
        self._tally_anew(setup, self.measured, z)

    def _measure_missing(self, measured: MeasuredPlanes, z: int) -> None:
        slide = measured.labelled.store.slide
        if slide and not self._whole_stack:
            return
        planes = measured.missing(computed_only=not self._whole_stack)
        if measured.due(z):
            planes = [z, *(other for other in planes if other != z)]
        if planes:
            self.bar.run("Measuring…", lambda progress: measured.measure(planes, progress))
            self.bar.visible = self._whole_stack and (slide or len(planes) > 1)

    def _tally_anew(self, setup: Setup, measured: MeasuredPlanes, z: int) -> None:
        results, labelled = measured.results, setup.labelled
        whole = len(results) == labelled.store.planes
        state = results, setup.depth, setup.regions
        # While a stack fills in, each tally may end, and drawing leaves time for measuring.
        filling = not whole and (self._adding.task or time.monotonic() < self._next)
        if z not in results or state == self._tallied or filling:
            return
        self._next = time.monotonic() + FILL_SECONDS * (self._whole_stack and bool(self.bar.task))
        self._tallied, depth = state, setup.depth if whole else setup.depth.replace(link=False)

        def work(progress: Progress) -> Tally | str:
            try:
                return setup.at(setup.time).assay.tally(labelled.method, depth, results, progress)
            except Cancelled:
                raise
            except NucsegError as error:
                return str(error)

        def keep(found: Tally | str) -> None:
            self.tally, self.problem = (None, found) if isinstance(found, str) else (found, "")
            self._on_tally(setup, whole)

        self._adding.run("", work, keep)

    def _forget_tally(self) -> None:
        self._adding.cancel()
        self.tally, self._tallied, self.problem = None, None, ""

    def _stop(self) -> None:
        self._whole_stack = False
