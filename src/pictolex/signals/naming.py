"""Cosines between images and words, or between two words, in the space of an encoder that reads both."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, unit_rows
from pictolex.core.pictures import PictureSets
from pictolex.core.vocabulary import Vocabulary
from pictolex.search.index import Neighbours
from pictolex.search.nearest import likely_nearest
from pictolex.signals.base import Signal
from pictolex.signals.cosine import Cosine
from pictolex.signals.pictures import mean_directions, traits_of
from pictolex.signals.whitening import whitening

COMPETITOR_COUNT = 50
WORD_WHITENING, WHITENING_NAME_COUNT = 0.25, 4000  # the power, and how many of the common names set the axes
PHOTO_WHITENING = 0.5  # so that the scene does not dominate the thing that a word names
TYPICAL_DISTANCE = 0.4  # of a word from the mean name. It puts the fits of directions on the scale of the others
PRIOR_WORD_COUNT = 20  # a language's centre is shrunk toward that of the common names by the weight of this many words


class WordRows(NamedTuple):
    """Words, with a row of features and some named traits for each."""

    words: Vocabulary
    features: Floats
    traits: Mapping[str, Floats]

    def get_traits(self, rows: Indices, prefix: str) -> dict[str, Floats]:
        return {f"{prefix} {name}": values[rows] for name, values in self.traits.items()}


class CommonNames:
    """A broad list of English names, against which a word can be judged with no competing candidates."""

    def __init__(self, features: Floats) -> None:
        self.centre = features.mean(axis=0)
        self._features = features

    @cached_property
    def _centred(self) -> Floats:
        """The search is quicker without the component that all names share."""
        return self._features - self.centre

    def compute_baselines(self, images: Floats) -> Floats:
        """Return two rows: each image's cosine with its best name, and with the last of its COMPETITOR_COUNT best."""
        scores = likely_nearest(images, self._centred, min(COMPETITOR_COUNT, len(self._centred))).scores
        return scores[:, [0, -1]].T + images @ self.centre

    @cached_property
    def directions(self) -> CommonNames:
        """The names' directions from their centre."""
        return CommonNames(unit_rows(self._centred))

    def centre_language(self, words: Floats, prior_word_count: int = PRIOR_WORD_COUNT) -> Floats:
        """Remove what one language's words share, which is the prompt and the language."""
        return words - (words.sum(axis=0) + prior_word_count * self.centre) / (len(words) + prior_word_count)

    def measure_familiarity(self, centred_words: Floats) -> Floats:
        """Return each word's cosine with its nearest name. A word that the encoder knows has an English paraphrase."""
        return self.directions.compute_baselines(unit_rows(centred_words))[0]

    def whiten_languages(self, *languages: Floats) -> list[Floats]:
        """Return each language's words centred, partly whitened and of unit length."""
        transform = whitening(self._features[:WHITENING_NAME_COUNT] - self.centre, WORD_WHITENING)
        return [unit_rows(self.centre_language(words) @ transform) for words in languages]


type BaselineFunction = Callable[[CommonNames, Floats], Floats]  # `CommonNames.compute_baselines`, or a cache of it


class PooledImages(NamedTuple):
    """A unit row for each word's images, with its cosines with the best and the last competing name."""

    rows: WordRows
    baselines: Floats
    origin: Floats | None = None  # from which words' directions are taken, if not from zero

    @classmethod
    def from_sets(cls, sets: PictureSets, names: CommonNames, get_baselines: BaselineFunction) -> PooledImages:
        means = mean_directions(sets)
        features = unit_rows(means)
        return cls(WordRows(sets.words, features, traits_of(sets, means)), get_baselines(names, features))

    @classmethod
    def from_captions(
        cls,
        words: Vocabulary,
        mentions: sparse.csr_array,
        photos: Floats,
        names: CommonNames,
        get_baselines: BaselineFunction,
    ) -> PooledImages:
        """A word is what sets the photos whose captions hold it apart from the rest.

        That is a difference between images, so it is compared with how a word differs from the mean name.
        """
        photos = unit_rows(photos)
        photos -= photos.mean(axis=0)
        features = unit_rows(mentions.sqrt().T @ photos @ whitening(photos, PHOTO_WHITENING))
        traits = {"log count": np.log1p(mentions.sum(axis=0), dtype=np.float32)}
        return cls(WordRows(words, features, traits), get_baselines(names.directions, features), names.centre)

    @property
    def is_captioned(self) -> bool:
        return self.origin is not None

    def project_words(self, words: Floats) -> Floats:
        return words if self.origin is None else unit_rows(words - self.origin)

    def compute_fits(self, rows: Indices, words: Floats) -> Floats:
        """Return the margin of the features `words` over the competing names, on the images at `rows`."""
        margins = np.einsum("ij,ij->i", self.rows.features[rows], self.project_words(words)) - self.baselines[1, rows]
        return margins * np.float32(TYPICAL_DISTANCE if self.is_captioned else 1)


class Naming(Cosine):
    """One side's images against the other side's words. The sources have the images, unless it `is_reverse`."""

    def __init__(self, images: PooledImages, words: WordRows, is_reverse: bool) -> None:
        sides = images.rows.features, images.project_words(words.features)
        super().__init__(*sides[:: -1 if is_reverse else 1])
        self._images, self._words, self._is_reverse = images, words, is_reverse

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        images, words = (targets, sources) if self._is_reverse else (sources, targets)
        return {
            "score": scores,
            "lead over the best common name": scores - self._images.baselines[0, images],
            "lead over common names": scores - self._images.baselines[1, images],
            "is reverse": np.full(len(scores), self._is_reverse, np.float32),
            **self._images.rows.get_traits(images, "pictures'"),
            **self._words.get_traits(words, "word's"),
        }


class Paraphrase(Cosine):
    """Whether two words would describe the same image."""

    def __init__(self, sources: WordRows, targets: WordRows, names: CommonNames) -> None:
        super().__init__(*names.whiten_languages(sources.features, targets.features))
        self._sides = sources, targets

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        source, target = self._sides
        return {"score": scores, **source.get_traits(sources, "source"), **target.get_traits(targets, "target")}


class TargetPrior(Signal):
    """How usual each target is as a name, whatever the source. The first of `traits` is its score."""

    def __init__(self, source_count: int, traits: Mapping[str, Floats]) -> None:
        self._traits, self._scores = traits, next(iter(traits.values()))
        self.shape = source_count, len(self._scores)

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        return self._scores[targets]

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        """Return no pairs, since it cannot tell one source from another."""
        return Neighbours.empty(len(targets if reverse else sources), k)

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        return {name: values[targets] for name, values in self._traits.items()}
