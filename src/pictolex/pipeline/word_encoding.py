"""Which of a side's words go through the image encoder's text tower. Each costs a quarter as much as an image."""

from collections.abc import Sequence

import numpy as np

from pictolex.core.arrays import Floats, Indices, Mask, rank_within_groups
from pictolex.core.progress import log
from pictolex.core.vocabulary import Vocabulary
from pictolex.encoders.concepts import WordFeatures
from pictolex.pipeline.evidence import Evidence
from pictolex.pipeline.inputs import SIDE_NAMES
from pictolex.signals.naming import CommonNames, PooledImages, WordRows

TEST_WORD_COUNT, TEST_POOL_SIZE = 48, 1000  # the later words of captions have too few photos to be tested
# A word's fit is its margin over common names on its own images. Made-up words have about -0.04, English ones 0.05.
TYPICAL_FIT, MIN_FIT, MAX_FIT = 0.03, -0.03, 0.08
# The fractions of tested words with a positive fit from which the words with images are used, and all words.
PARTLY_KNOWN, WELL_KNOWN = 0.15, 0.5
WELL_KNOWN_IN_CAPTIONS = 0.2  # most of their words, such as "under", are in no photo, however well they are known
# The median familiarity is 0.7 for French, Russian and Chinese, 0.55 for Arabic and Indonesian, 0.43 for Hindi, 0.4 for
# Swahili and Quechua, and 0.3 for made-up words. Fewer words give no reliable centre.
MIN_FAMILIARITY, MIN_TEST_WORD_COUNT = 0.42, 20
# Unlisted words then cost a sixteenth as much as the images, or some seconds; listed ones a few minutes at most.
MIN_UNLISTED, IMAGES_PER_UNLISTED, MAX_LISTED = 500, 4, 5000
# Where the target has no images, its words are all that the source's images can be compared with.
MIN_UNLISTED_TARGETS, MAX_LISTED_TARGETS = 3000, 20_000


def is_language_unknown(words: Vocabulary, tower: WordFeatures) -> bool:
    """Return whether a sample of `words`, which have no images, shows that the encoder does not know their language."""
    if len(words) < MIN_TEST_WORD_COUNT or not tower.is_shipped:
        return False
    names, features = CommonNames(tower.names), tower.encode_words(words.select(_sample_rows(len(words))).words)
    return bool(np.median(names.measure_familiarity(names.centre_language(features, 0))) < MIN_FAMILIARITY)


def get_word_budget(evidence: Evidence, side: int, has_images: bool) -> int:
    """Return how many unlisted words of `side` may be encoded."""
    assert evidence.images
    inputs, image_count = evidence.inputs, len(evidence.images.sets[side if has_images else 0].features)
    needs_more = not has_images and not inputs.lists[side] and inputs.languages[side].code != "en"
    return max(MIN_UNLISTED_TARGETS if needs_more else MIN_UNLISTED, image_count // IMAGES_PER_UNLISTED)


def encode_side(
    evidence: Evidence,
    side: int,
    vocabulary: Vocabulary,
    is_skipped: Mask,
    images: PooledImages | None,
    tower: WordFeatures,
    shortlist: Indices,
) -> WordRows | None:
    """Return the features of those words of `vocabulary` that are worth encoding, or None if there are none.

    The side's own `images` show whether the encoder knows its language, and which words it does not know.
    """
    is_well_known, typical_fit = True, TYPICAL_FIT
    if images:
        tested = _sample_rows(min(len(images.rows.words), TEST_POOL_SIZE))
        tested_fits = images.compute_fits(tested, tower.encode_words(images.rows.words.select(tested).words))
        if (known_fraction := float((tested_fits > 0).mean())) < PARTLY_KNOWN:
            log.info("The encoder does not know the %s words, so only their pictures are compared", SIDE_NAMES[side])
            return None
        is_well_known = known_fraction >= (WELL_KNOWN_IN_CAPTIONS if images.is_captioned else WELL_KNOWN)
        typical_fit = float(np.median(tested_fits))
    words = _select_words(evidence, side, vocabulary, is_skipped, images, tower, shortlist if is_well_known else None)
    if not len(words):
        return None
    features, fits = tower.encode_words(words.words), np.full(len(words), np.nan, np.float32)
    if images:
        rows = images.rows.words.rows(words)
        fits = np.where(rows >= 0, images.compute_fits(rows, features), fits)
    usable = np.flatnonzero(~(fits < MIN_FIT) | bool(images and images.is_captioned and is_well_known))
    traits = describe_fits(fits[usable], typical_fit)
    return WordRows(words.select(usable), features[usable], traits) if len(usable) else None


def describe_fits(fits: Floats, typical_fit: float = TYPICAL_FIT) -> dict[str, Floats]:
    """A fit is NaN for a word that has no images."""
    return {
        "fit": np.nan_to_num(fits, nan=typical_fit).clip(-MAX_FIT, MAX_FIT),
        "is pictured": (~np.isnan(fits)).astype(np.float32),
    }


def _sample_rows(count: int) -> Indices:
    return np.unique(np.linspace(0, count - 1, TEST_WORD_COUNT, dtype=np.int64))


def _select_words(
    evidence: Evidence,
    side: int,
    vocabulary: Vocabulary,
    is_skipped: Mask,
    images: PooledImages | None,
    tower: WordFeatures,
    shortlist: Indices | None,
) -> Vocabulary:
    """Return the listed words and those with directories; then, within a budget, shortlisted and common ones.

    With no `shortlist`, only words with images are taken.
    """
    listed, is_free = evidence.inputs.lists[side], tower.has_shipped_features(vocabulary)

    def apply_budget(budget: int, rows: Indices) -> Indices:
        return rows[is_free[rows] | (np.cumsum(~is_free[rows]) <= budget)]

    def join_rows(parts: Sequence[Indices]) -> Indices:
        joined = np.concatenate(parts)
        joined = joined[~is_skipped[joined]]
        return joined[np.sort(np.unique(joined, return_index=True)[1])]

    with_images = vocabulary.rows(images.rows.words if images else ())
    with_images = with_images[with_images >= 0]
    eligible = join_rows([with_images if shortlist is None else np.arange(len(vocabulary))])
    requested = np.intersect1d(np.arange(len(listed or ())), eligible)
    limit = MAX_LISTED if images else MAX_LISTED_TARGETS
    if len(required := apply_budget(limit, requested)) < len(requested):
        log.warning("Only the first %s listed %s words are compared with pictures.", f"{limit:,}", SIDE_NAMES[side])
    if images and not images.is_captioned:
        required = join_rows([required, with_images])

    parts = [required, with_images]
    if shortlist is not None and not listed:
        if not images:  # every source's first proposal, then the second ones, and so on
            parts.append(shortlist[np.argsort(rank_within_groups(shortlist[:, 0]), kind="stable"), 1])
        parts.append(eligible)
    optional = apply_budget(get_word_budget(evidence, side, images is not None), join_rows(parts)[len(required) :])
    return vocabulary.select(np.r_[required, optional])
