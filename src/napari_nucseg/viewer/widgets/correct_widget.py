"""The "Correct and save" widget: guided review, quick tools, learning and the saved analysis."""

from functools import partial
from typing import Protocol, runtime_checkable

from magicgui.widgets import CheckBox, PushButton, SpinBox
from napari.components import ViewerModel
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QWidget

from ...labels.analysis import Analysis, name_planes
from ...labels.method import StorableMethod
from ..live.analysis_layer import NEXT_KEY, PREVIOUS_KEY, REVIEW_KEY, AnalysisLayer
from ..live.tools import Tools
from .analysis_panel import AnalysisPanel
from .forms import button, column, confirm, narrow, note, row
from .tasks import reported
from .trainer import Trainer

TOOLS_IN_A_ROW = 3
NO_LAYER = "Segment an image first, or drop a saved analysis (.nucseg) on the window."
NAPARI_TOOLS = "napari's brush, eraser, fill and polygon work on this layer."


class ReviewControls(Protocol):
    @property
    def native(self) -> QWidget: ...

    @property
    def answers(self) -> int:
        """How many the user has given on this layer."""

    def refresh(self) -> None: ...

    def leave(self) -> None:
        """The user has gone on to another widget."""

    def close_down(self) -> None: ...


@runtime_checkable
class Guided(Protocol):
    """The layer of a job that has controls of its own for finding and mending errors."""

    def review_controls(self) -> ReviewControls: ...


class CorrectWidget(AnalysisPanel[StorableMethod]):
    has_tools = True

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.layer = self.analysis_choice(self._on_layer)
        self.hint, self._guidance = note(lines=2), column()
        self.guided: ReviewControls | None = None
        self._build_tools()
        self._build_review()
        self.trainer = Trainer(self.tasks)
        self.save_button = button(
            f"Save ({_keys('Ctrl+S')})", self.save, "Save the analysis, to go on with it later."
        )
        self.recover_button = button(
            "Unsaved corrections…",
            lambda: self.bound.saver.offer_recovery(),
            "From an earlier session on this image.",
        )
        self.save_as_button = button("Save as…", lambda: self.save(ask=True))
        self.save_state = note()
        self.work = column(
            self.quick_tools,
            row(self.undo_button, self.redo_button),
            self.hint,
            self.reviewed,
            row(self.previous_button, self.next_button, self.revert_button),
            self.marks,
            self.trainer,
        )
        saving = row(self.save_button, self.save_as_button)
        self.saving = column(self.save_state, self.recover_button, saving)
        self.lay_out(row("Labels", self.layer), self._guidance, self.work, pinned=self.saving)
        self._on_layer(self.chosen_analysis(self.layer))

    def _build_tools(self) -> None:
        self.tool_buttons: dict[str, PushButton] = {}
        self._tool_rows = column()
        self.on_range = CheckBox(tooltip="Else on the plane in view.")
        self.first, self.last = narrow(SpinBox()), narrow(SpinBox())
        for control in (self.on_range, self.first, self.last):
            control.changed.connect(self._set_range)
        self._ends = row("from", self.first, "to", self.last)
        self.range_row = column(self.on_range, self._ends)
        self.quick_tools = column(self._tool_rows, self.range_row)
        self.undo_button = button(f"Undo ({_keys('Ctrl+Z')})", lambda: self.bound.undo())
        self.redo_button = button(f"Redo ({_keys('Ctrl+Shift+Z')})", lambda: self.bound.redo())

    def _build_review(self) -> None:
        self.reviewed = CheckBox(
            text=f"This plane is reviewed ({REVIEW_KEY})",
            tooltip="<p>Tick it when all is right here. New settings and models then leave it as "
            "it is, and training learns from all of it.</p>",
        )
        self.reviewed.changed.connect(self._on_review)
        self.marks = note()
        jump = "Go to the {} one that is edited or reviewed."
        self.previous_button = button(
            f"◀ {PREVIOUS_KEY}", lambda: self.bound.jump(-1), jump.format("previous")
        )
        self.next_button = button(f"{NEXT_KEY} ▶", lambda: self.bound.jump(1), jump.format("next"))
        self.revert_button = button("Revert…", self.revert, "Drop the corrections made here.")

    def refresh(self) -> None:
        link = self.link
        self.work.enabled = self.saving.enabled = link is not None
        if link is None:
            self.hint.value, self.save_state.value, self.recover_button.visible = (
                NO_LAYER,
                "",
                False,
            )
            return
        if self.guided:
            self.guided.refresh()
        self.trainer.follow(self.guided.answers if self.guided else 0)
        tool = link.tools.tool
        self.hint.value = link.tools.hint or NAPARI_TOOLS
        for name, widget in self.tool_buttons.items():
            widget.native.setChecked(name == tool)
        with self.reviewed.changed.blocked():
            self.reviewed.value = link.reviewed
        self.reviewed.text = f"This {link.plane_word} is reviewed ({REVIEW_KEY})"
        self.marks.value = _marks(link)
        self.previous_button.enabled = self.next_button.enabled = bool(
            set(link.store.worked_on) - {link.z}
        )
        self.revert_button.enabled = link.z in link.store.worked_on
        self.recover_button.visible = bool(link.saver.left_behind)
        self.save_state.value = "\n".join([_save_state(link.analysis), *link.analysis.notes])

    def revert(self) -> None:
        z = self.bound.z
        whole = " The nuclei that they touch are reverted whole." * self.bound.store.linked
        if confirm(
            f"Drop all corrections on {self.bound.plane_word} {z}, and its review mark?{whole}"
        ):
            self.bound.array.await_planes([z] * self.bound.store.linked)
            self.bound.store.revert(z)

    def close_down(self) -> None:
        if self.guided:
            self.guided.close_down()
        super().close_down()

    def _on_visibility(self, visible: bool) -> None:
        super()._on_visibility(visible)
        window = self.native.window()
        if self.guided and not visible and window.isVisible() and not window.isMinimized():
            self.guided.leave()

    def save(self, ask: bool = False) -> None:
        self.bound.saver.save(ask=ask)

    def _on_layer(self, link: AnalysisLayer | None) -> None:
        if link is not self.link or link is None:
            self._show_guidance(link)
        self._show_tools(link.tools if link else None)
        self.bind(link)
        if link:
            self.first.max = self.last.max = self.last.value = link.store.planes - 1
            self._set_range()

    def _show_guidance(self, link: AnalysisLayer | None) -> None:
        if self.guided:
            self.guided.close_down()
            self.guided.native.hide()
            self.guided.native.deleteLater()
        self.guided = link.review_controls() if isinstance(link, Guided) else None
        if self.guided:
            self._guidance.native.layout().addWidget(self.guided.native)
        self.trainer.bind(
            link.analysis if link else None, self.guided.answers if self.guided else 0
        )

    def _show_tools(self, tools: Tools | None) -> None:
        offered = tools.offered if tools else {}
        if offered.keys() != self.tool_buttons.keys():
            self.tool_buttons = {
                name: button(f"{name} ({tool.key})", partial(self._toggle, name), tool.hint)
                for name, tool in offered.items()
            }
            buttons = list(self.tool_buttons.values())
            for widget in buttons:
                widget.native.setCheckable(True)
            self._tool_rows.clear()
            for first in range(0, len(buttons), TOOLS_IN_A_ROW):
                self._tool_rows.append(row(*buttons[first : first + TOOLS_IN_A_ROW]))
        ranged = [name for name, tool in offered.items() if tool.ranged]
        self.on_range.text = f"{' and '.join(ranged)} on a range of planes"
        self.range_row.visible = bool(ranged and tools and tools.live.store.planes > 1)

    def _toggle(self, name: str) -> None:
        self.bound.tools.toggle(name)

    def _set_range(self) -> None:
        self._ends.visible = self.on_range.value
        if self.link:
            first, last = sorted([self.first.value, self.last.value])
            self.link.tools.planes = range(first, last + 1) if self.on_range.value else None

    def _on_review(self, reviewed: bool) -> None:
        with reported():
            self.bound.review(reviewed)
        self.refresh()


def _marks(link: AnalysisLayer) -> str:
    def named(mark: str) -> str:
        planes = (z for z, plane in link.store.corrections.items() if getattr(plane, mark))
        return name_planes(planes).replace("plane", link.plane_word)

    lapsed = named("outdated")
    return (
        f"Edited: {named('edited')}. Reviewed: {named('reviewed')}."
        + f" Reviewed on other pixels: {lapsed}." * (lapsed != name_planes([]))
    )


def _save_state(analysis: Analysis) -> str:
    if (file := analysis.file) is None:
        return "Not saved yet."
    if not file.intact():
        return f"Not saved: {file.path.name} has been replaced or moved."
    return f"{'Changed since it was saved' if analysis.unsaved else 'Saved'} as {file.path.name}."


def _keys(shortcut: str) -> str:
    return QKeySequence(shortcut).toString(QKeySequence.SequenceFormat.NativeText)
