"""An edition in LIFT 0.13, shaped for the way that FieldWorks merges an import.

FieldWorks matches entries and senses by their identifiers alone, and leaves alone each field that the file omits. It
skips an entry whose `dateModified` it already has. Of every other entry it takes the homograph number from `order`,
even where that is missing, and it creates each sense that it does not find in that entry. So a word that the seed's
lexicon has is written as that entry, and an incremental export omits every element that has not changed.
"""

import hashlib
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import IO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pictolex.core.decision import BULK, CHECKED, NONE, NOTE_SEPARATOR, REJECTED, SUGGESTED
from pictolex.core.entries import NAME, NUMBER, Candidate, Entry, Sense, group_homographs, group_senses
from pictolex.core.version import __version__
from pictolex.exports.edition import Edition, describe_sense
from pictolex.exports.seed_lexicon import SeedLexicon
from pictolex.exports.selection import (
    EXPORT_STATUSES,
    get_export_status,
    is_covered_by,
    list_translations,
)
from pictolex.exports.xml_output import write_document
from pictolex.formats.escapes import escape_controls
from pictolex.formats.lift import get_senses
from pictolex.formats.sheets import SEED
from pictolex.formats.xml_files import get_text
from pictolex.runs.run import hash_sentence

# The values of FieldWorks' own status list. A project may have added others, which a confirmation leaves alone.
STATUS = {CHECKED: "Confirmed", SEED: "Confirmed", BULK: "Tentative", SUGGESTED: "Pending", REJECTED: "Disproved"}
PICTURE_DIRECTORY = "pictures"  # beside the file, where FieldWorks looks
GUID_NAMESPACE = uuid.UUID("0b9f4c53-6f0e-4d0b-9a57-3c1f6d2e8a41")
GLOSS_SEPARATOR = "; "  # a sense has only one gloss in each language
MAX_FORMS = 20
REVIEWED = "!"  # precedes the digest of a field whose value is a reviewer's


class LiftExport:
    """`items` describes what this export asserts, and `baseline` has the same for the earlier exports.

    The key of an item is the guid of an entry or a sense, alone or with the name of a field. A sense's value is its
    entry's guid, and a field's value is a digest. If `is_incremental`, only what differs from `baseline` is written.
    """

    def __init__(self, edition: Edition, baseline: Mapping[str, str], is_incremental: bool) -> None:
        self._edition, self._baseline, self._is_incremental = edition, baseline, is_incremental
        run = edition.run
        source = edition.languages[0], run.target_languages[edition.first_key] if edition.reverse else run.languages[0]
        gloss_languages = {
            key: (language, run.languages[0] if edition.reverse else run.target_languages[key])
            for key, language in edition.gloss_languages.items()
        }
        self._lexicon = SeedLexicon(run.seed_file, source, gloss_languages)
        self._source, self._target = self._lexicon.source_tag, self._lexicon.gloss_tags[edition.first_key]
        self._seed_entries: dict[Element, None] = {}  # an ordered set: several words may belong to one entry
        self._new_entries: list[Element] = []
        self._changed: set[Element] = set()
        self._glosses: dict[Element, list[Candidate]] = {}  # by sense
        self._jpegs: dict[str, bytes] = {}
        self.items: dict[str, str] = {}
        for entry in edition.entries:
            self._add_entry(entry)
        self._entries = list(self._iter_written_entries())
        self.seed_entry_count = sum(element in self._seed_entries for element in self._entries)

    def list_written_translations(self) -> list[Candidate]:
        senses = (sense for element in self._entries for sense in get_senses(element))
        return [gloss for sense in senses for gloss in self._glosses.get(sense, ()) if gloss.status != REJECTED]

    def get_pictures(self) -> dict[str, bytes]:
        """Return the files that the written entries refer to, by name."""
        names = (picture.get("href", "") for element in self._entries for picture in element.iter("illustration"))
        return {name: self._jpegs[name] for name in names if name in self._jpegs}

    def write(self, file: IO[bytes]) -> None:
        header = []
        if self._lexicon.fields is not None:
            header.append(Element("header"))
            header[0].append(self._lexicon.fields)
        elements = (tostring(element, "unicode").rstrip() for element in (*header, *self._entries))
        write_document(file, f'<lift version="0.13" producer="pictolex {__version__}">', elements, "</lift>")

    def _iter_written_entries(self) -> Iterator[Element]:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        for element in (*self._seed_entries, *self._new_entries):
            is_changed = self._has_changes(element)
            if element in self._seed_entries and is_changed:
                element.set("dateModified", now)
            if self._is_incremental and is_changed:
                self._remove_unchanged(element)
            if is_changed or not self._is_incremental:
                yield _group_children_by_tag(element) if element in self._seed_entries else element

    def _has_changes(self, element: Element) -> bool:
        return not self._changed.isdisjoint(element.iter())

    def _remove_unchanged(self, element: Element) -> None:
        if element not in self._changed:
            element[:] = filter(self._has_changes, list(element))
            for child in element:
                self._remove_unchanged(child)

    def _register_object(self, element: Element, key: str, value: str = "") -> None:
        """Record an entry, a sense or a picture, which is written whole unless an earlier export had it."""
        self.items[key] = self._baseline.get(key, value)
        if not self._is_incremental or key not in self._baseline:
            self._changed.add(element)

    def _register_field(self, element: Element, key: str, content: str, is_reviewed: bool = True) -> None:
        """Record a field. Only a reviewer's change, or its undo, may overwrite what the linguist has made of it."""
        digest, exported = hashlib.sha256(content.encode()).hexdigest()[:16], self._baseline.get(key, "")
        is_deliberate = is_reviewed or exported.startswith(REVIEWED)
        if is_deliberate or not exported or not self._is_incremental:
            self.items[key] = REVIEWED * is_reviewed + digest
        if not self._is_incremental or (is_deliberate and exported.removeprefix(REVIEWED) != digest):
            self._changed.add(element)

    def _build_guid(self, entry: Entry, *parts: str) -> str:
        return _hash_names(*self._edition.identity_tags, entry.headword.first_spelling or entry.word, *parts)

    def _add_entry(self, entry: Entry) -> None:
        homographs, senses = self._find_seed_entries(entry), []
        for sense in group_senses(entry.candidates):
            # The linguist may have moved or reworded a sense of an earlier export.
            if location := self._lexicon.find_sense(self._build_guid(entry, sense.key)):
                self._seed_entries[location[0]] = None
                self._update_status(location[1], sense.glosses)
                self._extend_sense(location[1], entry, sense)
                continue
            hosts = [self._find_covering_sense(gloss, homographs) for gloss in sense.glosses]
            glosses = [gloss for gloss, host in zip(sense.glosses, hosts, strict=True) if host is None]
            if (host := next((host for host in hosts if host is not None), None)) is not None:
                extended = self._extend_sense(host, entry, sense)
                glosses = [gloss for gloss in glosses if gloss.language not in extended]
            senses += [Sense(sense.key, glosses)] * bool(glosses)
        if homographs:
            self._extend_seed_entries(entry, self._add_split_senses(entry, senses), homographs)
        elif (senses or not entry.candidates) and (list_translations(entry) or not self._edition.reverse):
            groups = self._assign_homographs(entry, senses)
            for index, (guid, group) in enumerate(groups.items()):
                self._new_entries.append(self._create_entry(entry, guid, group, index, len(groups)))

    def _find_seed_entries(self, entry: Entry) -> list[Element]:
        """Return the entries that are this word. One for an inflected form counts only if it shares a meaning."""
        lexicon, headword = self._lexicon, entry.headword
        return (
            lexicon.find_by_guid(self._build_guid(entry))
            or lexicon.find_by_spelling(entry.word)
            or lexicon.find_by_spelling(headword.first_spelling)
            or [
                element
                for form in headword.forms
                for element in lexicon.find_by_spelling(form)
                if any(self._find_covering_sense(c, [element]) is not None for c in list_translations(entry))
            ]
        )

    def _find_covering_sense(self, candidate: Candidate, elements: list[Element]) -> Element | None:
        """Return the first sense of the seed's entries `elements` that already has `candidate`."""
        key, senses = candidate.language, (sense for element in elements for sense in get_senses(element))
        language = self._edition.gloss_languages[key]
        return next((s for s in senses if is_covered_by(candidate, self._lexicon.get_meanings(s, key), language)), None)

    def _extend_sense(self, element: Element, entry: Entry, sense: Sense) -> list[str]:
        """Add the reviewers' edits to a sense of the seed, and glosses in the languages that it lacks. Return those."""
        guid, decision = (
            element.get("id") or self._build_guid(entry, sense.key),
            self._edition.get_decision(entry, sense.glosses[0]),
        )
        translations = Sense(sense.key, [gloss for gloss in sense.glosses if gloss.status != REJECTED])
        by_language = translations.split_languages()
        # A sense that has none of the languages was emptied by the linguist.
        lacking = [key for key in by_language if not self._lexicon.get_meanings(element, key)]
        is_glossed = len(lacking) < len(self._edition.gloss_languages)
        added = [
            key
            for key in lacking
            if is_glossed and element.find(f"gloss[@lang='{self._lexicon.gloss_tags[key]}']") is None
        ]
        for key in added:
            self._add_gloss(element, guid, by_language[key].glosses)
        if translations.glosses:
            if sense.key in decision.parts_of_speech:
                self._set_category(element, guid, sense.part_of_speech, is_edited=True)
            self._set_definitions(element, guid, translations)
            self._add_examples(element, guid, entry, translations, only_chosen=True)
        return added

    def _assign_homographs(self, entry: Entry, senses: list[Sense]) -> dict[str, list[Sense]]:
        """Return the senses of each entry guid. A sense stays where it was first exported, unless it was split off."""
        exported = {sense.key: self._baseline.get(self._build_guid(entry, sense.key)) for sense in senses}
        main_guid, groups = self._build_guid(entry), dict[str, list[Sense]]()
        for homograph in group_homographs(gloss for sense in senses for gloss in sense.glosses):
            if homograph and (number := homograph[0].homograph):
                guid = self._build_guid(entry, "homograph", str(number)) if number > 1 else main_guid
                groups.setdefault(guid, []).extend(homograph)
                continue
            guid = next(filter(None, (exported[sense.key] for sense in homograph)), main_guid)
            if not any(exported[sense.key] for sense in homograph) and main_guid in (*groups, *exported.values()):
                guid = self._build_guid(entry, "homograph", homograph[0].part_of_speech)
            for sense in homograph:
                groups.setdefault(exported[sense.key] or guid, []).append(sense)
        return groups or {main_guid: []}

    def _add_split_senses(self, entry: Entry, senses: list[Sense]) -> list[Sense]:
        """Put the new senses that a reviewer split from a seed's word in entries of their own. Return the others."""
        index = max(1, len(self._lexicon.find_by_spelling(entry.word)))
        for number in sorted({sense.homograph for sense in senses} - {0, 1}):
            guid, group = (
                self._build_guid(entry, "homograph", str(number)),
                [s for s in senses if s.homograph == number],
            )
            if existing := self._lexicon.find_by_guid(guid):
                self._extend_seed_entries(entry, group, existing)
            else:
                self._new_entries.append(self._create_entry(entry, guid, group, index, index + 1))
                index += 1
        return [sense for sense in senses if sense.homograph < 2]

    def _extend_seed_entries(self, entry: Entry, senses: list[Sense], homographs: list[Element]) -> None:
        lexicon, languages = self._lexicon, self._edition.gloss_languages
        self._seed_entries |= dict.fromkeys(homographs)
        candidates = {(c.language, languages[c.language].key(c.target)): c for c in entry.candidates}
        for element in (sense for homograph in homographs for sense in get_senses(homograph)):
            if element not in self._glosses:
                keys = (
                    (key, language.key(gloss))
                    for key, language in languages.items()
                    for gloss in lexicon.get_glosses(element, key)
                )
                self._update_status(element, list(map(candidates.get, keys)))
        remark = f" This word has {len(homographs)} entries: move the sense if need be." * (len(homographs) > 1)
        added = []
        for sense in senses:
            parent_guid = self._baseline.get(self._build_guid(entry, sense.key))
            parent = next((element for element in homographs if element.get("guid") == parent_guid), None)
            parent = lexicon.choose_homograph(homographs, sense.part_of_speech) if parent is None else parent
            added.append(self._add_sense(parent, entry, sense, remark))
            indent(added[-1])
        if entry.decision.pictures:
            self._add_illustration(entry, lexicon.choose_homograph(homographs, "").findall("sense"))
        elif len(homographs) == 1 and homographs[0].find(".//illustration") is None:
            self._add_illustration(entry, added if self._is_incremental else homographs[0].findall("sense"))
        self._add_note(lexicon.choose_homograph(homographs, ""), entry)

    def _update_status(self, sense: Element, glosses: Sequence[Candidate | None]) -> None:
        """Only a reviewer's verdict, or its undo, changes the status of a sense of the seed."""
        self._glosses[sense] = [gloss for gloss in glosses if gloss]
        key, trait = f"{sense.get('id')} status", sense.find("trait[@name='status']")
        before = after = "" if trait is None else trait.get("value", "")
        statuses = {gloss and gloss.status for gloss in glosses}
        if statuses == {REJECTED}:  # a sense is valid as long as one of its glosses is
            after = STATUS[REJECTED]
        elif CHECKED in statuses and before in STATUS.values():
            after = STATUS[CHECKED]
        is_reviewed = bool(statuses & {CHECKED, REJECTED})
        is_undone = not is_reviewed and self._glosses[sense] and self._baseline.get(key, "").startswith(REVIEWED)
        if after != before or (before and is_undone):
            trait = SubElement(sense, "trait", name="status") if trait is None else trait
            trait.set("value", after)
            self._register_field(trait, key, after, is_reviewed)

    def _create_entry(self, entry: Entry, guid: str, senses: list[Sense], index: int, homograph_count: int) -> Element:
        headword = entry.headword
        element = Element("entry", id=f"{escape_controls(entry.word)}_{guid}", guid=guid)
        if homograph_count > 1:
            element.set("order", str(index + 1))
        self._register_object(element, guid)
        spelling = _add_form(SubElement(element, "lexical-unit"), self._source, entry.word)
        self._register_field(spelling, f"{guid} spelling", entry.word, bool(entry.decision.spelling))
        SubElement(element, "trait", name="morph-type", value="phrase" if " " in entry.word else "stem")
        if index == 0:
            self._add_note(element, entry)
        added = [self._add_sense(element, entry, sense) for sense in senses]
        # LIFT's own <variant> would make allomorphs of inflected forms, and mislead FieldWorks' parser.
        forms = [form for form in headword.forms[:MAX_FORMS] if form != entry.word]
        remarks = [f"A {headword.kind}."] * (headword.kind in (NAME, NUMBER))
        remarks += [f"Forms in the text: {', '.join(forms)}."] * bool(forms)
        if added and remarks:
            _add_form(SubElement(added[0], "note", type="grammar"), self._target, " ".join(remarks))
        if index == 0:
            self._add_illustration(entry, added)
        indent(element)
        return element

    def _add_sense(self, parent: Element, entry: Entry, sense: Sense, remark: str = "") -> Element:
        guid = self._build_guid(entry, sense.key)
        glosses = [gloss for gloss in sense.glosses if gloss.status != REJECTED] or sense.glosses
        first, run_entry = glosses[0], self._edition.get_run_entry(entry, glosses[0])
        element = SubElement(parent, "sense", id=guid, order=str(len(parent.findall("sense"))))
        self._glosses[element] = glosses
        self._register_object(element, guid, parent.get("guid", ""))
        is_judged = any(gloss.status in (CHECKED, REJECTED) for gloss in sense.glosses)
        self._set_category(element, guid, sense.part_of_speech, sense.key in run_entry.decision.parts_of_speech)
        for key, own in Sense(sense.key, glosses).split_languages().items():
            has_verdict = any(g.status in (CHECKED, REJECTED) for g in sense.glosses if g.language == key)
            self._add_gloss(element, guid, own.glosses, has_verdict)
        self._set_definitions(element, guid, Sense(sense.key, glosses))
        status = STATUS[min(map(get_export_status, glosses), key=EXPORT_STATUSES.index)]
        trait = SubElement(element, "trait", name="status", value=status)
        self._register_field(trait, f"{guid} status", status, is_judged)
        source = f"pictolex: {describe_sense(self._edition, run_entry, glosses)}{remark}"
        _add_form(SubElement(element, "note", type="source"), self._target, source)
        if self._edition.reverse and (note := run_entry.decision.note):
            self._register_field(_add_form(SubElement(element, "note"), self._target, note), f"{guid} note", note)
        if first.status != REJECTED:
            self._add_examples(element, guid, entry, Sense(sense.key, glosses))
        return element

    def _get_field_key(self, guid: str, name: str, language: str) -> str:
        return f"{guid} {name} {language}" if language and not self._edition.reverse else f"{guid} {name}"

    def _add_gloss(self, element: Element, guid: str, glosses: list[Candidate], is_judged: bool = False) -> None:
        """Write the `glosses` of one language. One that no earlier export had is a change even if it is unchecked."""
        language, text = glosses[0].language, GLOSS_SEPARATOR.join(gloss.target for gloss in glosses)
        key, gloss = (
            self._get_field_key(guid, "gloss", language),
            _add_form(element, self._lexicon.gloss_tags[language], text, "gloss")[-1],
        )
        self._register_field(gloss, key, text, is_judged)
        if key not in self._baseline:
            self._changed.add(gloss)

    def _set_category(self, element: Element, guid: str, part_of_speech: str, is_edited: bool) -> None:
        if category := self._lexicon.get_category(part_of_speech):
            info = _get_or_add_child(element, "grammatical-info")
            if info.get("value") != category:
                info.set("value", category)
                self._register_field(info, f"{guid} category", category, is_edited)

    def _set_definitions(self, element: Element, guid: str, sense: Sense) -> None:
        for language, own in sense.split_languages().items():
            tag = self._lexicon.gloss_tags[language]
            earlier = element.find(f"definition/form[@lang='{tag}']")
            if own.definition and (earlier is None or get_text(earlier).strip() != own.definition):
                parent = _get_or_add_child(element, "definition")
                parent[:] = [form for form in parent if form is not earlier]
                key = self._get_field_key(guid, "definition", language)
                self._register_field(_add_form(parent, tag, own.definition)[-1], key, own.definition)

    def _add_examples(self, element: Element, guid: str, entry: Entry, sense: Sense, only_chosen: bool = False) -> None:
        """Write the examples of the first gloss that `element` lacks, each translated into the sense's languages."""
        edition, firsts = self._edition, [part.glosses[0] for part in sense.split_languages().values()]
        present = set(map(get_text, element.findall("example/form/text")))
        for line in firsts[0].lines:
            if not (is_chosen := edition.is_chosen(entry, firsts[0], line)) and only_chosen:
                continue
            examples = [(gloss.language, e) for gloss in firsts if (e := edition.read_example(entry, gloss, line))]
            if not examples or (text := str(examples[0][1].source)) in present:
                continue
            reference = examples[0][1].reference
            example = _add_form(
                SubElement(element, "example", {"source": escape_controls(reference)} if reference else {}),
                self._source,
                text,
            )
            translation = SubElement(example, "translation", type="Free translation")
            for language, (_, translated, _) in examples:
                if str(translated):
                    _add_form(translation, self._lexicon.gloss_tags[language], str(translated))
            if is_chosen:
                self._register_object(example, f"{guid} example {hash_sentence(text)}")

    def _add_illustration(self, entry: Entry, senses: list[Element]) -> None:
        """Put the word's picture in the first of `senses` that is not disproved."""
        sense = next((sense for sense in senses if sense.find(f"trait[@value='{STATUS[REJECTED]}']") is None), None)
        if sense is None or not (illustration := self._edition.find_illustration(entry)):
            return
        name = f"pictolex-{hashlib.sha256(illustration.jpeg).hexdigest()[:16]}.jpg"  # so it replaces no other picture
        if any(other.find(f"illustration[@href='{name}']") is not None for other in senses):
            return
        self._jpegs[name] = illustration.jpeg
        element = SubElement(sense, "illustration", href=name)
        if illustration.caption:
            _add_form(SubElement(element, "label"), self._target, illustration.caption)
        self._register_object(
            element, f"{self._build_guid(entry)} illustration" + f" {name}" * bool(entry.decision.pictures)
        )

    def _add_note(self, parent: Element, entry: Entry) -> None:
        """An entry can have only one plain note in a language, so the reviewers' goes after any that it has."""
        is_untranslatable = all(
            entry.decision.select_language(key).state == NONE for key in self._edition.gloss_languages
        )
        text = f"{'Checked: no translation.' * is_untranslatable} {entry.decision.note}".strip()
        note = next((note for note in parent.findall("note") if not note.get("type")), None)
        earlier = None if note is None else note.find(f"form[@lang='{self._target}']/text")
        if not text or (earlier is not None and text in "".join(earlier.itertext())):
            return
        note = SubElement(parent, "note") if note is None else note
        if earlier is None:
            _add_form(note, self._target, text)
        elif len(earlier):
            earlier[-1].tail = f"{earlier[-1].tail or ''}{NOTE_SEPARATOR}{text}"
        else:
            earlier.text = f"{earlier.text or ''}{NOTE_SEPARATOR}{text}"
        self._register_field(note, f"{self._build_guid(entry)} note", text)


@lru_cache(maxsize=64)  # an entry's guids are each needed several times
def _hash_names(*names: str) -> str:
    return str(uuid.uuid5(GUID_NAMESPACE, "\n".join(map(escape_controls, names))))


def _group_children_by_tag(entry: Element) -> Element:
    """LIFT's schema lets fields and notes alternate, as FieldWorks writes them, but libxml2's validator does not."""
    for element in [element for element in entry.iter() if element.find("field") is not None]:
        tags = [child.tag for child in element]
        element[:] = sorted(element, key=lambda child: tags.index(child.tag))
    return entry


def _get_or_add_child(parent: Element, name: str) -> Element:
    return SubElement(parent, name) if (child := parent.find(name)) is None else child


def _add_form(parent: Element, tag: str, text: str, name: str = "form") -> Element:
    SubElement(SubElement(parent, name, lang=tag), "text").text = escape_controls(text)
    return parent
