"""A bilingual topic model: a pair of documents has one mixture of topics, and a topic has words in both languages."""

from functools import partial

import numpy as np
from scipy import sparse

from pictolex.alignment.cooccurrence import line_counts
from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, Indices
from pictolex.core.corpus import Bitext, split_batches
from pictolex.core.progress import track
from pictolex.search.index import dots

MOST_TOPICS = 400
ROUNDS, DOCUMENT_ROUNDS = 6, 6
WORD_PRIOR = 0.01
BATCH_TOKENS = 200_000


def topic_counts(documents: Bitext, words: tuple[Indices, Indices], rng: np.random.Generator) -> list[Floats]:
    """For the given words of each side, their expected counts in each topic, by variational inference."""
    topics, split = int(np.clip(len(documents[0]) // 3, 2, MOST_TOPICS)), len(words[0])
    parts = split_batches(BATCH_TOKENS, *documents)

    def bags(part: slice) -> sparse.csr_array:
        sides = [
            line_counts(side.read_lines(part), len(side.words))[:, own]
            for side, own in zip(documents, words, strict=True)
        ]
        return sparse.hstack(sides, format="csr")

    # Topics start as random groups of documents, which is already bilingual.
    counts = np.zeros((split + len(words[1]), topics), np.float32)
    groups = rng.permutation(len(documents[0])) % topics
    for part in parts:
        counts += bags(part).T @ np.eye(topics, dtype=np.float32)[groups[part]]
    for _ in track(range(ROUNDS), "Finding topics", ROUNDS):
        weights = np.concatenate([_expected(side + np.float32(WORD_PRIOR), 0) for side in np.split(counts, [split])])
        counts = weights * sum(in_threads(partial(_shares, weights=weights), map(bags, parts)))
    return np.split(counts, [split])


def _expected(counts: Floats, axis: int) -> Floats:
    """exp E[log p] under Dirichlet distributions, kept clear of the slow subnormal numbers."""
    from scipy.special import digamma  # slow to import

    return np.exp(np.maximum(digamma(counts) - digamma(counts.sum(axis=axis, keepdims=True)), -30))


def _shares(bags: sparse.csr_array, weights: Floats) -> Floats:
    """Fit these documents' mixtures, and return their words' topic counts divided by `weights`."""
    rows, columns = (side.astype(np.int64) for side in bags.tocoo().coords)
    mixtures, ratios = np.ones((bags.shape[0], weights.shape[1]), np.float32), bags.copy()
    for last in [False] * DOCUMENT_ROUNDS + [True]:
        ratios.data = bags.data / dots(mixtures, rows, weights, columns)
        if not last:
            mixtures = _expected(np.float32(min(1, 50 / weights.shape[1])) + mixtures * (ratios @ weights), 1)
    return ratios.T @ mixtures
