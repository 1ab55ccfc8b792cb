"""The variants of a phrase in a text, and the form that a glossary would print."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from pictolex.core.arrays import Doubles, Floats
from pictolex.corpus.language import Language
from pictolex.morphology.lemma_tables import look_up_lemmas
from pictolex.terms.token_table import Spans, TokenTable

MIN_VARIANT_SHARE = 0.03  # of the most frequent variant's weight, that a less inflected one needs to be cited
MIN_LABEL_WEIGHT = 0.1  # of a span, so that the heading for a term's plural is not cited for its singular
MIN_CAPITAL_SHARE = 0.7  # of the evidence, for a word to keep its capital
LEMMA_CASE_WEIGHT = 0.3  # of the lemma's usual letter case, beside the evidence of the phrase's own occurrences
MAX_ENDING_LENGTH = 3
MAX_ACRONYM_LENGTH = 4  # a longer word in capitals is taken for part of a heading, if its lemma is lowercase

# In these languages a noun that occurs only inflected is probably in an oblique case, and is cited by its lemma. In
# others it is probably a plural with a meaning of its own, as French "données" and German "Daten" are.
CASE_LANGUAGES = {
    *("be", "bs", "cs", "hr", "pl", "ru", "sk", "sl", "sr", "uk"),
    *("az", "el", "et", "eu", "fi", "hu", "hy", "is", "ka", "kk", "ko", "la", "lt", "lv", "tr"),
}


class Declension(NamedTuple):
    """How a Slavic language's adjectives agree with a following noun in the nominative singular."""

    oblique_endings: str  # a pattern for an adjective's endings outside the nominative
    paradigms: str  # alternatives, each with the masculine, the feminine, the neuter and a genitive ending
    feminine: str  # a pattern for the lemmas of nouns
    neuter: str
    follows_noun: bool = False  # an adjective may also end the phrase


DECLENSIONS = {
    "ru": Declension(
        "ого|его|ому|ему|ыми|ими|ым|им|ом|ем|ой|ей|ую|юю|ых|их",
        "ый ая ое ого, ий ая ое ого, ой ая ое ого, ий ая ее его, ий яя ее его",
        "а|(?<!м)я|сть|пись|связь|сеть|память|цепь|модель|панель|^цель|^роль",
        "[оеё]|мя",
    ),
    "uk": Declension("ього|ого|ому|ими|им|ої|ій|ою|их|у", "ий а е ого, ій я є ього", "а|ія|ця|сть", "[оеє]|ння|ття"),
    "pl": Declension(
        "i?ego|i?emu|[yi]mi|[yi]m|[yi]ch|i?ej|ą",
        "y a e ego, i a ie iego, i ia ie iego",
        "a|ść",
        "[oeę]|um",
        follows_noun=True,
    ),
    "cs": Declension("ého|ému|ými?|ém|ých|ou|é|ího|ímu|ími?|ích", "ý á é ého, í í í ího", "[ae]|ost", "[oí]|um"),
}
# The strong nominative ending of a German adjective, by a determiner that shows the gender of a singular noun.
GERMAN_ENDINGS = {
    "das": "es",
    "ins": "es",
    "den": "er",
    "einen": "er",
    "die": "e",
    "eine": "e",
    "zur": "e",
}
MIN_UNKNOWN_ADJECTIVE_LENGTH = 9  # a shorter word that is its own lemma may be a preposition, as "zwischen" is
_GERMAN_ENDING = re.compile("(?<=.{3})e[mnrs]?$")


class Variants:
    """The `spans` of one phrase, which count equally unless they have `weights`."""

    def __init__(self, table: TokenTable, spans: Spans, weights: Floats | Doubles | None = None) -> None:
        self.table = table
        self._weights: dict[str, float] = defaultdict(float)
        self._starts: dict[str, list[int]] = defaultdict(list)
        self._lengths: dict[str, int] = {}
        self._labels: set[str] = set()
        texts: dict[tuple[bytes, bytes], str] = {}
        span_weights = [1.0] * len(spans.starts) if weights is None else weights.tolist()
        for start, stop, weight in zip(spans.starts.tolist(), spans.stops.tolist(), span_weights, strict=True):
            code = table.form_ids[start:stop].tobytes(), table.separator_ids[start + 1 : stop].tobytes()
            written = texts.get(code) or texts.setdefault(code, table.get_text(start, stop))
            text = written.lower()
            self._weights[text] += weight
            if weight >= MIN_LABEL_WEIGHT and table.line_lengths[start] == stop - start:
                self._labels.add(text)
            if self._lengths.setdefault(text, stop - start) == stop - start:
                self._starts[text].append(start)
        self._capitalized = {written.lower() for written in texts.values() if written != written.lower()}

    def list_forms(self) -> list[str]:
        """Return each variant in its usual letter case, the most frequent first."""
        texts = sorted(self._weights, key=lambda text: -self._weights[text])
        return [self.table.join_words(self._starts[text][0], self._truecase(text)) for text in texts]

    def list_distinct_phrases(self) -> list[str]:
        """Return a variant for each sequence of lemmas, so that matching them all finds each occurrence once."""
        spans = {text: (starts[0], starts[0] + self._lengths[text]) for text, starts in self._starts.items()}
        keys = self.table.keys(*np.array(list(spans.values())).T).tolist()
        return list(dict(zip(keys, spans, strict=True)).values())

    def remove_heading_capitals(self) -> None:
        """Lower each word that only headings capitalize, if the lemmatizer's table has it in lowercase alone."""
        starts, table = np.array(self._starts[self._cited]), self.table
        for offset, word in enumerate(() if table.capitalizes_nouns else self.words):
            if word[0].isupper() and word[1:].islower():
                has_evidence = (table.spelling_weights[starts + offset] == 1).any()
                if not has_evidence and look_up_lemmas([word, word.lower()], table.language).keys() == {word.lower()}:
                    self.words[offset] = word.lower()

    def get_lemma(self) -> str:
        """Return the lemma of a phrase that is cited as one word, and otherwise the empty string."""
        return self.lemmas[0] if len(self.lemmas) == 1 else ""

    @cached_property
    def start(self) -> int:
        """The first token of an occurrence of the cited variant."""
        return self._starts[self._cited][0]

    @cached_property
    def words(self) -> list[str]:
        """The words of the cited variant, in their usual letter case."""
        return self._truecase(self._cited)

    @cached_property
    def lemmas(self) -> list[str]:
        return self._get_lemmas(self._cited)

    @cached_property
    def is_label(self) -> bool:
        """Whether the cited variant is a whole line somewhere, and so is not inflected by any sentence."""
        return self._cited in self._labels

    @cached_property
    def _cited(self) -> str:
        """Among the frequent variants, that with the fewest inflected words; then a label; then the shortest."""

        def rank_variant(text: str) -> tuple[int, bool, int, float]:
            start, lemmas = self._starts[text][0], self._get_lemmas(text)
            pairs = zip(self.table.get_forms(start, start + len(lemmas)), lemmas, strict=True)
            inflected_count = sum(form.lower() != lemma.lower() for form, lemma in pairs)
            return inflected_count, text not in self._labels, sum(map(str.isalpha, text)), -self._weights[text]

        min_weight = MIN_VARIANT_SHARE * max(self._weights.values())
        frequent = [text for text, weight in self._weights.items() if weight >= min_weight]
        return min(frequent, key=rank_variant) if len(frequent) > 1 else frequent[0]

    def _get_lemmas(self, text: str) -> list[str]:
        start = self._starts[text][0]
        return [
            self.table.lemmas[index] for index in self.table.lemma_ids[start : start + self._lengths[text]].tolist()
        ]

    def _truecase(self, text: str) -> list[str]:
        """Return a variant's words without the capitals that sentence starts and headings explain."""
        table, words = self.table, []
        if text not in self._capitalized:
            return table.get_forms(self._starts[text][0], self._starts[text][0] + self._lengths[text])
        for offset, lemma in enumerate(self._get_lemmas(text)):
            tokens = np.array(self._starts[text]) + offset
            votes: dict[str, float] = defaultdict(float)
            # Where nouns have capitals, the last word keeps its own in labels too: "Haben" (credit), not "haben".
            is_noun_position = table.capitalizes_nouns and offset == self._lengths[text] - 1
            weights = table.spelling_weights[tokens].clip(min=float(is_noun_position))
            for form_id, weight in zip(table.form_ids[tokens].tolist(), weights.tolist(), strict=True):
                votes[table.forms[form_id]] += weight
            lowercase = next(iter(votes)).lower()
            lowercase_weight = votes.pop(lowercase, 0)
            capitalized = max(votes, key=votes.__getitem__, default=lowercase)
            has_inner_capital = capitalized[1:] != capitalized[1:].lower()
            is_acronym = has_inner_capital and not (capitalized.isupper() and len(capitalized) > MAX_ACRONYM_LENGTH)
            if is_noun_position and capitalized.isalpha() and not is_acronym and capitalized.capitalize() in votes:
                capitalized = capitalized.capitalize()
            prior = float(is_acronym or lemma != lemma.lower())
            weight = sum(votes.values())
            share = (weight + LEMMA_CASE_WEIGHT * prior) / (weight + lowercase_weight + LEMMA_CASE_WEIGHT)
            words.append(capitalized if share >= (0.5 if is_noun_position else MIN_CAPITAL_SHARE) else lowercase)
        return words


def cite_phrases(phrases: Sequence[Variants], language: Language) -> list[str]:
    """Return each phrase's citation form: its least inflected variant, put into the nominative where that is known."""
    words = [phrase.words for phrase in phrases]
    if language.code == "de":
        words = [_decline_german(phrase) for phrase in phrases]
    elif language.code in CASE_LANGUAGES:
        declension = DECLENSIONS.get(language.code)
        forms = [
            form
            for phrase in words
            for word in phrase
            for paradigm in _list_paradigms(word, declension)
            for form in paradigm
        ]
        known = look_up_lemmas([*forms, *(lemma.lower() for phrase in phrases for lemma in phrase.lemmas)], language)
        words = [_decline_nominative(phrase, declension, known) for phrase in phrases]
    return [phrase.table.join_words(phrase.start, cited) for phrase, cited in zip(phrases, words, strict=True)]


def _list_paradigms(word: str, declension: Declension | None) -> list[list[str]]:
    """Return the possible paradigms of `word`, if it ends as an adjective in an oblique case does."""
    if not declension or not (match := re.fullmatch(f"(.{{2,}}?)(?:{declension.oblique_endings})", word.lower())):
        return []
    return [[match[1] + ending for ending in paradigm.split()] for paradigm in declension.paradigms.split(", ")]


def _find_paradigms(word: str, declension: Declension | None, known: Mapping[str, str]) -> list[list[str]]:
    """Return those of an adjective: their forms are all `known`, or are those of a Russian participle."""
    paradigms = _list_paradigms(word, declension)
    return [forms for forms in paradigms if forms[0].endswith(("емый", "нный")) or all(form in known for form in forms)]


def _decline_nominative(phrase: Variants, declension: Declension | None, known: Mapping[str, str]) -> list[str]:
    """Replace a single word by its lemma, or any oblique adjectives and their noun by the nominative singular."""
    words, paradigms = phrase.words, []
    for word in words[:-1]:
        if not (valid := _find_paradigms(word, declension, known)):
            break
        paradigms.append(valid[0])
    noun = phrase.lemmas[len(paradigms)].lower()
    if phrase.is_label or (len(words) > 1 and not declension) or (known and noun not in known):
        return words
    nominatives = [noun]
    if declension and len(words) == 1:
        nominatives = [_find_noun_gender(phrase.table, noun, declension)]
    if declension and len(words) > 1:
        gender = (
            1
            if re.search(f"(?:{declension.feminine})$", noun)
            else 2
            if re.search(f"(?:{declension.neuter})$", noun)
            else 0
        )
        # The word is no noun if it ends as a nominative adjective does, or is a participle whose lemma is the verb.
        if (
            re.search("(?:ый|ий|ой|ые|[ýyí])$", noun)
            or Levenshtein.distance(noun, words[len(paradigms)].lower()) > MAX_ENDING_LENGTH
        ):
            return words
        nominatives = [*(forms[gender] for forms in paradigms), noun]
        if declension.follows_noun and len(words) == len(nominatives) + 1 and words[-2].lower() != noun:
            nominatives += [forms[gender] for forms in _find_paradigms(words[-1], declension, known)[:1]]
    return [*map(_copy_case, words, nominatives, strict=False), *words[len(nominatives) :]]


def _find_noun_gender(table: TokenTable, lemma: str, declension: Declension) -> str:
    """Return an adjective that serves as a noun, as "переменная" does, in its gender, and any other `lemma` unchanged.

    It serves as one if the text has one nominative in another gender, and none in the masculine.
    """
    for masculine, *others, _ in map(str.split, declension.paradigms.split(", ")):
        if lemma.endswith(masculine) and lemma not in table.lowercase_forms:
            forms = {lemma.removesuffix(masculine) + ending for ending in others} & table.lowercase_forms
            if len(forms) == 1:
                return forms.pop()
    return lemma


def _decline_german(phrase: Variants) -> list[str]:
    """Give the adjectives before a noun their strong nominative ending, as in "Europäisches Parlament"."""
    table, (*adjectives, noun), lemma = phrase.table, phrase.words, phrase.lemmas[-1]
    stems = [_GERMAN_ENDING.sub("", word) for word in adjectives]
    are_adjectives = all(
        stem != word
        and (word.lower() != base.lower() or len(word) >= MIN_UNKNOWN_ADJECTIVE_LENGTH)
        and (word.islower() or stem.lower() == base.lower())
        for word, stem, base in zip(adjectives, stems, phrase.lemmas, strict=False)
    )
    is_determined = table.is_stop_word[table.lemma_ids[phrase.start]]
    if not adjectives or not are_adjectives or is_determined or phrase.is_label or not noun.istitle():
        return phrase.words
    if noun.lower() not in (lemma.lower() + ending for ending in ("", "s", "es")):
        return [*(stem + "e" for stem in stems), noun]  # a plural
    noun = noun[: len(lemma)]
    ending = _find_german_ending(table, table.lemma_ids[phrase.start + len(adjectives)], noun.lower())
    return [*(stem + ending for stem in stems), noun] if ending else phrase.words


def _find_german_ending(table: TokenTable, lemma_id: int, noun: str) -> str:
    """Return the ending that the determiners before the singular `noun` imply, or the empty string."""
    votes = Counter[str]()
    for token in np.flatnonzero(table.lemma_ids == lemma_id).tolist():
        *_, second, first, form = "", "", *(word.lower() for word in table.get_forms(max(0, token - 2), token + 1))
        if form != noun:
            continue
        if first in GERMAN_ENDINGS:
            votes[GERMAN_ENDINGS[first]] += 1
        elif second == "der" and first.endswith(("e", "en")):  # masculine before -e, and feminine before -en
            votes["er" if first.endswith("e") else "e"] += 1
        elif second in GERMAN_ENDINGS and first.endswith(("e", "en")):
            votes[GERMAN_ENDINGS[second]] += 1
    return max(votes, key=votes.__getitem__, default="")


def _copy_case(model: str, word: str) -> str:
    return model if model.lower() == word else word.capitalize() if model.istitle() else word
