"""Rounded products, tile by tile, with a bound on their error.

Rounding moves a product by at most |e_q||t| + |q||e_t| (Cauchy-Schwarz, with e the rows' rounding errors).
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.threads import for_each, in_threads, thread_count
from pictolex.core.arrays import Floats, Indices, spans
from pictolex.search.products import Product
from pictolex.search.quantise import Rounding
from pictolex.search.sieve import Sieve

TILE_ROWS, TILE_COLUMNS = 512, 512  # a tile stays in cache
EPSILON = float(np.finfo(np.float32).eps)


def tile_shape(product: Product) -> tuple[int, int]:
    return product.tile if isinstance(product, Sieve) else (TILE_ROWS, TILE_COLUMNS)


class Tile(NamedTuple):
    products: NDArray[Any]
    query_scales: Floats
    target_scales: Floats
    slacks: Floats


class _PackedTile(NamedTuple):
    codes: Any
    scales: Floats
    longest: np.float32
    errors: Floats


class Tiles:
    """Targets, packed tile by tile for one kind of product."""

    def __init__(self, product: Product, matrix: Floats, columns: list[slice]) -> None:
        self.product = product
        float_error = np.float32(2 * EPSILON * (matrix.shape[1] + 4))

        def pack(part: slice) -> _PackedTile:
            codes, (scales, errors, lengths) = product.pack_targets(matrix[part])
            return _PackedTile(codes, scales, lengths.max(), errors + float_error * lengths.max())

        self._packed = list(in_threads(pack, columns))

    def multiply(self, queries: tuple[Any, Rounding], number: int) -> Tile:
        (codes, query), (targets, scales, _, _) = queries, self._packed[number]
        return Tile(self.product.multiply(codes, targets), query.scales, scales, self._slacks(query, number))

    def excess_slacks(self, query: Rounding, number: int) -> Floats:
        """A tile's slacks suit its worst rounded target. This much of them is more than each other target needs."""
        errors = self._packed[number].errors
        return (errors.max() - errors) * query.lengths.min()

    def hopeful(
        self, queries: tuple[Any, Rounding], number: int, penalties: Floats, margin: np.float32, best: Floats
    ) -> Iterator[tuple[Indices, Indices]]:
        assert isinstance(self.product, Sieve)
        slacks = self._slacks(queries[1], number) + margin
        return self.product.hopeful(queries[0], self._packed[number].codes, penalties, slacks, best)

    def _slacks(self, query: Rounding, number: int) -> Floats:
        _, _, longest, errors = self._packed[number]
        return query.errors * longest + query.lengths * errors.max()


class Packed(NamedTuple):
    """A matrix as one side of a product, in the `parts` that make tiles."""

    matrix: Floats
    parts: list[slice]
    codes: list[Any]
    rounding: Rounding

    @classmethod
    def as_queries(cls, product: Product, matrix: Floats) -> Packed:
        return cls._of(product.pack_queries, matrix, TILE_ROWS)

    @classmethod
    def as_targets(cls, product: Product, matrix: Floats) -> Packed:
        return cls._of(product.pack_targets, matrix, 2 * TILE_COLUMNS)

    @classmethod
    def _of(cls, pack: Callable[[Floats], tuple[Any, Rounding]], matrix: Floats, most: int) -> Packed:
        matrix = np.ascontiguousarray(matrix, np.float32)
        parts = equal_shares(len(matrix), most, thread_count())
        codes, roundings = zip(*in_threads(lambda part: pack(matrix[part]), parts), strict=True)
        return cls(matrix, parts, list(codes), Rounding(*map(np.concatenate, zip(*roundings, strict=True))))


def equal_shares(count: int, most: int, threads: int) -> list[slice]:
    """Parts of `range(count)` that keep every thread busy to the end."""
    rounds = -(-count // (threads * most))
    return spans(count, max(8, -(-count // max(1, rounds * threads))))


def each_tile(
    use: Callable[[NDArray[Any], slice, slice], None], product: Product, x: Packed, z: Packed, columns_too: bool
) -> None:
    """Give `use` each tile of products with its rows and columns.

    No two threads hold the same rows at once, nor the same columns if `columns_too`.
    """
    threads = min(thread_count(), len(x.parts))
    steps = threads if columns_too else 1

    def multiply(thread: int, step: int) -> None:
        for column in range((thread + step) % steps, len(z.parts), steps):
            for row in range(thread, len(x.parts), threads):
                use(product.multiply(x.codes[row], z.codes[column]), x.parts[row], z.parts[column])

    for step in range(steps):
        for_each(partial(multiply, step=step), list(range(threads)))
