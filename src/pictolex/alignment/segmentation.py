"""Learns the word boundaries of a script without spaces from the other language's words.

ICU's dictionary lacks most names and old words, and splits them into single characters. Tokens are joined where the
whole co-occurs with some translation better than any part does. The dictionary also lists some words together with a
particle, as 你的, and those are split.
"""

import numpy as np
from scipy import sparse

from pictolex.alignment.cooccurrence import line_counts
from pictolex.alignment.word_alignment import PIECE_TOKENS
from pictolex.core.arrays import Floats, Indices
from pictolex.core.corpus import Bitext, Tokens, split_batches, split_long_lines
from pictolex.core.sorting import find_distinct
from pictolex.corpus.language import Language
from pictolex.corpus.segmenter import MAX_JOINED_TOKENS, WORD_INTERNAL_SEPARATORS, WordSegmenter

SAMPLE_TOKENS = 2_000_000  # of both sides
MIN_RUN_COUNT = 3
MIN_COSINE = 0.2  # between the lines of a run and those of its translation
MIN_MARGIN = 1.15  # the ratio of a run's cosine to that of its best part
# A run needs more if it starts or ends with a frequent word, or has a small fraction of even its rarest part's lines.
FREQUENT_WORD_COUNT, MIN_BOUND_FRACTION = 25, 0.1
STRICT_COSINE, STRICT_MARGIN = 0.45, 1.5
EXPLAINED_FRACTION = 0.6  # a part whose own translation is in this fraction of a run's lines is a word there too
PARTICLE_COUNT = 3  # single characters among this many of the most frequent words are taken for particles


def fit_segmenter(bitext: Bitext, language: Language) -> WordSegmenter:
    """Return the corrections for the first side of `bitext`."""
    splits = _find_splits(_Sample(bitext))
    corpus = WordSegmenter([], splits).resegment(bitext[0], language)
    return WordSegmenter(_find_joins(_Sample((corpus, bitext[1]))), splits)


class _Sample:
    """The lines that contain each word of the two sides."""

    def __init__(self, bitext: Bitext) -> None:
        source, target = split_long_lines(bitext, 2 * PIECE_TOKENS)
        part = split_batches(SAMPLE_TOKENS, source, target)[0]
        self.words, self.lines = source.words.words, source.read_lines(part)
        separator_ids = source.read_surface_tokens(part).separators
        self.is_joinable = np.isin(source.writing.separators, WORD_INTERNAL_SEPARATORS)[separator_ids]
        self.is_joinable[self.lines.offsets[:-1][np.diff(self.lines.offsets) > 0]] = False
        self._targets = line_counts(target.read_lines(part), len(target.words))
        self._targets.data[:] = 1
        self._target_sizes = np.maximum(self._targets.sum(axis=0), 1)
        self.cooccurrence, self.sizes = self.count_lines(self.lines.group_ids, self.lines.tokens, len(self.words))
        self.translations, self.cosines = self.find_translations(self.cooccurrence, self.sizes)

    def count_lines(self, lines: Indices, units: Indices | Tokens, unit_count: int) -> tuple[sparse.csr_array, Floats]:
        """Return the number of lines in which each unit occurs with each target word, and in which it occurs at all."""
        shape = unit_count, self._targets.shape[0]
        presence = sparse.csr_array((np.ones(len(units), np.float32), (units, lines)), shape)
        presence.data[:] = 1
        return (presence @ self._targets).sorted_indices(), np.maximum(presence.sum(axis=1), 1)

    def find_translations(self, cooccurrence: sparse.csr_array, sizes: Floats) -> tuple[Indices, Floats]:
        """Return each unit's best translation, and their cosine. One shared line is discounted as accidental."""
        cells = cooccurrence.tocoo()
        cosines = (cells.data - 1) / np.sqrt(sizes[cells.row] * self._target_sizes[cells.col])
        best_cosines, translations = np.zeros(len(sizes), cosines.dtype), np.zeros(len(sizes), np.int64)
        np.maximum.at(best_cosines, cells.row, cosines)
        best_cells = np.flatnonzero(cosines == best_cosines[cells.row])
        translations[cells.row[best_cells]] = cells.col[best_cells]
        return translations, best_cosines

    def compute_cosines(self, words: Indices, translations: Indices) -> Floats:
        shared_counts = self.cooccurrence[words, translations] - 1
        return np.asarray(shared_counts / np.sqrt(self.sizes[words] * self._target_sizes[translations]))


def _find_splits(sample: _Sample) -> list[list[str]]:
    rows, splits = dict(zip(sample.words, range(len(sample.words)), strict=True)), []
    particles = [word for word in sample.words[:PARTICLE_COUNT] if len(word) == 1]
    for word, row in rows.items():
        for parts, rest in (([word[:-1], word[-1]], word[:-1]), ([word[0], word[1:]], word[1:])):
            has_particle = rest in rows and any(part in particles and part != rest for part in parts)
            if has_particle and sample.cosines[rows[rest]] > sample.cosines[row] and sample.cosines[row] < MIN_COSINE:
                splits.append(parts)
                break
    return splits


def _find_joins(sample: _Sample) -> list[list[str]]:
    tokens, line_ids, joins = sample.lines.tokens.astype(np.int64), sample.lines.group_ids, []
    is_long = np.array([len(word) > 1 for word in sample.words])
    starts, run_ids = np.arange(len(tokens)), tokens
    shorter_cosines = np.zeros(len(tokens) + 1)  # for each token, that of the best shorter join that starts there
    for size in range(2, MAX_JOINED_TOKENS + 1):
        is_extensible = np.append(sample.is_joinable, [False] * size)[starts + size - 1]
        starts = starts[is_extensible]
        keys = run_ids[is_extensible] << 32 | tokens[starts + size - 1]
        _, run_ids, counts = find_distinct(keys)
        starts, run_ids = starts[counts[run_ids] >= MIN_RUN_COUNT], run_ids[counts[run_ids] >= MIN_RUN_COUNT]
        if not len(starts):
            break
        _, firsts, run_ids = np.unique(run_ids, return_index=True, return_inverse=True)
        cooccurrence, sizes = sample.count_lines(line_ids[starts], run_ids, len(firsts))
        (translations, cosines), runs = sample.find_translations(cooccurrence, sizes), np.arange(len(firsts))
        indices = starts[firsts] + np.arange(size)[:, None]
        parts = tokens[indices]
        part_cosines = np.array([sample.compute_cosines(part, translations) for part in parts])
        competitors = np.maximum(part_cosines.max(axis=0), shorter_cosines[indices[:-1]].max(axis=0))
        is_explained = np.array(
            [cooccurrence[runs, sample.translations[part]] >= EXPLAINED_FRACTION * sizes for part in parts]
        )
        is_explained &= (sample.translations[parts] != translations) & (sample.cosines[parts] >= MIN_COSINE)
        is_phrase = is_explained.all(axis=0) | (is_explained & is_long[parts]).any(axis=0)
        is_bound = sizes >= MIN_BOUND_FRACTION * sample.sizes[parts].min(axis=0)
        is_open = ((parts < FREQUENT_WORD_COUNT) & (part_cosines < MIN_COSINE))[[0, -1]].any(axis=0) | ~is_bound
        is_word = (cosines >= np.where(is_open, STRICT_COSINE, MIN_COSINE)) & ~is_phrase
        # A rare character may occur in one name only, and then the name cannot score higher than it.
        is_transliterated = ~is_long[parts].any(axis=0) & (cosines >= STRICT_COSINE)
        is_word &= (
            cosines >= np.where(is_open, STRICT_MARGIN, np.where(is_transliterated, 1 - 1e-6, MIN_MARGIN)) * competitors
        )
        joins += [[sample.words[token] for token in run] for run in parts.T[is_word].tolist()]
        shorter_cosines[starts] = np.maximum(shorter_cosines[starts], (cosines * is_word)[run_ids])
    return joins
