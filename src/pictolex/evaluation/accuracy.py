"""Precision at N and mean reciprocal rank."""

from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np

from pictolex.core.arrays import Indices, Mask
from pictolex.core.dictionary import Dictionary
from pictolex.core.folding import fold_word, to_nfc
from pictolex.core.lexicon import Lexicon
from pictolex.core.version import __version__
from pictolex.evaluation.significance import Comparison, mcnemar

CUTOFFS = (1, 5, 10, 20)


def gold_answers(gold: Dictionary) -> dict[str, set[str]]:
    answers: dict[str, set[str]] = {}
    for source, target in gold.pairs:
        answers.setdefault(to_nfc(source), set()).add(fold_word(target))
    return answers


def first_right_ranks(lexicon: Lexicon, gold: Dictionary) -> tuple[Indices, Mask]:
    """For each gold word, the rank of its first right candidate (0 for none), and whether it has any candidate."""
    ranks, covered = [], []
    for source, right in gold_answers(gold).items():
        row = lexicon.sources.row(source)
        listed = lexicon.choices[lexicon.offsets[row] : lexicon.offsets[row + 1]].tolist() if row >= 0 else []
        ranks.append(next((rank for rank, at in enumerate(listed, 1) if fold_word(lexicon.targets[at]) in right), 0))
        covered.append(bool(listed))
    return np.array(ranks, np.int64), np.array(covered, bool)


def figures_of(ranks: Indices) -> dict[str, float]:
    """P@N is the share of ranks from 1 to N. MRR is the mean of 1 / rank, with 0 for a word that has none."""
    found, words = ranks[ranks > 0], max(1, len(ranks))
    return {f"p@{n}": int((found <= n).sum()) / words for n in CUTOFFS} | {"mrr": float((1 / found).sum()) / words}


@dataclass(frozen=True)
class Evaluation:
    """Figures from 0 to 1, over all gold words and over those that the lexicon has candidates for."""

    words: int
    covered_words: int
    all: dict[str, float]
    covered: dict[str, float]
    depth: int
    cut_off: bool
    signature: str
    against: Comparison | None = None

    @property
    def coverage(self) -> float:
        return self.covered_words / self.words

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "coverage": self.coverage, "against": self.against and self.against._asdict()}

    def __str__(self) -> str:
        lines = [
            f"Coverage: {self.covered_words:,} of {self.words:,} gold words ({self.coverage:.1%})",
            " " * 14 + "".join(f"{name.upper():>7}" for name in self.all),
        ]
        for label, figures in (("all words", self.all), ("covered words", self.covered)):
            cells = [f"{x:7.3f}" if name == "mrr" else f"{100 * x:7.1f}" for name, x in figures.items()]
            lines.append(f"{label:14}" + "".join(cells))
        if self.cut_off:
            names = [f"P@{n}" for n in CUTOFFS if n > self.depth] + ["MRR"]
            lines.append(
                f"Cut off by lists of {self.depth}, so lower bounds: {', '.join(names)}. Raise induce's `top`."
            )
        if self.against:
            lines.append(str(self.against))
        return "\n".join([*lines, f"Signature: {self.signature}"])


def signature(gold: Dictionary, depth: int) -> str:
    """The settings that two scores must share to be comparable."""
    answers = gold_answers(gold)
    pairs = sorted(f"{source}\t{target}" for source, targets in answers.items() for target in targets)
    checksum = crc32("\n".join(pairs).encode())
    return f"gold:{checksum:08x}|words:{len(answers)}|answers:any|case:folded|depth:{depth}|version:{__version__}"


def evaluate(lexicon: Lexicon, gold: Dictionary, against: Lexicon | None = None) -> Evaluation:
    """Any of a word's gold translations is right, in any letter case."""
    ranks, covered = first_right_ranks(lexicon, gold)
    depth = int(lexicon.counts.max(initial=0))
    return Evaluation(
        words=len(ranks),
        covered_words=int(covered.sum()),
        all=figures_of(ranks),
        covered=figures_of(ranks[covered]),
        depth=depth,
        cut_off=bool((ranks[covered] == 0).any()),
        signature=signature(gold, depth),
        against=None if against is None else mcnemar(ranks == 1, first_right_ranks(against, gold)[0] == 1),
    )
