"""The light encoder: DINOv2 in int8 on ONNX Runtime, or in float32 on a GPU."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from pictolex.core.arrays import Floats
from pictolex.encoders.base import IMAGENET_DEVIATION, IMAGENET_MEAN, Encoder, check_layers, joined, resized
from pictolex.encoders.hub import Weights, weights_file, weights_fingerprint
from pictolex.encoders.torch_models import TorchModel
from pictolex.encoders.transformer import Graph, LayerNames, Transformer, Value, create_session

RECIPE = 1  # raise it when the graph or the preprocessing changes
SIDE = 224
LAYERS = ("class", "patches")  # the final class token; the mean patch token that enters the last layer

LAYER_NAMES = LayerNames(
    layer="encoder.layer.{}",
    query="attention.attention.query",
    key="attention.attention.key",
    value="attention.attention.value",
    attention_output="attention.output.dense",
    attention_norm="norm1",
    hidden="mlp.fc1",
    hidden_output="mlp.fc2",
    hidden_norm="norm2",
    attention_gain="layer_scale1.lambda1",
    hidden_gain="layer_scale2.lambda1",
)


class Dinov2(Encoder):
    """Pictures run one at a time, because dynamic quantisation takes its range from the whole batch."""

    side = SIDE

    def __init__(self, model: str, config: dict[str, Any], layers: tuple[str, ...]) -> None:
        check_layers(layers, LAYERS, model)
        self._model, self._config, self._layers = model, config, layers or LAYERS[:1]
        self.identity = f"dinov2:{weights_fingerprint(model)}:{RECIPE}:{'+'.join(self._layers)}"

    def prepare(self) -> None:
        weights = Weights(weights_file(self._model)).get_submodule("dinov2")
        self._session = create_session(self._model, partial(_build_graph, weights, self._config, self.side))

    def encode(self, picture: Image.Image) -> Floats:
        rows = self._session.run(None, {"pixels": resized(picture, self.side, self.side)})[0][0]
        return joined([rows[LAYERS.index(layer)] for layer in self._layers])


class FloatDinov2(TorchModel):
    """The same layers through transformers. They differ from the int8 ones, so they have an identity of their own."""

    def __init__(self, model: str, config: dict[str, Any], layers: tuple[str, ...], device: str | None) -> None:
        check_layers(layers, LAYERS, model)
        super().__init__(model, config, (), device)
        self._requested_layers = layers or LAYERS[:1]
        self.identity = f"dinov2-float32:{self._fingerprint}:{RECIPE}:{'+'.join(self._requested_layers)}"

    def _preprocessing(self) -> tuple[int, Any, Any]:
        return SIDE, IMAGENET_MEAN, IMAGENET_DEVIATION

    def _outputs(self, pixels: Any) -> list[Any]:
        from torch.nn.functional import layer_norm

        output = self._model(pixel_values=pixels, output_hidden_states="patches" in self._requested_layers)
        rows = {"class": output.pooler_output}
        if "patches" in self._requested_layers:
            tokens = output.hidden_states[-2][:, 1:]
            rows["patches"] = layer_norm(tokens, tokens.shape[-1:], eps=self._config["layer_norm_eps"]).mean(dim=1)
        return [rows[layer] for layer in self._requested_layers]


def _build_graph(weights: Weights, config: Mapping[str, Any], side: int, graph: Graph) -> Value:
    """From one picture (`pixels`: uint8, side × side × 3) to its class token and its mean patch token."""
    model = Transformer(graph, weights, LAYER_NAMES, config, rounds_by_token=False)
    tokens = _embed(graph, weights, side, config["patch_size"], model.width)
    for depth in range(model.depth - 1):
        tokens = model.layer(tokens, depth)
    patches = graph.add("LayerNormalization", tokens, np.ones(model.width), epsilon=config["layer_norm_eps"])
    patches = graph.add("ReduceMean", graph.slice(patches, 1), axes=[1])
    first = model.layer(tokens, model.depth - 1, only=[0])
    return graph.add("Concat", model.normalise(first, "layernorm"), patches, axis=1)


def _embed(graph: Graph, weights: Weights, side: int, patch: int, width: int) -> Value:
    """Patches to tokens, with the pixels' normalisation folded into the projection."""
    grid_size = side // patch
    kernel = (
        weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
        / np.array(IMAGENET_DEVIATION)[:, None]
    )
    bias = weights["embeddings.patch_embeddings.projection.bias"] - np.einsum("yxcw,c->w", kernel, IMAGENET_MEAN)
    patches = graph.add(
        "Reshape", graph.input("pixels", np.uint8, side, side, 3), [grid_size, patch, grid_size, patch * 3]
    )
    patches = graph.add("Reshape", graph.add("Transpose", patches, perm=[0, 2, 1, 3]), [1, grid_size**2, -1])
    tokens = graph.add("MatMul", graph.floats(patches), kernel.reshape(-1, width) / 255)

    # The positions were learned on a finer grid. ONNX Runtime resizes them once, when it loads the model.
    positions = weights["embeddings.position_embeddings"]
    learned = round((positions.shape[1] - 1) ** 0.5)
    grid = (positions[0, 1:] + bias).T.reshape(1, width, learned, learned)
    resized = graph.add("Resize", grid, "", "", [1, width, grid_size, grid_size], mode="cubic")
    resized = graph.add("Transpose", graph.add("Reshape", resized, [1, width, -1]), perm=[0, 2, 1])
    first = weights["embeddings.cls_token"] + positions[:, :1]
    return graph.add("Concat", first, graph.add("Add", tokens, resized), axis=1)
