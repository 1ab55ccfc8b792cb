"""One signal's proposals and features. Most features say how a score stands among its two words' other scores."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import NO_PAIRS, Floats, Indices, Mask
from pictolex.core.sorting import renumber, sort_unique
from pictolex.search.csls import NEIGHBOURHOOD, neighbourhood_means
from pictolex.search.index import Neighbours
from pictolex.signals.base import LearnedSignal, Signal, SignalSpec, WordLists
from pictolex.signals.cosine import Cosine

COMMON_WORD_COUNT = 20_000  # a word's competitors are searched among this many of the other side's first words
# Once this fraction of the common words is queried, their neighbors and those words' neighbors are nearly all the rest.
# One search of all against all, in both directions, is then the least work.
MIN_FRACTION_FOR_FULL_SEARCH = 0.35
SCALE_WORD_COUNT = 2000  # the first sources, which give the scale to about 2%
MAX_COMPETITOR_COUNT = 1000  # a larger count matters little, and would only tell a network which task it is
MIN_SCALE_UNIT = 0.02  # for a side of one or two words, whose scores have no spread


class FeatureExtractor:
    """Words are indices into the ranker's vocabulary. `rows` maps them to the signal's own word lists, or to -1."""

    def __init__(self, spec: SignalSpec, vocabulary: WordLists) -> None:
        self.spec, self.signal, self.family = spec, spec.signal, spec.family or spec.name
        self.saved_scale: Sequence[float] | None = None
        self.set_shortlists({})
        self.rows = spec.words[0].rows(vocabulary[0]), spec.words[1].rows(vocabulary[1])
        for rows, has_evidence in zip(self.rows, spec.has_evidence or (), strict=False):
            rows[~has_evidence[rows]] = -1

    @property
    def is_active_primary(self) -> bool:
        return self.spec.is_primary and not self.signal.is_inactive

    def get_scale(self) -> Sequence[float] | None:
        return self._neighborhoods.scale if self.is_active_primary else None

    def get_shortlists(self) -> Mapping[str, Indices] | None:
        return self._searched.tables if isinstance(self._searched, CachedShortlists) else None

    def set_shortlists(self, tables: Mapping[str, Indices]) -> None:
        """Searching is most of a dense signal's work, so only such a signal's shortlists are cached."""
        is_dense = isinstance(self.signal, LearnedSignal | Cosine)
        self._searched = CachedShortlists(self.signal, tables) if is_dense else self.signal

    def covers(self, sources: Indices, targets: Indices) -> Mask:
        return (self.rows[0][sources] >= 0) & (self.rows[1][targets] >= 0)

    def observes(self, sources: Indices) -> Mask:
        """Return which sources have evidence beyond their spelling."""
        rows = self.rows[0][sources]
        return (rows >= 0) & (rows < (self.spec.first_imputed_source or self.signal.shape[0])) & self.spec.is_primary

    def fit(self, pairs: Indices) -> None:
        covered = pairs[self.covers(pairs[:, 0], pairs[:, 1])]
        if self.signal.learn(np.column_stack([self.rows[0][covered[:, 0]], self.rows[1][covered[:, 1]]])):
            vars(self).pop("_neighborhoods", None)
            self.set_shortlists({})

    def propose_pairs(self, sources: Indices, targets: Indices | None, k: int) -> Indices:
        """Return at most k likely pairs for each source. Without `targets`, the signal's common words are searched."""
        sources = sources[self.rows[0][sources] >= 0]
        if self.spec.is_primary and (targets is None or self._are_neighbors_enough(targets, k)):
            nearest = self._neighborhoods.find_nearest(0, self.rows[0][sources])
            chosen = self._targets_by_row[nearest.targets[:, :k]]
        else:
            targets = np.flatnonzero(self.rows[1] >= 0) if targets is None else targets[self.rows[1][targets] >= 0]
            if not len(sources) or not len(targets):
                return NO_PAIRS
            nearest = self._searched.shortlist(self.rows[0][sources], self.rows[1][targets], k)
            chosen = np.append(targets, -1)[nearest.targets]
        return np.column_stack([np.repeat(sources, chosen.shape[1]), chosen.ravel()])[chosen.ravel() >= 0]

    def compute_features(self, sources: Indices, targets: Indices) -> tuple[Floats, dict[str, Floats]]:
        """Return the scores and features of pairs that the signal covers. More of the first feature is better."""
        rows = self.rows[0][sources], self.rows[1][targets]
        scores = self.signal.pairs(*rows)
        relative = self._neighborhoods.compute_features(*rows, scores) if self.spec.is_primary else {}
        return scores, relative | self.signal.features(*rows, scores)

    def _are_neighbors_enough(self, targets: Indices, k: int) -> bool:
        """Return whether a search of `targets` would repeat the one for the words' neighbors."""
        has_all = self.signal.shape[1] <= COMMON_WORD_COUNT and np.isin(self._targets_by_row[:-1], targets).all()
        return k <= NEIGHBOURHOOD and bool(has_all)

    @cached_property
    def _neighborhoods(self) -> Neighborhoods:
        return Neighborhoods(self._searched, self.saved_scale)

    @cached_property
    def _targets_by_row(self) -> Indices:
        """For each of the signal's targets, its first index in the vocabulary. The last element serves row -1."""
        rows, first_indices = np.unique(self.rows[1], return_index=True)
        targets = np.full(self.signal.shape[1] + 1, -1)
        targets[rows[rows >= 0]] = first_indices[rows >= 0]
        return targets


class _NeighborSummary(NamedTuple):
    """Each word's mean score with its neighbors, its best neighbor, and its two best scores after hub correction."""

    means: Floats
    best_neighbors: Indices
    best_scores: Floats
    second_scores: Floats

    def compute_margins(self, neighbors: Indices, scores: Floats) -> Floats:
        """Return the margin of each score over that of the word's best other neighbor."""
        return scores - np.where(self.best_neighbors == neighbors, self.second_scores, self.best_scores)


class Neighborhoods:
    """Features are in units of the typical spread of scores, so they suit any encoder or number of dimensions."""

    def __init__(self, signal: Signal, scale: Sequence[float] | None = None) -> None:
        if scale is not None:
            self.scale = scale[0], scale[1]
        self._signal, self._floor, self._sizes = signal, np.float32(signal.floor), signal.shape
        self._nearest = [Neighbours.empty(size, NEIGHBOURHOOD) for size in signal.shape]
        self._is_searched = [np.zeros(size, bool) for size in signal.shape]

    def find_nearest(self, side: int, rows: Indices) -> Neighbours:
        """Return the nearest common words of these sources (`side` 0) or targets (1). Each is searched once."""
        common = [np.arange(min(size, COMMON_WORD_COUNT)) for size in self._sizes]
        queries = sort_unique(rows[~self._is_searched[side][rows]])
        if np.searchsorted(queries, COMMON_WORD_COUNT) > MIN_FRACTION_FOR_FULL_SEARCH * len(common[side]):
            for direction, nearest in enumerate(self._signal.shortlists_both_ways(common[0], common[1], NEIGHBOURHOOD)):
                self._store_nearest(direction, common[direction], nearest)
        if len(queries := queries[~self._is_searched[side][queries]]):
            sources, targets = (common[0], queries) if side else (queries, common[1])
            self._store_nearest(side, queries, self._signal.shortlist(sources, targets, NEIGHBOURHOOD, bool(side)))
        return Neighbours(self._nearest[side].targets[rows], self._nearest[side].scores[rows])

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The mean score of a word's neighbors, and the mean spread of those after the best."""
        scores = self.find_nearest(0, np.arange(min(self._sizes[0], SCALE_WORD_COUNT))).scores
        scores = scores[:, : self._sizes[1]].clip(self._floor)
        spread = (scores[:, min(1, scores.shape[1] - 1)] - scores[:, -1]).mean()
        return float(scores.mean()), max(float(spread), MIN_SCALE_UNIT)

    def compute_features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        source, target = self._summarize(0, sources), self._summarize(1, targets)
        csls, (level, unit) = 2 * np.fmax(scores, self._floor) - source.means - target.means, self.scale
        log_sizes = np.log(np.minimum(self._sizes, MAX_COMPETITOR_COUNT))
        return {
            "csls": csls / unit,
            # A side's only word has no competitor.
            "lead among the source's partners": source.compute_margins(targets, csls) / unit * (self._sizes[1] > 1),
            "lead among the target's partners": target.compute_margins(sources, csls) / unit * (self._sizes[0] > 1),
            "source hubness": (source.means - level) / unit,
            "target hubness": (target.means - level) / unit,
            "log source rivals": np.full(len(scores), log_sizes[0], np.float32),
            "log target rivals": np.full(len(scores), log_sizes[1], np.float32),
        }

    def _store_nearest(self, side: int, rows: Indices, nearest: Neighbours) -> None:
        stored, other_count = self._nearest[side], self._sizes[1 - side]
        nearest.scores[:, :other_count] = nearest.scores[:, :other_count].clip(self._floor)
        stored.targets[rows], stored.scores[rows], self._is_searched[side][rows] = nearest.targets, nearest.scores, True

    def _summarize(self, side: int, rows: Indices) -> _NeighborSummary:
        word_indices, (neighbors, scores) = renumber(rows), self.find_nearest(side, np.flatnonzero(np.bincount(rows)))
        others, other_indices = sort_unique(neighbors.clip(0)), renumber(neighbors.clip(0))
        means = neighbourhood_means(scores)[:, None]
        other_means = neighbourhood_means(self.find_nearest(1 - side, others).scores)
        corrected = 2 * scores - means - np.where(neighbors >= 0, other_means[other_indices], means)
        ranks, best_scores = Neighbours.of_block(corrected.clip(2 * (self._floor - means)), 2)
        best_neighbors = np.take_along_axis(neighbors, ranks[:, :1], axis=1)[:, 0]
        return _NeighborSummary(means[word_indices, 0], best_neighbors[word_indices], *best_scores[word_indices].T)


class CachedShortlists(Signal):
    """Scores an earlier search's neighbors again in place of searching, so the signal must have changed little since.

    `tables` has one array for each kind of search, with a row for each query: its index, and then its neighbors.
    """

    def __init__(self, inner: Signal, tables: Mapping[str, Indices] | None = None) -> None:
        self.shape, self.floor, self._inner, self.tables = inner.shape, inner.floor, inner, dict(tables or {})

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        return self._inner.pairs(sources, targets)

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        queries, others = (targets, sources) if reverse else (sources, targets)
        key = _build_search_key(others, k, reverse)
        table = self.tables.get(key, np.empty((0, 1 + k), np.int64))
        table_rows = np.full(self.shape[reverse], -1)
        table_rows[table[:, 0]] = np.arange(len(table))
        result, is_new = Neighbours.empty(len(queries), k), table_rows[queries] < 0
        if is_new.any():
            sides = (others, queries[is_new]) if reverse else (queries[is_new], others)
            result.targets[is_new], result.scores[is_new] = self._inner.shortlist(*sides, k, reverse)
            self.tables[key] = np.r_[table, np.column_stack([queries, result.targets])[is_new]]
        if not is_new.all():
            neighbors = table[table_rows[queries[~is_new]], 1:]
            pairs = np.repeat(queries[~is_new], k), others[neighbors.ravel()]
            scores = self.pairs(*(pairs[::-1] if reverse else pairs)).reshape(-1, k)
            order, result.scores[~is_new] = Neighbours.of_block(np.where(neighbors >= 0, scores, np.float32("nan")), k)
            result.targets[~is_new] = np.where(order >= 0, np.take_along_axis(neighbors, order, axis=1), -1)
        return result

    def shortlists_both_ways(self, sources: Indices, targets: Indices, k: int) -> tuple[Neighbours, Neighbours]:
        searches = {_build_search_key(targets, k, False): sources, _build_search_key(sources, k, True): targets}
        if all(len(self.tables.get(key, ())) >= len(queries) for key, queries in searches.items()):
            return super().shortlists_both_ways(sources, targets, k)
        results = self._inner.shortlists_both_ways(sources, targets, k)
        for (key, queries), result in zip(searches.items(), results, strict=True):
            rows = np.column_stack([queries, result.targets])
            self.tables[key] = np.r_[self.tables.get(key, rows[:0]), rows]
        return results


def _build_search_key(others: Indices, k: int, reverse: bool) -> str:
    return f"{reverse} {k} {hashlib.sha256(others.tobytes()).hexdigest()}"
