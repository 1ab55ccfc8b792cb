"""What a person's decisions say about the entries that nobody has checked.

The chance that an entry is right is modelled as `expit(x + curve(x))`, where x is the log odds of its confidence and
the curve is a shift, a tilt and a few local bumps. These have a normal prior around 0, and a normal (Laplace)
posterior. It does not matter at which confidences the person checked entries, but it does if they chose the ones that
looked wrong.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pictolex.core.arrays import Doubles, Indices

LARGEST_LOG_ODDS = 7  # confidences beyond 0.001 and 0.999 count as those
LEVELS = np.linspace(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS, 141)  # entries are counted at the nearest, for speed
# The prior's standard deviations, in log odds. They allow for data unlike any in the fit, and for a person who is
# stricter or more lenient than a gold list.
SHIFT, TILT, BUMP = 0.6, 0.2, 0.25
BUMP_CENTRES, BUMP_WIDTH = np.arange(-4.5, 5, 1.5), 1.0
BASIS = np.column_stack(
    [
        np.full(len(LEVELS), SHIFT),
        TILT * LEVELS,
        BUMP * np.exp(-(((LEVELS[:, None] - BUMP_CENTRES) / BUMP_WIDTH) ** 2) / 2),
    ]
)
MOST_NEWTON_STEPS = 100
DRAWS = 1000
LEAST_VARIANCE = 0.005  # so that even the surest entries are checked now and then


class Estimate(NamedTuple):
    """How many of some entries are likely right, with a 90% interval."""

    entries: int
    right: float
    low: int
    high: int


class Calibration:
    """Learned from the `confidences` that checked entries had before they were checked, and which were `right`.

    Give only what a person decided one by one, and no entry without a confidence.
    """

    def __init__(self, confidences: ArrayLike = (), right: ArrayLike = ()) -> None:
        levels = _levels(confidences)
        checked, hits = _counts(levels), np.bincount(levels, np.asarray(right, float), len(LEVELS))
        self._mean = np.zeros(BASIS.shape[1])
        for _ in range(MOST_NEWTON_STEPS):
            chances = self._chances(self._mean)
            information = BASIS.T * (checked * chances * (1 - chances)) @ BASIS
            self._covariance = np.linalg.inv(np.eye(len(self._mean)) + information)
            step = self._covariance @ (BASIS.T @ (hits - checked * chances) - self._mean)
            # Whole steps overshoot where decisions contradict very high or low confidences.
            self._mean += step / max(1, abs(BASIS @ step).max())
            if abs(step).max() < 1e-6:
                break

    def recalibrated(self, confidences: ArrayLike) -> Doubles:
        """The chance that each entry is right, in the light of the decisions. Their order stays."""
        given = np.asarray(confidences, float)
        factors = np.exp(self.compute_shifts(_log_odds(given)))
        return given * factors / (given * factors + 1 - given)

    def compute_shifts(self, log_odds: ArrayLike) -> Doubles:
        """Return what recalibration adds to `log_odds`. Where it would reverse their order, the lower value counts."""
        curve = np.minimum.accumulate((LEVELS + BASIS @ self._mean)[::-1])[::-1] - LEVELS
        return np.interp(np.asarray(log_odds, float), LEVELS, curve)

    def estimate(self, confidences: ArrayLike) -> Estimate:
        """For unchecked entries, such as those above a threshold. The interval covers the curve's doubt, and chance."""
        counts, rng = _counts(_levels(confidences)), np.random.default_rng(0)
        curves = rng.multivariate_normal(self._mean, self._covariance, DRAWS, method="cholesky")
        totals = rng.binomial(counts[counts > 0], self._chances(curves)[:, counts > 0]).sum(axis=1)
        low, high = np.quantile(totals, [0.05, 0.95], method="nearest")
        right = float(self.recalibrated(confidences).sum())
        return Estimate(int(counts.sum()), right, min(int(low), round(right)), max(int(high), round(right)))

    def sample(self, confidences: ArrayLike, size: int, rng: np.random.Generator) -> Indices:
        """The positions of `size` of these entries to check, so that the `estimate` for the rest narrows fastest.

        This is Neyman's allocation: an entry is drawn in proportion to the standard deviation of its being right, so
        doubtful ones are drawn more often. Draws are evenly spaced in order of confidence, so that all ranges count.
        """
        levels = _levels(confidences)
        if not 0 < size < len(levels):
            return rng.permutation(len(levels))[: max(0, size)]
        order = rng.permutation(len(levels))
        order = order[np.argsort(levels[order].astype(np.uint8), kind="stable")]
        chances = self._chances(self._mean)[levels[order]]
        deviations = np.sqrt(chances * (1 - chances) + LEAST_VARIANCE)
        # No entry can be drawn twice, so what it would get beyond one draw goes to the others.
        drawn, full = size * deviations / deviations.sum(), np.zeros(len(order), bool)
        while drawn.max() > 1:
            full |= drawn > 1
            drawn = np.where(full, 1, (size - full.sum()) * deviations / deviations[~full].sum())
        places = np.searchsorted(drawn.cumsum()[:-1], rng.random() + np.arange(size))
        return rng.permutation(order[places])

    @staticmethod
    def _chances(curves: Doubles) -> Doubles:
        return 1 / (1 + np.exp(-(LEVELS + curves @ BASIS.T).clip(-30, 30)))


def _log_odds(confidences: ArrayLike) -> Doubles:
    given = np.asarray(confidences, float).clip(1e-9, 1 - 1e-9)
    return np.log(given / (1 - given)).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)


def _levels(confidences: ArrayLike) -> Indices:
    return np.rint((_log_odds(confidences) - LEVELS[0]) / (LEVELS[1] - LEVELS[0])).astype(np.int64)


def _counts(levels: Indices) -> Indices:
    return np.bincount(levels, minlength=len(LEVELS))
