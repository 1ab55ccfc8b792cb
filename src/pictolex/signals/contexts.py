"""Words that stand beside each other's translations. The texts need not be related."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import linalg, sparse

from pictolex.core.arrays import Floats, Indices, unit_rows
from pictolex.signals.base import LearnedSignal
from pictolex.signals.cosine import Cosine
from pictolex.signals.counts import sparse_unit_rows

CONTEXT_WORDS = 3000  # rarer words are seen too seldom to describe their neighbours
MAX_PAIRS, MIN_PAIRS = 1000, 20
AXIS_COUNT = 128


Space = Callable[[Indices], Sequence[Floats]]  # both sides' unit rows, given the pairs that are its dimensions


class Contexts(LearnedSignal):
    def __init__(self, shape: tuple[int, int], space: Space) -> None:
        self.shape, self._space = shape, space

    def learn(self, pairs: Indices) -> bool:
        """Each of the commonest known pairs becomes one dimension of a space that both languages share."""
        ranks = pairs.max(axis=1, initial=0)
        common = pairs[np.lexsort((*pairs.T, ranks))][: min(MAX_PAIRS, (ranks < CONTEXT_WORDS).sum())]
        if len(common) < MIN_PAIRS:
            return False
        self.inner = Cosine(*self._space(common))
        return True

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        """Rare words have noisy contexts. The 10 keeps the very first ranks from standing far apart."""
        return {
            "log source rank": np.log(10 + sources, dtype=np.float32),
            "log target rank": np.log(10 + targets, dtype=np.float32),
        }


def build_shared_space(weights: Sequence[sparse.csc_array], pairs: Indices) -> list[Floats]:
    """Takes each side's weights of words (rows) against its first CONTEXT_WORDS words (columns)."""
    x, z = (sparse_unit_rows(weights[side][:, pairs[:, side]].tocsr()) for side in (0, 1))
    means = x.mean(axis=0), z.mean(axis=0)
    # Only the directions in which the pairs' own contexts agree are kept.
    paired = [unit_rows(rows[pairs[:, side]].toarray() - means[side]) for side, rows in enumerate((x, z))]
    agreement = (paired[0].T @ paired[1]).astype(np.float32)  # SciPy, unlike NumPy, then works in single precision
    largest = max(0, len(pairs) - AXIS_COUNT), len(pairs) - 1
    axes = np.ascontiguousarray(linalg.eigh(agreement + agreement.T, subset_by_index=largest)[1])
    # Centred after the product, so that the rows stay sparse for it.
    return [unit_rows(rows @ axes - mean @ axes) for rows, mean in zip((x, z), means, strict=True)]
