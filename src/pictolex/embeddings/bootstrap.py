"""BOOTSTRAP (Vulić and Moens 2013): reliable pairs from a topic model grow a shared space of contexts."""

from itertools import permutations

import numpy as np
from scipy import sparse

from pictolex.core.arrays import NO_PAIRS, Floats, Indices, unit_rows
from pictolex.core.corpus import Bitext, Corpus, split_batches
from pictolex.core.errors import InputError
from pictolex.embeddings.topics import topic_counts

WINDOW = 3
LEAST_COUNT, MOST_WORDS = 5, 5000  # of the words that may become dimensions
SEED_PAIRS, PAIRS_PER_ROUND = 500, 200


def bootstrap(documents: Bitext, rng: np.random.Generator) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Each side's context vectors, with a dimension for each pair of the final lexicon."""
    mine, theirs = (np.flatnonzero(side.counts >= LEAST_COUNT)[:MOST_WORDS] for side in documents)
    if not len(mine) or not len(theirs):
        raise InputError(f"`method=bootstrap` needs words that occur {LEAST_COUNT} times. Give more text.")
    # The Bhattacharyya coefficient of two words' distributions over topics.
    x, z = (unit_rows(np.sqrt(counts)) for counts in topic_counts(documents, (mine, theirs), rng))
    added = pairs = _surest_mutual(x @ z.T, SEED_PAIRS)
    contexts = [context_weights(side, words) for side, words in zip(documents, (mine, theirs), strict=True)]
    own = contexts[0][mine].tocsc(), contexts[1][theirs].tocsc()
    products, squares = np.zeros((len(mine), len(theirs)), np.float32), [np.full(1, 1e-12, np.float32)] * 2
    while len(added):
        x, z = (own[side][:, added[:, side]].toarray() for side in (0, 1))
        products += x @ z.T
        squares = [squares[0] + (x * x).sum(axis=1), squares[1] + (z * z).sum(axis=1)]
        rows, columns = (np.setdiff1d(np.arange(products.shape[side]), pairs[:, side]) for side in (0, 1))
        cosines = products[np.ix_(rows, columns)] / np.sqrt(np.outer(squares[0][rows], squares[1][columns]))
        found = _surest_mutual(cosines.astype(np.float32, copy=False), PAIRS_PER_ROUND)
        added = np.column_stack([rows[found[:, 0]], columns[found[:, 1]]])
        pairs = np.r_[pairs, added]
    return contexts[0][:, pairs[:, 0]], contexts[1][:, pairs[:, 1]]


def _surest_mutual(scores: Floats, most: int) -> Indices:
    if not scores.size:
        return NO_PAIRS
    choices, best = scores.argmax(axis=1), scores.max(axis=1)
    rows = np.flatnonzero((scores.max(axis=0)[choices] == best) & (best > 0))
    rows = rows[np.unique(choices[rows], return_index=True)[1]]
    rows = rows[np.argsort(-best[rows], kind="stable")[:most]]
    return np.column_stack([rows, choices[rows]])


def context_weights(corpus: Corpus, contexts: Indices, window: int = WINDOW) -> sparse.csr_array:
    """Positive, discounted pointwise mutual information of every word with the `contexts` that stand near it."""
    size = len(corpus.words)
    joint, column_of = sparse.csc_array((size, len(contexts)), dtype=np.float32), np.full(size, -1, np.int32)
    column_of[contexts] = np.arange(len(contexts))
    for part in split_batches(1 << 20, corpus):
        lines = corpus.read_lines(part)
        columns, group_ids = column_of[lines.tokens], lines.group_ids
        words, neighbours = [], []
        for gap in range(1, window + 1):
            is_near = group_ids[gap:] == group_ids[:-gap]
            for here, there in permutations([slice(gap, None), slice(None, -gap)]):
                is_counted = is_near & (columns[there] >= 0)
                words.append(lines.tokens[here][is_counted])
                neighbours.append(columns[there][is_counted])
        # Sorting one number for each pair is much quicker than SciPy's summing of duplicates.
        keys, counts = np.unique(
            np.concatenate(neighbours) * np.int64(size) + np.concatenate(words), return_counts=True
        )
        joint += sparse.csc_array((counts.astype(np.float32), np.divmod(keys, size)[::-1]), joint.shape)
    table = joint.tocoo()
    word_totals, context_totals = joint.sum(axis=1)[table.row], joint.sum(axis=0)[table.col]
    rarer = np.minimum(word_totals, context_totals)
    information = np.log(table.data * joint.sum() / word_totals / context_totals).clip(0)
    table.data = information * table.data / (table.data + 1) * rarer / (rarer + 1)
    table.eliminate_zeros()
    return table.tocsr()
