"""Sorting and numbering long arrays of integers.

`np.sort` uses vector instructions, and takes a seventh of the time of a stable `np.argsort` and a twentieth of that of
`np.unique`, which builds a hash table. So these functions are all built on it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import Floats, Indices, Mask

Integers = NDArray[np.integer[Any]]


class Distinct(NamedTuple):
    """The distinct values of an array, which are numbered in ascending order."""

    first_indices: Indices  # of each distinct value
    ids: Indices  # of each element
    counts: Indices  # of each distinct value


def argsort_keys(keys: Integers) -> Indices:
    """Return `np.argsort(keys, kind="stable")`, by a radix sort that packs each digit with its element's index."""
    order, index_bits = np.arange(len(keys)), np.uint64(len(keys).bit_length())
    if not len(keys):
        return order
    indices, offsets = order.astype(np.uint64), keys.astype(np.uint64) - keys.min().astype(np.uint64, copy=False)[None]
    for shift in range(0, int(offsets.max()).bit_length(), 64 - int(index_bits)):
        packed = (offsets[order] >> np.uint64(shift) if shift else offsets) << index_bits
        packed |= indices
        packed.sort()
        packed &= (1 << index_bits) - np.uint64(1)
        order = order[packed.view(np.int64)] if shift else packed.view(np.int64)
    return order


def argsort_within_groups(group_ids: Integers, scores: Floats) -> Indices:
    """Return `np.lexsort((-scores, group_ids))`: by group, and then by descending score. NaN counts as -inf."""
    bits = (np.nan_to_num(scores, nan=-np.inf, posinf=np.inf, neginf=-np.inf) + np.float32(0)).view(np.int32)
    # The bits of a float32 are its sign and its magnitude. Flipping a negative one's magnitude orders them as integers.
    return argsort_keys((group_ids.astype(np.int64) << 32) - (bits ^ (bits >> 31 & 0x7FFFFFFF)))


def sort_unique[Array: Integers](values: Array) -> Array:
    """Return `np.unique(values)`."""
    ordered = np.sort(values, axis=None)
    return ordered[_mark_changes(ordered)]  # type: ignore[return-value]


def find_distinct(keys: Integers) -> Distinct:
    order, ids = argsort_keys(keys), np.empty(len(keys), np.int64)
    is_first = _mark_changes(keys[order])
    ids[order] = np.cumsum(is_first) - 1
    return Distinct(order[is_first], ids, np.diff(np.flatnonzero(is_first), append=len(keys)))


def renumber(values: Integers) -> Indices:
    """Return consecutive ids from 0, in the order and the shape of `values`."""
    if values.size and values.min() >= 0 and values.max() < 2 * values.size:
        indices = values.astype(np.int64, copy=False)
        return (np.cumsum(np.bincount(indices.ravel()) > 0) - 1)[indices]
    return find_distinct(values.ravel()).ids.reshape(values.shape)


def _mark_changes(ordered: Integers) -> Mask:
    is_first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first
