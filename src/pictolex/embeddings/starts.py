"""First dictionaries for self-learning that need no seed."""

from collections.abc import Sequence

import numpy as np

from pictolex.core.arrays import Floats, Indices, centred_unit_rows
from pictolex.core.folding import fold_word
from pictolex.core.pictures import PictureSets
from pictolex.core.progress import track
from pictolex.core.vocabulary import Vocabulary
from pictolex.embeddings.linear import canonical
from pictolex.embeddings.matching import Matches
from pictolex.signals.pictures import mean_pooled
from pictolex.signals.spelling import Spelling

SPELLED_WORDS, IDENTICAL_WORDS = 5000, 20_000
LEAST_LIKENESS = 0.7
STRUCTURE_WORDS = 2000
SPREADING_WORDS = 8000  # half of the names of things are rarer still, but each round costs the square of this
MOST_SPREADING_ROUNDS, SETTLED_SHARE = 8, 0.9


def alike_spellings(sources: Sequence[str], targets: Sequence[str]) -> Indices:
    """Frequent words and numerals that are spelt the same, and longer words that are spelt nearly so."""
    row_of = {fold_word(word): row for row, word in reversed(list(enumerate(targets[:IDENTICAL_WORDS])))}
    same = [
        (row, row_of[key]) for row, word in enumerate(sources[:IDENTICAL_WORDS]) if (key := fold_word(word)) in row_of
    ]
    long = np.array([row for row, word in enumerate(sources[:SPELLED_WORDS]) if len(word) > 4 and word.isalpha()], int)
    nearest, likeness = Spelling(sources[:SPELLED_WORDS], targets[:SPELLED_WORDS]).propose(long, 2)
    clear = (likeness[:, 0] >= LEAST_LIKENESS) & (likeness[:, 0] > likeness[:, 1])
    return np.unique(np.r_[np.array(same, int).reshape(-1, 2), np.column_stack([long, nearest[:, 0]])[clear]], axis=0)


def alike_pictures(source: PictureSets, target: PictureSets, sources: Vocabulary, targets: Vocabulary) -> Indices:
    """The words whose pictures match each other's best, as rows of `sources` and `targets`."""
    mutual = Matches.between(centred_unit_rows(mean_pooled(source)), centred_unit_rows(mean_pooled(target))).mutual()
    pairs = np.column_stack([sources.rows(source.words)[mutual[:, 0]], targets.rows(target.words)[mutual[:, 1]]])
    return pairs[pairs.min(axis=1) >= 0]


def spread(source: Floats, target: Floats, anchors: Indices) -> Indices:
    """Grow a dictionary from a few pairs that cover one part of the space, such as the names of things.

    A map fitted to them is right only near them, and few of the commonest words lie there. Self-learning among the
    commonest words therefore loses such a start in its first round, above all where they are spam or markup with no
    counterpart. So here the anchors stay, the rounds reach far enough to include the anchors' neighbours, and every
    word takes a partner: mutual pairs alone would only confirm the part that is already aligned.
    """
    pairs, partners = anchors, np.array(-1)
    for _ in track(range(MOST_SPREADING_ROUNDS), "Self-learning", MOST_SPREADING_ROUNDS):
        mapping = canonical(source, target, pairs)
        matches = Matches.between(*mapping.apply(source[:SPREADING_WORDS], target[:SPREADING_WORDS]))
        pairs = np.r_[anchors, matches.best_each_way()]
        if (matches.forward == partners).mean() >= SETTLED_SHARE:
            break
        partners = matches.forward
    return pairs


def alike_structure(source: Floats, target: Floats) -> Indices:
    """VecMap's unsupervised start: a word and its translation have alike sorted similarities to their own languages."""
    count = min(STRUCTURE_WORDS, len(source), len(target))
    return Matches.between(_profiles(source[:count]), _profiles(target[:count])).best_each_way()


def _profiles(rows: Floats) -> Floats:
    u, strengths, _ = np.linalg.svd(rows, full_matrices=False)
    return centred_unit_rows(np.sort(u * strengths @ u.T, axis=1))
