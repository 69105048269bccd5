"""The training loop of all the networks, which resumes from its checkpoints. Needs torch."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

RATE = 3e-3
POOL = 1500
"""Examples are shuffled through a pool of this many, and each is used about three times."""
QUICK_BFLOAT = torch.cpu.get_capabilities().get("avx512_bf16", False)


Draw = Callable[[], tuple[np.ndarray, ...]]
"""Gives an input and what the network should make of it, all CYX."""


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    rates: tuple[float, float]
    """The learning rate at its start and end, as shares of `RATE`."""
    batch: int = dataclasses.field(default=12, kw_only=True)


def fit(
    network: nn.Module,
    examples: Callable[[np.random.Generator], Draw],
    loss_of: Callable[..., torch.Tensor],
    stage: Stage,
    checkpoint: Path,
) -> nn.Module:
    """Train in place, and return the running mean of the last weights, which does better.

    `loss_of` takes the network's `logits`, and the arrays of the examples after the first.
    """

    def batches(rng: np.random.Generator) -> Iterator[tuple[torch.Tensor, ...]]:
        return _batches(examples(rng), stage.batch, rng)

    return fit_batches(network, batches, loss_of, stage, checkpoint)


def fit_batches(
    network: nn.Module,
    batches_of: Callable[[np.random.Generator], Iterator[tuple[torch.Tensor, ...]]],
    loss_of: Callable[..., torch.Tensor],
    stage: Stage,
    checkpoint: Path,
) -> nn.Module:
    """As `fit`, for examples that are not simply mirrored and stacked."""
    network.to(memory_format=torch.channels_last).train()
    mean = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    # Muon takes matrices, so it is given views of the kernels.
    heads = {id(p) for name, p in network.named_parameters() if name.startswith("head")}
    kernels = [p for p in network.parameters() if p.ndim == 4 and id(p) not in heads]
    matrices = [nn.Parameter(_matrix(kernel.data)) for kernel in kernels]
    rest = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]
    optimizers = [
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, weight_decay=0),
    ]
    parts, done = [network, mean, *optimizers], 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    rng = np.random.default_rng([done, stage.steps])
    batches, total = batches_of(rng), 0.0
    for step, (inputs, *truth) in zip(range(done + 1, stage.steps + 1), batches, strict=False):
        with torch.autocast("cpu", torch.bfloat16, enabled=QUICK_BFLOAT):
            logits = network.logits(inputs)
        loss = loss_of(logits, *truth)
        network.zero_grad()
        loss.backward()
        for matrix, kernel in zip(matrices, kernels, strict=True):
            matrix.grad = _matrix(kernel.grad)
        rate = RATE * np.interp(step, (0, stage.steps), stage.rates) * min(step / 100, 1)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = float(rate)
            optimizer.step()
        total += loss.item()
        if step % 4 == 0:
            mean.update_parameters(network)
        if step % 500 == 0:
            print(f"{checkpoint.stem}: step {step} of {stage.steps}, loss {total / 500:.4f}")
            total, partial = 0.0, checkpoint.with_suffix(".partial")
            torch.save([step, *(part.state_dict() for part in parts)], partial)
            partial.replace(checkpoint)
    return mean.module


def _matrix(kernel: torch.Tensor) -> torch.Tensor:
    return kernel.permute(0, 2, 3, 1).reshape(len(kernel), -1)


def _batches(
    draw: Draw, batch: int, rng: np.random.Generator
) -> Iterator[tuple[torch.Tensor, ...]]:
    pool = [draw() for _ in range(POOL // 5)]
    while True:
        pool = pool[-POOL:] + [draw() for _ in range(batch // 3)]
        chosen = [pool[i] for i in rng.integers(len(pool), size=batch)]
        mirrored, turned = [axis for axis in (2, 3) if rng.random() < 0.5], rng.random() < 0.5
        yield tuple(
            torch.from_numpy(np.stack(part)).flip(mirrored).transpose(2, 2 + turned)
            for part in zip(*chosen, strict=True)
        )
