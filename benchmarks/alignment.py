"""Whole commands against VecMap and fastText's RCSLS. Dictionaries hold one pair a line."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import PICTOLEX, command, report, timed

import pictolex

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("vectors", nargs=2)
for name in ("seed", "small-seed", "words", "gold"):
    parser.add_argument(f"--{name}", required=True)
parser.add_argument("--vecmap", type=Path, help="a checkout of VecMap")
parser.add_argument("--vecmap-rounds", type=int, default=255, help="rounds of a whole run; it never takes under 255")
parser.add_argument("--fasttext", type=Path, help="a checkout of fastText")
parser.add_argument("--also", nargs=2, action="append", default=[], metavar=("MAPPING", "large|small|none"))
parser.add_argument("--patience", type=float, help="stop fastText after this many times our run")
given = parser.parse_args()


def ours(mapping, seed, scratch):
    lexicon = Path(scratch, "lexicon.tsv")
    inputs = ["--vectors", *given.vectors, "--words", given.words, *(["--seed", seed] if seed else [])]
    run = command(
        *PICTOLEX, "induce", *inputs, "--method", "text", "--mapping", mapping, "--retrieval", "csls", "-o", lexicon
    )
    print(
        f"{mapping}, seed {seed}: P@1 {100 * pictolex.evaluate(lexicon, given.gold).all['p@1']:.1f}, {run}", flush=True
    )
    return run.seconds


def seconds_a_round(arguments):
    """The mean of VecMap's first ten rounds, by its own clock."""
    with subprocess.Popen([*map(str, arguments), "--verbose"], stderr=subprocess.PIPE, text=True) as process:
        rounds = (float(match[1]) for line in process.stderr if (match := re.match(r"ITERATION \d+ \((.*)s\)", line)))
        total = sum(next(rounds) for _ in range(10))
        process.kill()
    return total / 10


with tempfile.TemporaryDirectory() as scratch:
    outputs = [f"{scratch}/source.vec", f"{scratch}/target.vec"]
    for mapping, seed in given.also:
        ours(mapping, {"large": given.seed, "small": given.small_seed, "none": None}[seed], scratch)
    if given.vecmap:
        supervised = ours("vecmap", given.seed, scratch)
        self_learning = ours("self-learning", given.small_seed, scratch)
        mapper = [sys.executable, given.vecmap / "map_embeddings.py", *given.vectors, *outputs]
        mapping = command(*mapper, "--supervised", given.seed)
        scoring = command(
            sys.executable, given.vecmap / "eval_translation.py", *outputs, "-d", given.gold, "--retrieval", "csls"
        )
        report("VecMap, mapping and CSLS", mapping.seconds + scoring.seconds, supervised, f"{scoring} {scoring.output}")
        aligned = command(*PICTOLEX, "align", *given.vectors, *outputs, "--seed", given.seed, "--mapping", "vecmap")
        report("VecMap, mapping alone, against align", mapping.seconds, aligned.seconds)
        each = seconds_a_round([*mapper, "--semi_supervised", given.small_seed])
        report(f"VecMap, {given.vecmap_rounds} rounds of {each:.1f} s", each * given.vecmap_rounds, self_learning)
    if given.fasttext:
        rcsls = ours("rcsls", given.seed, scratch)
        options = [f"--src_emb={given.vectors[0]}", f"--tgt_emb={given.vectors[1]}"]
        for name, path in (("dico_train", given.seed), ("dico_test", given.gold)):
            Path(scratch, name).write_bytes(Path(path).read_bytes().replace(b"\t", b" "))  # it reads only spaces
            options.append(f"--{name}={scratch}/{name}")
        arguments = [sys.executable, given.fasttext / "alignment/align.py", *options, "--lr=25", "--niter=10"]
        try:
            limit = given.patience and given.patience * rcsls
            seconds, _ = timed(lambda: subprocess.run(arguments, timeout=limit, check=True))
            report("fastText's RCSLS, without writing or CSLS", seconds, rcsls)
        except subprocess.TimeoutExpired:
            report("fastText's RCSLS was stopped unfinished, so at least", limit, rcsls)
