"""The network as an ONNX graph, built from its publisher's weights.

It is DINOv2's small vision transformer with registers (Oquab et al., 2024; Darcet et al., 2024). Given the ranges of
the activations, the linear layers run in bytes:

- Each input channel is centred and rescaled so that activations and weights share the rounding error (SmoothQuant,
  Xiao et al., 2023). Both steps fold into the layer before, and cost nothing.
- Weights have 7 bits and a scale for each output. With 8, AVX2 would saturate and give other results than AVX-512.
- A few hidden neurons reach 100 times the others' values in the register tokens, and would leave the others no
  precision. They stay in floating point (Dettmers et al., 2022).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from levan.arrays import Floats, Ints
from levan.features.deep.patches import POSITION_GRID

LAYERS, WIDTH, HEADS = 12, 384, 6
PIXEL_MEAN, PIXEL_DEVIATION = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])
LARGEST_WEIGHT = 63
# A layer with a hidden neuron above this peak keeps this many of its largest in floating point.
OUTLIER_PEAK, OUTLIER_COUNT = 20.0, 32
CONTRIBUTED = "com.microsoft"


@dataclass(frozen=True)
class Affine:
    """The map `x @ weights + bias`."""

    weights: Floats
    bias: Floats

    def after(self, scale: Any, shift: Any) -> "Affine":
        """The map of x that equals this one of `x * scale + shift`."""
        return Affine(self.weights * scale[:, None], self.bias + np.einsum("i,io->o", shift, self.weights))

    def then(self, scale: Any, shift: Any = 0) -> "Affine":
        """This map, followed by `y * scale + shift`."""
        return Affine(self.weights * scale, self.bias * scale + shift)


def build_graph(weights: Mapping[str, Floats], ranges: Mapping[str, Floats] | None = None) -> ModelProto:
    """The graph, in bytes if `ranges` are given.

    Its inputs are `patches`, uint8 (1, n, 14 * 14 * 3); the matrices `to_rows` and `to_columns`, of 37 columns, that
    resample the position embeddings to a grid; and `places`, each patch's index in that grid. Its output `tokens` is
    (1, 5 + n, 384): the class token, four registers, and the patches.

    `ranges` has each channel's mean and its largest distance from the mean, as (2, channels), for the values named
    `LAYER.attention`, `LAYER.mixed`, `LAYER.mlp` and `LAYER.hidden`.
    """
    builder = _Builder(weights, ranges)
    tokens = builder.embedding()
    for layer in range(LAYERS):
        tokens = builder.mlp(layer, builder.attention(layer, tokens))
    builder.layer_norm(tokens, weights["layernorm.weight"], weights["layernorm.bias"], name="tokens")
    inputs = [
        helper.make_tensor_value_info("patches", TensorProto.UINT8, [1, "patches", 14 * 14 * 3]),
        helper.make_tensor_value_info("to_rows", TensorProto.FLOAT, ["rows", POSITION_GRID]),
        helper.make_tensor_value_info("to_columns", TensorProto.FLOAT, ["columns", POSITION_GRID]),
        helper.make_tensor_value_info("places", TensorProto.INT64, ["patches"]),
    ]
    output = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "tokens", WIDTH])
    graph = helper.make_graph(builder.nodes, "dinov2", inputs, [output], builder.constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIBUTED, 1)]
    return helper.make_model(graph, opset_imports=versions, ir_version=8)


def _shape(*sizes: int) -> Ints:
    return np.array(sizes, np.int64)


class _Builder:
    """Adds nodes to a graph. A value is known by its name, which each method returns."""

    def __init__(self, weights: Mapping[str, Floats], ranges: Mapping[str, Floats] | None) -> None:
        self.weights, self.ranges = weights, ranges
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """An input is a value's name or a constant array."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = name or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, array: Any) -> str:
        array = np.asarray(array)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def embedding(self) -> str:
        def stored(name: str) -> Floats:
            return self.weights[f"embeddings.{name}"]

        kernels = stored("patch_embeddings.projection.weight").transpose(2, 3, 1, 0).reshape(-1, WIDTH)
        scale, shift = np.tile(1 / PIXEL_DEVIATION, 14 * 14), np.tile(-PIXEL_MEAN / PIXEL_DEVIATION, 14 * 14)
        projection = Affine(kernels, stored("patch_embeddings.projection.bias")).after(scale, shift)
        patches = self.linear(self.node("Cast", "patches", to=TensorProto.FLOAT), projection)

        class_position, grid = np.split(stored("position_embeddings")[0], [1])
        by_row = self.node("MatMul", "to_rows", grid.reshape(POSITION_GRID, -1))
        by_cell = self.node("MatMul", "to_columns", self.node("Reshape", by_row, _shape(-1, POSITION_GRID, WIDTH)))
        positions = self.node("Gather", self.node("Reshape", by_cell, _shape(1, -1, WIDTH)), "places", axis=1)
        patches = self.node("Add", patches, positions)
        special = np.concatenate([stored("cls_token") + class_position, stored("register_tokens")], axis=1)
        return self.node("Concat", special, patches, axis=1)

    def attention(self, layer: int, tokens: str) -> str:
        query, key, value = (
            self.stored_affine(layer, f"attention.attention.{name}", norm="norm1") for name in ("query", "key", "value")
        )
        output = self.stored_affine(layer, "attention.output.dense", gain="layer_scale1")
        # A mixture of values is shifted and scaled as they are.
        scale, shift = self.smoothing(f"{layer}.mixed", output)
        value, output = value.then(1 / scale, -shift / scale), output.after(scale, shift)
        normalised, maps = self.normalised(tokens, f"{layer}.attention", query, key, value)
        inputs = self.quantised_linears(normalised, *maps)
        mixed = self.node("MultiHeadAttention", *inputs, name=f"{layer}.mixed", domain=CONTRIBUTED, num_heads=HEADS)
        return self.node("Add", tokens, *self.quantised_linears(mixed, output))

    def mlp(self, layer: int, tokens: str) -> str:
        expand = self.stored_affine(layer, "mlp.fc1", norm="norm2")
        reduce = self.stored_affine(layer, "mlp.fc2", gain="layer_scale2")
        normalised, (expand,) = self.normalised(tokens, f"{layer}.mlp", expand)
        if self.ranges and (peaks := self.ranges[f"{layer}.hidden"][1]).max() > OUTLIER_PEAK:
            outliers, rest = np.split(np.argsort(-peaks, kind="stable"), [OUTLIER_COUNT])
            inputs = self.linear(normalised, Affine(expand.weights[:, outliers], expand.bias[outliers]))
            hidden = self.node("Gelu", inputs, domain=CONTRIBUTED)
            tokens = self.node("Add", tokens, self.node("MatMul", hidden, reduce.weights[outliers]))
            expand = Affine(expand.weights[:, rest], expand.bias[rest])
            reduce = Affine(reduce.weights[rest], reduce.bias)
        (inputs,) = self.quantised_linears(normalised, expand)
        hidden = self.node("Gelu", inputs, name=f"{layer}.hidden", domain=CONTRIBUTED)
        return self.node("Add", tokens, *self.quantised_linears(hidden, reduce))

    def stored_affine(self, layer: int, name: str, norm: str = "", gain: str = "") -> Affine:
        """A linear layer, with the scale and shift of the normalisation before it, or with the gain after it."""

        def stored(part: str) -> Floats:
            return self.weights[f"encoder.layer.{layer}.{part}"]

        affine = Affine(stored(f"{name}.weight").T, stored(f"{name}.bias"))
        if norm:
            return affine.after(stored(f"{norm}.weight"), stored(f"{norm}.bias"))
        return affine.then(stored(f"{gain}.lambda1"))

    def smoothing(self, name: str, *readers: Affine) -> tuple[Floats, Floats]:
        """The scale and shift such that `(value - shift) / scale` is what these maps should read."""
        if not self.ranges:
            return np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
        mean, reach = self.ranges[name].astype(np.float32)
        weights = np.hstack([reader.weights for reader in readers])
        importance = np.abs(weights / np.linalg.norm(weights, axis=0)).max(axis=1)
        return np.sqrt((reach + 1e-3) / (importance + 1e-6)), mean

    def normalised(self, tokens: str, name: str, *readers: Affine) -> tuple[str, list[Affine]]:
        """The tokens, normalised and smoothed, and the maps that read them so."""
        scale, shift = self.smoothing(name, *readers)
        return self.layer_norm(tokens, 1 / scale, -shift / scale, name), [one.after(scale, shift) for one in readers]

    def layer_norm(self, tokens: str, scale: Floats, shift: Floats, name: str) -> str:
        return self.node("LayerNormalization", tokens, scale, shift, name=name, epsilon=1e-6)

    def linear(self, inputs: str, affine: Affine) -> str:
        return self.node("Add", self.node("MatMul", inputs, affine.weights), affine.bias)

    def quantised_linears(self, inputs: str, *maps: Affine) -> list[str]:
        """Each map of the same inputs, which are rounded to bytes once, over their range in this image."""
        if not self.ranges:
            return [self.linear(inputs, affine) for affine in maps]
        codes, step, zero = (f"{inputs}.{part}" for part in ("codes", "step", "zero"))
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [inputs], [codes, step, zero]))
        outputs = []
        for affine in maps:
            steps = np.abs(affine.weights).max(axis=0) / LARGEST_WEIGHT
            weights = np.rint(affine.weights / steps).astype(np.int8)
            operands = codes, weights, step, steps, zero, "", affine.bias
            outputs.append(self.node("MatMulIntegerToFloat", *operands, domain=CONTRIBUTED))
        return outputs
