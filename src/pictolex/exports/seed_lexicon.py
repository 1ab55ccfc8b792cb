"""The LIFT lexicon that a run had as its seed, indexed so that an export can add to its entries."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from pictolex.core.entries import PARTS_OF_SPEECH
from pictolex.core.progress import log
from pictolex.core.tags import match_tags
from pictolex.corpus.language import Language
from pictolex.formats.lift import find_lift_file, get_glosses, get_headwords, get_part_of_speech, get_senses
from pictolex.formats.parallel import detect_format
from pictolex.formats.xml_files import get_text, iter_elements

SPELLINGS = ("citation/form", "lexical-unit/form", "variant/form")
JOINERS = "-=~*"  # which mark a form as bound
MEANINGS = ("gloss", "reversal/form", "definition/form")


def is_lift_file(seed: Path | None) -> bool:
    return seed is not None and detect_format(seed) == "lift"


class SeedLexicon:
    """`source_tag` and `gloss_tags` are its own writing systems, since FieldWorks would add any other as a new one.

    `fields` declares its custom fields, without which FieldWorks could not read them.
    """

    def __init__(
        self, seed: Path | None, source: Sequence[Language], gloss_languages: Mapping[str, Sequence[Language]]
    ) -> None:
        """It is empty unless `seed` is a LIFT file. A language is given as the export names it, and as the run does."""
        parts = (
            [part for part, _ in iter_elements(find_lift_file(seed), {"fields", "entry"})]
            if seed and is_lift_file(seed)
            else []
        )
        self.fields = next((part for part in parts if part.tag == "fields"), None)
        self._get_key = source[0].key
        entries = [part for part in parts if part.tag == "entry" and not part.get("dateDeleted")]
        systems = (
            _list_tags(entries, SPELLINGS),
            _list_tags((s for entry in entries for s in get_senses(entry)), MEANINGS),
        )
        if entries and not _find_writing_system(source, systems[0]):
            log.warning(
                "The seed's headwords are in %s, so no entry of this export will join one of the seed's. "
                "Change `reverse` or `languages` for that.",
                ", ".join(systems[0]),
            )
        self.source_tag = _find_writing_system(source, systems[0]) or source[0].tag
        self.gloss_tags = {
            key: _find_writing_system(names, systems[1]) or names[0].tag for key, names in gloss_languages.items()
        }
        self._by_guid = {entry.get("guid", "").lower(): entry for entry in entries}
        self._by_spelling = [self._index_spellings(entries, part) for part in ("", "lexical-unit", "variant")]
        self._by_spelling.append(self._index_affixes(entries))
        self._senses = {sense.get("id", "").lower(): (entry, sense) for entry in entries for sense in get_senses(entry)}
        categories = Counter(
            (get_part_of_speech(sense), info.get("value", ""))
            for _, sense in self._senses.values()
            for info in sense.findall("grammatical-info")
        )
        self._categories = {tag: names[0] for tag, names in PARTS_OF_SPEECH.items()}
        self._categories |= {tag: name for (tag, name), _ in reversed(categories.most_common()) if tag}

    def get_category(self, part_of_speech: str) -> str:
        """Return the lexicon's commonest name for a part of speech, since FieldWorks would add any other as new."""
        return self._categories.get(part_of_speech, "")

    def find_sense(self, guid: str) -> tuple[Element, Element] | None:
        """Return the entry that has the sense, and the sense."""
        return self._senses.get(guid)

    def choose_homograph(self, homographs: list[Element], part_of_speech: str) -> Element:
        """Prefer an entry with this part of speech, then one that has no translation yet, and then the first."""

        def get_sort_key(entry: Element) -> tuple[bool, bool, str]:
            senses = get_senses(entry)
            is_match = bool(part_of_speech) and part_of_speech in map(get_part_of_speech, senses)
            return (
                not is_match,
                any(self.get_glosses(sense, key) for sense in senses for key in self.gloss_tags),
                entry.get("order", "").zfill(4),
            )

        return min(homographs, key=get_sort_key)

    def find_by_guid(self, guid: str) -> list[Element]:
        return [self._by_guid[guid]] if guid in self._by_guid else []

    def find_by_spelling(self, word: str) -> list[Element]:
        """The entries that are listed as this word; or else that have it as their stem or a variant; or affixes."""
        key = self._get_key(word)
        keys = key, key, key, key.strip(JOINERS)
        matches = next((index[key] for index, key in zip(self._by_spelling, keys, strict=True) if key in index), [])
        return [entry for entry in matches if word in get_headwords(entry, self.source_tag)] or matches

    def get_glosses(self, sense: Element, language: str) -> list[str]:
        """The translations that the seed takes from a sense, or would take if the sense were not disproved."""
        return get_glosses(
            _copy_with_children(sense, (part for part in sense if part.tag != "trait")), self.gloss_tags[language]
        )

    def get_meanings(self, sense: Element, language: str) -> list[str]:
        """Those, and all that its reversals and definition say besides."""
        grammar = sense.findall("grammatical-info")
        parts = (part for part in sense if part.tag in ("gloss", "reversal", "definition"))
        return [
            meaning
            for part in parts
            for meaning in get_glosses(_copy_with_children(sense, [part, *grammar]), self.gloss_tags[language])
        ]

    def _index_spellings(self, entries: list[Element], part: str) -> dict[str, list[Element]]:
        index: dict[str, list[Element]] = {}
        for entry in entries:
            views = [_view_as_headword(entry, element) for element in entry.findall(part)] if part else [entry]
            for key in {self._get_key(word) for view in views for word in get_headwords(view, self.source_tag)}:
                index.setdefault(key, []).append(entry)
        return index

    def _index_affixes(self, entries: list[Element]) -> dict[str, list[Element]]:
        """They are no words of the seed, but a clitic is often written as one in text."""
        index: dict[str, list[Element]] = {}
        for entry in (entry for entry in entries if not get_headwords(entry, self.source_tag)):
            texts = (
                text for part in SPELLINGS[:2] for text in entry.findall(f"{part}[@lang='{self.source_tag}']/text")
            )
            for key in {self._get_key(get_text(text)).strip(JOINERS) for text in texts} - {""}:
                index.setdefault(key, []).append(entry)
        return index


def _find_writing_system(names: Sequence[Language], tags: list[str]) -> str:
    return next((matches[0] for language in names if (matches := match_tags(language.tag, tags))), "")


def _copy_with_children(element: Element, parts: Iterable[Element]) -> Element:
    view = Element(element.tag, element.attrib)
    view.extend(parts)
    return view


def _view_as_headword(entry: Element, spelling: Element) -> Element:
    """The entry as if it were listed under another of its spellings."""
    return _copy_with_children(
        entry, [_copy_with_children(Element("citation"), spelling.findall("form")), *entry.findall("trait")]
    )


def _list_tags(holders: Iterable[Element], parts: Sequence[str]) -> list[str]:
    """The writing systems of some parts, the commonest first."""
    counts = Counter(form.get("lang", "") for holder in holders for part in parts for form in holder.findall(part))
    return [tag for tag, _ in counts.most_common()]
