"""Nearest neighbours in one direction or both, from one multiplication, for uses that can bear a rare miss.

The exact search allows for the greatest possible rounding error, and so rescores hundreds of pairs for each word. This
one allows for the likely error. It ranks by the rounded products, and at the end rescores each word's k best and those
just behind them. Its scores are exact, but about one in ten thousand of the last places of a list goes to a runner-up.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.bits import GROUP, lowest_bit, reaching
from pictolex.compute.compiling import compiled, compiled_part
from pictolex.compute.machines import Machines, machines
from pictolex.compute.threads import for_each, in_threads
from pictolex.core.arrays import Floats, Indices, spans
from pictolex.search.index import Index, Neighbours, best_of, dots
from pictolex.search.kernels import dot, keep
from pictolex.search.products import Product, fastest_product
from pictolex.search.tiles import EPSILON, Packed, each_tile

LIKELY_DEVIATIONS = 2.5  # of the sum of both rows' errors, which is 3.5 standard deviations of the product's
SAMPLED_ROWS, SHARED = 256, 0.2  # rows are centred if their mean has this share of their squared length
# So few take a tenth of a second in float32, where compiling the loops for integers takes three seconds.
MAX_FLOAT_MULTIPLICATIONS, FLOAT_BLOCK_SCORES = 2 * 10**9, 1 << 19
LOWEST = np.finfo(np.float32).min


class _Hopefuls(NamedTuple):
    """Each word's partners so far, by rounded score: its k best, and all that are within its slack of those."""

    partners: NDArray[np.int32]
    scores: Floats
    counts: NDArray[np.int32]
    needed: Floats  # to join them
    slacks: Floats

    @classmethod
    def empty(cls, words: Packed, others: Packed, k: int) -> _Hopefuls:
        """Errors in d dimensions are independent, so they add up to 1/√d of their bound."""
        dimensions, size = words.matrix.shape[1], (len(words.matrix), 4 * k + 16)
        slacks = words.rounding.slacks(others.rounding) * min(1, LIKELY_DEVIATIONS / dimensions**0.5)
        slacks += 2 * EPSILON * dimensions**0.5 * words.rounding.lengths * others.rounding.lengths.max()
        lists = np.empty(size, np.int32), np.empty(size, np.float32), np.zeros(size[0], np.int32)
        return cls(*lists, np.full(size[0], LOWEST), slacks.astype(np.float32))

    def select(self, rows: slice) -> list[NDArray[Any]]:
        return [column[rows] for column in self]


def likely_nearest(queries: Floats, targets: Floats, k: int, product: Product | None = None) -> Neighbours:
    """Each query's k nearest targets."""
    return _search(queries, targets, k, product, both_ways=False)[0]


def likely_nearest_both_ways(
    sources: Floats, targets: Floats, k: int, product: Product | None = None
) -> tuple[Neighbours, Neighbours]:
    """Each source's k nearest targets, and each target's k nearest sources."""
    forward, backward = _search(sources, targets, k, product, both_ways=True)
    return forward, backward


def _search(sources: Floats, targets: Floats, k: int, product: Product | None, both_ways: bool) -> list[Neighbours]:
    if machines.get() != Machines() or not len(sources) or not len(targets):
        return [Index(z).top(x, k) for x, z in [(sources, targets), (targets, sources)][: 1 + both_ways]]
    sources, targets = (np.ascontiguousarray(side, np.float32) for side in (sources, targets))
    if not product and sources.size * len(targets) <= MAX_FLOAT_MULTIPLICATIONS:
        return [_search_floats(x, z, k) for x, z in [(sources, targets), (targets, sources)][: 1 + both_ways]]
    product = product or fastest_product(max(len(targets), len(sources) * both_ways), targets.shape[1])
    (x_rows, x_offsets), (z_rows, z_offsets) = _centred(sources, targets)
    x, z = Packed.as_queries(product, x_rows), Packed.as_targets(product, z_rows)
    forward = _Hopefuls.empty(x, z, k)
    backward = _Hopefuls.empty(z, x, k) if both_ways else _Hopefuls(*forward.select(slice(0)))

    def collect(tile: NDArray[Any], rows: slice, columns: slice) -> None:
        terms = x.rounding.scales[rows], x_offsets[rows], z.rounding.scales[columns], z_offsets[columns]
        room = np.full((2, columns.stop - columns.start + GROUP), np.nan, np.float32)
        _collect(tile, *terms, rows.start, columns.start, k, *forward.select(rows), *backward.select(columns), *room)

    each_tile(collect, product, x, z, columns_too=both_ways)
    directions = [(forward, sources, targets), (backward, targets, sources)]
    return [_rescored(*direction, k) for direction in directions[: 1 + both_ways]]


def _search_floats(queries: Floats, targets: Floats, k: int) -> Neighbours:
    """Choose by BLAS's products, and score the choices with `dot`, as every other search does."""
    blocks = spans(len(queries), 1 + FLOAT_BLOCK_SCORES // len(targets))
    chosen = np.concatenate(
        list(in_threads(lambda rows: Neighbours.of_block(queries[rows] @ targets.T, k).targets, blocks))
    )
    rows, columns = np.flatnonzero(chosen >= 0) // k, chosen[chosen >= 0]
    return best_of(rows, columns, dots(queries, rows, targets, columns), len(queries), k)


def _centred(x: Floats, z: Floats) -> list[tuple[Floats, Floats]]:
    """Each side's rows to be rounded, and what to add for each row to make up their products.

    What all of a side's rows share, as an encoder's features do, only adds to the rounding error. With means a and b,
    x · z = (x - a) · (z - b) + (x - a) · b + a · z.
    """
    samples = [side[:: 1 + len(side) // SAMPLED_ROWS] for side in (x, z)]
    a, b = means = [sample.mean(axis=0) for sample in samples]
    shares = (mean @ mean > SHARED * (rows**2).sum(axis=1).mean() for mean, rows in zip(means, samples, strict=True))
    if min(len(x), len(z)) < SAMPLED_ROWS or not any(shares):
        return [(side, np.zeros(len(side), np.float32)) for side in (x, z)]
    return [(x - a, x @ b - a @ b), (z - b, z @ a)]


def _rescored(hopefuls: _Hopefuls, words: Floats, others: Floats, k: int) -> Neighbours:
    found = Neighbours.empty(len(words), k)

    def rescore(rows: slice) -> None:
        lists = hopefuls.partners[rows], hopefuls.counts[rows]
        _keep_exact(words[rows], others, *lists, found.targets[rows], found.scores[rows])

    for_each(rescore, spans(len(words), 1024))
    # A full list may have turned away a partner that rounding cannot tell from the k best.
    if len(full := np.flatnonzero(hopefuls.counts == hopefuls.partners.shape[1])):
        found.targets[full], found.scores[full] = Index(others).top(words[full], k)
    return found


@compiled_part(forceinline=True, _nrt=False)
def _offer(
    partners: NDArray[np.int32],
    scores: Floats,
    counts: NDArray[np.int32],
    needed: Floats,
    slacks: Floats,
    k: int,
    word: int,
    partner: int,
    score: np.float32,
) -> None:
    """Insert a score that is high enough, and drop the partners that it leaves too far behind."""
    room = partners.shape[1]
    place = last = min(counts[word], room - 1)
    while place > 0 and scores[word, place - 1] < score:
        partners[word, place], scores[word, place] = partners[word, place - 1], scores[word, place - 1]
        place -= 1
    partners[word, place], scores[word, place] = partner, score
    if last >= k - 1:
        least = scores[word, k - 1] - slacks[word]
        while scores[word, last] < least:
            last -= 1
        needed[word] = scores[word, last] if last == room - 1 else least
    counts[word] = last + 1


@compiled(fastmath={"contract"}, _nrt=False)
def _collect(
    tile: NDArray[Any],
    row_scales: Floats,
    row_offsets: Floats,
    column_scales: Floats,
    column_offsets: Floats,
    first_row: int,
    first_column: int,
    k: int,
    row_partners: NDArray[np.int32],
    row_scores: Floats,
    row_counts: NDArray[np.int32],
    row_needed: Floats,
    row_slacks: Floats,
    column_partners: NDArray[np.int32],
    column_scores: Floats,
    column_counts: NDArray[np.int32],
    column_needed: Floats,
    column_slacks: Floats,
    values: Floats,
    limits: Floats,
) -> None:
    """Offer a tile's scores to the `_Hopefuls` of its rows, and to those of its columns if any are given.

    `values` and `limits` are room, full of NaN.
    """
    width = len(column_scales)
    for j in range(len(column_needed)):
        limits[j] = column_needed[j]
    for i in range(len(row_scales)):
        scale, offset = row_scales[i], row_offsets[i]
        for j in range(width):
            values[j] = np.float32(tile[i, j]) * column_scales[j] * scale + column_offsets[j] + offset
        for start in range(0, width, GROUP):
            bits = reaching(values, start, row_needed[i])
            while bits:
                j, bits = start + lowest_bit(bits), bits & (bits - 1)
                if values[j] >= row_needed[i]:
                    _offer(
                        row_partners, row_scores, row_counts, row_needed, row_slacks, k, i, first_column + j, values[j]
                    )
            bits = reaching(values, start, limits)
            while bits:
                j, bits = start + lowest_bit(bits), bits & (bits - 1)
                _offer(
                    column_partners, column_scores, column_counts, limits, column_slacks, k, j, first_row + i, values[j]
                )
    for j in range(len(column_needed)):
        column_needed[j] = limits[j]


@compiled(_nrt=False)
def _keep_exact(
    words: Floats, others: Floats, partners: NDArray[np.int32], counts: NDArray[np.int32], best: Indices, scores: Floats
) -> None:
    for word in range(len(words)):
        for place in range(counts[word]):
            partner = np.int64(partners[word, place])
            keep(best, scores, word, partner, dot(words, word, others, partner))
