"""Each signal's reliability and weight in this run, from held-out seed pairs and from agreement with the others."""

from collections.abc import Sequence

import numpy as np

from pictolex.core.arrays import Doubles, Floats, Indices, Mask, is_pair_in
from pictolex.ranker.calibration import CandidateTable, SignalWeights, compute_log_prior, temper_log_odds
from pictolex.ranker.features import FeatureExtractor
from pictolex.ranker.matching import MAX_LOG_ODDS, compute_softmax
from pictolex.signals.base import LearnedSignal

MIN_TEST_PROBABILITY = 0.7  # by the other families, for a pair to test a signal
MAX_TEST_PAIRS = 2000  # they give a reliability to about two points
VALIDATED_BONUS = 0.3  # in reliability, for a signal that passed a test of its own, when signals disagree
EXPECTED_AGREEMENT = 0.9  # of a reliable signal
PRIOR_PAIR_COUNT = 10  # a signal is trusted until more pairs than this contradict it
WEIGHT_REGULARIZATION = 400  # toward weights of 1, as a number of words


def fit_signal_weights(
    extractors: Sequence[FeatureExtractor], tables: Sequence[CandidateTable], held_out: Indices, previous: Floats
) -> SignalWeights:
    """`tables` has the candidates among all common words, then any among listed ones. `previous` are reliabilities."""
    reliabilities = _estimate_reliabilities(extractors, tables[::-1], held_out, previous)
    pairs, terms = tables[0].pairs, temper_log_odds(tables[0].log_odds, reliabilities)
    weights = fit_ranking_weights(pairs[:, 0], terms, is_pair_in(pairs, held_out))
    specs = [extractor.spec for extractor in extractors]
    secondary_weight = max((spec.secondary_weight for spec in specs if spec.is_primary), default=1)
    weights[[not spec.is_primary for spec in specs]] *= secondary_weight
    return SignalWeights(reliabilities, weights)


def _estimate_reliabilities(
    extractors: Sequence[FeatureExtractor], tables: Sequence[CandidateTable], held_out: Indices, previous: Floats
) -> Floats:
    """Test each primary signal on the held-out pairs, and on those of which the other families are confident."""
    tested = {index: extractor for index, extractor in enumerate(extractors) if extractor.is_active_primary}
    terms = [temper_log_odds(table.log_odds, previous) for table in tables]
    reliabilities = np.ones(len(extractors), np.float32)
    for family in dict.fromkeys(extractor.family for extractor in tested.values()):
        is_independent = [extractor.family != family for extractor in extractors]
        pairs, probabilities = [held_out], [np.ones(len(held_out))]
        for table, columns in zip(tables, terms, strict=True):
            log_odds = columns[:, is_independent].sum(axis=1) + compute_log_prior(table.target_count)
            by_others = compute_softmax(table.pairs[:, 0], log_odds)
            pairs.append(table.pairs[by_others > MIN_TEST_PROBABILITY])
            probabilities.append(by_others[by_others > MIN_TEST_PROBABILITY])
        for index, extractor in tested.items():
            if extractor.family == family:
                reliabilities[index] = _test_signal(extractor, np.concatenate(pairs), np.concatenate(probabilities))
    # When signals disagree, one must still be trusted, but not one that only repeats what the others taught it.
    credibilities = {
        index: reliabilities[index] + VALIDATED_BONUS * extractor.spec.is_validated
        for index, extractor in tested.items()
        if extractor.spec.is_validated or not isinstance(extractor.signal, LearnedSignal)
    }
    if credibilities:
        reliabilities[max(credibilities, key=credibilities.__getitem__)] = 1
    return reliabilities


def _test_signal(extractor: FeatureExtractor, pairs: Indices, probabilities: Doubles) -> float:
    covered = np.flatnonzero(extractor.covers(*pairs.T))[:MAX_TEST_PAIRS]
    if len(covered) < 2:
        return 1
    sources, targets = pairs[covered].T
    shuffled = np.random.default_rng(0).permutation(targets)
    scores, random_scores = (extractor.compute_features(sources, side)[1]["csls"] for side in (targets, shuffled))
    return estimate_reliability(scores, random_scores, probabilities[covered])


def estimate_reliability(scores: Floats, random_scores: Floats, probabilities: Doubles) -> float:
    """Return the fraction of words about which a signal is informative.

    `scores` are those of pairs that are right with the given `probabilities`. Where the signal is uninformative, or
    the pair is wrong, a score beats the median of `random_scores` half the time. Elsewhere it nearly always does.
    """
    informative_count = np.sign(scores - np.median(random_scores)).sum() / EXPECTED_AGREEMENT if len(scores) else 0
    return float(np.clip((informative_count + PRIOR_PAIR_COUNT) / (probabilities.sum() + PRIOR_PAIR_COUNT), 0, 1))


def fit_ranking_weights(group_ids: Indices, terms: Floats, is_right: Mask) -> Floats:
    """Return the weights that best rank the right answers of words from which no signal has learned.

    A seed can be harder or noisier than the words to translate, so it changes only the weights' proportions.
    """
    is_tested, initial = np.isin(group_ids, group_ids[is_right]), np.ones(terms.shape[1], np.float32)
    if not is_tested.any():
        return initial
    from scipy.optimize import minimize  # slow to import, and needed only with a seed

    group_ids, is_right = np.unique(group_ids[is_tested], return_inverse=True)[1], is_right[is_tested]
    inputs = terms[is_tested].astype(np.float64)

    def compute_loss(parameters: Doubles) -> tuple[float, Doubles]:
        """Return the right answers' negative log likelihood, and its gradient. `scale` absorbs the seed's noise."""
        scale, weights = parameters[0], parameters[1:]
        # These words have a right candidate, so "none of these" is made negligible.
        probabilities = compute_softmax(group_ids, scale * (inputs @ weights) + MAX_LOG_ODDS).clip(1e-200)
        likelihoods, change = np.bincount(group_ids, probabilities * is_right), weights - initial
        slopes = (probabilities - probabilities * is_right / likelihoods[group_ids]) @ inputs
        gradient = np.append(slopes @ weights, scale * slopes + 2 * WEIGHT_REGULARIZATION * change)
        return WEIGHT_REGULARIZATION * change @ change - np.log(likelihoods).sum(), gradient

    bounds = [(0.1, 2)] + [(0.01, 2)] * len(initial)
    weights = minimize(compute_loss, np.append(1, initial), jac=True, method="L-BFGS-B", bounds=bounds).x[1:]
    return (weights / np.average(weights, weights=inputs.var(axis=0) + 1e-9)).astype(np.float32)
