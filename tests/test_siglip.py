"""SigLIP's two towers, against transformers and against slow versions."""

import zipfile
from functools import partial

import numpy as np
import onnx
import pytest
from PIL import Image

from pictolex.api.demo import DATA
from pictolex.core.arrays import unit_rows
from pictolex.encoders.base import DEFAULT_ENCODER
from pictolex.encoders.decode import decode
from pictolex.encoders.hub import Weights, model_file, model_settings, weights_file
from pictolex.encoders.loading import load_encoder
from pictolex.encoders.siglip import Tokens, build_image_tower, merge_tokens
from pictolex.encoders.transformer import GELU_FLOOR, AttentionOutput, Graph, Linear, create_session
from pictolex.encoders.words import FrozenPositions, WordTower, measure_influence, word_tower

SHORT = ["A photo of a dog.", "a photo of a perro.", "a photo of a fire engine.", "a photo of a 自転車.", "bear"]
LONG = ["the quick brown fox jumps over the lazy cat, and the bear eats honey, " * times for times in (1, 9)]


@pytest.fixture(scope="module", params=["made up", pytest.param("real", marks=pytest.mark.real_data)])
def both(request, tiny_siglip):
    """A model's name, and the model as transformers runs it."""
    pytest.importorskip("torch")
    name = DEFAULT_ENCODER if request.param == "real" else tiny_siglip
    model_settings(name, "config.json")
    return name, pytest.importorskip("transformers").AutoModel.from_pretrained(weights_file(name).parent)


def cosines(first, second):
    return (unit_rows(np.array(first)) * unit_rows(np.array(second))).sum(axis=1)


def test_the_picture_tower_agrees_with_transformers(both):
    torch, (name, model) = pytest.importorskip("torch"), both
    with zipfile.ZipFile(DATA / "demo.zip") as archive:
        pictures = [decode(archive.read(f"pictures/{n}/fluent.webp"), 224) for n in range(0, 250, 50)]
    pixels = np.array([picture.resize((224, 224), Image.Resampling.BILINEAR) for picture in pictures])
    with torch.inference_mode():
        expected = model.vision_model(torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1).pooler_output.numpy()
    weights, config = Weights(weights_file(name)).get_submodule("vision_model"), model_settings(name, "config.json")
    unmerged = create_session(name, partial(build_image_tower, weights, config["vision_config"], token_fractions=[1]))
    rounded = np.concatenate([unmerged.run(None, {"pixels": picture[None]})[0] for picture in pixels])
    # Flat drawings are the hardest case for the real first layer's rounding. Photographs reach 0.996.
    assert cosines(rounded, expected).min() > (0.95 if name == DEFAULT_ENCODER else 0.99)
    np.testing.assert_allclose(np.linalg.norm(rounded, axis=1), np.linalg.norm(expected, axis=1), rtol=0.03)

    encoder = load_encoder(name)
    encoder.prepare()
    merged = np.array(encoder.encode_all(pictures))
    assert cosines(merged, expected).mean() > 0.96 and (merged != rounded).any()
    assert cosines(merged - merged.mean(axis=0), expected - expected.mean(axis=0)).min() > 0.8


def test_the_text_tower_agrees_with_transformers(both):
    torch, (name, model) = pytest.importorskip("torch"), both
    texts = [text.lower() for text in SHORT + LONG]
    if name == DEFAULT_ENCODER:
        tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(name)
        tokens = tokenizer(texts, padding="max_length", truncation=True, max_length=64).input_ids
    else:
        pieces = pytest.importorskip("sentencepiece").SentencePieceProcessor(str(model_file(name, "tokenizer.model")))
        tokens = [(row[:63] + [1] + [0] * 64)[:64] for row in pieces.encode(texts)]
    with torch.inference_mode():
        expected = model.text_model(torch.tensor(tokens)).pooler_output.numpy()
    tower = word_tower(load_encoder(name).identity, name)
    similarities = cosines(tower.encode(SHORT + LONG), expected)
    assert similarities[: len(SHORT)].min() > 0.985 and similarities[len(SHORT) :].min() > 0.997


def test_frozen_positions_are_exact_for_the_text_that_they_were_measured_on(tiny_siglip, rng):
    tower, tokens = WordTower(tiny_siglip), np.array([[5, 9, 30, 7, 1]] * 2)
    tower.encode(["dog"])
    whole, *inner = tower._run(tokens, tower._unfrozen)
    frozen = FrozenPositions.of(5, measure_influence(inner)[0], rng.random(64))
    assert len(frozen.computed) == 24 and frozen.computed[-1] == 63
    assert cosines(tower._run(tokens, frozen)[0], whole).min() > 0.9999
    dropped = frozen._replace(layers=[layer[:, :0] for layer in frozen.layers])
    assert cosines(tower._run(tokens, dropped)[0], whole).max() < 0.999


def test_the_positions_that_vary_and_are_read_have_the_influence(rng):
    """In the last layer the last position reads 1, which read 2 before. Nothing reads 3, and 0 never varies."""
    values = rng.normal(size=(10, 5, 4)) * [[0], [1], [1], [1], [0]]
    earlier, last = np.zeros((10, 2, 5, 5)), np.zeros((10, 2, 1, 5))
    earlier[..., 0], earlier[:, :, 1], last[..., :2] = 1, [0, 0, 1, 0, 0], 0.5
    _, influence = measure_influence([values, values, earlier] * 2 + [values, values, last])
    np.testing.assert_allclose(influence, [0, 1, 1, 0, 0], atol=1e-6)


def test_words_are_encoded_once_and_do_not_depend_on_each_other(tiny_siglip, monkeypatch):
    texts = [f"a {first}{second}" for first in "bcd" for second in "aeiou"] + ["", "\udcff"]
    fused = WordTower(tiny_siglip).encode(texts)
    with monkeypatch.context() as patch:
        patch.setattr(WordTower, "features", None)
        np.testing.assert_array_equal(WordTower(tiny_siglip).encode(["A BE", "a ba", "a be"]), fused[[1, 0, 1]])
    monkeypatch.setenv("PICTOLEX_CACHE", "other")
    tower = WordTower(tiny_siglip)
    np.testing.assert_array_equal([tower.encode([text])[0] for text in texts], fused)
    assert len(tower.encode([])) == 0


def test_texts_of_every_length(tiny_siglip):
    assert len(np.unique(WordTower(tiny_siglip).encode(["a " * count for count in range(20)]), axis=0)) == 20


def test_only_the_features_of_a_siglip_2_have_a_word_tower(tiny_siglip, tiny_model):
    identity = load_encoder(tiny_siglip).identity
    assert word_tower(identity, tiny_siglip) and not word_tower(identity) and not word_tower(identity, tiny_model)
    assert not word_tower(load_encoder(tiny_model).identity, tiny_model) and not word_tower("given")
    assert word_tower("siglip:612923381c76ec5a:1:").model == DEFAULT_ENCODER  # with no download


def test_merging_against_a_slow_version(rng):
    count, removed = 9, 3
    given = {name: rng.random((2, count, size), np.float32) for name, size in zip("vksi", (4, 6, 1, 1), strict=True)}
    attention_weights = rng.random((2, 3, count, count), np.float32)

    def build(graph):
        values, keys, sizes, importance = map(graph.constant, given.values())
        merged = merge_tokens(
            graph,
            Tokens(values, sizes, count, importance),
            AttentionOutput("", keys, "", graph.constant(attention_weights)),
            3,
        )
        return graph.add("Concat", merged.sizes, merged.values, axis=2)

    for item, similarities in enumerate(create_session("merging", build).run(None, {})[0]):
        values, keys, sizes = given["v"][item], unit_rows(given["k"][item]), given["s"][item, :, 0]
        weights = attention_weights[item].mean(axis=(0, 1)) + given["i"][item, :, 0] / 2
        best = [
            min(((1 - keys[a] @ keys[b]) / (1 / weights[a] + 1 / weights[b]), a, b) for b in range(1, count, 2))
            for a in range(0, count, 2)
        ]
        groups = {token: [token] for token in range(count)}
        for _, merged_indices, partner in sorted(best)[:removed]:
            groups[partner] += groups.pop(merged_indices)
        expected = [
            [sizes[indices].sum(), *np.average(values[indices], axis=0, weights=weights[indices])]
            for indices in groups.values()
        ]
        np.testing.assert_allclose(sorted(similarities.tolist()), sorted(expected), rtol=1e-5)


@pytest.mark.parametrize("floor", [None, GELU_FLOOR])
def test_neither_saturation_nor_a_huge_token_spoils_a_product(floor, rng):
    layer = Linear(rng.uniform(0.9, 1, (64, 8)).astype(np.float32), rng.random(8, np.float32))
    tokens = (rng.uniform(0.9, 1, (1, 3, 64)) * [[1], [1000], [-0.17]]).astype(np.float32)
    session = create_session("a layer", lambda graph: graph.linear_by_token(graph.constant(tokens), layer, floor))
    np.testing.assert_allclose(session.run(None, {})[0], tokens @ layer.weights + layer.bias, rtol=0.01)


@pytest.mark.parametrize("saturates", [False, True])
def test_the_graph_for_either_kind_of_processor(saturates, tiny_siglip):
    graph, config = Graph(saturates), model_settings(tiny_siglip, "config.json")["vision_config"]
    output = build_image_tower(Weights(weights_file(tiny_siglip)).get_submodule("vision_model"), config, graph)
    built = onnx.load_from_string(graph.serialize(output)).graph
    assert len({node.name for node in built.node} - {""}) == len(built.node)
    codes = [
        onnx.numpy_helper.to_array(tensor) for tensor in built.initializer if tensor.data_type == onnx.TensorProto.INT8
    ]
    assert (max(np.abs(tensor[::2].astype(int) + tensor[1::2]).max() for tensor in codes) <= 128) == saturates
    assert all((np.abs(tensor).max(axis=0) == 127).all() for tensor in codes) != saturates
