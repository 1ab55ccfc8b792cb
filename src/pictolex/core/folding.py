"""Unicode normalization and case folding for any language. `Language.key` adds what is particular to one."""

import re
import unicodedata
from collections.abc import Iterable

# Soft hyphens, direction marks, word joiners and the Arabic tatweel.
_IGNORABLE = "\u00ad\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff\u0640"
_CANTILLATION = "".join(map(chr, range(0x591, 0x5B0)))
VARIANTS = (
    dict.fromkeys(_IGNORABLE + _CANTILLATION, "") | dict.fromkeys("’‘`´", "'") | dict.fromkeys("\u2010\u2011", "-")
)
# Letters that Unicode keeps only for older encodings: ĳ, ŀ, ſ, ǆ, ligatures, Arabic presentation forms, and fullwidth
# and halfwidth forms. NFKC on all text would also change superscript tone numbers and the ʰ of aspirated consonants.
_COMPATIBILITY_LETTERS = "ĲĳĿŀſǄ-ǌǱ-ǳ\ufb00-\ufb17\ufb50-\ufdcf\ufe80-\ufefc０-９Ａ-Ｚａ-ｚ\uff66-\uff9f"
_VARIANT = re.compile(f"[{''.join(VARIANTS)}{_COMPATIBILITY_LETTERS}]")
_LETTER_APOSTROPHE = re.compile("[ʼʻꞌ]")
# Hebrew and Arabic vowel marks, Cyrillic stress marks, and the dot that Unicode leaves on the i of İ.
_OPTIONAL_MARK = re.compile(
    "[\u05b0-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652\u0670]|(?<=[а-яєії])\u0301|(?<=i)\u0307"
)
# One fast test for all three patterns.
_NEEDS_FOLDING = re.compile(f"[{''.join(VARIANTS)}{_COMPATIBILITY_LETTERS}ʼʻꞌ\u0301\u0307\u05b0-\u05c7\u064b-\u0670]")


def to_nfc(text: str) -> str:
    """Compose accents, so that composed and decomposed spellings are equal."""
    return unicodedata.normalize("NFC", text)


def normalize_text(text: str) -> str:
    """Compose accents, use plain apostrophes, hyphens and letters, and remove marks that are no part of a spelling."""
    if text.isascii():
        return text.replace("`", "'")
    return to_nfc(_VARIANT.sub(lambda match: VARIANTS.get(match[0], unicodedata.normalize("NFKC", match[0])), text))


def fold_word(word: str) -> str:
    """Return one key for all the ways to type a word in any language.

    It ignores letter case, the kind of apostrophe, optional marks, and whether spaces or underscores join a phrase.
    """
    if word.isascii():
        return word.lower().replace("_", " ").replace("`", "'")
    word = to_nfc(word.casefold()).replace("_", " ")
    if _NEEDS_FOLDING.search(word):
        word = _LETTER_APOSTROPHE.sub("'", _OPTIONAL_MARK.sub("", normalize_text(word))) or word
    return word


def fold_words(words: Iterable[str]) -> list[str]:
    """Apply `fold_word` to `words`, skipping those of the letters a to z alone, which are most."""
    return [word if word.isascii() and word.isalpha() and word.islower() else fold_word(word) for word in words]
