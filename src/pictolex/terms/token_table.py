"""Some lines of one language in memory, with the keys of their spans and the usage statistics of their words."""

import re
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import Doubles, Floats, Indices, Mask, code_points, compute_offsets, ranges
from pictolex.core.corpus import Corpus, split_batches
from pictolex.core.sorting import find_distinct, renumber
from pictolex.corpus.language import Language
from pictolex.corpus.truecaser import HEADING_WEIGHT, MAX_NAME_FRACTION, weigh_case
from pictolex.morphology.headwords import TAGS
from pictolex.morphology.tagger import EnglishTagger

BATCH_TOKENS = 1 << 19
MAX_SPAN_TOKENS = 8
RARE_FREQUENCY = 3e-4  # below it, all words are equally unlike function words
PRIOR_TOKENS = 2000  # in a text much shorter than this, no word is known to be frequent
MIN_STOP_SCORE, MAX_STOP_LOG_LENGTH = 0.8, -0.25
MIN_REFERENCE_FREQUENCY = 5e-7  # for a word that wordfreq lacks. Its lists end at one in a million
MAX_TAG_DISTANCE = 10  # in langcodes' measure: Brazilian Portuguese may use Portuguese, but Swahili not English
MAX_UNCAPITALIZED_LENGTH = 3  # of the words that title case leaves lowercase, such as "of" and "the"
TAG_CLASSES = {
    "noun": "NOUN",
    "verb": "VERB",
    "adjective": "ADJ",
    "closed class": "ADV PRON DET ADP AUX CCONJ SCONJ PART INTJ",
}

_HASH_BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2^64
_IGNORED_IN_KEYS = dict.fromkeys(map(ord, "- "))
_PHRASE_INTERNAL = re.compile(r"\s*|[-/་]|'\s?|\s&\s|-\s")  # the last as in "Kontakt- und Beratungsstelle"

Hashes = NDArray[np.uint64]
KeyFunction = Callable[[str], str]


class Spans(NamedTuple):
    """Span `i` is the tokens `starts[i]:stops[i]`, and belongs to `group_ids[i]`. The groups are in ascending order."""

    group_ids: Indices
    starts: Indices
    stops: Indices

    def select(self, indices: Indices | Mask | slice) -> Spans:
        return Spans(self.group_ids[indices], self.starts[indices], self.stops[indices])


def is_break(separator: str) -> bool:
    """Return whether the text between two tokens is punctuation that a term seldom contains."""
    return not _PHRASE_INTERNAL.fullmatch(separator)


def get_term_lemma(form: str, lemma: str) -> str:
    """Return `lemma`, except for an English gerund: "testing" and "test" are one lexeme but two terms."""
    return form if form.endswith(("ing", "ING")) and not lemma.lower().endswith("ing") else lemma


def compute_keys(phrases: Iterable[str], fold: KeyFunction) -> Indices:
    """Return a hash of each phrase that ignores spaces, hyphens and what `fold` removes, such as letter case."""
    return hash_words(phrases, fold)[0].view(np.int64)


def number_pairs(group_ids: Indices, keys: Indices) -> tuple[Indices, Indices]:
    """Return the first index of each distinct (group, key) pair, and each element's pair number.

    The keys are numbered first: combining a hash with a small integer collides for phrases that differ in one letter.
    """
    return find_distinct(group_ids * len(keys) + renumber(keys))[:2]


def hash_words(words: Iterable[str], fold: KeyFunction) -> tuple[Hashes, Hashes]:
    """Return each word's polynomial hash modulo 2^64, and its number of characters."""
    codes, offsets = code_points([fold(word).translate(_IGNORED_IN_KEYS) for word in words])
    lengths = np.diff(offsets)
    exponents = ranges(np.zeros_like(lengths), lengths).astype(np.uint64)
    sums = np.insert(np.cumsum(codes * np.uint64(_HASH_BASE) ** exponents), 0, 0)
    return np.diff(sums[offsets]), lengths.astype(np.uint64)


def _cache_by_corpus[T](function: Callable[[Corpus], T]) -> Callable[[Corpus], T]:
    """Keep each result as long as its corpus, since a run loads several tables from one."""
    results: dict[int, T] = {}

    def get_result(corpus: Corpus) -> T:
        if id(corpus) not in results:
            results[id(corpus)] = function(corpus)
            weakref.finalize(corpus, results.pop, id(corpus), None)  # two threads may both get here
        return results[id(corpus)]

    return get_result


@_cache_by_corpus
def _hash_forms(corpus: Corpus) -> tuple[Hashes, Hashes]:
    return hash_words(corpus.writing.surface_forms, corpus.words.key)


@_cache_by_corpus
def _hash_lemmas(corpus: Corpus) -> tuple[Hashes, Hashes]:
    """Return the hash of each surface form's `get_term_lemma`, and its length."""
    forms, lemmas = corpus.writing.surface_forms, map(corpus.words.words.__getitem__, corpus.writing.words.tolist())
    return hash_words(map(get_term_lemma, forms, lemmas, strict=True), cache(corpus.words.key))


class SpanKeys:
    """Gives `compute_keys` of any span of `tokens` by one subtraction, from prefix sums of the hash."""

    def __init__(self, hashes: Hashes, lengths: Hashes, tokens: Indices) -> None:
        powers, self._inverse_powers = (
            np.insert(np.cumprod((np.uint64(base) ** lengths)[tokens]), 0, 1)
            for base in (_HASH_BASE, pow(_HASH_BASE, -1, 1 << 64))
        )
        self._sums = np.insert(np.cumsum(hashes[tokens] * powers[:-1]), 0, 0)

    def __call__(self, starts: Indices | slice, stops: Indices | slice) -> Indices:
        return ((self._sums[stops] - self._sums[starts]) * self._inverse_powers[starts]).view(np.int64)


@dataclass(eq=False)
class TokenTable:
    """The `lines` of a corpus whose words are lemmas. The `i`-th of them is the tokens `offsets[i]:offsets[i + 1]`."""

    corpus: Corpus
    language: Language
    lines: Indices
    offsets: Indices
    lemma_ids: Indices
    form_ids: Indices
    separator_ids: Indices  # of the text before each token

    @classmethod
    def load(cls, corpus: Corpus, language: Language, lines: Indices) -> TokenTable:
        """`lines` must be in ascending order."""
        columns = _read_columns(
            corpus, lines, lambda part: (corpus.read_lines(part).tokens, *corpus.read_surface_tokens(part))
        )
        return cls(corpus, language, lines, compute_offsets(np.diff(corpus.starts)[lines]), *columns.astype(np.int64))

    def __len__(self) -> int:
        return len(self.lemma_ids)

    @property
    def lemmas(self) -> list[str]:
        return self.corpus.words.words

    @property
    def forms(self) -> list[str]:
        return self.corpus.writing.surface_forms

    @cached_property
    def lowercase_forms(self) -> set[str]:
        return set(map(str.lower, self.forms))

    @cached_property
    def line_ids(self) -> Indices:
        """Each token's index in `lines`."""
        return np.repeat(np.arange(len(self.lines)), np.diff(self.offsets))

    @cached_property
    def counts(self) -> Indices:
        """Each lemma's number of occurrences."""
        return np.bincount(self.lemma_ids, minlength=len(self.lemmas))

    @cached_property
    def breaks(self) -> Mask:
        """For each token, and for the end, whether punctuation or the start of a line precedes it."""
        by_separator = np.array([is_break(text) for text in self.corpus.writing.separators], bool)
        breaks = np.append(by_separator[self.separator_ids], True)
        breaks[self.offsets] = True
        return breaks

    @cached_property
    def keys(self) -> SpanKeys:
        """Keys that are equal for all inflected forms of a phrase."""
        return SpanKeys(*_hash_lemmas(self.corpus), self.form_ids)

    @cached_property
    def form_keys(self) -> SpanKeys:
        """Keys that distinguish inflected forms."""
        return SpanKeys(*_hash_forms(self.corpus), self.form_ids)

    @cached_property
    def case_weights(self) -> Floats:
        """The weight of each token's letter case as evidence."""
        weights: Floats = _read_columns(self.corpus, self.lines, lambda part: [weigh_case(self.corpus, part)])[0]
        return weights

    @cached_property
    def is_capitalized(self) -> Mask:
        return np.array([form != form.lower() for form in self.forms], bool)[self.form_ids]

    @cached_property
    def capitalizes_nouns(self) -> bool:
        return self.language.capitalises_nouns or bool(
            self.case_weights @ self.is_capitalized > MAX_NAME_FRACTION * len(self)
        )

    @cached_property
    def spelling_weights(self) -> Floats:
        """`case_weights`, for which a line is also a heading if only its short words are lowercase."""
        is_long = (np.diff(self.character_offsets) > MAX_UNCAPITALIZED_LENGTH) | self.corpus.writing.is_unspaced
        is_heading = np.bincount(self.line_ids, is_long & ~self.is_capitalized)[self.line_ids] == 0
        return np.where(is_heading & self.is_capitalized, self.case_weights.clip(max=HEADING_WEIGHT), self.case_weights)

    @cached_property
    def is_latin(self) -> bool:
        return bool(2 * self.counts @ np.array([lemma < "\u0250" for lemma in self.lemmas]) > len(self))

    @cached_property
    def line_lengths(self) -> Indices:
        """The number of tokens in each token's line."""
        return np.diff(self.offsets)[self.line_ids]

    @cached_property
    def character_offsets(self) -> Indices:
        return compute_offsets(np.fromiter(map(len, self.forms), np.int64)[self.form_ids])

    def count_breaks(self, starts: Indices, stops: Indices) -> Indices:
        """Return the number of punctuation marks inside each span."""
        return self._break_offsets[stops] - self._break_offsets[starts + 1]

    def count_phrases(self, starts: Indices, stops: Indices) -> Indices:
        """Return how often each span's phrase occurs, or 1 if it is overlong or contains punctuation."""
        return self._phrase_counts[np.minimum(stops - starts, MAX_SPAN_TOKENS + 1), starts]

    def get_forms(self, start: int, stop: int) -> list[str]:
        return [self.forms[index] for index in self.form_ids[start:stop].tolist()]

    def join_words(self, start: int, words: list[str]) -> str:
        """Join `words` with the separators that follow the token at `start`."""
        texts = self.corpus.writing.separators
        separators = [texts[index] for index in self.separator_ids[start + 1 : start + len(words)].tolist()]
        text = " ".join("".join(chain(*zip(words, [*separators, ""], strict=True))).split())
        return text + ")" * (text.count("(") > text.count(")")) + "）" * (text.count("（") > text.count("）"))

    def get_text(self, start: int, stop: int) -> str:
        """Return a span as it was written."""
        return self.join_words(start, self.get_forms(start, stop))

    def compute_rates(self, values: Mask | Floats | Doubles) -> Floats:
        """Return, for each lemma, the log ratio of its tokens' `values` to their expected sum, smoothed by 1."""
        observed = np.bincount(self.lemma_ids, values, len(self.lemmas))
        return np.log((observed + 1) / (self.counts * values.sum() / max(1, len(self)) + 1)).astype(np.float32)

    @cached_property
    def reference_frequencies(self) -> Doubles | None:
        """Each lemma's frequency in general text, summed over its forms. None if wordfreq lacks the language."""
        if not self.language.tag:
            return None
        import langcodes
        import wordfreq

        tag, known = self.language.tag, list(wordfreq.available_languages("small"))
        if not langcodes.tag_is_valid(tag) or not (
            code := langcodes.closest_supported_match(tag, known, MAX_TAG_DISTANCE)
        ):
            return None
        listed = wordfreq.get_frequency_dict(code, "small")
        lemma_ids = dict(
            zip((form.casefold().strip("'") for form in self.forms), self.corpus.writing.words.tolist(), strict=True)
        )
        frequencies = np.bincount(
            list(lemma_ids.values()), [listed.get(form, 0) for form in lemma_ids], len(self.lemmas)
        )
        return frequencies.clip(MIN_REFERENCE_FREQUENCY)

    @cached_property
    def function_scores(self) -> Floats:
        """For each lemma, from 0 to 1: function words are frequent, and either short or seldom before punctuation."""
        frequency = (np.log(self._frequencies / RARE_FREQUENCY + 1e-9) / 2).clip(0, 1)
        is_short = -self._log_lengths * (not self.corpus.writing.is_unspaced)
        return (frequency * (np.maximum(is_short, 0) - self.compute_rates(self.breaks[1:])).clip(0, 1)).astype(
            np.float32
        )

    @cached_property
    def is_stop_word(self) -> Mask:
        """Whether each lemma is a short function word. A Han character never is, since it may begin a term."""
        is_short = (self._log_lengths < MAX_STOP_LOG_LENGTH) & (not self.corpus.writing.is_unspaced)
        return is_short & (self.function_scores > MIN_STOP_SCORE)

    @cached_property
    def boundaries(self) -> tuple[Floats, Floats]:
        """For each token, the evidence from 0 to 1 that a phrase ends before it, and that one starts after it."""
        scores = self.function_scores[self.lemma_ids]
        return np.maximum(self.breaks[:-1], np.roll(scores, 1)), np.maximum(self.breaks[1:], np.roll(scores, -1))

    @cached_property
    def determiner_scores(self) -> Floats:
        """For each lemma, from 0 to 1: determiners are function words that precede content words but seldom follow."""
        after_content, before_content = (
            np.bincount(self.lemma_ids, 1 - boundary, len(self.lemmas)) for boundary in self.boundaries
        )
        scores = self.function_scores * (3 * (before_content - 1.3 * after_content) / (before_content + 5)).clip(0, 1)
        return np.asarray(scores, np.float32)

    @cached_property
    def tag_features(self) -> dict[str, Mask]:
        """For each token of an English text, its class of parts of speech. In another language it has none."""
        tags = np.full(len(self), -1)
        if self.language.code == "en":
            tagger = EnglishTagger(self.corpus)
            tags = _read_columns(self.corpus, self.lines, lambda part: [tagger.tag_tokens(part)])[0]
        return {name: np.isin(tags, list(map(TAGS.index, members.split()))) for name, members in TAG_CLASSES.items()}

    @cached_property
    def word_features(self) -> dict[str, Floats]:
        """For each lemma, statistics that stand in for its part of speech in any language."""
        left, right = self.boundaries
        after_determiner = np.roll(self.determiner_scores[self.lemma_ids], 1) * ~self.breaks[:-1]
        run_starts = np.maximum.accumulate(np.where(left > 0.5, np.arange(len(self)), 0))
        case_totals, capital_totals = (
            np.bincount(self.lemma_ids, self.case_weights * mask, len(self.lemmas)) for mask in (1, self.is_capitalized)
        )
        features = {
            "frequency": np.log1p(self._frequencies / RARE_FREQUENCY) / 2,
            "length": self._log_lengths,
            "function word": self.function_scores,
            "opens clauses": self.compute_rates(self.breaks[:-1]),
            "closes clauses": self.compute_rates(self.breaks[1:]),
            "after function words": self.compute_rates(left * ~self.breaks[:-1]),
            "before function words": self.compute_rates(right * ~self.breaks[1:]),
            "before determiners": self.compute_rates(
                np.roll(self.determiner_scores[self.lemma_ids], -1) * ~self.breaks[1:]
            ),
            "heads noun phrases": self.compute_rates(after_determiner[run_starts] * right),
            "capitalized": capital_totals / (case_totals + 0.1),
            "has digits": np.array([any(map(str.isdigit, lemma)) for lemma in self.lemmas]),
        }
        reference = self.reference_frequencies
        features["has a reference frequency"] = np.full(len(self.lemmas), reference is not None)
        features["reference frequency"] = 0 * self.counts if reference is None else np.log10(reference / 1e-4)
        return {name: np.asarray(values, np.float32).clip(-3, 3) for name, values in features.items()}

    @cached_property
    def _frequencies(self) -> Doubles:
        return self.counts / (len(self) + PRIOR_TOKENS)

    @cached_property
    def _log_lengths(self) -> Doubles:
        """The log ratio of each lemma's length to the mean over the tokens."""
        lengths = np.fromiter(map(len, self.lemmas), np.float64).clip(1, 15)
        return np.log(lengths / max(1, lengths @ self.counts / max(1, len(self))))

    @cached_property
    def _break_offsets(self) -> Indices:
        return compute_offsets(self.breaks)

    @cached_property
    def _phrase_counts(self) -> Indices:
        """Indexed by length and start."""
        # A phrase is counted only if it recurs without its last token, which leaves few long ones to sort.
        starts = np.arange(len(self))
        starts_by_length, prefix_ids = [starts], self.lemma_ids
        for length in range(2, MAX_SPAN_TOKENS + 1):
            is_extended = (np.bincount(prefix_ids)[prefix_ids] > 1) & ~self.breaks[starts + length - 1]
            starts = starts[is_extended]
            prefix_ids = renumber(self.keys(starts, starts + length))
            starts_by_length.append(starts)
        lengths = np.repeat(np.arange(1, MAX_SPAN_TOKENS + 1), list(map(len, starts_by_length)))
        starts = np.concatenate(starts_by_length)
        _, phrase_ids, counts = find_distinct(self.keys(starts, starts + lengths))
        table = np.ones((MAX_SPAN_TOKENS + 2, len(self)), np.int64)
        table[lengths, starts] = counts[phrase_ids]
        return table


def _read_columns(
    corpus: Corpus, lines: Indices, read: Callable[[slice], Sequence[NDArray[np.number]]]
) -> NDArray[Any]:
    """Return the per-token columns that `read` gives for slices of `corpus`, restricted to `lines`."""
    columns = [np.array(read(slice(0, 0)))]
    for part in split_batches(BATCH_TOKENS, corpus):
        if len(selected := lines[slice(*np.searchsorted(lines, [part.start, part.stop]))]):
            starts = corpus.starts[selected]
            indices = ranges(starts - starts[0], corpus.starts[selected + 1] - starts)
            columns.append(np.array([column[indices] for column in read(slice(selected[0], selected[-1] + 1))]))
    return np.concatenate(columns, axis=1)
