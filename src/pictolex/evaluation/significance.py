"""Statistics: whether a difference is more than chance, how sure a share is, and rank correlation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import Mask


class Comparison(NamedTuple):
    only_this: int
    only_other: int
    p: float

    def __str__(self) -> str:
        return (
            f"McNemar's exact test on first answers: {self.only_this:,} words right only here, "
            f"{self.only_other:,} only in the other; p = {self.p:.3g}"
        )


def mcnemar(this: Mask, other: Mask) -> Comparison:
    """The exact test: with b and c the words that only one gets right, p = 2 · P(Binomial(b + c, ½) ≤ min(b, c))."""
    from scipy.special import bdtr

    only_this, only_other = int((this & ~other).sum()), int((other & ~this).sum())
    tail = bdtr(min(only_this, only_other), only_this + only_other, 0.5)
    return Comparison(only_this, only_other, min(1.0, 2 * float(tail)))


def wilson_interval(right: int, words: int) -> tuple[float, float]:
    """The 95% interval of a share: (right + z²/2 ± z·√(right·wrong/words + z²/4)) / (words + z²)."""
    z = 1.959964
    middle, spread = right + z * z / 2, z * (right * (words - right) / words + z * z / 4) ** 0.5
    return max(0, (middle - spread) / (words + z * z)), min(1, (middle + spread) / (words + z * z))


def spearman(first: NDArray[Any], second: NDArray[Any]) -> float | None:
    """The correlation of ranks, with ties sharing their mean rank. None if either side is constant."""
    from scipy.stats import spearmanr

    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else None
