"""English lemmas, by WordNet and each word's usual part of speech. English is the commonest language of glosses."""

import re
from collections.abc import Container, Mapping
from functools import cache
from importlib.resources import files

from pictolex.core.corpus import Corpus
from pictolex.morphology.headwords import TAGS
from pictolex.morphology.tagger import iter_stems, load_english_model, tag_words

WORD_CLASSES = {"NOUN": "n", "VERB": "v", "ADJ": "a"}
INFLECTIONS = {"n": ("s", "es", "ies"), "v": ("s", "es", "ies", "ed", "ied", "ing")}
DERIVATIONS = {"n": "ing", "a": "ed"}  # an offering is not a form of "offer", nor is "wicked" one of "wick"
PEOPLE_ENDINGS = ("ites", "ans")
MIN_PLURAL_LENGTH = 5  # shorter unknown words are mostly abbreviations, as "mers" is
_ARCHAIC_ENDING = re.compile("(?<=[ei])(?:th|d?st)$")  # taketh, saith, goest, calledst
_POSSESSIVE = re.compile("['’]s$")


@cache
def load_irregular_forms() -> dict[tuple[str, str], str]:
    """Return the lemma of each irregular form, by the form and WordNet's letter for its part of speech."""
    text = (files("pictolex.morphology") / "weights" / "english_irregular_forms.tsv").read_text("utf-8")
    return {(form, word_class): lemma for form, word_class, lemma in map(str.split, text.splitlines())}


def correct_english_lemmas(corpus: Corpus, table_lemmas: Mapping[str, str], names: Container[str]) -> dict[str, str]:
    """simplemma's table has lemmas that are no words (loaves, loave), and takes some forms for lemmas (shook)."""
    word_classes, written, lemmas = load_english_model().word_classes, set(corpus.words), dict(table_lemmas)
    for word, tag in zip(corpus.words, tag_words(corpus).argmax(axis=1).tolist(), strict=True):
        lemma, word_class = lemmas.get(word, word).lower(), WORD_CLASSES.get(TAGS[tag], "")
        is_real, classes = lemma in written or lemma in word_classes, word_classes.get(word, "").lower()
        lacks_lemma = (lemma == word or not is_real) and word not in names
        if word_class in DERIVATIONS and word.endswith(DERIVATIONS[word_class]) and word_class in classes:
            lemmas[word] = word
        elif lacks_lemma and (stem := _find_stem(word, word_class, word_classes)):
            lemmas[word] = stem
        elif not is_real and classes:
            lemmas[word] = word
        elif not is_real:
            del lemmas[word]
        if word not in lemmas and not classes and (stem := _guess_lemma(word, word in names, written)):
            lemmas[word] = stem
    return lemmas


def _guess_lemma(word: str, is_name: bool, written: Container[str]) -> str:
    """Return the lemma of a possessive, a plural or an archaic verb form that no dictionary has, or else ""."""
    if not is_name and _ARCHAIC_ENDING.search(word):  # its stem changes as that of the past tense does
        return _find_stem(_ARCHAIC_ENDING.sub("d", word), "v", load_english_model().word_classes)
    # Many names end in s, as Judas does, but only those of peoples are plurals.
    is_plural = word.endswith(PEOPLE_ENDINGS) if is_name else len(word) >= MIN_PLURAL_LENGTH
    stem = word[:-2] if _POSSESSIVE.search(word) else word[:-1] if is_plural and word.endswith("s") else ""
    return stem if stem in written else ""


def is_english_lemma(word: str) -> bool:
    return word in load_english_model().word_classes


def _find_stem(word: str, word_class: str, word_classes: Mapping[str, str]) -> str:
    """Return the lemma of `word` as a noun or a verb, or "" if it is no inflected form of one."""
    start, hyphen, last = _POSSESSIVE.sub("", word).rpartition("-")

    def has_class(lemma: str, letter: str) -> bool:
        return letter in word_classes.get(lemma, "").lower()

    if _POSSESSIVE.search(word):
        return start + hyphen + last if has_class(last, "n") else ""
    if word_class not in INFLECTIONS or has_class(last, word_class) or (hyphen and word_class != "n"):
        return ""
    stems = [load_irregular_forms().get((last, word_class), "")]
    stems += [stem for ending in INFLECTIONS[word_class] for stem in iter_stems(last, ending)]
    return next((start + hyphen + stem for stem in stems if has_class(stem, word_class)), "")
