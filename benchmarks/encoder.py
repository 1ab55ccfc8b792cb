"""python benchmarks/encoder.py PICTURES [OTHER_PICTURES GOLD]: `encode` and the word tower against transformers.

With one folder of words' pictures it takes a sample, and about two minutes. With two folders and a dictionary it
encodes every picture both ways, and compares P@1.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from timing import PICTOLEX, command, report, timed

import pictolex
from pictolex.compute.runtime import products_saturate
from pictolex.core.arrays import spans, unit_rows
from pictolex.encoders.base import DEFAULT_ENCODER
from pictolex.encoders.hub import weights_file
from pictolex.encoders.words import WordTower
from pictolex.formats.images import list_images

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("inputs", nargs="+")
parser.add_argument("--words", type=int, default=300, help="of one folder, each with its first picture")
arguments = parser.parse_args()
folders, gold = arguments.inputs[:2], arguments.inputs[2:]


def sampled(folder, scratch):
    for word, paths in list(list_images(folder).items())[: arguments.words]:
        Path(scratch, "sample", word).mkdir(parents=True)
        shutil.copy(paths[0], Path(scratch, "sample", word))
    return Path(scratch, "sample")


def float_pictures(paths):
    rows = []
    for part in spans(len(paths), 8):
        pictures = [
            Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR) for path in paths[part]
        ]
        pixels = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 127.5 - 1
        rows += list(model.vision_model(pixels).pooler_output.numpy())
    return dict(zip(paths, rows, strict=True))


def float_texts(texts):
    tokens = tokeniser(texts, padding="max_length", max_length=64, truncation=True, return_tensors="pt").input_ids
    return np.concatenate([model.text_model(batch).pooler_output.numpy() for batch in tokens.split(16)])


def mean_cosine(first, second):
    return f"Mean cosine {(unit_rows(np.array(first)) * unit_rows(np.array(second))).sum(axis=1).mean():.3f}."


with tempfile.TemporaryDirectory() as scratch:
    os.environ["PICTOLEX_CACHE"] = scratch
    folders = folders if gold else [sampled(folders[0], scratch)]
    runs = [command(*PICTOLEX, "encode", folder) for folder in folders]  # first, while this process is still small
    print(f"This processor {'lacks' if products_saturate() else 'has'} VNNI or its like. Whole commands:", *runs)

    started = time.perf_counter()
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_grad_enabled(False)
    model = AutoModel.from_pretrained(weights_file(DEFAULT_ENCODER).parent)
    loading = time.perf_counter() - started
    tokeniser, sides = AutoTokenizer.from_pretrained(DEFAULT_ENCODER), list(map(pictolex.encode, folders))
    paths = [path for side in sides for path in side.files]
    seconds, exact = timed(lambda: float_pictures(paths))
    similarity = mean_cosine(np.concatenate([side.features for side in sides]), list(exact.values()))
    note = f"Both include starting up, which took transformers {loading:.1f} s. {similarity}"
    report(f"{len(paths):,} pictures in float32", loading + seconds, sum(run.seconds for run in runs), note)

    texts, tower = (
        [f"a photo of a {word.lower()}." for word in sides[-1].words][:100],
        WordTower(DEFAULT_ENCODER),
    )
    preparing, _ = timed(lambda: tower.features(texts))
    ours, rows = timed(lambda: tower.encode(texts))
    seconds, expected = timed(lambda: float_texts(texts))
    report(
        f"{len(texts)} texts in float32",
        seconds,
        ours,
        f"Ours first took {preparing:.1f} s to prepare. {mean_cosine(rows, expected)}",
    )

    for method in ("avgmax", "mean") if gold else ():
        unrounded = [
            {word: [exact[path] for path in paths] for word, paths in list_images(folder).items()} for folder in folders
        ]
        ours, theirs = (
            100 * pictolex.evaluate(pictolex.induce(images=images, method=method), gold[0]).all["p@1"]
            for images in (sides, unrounded)
        )
        print(f"P@1 of {method}: {ours:.1f} with ours, {theirs:.1f} with float32")
