"""The lemmas that are known before any is learned: from simplemma's tables, and from the user's files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from itertools import chain

import numpy as np

from pictolex.core.arrays import Mask
from pictolex.core.corpus import Corpus
from pictolex.core.progress import log
from pictolex.corpus.language import Language
from pictolex.corpus.truecaser import Truecaser
from pictolex.formats.cache import compute_cached
from pictolex.morphology.english import correct_english_lemmas, is_english_lemma
from pictolex.morphology.table_lookup import get_table

MAX_INFLECTED_FRACTION = 0.12  # of a list of headwords, some of which are also forms of other words, as "saw" is
MAX_ACRONYM_LENGTH, MAX_WORD_LENGTH = 5, 64
MAX_LEARNED_FORMS = 120_000  # bounds the memory. Later forms occur once or twice even in a large corpus
# A table knows over half of the longer tokens of its own language, and a few percent of another's by chance.
MIN_TABLE_COVERAGE, MIN_COVERAGE_TOKENS, MIN_COVERAGE_LENGTH = 0.2, 500, 4
_NON_LETTER = re.compile(r"[\d_.+#/@&]")


def look_up_lemmas(words: Iterable[str], language: Language) -> dict[str, str]:
    """Return the lemma of each of `words` that the table of `language` has in exactly this spelling."""
    return (get_table(language.code).look_up(words) if language.code else None) or {}


def _look_up_forms(cased_forms: Mapping[str, str], language: Language) -> dict[str, str] | None:
    """`cased_forms` has the usual letter case of each form. Return None if `language` has no table."""
    if (known := get_table(language.code).look_up(cased_forms.values())) is None:
        return None
    # Arabic and Hebrew are listed without their vowels, and German nouns with their capitals.
    alternatives = {
        form: [spelling for spelling in (form, language.capitalize(form), language.key(form)) if spelling != cased]
        for form, cased in cased_forms.items()
        if cased not in known
    }
    known |= look_up_lemmas(chain.from_iterable(alternatives.values()), language)
    lemmas = {}
    for form, cased in cased_forms.items():
        lemma = known.get(cased) or next(filter(None, map(known.get, alternatives[form])), "")
        # A much longer lemma spells out an abbreviation, as for "km".
        if lemma and len(lemma) <= 2 * len(form) + 2 and not lemma.endswith("."):
            lemmas[form] = lemma
    return lemmas


@dataclass(frozen=True, eq=False)
class LemmaSources:
    """A corpus of lowercase forms, and what the user said about its language."""

    corpus: Corpus
    language: Language
    is_source: bool = True  # on the other side no word is invented, and simplemma overrules the seed
    listed: Sequence[str] = ()
    seed: Sequence[tuple[str, str]] = ()  # this language first
    seed_affixes: Sequence[str] = ()
    seed_tags: Mapping[str, Sequence[str]] = field(default_factory=dict)
    user_table: Sequence[tuple[str, str]] = ()  # forms and their headwords
    corrections: Mapping[str, str] = field(default_factory=dict)  # as in `Feedback.headwords`
    resegmented: Sequence[str] = ()  # words whose boundaries were learned

    @property
    def is_english(self) -> bool:
        return self.language.code == "en"

    @cached_property
    def truecaser(self) -> Truecaser:
        return Truecaser.fit(self.corpus, self.language)

    @cached_property
    def cased_forms(self) -> list[str]:
        return self.truecaser.truecase(self.corpus.words.words)

    @cached_property
    def is_name(self) -> Mask:
        """Whether each form is usually capitalized, in a language that does not capitalize all nouns."""
        return self.truecaser.is_capitalized & (not self.truecaser.capitalizes_nouns)

    @cached_property
    def library_lemmas(self) -> dict[str, str]:
        """simplemma's lemma, in its letter case, for the forms and the user's words that it knows."""
        if not self.language.code:
            return {}
        words = self.corpus.words.words
        cased_forms = {word: word for word in (*self.listed_words, *self.seed_words)}
        cased_forms |= zip(words, self.cased_forms, strict=True)
        # Opening a large table takes seconds, and a review induces from the same words many times.
        key = [self.language.tag, version("simplemma"), cased_forms]
        record = compute_cached(key, lambda: {"lemmas": _look_up_forms(cased_forms, self.language)})
        get_table(self.language.code).close_if_unused()
        if (lemmas := record["lemmas"]) is None:
            return {}
        counts = self.corpus.counts * np.array([len(word) >= MIN_COVERAGE_LENGTH for word in words])
        coverage = counts @ np.array([word in lemmas for word in words]) / max(1, counts.sum())
        if counts.sum() >= MIN_COVERAGE_TOKENS and coverage < MIN_TABLE_COVERAGE:
            message = "simplemma's table for %s knows only %.0f%% of %s, so it is not used"
            log.warning(message, self.language.tag, 100 * coverage, self.corpus.name)
            return {}
        return self._correct_library_lemmas(lemmas)

    def _correct_library_lemmas(self, lemmas: dict[str, str]) -> dict[str, str]:
        """The tables cut names (Hades, Hade)."""
        words = self.corpus.words.words
        names = {words[row] for row in np.flatnonzero(self.is_name).tolist()}
        for name in names & lemmas.keys():
            if self.language.lower(lemmas[name]) not in names:
                del lemmas[name]
        return correct_english_lemmas(self.corpus, lemmas, names) if self.is_english else lemmas

    @cached_property
    def user_lemmas(self) -> dict[str, str]:
        """The user's table in lower case. A form's first headword counts, and a headword is its own."""
        pairs = [(self.get_form(form), self.get_form(headword)) for form, headword in self.user_table]
        return {headword: headword for _, headword in pairs} | dict(reversed(pairs))

    @cached_property
    def lemmas(self) -> dict[str, str]:
        """In lower case, by the user's table or else by simplemma's."""
        return {form: self.language.lower(lemma) for form, lemma in self.library_lemmas.items()} | self.user_lemmas

    @cached_property
    def listed_words(self) -> list[str]:
        return self._select_single_words(self.listed)

    @cached_property
    def seed_words(self) -> list[str]:
        return self._select_single_words(word for word, _ in self.seed)

    @cached_property
    def absent_words(self) -> list[str]:
        """The listed words that are not in the text as they stand."""
        return [word for word in self.listed_words if word not in self.corpus.words]

    @cached_property
    def uninflected(self) -> set[str]:
        """The forms that stay as they are, and that no other form joins."""
        cased = zip(self.corpus.words, self.cased_forms, strict=True)
        rare = (form for form in self.corpus.words.words[MAX_LEARNED_FORMS:] if form not in self.lemmas)
        return {*rare, *(form for form, spelling in cased if _is_uninflected(spelling))}

    @cached_property
    def fixed_lemmas(self) -> dict[str, str]:
        """The lemmas that nothing learned may change."""
        seed = self.seed_words if self.are_headwords(self.seed_words, default=True) else []
        seed = [word for word in seed if self.is_source or word not in self.lemmas]
        # Translations can part "saw" from "see", but "gave" is no word of its own, whatever they say.
        inflected = {
            form: lemma
            for form, lemma in (self.lemmas.items() if self.is_english else ())
            if not is_english_lemma(form) and is_english_lemma(lemma)
        }
        return (
            inflected
            | {word: word for word in (*self.uninflected, *seed)}
            | self.user_lemmas
            | {word: word for word in self.listed_words}
        )

    @cached_property
    def initial_lemmas(self) -> list[str]:
        """Each form's known lemma, or else the form itself."""
        return [self.fixed_lemmas.get(form) or self.lemmas.get(form, form) for form in self.corpus.words]

    def are_headwords(self, words: Sequence[str], default: bool) -> bool:
        """Return whether few of `words` are inflected, or `default` if most of them have no known lemma."""
        known = [word for word in words if word in self.lemmas]
        if 2 * len(known) <= len(words):
            return default
        return sum(self.lemmas[word] != word for word in known) <= MAX_INFLECTED_FRACTION * len(known)

    def get_form(self, word: str) -> str:
        """Return the text's own spelling of `word`, in lower case."""
        row = self.corpus.words.row(word)
        return self.corpus.words[row] if row >= 0 else self.language.lower(self.language.normalize(word))

    def apply_corrections(self, lemmas: Sequence[str]) -> list[str]:
        """Return each form's lemma after the reviewers' corrections, which may name the form or its lemma."""
        moves = {self.get_form(word): self.get_form(headword) for word, headword in self.corrections.items()}

        def follow_moves(word: str) -> str:
            visited = set()
            while word in moves and word not in visited:
                visited.add(word)
                word = moves[word]
            return word

        pairs = zip(self.corpus.words, lemmas, strict=True)
        return [follow_moves(form if form in moves else lemma) for form, lemma in pairs] if moves else list(lemmas)

    def _select_single_words(self, words: Iterable[str]) -> list[str]:
        words = list(words)
        tokenized = self.corpus.writing.tokenize(words) if words else []
        single = (word for word, tokens in zip(words, tokenized, strict=True) if len(tokens) == 1)
        return list(dict.fromkeys(map(self.get_form, single)))


def _is_uninflected(spelling: str) -> bool:
    """Acronyms, joined phrases, words with digits or symbols, and what is too long to be a word."""
    is_acronym = 1 < len(spelling) <= MAX_ACRONYM_LENGTH and spelling.isupper()
    return is_acronym or len(spelling) > MAX_WORD_LENGTH or bool(_NON_LETTER.search(spelling))
