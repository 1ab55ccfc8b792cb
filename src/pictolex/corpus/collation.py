"""Alphabetical order, with letters such as ch or ä in the positions that a language gives them."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from pictolex.core.folding import fold_word

# Where a language departs from the usual order: each group is a usual letter and those that follow it.
# Letters joined by = share a position.
ALPHABETS = {
    "az": "c ç, e ə, g ğ, h x ı, k q, o ö, s ş, u ü",
    "be": "е ё, з і й, у ў",
    "cs": "c č, h ch, r ř, s š, z ž",
    "cy": "c ch, d dd, f ff, g ng, l ll, p ph, r rh, t th",
    "ee": "d dz ɖ, e ɛ, f ƒ, g gb ɣ, h x, k kp, n ny ŋ, o ɔ, t ts, v ʋ",
    "eo": "c ĉ, g ĝ, h ĥ, j ĵ, s ŝ, u ŭ",
    "et": "s š z ž, w õ ä ö ü",
    "fa": "ب پ, ج چ, ز ژ, ق ک گ, ن و ه ی",
    "fo": "a á, d ð, i í, o ó, u ú, y ý, z æ ø",
    "ha": "b ɓ, d ɗ, k ƙ, s sh, t ts, y ƴ",
    "hu": "c cs, d dz dzs, g gy, l ly, n ny, o ö=ő, s sz, t ty, u ü=ű, z zs",
    "ig": "b ch, g gb gh gw, i ị, k kp kw, n ṅ nw ny, o ọ, s sh, u ụ",
    "is": "a á, d ð, e é, i í, o ó, u ú, y ý, z þ æ ö",
    "kk": "а ә, г ғ, е ё, и й, к қ, н ң, о ө, у ұ ү, х һ, ы і",
    "lt": "c č, i y, s š, z ž",
    "lv": "c č, g ģ, k ķ, l ļ, n ņ, s š, z ž",
    "mk": "д ѓ, з ѕ, и ј, л љ, н њ, т ќ, ч џ",
    "mt": "b ċ, f ġ, g għ, h ħ, y ż",
    "pl": "a ą, c ć, e ę, l ł, n ń, o ó, s ś, z ź ż",
    "ro": "a ă â, i î, s ș=ş, t ț=ţ",
    "se": "a á, c č, d đ, n ŋ, s š, t ŧ, z ž",
    "sk": "a ä, c č, h ch, o ô, r ř, s š, z ž",
    "sl": "c č ć, d đ, s š, z ž",
    "sq": "c ç, d dh, e ë, g gj, l ll, n nj, r rr, s sh, t th, x xh, z zh",
    "tr": "c ç, g ğ, h ı, o ö, s ş, u ü",
    "uk": "г ґ, е є, и і ї й",
    "vi": "a ă â, d đ, e ê, o ô ơ, u ư",
    "wo": "e ë, n ñ ŋ",
    "yo": "e ẹ, g gb, o ọ, s ṣ",
    **dict.fromkeys(("bs", "hr", "sr"), "c č ć, d dž đ, l lj, n nj, s š, z ž, д ђ, и ј, л љ, н њ, т ћ, ч џ"),
    **dict.fromkeys(("da", "nb", "nn", "no"), "z æ=ä ø=ö å"),
    **dict.fromkeys(("es", "gl", "eu"), "n ñ"),
    **dict.fromkeys(("fi", "sv"), "z å ä=æ ö=ø"),
    **dict.fromkeys(("fil", "tl"), "n ñ ng"),
}
# The usual order puts the letters of African and phonetic alphabets after those that they are drawn from.
DEFAULT_ORDER = "b ɓ, d ɗ ɖ, e ǝ ə ɛ, f ƒ, g ɣ, i ɨ ɩ, k ƙ, n ɲ ŋ, o ɔ, s ʃ, u ʉ ʊ, v ʋ, y ƴ, z ʒ, и й"
_UNACCENTED = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ŧ": "t", "ı": "i", "æ": "ae", "œ": "oe"}
)
_ACCENTS = re.compile("[\u0300-\u036f\u0653-\u0655]")  # with the Arabic madda and hamza
_FIRST_RANK = 0x100  # above every character that a sort key uses for something else


def strip_accents(word: str) -> str:
    """For lower-case text. The vowel signs of Indic and other scripts are letters, and stay."""
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", _to_nfd(word))).translate(_UNACCENTED)


class Alphabet:
    """`letters` is the whole alphabet in order, or else departures from the usual order as in `ALPHABETS`.

    A letter that it does not name sorts as the same one without accents, or else by its code point. Accents, and then
    capitals, only break ties. Apostrophes and hyphens are passed over unless they are named.
    """

    def __init__(
        self, letters: str, lower: Callable[[str], str], capitalize: Callable[[str], str], is_whole: bool
    ) -> None:
        self._lower, self._capitalize = lower, capitalize
        self._weights: dict[str, str] = {}  # two characters for each letter
        self._headings: dict[str, str] = {}
        if is_whole:
            self._add_letters("\x03", letters.replace(",", " ").split())
        else:
            for first, *following in map(str.split, filter(None, f"{DEFAULT_ORDER},{letters}".split(","))):
                self._add_letters(first, following)
        # Longest first. Vietnamese ậ decomposes with its tone mark between a and its circumflex.
        named = sorted(self._weights, key=len, reverse=True)
        patterns = [re.sub("(?<=[a-z])(?=[\u0302\u0306])", "\u0323?", re.escape(letter)) for letter in named]
        self._letter = re.compile("|".join([*patterns, "."]), re.DOTALL)
        self._has_ascii_digraphs = any(len(letter) > 1 and letter.isascii() for letter in named)
        self._get_weight = cache(self._compute_weight)

    def sort_key(self, word: str) -> str:
        """Text whose code-point order is the words' alphabetical order."""
        normalized = self._normalize(word)
        letters = (
            normalized if normalized.isascii() and not self._has_ascii_digraphs else self._letter.findall(normalized)
        )
        return "\x01".join(["".join(map(self._get_weight, letters)), normalized, word.swapcase()])

    def initial(self, word: str) -> str:
        """The letter under which a dictionary lists the word, or # if it has none."""
        for letter in self._letter.findall(self._normalize(word)):
            if heading := self._headings.get(letter) or self._headings.get(letter.replace("\u0323", "")):
                return self._capitalize(heading)
            if self._compute_weight(letter):
                return self._capitalize(strip_accents(letter)[0]) if letter.isalpha() else "#"
        return "#"

    def _add_letters(self, after: str, letters: list[str]) -> None:
        for rank, equals in enumerate(letters, _FIRST_RANK + 1):
            for letter in filter(None, equals.split("=")):
                self._weights[self._normalize(letter)] = after + chr(rank)
                self._headings[self._normalize(letter)] = self._lower(equals.split("=")[0])

    def _normalize(self, word: str) -> str:
        return _to_nfd(fold_word(self._lower(word)))

    def _compute_weight(self, letter: str) -> str:
        if weight := self._weights.get(letter) or self._weights.get(letter.replace("\u0323", "")):
            return weight
        if letter.isspace():
            return "\x02\x02"
        if letter.isdigit():
            return "\x02" + letter
        if unicodedata.category(letter)[0] not in "LM":
            return ""
        return "".join(self._weights.get(base) or base + chr(_FIRST_RANK) for base in strip_accents(letter))


def _to_nfd(word: str) -> str:
    return unicodedata.normalize("NFD", word)
