"""The cosine of two words' vectors."""

from functools import cached_property

from pictolex.core.arrays import Floats, Indices, take
from pictolex.search.index import Index, Neighbours, dots
from pictolex.search.nearest import likely_nearest, likely_nearest_both_ways
from pictolex.signals.base import Signal


class Cosine(Signal):
    """Takes rows of unit length in one space."""

    def __init__(self, sources: Floats, targets: Floats) -> None:
        if sources.shape[1] != targets.shape[1]:
            raise ValueError(f"Rows of {sources.shape[1]} and {targets.shape[1]} numbers are not in one space.")
        self.shape = len(sources), len(targets)
        self._sources, self._targets = sources, targets

    @cached_property
    def _index(self) -> Index:
        return Index(self._targets)

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        return dots(self._sources, sources, self._targets, targets)

    def ceilings(self, sources: Indices) -> Floats:
        return self._index.ceilings(self._sources[sources])

    def propose(self, sources: Indices, k: int) -> Neighbours:
        return self._index.top(take(self._sources, sources), k)

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        x, z = take(self._sources, sources), take(self._targets, targets)
        return likely_nearest(z, x, k) if reverse else likely_nearest(x, z, k)

    def shortlists_both_ways(self, sources: Indices, targets: Indices, k: int) -> tuple[Neighbours, Neighbours]:
        return likely_nearest_both_ways(take(self._sources, sources), take(self._targets, targets), k)
