"""Early and late fusion, as in Vulić et al. (2016)."""

from collections.abc import Sequence

import numpy as np

from pictolex.core.arrays import Floats, Indices
from pictolex.signals.base import Signal

Weight = float | Floats  # one for all, or one for each source word


class WeightedSum(Signal):
    """A sum of signals with weights of 0 or more. A missing term adds 0; with all missing there is no evidence."""

    def __init__(self, terms: Sequence[tuple[Weight, Signal]]) -> None:
        self.shape = terms[0][1].shape
        self._terms = [
            (np.broadcast_to(np.asarray(weight, np.float32), self.shape[:1]), term) for weight, term in terms
        ]
        if any((weights < 0).any() or signal.shape != self.shape for weights, signal in self._terms):
            raise ValueError("Signals must be over the same words, and weights cannot be negative.")

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        return _sum([(weights[sources], signal.pairs(sources, targets)) for weights, signal in self._terms])

    def ceilings(self, sources: Indices) -> Floats:
        return _sum([(weights[sources, None], signal.ceilings(sources)) for weights, signal in self._terms])


def _sum(terms: list[tuple[Floats, Floats]]) -> Floats:
    total, is_inactive = np.zeros_like(terms[0][1]), np.ones(terms[0][1].shape, bool)
    for weights, scores in terms:
        missing = np.isnan(scores)
        scores[missing] = 0
        total += weights * scores
        is_inactive &= missing
    total[is_inactive] = np.nan
    return total


def late_fusion(text: Signal, pictures: Signal, alpha: Weight) -> Signal:
    """α · text + (1 - α) · pictures."""
    return WeightedSum([(alpha, text), (1 - alpha, pictures)])


def early_fusion(text: Signal, pictures: Signal, alpha: Weight) -> Signal:
    """The cosine of α · text ‖ (1 - α) · pictures, given the cosines of the centred unit parts (footnote 3).

    Where α differs by word, a target takes the α of the source word that it is compared with.
    """
    return late_fusion(text, pictures, alpha**2 / (alpha**2 + (1 - alpha) ** 2))


def dispersion_filter(dispersions: Floats, rows: Indices) -> Floats:
    """Kiela et al. (2014): both modalities (α = ½) for words of at most median dispersion, text alone for the rest."""
    defined = dispersions[~np.isnan(dispersions)]
    abstract = dispersions > (np.median(defined) if len(defined) else np.inf)
    return np.where((rows < 0) | abstract[rows], 1, 0.5).astype(np.float32)


def dispersion_weights(dispersions: Floats, rows: Indices) -> Floats:
    """α(id) = id(w), at most 1. A word with one picture takes the others' median; one with none (row -1) takes 1."""
    defined = dispersions[~np.isnan(dispersions)]
    filled = np.nan_to_num(dispersions, nan=float(np.median(defined)) if len(defined) else 0.5)
    return np.where(rows >= 0, filled.clip(0, 1)[rows], 1).astype(np.float32)
