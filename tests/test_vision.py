import base64
import io
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from made_up import draw_folders, write
from PIL import Image

import pictolex
from pictolex.api.demo import DATA
from pictolex.core.arrays import unit_rows
from pictolex.encoders import decode as decoding
from pictolex.encoders import hub
from pictolex.encoders.base import LIGHT_ENCODER
from pictolex.encoders.decode import UnreadablePictureError, decode
from pictolex.encoders.dinov2 import Dinov2
from pictolex.encoders.loading import load_encoder
from pictolex.formats.arrays import read_features, write_store
from pictolex.pipeline.images import load_picture_sets

PAIRS = [("perro", "dog"), ("gato", "cat"), ("oso", "bear")]
# 64 × 32 pixels, red on the left and blue on the right, to be turned clockwise.
HEIC = """
AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAchtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAADRpbG9jAAAAAERAAAIA
AQAAAAAB7AABAAAAAAAAAIcAAgAAAAACcwABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlm
AAAAAA5waXRtAAAAAAABAAABB2lwcnAAAADmaXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroC
QGEAAQAqQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQANAAaAAAAAFGlzcGUAAAAA
AAAAQAAAAEAAAAAoY2xhcAAAAEAAAAABAAAAIAAAAAEAAAAAAAAAAv///+AAAAACAAAAEHBpeGkAAAAAAwgICAAAAAlpcm90AwAAABlpcG1hAAAAAAAAAAEA
AQaBAgMFhIYAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAALNtZGF0AAAAgygBrwngPfMi///yPzf//LDOy/vFxFe//8dbw7/Ulg//5BV6YSgwK4fJZOV/
OjuvTe0nzRSLF6VXROUsfyV5YE0dz5ScPKu0k7mrR5Zm03rO8lbypFTqxOw5etvY1hyVJ2YWxFMxWkiECHU6E8t7/aXrC6g/pw39+aqK+UFz2Mj7hoeOAAAA
BkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA
"""


def saved(picture, kind="PNG", **options):
    content = io.BytesIO()
    picture.save(content, kind, **options)
    return content.getvalue()


def plain(mode, colour):
    return Image.new(mode, (8, 8), colour)


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (saved(plain("L", 100)), (100, 100, 100)),
        (saved(plain("1", 1)), (255, 255, 255)),
        (saved(plain("RGB", "red").quantize()), (255, 0, 0)),
        (saved(plain("RGB", "red").quantize(), transparency=0), (255, 255, 255)),
        (saved(plain("RGBA", (0, 0, 0, 0)), "WEBP", lossless=True), (255, 255, 255)),
        (saved(plain("LA", (0, 128))), (127, 127, 127)),
        (saved(plain("CMYK", (255, 0, 0, 0)), "JPEG"), (0, 255, 255)),
        (saved(plain("I;16", 32896)), (128, 128, 128)),
        (saved(plain("F", 0.2), "TIFF"), (51, 51, 51)),
        (saved(plain("RGB", "blue"), "GIF", save_all=True, append_images=[plain("RGB", "red")]), (0, 0, 255)),
    ],
    ids=["grey", "bits", "palette", "clear palette", "alpha", "grey alpha", "cmyk", "16-bit", "float", "animated"],
)
def test_modes(content, colour):
    np.testing.assert_allclose(decode(content, 224).getpixel((3, 3)), colour, atol=2)


def test_jpegs_are_turned_upright_and_decoded_small():
    picture, exif = Image.new("RGB", (2000, 1000), "red"), Image.Exif()
    picture.paste("blue", (1000, 0, 2000, 1000))
    exif[0x0112] = 6
    upright = decode(saved(picture, "JPEG", exif=exif), 224)
    assert upright.size == (250, 500)
    assert upright.getpixel((200, 10))[0] > 240 and upright.getpixel((10, 490))[2] > 240


def test_a_phones_heic_is_turned_upright():
    content = base64.b64decode(HEIC)
    upright = decode(content, 224)
    assert upright.size == (32, 64) and upright.getpixel((16, 5))[0] > 230 and upright.getpixel((16, 60))[2] > 230
    with pytest.raises(UnreadablePictureError):
        decode(content[:-60], 224)


def test_the_pixel_limit(monkeypatch):
    monkeypatch.setattr(decoding, "MOST_PIXELS", 63)
    with pytest.raises(UnreadablePictureError, match="limit"):
        decode(saved(plain("L", 0)), 224)


def test_strays_are_ignored_and_damage_is_listed(cli, rng, tiny_model):
    draw_folders(rng, PAIRS)
    for stray in ("perro/Thumbs.db", "perro/.DS_Store", "perro/notes.txt", "README", "__MACOSX/x"):
        write(f"source/{stray}", "x")
    write("source/gato/cut.jpg", Path("source/gato/2.jpg").read_bytes()[:700])
    write("source/vacío/page.jpg", "<html>")
    Path("source/oso/1.png").rename("source/oso/picture")
    code, _, error = cli("encode source -o features --encoder", tiny_model)
    pictures = read_features("features")
    assert (code, pictures.words.words, pictures.counts.tolist()) == (0, ["gato", "oso", "perro"], [2, 2, 2])
    assert "cut.jpg: damaged" in error and "page.jpg: not a picture" in error and "Thumbs" not in error


@pytest.fixture
def calls(monkeypatch):
    """Records each picture that is encoded; set `calls.limit` to interrupt the run there."""

    class Calls(list):
        limit = None

    made, encode = Calls(), Dinov2.encode

    def counted(self, picture):
        if len(made) == made.limit:
            raise KeyboardInterrupt
        made.append(picture)
        return encode(self, picture)

    monkeypatch.setattr(Dinov2, "encode", counted)
    return made


def test_an_interrupted_run_resumes_and_a_repeated_one_encodes_nothing(rng, tiny_model, calls, monkeypatch):
    draw_folders(rng, PAIRS)
    calls.limit = 4
    with pytest.raises(KeyboardInterrupt):
        pictolex.encode("source", encoder=tiny_model, threads=1)
    calls.limit = None
    shutil.copytree("source/perro", "source/can")
    resumed = pictolex.encode("source", encoder=tiny_model)
    shutil.move("source", "moved")
    repeated = pictolex.encode("moved", encoder=tiny_model)
    assert len(calls) == 6
    monkeypatch.setenv("PICTOLEX_CACHE", "other")
    fresh = pictolex.encode("moved", encoder=tiny_model, threads=3)
    for row in range(4):
        np.testing.assert_array_equal(resumed.features_of(row), fresh.features_of(row))
        np.testing.assert_array_equal(repeated.features_of(row), fresh.features_of(row))


def test_features_of_different_encoders_are_never_compared(rng, tiny_model):
    draw_folders(rng, PAIRS)
    with pytest.raises(pictolex.InputError, match="different encoders"):
        pictolex.induce(images=("source", {"dog": np.ones(32)}), encoder=tiny_model)


def test_pictures_beside_stored_features_are_encoded_to_match(rng, tiny_model, tiny_siglip, monkeypatch):
    monkeypatch.setitem(hub.PINS, tiny_model, hub.Pin("", hub.weights_fingerprint(tiny_model), 0))
    monkeypatch.setattr("pictolex.encoders.loading.DEFAULT_ENCODER", tiny_siglip)
    draw_folders(rng, PAIRS)
    stored = pictolex.encode("source", encoder=tiny_model, layers="patches+class", output="stored")
    assert [side.encoder for side in load_picture_sets(["target", "stored"], [None] * 2, None, ())] == [
        stored.encoder
    ] * 2
    assert pictolex.encode("target").encoder.startswith("siglip:")
    with pytest.raises(pictolex.InputError, match="different encoders"):
        load_picture_sets(["target", "stored"], [None] * 2, tiny_siglip, ())
    assert pictolex.encode("stored", encoder=tiny_model, layers="patches+class").encoder == stored.encoder
    with pytest.raises(pictolex.InputError, match="already encoded"):
        pictolex.encode("stored", encoder=tiny_siglip)


def test_stores_of_another_kind_or_a_later_version_are_refused():
    write_store("later", "picture features", 99, {})
    write_store("other", "a map", 1, {})
    write_store(
        "misfit", "picture features", 1, {"words": ["a"], "encoder": "e"}, offsets=[0, 1], members=[5], features=[[1]]
    )
    for name, message in (
        ("later", "Upgrade"),
        ("other", "holds a map"),
        ("misfit", "fit"),
        (write("junk", "x"), "damaged"),
    ):
        with pytest.raises(pictolex.InputError, match=message):
            read_features(name)


def test_no_network_and_no_model_says_what_to_do(rng, monkeypatch):
    draw_folders(rng, PAIRS)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", "empty")
    run = subprocess.run([sys.executable, "-m", "pictolex", "encode", "source"], capture_output=True, text=True)
    assert run.returncode == 2 and "--encoder FOLDER" in run.stderr and "Traceback" not in run.stderr


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.real_data)])
def test_dinov2_agrees_with_transformers(real, tiny_model):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    name = LIGHT_ENCODER if real else tiny_model
    with zipfile.ZipFile(DATA / "demo.zip") as archive:
        pictures = [decode(archive.read(f"pictures/{n}/fluent.webp"), 224) for n in range(0, 250, 40)]
    encoder = load_encoder(name)
    encoder.prepare()
    ours = np.array([encoder.encode(picture) for picture in pictures])
    pixels = np.array([picture.resize((224, 224), Image.Resampling.BICUBIC) for picture in pictures]) / 255
    pixels = torch.tensor((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(0, 3, 1, 2)
    with torch.inference_mode():
        theirs = transformers.AutoModel.from_pretrained(name)(pixels).pooler_output.numpy()
    assert (unit_rows(ours) * unit_rows(theirs)).sum(axis=1).min() > (0.975 if real else 0.999)
    np.testing.assert_allclose(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1), rtol=0.03)
