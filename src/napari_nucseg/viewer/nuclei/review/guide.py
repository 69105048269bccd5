"""Leads the view from one question to the next. It belongs to the layer, and needs no widget."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from napari.components.overlays import TextOverlay
from napari.utils.events import Event
from napari.utils.notifications import show_info
from qtpy.QtCore import QTimer
from scipy import ndimage

from ....errors import NucsegError
from ....nuclei.method import NucleiMethod
from ....nuclei.review.outline import RESIZE_STEP, Outline
from ....nuclei.review.questions import Question
from ....nuclei.review.queue import Review, stack_questions
from ...live.analysis_layer import AnalysisLayer
from ...live.live_layer import go_to_plane
from ...live.slides import refuse_slide
from ...widgets.tasks import wait
from ..display import HIDE_KEY, Display
from .marks import Marks

START_KEY, YES_KEY, NO_KEY, SKIP_KEY, BIGGER_KEY, TIGHTER_KEY = "Q", "Y", "X", "W", "B", "T"
BANNER = "nucseg_review"
"""The name of the canvas overlay that shows the question."""
NUCLEI_IN_VIEW = 9
"""Across the shorter side of the canvas, when a review starts."""
MOST_PRESSES = 6
ALL_DONE = "No questions are left."


def wording(question: Question | None) -> tuple[str, str, str]:
    """The question, and the words for yes and for no."""
    if question is None or question.kind == "nucleus":
        return "Is this a nucleus?", "Keep", "Drop"
    return "Two nuclei, or one?", "Two", "One"


class Guide:
    def __init__(self, live: AnalysisLayer[NucleiMethod], display: Display) -> None:
        self.live, self._display = live, display
        self.review: Review | None = None
        """Kept between reviews, for as long as the method is the same."""
        self.question: Question | None = None
        """None unless a review is running."""
        self.answers = 0
        self._presses = 0
        """Of the key for bigger, less those for tighter."""
        self._marks: Marks | None = None
        self._view_before: tuple[tuple[float, ...], float] | None = None
        self._answering = False
        self._passed: list[Question] = []
        """Those that were answered, in turn, for undo to lead back to."""
        self._banner = TextOverlay(
            visible=True, color="yellow", box=True, box_color="black", position="top_left"
        )
        self._keys: dict[str, Callable[[], None]] = {
            YES_KEY: partial(self.answer, True),
            NO_KEY: partial(self.answer, False),
            SKIP_KEY: self.skip,
            BIGGER_KEY: partial(self.resize, 1),
            TIGHTER_KEY: partial(self.resize, -1),
        }
        live.bind_key(START_KEY, self.toggle)
        live.listen(live.store.corrected, self._on_corrected)
        live.listen(live.store.reconfigured, self._forget)
        live.listen(live.viewer.scene.camera.events.zoom, self._on_zoom)
        live.listen(live.viewer.layers.events.removed, self._on_removed)
        live.removed.connect(self._forget)

    @property
    def waiting(self) -> bool:
        """Whether a question is in view that the user has not settled with a tool."""
        return bool(self.review and self.question and self.review.is_open(self.question))

    @property
    def outlook(self) -> str:
        """How much is left to find, in words."""
        if self.review is None:
            return ""
        if not self.review.upcoming(1):
            return ALL_DONE
        left, ahead = self.review.errors_left(), self.review.errors_left(10)
        if left < 0.5:
            return "Probably no errors left."
        return f"About {left:.0f} error{'s' * (round(left) > 1)} left, {ahead:.0f} in the next 10."

    def prepared(self) -> Review:
        """The review of the present method, for which every plane may have to be segmented."""
        refuse_slide(self.live.store, "The review")
        if self.review is None:
            store = self.live.store.snapshot()
            questions = wait(partial(stack_questions, store), "Looking for doubtful nuclei…")
            if store.method is not self.live.store.method or self.live.array.link is not self.live:
                raise NucsegError("The nuclei changed meanwhile. Start the review again.")
            self.review = Review(self.live.store, questions)
            self.live.changed.emit()
        return self.review

    def toggle(self) -> None:
        if self.question:
            self.stop()
        else:
            self.start()

    def start(self, question: Question | None = None) -> None:
        """At this question, or else at the most doubtful."""
        if (question := question or next(iter(self.prepared().upcoming(1)), None)) is None:
            raise NucsegError(ALL_DONE)
        if self.question is None:
            viewer, layer = self.live.viewer, self.live.layer
            viewer.dims.ndisplay, viewer.dims.order = 2, tuple(range(viewer.dims.ndim))
            camera, layer.visible = viewer.scene.camera, True
            self._view_before = camera.center, camera.zoom
            self._display.fade(True)
            self._marks = Marks(self.live)
            size = self.live.store.method.complete_settings.nucleus_pixels * abs(layer.scale[-1])
            camera.zoom = min(viewer.canvas.size) / (NUCLEI_IN_VIEW * size)
            viewer.canvas.overlays[BANNER] = self._banner
            for key, action in self._keys.items():
                self.live.bind_key(key, action)
        self._go_to(question)

    def stop(self) -> None:
        marks, self._marks, self.question = self._marks, None, None
        if marks is None:
            return
        viewer = self.live.viewer
        for key in self._keys:
            self.live.bind_key(key, None)
        if viewer.canvas.overlays.get(BANNER) is self._banner:
            del viewer.canvas.overlays[BANNER]
        if self.live.array.link is self.live:
            marks.remove()
        else:
            # Not at once: napari may be working through a list of layers to remove.
            # Qt would hold the bound method weakly.
            QTimer.singleShot(0, lambda: marks.remove())
        if self._view_before:
            viewer.scene.camera.center, viewer.scene.camera.zoom = self._view_before
        self._display.fade(False)
        self.live.changed.emit()

    def answer(self, yes: bool) -> None:
        if (question := self.question) is None:
            return
        if not self.waiting:
            self.answers += 1
            self._passed.append(question)
            self._go_on()
        elif self._in_sight(question):
            self.give([(question, self._asked(question) if yes else question.no)])
        else:
            self._go_to(question)

    def give(self, answers: Sequence[tuple[Question, Sequence[Outline]]]) -> None:
        """Record answers as one step. A running review goes on to the next open question."""
        self.live.array.await_planes({z for q, _ in answers for o in q.yes for z in o.runs})
        self._answering = True
        try:
            self.prepared().answer(answers)
        finally:
            self._answering = False
        self.answers += len(answers)
        self._passed += [question for question, _ in answers]
        if self.question:
            self._go_on()
        else:
            self.live.changed.emit()

    def skip(self) -> None:
        if self.review and self.question:
            self.review.skip(self.question)
            self._go_on()

    def resize(self, presses: int) -> None:
        if self.waiting and self.question and self.question.kind == "nucleus":
            self._presses = int(np.clip(self._presses + presses, -MOST_PRESSES, MOST_PRESSES))
            self._show()

    def _asked(self, question: Question) -> Sequence[Outline]:
        if not self._presses:
            return question.yes
        return [outline.resized(RESIZE_STEP**self._presses) for outline in question.yes]

    def _go_on(self) -> None:
        if upcoming := self.prepared().upcoming(1):
            self._go_to(upcoming[0])
        else:
            self.stop()
            show_info(ALL_DONE)

    def _go_to(self, question: Question) -> None:
        if question is not self.question:
            self.question, self._presses = question, 0
        go_to_plane(self.live.viewer, self.live.layer, question.plane)
        self.live.viewer.scene.camera.center = self._place(question)
        self._show()

    def _place(self, question: Question) -> tuple[float, ...]:
        layer = self.live.layer
        return tuple(layer.data_to_world((question.plane, *question.centre)[-layer.ndim :])[-2:])

    def _in_sight(self, question: Question) -> bool:
        """No answer is taken about what the user has scrolled away from."""
        viewer, camera = self.live.viewer, self.live.viewer.scene.camera
        off = np.abs(np.subtract(self._place(question), camera.center[-2:])) * camera.zoom
        on_plane = any(self.live.z in outline.runs for outline in question.yes)
        return self.live.shows_planes and on_plane and bool((2 * off < viewer.canvas.size).all())

    def _show(self) -> None:
        if not (self._marks and (question := self.question)):
            return
        waiting, (text, yes, no) = self.waiting, wording(question)
        neighbours = self._neighbours(question, but=question.shown if waiting else ())
        self._marks.draw(self._asked(question) if waiting else (), neighbours)
        keys = f"{YES_KEY} {yes.lower()}    {NO_KEY} {no.lower()}    {SKIP_KEY} skip"
        first = f"{text}    {keys}" if waiting else f"Corrected by hand.    {YES_KEY} next"
        # Not the numbers: napari lays out every overlay again when a text changes.
        self._banner.text = f"{first}\nHold {HIDE_KEY} to hide outlines    {START_KEY} ends"
        self.live.changed.emit()

    def _neighbours(self, question: Question, but: Iterable[Outline]) -> list[Outline]:
        store, z = self.live.store, question.plane
        reach = int(NUCLEI_IN_VIEW * store.method.complete_settings.nucleus_pixels)
        corner = np.maximum(np.subtract(question.centre, reach), 0)
        window = tuple(slice(a, b + reach) for a, b in zip(corner, question.centre, strict=True))
        self.live.array.await_planes([z])
        plane = store.labels(z)
        labels, own = plane[window], [plane[outline.centre(z)] for outline in but]
        found = ndimage.value_indices(labels, ignore_value=0)
        return [
            Outline.of({z: (rows + corner[0], columns + corner[1])}, store.shape[-2:])
            for label, (rows, columns) in found.items()
            if label not in own
        ]

    def _on_corrected(self) -> None:
        if self.review and self.review.outdated:
            self._forget()
        elif self.question and not self._answering:
            self.live.soon(self._follow_corrections)

    def _follow_corrections(self) -> None:
        """Undo opens a question again. A tool closes one, but there may be more to do there."""
        if self.review and self.question:
            reopened = None
            while self._passed and self.review.is_open(self._passed[-1]):
                reopened = self._passed.pop()
            if reopened:
                self._go_to(reopened)
            else:
                self._show()

    def _on_zoom(self) -> None:
        if self._marks:
            self._marks.keep_thin()

    def _on_removed(self, event: Event) -> None:
        if self._marks and event.value is self._marks.layer:
            self.live.soon(self.stop)

    def _forget(self) -> None:
        had, self.review, self._passed = self.review, None, []
        if self.question:
            self.stop()
        elif had:
            self.live.changed.emit()
