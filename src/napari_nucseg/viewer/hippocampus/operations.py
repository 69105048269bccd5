"""The paper's localization, segmentation and expansion: each takes a section up to that stage."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress

import napari
import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer

from ...errors import NucsegError
from ...hippocampus.guide import Guide
from ...hippocampus.method import SectionMethod
from ...hippocampus.model import HippocampusModel
from ...hippocampus.settings import HippocampusSettings
from ...hippocampus.steps.adaptive.parts import SeveralSectionsError
from ...progress import Progress
from ..live.analysis_layer import AnalysisLayer, links_in
from ..live.drawing import prepare_to_colour
from ..live.live_layer import plane_in_view
from ..live.napari_private import unwrap
from ..widgets.tasks import reported, wait
from .guide_layers import guide_layers, known_outcome
from .layer import add_method, sections_of
from .status import FINDING

BUSY = {
    None: FINDING,
    "localize": "Locating the layers…",
    "segment": "Outlining the layers…",
    "expand": "Extending the layers…",
}


class Operation:
    """One section taken to a stage, or with None through all. `work` runs in the background."""

    def __init__(
        self,
        viewer: ViewerModel,
        target: AnalysisLayer[SectionMethod] | Image,
        stage: str | None,
        settings: HippocampusSettings | None = None,
        model: HippocampusModel | None = None,
    ) -> None:
        """`settings` and `model` are for an image that has no analysis yet."""
        self.viewer, self.target = viewer, target
        if isinstance(target, Image):
            self.method = SectionMethod(
                sections_of(target), settings or HippocampusSettings(), model
            )
            self.z = plane_in_view(viewer, target)
        else:
            self.method, self.z = target.analysis.method, target.z
        self.guide = dataclasses.replace(self.method.guide(self.z), stage=stage)
        if stage == "localize":
            self.guide = self.guide.refitted(landmarks=None)
        elif (
            stage
            and not isinstance(target, Image)
            and self.method.guide(self.z).for_labels != Guide()
        ):
            self._accept_what_is_shown(target)

    def work(self, progress: Progress) -> None:
        # The layer then says so, and is needed to draw a region around one of them.
        with suppress(SeveralSectionsError):
            self.method.with_guide(self.z, self.guide).outcome(self.z, progress)
        prepare_to_colour(np.uint8)
        progress(1, 1)

    def finish(self, _: None = None) -> None:
        target = self.target
        if not isinstance(target, Image):
            # What the user has changed in the meantime stands.
            now, guide = target.analysis.method, self.guide
            if now.guide(self.z) != self.method.guide(self.z):
                guide = dataclasses.replace(now.guide(self.z), stage=guide.stage)
            target.store.method = now.with_guide(self.z, guide)
            guide_layers(target).points.visible |= guide.stage == "localize"
        elif target in self.viewer.layers:
            add_method(self.viewer, self.method.with_guide(self.z, self.guide), target)

    def _accept_what_is_shown(self, link: AnalysisLayer) -> None:
        """To go on from a poor fit that is on the screen is the user's own decision."""
        outcome = known_outcome(link, self.z)
        if outcome and not outcome.found:
            self.guide = dataclasses.replace(self.guide, accepted=outcome.localization)


def link_of(viewer: ViewerModel, layer: Layer | None) -> AnalysisLayer | None:
    """The analysis that this image, labels, points or region layer belongs to."""
    for link in links_in(viewer, SectionMethod.kind):
        guide_layers(link)  # An analysis that was just opened has none yet.
        if layer is not None and link.owns(layer):
            return link
    return None


def _menu_command(stage: str) -> Callable[..., None]:
    @reported()
    def run(viewer: napari.Viewer) -> None:
        viewer = unwrap(viewer)
        active = viewer.layers.selection.active
        target = link_of(viewer, active) or active
        if not isinstance(target, AnalysisLayer | Image):
            raise NucsegError("Select the image of a section, or its hippocampus layer, first.")
        operation = Operation(viewer, target, stage)
        operation.finish(wait(operation.work, BUSY[stage]))

    return run


localize, segment, expand = map(_menu_command, ("localize", "segment", "expand"))
