"""The results of the stages that read the inputs, and the words that they describe."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.vocabulary import Vocabulary
from pictolex.pipeline.images import Images
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.pipeline.lemmas import Lemmas
from pictolex.pipeline.phrases import Phrases
from pictolex.pipeline.seeds import check_seed
from pictolex.pipeline.text import Corpora
from pictolex.pipeline.vectors import VectorSpace
from pictolex.pipeline.word_alignment import WordAlignment
from pictolex.signals.base import WordLists


@dataclass(frozen=True)
class Evidence:
    """A field is empty if its input is not given, or if the method does not use it."""

    inputs: ValidatedInputs
    corpora: Corpora | None = None  # whose tokens are word forms
    lemmas: Lemmas | None = None
    alignments: Sequence[WordAlignment] = ()
    phrases: Phrases | None = None
    images: Images | None = None
    space: VectorSpace | None = None


class Words(NamedTuple):
    """`full_vocabulary` starts with `requested`. The other words with evidence follow, and then those of the seed."""

    requested: WordLists  # the sources to translate, and the allowed targets
    full_vocabulary: WordLists


def select_words(evidence: Evidence, image_words: WordLists | None) -> Words:
    """Choose the words of `auto`. The first evidence that has a word gives its spelling, so directory names lead."""
    inputs, phrases, space = evidence.inputs, evidence.phrases, evidence.space
    candidates = (
        image_words,
        evidence.lemmas and get_text_words(inputs, evidence.lemmas.corpora),
        phrases and (phrases.sources, phrases.targets),
        space and get_vector_words(space),
    )
    known = [words for words in candidates if words]
    lists = inputs.lists[0] or (phrases.sources if phrases and inputs.reading.terms else None), inputs.lists[1]
    requested = merge_word_lists(lists, known)
    if inputs.seed and inputs.lists[0] and not inputs.lists[1]:  # the seed answers a listed word that has no evidence
        translations = Vocabulary(target for source, target in inputs.seed.pairs if source in inputs.lists[0])
        requested = requested[0], requested[1].union(translations)
    seed_words = []
    if inputs.seed is not None:
        if known and not space:  # `load_vectors` has checked it against the vectors
            check_seed(inputs.seed, *max(known, key=lambda words: len(words[0])))
        seed_words = [[Vocabulary(side) for side in zip(*inputs.seed.pairs, strict=True)]]
    sources, targets = (
        reduce(
            Vocabulary.union, [words[side] for words in [*(known if lists[side] else ()), *seed_words]], requested[side]
        )
        for side in (0, 1)
    )
    return Words(requested, (sources, targets))


def merge_word_lists(lists: Sequence[Vocabulary | None], known: Sequence[WordLists]) -> WordLists:
    """Return each side's list, or else all of its `known` words."""
    if not known and None in lists:
        raise InputError("There are no words to compare. Give `words` and `candidates`, or some evidence.")
    sources, targets = (lists[side] or reduce(Vocabulary.union, [words[side] for words in known]) for side in (0, 1))
    return sources, targets


def get_text_words(inputs: ValidatedInputs, corpora: Corpora) -> WordLists:
    sources, targets = (
        side.words.select(np.arange(len(side.words))[: inputs.reading.max_words]) for side in corpora.whole
    )
    return sources, targets


def get_vector_words(space: VectorSpace) -> WordLists:
    source, target = space.vectors.sides
    return source.words, target.words
