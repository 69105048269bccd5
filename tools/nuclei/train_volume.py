"""Rebuild the 3-D network, in about an hour of a core. Needs the `tools` extra.

    python -m tools.nuclei.train_volume

Training resumes from the checkpoints in `build/nuclei`; delete them to start afresh.
"""

import functools
from collections.abc import Iterator

import numba
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from napari_nucseg.measure.scores import overlaps
from napari_nucseg.nuclei.steps.ann import ObjectFilter
from napari_nucseg.nuclei.volume.maps import INPUT_UNIT, WAY_UNIT, volume_maps
from napari_nucseg.nuclei.volume.middles import find_candidates, plane_between
from napari_nucseg.nuclei.volume.model import CHANNELS, VolumeModel

from ..fitting import Stage, fit_batches
from ..network import to_onnx
from ..repacking import repacked_volume
from .data import WEIGHTS
from .train import CHECKPOINTS
from .volume_examples import Example, crowded, embryo, embryos, lone_nuclei, simulated

STAGES = (
    Stage("first", 2500, (1, 0.5), batch=4),
    Stage("second", 2000, (0.6, 0.3), batch=4),
    Stage("third", 2500, (0.4, 0), batch=4),
    Stage("last", 2500, (0.4, 0), batch=4),
)
SIMULATED, EMBRYOS, CROWDED = 480, 120, 140
"""Examples that are made anew for each stage."""
EMBRYO_ODDS = 0.6
PATCH = (20, 32, 32)


class _Layer(nn.Module):
    """A convolution over levels too, if they are `apart`.

    It is exported as a 2-D one on three levels' channels, which onnxruntime runs several times as
    fast. In training, the batch is several patches, one after the other.
    """

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, stride: int = 1, apart: int = 0
    ) -> None:
        super().__init__()
        wide = inputs * (3 if apart else 1)
        self.convolution = nn.Conv2d(wide, outputs, size, stride, (size - 1) // 2, bias=False)
        self.norm, self.apart = nn.BatchNorm2d(outputs), apart

    def forward(self, levels: torch.Tensor) -> torch.Tensor:
        apart = self.apart
        if not apart:
            mixed = self.convolution(levels)
        elif self.training:
            patches = levels.unflatten(0, (-1, PATCH[0])).transpose(1, 2)
            kernel = self.convolution.weight.unflatten(1, (3, -1)).transpose(1, 2)
            mixed = functional.conv3d(patches, kernel, None, 1, (apart, 1, 1), (apart, 1, 1))
            mixed = mixed.transpose(1, 2).flatten(0, 1)
        else:
            padded = functional.pad(levels, (0, 0, 0, 0, 0, 0, apart, apart))
            mixed = self.convolution(
                torch.cat([padded[: -2 * apart], levels, padded[2 * apart :]], dim=1)
            )
        return functional.relu(self.norm(mixed))


class VolumeNetwork(nn.Module):
    """A U-Net that halves only across, and reaches ten levels up and down."""

    inputs = CHANNELS

    def __init__(self) -> None:
        super().__init__()
        self.first = _Layer(CHANNELS, 16, apart=1)
        self.down2 = nn.Sequential(_Layer(16, 32, 4, 2), _Layer(32, 32, apart=1))
        self.down4 = nn.Sequential(_Layer(32, 48, 2, 2), _Layer(48, 48, apart=2))
        self.wide = nn.Sequential(_Layer(48, 48, apart=3), _Layer(48, 48, apart=2))
        self.up2, self.mix2 = _Layer(48, 32, 1), _Layer(32, 32, apart=1)
        self.up, self.mix = _Layer(32, 16, 1), _Layer(16, 16)
        self.head = nn.Conv2d(16, 8, 3, padding=1)

    def logits(self, levels: torch.Tensor) -> torch.Tensor:
        """Inside, for a voxel's four pixels; middle; and the way to the middle in z, y and x."""
        full = self.first(levels)
        half = self.down2(full)
        quarter = self.down4(half)
        quarter = quarter + self.wide(quarter)
        half = self.mix2(half + functional.interpolate(self.up2(quarter), scale_factor=2.0))
        return self.head(self.mix(full + functional.interpolate(self.up(half), scale_factor=2.0)))

    def forward(self, levels: torch.Tensor) -> torch.Tensor:
        return self.logits(levels)


def loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """`truth` has the eight outputs, and a weight that gives small nuclei their due."""
    logits, weight = logits.float(), truth[:, 8:]
    # The embryos, in the second half of a batch, are outlined widely. Left at that, those that are
    # held out come out 8% too large.
    odds = torch.tensor([1, EMBRYO_ODDS]).repeat_interleave(len(truth) // 2)[:, None, None, None]
    inside = functional.binary_cross_entropy_with_logits(
        logits[:, :4], truth[:, :4], pos_weight=odds
    )
    middle = functional.binary_cross_entropy_with_logits(logits[:, 4:5], truth[:, 4:5], 1 + weight)
    ways = functional.smooth_l1_loss(logits[:, 5:], truth[:, 5:8], reduction="none", beta=0.1)
    return 2 * inside + 3 * middle + 2 * (ways * weight).mean()


@numba.njit(cache=True)
def _truth(labels: np.ndarray) -> np.ndarray:
    """What `loss` takes, ZCYX. A nucleus's middle is that of the part that is in sight."""
    sums = np.zeros((labels.max() + 1, 4, 4))
    for z, y, x in np.argwhere(labels):
        place = float(z), (y - 0.5) / 2, (x - 0.5) / 2, 1.0
        for i in range(4):
            for j in range(4):
                sums[labels[z, y, x], i, j] += place[i] * place[j]
    counts = np.maximum(sums[:, 3, 3], 1)
    middles, tightness = sums[:, 3, :3] / counts.reshape(-1, 1), np.empty((len(sums), 3, 3))
    for i in range(len(sums)):
        spread = sums[i, :3, :3] / counts[i] - np.outer(middles[i], middles[i])
        tightness[i] = np.linalg.inv(spread + 0.5 * np.eye(3))
    truth = np.zeros((len(labels), 9, labels.shape[1] // 2, labels.shape[2] // 2), np.float32)
    for z, y, x in np.argwhere(labels):
        label, voxel = labels[z, y, x], truth[z, :, y // 2, x // 2]
        way = middles[label, 0] - z, middles[label, 1] - y // 2, middles[label, 2] - x // 2
        voxel[2 * (y % 2) + x % 2] = 1
        distance = 0.0
        for i in range(3):
            voxel[5 + i] = way[i] / WAY_UNIT
            for j in range(3):
                distance += way[i] * tightness[label, i, j] * way[j]
        voxel[4] += np.exp(-(distance**2) / 6) / 4
        voxel[8] += min((700 / counts[label]) ** 0.5, 2) / 4
    return truth


def _patch(example: Example, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Input and truth of a random part, mirrored and turned."""
    depth, side = PATCH[:2]
    inputs, labels = example.inputs, example.labels
    if (more := [max(depth - len(inputs), 0), max(side - inputs.shape[-1], 0)]) != [0, 0]:
        inputs = np.pad(inputs, [(0, more[0]), (0, 0), (0, more[1]), (0, more[1])])
        labels = np.pad(labels, [(0, more[0]), (0, 2 * more[1]), (0, 2 * more[1])])
    z = rng.integers(len(inputs) - depth + 1)
    y, x = rng.integers(inputs.shape[-1] - side + 1, size=2)
    inputs = inputs[z : z + depth, :, y : y + side, x : x + side]
    labels = labels[z : z + depth, 2 * y : 2 * (y + side), 2 * x : 2 * (x + side)]
    rest = [4, 5, 6, 7]
    if rng.random() < 0.5:
        inputs, labels = inputs[::-1], labels[::-1]
    if rng.random() < 0.5:
        inputs, labels = inputs[:, [2, 3, 0, 1, *rest], ::-1], labels[:, ::-1]
    if rng.random() < 0.5:
        inputs, labels = inputs[:, [1, 0, 3, 2, *rest], :, ::-1], labels[:, :, ::-1]
    if rng.random() < 0.5:
        inputs, labels = inputs[:, [0, 2, 1, 3, *rest]].swapaxes(2, 3), labels.swapaxes(1, 2)
    inputs = inputs / np.float32(INPUT_UNIT)
    # In a large frame, brighter nuclei far away can set the scale.
    gain = np.exp(rng.normal(-0.1, 0.25))
    inputs[:, :4] = ((inputs[:, :4] - 0.75) * gain + 0.75).clip(0, 4) * (inputs[:, 7:] > 0)
    return inputs, _truth(np.ascontiguousarray(labels))


@functools.lru_cache(maxsize=1)
def _examples(stage: str) -> list[list[Example]]:
    """A list for each place in a batch."""
    rng, frames = np.random.default_rng(list(stage.encode())), embryos(held_out=False)
    drawn, nuclei = [simulated(rng) for _ in range(SIMULATED)], lone_nuclei(frames)
    real = [embryo(frames[i % len(frames)], rng) for i in range(EMBRYOS)]
    return [drawn, drawn, real, [embryo(crowded(nuclei, rng), rng) for _ in range(CROWDED)]]


def _batches(stage: Stage, rng: np.random.Generator) -> Iterator[tuple[torch.Tensor, ...]]:
    while True:
        patches = [_patch(kind[rng.integers(len(kind))], rng) for kind in _examples(stage.name)]
        yield tuple(
            torch.from_numpy(np.concatenate(part)).contiguous(memory_format=torch.channels_last)
            for part in zip(*patches, strict=True)
        )


def _exported(network: VolumeNetwork) -> bytes:
    rng = np.random.default_rng(0)
    samples = [_patch(each, rng)[0] for kind in _examples(STAGES[-1].name) for each in kind[:6]]
    return repacked_volume(to_onnx(network, samples, also=("Pad", "Concat")))


def _object_filter(network: bytes) -> ObjectFilter:
    """A candidate counts as a nucleus if it matches one fairly well."""
    features, is_nucleus = [], []
    drawn, _, real, crowds = _examples(STAGES[-1].name)
    # The network errs more on embryos that it has not seen, and those are the errors to learn.
    rng = np.random.default_rng(1)
    real = real[:54] + [embryo(frame, rng) for frame in 4 * embryos(held_out=True)]
    examples = drawn[:100] + crowds[:28] + 2 * real
    for example in examples:
        maps = volume_maps(example.inputs, network)
        found = find_candidates(example.inputs, maps, example.spacing)
        numbers = np.arange(len(found.middles) + 1, dtype=np.int32)
        labels = [plane_between(maps, found.owners, z, numbers)[0] for z in range(len(maps))]
        pairs = overlaps(np.vstack(labels), np.vstack(example.labels))
        features.append(found.features[pairs.labels - 1])
        is_nucleus.append(np.isin(pairs.labels, pairs.label[pairs.iou > 0.4]))
    # So that sparse stacks, where the noise is most of the trouble, count too.
    weights = np.concatenate([np.full(len(each), 8 / np.sqrt(len(each) + 8)) for each in features])
    return ObjectFilter.fit(
        np.concatenate(features), np.concatenate(is_nucleus), penalty=3, seed=0, weights=weights
    )


def write_model(network: VolumeNetwork) -> None:
    exported = _exported(network)
    model = VolumeModel(exported, _object_filter(exported))
    np.savez_compressed(WEIGHTS / "volume.npz", **model.to_arrays())


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    CHECKPOINTS.mkdir(parents=True, exist_ok=True)
    network = VolumeNetwork()
    for stage in STAGES:
        checkpoint = CHECKPOINTS / f"volume-{stage.name}.pt"
        network = fit_batches(network, functools.partial(_batches, stage), loss, stage, checkpoint)
    write_model(network)


if __name__ == "__main__":
    main()
