"""The default encoder: SigLIP's image tower, in int8 with token merging (Bolya et al. 2023) or in float32 on a GPU."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pictolex.core.arrays import Floats
from pictolex.encoders.base import Encoder, resized
from pictolex.encoders.hub import Weights, weights_file, weights_fingerprint
from pictolex.encoders.torch_models import TorchModel
from pictolex.encoders.transformer import (
    AttentionOutput,
    Graph,
    LayerNames,
    Linear,
    Transformer,
    Value,
    create_session,
)

RECIPE = 1  # raise it when the graph or the preprocessing changes
IDENTITY_KINDS = ("siglip", "siglip-float32")
SIDE = 224  # unless config.json gives another
RESAMPLING = Image.Resampling.BILINEAR  # as in SigLIP 2's training

LAYER_NAMES = LayerNames(
    layer="encoder.layers.{}",
    query="self_attn.q_proj",
    key="self_attn.k_proj",
    value="self_attn.v_proj",
    attention_output="self_attn.out_proj",
    attention_norm="layer_norm1",
    hidden="mlp.fc1",
    hidden_output="mlp.fc2",
    hidden_norm="layer_norm2",
)
DEFAULTS = {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6}
# The fraction of an image's tokens that is left after each layer. In the first two layers merging does the most harm,
# and in the last two it saves the least. A model of another depth gets the same curve.
TOKEN_FRACTIONS = tuple(count / 196 for count in (196, 196, 176, 144, 116, 96, 80, 68, 60, 52, 52, 52))

IMPORTANCE_DECAY = 0.5  # how much of a token's importance is carried into the next layer


class Siglip(Encoder):
    """Pictures run one at a time. A batch is hardly faster, and its size would change the last bits of each sum."""

    def __init__(self, model: str, config: dict[str, Any]) -> None:
        self._model, self._config = model, config.get("vision_config", {})
        self.side = self._config.get("image_size", SIDE)
        self.identity = f"siglip:{weights_fingerprint(model)}:{RECIPE}:"

    def prepare(self) -> None:
        weights = Weights(weights_file(self._model)).get_submodule("vision_model")
        self._session = create_session(self._model, partial(build_image_tower, weights, self._config))

    def encode(self, picture: Image.Image) -> Floats:
        pixels = resized(picture, self.side, self.side, RESAMPLING)
        return self._session.run(None, {"pixels": pixels[None]})[0][0]


class FloatSiglip(TorchModel):
    """The tower through transformers, with no token merged. Its features differ, so it has an identity of its own."""

    resampling = RESAMPLING

    def __init__(self, model: str, config: dict[str, Any], device: str | None) -> None:
        super().__init__(model, config, (), device)
        self.identity = f"siglip-float32:{self._fingerprint}:{RECIPE}:"

    def _preprocessing(self) -> tuple[int, Any, Any]:
        return self._config.get("vision_config", {}).get("image_size", SIDE), 0.5, 0.5


def build_image_tower(
    weights: Weights, config: Mapping[str, Any], graph: Graph, token_fractions: Sequence[float] = TOKEN_FRACTIONS
) -> Value:
    """From `pixels` (uint8, batch × side × side × 3) to a row a picture."""
    model = Transformer(graph, weights, LAYER_NAMES, DEFAULTS | dict(config))
    tokens = _embed_patches(graph, weights)
    counts = np.rint(
        tokens.length
        * np.interp(np.linspace(0, 1, model.depth), np.linspace(0, 1, len(token_fractions)), token_fractions)
    )
    for depth, count in enumerate(counts.astype(int).tolist()):
        is_whole = count == counts[0]  # nothing is merged yet, so all sizes are 1
        attended = model.attend(tokens.values, depth, "" if is_whole else build_size_bias(graph, tokens.sizes))
        tokens = tokens._replace(values=attended.tokens)
        if removed := min(tokens.length - count, (tokens.length - 1) // 2):
            tokens = merge_tokens(graph, tokens, attended, removed)
        tokens = tokens._replace(values=model.feed_forward(tokens.values, LAYER_NAMES.layer.format(depth)))
    return _pool(model, tokens)


def _embed_patches(graph: Graph, weights: Weights) -> Tokens:
    """The projection also does the pixels' scaling, from 0…255 to −1…1."""
    kernel = weights["embeddings.patch_embedding.weight"].transpose(2, 3, 1, 0)
    positions = weights["embeddings.position_embedding.weight"]
    patch, count, grid_size = len(kernel), len(positions), round(len(positions) ** 0.5)
    kernel = kernel.reshape(patch * patch * 3, -1)
    pixels = graph.input("pixels", np.uint8, "batch", grid_size * patch, grid_size * patch, 3)
    patches = graph.add(
        "Transpose", graph.add("Reshape", pixels, [0, grid_size, patch, grid_size, -1]), perm=[0, 1, 3, 2, 4]
    )
    patches = graph.floats(graph.add("Reshape", patches, [0, count, -1]))
    offsets = positions + weights["embeddings.patch_embedding.bias"] - kernel.sum(axis=0)
    values = graph.add("Add", graph.add("MatMul", patches, kernel / 127.5), offsets)
    shape = graph.add("Concat", graph.add("Shape", values, end=2), [1], axis=0)
    return Tokens(values, graph.add("Expand", 1.0, shape), count)


def _pool(model: Transformer, tokens: Tokens) -> Value:
    """One learned query attends to all the tokens, and the result goes through a feed-forward layer."""
    graph, weights, width = model.graph, model.weights, model.width
    matrix, bias = weights["head.attention.in_proj_weight"].T, weights["head.attention.in_proj_bias"]
    query = weights["head.probe"] @ matrix[:, :width] + bias[:width]
    packed = model.normalise_and_project(tokens.values, "post_layernorm", Linear(matrix[:, width:], bias[width:]))
    keys, values = graph.slice(packed, 0, width, axis=2), graph.slice(packed, width, axis=2)
    attended = model.attention(graph.constant(query), keys, values, build_size_bias(graph, tokens.sizes))
    pooled = model.linear(attended.tokens, model.read("head.attention.out_proj"))
    head = Transformer(graph, weights, LAYER_NAMES._replace(hidden_norm="layernorm"), model.config)
    return graph.add("Flatten", head.feed_forward(pooled, "head"))


class Tokens(NamedTuple):
    values: Value  # batch × length × width
    sizes: Value  # batch × length × 1: how many of the original tokens each stands for
    length: int
    importance: Value = ""  # batch × length × 1: the attention that each has lately received


def build_size_bias(graph: Graph, sizes: Value) -> Value:
    """With the log of its size added to its logits, a token is attended to as that many copies of it would be."""
    return graph.add("Reshape", graph.add("Log", sizes), [0, 1, 1, -1])


def merge_tokens(graph: Graph, tokens: Tokens, attended: AttentionOutput, removed: int) -> Tokens:
    """Each token at an even position finds its best partner at an odd one, and the `removed` best pairs are joined.

    The paper joins the pairs whose keys have the highest cosine. Here the cost of a pair is Ward's, with importance as
    each token's weight: (1 − cosine) / (1 / importance₁ + 1 / importance₂). So tokens that little attention goes to are
    joined first, which keeps the features about a third closer to the exact ones.
    """
    even_count, odd_count = (tokens.length + 1) // 2, tokens.length // 2

    def split_even_odd(rows: Value) -> tuple[Value, Value]:
        return graph.slice(rows, 0, step=2), graph.slice(rows, 1, step=2)

    def transpose(rows: Value) -> Value:
        return graph.add("Transpose", rows, perm=[0, 2, 1])

    received = graph.add("ReduceMean", attended.attention_weights, axes=[1, 2])
    importance = graph.add("Max", graph.add("Reshape", received, [0, -1, 1]), 1e-12)
    if tokens.importance:
        importance = graph.add("Add", importance, graph.add("Mul", tokens.importance, IMPORTANCE_DECAY))
    even_keys, odd_keys = split_even_odd(graph.add("LpNormalization", attended.keys, axis=-1))
    even_inverses, odd_inverses = split_even_odd(graph.add("Reciprocal", importance))
    distances = graph.add("Sub", 1.0, graph.add("MatMul", even_keys, transpose(odd_keys)))
    costs = graph.add("Div", distances, graph.add("Add", even_inverses, transpose(odd_inverses)))

    order = graph.add("TopK", graph.add("ReduceMin", costs, axes=[2]), [even_count], axis=1, largest=0)
    merged_indices, unmerged_indices = graph.slice(order, 0, removed), graph.slice(order, removed)
    partners = transpose(graph.add("GatherND", graph.add("ArgMin", costs, axis=2), merged_indices, batch_dims=1))
    assignment = graph.floats(graph.add("Equal", partners, np.arange(odd_count)[:, None]))  # batch × odd × removed

    def sum_merged(rows: Value) -> Value:
        even, odd = split_even_odd(rows)
        joined = graph.add(
            "Add", odd, graph.add("MatMul", assignment, graph.add("GatherND", even, merged_indices, batch_dims=1))
        )
        return graph.add("Concat", graph.add("GatherND", even, unmerged_indices, batch_dims=1), joined, axis=1)

    totals = sum_merged(importance)
    values = graph.add("Div", sum_merged(graph.add("Mul", tokens.values, importance)), totals)
    return Tokens(values, sum_merged(tokens.sizes), tokens.length - removed, totals)
