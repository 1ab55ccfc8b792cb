"""SigLIP 2's text tower, which embeds words in the same space as images.

The tower always has 64 positions and no mask, and a short text is mostly padding. The padding cannot be cut or merged,
because the first layer copies the text's meaning into a few of those positions and works on it there. But most others,
the text's own included, hardly depend on the text after that. So only the positions that carry the most are computed.
The keys and values of the rest are replaced by their means over some sample texts of the same length.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pictolex.core.arrays import Floats, Indices
from pictolex.core.errors import InputError
from pictolex.encoders.hub import Weights, model_file, model_settings, pinned_model, weights_file, weights_fingerprint
from pictolex.encoders.siglip import DEFAULTS, IDENTITY_KINDS, LAYER_NAMES
from pictolex.encoders.texts import batches_by_length, encode_texts, run_batches
from pictolex.encoders.transformer import Graph, Positions, Transformer, Value, create_session
from pictolex.formats.cache import open_user_cache

RECIPE = 1  # raise it when the graph, the tokens or the frozen positions change
BATCH = 8  # texts
MAX_FROZEN_LENGTH = 14  # tokens. Longer texts are too rare to repay measuring their positions
SIGLIP1_VOCABULARY_SIZE = 32_000  # the first SigLIP's, which is English alone and has another kind of tokeniser

COMPUTED_FRACTION = 3 / 8  # of the positions. With a quarter, the error in a picture's scores is twice as large
INFLUENCE_PROPAGATION = (
    0.3  # how much of a position's influence is owed to those that it reads. The choice hardly depends on it
)
PROMPT = "a photo of a"
SAMPLES = (  # each is cut to the length that is requested
    "lighthouse on a rocky coast in the evening",
    "goat with long curved horns and a bell",
    "wrench next to some rusty nuts and bolts",
    "pie filled with cherries and topped with cream",
    "nurse who is washing her hands with soap",
    "bicicleta roja apoyada en una pared blanca",
    "regenschirm mit einem griff aus dunklem holz",
    "雨の日に窓の外を見ている白い猫と古い時計",
    "скрипка со смычком в открытом футляре",
    "mwembe mkubwa wenye matunda mengi shambani",
)


class WordTower:
    """Nothing is loaded until a text is missing from the cache."""

    def __init__(self, model: str) -> None:
        self.model, self.identity = model, f"siglip-text:{weights_fingerprint(model)}:{RECIPE}"
        self._frozen_by_length: dict[int, FrozenPositions] = {}

    def encode(self, texts: Sequence[str]) -> Floats:
        """A unit row for each text. They are put in lower case, as they were in the model's training."""
        return encode_texts([text.lower() for text in texts], self)

    def features(self, texts: list[str]) -> Iterator[tuple[int, Floats]]:
        self._prepare()
        max_tokens, end = len(self._positions) - 1, self._tokenizer.eos_id()
        batches = batches_by_length([[*tokens[:max_tokens], end] for tokens in self._tokenizer.encode(texts)], BATCH)
        for length in {tokens.shape[1] for _, tokens in batches} - self._frozen_by_length.keys():
            self._frozen_by_length[length] = self._get_frozen_positions(length)
        return run_batches(batches, lambda tokens: self._run(tokens, self._frozen_by_length[tokens.shape[1]])[0])

    def _prepare(self) -> None:
        if self._frozen_by_length:
            return
        from sentencepiece import SentencePieceProcessor

        try:
            self._tokenizer = SentencePieceProcessor(model_proto=model_file(self.model, "tokenizer.model").read_bytes())
        except RuntimeError as error:
            raise InputError(f"{self.model}: tokenizer.model is damaged. Download the model again.") from error
        self._weights = Weights(weights_file(self.model)).get_submodule("text_model")
        self._positions = self._weights["embeddings.position_embedding.weight"]
        self._session = create_session(self.model, partial(build_text_tower, self._weights, _text_config(self.model)))
        self._unfrozen = FrozenPositions.none(
            len(self._positions), len(self._session.get_inputs()) - 2, self._positions.shape[1]
        )

    def _get_frozen_positions(self, length: int) -> FrozenPositions:
        if length > MAX_FROZEN_LENGTH:
            return self._unfrozen

        def measure_samples() -> dict[str, Floats]:
            means, influence = measure_influence(self._run(self._tokenize_samples(length), self._unfrozen)[1:])
            return {"means": means, "influence": influence}

        name = f"frozen-positions-{self.identity.replace(':', '-')}-{length}"
        return FrozenPositions.of(length, **open_user_cache().get_or_compute(name, measure_samples))

    def _tokenize_samples(self, length: int) -> Indices:
        """Prompts of `length` tokens; or bare words, if there is no room for a prompt."""
        encode, end = self._tokenizer.encode, [self._tokenizer.eos_id()]
        prompt, stop = (f"{PROMPT} ", encode(f"{PROMPT}.")[-1:]) if length > len(encode(PROMPT)) + 2 else ("", [])
        token_budget = length - len(stop) - len(end)
        texts = [prompt + " ".join([sample] * length) for sample in SAMPLES]  # long enough for any tokeniser
        return np.array([encode(text)[:token_budget] + stop + end for text in texts])

    def _run(self, tokens: Indices, frozen: FrozenPositions) -> list[Floats]:
        padding = (0, 0), (0, len(self._positions) - tokens.shape[1])
        tokens = np.pad(tokens, padding, constant_values=self._tokenizer.pad_id())[:, frozen.given]
        vectors = self._weights.rows("embeddings.token_embedding.weight", tokens)
        inputs = {
            "tokens": vectors + self._positions[frozen.given],
            "computed": np.searchsorted(frozen.given, frozen.computed).astype(np.int64),
            **{f"frozen{depth}": layer for depth, layer in enumerate(frozen.layers)},
        }
        return list(self._session.run(None, inputs))


def word_tower(identity: str, name: str | None = None) -> WordTower | None:
    """The text tower that goes with picture features of this identity, if their encoder has one.

    `name` is the user's `encoder`. It is needed only for a model other than the default.
    """
    kind, _, rest = identity.partition(":")
    if kind not in IDENTITY_KINDS:
        return None
    if name and rest.startswith(f"{weights_fingerprint(name := str(name))}:"):
        is_siglip2 = _text_config(name).get("vocab_size", SIGLIP1_VOCABULARY_SIZE) != SIGLIP1_VOCABULARY_SIZE
        return WordTower(name) if is_siglip2 else None
    return WordTower(model) if (model := pinned_model(identity)) else None


def _text_config(model: str) -> dict[str, Any]:
    return dict(model_settings(model, "config.json").get("text_config", {}))


class FrozenPositions(NamedTuple):
    given: Indices  # the positions that enter the first layer: the text's, and the computed ones
    computed: Indices  # the positions that go on from there. The last is the tower's last
    layers: list[Floats]  # for each, the keys and values of the other positions: 2 × count × width

    @classmethod
    def none(cls, positions: int, depth: int, width: int) -> FrozenPositions:
        """Every position is computed."""
        return cls(np.arange(positions), np.arange(positions), [np.empty((2, 0, width), np.float32)] * depth)

    @classmethod
    def of(cls, length: int, means: Floats, influence: Floats) -> FrozenPositions:
        """For texts of `length` tokens, from the results of `measure_influence`."""
        positions = len(influence)
        best = np.argsort(-influence[:-1], kind="stable")[: round(positions * COMPUTED_FRACTION) - 1]
        computed = np.union1d(best, [positions - 1])
        given = np.union1d(np.arange(length), computed)
        layers = [np.delete(layer, computed if depth else given, axis=1) for depth, layer in enumerate(means)]
        return cls(given, computed, layers)


def measure_influence(inner: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The mean keys and values, and each position's influence, from the text tower's further outputs on the samples.

    Freezing a value gives a query that reads it an error whose variance is the value's, times the squared weight.
    That counts as much as the query's position matters, which is worked out backwards from the last position.
    """
    keys, values, attention_weights = inner[0::3], inner[1::3], inner[2::3]
    means = np.array([[key.mean(axis=0), value.mean(axis=0)] for key, value in zip(keys, values, strict=True)])
    _, heads, _, positions = attention_weights[0].shape
    importance, influence = np.eye(positions)[-1], np.zeros(positions)
    for value, attention in zip(
        values[:0:-1], attention_weights[:0:-1], strict=True
    ):  # the first layer's attention is exact
        variances = value.var(axis=0).reshape(positions, heads, -1).sum(axis=2)
        errors = np.einsum("bhqk,q,kh->k", attention**2, importance[-attention.shape[2] :], variances)
        errors /= max(errors.sum(), 1e-30)
        importance, influence = importance + INFLUENCE_PROPAGATION * importance.sum() * errors, influence + errors
    return means, influence.astype(np.float32)


def build_text_tower(weights: Weights, config: Mapping[str, Any], graph: Graph) -> list[Value]:
    """A row a text, followed by each layer's keys, values and attention weights.

    The inputs are `tokens` (batch × count × width, positions added), the indices of those that are `computed` beyond
    the first attention, and `frozen0`, `frozen1` and so on: each layer's keys and values for the others.
    """
    model = Transformer(graph, weights, LAYER_NAMES, DEFAULTS | dict(config))
    tokens, inner = graph.input("tokens", np.float32, "batch", "count", model.width), []
    only: dict[int, Positions] = {model.depth - 1: [-1], 0: graph.input("computed", np.int64, "computed")}
    no_bias = graph.constant(0.0)  # unlike the fused attention, the one with a bias outputs its weights
    for depth in range(model.depth):
        frozen = graph.input(f"frozen{depth}", np.float32, 2, f"others{depth}", model.width)
        attended = model.attend(tokens, depth, no_bias, only.get(depth, ()), frozen)
        tokens = model.feed_forward(attended.tokens, LAYER_NAMES.layer.format(depth))
        inner += [attended.keys, attended.values, attended.attention_weights]
    features = model.normalise_and_project(graph.slice(tokens, -1), "final_layer_norm", model.read("head"))
    return [graph.add("Flatten", features), *inner]
