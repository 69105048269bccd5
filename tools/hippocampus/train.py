"""Rebuild the hippocampus's networks. Needs the `tools` extra.

    python -m tools.hippocampus.train

It writes those of two folds, which the benchmarks score, and then the shipped ones. Training
resumes from the checkpoints in `build/hippocampus`; delete them to start afresh. With `--onward`,
the shipped networks go on from their float weights in `tools/hippocampus/weights`.
"""

import argparse
import copy
from functools import partial
from pathlib import Path
from types import ModuleType

import cv2
import numpy as np
import torch
from torch import nn

from ..fitting import Stage, fit
from ..network import to_onnx
from . import finding, outlining
from .models import BUILD, FOLD_WEIGHTS, WEIGHTS, model_of_fold
from .photographs import Album
from .sections import FOLDS, real_sections
from .self_labels import self_labelled

FLOAT_WEIGHTS = Path(__file__).parent / "weights"
CALIBRATION_EXAMPLES = 60


def trained(
    network: nn.Module, task: ModuleType, album: Album | None, stage: Stage, path: Path | None
) -> nn.Module:
    """A copy of the network after one more stage. It is exported if there is a `path`."""
    checkpoint = BUILD / f"{task.NAME}-{stage.name}.pt"
    examples = lambda random: partial(task.example, album, random)  # noqa: E731
    network = fit(copy.deepcopy(network), examples, task.loss, stage, checkpoint)
    if path:
        draw = examples(np.random.default_rng(1))
        path.write_bytes(to_onnx(network, (draw()[0] for _ in range(CALIBRATION_EXAMPLES))))
    return network


def train_folds() -> dict[ModuleType, nn.Module]:
    """The networks of the last fold are returned."""
    rendered = trained(finding.Finder(), finding, None, Stage("rendered", 3500, (1, 0.8)), None)
    starts = {finding: (rendered, 6500, 0.8), outlining: (outlining.outliner(), 3000, 1.0)}
    networks = {}
    for fold in FOLDS:
        album = Album(left_out=fold)
        for task, (start, steps, rate) in starts.items():
            path = FOLD_WEIGHTS / f"{task.NAME}_{fold}.onnx"
            networks[task] = trained(start, task, album, Stage(fold, steps, (rate, 0)), path)
    return networks


def whole_album() -> Album:
    """With labels for the unlabelled sections, each from the fold that knows its source."""
    labels = {}
    for section in real_sections():
        if section.plane and section.layers() is None:
            (other,) = set(FOLDS) - {section.fold}
            if (layers := self_labelled(section, model_of_fold(other))) is not None:
                labels[section.name] = layers
    return Album(None, labels)


def main() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--onward", action="store_true")
    onward = parser.parse_args().onward
    BUILD.mkdir(parents=True, exist_ok=True)
    if onward:
        networks = {finding: finding.Finder(), outlining: outlining.outliner()}
        for task, network in networks.items():
            floats = np.load(FLOAT_WEIGHTS / f"{task.NAME}.npz")
            network.load_state_dict({key: torch.from_numpy(one) for key, one in floats.items()})
    else:
        networks = train_folds()
    album = whole_album()
    for task, steps in ((finding, 17_000), (outlining, 7000)):
        stage = Stage("onward" if onward else "shipped", steps, (0.8, 0))
        network = trained(networks[task], task, album, stage, WEIGHTS / f"{task.NAME}.onnx")
        floats = {key: value.numpy() for key, value in network.half().state_dict().items()}
        np.savez_compressed(FLOAT_WEIGHTS / f"{task.NAME}.npz", **floats)


if __name__ == "__main__":
    main()
