"""A set of picture features for each word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pictolex.core.arrays import Floats, Indices, Mask, compute_offsets, ranges
from pictolex.core.errors import InputError
from pictolex.core.vocabulary import Vocabulary


@dataclass(frozen=True)
class PictureSets:
    """Word `i` has the rows `members[offsets[i]:offsets[i + 1]]` of `features`, and at least one.

    A picture that several words share has one row. Features are comparable only if `encoder` is the same.
    """

    words: Vocabulary
    offsets: Indices
    members: Indices
    features: Floats
    encoder: str
    files: Sequence[Any] = ()  # each row's picture, if it is at hand
    weights: Floats | None = None  # how much each of `members` counts, if not all alike

    def __post_init__(self) -> None:
        # Compiled code trusts these indices.
        if not (
            self.features.ndim == 2
            and self.members.ndim == 1
            and self.offsets.shape == (len(self.words) + 1,)
            and (self.offsets[0], self.offsets[-1]) == (0, len(self.members))
            and (self.counts > 0).all()
            and (self.weights is None or self.weights.shape == self.members.shape)
            and ((self.members >= 0) & (self.members < len(self.features))).all()
        ):
            raise InputError("The words and their picture features do not fit together.")
        if not np.isfinite(np.einsum("ij,ij->i", self.features, self.features)).all():
            raise InputError("The picture features hold NaN or infinity.")

    @classmethod
    def of(cls, features: Mapping[str, ArrayLike], encoder: str = "given") -> PictureSets:
        """Build from each word's features, one row a picture."""
        sets = {word: np.atleast_2d(np.asarray(rows, np.float32)) for word, rows in features.items()}
        sets = {word: rows for word, rows in sets.items() if rows.size}
        if len({rows.shape[1:] for rows in sets.values()}) != 1 or any(rows.ndim != 2 for rows in sets.values()):
            raise InputError("Give each word an array with one row a picture, all rows of the same length.")
        offsets = compute_offsets(np.array([len(rows) for rows in sets.values()]))
        return cls(Vocabulary(sets), offsets, np.arange(offsets[-1]), np.concatenate(list(sets.values())), encoder)

    @classmethod
    def of_rows(cls, words: Sequence[str], features: ArrayLike, encoder: str = "given") -> PictureSets:
        """Build from an array with the word of each row. With three dimensions, a row is several pictures."""
        array, vocabulary = np.ascontiguousarray(features, np.float32), Vocabulary(words)
        if array.ndim not in (2, 3) or len(array) != len(words):
            raise InputError(f"{len(words):,} words do not fit features of shape {array.shape}. Give one word a row.")
        group_ids = np.repeat(vocabulary.rows(words), array.shape[1] if array.ndim == 3 else 1)
        members = np.argsort(group_ids, kind="stable")
        return cls(
            vocabulary, compute_offsets(np.bincount(group_ids)), members, array.reshape(len(group_ids), -1), encoder
        )

    @cached_property
    def counts(self) -> Indices:
        return np.diff(self.offsets)

    @cached_property
    def group_ids(self) -> Indices:
        """The word of each of `members`."""
        return np.repeat(np.arange(len(self.words)), self.counts)

    def features_of(self, row: int) -> Floats:
        return self.features[self.members[self.offsets[row] : self.offsets[row + 1]]]

    def groups(self, rows: Indices) -> tuple[Indices, Indices]:
        """The offsets and members of the words at `rows`. A row of -1 gets an empty group."""
        counts = np.where(rows >= 0, self.counts[rows], 0)
        return compute_offsets(counts), self.members[ranges(self.offsets[rows], counts)]

    def relative_weights(self, rows: Indices) -> Floats:
        """The weight of each member that `groups` gives, scaled so that a word's have a mean of 1."""
        places = ranges(self.offsets[rows], np.where(rows >= 0, self.counts[rows], 0))
        if self.weights is None:
            return np.ones(len(places), np.float32)
        means = np.bincount(self.group_ids, self.weights) / self.counts
        return (self.weights[places] / means[self.group_ids[places]]).astype(np.float32)

    def also_in(self, other: PictureSets) -> Mask:
        return shared_rows(self.features, other.features)

    def without(self, dropped: Mask) -> PictureSets:
        """Leave out some rows, and any word that then has none."""
        return self.keeping(~dropped[self.members])

    def keeping(self, kept: Mask) -> PictureSets:
        """Only some of `members`, and the words that still have any."""
        counts = np.bincount(self.group_ids[kept], minlength=len(self.words))
        return replace(
            self,
            words=self.words.select(np.flatnonzero(counts)),
            offsets=compute_offsets(counts[counts > 0]),
            members=self.members[kept],
            weights=None if self.weights is None else self.weights[kept],
        )


def shared_rows(features: Floats, others: Floats) -> Mask:
    """Which rows are pictures that `others` has too. Copies of a picture have the same features."""
    seen = {hash(row.tobytes()) for row in others}
    return np.array([hash(row.tobytes()) in seen for row in features], bool)


def unshared(source: PictureSets, target: PictureSets) -> tuple[PictureSets, PictureSets]:
    """Each side without the pictures that the other has too."""
    return source.without(source.also_in(target)), target.without(target.also_in(source))
