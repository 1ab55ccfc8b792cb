"""Word alignment of sentence pairs: two directional models that are trained to agree (Liang et al. 2006).

The published method is IBM model 1 with a preference for the diagonal (Dyer et al. 2013). `auto` goes on to a hidden
Markov model (Vogel et al. 1996), in which neighbours tend to link to neighbours. A link counts for the product of its
posteriors in the two directions. Only pairs that co-occur well are considered, so memory follows the vocabulary.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.alignment.hmm import MAX_LINE_TOKENS, Model, index_cells, link_tokens
from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats
from pictolex.core.corpus import Bitext, Tokens, split_batches
from pictolex.core.errors import InputError
from pictolex.core.progress import log, track

BATCH_TOKENS = 100_000
PIECE_TOKENS = 100  # longer lines are aligned piece by piece, since even loose translations keep the order of events
SMOOTHING = 0.5
MIN_COUNT = 0.01

MODEL_1 = Model(null_weight=1e-3)
# The transitions are loose enough for languages whose order differs, and halving any moves accuracy by under a point.
# The null weight is lower than in model 1 because the emission weights are multiplied by transition probabilities.
WORD_HMM = Model(null_weight=2e-4, stay=0.05, ahead=0.5, back=0.2, anywhere=0.25, decay=0.5)
PUBLISHED_ROUNDS = (MODEL_1, *[MODEL_1._replace(tension=2.0)] * 4)
ROUNDS = (MODEL_1, WORD_HMM, WORD_HMM)


class AlignmentCounts(NamedTuple):
    """Expected link counts of sources (rows) and targets (columns)."""

    counts: sparse.csr_array

    def probabilities(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """p(target | source) and p(source | target), both with sources as rows."""
        forward, backward = self.counts.copy(), self.counts.copy()
        forward.data /= np.repeat(self.counts.sum(axis=1) + np.float32(SMOOTHING), np.diff(forward.indptr))
        backward.data /= (self.counts.sum(axis=0) + np.float32(SMOOTHING))[backward.indices]
        return forward, backward

    def compute_emissions(self) -> Floats:
        """Return both probabilities of each stored pair, after a row of zeros for the pairs that are not stored."""
        emissions = np.zeros((self.counts.nnz + 1, 2), np.float32)
        emissions[1:, 0], emissions[1:, 1] = (table.data for table in self.probabilities())
        return emissions

    def scores(self) -> sparse.csr_array:
        """The geometric mean of the two probabilities."""
        forward, backward = self.probabilities()
        forward.data = np.sqrt(forward.data * backward.data)
        return forward


class TokenLinks(NamedTuple):
    """The likely links in some lines. Tokens are counted from the first of those lines."""

    lines: slice
    entries: Tokens  # indices into the data of the count matrix
    sources: Tokens
    targets: Tokens
    weights: Floats


def align_words(
    bitext: Bitext, cooccurrence: sparse.csr_array, rounds: Sequence[Model] = PUBLISHED_ROUNDS
) -> AlignmentCounts:
    """Return the link counts after one step of expectation maximisation with each model of `rounds`."""
    source, target = bitext
    overlong_count = int((np.maximum(np.diff(source.starts), np.diff(target.starts)) > MAX_LINE_TOKENS).sum())
    if 2 * overlong_count > len(source):
        raise InputError(f"{source.name}: most lines have over {MAX_LINE_TOKENS} words. Give documents as `documents`.")
    if overlong_count:
        log.warning("Word alignment skipped %s lines of over %d words.", f"{overlong_count:,}", MAX_LINE_TOKENS)
    counts = cooccurrence.power(2)
    for model in track(rounds, "Aligning words", len(rounds)):
        totals = np.zeros(counts.nnz)
        for links in token_links(bitext, AlignmentCounts(counts), model):
            np.add.at(totals, links.entries, links.weights.astype(np.float64))
        counts.data = np.where(totals > MIN_COUNT, totals, 0).astype(np.float32)
        counts.eliminate_zeros()
    return AlignmentCounts(counts)


def token_links(bitext: Bitext, counts: AlignmentCounts, model: Model) -> Iterator[TokenLinks]:
    """Yield the likely links of each batch of lines."""
    emissions = counts.compute_emissions()

    def link_batch(part: slice) -> TokenLinks:
        source, target = (corpus.read_lines(part) for corpus in bitext)
        links = link_tokens(source, target, index_cells(source, target, counts.counts), emissions, model)
        return TokenLinks(
            part, links.entries - np.int32(1), links.sources, links.targets, links.forward * links.backward
        )

    return in_threads(link_batch, split_batches(BATCH_TOKENS, *bitext))
