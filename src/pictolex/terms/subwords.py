"""The units that are aligned: tokens split at hyphens, into Han characters, and into the parts of compounds."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import Indices, compute_offsets, ranges
from pictolex.core.corpus import Lines
from pictolex.terms.token_table import TokenTable

MIN_PART_LENGTH = 4  # letters; with 3, words are often split by accident
MAX_COMPOUND_LENGTH = 60  # letters, above which a token is noise
UNSEEN_COUNT = 0.9  # of a longer part that is no word of the text: enough to split it from a part that occurs twice
_PIECE = re.compile("[\u3400-\u9fff]|[^-/_\u3400-\u9fff]+")


class Subwords(NamedTuple):
    """`lines` has indices into `texts`. Token `i` is the subwords `token_offsets[i]:token_offsets[i + 1]`."""

    texts: list[str]
    lines: Lines
    token_offsets: Indices


def split_subwords(table: TokenTable) -> Subwords:
    lemma_ids = np.flatnonzero(table.counts)
    lemmas = [table.lemmas[index].lower() for index in lemma_ids.tolist()]
    pieces_by_lemma = [_PIECE.findall(lemma) or [lemma] for lemma in lemmas]
    piece_counts: Counter[str] = Counter()
    for pieces, count in zip(pieces_by_lemma, table.counts[lemma_ids].tolist(), strict=True):
        for piece in pieces:
            piece_counts[piece] += count
    ids_by_text: dict[str, int] = {}
    ids_by_lemma = [
        [
            ids_by_text.setdefault(part, len(ids_by_text))
            for piece in pieces
            for part in split_compound(piece, piece_counts)
        ]
        for pieces in pieces_by_lemma
    ]
    sizes, rows = np.fromiter(map(len, ids_by_lemma), np.int64), np.searchsorted(lemma_ids, table.lemma_ids)
    flat_ids = np.array([index for ids in ids_by_lemma for index in ids], np.int32)
    token_offsets = compute_offsets(sizes[rows])
    lines = Lines(flat_ids[ranges(compute_offsets(sizes)[rows], sizes[rows])], token_offsets[table.offsets])
    return Subwords(list(ids_by_text), lines, token_offsets)


def split_compound(word: str, counts: Counter[str]) -> list[str]:
    """Split where the geometric mean of the parts' `counts` exceeds the count of `word` (Koehn and Knight 2003).

    One letter may link the parts, as the s of "Erholungsphase" does.
    """
    if not 2 * MIN_PART_LENGTH <= len(word) <= MAX_COMPOUND_LENGTH:
        return [word]

    def get_count(part: str) -> float:
        return counts.get(part) or UNSEEN_COUNT * (len(part) > MIN_PART_LENGTH)

    best_product, halves = float(counts.get(word, 1)) ** 2, None
    for index in range(MIN_PART_LENGTH, len(word) - MIN_PART_LENGTH + 1):
        right_count = get_count(word[index:])
        for left in (word[:index], word[: index - 1])[: 1 + (index > MIN_PART_LENGTH)]:
            if (product := get_count(left) * right_count) > best_product:
                best_product, halves = product, (left, word[index:])
    return [part for half in halves for part in split_compound(half, counts)] if halves else [word]
