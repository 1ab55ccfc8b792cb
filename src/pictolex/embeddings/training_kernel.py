"""The compiled steps of skip-gram with negative sampling, and of BilBOWA's cross-lingual term.

Neighbouring windows share one set of negatives, which turns their updates into three small matrix products.
Threads update the same matrices without locks. Rows are padded with zeros to a multiple of LANES.
"""

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.compiling import compiled, compiled_part
from pictolex.compute.lanes import LANES, add_clipped, fill, load, multiply_add, store, total
from pictolex.core.arrays import Floats, Indices
from pictolex.core.corpus import Tokens

State = NDArray[np.uint64]

# A step takes up to four windows, but fewer if they are very wide: its negatives are pushed once for every pair in it,
# and beyond the papers' widest window, 16, four at once would overshoot.
MOST_CENTRES, WINDOW_PER_STEP = 4, 64
LARGEST_STEP = 0.1  # for any one coordinate
SIGMOID_RANGE, SIGMOID_STEPS = 8, 4096
SIGMOID = (1 / (1 + np.exp(-np.linspace(-SIGMOID_RANGE, SIGMOID_RANGE, SIGMOID_STEPS + 1)))).astype(np.float32)


@compiled_part(forceinline=True)
def _draw(state: State, below: int) -> int:
    """A random number from 0 to `below` - 1, by Knuth's MMIX generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(below)) >> np.uint64(32))  # type: ignore[return-value]


@compiled_part(forceinline=True)
def _subsample(tokens: Tokens, keep: Floats, state: State, out: Tokens) -> int:
    count = 0
    for token in tokens:
        out[count] = token
        count += _draw(state, 1 << 24) < keep[token] * (1 << 24)
    return count


@compiled_part(forceinline=True)
def _add_products(
    out: Floats, rows: Tokens, count: int, weights: Floats, terms: Floats, term_rows: Tokens, size: int
) -> None:
    """out[rows[i]] += Σ_k weights[i, k] · terms[term_rows[k]], four rows at a time."""
    low, high = fill(-LARGEST_STEP), fill(LARGEST_STEP)
    for i in range(0, count, 4):
        for j in range(0, out.shape[1], LANES):
            a = b = c = d = fill(0)
            for k in range(np.uint64(size)):
                term = load(terms, term_rows[k], j)
                a = multiply_add(fill(weights[np.uint64(i), k]), term, a)
                b = multiply_add(fill(weights[np.uint64(i + 1), k]), term, b)
                c = multiply_add(fill(weights[np.uint64(i + 2), k]), term, c)
                d = multiply_add(fill(weights[np.uint64(i + 3), k]), term, d)
            store(out, rows[i], j, add_clipped(load(out, rows[i], j), a, low, high))
            if i + 1 < count:
                store(out, rows[i + 1], j, add_clipped(load(out, rows[i + 1], j), b, low, high))
            if i + 2 < count:
                store(out, rows[i + 2], j, add_clipped(load(out, rows[i + 2], j), c, low, high))
            if i + 3 < count:
                store(out, rows[i + 3], j, add_clipped(load(out, rows[i + 3], j), d, low, high))


@compiled_part(forceinline=True)
def update_window(
    inputs: Floats,
    outputs: Floats,
    contexts: Tokens,
    count: int,
    predicted: Tokens,
    size: int,
    links: Floats,
    centres: int,
    rate: float,
    scratch: tuple[Floats, Floats, Floats, Tokens],
) -> None:
    """One gradient step for `count` contexts and `size` predicted words, of which the first are the `centres`.

    Where `links[k, i]` is 1, context i predicts centre k, and none of the words after the centres. The last row of
    `links` has each context's total.
    """
    before, errors, transposed, in_order = scratch
    for i in range(count):
        for j in range(0, inputs.shape[1], LANES):
            store(before, i, j, load(inputs, contexts[i], j))
    for k in range(0, size, 4):
        p, q, r, s = predicted[k], predicted[k + 1], predicted[k + 2], predicted[k + 3]
        for i in range(count):
            a = b = c = d = fill(0)
            for j in range(0, inputs.shape[1], LANES):
                context = load(before, i, j)
                a = multiply_add(context, load(outputs, p, j), a)
                b = multiply_add(context, load(outputs, q, j), b)
                c = multiply_add(context, load(outputs, r, j), c)
                d = multiply_add(context, load(outputs, s, j), d)
            errors[i, k], errors[i, k + 1], errors[i, k + 2], errors[i, k + 3] = total(a), total(b), total(c), total(d)
    for k in range(np.uint64(size)):
        label, row, clash = np.float32(k < centres), np.int64(k) if k < centres else MOST_CENTRES, False
        for centre in range(centres if k >= centres else 0):
            clash |= predicted[k] == predicted[centre]
        for i in range(np.uint64(count)):
            place = int(
                errors[i, k] * np.float32(SIGMOID_STEPS / 2 / SIGMOID_RANGE) + np.float32(SIGMOID_STEPS / 2 + 0.5)
            )
            weight = links[row, i]
            for centre in range(centres if clash else 0):  # a word is no negative of itself
                weight -= links[centre, i] * np.float32(predicted[k] == predicted[centre])
            error = label - SIGMOID[np.uint64(min(max(place, 0), SIGMOID_STEPS))]
            errors[i, k] = transposed[k, i] = error * weight * np.float32(rate)
    _add_products(inputs, contexts, count, errors, outputs, predicted, size)
    _add_products(outputs, predicted, size, transposed, before, in_order, count)


def window_scratch(window: int, negatives: int, width: int) -> tuple[Floats, Floats, Floats, Tokens]:
    """One thread's working space, with room to round each count up to four."""
    rows, columns = 2 * window + MOST_CENTRES + 4, negatives + MOST_CENTRES + 4
    zeros = aligned_zeros(rows, width), np.zeros((rows, columns), np.float32), np.zeros((columns, rows), np.float32)
    return *zeros, np.arange(rows, dtype=np.int32)


def aligned_zeros(rows: int, width: int) -> Floats:
    """A matrix whose lanes never straddle a cache line."""
    flat = np.zeros(rows * width + LANES, np.float32)
    start = -(flat.ctypes.data // 4) % LANES
    return flat[start : start + rows * width].reshape(rows, width)


@compiled()
def train_lines(
    inputs: Floats,
    outputs: Floats,
    tokens: Tokens,
    offsets: Indices,
    keep: Floats,
    noise: Tokens,
    window: int,
    negatives: int,
    rate: float,
    state: State,
    scratch: tuple[Floats, Floats, Floats, Tokens],
) -> None:
    """Skip-gram over some lines. A word stays with probability `keep[word]`, and negatives are drawn from `noise`."""
    kept = np.empty(len(tokens), np.int32)
    contexts, predicted = (
        np.zeros(2 * window + MOST_CENTRES, np.int32),
        np.zeros(negatives + MOST_CENTRES + 4, np.int32),
    )
    links, reaches = np.zeros((MOST_CENTRES + 1, len(contexts)), np.float32), np.empty(MOST_CENTRES, np.int64)
    stride = max(1, min(MOST_CENTRES, WINDOW_PER_STEP // window))
    for line in range(len(offsets) - 1):
        length = _subsample(tokens[offsets[line] : offsets[line + 1]], keep, state, kept)
        for first in range(0, length if length > 1 else 0, stride):
            centres, count = min(stride, length - first), 0
            for k in range(centres):
                predicted[k], reaches[k] = kept[first + k], 1 + _draw(state, window)
            for k in range(centres, centres + negatives):
                predicted[k] = noise[_draw(state, len(noise))]
            for place in range(max(0, first - window), min(length, first + centres + window)):
                linked = np.float32(0)
                for k in range(centres):
                    links[k, count] = (place != first + k) & (abs(place - first - k) <= reaches[k])
                    linked += links[k, count]
                contexts[count], links[MOST_CENTRES, count] = kept[place], linked
                count += int(linked > 0)
            size = centres + negatives
            update_window(inputs, outputs, contexts, count, predicted, size, links, centres, rate, scratch)


@compiled(fastmath=True)
def pull_together(
    inputs: Floats,
    source: Tokens,
    source_offsets: Indices,
    target: Tokens,
    target_offsets: Indices,
    keep: Floats,
    rate: float,
    state: State,
) -> None:
    """Move each sentence's words by `rate` times the gap between its mean vector and its translation's."""
    mine, theirs = np.empty(len(source), np.int32), np.empty(len(target), np.int32)
    gap = np.empty(inputs.shape[1], np.float32)
    for line in range(len(source_offsets) - 1):
        m = _subsample(source[source_offsets[line] : source_offsets[line + 1]], keep, state, mine)
        n = _subsample(target[target_offsets[line] : target_offsets[line + 1]], keep, state, theirs)
        if m == 0 or n == 0:
            continue
        gap[:] = 0
        for at in range(m + n):
            row, share = (
                (inputs[mine[at]], np.float32(rate / m)) if at < m else (inputs[theirs[at - m]], np.float32(-rate / n))
            )
            for j in range(len(gap)):
                gap[j] += share * row[j]
        for at in range(m + n):
            row, sign = (inputs[mine[at]], np.float32(-1)) if at < m else (inputs[theirs[at - m]], np.float32(1))
            for j in range(len(gap)):
                row[j] += sign * min(max(gap[j], np.float32(-LARGEST_STEP)), np.float32(LARGEST_STEP))
