"""Example lines for a word and its translation: short, easy to read, and typical of that sense."""

import numpy as np

from pictolex.compute.compiling import compiled
from pictolex.core.arrays import Indices, compute_offsets
from pictolex.core.corpus import Bitext, Tokens, split_batches

EXAMPLES = 3
BEST_LENGTH = 16  # tokens on both sides together: long enough to show the use, short enough to read
# A line's cost is its distance in tokens from that length, plus these.
AMBIGUITY_COST = 30  # it has another of the word's translations, or the word twice
RARE_WORD_COST, MAX_RARE_COUNT = 3, 2  # for each source word that is too rare for a learner to know
DISTANCE_COST = 20  # if the two words are at opposite ends of their lines, and so may not translate each other
BATCH_TOKENS = 1 << 20


def example_lines(bitext: Bitext, sources: Indices, targets: Indices) -> Indices:
    """Return, for each pair of words (-1 if unknown), the indices of the best lines that have both, padded with -1."""
    known = np.flatnonzero((sources >= 0) & (targets >= 0))
    order = known[np.argsort(sources[known], kind="stable")]
    starts = compute_offsets(np.bincount(sources[known], minlength=len(bitext[0].words)))
    lines, costs = np.full((len(sources), EXAMPLES), -1), np.full((len(sources), EXAMPLES), 1 << 60)
    word_costs = RARE_WORD_COST * (bitext[0].counts <= MAX_RARE_COUNT)
    states = [np.full((len(corpus.words), 2), -1) for corpus in bitext]
    for batch in split_batches(BATCH_TOKENS, *bitext):
        tokens = *bitext[0].read_lines(batch), *bitext[1].read_lines(batch)
        update_examples(*tokens, batch.start, starts, order, targets, word_costs, *states, lines, costs)
    return lines


@compiled(error_model="numpy", _nrt=False)
def update_examples(
    source: Tokens,
    source_offsets: Indices,
    target: Tokens,
    target_offsets: Indices,
    first_line: int,
    starts: Indices,
    pairs: Indices,
    targets: Indices,
    word_costs: Indices,
    source_state: Indices,
    target_state: Indices,
    lines: Indices,
    costs: Indices,
) -> None:
    """A state has each word's latest line, and its count (for a source) or its position (for a target) there."""
    for index in range(len(source_offsets) - 1):
        line = first_line + index
        source_start, source_length = source_offsets[index], source_offsets[index + 1] - source_offsets[index]
        target_start, target_length = target_offsets[index], target_offsets[index + 1] - target_offsets[index]
        line_cost, fingerprint = abs(source_length + target_length - BEST_LENGTH), 0
        for position in range(target_length):
            word = target[target_start + position]
            target_state[word, 0], target_state[word, 1] = line, position
            fingerprint = (fingerprint * 31 + word) & 0xFFFFF
        for position in range(source_length):
            word = source[source_start + position]
            source_state[word, 1] = source_state[word, 1] * (source_state[word, 0] == line) + 1
            source_state[word, 0] = line
            line_cost += word_costs[word]
        for position in range(source_length):
            word = source[source_start + position]
            if source_state[word, 0] != line:
                continue
            source_state[word, 0], translation_count = -1, 0
            for entry in range(starts[word], starts[word + 1]):
                translation_count += target_state[targets[pairs[entry]], 0] == line
            word_cost = line_cost + AMBIGUITY_COST * ((translation_count > 1) | (source_state[word, 1] > 1))
            for entry in range(starts[word], starts[word + 1]):
                pair, rank = pairs[entry], EXAMPLES - 1
                if target_state[targets[pair], 0] != line:
                    continue
                distance = position / source_length - target_state[targets[pair], 1] / target_length
                # The fingerprint breaks ties evenly over the text, and identifies a line that is there twice.
                cost = (word_cost + np.int64(DISTANCE_COST * (distance * distance))) << 20 | fingerprint
                if cost >= costs[pair, rank]:
                    continue
                while rank and cost < costs[pair, rank - 1]:
                    rank -= 1
                if rank and cost == costs[pair, rank - 1]:
                    continue
                for later in range(EXAMPLES - 1, rank, -1):
                    lines[pair, later], costs[pair, later] = lines[pair, later - 1], costs[pair, later - 1]
                lines[pair, rank], costs[pair, rank] = line, cost
