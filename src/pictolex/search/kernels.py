"""The compiled loops of the search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.bits import GROUP, lowest_bit, reaching
from pictolex.compute.compiling import compiled, compiled_part
from pictolex.core.arrays import Floats, Indices


@compiled_part(fastmath={"reassoc", "contract"}, forceinline=True)
def dot(left: Floats, i: int, right: Floats, j: int) -> np.float32:
    """The exact score. Every reported score comes from here, so none depends on tiles or threads."""
    total = np.float32(0)
    for dimension in range(left.shape[1]):
        total += left[i, dimension] * right[j, dimension]
    return total


@compiled(_nrt=False)
def paired_dots(left: Floats, rows: Indices, right: Floats, columns: Indices, out: Floats) -> None:
    for pair in range(len(rows)):
        out[pair] = dot(left, rows[pair], right, columns[pair])


@compiled_part(forceinline=True, _nrt=False)
def keep(best: Indices, scores: Floats, row: int, target: int, score: np.float32) -> None:
    """Insert into a row's sorted list, if the score belongs there. The earlier target wins a tie."""
    place = room = best.shape[1]
    while place > 0 and (
        scores[row, place - 1] < score or (scores[row, place - 1] == score and best[row, place - 1] > target)
    ):
        place -= 1
        if place + 1 < room:
            best[row, place + 1], scores[row, place + 1] = best[row, place], scores[row, place]
    if place < room:
        best[row, place], scores[row, place] = target, score


@compiled()
def scan(
    tile: NDArray[Any],
    queries: Floats,
    query_scales: Floats,
    slacks: Floats,
    targets: Floats,
    target_scales: Floats,
    excess_slacks: Floats,
    penalties: Floats,
    first_target: int,
    best: Indices,
    scores: Floats,
) -> int:
    """Update each query's best targets from a rounded tile. Rescores all that could belong, and counts them."""
    rescored, ceilings = 0, np.empty(len(targets) + GROUP, np.float32)
    for j in range(len(ceilings)):
        ceilings[j] = np.nan
    for i in range(len(queries)):
        scale, slack = query_scales[i], slacks[i]
        for j in range(len(targets)):
            ceilings[j] = np.float32(tile[i, j]) * target_scales[j] * scale + slack - excess_slacks[j] - penalties[j]
        for start in range(0, len(targets), GROUP):
            bits = reaching(ceilings, start, scores[i, -1])
            while bits:
                j, bits = start + lowest_bit(bits), bits & (bits - 1)
                if ceilings[j] >= scores[i, -1]:
                    keep(best, scores, i, first_target + j, dot(queries, i, targets, j) - penalties[j])
                    rescored += 1
    return rescored


@compiled(_nrt=False)
def fill_ceilings(
    tile: NDArray[Any], query_scales: Floats, slacks: Floats, target_scales: Floats, out: Floats, first_target: int
) -> None:
    for i in range(len(out)):
        row, scale, slack = out[i, first_target:], query_scales[i], slacks[i]
        for j in range(len(target_scales)):
            row[j] = np.float32(tile[i, j]) * target_scales[j] * scale + slack


@compiled(_nrt=False)
def keep_best(rows: Indices, targets: Indices, values: Floats, best: Indices, scores: Floats) -> None:
    """Offer each (row, target, value) in turn to the rows' sorted lists."""
    for entry in range(len(rows)):
        if values[entry] > scores[rows[entry], -1]:
            keep(best, scores, rows[entry], targets[entry], values[entry])


@compiled(_nrt=False)
def keep_best_columns(block: Floats, best: Indices, scores: Floats) -> None:
    for row in range(block.shape[0]):
        needed = scores[row, -1]
        for column in range(block.shape[1]):
            if block[row, column] > needed:
                keep(best, scores, row, column, block[row, column])
                needed = scores[row, -1]
