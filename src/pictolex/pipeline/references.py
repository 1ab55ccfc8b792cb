"""Pooling the candidates that several translations in one language give, so that their agreement counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pictolex.core.arrays import encode_pairs, expit, logit
from pictolex.core.lexicon import Lexicon, concatenate_lexicons
from pictolex.core.vocabulary import Vocabulary

FIRST_REFERENCE_WEIGHT = 2  # the user names the preferred translation first, so its wording wins a tie
# Added to the log odds of a gloss that has all of a word's links in each of many references. Without it the mean is
# too low, since a reference that uses a synonym counts as evidence against. See docs/targets.md for its measurement.
AGREEMENT_LOG_ODDS = 2


def pool_references(lexicons: Sequence[Lexicon]) -> Lexicon:
    """Return each pair once, with the weighted mean of its confidences, raised by the references' agreement.

    A reference that lacks a pair gives it 0, unless it lacks all the word's segments. The other columns of a pair are
    those of the reference that supports it best.
    """
    if len(lexicons) == 1:
        return lexicons[0]
    merged, reference_ids = concatenate_lexicons(lexicons)
    counts = np.zeros(len(reference_ids)) if merged.pair_counts is None else np.nan_to_num(merged.pair_counts)
    cells, totals = (merged.group_ids, reference_ids), np.zeros((len(merged), len(lexicons)))
    np.add.at(totals, cells, counts)
    weights = ((totals > 0) | ~totals.any(axis=1, keepdims=True)).astype(float)
    weights[:, 0] *= FIRST_REFERENCE_WEIGHT
    weights /= weights.sum(axis=1, keepdims=True)

    key_ids = Vocabulary(merged.targets.word_keys).rows(merged.targets.word_keys)
    pairs = encode_pairs(np.column_stack([merged.group_ids, key_ids[merged.choices]]))
    order = np.argsort(-weights[cells] * merged.confidences, kind="stable")
    _, best, pair_ids = np.unique(pairs[order], return_index=True, return_inverse=True)
    confidences, link_fractions, mean_counts = (
        np.bincount(pair_ids, (weights[cells] * values)[order])
        for values in (merged.confidences, counts / np.maximum(totals[cells], 1), counts)
    )
    pooled = merged.keeping(order[best])
    # The probability that two references, drawn by their weights, differ. It is 0 where only one has the word.
    diversity = 1 - (weights**2).sum(axis=1)[pooled.group_ids]
    scores = logit(confidences.clip(1e-12, 1 - 1e-6)) + AGREEMENT_LOG_ODDS * diversity * link_fractions
    if pooled.pair_counts is not None:
        is_kept = np.isnan(pooled.pair_counts) & (mean_counts == 0)
        if pooled.segments is not None:  # these count the segments that they list
            is_kept |= [segments is not None for segments in pooled.segments]
        pooled = replace(pooled, pair_counts=np.where(is_kept, pooled.pair_counts, mean_counts).astype(np.float32))
    return replace(pooled, scores=scores.astype(np.float32), confidences=expit(scores.astype(np.float32)))
