"""Self-learning: fit a map to a dictionary, read a better dictionary off the map, and repeat.

VecMap does hundreds of rounds over 20,000 words in all dimensions. Here the rounds that search for the alignment use
2,000 words on a few principal axes, and only the last ones, which polish it, are large.
"""

import numpy as np

from pictolex.core.arrays import NO_PAIRS, Floats, Indices, centred_unit_rows, unit_rows
from pictolex.core.progress import track
from pictolex.embeddings.linear import canonical, procrustes
from pictolex.embeddings.matching import Matches
from pictolex.search.csls import NEIGHBOURHOOD
from pictolex.search.index import Neighbours
from pictolex.search.nearest import likely_nearest_both_ways

SEARCH_WORDS = 2000
SEARCH_STAGES = ((64, 0.2, 20), (128, 0.5, 10))  # axes, the chance that a neighbour may be chosen, rounds
SETTLING_WORDS = (4000,) * 4
GROWING_WORDS = (10_000, 10_000, 20_000)


def refine(source: Floats, target: Floats, pairs: Indices, sizes: tuple[int, ...], kept: Indices = NO_PAIRS) -> Indices:
    """For each size, the mutual best pairs among that many words under the last pairs' map, with the `kept` pairs."""
    for size in track(sizes, "Self-learning", len(sizes)):
        matches = Matches.between(*canonical(source, target, pairs).leading_axes().apply(source[:size], target[:size]))
        pairs = np.r_[matches.mutual(), kept]
    return pairs


def search(
    source: Floats, target: Floats, start: Indices, rng: np.random.Generator, kept: Indices = NO_PAIRS
) -> Indices:
    """Escape from a poor start. Hiding neighbours at random keeps early mistakes from confirming themselves."""
    x, z = source[:SEARCH_WORDS], target[:SEARCH_WORDS]
    pairs = _noisy_matches(*procrustes(source, target, start).apply(x, z), SEARCH_STAGES[0][1], rng)
    x, z = _on_principal_axes(x), _on_principal_axes(z)
    kept = kept[kept.max(axis=1, initial=0) < SEARCH_WORDS]
    for axes, keep, rounds in SEARCH_STAGES:
        small = unit_rows(x[:, :axes]), unit_rows(z[:, :axes])
        for _ in track(range(rounds), "Searching for an alignment", rounds):
            pairs = _noisy_matches(*procrustes(*small, np.r_[pairs, kept]).apply(*small), keep, rng)
    return pairs


def _on_principal_axes(rows: Floats) -> Floats:
    rows = centred_unit_rows(rows)
    return rows @ np.ascontiguousarray(np.linalg.eigh(rows.T @ rows)[1][:, ::-1])


def _noisy_matches(x: Floats, z: Floats, keep: float, rng: np.random.Generator) -> Indices:
    forward, backward = likely_nearest_both_ways(x, z, NEIGHBOURHOOD)

    def hidden(nearest: Neighbours) -> Floats:
        return np.where(rng.random(nearest.scores.shape) < keep, np.float32(0), np.float32(10))

    return Matches.of_neighbours(forward, backward, hidden(forward), hidden(backward)).best_each_way()
