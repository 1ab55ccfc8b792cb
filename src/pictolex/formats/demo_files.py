"""The demo's built-in data, laid out as the files that a user would bring."""

import io
import json
import lzma
import zipfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.vectors import Vectors
from pictolex.formats.downloads import Credit, write_credits
from pictolex.formats.files import atomic_write
from pictolex.formats.vectors import write_vectors

DATA = files("pictolex") / "demo_data"
CREDITS = "licences/CREDITS.md"
DRAWINGS = {
    "noto.png": Credit("https://github.com/googlefonts/noto-emoji", "Google LLC", "Apache-2.0"),
    "twemoji.png": Credit("https://github.com/jdecked/twemoji", "Twitter, Inc and other contributors", "CC BY 4.0"),
    "fluent.webp": Credit("https://github.com/microsoft/fluentui-emoji", "Microsoft Corporation", "MIT"),
}
TEXT = "gospels.tsv"


def claim(folder: Path) -> None:
    """The demo's file names are ordinary ones, so it writes only where they cannot be somebody's own files."""
    taken = [
        name
        for name in ("lexicon.tsv", "words.txt", "candidates.txt", "seed.tsv", "gold.tsv", TEXT)
        if (folder / name).exists()
    ]
    taken += [path.name for pattern in ("*.vec", "pictures") for path in folder.glob(pattern)]
    if taken and not (folder / CREDITS).exists():
        raise InputError(f"{folder} already holds {taken[0]}, which the demo would replace. Choose another `output`.")
    (folder / "licences").mkdir(parents=True, exist_ok=True)
    for notice in (DATA / "licences").iterdir():
        (folder / "licences" / notice.name).write_bytes(notice.read_bytes())


def _write_lines(path: Path, *columns: list[str]) -> None:
    with atomic_write(path) as file:
        file.write("".join("\t".join(row) + "\n" for row in zip(*columns, strict=True)).encode())


def lay_out_drawings(archive: zipfile.ZipFile, folder: Path, names: dict[str, list[str]]) -> dict[str, Any]:
    """Write the inputs, and return their names by `induce`'s options."""
    source, target = names
    homes = (f"pictures/source-{source}", f"pictures/target-{target}")
    credits: dict[Path, dict[str, Credit]] = {}
    for member in archive.namelist():
        if member.startswith("pictures/"):
            _, number, drawing = member.split("/")
            home, code = (homes[1], target) if drawing.startswith("fluent") else (homes[0], source)
            path = folder / home / names[code][int(number)] / drawing
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.read(member))
            credits.setdefault(path.parent, {})[drawing] = DRAWINGS[drawing]
    for home_of_word, of_word in credits.items():
        write_credits(home_of_word, of_word)
    _write_lines(folder / "words.txt", sorted(names[source]))
    _write_lines(folder / "candidates.txt", sorted(names[target]))
    _write_lines(folder / "gold.tsv", names[source], names[target])
    inputs: dict[str, Any] = {"images": homes}
    seed = json.loads(archive.read("seed.json"))
    if seed.keys() == names.keys():
        _write_lines(folder / "seed.tsv", seed[source], seed[target])
        for code in names:
            rows = np.load(io.BytesIO(archive.read(f"{code}.npy")))
            write_vectors(folder / f"{code}.vec", Vectors.of(json.loads(archive.read(f"{code}.json")), rows / 127))
        inputs |= {"vectors": (f"{source}.vec", f"{target}.vec"), "seed": "seed.tsv"}
    return inputs | {"words": "words.txt", "candidates": "candidates.txt"}


def lay_out_text(folder: Path) -> Path:
    with atomic_write(folder / TEXT) as file:
        file.write(lzma.decompress((DATA / f"{TEXT}.xz").read_bytes()))
    return folder / TEXT
