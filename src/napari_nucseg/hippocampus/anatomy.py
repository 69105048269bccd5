"""Where a section's present labels lie in the atlas, with what the user has decided on top."""

import dataclasses

import numpy as np

from ..labels.method import PlaneLabels
from ..labels.runs import Runs
from ..labels.store import LabelStore
from .method import SectionMethod, outcome_of
from .steps.atlas_fit import localize_labels
from .steps.cuts import cuts_to_try
from .steps.place import Localization
from .zones import Zones


def place_of(
    method: SectionMethod, z: int, labels: np.ndarray, found: Localization | None
) -> Localization | None:
    """That which was `found` or, for layers that the user painted, that of their shape."""
    guide, settings, place = method.guide(z), method.settings, found
    if not (found and found.landmarks):
        cuts = cuts_to_try(guide.plane or settings.plane, guide.slice_number)
        fit = localize_labels(labels, method.pixel_size(z), cuts)
        place = fit if fit and fit.confidence >= settings.min_confidence else found
    return place and dataclasses.replace(place, landmarks=guide.landmarks or place.landmarks)


@dataclasses.dataclass(frozen=True, eq=False)
class Subfields:
    """Those of a store's labels, as a `Method`. A plane's details have its `place`."""

    store: LabelStore[SectionMethod]
    dtype = np.dtype(np.uint8)
    instances = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.store.shape

    def segment(self, z: int) -> PlaneLabels:
        plane, method = self.store.plane(z), self.store.method
        outcome, labels = outcome_of(plane) or method.outcome(z), plane.labels.decode()
        place = place_of(method, z, labels, outcome.place)
        subfields = Zones.of(labels, place.landmarks if place else None).subfields
        return PlaneLabels(Runs.encode(subfields), plane.field, details={"place": place})
