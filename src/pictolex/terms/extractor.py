"""Termhood: the probability that a word or phrase is a term of the text's domain, judged in its own language."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pictolex.compute.network import Network
from pictolex.core.arrays import Doubles, Floats, Mask, compute_offsets, log_expit
from pictolex.core.sorting import find_distinct, sort_unique
from pictolex.terms.citation import Variants
from pictolex.terms.matcher import PhraseMatcher
from pictolex.terms.span_model import Features
from pictolex.terms.token_table import Spans, TokenTable

PAGE_TOKENS = 1000  # the unit of text within which a topic's words recur
MAX_NEIGHBOR_FRACTION = 0.9  # of a phrase's occurrences with one neighbor, above which it is only a fragment
MAX_CITED_OCCURRENCES = 100  # from which a term's citation form is chosen
# Between two equally likely terms, a termbase needs the more frequent one first. A term's priority is its termhood
# times this power of its count, up to a count above which everyday words would displace rarer terms.
COUNT_EXPONENT, MAX_COUNT = 1.2, 30
# A term that is a whole segment somewhere (a menu item, a column heading) names a concept and is quoted elsewhere. The
# network cannot learn this, since its texts are running prose.
LABEL_FACTOR = 4
# Word lengths, capitals and digits are left out: what they tell differs between domains.
WORD_FEATURES = (
    "function word",
    "closes clauses",
    "before determiners",
    "heads noun phrases",
    "has a reference frequency",
    "reference frequency",
)


class TermLimits(NamedTuple):
    min_count: int = 2
    max_length: int = 5  # in tokens
    stop_words: Sequence[str] = ()


class Term(NamedTuple):
    variants: Variants
    log_priority: float


def extract_terms(table: TokenTable, limits: TermLimits, network: Network, count: int) -> list[Term]:
    """Return at most `count` terms, best first."""
    candidates = TermCandidates(table, limits)
    if not len(candidates.keys):
        return []
    priorities = log_expit(network(candidates.compute_features())) + candidates.compute_log_importance()
    order = np.argsort(-priorities, kind="stable")
    order = order[~candidates.match_phrases(limits.stop_words)[order]][:count]
    return [Term(candidates.get_variants(index), float(priorities[index])) for index in order.tolist()]


class TermCandidates:
    """Every phrase within `limits` without punctuation, a constant neighbor, or a stop word or number at an edge."""

    def __init__(self, table: TokenTable, limits: TermLimits) -> None:
        self._table, spans = table, [np.empty((2, 0), np.int64)]
        self._has_letters = np.array([any(map(str.isalpha, lemma)) for lemma in table.lemmas], bool)
        # A word that usually follows a period or a slash without a space is part of a path or an address.
        is_in_path = np.array([text.endswith((".", "/")) for text in table.corpus.writing.separators], bool)
        is_excluded = table.tag_features["closed class"] | is_in_path[table.separator_ids]
        is_usually_excluded = np.bincount(table.lemma_ids, is_excluded, len(table.lemmas)) > table.counts / 2
        is_stop = (~self._has_letters | table.is_stop_word | is_usually_excluded)[table.lemma_ids]
        is_letter = np.array([len(lemma) == 1 and lemma.lower() != lemma.upper() for lemma in table.lemmas], bool)
        starts = np.arange(len(table))
        for length in range(1, min(limits.max_length, int(table.line_lengths.max(initial=0))) + 1):
            # A phrase can be frequent only if it is so without its last token.
            starts = starts[~table.breaks[starts + length - 1]] if length > 1 else starts[~is_stop]
            keys = table.keys(starts, starts + length)
            _, phrase_ids, counts = find_distinct(keys)
            is_kept = (counts[phrase_ids] >= limits.min_count) & ~is_stop[starts + length - 1]
            is_kept &= ~is_letter[table.lemma_ids[starts]] | (length > 1)
            for boundaries, neighbors in ((starts, starts - 1), (starts + length, (starts + length) % len(table))):
                is_joined = ~table.breaks[boundaries] & ~is_stop[neighbors]
                pairs = np.unique_counts(phrase_ids[is_joined] << 32 | table.lemma_ids[neighbors[is_joined]])
                is_constant = pairs.counts > np.maximum(2, MAX_NEIGHBOR_FRACTION * counts[pairs.values >> 32])
                is_kept &= ~np.isin(phrase_ids, pairs.values[is_constant] >> 32)
            spans.append(np.array([starts[is_kept], starts[is_kept] + length]))
            starts = starts[counts[phrase_ids] >= limits.min_count]
        starts, stops = np.concatenate(spans, axis=1)
        self.keys, phrase_ids, self.counts = np.unique(
            table.keys(starts, stops), return_inverse=True, return_counts=True
        )
        self._spans = Spans(phrase_ids, starts, stops).select(np.argsort(phrase_ids, kind="stable"))
        self._offsets = compute_offsets(self.counts)

    def match_phrases(self, phrases: Sequence[str]) -> Mask:
        """Return whether each candidate is one of `phrases`, in any inflected form."""
        return np.isin(self.keys, PhraseMatcher.compile(phrases, self._table.corpus).keys if phrases else [])

    def get_variants(self, index: int) -> Variants:
        step = 1 + self.counts[index] // MAX_CITED_OCCURRENCES
        return Variants(self._table, self._spans.select(slice(self._offsets[index], self._offsets[index + 1], step)))

    def compute_features(self) -> Features:
        return self._describe_words() | self._describe_usage()

    def compute_log_importance(self) -> Doubles:
        """Return how much a translator needs each candidate if it is a term: if it recurs widely, or is a label."""
        phrase_ids, starts, stops = self._spans
        is_label = np.bincount(phrase_ids, self._table.line_lengths[starts] == stops - starts) > 0
        log_counts = np.log(self.counts.clip(max=MAX_COUNT))
        return np.asarray(COUNT_EXPONENT * log_counts + self._log_dispersions + np.log(LABEL_FACTOR) * is_label)

    def _describe_words(self) -> Features:
        """What each candidate is made of."""
        table, (_, starts, stops) = self._table, self._spans.select(self._offsets[:-1])
        first, last = table.lemma_ids[starts], table.lemma_ids[stops - 1]

        def sum_over_words(values: Floats | Doubles | Mask) -> Doubles:
            sums = np.insert(np.cumsum(values[table.lemma_ids], dtype=np.float64), 0, 0)
            return sums[stops] - sums[starts]

        content = 1.01 - table.function_scores
        features = {
            "mean keyness": sum_over_words(self._keyness * content) / sum_over_words(content),
            "min keyness": np.minimum(self._keyness[first], self._keyness[last]),
            "max keyness": np.maximum(self._keyness[first], self._keyness[last]),
            "single word": stops - starts == 1,
            "tokens": np.log(stops - starts),
            "function words": sum_over_words(table.function_scores).clip(max=3),
            "determiners": sum_over_words(table.determiner_scores).clip(max=2),
            "numbers": sum_over_words(~self._has_letters).clip(max=1),
        }
        word_features: Features = {name: table.word_features[name] for name in WORD_FEATURES}
        word_features |= {"keyness": self._keyness, "burstiness": self._burstiness}
        for side, lemma_ids in (("first", first), ("last", last)):
            features |= {f"{side} word: {name}": values[lemma_ids] for name, values in word_features.items()}
            features[f"{side} word: fraction in this phrase"] = (
                np.log(self.counts / table.counts[lemma_ids]).clip(-6, 0) / 2
            )
        return features

    def _describe_usage(self) -> Features:
        """Where each candidate occurs. A fragment is frequent too, but it seldom stands alone."""
        table, (phrase_ids, starts, stops) = self._table, self._spans
        left, right = table.boundaries[0][starts], table.boundaries[1][stops - 1]
        determiners = np.append(table.determiner_scores[table.lemma_ids], 0)
        is_inflected = table.form_keys(stops - 1, stops) != table.keys(stops - 1, stops)
        occurrence_features = {
            "left boundary": left,
            "right boundary": right,
            "stands alone": left * right,
            "after a determiner": determiners[starts - 1] * ~table.breaks[starts],
            "before a determiner": determiners[stops] * ~table.breaks[stops],
            "before punctuation": table.breaks[stops] - table.breaks.mean(),
            "last word inflected": is_inflected,
        }
        for side, tokens in (("first", starts), ("last", stops - 1)):
            occurrence_features |= {f"{side} word: {name}": mask[tokens] for name, mask in table.tag_features.items()}
        verb_offsets = compute_offsets(table.tag_features["verb"] | table.tag_features["closed class"])
        occurrence_features["contains a verb or a closed class"] = verb_offsets[stops] > verb_offsets[starts]
        features = {name: np.bincount(phrase_ids, values) / self.counts for name, values in occurrence_features.items()}
        features["count"] = np.log(self.counts).clip(max=5)
        features["pages per occurrence"] = self._log_dispersions
        for side, is_joined, neighbors in (
            ("left", ~table.breaks[starts], starts - 1),
            ("right", ~table.breaks[stops], stops),
        ):
            pairs, counts = np.unique(
                phrase_ids[is_joined] << 32 | table.lemma_ids[neighbors[is_joined]], return_counts=True
            )
            for name, values in (
                ("word", counts),
                ("content word", counts * (1 - table.function_scores[pairs & 0xFFFFFFFF])),
            ):
                largest = np.zeros(len(self.keys))
                np.maximum.at(largest, pairs >> 32, values.astype(np.float64))
                features[f"most frequent {name} on the {side}"] = largest / self.counts
        return features

    @cached_property
    def _log_dispersions(self) -> Doubles:
        """The log ratio of the number of pages that have each candidate to the largest that its count allows."""
        phrase_ids, starts, _ = self._spans
        page_counts = np.bincount(sort_unique(phrase_ids << 32 | starts // PAGE_TOKENS) >> 32)
        return np.asarray(np.log(page_counts / np.minimum(self.counts, len(self._table) // PAGE_TOKENS + 1)))

    @cached_property
    def _keyness(self) -> Doubles:
        """Half the log ratio of each lemma's frequency here to its reference frequency, or 0 if that is unknown."""
        table = self._table
        if table.reference_frequencies is None:
            return np.zeros(len(table.lemmas))
        return np.asarray(np.log(table.counts.clip(1) / len(table) / table.reference_frequencies).clip(-2, 7) / 2)

    @cached_property
    def _burstiness(self) -> Doubles:
        """The log ratio of each lemma's repetitions within pages to those of chance. Topics recur; grammar does not."""
        table, page_count = self._table, max(1, len(self._table) // PAGE_TOKENS)
        pages = np.arange(len(table)) * page_count // len(table)
        cells, counts = np.unique(table.lemma_ids * page_count + pages, return_counts=True)
        repeats = np.bincount(cells // page_count, counts * (counts - 1.0), len(table.lemmas))
        return np.asarray(np.log((repeats + 2) / (table.counts * (table.counts - 1.0) / page_count + 2)).clip(-1, 3))
