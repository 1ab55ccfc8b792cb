"""Two words' images, compared by the concepts that they are recognized as."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, spans, unit_rows
from pictolex.core.pictures import PictureSets
from pictolex.search.index import Neighbours
from pictolex.signals.base import BLOCK_SCORES
from pictolex.signals.pictures import mean_directions
from pictolex.signals.recognition import Concepts
from pictolex.signals.shortlist import ShortlistedAvgMax

POSTERIOR_CONCEPT_COUNT = 64  # of each word; the others hold little of its probability
BATCH_PAIR_COUNT = 50_000


def compute_root_posteriors(sets: PictureSets, concepts: Concepts) -> sparse.csr_array:
    """Return, for each word of `sets`, the square roots of the probabilities of its likeliest concepts."""
    images = unit_rows(mean_directions(sets))
    queries, count = concepts.build_queries(images, images), min(POSTERIOR_CONCEPT_COUNT, len(concepts.priors))
    concept_ids, log_odds = Neighbours.empty(len(images), count)
    for batch in spans(len(images), max(1, BLOCK_SCORES // len(concepts.priors))):
        concept_ids[batch], log_odds[batch] = Neighbours.of_block(concepts.compute_log_odds(queries[batch]), count)
    roots, offsets = unit_rows(np.exp((log_odds - log_odds[:, :1]) / 2)), np.arange(len(images) + 1) * count
    shape = len(images), len(concepts.priors)
    return sparse.csr_array((roots.ravel(), concept_ids.ravel(), offsets), shape).sorted_indices()


class AvgMaxWithConcepts(ShortlistedAvgMax):
    """Adds the Bhattacharyya coefficient of the two words' posteriors over the concepts, as a feature.

    The cosine of a right pair depends on the styles of its images. This coefficient hardly does: its median is 0.9 for
    right pairs of photos and of emoji alike, and about 0.35 for a word's best wrong pair.
    """

    def __init__(
        self,
        source: PictureSets,
        target: PictureSets,
        table: sparse.csr_array | None,
        root_posteriors: Sequence[sparse.csr_array],
    ) -> None:
        super().__init__(source, target, table)
        self._root_posteriors = root_posteriors

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        (source, target), overlaps = self._root_posteriors, np.empty(len(sources), np.float32)
        for batch in spans(len(sources), BATCH_PAIR_COUNT):
            overlaps[batch] = source[sources[batch]].multiply(target[targets[batch]]).sum(axis=1)
        return super().features(sources, targets, scores) | {"concept overlap": overlaps}
