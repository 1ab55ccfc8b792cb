"""One vector for each word."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from pictolex.core.arrays import Floats
from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.core.vocabulary import Vocabulary


@dataclass(frozen=True)
class Vectors:
    """Words, most frequent first, and a float32 matrix with a row for each.

    Once the rows have been prepared for mapping (unit length, centred, unit length), `centre` is what was subtracted.
    """

    words: Vocabulary
    matrix: Floats
    centre: Floats | None = None

    @classmethod
    def of(cls, words: Sequence[str], rows: ArrayLike, name: str = "vectors") -> Vectors:
        """Check raw rows. A zero row is no evidence and is dropped; of repeated words the first is kept."""
        matrix = np.ascontiguousarray(rows, np.float32)
        if matrix.ndim != 2 or len(matrix) != len(words):
            raise InputError(f"{name}: {len(words):,} words but an array of shape {matrix.shape}. Give one row a word.")
        squares = np.einsum("ij,ij->i", matrix, matrix)
        if not np.isfinite(squares).all():
            word = words[int(np.isfinite(squares).argmin())]
            raise InputError(f"{name}: the vector of {word!r} holds NaN or a huge value. Remove that word.")
        if len(vocabulary := Vocabulary(words)) == len(words) > 0 and squares.all():
            return cls(vocabulary, matrix)
        first: dict[str, int] = {}
        for row in np.flatnonzero(squares).tolist():
            first.setdefault(words[row], row)
        if not first:
            raise InputError(f"{name}: no word has a vector other than zero.")
        if len(first) < len(words):
            note_skipped(name, [word for row, word in enumerate(words) if first.get(word) != row])
            matrix = matrix[list(first.values())]
        return cls(Vocabulary(first), matrix)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def dimensions(self) -> int:
        return self.matrix.shape[1]


def note_skipped(name: str, words: Sequence[str]) -> None:
    if words:
        log.info("%s: skipped %d zero or repeated rows: %s", name, len(words), format_list(words))


def is_alphabetical(words: Sequence[str]) -> bool:
    """Whether a long list is sorted by spelling. In one sorted by frequency, about half of the neighbours would be."""
    return len(words) >= 1000 and sum(a.lower() < b.lower() for a, b in pairwise(words[:1000])) > 900
