"""Pairs of word forms that may share a lemma, and the features of their spelling."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist
from scipy import sparse

from pictolex.compute.threads import in_threads, thread_count
from pictolex.core.arrays import Floats, Indices, Mask, ranges
from pictolex.core.sorting import argsort_keys, renumber, sort_unique
from pictolex.morphology.letters import Hashes, Letters
from pictolex.morphology.tables import keep_largest, scale_table
from pictolex.morphology.translations import Translations

SORTED_NEIGHBORS = 4  # on each side of a form in alphabetical order
TRANSLATIONS_PER_FORM, BUCKETS_PER_FORM, NGRAM_LENGTH = 4, 4, 3
MIN_SIMILARITY = 0.35
# Pairs of settled forms only show the language's alternations, for which the forms of a New Testament are enough.
MAX_EXAMPLE_FORMS = 20_000
KNOWN_AFFIX_SUPPORT = 10  # an affix that the seed lists counts as if this many stems had shown it


def propose_pairs(letters: Letters, translations: Translations, is_eligible: Mask) -> tuple[Indices, Indices]:
    """Return the later and the earlier form of each pair. Their number is linear in the number of forms.

    A form is paired with its neighbors in alphabetical order. It is also put in a few buckets, each for an n-gram of
    its letters that often goes with a word of its lines, and is paired with its neighbors and the first form there.
    """
    form_count = len(letters.words)
    order, ranks = letters.order[is_eligible[letters.order]], letters.ranks
    pairs = [(order[:-distance], order[distance:]) for distance in range(1, SORTED_NEIGHBORS + 1)]
    forms, buckets, first_forms = _assign_buckets(letters, translations, is_eligible)
    order = argsort_keys(buckets * form_count + ranks[forms])
    for distance in (1, 2):
        is_shared = buckets[order[:-distance]] == buckets[order[distance:]]
        pairs.append((forms[order[:-distance]][is_shared], forms[order[distance:]][is_shared]))
    first, second = np.concatenate([*pairs, (forms, first_forms)], axis=1)
    keys = (np.maximum(first, second) * form_count + np.minimum(first, second))[first != second]
    return np.divmod(sort_unique(keys), form_count)


def _assign_buckets(
    letters: Letters, translations: Translations, is_eligible: Mask
) -> tuple[Indices, Indices, Indices]:
    """Return forms, their buckets, and the most frequent form that could be in each of those buckets."""
    scales = is_eligible / np.maximum(translations.counts, 1)
    informativeness = -np.log(translations.column_rates).clip(max=0)
    evidence = scale_table(translations.cooccurrences + 3 * translations.links, scales, informativeness)
    evidence.eliminate_zeros()
    likely = keep_largest(evidence, TRANSLATIONS_PER_FORM)
    forms, hashes = letters.hash_ngrams(NGRAM_LENGTH)
    ngrams, sizes = renumber(hashes), np.diff(likely.indptr)[forms]
    ngram_counts, cells = np.bincount(ngrams), ranges(likely.indptr[forms], sizes)
    forms, ngrams, columns = np.repeat(forms, sizes), np.repeat(ngrams, sizes), likely.indices[cells]
    buckets, weights = renumber(ngrams * likely.shape[1] + columns), likely.data[cells]
    support = np.bincount(buckets, weights)[buckets] - weights
    scores = weights * support / np.sqrt(ngram_counts[ngrams] * np.bincount(columns, weights)[columns])
    first_forms = np.zeros(buckets.max(initial=0) + 1, np.int64)
    first_forms[buckets[::-1]] = forms[::-1]
    kept = scores > 0
    table = sparse.csr_array((scores[kept], (forms[kept], buckets[kept])), (len(scales), len(first_forms)))
    forms, buckets = (ids.astype(np.int64) for ids in keep_largest(table, BUCKETS_PER_FORM).tocoo().coords)
    return forms, buckets, first_forms[buckets]


def is_prefixing(letters: Letters, translations: Translations) -> bool:
    """Whether the forms with one translation share their end more often than their start."""
    best = keep_largest(translations.links, 1).tocoo()

    def count_types(hashes: Hashes) -> int:
        return len(sort_unique(hashes[best.row] + best.col.astype(np.uint64) * np.uint64(1 << 40)))

    return count_types(letters.hash_suffixes(4)) < count_types(letters.hash_prefixes(4))


class Alternations:
    """What two forms have at one end in place of each other, such as -ing and -ed."""

    def __init__(self, affixes: Hashes, known_affixes: Hashes) -> None:
        """`affixes` has a row for the first form of each pair, and one for the second."""
        self._affix_ids = renumber(affixes)
        self._ids = renumber(self._affix_ids.min(axis=0) * affixes.size + self._affix_ids.max(axis=0))
        self._totals = np.bincount(self._ids).astype(np.float32)
        self.differs = affixes[0] != affixes[1]
        self._prior = np.float32(KNOWN_AFFIX_SUPPORT) * np.isin(affixes, np.append(known_affixes, np.uint64(0))).all(
            axis=0
        )

    def describe(self, name: str, weights: Floats, rows: Indices) -> dict[str, Floats]:
        """Return features of the pairs `rows` from all the other pairs, which count by their `weights`."""
        weights = weights * self.differs
        own, ids, differs = weights[rows], self._ids[rows], self.differs[rows]
        support = (np.bincount(self._ids, weights).astype(np.float32)[ids] - own).clip(0) + self._prior[rows]
        affix_counts = np.bincount(self._affix_ids.ravel(), np.tile(weights, 2)).astype(np.float32)
        first, second = (affix_counts[self._affix_ids.take(rows, axis=1)] - own).clip(0) + self._prior[rows]
        features = {
            "support": np.log(support + 0.1),
            "precision": (support + 0.2) / (self._totals[ids] + self._prior[rows] + 1),
            "association": np.log((support + 0.3) / (first * second / (2 * weights.sum() + 1) + 0.3)),
            "rarer support": np.log(np.minimum(first, second) + 0.2),
            "commoner support": np.log(np.maximum(first, second) + 0.2),
        }
        return {f"{name} {key}": (values * differs).astype(np.float32) for key, values in features.items()}


class FormPairs:
    """The proposed pairs. `rare[i]` comes later in the vocabulary than `frequent[i]`."""

    def __init__(
        self, letters: Letters, translations: Translations, is_eligible: Mask, is_settled: Mask, affixes: Sequence[str]
    ) -> None:
        """`affixes` are known ones, written as in "ku-", "-ni" and "-um-". Settled forms have a known lemma."""
        rare, frequent = propose_pairs(letters, translations, is_eligible)
        is_needed = ~(is_settled[rare] & is_settled[frequent]) | (rare < MAX_EXAMPLE_FORMS)
        rare, frequent = rare[is_needed], frequent[is_needed]
        spellings = np.array(letters.words, object)
        similarities = cpdist(
            spellings[rare],
            spellings[frequent],
            scorer=Indel.normalized_similarity,
            dtype=np.float32,
            workers=thread_count(),
        )
        kept = similarities >= MIN_SIMILARITY
        self.rare, self.frequent = rare[kept], frequent[kept]
        words, match = np.array([self.rare, self.frequent]), letters.match_stems(self.rare, self.frequent)
        starts, stops = letters.starts[words], letters.stops[words]
        stem_starts = starts + np.array([match.first_start, match.second_start])
        stem_stops = stem_starts + match.length
        # Letters that both words have outside the stem are no part of the alternation. So the infix of s-in-abi and
        # the vowel of s-a-ng each alternate in the same way in all their stems.
        prefix_starts = starts + np.minimum(match.common_prefix, (stem_starts - starts).min(axis=0))
        suffix_stops = stops - np.minimum(match.common_suffix, (stops - stem_stops).min(axis=0))
        prefixes, suffixes = (
            letters.hash_spans(prefix_starts, stem_starts),
            letters.hash_spans(stem_stops, suffix_stops),
        )
        known_prefixes, known_suffixes = (
            _hash_words([affix.strip("-=") for affix in affixes if affix[end] in "-="]) for end in (-1, 0)
        )
        marks = np.subtract(*letters.hash_marks(stem_starts, stem_stops))
        hashes = {
            "prefix": (prefixes, known_prefixes),
            "suffix": (suffixes, known_suffixes),
            # Whole endings are shared by many more pairs, and show whether two forms are of one word class.
            "ending": (letters.hash_suffixes(3)[words], _hash_words([])),
            # An accent can move with inflection, as in Spanish, or tell two stems apart, as tone marks do.
            "marks": (np.array([marks, -marks]), _hash_words([])),
        }
        self._alternations = dict(
            zip(hashes, in_threads(lambda pair: Alternations(*pair), hashes.values()), strict=True)
        )
        stem = letters.measure_spans(stem_starts[0], stem_stops[0])
        prefix_sizes = letters.measure_spans(prefix_starts, stem_starts)
        suffix_sizes = letters.measure_spans(stem_stops, suffix_stops)
        word_hashes = letters.hash_spans(letters.starts, letters.stops)
        sizes = letters.measure_spans(starts, stops)
        self._stem_ids = stem_ids = renumber(letters.hash_spans(stem_starts[0], stem_stops[0]))
        # A compound is not a form of its part, although it often has the part's translation.
        is_word = (
            pl.Series(np.ravel([prefixes, suffixes]))
            .is_in(pl.Series(word_hashes).implode())
            .to_numpy()
            .reshape(2, 2, -1)
        )
        self._spelling = {
            "similarity": similarities[kept],
            "log stem": np.log(stem + 1),
            "stem of shorter": stem / (sizes.min(axis=0) + 0.1),
            "stem of longer": stem / (sizes.max(axis=0) + 0.1),
            "shorter prefix": np.log1p(prefix_sizes.min(axis=0)),
            "longer prefix": np.log1p(prefix_sizes.max(axis=0)),
            "shorter suffix": np.log1p(suffix_sizes.min(axis=0)),
            "longer suffix": np.log1p(suffix_sizes.max(axis=0)),
            "common prefix": np.log1p(letters.measure_spans(starts[0], starts[0] + match.common_prefix)),
            "common suffix": np.log1p(letters.measure_spans(stops[0] - match.common_suffix, stops[0])),
            "rare is longer": np.tanh((sizes[0] - sizes[1]) / 10),
            "pairs with stem": np.log(np.bincount(stem_ids)[stem_ids], dtype=np.float32),
            "affix is a word": (is_word * np.array([prefix_sizes, suffix_sizes])).max(axis=(0, 1)) / 10,
        }

    def __len__(self) -> int:
        return len(self.rare)

    def describe_spelling(self, rows: Indices) -> dict[str, Floats]:
        return {name: values[rows] for name, values in self._spelling.items()}

    def describe_alternations(self, weights: Floats, rows: Indices) -> dict[str, Floats]:
        """Return how typical of the language the pairs `rows` are, if each pair shares a lemma by its weight."""
        features: dict[str, Floats] = {}
        for part in in_threads(lambda name: self._alternations[name].describe(name, weights, rows), self._alternations):
            features |= part
        stems = self._stem_ids[rows]
        stem_support = (np.bincount(self._stem_ids, weights)[stems] - weights[rows]).clip(0)
        features["stem precision"] = (stem_support + 0.3) / np.bincount(self._stem_ids)[stems]
        for name in ("prefix", "suffix", "marks"):
            differs = self._alternations[name].differs
            fraction = (weights @ differs + 1) / (weights.sum() + 2)
            features[f"{name} usage"] = (differs[rows] * np.log(fraction)).astype(np.float32)
        return features


def _hash_words(words: list[str]) -> Hashes:
    letters = Letters(["-", *filter(None, words)])
    return letters.hash_spans(letters.starts, letters.stops)[1:]
