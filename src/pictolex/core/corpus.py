"""Tokenized text that is read in batches of lines."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import Indices, Mask, compute_offsets, ranges
from pictolex.core.vocabulary import Vocabulary

Tokens = NDArray[np.int32]
Tokenize = Callable[[Sequence[str]], list[list[str]]]

BATCH_TOKENS = 1 << 20


class Lines(NamedTuple):
    """Line `i` is `tokens[offsets[i]:offsets[i + 1]]`."""

    tokens: Tokens
    offsets: Indices

    @property
    def group_ids(self) -> Indices:
        """The line index of each token."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


class SurfaceTokens(NamedTuple):
    """For each token, its index in `Writing.surface_forms`, and that of the separator before it."""

    surface_forms: Tokens
    separators: Tokens


class Writing(NamedTuple):
    """The orthography of a corpus: how its tokens were written."""

    surface_forms: list[str]  # in their original case
    separators: list[str]  # such as " ", ", " and " (". It is empty at the start of a line, and after the l' of l'eau
    words: Tokens  # each surface form's index in `Corpus.words`
    read: Callable[[int, int], SurfaceTokens]
    tokenize: Tokenize  # splits phrases into lower-case forms, with the corpus's own tokenizer
    is_unspaced: bool = False  # its word boundaries come from a dictionary, since its script has no spaces


@dataclass(frozen=True)
class Corpus:
    """Tokens are indices in `words`, which are most frequent first. Line `i` starts at token `starts[i]`.

    A segment that repeats an earlier one is no new evidence, so its line has a text and a reference but no tokens.
    `duplicates` has a row for each such line, in order: its index, and the index of the line that has its tokens.
    """

    words: Vocabulary
    starts: Indices
    read_tokens: Callable[[int, int], Tokens]
    read_line: Callable[[int], str]  # as it was written
    name: str
    writing: Writing
    read_reference: Callable[[int], str]  # the line's `Segment.reference`
    duplicates: Indices

    def __len__(self) -> int:
        return len(self.starts) - 1

    def read_lines(self, batch: slice) -> Lines:
        starts = self.starts[batch.start : batch.stop + 1]
        return Lines(self.read_tokens(starts[0], starts[-1]), starts - starts[0])

    def read_surface_tokens(self, batch: slice) -> SurfaceTokens:
        """Return one element for each token of `read_lines(batch)`."""
        starts = self.starts[batch.start : batch.stop + 1]
        return self.writing.read(starts[0], starts[-1])

    def map_words(self, words: Vocabulary, word_ids: Tokens) -> Corpus:
        """Return the same text with word `i` replaced by `words[word_ids[i]]`."""
        return replace(
            self,
            words=words,
            read_tokens=lambda start, stop: word_ids[self.read_tokens(start, stop)],
            writing=self.writing._replace(words=word_ids[self.writing.words]),
        )

    def slice_lines(self, lines: slice, name: str) -> Corpus:
        """Return a range of the lines, with the same `words`."""
        is_inside = ((self.duplicates >= lines.start) & (self.duplicates < lines.stop)).all(axis=1)
        return replace(
            self,
            starts=self.starts[lines.start : lines.stop + 1],
            read_line=lambda line: self.read_line(lines.start + line),
            name=name,
            read_reference=lambda line: self.read_reference(lines.start + line),
            duplicates=self.duplicates[is_inside] - lines.start,
        )

    def clear_lines(self, is_cleared: Mask) -> Corpus:
        """Return the same lines, with no tokens in those where `is_cleared`."""
        if not is_cleared.any():
            return self
        starts = compute_offsets(np.diff(self.starts) * ~is_cleared)

        def read_kept(read: Callable[[int, int], Sequence[Tokens]], start: int, stop: int) -> list[Tokens]:
            indices = np.arange(start, stop)
            indices += (self.starts - starts)[np.searchsorted(starts, indices, "right") - 1]
            first, last = indices[[0, -1]] if len(indices) else (0, -1)
            return [column[indices - first] for column in read(first, last + 1)]

        return replace(
            self,
            starts=starts,
            read_tokens=lambda *span: read_kept(lambda *whole: [self.read_tokens(*whole)], *span)[0],
            writing=self.writing._replace(read=lambda *span: SurfaceTokens(*read_kept(self.writing.read, *span))),
        )

    @property
    def digest(self) -> int:
        """A checksum of the mapping from surface forms to words."""
        return zlib.crc32(self.writing.words.tobytes())

    @cached_property
    def counts(self) -> Indices:
        """Each word's frequency as evidence, in which a repeated segment counts once."""
        total = np.zeros(len(self.words), np.int64)
        for batch in split_batches(BATCH_TOKENS, self):
            total += np.bincount(self.read_lines(batch).tokens, minlength=len(total))
        return total

    @cached_property
    def line_weights(self) -> Indices:
        """For each line, the number of segments that its tokens stand for: 1, plus its duplicates."""
        return 1 + np.bincount(self.duplicates[:, 1], minlength=len(self))

    @cached_property
    def occurrence_counts(self) -> Indices:
        """Each word's frequency as the user would count it, with every repetition of a segment."""
        total = np.zeros(len(self.words))
        for batch in split_batches(BATCH_TOKENS, self):
            tokens, offsets = self.read_lines(batch)
            total += np.bincount(tokens, np.repeat(self.line_weights[batch], np.diff(offsets)), len(total))
        return total.astype(np.int64)

    def add_duplicates(self, lines: Indices) -> Indices:
        """Return `lines` together with all the lines that repeat one of them, sorted."""
        return np.union1d(lines, self.duplicates[np.isin(self.duplicates[:, 1], lines), 0])


Bitext = tuple[Corpus, Corpus]  # line i of one is paired with line i of the other


def split_batches(token_count: int, *corpora: Corpus) -> list[slice]:
    """Return ranges of lines that each hold about `token_count` tokens in all the corpora together."""
    ends = np.sum([corpus.starts - corpus.starts[0] for corpus in corpora], axis=0)
    bounds = np.searchsorted(ends, np.arange(token_count, ends[-1], token_count))
    return [slice(start, stop) for start, stop in pairwise(np.unique(np.r_[0, bounds, len(ends) - 1]).tolist())]


def split_long_lines(bitext: Bitext, max_tokens: int) -> Bitext:
    """Split each long pair of lines at the same relative positions, into lines of at most about `max_tokens`."""
    counts = np.maximum(1, -(-np.maximum(*(np.diff(side.starts) for side in bitext)) // max_tokens))
    lines, chunk_indices = np.repeat(np.arange(len(counts)), counts), ranges(np.zeros_like(counts), counts)

    def split_side(corpus: Corpus) -> Corpus:
        starts = corpus.starts[lines] + np.diff(corpus.starts)[lines] * chunk_indices // counts[lines]
        # The first chunk of a duplicate line repeats every chunk of its original.
        duplicates, originals = corpus.duplicates.T
        firsts, sizes = np.flatnonzero(chunk_indices == 0), counts[originals]
        return replace(
            corpus,
            starts=np.r_[starts, corpus.starts[-1]],
            read_line=lambda index: corpus.read_line(lines[index]),
            read_reference=lambda index: corpus.read_reference(lines[index]),
            duplicates=np.column_stack([np.repeat(firsts[duplicates], sizes), ranges(firsts[originals], sizes)]),
        )

    return split_side(bitext[0]), split_side(bitext[1])
