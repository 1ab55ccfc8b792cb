"""Ceilings on each query's best dot product with each group of targets, such as the pictures of a word."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.compiling import compiled
from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, Indices, compute_offsets, spans
from pictolex.search.products import Product, fastest_product
from pictolex.search.tiles import Tiles, tile_shape


class Groups:
    """Group `g` is the rows `members[offsets[g]:offsets[g + 1]]` of `matrix`. A row may be in many groups.

    The targets take the place of the product's queries, so that a maximum runs down a tile, across whole rows at once.
    """

    def __init__(self, matrix: Floats, offsets: Indices, members: Indices, product: Product | None = None) -> None:
        self._product = product = product or fastest_product(*matrix.shape)
        self._count, (rows, self.queries_at_once) = len(offsets) - 1, tile_shape(product)
        self._rows = spans(len(matrix), rows)
        self._packed = list(in_threads(lambda part: product.pack_queries(matrix[part]), self._rows))
        self._starts = compute_offsets(np.bincount(members, minlength=len(matrix)))
        self._owners = np.repeat(np.arange(self._count), np.diff(offsets))[np.argsort(members, kind="stable")]

    def ceilings(self, queries: Floats) -> Floats:
        """A row for each group, and a column for each query."""
        tiles = Tiles(self._product, queries, [slice(0, len(queries))])
        out = np.full((self._count, len(queries)), -np.inf, np.float32)
        for rows, packed in zip(self._rows, self._packed, strict=True):
            _raise_groups(*tiles.multiply(packed, 0), self._starts[rows.start :], self._owners, out)
        return out


@compiled(_nrt=False)
def _raise_groups(
    tile: NDArray[Any],
    row_scales: Floats,
    column_scales: Floats,
    slacks: Floats,
    starts: Indices,
    group_ids: Indices,
    out: Floats,
) -> None:
    for i in range(len(row_scales)):
        products, scale, slack = tile[i], row_scales[i], slacks[i]
        for at in range(starts[i], starts[i + 1]):
            best = out[group_ids[at]]
            for j in range(len(column_scales)):
                ceiling = np.float32(products[j]) * column_scales[j] * scale + slack
                best[j] = ceiling if ceiling > best[j] else best[j]
