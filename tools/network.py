"""The small U-Net behind most of the networks, and the export of any. Needs torch."""

import copy
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from napari_nucseg.models.network import session

from .repacking import repacked, repacked_lean


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _surroundings() -> list[nn.Module]:
    """What lies within 50 pixels: a faint spot is a nucleus among nuclei, but not among debris."""
    return [
        nn.AvgPool2d((13, 1), 1, (6, 0), count_include_pad=False),
        nn.AvgPool2d((1, 13), 1, (0, 6), count_include_pad=False),
    ]


class Network(nn.Module):
    """Maps of a picture: for each pixel or, if not `fine`, for each block of 8×8.

    For speed nothing runs at full resolution: the four pixels of each 2×2 block go in and come out
    as channels. Widths are multiples of 16, which onnxruntime's quickest kernels need, so some of
    the head's outputs are unused.
    """

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...], fine: bool) -> None:
        super().__init__()
        half, quarter, eighth = widths
        self.inputs, self.outputs, self.fine = inputs, outputs, fine
        self.down2 = nn.Sequential(nn.PixelUnshuffle(2), layer(4 * inputs, half))
        self.down4 = nn.Sequential(layer(half, quarter, 4, 2), layer(quarter, quarter))
        self.down8 = nn.Sequential(
            layer(quarter, eighth, 2, 2), layer(eighth, eighth), layer(eighth, eighth)
        )
        self.context = nn.Sequential(*_surroundings(), layer(eighth, eighth, 1))
        self.wide = layer(eighth, eighth)
        if fine:
            self.up4, self.mix4 = layer(eighth, quarter, 1), layer(quarter, quarter)
            self.up2, self.mix2 = layer(quarter, half, 1), layer(half, half)
        self.head = nn.Conv2d(half, 16, 3, padding=1) if fine else nn.Conv2d(eighth, 16, 1)

    def logits(self, picture: torch.Tensor) -> torch.Tensor:
        """If `fine`, with the four pixels of each 2×2 block still as channels."""
        half = self.down2(picture)
        quarter = self.down4(half)
        eighth = self.down8(quarter)
        eighth = eighth + self.wide(eighth + self.context(eighth))
        if not self.fine:
            return self.head(eighth)[:, : self.outputs]
        quarter = self.mix4(quarter + functional.interpolate(self.up4(eighth), scale_factor=2.0))
        half = self.mix2(half + functional.interpolate(self.up2(quarter), scale_factor=2.0))
        return self.head(half)[:, : 4 * self.outputs]

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        logits = self.logits(picture)
        return functional.pixel_shuffle(torch.sigmoid(logits), 2) if self.fine else logits


class LeanNetwork(nn.Module):
    """As a fine `Network`, in little over half the time: its finest layers work on 4×4 blocks."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs
        self.down4 = nn.Sequential(nn.PixelUnshuffle(4), layer(16 * inputs, 32), layer(32, 32))
        self.down8 = nn.Sequential(layer(32, 64, 2, 2), layer(64, 64))
        self.context = nn.Sequential(layer(64, 16, 1), *_surroundings(), layer(16, 64, 1))
        self.wide, self.up4, self.mix4 = layer(64, 64), layer(64, 32, 1), layer(32, 32)
        self.head = nn.Conv2d(32, 16 * outputs, 3, padding=1)

    def logits(self, picture: torch.Tensor) -> torch.Tensor:
        """With the four pixels of each 2×2 block as channels."""
        return functional.pixel_unshuffle(functional.pixel_shuffle(self._blocks(picture), 4), 2)

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        return functional.pixel_shuffle(torch.sigmoid(self._blocks(picture)), 4)

    def _blocks(self, picture: torch.Tensor) -> torch.Tensor:
        quarter = self.down4(picture)
        eighth = self.down8(quarter)
        eighth = eighth + self.wide(eighth + self.context(eighth))
        enlarged = functional.interpolate(self.up4(eighth), scale_factor=2.0)
        return self.head(self.mix4(quarter + enlarged))


def to_onnx(network: nn.Module, samples: Iterable[np.ndarray], also: Iterable[str] = ()) -> bytes:
    """In 8-bit integers, which run twice as fast. The sample inputs give each layer's range.

    `also` names further kinds of operation that are to run in integers.
    """
    from onnxruntime import quantization

    pictures = [np.array(sample, ndmin=4) for sample in samples]
    inputs = ({"picture": picture} for picture in pictures)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "network.onnx")
        torch.onnx.export(
            copy.deepcopy(network).to(memory_format=torch.contiguous_format).eval(),
            (torch.zeros(1, network.inputs, 128, 128),),
            path,
            input_names=["picture"],
            dynamic_axes={"picture": {0: "count", 2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,
        )
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        quantization.quantize_static(
            path,
            path,
            SimpleNamespace(get_next=lambda: next(inputs, None)),
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "Slice", *also],
            per_channel=True,
            # With 8-bit weights, sums overflow on processors that lack VNNI.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod.Percentile,
        )
        quantised = path.read_bytes()
    if not (repack := {Network: repacked, LeanNetwork: repacked_lean}.get(type(network))):
        return quantised
    quicker, sample = repack(quantised, network.outputs), {"picture": pictures[0]}
    np.testing.assert_allclose(*(session(n).run(None, sample) for n in (quicker, quantised)), 1e-5)
    return quicker
