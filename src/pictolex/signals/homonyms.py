"""Words whose images show two different things."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pictolex.core.arrays import Floats, Indices, Mask, compute_offsets, spans, unit_rows
from pictolex.core.pictures import PictureSets
from pictolex.core.vocabulary import Vocabulary
from pictolex.signals.pictures import mean_directions
from pictolex.signals.recognition import Concepts

MIN_IMAGE_WEIGHT = 0.5  # below it, cleaning has found an image to be off-topic
MIN_SENSE_FRACTION = 0.25  # of a word's images
MAX_COSINE = 0.8  # of the two halves. It only saves time: halves that are more similar share a concept
# Two photos of one thing have a log Bayes factor of 1 to 12, and photos of two things have -7 to 1.
MAX_LOG_BAYES_FACTOR = -1.5
BATCH_SIZE = 128  # words


def find_second_senses(sets: PictureSets, concepts: Concepts) -> Mask:
    """Return which of `sets.members` show a second sense of their word.

    Each word's images are split in two. Dissimilar halves are not enough, since an apple and a car can both show "red".
    So the word is a homonym only if the Bayes factor for one shared concept, against two independent ones, is low.
    """
    is_second, halves = np.zeros(len(sets.members), bool), {}
    is_on_topic = np.ones(len(sets.members), bool) if sets.weights is None else sets.weights >= MIN_IMAGE_WEIGHT
    for word in np.flatnonzero(sets.counts > 1).tolist():
        indices = sets.offsets[word] + np.flatnonzero(is_on_topic[sets.offsets[word] : sets.offsets[word + 1]])
        images = unit_rows(sets.features[sets.members[indices]])
        is_minority = _bisect_images(images)
        # One image among several cannot be told from a mistake.
        if is_minority.sum() >= max(MIN_SENSE_FRACTION * len(indices), 1 if sets.counts[word] == 2 else 2):
            means = unit_rows(np.array([images[~is_minority].sum(axis=0), images[is_minority].sum(axis=0)]))
            if means[0] @ means[1] < MAX_COSINE:
                halves[word] = means, indices[is_minority]
    run_images, splits = unit_rows(mean_directions(sets)), list(halves.values())
    for batch in spans(len(splits), BATCH_SIZE):
        queries = concepts.build_queries(np.concatenate([means for means, _ in splits[batch]]), run_images)
        for (_, indices), log_factor in zip(splits[batch], compute_log_bayes_factors(queries, concepts), strict=True):
            is_second[indices] = log_factor < MAX_LOG_BAYES_FACTOR
    return is_second


def _bisect_images(images: Floats) -> Mask:
    """Return the smaller side of a split along the first principal axis. On a tie, the first image is on the other."""
    centred = images - images.mean(axis=0)
    is_positive = np.linalg.eigh(centred @ centred.T)[1][:, -1] > 0
    differs = is_positive != is_positive[0]
    return differs if 2 * differs.sum() <= len(images) else ~differs


def compute_log_bayes_factors(queries: Floats, concepts: Concepts) -> Floats:
    """Return log Σ P(concept | first) P(concept | second) / P(concept) for each two consecutive queries."""
    log_odds = concepts.compute_log_odds(queries)
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True), dtype=np.float64)
    posteriors = odds / odds.sum(axis=1, keepdims=True)
    return np.log(posteriors[::2] * posteriors[1::2] @ (1 / concepts.priors)).astype(np.float32)


def split_senses(sets: PictureSets, is_second: Mask, sense_names: Mapping[int, str]) -> PictureSets:
    """Move the members at `is_second` to new words, which follow the others. `sense_names` is by the word's index."""
    word_indices: Indices = np.fromiter(sense_names, np.int64)
    group_ids = np.where(is_second, len(sets.words) + np.searchsorted(word_indices, sets.group_ids), sets.group_ids)
    order = np.argsort(group_ids, kind="stable")
    return replace(
        sets,
        words=Vocabulary([*sets.words, *sense_names.values()], sets.words.key),
        offsets=compute_offsets(np.bincount(group_ids)),
        members=sets.members[order],
        weights=None if sets.weights is None else sets.weights[order],
    )
