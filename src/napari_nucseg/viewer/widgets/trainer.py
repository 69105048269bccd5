"""The part of the Correct widget that trains in the background, and offers the result."""

import warnings
from dataclasses import replace
from html import escape

from magicgui.widgets import Container

from ...errors import NucsegError
from ...files.models import save_model
from ...labels.analysis import Analysis
from ...labels.method import StorableMethod
from ...models.model import Model
from ...models.training import Training, score_line, verdict
from ...progress import Progress
from ..images import suggested_path
from ..live.slides import refuse_slide
from .forms import ask_save_path, button, note, row
from .panel import TaskBar

ROUND = 30
"""The answers after which training starts by itself."""
IN_USE = "The new model is in use. Undo takes it back."
NO_GAIN = "No change to the model helped, so it stays as it is. Your corrections stand."

# Training stops these fits early on purpose, and silences them. But another thread's
# `catch_warnings` can undo that meanwhile, and napari would show the warning to the user.
warnings.filterwarnings("ignore", "Stochastic Optimizer|lbfgs failed", module="sklearn")


class Trainer(Container):
    def __init__(self, tasks: TaskBar) -> None:
        self.tasks = tasks
        self.training: Training[Model] | None = None
        self._analysis: Analysis[StorableMethod] | None = None
        self._trained_from: StorableMethod | None = None
        self._answers = 0
        """Their number when training last started."""
        self.train_button = button(
            "Train from my corrections", self.train, "Adapt the model to what you have corrected."
        )
        self.result = note()
        self.keep_button = button("Use it", self.keep_model, "For this analysis.")
        self.save_button = button("Save model…", self.save_model, "To use on other images.")
        self.drop_button = button("Drop", lambda: self._show(None))
        self._choice = row(self.keep_button, self.save_button, self.drop_button)
        super().__init__(
            widgets=[self.train_button, tasks, self.result, self._choice], labels=False
        )
        self.margins = (0, 0, 0, 0)

    def bind(self, analysis: Analysis[StorableMethod] | None, answers: int) -> None:
        self.tasks.cancel()
        self._analysis, self._answers = analysis, answers
        self._show(None)

    def follow(self, answers: int) -> None:
        """Drop what was learned under other settings, and train once a round is answered."""
        if self._analysis and self._trained_from not in (None, self._analysis.method):
            self._trained_from = None
            self.tasks.cancel()
            self._show(None)
        if answers >= self._answers + ROUND and self.tasks.task is None:
            self._answers = answers
            self.train(asked=False)

    def train(self, asked: bool = True) -> None:
        """Unless the user `asked`, having too little to learn from is no cause for a warning."""
        assert self._analysis
        store = self._analysis.store.snapshot()
        refuse_slide(store, "Training")
        if asked and not store.corrections:
            raise NucsegError("Correct something, or mark a plane as reviewed first.")

        def work(progress: Progress) -> Training[Model] | None:
            try:
                return store.method.train(store, progress)
            except NucsegError:
                if asked:
                    raise
                return None

        if self.training and self.training.unchanged:
            self._show(None)
        self._trained_from = store.method
        self.tasks.run("Learning from your corrections…", work, self._show)

    def keep_model(self) -> None:
        assert self.training and self._analysis
        analysis = self._analysis
        self.tasks.cancel()
        self._trained_from = method = analysis.method.with_model(self.training.model)
        analysis.adopt(replace(analysis.state, method=method))
        self.keep_button.enabled = self.drop_button.enabled = False
        self.result.value = IN_USE

    def save_model(self) -> None:
        assert self._analysis
        # Another round may end while the dialog is open.
        training, name = self.training, f"{suggested_path(self._analysis.method.image)} model"
        if training and (path := ask_save_path("Save the model", name, ".npz")):
            save_model(training.model, path)

    def _show(self, training: Training[Model] | None) -> None:
        self.training, self.result.visible = training, training is not None
        self._choice.visible = training is not None and not training.unchanged
        self.keep_button.enabled = self.drop_button.enabled = True
        self.result.value = _in_short(training) if training else ""
        self.result.tooltip = f"<p>{escape(verdict(training))}</p>" if training else ""


def _in_short(training: Training[Model]) -> str:
    """The tooltip has what was learned, and from what."""
    if training.unchanged:
        return NO_GAIN
    warning = "That is no gain." * (not training.learned and training.after <= training.before)
    parts = "A new model is ready.", training.effect, score_line(training), warning
    return " ".join(filter(None, parts))
