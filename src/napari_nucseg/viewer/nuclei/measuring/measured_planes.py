"""The measurements of a Labels layer so far. A plane's drop out as soon as it changes."""

import math
import time

from ....errors import Cancelled, NucsegError
from ....nuclei.assay import PlaneResult
from ....nuclei.measuring import Labelled
from ....progress import Progress

RETRY_SECONDS = 3


class MeasuredPlanes:
    def __init__(self, labelled: Labelled) -> None:
        self.labelled = labelled
        self._failed_at: dict[int, float] = {}
        self._found: dict[int, tuple[Labelled, PlaneResult]] = {}

    @property
    def results(self) -> dict[int, PlaneResult]:
        now, found = self.labelled, sorted(self._found.copy().items())
        return {z: result for z, (then, result) in found if _origin(then, z) == _origin(now, z)}

    def missing(self, *, computed_only: bool) -> list[int]:
        """With `computed_only`, those that need no segmenting, or that a stroke may have spared."""
        labelled, results = self.labelled, self.results
        planes = [z for z in range(labelled.store.planes) if z not in results]
        if not computed_only:
            return planes
        return [z for z in planes if labelled.store.ready(z) or self._earlier(labelled, z)]

    @property
    def failed(self) -> list[int]:
        return list(self._failed_at)

    def due(self, z: int) -> bool:
        """Whether the plane is not measured, or could not be a while ago."""
        return (
            z not in self.results
            or time.monotonic() - self._failed_at.get(z, math.inf) > RETRY_SECONDS
        )

    def forget_failures(self) -> None:
        for z in self.failed:
            self._found.pop(z, None)

    def measure(self, planes: list[int], progress: Progress) -> None:
        """Runs in the background, and stops early if the labels change."""
        labelled = self.labelled
        for done, z in enumerate(planes):
            progress(done, len(planes))
            if labelled is not self.labelled:
                return
            try:
                self.result(labelled, z)
            except Cancelled:
                raise
            except NucsegError:
                self._failed_at[z] = time.monotonic()
                self._found[z] = labelled, PlaneResult.unreadable(labelled.method)

    def result(self, labelled: Labelled, z: int) -> PlaneResult:
        """Measured now, unless the plane is as it was. Any thread may ask."""
        if earlier := self._earlier(labelled, z):
            then, result = earlier
            if _origin(then, z) == _origin(labelled, z) or labelled.still_has(z, result.labels):
                # An export has its own view of the labels, which must not unseat the widget's.
                if labelled is self.labelled:
                    self._found[z] = labelled, result
                return result
        result = labelled.result(z)
        self._found[z] = labelled, result
        self._failed_at.pop(z, None)
        return result

    def _earlier(self, labelled: Labelled, z: int) -> tuple[Labelled, PlaneResult] | None:
        """The plane's last result and what it is of, if only its labels can have changed since."""
        found = self._found.get(z)
        usable = found and z not in self._failed_at and _setup(found[0]) == _setup(labelled)
        return found if usable else None


def _setup(labelled: Labelled) -> tuple:
    return labelled.method, labelled.assay.settings.ring_width, labelled.assay.others


def _origin(labelled: Labelled, z: int) -> tuple:
    return *_setup(labelled), labelled.store.version(z)
