"""The translations of some words and phrases in paired lines, with their confidences and their segments."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from pictolex.alignment.word_alignment import AlignmentCounts
from pictolex.compute.network import Network
from pictolex.core.arrays import Doubles, Floats, Indices, Mask, compute_offsets, expit, ranges, rank_within_groups
from pictolex.core.corpus import Bitext
from pictolex.core.sorting import sort_unique
from pictolex.corpus.language import Language
from pictolex.terms.citation import Variants, cite_phrases
from pictolex.terms.matcher import Matches, PhraseMatcher, rank_randomly, sample_lines
from pictolex.terms.senses import assign_senses
from pictolex.terms.span_model import Features, SpanModel, compare_lengths
from pictolex.terms.token_table import Spans, TokenTable, number_pairs

MAX_LINE_TOKENS = 200  # a longer pair of lines is too loose and too slow to align
MAX_CELLS = 6_000_000  # pairs of a source and a target token that are aligned at once
TOKEN_CELLS = 10  # a token's features take as long as this many cells, so a short line counts by its tokens
MAX_OCCURRENCES = 50  # that are examined for each source
MAX_TRANSLATIONS = 8  # for each source
MIN_SHARE = 0.01  # of the examined occurrences' probability
MIN_UNUSED_CONFIDENCE = 0.03  # of a translation that no occurrence is counted for
OTHER_FORM_WEIGHT = 0.2  # of an occurrence that is inflected differently from the source as it was requested
MIN_BOUNDARY_WEIGHT = 0.3  # for each side on which an occurrence continues into a longer phrase
VERB_WEIGHT = 0.3  # since a term that is both a noun and a verb is listed as the noun
MIN_RELATED_SIMILARITY = 80  # percent, between a word and the most similar part of another translation
# A second translation makes a term inconsistent, and a false alarm costs a reviewer's time. So it needs this much
# probability, in all and on average, from occurrences that stand alone, and this confidence.
MIN_SUPPORT, MIN_MEAN_PROBABILITY, MIN_STANDALONE_WEIGHT, MIN_USED_CONFIDENCE = 0.8, 0.6, 0.5, 0.25


@cache
def load_network(name: str) -> Network:
    """Return the "span", "translation" or "termhood" network, which scripts/fit_term_weights.py fits."""
    return Network.of(json.loads((files("pictolex.terms") / "weights" / f"{name}.json").read_bytes()))


class Gloss(NamedTuple):
    """A phrase that translates a dictionary's word in `lines`."""

    source: str
    source_count: int
    target: str
    confidence: float
    lines: list[int]


class PhraseTable(NamedTuple):
    """Each source's number of occurrences and its forms, and then a row for each of its translations, best first."""

    sources: list[str]
    source_counts: Indices
    source_forms: list[list[str]]
    group_ids: Indices  # each row's source
    targets: list[str]  # in their citation forms
    target_lemmas: list[str]  # empty for a translation of several words
    confidences: Floats  # the probability that a glossary would give this translation
    counts: Indices  # of the source's occurrences, each of which is counted for one translation at most
    lines: Indices  # of the counted occurrences, concatenated in the order of the rows
    sense_ids: Indices  # equal for those of a source's translations that render one meaning

    @classmethod
    def create_empty(cls, sources: Sequence[str], source_counts: Indices) -> PhraseTable:
        indices, floats = np.empty(0, np.int64), np.empty(0, np.float32)
        forms: list[list[str]] = [[] for _ in sources]
        return cls(list(sources), source_counts, forms, indices, [], [], floats, indices, indices, indices)

    def add_glosses(self, glosses: Sequence[Gloss]) -> PhraseTable:
        """Return this table with `glosses` as the only rows of their sources."""
        kept = self.select_sources(np.flatnonzero(~np.isin(self.sources, [gloss.source for gloss in glosses])))
        counts, indices = np.array([len(gloss.lines) for gloss in glosses], np.int64), np.arange(len(glosses))
        return PhraseTable(
            kept.sources + [gloss.source for gloss in glosses],
            np.r_[kept.source_counts, np.array([gloss.source_count for gloss in glosses], np.int64)],
            kept.source_forms + [[gloss.source] for gloss in glosses],
            np.r_[kept.group_ids, len(kept.sources) + indices],
            kept.targets + [gloss.target for gloss in glosses],
            kept.target_lemmas + [""] * len(glosses),
            np.r_[kept.confidences, np.array([gloss.confidence for gloss in glosses], np.float32)],
            np.r_[kept.counts, counts],
            np.r_[kept.lines, np.array([line for gloss in glosses for line in gloss.lines], np.int64)],
            np.r_[kept.sense_ids, indices],
        )

    def select_sources(self, source_ids: Indices) -> PhraseTable:
        """Return the table of these sources, in this order."""
        sizes = np.bincount(self.group_ids, minlength=len(self.sources))
        rows = ranges(compute_offsets(sizes)[source_ids], sizes[source_ids])
        return PhraseTable(
            [self.sources[index] for index in source_ids.tolist()],
            self.source_counts[source_ids],
            [self.source_forms[index] for index in source_ids.tolist()],
            np.repeat(np.arange(len(source_ids)), sizes[source_ids]),
            [self.targets[row] for row in rows.tolist()],
            [self.target_lemmas[row] for row in rows.tolist()],
            self.confidences[rows],
            self.counts[rows],
            self.lines[ranges(compute_offsets(self.counts)[rows], self.counts[rows])],
            self.sense_ids[rows],
        )


def build_phrase_table(
    bitext: Bitext,
    word_counts: AlignmentCounts,
    sources: Sequence[str],
    languages: tuple[Language, Language],
    max_occurrences: int = MAX_OCCURRENCES,
    max_cells: int = MAX_CELLS,
) -> PhraseTable:
    """Translate `sources` by examining up to `max_occurrences` of each, in lines with about `max_cells` in all."""
    if not sources:
        return PhraseTable.create_empty([], np.empty(0, np.int64))
    matcher = PhraseMatcher.compile(sources, bitext[0])
    matches = matcher.search_corpus(bitext[0])
    source_counts = np.bincount(matches.add_duplicates(bitext[0]).phrase_ids, minlength=len(sources))
    if not len(lines := select_lines(bitext, matches, max_occurrences, max_cells)):
        return PhraseTable.create_empty(sources, source_counts)
    source, target = (TokenTable.load(*side, lines) for side in zip(bitext, languages, strict=True))
    spans = matcher.find_spans(source)
    occurrences = spans.select(rank_randomly(spans.group_ids, source.line_ids[spans.starts]) < max_occurrences)
    candidates = Candidates(SpanModel(source, target, word_counts), matcher, occurrences, load_network("span"))
    confidences = candidates.demote_code(expit(load_network("translation")(candidates.compute_features())))
    order = np.lexsort((-confidences, candidates.source_ids))
    is_used = candidates.find_used(order, confidences)
    is_kept = is_used | (confidences[order] >= MIN_UNUSED_CONFIDENCE)
    order, is_used = order[is_kept], is_used[is_kept]
    group_ids, variants = candidates.source_ids[order], [candidates.get_variants(index) for index in order.tolist()]
    targets = cite_phrases(variants, languages[1])
    counts, counted_lines = _count_translations(bitext, matches, group_ids, targets, variants, is_used)
    bounds = compute_offsets(np.bincount(spans.group_ids, minlength=len(sources))).tolist()
    return PhraseTable(
        list(sources),
        source_counts,
        [Variants(source, spans.select(slice(*bound))).list_forms() for bound in pairwise(bounds)],
        group_ids,
        targets,
        [phrase.get_lemma() for phrase in variants],
        confidences[order],
        counts,
        counted_lines,
        assign_senses(source, spans, group_ids, counts, counted_lines, candidates.is_copy[order]),
    )


def select_lines(bitext: Bitext, matches: Matches, max_occurrences: int, max_cells: int) -> Indices:
    """Return the lines to align. Every phrase has one before any has two, and a random sample fills `max_cells`."""
    lengths = np.array([np.diff(side.starts) for side in bitext], np.int64)
    cells = np.maximum(lengths.prod(axis=0), TOKEN_CELLS * lengths.sum(axis=0) * lengths.all(axis=0))
    cells *= lengths.max(axis=0) <= MAX_LINE_TOKENS
    phrase_ids, lines = (column[cells[matches.lines] > 0] for column in matches)
    ranks = np.full(len(cells), max_occurrences)
    np.minimum.at(ranks, lines, rank_randomly(phrase_ids, lines))
    order = np.argsort(ranks, kind="stable")[: (ranks < max_occurrences).sum()]
    required = order[np.cumsum(cells[order]) <= np.where(ranks[order] == 0, 4 * max_cells, max_cells)]
    remaining_cells = max_cells - int(cells[required].sum())
    cells[required] = 0
    return np.sort(np.r_[required, sample_lines(cells, remaining_cells)]) if len(required) else required


class Candidates:
    """The likely spans of `occurrences`, grouped into candidate translations that differ by more than inflection."""

    def __init__(self, model: SpanModel, matcher: PhraseMatcher, occurrences: Spans, network: Network) -> None:
        self._source, self._target, self._occurrences = model.source, model.target, occurrences
        self._boundary_weights = _weigh_boundaries(model.source, occurrences)
        is_exact = model.source.form_keys(*occurrences[1:]) == matcher.form_keys[occurrences.group_ids]
        self._form_weights = np.where(is_exact, 1, OTHER_FORM_WEIGHT)

        spans, probabilities = model.predict(occurrences, network)
        candidate_ids = self._group_spans(spans, probabilities)
        order = np.lexsort((-probabilities, candidate_ids))[(candidate_ids < 0).sum() :]
        self._spans, self._probabilities, self._candidate_ids = (
            spans.select(order),
            probabilities[order],
            candidate_ids[order],
        )
        self._offsets = compute_offsets(np.bincount(self._candidate_ids))
        self.best_spans = self._spans.select(self._offsets[:-1])
        self.source_ids = occurrences.group_ids[self.best_spans.group_ids]
        best_occurrences = occurrences.select(self.best_spans.group_ids)
        self.is_copy = self._target.form_keys(*self.best_spans[1:]) == self._source.form_keys(*best_occurrences[1:])
        self.shares = self._average(np.ones(len(occurrences.group_ids)))

    def get_variants(self, index: int) -> Variants:
        part = slice(self._offsets[index], self._offsets[index + 1])
        spans = self._spans.select(part)
        return Variants(self._target, spans, self._probabilities[part] * self._form_weights[spans.group_ids] ** 3)

    def compute_features(self) -> Features:
        """Return the input of the translation network for each candidate."""
        source, target, spans, source_ids = self._source, self._target, self.best_spans, self.source_ids
        occurrences = self._occurrences.select(spans.group_ids)
        examined = np.bincount(self._occurrences.group_ids)[source_ids]
        shares = self._average(self._boundary_weights * self._form_weights).clip(0.005, 0.99)
        target_counts = target.count_phrases(spans.starts, spans.stops)
        presence = self._compute_presence()
        specificities = (self.shares * source.count_phrases(*occurrences[1:]) / target_counts).clip(0.0025, 1)
        left, right = target.boundaries[0][self._spans.starts], target.boundaries[1][self._spans.stops - 1]
        features = {
            "share log odds": np.log(shares / (1 - shares)),
            "unweighted share": np.log(self.shares.clip(0.005)),
            "share in the requested form": np.log(self._average(self._form_weights**3).clip(0.005)),
            "presence": np.log(presence),
            "examined occurrences": np.log(examined),
            "source occurs once": examined == 1,
            "specificity": np.log(specificities),
            "length ratio": compare_lengths(source, occurrences, target, spans),
            "left boundary": np.bincount(self._candidate_ids, left) / np.diff(self._offsets),
            "right boundary": np.bincount(self._candidate_ids, right) / np.diff(self._offsets),
        }
        for side, tokens, source_tokens in (
            ("left", spans.starts, occurrences.starts),
            ("right", spans.stops - 1, occurrences.stops - 1),
        ):
            features[f"{side} edge: function word"] = target.function_scores[target.lemma_ids[tokens]]
            features[f"{side} edge: frequency"] = target.word_features["frequency"][target.lemma_ids[tokens]]
            features[f"source {side} edge: function word"] = source.function_scores[source.lemma_ids[source_tokens]]
        scores = {"specific share": shares * specificities, "share times presence": shares * presence}
        return features | self._describe_competitors(scores)

    def demote_code(self, confidences: Floats) -> Floats:
        """Rank a copy of a common noun below a likely translation, if the copy cannot be a word of the target language.

        It cannot if it is in another script, or lacks the capital of a noun. Such a copy is a command or a keyword.
        """
        source, target, starts = self._source, self._target, self.best_spans.starts
        source_ids = source.lemma_ids[self._occurrences.starts[self.best_spans.group_ids]].tolist()
        is_code = self.is_copy & np.array([source.lemmas[index].islower() for index in source_ids], bool)
        if source.is_latin == target.is_latin:
            is_code &= target.capitalizes_nouns & (target.word_features["capitalized"][target.lemma_ids[starts]] < 0.5)
        best = np.zeros(self.source_ids.max(initial=0) + 1, np.float32)
        np.maximum.at(best, self.source_ids, confidences * ~self.is_copy)
        is_code &= best[self.source_ids] >= MIN_USED_CONFIDENCE
        return np.where(is_code, np.minimum(confidences, best[self.source_ids] / 2), confidences)

    def find_used(self, order: Indices, confidences: Floats) -> Mask:
        """Return, for the candidates in `order` of merit, whether each is a distinct translation that the text uses.

        A source's first is. Another must translate occurrences that stand alone and that have no better candidate,
        and must not be a fragment, an extension or a derivative of a better one.
        """
        ranks = np.empty(len(order), np.int64)
        ranks[order] = rank_within_groups(self.source_ids[order])
        occurrence_ids, span_ranks = self._spans.group_ids, ranks[self._candidate_ids]
        best_ranks = np.full(len(self._occurrences.group_ids), MAX_TRANSLATIONS)
        np.minimum.at(best_ranks, occurrence_ids, span_ranks)
        is_best = span_ranks == best_ranks[occurrence_ids]
        weights = is_best * (self._boundary_weights[occurrence_ids] >= MIN_STANDALONE_WEIGHT)
        support, totals = (
            np.bincount(self._candidate_ids, values) for values in (weights * self._probabilities, weights)
        )
        is_supported = (support >= MIN_SUPPORT) & (support >= MIN_MEAN_PROBABILITY * totals)
        # A copy of the source beside a real translation is usually code or a quotation.
        is_supported &= ~self.is_copy
        is_used = (ranks == 0) | (is_supported & (confidences >= MIN_USED_CONFIDENCE))
        better: list[list[str]] = []
        for index in order[is_used[order]].tolist():
            better, words = better if ranks[index] else [], self._get_content_words(index)
            is_used[index] = not any(_contains(words, other) or _contains(other, words) for other in better)
            better += [words] * int(is_used[index])
        return np.asarray(is_used[order])

    def _group_spans(self, spans: Spans, probabilities: Floats) -> Indices:
        """Return each span's candidate, or -1. Candidates are numbered by source."""
        source_ids = self._occurrences.group_ids[spans.group_ids]
        firsts, pair_ids = number_pairs(source_ids, self._target.keys(spans.starts, spans.stops))
        shares = np.bincount(pair_ids, probabilities) / np.bincount(self._occurrences.group_ids)[source_ids[firsts]]
        order = np.lexsort((-shares, source_ids[firsts]))
        order = order[(rank_within_groups(source_ids[firsts][order]) < MAX_TRANSLATIONS) & (shares[order] >= MIN_SHARE)]
        candidate_ids, candidate_count = np.full(len(firsts), -1), 0
        known: dict[int, dict[tuple[str, ...], int]] = {}
        for pair, first in zip(order.tolist(), firsts[order].tolist(), strict=True):
            lemmas, earlier = (
                self._get_lemmas(spans.starts[first], spans.stops[first]),
                known.setdefault(source_ids[first], {}),
            )
            others = () if self._target.corpus.writing.is_unspaced else earlier
            same = next((other for other in others if _are_inflections(lemmas, other)), lemmas)
            candidate_ids[pair] = earlier.setdefault(same, candidate_count)
            candidate_count += candidate_ids[pair] == candidate_count
        return np.asarray(candidate_ids[pair_ids])

    def _average(self, weights: Floats | Doubles) -> Doubles:
        """Return each candidate's mean probability over its source's occurrences, which have these `weights`."""
        sums = np.bincount(self._candidate_ids, weights[self._spans.group_ids] * self._probabilities)
        return np.asarray(sums / np.bincount(self._occurrences.group_ids, weights)[self.source_ids])

    def _compute_presence(self) -> Doubles:
        """Return, for each candidate, the fraction of its source's occurrences whose target line contains it."""
        (_, starts, stops), target = self.best_spans, self._target
        keys, phrase_ids = np.unique(target.keys(starts, stops), return_inverse=True)
        always = np.ones(len(keys), bool)
        matches = PhraseMatcher(keys, keys[:0], always, ~always, int((stops - starts).max(initial=0))).find_spans(
            target
        )
        codes = np.append(matches.group_ids << 32 | target.line_ids[matches.starts], 1 << 62)  # in ascending order
        sizes = np.bincount(self._occurrences.group_ids)[self.source_ids]
        occurrence_ids = ranges(np.searchsorted(self._occurrences.group_ids, self.source_ids), sizes)
        queries = np.repeat(phrase_ids, sizes) << 32 | self._source.line_ids[self._occurrences.starts[occurrence_ids]]
        is_present = codes[np.searchsorted(codes, queries)] == queries
        return np.asarray(np.bincount(np.repeat(np.arange(len(sizes)), sizes), is_present).clip(1) / sizes)

    def _describe_competitors(self, scores: dict[str, Doubles]) -> Features:
        """Compare each candidate with the others of its source, above all those that contain it or that it contains."""
        sizes = np.bincount(self.source_ids)[self.source_ids]
        rows, others = (
            np.repeat(np.arange(len(sizes)), sizes),
            ranges(np.searchsorted(self.source_ids, self.source_ids), sizes),
        )
        texts = np.array(
            ["\n".join(("", *self._get_lemmas(*span), "")) for span in zip(*self.best_spans[1:], strict=True)], str
        )
        features = {}
        for name, mask in (
            ("best competitor", True),
            ("best extension", np.strings.find(texts[others], texts[rows]) >= 0),
            ("best fragment", np.strings.find(texts[rows], texts[others]) >= 0),
        ):
            for score_name, values in scores.items():
                best = np.zeros(len(sizes))
                np.maximum.at(best, rows, values[others] * (mask & (rows != others)))
                features[f"{name}: {score_name}"] = np.log((best + 0.005) / (values + 0.005))
        return features

    def _get_lemmas(self, start: int, stop: int) -> tuple[str, ...]:
        return tuple(self._target.lemmas[index].lower() for index in self._target.lemma_ids[start:stop].tolist())

    def _get_content_words(self, index: int) -> list[str]:
        target = self._target
        lemma_ids = target.lemma_ids[self.best_spans.starts[index] : self.best_spans.stops[index]]
        return [target.lemmas[lemma].lower() for lemma in lemma_ids[target.function_scores[lemma_ids] < 0.5].tolist()]


def _weigh_boundaries(source: TokenTable, occurrences: Spans) -> Doubles:
    """Return 1 for an occurrence that is a noun phrase by itself, and less for a verb or a part of a longer phrase."""
    tags, starts, lasts = source.tag_features, occurrences.starts, occurrences.stops - 1
    is_content = np.append(tags["noun"] | tags["adjective"], False)
    left = source.boundaries[0][starts] * (source.breaks[starts] | ~is_content[starts - 1])
    right = source.boundaries[1][lasts] * (source.breaks[lasts + 1] | ~is_content[lasts + 1])
    left, right = (MIN_BOUNDARY_WEIGHT + (1 - MIN_BOUNDARY_WEIGHT) * side for side in (left, right))
    return np.asarray(left * right * np.where(tags["verb"][lasts], VERB_WEIGHT, 1))


def _are_inflections(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Catch the forms that the lemmatizer left apart: each word keeps its initial and two thirds of its letters."""
    return len(first) == len(second) and all(
        one == other
        or (
            one[0] == other[0]
            and one.isalpha()
            and Levenshtein.distance(one, other) <= min(2, max(len(one), len(other)) // 3)
        )
        for one, other in zip(first, second, strict=True)
    )


def _contains(whole: list[str], part: list[str]) -> bool:
    """Return whether every word of `part` resembles some part of `whole`."""
    return all(fuzz.partial_ratio(word, "".join(whole)) >= MIN_RELATED_SIMILARITY for word in part)


def _count_translations(
    bitext: Bitext, matches: Matches, group_ids: Indices, targets: list[str], variants: list[Variants], is_used: Mask
) -> tuple[Indices, Indices]:
    """Assign each of a source's `matches` in the whole text to the best used translation that its line contains.

    Return each translation's count and the lines. An occurrence of a translation serves one of the source.
    """
    first_rows: dict[tuple[int, str], int] = {}  # candidates with one citation form are counted as one
    rows_by_target = [
        first_rows.setdefault(key, row) for row, key in enumerate(zip(group_ids.tolist(), targets, strict=True))
    ]
    used_rows = np.flatnonzero(is_used).tolist()
    forms = [(rows_by_target[row], text) for row in used_rows for text in variants[row].list_distinct_phrases()]
    if not forms:
        return np.zeros(len(group_ids), np.int64), np.empty(0, np.int64)
    form_rows, texts = zip(*forms, strict=True)
    form_ids, lines = PhraseMatcher.compile(texts, bitext[1]).search_corpus(bitext[1], sort_unique(matches.lines))
    rows = np.array(form_rows)[form_ids]
    codes, source_codes = group_ids[rows] << 32 | lines, matches.phrase_ids << 32 | matches.lines
    order = np.lexsort((rows, codes))
    available = np.searchsorted(source_codes, codes[order], "right") - np.searchsorted(source_codes, codes[order])
    counted = order[rank_within_groups(codes[order]) < available]
    rows, lines = Matches(rows[counted], lines[counted]).add_duplicates(bitext[0])
    return np.bincount(rows, minlength=len(group_ids)), lines
