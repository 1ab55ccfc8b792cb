"""The code behind `--device cuda`, on a GPU if there is one, and otherwise on PyTorch's CPU device."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import draw_folders, rotated_spaces, units, write
from PIL import Image
from test_search import AWKWARD, assert_exact

import pictolex
from pictolex.compute import choice as machines
from pictolex.compute.machines import Machines, running_on
from pictolex.compute.threads import in_threads, use_threads
from pictolex.core.arrays import unit_rows
from pictolex.encoders.loading import load_encoder
from pictolex.encoders.words import word_tower
from pictolex.search.index import Index
from pictolex.search.products import fastest_product

torch = pytest.importorskip("torch")
gpu = pytest.importorskip("pictolex.search.gpu")
PAIRS = [("perro", "dog"), ("gato", "cat"), ("oso", "bear")]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class SmallTiles(gpu.TorchProduct):
    tile = 16, 400


class Tf32(SmallTiles):
    """Cuts its inputs to ten bits, which is the worst that TF32 does."""

    def _products(self, queries, targets):
        return super()._products(*((x.view(torch.int32) & ~0x1FFF).view(torch.float32) for x in (queries, targets)))


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(machines, "_gpu_named", {"cuda": DEVICE, "cpu": None}.get)


@given(st.integers(1, 40), st.integers(1, 1200), st.integers(1, 70), st.integers(1, 12), st.booleans())
def test_any_shape_gives_the_float_result(queries, targets, dimensions, k, penalised):
    rng = np.random.default_rng(queries)
    penalties = rng.random(targets, np.float32) if penalised else None
    assert_exact(Tf32(DEVICE), units(rng, queries, dimensions), units(rng, targets, dimensions), k, penalties)


@pytest.mark.parametrize("product", [SmallTiles, Tf32])
@pytest.mark.parametrize("kind", AWKWARD)
def test_data_that_defeats_rounding(product, kind, rng, monkeypatch):
    monkeypatch.setattr(gpu, "MOST_PAIRS", 999)
    rows = AWKWARD[kind](units(rng, 1500, 300))
    with use_threads(1), torch.autocast(DEVICE):
        assert_exact(product(DEVICE), np.r_[rows[::50], -rows[:3]], rows, 10)


def test_little_more_than_the_answers_leaves_the_device(rng):
    class Counted(gpu.TorchProduct):
        multiply, pairs = None, 0

        def hopeful(self, *arguments):
            for rows, columns in super().hopeful(*arguments):
                self.pairs += len(rows)
                yield rows, columns

    product = Counted(DEVICE)
    with use_threads(1):
        Index(units(rng, 40_000, 50), product).top(units(rng, 100, 50), 10)
    assert 100 * 10 <= product.pairs < 100 * 25


def test_the_device_reaches_other_threads_and_tf32_is_off():
    torch.backends.cudnn.allow_tf32 = True
    with use_threads(2), running_on(Machines(DEVICE)):
        assert all(isinstance(p, gpu.TorchProduct) for p in in_threads(lambda n: fastest_product(n, 8), [2000, 3000]))
        assert not torch.backends.cudnn.allow_tf32
    assert not isinstance(fastest_product(2000, 8), gpu.TorchProduct)


def test_a_lexicon_is_the_same_on_either_device(rng, cuda, monkeypatch):
    source, target, pairs = rotated_spaces(rng, 1500, noise=0.8)
    options = {"vectors": (source, target), "seed": pairs[:300], "method": "text", "retrieval": "csls"}
    expected = dict(pictolex.induce(**options))
    monkeypatch.setattr(gpu.TorchProduct, "tile", (512, 700))
    monkeypatch.setattr("pictolex.search.kernels.scan", None)
    assert dict(pictolex.induce(**options, device="cuda")) == expected


@pytest.mark.parametrize(
    ("model", "layers", "cosine"), [("tiny_model", "class+patches", 0.999), ("tiny_siglip", (), 0.9)]
)
def test_gpu_features_are_close_to_the_int8_ones_but_never_mixed_with_them(model, layers, cosine, rng, request, cuda):
    pytest.importorskip("transformers")
    draw_folders(rng, PAIRS)
    write("source/gato/0.png", "not a picture")
    options = {"encoder": request.getfixturevalue(model), "layers": layers}
    rounded, exact = (pictolex.encode("source", device=device, **options) for device in ("cpu", "cuda"))
    cosines = (unit_rows(rounded.features) * unit_rows(exact.features)).sum(axis=1)
    assert cosines.min() > cosine and (rounded.features != exact.features).any(axis=1).all()
    assert (word_tower(exact.encoder, options["encoder"]) is None) == (model == "tiny_model")
    with pytest.raises(pictolex.InputError, match="different encoders"):
        pictolex.induce(images=(rounded, exact), method="avgmax")
    for stored, device in ((exact, "cpu"), (rounded, "cuda")):  # the new pictures follow the stored ones
        lexicon = pictolex.induce(images=(stored, "target"), method="avgmax", device=device, **options)
        assert pictolex.evaluate(lexicon, PAIRS).all["p@1"] == 1


@pytest.mark.parametrize("model", ["tiny_model", "tiny_siglip"])
def test_a_picture_does_not_depend_on_its_batch(model, rng, request):
    pytest.importorskip("transformers")
    pictures = [Image.fromarray(pixels) for pixels in rng.integers(0, 256, (35, 8, 8, 3), np.uint8)]
    with running_on(Machines(DEVICE)):
        encoder = load_encoder(request.getfixturevalue(model))
    encoder.prepare()
    together = encoder.encode_all(pictures)
    assert len(np.unique(together, axis=0)) == 35
    np.testing.assert_array_equal([encoder.encode(pictures[at]) for at in (0, 17, 34)], together[::17])


def test_nothing_is_left_behind_on_the_host(rng, tiny_model):
    """PyTorch's meta device refuses to mix with the CPU's, and has no data to send back."""
    pytest.importorskip("transformers")
    with running_on(Machines("meta")), pytest.raises(pictolex.InputError, match="Cannot copy out of meta"):
        load_encoder(tiny_model, "class+patches").prepare()
    with pytest.raises(NotImplementedError, match=r"nonzero"):
        Index(units(rng, 20, 4), SmallTiles("meta")).top(units(rng, 2, 4), 3)


@pytest.mark.parametrize(("device", "message"), [("gpu", "Choose from"), ("cuda:99", "CUDA devices")])
@pytest.mark.parametrize(
    "line", ["encode .", "align f g a b", "induce --vectors f g -o l", "experiment --vectors f g --gold f -o r"]
)
def test_a_device_that_is_not_there(line, device, message, cli):
    write("f", "a b"), write("g", "b a")
    code, _, error = cli(line, "--device", device)
    assert code == 2 and message in error


def test_a_command_that_loaded_triton_ends_quietly():
    pytest.importorskip("triton")
    code = "import torch, triton; from pictolex.cli.main import main; main(['--version'])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""
