"""The interface of a signal, and the adapters that apply to any signal."""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pictolex.compute.threads import in_threads, thread_count
from pictolex.core.arrays import Floats, Indices, Mask, spans
from pictolex.core.progress import track
from pictolex.core.vocabulary import Vocabulary
from pictolex.search.index import Neighbours, best_of

BLOCK_SCORES = 1 << 23

WordLists = tuple[Vocabulary, Vocabulary]  # the sources and the targets


class Signal(ABC):
    """Says how alike source `i` and target `j` are, for `shape` sources and targets.

    NaN means no evidence. A pair's score depends on nothing but the pair, and need not be symmetric.
    Only `shape` and `pairs` are required. The other methods make it quicker, or tell `auto` more.
    """

    shape: tuple[int, int]
    floor = -1.0  # what `auto` takes a missing score to be: at most the lowest real one
    is_inactive = False  # it has nothing to say about any pair, at least until it has learned

    @abstractmethod
    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        """The score of each `(sources[i], targets[i])`."""

    def ceilings(self, sources: Indices) -> Floats:
        """For some sources and all targets, quick estimates that are never below the scores."""
        return self.block(sources, np.arange(self.shape[1]))

    def block(self, sources: Indices, targets: Indices) -> Floats:
        """The score of each of `sources` against each of `targets`."""
        scores = self.pairs(np.repeat(sources, len(targets)), np.tile(targets, len(sources)))
        return scores.reshape(len(sources), len(targets))

    def propose(self, sources: Indices, k: int) -> Neighbours:
        """Each source's k best targets, exactly as if all were scored. Ties go to the earlier target."""
        nearest = Neighbours.empty(len(sources), k)
        parts = self.blocks_of(len(sources))
        results = in_threads(lambda part: self.propose_block(sources[part], k), parts)
        for part, best in zip(parts, track(results, "Ranking", len(parts)), strict=True):
            nearest.targets[part], nearest.scores[part] = best
        return nearest

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        """For each of `sources`, the indices in `targets` of at most k likely neighbors; or the `reverse`.

        Unlike `propose`, it may miss a few of the best to save time.
        """
        queries, others = (targets, sources) if reverse else (sources, targets)
        nearest = Neighbours.empty(len(queries), k)
        for part in spans(len(queries), max(1, BLOCK_SCORES // 8 // max(1, len(others)))):
            scores = self.block(others, queries[part]).T.copy() if reverse else self.block(queries[part], others)
            nearest.targets[part], nearest.scores[part] = Neighbours.of_block(scores, k)
        return nearest

    def shortlists_both_ways(self, sources: Indices, targets: Indices, k: int) -> tuple[Neighbours, Neighbours]:
        """`shortlist` and its reverse, which a dense signal finds from one product."""
        return self.shortlist(sources, targets, k), self.shortlist(sources, targets, k, reverse=True)

    def learn(self, pairs: Indices) -> bool:
        """Take these n × 2 pairs to be translations, in place of any earlier ones. Returns whether scores changed."""
        return False

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        """What else `auto` should weigh about these pairs, by name."""
        return {}

    def blocks_of(self, sources: int) -> list[slice]:
        """Batches of sources whose upper bounds fit in memory."""
        return spans(sources, max(1, min(BLOCK_SCORES // max(1, self.shape[1]), 256, -(-sources // thread_count()))))

    def propose_block(self, sources: Indices, k: int) -> Neighbours:
        """Score the k highest upper bounds, then every pair whose bound reaches the worst of those scores."""
        ceilings = self.ceilings(sources)
        likely = Neighbours.of_block(ceilings, k).targets
        thresholds = self.scores_of(sources, likely).min(axis=1)
        rows, targets = np.nonzero(ceilings >= np.nan_to_num(thresholds, nan=-np.inf)[:, None])
        return best_of(rows, targets, self.pairs(sources[rows], targets), len(sources), k)

    def scores_of(self, sources: Indices, targets: Indices) -> Floats:
        """The scores of each source's row of `targets`, where -1 stands for no target."""
        scores = np.full(targets.shape, np.nan, np.float32)
        rows, columns = np.nonzero(targets >= 0)
        scores[rows, columns] = self.pairs(sources[rows], targets[rows, columns])
        return scores


@dataclass(frozen=True)
class SignalSpec:
    """A signal with what the ranker needs to weigh it. `name` is its column in the lexicon."""

    name: str
    signal: Signal
    words: WordLists  # that its indices stand for, the most frequent first
    kind: str = "other"  # selects the network that weighs its features
    family: str = ""  # signals of one family rest on the same evidence, so they cannot test each other
    is_validated: bool = False  # by a test of its own, such as that its spaces aligned
    is_primary: bool = True  # it describes the word's meaning, where spelling and frequency only support
    has_evidence: tuple[Mask, Mask] | None = None  # for which of its words, if not for all
    first_imputed_source: int | None = None  # the index from which evidence is imputed from the sources' spelling
    max_sources_per_target: float = np.inf  # on average; for a signal whose near misses score as high as its answers
    secondary_weight: float = 1  # of signals that are not primary, in ordering candidates. The highest one applies


class LearnedSignal(Signal):
    """A signal that `learn` builds, as `inner`. It is inactive until then."""

    inner: Signal | None = None

    @property
    def is_inactive(self) -> bool:  # type: ignore[override]
        return self.inner is None

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        return self.inner.pairs(sources, targets) if self.inner else np.full(len(sources), np.nan, np.float32)

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        if self.inner is None:
            return Neighbours.empty(len(targets if reverse else sources), k)
        return self.inner.shortlist(sources, targets, k, reverse)

    def shortlists_both_ways(self, sources: Indices, targets: Indices, k: int) -> tuple[Neighbours, Neighbours]:
        search = self.inner.shortlists_both_ways if self.inner else super().shortlists_both_ways
        return search(sources, targets, k)


class ReindexedSignal(Signal):
    """A signal over some of the words, as a signal over all. Its own words have the indices `sources` and `targets`."""

    def __init__(self, inner: Signal, sources: Indices, targets: Indices, shape: tuple[int, int]) -> None:
        self.shape, self.inner, self._targets = shape, inner, targets
        self._source_rows, self._target_rows = np.full(shape[0], -1), np.full(shape[1], -1)
        self._source_rows[sources], self._target_rows[targets] = np.arange(len(sources)), np.arange(len(targets))

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        rows = self._source_rows[sources]
        return self.inner.scores_of(rows, np.where(rows >= 0, self._target_rows[targets], -1)[:, None])[:, 0]

    def ceilings(self, sources: Indices) -> Floats:
        rows = self._source_rows[sources]
        covered = np.flatnonzero(rows >= 0)
        bounds = np.full((len(sources), self.shape[1]), np.nan, np.float32)
        if len(covered) and len(self._targets) == self.shape[1]:
            bounds[covered] = self.inner.ceilings(rows[covered])
        elif len(covered) and len(self._targets):
            bounds[np.ix_(covered, self._targets)] = self.inner.ceilings(rows[covered])
        return bounds

    def propose(self, sources: Indices, k: int) -> Neighbours:
        rows = self._source_rows[sources]
        nearest = Neighbours.empty(len(sources), k)
        if (rows >= 0).any() and len(self._targets):
            targets, nearest.scores[rows >= 0] = self.inner.propose(rows[rows >= 0], k)
            nearest.targets[rows >= 0] = np.where(targets >= 0, self._targets[targets], -1)
        return nearest


class SharedSignal(Signal):
    """Holds a signal's upper bounds in memory, so that many fusions of it compute them once."""

    MAX_SCORE_COUNT = 1 << 25  # beyond it, each new block replaces the latest

    def __init__(self, inner: Signal) -> None:
        self.shape, self._inner = inner.shape, inner
        self._blocks: dict[bytes, Floats] = {}
        self._lock = threading.Lock()

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        return self._inner.pairs(sources, targets)

    def ceilings(self, sources: Indices) -> Floats:
        with self._lock:
            if (key := sources.tobytes()) not in self._blocks:
                if sum(block.size for block in self._blocks.values()) > self.MAX_SCORE_COUNT:
                    self._blocks.popitem()
                self._blocks[key] = self._inner.ceilings(sources)
            return self._blocks[key].copy()
