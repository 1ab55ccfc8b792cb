"""Signals held in sparse matrices."""

from functools import cached_property

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, spans
from pictolex.search.index import Neighbours, best_of
from pictolex.signals.base import Signal


class ScoreTable(Signal):
    """Scores that were counted beforehand. A pair that is not in the table is no evidence."""

    floor = 0.0

    def __init__(self, table: sparse.csr_array) -> None:
        self.shape, self._table = table.shape, table.sorted_indices()

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        return _without_zeros(self._table[sources, targets] if len(sources) else np.empty(0, np.float32))

    def ceilings(self, sources: Indices) -> Floats:
        return _without_zeros(self._table[sources].toarray())

    def propose(self, sources: Indices, k: int) -> Neighbours:
        return _best_in_rows(self._table[sources], k)

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        return _best_in_rows(self._by_target[targets][:, sources] if reverse else self._table[sources][:, targets], k)

    @cached_property
    def _by_target(self) -> sparse.csr_array:
        return self._table.T.tocsr()


class CountedTable(ScoreTable):
    """Scores from text, with how often each word occurs there. The more often, the more its score can be trusted."""

    def __init__(self, table: sparse.csr_array, source_counts: Indices, target_counts: Indices) -> None:
        super().__init__(table)
        self._counts = source_counts, target_counts

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        return {
            "log score": np.log(np.float32(0.01) + np.nan_to_num(scores)),  # scores below 0.01 are all as good as none
            "log source count": np.log(self._counts[0][sources], dtype=np.float32),
            "log target count": np.log(self._counts[1][targets], dtype=np.float32),
        }


class LinkTable(CountedTable):
    """Scores from word alignment, with the expected counts of `links` that they come from."""

    def __init__(
        self, table: sparse.csr_array, links: sparse.csr_array, source_counts: Indices, target_counts: Indices
    ) -> None:
        super().__init__(table, source_counts, target_counts)
        self._links = ScoreTable(links)

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        """The shares are of all a word's occurrences, so they are low for one that is seldom translated at all."""
        links = np.nan_to_num(self._links.pairs(sources, targets))
        return super().features(sources, targets, scores) | {
            "forward": (links / self._counts[0][sources]).astype(np.float32),
            "backward": (links / self._counts[1][targets]).astype(np.float32),
            "log links": np.log1p(links),
        }


class SparseCosine(Signal):
    """The cosine of sparse rows without negative entries. Words that share no dimension give no evidence."""

    def __init__(self, sources: sparse.csr_array, targets: sparse.csr_array) -> None:
        self.shape = sources.shape[0], targets.shape[0]
        self._sources, self._targets = sparse_unit_rows(sources), sparse_unit_rows(targets)
        self._by_dimension = self._targets.T.tocsr()

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        out = np.empty(len(sources), np.float32)
        for part in spans(len(out), 10_000):
            out[part] = self._sources[sources[part]].multiply(self._targets[targets[part]]).sum(axis=1)
        return _without_zeros(out)

    def ceilings(self, sources: Indices) -> Floats:
        # The margin covers a different order of summation.
        return _without_zeros((self._sources[sources] @ self._by_dimension).toarray()) + np.float32(1e-4)


def _best_in_rows(table: sparse.csr_array, k: int) -> Neighbours:
    cells = table.tocoo()
    return best_of(
        cells.row.astype(np.int64), cells.col.astype(np.int64), _without_zeros(cells.data), table.shape[0], k
    )


def sparse_unit_rows(rows: sparse.csr_array) -> sparse.csr_array:
    rows = rows.astype(np.float32).sorted_indices()
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)).clip(1e-30), np.diff(rows.indptr))
    return rows


def _without_zeros(scores: Floats) -> Floats:
    return np.where(scores == 0, np.float32(np.nan), scores)
