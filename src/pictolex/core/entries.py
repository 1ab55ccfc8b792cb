"""A dictionary's entries, from ranking to export. This file imports nothing heavy, so a look-up stays quick."""

import unicodedata
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from operator import attrgetter
from typing import NamedTuple

from pictolex.core.decision import CHECKED, NONE, OPEN, REJECTED, SUGGESTED, UNDECIDED, Decision

KINDS = WORD, PHRASE, NAME, NUMBER = "word", "phrase", "name", "number"
# The Universal Dependencies tags that an entry can have, with their names in FieldWorks and their abbreviations.
PARTS_OF_SPEECH = {
    "NOUN": ("Noun", "n."),
    "VERB": ("Verb", "v."),
    "ADJ": ("Adjective", "adj."),
    "ADV": ("Adverb", "adv."),
    "PROPN": ("Proper Noun", "prop. n."),
    "PRON": ("Pronoun", "pron."),
    "DET": ("Determiner", "det."),
    "NUM": ("Numeral", "num."),
    "ADP": ("Adposition", "adp."),
    "CCONJ": ("Coordinating connective", "conj."),
    "SCONJ": ("Subordinating connective", "sub. conj."),
    "AUX": ("Auxiliary verb", "aux."),
    "PART": ("Particle", "part."),
    "INTJ": ("Interjection", "interj."),
}
_ID_SPACE = uuid.UUID("5d0c6a0e-6f0b-4b57-9b7e-70696374316c")
# A translation that is aligned once, or in under a tenth of the occurrences, is usually a slip of the aligner.
MIN_COUNT_IN_USE, MIN_SHARE_IN_USE = 2, 0.1
MIN_LIKELY_CONFIDENCE = 0.5  # a suggestion belongs in a dictionary if it is more likely right than wrong


@dataclass(frozen=True)
class Headword:
    """A word or phrase as a dictionary writes it.

    Where text gives them, `count` is how often it occurs and `forms` are the ways in which it is written there,
    commonest first. `first_spelling` is the one from which a saved entry's identifiers derive, if that is not `text`.
    """

    text: str
    kind: str = WORD
    count: int | None = None
    forms: tuple[str, ...] = ()
    first_spelling: str = ""

    @classmethod
    def of(cls, text: str) -> Headword:
        """A headword of which only the spelling is known."""
        is_number = any(map(str.isdigit, text)) and not any(map(str.isalpha, text))
        return cls(text, NUMBER if is_number else PHRASE if " " in text else WORD)

    @property
    def id(self) -> str:
        """The same in every run that has this spelling, and in a saved run whatever becomes of the spelling."""
        return str(uuid.uuid5(_ID_SPACE, unicodedata.normalize("NFC", self.first_spelling or self.text)))


@dataclass(frozen=True)
class Candidate:
    """One proposed or typed translation. `evidence` has the score of each signal that had something to say.

    Where text is aligned, the headword is translated in this way `count` times, which is that `share` of its
    occurrences, and `lines` numbers some examples. In a saved run, `status` is what was decided about it.
    """

    target: str
    score: float | None = None
    confidence: float | None = None
    evidence: dict[str, float] = field(default_factory=dict)
    count: int | None = None
    share: float | None = None
    lines: tuple[int, ...] = ()
    status: str = SUGGESTED
    in_seed: bool = False
    part_of_speech: str = ""  # a Universal Dependencies tag, or empty if it is unknown
    sense_id: int = -1  # a headword's candidates with the same id of 0 or more are synonyms
    segments: tuple[int, ...] = ()  # for a term, the numbers of all the lines in which it has this translation
    sense_name: str = ""  # in a saved run, the first gloss of its sense, if that is not `target`. It never changes
    definition: str = ""  # a reviewer's, of its sense, in its `language`
    language: str = ""  # the tag of its gloss language, or empty for the first one
    sense_rank: int = 0  # senses are listed by ascending rank, which is negative if a reviewer has ordered them
    homograph: int = 0  # the number of the homograph that a reviewer has put its sense in, or 0

    @property
    def checked(self) -> bool:
        return self.status == CHECKED

    @property
    def sense_key(self) -> str:
        """The permanent identifier of its sense within its entry."""
        return self.sense_name or self.target


class Sense(NamedTuple):
    """Synonymous translations in any of the gloss languages, each language's best first."""

    key: str
    glosses: list[Candidate]

    @property
    def part_of_speech(self) -> str:
        return next((gloss.part_of_speech for gloss in self.glosses if gloss.part_of_speech), "")

    @property
    def definition(self) -> str:
        """The definition in the language of the first gloss."""
        return self.glosses[0].definition

    @property
    def homograph(self) -> int:
        return self.glosses[0].homograph

    def split_languages(self) -> dict[str, Sense]:
        """Return the sense with only one language's glosses, for each language that it has."""
        senses: dict[str, Sense] = {}
        for gloss in self.glosses:
            senses.setdefault(gloss.language, Sense(self.key, [])).glosses.append(gloss)
        return senses


def group_senses(candidates: Iterable[Candidate]) -> list[Sense]:
    senses: dict[str, Sense] = {}
    for candidate in candidates:
        senses.setdefault(candidate.sense_key, Sense(candidate.sense_key, [])).glosses.append(candidate)
    return sorted(senses.values(), key=lambda sense: sense.glosses[0].sense_rank)


def group_homographs(candidates: Iterable[Candidate]) -> list[list[Sense]]:
    """Group senses by the homograph numbers that a reviewer gave them, or else by part of speech.

    Any other sense joins the first homograph that has its part of speech, or else the first. A rejected sense starts
    no homograph.
    """
    senses = group_senses(candidates)
    if len(senses) < 2:
        return [senses]
    valid = [sense for sense in senses if sense.glosses[0].status != REJECTED]
    numbered = sorted((sense for sense in valid if sense.homograph), key=lambda sense: sense.homograph)
    numbers_by_tag: dict[str, int] = {}
    for sense in numbered or valid:
        if sense.part_of_speech:
            numbers_by_tag.setdefault(sense.part_of_speech, sense.homograph or len(numbers_by_tag) + 1)
    numbers = [sense.homograph for sense in numbered] or list(numbers_by_tag.values()) or [1]
    homographs: dict[int, list[Sense]] = {number: [] for number in numbers}
    for sense in senses:
        number = sense.homograph or numbers_by_tag.get(sense.part_of_speech)
        homographs[number if number in homographs else numbers[0]].append(sense)
    return list(homographs.values())


def list_gloss_languages(tags: Sequence[str]) -> list[str]:
    """Return the values of `Candidate.language`, given the tags of the source and of each target."""
    return ["", *list(dict.fromkeys(tags[1:]))[1:]]


def select_competing_ways(in_use: Sequence[Candidate]) -> list[Candidate]:
    """Return those of the translations `in_use` that share a meaning with another, and so are inconsistent.

    Only a term's translations, which have segments, are grouped by meaning. The others all compete.
    """
    keys = [candidate.sense_key if candidate.segments else "" for candidate in in_use]
    return [candidate for candidate, key in zip(in_use, keys, strict=True) if keys.count(key) > 1]


def is_in_use(count: int | None, share: float | None) -> bool:
    """Whether the text really translates a headword in a way that has this count and share."""
    return (count or 0) >= MIN_COUNT_IN_USE and (share or 0) >= MIN_SHARE_IN_USE


@dataclass(frozen=True)
class Entry:
    """A headword with its candidates, in the method's order whatever was decided, and then any typed translations.

    `seed` has the seed dictionary's translations of it. A word that is not `known` has near spellings as `suggestions`.
    In a saved run, `id` is permanent. `candidates` has all the gloss languages, each after the previous one, while
    `seed`, `translations` and the verdicts in `decision` are of one: the first, unless `select_language` chose another.
    """

    headword: Headword
    candidates: tuple[Candidate, ...] = ()
    decision: Decision = UNDECIDED
    seed: tuple[str, ...] = ()
    known: bool = True
    suggestions: tuple[str, ...] = ()
    id: int = 0
    language: str = ""
    further_seeds: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by gloss language

    def select_language(self, language: str) -> Entry:
        """Return the entry with only one gloss language's candidates, seed translations and verdicts."""
        if not language and not self.decision.by_language and not any(c.language for c in self.candidates):
            return self
        return replace(
            self,
            candidates=tuple(candidate for candidate in self.candidates if candidate.language == language),
            decision=self.decision.select_language(language),
            seed=self.further_seeds.get(language, ()) if language else self.seed,
            language=language,
        )

    @property
    def word(self) -> str:
        return self.headword.text

    @property
    def translations(self) -> list[Candidate]:
        """The accepted ones in the order that reviewers gave them, then the other candidates that were not rejected."""
        if self.decision.state == NONE:
            return []
        candidates = [candidate for candidate in self.candidates if candidate.language == self.language]
        accepted = [c for target in self.decision.accepted for c in candidates if c.target == target]
        accepted.sort(key=attrgetter("sense_rank"))
        return accepted + [candidate for candidate in candidates if candidate.status == SUGGESTED]

    @property
    def likely_translations(self) -> list[Candidate]:
        """What a dictionary prints: the accepted ones or the first and, until it is checked, any other likely one."""
        translations, decision = self.translations, self.decision
        # Adding a sense to an open entry does not displace its first suggestion.
        keeps_first = decision.state == OPEN and bool(decision.sense_order or not decision.accepted)
        first_count = len(decision.accepted) + keeps_first
        further = [
            candidate
            for candidate in (translations[first_count:] if decision.state != CHECKED else ())
            if candidate.in_seed
            or is_in_use(candidate.count, candidate.share)
            or (candidate.confidence or 0) >= MIN_LIKELY_CONFIDENCE
        ]
        return sorted(translations[:first_count] + further, key=attrgetter("sense_rank"))

    @property
    def in_use(self) -> list[Candidate]:
        """The ways in which the text translates it."""
        return [
            candidate
            for candidate in self.candidates
            if candidate.language == self.language
            and candidate.status != REJECTED
            and is_in_use(candidate.count, candidate.share)
        ]


def apply_decision(
    headword: Headword,
    candidates: Sequence[Candidate],
    decision: Decision,
    key: Callable[[str], str],
    language: str = "",
) -> tuple[Headword, tuple[Candidate, ...]]:
    """Apply `decision` to a method's result. Every output goes through this function, so they all agree.

    `candidates` and `decision` are those of one gloss `language`. A candidate without a score is listed only while it
    is accepted or rejected.
    """
    if decision is not UNDECIDED:
        targets = decision.list_targets([candidate.target for candidate in candidates], key)
        candidates = [
            _apply_to_candidate(candidate or Candidate(target, language=language), target, decision)
            for target, candidate in zip_longest(targets, candidates)
        ]
        forms = dict.fromkeys((*headword.forms, *decision.added_forms))
        headword = replace(headword, forms=tuple(form for form in forms if form not in decision.removed_forms))
    return headword, tuple(
        candidate for candidate in candidates if candidate.score is not None or candidate.status != SUGGESTED
    )


def _apply_to_candidate(candidate: Candidate, target: str, decision: Decision) -> Candidate:
    sense_key = decision.resolve_sense_key(decision.gloss_senses.get(target, candidate.sense_key))
    order = decision.sense_order
    return replace(
        candidate,
        target=target,
        status=decision.get_status(target),
        sense_name="" if sense_key == target else sense_key,
        part_of_speech=decision.parts_of_speech.get(sense_key, candidate.part_of_speech),
        definition=decision.definitions.get(sense_key, ""),
        sense_rank=order.index(sense_key) - len(order) if sense_key in order else 0,
        homograph=decision.homographs.get(sense_key, 0),
    )
