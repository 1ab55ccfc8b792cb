"""The occurrences of phrases in a text of any size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import Indices, Mask, ranges, rank_within_groups
from pictolex.core.corpus import Corpus, split_batches
from pictolex.core.sorting import find_distinct
from pictolex.corpus.language import Language
from pictolex.terms.token_table import BATCH_TOKENS, Spans, TokenTable, compute_keys, get_term_lemma, is_break

MAX_PHRASE_TOKENS = 200
MAX_ACRONYM_LENGTH = 4  # a longer phrase in capitals matches lowercase text too
FILTER_SIZE = 1 << 20  # of a bitmap that rejects most spans before the binary search


class Matches(NamedTuple):
    """The phrase and the line of each occurrence, sorted by both."""

    phrase_ids: Indices
    lines: Indices

    def add_duplicates(self, corpus: Corpus) -> Matches:
        """Return these with the occurrences in the lines that repeat theirs, which have no tokens of their own."""
        duplicates, originals = corpus.duplicates[np.argsort(corpus.duplicates[:, 1], kind="stable")].T
        sizes = corpus.line_weights[self.lines] - 1
        repeated = (
            np.repeat(self.phrase_ids, sizes) << 32 | duplicates[ranges(np.searchsorted(originals, self.lines), sizes)]
        )
        return Matches(*np.divmod(np.sort(np.r_[self.phrase_ids << 32 | self.lines, repeated]), 1 << 32))


class PhraseMatcher(NamedTuple):
    """Finds each phrase by the key of its lemmas or by the key of its spelling."""

    keys: Indices
    form_keys: Indices
    allows_breaks: Mask  # for a phrase that contains punctuation itself
    requires_capitals: Mask  # as WHO does in a text that also has "who"
    max_tokens: int

    @classmethod
    def compile(cls, phrases: Sequence[str], corpus: Corpus) -> PhraseMatcher:
        tokenized, words = corpus.writing.tokenize(phrases), corpus.words
        lemmas = [
            "".join(get_term_lemma(form, words[row]) if (row := words.row(form)) >= 0 else form for form in forms)
            for forms in tokenized
        ]
        has_breaks = [len(forms) > 1 and _has_break(phrase) for phrase, forms in zip(phrases, tokenized, strict=True)]
        acronyms = {
            form for form in corpus.writing.surface_forms if 1 < len(form) <= MAX_ACRONYM_LENGTH and form.isupper()
        }
        is_ambiguous = [phrase in acronyms and lemma.islower() for phrase, lemma in zip(phrases, lemmas, strict=True)]
        # A hyphen in a phrase may be a space in the text, and a compound may be written as two words.
        max_tokens = max((len(forms) + max(1, "".join(forms).count("-")) for forms in tokenized), default=1)
        return cls(
            compute_keys(lemmas, words.key),
            compute_keys(map("".join, tokenized), words.key),
            np.array(has_breaks, bool),
            np.array(is_ambiguous, bool),
            min(max_tokens, MAX_PHRASE_TOKENS),
        )

    def find_spans(self, table: TokenTable) -> Spans:
        """Return every occurrence in `table`, grouped by phrase."""
        matches = [np.empty((3, 0), np.int64)]
        for phrase_keys, span_keys in ((self.keys, table.keys), (self.form_keys, table.form_keys)):
            order, may_match = np.argsort(phrase_keys), np.zeros(FILTER_SIZE, bool)
            may_match[phrase_keys % FILTER_SIZE] = True
            for length in range(1, min(self.max_tokens, len(table)) + 1):
                keys = span_keys(slice(-length), slice(length, None))
                starts = np.flatnonzero(may_match[keys & (FILTER_SIZE - 1)])
                lows, highs = (np.searchsorted(phrase_keys[order], keys[starts], side) for side in ("left", "right"))
                starts = np.repeat(starts, highs - lows)
                matches.append(np.array([order[ranges(lows, highs - lows)], starts, starts + length]))
        spans = Spans(*np.concatenate(matches, axis=1))
        is_valid = (table.count_breaks(spans.starts, spans.stops) == 0) | self.allows_breaks[spans.group_ids]
        is_valid &= table.line_ids[spans.starts] == table.line_ids[spans.stops - 1]
        acronyms = np.flatnonzero(self.requires_capitals[spans.group_ids])
        form_ids = table.form_ids[spans.starts[acronyms]].tolist()
        is_valid[acronyms] &= np.array([table.forms[index].isupper() for index in form_ids], bool)
        spans = spans.select(is_valid)
        return spans.select(find_distinct(spans.group_ids * len(table) + spans.starts).first_indices)

    def search_corpus(self, corpus: Corpus, lines: Indices | None = None) -> Matches:
        """Return every occurrence in `corpus`, or in its ascending `lines`, reading one batch at a time."""
        lines, codes = np.arange(len(corpus)) if lines is None else lines, [np.empty(0, np.int64)]
        for part in split_batches(BATCH_TOKENS, corpus):
            table = TokenTable.load(corpus, Language(), lines[slice(*np.searchsorted(lines, [part.start, part.stop]))])
            spans = self.find_spans(table)
            codes.append(spans.group_ids << 32 | table.lines[table.line_ids[spans.starts]])
        return Matches(*np.divmod(np.sort(np.concatenate(codes)), 1 << 32))


def _has_break(phrase: str) -> bool:
    separators = "".join("\n" if character.isalnum() else character for character in phrase).split("\n")[1:-1]
    return any(map(is_break, separators))


def sample_lines(sizes: Indices, budget: float) -> Indices:
    """Return a fixed random sample of the lines with nonzero `sizes`, in order, whose sizes sum to about `budget`."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(sizes))
    return np.sort(shuffled[np.cumsum(sizes[shuffled]) <= budget])


def rank_randomly(group_ids: Indices, lines: Indices) -> Indices:
    """Rank the elements of each group by one fixed random order of all `lines`, so that groups share their sample."""
    priorities = np.random.default_rng(0).random(lines.max(initial=0) + 1)
    order, ranks = np.lexsort((priorities[lines], group_ids)), np.empty(len(group_ids), np.int64)
    ranks[order] = rank_within_groups(group_ids[order])
    return ranks
