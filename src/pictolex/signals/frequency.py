"""Translations are about as common as each other."""

import numpy as np

from pictolex.core.arrays import Floats, Indices, unit_rows
from pictolex.search.index import Neighbours
from pictolex.signals.base import Signal

FEWEST_PAIRS, LEAST_CORRELATION = 50, 0.2
RANK_OFFSET = 20  # the order of the very commonest words says little


def _log_ranks(rows: Indices) -> Floats:
    return np.log(RANK_OFFSET + rows, dtype=np.float32)


class Frequency(Signal):
    """The log ratio of two words' ranks, for words that are listed with the most frequent first."""

    def __init__(self, sources: int, targets: int) -> None:
        self.shape = sources, targets

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        return _log_ranks(targets) - _log_ranks(sources)

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        """None: far too many words are equally common."""
        return Neighbours.empty(len(targets if reverse else sources), k)

    def learn(self, pairs: Indices) -> bool:
        """Falls silent if known pairs show that the words are in some other order."""
        if len(pairs) >= FEWEST_PAIRS:
            ranks = _log_ranks(pairs.T)
            source, target = unit_rows(ranks - ranks.mean(axis=1, keepdims=True))
            self.is_inactive = bool(source @ target < LEAST_CORRELATION)
        return False

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        return {"closeness of ranks": -abs(scores), "log rank ratio": scores, "log target rank": _log_ranks(targets)}
