"""Train the U-Net that gives the layer likelihood.

    python -m tools.train_hippocampus_network                # the shipped network
    python -m tools.train_hippocampus_network --fold 0 1 2   # for cross-validation

It first learns from atlas renderings alone, a stage that the folds share, and then from
renderings and crops together.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from . import hippocampus_data as data
from .hippocampus_patches import IGNORED, SHAPE, Patches

BATCH = 6
WIDTHS = (16, 32, 48, 64)


def _convolution(inputs: int, outputs: int, size: int = 3, **options: int) -> nn.Module:
    padding = options.get("dilation", 1) * ((size - 1) // 2)
    layer = nn.Conv2d(inputs, outputs, size, padding=padding, bias=False, **options)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Works at half the input's resolution and below; the last layer restores the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(
                _convolution(inputs, width, 4 if inputs == 2 else 3, stride=2),
                _convolution(width, width),
            )
            for inputs, width in zip((2, *WIDTHS), WIDTHS, strict=False)
        )
        self.context = _convolution(WIDTHS[-1], WIDTHS[-1], dilation=2)
        steps = list(zip(WIDTHS[:0:-1], WIDTHS[-2::-1], strict=True))
        self.narrow = nn.ModuleList(nn.Conv2d(wide, width, 1) for wide, width in steps)
        self.up = nn.ModuleList(_convolution(width, width) for _, width in steps)
        self.last = nn.Sequential(nn.Conv2d(WIDTHS[0], 12, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for down in self.down:
            skips.append(x := down(x))
        x = skips.pop() + self.context(x)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            x = up(functional.interpolate(narrow(x), scale_factor=2.0) + skips.pop())
        return self.last(x)


def loss_of(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, plus soft Dice because the layers are a twentieth of the pixels."""
    truth = torch.stack([labels == label for label in range(3)], dim=1).float()
    known = (labels != IGNORED).unsqueeze(1)
    log_shares = logits.log_softmax(dim=1)
    shares = log_shares[:, 1:].exp() * known
    overlap = (shares * truth[:, 1:]).sum((0, 2, 3))
    dice = (2 * overlap + 1) / ((shares + truth[:, 1:]).sum((0, 2, 3)) + 1)
    return -(log_shares * truth).sum() / known.sum() + 0.5 * (1 - dice.mean())


def train(network: UNet, patches: Patches, steps: int, real_share: float) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, steps, pct_start=0.1)
    network.train()
    losses = []
    for step in range(1, steps + 1):
        images, labels = zip(*(patches.draw(real_share) for _ in range(BATCH)), strict=True)
        batch = torch.from_numpy(np.stack(images)).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(batch)
        loss = loss_of(logits.float().contiguous(), torch.from_numpy(np.stack(labels)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % 200 == 0:
            print(f"{step}: {np.mean(losses[-200:]):.3f}, {time.process_time():.0f} s", flush=True)


def to_onnx(network: UNet) -> bytes:
    file = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 2, *SHAPE),),
        file,
        input_names=["contrast"],
        dynamic_axes={"contrast": {2: "height", 3: "width"}},
        dynamo=False,
    )
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fold", type=int, nargs="*", default=[None], choices=range(data.FOLDS))
    parser.add_argument("--atlas-steps", type=int, default=5000)
    parser.add_argument("--steps", type=int, default=4000)
    options = parser.parse_args()
    torch.manual_seed(0)
    network = UNet().to(memory_format=torch.channels_last)
    first_stage = data.BUILD / "atlas-network.pt"
    if not first_stage.exists():
        data.BUILD.mkdir(parents=True, exist_ok=True)
        train(network, Patches(None, seed=0), options.atlas_steps, real_share=0)
        torch.save(network.state_dict(), first_stage)
    for fold in options.fold:
        network.load_state_dict(torch.load(first_stage, weights_only=True))
        train(network, Patches(fold, seed=1), options.steps, real_share=0.55)
        path: Path = data.output("network.onnx", fold)
        path.write_bytes(to_onnx(network))
        print(f"wrote {path}")


if __name__ == "__main__":
    main()
