"""AvgMax for many words with many pictures: pooled features propose, and AvgMax scores only their proposals."""

import numpy as np
from scipy import sparse

from pictolex.compute.threads import for_each
from pictolex.core.arrays import Floats, Indices, centred_unit_rows, spans, unit_rows
from pictolex.core.pictures import PictureSets
from pictolex.core.progress import track
from pictolex.search.groups import Groups
from pictolex.search.index import Index, Neighbours
from pictolex.search.kernels import keep_best
from pictolex.search.tiles import TILE_COLUMNS
from pictolex.signals.counts import ScoreTable
from pictolex.signals.pictures import BestMatches, mean_directions, traits_of

SHORTLIST = 64
REVERSE_SHORTLIST = 20  # so that every target knows its nearest sources
BEST_PICTURE_SHORTLIST = 12
PICTURES_AT_ONCE = 50_000
LEAST_TARGET_WEIGHT = 0.3  # a maximum cannot be weighted, so a target's pictures either take part or do not


class ShortlistedAvgMax(ScoreTable):
    """Scores any pair exactly, but shortlists only from a table of each word's likeliest partners.

    `table` is that of an earlier signal over the same pictures.
    """

    def __init__(self, source: PictureSets, target: PictureSets, table: sparse.csr_array | None = None) -> None:
        if target.weights is not None:
            target = target.keeping(target.weights >= LEAST_TARGET_WEIGHT)
        self._exact = BestMatches(source, np.arange(len(source.words)), target, np.arange(len(target.words)))
        means = mean_directions(source), mean_directions(target)
        self._traits = traits_of(source, means[0]), traits_of(target, means[1])
        self.table = self._likeliest_pairs(means, target) if table is None else table
        super().__init__(self.table)

    def _likeliest_pairs(self, means: tuple[Floats, Floats], target: PictureSets) -> sparse.csr_array:
        x, z = map(centred_unit_rows, means)
        forward, backward = Index(z).top(x, SHORTLIST), Index(x).top(z, REVERSE_SHORTLIST)
        listed = _marked(forward, len(z)) + _marked(backward, len(x)).T
        listed += _marked(_by_best_picture(unit_rows(means[0]), target), len(z))
        rows, columns = (side.astype(np.int64) for side in listed.nonzero())
        return sparse.csr_array((self._exact.pairs(rows, columns), (rows, columns)), listed.shape)

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        scores = super().pairs(sources, targets)
        unlisted = np.isnan(scores)
        scores[unlisted] = self._exact.pairs(sources[unlisted], targets[unlisted])
        return scores

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        """What needs no rivals, so that even one word a side can be judged."""
        source, target = self._traits
        return {
            "score": scores,
            **{f"source {name}": values[sources] for name, values in source.items()},
            **{f"target {name}": values[targets] for name, values in target.items()},
        }

    def ceilings(self, sources: Indices) -> Floats:
        return self._exact.ceilings(sources)

    def propose(self, sources: Indices, k: int) -> Neighbours:
        return self._exact.propose(sources, k)


def _by_best_picture(means: Floats, target: PictureSets) -> Neighbours:
    """A word can win by one of its pictures, which its mean hides. So each source's mean also seeks single pictures."""
    found = Neighbours.empty(len(means), BEST_PICTURE_SHORTLIST)
    parts = spans(len(target.words), max(1, PICTURES_AT_ONCE // int(target.counts.mean() + 4)))
    for part in track(parts, "Shortlisting", len(parts)):
        offsets, members = target.groups(np.arange(part.start, part.stop))
        used, members = np.unique(members, return_inverse=True)
        groups = Groups(unit_rows(target.features[used]), offsets, members)

        def offer(rows: slice, groups: Groups = groups, first: int = part.start) -> None:
            words, scores = Neighbours.of_block(groups.ceilings(means[rows]).T.copy(), BEST_PICTURE_SHORTLIST)
            group_ids = np.repeat(np.arange(rows.start, rows.stop), BEST_PICTURE_SHORTLIST)
            keep_best(group_ids, first + words.ravel(), scores.ravel(), *found)

        for_each(offer, spans(len(means), TILE_COLUMNS))
    return found


def _marked(found: Neighbours, width: int) -> sparse.csr_array:
    rows, places = np.nonzero(found.targets >= 0)
    return sparse.csr_array(
        (np.ones(len(rows), np.int8), (rows, found.targets[rows, places])), (len(found.targets), width)
    )
