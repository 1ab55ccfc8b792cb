"""Array types, and the small steps that all the layers take on arrays and on runs of items."""

from collections.abc import Iterable, Iterator, Sequence, Sized

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

NO_PAIRS: Indices = np.empty((0, 2), np.int64)


def unit_rows(matrix: Floats, out: Floats | None = None) -> Floats:
    """Scale each row to length 1. A zero row stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    lengths[lengths == 0] = 1
    return np.divide(matrix, lengths[:, None], out=out)


def centre_in_place(rows: Floats) -> Floats:
    """Subtract the rows' mean, scale them to length 1, and return the mean."""
    mean = np.sum([rows[part].sum(axis=0) for part in spans(len(rows), 1024)], axis=0, dtype=np.float64) / len(rows)
    rows -= mean.astype(np.float32)
    unit_rows(rows, rows)
    return np.asarray(mean, np.float32)


def centred_unit_rows(matrix: Floats) -> Floats:
    """Scale rows to length 1, subtract their mean, and scale them again."""
    rows = unit_rows(matrix)
    centre_in_place(rows)
    return rows


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def batches_by_size[Item: Sized](items: Iterable[Item], size: int, most: float = np.inf) -> Iterator[list[Item]]:
    """Lists of at `most` so many items, each of which ends once their lengths reach `size`. An empty item counts 1."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += len(item) + 1
        if total >= size or len(batch) >= most:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def compute_offsets(counts: Indices | Mask) -> Indices:
    """Where each of several runs of the given lengths starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def ranges(starts: Indices, counts: Indices) -> Indices:
    """The concatenation of `range(start, start + count)` for each start and count."""
    offsets = compute_offsets(counts)
    return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])


def rank_within_groups(group_ids: Indices) -> Indices:
    """Each item's place among those of its owner, where `group_ids` are in order."""
    return np.arange(len(group_ids)) - np.searchsorted(group_ids, group_ids)


def code_points(words: Sequence[str]) -> tuple[NDArray[np.uint32], Indices]:
    """All the words' letters, and their offsets: word `i` is `letters[offsets[i]:offsets[i + 1]]`."""
    letters = np.frombuffer("".join(words).encode("utf-32-le", "surrogatepass"), np.uint32)
    return letters, compute_offsets(np.fromiter(map(len, words), np.int64, len(words)))


def take(matrix: Floats, rows: Indices) -> Floats:
    """`matrix[rows]`, without a copy when those are its leading rows."""
    return matrix[: len(rows)] if np.array_equal(rows, np.arange(len(rows))) else matrix[rows]


# SciPy has functions of these three names, but importing them would add a twentieth of a second to every run.
def expit(log_odds: Floats) -> Floats:
    """Log odds as probabilities."""
    return np.exp(log_expit(log_odds))


def log_expit(log_odds: Floats) -> Floats:
    return -np.logaddexp(0, -log_odds)


def logit(chances: Floats) -> Floats:
    """Probabilities as log odds."""
    return np.log(chances / (1 - chances))


def encode_pairs(pairs: Indices) -> Indices:
    """Return one integer key for each row of an n × 2 array of indices. The keys sort as the pairs do."""
    return pairs[:, 0] << 32 | pairs[:, 1]


def decode_pairs(keys: Indices) -> Indices:
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def is_pair_in(pairs: Indices, others: Indices) -> Mask:
    return np.isin(encode_pairs(pairs), encode_pairs(others))
