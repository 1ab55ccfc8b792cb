"""How well two spaces are aligned, judged without gold answers."""

import math
from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import Floats, Indices
from pictolex.embeddings.linear import Map
from pictolex.embeddings.matching import Matches
from pictolex.search.nearest import likely_nearest

JUDGED_WORDS = 4000
RIVALS = 20_000
MIN_HELD_OUT, MIN_JUDGED = 10, 100
# On real vectors, alignments that work have a strength of 0.14 to 0.30, and those that fail 0.03 to 0.075.
MIN_STRENGTH, CONVINCING_STRENGTH = 0.1, 0.14
# The best of several failed starts is reported, and on a few hundred words that one can reach MIN_STRENGTH by chance.
CHANCE_STANDARD_ERRORS = 3
CONVINCING_ACCURACY = 0.5  # on held-out pairs
# Pairs from pictures are of rare words and partly wrong, so even a sound map finds fewer of them.
CONVINCING_PICTURE_ACCURACY = 0.25


class Agreement(NamedTuple):
    """Among the most frequent words: the share in mutual pairs, and the share of those pairs with a like neighbour."""

    mutual: float
    like_neighbours: float

    @property
    def strength(self) -> float:
        return self.mutual * self.like_neighbours


class Report(NamedTuple):
    """`held_out` is the accuracy on pairs of the `start` that were kept out of the fit, if there were enough."""

    mapping: str
    start: str
    held_out: float | None
    agreement: Agreement
    words: int

    @property
    def min_strength(self) -> float:
        """MIN_STRENGTH with a margin for its sampling error. Strength is a fraction of the judged words."""
        variance = MIN_STRENGTH * (1 - MIN_STRENGTH) / min(self.words, JUDGED_WORDS)
        return MIN_STRENGTH + CHANCE_STANDARD_ERRORS * math.sqrt(variance)

    @property
    def convincing(self) -> bool:
        """Whether there is no need to try another start."""
        accuracy = self.held_out or 0
        is_vouched_for = self.start == "pictures" and accuracy >= CONVINCING_PICTURE_ACCURACY
        needed = MIN_STRENGTH if is_vouched_for else max(CONVINCING_STRENGTH, self.min_strength)
        return accuracy >= CONVINCING_ACCURACY or (self.words >= MIN_JUDGED and self.agreement.strength >= needed)

    @property
    def aligned(self) -> bool:
        """False if the spaces are known not to be aligned."""
        if self.held_out is not None and self.start == "seed":
            return self.held_out > max(0.05, 8 / self.words) or self.convincing
        return self.words < MIN_JUDGED or self.agreement.strength >= self.min_strength or self.convincing

    def __str__(self) -> str:
        figures = [] if self.held_out is None else [f"{self.held_out:.0%} of held-out {self.start} pairs found"]
        figures.append(
            f"{self.agreement.mutual:.0%} of the first {min(self.words, JUDGED_WORDS):,} words are mutual neighbours, "
            f"and {self.agreement.like_neighbours:.0%} of those have like neighbours in both languages"
        )
        how = f"{self.mapping}, started from the {self.start}" if self.mapping == "self-learning" else self.mapping
        if self.words < MIN_JUDGED and self.held_out is None:
            return f"The vectors were mapped ({how}), but are too few to tell whether they aligned."
        if self.aligned:
            return f"The vectors aligned ({how}): {'; '.join(figures)}."
        return (
            f"The vectors did NOT align ({how}): {'; '.join(figures)}. Do not trust translations from them. Check the "
            "languages and their order, give a larger `seed`, add `images`, or try `mapping=self-learning`."
        )


def agreement(source: Floats, target: Floats, mapping: Map) -> Agreement:
    """Half of all words are mutual neighbours even in random spaces, so that alone proves nothing.

    But if a pair is right, then its source's nearest paired word should translate one of its target's nearest. That is
    checked in the unmapped spaces, where no amount of fitting can bring it about.
    """
    source, target = source[:JUDGED_WORDS], target[:JUDGED_WORDS]
    pairs = Matches.between(*mapping.apply(source, target)).mutual()
    if len(pairs) < 3:
        return Agreement(len(pairs) / min(len(source), len(target)), 0)
    x, z = source[pairs[:, 0]], target[pairs[:, 1]]
    nearest = likely_nearest(x, x, 2).targets[:, 1:]
    near = likely_nearest(z, z, 1 + min(5, max(1, len(pairs) // 100))).targets[:, 1:]
    return Agreement(len(pairs) / min(len(source), len(target)), float((near == nearest).any(axis=1).mean()))


def held_out_accuracy(source: Floats, target: Floats, mapping: Map, pairs: Indices) -> float:
    """The share of the pairs' sources whose nearest target is right, among the commonest and the pairs' own."""
    sources, rivals = np.unique(pairs[:, 0]), np.union1d(np.arange(min(RIVALS, len(target))), pairs[:, 1])
    queries, targets = mapping.apply(source[sources], target[rivals], in_place=True)
    answers = zip(sources.tolist(), rivals[likely_nearest(queries, targets, 1).targets[:, 0]].tolist(), strict=True)
    return len(set(answers) & set(map(tuple, pairs.tolist()))) / len(sources)
