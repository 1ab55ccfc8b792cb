"""Which of a run's entries and translations an export holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pictolex.core.decision import BULK, CHECKED, NONE, REJECTED, SUGGESTED
from pictolex.core.entries import NAME, NUMBER, Candidate, Entry, Headword
from pictolex.core.errors import InputError, require_positive
from pictolex.corpus.language import Language
from pictolex.exports.messages import Messages
from pictolex.formats.sheets import SEED
from pictolex.runs.run import Run

EXPORT_STATUSES = CHECKED, SEED, BULK, SUGGESTED, REJECTED  # the most reliable first
# Two words count as forms of one if they share all but a short suffix, as "confirmé" and "confirmées" do.
MIN_STEM_LENGTH, MAX_SUFFIX_LENGTH = 4, 2
# The reasons for an omission, and the singular of each.
UNCHECKED, KNOWN, UNLIKELY = "unchecked words", "pairs that the seed has", "unlikely suggestions"
NAMES, NUMBERS, UNTRANSLATED, NOTES = "names", "numbers", "words without a likely translation", "reviewers' notes"
UNCHANGED = "pairs that the seed or an earlier export has"
SINGULAR = {
    UNTRANSLATED: "word without a likely translation",
    UNCHECKED: "unchecked word",
    UNLIKELY: "unlikely suggestion",
    KNOWN: "pair that the seed has",
    UNCHANGED: "pair that the seed or an earlier export has",
    NAMES: "name",
    NUMBERS: "number",
    NOTES: "reviewer's note",
}


def describe_omissions(omissions: Mapping[str, int], messages: Messages | None = None) -> str:
    format_count = (messages or Messages()).format_count
    reasons = filter(omissions.get, SINGULAR)
    return ", ".join(format_count(f"{{count}} {SINGULAR[r]}", f"{{count}} {r}", omissions[r]) for r in reasons)


def get_export_status(candidate: Candidate) -> str:
    """Return the candidate's status, or SEED for a pair of the seed that no reviewer has judged."""
    return SEED if candidate.in_seed and candidate.status in (SUGGESTED, BULK) else candidate.status


def list_translations(entry: Entry) -> list[Candidate]:
    """Return the translations of a selected entry, which may also have rejected candidates."""
    return [candidate for candidate in entry.candidates if candidate.status != REJECTED]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Without `top`, an entry has its best candidate, the likely ones, the seed's, and those that the text uses.

    A suggestion needs `min_confidence` if it is the first, and `min_further_confidence` if it is not.
    `includes_all_ways` keeps what the text uses even for a checked entry. Each of `gloss_languages` is
    selected by itself.
    """

    gloss_languages: Sequence[str] = ("",)  # values of `Candidate.language`
    top: int | None = None
    min_confidence: float = 0
    min_further_confidence: float = 0
    only_checked: bool = False
    excludes_seed: bool = False
    includes_names: bool = True
    includes_numbers: bool = True
    includes_all_ways: bool = False
    includes_rejections: bool = False
    includes_untranslated: bool = True

    def __post_init__(self) -> None:
        require_positive(top=self.top)
        if not 0 <= self.min_confidence <= 1:
            raise InputError(
                f"`min_confidence` is a probability, so it must be from 0 to 1, not {self.min_confidence}."
            )

    def iter_entries(self, run: Run, omissions: Counter[str]) -> Iterator[Entry]:
        """Yield each entry with only its selected candidates. `omissions` counts the rest by reason."""
        seeds = {language: _index_seed(run, language) for language in self.gloss_languages if self.excludes_seed}
        if seeds and not any(seeds.values()):
            raise InputError(f"`only_new` leaves out what the seed has, and {run.directory} was made without `seed`.")
        for entry in run.iter_entries(limit=self.top or 1):
            views = map(entry.select_language, self.gloss_languages)
            selected, reasons = zip(
                *(self._select_candidates(run, view, seeds.get(view.language, {}), omissions) for view in views),
                strict=True,
            )
            if not all(reasons):
                yield replace(entry, candidates=tuple(candidate for group in selected for candidate in group))
            elif KNOWN not in reasons:  # those are counted by pair
                omissions[reasons[0]] += 1

    def _select_candidates(
        self, run: Run, entry: Entry, seed: Mapping[str, list[str]], omissions: Counter[str]
    ) -> tuple[list[Candidate], str]:
        """Return the candidates of an `entry` in one language, or else the reason to leave it out."""
        rejected = [c for c in entry.candidates if self.includes_rejections and c.status == REJECTED]
        if reason := self._find_omission_reason(entry, bool(rejected)):
            return [], reason
        selected = self._select_translations(entry)
        kept = [candidate for rank, candidate in enumerate(selected) if self._is_confident(candidate, rank)]
        omissions[UNLIKELY] += len(selected) - len(kept)
        # The seed may list a word under any of its forms.
        spellings = (entry.word, entry.headword.first_spelling, *entry.headword.forms) if seed else ()
        if known := [target for word in spellings for target in seed.get(run.get_source_key(word), ())]:
            selected, kept = kept, [c for c in kept if not is_covered_by(c, known, run.target_languages[c.language])]
            omissions[KNOWN] += len(selected) - len(kept)
            if not kept and not rejected:
                return [], KNOWN
        is_listed = self.includes_untranslated or (self.includes_rejections and entry.decision.state == NONE)
        return [*kept, *rejected], "" if kept or rejected or is_listed else UNTRANSLATED

    def _find_omission_reason(self, entry: Entry, has_rejections: bool) -> str:
        is_checked = entry.decision.state == NONE or any(candidate.checked for candidate in entry.candidates)
        if self.only_checked and not is_checked and not has_rejections:
            return UNCHECKED
        if entry.headword.kind == NAME and not self.includes_names:
            return NAMES
        return NUMBERS if entry.headword.kind == NUMBER and not self.includes_numbers else ""

    def _select_translations(self, entry: Entry) -> list[Candidate]:
        translations, decision = entry.translations, entry.decision
        accepted, suggested = translations[: len(decision.accepted)], translations[len(decision.accepted) :]
        if self.only_checked:
            return [candidate for candidate in accepted if candidate.checked]
        if decision.state == NONE or (accepted and self.top):
            return accepted
        if self.top:
            return translations[: self.top]
        in_use, targets = entry.in_use, {candidate.target for candidate in entry.candidates}
        if decision.state == CHECKED:
            return accepted + [candidate for candidate in suggested if self.includes_all_ways and candidate in in_use]
        return entry.likely_translations + [
            Candidate(target, in_seed=True, language=entry.language) for target in entry.seed if target not in targets
        ]

    def _is_confident(self, candidate: Candidate, rank: int) -> bool:
        if get_export_status(candidate) != SUGGESTED:
            return True
        return (candidate.confidence or 0) >= (self.min_further_confidence if rank else self.min_confidence)


def _index_seed(run: Run, language: str) -> dict[str, list[str]]:
    translations: dict[str, list[str]] = {}
    for source, target in run.read_seed_pairs(language):
        translations.setdefault(run.get_source_key(source), []).append(target)
    return translations


def is_covered_by(candidate: Candidate, translations: Iterable[str], language: Language) -> bool:
    """Return whether `candidate` adds nothing to the known `translations`.

    A checked candidate is covered only by the same word. A suggestion is also covered if it is a part of a known
    translation or has other suffixes, as "palms" is by "oil palm tree".
    """
    key, known = language.key(candidate.target), [language.key(translation) for translation in translations]
    if key in known or candidate.checked:
        return key in known
    words = key.replace("-", " ").split()
    return any(
        all(any(_share_stem(word, other) for other in translation.replace("-", " ").split()) for word in words)
        for translation in known
    )


def _share_stem(word: str, other: str) -> bool:
    short, long = sorted((word, other), key=len)
    is_stem = len(short) >= MIN_STEM_LENGTH and len(long) - len(short) <= MAX_SUFFIX_LENGTH
    return short == long or (is_stem and long.startswith(short))


def reverse_entries(entries: Iterable[Entry], language: str) -> list[Entry]:
    """Return an entry for each gloss in `language`, whose candidates are its headwords, the most reliable first."""
    sources: dict[str, list[Candidate]] = {}
    kinds: dict[str, set[str]] = {}
    for entry in entries:
        for candidate in (candidate for candidate in entry.candidates if candidate.language == language):
            # A share is of the source's occurrences, so it says nothing about the target.
            source = replace(candidate, target=entry.word, share=None, sense_name=entry.headword.first_spelling)
            source = replace(source, sense_rank=0, homograph=0)
            sources.setdefault(candidate.target, []).append(source)
            kinds.setdefault(candidate.target, set()).add(entry.headword.kind)

    def get_sort_key(candidate: Candidate) -> tuple[int, float]:
        return EXPORT_STATUSES.index(get_export_status(candidate)), -(candidate.confidence or 0)

    return [
        Entry(Headword(word, NAME) if kinds[word] == {NAME} else Headword.of(word), (*sorted(group, key=get_sort_key),))
        for word, group in sources.items()
    ]
