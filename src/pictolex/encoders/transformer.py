"""A transformer encoder as an int8 ONNX graph. DINOv2, SigLIP and BERT differ only in their weights' names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import Floats
from pictolex.core.errors import InputError
from pictolex.encoders.hub import Weights

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's fused operators
END = 1 << 30  # of any slice

Value = str  # the name of a node's output

ACTIVATIONS = {"gelu": "Gelu", "gelu_pytorch_tanh": "FastGelu"}  # transformers' names, and ONNX Runtime's
GELU_FLOOR = -0.171  # just under the least value that either form takes
# What transformers assumes where a config.json is silent.
BASE_SIZE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}

Positions = Value | Sequence[int]


class Linear(NamedTuple):
    weights: Floats  # inputs × outputs
    bias: Floats


class Graph:
    """`saturates` says whether this processor adds neighbouring uint8 × int8 products in 16 bits."""

    def __init__(self, saturates: bool) -> None:
        import onnx  # slow to import, and needed only after a cache miss

        self._onnx, self._saturates, helper = onnx, saturates, onnx.helper
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        self._model = helper.make_model(helper.make_graph([], "encoder", [], []), opset_imports=opsets, ir_version=8)

    def input(self, name: str, kind: type[np.generic], *shape: int | str) -> Value:
        element = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self._model.graph.input.append(self._onnx.helper.make_tensor_value_info(name, element, shape))
        return name

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Add a node. An input that is not a `Value` becomes a constant, and "" leaves an optional one out."""
        nodes = self._model.graph.node
        names = [value if isinstance(value, Value) else self.constant(value) for value in inputs]
        outputs = [f"value{len(nodes)}.{number}" for number in range(2 if operator == "TopK" else 1)]
        nodes.append(
            self._onnx.helper.make_node(operator, names, outputs, name=f"{operator}{len(nodes)}", **attributes)
        )
        return outputs[-1]  # of TopK, the indices

    def slice(self, value: Value, start: int, stop: int = END, *, axis: int = 1, step: int = 1) -> Value:
        return self.add("Slice", value, [start], [stop], [axis], [step])

    def floats(self, value: Value) -> Value:
        return self.add("Cast", value, to=self._onnx.TensorProto.FLOAT)

    def serialize(self, outputs: Value | list[Value]) -> bytes:
        for output in [outputs] if isinstance(outputs, Value) else outputs:
            self._model.graph.output.append(
                self._onnx.helper.make_tensor_value_info(output, self._onnx.TensorProto.FLOAT, None)
            )
        return self._model.SerializeToString()

    def constant(self, value: Any) -> Value:
        array, constants = np.asarray(value), self._model.graph.initializer
        array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        constants.append(self._onnx.numpy_helper.from_array(array, f"constant{len(constants)}"))
        return constants[-1].name

    def linear_by_batch(self, tokens: Value, layer: Linear) -> Value:
        """A linear layer whose inputs are quantized to one range, which all the tokens of a batch share."""
        return self.add(
            "DynamicQuantizeMatMul", tokens, *self._quantize_weights(layer.weights), "", layer.bias, domain=CONTRIB
        )

    def linear_by_token(self, tokens: Value, layer: Linear, floor: float | None = None) -> Value:
        """A linear layer whose inputs are quantized to a range for each token.

        The few tokens with huge values then cost the others no precision, and no result depends on the rest of the
        batch. If no input lies below `floor`, seven eighths of the codes go to positive values.
        """
        if floor is None:
            zero, largest, min_step = 128, self.add("Abs", tokens), 1e-12
        else:
            zero, largest, min_step = 32, tokens, -floor / 32
        step = self.add("Mul", self.add("ReduceMax", largest, axes=[-1]), 1 / (255 - zero))
        step = self.add("Max", step, min_step)
        codes = self.add("QuantizeLinear", self.add("Div", tokens, step), 1.0, np.uint8(zero))
        weights, scales = self._quantize_weights(layer.weights)
        products = self.add("MatMulIntegerToFloat", codes, weights, 1.0, scales, np.uint8(zero), domain=CONTRIB)
        return self.add("Add", self.add("Mul", products, step), layer.bias)

    def _quantize_weights(self, weights: Floats) -> tuple[NDArray[np.int8], Floats]:
        """The weights as int8, and each output's scale."""
        scales = np.maximum(np.abs(weights).max(axis=0), 1e-20) / 127
        if self._saturates:  # then the sum of two neighbouring codes must stay within 128, even after rounding
            scales = np.maximum(scales, np.abs(weights[::2] + weights[1::2]).max(axis=0) / 127)
        return np.rint(weights / scales).astype(np.int8), scales


def create_session(model: str, build: Callable[[Graph], Value | list[Value]]) -> InferenceSession:
    """A session for this processor. `build` adds the nodes of `model` to a graph, and returns its outputs."""
    from pictolex.compute.runtime import products_saturate, single_thread_session

    graph = Graph(products_saturate())
    try:
        model_bytes = graph.serialize(build(graph))
        del graph  # its copy of the weights would add to the peak of memory
        return single_thread_session(model_bytes)
    except InputError, MemoryError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise InputError(f"{model}: the weights do not fit config.json ({error}). Download the model again.") from error


class LayerNames(NamedTuple):
    """What an architecture calls the parts of a layer. `{}` stands for the layer's depth."""

    layer: str
    query: str
    key: str
    value: str
    attention_output: str
    attention_norm: str
    hidden: str
    hidden_output: str
    hidden_norm: str
    attention_gain: str = ""  # DINOv2 scales what each half of a layer adds
    hidden_gain: str = ""


class AttentionOutput(NamedTuple):
    tokens: Value
    keys: Value
    values: Value
    attention_weights: (
        Value  # batch × heads × queries × keys: how each query divides its attention. "" if there was no bias
    )


@dataclass
class Transformer:
    """Tokens are batch × count × width. A layer is `attend` and then `feed_forward`."""

    graph: Graph
    weights: Weights
    names: LayerNames
    config: Mapping[str, Any]
    norms_first: bool = True  # BERT normalises after each half of a layer
    rounds_by_token: bool = True  # see `Graph.linear_by_token`

    def __post_init__(self) -> None:
        self.width, self.depth, self.heads = (int(self.config.get(key, size)) for key, size in BASE_SIZE.items())

    def attend(
        self, tokens: Value, depth: int, bias: Value = "", only: Positions = (), extra: Value = ""
    ) -> AttentionOutput:
        """The first half of a layer.

        Args:
            tokens: What enters the layer.
            depth: The number of the layer, from 0.
            bias: Added to the attention's logits.
            only: The positions of the tokens that come out, if not all do.
            extra: Further keys and values to attend to, the same for the whole batch: 2 × count × width.
        """
        graph, names, prefix = self.graph, self.names, self.names.layer.format(depth)
        parts = [self.read(f"{prefix}.{name}") for name in (names.query, names.key, names.value)]
        fused = Linear(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
        packed = self._project_input(tokens, f"{prefix}.{names.attention_norm}", fused)
        query, key, value = (graph.slice(packed, i * self.width, (i + 1) * self.width, axis=2) for i in range(3))
        if only:
            query, tokens = (graph.add("Gather", rows, only, axis=1) for rows in (query, tokens))
        if extra:
            batch = graph.add("Concat", graph.add("Shape", tokens, end=1), [1, 1], axis=0)
            key, value = (
                graph.add("Concat", rows, graph.add("Expand", graph.slice(extra, i, i + 1, axis=0), batch), axis=1)
                for i, rows in enumerate((key, value))
            )
        output = self.read(
            f"{prefix}.{names.attention_output}", names.attention_gain and f"{prefix}.{names.attention_gain}"
        )
        mixed = self.attention(query, key, value, bias)
        change = self.linear(mixed.tokens, output)
        return mixed._replace(tokens=self._add_residual(tokens, change, f"{prefix}.{names.attention_norm}"))

    def feed_forward(self, tokens: Value, prefix: str) -> Value:
        """The second half of the layer whose weights' names begin with `prefix`."""
        names = self.names
        hidden = self._project_input(tokens, f"{prefix}.{names.hidden_norm}", self.read(f"{prefix}.{names.hidden}"))
        hidden = self.graph.add(ACTIVATIONS[self.config.get("hidden_act", "gelu")], hidden, domain=CONTRIB)
        output = self.read(f"{prefix}.{names.hidden_output}", names.hidden_gain and f"{prefix}.{names.hidden_gain}")
        return self._add_residual(tokens, self.linear(hidden, output, GELU_FLOOR), f"{prefix}.{names.hidden_norm}")

    def layer(self, tokens: Value, depth: int, only: Positions = ()) -> Value:
        return self.feed_forward(self.attend(tokens, depth, only=only).tokens, self.names.layer.format(depth))

    def attention(self, query: Value, key: Value, value: Value, bias: Value = "") -> AttentionOutput:
        """`bias` is batch × 1 × 1 × keys. Without one, a single fused operator does the work."""
        graph = self.graph
        if not bias:
            mixed = graph.add("MultiHeadAttention", query, key, value, num_heads=self.heads, domain=CONTRIB)
            return AttentionOutput(mixed, key, value, "")

        def split_heads(rows: Value, *order: int) -> Value:
            return graph.add("Transpose", graph.add("Reshape", rows, [0, 0, self.heads, -1]), perm=order)

        logits = graph.add("MatMul", split_heads(query, 0, 2, 1, 3), split_heads(key, 0, 2, 3, 1))
        logits = graph.add("Add", graph.add("Mul", logits, (self.width / self.heads) ** -0.5), bias)
        attention_weights = graph.add("Softmax", logits)
        mixed = graph.add(
            "Transpose", graph.add("MatMul", attention_weights, split_heads(value, 0, 2, 1, 3)), perm=[0, 2, 1, 3]
        )
        return AttentionOutput(graph.add("Reshape", mixed, [0, 0, -1]), key, value, attention_weights)

    def read(self, name: str, gain: str = "") -> Linear:
        weights, bias = self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]
        if gain:
            factor = self.weights[gain]
            return Linear(weights * factor, bias * factor)
        return Linear(weights, bias)

    def linear(self, tokens: Value, layer: Linear, floor: float | None = None) -> Value:
        if self.rounds_by_token:
            return self.graph.linear_by_token(tokens, layer, floor)
        return self.graph.linear_by_batch(tokens, layer)

    def normalise(self, tokens: Value, norm: str, divisor: Floats | float = 1.0) -> Value:
        scale, bias = (self.weights[f"{norm}.{part}"] / divisor for part in ("weight", "bias"))
        return self.graph.add("LayerNormalization", tokens, scale, bias, epsilon=self.config["layer_norm_eps"])

    def normalise_and_project(self, tokens: Value, norm: str, layer: Linear) -> Value:
        """Outlying channels waste the integers' range, so their size is shared between inputs and weights.

        This is SmoothQuant (Xiao et al. 2023), with each channel's size judged from the norm's own weights.
        """
        sizes = np.abs(self.weights[f"{norm}.weight"]) + np.abs(self.weights[f"{norm}.bias"]) / 3 + 1e-3
        smoothing = np.sqrt(sizes / (layer.weights.std(axis=1) + 1e-4))
        return self.linear(
            self.normalise(tokens, norm, smoothing), Linear(layer.weights * smoothing[:, None], layer.bias)
        )

    def _project_input(self, tokens: Value, norm: str, layer: Linear) -> Value:
        return self.normalise_and_project(tokens, norm, layer) if self.norms_first else self.linear(tokens, layer)

    def _add_residual(self, tokens: Value, change: Value, norm: str) -> Value:
        tokens = self.graph.add("Add", tokens, change)
        return tokens if self.norms_first else self.normalise(tokens, norm)
