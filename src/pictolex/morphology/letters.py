"""Word forms as arrays of letters, in which stems and affixes are found for many pairs at once."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.compiling import compiled
from pictolex.core.arrays import Doubles, Floats, Indices, code_points, ranges
from pictolex.core.sorting import renumber

Hashes = NDArray[np.uint64]

# Accents, Hebrew points and Arabic vowel signs. They move or change with inflection more often than letters do.
MARKS = "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]"
_MARK = re.compile(MARKS)
_MARKED_LETTER = re.compile(f"(?s){MARKS}*.{MARKS}*")
_HASH_BASE = 0x9E3779B97F4A7C15  # odd, and so invertible modulo 2**64


def decompose(word: str) -> str:
    """Return `word` with one character for each letter and each mark. A Hangul syllable becomes its letters."""
    return unicodedata.normalize("NFD", word)


def split_letters(word: str) -> list[str]:
    """Return the decomposed letters of `word`, each with its marks."""
    return _MARKED_LETTER.findall(decompose(word))


def strip_marks(words: Sequence[str]) -> list[str]:
    """Return `words` decomposed, and without accents and optional vowel signs."""
    stripped = _MARK.sub("", decompose("\0".join(words))).split("\0")
    return [letters or word for letters, word in zip(stripped, words, strict=False)]


class StemMatches(NamedTuple):
    """For pairs of words: their longest common substring, and the lengths of their common prefix and suffix."""

    first_start: Indices
    second_start: Indices
    length: Indices
    common_prefix: Indices
    common_suffix: Indices


class Letters:
    """Word `i` is `words[i]`, without its marks, and its letters are at `starts[i]:stops[i]` of one array."""

    def __init__(self, words: Sequence[str], step: int = 1) -> None:
        """A `step` of -1 reverses each word."""
        self._marked_words, self._step = words, step
        self.words = [word[::step] for word in strip_marks(words)]
        self._codes, offsets = code_points(self.words)
        self.starts, self.stops, self.lengths = offsets[:-1], offsets[1:], np.diff(offsets)
        powers, self._inverse_powers = (
            np.cumprod(np.full(len(self._codes) + 1, base, np.uint64))
            for base in (_HASH_BASE, pow(_HASH_BASE, -1, 1 << 64))
        )
        self._hash_sums = np.cumulative_sum(self._codes * powers[1:], include_initial=True)

    @cached_property
    def _surprisal_sums(self) -> Doubles:
        """The running total of each letter's surprisal, under the mean of a unigram and a bigram model of the words.

        It measures stems in the same unit in every script: one Chinese character weighs about as three Latin letters.
        """
        letters = renumber(self._codes)
        previous = np.roll(letters + 1, 1)
        previous[self.starts[self.lengths > 0]] = 0
        bigrams = renumber(previous * len(letters) + letters)
        unigram = np.bincount(letters)[letters] / len(letters)
        bigram = np.bincount(bigrams)[bigrams] / np.bincount(previous)[previous]
        return np.cumulative_sum(-np.log((unigram + bigram) / 2), include_initial=True)

    @cached_property
    def _mark_sums(self) -> Hashes:
        """The running total of a hash of each letter with its marks, which is 0 for a letter without any."""
        hashes = np.zeros(len(self._codes), np.uint64)
        for start, word in zip(self.starts.tolist(), self._marked_words, strict=True):
            if not word.isascii() and _MARK.search(word := decompose(word)):
                for position, letter in enumerate(split_letters(word)[:: self._step], start):
                    if len(letter) > 1:
                        hashes[position] = zlib.crc32(letter.encode())
        return np.asarray(np.cumulative_sum(hashes, include_initial=True), np.uint64)

    def hash_marks(self, starts: Indices, stops: Indices) -> Hashes:
        return self._mark_sums[stops] - self._mark_sums[starts]

    @cached_property
    def order(self) -> Indices:
        """The words in alphabetical order."""
        return np.array(sorted(range(len(self.words)), key=self.words.__getitem__), np.int64)

    @cached_property
    def ranks(self) -> Indices:
        """Each word's index in `order`."""
        return np.argsort(self.order)

    def hash_spans(self, starts: Indices, stops: Indices) -> Hashes:
        """Return a polynomial hash of the letters of each span. It is 0 for an empty span."""
        return (self._hash_sums[stops] - self._hash_sums[starts]) * self._inverse_powers[starts]

    def hash_prefixes(self, length: int) -> Hashes:
        return self.hash_spans(self.starts, np.minimum(self.starts + length, self.stops))

    def hash_suffixes(self, length: int) -> Hashes:
        return self.hash_spans(np.maximum(self.stops - length, self.starts), self.stops)

    def measure_spans(self, starts: Indices, stops: Indices) -> Floats:
        """Return the surprisal of each span, in nats."""
        return (self._surprisal_sums[stops] - self._surprisal_sums[starts]).astype(np.float32)

    def hash_ngrams(self, length: int) -> tuple[Indices, Hashes]:
        """Return the word and the hash of each run of `length` letters. A shorter word is one run."""
        counts = np.maximum(self.lengths - length + 1, 1)
        words, starts = np.repeat(np.arange(len(counts)), counts), ranges(self.starts, counts)
        return words, self.hash_spans(starts, np.minimum(starts + length, self.stops[words]))

    def match_stems(self, first: Indices, second: Indices) -> StemMatches:
        matches = np.zeros((len(StemMatches._fields), len(first)), np.int64)
        _match_stems(self._codes, self.starts, self.stops, first.astype(np.int64), second.astype(np.int64), matches)
        return StemMatches(*matches)


@compiled(_nrt=False)
def _match_stems(
    codes: NDArray[np.uint32], starts: Indices, stops: Indices, first: Indices, second: Indices, matches: Indices
) -> None:
    for pair in range(len(first)):
        one, other = codes[starts[first[pair]] : stops[first[pair]]], codes[starts[second[pair]] : stops[second[pair]]]
        best = 0
        for i in range(len(one)):
            if len(one) - i <= best:
                break
            for j in range(len(other) - best):
                run = 0
                while i + run < len(one) and j + run < len(other) and one[i + run] == other[j + run]:
                    run += 1
                if i == j == 0:
                    matches[3, pair] = run
                if run > best:
                    matches[0, pair], matches[1, pair], matches[2, pair], best = i, j, run, run
        run = 0
        while run < min(len(one), len(other)) and one[len(one) - 1 - run] == other[len(other) - 1 - run]:
            run += 1
        matches[4, pair] = run
