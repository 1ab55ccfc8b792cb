"""The hidden Markov model of word alignment (Vogel et al. 1996), in both directions at once.

Given emission weights for each cell (a source token and a target token of one line), it returns the links with high
posteriors. `word_alignment` and `leave_one_out` estimate those weights in two ways.

Each step of the forward-backward algorithm depends on the previous one, so LANES lines of similar sizes are aligned
in parallel. A kernel's tables have a row for each cell and a column for each line. Shorter lines are padded with
emission weights of zero, which do not change their posteriors.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.compute.bits import GROUP, lowest_bit, reaching
from pictolex.compute.compiling import compiled, compiled_part
from pictolex.compute.lanes import LANES, fill, load, store
from pictolex.core.arrays import Floats, Indices, compute_offsets
from pictolex.core.corpus import Lines, Tokens

MAX_LINE_TOKENS = 400
HEIGHT_TOLERANCE = 0.15  # lines share a group of lanes if their source lengths differ by about this fraction or less
DISTANCE_BINS = 256  # of the distance from the diagonal


class Model(NamedTuple):
    """The parameters other than the emission weights.

    The next token links to the same position with probability `stay`, to a later one with `ahead`, to an earlier one
    with `back`, and to any with `anywhere`. Each further position has `decay` times the probability. If `decay` is 0,
    links are independent (IBM model 1), and `tension` favours the diagonal (Dyer et al. 2013).
    """

    null_weight: float  # the emission weight of a token without a link
    stay: float = 0.0
    ahead: float = 0.0
    back: float = 0.0
    anywhere: float = 0.0
    decay: float = 0.0
    tension: float = 0.0
    min_link: float = 1e-3  # the product of the two posteriors, below which a link is not returned


class Cells(NamedTuple):
    """Source token `i` and the `j`-th target token of its line use row `entries[offsets[i] + j]` of the emissions."""

    offsets: Indices
    entries: Tokens


class Links(NamedTuple):
    """Pairs of token indices, with their emission row and their posterior in each direction."""

    entries: Tokens
    sources: Tokens
    targets: Tokens
    forward: Floats  # the probability that the target token translates this source token, and no other
    backward: Floats


def index_cells(source: Lines, target: Lines, table: sparse.csr_array) -> Cells:
    """Return each cell's 1-based index among the stored pairs of `table`, or 0. Overlong lines have no cells."""
    heights, widths = np.diff(source.offsets), np.diff(target.offsets)
    offsets = compute_offsets(np.repeat(widths * (np.maximum(heights, widths) <= MAX_LINE_TOKENS), heights))
    cells, row_buffer = Cells(offsets, np.empty(offsets[-1], np.int32)), np.zeros(table.shape[1], np.int32)
    order = np.argsort(source.tokens.astype(np.uint16), kind="stable")  # 16 bits sort by radix, and seldom collide
    indptr, indices = (array.astype(np.int32, copy=False) for array in (table.indptr, table.indices))
    _fill_cells(source.tokens, source.group_ids, order, *target, indptr, indices, row_buffer, *cells)
    return cells


def link_tokens(source: Lines, target: Lines, cells: Cells, emissions: Floats, model: Model) -> Links:
    """Return the likely links. A row of `emissions` has the weights of target given source, and of the reverse."""
    heights, widths = np.diff(source.offsets), np.diff(target.offsets)
    lines = np.flatnonzero((np.maximum(heights, widths) <= MAX_LINE_TOKENS) & (heights * widths > 0))
    lines = lines[np.lexsort((widths[lines], np.log(heights[lines]) // HEIGHT_TOLERANCE))]
    height, width = heights[lines].max(initial=0), widths[lines].max(initial=0)
    shapes = (3, height * width + GROUP, LANES), (4, max(height, width), LANES), (2, 1, LANES)
    buffers = [np.empty(shape, np.float32) for shape in shapes]
    diagonal_prior = np.exp(-model.tension * np.arange(DISTANCE_BINS + 1) / DISTANCE_BINS).astype(np.float32)
    # There is capacity for every cell, but only the few pages that are written take memory.
    indices, posteriors = np.empty((3, len(cells.entries)), np.int32), np.empty((2, len(cells.entries)), np.float32)
    parameters = Model(*map(np.float32, model))  # type: ignore[arg-type]
    count = _link_lines(
        lines,
        source.offsets,
        target.offsets,
        *cells,
        emissions,
        parameters,
        diagonal_prior,
        *buffers,
        indices,
        posteriors,
    )
    return Links(*indices[:, :count].copy(), *posteriors[:, :count].copy())


@compiled(_nrt=False)
def _fill_cells(
    source: Tokens,
    line_ids: Indices,
    order: Indices,
    target: Tokens,
    target_offsets: Indices,
    indptr: Tokens,
    indices: Tokens,
    row_buffer: Tokens,
    cell_offsets: Indices,
    entries: Tokens,
) -> None:
    """`order` groups the source tokens by word, so each row of the table is scattered into `row_buffer` only once."""
    word = -1
    for token in order:
        if cell_offsets[token] == cell_offsets[token + 1]:
            continue
        if source[token] != word:
            if word >= 0:
                for entry in range(np.uint64(indptr[word]), np.uint64(indptr[word + 1])):
                    row_buffer[np.uint32(indices[entry])] = 0
            word = source[token]
            for entry in range(np.uint64(indptr[word]), np.uint64(indptr[word + 1])):
                row_buffer[np.uint32(indices[entry])] = entry + np.uint64(1)
        cell, first = np.uint64(cell_offsets[token]), np.uint64(target_offsets[line_ids[token]])
        for j in range(np.uint64(cell_offsets[token + 1] - cell_offsets[token])):
            entries[cell + j] = row_buffer[np.uint32(target[first + j])]


@compiled_part(_nrt=False)
def _apply_transitions(
    before: Floats, after: Floats, state_count: int, lengths: Floats, model: Model, ahead: float, back: float
) -> None:
    """Multiply `before` by the transition matrix. Its geometric tails make the time linear in `state_count`."""
    total = from_left = from_right = fill(0)
    decay = fill(model.decay)
    for i in range(state_count):
        mass = load(before, i, 0)
        store(after, i, 0, fill(model.stay) * mass + from_left)
        total, from_left = total + mass, from_left * decay + mass * fill(ahead * (1 - model.decay))
    from_anywhere = total * fill(model.anywhere) / load(lengths, 0, 0)
    for i in range(state_count - 1, -1, -1):
        store(after, i, 0, load(after, i, 0) + from_right + from_anywhere)
        from_right = from_right * decay + load(before, i, 0) * fill(back * (1 - model.decay))


@compiled_part(_nrt=False)
def _compute_posteriors(
    table: Floats,
    step_count: int,
    state_count: int,
    step_stride: int,
    state_stride: int,
    lengths: Floats,
    model: Model,
    linked: Floats,
    work: Floats,
) -> None:
    """Replace the emission weights in `table` by posteriors. A token without a link leaves the state unchanged.

    `lengths` has one row, with each line's own number of states.
    """
    null_weight = fill(model.null_weight)
    if not model.decay:
        for j in range(step_count):
            total = null_weight
            for i in range(state_count):
                total = total + load(table, j * step_stride + i * state_stride, 0)
            scale = fill(1) / total
            for i in range(state_count):
                row = j * step_stride + i * state_stride
                store(table, row, 0, load(table, row, 0) * scale)
        return

    state, moved, weighted, scales = work[0], work[1], work[2], work[3]
    for i in range(state_count):
        for lane in range(LANES):
            state[i, lane] = 0.5 * (i < lengths[0, lane]) / lengths[0, lane] + 0.5 * (i == 0)
    for j in range(step_count):
        _apply_transitions(state, moved, state_count, lengths, model, model.ahead, model.back)
        total = fill(0)
        for i in range(state_count):
            link = load(moved, i, 0) * load(table, j * step_stride + i * state_stride, 0)
            store(linked, j * state_count + i, 0, link)
            store(state, i, 0, link + null_weight * load(state, i, 0))
            total = total + load(state, i, 0)
        store(scales, j, 0, fill(1) / total)
        for i in range(state_count):
            store(state, i, 0, load(state, i, 0) * load(scales, j, 0))
    for i in range(state_count):
        store(state, i, 0, fill(1))
    for j in range(step_count - 1, -1, -1):
        scale = load(scales, j, 0)
        for i in range(state_count):
            row = j * step_stride + i * state_stride
            store(weighted, i, 0, load(state, i, 0) * load(table, row, 0))
            store(table, row, 0, load(linked, j * state_count + i, 0) * load(state, i, 0) * scale)
        _apply_transitions(weighted, moved, state_count, lengths, model, model.back, model.ahead)
        for i in range(state_count):
            store(state, i, 0, (load(moved, i, 0) + null_weight * load(state, i, 0)) * scale)


@compiled(error_model="numpy", _nrt=False)
def _link_lines(
    lines: Indices,
    source_offsets: Indices,
    target_offsets: Indices,
    cell_offsets: Indices,
    entries: Tokens,
    emissions: Floats,
    model: Model,
    diagonal_prior: Floats,
    tables: Floats,
    work: Floats,
    lengths: Floats,
    indices: Tokens,
    posteriors: Floats,
) -> int:
    """Write the columns of `Links` to `indices` and `posteriors`, and return the number of links."""
    forward, backward, products, count = tables[0], tables[1], tables[2], 0
    for first in range(0, len(lines), LANES):
        group, height, width = lines[first : first + LANES], 0, 0
        for lane in range(LANES):
            line = group[min(lane, len(group) - 1)]
            sizes = source_offsets[line + 1] - source_offsets[line], target_offsets[line + 1] - target_offsets[line]
            lengths[0, 0, lane], lengths[1, 0, lane] = sizes
            height, width = max(height, sizes[0]), max(width, sizes[1])
        for i in range(height):
            for j in range(width):
                store(forward, i * width + j, 0, fill(0))
                store(backward, i * width + j, 0, fill(0))
            for lane in range(len(group)):
                if i < lengths[0, 0, lane]:
                    first_cell, size = np.uint64(cell_offsets[source_offsets[group[lane]] + i]), lengths[1, 0, lane]
                    for j in range(np.uint64(size)):
                        entry, cell = np.uint32(entries[first_cell + j]), np.uint64(i * width) + j
                        forward[cell, lane], backward[cell, lane] = emissions[entry, 0], emissions[entry, 1]
                    for j in range(int(size) if model.tension else 0):
                        distance = abs((i + 0.5) / lengths[0, 0, lane] - (j + 0.5) / size)
                        forward[i * width + j, lane] *= diagonal_prior[int(DISTANCE_BINS * distance)]
                        backward[i * width + j, lane] *= diagonal_prior[int(DISTANCE_BINS * distance)]
        _compute_posteriors(forward, width, height, np.int64(1), width, lengths[0], model, products, work)
        _compute_posteriors(backward, height, width, width, np.int64(1), lengths[1], model, products, work)
        for row in range(height * width + GROUP // LANES):
            store(products, row, 0, load(forward, row, 0) * load(backward, row, 0) if row < height * width else fill(0))
        for start in range(0, height * width * LANES, GROUP):
            bits = reaching(products, start, model.min_link)
            while bits:
                (row, lane), bits = divmod(start + lowest_bit(bits), LANES), bits & (bits - 1)
                i = int(np.uint32(row) // np.uint32(width))
                j = row - i * width
                source = source_offsets[group[lane]] + i
                indices[0, count], indices[1, count] = entries[cell_offsets[source] + j], source
                indices[2, count] = target_offsets[group[lane]] + j
                posteriors[0, count], posteriors[1, count] = forward[row, lane], backward[row, lane]
                count += 1
    return count
