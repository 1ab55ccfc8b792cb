"""The cosine of two words' vectors after a map. Only the words that are queried are ever mapped."""

import re
import threading
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from pictolex.compute.threads import for_each
from pictolex.core.arrays import Floats, Indices, spans, take, unit_rows
from pictolex.core.sorting import sort_unique
from pictolex.core.vectors import Vectors
from pictolex.core.vocabulary import Vocabulary
from pictolex.embeddings.aligner import FEWEST_PAIRS, Alignment, fit_mapping
from pictolex.embeddings.linear import Map, canonical
from pictolex.search.index import Neighbours, dots
from pictolex.search.nearest import likely_nearest, likely_nearest_both_ways
from pictolex.signals.base import LearnedSignal, Signal, SignalSpec, WordLists
from pictolex.signals.learned_spelling import romanize

MAX_CACHED_SEARCH_ROWS = 50_000  # a search of more words maps them for that search alone, which halves the peak memory
MAX_IMPUTED_WORDS = 20_000
MIN_PART_LENGTH = 4  # letters, but one ideograph is enough
MAX_WORD_LENGTH = 60


def build_vector_signal(
    vectors: tuple[Vectors, Vectors], alignment: Alignment, refits: bool, seed_size: int, vocabulary: WordLists
) -> SignalSpec:
    (sources, source_rows), (targets, target_rows) = map(_add_imputed_words, vectors, vocabulary, strict=True)
    signal = MappedVectors(vectors, (source_rows, target_rows), alignment, refits, seed_size)
    return SignalSpec(
        "text", signal, (sources, targets), "text", is_validated=True, first_imputed_source=len(vectors[0])
    )


def _add_imputed_words(vectors: Vectors, requested: Vocabulary) -> tuple[Vocabulary, Floats]:
    """Return the words with vectors followed by the `requested` ones whose parts have some, and the latter's rows."""
    missing = requested.select(np.flatnonzero(vectors.words.rows(requested) < 0)[:MAX_IMPUTED_WORDS])
    rows = impute_vectors(missing, vectors)
    imputed = np.flatnonzero(rows.any(axis=1))
    words = Vocabulary([*vectors.words, *missing.select(imputed)], vectors.words.key) if len(imputed) else vectors.words
    return words, rows[imputed]


class MappedVectors(LearnedSignal):
    """The cosine after mapping. It starts from `alignment`, and is inactive while the spaces are not aligned.

    If it `refits`, the map is fitted again to the pseudo-labels, which can also rescue a start that failed.
    """

    def __init__(
        self,
        vectors: tuple[Vectors, Vectors],
        imputed: tuple[Floats, Floats],
        alignment: Alignment,
        refits: bool,
        seed_size: int,
    ) -> None:
        self._vectors, self._imputed, self._refits, self._seed_size = vectors, imputed, refits, seed_size
        self.shape = len(vectors[0]) + len(imputed[0]), len(vectors[1]) + len(imputed[1])
        self.report = alignment.report
        if self.report.aligned:
            self._set_map(alignment.map.leading_axes() if refits else alignment.map)

    def _set_map(self, mapping: Map) -> None:
        matrices = (side.matrix for side in self._vectors)
        self.inner = MappedCosine(*map(MappedRows, matrices, self._imputed, mapping, strict=True))

    def learn(self, pairs: Indices) -> bool:
        """The starting map has learned the seed already, and perhaps more, so only further pairs can improve on it."""
        source, target = self._vectors
        pairs = pairs[(pairs[:, 0] < len(source)) & (pairs[:, 1] < len(target))]
        if not (self._refits and len(pairs) >= max(FEWEST_PAIRS, self._seed_size + 1)):
            return False
        if self.is_inactive:
            report = fit_mapping("cca", source, target, pairs, np.random.default_rng(0), {}).report
            self.report = report._replace(start="other evidence") if report.convincing else self.report
        if self.report.aligned:
            self._set_map(canonical(source.matrix, target.matrix, pairs).leading_axes())
        return self.report.aligned

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        return {
            "source is guessed": (sources >= len(self._vectors[0])).astype(np.float32),
            "target is guessed": (targets >= len(self._vectors[1])).astype(np.float32),
        }


class MappedRows:
    """The rows of `vectors` and then of `extra_rows`, times `matrix`, at unit length."""

    def __init__(self, vectors: Floats, extra_rows: Floats, matrix: Floats | None) -> None:
        self._vectors, self._extra_rows, self._matrix = vectors, extra_rows, matrix
        self.size = len(vectors) + len(extra_rows)
        # Filled from the top as rows are requested. The system gives no memory to the part that is never written.
        self.cached = np.empty((self.size, vectors.shape[1] if matrix is None else matrix.shape[1]), np.float32)
        self._cache_indices, self._filled, self._lock = np.full(self.size, -1), 0, threading.Lock()

    def map_rows(self, rows: Indices) -> Indices:
        """Map any of these rows that are not yet in `cached`, and return their indices there."""
        with self._lock:
            if len(new := sort_unique(rows[self._cache_indices[rows] < 0])):
                self._map(new, self.cached[self._filled : self._filled + len(new)])
                self._cache_indices[new] = np.arange(self._filled, self._filled + len(new))
                self._filled += len(new)
        return self._cache_indices[rows]

    def select(self, rows: Indices) -> Floats:
        if len(rows) <= MAX_CACHED_SEARCH_ROWS:
            return take(self.cached, self.map_rows(rows))
        return self._map(rows, np.empty((len(rows), self.cached.shape[1]), np.float32))

    def _map(self, rows: Indices, out: Floats) -> Floats:
        def map_part(part: slice) -> None:
            later = rows[part] - len(self._vectors)
            vectors = self._vectors.take(rows[part], axis=0, mode="clip")
            vectors[later >= 0] = self._extra_rows[later[later >= 0]]
            unit_rows(vectors if self._matrix is None else vectors @ self._matrix, out[part])

        for_each(map_part, spans(len(rows), 2048))
        return out


class MappedCosine(Signal):
    def __init__(self, sources: MappedRows, targets: MappedRows) -> None:
        self.shape, self._sources, self._targets = (sources.size, targets.size), sources, targets

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        x, z = self._sources, self._targets
        return dots(x.cached, x.map_rows(sources), z.cached, z.map_rows(targets))

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        x, z = self._sources.select(sources), self._targets.select(targets)
        return likely_nearest(z, x, k) if reverse else likely_nearest(x, z, k)

    def shortlists_both_ways(self, sources: Indices, targets: Indices, k: int) -> tuple[Neighbours, Neighbours]:
        return likely_nearest_both_ways(self._sources.select(sources), self._targets.select(targets), k)


def impute_vectors(words: Iterable[str], vectors: Vectors) -> Floats:
    """Return the mean of each word's known parts, at unit length; zero if it has none."""
    finder = _PartFinder(vectors)
    rows = [[row for piece in re.split(r"[\s_\-・]+", word) for row in finder.find_parts(piece)] for word in words]
    sums = [vectors.matrix[part_rows].sum(axis=0) for part_rows in rows]
    return unit_rows(np.array(sums, np.float32).reshape(len(rows), vectors.dimensions))


class _PartFinder:
    def __init__(self, vectors: Vectors) -> None:
        self._words = vectors.words

    @cached_property
    def _rows_by_romanization(self) -> dict[str, int]:
        keys = reversed(list(enumerate(self._words.word_keys)))
        return {key if key.isascii() else romanize(self._words[row]): row for row, key in keys}

    def find_parts(self, word: str) -> list[int]:
        """The word itself, also without accents or in another syllabary; else its longest known ending and start."""
        if not word or len(word) > MAX_WORD_LENGTH:
            return []
        if (row := self._words.row(word)) >= 0:
            return [row]
        if not any(map(_is_ideograph, word)) and (row := self._rows_by_romanization.get(romanize(word), -1)) >= 0:
            return [row]
        starts = next((word[:end] for end in range(len(word) - 1, 0, -1) if self._has_vector(word[:end])), "")
        ends = next((word[start:] for start in range(1, len(word)) if self._has_vector(word[start:])), "")
        return [self._words.row(part) for part in (starts, ends) if part]

    def _has_vector(self, part: str) -> bool:
        return (len(part) >= MIN_PART_LENGTH or any(map(_is_ideograph, part))) and part in self._words


def _is_ideograph(letter: str) -> bool:
    return "\u3400" <= letter <= "\u9fff"
