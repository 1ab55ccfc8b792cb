"""Finding the stretches of a line-aligned text whose lines are mispaired, and realigning them.

A line should resemble the line that it is paired with more than it resembles that line's neighbors. In a stretch that
is shifted or unrelated it does so only by chance. The rate at which it does elsewhere is measured on the text itself,
so a loose translation is held to its own standard.
"""

import numpy as np

from pictolex.alignment.sentence_model import MAX_LINE_TOKENS, Band, SentenceModel, Sentences, StemReader
from pictolex.alignment.sentences import Beads, align_sentences
from pictolex.compute.threads import for_each, in_threads
from pictolex.core.arrays import Doubles, Floats, Indices, Mask, compute_offsets
from pictolex.core.corpus import Bitext, split_batches

BATCH_TOKENS = 1 << 18
NEIGHBOR_COUNT = 2  # on each side of a line
WINDOW_LINES = 2 * NEIGHBOR_COUNT + 1
CHANCE_WIN_RATE = 0.24  # one in five, and a little more since narrow losses are ties
# A text is expected to have the default rate unless its own is above chance by so many standard errors.
DEFAULT_WIN_RATE, MAX_WIN_RATE, MIN_Z_SCORE = 0.6, 0.98, 4
MIN_LINE_TOKENS = 3  # a glossary's lines have too few words to be judged
FALSE_ALARM_RATE = 0.05  # per text. An alarm only calls the sentence aligner, and changes nothing by itself
MIN_THRESHOLD = 3.5  # of the log-likelihood ratio, for a text that is too short to reach the usual one
FOLD_LINES = 6
TIE_MARGIN = 3  # a likely pair that loses by less is one of several similar lines, as in a sorted list
# The log-likelihood that a change to the given pairing must gain, and the most that one given pair can count against
# itself. The lines of a genealogy share their words, so their errors are not independent.
MIN_GAIN, MAX_LOSS = 14, 2
STRETCH_MARGIN = 10  # lines on each side of a stretch that are realigned with it
# The model is fitted on blocks of lines from all over the text. Fitting takes time for each pair of words in a line.
FIT_BLOCKS, MIN_FIT_LINES, FIT_CELLS_PER_TOKEN = 32, 500, 1


def realign_lines(bitext: Bitext, duplicates: Indices, is_truncated: bool = False) -> Beads:
    """Return the pairing of the lines: line i with line i wherever that is right. A line in no bead has no partner.

    `duplicates` are as in `Corpus`, but still have their tokens. `is_truncated` says that one side was padded.
    """
    token_counts = np.array([np.diff(corpus.starts) for corpus in bitext])
    reader, is_paired = StemReader(bitext), token_counts.all(axis=0)
    lines = np.repeat(np.arange(len(is_paired)), 2).reshape(-1, 2)
    is_duplicate = np.isin(lines[:, 0], duplicates[:, 0])
    is_distinct = is_paired & ~is_duplicate
    if is_distinct.sum() <= FOLD_LINES:
        is_whole = np.ones(len(lines), bool)
        diagonal = Beads(lines, lines + 1, np.zeros(len(lines), np.float32))
        return _align_stretches(reader, token_counts, is_whole, None) if is_truncated else diagonal
    # A model finds chance translations in the lines that it is fitted on, so each fold is judged by the other's.
    folds = (np.cumsum(is_distinct) - 1) // FOLD_LINES % 2
    folds[duplicates[:, 0]] = folds[duplicates[:, 1]]
    models = list(in_threads(lambda fold: _fit_model(reader, token_counts, is_distinct & (folds != fold)), [0, 1]))
    scores, outcomes = _compare_with_neighbors(bitext, reader, models, folds)
    diagonal, is_suspect = Beads(lines, lines + 1, scores), _find_mispaired_lines(outcomes, is_duplicate)
    is_suspect[np.flatnonzero(is_paired)[-1] :] |= is_truncated
    if not is_suspect.any():
        return diagonal
    is_suspect = np.convolve(is_suspect, np.ones(2 * STRETCH_MARGIN + 1))[STRETCH_MARGIN:-STRETCH_MARGIN] > 0
    is_trusted = is_paired & ~is_suspect
    if is_trusted.sum() < min(MIN_FIT_LINES, is_paired.sum() / 2):  # too few to fit on, so the aligner fits its own
        return _align_stretches(reader, token_counts, np.ones_like(is_suspect), None)
    beads = _align_stretches(reader, token_counts, is_suspect, _fit_model(reader, token_counts, is_trusted))
    return _accept_changes(diagonal, beads, is_suspect)


def _fit_model(reader: StemReader, token_counts: Indices, is_usable: Mask) -> SentenceModel:
    usable = np.flatnonzero(is_usable)
    cell_count = np.minimum(token_counts[:, usable], MAX_LINE_TOKENS).prod(axis=0).sum()
    sample_size = max(MIN_FIT_LINES, int(len(usable) * FIT_CELLS_PER_TOKEN * token_counts.sum() / cell_count))
    blocks = [block[: -(-sample_size // FIT_BLOCKS)] for block in np.array_split(usable, FIT_BLOCKS) if len(block)]
    spans = [slice(block[0], block[-1] + 1) for block in blocks]
    is_selected = np.concatenate([is_usable[span] for span in spans])
    source, target = (reader.read(side, spans).select(np.flatnonzero(is_selected)) for side in (0, 1))
    return SentenceModel.fit(source, target, reader.counts)


def _compare_with_neighbors(
    bitext: Bitext, reader: StemReader, models: list[SentenceModel], folds: Indices
) -> tuple[Floats, Indices]:
    """Return each pair's score, and its outcome: 1 if it beats the neighboring targets, -1 if it loses, 0 for a tie."""
    paired_scores, outcomes = np.zeros(len(bitext[0]), np.float32), np.zeros(len(bitext[0]), np.int64)

    def judge_batch(batch: slice) -> None:
        source, target = (reader.read(side, [batch]) for side in (0, 1))
        lines = np.flatnonzero(source.token_counts * target.token_counts)
        if len(lines) < WINDOW_LINES:
            return
        target = target.select(lines)
        for fold, model in enumerate(models):
            if len(rows := np.flatnonzero(folds[batch.start + lines] == fold)):
                indices = batch.start + lines[rows]
                paired_scores[indices], outcomes[indices] = _judge_pairs(
                    source.select(lines[rows]), target, rows, model
                )

    for_each(judge_batch, split_batches(BATCH_TOKENS, *bitext))
    return paired_scores, outcomes


def _judge_pairs(source: Sentences, target: Sentences, rows: Indices, model: SentenceModel) -> tuple[Floats, Indices]:
    """Line `i` of `source` is paired with line `rows[i]` of `target`."""
    firsts = np.clip(rows - NEIGHBOR_COUNT, 0, len(target.lengths) - WINDOW_LINES)
    columns, paired_cells = firsts[:, None] + np.arange(WINDOW_LINES), (np.arange(len(rows)), rows - firsts)
    # One direction has most of the evidence of both, at half the cost, so it is counted twice.
    scores = 2 * model.lexicons[0].score_windows(source, target, Band(firsts + 1, firsts + 1 + WINDOW_LINES), 1)
    source_roots, target_roots = model.get_root_lengths(0, source.lengths), model.get_root_lengths(1, target.lengths)
    scores = scores.reshape(columns.shape) + model.score_lengths(source_roots[:, None], target_roots[columns])
    paired, scores[paired_cells] = scores[paired_cells], -np.inf
    margins = paired - scores.max(axis=1)
    paired -= model.score_unrelated_lengths(source_roots) + model.score_unrelated_lengths(target_roots)[rows]
    is_tie = (paired > 0) & (margins < 0) & (margins > -TIE_MARGIN)
    is_judged = ~is_tie & (np.maximum(source.token_counts, target.token_counts[rows]) >= MIN_LINE_TOKENS)
    return paired, np.sign(margins).astype(np.int64) * is_judged


def _find_mispaired_lines(outcomes: Indices, is_duplicate: Mask) -> Mask:
    is_mispaired, previous_rate = np.zeros(len(outcomes), bool), 0.0
    threshold = max(MIN_THRESHOLD, min(float(np.log(len(outcomes) / FALSE_ALARM_RATE)), len(outcomes) / 6))
    for _ in range(4):  # the win rate is measured again without the stretches that were found
        judged = outcomes[(outcomes != 0) & ~is_mispaired & ~is_duplicate]
        win_count, expected = (judged > 0).sum(), CHANCE_WIN_RATE * len(judged)
        is_significant = win_count - expected > MIN_Z_SCORE * np.sqrt(expected * (1 - CHANCE_WIN_RATE))
        rate = min(win_count / len(judged), MAX_WIN_RATE) if is_significant else DEFAULT_WIN_RATE
        if rate < previous_rate + 0.03:
            break
        evidence = np.log([1, CHANCE_WIN_RATE / rate, (1 - CHANCE_WIN_RATE) / (1 - rate)])[outcomes]
        is_mispaired, previous_rate = _decode_states(evidence, threshold), rate
    return is_mispaired


def _decode_states(evidence: Doubles, threshold: float) -> Mask:
    """Viterbi decoding of two states: return the stretches whose log-likelihood ratios add up to `threshold`.

    The recursion reduces to a running sum between two bounds. An element has the state of the next bound it reaches.
    """
    level, levels = 0.0, np.zeros(len(evidence))
    for index, step in enumerate(evidence.tolist()):
        if level > 0 or step > 0:
            levels[index] = level = min(max(level + step, 0), threshold)
    at_bounds = np.flatnonzero((levels == 0) | (levels == threshold))
    if not len(at_bounds):
        return np.zeros(len(levels), bool)
    following = np.minimum(np.searchsorted(at_bounds, np.arange(len(levels))), len(at_bounds) - 1)
    return levels[at_bounds[following]] > 0


def _align_stretches(reader: StemReader, token_counts: Indices, is_suspect: Mask, model: SentenceModel | None) -> Beads:
    """Align the lines of each stretch that are not blank, and return the beads in line numbers."""
    edges = np.flatnonzero(np.diff(is_suspect, prepend=False, append=False)).reshape(-1, 2)
    spans, suspects = [slice(*edge) for edge in edges], np.flatnonzero(is_suspect)
    has_tokens = token_counts[:, suspects] > 0
    source, target = (reader.read(side, spans).select(np.flatnonzero(has_tokens[side])) for side in (0, 1))
    bounds = np.array([compute_offsets(side)[compute_offsets(edges[:, 1] - edges[:, 0])] for side in has_tokens]).T
    beads = align_sentences(source, target, reader.counts, bounds, model=model)
    return beads.renumber([suspects[side] for side in has_tokens])


def _accept_changes(diagonal: Beads, beads: Beads, is_suspect: Mask) -> Beads:
    """Replace a run of the given pairs only if its new `beads`, or no pairing at all, is far more likely."""
    is_changed = is_suspect.copy()
    is_changed[beads.starts[beads.is_diagonal, 0]] = False
    run_ids = np.cumsum(~is_changed) * is_changed
    new_scores = np.bincount(beads.starts[:, 0], beads.scores, len(run_ids))
    gains = np.bincount(run_ids, new_scores - np.maximum(diagonal.scores, -MAX_LOSS))
    is_replaced = is_changed & (gains[run_ids] > MIN_GAIN)
    return Beads.merge([diagonal.select(~is_replaced), beads.select(is_replaced[beads.starts[:, 0]])])
