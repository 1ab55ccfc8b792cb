"""Sentence alignment with omissions and merged sentences, in linear time and memory and with no pretrained model.

A bead is a run of source sentences with the run of target sentences that translates it. Each pass finds anchors by
rare words, runs the forward-backward algorithm in a band along them, and refits the `SentenceModel` on the likely
beads. The first pass knows only lengths and identical stems, such as numbers and names (compare Moore 2002).
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from pictolex.alignment.sentence_model import (
    DEFAULT_LENGTH_SCALE,
    MAX_FIT_PAIRS,
    Band,
    Lexicon,
    SentenceModel,
    Sentences,
    fit_lexicons,
    score_held_out,
)
from pictolex.compute.compiling import compiled
from pictolex.core.arrays import NO_PAIRS, Doubles, Floats, Indices, Mask, compute_offsets, ranges, unit_rows
from pictolex.core.progress import track

# The numbers of source and target sentences in each kind of bead, and its probability before any is fitted.
BEAD_SHAPES = np.array([(1, 1), (2, 1), (1, 2), (2, 2), (3, 1), (1, 3), (3, 2), (2, 3), (4, 1), (1, 4), (1, 0), (0, 1)])
BEAD_PRIORS = np.array([0.8, 0.06, 0.06, 0.012, 0.008, 0.008, 0.003, 0.003, 0.002, 0.002, 0.02, 0.02])
MAX_BEAD_SIZE, PAIRED_SHAPE_COUNT = 4, 10
PRIOR_WEIGHT = 30  # beads
# A long omission, such as a chapter, is a gap. These are the log probabilities of opening one and of extending it.
GAP_OPEN, GAP_EXTEND = -6.0, -0.15
IRREGULARITY_COST = 2.5  # of an omission or a merge, which lets unrelated lengths fit. It is about minus its log prior
MIN_POSTERIOR = 0.5  # beads above it cannot contradict each other

MAX_ANCHOR_CANDIDATES = 30  # per sentence
MIN_ANCHOR_SCORE, ANCHOR_WINDOW = 1.5, 15  # a bead is the next pass's anchor if so many around it have this mean score
# About one pair of unrelated runs in a million reaches this correlation. The probes bound the search's time.
LENGTH_WINDOW, MIN_LENGTH_CORRELATION, MAX_LENGTH_PROBES = 20, 0.87, 1500
BAND_MARGIN = 4  # sentences
BAND_CELLS, MIN_BAND_RADIUS = 400_000, 30  # where anchors are scarce, a short text gets a wider band than a long one
CHUNK_SENTENCES = 4000  # aligned at a time, which bounds the band's memory
GUESS_RADIUS = 5  # sentences
MIN_PASSES, MAX_PASSES = 3, 8
MIN_MOVED_SENTENCES, MAX_REORDERINGS = 5, 4


class Beads(NamedTuple):
    """Bead `i` pairs the source sentences `starts[i, 0]` to `stops[i, 0] - 1` with those of column 1 in the target."""

    starts: Indices
    stops: Indices
    scores: Floats  # log-likelihood ratios

    @property
    def is_diagonal(self) -> Mask:
        """Which beads pair one sentence with the one that has its index."""
        return (self.starts[:, 0] == self.starts[:, 1]) & (self.stops == self.starts + 1).all(axis=1)

    def select(self, beads: Mask | Indices | slice) -> Beads:
        return Beads(self.starts[beads], self.stops[beads], self.scores[beads])

    @staticmethod
    def merge(parts: Sequence[Beads]) -> Beads:
        """Return all the beads of `parts`, in source order."""
        beads = Beads(*map(np.concatenate, zip(*parts, strict=True)))
        return beads.select(np.argsort(beads.starts[:, 0], kind="stable"))

    def renumber(self, indices: Sequence[Indices]) -> Beads:
        """Replace each side's sentence `i` by `indices[side][i]`, and drop the beads that are no longer contiguous."""
        starts = np.column_stack([indices[side][self.starts[:, side]] for side in (0, 1)])
        stops = np.column_stack([indices[side][self.stops[:, side] - 1] + 1 for side in (0, 1)])
        return Beads(starts, stops, self.scores).select((stops - starts == self.stops - self.starts).all(axis=1))

    def get_paired_mask(self, side: int, sentence_count: int) -> Mask:
        """Return which of one side's sentences are in a bead."""
        is_paired = np.zeros(sentence_count, bool)
        is_paired[ranges(self.starts[:, side], self.stops[:, side] - self.starts[:, side])] = True
        return is_paired


NO_BEADS = Beads(NO_PAIRS, NO_PAIRS, np.empty(0, np.float32))


class _Structure(NamedTuple):
    """The log probabilities of the bead shapes, and the log-likelihood ratios of paragraph breaks."""

    shapes: Doubles
    ends: Doubles  # 2 × 2, by whether the bead's source and target end a paragraph
    crossings: Doubles  # for each side, of a paragraph break inside a bead


def align_sentences(
    source: Sentences,
    target: Sentences,
    counts: list[Doubles],
    bounds: Indices,
    paragraph_ends: Sequence[Mask] | None = None,
    model: SentenceModel | None = None,
) -> Beads:
    """Return the likely beads, in source order. An omitted sentence, or one whose translation is uncertain, is in none.

    `bounds` has a row for the start of each pair of documents, and one for the end. `counts` are the `StemReader`'s.
    A `model` that was fitted on other text of the same kind is used as it is, in one pass.
    """
    sides = source, target
    if not bounds[-1].all():
        return NO_BEADS
    breaks = paragraph_ends or [np.zeros(len(side.lengths), bool) for side in sides]
    structure = _Structure(np.log(BEAD_PRIORS), np.zeros((2, 2)), np.zeros(2))
    anchors = NO_PAIRS if model else _find_length_anchors(source.lengths, target.lengths)
    pass_count, model = (1, model) if model else (MAX_PASSES, _create_initial_model(sides, counts))
    beads = NO_BEADS
    for pass_index in track(range(pass_count), "Aligning sentences"):
        previous = beads
        if pass_index:
            anchors = _select_anchors(previous)
            sample = previous.select(slice(None, None, 1 + len(previous.scores) // MAX_FIT_PAIRS))
            model = SentenceModel.fit(_merge_sentences(source, sample, 0), _merge_sentences(target, sample, 1), counts)
            structure = _fit_structure(previous, breaks)
        beads = _drop_weak_runs(_run_pass(sides, breaks, bounds, model, structure, anchors), bounds)
        if not len(beads.scores) and not pass_index and pass_count > 1:
            model = model._replace(lexicons=_guess_lexicons(source, target, counts, bounds))
            beads = _drop_weak_runs(_run_pass(sides, breaks, bounds, model, structure, anchors), bounds)
        if not len(beads.scores) or (pass_index + 1 >= MIN_PASSES and len(beads.scores) < 1.1 * len(previous.scores)):
            break
    if pass_count > 1 and len(beads.scores):
        pairs = _merge_sentences(source, beads, 0), _merge_sentences(target, beads, 1)
        beads = _drop_weak_runs(beads._replace(scores=score_held_out(*pairs, counts)), bounds)
    for _ in range(MAX_REORDERINGS):
        if not len((moved := _align_remainder(sides, breaks, beads, model, structure)).scores):
            break
        beads = Beads.merge([beads, moved])
    return beads


def _align_remainder(
    sides: tuple[Sentences, Sentences],
    breaks: Sequence[Mask],
    beads: Beads,
    model: SentenceModel,
    structure: _Structure,
) -> Beads:
    """Align the long omissions of the two sides with each other, which finds passages that were moved."""
    remainders = []
    for side in (0, 1):
        is_paired = beads.get_paired_mask(side, len(breaks[side]))
        run_ids = np.cumsum(is_paired)
        remainders.append(np.flatnonzero(~is_paired & (np.bincount(run_ids)[run_ids] > MIN_MOVED_SENTENCES)))
    source, target = (side.select(lines) for side, lines in zip(sides, remainders, strict=True))
    bounds = np.array([(0, 0), [len(lines) for lines in remainders]])
    if not len(beads.scores) or not bounds[1].all():
        return NO_BEADS
    breaks = [side[lines] for side, lines in zip(breaks, remainders, strict=True)]
    moved = _drop_weak_runs(_run_pass((source, target), breaks, bounds, model, structure, NO_PAIRS), bounds)
    return moved.renumber(remainders)


def _drop_weak_runs(beads: Beads, bounds: Indices) -> Beads:
    """Among the n² starting points in unrelated text, chance gives some run of beads a total score of up to log n²."""
    skips = (beads.starts - np.r_[bounds[:1], beads.stops][:-1]).max(axis=1)
    is_separate = skips > MAX_BEAD_SIZE
    is_irregular = ((beads.stops - beads.starts).max(axis=1) > 1) | ((skips > 0) & ~is_separate)
    documents = np.searchsorted(bounds[:, 0], beads.starts[:, 0], "right") - 1
    run_ids = np.cumsum(is_separate) + documents
    thresholds = np.log(np.diff(bounds, axis=0).prod(axis=1)[documents])
    return beads.select(np.bincount(run_ids, beads.scores - IRREGULARITY_COST * is_irregular)[run_ids] > thresholds)


def _merge_sentences(sentences: Sentences, beads: Beads, side: int) -> Sentences:
    """Return one line for each bead."""
    sizes = beads.stops[:, side] - beads.starts[:, side]
    members = ranges(beads.starts[:, side], sizes)
    shape = len(sizes), len(sentences.lengths)
    membership = sparse.csr_array((np.ones(len(members), np.int8), members, compute_offsets(sizes)), shape)
    stems = membership @ sentences.stems
    stems.data[:] = 1
    return Sentences(stems, membership @ sentences.lengths, membership @ sentences.token_counts)


def _create_initial_model(sides: tuple[Sentences, Sentences], counts: list[Doubles]) -> SentenceModel:
    """A long omission biases the ratio of the total lengths, and merged sentences bias that of the means."""
    source, target = sides
    count_ratio = np.clip(len(target.lengths) / len(source.lengths), 0.85, 1 / 0.85)
    mean_lengths = float(source.lengths.mean()), float(target.lengths.mean() * count_ratio)
    return SentenceModel(fit_lexicons(source.stems[:0], target.stems[:0], counts), mean_lengths, DEFAULT_LENGTH_SCALE)


def _guess_lexicons(
    source: Sentences, target: Sentences, counts: list[Doubles], bounds: Indices
) -> tuple[Lexicon, Lexicon]:
    """Pair each sentence with all those near the diagonal. Sentences of about one length give no other start."""
    offsets = np.arange(-GUESS_RADIUS, GUESS_RADIUS + 1)
    rows = np.repeat(np.arange(min(len(source.lengths), MAX_FIT_PAIRS // len(offsets))), len(offsets))
    columns = np.interp(rows, *bounds.T).round().astype(np.int64) + np.resize(offsets, len(rows))
    is_inside = (columns >= 0) & (columns < len(target.lengths))
    return fit_lexicons(source.stems[rows[is_inside]], target.stems[columns[is_inside]], counts, len(offsets))


def _fit_structure(beads: Beads, breaks: Sequence[Mask]) -> _Structure:
    omissions = beads.starts[1:] - beads.stops[:-1]
    counts = ((beads.stops - beads.starts)[:, None] == BEAD_SHAPES).all(axis=2).sum(axis=0)
    counts[PAIRED_SHAPE_COUNT:] = (omissions[omissions.min(axis=1) == 0] > 0).sum(axis=0)
    shapes = (counts + PRIOR_WEIGHT * BEAD_PRIORS) / (counts.sum() + PRIOR_WEIGHT)
    rates = np.array([side.mean() for side in breaks])
    expected = np.outer([1 - rates[0], rates[0]], [1 - rates[1], rates[1]]) * len(beads.scores)
    ends = np.zeros((2, 2))
    np.add.at(ends, tuple(breaks[side][beads.stops[:, side] - 1].astype(int) for side in (0, 1)), 1)
    inner = [ranges(beads.starts[:, side], beads.stops[:, side] - beads.starts[:, side] - 1) for side in (0, 1)]
    crossings = [(breaks[side][inner[side]].sum() + 1) / (rates[side] * len(inner[side]) + 1) for side in (0, 1)]
    return _Structure(np.log(shapes), np.log((ends + 1) / (expected + 1)), np.log(crossings))


def _select_anchors(beads: Beads) -> Indices:
    sums = np.r_[0, np.cumsum(np.pad(np.minimum(beads.scores, 3 * MIN_ANCHOR_SCORE), ANCHOR_WINDOW // 2))]
    return beads.starts[sums[ANCHOR_WINDOW:] - sums[:-ANCHOR_WINDOW] >= MIN_ANCHOR_SCORE * ANCHOR_WINDOW]


def _run_pass(
    sides: tuple[Sentences, Sentences],
    breaks: Sequence[Mask],
    bounds: Indices,
    model: SentenceModel,
    structure: _Structure,
    known_anchors: Indices,
) -> Beads:
    radius = max(MIN_BAND_RADIUS, BAND_CELLS // (2 * len(sides[1].lengths)))
    chunks = [NO_BEADS]
    for start, stop in pairwise(bounds):
        if (start == stop).any():
            continue
        document = [sides[side].select(slice(start[side], stop[side])) for side in (0, 1)]
        anchors = known_anchors[slice(*np.searchsorted(known_anchors[:, 0], [start[0], stop[0]]))]
        anchors = anchors[(anchors[:, 1] >= start[1]) & (anchors[:, 1] < stop[1])]
        anchors = np.r_[anchors, start + _find_lexical_anchors(document[0], document[1], model)]
        path = np.vstack([start, _find_longest_chain(anchors), stop])
        for chunk_start, chunk_stop in pairwise(_split_path(path)):
            spans = [slice(chunk_start[side], chunk_stop[side]) for side in (0, 1)]
            chunk = [side.select(span) for side, span in zip(sides, spans, strict=True)]
            band = _build_band(path - chunk_start, len(chunk[0].lengths), len(chunk[1].lengths), radius)
            beads = _align_in_band(chunk, [breaks[side][spans[side]] for side in (0, 1)], band, model, structure)
            chunks.append(Beads(beads.starts + chunk_start, beads.stops + chunk_start, beads.scores))
    return Beads.merge(chunks)


def _find_length_anchors(source_lengths: Indices, target_lengths: Indices) -> Indices:
    """Return the starts of runs of sentences whose lengths correlate. Texts in two scripts have no other anchors."""
    if min(len(source_lengths), len(target_lengths)) < LENGTH_WINDOW:
        return NO_PAIRS
    windows = []
    for lengths in (source_lengths, target_lengths):
        roots = sliding_window_view(np.sqrt(lengths).astype(np.float32), LENGTH_WINDOW)
        windows.append(unit_rows(roots - roots.mean(axis=1, keepdims=True)))
    anchors = []
    for row in range(0, len(windows[0]), 1 + len(windows[0]) // MAX_LENGTH_PROBES):
        correlations = windows[1] @ windows[0][row]
        if correlations[column := correlations.argmax()] >= MIN_LENGTH_CORRELATION:
            anchors.append((row, column))
    return np.array(anchors, np.int64).reshape(-1, 2)


def _find_lexical_anchors(source: Sentences, target: Sentences, model: SentenceModel) -> Indices:
    """Return the pairs of sentences that are each other's best match by their rarest translated stems."""
    lexicon = model.lexicons[0]
    stems, source_counts = np.unique(source.stems.indices, return_counts=True)
    translated = target.stems[:, lexicon.translations[stems]]
    costs = source_counts * translated.sum(axis=0).astype(np.int64) * (lexicon.reliabilities[stems] > 0.3)
    order = np.argsort(costs, kind="stable")
    order = order[(costs[order] > 0) & (np.cumsum(costs[order]) <= MAX_ANCHOR_CANDIDATES * len(source.lengths))]
    weights = np.log1p(len(source.lengths) / np.sqrt(costs[order]))
    matches = sparse.coo_array(source.stems[:, stems[order]].multiply(weights) @ translated[:, order].T)
    is_best = np.ones(matches.nnz, bool)
    for lines, line_count in zip(matches.coords, matches.shape, strict=True):
        best = np.zeros(line_count)
        np.maximum.at(best, lines, matches.data)
        is_best &= matches.data == best[lines]
    return np.column_stack(matches.coords)[is_best].astype(np.int64)


def _find_longest_chain(points: Indices) -> Indices:
    """Return the longest subsequence that increases in both columns."""
    points = points[np.lexsort((-points[:, 1], points[:, 0]))]
    tails: list[int] = []
    lengths = []
    for column in points[:, 1].tolist():
        lengths.append(length := bisect_left(tails, column))
        tails[length : length + 1] = [column]
    chain: list[int] = []
    for index in reversed(range(len(points))):
        if lengths[index] == len(tails) - 1 - len(chain):
            chain.append(index)
    return points[chain[::-1]]


def _split_path(path: Indices) -> Indices:
    """Return the corners of chunks of about `CHUNK_SENTENCES` rows: anchors, or else points between them."""
    rows = np.arange(path[0, 0], path[-1, 0] - CHUNK_SENTENCES // 2, CHUNK_SENTENCES)[1:]
    following = path[np.searchsorted(path[:, 0], rows), 0]
    rows = np.where(following - rows < CHUNK_SENTENCES // 4, following, rows)
    return np.vstack([path[0], np.column_stack([rows, np.interp(rows, *path.T).astype(np.int64)]), path[-1]])


def _build_band(path: Indices, row_count: int, column_count: int, radius: int) -> Band:
    """Reach to the third anchor in each direction, since one may be wrong, but at most `radius` rows along `path`."""
    rows = np.arange(row_count + 1)
    following = np.searchsorted(path[:, 0], rows)
    starts = np.maximum(path[np.maximum(following - 3, 0), 1], np.interp(rows - radius, *path.T).astype(np.int64))
    stops = np.minimum(path[np.minimum(following + 3, len(path) - 1), 1], np.interp(rows + radius, *path.T))
    starts, stops = starts - BAND_MARGIN, stops.astype(np.int64) + BAND_MARGIN
    starts[0], stops[-1] = 0, column_count
    return Band(np.clip(starts, 0, column_count), np.clip(stops, 0, column_count) + 1)


def _align_in_band(
    sides: Sequence[Sentences], breaks: Sequence[Mask], band: Band, model: SentenceModel, structure: _Structure
) -> Beads:
    """Cell (i, j) of `band` is the state in which i source and j target sentences have been consumed."""
    if not all(len(side.lengths) for side in sides):
        return NO_BEADS
    cells = band.list_cells()
    scores = _score_beads(sides, breaks, band, cells, model, structure)
    posteriors, (forward, flows) = np.zeros_like(scores), np.zeros((2, scores.shape[1], 3))
    _compute_posteriors(*band, band.origins, BEAD_SHAPES, structure.shapes, scores, forward, flows, posteriors)
    indices, shapes = np.nonzero(posteriors[:PAIRED_SHAPE_COUNT].T > MIN_POSTERIOR)
    stops = np.column_stack(cells)[indices]
    return Beads(stops - BEAD_SHAPES[shapes], stops, scores[shapes, indices])


def _score_beads(
    sides: Sequence[Sentences],
    breaks: Sequence[Mask],
    band: Band,
    cells: tuple[Indices, Indices],
    model: SentenceModel,
    structure: _Structure,
) -> Floats:
    """Return the log-likelihood ratio of each of `BEAD_SHAPES` (rows) when it ends in each cell (columns)."""
    scores = np.zeros((len(BEAD_SHAPES), len(cells[0])), np.float32)
    columns = np.arange(len(sides[1].lengths) + 1)
    transposed = Band(np.searchsorted(band.stops, columns, "right"), np.searchsorted(band.starts, columns, "right"))
    roots: list[list[Floats]] = [[], []]
    for side, (starts, stops) in enumerate((band, transposed)):
        # Sentence i is in the beads that end in rows i + 1 to i + MAX_BEAD_SIZE.
        ends = np.arange(len(starts))
        reach = Band(starts[1:], stops[np.minimum(ends[:-1] + MAX_BEAD_SIZE, ends[-1])])
        lexical = model.lexicons[side].score_windows(sides[side], sides[1 - side], reach, MAX_BEAD_SIZE)
        length_offsets, break_offsets = compute_offsets(sides[side].lengths), compute_offsets(breaks[side])
        for size in range(1, MAX_BEAD_SIZE + 1):
            firsts = np.maximum(ends - size, 0)
            indices = np.minimum(reach.origins[firsts][cells[side]] + cells[1 - side], lexical.shape[1] - 1)
            window_roots = model.get_root_lengths(side, length_offsets - length_offsets[firsts])
            crossing_counts = break_offsets[np.maximum(ends - 1, 0)] - break_offsets[firsts]
            window_scores = structure.crossings[side] * crossing_counts - model.score_unrelated_lengths(window_roots)
            roots[side].append(window_roots[cells[side]])
            for shape, sizes in enumerate(BEAD_SHAPES[:PAIRED_SHAPE_COUNT]):
                if sizes[side] >= size:
                    scores[shape] += lexical[sizes[1 - side] - 1, indices]
                if sizes[side] == size:
                    scores[shape] += window_scores[cells[side]]
    end_scores = structure.ends[tuple(breaks[side].astype(np.int8)[cells[side] - 1] for side in (0, 1))]
    for shape, (source_size, target_size) in enumerate(BEAD_SHAPES[:PAIRED_SHAPE_COUNT]):
        scores[shape] += end_scores + model.score_lengths(roots[0][source_size - 1], roots[1][target_size - 1])
    return scores


@compiled(_nrt=False)
def _compute_posteriors(
    starts: Indices,
    stops: Indices,
    origins: Indices,
    shapes: Indices,
    log_priors: Doubles,
    scores: Floats,
    forward: Doubles,
    flows: Doubles,
    posteriors: Floats,
) -> None:
    """Fill `posteriors`, which is shaped like `scores`, by the forward-backward algorithm.

    `forward[cell]` has the log probabilities of reaching the cell in any way, in a source gap and in a target gap. The
    backward sweep passes the posterior of each of these states, `flows[cell]`, on to the edges that lead into it.
    """
    for row in range(len(starts)):
        for column in range(starts[row], stops[row]):
            cell = origins[row] + column
            total = forward[cell, 1] = forward[cell, 2] = -1e30 if cell else 0.0
            for shape in range(len(shapes)):
                i, j = row - shapes[shape, 0], column - shapes[shape, 1]
                if i < 0 or j < starts[i] or j >= stops[i]:
                    continue
                previous, gap = origins[i] + j, shape - PAIRED_SHAPE_COUNT + 1
                total = np.logaddexp(total, forward[previous, 0] + log_priors[shape] + scores[shape, cell])
                if gap > 0:
                    forward[cell, gap] = (
                        np.logaddexp(forward[previous, 0] + GAP_OPEN, forward[previous, gap]) + GAP_EXTEND
                    )
                    total = np.logaddexp(total, forward[cell, gap])
            forward[cell, 0] = total
    flows[-1, 0] = 1
    for row in range(len(starts) - 1, -1, -1):
        for column in range(stops[row] - 1, starts[row] - 1, -1):
            cell = origins[row] + column
            if flows[cell, 0] + flows[cell, 1] + flows[cell, 2] < 1e-9:
                continue
            for shape in range(len(shapes)):
                i, j = row - shapes[shape, 0], column - shapes[shape, 1]
                if i < 0 or j < starts[i] or j >= stops[i]:
                    continue
                previous, gap = origins[i] + j, shape - PAIRED_SHAPE_COUNT + 1
                edge = forward[previous, 0] + log_priors[shape] + scores[shape, cell]
                posteriors[shape, cell] = flows[cell, 0] * np.exp(edge - forward[cell, 0])
                flows[previous, 0] += posteriors[shape, cell]
                if gap > 0:
                    flow = flows[cell, gap] + flows[cell, 0] * np.exp(forward[cell, gap] - forward[cell, 0])
                    extended = flow * np.exp(forward[previous, gap] + GAP_EXTEND - forward[cell, gap])
                    flows[previous, gap] += extended
                    flows[previous, 0] += flow - extended
