"""The encoders other than the default, and features from elsewhere."""

import io
import tarfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnx
import pytest
from made_up import draw_folders, write
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import pictolex
from pictolex.compute.runtime import single_thread_session
from pictolex.core.arrays import unit_rows
from pictolex.encoders.bergsma import Codebook, ColourHistogram
from pictolex.encoders.loading import load_encoder
from pictolex.formats.arrays import read_features
from pictolex.formats.images import list_images

PAIRS = [("perro", "dog"), ("gato", "cat"), ("oso", "bear")]
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@pytest.fixture
def picture(rng):
    return Image.fromarray(rng.integers(0, 256, (7, 7, 3), np.uint8)).resize((224, 224))


def encoded(picture, name, layers=()):
    encoder = load_encoder(name, layers)
    encoder.prepare()
    return encoder.encode(picture)


def test_dinov2_layers_are_normalised_and_joined(picture, tiny_model):
    apart = np.array([encoded(picture, tiny_model, layer) for layer in ("patches", "class")])
    np.testing.assert_allclose(encoded(picture, tiny_model, "patches+class"), unit_rows(apart).ravel(), atol=1e-6)
    assert load_encoder(tiny_model, "patches").identity != load_encoder(tiny_model).identity
    with pytest.raises(pictolex.InputError, match=r"no layer 'fc7'.*patches, class"):
        load_encoder(tiny_model, "fc7")


def test_layers_that_only_dinov2_has_choose_it(tiny_model, monkeypatch):
    monkeypatch.setattr("pictolex.encoders.loading.LIGHT_ENCODER", tiny_model)
    assert load_encoder(None, "patches").identity == load_encoder(tiny_model, "patches").identity


def test_any_onnx_file_with_a_tapped_layer():
    nodes = [helper.make_node("Relu", ["in"], ["map"]), helper.make_node("Flatten", ["map"], ["out"])]
    given = helper.make_tensor_value_info("in", TensorProto.FLOAT, ["batch", 3, 2, 4])
    graph = helper.make_graph(nodes, "g", [given], [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "m.onnx")
    yellow, expected = Image.new("RGB", (9, 9), "yellow"), (([1, 1, 0] - MEAN) / DEVIATION).clip(0)
    np.testing.assert_allclose(encoded(yellow, "m.onnx", "map"), expected, atol=1e-5)
    np.testing.assert_allclose(encoded(yellow, "m.onnx"), np.repeat(expected, 8), atol=1e-5)
    with pytest.raises(pictolex.InputError, match="not an ONNX model"):
        load_encoder(write("junk.onnx", "junk"))


def test_alexnet_taps_and_preprocessing(picture, rng):
    """ONNX ships the zoo's AlexNet without its weights. They are made up here."""
    model = onnx.load(files("onnx") / "backend/test/data/light/light_bvlc_alexnet.onnx")
    graph, shapes = model.graph, {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        weights = (rng.random(shape, np.float32) - np.float32(0.5)) * np.float32(3 / np.sqrt(shape[1:].prod()))
        graph.initializer.append(numpy_helper.from_array(weights, node.output[0]))
        graph.input.append(helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, shape.tolist()))
        graph.node.remove(node)
    onnx.save(model, "a.onnx")
    # The layers are the inputs of the three fully connected ones, since dropout does nothing at test time.
    names = [node.input[0] for node in graph.node if node.op_type == "Gemm"]
    blue_green_red = (np.asarray(picture)[..., [2, 1, 0]] - [104, 117, 123]).transpose(2, 0, 1)[None]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    expected = single_thread_session(model.SerializeToString()).run(
        names, {"data_0": blue_green_red.astype(np.float32)}
    )
    assert [layer.size for layer in expected] == [9216, 4096, 4096]
    np.testing.assert_allclose(encoded(picture, "alexnet:a.onnx"), expected[2][0], atol=1e-4)
    together = np.concatenate([unit_rows(layer)[0] for layer in expected])
    np.testing.assert_allclose(encoded(picture, "alexnet:a.onnx", "pool5+fc6+fc7"), together, atol=1e-6)
    Path("a.onnx").unlink()


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["microsoft/resnet-50", "timm/resnet50.a1_in1k"])
def test_real_cnns_agree_with_their_own_libraries(name, picture):
    torch, timm, transformers = map(pytest.importorskip, ("torch", "timm", "transformers"))
    pixels = torch.tensor((np.asarray(picture) / 255 - MEAN) / DEVIATION).float().permute(2, 0, 1)[None]
    with torch.inference_mode():
        if name.startswith("timm"):
            model, layer = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval(), "layer3"
            last, earlier = model(pixels), model.forward_intermediates(pixels, indices=[3])[1][0]
        else:
            output, layer = (
                transformers.AutoModel.from_pretrained(name)(pixels, output_hidden_states=True),
                "encoder.stages.2",
            )
            last, earlier = output.pooler_output, output.hidden_states[3]
    np.testing.assert_allclose(encoded(picture, name), last.numpy().ravel(), atol=1e-4)
    np.testing.assert_allclose(encoded(picture, name, layer), earlier.mean((2, 3)).numpy()[0], atol=1e-4)


def test_a_classifier_in_a_folder_is_read_without_its_missing_pooler(picture):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    config = transformers.ViTConfig(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained("vit")
    write("vit/preprocessor_config.json", '{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}')
    with torch.inference_mode():
        expected = model.vit(torch.tensor(np.asarray(picture) / 127.5 - 1).float().permute(2, 0, 1)[None])[0][0, 0]
    np.testing.assert_allclose(encoded(picture, "vit"), expected, atol=1e-4)


def test_features_from_elsewhere(rng):
    rows = rng.random((3, 4), np.float32)
    np.savez("by_word.npz", about=rows[[0, 2]], words=rows[1])
    np.savez("by_row.npz", words=["about", "words", "about"], features=rows)
    np.save("rows.npy", rows), write("rows.txt", "about\r\nwords\r\nabout\r\n")
    for at, word in enumerate(["about", "words", "about"]):
        np.save(write(f"folder/{word}/{at}.npy", ""), rows[at])
    for name in ("by_word.npz", "by_row.npz", "rows.npy", "folder"):
        pictures = pictolex.encode(name)
        assert pictures.words.words == ["about", "words"]
        np.testing.assert_array_equal(pictures.features_of(0), rows[[0, 2]])
    np.savez("pickled.npz", dog=np.array([{}]))
    with pytest.raises(pictolex.InputError, match="pickles are never loaded"):
        read_features("pickled.npz")


def test_mmid_packages_in_both_layouts(rng, tiny_model):
    draw_folders(rng, PAIRS)
    content = {word: Path("target", word, "1.png").read_bytes() for _, word in PAIRS}
    write("en/scale-english-01-package/index.tsv", "dog\t0\nAC/DC\t1\n")
    for name, data in {
        "0/01.jpg": content["dog"],
        "0/metadata.json": "{}",
        "1/word.txt": "AC/DC\n",
        "1/01.jpg": content["cat"],
    }.items():
        write(f"en/scale-english-01-package/{name}", data)
    write("en/scale-english-02-package/index.tsv", "polar bear\t0\n")
    with tarfile.open("en/scale-english-02-package/0.tar.gz", "w:gz") as archive:
        for name, data in {"./0/01.png": content["bear"], "0/errors.json": b"{}"}.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    assert {word: len(found) for word, found in list_images("en").items()} == {"dog": 1, "AC/DC": 1, "polar bear": 1}
    assert list(list_images("en/scale-english-02-package")) == ["polar bear"]
    lexicon = pictolex.induce(images=("source", "en"), method="avgmax", encoder=tiny_model)
    assert [lexicon[word][0].target for word, _ in PAIRS] == ["dog", "AC/DC", "polar bear"]


def test_colour_bins():
    counts = ColourHistogram().encode(Image.fromarray(np.array([[[255, 0, 16], [240, 15, 31], [0, 32, 0]]], np.uint8)))
    assert {int(at): counts[at] for at in np.flatnonzero(counts)} == {0xF01: 2, 0x020: 1}


def test_the_codebook_is_euclidean(rng):
    centres, points = (rng.random((n, 128), np.float32) * 200 for n in (1200, 50))
    distances = np.linalg.norm(points[:, None] - centres, axis=2)
    np.testing.assert_array_equal(Codebook(centres).nearest(points), distances.argmin(axis=1))


@pytest.mark.parametrize("method", ["bergsma", "bergsma-ned"])
def test_bergsma(method, rng):
    pytest.importorskip("cv2")
    for source, target in PAIRS:
        pattern = Image.fromarray(rng.integers(0, 256, (12, 12, 3), np.uint8)).resize((160, 160))
        pattern.save(write(f"a/{source}/1.png", ""))
        pattern.rotate(90).save(write(f"b/{target}/1.png", ""))
    lexicon = pictolex.induce(images=("a", "b"), method=method)
    assert [max(lexicon[s], key=lambda c: c.evidence["sift"]).target for s, _ in PAIRS] == [t for _, t in PAIRS]
    best, second, _ = lexicon["gato"]
    assert best.target == "cat" and best.evidence["colour"] == pytest.approx(1) != second.evidence["colour"]
    assert best.score == pytest.approx(np.mean(list(best.evidence.values()))) and len(best.evidence) == 2 + (
        method != "bergsma"
    )
