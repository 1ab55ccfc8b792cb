"""An edition as a dictionary to read, search and print: one HTML file that loads nothing from outside."""

import base64
import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import batched, groupby
from math import ceil
from typing import IO, Any, NamedTuple

from markupsafe import Markup

from pictolex.core.decision import BULK, SUGGESTED
from pictolex.core.entries import NAME, PARTS_OF_SPEECH, Candidate, Entry, Sense, group_homographs
from pictolex.core.progress import track
from pictolex.corpus.collation import Alphabet
from pictolex.exports.edition import Edition
from pictolex.exports.messages import Messages
from pictolex.exports.selection import (
    describe_omissions,
    get_export_status,
    list_translations,
    reverse_entries,
)
from pictolex.exports.templating import render
from pictolex.runs.occurrences import Example

MIN_UNMARKED_CONFIDENCE = 0.7  # below this, a suggestion gets a question mark
MAX_EXAMPLE_LENGTH = 130  # characters, which is two lines of a printed column
MAX_PRINTED_FORMS = 5  # the search knows them all
# A script of thousands of characters would have a heading for nearly every word, so it gets ranges of them.
MAX_LETTER_COUNT, RANGE_COUNT = 100, 30


class Letter(NamedTuple):
    heading: str
    entries: list[Entry]


class Part(NamedTuple):
    """Entries in one alphabetical order. `direction` is that of their headwords' script: ltr or rtl."""

    name: str
    title: str
    direction: str
    letters: list[Letter]
    index_tag: str | None = None  # the language of its headwords, if it is an index


class Homograph(NamedTuple):
    abbreviation: str  # of its part of speech
    senses: list[tuple[Sense, list[dict[str, Example]]]]  # each of a sense's examples, by gloss language


def write_book(file: IO[bytes], edition: Edition, messages: Messages, title: str | None, includes_notes: bool) -> None:
    entries, alphabet = edition.entries, edition.alphabet
    parts = [
        _build_part("words", messages.format("Words"), [e for e in entries if e.headword.kind != NAME], alphabet),
        _build_part("names", messages.format("Names"), [e for e in entries if e.headword.kind == NAME], alphabet),
    ]
    for number, (key, language) in enumerate(edition.gloss_languages.items(), 1):
        name = messages.format_language(language.tag)
        heading = messages.format("{language} index", language=name) if name else messages.format("Reverse index")
        part = _build_part(
            "index" + str(number) * (number > 1), heading, reverse_entries(entries, key), language.alphabet()
        )
        parts.append(part._replace(index_tag=language.tag))
    names = join_language_names(edition, messages)
    default_title = (
        messages.format("{languages} dictionary", languages=names) if names else messages.format("Dictionary")
    )
    script = "".join(map(_read_asset, ("search.js", "pages.js")))
    values: dict[str, Any] = {
        "title": title or default_title,
        "messages": messages,
        "direction": _get_direction([messages.format("Words")]),
        "edition": edition,
        "parts": [part for part in parts if part.letters],
        "anchors": {entry.word: f"w{number}" for number, entry in enumerate(entries, 1)},
        "entry_count": sum(len(group_homographs(entry.candidates)) for entry in entries),
        "statuses": [get_export_status(candidate) for _, candidate in edition.iter_pairs()],
        "list_target_forms": edition.run.list_target_forms,
        "has_doubts": any(_is_doubtful(candidate) for _, candidate in edition.iter_pairs()),
        "omissions": describe_omissions(edition.omissions, messages),
        "includes_notes": includes_notes,
        "source_tag": edition.languages[0].tag,
        "style": Markup(_read_asset("book.css")),
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "track": track,
        "is_doubtful": _is_doubtful,
        "get_status": get_export_status,
        "split_forms": _split_forms,
        "build_homographs": _build_homographs,
    }
    for piece in render("pictolex.exports", "book.html", **values):
        file.write(piece.encode())


def join_language_names(edition: Edition, messages: Messages) -> str:
    """Return a text such as "Swahili–English–Finnish", which is empty if the languages are not named."""
    languages = edition.languages[0], *edition.gloss_languages.values()
    return "–".join(messages.format_language(language.tag) for language in languages if language.tag)


def _read_asset(name: str) -> str:
    return (files("pictolex.exports") / "templates" / name).read_text(encoding="utf-8")


def _build_part(name: str, title: str, entries: Sequence[Entry], alphabet: Alphabet) -> Part:
    ordered = sorted(entries, key=lambda entry: alphabet.sort_key(entry.word))
    letters = [Letter(initial, [*group]) for initial, group in groupby(ordered, lambda e: alphabet.initial(e.word))]
    if len(letters) > MAX_LETTER_COUNT:
        letters = [
            Letter(f"{batch[0].heading}–{batch[-1].heading}", [entry for letter in batch for entry in letter.entries])
            for batch in batched(letters, ceil(len(letters) / RANGE_COUNT), strict=False)
        ]
    return Part(name, title, _get_direction([entry.word for entry in entries]), letters)


def _get_direction(words: Sequence[str]) -> str:
    rtl_count = sum(unicodedata.bidirectional(word[:1] or " ") in ("R", "AL") for word in words)
    return "rtl" if 2 * rtl_count > len(words) else "ltr"


def _is_doubtful(candidate: Candidate) -> bool:
    is_unchecked = get_export_status(candidate) in (SUGGESTED, BULK)
    return is_unchecked and candidate.confidence is not None and candidate.confidence < MIN_UNMARKED_CONFIDENCE


def _split_forms(edition: Edition, entry: Entry) -> tuple[list[str], list[str]]:
    """Return the forms to print and the rest, without those that differ from an earlier one only in letter case."""
    get_key = edition.languages[0].key
    forms = {get_key(entry.word): entry.word}
    for form in entry.headword.forms:
        forms.setdefault(get_key(form), form)
    _, *others = forms.values()
    return others[:MAX_PRINTED_FORMS], others[MAX_PRINTED_FORMS:]


def _build_homographs(edition: Edition, entry: Entry) -> list[Homograph]:
    """A sense gets the examples that reviewers chose, or else one.

    If possible, that is a short one that no other sense has, and that shows all the words.
    """
    homographs, used_lines = [], set[str]()
    for senses in group_homographs(list_translations(entry)):
        tag = next((sense.part_of_speech for sense in senses if sense.part_of_speech in PARTS_OF_SPEECH), None)
        homographs.append(Homograph(PARTS_OF_SPEECH[tag][1] if tag else "", []))
        for sense in senses:
            firsts = [part.glosses[0] for part in sense.split_languages().values()]
            examples = {line: _read_versions(edition, entry, firsts, line) for line in firsts[0].lines}
            sources = {
                line: str(versions[firsts[0].language].source) for line, versions in examples.items() if versions
            }
            unused = [line for line, source in sources.items() if source not in used_lines]
            chosen = [line for line in sources if edition.is_chosen(entry, firsts[0], line)]
            lines = chosen or sorted(unused, key=lambda line: _count_flaws(examples[line].values()))[:1]
            used_lines.update(sources[line] for line in lines)
            printed = [{key: _truncate_example(example) for key, example in examples[line].items()} for line in lines]
            homographs[-1].senses.append((sense, printed))
    return homographs


def _read_versions(edition: Edition, entry: Entry, glosses: list[Candidate], segment_id: int) -> dict[str, Example]:
    """Return a segment as an example of each of `glosses`, by gloss language."""
    return {gloss.language: example for gloss in glosses if (example := edition.read_example(entry, gloss, segment_id))}


def _truncate_example(example: Example) -> Example:
    source, target = (line.truncate(MAX_EXAMPLE_LENGTH) for line in (example.source, example.target))
    return Example(source, target, example.reference)


def _count_flaws(versions: Iterable[Example]) -> tuple[int, int]:
    lines = [line for example in versions for line in (example.source, example.target)]
    return sum(not line.word for line in lines), sum(len(str(line)) > MAX_EXAMPLE_LENGTH for line in lines)
