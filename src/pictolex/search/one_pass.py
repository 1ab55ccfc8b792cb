"""All that CSLS needs for every word, from one product of the two spaces.

Each source's list is ranked with the hubness of the targets, which is not known until every source has been seen. But
the sources are taken in random shares, and the mean over those seen so far bounds it from below, ever more closely. So
each share makes its shortlists with the bounds of its time, and the caller checks afterwards which were long enough.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.bits import GROUP, lowest_bit, reaching
from pictolex.compute.compiling import compiled
from pictolex.compute.threads import thread_count
from pictolex.core.arrays import Floats, Indices
from pictolex.core.progress import track
from pictolex.search.index import MOST_RESCORED, MOST_TASK_ROWS, Neighbours
from pictolex.search.kernels import dot, keep
from pictolex.search.products import FloatProduct, Product, fastest_product
from pictolex.search.tiles import EPSILON, Packed, each_tile

FEWEST_SHARES = 8
LEAST_SEEN = 0.1  # of the sources. Before that the bounds are so loose that hardly a shortlist would be long enough


class OnePass(NamedTuple):
    """The scores of each source's and each target's nearest, and some shares of the sources with their shortlists."""

    forward: Floats
    backward: Floats
    shortlists: list[tuple[Indices, Neighbours]]  # by the cosine less half the bound


def in_one_pass(sources: Floats, targets: Floats, nearest: int, listed: int) -> OnePass:
    """Takes unit rows. There must be at least `nearest` sources in LEAST_SEEN of them."""
    product = fastest_product(*targets.shape)
    z = Packed.as_targets(product, targets)
    backward = Neighbours.empty(len(targets), nearest)
    found = OnePass(np.empty((len(sources), nearest), np.float32), backward.scores, [])
    order = np.random.default_rng(0).permutation(len(sources))
    shares = np.array_split(order, max(FEWEST_SHARES, len(sources) // (thread_count() * MOST_TASK_ROWS)))
    for number, rows in enumerate(track(shares, "Searching", len(shares))):
        is_listing = number >= LEAST_SEEN * len(shares)
        halves = backward.scores.mean(axis=1) / np.float32(2) if is_listing else None
        x = Packed.as_queries(product, sources[rows])
        forward, shortlists = Neighbours.empty(len(rows), nearest), Neighbours.empty(len(rows), listed)
        rescored = _search_share(product, x, z, halves, forward, backward, shortlists)
        found.forward[rows] = forward.scores
        if is_listing:
            found.shortlists.append((rows, shortlists))
        if number and rescored > MOST_RESCORED * len(rows) * len(targets):
            product = FloatProduct()
            z = Packed.as_targets(product, targets)
    return found


def _search_share(
    product: Product,
    x: Packed,
    z: Packed,
    penalties: Floats | None,
    forward: Neighbours,
    backward: Neighbours,
    shortlists: Neighbours,
) -> int:
    """Returns how many pairs were rescored. With no `penalties`, no target reaches a shortlist."""
    # A pair's slack is the sum of its two words' slacks.
    slacks = x.rounding.errors * z.rounding.lengths.max() + np.float32(2 * EPSILON * (x.matrix.shape[1] + 8))
    target_slacks = z.rounding.errors * x.rounding.lengths.max()
    charged = np.full(len(z.matrix), np.nan, np.float32) if penalties is None else penalties
    counts = []

    def scan(tile: NDArray[Any], rows: slice, columns: slice) -> None:
        sources = x.matrix[rows], x.rounding.scales[rows], slacks[rows]
        targets = z.matrix[columns], z.rounding.scales[columns], target_slacks[columns], charged[columns]
        lists = *forward.select(rows), *shortlists.select(rows), *backward.select(columns)
        room = np.full((3, len(targets[0]) + GROUP), np.nan, np.float32)
        counts.append(_scan(tile, *sources, *targets, columns.start, *lists, *room))

    each_tile(scan, product, x, z, columns_too=True)
    return sum(counts)


@compiled(_nrt=False)
def _scan(
    tile: NDArray[Any],
    sources: Floats,
    source_scales: Floats,
    slacks: Floats,
    targets: Floats,
    target_scales: Floats,
    target_slacks: Floats,
    penalties: Floats,
    first_target: int,
    forward: Indices,
    forward_scores: Floats,
    listed: Indices,
    listed_scores: Floats,
    backward: Indices,
    backward_scores: Floats,
    ceilings: Floats,
    penalised: Floats,
    needed: Floats,
) -> int:
    """Rescore each pair that could belong in any of the three lists. The last three arrays are room, full of NaN."""
    rescored = 0
    for j in range(len(targets)):
        needed[j] = backward_scores[j, -1]
    for i in range(len(sources)):
        scale, slack = source_scales[i], slacks[i]
        for j in range(len(targets)):
            ceilings[j] = ceiling = np.float32(tile[i, j]) * target_scales[j] * scale + slack + target_slacks[j]
            penalised[j] = ceiling - penalties[j]
        for start in range(0, len(targets), GROUP):
            bits = reaching(ceilings, start, forward_scores[i, -1]) | reaching(ceilings, start, needed)
            bits |= reaching(penalised, start, listed_scores[i, -1])
            while bits:
                j, bits = start + lowest_bit(bits), bits & (bits - 1)
                score, rescored = dot(sources, i, targets, j), rescored + 1
                keep(forward, forward_scores, i, first_target + j, score)
                keep(listed, listed_scores, i, first_target + j, score - penalties[j])
                keep(backward, backward_scores, j, i, score)
                needed[j] = backward_scores[j, -1]
    return rescored
