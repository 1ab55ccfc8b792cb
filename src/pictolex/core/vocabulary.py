"""An ordered list of words that is searched as people type."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import compress, repeat
from operator import ne
from typing import SupportsIndex

import numpy as np

from pictolex.core.arrays import Indices
from pictolex.core.folding import fold_word, fold_words, to_nfc


class Vocabulary:
    """Distinct words in a fixed order. A look-up tries the exact word, its other accent form, then its `key`.

    If the words are headwords, `inflections` gives the one for the key of each of their other forms.
    """

    def __init__(
        self, words: Iterable[str], key: Callable[[str], str] = fold_word, inflections: Mapping[str, str] | None = None
    ) -> None:
        self.key, self.inflections = key, inflections or {}
        self.words: list[str] = words.words if isinstance(words, Vocabulary) else list(words)
        self._exact: dict[str, int] = words._exact if isinstance(words, Vocabulary) else _positions(self.words)
        if len(self._exact) < len(self.words):
            self.words = list(self._exact)
            self._exact = _positions(self.words)
        if isinstance(words, Vocabulary) and words.key == key and "word_keys" in vars(words):
            self.word_keys = words.word_keys

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __getitem__(self, row: SupportsIndex) -> str:
        return self.words[row]

    def __contains__(self, word: str) -> bool:
        return self.row(word) >= 0

    def row(self, word: str) -> int:
        """The word's position, or -1."""
        if word in self._exact:
            return self._exact[word]
        for form in () if word.isascii() else (to_nfc(word), unicodedata.normalize("NFD", word)):
            if form in self._exact:
                return self._exact[form]
        return self._row_of_key(self.key(word))

    def rows(self, words: Iterable[str]) -> Indices:
        """Each word's position, or -1."""
        if isinstance(words, Vocabulary) and words.words is self.words:
            return np.arange(len(self))
        if isinstance(words, Vocabulary) and words.key == self.key and len(words) > 2 * len(self):
            # Most will be missed, and their keys show that in one pass.
            keys = {*self.word_keys, *self.inflections}
            possible = np.flatnonzero(np.fromiter(map(keys.__contains__, words.word_keys), bool, len(words)))
            found = np.full(len(words), -1)
            found[possible] = self.rows([words[at] for at in possible.tolist()])
            return found
        asked = list(words)
        found = np.fromiter(map(self._exact.get, asked, repeat(-1)), np.int64, len(asked))
        missed = np.flatnonzero(found < 0)
        found[missed] = [self.row(asked[at]) for at in missed.tolist()]
        return found

    def select(self, rows: Indices) -> Vocabulary:
        """The words at these positions."""
        return Vocabulary([self.words[row] for row in rows.tolist()], self.key, self.inflections)

    def union(self, other: Vocabulary) -> Vocabulary:
        """These words, then those of `other` that none of these would find and that are not their inflections."""
        unfound = np.ones(len(other) + 1, bool)
        unfound[other.rows(self)] = unfound[-1] = False
        if self.inflections:
            rows = np.flatnonzero(unfound)
            unfound[rows] = [self.key(other.words[row]) not in self.inflections for row in rows.tolist()]
        if not unfound.any():
            return self
        is_new = unfound.tolist()
        joined = Vocabulary([*self, *compress(other, is_new)], self.key, self.inflections or other.inflections)
        if other.key == self.key and len(joined) == len(self) + unfound.sum():
            joined.word_keys = [*self.word_keys, *compress(other.word_keys, is_new)]
        return joined

    @cached_property
    def word_keys(self) -> list[str]:
        """Each word's key."""
        return fold_words(self.words) if self.key is fold_word else list(map(self.key, self.words))

    @cached_property
    def _by_other_key(self) -> dict[str, int]:
        """The earliest (most frequent) row for each key that differs from its word."""
        rows = list(compress(range(len(self)), map(ne, self.words, self.word_keys, strict=True)))[::-1]
        return dict(zip(map(self.word_keys.__getitem__, rows), rows, strict=True))

    def _row_of_key(self, key: str) -> int:
        rows = [row for row in (self._exact.get(key), self._by_other_key.get(key)) if row is not None]
        return min(rows) if rows else self._exact.get(self.inflections[key], -1) if key in self.inflections else -1


def _positions(words: list[str]) -> dict[str, int]:
    return dict(zip(words, range(len(words)), strict=True))
