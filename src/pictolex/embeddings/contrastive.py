"""The contrastive linear map of Li et al. (2022), which they call stage C1."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices
from pictolex.core.progress import track
from pictolex.embeddings.linear import Map, whitened
from pictolex.embeddings.matching import Matches
from pictolex.search.index import Index

NEGATIVES_AMONG = 60_000
LONGEST_GRADIENT = 0.15
# Finding negatives is nearly all of the cost, so a step sees a batch of the pairs rather than all.
BATCH = 200
STEPS_PER_INDEX = 25  # the mapped rows' lengths change slowly


class Schedule(NamedTuple):
    rounds: int
    steps: int
    negatives: int
    rate: float
    decay: float
    frequent: int
    added: int
    tunes_on_added: bool


LARGE_SEED = Schedule(2, 200, 150, 1.5, 0.99, 60_000, 10_000, tunes_on_added=False)
SMALL_SEED = Schedule(3, 50, 60, 2.0, 1.0, 20_000, 6_000, tunes_on_added=True)


def contrastive(source: Floats, target: Floats, seed: Indices, rng: np.random.Generator) -> Map:
    """Rounds of: fit VecMap's map, push each pair apart from its nearest rivals, and add the best new pairs."""
    schedule = LARGE_SEED if len(seed) > 3000 else SMALL_SEED
    pairs = seed
    for number in track(range(1, schedule.rounds + 1), "Fitting the contrastive map", schedule.rounds):
        tuned_on = pairs if schedule.tunes_on_added else seed
        mapping = _tune(source, target, tuned_on, whitened(source, target, pairs), schedule, rng)
        if number < schedule.rounds:
            matches = Matches.between(*mapping.apply(source[: schedule.frequent], target[: schedule.frequent]))
            # The published counts suppose large vocabularies; in a small one they would take every word's guess.
            added = np.unique(matches.best_each_way(min(schedule.added, len(source) // 3, len(target) // 3)), axis=0)
            pairs = np.r_[seed, added[~np.isin(added[:, 0], seed[:, 0]) & ~np.isin(added[:, 1], seed[:, 1])]]
    return mapping


def _tune(
    source: Floats, target: Floats, pairs: Indices, start: Map, schedule: Schedule, rng: np.random.Generator
) -> Map:
    left, right = start
    assert left is not None and right is not None
    for step in range(schedule.steps):
        if step % STEPS_PER_INDEX == 0:
            sources = Index(divided_by_mapped_length(source[:NEGATIVES_AMONG], left))
            targets = Index(divided_by_mapped_length(target[:NEGATIVES_AMONG], right))
        batch = rng.permutation(pairs)[:BATCH]
        x, z = divided_by_mapped_length(source[batch[:, 0]], left), divided_by_mapped_length(target[batch[:, 1]], right)
        pull = loss_and_gradient(left @ right.T, x, z, batch, sources, targets, schedule.negatives)[1]
        to_left, to_right = pull @ right, pull.T @ left
        length = float(np.sqrt(np.vdot(to_left, to_left) + np.vdot(to_right, to_right)))
        rate = np.float32(schedule.rate * schedule.decay**step * min(1, LONGEST_GRADIENT / max(length, 1e-12)))
        left, right = left - rate * to_left, right - rate * to_right
    return Map(left, right)


def divided_by_mapped_length(rows: Floats, matrix: Floats) -> Floats:
    """With both sides so scaled, the cosine of xL and zR is x LRᵀ zᵀ, and neither side has to be mapped."""
    return rows / np.linalg.norm(rows @ matrix, axis=1, keepdims=True).clip(1e-12)


def loss_and_gradient(
    matrix: Floats, x: Floats, z: Floats, pairs: Indices, sources: Index, targets: Index, negatives: int
) -> tuple[float, Floats]:
    """The mean of -log(exp cos(pair) / Σ exp cos(pair and its negatives)), and its gradient with respect to LRᵀ."""
    mapped = x @ matrix
    rival_targets = _rivals(targets, mapped, pairs[:, 1], negatives)
    rival_sources = _rivals(sources, z @ matrix.T, pairs[:, 0], negatives)
    own = np.exp(np.einsum("ij,ij->i", mapped, z))[:, None]
    total = own + (rival_targets.sum(axis=1) + rival_sources.sum(axis=1))[:, None]
    gradient = x.T @ ((rival_targets @ targets.matrix + own * z) / total - z)
    gradient += (rival_sources @ sources.matrix / total).T @ z
    return float(-np.log(own / total).mean()), gradient / np.float32(len(x))


def _rivals(index: Index, queries: Floats, partners: Indices, count: int) -> sparse.csr_array:
    """exp(cosine) for each query's nearest words, less one: its partner, or else the furthest."""
    nearest, cosines = index.top(queries, min(count + 1, len(index.matrix)))
    left_out = nearest == partners[:, None]
    left_out[:, -1] |= ~left_out.any(axis=1)
    weights, starts = np.where(left_out, np.float32(0), np.exp(cosines)), np.arange(len(queries) + 1) * nearest.shape[1]
    return sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (len(queries), len(index.matrix)))
