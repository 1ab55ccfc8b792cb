"""Telling a line that was left untranslated from one that is the same in both languages, such as a name."""

import re
from collections import Counter
from collections.abc import Iterable

WORD = re.compile(r"[^\W\d_]+")
NAME = re.compile(r".*(?:\d|\w[A-Z])")  # PDF, iPhone, MP3
MIN_SIMILARITY = 90  # in per cent; a copy may differ in case, punctuation or a word
COMPARED_CHARACTERS = 500  # the comparison is quadratic
MIN_COMMON_FRACTION = 0.8  # of a copy's words; with fewer, the lines are in two languages that are spelled alike
MAX_TERM_WORDS, MAX_TERM_BYTES = 3, 40  # bytes, for scripts without spaces
# A word is the same in both languages if both sides have it in this fraction of the translated lines where either does.
# It is low because such a word also has synonyms, suffixes and compounds.
MIN_INVARIANT_FRACTION = 0.25
MAX_TRANSLATED_FRACTION = 1 / 3  # of the known words in a line that is rightly the same
HIGH_COPY_RATE = 0.05  # of the lines; from here a short line that is the same is likelier a copy than a name


def find_similar_pairs(sources: list[str], targets: list[str]) -> list[int]:
    """Return the indices at which the two lines are the same, or nearly."""
    from rapidfuzz import fuzz, process, utils

    if max(map(len, sources), default=0) > COMPARED_CHARACTERS:
        sources, targets = ([line[:COMPARED_CHARACTERS] for line in side] for side in (sources, targets))
    scores = process.cpdist(
        sources, targets, scorer=fuzz.ratio, processor=utils.default_process, score_cutoff=MIN_SIMILARITY
    )
    return [index for index in scores.nonzero()[0].tolist() if WORD.search(sources[index])]


def is_short(line: str) -> bool:
    return len(line.encode(errors="replace")) <= MAX_TERM_BYTES and len(line.split()) <= MAX_TERM_WORDS


def _extract_words(line: str) -> set[str]:
    return set(WORD.findall(line.casefold()))


class CopyClassifier:
    """Classifies similar pairs by whether their words are invariant in a sample of the `translated` pairs.

    `short_lines` counts the short lines that are similar, and `long_rate` is the fraction of all lines that are similar
    and long.
    """

    def __init__(self, translated: Iterable[tuple[str, str]], short_lines: Counter[str], long_rate: float) -> None:
        either, both = Counter[str](), Counter[str]()
        for pair in translated:
            source, target = map(_extract_words, pair)
            either.update(source | target)
            both.update(source & target)
        self._is_invariant = {word: both[word] >= MIN_INVARIANT_FRACTION * count for word, count in either.items()}
        self._short_lines, self._has_many_copies = short_lines, long_rate >= HIGH_COPY_RATE

    def is_copy(self, source: str, target: str) -> bool:
        source_words = _extract_words(source)
        words = source_words & _extract_words(target)
        if len(words) < MIN_COMMON_FRACTION * len(source_words):
            return False
        known = [self._is_invariant[word] for word in words if word in self._is_invariant]
        if known.count(False) > MAX_TRANSLATED_FRACTION * len(known):
            return True
        if not is_short(source):
            return 2 * sum(known) < len(words)
        # A term that is the same each time is meant so: a translator would not skip it every time.
        return self._has_many_copies and not known and self._short_lines[source] < 2 and not NAME.match(source)
