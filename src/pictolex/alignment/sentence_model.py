"""The evidence that sentences translate each other, as a log-likelihood ratio against their being unrelated.

It has two parts, and both are fitted on the text itself: the sentences' lengths (Gale and Church 1993), and whether
each word's one best translation occurs on the other side. The sentence aligner and the validation of line-aligned text
both use it.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pictolex.alignment.cooccurrence import line_counts
from pictolex.core.arrays import Doubles, Floats, Indices, compute_offsets, ranges, rank_within_groups
from pictolex.core.corpus import Bitext, Lines
from pictolex.core.sorting import sort_unique
from pictolex.corpus.token_store import factorize

STEM_LENGTH = 5  # characters. Truncation joins most inflections, and makes names and cognates identical
MAX_LINE_TOKENS = 200  # the rest of a longer line is ignored, since fitting is quadratic in the length of a line
MAX_FIT_PAIRS = 10_000
FOLD_PAIRS = 50  # in a row, so that the words of one passage are seldom in both folds
MIN_LOG_LIKELIHOOD = 12  # Dunning's G² that a word's translation must reach
MIN_JOINT_COUNT = 3  # of a stem and its translation. With 2, chance pairs confirm the wrong beads that they come from
IDENTITY_PRIOR = 0.7  # the probability that a stem which both languages have equally often is carried over
MAX_RELIABILITY = 0.9
# A topic's words recur in neighboring sentences, so this is added to the rate per token at which a word occurs anyway.
TOPICAL_RATE = 0.001
LEXICAL_WEIGHT = 0.5  # of each direction; the two count the same links
LENGTH_DEGREES_OF_FREEDOM = 4  # of Student's t. Its heavy tails allow for free translation
DEFAULT_LENGTH_SCALE, MIN_LENGTH_SCALE = 0.065, 0.02  # relative to the root of the mean length


class Sentences(NamedTuple):
    """Some lines of one language."""

    stems: sparse.csr_array  # lines by stems, with an element for each stem that a line contains
    lengths: Indices  # in characters
    token_counts: Indices

    def select(self, lines: Indices | slice) -> Sentences:
        return Sentences(self.stems[lines], self.lengths[lines], self.token_counts[lines])


class Band(NamedTuple):
    """A ragged matrix whose row `i` has the columns `starts[i]` to `stops[i] - 1`."""

    starts: Indices
    stops: Indices

    @property
    def origins(self) -> Indices:
        """Cell (i, j) has the flat index `origins[i] + j`."""
        return compute_offsets(self.stops - self.starts)[:-1] - self.starts

    def list_cells(self) -> tuple[Indices, Indices]:
        widths = self.stops - self.starts
        return np.repeat(np.arange(len(widths)), widths), ranges(self.starts, widths)


class StemReader:
    """Reads both sides of a bitext as `Sentences`, with one numbering of the stems of both languages."""

    def __init__(self, bitext: Bitext) -> None:
        self._bitext = bitext
        stems, stem_ids = factorize(word[:STEM_LENGTH] for corpus in bitext for word in corpus.words)
        self._stem_ids = np.split(stem_ids, [len(bitext[0].words)])
        self._word_lengths = [np.fromiter(map(len, corpus.words), np.int32) for corpus in bitext]
        self.counts = [np.bincount(self._stem_ids[side], bitext[side].counts, len(stems)) for side in (0, 1)]

    def read(self, side: int, spans: Sequence[slice]) -> Sentences:
        """Return the lines in `spans`, concatenated."""
        batches = [self._bitext[side].read_lines(span) for span in spans]
        tokens = np.concatenate([batch.tokens for batch in batches])
        offsets = compute_offsets(np.concatenate([np.diff(batch.offsets) for batch in batches]))
        lengths = np.diff(compute_offsets(self._word_lengths[side][tokens])[offsets])
        token_counts = np.minimum(np.diff(offsets), MAX_LINE_TOKENS)
        if token_counts.sum() < len(tokens):
            tokens = tokens[ranges(offsets[:-1], token_counts)]
        stems = line_counts(Lines(self._stem_ids[side][tokens], compute_offsets(token_counts)), len(self.counts[side]))
        stems.data[:] = 1
        return Sentences(stems, lengths, token_counts)


class Lexicon(NamedTuple):
    """For each stem of one language: its translation, and how much that tells."""

    translations: Indices
    reliabilities: Doubles  # the probability that the stem causes its translation to occur; 0 if it has none
    rates: Doubles  # how often, per token, the translation occurs in unrelated text

    def score_windows(self, sentences: Sentences, others: Sentences, band: Band, max_size: int) -> Floats:
        """Score each sentence `i` against the `size` others before index `j`, for the cells (i, j) of `band`.

        Row `size - 1` of the result is indexed by cell. A translation occurs among n unrelated tokens with probability
        q = 1 - exp(-rate * n), and in a true translation with r + (1 - r) * q, where r is its reliability. So each stem
        scores log(1 - r), plus log(1 + r / (1 - r) / q) if its translation occurs.
        """
        misses = sentences.stems @ np.log1p(-self.reliabilities)
        scores = np.tile(np.repeat(misses.astype(np.float32), band.stops - band.starts), (max_size, 1))
        usable = np.flatnonzero(self.reliabilities)
        queries, postings = sentences.stems.tocsc()[:, usable].tocoo(), others.stems.tocsc().tocoo()
        rows, stems, stride = queries.row, usable[queries.col], len(others.lengths) + 1
        keys, bases = postings.col.astype(np.int64) * stride + postings.row, self.translations[stems] * stride
        first = np.searchsorted(keys, bases + np.maximum(band.starts[rows] - max_size, 0))
        counts = np.searchsorted(keys, bases + band.stops[rows] - 1) - first
        hits, rows, stems = ranges(first, counts), np.repeat(rows, counts), np.repeat(stems, counts)
        # A window counts only its last occurrence of a translation.
        gaps = np.diff(keys, append=np.iinfo(np.int64).max)[hits]
        odds, origins = self.reliabilities / (1 - self.reliabilities), band.origins
        token_offsets = compute_offsets(others.token_counts)
        for distance in range(1, max_size + 1):
            ends = postings.row[hits] + distance
            is_valid = (gaps >= distance) & (ends >= band.starts[rows]) & (ends < band.stops[rows])
            ends, cells, hit_stems = ends[is_valid], (origins[rows] + ends)[is_valid], stems[is_valid]
            for size in range(distance, max_size + 1):
                token_counts = token_offsets[ends] - token_offsets[np.maximum(ends - size, 0)]
                gains = np.log1p(odds[hit_stems] / -np.expm1(-self.rates[hit_stems] * token_counts))
                scores[size - 1] += np.bincount(cells, gains, scores.shape[1])
        return scores * np.float32(LEXICAL_WEIGHT)


class SentenceModel(NamedTuple):
    lexicons: tuple[Lexicon, Lexicon]  # from the source, and from the target
    mean_lengths: tuple[float, float]  # of a pair of sentences that translate each other
    length_scale: float  # of the difference between their `get_root_lengths`

    @classmethod
    def fit(cls, source: Sentences, target: Sentences, counts: list[Doubles]) -> Self:
        """Fit on pairs that are mostly translations, each distinct one once. `counts` are the `StemReader`'s."""
        distinct = sort_unique(_find_first_occurrences(source, target))
        source, target = source.select(distinct), target.select(distinct)
        mean_lengths = float(source.lengths.mean()), float(target.lengths.mean())
        differences = np.sqrt(source.lengths / mean_lengths[0]) - np.sqrt(target.lengths / mean_lengths[1])
        # The median of |t| is 0.74. The default has the weight of 10 pairs.
        scale = np.average(
            [np.median(np.abs(differences)) / 0.74, DEFAULT_LENGTH_SCALE], weights=[len(differences), 10]
        )
        return cls(fit_lexicons(source.stems, target.stems, counts), mean_lengths, max(float(scale), MIN_LENGTH_SCALE))

    def get_root_lengths(self, side: int, lengths: Indices) -> Floats:
        """The variance of a translation's length is proportional to the length, so that of its root is constant."""
        return np.sqrt(lengths / self.mean_lengths[side]).astype(np.float32)

    def score_lengths(self, source_roots: Floats, target_roots: Floats) -> Floats:
        """Return the log density of these lengths in a translation. Subtract `score_unrelated_lengths` from it."""
        return _compute_log_density(source_roots - target_roots, self.length_scale)

    def score_unrelated_lengths(self, roots: Floats) -> Floats:
        """Return half the log density of each of one side's `roots` among them all; the other side has the rest."""
        deviations = roots - np.median(roots)
        return _compute_log_density(deviations, max(0.85 * float(deviations.std()), self.length_scale)) / np.float32(2)


def score_held_out(source: Sentences, target: Sentences, counts: list[Doubles]) -> Floats:
    """Score each pair with a model of other pairs. One that was fitted on a wrong pair would confirm it."""
    sides, scores = (source, target), np.zeros(len(source.lengths), np.float32)
    folds = _find_first_occurrences(source, target) // min(FOLD_PAIRS, max(1, len(scores) // 2)) % 2
    for fold in (0, 1):
        tested, fitted = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        if not len(tested) or not len(fitted):
            continue
        fitted = fitted[:: 1 + len(fitted) // MAX_FIT_PAIRS]
        model = SentenceModel.fit(source.select(fitted), target.select(fitted), counts)
        pairs, diagonal = [side.select(tested) for side in sides], np.arange(1, len(tested) + 1)
        roots = [model.get_root_lengths(side, sides[side].lengths) for side in (0, 1)]
        scores[tested] = model.score_lengths(roots[0], roots[1])[tested]
        for side, lexicon in enumerate(model.lexicons):
            scores[tested] += lexicon.score_windows(pairs[side], pairs[1 - side], Band(diagonal, diagonal + 1), 1)[0]
            scores[tested] -= model.score_unrelated_lengths(roots[side])[tested]
    return scores


def _find_first_occurrences(source: Sentences, target: Sentences) -> Indices:
    """Return, for each pair, the index of the first one that has the same stems."""
    weights = np.random.default_rng(0).random((2, source.stems.shape[1]))
    keys = source.stems @ weights[0] + target.stems @ weights[1]
    _, firsts, key_ids = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[key_ids]


def _compute_log_density(deviations: Floats, scale: float) -> Floats:
    """Student's t, up to a constant."""
    degrees = LENGTH_DEGREES_OF_FREEDOM
    return np.asarray(-(degrees + 1) / 2 * np.log1p(np.square(deviations / scale) / degrees) - log(scale), np.float32)


def fit_lexicons(
    source: sparse.csr_array, target: sparse.csr_array, counts: list[Doubles], dilution: int = 1
) -> tuple[Lexicon, Lexicon]:
    """Give each stem the translation with the highest G² in these pairs of lines, or else the identical stem.

    One pair in `dilution` is expected to be a translation.
    """
    line_count, frequencies = source.shape[0], [source.sum(axis=0), target.sum(axis=0)]
    joint = sparse.csr_array(source.T @ target)
    identical = joint.diagonal()
    joint.data[joint.data < MIN_JOINT_COUNT] = 0
    joint.eliminate_zeros()
    cells = joint.tocoo()
    log_likelihoods = _compute_log_likelihoods(
        cells.data, frequencies[0][cells.row], frequencies[1][cells.col], line_count
    )
    significant = np.flatnonzero(log_likelihoods >= MIN_LOG_LIKELIHOOD)
    prior = IDENTITY_PRIOR * np.minimum(*counts) / np.maximum(1, np.maximum(*counts))

    def fit_direction(side: int) -> Lexicon:
        stems, others = cells.coords[side], cells.coords[1 - side]
        order = significant[np.lexsort((-log_likelihoods[significant], stems[significant]))]
        best = order[rank_within_groups(stems[order]) == 0]
        translations, probabilities = np.arange(len(prior)), (identical + 2 * prior) / (frequencies[side] + 2)
        # One joint occurrence is discounted, since the translation was chosen for having the most.
        translations[stems[best]] = others[best]
        probabilities[stems[best]] = (cells.data[best] - 1) / frequencies[side][stems[best]]
        baseline = frequencies[1 - side][translations] / (line_count + 1)
        reliabilities = np.clip(dilution * (probabilities - baseline) / (1 - baseline), 0, MAX_RELIABILITY)
        rates = counts[1 - side][translations] / counts[1 - side].sum() + TOPICAL_RATE
        return Lexicon(translations, np.where(reliabilities < 0.1, 0, reliabilities), rates)

    return fit_direction(0), fit_direction(1)


def _compute_log_likelihoods(joint: Floats, first: Floats, second: Floats, total: int) -> Doubles:
    """Return Dunning's G² of each 2 × 2 table, or 0 where the association is negative."""
    entropy_terms = np.arange(total + 1) * np.log(np.maximum(np.arange(total + 1), 1))
    both, first_count, second_count = (values.astype(np.int64) for values in (joint, first, second))
    cells = both, first_count - both, second_count - both, total - first_count - second_count + both
    margins = first_count, total - first_count, second_count, total - second_count
    information = sum(entropy_terms[cell] for cell in cells) - sum(entropy_terms[margin] for margin in margins)
    return 2 * (information + entropy_terms[total]) * (both * total > first_count * second_count)
