"""How much 100 decisions help the words that were not reviewed.

    python benchmarks/review.py TASK... [--decisions 100] [--order random|doubtful] [--repeats 1]

A task is a folder with `gold.tsv`, and `args`, which holds the options of `induce`. The simulated reviewer opens words
that have a gold answer. Going down a word's five candidates, they reject each wrong one and accept the first right
one; if none is right, they type the first gold answer. One word is one decision. No other gold answer reaches the run.
"""

import argparse
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
from timing import PICTOLEX, command

import pictolex
from pictolex.core.folding import fold_word
from pictolex.formats.dictionaries import read_dictionary
from pictolex.formats.lexicon import read_lexicon


def review(lexicon, gold, words):
    accepted, rejected = [], []
    for word in words:
        right, shown = set(map(fold_word, gold[word])), [candidate.target for candidate in lexicon[word]]
        right_rank = next((rank for rank, target in enumerate(shown) if fold_word(target) in right), len(shown))
        accepted.append((word, [*shown, gold[word][0]][right_rank]))
        rejected += [(word, target) for target in shown[:right_rank]]
    return accepted, rejected


def simulate(task, scratch, decisions, order, repeats):
    options = shlex.split((task / "args").read_text("utf-8"))
    first = command(*PICTOLEX, "induce", *options, "--save", scratch / "run", "-o", scratch / "before.tsv", cwd=task)
    before, gold = read_lexicon(scratch / "before.tsv"), {}
    for word, target in read_dictionary(task / "gold.tsv").pairs:
        gold.setdefault(word, []).append(target)
    print(f"{task.name}: induce --save took {first}", flush=True)
    for seed in range(repeats):
        words = np.random.default_rng(seed).permutation([word for word in gold if word in before]).tolist()
        if order == "doubtful":
            words.sort(key=lambda word: (before[word][0].confidence or 0) if before[word] else 1)
        seen = set(map(fold_word, words[:decisions]))
        accepted, rejected = review(before, gold, words[:decisions])
        run = shutil.copytree(scratch / "run", scratch / "reviewed")
        pictolex.decide(run, accepted=accepted, rejected=rejected)
        again = command(*PICTOLEX, "reinduce", run, "-o", scratch / "after.tsv")
        shutil.rmtree(run)
        rest = {word: answers for word, answers in gold.items() if fold_word(word) not in seen}
        old, new = (100 * pictolex.evaluate(own, rest).all["p@1"] for own in (before, scratch / "after.tsv"))
        print(
            f"  {len(accepted)} words reviewed ({order}, seed {seed}; {len(rejected)} candidates rejected). "
            f"P@1 on the other {len(rest):,}: {old:.1f} -> {new:.1f} ({new - old:+.1f}). reinduce took {again}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--decisions", type=int, default=100)
    parser.add_argument("--order", choices=("random", "doubtful"), default="random", help="doubtful: least sure first")
    parser.add_argument("--repeats", type=int, default=1, help="with other random words")
    settings = vars(parser.parse_args())
    for folder in settings.pop("tasks"):
        with tempfile.TemporaryDirectory() as temporary:
            simulate(folder.resolve(), Path(temporary), **settings)
