"""Images against words, through the concepts that a word can mean.

An image gives each concept the odds prior × exp(query · features), where the query is the image's features, scaled and
hub-corrected. The sum over an inventory of concepts normalizes those odds, so the best word of a poor list still
scores low.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, spans, take
from pictolex.search.index import dots
from pictolex.signals.base import BLOCK_SCORES, Signal

PARTS_OF_SPEECH = np.array(["NOUN", "VERB", "ADJ", "ADV"])
MIN_LOG_RATIO = -30  # lower ratios change no ranking, and would underflow in float32
MAX_LISTED_FRACTION = 0.98  # so that a list of every concept can still lack an answer
# That an image shows something outside the inventory, so that a weak best match is not trusted. The log of the
# inventory's total odds is 5 to 9 for nine in ten photos and drawings of everyday words.
OUTSIDE_LOG_ODDS = 5.3
PRIOR_WORD_COUNT = 10  # a run's statistics are shrunk toward their defaults by the weight of this many words
EM_ROUNDS = 10
UNKNOWN_WORD_LOG_PRIOR = -2  # of a word with no concept, relative to the mean word that has one

# Takes a function and arrays, and returns its result for them, possibly from a cache.
type ArrayCache = Callable[..., Floats]


class Concepts(NamedTuple):
    """The inventory. Each concept has a unit row of `features`, a prior probability and a part of speech."""

    features: Floats
    priors: Floats
    tag_ids: Indices  # into PARTS_OF_SPEECH
    mean_image: Floats  # of the images on which the constants were fitted
    scale: float  # from cosines to log odds
    hub_weight: float  # the fraction of a concept's mean cosine with all images that is subtracted

    def build_queries(self, images: Floats, run_images: Floats) -> Floats:
        """Subtracting the run's mean image removes what its style adds, such as "cartoon" for every drawing."""
        mean = (run_images.sum(axis=0) + PRIOR_WORD_COUNT * self.mean_image) / (len(run_images) + PRIOR_WORD_COUNT)
        return np.multiply(self.scale, images - self.hub_weight * mean, dtype=np.float32)

    def compute_log_odds(self, queries: Floats) -> Floats:
        return np.add(queries @ self.features.T, np.log(self.priors), dtype=np.float32)

    def sum_odds(self, queries: Floats, weights: Floats) -> Floats:
        """Return the log of each query's total odds, with the concepts weighted by each column of `weights`."""
        log_totals = np.empty((len(queries), weights.shape[1]), np.float32)
        for batch in spans(len(queries), max(1, BLOCK_SCORES // len(self.features))):
            log_odds = self.compute_log_odds(queries[batch])
            peaks = log_odds.max(axis=1, keepdims=True)
            log_totals[batch] = peaks + _take_log(_exponentiate(log_odds, peaks) @ weights)
        return log_totals


class RecognizedImages(NamedTuple):
    """What the inventory makes of each word's images."""

    queries: Floats
    log_normalizers: Floats
    tag_weights: Floats  # by which this run multiplies the priors of each part of speech
    tag_ids: Indices  # each word's likeliest part of speech
    mean_concept_query: Floats  # a general word such as "wood" scores higher for it than a specific one


def recognize_images(
    images: Floats, concepts: Concepts, listed_fractions: Floats, sum_odds: Callable[[Floats, Floats], Floats]
) -> RecognizedImages:
    """`images` has a unit row for each word, and `sum_odds` is `concepts.sum_odds` or a cache of it.

    `listed_fractions` says how far the user's candidates cover each concept. The normalizer stands for the hypothesis
    that no candidate is right, so it sums only the rest.

    The proportions of the parts of speech are estimated by EM, so that in a list of verbs a hand with an apple is
    "give", and in a list of nouns "apple".
    """
    queries = concepts.build_queries(images, images)
    has_tag = np.eye(len(PARTS_OF_SPEECH), dtype=np.float32)[concepts.tag_ids]
    is_unlisted = has_tag * (1 - MAX_LISTED_FRACTION * listed_fractions[:, None])
    log_totals = sum_odds(queries, np.hstack([has_tag, is_unlisted]))
    offsets = log_totals.max(axis=1)
    totals, unlisted_totals = np.hsplit(np.exp(log_totals - offsets[:, None]), 2)
    fractions = default_fractions = (concepts.priors @ has_tag).clip(1e-9)
    for _ in range(EM_ROUNDS):
        odds = totals * (fractions / default_fractions)
        counts = (odds / odds.sum(axis=1, keepdims=True)).sum(axis=0)
        fractions = (counts + PRIOR_WORD_COUNT * default_fractions) / (len(images) + PRIOR_WORD_COUNT)
    weights = fractions / default_fractions
    log_normalizers = offsets + np.log(unlisted_totals @ weights / (concepts.priors @ is_unlisted @ weights))
    log_normalizers = np.logaddexp(log_normalizers, np.float32(OUTSIDE_LOG_ODDS))
    mean_concept_query = concepts.scale * concepts.features.mean(axis=0)
    return RecognizedImages(queries, log_normalizers, weights, (totals * weights).argmax(axis=1), mean_concept_query)


class Readings(NamedTuple):
    """What some words can mean. `priors[word, reading]` is the joint prior probability; a word's row may be empty."""

    priors: sparse.csr_array
    features: Floats  # a row for each reading
    tag_ids: Indices

    def compute_word_features(self) -> Floats:
        """Return the mean of each word's readings."""
        return _normalize_rows(self.priors) @ self.features


class _Likelihood:
    """The log of how much likelier an image is under a word than under an unlisted concept of the inventory."""

    def __init__(self, images: RecognizedImages, readings: Readings) -> None:
        priors = readings.priors * images.tag_weights[readings.tag_ids]
        self.word_priors: Floats = priors.sum(axis=1)
        self._images, self._readings, self._weights = images, readings, _normalize_rows(priors.tocsr())

    def compute_products(self, vector: Floats) -> Floats:
        """Return each word's product with `vector`, less the mean product of the words that have a reading."""
        products = self._weights @ (self._readings.features @ vector)
        return products - products.sum() / max(1, np.count_nonzero(self.word_priors))

    def compute_terms(self, images: Indices, words: Indices) -> sparse.csr_array:
        """Return each pair's ratio, split by reading."""
        terms = self._weights[words]
        rows = np.repeat(images, np.diff(terms.indptr))
        products = dots(self._images.queries, rows, self._readings.features, terms.indices.astype(np.int64))
        terms.data *= _exponentiate(products, self._images.log_normalizers[rows])
        return terms

    def compute_block(self, images: Indices, words: Indices) -> Floats:
        """Return the ratios of `words` (rows) by `images` (columns)."""
        weights = self._weights[words]
        used = np.flatnonzero(np.bincount(weights.indices, minlength=weights.shape[1]))
        products = take(self._readings.features, used) @ self._images.queries[images].T
        return weights[:, used] @ _exponentiate(products, self._images.log_normalizers[images])


class Recognition(Signal):
    """How well a target word names the images of a source word, as a log likelihood ratio.

    A word has two views, and may lack one: its `concepts`, and its own `encoded` features. In an `is_open` run nobody
    chose the words, so the score includes how usual each is.
    """

    floor = float(MIN_LOG_RATIO)

    def __init__(
        self,
        images: RecognizedImages,
        concepts: Readings,
        encoded: Readings,
        is_open: bool = False,
        cache_array: ArrayCache = lambda compute, *arrays: compute(*arrays),
    ) -> None:
        self._images, self._cache_array = images, cache_array
        self._views = _Likelihood(images, concepts), _Likelihood(images, encoded)
        self._concept_tag_ids, priors = concepts.tag_ids, self._views[0].word_priors
        log_word_priors = np.full(len(priors), UNKNOWN_WORD_LOG_PRIOR, np.float32)
        log_word_priors[priors > 0] = np.log(priors[priors > 0] * (priors > 0).sum() / priors.sum())
        self._log_priors = log_word_priors * is_open
        generalities = np.where(priors > 0, *(view.compute_products(images.mean_concept_query) for view in self._views))
        self._word_traits = {"log word prior": log_word_priors, "generality": generalities}
        self.shape = len(images.queries), len(priors)

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        ratios = np.maximum(*(view.compute_terms(sources, targets).sum(axis=1) for view in self._views))
        return _take_log(ratios) + self._log_priors[targets]

    def block(self, sources: Indices, targets: Indices) -> Floats:
        scores = _take_log(np.maximum(*(view.compute_block(sources, targets) for view in self._views)))
        scores += self._log_priors[targets, None]
        return np.ascontiguousarray(scores.T)

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        """A word's demand is the expected number of other sources that it names. A high one reveals a hub."""
        log_totals, demands = np.split(self._totals, [self.shape[0]])
        other_demands = (demands[targets] - np.exp(scores - log_totals[sources])).clip(0)
        return {
            "score": scores,
            "log demand": np.log1p(other_demands),
            **{name: values[targets] for name, values in self._word_traits.items()},
        }

    @cached_property
    def _totals(self) -> Floats:
        key = self._images.queries, self._images.log_normalizers, self._log_priors, *self._word_traits.values()
        return self._cache_array(self._compute_totals, *key)

    def _compute_totals(self, *_key: Floats) -> Floats:
        """Return the log of each source's total ratio, followed by each target's sum of posterior probabilities.

        Before the evidence, "no target is right" is as likely as all the targets together.
        """
        source_count, target_count = self.shape
        log_totals, demands = np.empty(source_count, np.float32), np.zeros(target_count, np.float32)
        for batch in spans(source_count, max(1, BLOCK_SCORES // max(1, target_count))):
            sources, targets = np.arange(source_count)[batch], np.arange(target_count)
            ratios = np.maximum(*(view.compute_block(sources, targets) for view in self._views))
            ratios *= np.exp(self._log_priors[:, None])
            totals = ratios.sum(axis=0) + target_count
            log_totals[batch] = np.log(totals)
            demands += ratios @ (1 / totals)
        return np.r_[log_totals, demands]

    def predict_tag_ids(self, sources: Indices, targets: Indices) -> Indices:
        """Return the part of speech of each word's likeliest reading, or of the images if the word has no concept."""
        terms = self._views[0].compute_terms(sources, targets)
        totals = terms @ np.eye(len(PARTS_OF_SPEECH), dtype=np.float32)[self._concept_tag_ids]
        return np.where(totals.any(axis=1), totals.argmax(axis=1), self._images.tag_ids[sources])


def _exponentiate(log_odds: Floats, offsets: Floats) -> Floats:
    """Return exp(`log_odds` - `offsets`), computed in the memory of `log_odds`."""
    log_odds -= offsets
    return np.exp(log_odds.clip(MIN_LOG_RATIO, -MIN_LOG_RATIO, out=log_odds), out=log_odds)


def _take_log(ratios: Floats) -> Floats:
    return np.log(ratios.clip(np.exp(np.float32(MIN_LOG_RATIO))), dtype=np.float32)


def _normalize_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    normalized = matrix.astype(np.float32, copy=True)
    normalized.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return normalized
