"""What counts as the same word, and alphabetical order."""

import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pictolex.corpus.language import Language


@pytest.mark.parametrize(
    ("tag", "typed", "word"),
    [
        ("", "HA’U", "ha'u"),
        ("", "ha`u", "ha'u"),
        ("", "haʼu", "ha'u"),
        ("", "Wörter\u00adbuch", "wörterbuch"),
        ("", "\u200fשָׁלוֹם", "שלום"),
        ("ar", "كَلْب", "كلب"),
        ("ru", "молоко\u0301", "молоко"),
        ("", "ice_cream", "ice cream"),
        ("", "e\u0301te\u0301", "été"),
        ("", "İnsan", "insan"),
        ("tr", "Işık", "ışık"),
        ("tr-TR", "I\u0307NSAN", "insan"),
    ],
)
def test_the_ways_to_type_a_word_find_it(tag, typed, word):
    assert Language(tag).vocabulary(["other", word]).row(typed) == 1
    assert Language(tag).vocabulary(["other", typed]).row(word) == 1


@pytest.mark.parametrize(("tag", "one", "other"), [("tr", "Ilık", "ilik"), ("", "che'", "che"), ("", "año", "ano")])
def test_different_words_stay_apart(tag, one, other):
    assert Language(tag).key(one) != Language(tag).key(other)


def test_search_ignores_accents_but_not_vowel_signs():
    assert [Language().search_key(word) for word in ("Łódź", "Yàlla", "किताब")] == ["lodz", "yalla", "किताब"]


@pytest.mark.parametrize(
    ("tag", "letters", "words", "initials"),
    [
        ("", None, "12 abc ábc Abd ɓa ça cb 'da", "# A A A Ɓ C C D"),
        ("fi", None, "aamu zeta åland äiti öljy", "A Z Å Ä Ö"),
        ("cs", None, "cena čaj hora chata ihned", "C Č H Ch I"),
        ("tr", None, "hız Işık ızgara İnek ip", "H I I İ İ"),
        ("vi", None, "anh ăn ấm ập ba", "A Ă Â Â B"),
        ("ru", None, "ежи ёлка ель иск йод", "Е Е Е И Й"),
        ("qaa", "a ch ch' c b '", "ab cha ch'a ca ba bb b' 'a", "A Ch Ch' C B B B '"),
    ],
)
def test_alphabetical_order(tag, letters, words, initials):
    alphabet = Language(tag).alphabet(letters)
    assert sorted(set(words.split()), key=alphabet.sort_key) == words.split()
    assert [alphabet.initial(unicodedata.normalize("NFD", word)) for word in words.split()] == initials.split()


def test_a_key_needs_no_heavy_library():
    code = "import sys; from pictolex.corpus.language import *; Language('tr').key('I'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"polars", "numba", "scipy", "simplemma"} & set(loaded)


SPELLINGS = st.lists(st.text("aAeéÉ\u0301iIıİß_ '’", min_size=1, max_size=3), max_size=30)


@given(SPELLINGS, SPELLINGS, st.sampled_from(["", "tr"]))
def test_many_words_are_found_as_each_is_alone(few, many, tag):
    language = Language(tag)
    known, asked = language.vocabulary(few[:4]), language.vocabulary([*many, *few])
    assert known.rows(asked).tolist() == list(map(known.row, asked))
    joined = known.union(asked)
    assert joined.word_keys == list(map(language.key, joined))


@pytest.mark.parametrize(("typed", "word"), [("اكل", "أَكَلَ"), ("امن", "آمن"), ("اسلام", "إسلام"), ("שלום", "שָׁלוֹם")])
def test_search_ignores_hamza_madda_and_vowel_points(typed, word):
    assert Language().search_key(typed) == Language().search_key(word)
