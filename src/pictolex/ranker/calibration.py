"""The features of the confidence network: the signals' log odds, summed and matched."""

from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import Floats, Indices, Mask
from pictolex.ranker.features import COMMON_WORD_COUNT
from pictolex.ranker.matching import MatchingStatistics, compute_log_totals, compute_matching_features


class CandidateTable(NamedTuple):
    """Sorted pairs. `log_odds` and `scores` have a column for each signal, where NaN means no evidence."""

    pairs: Indices
    log_odds: Floats
    scores: Floats
    target_count: int  # from which the pairs were chosen
    max_answer_count: float = np.inf  # bounds the estimate of how many sources have an answer


class SignalWeights(NamedTuple):
    """For each signal, the fraction of words about which it is informative, and the weight of its log odds."""

    reliabilities: Floats
    weights: Floats


class ListStatistics(NamedTuple):
    """Everything that one word's confidence takes from the other words of its list."""

    missing_value_penalties: Floats
    matching: MatchingStatistics


def compute_log_prior(target_count: int) -> float:
    """Before any evidence, a word's answer is equally likely to be any of the targets."""
    return -float(np.log(max(1, target_count)))


def temper_log_odds(log_odds: Floats, reliabilities: Floats) -> Floats:
    """Mix each signal's odds with even odds, by the probability that it is uninformative. NaN counts as 0."""
    result, is_unreliable = np.where(np.isnan(log_odds), 0, log_odds), reliabilities < 1
    with np.errstate(divide="ignore"):
        informative, uninformative = np.log(reliabilities[is_unreliable]), np.log1p(-reliabilities[is_unreliable])
    result[:, is_unreliable] = np.logaddexp(result[:, is_unreliable] + informative, uninformative)
    return result


def compute_confidence_features(
    table: CandidateTable,
    is_observed: Mask,
    signal_weights: SignalWeights,
    is_certain: Mask | bool = False,
    is_untranslatable: Mask | bool = False,
    statistics: ListStatistics | None = None,
) -> tuple[dict[str, Floats], ListStatistics]:
    """Return each pair's features and the list's statistics. With `statistics`, the words join that earlier list.

    `is_observed` says, for each pair and signal, whether the signal has evidence on the source beyond its spelling.
    """
    reliabilities, weights = signal_weights
    penalties, matching = statistics or (None, None)
    group_ids, is_missing = table.pairs[:, 0].copy(), np.isnan(table.log_odds)
    terms = temper_log_odds(table.log_odds, reliabilities)
    total, penalties = sum_log_odds(group_ids, terms * weights, is_missing, penalties)
    if (weights != 1).any():
        # The weights were fitted to order a word's candidates, and say nothing of whether it has an answer.
        total += compute_log_totals(group_ids, terms.sum(axis=1)) - compute_log_totals(group_ids, terms @ weights)
    total += compute_log_prior(table.target_count)
    decisions = np.broadcast_to(is_certain, total.shape), np.broadcast_to(is_untranslatable, total.shape)
    features, matching = compute_matching_features(
        table.pairs, total, table.target_count, *decisions, matching, table.max_answer_count
    )
    has_evidence = is_observed & ~is_missing
    features |= {
        "log odds before competing": total,
        "log choices": np.full(len(total), np.log(np.clip(table.target_count, 1, COMMON_WORD_COUNT)), np.float32),
        "reliability beyond letters": (has_evidence * reliabilities).max(axis=1, initial=0),
        "log odds beyond letters": (has_evidence * terms).sum(axis=1),
    }
    return features, ListStatistics(penalties, matching)


def sum_log_odds(
    group_ids: Indices, terms: Floats, is_missing: Mask, penalties: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return the sum of the signals' terms less each signal's penalty for a missing value, and those penalties.

    A signal that scores right pairs too low favours the candidates that it cannot score. So unless `penalties` are
    given, they are set to let those candidates come first about as often as they do by the other signals.
    """
    total = terms.sum(axis=1)
    fitted = np.zeros(terms.shape[1], np.float32) if penalties is None else penalties
    for signal in np.flatnonzero(is_missing.any(axis=0)):
        is_penalized = is_missing[:, signal] & (np.bincount(group_ids, ~is_missing[:, signal]) > 0)[group_ids]
        if penalties is None and is_penalized.any():
            max_win_count = 1 + (_compute_margins(group_ids, total - terms[:, signal], is_penalized) > 0).sum()
            margins = _compute_margins(group_ids, total, is_penalized)
            if (margins > 0).sum() > max_win_count:
                fitted[signal] = np.sort(margins)[-max_win_count - 1]
        total[is_penalized] -= fitted[signal]
    return total, fitted


def _compute_margins(group_ids: Indices, log_odds: Floats, is_selected: Mask) -> Floats:
    """Return the margin of each word's best selected candidate over its best other one."""
    best = np.full((2, group_ids.max() + 1), -1e9, np.float32)
    np.maximum.at(best.ravel(), is_selected * best.shape[1] + group_ids, log_odds)
    return best[1] - best[0]
