"""Known translations: a seed dictionary or gold answers."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pictolex.core.arrays import Indices
from pictolex.core.vocabulary import Vocabulary


class Dictionary:
    """Distinct (source, target) pairs in order. A word may be in several. `tags` are the languages, if known."""

    def __init__(
        self,
        pairs: Iterable[tuple[str, str]],
        name: str = "dictionary",
        tags: Iterable[str] = (),
        affixes: Iterable[str] = (),
        parts_of_speech: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.pairs = list(dict.fromkeys(pairs))
        self.name, self.tags = name, tuple(tags)
        self.affixes = tuple(affixes)  # of the source language, with a hyphen toward the stem: ku-, -ni, -um-
        self.parts_of_speech = parts_of_speech or {}  # the Universal Dependencies tags of source words

    def __len__(self) -> int:
        return len(self.pairs)

    def rows(self, sources: Vocabulary, targets: Vocabulary) -> Indices:
        """An n × 2 array of positions, for the pairs whose words are both found."""
        rows = sources.rows(source for source, _ in self.pairs), targets.rows(target for _, target in self.pairs)
        found = dict.fromkeys(zip(rows[0].tolist(), rows[1].tolist(), strict=True))
        return np.array([pair for pair in found if min(pair) >= 0], np.int64).reshape(-1, 2)
