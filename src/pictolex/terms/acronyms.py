"""Acronyms that a text defines, as in "World Health Organization (WHO)" (Schwartz and Hearst 2003)."""

from collections import Counter, defaultdict

import numpy as np
from rapidfuzz.distance import LCSseq

from pictolex.terms.citation import Variants
from pictolex.terms.token_table import Spans, TokenTable

MAX_ACRONYM_LENGTH = 10  # characters
MAX_EXTRA_WORDS = 2  # that a long form may have beyond one for each letter, such as "for" and "and"
MIN_CONTENT_LENGTH = 5  # a word with this many letters is expected to give its initial to the acronym


def is_acronym(word: str) -> bool:
    return (
        2 <= len(word) <= MAX_ACRONYM_LENGTH
        and " " not in word
        and sum(map(str.isupper, word)) >= max(2, len(word) / 2)
    )


def find_definitions(table: TokenTable) -> dict[str, str]:
    """Return each defined acronym's most frequent long form. Either of the two may be the one in parentheses."""
    opens = np.array([text.rstrip().endswith(("(", "（")) for text in table.corpus.writing.separators], bool)
    clause_starts, spans = np.flatnonzero(table.breaks), defaultdict(list)
    for token in np.flatnonzero(opens[table.separator_ids] & (np.diff(table.line_ids, prepend=-1) == 0)).tolist():
        clause = np.searchsorted(clause_starts, token)
        before, inside = (clause_starts[clause - 1], token), (token, clause_starts[clause + 1])
        for short, (start, stop) in ((token, before), (token - 1, inside)):
            acronym = table.forms[table.form_ids[short]]
            is_candidate = is_acronym(acronym) and (short < token or inside[1] == token + 1)
            if is_candidate and (length := _count_defining_words(acronym, table.get_forms(start, stop))):
                spans[acronym].append((0, stop - length, stop))
    definitions = {}
    for acronym, rows in spans.items():
        long_forms = Spans(*np.array(rows).T)
        keys = table.keys(long_forms.starts, long_forms.stops)
        is_usual = keys == Counter(keys.tolist()).most_common(1)[0][0]
        definitions[acronym] = Variants(table, long_forms.select(is_usual)).list_forms()[0]
    return definitions


def _count_defining_words(acronym: str, words: list[str]) -> int:
    """Return how many of the last `words` spell `acronym`, or 0.

    They must contain its letters in order, and it must contain their initials, with one exception in four.
    """
    letters = "".join(filter(str.isalpha, acronym.lower()))
    text = " ".join(words[-len(letters) - MAX_EXTRA_WORDS :]).lower()
    index = len(text)
    for position in reversed(range(len(letters))):
        index = text.rfind(letters[position], 0, index)
        while not position and index > 0 and text[index - 1] != " ":
            index = text.rfind(letters[position], 0, index)
        if index < 0:
            return 0
    initials = "".join(word[0] for word in text[index:].split() if len(word) >= MIN_CONTENT_LENGTH)
    has_initials = LCSseq.similarity(initials, letters) >= len(initials) - len(initials) // 4
    return len(text[index:].split()) if has_initials and len(text) - index >= 2 * len(acronym) else 0
