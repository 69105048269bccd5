"""Lay a quantised `Network` out anew, so that onnxruntime gives the same maps in half the time.

As exported, it spends as long on moving values about as on its convolutions, and those with few
channels wait on their addresses. Here every tensor has its channels last, where joining a few
neighbours along a row into one pixel of more channels is free. A narrow layer then computes
several pixels at once, enlarging is a broadcast, and transposes move eight bytes at a time.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

QUICKEST_WIDTH = 64
"""The outputs that onnxruntime's 8-bit kernels compute in one go."""

Steps = tuple[np.ndarray, np.ndarray]
"""The scale and zero point of a tensor of 8-bit integers."""


class Layer(NamedTuple):
    kernel: np.ndarray
    """Outputs, inputs, rows, columns."""
    scales: np.ndarray
    bias: np.ndarray
    stride: int
    padding: int
    steps: Steps
    """Of its result."""

    def outputs(self, order: np.ndarray) -> Layer:
        kernel, scales, bias = (array[order] for array in self[:3])
        return self._replace(kernel=kernel, scales=scales, bias=bias)


class Tensor(NamedTuple):
    """NYXC, in 8-bit integers."""

    name: str
    channels: int
    steps: Steps


def repacked(quantised: bytes, outputs: int) -> bytes:
    """`quantised` is a `Network` of so many `outputs`, as onnxruntime's quantiser leaves it."""
    source = onnx.load_from_string(quantised).graph
    layers, steps = _layers(source), _steps(source)
    graph, sums, stem = _Graph(), steps["Add"], next(layers)
    half = graph.stem(stem, 2, next(steps["Squeeze"]), at_most=4)
    quarter = graph.convolved(graph.convolved(half, next(layers)), next(layers))
    eighth = quarter
    for _ in range(3):
        eighth = graph.convolved(eighth, next(layers))
    context = graph.convolved(
        graph.pooled(eighth, source, next(steps["AveragePool"])), next(layers)
    )
    wide = graph.convolved(graph.added(eighth, context, next(sums)), next(layers))
    eighth = graph.added(eighth, wide, next(sums))
    if "Resize" in steps:
        quarter = graph.joined(quarter, eighth, next(layers), next(sums))
        quarter = graph.exposed(graph.convolved(quarter, next(layers)), "inner_wider")
        half = graph.joined(half, quarter, next(layers), next(sums))
        half = graph.exposed(graph.convolved(half, next(layers), at_most=4), "inner_last")
        maps = graph.node("Sigmoid", graph.pixels(half, next(layers), outputs, 2, (2, 4)))
    else:
        logits = graph.floats(graph.convolved(eighth, next(layers)))
        maps = graph.node("Slice", graph.transposed(logits, 0, 3, 1, 2), [0], [outputs], [1])
    return graph.model(source, maps, outputs)


def repacked_lean(quantised: bytes, outputs: int) -> bytes:
    """As `repacked`, for a `LeanNetwork`."""
    source = onnx.load_from_string(quantised).graph
    layers, steps = _layers(source), _steps(source)
    graph, sums = _Graph(), steps["Add"]

    def layer(tensor: Tensor) -> Tensor:
        return graph.convolved(tensor, next(layers))

    quarter = layer(graph.stem(next(layers), 4, next(steps["Squeeze"])))
    quarter = graph.exposed(quarter, "inner_wider")
    eighth = layer(layer(quarter))
    context = layer(graph.pooled(layer(eighth), source, next(steps["AveragePool"])))
    eighth = graph.added(eighth, layer(graph.added(eighth, context, next(sums))), next(sums))
    last = graph.exposed(
        layer(graph.joined(quarter, eighth, next(layers), next(sums))), "inner_last"
    )
    logits = graph.pixels(last, next(layers), outputs, 4, (1, 1))
    return graph.model(source, graph.node("Sigmoid", logits), outputs)


def repacked_volume(quantised: bytes) -> bytes:
    """As `repacked`, for a `VolumeNetwork`."""
    source = onnx.load_from_string(quantised).graph
    layers, steps = _layers(source), _steps(source)
    graph, sums = _Graph(), steps["Add"]

    def layer(tensor: Tensor, apart: int = 0, at_most: int = 1) -> Tensor:
        tensor = graph.levels(tensor, apart, next(steps["Concat"])) if apart else tensor
        return graph.convolved(tensor, next(layers), at_most)

    channels, first = source.input[0].type.tensor_type.shape.dim[1].dim_value, steps["Concat"]
    pixels = graph.node("QuantizeLinear", "picture", *(rounding := next(first)))
    pixels = graph.transposed(graph.stacked(pixels, 1, axis=1), 0, 2, 3, 1)
    full = layer(Tensor(pixels, 3 * channels, rounding), at_most=2)
    half = layer(layer(full), 1)
    quarter = layer(layer(half), 2)
    quarter = graph.added(quarter, layer(layer(quarter, 3), 2), next(sums))
    half = layer(graph.joined(half, quarter, next(layers), next(sums)), 1)
    full = layer(graph.joined(full, half, next(layers), next(sums)), at_most=2)
    logits = layer(full, at_most=4)
    planes = logits._replace(name=graph.transposed(logits.name, 0, 3, 1, 2))
    return graph.model(source, graph.floats(planes), logits.channels)


def _layers(graph: onnx.GraphProto) -> Iterator[Layer]:
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    convolutions = (node for node in graph.node if node.op_type == "Conv")
    for node, steps in zip(convolutions, _steps(graph)["Conv"], strict=True):
        (kernel, scales, _), (bias, *_) = (
            [constants[name] for name in makers[each].input] for each in node.input[1:]
        )
        stride, padding = (helper.get_node_attr_value(node, n)[0] for n in ("strides", "pads"))
        yield Layer(kernel, scales, bias, stride, padding, steps)


def _steps(graph: onnx.GraphProto) -> dict[str, Iterator[Steps]]:
    """For each kind of operation, how its results are quantised, in the order that they run."""
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    roundings = {n.input[0]: n.input[1:] for n in graph.node if n.op_type == "QuantizeLinear"}
    found: dict[str, list] = {}
    for node in graph.node:
        if names := roundings.get(node.output[0]):
            found.setdefault(node.op_type, []).append(tuple(constants[name] for name in names))
    return {kind: iter(steps) for kind, steps in found.items()}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: object, name: str = "", **attributes: object) -> str:
        """Add an operation on names of tensors and on constants, and name its result."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = name or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def model(self, source: onnx.GraphProto, maps: str, outputs: int) -> bytes:
        """With the inputs of `source`."""
        shape = ["count", outputs, *"yx"]
        result = helper.make_tensor_value_info(maps, onnx.TensorProto.FLOAT, shape)
        whole = helper.make_graph(self.nodes, "network", source.input, [result], self.constants)
        versions = [helper.make_opsetid("", 17)]
        return helper.make_model(whole, opset_imports=versions, ir_version=8).SerializeToString()

    def constant(self, value: object, name: str = "") -> str:
        name = name or f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def transposed(self, name: str, *order: int) -> str:
        return self.node("Transpose", name, perm=order)

    def floats(self, tensor: Tensor) -> str:
        return self.node("DequantizeLinear", tensor.name, *tensor.steps)

    def sides(self, name: str, *rest: int) -> str:
        """A shape that begins with the first two sides of a tensor."""
        return self.node("Concat", self.node("Shape", name, end=2), rest, axis=0)

    def stem(self, layer: Layer, side: int, steps: Steps, at_most: int = 1) -> Tensor:
        """The first layer, which reads the pixels of each `side` × `side` cell as channels."""
        channels = layer.kernel.shape[1]
        pixels = self.transposed(self.node("QuantizeLinear", "picture", *steps), 0, 2, 3, 1)
        rows = self.node("Div", self.sides(pixels, side, -1, channels // side), [1, side, 1, 1, 1])
        cells = self.transposed(self.node("Reshape", pixels, rows), 0, 1, 3, 2, 4)
        picture = Tensor(self.node("Reshape", cells, [0, 0, -1, channels]), channels, steps)
        kernel = layer.kernel[:, np.arange(channels).reshape(-1, side**2).T.ravel()]
        return self.convolved(picture, layer._replace(kernel=kernel), at_most)

    def convolved(self, tensor: Tensor, layer: Layer, at_most: int = 1) -> Tensor:
        """`at_most` pixels along a row are computed at once."""
        channels = len(layer.kernel)
        across = min(max(QUICKEST_WIDTH // channels, 1), at_most)
        blocks = self._blocks(tensor, layer, 1, across, np.arange(across * channels))
        return Tensor(self.node("Reshape", blocks, [0, 0, -1, channels]), channels, layer.steps)

    def pixels(
        self, cells: Tensor, head: Layer, maps: int, side: int, block: tuple[int, int]
    ) -> str:
        """The head's results as floats, NCYX, for the picture's own pixels.

        A cell is `side` pixels wide, and a `block` of cells is computed at once.
        """
        head, (down, across) = head.outputs(np.arange(side**2 * maps)), block
        order = np.arange(down * across * len(head.kernel)).reshape(down, across, maps, side, side)
        blocks = self._blocks(cells, head, down, across, order.transpose(2, 0, 3, 1, 4).ravel())
        blocks = self.node("Reshape", blocks, [0, 0, 0, -1, across * side])
        rows = self.node("Reshape", self.transposed(blocks, 0, 1, 3, 2, 4), [0, 0, maps, -1])
        planes = self.transposed(rows, 0, 2, 1, 3)
        shape = self.node("Concat", [0, maps], self.node("Shape", "picture", start=2), axis=0)
        return self.floats(Tensor(self.node("Reshape", planes, shape), maps, head.steps))

    def pooled(self, tensor: Tensor, source: onnx.GraphProto, steps: Steps) -> Tensor:
        name = self.transposed(self.floats(tensor), 0, 3, 1, 2)
        for pool in (node for node in source.node if node.op_type == "AveragePool"):
            name = self.node("AveragePool", name)
            self.nodes[-1].attribute.extend(pool.attribute)
        name = self.node("QuantizeLinear", self.transposed(name, 0, 2, 3, 1), *steps)
        return Tensor(name, tensor.channels, steps)

    def added(self, first: Tensor, second: Tensor, steps: Steps) -> Tensor:
        total = self.node("Add", self.floats(first), self.floats(second))
        return Tensor(self.node("QuantizeLinear", total, *steps), first.channels, steps)

    def joined(self, fine: Tensor, coarse: Tensor, layer: Layer, steps: Steps) -> Tensor:
        """`fine` plus a 1×1 layer of `coarse`, enlarged to twice the size."""
        twice = self.convolved(coarse, layer.outputs(np.tile(np.arange(fine.channels), 2)))
        rows = twice._replace(name=self.node("Reshape", twice.name, [0, 0, 1, -1]))
        pairs = fine._replace(name=self.node("Reshape", fine.name, self.sides(rows.name, 2, -1)))
        total = self.added(pairs, rows, steps)
        return total._replace(name=self.node("Reshape", total.name, self.node("Shape", fine.name)))

    def stacked(self, name: str, apart: int, axis: int) -> str:
        """Each level between those so far above and below it. Past the ends they are zero."""
        padded = self.node("Pad", name, [apart, 0, 0, 0] * 2)
        above = self.node("Slice", padded, [0], [-2 * apart], [0])
        below = self.node("Slice", padded, [2 * apart], [2**31], [0])
        return self.node("Concat", above, name, below, axis=axis)

    def levels(self, tensor: Tensor, apart: int, steps: Steps) -> Tensor:
        """`stacked` as channels. Adding nothing rounds to other steps without any floats."""
        nothing = tensor._replace(name=self.constant(np.zeros(1, np.uint8)))
        name = self.stacked(self.added(tensor, nothing, steps).name, apart, axis=3)
        return Tensor(name, 3 * tensor.channels, steps)

    def exposed(self, tensor: Tensor, name: str) -> Tensor:
        """The tensor and its scale, under names by which `with_outputs` can ask for them."""
        self.nodes[-1].output[0] = name
        scale = self.constant(tensor.steps[0], f"{name}_scale")
        return Tensor(name, tensor.channels, (scale, tensor.steps[1]))

    def _blocks(
        self, tensor: Tensor, layer: Layer, down: int, across: int, order: np.ndarray
    ) -> str:
        """A layer's results for blocks of `down` × `across` pixels, which become channels.

        `order` picks those from the sequence of row, column and output.
        """
        outputs, inputs, size, _ = layer.kernel.shape
        stride, padding = layer.stride, layer.padding
        # So many neighbours are read as one pixel, if they have few channels.
        joined = min(max(8 // inputs, 1), across)
        before, last = -(-padding // joined), (across - 1) * stride - padding + size - 1
        height, width = (down - 1) * stride + size, before + last // joined + 1
        kernel = np.zeros((down, across, outputs, height, width * joined, inputs), np.int8)
        for y, x in itertools.product(range(down), range(across)):
            top, left = y * stride, x * stride + before * joined - padding
            kernel[y, x, :, top : top + size, left : left + size] = np.moveaxis(layer.kernel, 1, 3)
        kernel = np.moveaxis(kernel.reshape(-1, height, width, joined * inputs), 3, 1)[order]
        scales, bias = (np.tile(array, down * across)[order] for array in layer[1:3])
        strides = down * stride, across * stride // joined
        pads = padding, before, height - strides[0] - padding, width - strides[1] - before
        pixels = self.node("Reshape", tensor.name, [0, 0, -1, joined * inputs])
        # onnxruntime itself works with channels last, and cancels these transposes.
        result = self.node(
            "QLinearConv",
            *(self.transposed(pixels, 0, 3, 1, 2), *tensor.steps),
            *(kernel, scales, np.zeros(len(kernel), np.int8), *layer.steps, bias),
            strides=strides,
            pads=pads,
        )
        return self.transposed(result, 0, 2, 3, 1)
