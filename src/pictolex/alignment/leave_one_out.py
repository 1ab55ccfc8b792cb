"""Token alignment for little text, in which most words occur once or twice.

Each line is aligned by `hmm` with the link counts of all other lines, so a rare word cannot reinforce its own links.
Similar spellings act as prior counts. The two directions share their counts (Liang et al. 2006).
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import LCSseq
from scipy import sparse

from pictolex.alignment.cooccurrence import line_counts
from pictolex.alignment.hmm import Cells, Links, Model, index_cells, link_tokens
from pictolex.alignment.word_alignment import WORD_HMM
from pictolex.compute.compiling import compiled
from pictolex.core.arrays import Doubles, Floats, Indices, code_points, compute_offsets
from pictolex.core.corpus import Lines, Tokens
from pictolex.core.progress import track
from pictolex.core.sorting import argsort_keys

# These were chosen on five memories with glossaries. Halving or doubling any moves span accuracy by under a point.
MODEL = WORD_HMM._replace(null_weight=0.1, min_link=1e-4)  # the emission weight of an unknown pair is about 1
CHARACTER_MODEL = MODEL._replace(stay=0.3, min_link=2e-5)  # for units of which several often translate one word
ROUND_COUNT = 3
BATCH_COUNT = 12
PRIOR_LINKS = 5  # the number of links at which a word's own counts weigh as much as independence
COGNATE_LINKS = 1.5  # the prior count of a pair with the same spelling


class Alignment(NamedTuple):
    """Matrices with a row for each source token and a column for each target token."""

    forward: sparse.csr_array
    backward: sparse.csr_array
    similarities: sparse.csr_array


def align_tokens(
    source: Lines, target: Lines, source_words: Sequence[str], target_words: Sequence[str], model: Model = MODEL
) -> Alignment:
    """Return the link posteriors of paired lines, whose tokens are indices into the two word lists."""
    pairs = (line_counts(source, len(source_words)).T.tocsr() @ line_counts(target, len(target_words))).tocsr()
    frequencies = [
        np.bincount(lines.tokens, minlength=size) for lines, size in zip((source, target), pairs.shape, strict=True)
    ]
    rows = np.repeat(np.arange(pairs.shape[0]), np.diff(pairs.indptr))
    similarities = np.append(np.float32(0), compare_spellings(source_words, target_words, rows, pairs.indices))
    mean_tokens = (len(source.tokens) + len(target.tokens)) / 2
    inverse_frequencies = [(mean_tokens / counts.clip(1)).astype(np.float32) for counts in frequencies]
    link_counts = [np.zeros(size) for size in (pairs.nnz + 1, *pairs.shape)]

    cuts = np.unique(np.linspace(0, len(source.offsets) - 1, BATCH_COUNT + 1).astype(int)).tolist()
    batches = [_Batch(source, target, slice(start, stop), pairs) for start, stop in pairwise(cuts)]
    for _ in track(range(ROUND_COUNT), "Aligning phrases", ROUND_COUNT):
        for batch in batches:
            batch.realign(model, link_counts, similarities, inverse_frequencies)

    entries, sources, targets, forward, backward = (
        np.concatenate(column) for column in zip(*(batch.get_links() for batch in batches), strict=True)
    )
    indptr, shape = (
        compute_offsets(np.bincount(sources, minlength=len(source.tokens))),
        (len(source.tokens), len(target.tokens)),
    )
    return Alignment(
        *(sparse.csr_array((data, targets, indptr), shape) for data in (forward, backward, similarities[entries]))
    )


def compare_spellings(
    source_words: Sequence[str], target_words: Sequence[str], rows: Indices, columns: Indices
) -> Floats:
    """Return the evidence, from 0 to 1, that each pair of words are cognates.

    It rises with their normalized insertion and deletion similarity, from where unrelated words end (0.5) to where
    related ones begin (0.8), and counts less in words that share under 5 letters. Equal words get at least 0.49.
    """
    spellings = [
        np.array([anyascii(word).lower() or word for word in words], object) for words in (source_words, target_words)
    ]
    lengths = [np.fromiter(map(len, words), np.float32, len(words)) for words in spellings]
    # Each letter that only one word has shortens their common subsequence, which rules out most pairs cheaply.
    source_masks, target_masks = (
        _mask_letters(spellings[0].tolist())[rows],
        _mask_letters(spellings[1].tolist())[columns],
    )
    source_lengths, target_lengths = lengths[0][rows], lengths[1][columns]
    upper_bounds = np.minimum(
        source_lengths - np.bitwise_count(source_masks & ~target_masks),
        target_lengths - np.bitwise_count(target_masks & ~source_masks),
    )
    kept = np.flatnonzero(4 * upper_bounds > source_lengths + target_lengths)
    common = np.zeros(len(rows), np.float32)
    common[kept] = process.cpdist(
        spellings[0][rows[kept]], spellings[1][columns[kept]], scorer=LCSseq.similarity, dtype=np.float32
    ).ravel()
    whole = 2 * common / (source_lengths + target_lengths)
    score = ((whole - 0.5) / 0.3).clip(0, 1) * ((common - 2) / 3).clip(0, 1)
    return np.asarray(np.maximum(score, 0.7 * (whole == 1)) ** 2, np.float32)


def _mask_letters(words: list[str]) -> Tokens:
    """Return a bit set of each word's characters. The 26 letters have bits of their own."""
    codes, offsets = code_points(words)
    return np.bitwise_or.reduceat(1 << (codes % 31).astype(np.int32), offsets[:-1])


class _Batch:
    """Consecutive lines whose links are replaced together, so that later batches of a round use the new counts."""

    def __init__(self, source: Lines, target: Lines, part: slice, pairs: sparse.csr_array) -> None:
        self._first_tokens = source.offsets[part.start], target.offsets[part.start]
        self._source, self._target = (
            Lines(
                side.tokens[side.offsets[part.start] : side.offsets[part.stop]],
                side.offsets[part.start : part.stop + 1] - side.offsets[part.start],
            )
            for side in (source, target)
        )
        self._cells = index_cells(self._source, self._target, pairs)
        self._links = Links(*np.empty((3, 0), np.int32), *np.empty((2, 0), np.float32))

    def realign(
        self, model: Model, link_counts: list[Doubles], similarities: Floats, inverse_frequencies: list[Floats]
    ) -> None:
        """Align the lines again, and update `link_counts`: those of pairs, of source words and of target words."""
        emissions = np.empty((len(self._cells.entries), 2), np.float32)
        ids, weights = self._get_counted_links()
        link_offsets = np.searchsorted(self._links.sources, self._source.offsets)
        _compute_emissions(
            *self._source,
            *self._target,
            *self._cells,
            link_offsets,
            ids,
            weights,
            *link_counts,
            similarities,
            *inverse_frequencies,
            emissions,
        )
        self._add_counts(link_counts, -1)
        cells = Cells(self._cells.offsets, np.arange(len(emissions), dtype=np.int32))
        links = link_tokens(self._source, self._target, cells, emissions, model)
        order = argsort_keys(links.entries)
        links = Links._make(column[order] for column in links)
        self._links = links._replace(entries=self._cells.entries[links.entries])
        self._add_counts(link_counts, 1)

    def get_links(self) -> Links:
        """Return the links with the token indices of the whole text."""
        links = self._links
        return links._replace(
            sources=links.sources + self._first_tokens[0], targets=links.targets + self._first_tokens[1]
        )

    def _get_counted_links(self) -> tuple[Tokens, Doubles]:
        links = self._links
        ids = np.array([links.entries, self._source.tokens[links.sources], self._target.tokens[links.targets]])
        return ids, np.sqrt(links.forward * links.backward, dtype=np.float64)

    def _add_counts(self, link_counts: list[Doubles], sign: int) -> None:
        ids, weights = self._get_counted_links()
        for counts, indices in zip(link_counts, ids, strict=True):
            np.add.at(counts, indices, sign * weights)


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _compute_emissions(
    source: Tokens,
    source_offsets: Indices,
    target: Tokens,
    target_offsets: Indices,
    cell_offsets: Indices,
    entries: Tokens,
    link_offsets: Indices,
    link_ids: Tokens,
    link_weights: Doubles,
    pair_counts: Doubles,
    source_counts: Doubles,
    target_counts: Doubles,
    similarities: Floats,
    source_scales: Floats,
    target_scales: Floats,
    emissions: Floats,
) -> None:
    """Write p(target | source) / p(target) and its reverse for each cell, without the links of the cell's own line."""
    for line in range(len(source_offsets) - 1):
        for link in range(link_offsets[line], link_offsets[line + 1]):
            pair_counts[link_ids[0, link]] -= link_weights[link]
            source_counts[link_ids[1, link]] -= link_weights[link]
            target_counts[link_ids[2, link]] -= link_weights[link]
        for token in range(source_offsets[line], source_offsets[line + 1]):
            source_word, shift = source[token], target_offsets[line] - cell_offsets[token]
            for cell in range(cell_offsets[token], cell_offsets[token + 1]):
                target_word, entry = target[cell + shift], entries[cell]
                count = abs(pair_counts[entry]) + COGNATE_LINKS * similarities[entry]  # rounding can leave it below 0
                forward, backward = count * target_scales[target_word], count * source_scales[source_word]
                emissions[cell, 0] = (forward + PRIOR_LINKS) / (source_counts[source_word] + PRIOR_LINKS)
                emissions[cell, 1] = (backward + PRIOR_LINKS) / (target_counts[target_word] + PRIOR_LINKS)
        for link in range(link_offsets[line], link_offsets[line + 1]):
            pair_counts[link_ids[0, link]] += link_weights[link]
            source_counts[link_ids[1, link]] += link_weights[link]
            target_counts[link_ids[2, link]] += link_weights[link]
