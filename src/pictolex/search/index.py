"""Exact top-k by dot product.

Tiles are multiplied in small integers, and every pair that comes within their slack of a query's list is rescored in
float32. So the result is the float32 one for any data; where rounding rules out too little, tiles go back to float32.
"""

from typing import NamedTuple

import numpy as np

from pictolex.compute.machines import Recipe, machines
from pictolex.compute.threads import for_each, in_threads, thread_count
from pictolex.core.arrays import Floats, Indices, spans
from pictolex.core.progress import track
from pictolex.search import kernels
from pictolex.search.products import FloatProduct, Product, fastest_product
from pictolex.search.sieve import Sieve
from pictolex.search.tiles import EPSILON, TILE_COLUMNS, Tiles, equal_shares, tile_shape

MOST_TASK_ROWS = 2048  # rows that reuse a tile's targets while those are in cache
MOST_RESCORED = 0.07  # past this share of a tile, multiplying in float32 is the cheaper way
# Below these, sending the targets to a cluster takes longer than searching them here.
FEWEST_CLUSTER_QUERIES, FEWEST_CLUSTER_MULTIPLICATIONS = 4096, 10**11


class Neighbours(NamedTuple):
    """Each query's best targets and their scores, best first. Unfilled places hold -1 and -inf."""

    targets: Indices
    scores: Floats

    @classmethod
    def empty(cls, queries: int, k: int) -> Neighbours:
        return cls(np.full((queries, k), -1), np.full((queries, k), -np.inf, np.float32))

    @classmethod
    def of_block(cls, scores: Floats, k: int) -> Neighbours:
        """The k best columns of each row. NaN is never chosen."""
        found = cls.empty(len(scores), k)
        kernels.keep_best_columns(scores, *found)
        return found

    def select(self, rows: slice) -> Neighbours:
        return Neighbours(self.targets[rows], self.scores[rows])


class _Lists(NamedTuple):
    """The state of one search: each target's penalty, and each query's best so far."""

    penalties: Floats
    found: Neighbours

    @property
    def margin(self) -> np.float32:
        """For the rounding in subtracting a penalty."""
        return np.float32(4 * EPSILON * np.abs(self.penalties).max(initial=0))

    def of_queries(self, rows: slice) -> _Lists:
        return _Lists(self.penalties, self.found.select(rows))


class Index:
    """The rows of `matrix`, prepared as targets of a search."""

    def __init__(self, matrix: Floats, product: Product | None = None) -> None:
        self.matrix = np.ascontiguousarray(matrix, np.float32)
        product = product or fastest_product(*matrix.shape)
        self._tile_rows, tile_columns = tile_shape(product)
        self._columns = spans(len(matrix), tile_columns)
        self._recipe = Recipe(Index, self.matrix)
        self._rounded = Tiles(product, self.matrix, self._columns)
        self._plain = Tiles(FloatProduct(), self.matrix, self._columns)

    def top(self, queries: Floats, k: int, penalties: Floats | None = None) -> Neighbours:
        """The k targets with the highest `query · target - penalties[target]`. Ties go to the earlier target."""
        return self.tops(queries, (k, penalties))[0]

    def tops(self, queries: Floats, *searches: tuple[int, Floats | None]) -> list[Neighbours]:
        """`top` for each of several k and penalties, from one multiplication."""
        return self._search(queries, [self._lists(Neighbours.empty(len(queries), k), own) for k, own in searches])

    def improve(self, queries: Floats, scores: Floats) -> Floats:
        """Merge these targets' scores into each query's sorted list of best scores, in place."""
        return self._search(queries, [self._lists(Neighbours(np.empty(scores.shape, np.int64), scores))])[0].scores

    def _lists(self, found: Neighbours, penalties: Floats | None = None) -> _Lists:
        penalties = np.zeros(len(self.matrix), np.float32) if penalties is None else penalties.astype(np.float32)
        if penalties.shape != (len(self.matrix),) or found.scores.shape[1] < 1:
            raise ValueError("A search needs one penalty a target, and k of at least 1.")
        return _Lists(penalties, found)

    def _search(self, queries: Floats, searches: list[_Lists]) -> list[Neighbours]:
        queries, cluster = self._checked(queries), machines.get().cluster
        if len(queries) < FEWEST_CLUSTER_QUERIES or len(queries) * self.matrix.size < FEWEST_CLUSTER_MULTIPLICATIONS:
            cluster = None
        tasks = equal_shares(
            len(queries), MOST_TASK_ROWS, max(1, cluster.thread_count()) if cluster else thread_count()
        )
        shares = [(queries[task], [lists.of_queries(task) for lists in searches]) for task in tasks]
        if cluster:
            results = cluster.map(Index._search_share, self._recipe, shares)
        else:
            results = in_threads(lambda share: self._search_share(*share), shares)
        for result, task in zip(track(results, "Searching", len(tasks)), tasks, strict=True):
            for (_, found), part in zip(searches, result, strict=True):
                found.targets[task], found.scores[task] = part
        return [lists.found for lists in searches]

    def _search_share(self, queries: Floats, given: list[_Lists]) -> list[Neighbours]:
        """One task. It changes none of its inputs, since a cluster may run it twice."""
        searches = [_Lists(penalties, Neighbours(best.copy(), scores.copy())) for penalties, (best, scores) in given]
        if isinstance(self._rounded.product, Sieve):
            for lists in searches:
                self._sift(queries, lists)
        else:
            self._scan(queries, searches)
        return [lists.found for lists in searches]

    def _scan(self, queries: Floats, searches: list[_Lists]) -> None:
        blocks, margins = spans(len(queries), self._tile_rows), [lists.margin for lists in searches]
        packed = {
            tiles: [tiles.product.pack_queries(queries[rows]) for rows in blocks]
            for tiles in (self._rounded, self._plain)
        }
        plain_until = 1  # empty lists admit everything
        for number, columns in enumerate(self._columns):
            tiles, rescored = self._plain if number < plain_until else self._rounded, 0
            for rows, block in zip(blocks, packed[tiles], strict=True):
                products, query_scales, target_scales, slacks = tiles.multiply(block, number)
                excess = tiles.excess_slacks(block[1], number)
                for (penalties, found), margin in zip(searches, margins, strict=True):
                    rescored += kernels.scan(
                        products,
                        queries[rows],
                        query_scales,
                        slacks + margin,
                        self.matrix[columns],
                        target_scales,
                        excess,
                        penalties[columns],
                        columns.start,
                        found.targets[rows],
                        found.scores[rows],
                    )
            if tiles is self._rounded and rescored > MOST_RESCORED * TILE_COLUMNS * len(queries):
                plain_until = 2 * number + 1

    def _sift(self, queries: Floats, lists: _Lists) -> None:
        (penalties, found), margin = lists, lists.margin
        for rows in spans(len(queries), self._tile_rows):
            block = self._rounded.product.pack_queries(queries[rows])
            for number, columns in enumerate(self._columns):
                for own, places in self._rounded.hopeful(block, number, penalties[columns], margin, found.scores[rows]):
                    asking, targets = own + rows.start, places + columns.start
                    scores = dots(queries, asking, self.matrix, targets) - penalties[targets]
                    kernels.keep_best(asking, targets, scores, *found)

    def ceilings(self, queries: Floats) -> Floats:
        """For every query and target, a number that is close to their dot product and never below it."""
        queries = self._checked(queries)
        out = np.empty((len(queries), len(self.matrix)), np.float32)

        def fill(rows: slice) -> None:
            block = self._rounded.product.pack_queries(queries[rows])
            for number, columns in enumerate(self._columns):
                products, query_scales, target_scales, slacks = self._rounded.multiply(block, number)
                kernels.fill_ceilings(products, query_scales, slacks, target_scales, out[rows], columns.start)

        for_each(fill, spans(len(queries), self._tile_rows))
        return out

    def _checked(self, queries: Floats) -> Floats:
        if queries.shape[1:] != self.matrix.shape[1:]:
            raise ValueError(f"Queries of shape {queries.shape} do not fit targets of shape {self.matrix.shape}.")
        return np.ascontiguousarray(queries, np.float32)


def dots(left: Floats, rows: Indices, right: Floats, columns: Indices) -> Floats:
    """`left[rows[i]] · right[columns[i]]` for each i, bit for bit as a search scores them."""
    out = np.empty(len(rows), np.float32)
    for_each(
        lambda part: kernels.paired_dots(left, rows[part], right, columns[part], out[part]), spans(len(out), 65536)
    )
    return out


def best_of(rows: Indices, targets: Indices, scores: Floats, queries: int, k: int) -> Neighbours:
    """The k best of each query's scored targets, which come in ascending order. NaN is never chosen."""
    found = Neighbours.empty(queries, k)
    kernels.keep_best(np.ascontiguousarray(rows), np.ascontiguousarray(targets), scores, *found)
    return found
