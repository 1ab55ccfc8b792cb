"""Corrections to the word boundaries of a script without spaces. `alignment.segmentation` learns them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pictolex.core.corpus import Corpus
from pictolex.corpus.joining import join_sequences, join_spans, retokenize
from pictolex.corpus.language import Language
from pictolex.corpus.token_store import TokenBatch

WORD_INTERNAL_SEPARATORS = ("", "་")  # Tibetan has a dot after every syllable
MAX_JOINED_TOKENS = 5


class WordSegmenter(NamedTuple):
    """`joins` are runs of tokens that are one word, and `splits` are the parts of tokens that are several."""

    joins: list[list[str]]
    splits: list[list[str]]

    def resegment(self, corpus: Corpus, language: Language) -> Corpus:
        splits, tokenize = {"".join(parts): parts for parts in self.splits}, corpus.writing.tokenize
        no_spans, joins = np.empty(0, np.int64), {tuple(parts) for parts in self.joins}

        def split_batch(part: slice) -> TokenBatch:
            batch = join_spans(corpus, part, no_spans, no_spans, [])
            return batch.split_items(
                {item: splits[word] for item, word in enumerate(batch.surface_forms) if word in splits}
            )

        def tokenize_phrases(phrases: Sequence[str]) -> list[list[str]]:
            split = ([part for word in words for part in splits.get(word, [word])] for words in tokenize(phrases))
            return [_join_words(words, joins) for words in split]

        result = retokenize(corpus, language, split_batch) if splits else corpus
        result = join_sequences(result, self.joins, None, language, WORD_INTERNAL_SEPARATORS)
        return replace(result, writing=result.writing._replace(tokenize=tokenize_phrases))


def _join_words(words: list[str], joins: set[tuple[str, ...]]) -> list[str]:
    result, index = [], 0
    while index < len(words):
        sizes = range(MAX_JOINED_TOKENS, 1, -1)
        size = next((size for size in sizes if tuple(words[index : index + size]) in joins), 1)
        result.append("".join(words[index : index + size]))
        index += size
    return result
