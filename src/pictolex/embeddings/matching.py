"""Each word's best partner on the other side, from one search for both directions."""

from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import Floats, Indices
from pictolex.search.csls import NEIGHBOURHOOD, neighbourhood_means
from pictolex.search.index import Neighbours
from pictolex.search.nearest import likely_nearest_both_ways


class Matches(NamedTuple):
    """Each source's best target and each target's best source, with their CSLS scores."""

    forward: Indices
    forward_scores: Floats
    backward: Indices
    backward_scores: Floats

    @classmethod
    def of_neighbours(
        cls,
        forward: Neighbours,
        backward: Neighbours,
        forward_costs: Floats | float = 0,
        backward_costs: Floats | float = 0,
    ) -> Matches:
        """CSLS picks among each word's nearest words only, which halves the cost and rarely changes the pick."""
        source_means, target_means = neighbourhood_means(forward.scores), neighbourhood_means(backward.scores)
        return cls(
            *_best(forward, forward_costs, source_means, target_means),
            *_best(backward, backward_costs, target_means, source_means),
        )

    @classmethod
    def between(cls, source: Floats, target: Floats) -> Matches:
        return cls.of_neighbours(*likely_nearest_both_ways(source, target, NEIGHBOURHOOD))

    def mutual(self) -> Indices:
        """The pairs whose words choose each other, best first."""
        sources = np.flatnonzero(self.backward[self.forward] == np.arange(len(self.forward)))
        sources = sources[np.argsort(-self.forward_scores[sources], kind="stable")]
        return np.column_stack([sources, self.forward[sources]])

    def best_each_way(self, most: int | None = None) -> Indices:
        """The `most` best forward pairs, then the `most` best backward ones. Mutual pairs come twice."""
        sources, targets = (np.argsort(-s, kind="stable")[:most] for s in (self.forward_scores, self.backward_scores))
        return np.column_stack([np.r_[sources, self.backward[targets]], np.r_[self.forward[sources], targets]])


def _best(nearest: Neighbours, costs: Floats | float, own_means: Floats, other_means: Floats) -> tuple[Indices, Floats]:
    scores = 2 * nearest.scores - other_means[nearest.targets] - costs
    rows, places = np.arange(len(scores)), scores.argmax(axis=1)
    return nearest.targets[rows, places], scores[rows, places] - own_means
