"""Word embeddings from a pretrained multilingual sentence model, such as LaBSE."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from pictolex.compute.threads import thread_count
from pictolex.core.arrays import Floats, Indices, spans
from pictolex.core.errors import InputError, require_extra
from pictolex.encoders import hub
from pictolex.encoders.digests import digest_of, fingerprint
from pictolex.encoders.hub import Weights
from pictolex.encoders.texts import TextModel, batches_by_length, encode_texts, run_batches
from pictolex.encoders.transformer import Graph, LayerNames, Transformer, Value, create_session

RECIPE = 1  # raise it when the graph or the tokens change
BATCH, TORCH_BATCH = 64, 256  # words
MAX_TOKENS = 64  # of a word or a phrase
FALLBACK_OPTION = "`text_encoder=FOLDER`"
FIRST_TOKEN, MEAN = {"cls", "pooling_mode_cls_token"}, {"mean", "pooling_mode_mean_tokens"}  # new and old spellings

LAYER_NAMES = LayerNames(
    layer="encoder.layer.{}",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    attention_output="attention.output.dense",
    attention_norm="attention.output.LayerNorm",
    hidden="intermediate.dense",
    hidden_output="output.dense",
    hidden_norm="output.LayerNorm",
)


class TextEncoder:
    """A sentence-transformers model, by name or folder. Nothing is loaded until a word is missing from the cache."""

    def __init__(self, name: str) -> None:
        self._model: TextModel = Bert.of(str(name)) or AnySentenceModel(str(name))

    def __call__(self, words: Sequence[str]) -> Floats:
        """A unit row for each word."""
        return encode_texts([word.replace("_", " ") for word in words], self._model)


class Bert:
    """BERT, a pooling and any dense layers, in int8 on ONNX Runtime. `dense` names those layers' weights files."""

    def __init__(self, name: str, takes_first: bool, dense: list[str], lowercases: bool) -> None:
        self._name, self._takes_first, self._lowercases = name, takes_first, lowercases
        self._dense = [hub.model_file(name, file, FALLBACK_OPTION) for file in dense]
        self._tokenizer_file = hub.model_file(name, "tokenizer.json", FALLBACK_OPTION)
        parts = [
            hub.weights_fingerprint(name, FALLBACK_OPTION),
            *map(fingerprint, [self._tokenizer_file, *self._dense]),
        ]
        self.identity = f"bert:{'.'.join(parts)}:{RECIPE}:{'first' if takes_first else 'mean'}:{lowercases}"

    @classmethod
    def of(cls, name: str) -> Bert | None:
        """None if the model is anything else, or if its files leave that in doubt."""
        settings = partial(hub.model_settings, name, fallback_option=FALLBACK_OPTION)
        config = settings("config.json")
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            return None
        try:
            modules = [(module["type"].rpartition(".")[2], module["path"]) for module in settings("modules.json")]
            (_, model_directory), (pooling, pooling_directory), *dense = (
                modules[:-1] if modules[-1][0] == "Normalize" else modules
            )
            options = settings(f"{pooling_directory}/config.json")
            modes = {options.get("pooling_mode")} | {key for key in options if "mode_" in key and options[key]}
            is_plain = (
                (model_directory, pooling, config.get("position_embedding_type", "absolute"))
                == ("", "Pooling", "absolute")
                and len(modes := modes - {None}) == 1
                and modes <= FIRST_TOKEN | MEAN
                and all(kind == "Dense" and _is_plain_dense(settings(f"{path}/config.json")) for kind, path in dense)
                and not settings("config_sentence_transformers.json").get("default_prompt_name")
            )
            lowercases = bool(settings("sentence_bert_config.json").get("do_lower_case"))
            files = [f"{path}/{hub.WEIGHTS}" for _, path in dense]
            return cls(name, modes <= FIRST_TOKEN, files, lowercases) if is_plain else None
        except ValueError, LookupError, TypeError:
            if name in hub.PINS:  # which is known to be plain, so a download failed
                raise
            return None

    def features(self, texts: list[str]) -> Iterator[tuple[int, Floats]]:
        weights, session, positions = self._loaded
        tokenized = self._tokenizer.encode_batch_fast([text.lower() for text in texts] if self._lowercases else texts)

        def run(tokens: Indices) -> Floats:
            vectors = weights.rows("embeddings.word_embeddings.weight", tokens) + positions[: tokens.shape[1]]
            return session.run(None, {"tokens": vectors})[0]

        return run_batches(batches_by_length([text.ids for text in tokenized], BATCH), run)

    @cached_property
    def _loaded(self) -> tuple[Weights, Any, Floats]:
        weights = Weights(hub.weights_file(self._name, FALLBACK_OPTION)).get_submodule("bert")
        config, dense = hub.model_settings(self._name, "config.json"), list(map(Weights, self._dense))
        session = create_session(self._name, partial(_build_graph, weights, config, self._takes_first, dense))
        first_segment = weights["embeddings.token_type_embeddings.weight"][0]
        return weights, session, weights["embeddings.position_embeddings.weight"] + first_segment

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        try:
            tokenizer = Tokenizer.from_file(str(self._tokenizer_file))
        except Exception as error:  # the library raises no narrower kind
            raise InputError(f"{self._name}: tokenizer.json is damaged ({error}). Download it again.") from error
        tokenizer.no_padding()
        tokenizer.enable_truncation(min(MAX_TOKENS, len(self._loaded[2])))
        return tokenizer


def _is_plain_dense(config: dict[str, Any]) -> bool:
    return config["bias"] and config["activation_function"].endswith(".Tanh") and not config.get("use_residual")


class AnySentenceModel:
    """Whatever sentence-transformers can load, through PyTorch. Only safetensors weights are read."""

    def __init__(self, name: str) -> None:
        self._name = name
        require_extra("torch", f"`text_encoder={name}`", "sentence_transformers")
        self._directory = hub.get_model_directory(
            name, ("*.json", "*.txt", "*.model", "*.safetensors"), FALLBACK_OPTION
        )
        if any(not file.with_name(hub.WEIGHTS).exists() for file in self._directory.rglob("pytorch_model.bin")):
            raise InputError(f"Some of the weights of {name} are pickled, and only safetensors are read.")
        files = sorted(file for suffix in ("json", "safetensors") for file in self._directory.rglob(f"*.{suffix}"))
        self.identity = f"sentences:{digest_of(' '.join(map(fingerprint, files)).encode()).hex()[:16]}:{RECIPE}"

    def features(self, texts: list[str]) -> Iterator[tuple[int, Floats]]:
        for part in spans(len(texts), 8 * TORCH_BATCH):
            rows = self._model.encode(texts[part], batch_size=TORCH_BATCH, show_progress_bar=False)
            yield from enumerate(np.asarray(rows, np.float32), part.start)

    @cached_property
    def _model(self) -> Any:
        import torch
        from sentence_transformers import SentenceTransformer

        torch.set_num_threads(thread_count())
        try:
            return SentenceTransformer(str(self._directory), device="cpu", model_kwargs={"use_safetensors": True})
        except Exception as error:  # each architecture fails in its own way
            raise InputError(f"{self._name} cannot be run as a text encoder: {error}") from error


def _build_graph(
    weights: Weights, config: Mapping[str, Any], first: bool, dense: Sequence[Weights], graph: Graph
) -> Value:
    """From `tokens` (batch × count × width, positions added) to a row a text.

    That is the `first` token, or else the mean of all, passed through the `dense` layers, each with a tanh.
    """
    model = Transformer(graph, weights, LAYER_NAMES, {"layer_norm_eps": 1e-12, **config}, norms_first=False)
    tokens = model.normalise(graph.input("tokens", np.float32, "batch", "count", model.width), "embeddings.LayerNorm")
    for depth in range(model.depth):
        tokens = model.layer(tokens, depth, only=[0] if first and depth == model.depth - 1 else ())
    features = graph.add("ReduceMean", tokens, axes=[1], keepdims=0)
    for layer in dense:
        features = graph.add("Tanh", graph.add("Gemm", features, layer["linear.weight"].T, layer["linear.bias"]))
    return features
