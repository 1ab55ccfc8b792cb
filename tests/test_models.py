"""Text encoders, and how models' files are found, downloaded and identified."""

import hashlib
import os
import selectors
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from made_up import draw_folders, write
from made_up_models import write_bert

import pictolex
from pictolex.encoders import digests, hub
from pictolex.encoders.base import DEFAULT_ENCODER
from pictolex.encoders.siglip import Siglip
from pictolex.encoders.text_encoder import Bert, TextEncoder

WORDS = ["dog", "Hund", "polar bear", "Schadenfreude", "自転車", "cat"]


def bare_environment(home):
    """A new user's: an empty home, and no variable that opts out of anything."""
    home.mkdir(exist_ok=True)
    return {"HOME": str(home)} | {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}


@pytest.mark.parametrize(
    ("model", "is_built"),
    [
        (("cls_token", True), True),
        (("mean_tokens", False), True),
        (("max_tokens", False), False),
        pytest.param("sentence-transformers/LaBSE", True, marks=pytest.mark.real_data),
    ],
)
def test_text_encoders_agree_with_sentence_transformers(model, is_built, tmp_path):
    library = pytest.importorskip("sentence_transformers")
    name = model if isinstance(model, str) else write_bert(tmp_path / "bert", *model)
    assert (Bert.of(name) is not None) == is_built
    found = TextEncoder(name)([word.replace(" ", "_") for word in WORDS])
    expected = library.SentenceTransformer(name, device="cpu").encode(WORDS, normalize_embeddings=True)
    assert (found * expected).sum(axis=1).min() > (0.99 if isinstance(model, str) else 0.999)


def test_a_text_encoder_loads_nothing_for_words_that_it_has_seen(tmp_path, monkeypatch):
    name = write_bert(tmp_path / "bert", "cls_token", dense=True)
    first = TextEncoder(name)([*WORDS, "long " * 100])
    monkeypatch.setattr(Bert, "features", None)
    np.testing.assert_array_equal(TextEncoder(name)(WORDS[::-1]), first[-2::-1])
    assert Bert.of(write_bert(tmp_path / "other", "mean_tokens", dense=True)).identity != Bert.of(name).identity


def test_a_repeated_run_neither_reads_the_weights_nor_builds_the_graph(rng, tiny_siglip, monkeypatch):
    monkeypatch.setattr("pictolex.formats.cache.MIN_STAMP_AGE_NANOSECONDS", 0)
    draw_folders(rng, [("perro", "dog")])
    shutil.copytree(tiny_siglip, "model")
    first = pictolex.encode("source", encoder="model")
    with monkeypatch.context() as patch:
        patch.setattr(hashlib, "file_digest", None)
        patch.setattr(Siglip, "prepare", None)
        np.testing.assert_array_equal(pictolex.encode("source", encoder="model").features, first.features)
    write("model/model.safetensors", Path("model/model.safetensors").read_bytes()[:-9])
    with pytest.raises(pictolex.InputError, match="cannot be read"):
        pictolex.encode("source", encoder="model")


def test_a_download_is_pinned_and_its_size_is_told_first(monkeypatch, caplog):
    def download(model, name, revision, dry_run=False, tqdm_class=None):
        assert revision == hub.PINS[model].revision and ("1.5 GB" in caplog.text) != dry_run
        return SimpleNamespace(file_size=1_500_800_904, will_download=True) if dry_run else name

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert hub.weights_file(DEFAULT_ENCODER) == Path("model.safetensors")


def test_a_timeout_that_means_never_does_not_stop_a_download(monkeypatch):
    from huggingface_hub import constants

    def download(model, name, revision, dry_run=False, tqdm_class=None):
        with selectors.DefaultSelector() as selector, socket.socket(type=socket.SOCK_DGRAM) as ready:
            selector.register(ready, selectors.EVENT_WRITE)
            assert selector.select(constants.HF_HUB_ETAG_TIMEOUT)  # as the hub's client waits for its connection
        return SimpleNamespace(file_size=0, will_download=True) if dry_run else name

    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert hub.weights_file(DEFAULT_ENCODER) == Path("model.safetensors")


@pytest.mark.real_data
@pytest.mark.parametrize("model", hub.PINS)
def test_the_pinned_fingerprints_are_those_of_the_weights(model):
    assert digests.fingerprint(hub.weights_file(model)) == hub.weights_fingerprint(model)


def test_a_new_users_run_needs_no_pytorch_and_leaves_no_telemetry(rng, tiny_siglip, tmp_path):
    """Left alone, ONNX Runtime writes a device id and a queue of events under the home folder."""
    draw_folders(rng, [("perro", "dog")])
    program = f"""
import sys
from pictolex import encode
from pictolex.encoders.text_encoder import TextEncoder
from pictolex.encoders.words import word_tower
word_tower(encode("source", encoder={tiny_siglip!r}).encoder, {tiny_siglip!r}).encode(["dog"])
TextEncoder({write_bert(tmp_path / "bert", "cls_token", dense=True)!r})(["dog"])
from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY
assert HF_HUB_DISABLE_TELEMETRY and "onnxruntime" in sys.modules and "torch" not in sys.modules
"""
    environment = bare_environment(tmp_path / "home") | {"PICTOLEX_CACHE": "cache"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert not list((tmp_path / "home").iterdir())
