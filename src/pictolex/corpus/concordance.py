"""An example line, truncated to the part around the word that it shows."""

import re
import unicodedata
from typing import NamedTuple

from pictolex.core.entries import Headword
from pictolex.core.typed import UNPRINTABLE

MAX_LINE_LENGTH = 240  # characters
MAX_SUFFIX_LENGTH = 4  # letters that may follow a word where the text inflects it
FOLDED_CHARACTERS = str.maketrans("ı’_şţõûيىك", "i' șțőűییک")  # with the legacy letters of `Language`


class ConcordanceLine(NamedTuple):
    """`word` is the headword as the line writes it, or empty if it was not found there."""

    before: str
    word: str
    after: str

    def __str__(self) -> str:
        return "".join(self)

    def truncate(self, max_length: int) -> ConcordanceLine:
        """Return the whole words around `word` that fit in about `max_length` characters."""
        before, word, after = self
        max_before = max(max_length // 2, max_length - len(after))
        if len(before) > max_before:
            before = "…" + re.sub(r"^\S{,20}\s", "", before[-max_before:])
        if len(after) > (max_after := max_length - len(before)):
            after = re.sub(r"\s\S{,20}$", "", after[: max(0, max_after)]) + "…"
        return ConcordanceLine(before, word, after)


def build_concordance_line(line: str, headword: Headword) -> ConcordanceLine:
    return _split_at_match(" ".join(UNPRINTABLE.sub(" ", line).split()), headword).truncate(MAX_LINE_LENGTH)


def _split_at_match(line: str, headword: Headword) -> ConcordanceLine:
    """Prefer a whole word, then one with a suffix, then any match in a script that has no spaces."""
    searched = _fold_characters(line)
    matches = []
    for form in map(_fold_characters, (headword.text, *headword.forms)):
        start = searched.find(form) if form else -1
        while start >= 0:
            stop = end = start + len(form)
            while end < len(line) and _is_letter(line[end]):
                end += 1
            if not (start and _is_letter(line[start - 1])) and end - stop <= min(MAX_SUFFIX_LENGTH, len(form) - 1):
                matches.append((end - stop, -len(form), start, end))
            elif unicodedata.category(form[0]) == "Lo":
                matches.append((MAX_SUFFIX_LENGTH + 1, -len(form), start, stop))
            start = searched.find(form, stop)
    if not matches:
        return ConcordanceLine("", "", line)
    *_, start, end = min(matches)
    return ConcordanceLine(line[:start], line[start:end], line[end:])


def _fold_characters(text: str) -> str:
    """Fold `text` without changing its length, so that an index in the result is an index in `text`."""
    return text.replace("İ", "i").lower().translate(FOLDED_CHARACTERS)


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"
