"""Cross-domain similarity local scaling (Conneau et al. 2018): 2 cos(x, z) - r(x) - r(z).

r is a word's mean cosine with its ten nearest words in the other language. Finding it for every target would cost a
pass over all sources × all targets. But the mean over some of the sources bounds it from below, so it is completed only
for targets that could still win, and the answers stay exact.
"""

import threading
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pictolex.compute.machines import Machines, machines
from pictolex.compute.threads import for_each
from pictolex.core.arrays import Floats, Indices, Mask, spans, take
from pictolex.core.sorting import sort_unique
from pictolex.search.index import Index, Neighbours, dots
from pictolex.search.nearest import likely_nearest
from pictolex.search.one_pass import in_one_pass

NEIGHBOURHOOD = 10
# Bounds are tightened with 1/10 of the others, then 1/4, then all. The first words are the commonest, and hold most of
# any word's nearest. Shares near these take about as long.
SHARES, FEWEST_OTHERS = (10, 4), 1000
ANCHORS = 1000  # of each kind, for the first bounds
BOUNDED_AT_ONCE = 8192  # words, which the search copies
WIDENING = 1.6  # each round has a fixed cost, and faster growth tightens bounds that did not need it
SPARE = 10  # more places on a shortlist cost rescoring, and fewer leave more sources to be searched again
ROUNDING = 1e-6  # of a mean of ten cosines


def neighbourhood_means(scores: Floats) -> Floats:
    """The mean of each row of best scores, without its unfilled places."""
    filled = np.isfinite(scores)
    return (np.where(filled, scores, 0).sum(axis=1) / np.maximum(filled.sum(axis=1), 1)).astype(np.float32)


def _is_same(space: Floats, rows: Floats) -> bool:
    return space.shape == rows.shape and np.shares_memory(space, rows)


class Hubness:
    """r for each row of `words` among `others`, found as far as it is needed.

    `others` is searched in growing parts, and `bounds` holds the highest bound that each word has had so far.
    """

    def __init__(self, words: Floats, others: Floats, whole: Callable[[], Index] | None = None) -> None:
        self._words, self._others, self._whole = words, others, whole
        ends = [len(others) // share for share in SHARES if len(others) // share >= FEWEST_OTHERS and not whole]
        self._parts = [slice(start, end) for start, end in zip([0, *ends], [*ends, len(others)], strict=True)]
        self._indexes: dict[int, Index] = {}
        self._seen = np.zeros(len(words), np.int8)
        self._best = np.full((len(words), min(NEIGHBOURHOOD, len(others))), -np.inf, np.float32)
        self._lock = threading.Lock()
        self.bounds = np.full(len(words), -1, np.float32)

    def bound_all(self, asking: Floats) -> None:
        """A first, loose bound for every word, which is tightest for the words near the rows of `asking`.

        Any ten of the others give a bound: the word's product with their mean. The tens that are tried are the nearest
        to some anchors, which are spread over `asking` and over the words. Neither search need be exact.
        """
        if len(self._parts) == 1:
            self.tighten(np.arange(len(self._words)))
        elif len(unseen := np.flatnonzero(self._seen == 0)):
            anchors = np.concatenate([rows[:: max(1, len(rows) // ANCHORS)] for rows in (asking, self._words)])
            tens = likely_nearest(anchors, self._others[: self._parts[-1].start], NEIGHBOURHOOD).targets
            means = self._others[tens].mean(axis=1)

            def bound(part: slice) -> None:
                best = likely_nearest(take(self._words, unseen[part]), means, 1).scores
                self.bounds[unseen[part]] = best[:, 0] - ROUNDING

            for_each(bound, spans(len(unseen), BOUNDED_AT_ONCE))

    def is_exact(self, rows: Indices) -> Mask:
        return self._seen[rows] == len(self._parts)

    def is_loose(self, rows: Indices) -> Mask:
        """Whether more than the last part is left. That part is the largest, and changes a bound the least."""
        return self._seen[rows] < len(self._parts) - 1

    def tighten(self, rows: Indices, least_seen: int | None = None) -> None:
        """Show each of these words one more part; or, with `least_seen`, that many parts in all."""
        with self._lock:
            rows = sort_unique(rows)
            goal = self._seen[rows] + 1 if least_seen is None else least_seen
            for stage, part in enumerate(self._parts):
                if len(due := rows[(self._seen[rows] == stage) & (stage < goal)]):
                    if stage not in self._indexes:
                        self._indexes[stage] = self._whole() if self._whole else Index(self._others[part])
                    self._best[due] = self._indexes[stage].improve(take(self._words, due), self._best[due])
                    self.bounds[due] = np.maximum(self.bounds[due], neighbourhood_means(self._best[due]))
                    self._seen[due] += 1

    def settle(self, rows: Indices, best: Floats) -> None:
        """Take these words' best scores among all the others from a search that had them anyway."""
        with self._lock:
            self.bounds[rows], self._seen[rows] = neighbourhood_means(best), len(self._parts)

    def exact(self, rows: Indices) -> Floats:
        self.tighten(rows[~self.is_exact(rows)], len(self._parts))
        return self.bounds[rows]


class CslsSearch:
    """CSLS between unit rows. Neighbourhoods lie in the whole spaces, of which sources and targets may be a part."""

    def __init__(
        self, sources: Floats, targets: Floats, source_space: Floats | None = None, target_space: Floats | None = None
    ) -> None:
        self.shape = len(sources), len(targets)
        self._sources, self._index = sources, Index(targets)
        space = targets if target_space is None else target_space
        self._is_whole = same = _is_same(space, targets)
        self._has_every_source = source_space is None or _is_same(source_space, sources)
        self._source_hubness = Hubness(sources, space, lambda: self._index if same else Index(space))
        self._target_hubness = Hubness(targets, sources if source_space is None else source_space)

    @cached_property
    def _target_bounds(self) -> Floats:
        self._target_hubness.bound_all(self._sources)
        return self._target_hubness.bounds

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        cosines = dots(self._sources, sources, self._index.matrix, targets)
        return 2 * cosines - self._target_hubness.exact(targets) - self._source_hubness.exact(sources)

    def ceilings(self, sources: Indices) -> Floats:
        out = self._index.ceilings(self._sources[sources])
        out *= 2
        out -= self._target_bounds
        out -= self._source_hubness.exact(sources)[:, None]
        return out

    def propose(self, sources: Indices, k: int) -> Neighbours:
        found = self._best(sources, k)
        found.scores[:] -= self._source_hubness.exact(sources)[:, None]
        return found

    def _best(self, sources: Indices, k: int) -> Neighbours:
        hubness, found = self._target_hubness, Neighbours.empty(len(sources), k)
        open_rows, listed = np.arange(len(sources)), 6 * k + 24
        if self._suits_one_pass(sources, k):
            open_rows = self._in_one_pass(found)
        elif len(sources) * k >= self.shape[1]:  # nearly every target will be needed
            hubness.exact(np.arange(self.shape[1]))
        while len(open_rows):
            settled = hubness.is_exact(np.arange(self.shape[1])).all()
            queries = take(self._sources, sources[open_rows])
            search = min(k if settled else listed, self.shape[1]), self._target_bounds / np.float32(2)
            if self._is_whole and not self._source_hubness.is_exact(sources).all():
                shortlist, nearest = self._index.tops(queries, search, (min(NEIGHBOURHOOD, self.shape[1]), None))
                self._source_hubness.settle(sources, nearest.scores)
            else:
                shortlist = self._index.top(queries, *search)
            best = (
                Neighbours(shortlist.targets, 2 * shortlist.scores) if settled else self._settle(queries, shortlist, k)
            )
            width = best.targets.shape[1]
            found.targets[open_rows, :width], found.scores[open_rows, :width] = best
            if settled or listed >= self.shape[1]:
                break
            # No target off the shortlist can score more than its last one seemed to.
            open_rows, listed = open_rows[best.scores[:, -1] <= 2 * shortlist.scores[:, -1]], 2 * listed
        return found

    def _suits_one_pass(self, sources: Indices, k: int) -> bool:
        """Whether all of both spaces is asked for, and is not a GPU's or a cluster's to search."""
        is_everything = self._is_whole and self._has_every_source and np.array_equal(sources, np.arange(self.shape[0]))
        return is_everything and min(self.shape) >= max(FEWEST_OTHERS, 4 * k) and machines.get() == Machines()

    def _in_one_pass(self, found: Neighbours) -> Indices:
        """Settle both hubnesses and fill `found`. Returns the sources that must be searched again."""
        k, is_open = found.targets.shape[1], np.ones(self.shape[0], bool)
        forward, backward, shortlists = in_one_pass(self._sources, self._index.matrix, NEIGHBOURHOOD, 2 * k + SPARE)
        self._source_hubness.settle(np.arange(self.shape[0]), forward)
        self._target_hubness.settle(np.arange(self.shape[1]), backward)

        def settle(share: tuple[Indices, Neighbours]) -> None:
            rows, shortlist = share
            found.targets[rows], found.scores[rows] = best = self._settle(self._sources[rows], shortlist, k)
            is_open[rows] = best.scores[:, -1] <= 2 * shortlist.scores[:, -1] + ROUNDING

        for_each(settle, shortlists)
        return np.flatnonzero(is_open)

    def _settle(self, queries: Floats, shortlist: Neighbours, k: int) -> Neighbours:
        """The k best of each shortlist, tightening the bounds of whichever lead until all of those are exact."""
        targets = np.sort(shortlist.targets, axis=1)
        rows = np.repeat(np.arange(len(targets)), targets.shape[1])
        cosines = dots(queries, rows, self._index.matrix, targets.ravel()).reshape(targets.shape)
        hubness, k, width = self._target_hubness, min(k, targets.shape[1]), k
        while True:
            ceilings = 2 * cosines - self._target_bounds[targets]
            places, scores = Neighbours.of_block(ceilings, k)
            leaders = np.take_along_axis(targets, places, axis=1)
            if not len(unsure := leaders[~hubness.is_exact(leaders)]):
                return Neighbours(leaders, scores)
            # Loose bounds go first, in ever larger batches, so that the last part is searched for few but the winners.
            if (rivals := _loose_rivals(ceilings, hubness.is_loose(targets), k, width)).any():
                unsure, width = targets[rivals], min(round(WIDENING * width), targets.shape[1])
            hubness.tighten(unsure)


def _loose_rivals(ceilings: Floats, is_loose: Mask, k: int, most: int) -> Mask:
    """In each row, the highest loose ceilings, at `most` so many, that reach the k-th highest of the others."""
    loose, tight = (np.where(which, ceilings, np.float32("nan")) for which in (is_loose, ~is_loose))
    needed = np.maximum(Neighbours.of_block(tight, k).scores[:, -1:], Neighbours.of_block(loose, most).scores[:, -1:])
    return loose >= needed
