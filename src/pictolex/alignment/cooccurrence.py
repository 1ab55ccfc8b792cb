"""Which words occur in the same pairs of lines."""

from functools import partial

import numpy as np
from scipy import sparse

from pictolex.compute.compiling import compiled, compiled_part
from pictolex.compute.threads import for_each, in_threads
from pictolex.core.arrays import Floats, Indices, compute_offsets
from pictolex.core.corpus import Bitext, Corpus, Lines, Tokens, split_batches
from pictolex.core.progress import track

BATCH_TOKENS = 1 << 21
PARTNERS = 50


def line_counts(lines: Lines, words: int) -> sparse.csr_array:
    """How often each line holds each word."""
    ones = np.ones(len(lines.tokens), np.float32)
    counts = sparse.csr_array(
        (ones, lines.tokens.copy(), lines.offsets.astype(np.int32)), (len(lines.offsets) - 1, words)
    )
    counts.sum_duplicates()
    return counts


def _weights(side: tuple[Corpus, Floats], part: slice) -> sparse.csr_array:
    """Root counts, times each word's scale."""
    corpus, scales = side
    weights = line_counts(corpus.read_lines(part), len(corpus.words))
    weights.data = np.sqrt(weights.data) * scales[weights.indices]
    return weights


def cooccurrence(bitext: Bitext, partners: int = PARTNERS) -> sparse.csr_array:
    """The cosine of two words' root counts over the lines, for each word's best `partners` in either direction.

    Only the best so far are kept from one batch to the next, so in a long corpus a weak pair's score can fall short.
    """
    # The squares of root counts add up to the counts.
    scales = [(1 / np.sqrt(np.maximum(corpus.counts, 1))).astype(np.float32) for corpus in bitext]
    best = [np.full((len(scale), partners), -1, np.int32) for scale in scales]
    scores = [np.zeros((len(scale), partners), np.float32) for scale in scales]
    for part in track(parts := split_batches(BATCH_TOKENS, *bitext), "Counting", len(parts)):
        by_line = list(in_threads(partial(_weights, part=part), zip(bitext, scales, strict=True)))

        def add(side: int, by_line: list[sparse.csr_array] = by_line) -> None:
            mine, theirs = by_line[side].tocsc(), by_line[1 - side]
            arrays = [array for matrix in (mine, theirs) for array in (matrix.indptr, matrix.indices, matrix.data)]
            sums, totals = np.zeros((2, theirs.shape[1]), np.float32)
            touched, bits = np.empty(len(sums) + 1, np.uint32), totals.view(np.int32)  # ordered as positive floats are
            _add_batch(*arrays, sums, touched, totals, bits, best[side], scores[side])

        for_each(add, [0, 1])

    def table(side: int) -> sparse.csr_array:
        is_filled, shape = best[side] >= 0, (len(scales[side]), len(scales[1 - side]))
        starts = compute_offsets(is_filled.sum(axis=1)).astype(np.int32)
        return sparse.csr_array((scores[side][is_filled], best[side][is_filled], starts), shape)

    # Transposing sorts each row's columns, and in less time than a sort would.
    forward, backward = in_threads(lambda side: table(side).T.tocsr(), [0, 1])
    return forward.T.tocsr().maximum(backward)


@compiled_part()
def _cut_off(bits: Tokens, count: int, most: int) -> tuple[int, int]:
    """A number that at most `most` of the first `count` exceed, and how many that equal it fit beside those.

    Counting is vectorised, so a bisection is quicker than keeping a sorted list.
    """
    low, high, above = 0, 0x7FFFFFFF, 0
    while count > most and low < high and above < most:
        middle, exceeding = np.int32((low + high) >> 1), np.int32(0)
        for at in range(count):
            exceeding = np.int32(exceeding + np.int32(bits[at] > middle))
        if exceeding > most:
            low = int(middle) + 1
        else:
            high, above = int(middle), int(exceeding)
    return (high, most - above) if count > most else (0, most)


@compiled(_nrt=False)
def _add_batch(
    word_starts: Indices,
    word_lines: Tokens,
    word_weights: Floats,
    line_starts: Indices,
    line_words: Tokens,
    line_weights: Floats,
    sums: Floats,
    touched: Tokens,
    totals: Floats,
    bits: Tokens,
    best: Tokens,
    scores: Floats,
) -> None:
    for word in range(len(best)):
        if word_starts[word] == word_starts[word + 1]:
            continue
        count = 0
        for place in range(best.shape[1]):
            if best[word, place] >= 0:
                touched[count], sums[best[word, place]] = best[word, place], scores[word, place]
                count += 1
            best[word, place], scores[word, place] = -1, 0
        for entry in range(word_starts[word], word_starts[word + 1]):
            line, weight = word_lines[entry], word_weights[entry]
            for at in range(np.uint64(line_starts[line]), np.uint64(line_starts[line + 1])):
                other = np.uint32(line_words[at])
                touched[np.uint64(count)] = other
                count += sums[other] == 0
                sums[other] += weight * line_weights[at]
        for at in range(count):
            totals[at], sums[touched[at]] = sums[touched[at]], 0
        (least, ties), place = _cut_off(bits, count, best.shape[1]), 0
        for at in range(count):
            if bits[at] > least or (bits[at] == least and ties > 0):
                best[word, place], scores[word, place] = touched[at], totals[at]
                place, ties = place + 1, ties - (bits[at] == least)
