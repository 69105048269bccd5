"""The review's part of the Correct widget."""

from functools import partial

from magicgui.widgets import Container

from ...live.napari_private import main_window
from ...widgets.forms import button, note, row
from ..readout import Readout
from .gallery import Gallery
from .guide import (
    BIGGER_KEY,
    NO_KEY,
    SKIP_KEY,
    START_KEY,
    TIGHTER_KEY,
    YES_KEY,
    Guide,
    wording,
)

NOT_BEGUN = "It leads you to the likeliest errors first."


class GuideControls(Container):
    """See `ReviewControls`."""

    def __init__(self, guide: Guide) -> None:
        self.guide = guide
        self.gallery: Gallery | None = None
        self.start_button = button("", guide.toggle, "Go through the doubtful nuclei one by one.")
        self.gallery_button = button(
            "Gallery…", self.open_gallery, "Judge a few dozen at a glance."
        )
        self.yes_button = button("", partial(guide.answer, True))
        self.no_button = button("", partial(guide.answer, False))
        self.skip_button = button(f"Skip ({SKIP_KEY})", guide.skip, "Ask again after the others.")
        resize = "Change the outline before you keep it."
        self.bigger_button = button(f"Bigger ({BIGGER_KEY})", partial(guide.resize, 1), resize)
        self.tighter_button = button(f"Tighter ({TIGHTER_KEY})", partial(guide.resize, -1), resize)
        self.outlook, self.readout = note(lines=1), Readout(steady=True)
        self._answers = row(self.yes_button, self.no_button, self.skip_button)
        self._sizes = row(self.bigger_button, self.tighter_button)
        parts = row(self.start_button, self.gallery_button), self._answers, self._sizes
        super().__init__(widgets=[*parts, self.outlook, self.readout], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)

    @property
    def answers(self) -> int:
        return self.guide.answers

    def refresh(self) -> None:
        guide, question = self.guide, self.guide.question
        _, yes, no = wording(question)
        self.start_button.text = f"{'End' if question else 'Start'} the review ({START_KEY})"
        self.yes_button.text = f"{yes if guide.waiting or not question else 'Next'} ({YES_KEY})"
        self.no_button.text = f"{no} ({NO_KEY})"
        self._answers.enabled = question is not None
        self._sizes.enabled = bool(guide.waiting and question and question.kind == "nucleus")
        self.outlook.value = guide.outlook or NOT_BEGUN
        self.readout.show_plane(guide.live)
        if self.gallery:
            self.gallery.refresh()

    def open_gallery(self) -> None:
        self.guide.prepared()
        self.gallery = self.gallery or Gallery(self.guide, main_window(self.guide.live.viewer))
        self.gallery.open_page()

    def leave(self) -> None:
        """Not at once: Qt is busy with its docks. The next review goes on where this one ends."""
        self.guide.live.soon(self.guide.stop)

    def close_down(self) -> None:
        self.readout.forget()
        gallery, self.gallery = self.gallery, None
        if gallery:
            gallery.close_down()
