"""A language: how its words are normalized, cased and sorted. It imports nothing heavy, so a look-up stays quick."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from pictolex.core.folding import fold_word, normalize_text, to_nfc
from pictolex.core.tags import get_language_code
from pictolex.core.vocabulary import Vocabulary
from pictolex.corpus.collation import ALPHABETS, Alphabet, strip_accents

DOTLESS_I = {"tr", "az", "crh", "gag"}  # these pair I with ı, and İ with i
CAPITALIZED_NOUNS = {"de", "lb", "gsw", "nds", "bar", "pdc"}
# These write a shortened article or preposition against the next word, as in l'eau.
ELISIONS = {
    "fr": "c d j l m n s t qu jusqu lorsqu puisqu quoiqu",
    "it": "c d l m n s t v un all dall dell nell sull coll quell quest nessun",
    "ca": "d l m n s t",
    "oc": "d l m n s t qu",
}
# What older encodings and keyboards had in place of a language's own letters. Each is right in some other language.
LEGACY_LETTERS = {
    **{key: {"ş": "ș", "Ş": "Ș", "ţ": "ț", "Ţ": "Ț"} for key in ("ro", "mo", "rup")},
    **{key: {"ș": "ş", "Ș": "Ş"} for key in ("tr", "az", "crh", "kmr", "ku", "tk")},
    **{key: {"ي": "ی", "ى": "ی", "ك": "ک"} for key in ("fa", "prs", "ur", "ckb")},
    "hu": {"õ": "ő", "Õ": "Ő", "û": "ű", "Û": "Ű"},
    "yo": {"e\u0329": "ẹ", "E\u0329": "Ẹ", "o\u0329": "ọ", "O\u0329": "Ọ", "s\u0329": "ṣ", "S\u0329": "Ṣ"},
    "bn": {"ত্\u200d": "ৎ"},
    "ml": {"ണ്\u200d": "ൺ", "ന്\u200d": "ൻ", "ര്\u200d": "ർ", "ല്\u200d": "ൽ", "ള്\u200d": "ൾ", "ക്\u200d": "ൿ"},
}


@dataclass(frozen=True)
class Language:
    """`tag` is a BCP 47 tag as the user wrote it, or empty if the language was not named."""

    tag: str = ""

    @cached_property
    def code(self) -> str:
        """The shortest code of the language alone: "pt" for pt-BR, por or Portuguese."""
        return get_language_code(self.tag)

    @property
    def is_private(self) -> bool:
        """Whether the code is one of those from qaa to qtz, which stand for any language."""
        return len(self.code) == 3 and "qaa" <= self.code <= "qtz"

    @property
    def elisions(self) -> list[str]:
        """The words that lose their vowel to an apostrophe, without it."""
        return ELISIONS.get(self.code, "").split()

    @property
    def capitalises_nouns(self) -> bool | None:
        """None if the language was not named, or has a private code."""
        return self.code in CAPITALIZED_NOUNS if self.code and not self.is_private else None

    def normalize(self, text: str) -> str:
        """Apply `normalize_text`, and replace the language's legacy letters. Letter case is kept."""
        return self._replace_legacy_letters(normalize_text(text))

    def lower(self, word: str) -> str:
        # Unicode's default leaves a stray dot on the i of İ.
        return self._lower_dotless_i(word).lower().replace("i\u0307", "i")

    @property
    def key(self) -> Callable[[str], str]:
        """Returns one key for all the ways to type one word. Most languages share one function."""
        return self._fold_word if self._has_dotless_i or self.code in LEGACY_LETTERS else fold_word

    def search_key(self, word: str) -> str:
        """`key` without accents, for someone whose keyboard lacks them."""
        return strip_accents(self.key(word))

    def vocabulary(self, words: Iterable[str]) -> Vocabulary:
        return Vocabulary(words, self.key)

    def alphabet(self, letters: str | None = None) -> Alphabet:
        """The order of these letters, which are separated by spaces, or else the language's usual one."""
        return Alphabet(letters or ALPHABETS.get(self.code, ""), self.lower, self.capitalize, is_whole=bool(letters))

    def capitalize(self, word: str) -> str:
        """Capitalize the first letter, which may follow an apostrophe."""
        start = len(word) - len(word.lstrip("'ʻʼ"))
        first = word[start : start + 1]
        return word[:start] + ("İ" if first == "i" and self._has_dotless_i else first.title()) + word[start + 1 :]

    @cached_property
    def _has_dotless_i(self) -> bool:
        return self.code in DOTLESS_I

    def _lower_dotless_i(self, word: str) -> str:
        return to_nfc(word).replace("I", "ı") if self._has_dotless_i else word

    def _replace_legacy_letters(self, text: str) -> str:
        if self.code not in LEGACY_LETTERS:
            return text
        for legacy, current in LEGACY_LETTERS[self.code].items():
            text = text.replace(legacy, current)
        return to_nfc(text)

    def _fold_word(self, word: str) -> str:
        return self._replace_legacy_letters(fold_word(self._lower_dotless_i(word)))
