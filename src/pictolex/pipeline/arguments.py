"""Paths or in-memory objects, as the core types."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.lexicon import Lexicon
from pictolex.core.tags import match_tags
from pictolex.core.vectors import Vectors
from pictolex.core.vocabulary import Vocabulary
from pictolex.formats.dictionaries import read_dictionary, read_words
from pictolex.formats.files import PathLike, require_path

WordsLike = PathLike | Iterable[str]
DictionaryLike = PathLike | Dictionary | Mapping[str, str | Iterable[str]] | Iterable[tuple[str, str]]
Layers = str | Sequence[str]
Sides = tuple[Any, Any]  # the source language's, then the target's


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def is_image_directory(value: object) -> bool:
    return is_path(value) and Path(value).is_dir() and not any(Path(value).glob("*/*.npy"))


def get_input_name(value: object, default: str) -> str:
    return str(Path(value)) if is_path(value) else default


def check_sides(option: str, sides: Any, or_one_file: bool = False, target_count: int = 1) -> None:
    fits = isinstance(sides, tuple | list) and (
        len(sides) == 1 + target_count
        or (or_one_file and len(sides) == 1 and (is_path(sides[0]) or option == "`images`"))
    )
    if sides is not None and not fits and target_count == 1:
        hint = " For several targets, give a tag for each in `languages`." * (
            isinstance(sides, tuple | list) and len(sides) > 2
        )
        raise InputError(f"{option} takes two values: the source language's, then the target's.{hint}")
    if sides is not None and not fits:
        unit = "further tag" if option == "`parallel`" else "gloss language"
        raise InputError(
            f"{option} takes {1 + target_count} values here: the source language's, then one for each {unit} "
            "of `languages`."
        )
    for side in sides or ():
        if is_path(side):
            require_path(side)


def load_words(words: WordsLike, encoding: str) -> Vocabulary:
    if is_path(words):
        return read_words(words, encoding)
    vocabulary = Vocabulary(words)  # type: ignore[arg-type]
    if not len(vocabulary) or not all(isinstance(word, str) and word for word in vocabulary):
        raise InputError("A word list must hold at least one word, and nothing but words.")
    return vocabulary


def load_dictionary(pairs: Any, name: str, encoding: str = "utf-8", languages: tuple[str, ...] = ()) -> Dictionary:
    if is_path(pairs):
        return read_dictionary(pairs, encoding, languages)
    if isinstance(pairs, Dictionary):
        return pairs
    if isinstance(pairs, Mapping):
        pairs = [(word, t) for word, value in pairs.items() for t in ([value] if isinstance(value, str) else value)]
    listed = [(pair,) if isinstance(pair, str) else tuple(pair) for pair in pairs]
    if not listed or not all(len(pair) == 2 and all(isinstance(word, str) for word in pair) for pair in listed):
        raise InputError(f"The {name} must be a path, or one or more (source, target) pairs of words.")
    return Dictionary(listed, f"the {name}")


def load_word_vectors(
    value: Any, name: str, max_words: int, requested: Iterable[str] = (), centred: bool | None = None
) -> Vectors:
    """The first `max_words` words and any `requested` ones, in a matrix that the caller may change.

    With `centred`, a file's come `prepared`.
    """
    if is_path(value):
        from pictolex.formats.vectors import read_vectors

        return read_vectors(value, max_words, requested, centred)
    if isinstance(value, Vectors):
        value = value.words.words, value.matrix
    elif hasattr(value, "index_to_key"):  # gensim's KeyedVectors
        value = value.index_to_key, value.vectors
    elif isinstance(value, Mapping):
        value = list(value), list(value.values())
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"{name} must be a path, (words, array), a mapping of words to vectors, or KeyedVectors.")
    vectors = Vectors.of([str(word) for word in value[0]], value[1], name)
    later = vectors.words.rows(requested)
    rows = np.union1d(np.arange(min(max_words, len(vectors))), later[later >= 0])
    return Vectors(Vocabulary(vectors.words[row] for row in rows), vectors.matrix[rows])


def load_lexicon(lexicon: PathLike | Lexicon, tag: str = "") -> Lexicon:
    """Of several gloss languages, return the one that matches `tag`, or the first if `tag` is empty."""
    from pictolex.formats.lexicon import read_lexicon

    loaded = lexicon if isinstance(lexicon, Lexicon) else read_lexicon(lexicon)
    return loaded.select_language(tag and next(iter(match_tags(tag, loaded.gloss_tags)), tag))
