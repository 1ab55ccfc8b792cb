"""Candidates compete: within a word's list, with "none of these", and with other words that have the same target.

A pair's odds are against "none of these", for a word that is as likely to have an answer as not. The fraction of words
that have one, and whether the two lists match one to one, are estimated here from the whole list.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import Doubles, Floats, Indices, Mask

MAX_LOG_ODDS = 30
ITERATION_COUNT = 20
MIN_CONFIDENT_PROBABILITY = 0.6  # over a half, so that a word has at most one confident answer
PRIOR_WORD_COUNT = 2  # a uniform prior on the fraction of words that have an answer
MIN_ODDS_FRACTION = 1e-4  # of its word's total. A weaker candidate changes no message, so the iterations skip it
# Wrong answers share a few targets even in lists that match one to one, so the sharing rate is cubed.
SHARING_POWER = 3


class MatchingStatistics(NamedTuple):
    """What a list of words shows as a whole."""

    word_count: int
    coverage: float  # the fraction of its words that have an answer among the candidates
    sharing_rate: float
    target_demand: Doubles  # for each target, the sum of the messages that the words send it


def compute_softmax(group_ids: Indices, log_odds: Floats | Doubles) -> Doubles:
    """Return the softmax within each group of candidates, where "none of these" has log odds 0."""
    return _normalize_odds(group_ids, _compute_odds(group_ids, log_odds))


def compute_log_totals(group_ids: Indices, log_odds: Floats) -> Floats:
    """Return, for each candidate, the log of the sum of the odds in its group."""
    maxima = _compute_group_maxima(group_ids, log_odds)
    return (maxima + np.log(np.bincount(group_ids, np.exp(log_odds - maxima))[group_ids])).astype(np.float32)


def estimate_sharing_rate(targets: Indices, probabilities: Doubles, target_count: int) -> float:
    """Return how often confident answers share a target, relative to random choice.

    It is near 0 for lists that match one to one, and 1 for open ones. The 1 and the 2 make it a half where there are
    too few answers to tell.
    """
    counts = np.bincount(targets[probabilities > MIN_CONFIDENT_PROBABILITY])
    expected_collisions = counts.sum() * (counts.sum() - 1) / 2 / max(1, target_count)
    return min(1, float(((counts * (counts - 1) / 2).sum() + 1) / (expected_collisions + 2)))


def compute_matching_features(
    pairs: Indices,
    log_odds: Floats,
    target_count: int,
    is_certain: Mask,
    is_untranslatable: Mask,
    statistics: MatchingStatistics | None = None,
    max_answer_count: float = np.inf,
) -> tuple[dict[str, Floats], MatchingStatistics]:
    """Return each pair's features and the list's statistics. With `statistics`, the words join that earlier list.

    A certain pair takes its target from other words. Within its own word it counts only as much as the best candidate,
    since a word may have several senses. The pairs of untranslatable words send no messages.
    """
    group_ids, targets = pairs.T.copy()
    if is_certain.any():
        log_odds = np.where(is_certain, _compute_group_maxima(group_ids, log_odds), log_odds)
    odds = _compute_odds(group_ids, log_odds)
    totals, messages = np.bincount(group_ids, odds)[group_ids], np.zeros(len(odds))
    if statistics is None:
        active = np.flatnonzero(odds >= MIN_ODDS_FRACTION * totals)
        decided_odds = np.where(is_certain[active], np.exp(MAX_LOG_ODDS), odds[active] * ~is_untranslatable[active])
        statistics, messages[active] = _propagate(
            group_ids[active], targets[active], decided_odds, target_count, max_answer_count
        )
    demand = np.append(statistics.target_demand, 0)[targets.clip(max=len(statistics.target_demand))]
    competing_demand = (demand - messages).clip(0)
    prior_odds = statistics.coverage / (1 - statistics.coverage)
    availability = _compute_availability(competing_demand, statistics.sharing_rate)
    balanced = np.log(_compute_odds_against_rest(group_ids, prior_odds * odds * availability))
    features = {
        "balanced log odds": balanced,
        "gain from balancing": balanced - np.log(_compute_odds_against_rest(group_ids, odds)),
        "log odds": np.log(odds),
        "log rival bids": np.log1p(competing_demand),
        "log total odds": np.log(totals),
        "sharing": np.full(len(odds), statistics.sharing_rate),
        "log coverage": np.full(len(odds), np.log(prior_odds)),
        "error of coverage": np.full(len(odds), max(1, statistics.word_count) ** -0.5),
    }
    return {name: values.astype(np.float32) for name, values in features.items()}, statistics


def _propagate(
    group_ids: Indices, targets: Indices, odds: Doubles, target_count: int, max_answer_count: float
) -> tuple[MatchingStatistics, Doubles]:
    """Return the statistics, and each pair's message to its target.

    Each iteration is a step of belief propagation for a matching, and a step of EM for the coverage.
    """
    word_count = int(np.count_nonzero(np.bincount(group_ids)))
    sharing_rate = estimate_sharing_rate(targets, _normalize_odds(group_ids, odds), target_count)
    coverage, availability = 0.5, np.ones(len(odds))
    for _ in range(ITERATION_COUNT):
        weighted_odds = coverage / (1 - coverage) * odds * availability
        messages = _compute_odds_against_rest(group_ids, weighted_odds) / availability
        demand = np.bincount(targets, messages).astype(np.float64)
        # Damped by a half on a log scale, since whole steps oscillate.
        availability = np.sqrt(availability * _compute_availability((demand[targets] - messages).clip(0), sharing_rate))
        totals = np.bincount(group_ids, weighted_odds)
        answer_count = min((totals / (1 + totals)).sum(), max_answer_count)
        coverage = float((answer_count + PRIOR_WORD_COUNT / 2) / (word_count + PRIOR_WORD_COUNT))
    return MatchingStatistics(word_count, coverage, sharing_rate, demand), messages


def _compute_availability(competing_demand: Doubles, sharing_rate: float) -> Doubles:
    """Return the probability that no other word takes the target, or that one does and it can be shared."""
    return (1 + sharing_rate**SHARING_POWER * competing_demand) / (1 + competing_demand)


def _compute_odds(group_ids: Indices, log_odds: Floats | Doubles) -> Doubles:
    """Return odds that cannot overflow. A group is scaled down as a whole, which preserves its order."""
    excess = (_compute_group_maxima(group_ids, log_odds) - MAX_LOG_ODDS).clip(0)
    return np.exp((log_odds - excess).clip(-300), dtype=np.float64)


def _compute_group_maxima(group_ids: Indices, values: NDArray[Any]) -> NDArray[Any]:
    maxima = np.full(group_ids.max(initial=0) + 1, -np.inf, values.dtype)
    np.maximum.at(maxima, group_ids, values)
    return maxima[group_ids]


def _normalize_odds(group_ids: Indices, odds: Doubles) -> Doubles:
    return odds / (1 + np.bincount(group_ids, odds))[group_ids]


def _compute_odds_against_rest(group_ids: Indices, odds: Doubles) -> Doubles:
    """Return each candidate's odds against its word's other candidates and "none of these"."""
    return odds / (1 + (np.bincount(group_ids, odds)[group_ids] - odds).clip(0))
