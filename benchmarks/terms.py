"""`induce --terms` against eflomal on one translation memory, and on a long memory that is made from it.

eflomal (`pip install eflomal`) only aligns words, in both directions, and is given text that is already cut.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import PICTOLEX, command, report

from pictolex.formats.cache import DiskCache
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.text import tokenize

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("memory")
parser.add_argument("--languages", nargs=2, required=True)
parser.add_argument("--eflomal", default="eflomal-align", help="its command")
parser.add_argument("--segments", type=int, help="run only pictolex, on a made-up memory of this many segments")
given = parser.parse_args()


def varied(pairs, count):
    """The memory again and again, each segment with a made-up name on both sides, so that the vocabulary grows."""
    rng = np.random.default_rng(0)
    for row, number in zip(rng.integers(len(pairs), size=count), rng.zipf(1.2, count) % 100_000, strict=True):
        name = "".join("bdfgklmnst"[int(digit)] + "aeiou"[place] for place, digit in enumerate(f"{number:05}"))
        yield [f"{name.title()}: {line}" for line in pairs[row]]


def write(pairs, folder):
    paths = Path(folder, "source.txt"), Path(folder, "target.txt")
    with paths[0].open("w", encoding="utf-8") as source, paths[1].open("w", encoding="utf-8") as target:
        for pair in pairs:
            source.write(pair[0] + "\n")
            target.write(pair[1] + "\n")
    return paths


def ours(*memory):
    return command(
        *PICTOLEX, "induce", "--parallel", *memory, "--languages", *given.languages, "--terms", 500, "-o", output
    )


bitext = tokenize(load_inputs({"parallel": given.memory, "languages": given.languages}), DiskCache()).parallel
pairs = [[" ".join(side.read_line(line).split()) for side in bitext] for line in range(len(bitext[0]))]
pairs = [pair for pair in pairs if all(pair)]
with tempfile.TemporaryDirectory() as scratch:
    output = Path(scratch, "terms.tsv")
    if given.segments:
        run = ours(*write(varied(pairs, given.segments), scratch))
        print(f"{given.segments:,} segments: {run}", run.output, *output.read_text("utf-8").splitlines()[:8], sep="\n")
        sys.exit()
    source, target = write(
        ([" ".join(re.findall(r"\w+|\S", line.lower())) for line in pair] for pair in pairs), scratch
    )
    peer = command(
        given.eflomal, "-s", source, "-t", target, "-f", Path(scratch, "forward"), "-r", Path(scratch, "back")
    )
    run = min(ours(given.memory) for _ in range(2))  # the first may have to compile
    report(f"eflomal on {len(pairs):,} segments", peer.seconds, run.seconds, f"Ours: {run}")
