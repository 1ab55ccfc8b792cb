"""Real picture sets are dirty: a word has pictures of something else, and a placeholder stands in many folders."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, Mask, expit, spans, unit_rows
from pictolex.core.pictures import PictureSets
from pictolex.signals.pictures import inverse_lengths

SAME_PICTURE = 0.96  # the centred cosine from which two files are one picture, resized or compressed anew
# Copies must also be this many times closer than the closest 1% of different pictures. SigLIP 2 and DINOv2 separate
# photos well enough that SAME_PICTURE decides; a weaker encoder puts different pictures above that cosine.
MIN_SEPARATION, CLOSE_PAIR_QUANTILE = 15, 0.99
SORTINGS, SORTING_BITS = 6, 24
MANY_WORDS = 4  # of one language: synonyms seldom share a picture more widely
USUAL_FITTING = 0.75  # a picture that many words rightly share fits more than this share of them
VERY_MANY_WORDS = 16  # then its fit does not matter, since two placeholders in one folder fit each other
# A picture's fit is in standard deviations above that of a random picture. Sound ones mostly have 3 to 8.
DOUBTFUL_FIT, STEEPNESS, LEAST_WEIGHT = 1.5, 2, 0.1
FEWEST_JUDGED = 3  # of two pictures that differ, either could be the wrong one
ROWS_AT_ONCE, SAMPLED = 8192, 200


class Placeholder(NamedTuple):
    """A picture that was set aside: one of its rows on one `side`, and how many words had it."""

    side: int
    row: int
    words: int


class Cleaned(NamedTuple):
    sides: list[PictureSets]
    placeholders: list[Placeholder]


def cleaned(sides: Sequence[PictureSets], exempt: Sequence[Mask] = ()) -> Cleaned:
    """The sets without placeholders, and with a weight for each picture by how well it fits its word's others.

    A placeholder is a picture that many words have, unless it is like their other pictures. One that only a few words
    have, of either language, is taken from those whose other pictures it is unlike. `exempt` rows always stay.
    """
    rows = _CentredRows(sides)
    pictures = np.split(_distinct_pictures(rows), rows.starts[1:-1])
    fits = [_fits(sets, rows, side, pictures[side]) for side, sets in enumerate(sides)]
    is_placeholder, word_counts = _placeholders(sides, pictures, fits)
    found: dict[int, Placeholder] = {}
    kept = []
    for side, (sets, fit) in enumerate(zip(sides, fits, strict=True)):
        used = pictures[side][sets.members]
        is_stray = (word_counts[used] > 1) & (fit < DOUBTFUL_FIT)
        has_others = np.bincount(sets.group_ids, ~is_stray & ~is_placeholder[used])[sets.group_ids] > 0
        dropped = is_placeholder[used] | (is_stray & has_others)
        if exempt:
            dropped &= ~exempt[side][sets.members]
        for picture, row in zip(used[dropped].tolist(), sets.members[dropped].tolist(), strict=True):
            found.setdefault(picture, Placeholder(side, row, int(word_counts[picture])))
        if dropped.any():
            sets = sets.keeping(~dropped)
            fit = _fits(sets, rows, side, pictures[side])
        kept.append(replace(sets, weights=_weights(sets, fit)))
    return Cleaned(kept, sorted(found.values(), key=lambda placeholder: -placeholder.words))


class _CentredRows:
    """All sides' features as centred unit rows, made as they are asked for, since features can fill the memory."""

    def __init__(self, sides: Sequence[PictureSets]) -> None:
        self._sides = [sets.features for sets in sides]
        self.starts = np.cumsum([0, *map(len, self._sides)])
        self._centre = np.sum([inverse_lengths(side) @ side for side in self._sides], axis=0) / np.float32(
            self.starts[-1]
        )
        self.dimensions = len(self._centre)

    def select(self, rows: Indices) -> Floats:
        out = np.empty((len(rows), self.dimensions), np.float32)
        for features, start in zip(self._sides, self.starts, strict=False):
            here = (rows >= start) & (rows < start + len(features))
            out[here] = features[rows[here] - start]
        return unit_rows(np.subtract(unit_rows(out, out), self._centre, out=out))


def _distinct_pictures(rows: _CentredRows) -> Indices:
    """A number for each row, which copies of one picture share.

    Copies fall on the same side of most random planes, so sorting by those sides brings them next to each other.
    """
    from scipy.sparse.csgraph import connected_components

    count = int(rows.starts[-1])
    planes = np.random.default_rng(0).standard_normal((rows.dimensions, SORTINGS * SORTING_BITS), np.float32)
    parts = spans(count, ROWS_AT_ONCE)
    bits = np.concatenate([rows.select(np.arange(part.start, part.stop)) @ planes > 0 for part in parts])
    orders = np.argsort(bits.reshape(count, SORTINGS, SORTING_BITS) @ (1 << np.arange(SORTING_BITS)), axis=0)
    first, second = orders[:-1].ravel(), orders[1:].ravel()
    near = np.flatnonzero((bits[first] == bits[second]).mean(axis=1) > 0.8)  # copies agree on 92% of the planes or more
    same, threshold = np.zeros(len(first), bool), _estimate_duplicate_threshold(rows)
    for part in spans(len(near), ROWS_AT_ONCE):
        pairs = near[part]
        same[pairs] = np.einsum("ij,ij->i", rows.select(first[pairs]), rows.select(second[pairs])) >= threshold
    links = sparse.coo_array((np.ones(same.sum(), bool), (first[same], second[same])), (count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _estimate_duplicate_threshold(rows: _CentredRows) -> float:
    """Return the cosine from which two rows are copies, given how well the encoder separates different pictures."""
    count = int(rows.starts[-1])
    sample = rows.select(np.random.default_rng(0).choice(count, min(count, SAMPLED), replace=False))
    cosines = sample @ sample.T
    if not len(different := cosines[cosines < SAME_PICTURE]):
        return SAME_PICTURE
    return max(SAME_PICTURE, 1 - (1 - float(np.quantile(different, CLOSE_PAIR_QUANTILE))) / MIN_SEPARATION)


def _fits(sets: PictureSets, rows: _CentredRows, side: int, pictures: Indices) -> Floats:
    """How like each member is to the sum of its word's other pictures. NaN if it has no others, or it is a repeat."""
    fits = np.full(len(sets.members), np.nan, np.float32)
    if sets.counts.max(initial=0) < 2 or len(sets.words) < 2:
        return fits
    first_uses = np.sort(np.unique(sets.group_ids << 32 | pictures[sets.members], return_index=True)[1])
    group_ids, members = sets.group_ids[first_uses], rows.starts[side] + sets.members[first_uses]
    by_chance = []
    parts = spans(len(sets.words), max(2, ROWS_AT_ONCE // int(sets.counts.mean())))
    for part in parts:
        places = np.arange(*np.searchsorted(group_ids, [part.start, part.stop]))
        features, words = rows.select(members[places]), group_ids[places] - part.start
        counts = np.bincount(words)
        sums = np.add.reduceat(features, np.cumsum(counts) - counts)
        cosines = np.einsum("ij,ij->i", features, unit_rows(sums[words] - features))
        fits[first_uses[places]] = np.where(counts[words] > 1, cosines, np.nan)
        some, others = (np.arange(0, size, -(-size // SAMPLED)) for size in (len(words), len(sums)))
        by_chance.append((features[some] @ unit_rows(sums[others]).T)[words[some, None] != others])
    sample = np.concatenate(by_chance)
    return (fits - sample.mean()) / max(sample.std(), np.float32(1e-3))


def _placeholders(sides: Sequence[PictureSets], pictures: list[Indices], fits: list[Floats]) -> tuple[Mask, Indices]:
    """For each distinct picture: whether it is one, and how many words have it."""
    count = max(numbers.max() for numbers in pictures) + 1
    used = [numbers[sets.members] for sets, numbers in zip(sides, pictures, strict=True)]
    words = np.array(
        [
            np.bincount(np.unique(numbers << 32 | sets.group_ids) >> 32, minlength=count)
            for sets, numbers in zip(sides, used, strict=True)
        ]
    )
    numbers, fit = np.concatenate(used), np.concatenate(fits)
    judged, fitting = (np.bincount(numbers, votes, count) for votes in (~np.isnan(fit), fit >= DOUBTFUL_FIT))
    most = words.max(axis=0)
    return (most >= VERY_MANY_WORDS) | ((most >= MANY_WORDS) & (fitting <= USUAL_FITTING * judged)), words.sum(axis=0)


def _weights(sets: PictureSets, fits: Floats) -> Floats:
    """From about LEAST_WEIGHT to 1, which each word's best picture has."""
    judged = np.bincount(sets.group_ids, ~np.isnan(fits), len(sets.words))[sets.group_ids] >= FEWEST_JUDGED
    chances = expit(STEEPNESS * (np.nan_to_num(fits, nan=-np.inf) - DOUBTFUL_FIT).clip(-20))
    weights = np.where(judged, LEAST_WEIGHT + (1 - LEAST_WEIGHT) * chances, 1).astype(np.float32)
    return np.divide(weights, np.maximum.reduceat(weights, sets.offsets[:-1])[sets.group_ids], dtype=np.float32)
