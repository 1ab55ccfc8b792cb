"""Truecasing: the letter case that a word has where neither sentence position nor a heading determines it."""

from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import Floats, Mask, compute_offsets
from pictolex.core.corpus import Corpus, Tokens, split_batches
from pictolex.corpus.language import Language

# The weight of a capital letter as evidence, relative to one in the middle of an ordinary sentence.
HEADING_WEIGHT, AFTER_PUNCTUATION_WEIGHT, SENTENCE_START_WEIGHT = 0.05, 0.1, 1e-6
MIN_HEADING_FRACTION = 0.75  # of a line's tokens that are capitalized. German prose has 0.3, a heading nearly 1
MIN_CASE_EVIDENCE = 0.04  # a word with less evidence has occurred only at the start of sentences
MAX_NAME_FRACTION = 0.15  # of the tokens. If more are capitalized, common nouns are too, as in German
SENTENCE_MARKS = frozenset(".!?:…¿¡\n\"'“„«‹—–")
BATCH_TOKENS = 1 << 20


class Truecaser(NamedTuple):
    """For each word of a vocabulary, the weighted counts of its capitalized and its lowercase occurrences."""

    capitalized_counts: Floats
    lowercase_counts: Floats
    capitalized_forms: dict[int, str]  # the most frequent capitalized surface form, by word index
    capitalizes_nouns: bool

    @classmethod
    def fit(cls, corpus: Corpus, language: Language) -> Truecaser:
        surface_forms, word_ids = corpus.writing.surface_forms, corpus.writing.words
        has_capital = _find_capitalized(surface_forms)
        weights = np.zeros(len(surface_forms))
        for part in split_batches(BATCH_TOKENS, corpus):
            weights += np.bincount(
                corpus.read_surface_tokens(part).surface_forms, weigh_case(corpus, part), len(weights)
            )
        # Sentence position does not explain a capital inside a word, as in DNA or iPhone.
        capitalized = np.flatnonzero(has_capital)
        inner = [index for index in capitalized.tolist() if (tail := surface_forms[index][1:]) != tail.lower()]
        weights[inner] = np.maximum(weights[inner], MIN_CASE_EVIDENCE)
        capitalized_counts, lowercase_counts = (
            np.bincount(word_ids, weights * mask, len(corpus.words)).astype(np.float32)
            for mask in (has_capital, ~has_capital)
        )
        ascending = capitalized[np.argsort(weights[capitalized], kind="stable")]
        forms = dict(zip(word_ids[ascending].tolist(), [surface_forms[index] for index in ascending], strict=True))
        capitalizes_nouns = language.capitalises_nouns
        if capitalizes_nouns is None:
            capitalizes_nouns = bool(capitalized_counts.sum() > MAX_NAME_FRACTION * corpus.counts.sum())
        return cls(capitalized_counts, lowercase_counts, forms, capitalizes_nouns)

    @property
    def is_capitalized(self) -> Mask:
        """Whether each word is usually capitalized."""
        return (self.capitalized_counts > self.lowercase_counts) & (self.capitalized_counts >= MIN_CASE_EVIDENCE)

    def truecase(self, words: list[str]) -> list[str]:
        """Return the vocabulary `words` in their usual letter case."""
        cased = list(words)
        for index in np.flatnonzero(self.is_capitalized).tolist():
            cased[index] = self.capitalized_forms[index]
        return cased

    def merge_forms(self, lemma_ids: Tokens, forms: list[str], lemmas: list[str], language: Language) -> Truecaser:
        """Return the truecaser of `lemmas`. A lemma that is not among `forms` follows its most frequent form."""
        capitalized_counts, lowercase_counts = (
            np.bincount(lemma_ids, counts, len(lemmas)).astype(np.float32) for counts in self[:2]
        )
        capitalized_forms: dict[int, str] = {}
        for form in sorted(self.capitalized_forms, key=lambda form: (forms[form] != lemmas[lemma_ids[form]], form)):
            if (lemma_id := int(lemma_ids[form])) not in capitalized_forms:
                written, lemma = self.capitalized_forms[form], lemmas[lemma_id]
                is_prefix = forms[form].startswith(lemma) and len(written) == len(forms[form])
                capitalized_forms[lemma_id] = written[: len(lemma)] if is_prefix else language.capitalize(lemma)
        return Truecaser(capitalized_counts, lowercase_counts, capitalized_forms, self.capitalizes_nouns)


def weigh_case(corpus: Corpus, part: slice) -> Floats:
    """Return, for each token of the lines `part`, the weight of its letter case as evidence, between 0 and 1."""
    separator_weights = np.array(
        [
            SENTENCE_START_WEIGHT if SENTENCE_MARKS & set(text) else AFTER_PUNCTUATION_WEIGHT if text.strip() else 1.0
            for text in corpus.writing.separators
        ]
    )
    (surface_forms, separators), offsets = corpus.read_surface_tokens(part), corpus.starts[part.start : part.stop + 1]
    offsets, weights = offsets - offsets[0], separator_weights[separators]
    has_capital, lengths = _find_capitalized(corpus.writing.surface_forms)[surface_forms], np.diff(offsets)
    is_heading = np.diff(compute_offsets(has_capital)[offsets]) >= MIN_HEADING_FRACTION * lengths
    weights[np.repeat(is_heading, lengths)] *= HEADING_WEIGHT
    weights[offsets[:-1][lengths > 0]] = SENTENCE_START_WEIGHT
    return np.where(has_capital, weights, 1).astype(np.float32)


def _find_capitalized(surface_forms: list[str]) -> Mask:
    return np.array([not form.islower() and form != form.lower() for form in surface_forms], bool)
