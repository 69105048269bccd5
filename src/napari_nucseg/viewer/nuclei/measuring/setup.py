"""All that is chosen in the Measure widget at one moment, for work in the background."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from ....measure.settings import DepthSettings
from ....nuclei.measuring import Labelled
from ...regions import RegionsAt
from ..labels_choice import TimePoints


@dataclass(frozen=True, eq=False)
class Setup:
    labelled: Labelled
    """Those in view, with their assay but for its regions."""
    depth: DepthSettings
    regions: RegionsAt | None = None
    series: TimePoints | None = None

    @property
    def time(self) -> int:
        return self.labelled.method.image.time

    @property
    def times(self) -> range:
        return range(self.series.count) if self.series else range(self.time, self.time + 1)

    def at(self, time: int) -> Labelled:
        """With the regions. That may read a file."""
        labelled, assay = self.labelled, self.labelled.assay
        if self.series and time != self.time:
            labelled = self.series.labelled(time)
        regions = self.regions(time) if self.regions else None
        return replace(labelled, assay=replace(assay, regions=regions).at_time(time))

    def origin(self, time: int) -> Hashable:
        """What a time point's numbers depend on, but for the threshold and the regions."""
        assay = self.labelled.assay
        labels = self.series and self.series.origin(time)
        return labels, self.depth, assay.settings.ring_width, tuple(assay.others)
