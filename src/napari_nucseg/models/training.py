"""What comes of retraining a model, in any job."""

from dataclasses import dataclass

from .model import Model


@dataclass(frozen=True)
class Training[M: Model]:
    """A new model, with the scores of the old and the new one on labels that neither saw.

    Attributes
    ----------
    model
        The new model. `save_model` writes it.
    before, after
        From 0 to 1: F1 for nuclei, and Dice for the hippocampus (with the paper's method, the
        accuracy of its forest).
    held_out
        What the scores were measured on, in words.
    learned
        What was changed, and what was tried and shrunk or dropped, in words.
    unchanged
        Whether nothing helped, so that `model` is the one that training began with.
    effect
        In the widget, how many objects of the analysis it would change, in words.
    """

    model: M
    before: float
    after: float
    held_out: str
    learned: str = ""
    unchanged: bool = False
    effect: str = ""


def verdict(training: Training[Model]) -> str:
    """The scores in words, with advice."""
    scores = score_line(training, f": {training.held_out}")
    if training.learned:
        return " ".join(filter(None, [training.effect, scores, training.learned]))
    advice = " That is no gain: stay with the old model, or train on more planes."
    return (scores + advice * (training.after <= training.before)).lstrip()


def score_line(training: Training[Model], ending: str = "") -> str:
    """Nothing if both scores are 0, as they must be where the user has only deleted."""
    scores = f"Score {training.before:.3f} before, {training.after:.3f} after{ending}."
    return scores if training.before or training.after else ""
