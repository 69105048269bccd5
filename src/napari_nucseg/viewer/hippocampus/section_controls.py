"""The hippocampus's part of the Correct widget: the fit of the section in view."""

import dataclasses

from magicgui.widgets import CheckBox, ComboBox, Container

from ...hippocampus.guide import Guide
from ...hippocampus.method import SectionMethod
from ...hippocampus.steps.cuts import PLANES, level_in_words, upright_cuts
from ..live.analysis_layer import AnalysisLayer
from ..widgets.forms import button, confirm, narrow, note, row
from .guide_layers import poor_fit
from .guiding import set_guide
from .status import describe

AUTOMATIC = (None, None)
NOT_FOUND = "If there is a hippocampus, draw its region, drag the points onto it, or paint it."


class SectionControls(Container):
    """See `ReviewControls`."""

    answers = 0

    def __init__(self, link: AnalysisLayer[SectionMethod]) -> None:
        self._link = link
        self.status = note(lines=3)
        levels = [
            (f"{plane}, {level_in_words(plane, cut.number)}", (plane, cut.number))
            for plane in PLANES
            for cut in upright_cuts(plane)
        ]
        self.level = narrow(ComboBox(choices=[("automatic", AUTOMATIC), *levels]))
        self.level.changed.connect(self._on_level)
        self.flipped = CheckBox(
            text="Face down", tooltip="This section was mounted face down: swap its sides."
        )
        self.flipped.changed.connect(self._on_flipped)
        self.accept_button = button(
            "Accept the fit", self.accept, "Outline the layers along the points, as they are."
        )
        self.reset_button = button(
            "Reset…", self.reset, "Drop the level, region, points and borders that you set here."
        )
        choices = row(self.flipped, self.accept_button, self.reset_button)
        super().__init__(
            widgets=[self.status, row("Atlas level", self.level), choices], labels=False
        )
        self.margins = (0, 0, 0, 0)

    @property
    def _guide(self) -> Guide:
        return self._link.analysis.method.guide(self._link.z)

    def refresh(self) -> None:
        guide = self._guide
        with self.level.changed.blocked(), self.flipped.changed.blocked():
            self.level.value, self.flipped.value = (guide.plane, guide.slice_number), guide.flipped
        self.accept_button.enabled = poor_fit(self._link) is not None
        self.reset_button.enabled = guide != Guide()
        self.status.value = describe(self._link, NOT_FOUND)

    def leave(self) -> None:
        """It has changed nothing about the view."""

    def close_down(self) -> None:
        """It runs nothing in the background."""

    def accept(self) -> None:
        self._set(dataclasses.replace(self._guide, accepted=poor_fit(self._link), stage=None))

    def reset(self) -> None:
        if confirm("Drop the level, region, points and borders that you set for this section?"):
            self._set(Guide())

    def _set(self, guide: Guide) -> None:
        set_guide(self._link, self._link.z, guide)

    def _on_flipped(self, flipped: bool) -> None:
        self._set(dataclasses.replace(self._guide, flipped=flipped))

    def _on_level(self, chosen: tuple[str | None, int | None]) -> None:
        if may_drop_points(self._guide):
            self._set(self._guide.refitted(plane=chosen[0], slice_number=chosen[1], landmarks=None))
        self.refresh()


def may_drop_points(guide: Guide) -> bool:
    moved = guide.accepted or guide.landmarks
    return not moved or confirm("Fit the atlas anew, in place of the points that you moved?")
