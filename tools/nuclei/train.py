"""Rebuild a nuclei network. Needs the `tools` extra.

    python -m tools.nuclei.train tissue scout teacher reflectance general

`reflectance` learns from the maps of `teacher`, which is twice as slow, so build that first.
Training resumes from the checkpoints in `build/nuclei`; delete them to start afresh. Each network's
float weights are kept in `tools/nuclei/weights`. With `--onward`, training goes on from those, by
running the network's last stage once more.
"""

import argparse
import dataclasses
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import nn

from napari_nucseg.nuclei.settings import WORKING_DIAMETER

from .. import fitting
from ..network import LeanNetwork, Network, to_onnx
from .completion import complete
from .data import HELD_OUT_MODEL, LEFT_OUT, ROOT, UNSEEN_MODEL, WEIGHTS, rcm_frames
from .library import Library
from .outlines import Outlines
from .pupil import Pupil
from .saving import save_own
from .scouting import Scouting
from .tissue import Tissue

CHECKPOINTS = ROOT / "build" / "nuclei"
FLOAT_WEIGHTS = Path(__file__).parent / "weights"
CALIBRATION_EXAMPLES = 200

# How often each group of `Library` is drawn from.
GENERAL = {
    "dsb_fluo": 15,
    "kromp": 8,
    "coelho_u2os": 3,
    "dsb_dark": 10,
    "monuseg": 21,
    "gbm40": 7,
    "ihc_tma": 9,
    "packed": 10,
    "colonies": 1.5,
    "rcm": 4,
    "embryos": 1.5,
    "drawn": 1.5,
    "empty": 2,
    "cornea": 0.5,
    "simulated": 0.5,
}
REFLECTANCE = {
    "rcm": 52,
    "enlarged": 17,
    "dsb_fluo": 5,
    "cornea": 2,
    "simulated": 5,
    "colonies": 2,
    "drawn": 9,
    "empty": 8,
}
SCOUT = {
    "dsb_fluo": 16,
    "kromp": 12,
    "coelho_u2os": 6,
    "dsb_dark": 9,
    "monuseg": 10,
    "gbm40": 4,
    "ihc_tma": 6,
    "packed": 7,
    "colonies": 1.5,
    "rcm": 14,
    "embryos": 2,
    "drawn": 4,
    "empty": 3,
    "cornea": 1.5,
    "simulated": 3,
    "clutter": 7,
    "brains": 5,
    "smears": 8,
}
TISSUE = {
    "rcm": 45,
    "cornea": 3,
    "simulated_tissue": 8,
    "monuseg": 17,
    "gbm40": 4,
    "ihc_tma": 11,
    "smears": 12,
    "dsb_fluo": 80,
    "coelho_u2os": 20,
}


class Task(Protocol):
    def example(self, library: Library) -> tuple[np.ndarray, np.ndarray]:
        """An input and what the network should give for it, both CYX."""

    def loss(self, logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor: ...


@dataclasses.dataclass(frozen=True)
class Stage(fitting.Stage):
    shares: Mapping[str, float]
    extra: Collection[str] = ()
    teacher: Path | None = None
    """A model whose maps are learned in place of the labels."""

    def examples(self, task: Task, rng: np.random.Generator) -> fitting.Draw:
        task = Pupil.of(self.teacher) if self.teacher else task
        return partial(task.example, Library(self.shares, rng, self.extra))


@dataclasses.dataclass(frozen=True)
class Recipe:
    network: nn.Module
    task: Task
    stages: list[tuple[Stage, Path | None]]
    """Each goes on from the one before, and may end in a file."""


def recipes() -> dict[str, Recipe]:
    without = {name: share for name, share in GENERAL.items() if name not in LEFT_OUT}
    confocal = Outlines(channels=1, diameter=WORKING_DIAMETER)
    teachers = CHECKPOINTS / "teacher-held_out.npz", CHECKPOINTS / "teacher-shipped.npz"
    return {
        "tissue": Recipe(
            Network(2, 1, (16, 16, 32), fine=True),
            Tissue(),
            [(Stage("shipped", 17_000, (1, 0), TISSUE), WEIGHTS / "tissue.onnx")],
        ),
        "scout": Recipe(
            Network(4, 4, (16, 32, 64), fine=False),
            Scouting(),
            [(Stage("shipped", 30_000, (1, 0), SCOUT, batch=24), WEIGHTS / "scout.onnx")],
        ),
        "teacher": Recipe(
            Network(1, 2, (16, 32, 64), fine=True),
            confocal,
            [
                (Stage("held_out", 32_000, (1, 0), REFLECTANCE), teachers[0]),
                (Stage("shipped", 20_000, (0.5, 0), REFLECTANCE, ["test"]), teachers[1]),
            ],
        ),
        "reflectance": Recipe(
            LeanNetwork(1, 2),
            confocal,
            [
                (Stage("first", 13_000, (1, 0), REFLECTANCE, [], teachers[0]), None),
                (Stage("held_out", 3000, (0.35, 0), REFLECTANCE, [], teachers[0]), HELD_OUT_MODEL),
                (
                    Stage("shipped", 3000, (0.4, 0), REFLECTANCE, ["test"], teachers[1]),
                    WEIGHTS / "reflectance.npz",
                ),
            ],
        ),
        "general": Recipe(
            Network(4, 2, (32, 64, 96), fine=True),
            Outlines(channels=4, diameter=14),
            [
                (Stage("unseen", 6000, (1, 1), without), UNSEEN_MODEL),
                (Stage("validated", 24_000, (1, 0.35), GENERAL), None),
                (Stage("settled", 14_000, (0.35, 0), GENERAL, ["validation"]), None),
                (
                    Stage(
                        "shipped", 4000, (0.12, 0), GENERAL | {"fly_embryos": 10}, ["validation"]
                    ),
                    WEIGHTS / "general.npz",
                ),
            ],
        ),
    }


def export(network: nn.Module, task: Task, stage: Stage, path: Path) -> None:
    library = Library(stage.shares, np.random.default_rng(1), stage.extra)
    onnx = to_onnx(network, (task.example(library)[0] for _ in range(CALIBRATION_EXAMPLES)))
    if isinstance(task, Outlines):
        splits = ["train", *stage.extra] if task.channels == 1 else []
        frames = [frame for split in splits for frame in rcm_frames(split)]
        save_own(complete(onnx, task, library, frames), path)
    else:
        path.write_bytes(onnx)
    print(f"Wrote {path}")


def build(name: str, recipe: Recipe, onward: bool) -> None:
    floats, stages = FLOAT_WEIGHTS / f"{name}.npz", recipe.stages
    if onward:
        weights = {key: torch.from_numpy(array) for key, array in np.load(floats).items()}
        recipe.network.load_state_dict(weights)
        stages = [(dataclasses.replace(stages[-1][0], name="onward"), stages[-1][1])]
    for stage, path in stages:
        trained = fitting.fit(
            recipe.network,
            partial(stage.examples, recipe.task),
            lambda logits, truth: recipe.task.loss(logits.float(), truth),
            stage,
            CHECKPOINTS / f"{name}-{stage.name}.pt",
        )
        if path:
            export(trained, recipe.task, stage, path)
    np.savez_compressed(
        floats, **{key: value.numpy() for key, value in trained.state_dict().items()}
    )


def main() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    known = recipes()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+", choices=known)
    parser.add_argument("--onward", action="store_true")
    arguments = parser.parse_args()
    CHECKPOINTS.mkdir(parents=True, exist_ok=True)
    for name in arguments.networks:
        build(name, known[name], arguments.onward)


if __name__ == "__main__":
    main()
