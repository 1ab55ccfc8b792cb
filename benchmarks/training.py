"""`train skipgram` against gensim, word alignment against eflomal, and how both grow with the corpus."""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from timing import PICTOLEX, command, report

import pictolex
from pictolex.corpus.language import Language
from pictolex.corpus.tokenizer import Tokenizer, detect_config

GENSIM = """
import sys
from gensim.models import Word2Vec
corpus, output, window, epochs, threads = sys.argv[1:]
Word2Vec(
    corpus_file=corpus, sg=1, vector_size=300, window=int(window), negative=15, sample=1e-4, min_count=5,
    epochs=int(epochs), workers=int(threads),
).wv.save_word2vec_format(output)
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--corpus", type=Path, help="English text for skip-gram")
parser.add_argument("--gensim", metavar="PYTHON", help="one that has gensim, which needs Python 3.13 or earlier")
parser.add_argument("--ratings", nargs="*", default=[], help="MEN and SimLex-999")
parser.add_argument("--epochs", type=int, default=15)
parser.add_argument("--windows", type=int, nargs="+", default=[5, 16])
parser.add_argument("--threads", type=int, default=2)
parser.add_argument("--parallel", nargs=4, action="append", default=[], metavar=("SOURCE", "TARGET", "WORDS", "GOLD"))
given = parser.parse_args()


def tokenised(path, output):
    """Both tools get the same tokens."""
    lines = Path(path).read_text(encoding="utf-8").removesuffix("\n").split("\n")
    tokens = Tokenizer(detect_config("auto", lines[:2000], Language()), Language()).tokenize(lines)
    output.write_text("".join(" ".join(line) + "\n" for line in tokens), encoding="utf-8")
    return tokens


def skipgram(corpus, output, *options):
    return command(*PICTOLEX, "train", "skipgram", corpus, "-o", output, "--threads", given.threads, *options)


def compare_skipgram(scratch):
    corpus, ours, theirs = scratch / "corpus.txt", scratch / "ours.vec", scratch / "theirs.vec"
    tokenised(given.corpus, corpus)
    skipgram(corpus, ours, "--epochs", 1)  # compiles
    for window in given.windows:
        run = skipgram(corpus, ours, "--window", window, "--epochs", given.epochs)
        other = command(given.gensim, "-c", GENSIM, corpus, theirs, window, given.epochs, given.threads)
        report(f"gensim at window {window}", other.seconds, run.seconds)
        for ratings in given.ratings:
            rhos = (
                pictolex.relate(ratings, vectors=path, all_words=True).correlations["text"] for path in (ours, theirs)
            )
            print("  {}: our correlation is {:.3f}, and gensim's {:.3f}".format(Path(ratings).name, *rhos), flush=True)
    (scratch / "long.txt").write_bytes(corpus.read_bytes() * 10)
    once = skipgram(corpus, ours, "--epochs", 2)
    print(
        f"Two epochs: {once}; on ten times the text:",
        skipgram(scratch / "long.txt", ours, "--epochs", 2, "--min-count", 50),
    )


def compare_alignment(scratch, source, target, words, gold):
    files, links, lexicon = (
        [scratch / "source", scratch / "target"],
        [scratch / "forward", scratch / "reverse"],
        scratch / "l.tsv",
    )
    sides = [tokenised(path, file) for path, file in zip((source, target), files, strict=True)]
    induce = [*PICTOLEX, "induce", "--method", "alignment", "--words", words, "-o", lexicon, "--parallel"]
    run = min(command(*induce, source, target) for _ in range(2))
    accuracy = pictolex.evaluate(lexicon, gold).all["p@1"]
    eflomal = Path(sys.executable).with_name("eflomal-align")
    other = command(eflomal, "-s", files[0], "-t", files[1], "-f", links[0], "-r", links[1], "--overwrite")
    counts = defaultdict(Counter)
    for mine, theirs, forward, reverse in zip(*sides, *(path.read_text().splitlines() for path in links), strict=True):
        for link in sorted(set(forward.split()) & set(reverse.split())):
            i, j = map(int, link.split("-"))
            counts[mine[i]][theirs[j]] += 1
    rows = (f"{word}\t{found.most_common(1)[0][0]}\n" for word, found in counts.items())
    lexicon.write_text("source\ttarget\n" + "".join(rows), encoding="utf-8")
    note = f"P@1: ours {accuracy:.1%}, its {pictolex.evaluate(lexicon, gold).all['p@1']:.1%}"
    report(f"eflomal on {source}", other.seconds, run.seconds, note)
    for path, file in zip((source, target), files, strict=True):
        file.write_bytes(Path(path).read_bytes() * 10)
    print(f"  Ours: {run}; on ten times the text:", command(*induce, *files), flush=True)


with tempfile.TemporaryDirectory() as folder:
    if given.corpus:
        compare_skipgram(Path(folder))
    for task in given.parallel:
        compare_alignment(Path(folder), *task)
