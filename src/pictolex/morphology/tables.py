"""Operations on ids and on sparse tables that the morphology modules share."""

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Doubles, Floats, Indices, compute_offsets


def build_membership(group_ids: Indices) -> sparse.csr_array:
    """Return a matrix with a row for each group, which has a 1 in the column of each of its members."""
    columns = sparse.csr_array((np.ones(len(group_ids), np.float32), group_ids, np.arange(len(group_ids) + 1)))
    return columns.T.tocsr()


def keep_largest(table: sparse.csr_array, count: int) -> sparse.csr_array:
    """Return `table`, whose values are positive, with only the `count` largest of each row."""
    from pictolex.search.index import best_of  # Numba is slow to import, and a look-up uses this module

    rows = np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))
    columns, values = best_of(
        rows, table.indices.astype(np.int64), table.data.astype(np.float32), table.shape[0], count
    )
    is_kept = columns >= 0
    kept = sparse.csr_array((values[is_kept], columns[is_kept], compute_offsets(is_kept.sum(axis=1))), table.shape)
    return kept.sorted_indices()


def find_best_columns(table: sparse.csr_array) -> Indices:
    """Return the column of each row's largest value, or -1 for an empty row."""
    top, columns = keep_largest(table, 1).tocoo(), np.full(table.shape[0], -1)
    columns[top.row] = top.col
    return columns


def scale_table(
    table: sparse.csr_array, row_factors: Floats | Doubles, column_factors: Floats | None = None
) -> sparse.csr_array:
    """Return a new table. It shares no array with `table`, since `eliminate_zeros` and sorting work in place."""
    data = table.data * np.repeat(row_factors, np.diff(table.indptr))
    data = data if column_factors is None else data * column_factors[table.indices]
    return sparse.csr_array((data.astype(np.float32), table.indices.copy(), table.indptr.copy()), table.shape)


def get_cells(table: sparse.csr_array, rows: Indices, columns: Indices) -> Floats:
    return np.asarray(table[rows, columns] if len(rows) else [], np.float32)
