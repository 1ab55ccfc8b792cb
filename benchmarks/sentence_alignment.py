"""The sentence aligner: its accuracy against hunalign's on human alignments, and its time and memory by size.

python benchmarks/sentence_alignment.py accuracy BLEUALIGN HUNALIGN
python benchmarks/sentence_alignment.py scale

BLEUALIGN is a checkout of rsennrich/Bleualign, which has the Text+Berg corpus (Volk et al. 2010) with its alignments.
HUNALIGN is a checkout of danielvarga/hunalign in which the program has been built. Its own test sets are used too.
"""

import ast
import resource
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

from pictolex.alignment.sentence_model import StemReader
from pictolex.alignment.sentences import align_sentences
from pictolex.corpus.builder import CorpusBuilder
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.text import tokenize

HUNALIGN_SETS = {"1984.hu": "latin2", "1984.ro.utf8": "utf-8", "steinbeck.huntoken.nopara": "latin2"}


def read_lines(path, encoding="utf-8"):
    return path.read_text(encoding).removesuffix("\n").split("\n")


def read_text_berg(directory, year, gold_name):
    """Return each article's German and French sentences, and its beads."""
    sides = [(directory / f"eval{year}.{code}").read_text("utf-8").split(".EOA\n") for code in ("de", "fr")]
    statements = ast.parse((directory / gold_name).read_text("utf-8")).body
    golds = [ast.literal_eval(node.value) for node in statements if isinstance(node.value, ast.List)]
    return [
        (source.splitlines(), target.splitlines(), {(tuple(left), tuple(right)) for left, right in gold})
        for source, target, gold in zip(*sides, golds, strict=True)
    ]


def convert_ladder(lines):
    rungs = [tuple(map(int, line.split()[:2])) for line in lines if line.strip()]
    return {(tuple(range(start[0], stop[0])), tuple(range(start[1], stop[1]))) for start, stop in pairwise(rungs)}


def run_pictolex(source, target):
    builders = CorpusBuilder("auto", ()), CorpusBuilder("auto", ())
    for builder, lines in zip(builders, (source, target), strict=True):
        builder.add_section("text", lines, "text", keep_text=False)
    reader = StemReader((builders[0].build().corpus, builders[1].build().corpus))
    sides = reader.read(0, [slice(0, len(source))]), reader.read(1, [slice(0, len(target))])
    beads = align_sentences(*sides, reader.counts, np.array([(0, 0), (len(source), len(target))]))
    return {
        (tuple(range(start[0], stop[0])), tuple(range(start[1], stop[1])))
        for start, stop in zip(beads.starts.tolist(), beads.stops.tolist(), strict=True)
    }


def run_hunalign(checkout, options, source, target):
    """It gets tokenized, lower-case text and an empty dictionary, as its manual advises for a new pair of languages."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, name) for name in ("source", "target")]
        for path, lines in zip(paths, (source, target), strict=True):
            path.write_text("\n".join(lines).lower() + "\n", "utf-8")
        command = [checkout / "src/hunalign/hunalign", "-utf", *options, checkout / "data/null.dic", *paths]
        output = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True).stdout
    return convert_ladder(output.splitlines())


def measure_accuracy(bleualign, hunalign):
    """A bead is right only if it has exactly the sentences of a human one. Omissions are not counted."""
    test_sets = {
        "Text+Berg, development": read_text_berg(bleualign / "eval", 1957, "golddev.py"),
        "Text+Berg, test": read_text_berg(bleualign / "eval", 1989, "goldeval.py"),
    }
    for name, encoding in HUNALIGN_SETS.items():
        directory = hunalign / "regtest/handaligns" / name
        sides = [read_lines(directory / f"{code}.sen", encoding) for code in ("hu", "en")]
        test_sets[name] = [(*sides, convert_ladder(read_lines(directory / "hand.ladder")))]
    aligners = {
        "hunalign": lambda *sides: run_hunalign(hunalign, [], *sides),
        "hunalign -realign": lambda *sides: run_hunalign(hunalign, ["-realign"], *sides),
        "pictolex": run_pictolex,
    }
    for name, documents in test_sets.items():
        for aligner, align in aligners.items():
            right_count = predicted_count = gold_count = 0
            for source, target, gold in documents:
                predicted, gold = ({bead for bead in beads if all(bead)} for beads in (align(source, target), gold))
                right_count += len(predicted & gold)
                predicted_count += len(predicted)
                gold_count += len(gold)
            print(
                f"{name}, {aligner}: precision {100 * right_count / predicted_count:.1f}, "
                f"recall {100 * right_count / gold_count:.1f}, "
                f"F1 {200 * right_count / (predicted_count + gold_count):.1f}",
                flush=True,
            )


def write_documents(directory, sentence_count):
    """Made-up words with Zipf's frequencies. Each side omits 3% of the sentences, and joins 5% to the next."""
    rng, word_count = np.random.default_rng(0), 20_000
    weights = 1 / np.arange(3, word_count + 3)
    lengths = rng.integers(4, 35, sentence_count)
    sentences = np.split(rng.choice(word_count, lengths.sum(), p=weights / weights.sum()), np.cumsum(lengths)[:-1])
    paths = [Path(directory, name) for name in ("source.txt", "target.txt")]
    for path, letters, paragraph_rate in zip(paths, ("aeikmnpt", "oubdglrs"), (0.2, 0.3), strict=True):
        words = ["".join(rng.choice(list(letters), rng.integers(4, 10))) for _ in range(word_count)]
        with path.open("w") as file:
            for sentence in (sentence for sentence in sentences if rng.random() > 0.03):
                text = " ".join(words[word] for word in sentence[rng.random(len(sentence)) < 0.9])
                file.write(
                    text.capitalize() + rng.choice([", ", ".\n", ". "], p=[0.05, paragraph_rate, 0.95 - paragraph_rate])
                )
    return paths


def measure_run(*paths):
    """Read, split, tokenize and align two files, and print what that adds to a run on a few of their lines."""
    openings = [Path(f"{path}.opening") for path in paths]
    for opening, path in zip(openings, paths, strict=True):
        with Path(path).open() as file:
            opening.write_text(file.read(20_000))
    tokenize(load_inputs({"parallel": openings}), DiskCache())
    start, megabytes = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    source = tokenize(load_inputs({"parallel": paths}), DiskCache()).parallel[0]
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{np.count_nonzero(np.diff(source.starts)):,} pairs, {seconds:.1f} s of CPU, {peak - megabytes} MB more")


def measure_scale():
    for sentence_count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as directory:
            print(f"{sentence_count:,} sentences: ", end="", flush=True)
            subprocess.run([sys.executable, __file__, "run", *write_documents(directory, sentence_count)], check=True)


if __name__ == "__main__":
    {"accuracy": measure_accuracy, "scale": measure_scale, "run": measure_run}[sys.argv[1]](*map(Path, sys.argv[2:]))
