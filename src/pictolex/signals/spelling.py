"""How alike two words are spelt."""

from collections.abc import Iterable

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from pictolex.compute.threads import thread_count
from pictolex.core.arrays import Floats, Indices
from pictolex.core.folding import fold_word
from pictolex.signals.base import Signal


class Spelling(Signal):
    """1 - Levenshtein(s, t) / max(|s|, |t|), ignoring letter case."""

    def __init__(self, sources: Iterable[str], targets: Iterable[str]) -> None:
        self._sources, self._targets = (
            np.array([fold_word(word) for word in side], object) for side in (sources, targets)
        )
        self.shape = len(self._sources), len(self._targets)

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        words = self._sources[sources], self._targets[targets]
        return process.cpdist(*words, scorer=Levenshtein.normalized_similarity, workers=thread_count()).reshape(-1)

    def ceilings(self, sources: Indices) -> Floats:
        words = self._sources[sources], self._targets
        return process.cdist(*words, scorer=Levenshtein.normalized_similarity, workers=thread_count())
