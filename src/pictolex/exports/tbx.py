"""An edition as a termbase in TBX-Basic: that of ISO 30042:2008, which most translation tools read, or of 2019.

Only data categories and values that both versions allow are written.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import IO, NamedTuple

from pictolex.core.decision import REJECTED
from pictolex.core.entries import NAME, Candidate, Entry, Headword, Sense, group_homographs, group_senses
from pictolex.core.version import __version__
from pictolex.corpus.concordance import ConcordanceLine
from pictolex.corpus.language import Language
from pictolex.exports.edition import Edition, describe_pair, describe_sense
from pictolex.exports.selection import EXPORT_STATUSES, get_export_status, list_translations
from pictolex.exports.xml_output import escape_text, write_document
from pictolex.runs.occurrences import read_example

PREFERRED, ADMITTED, DEPRECATED = (f"{status}Term-admn-sts" for status in ("preferred", "admitted", "deprecated"))
PART_OF_SPEECH_VALUES = {"NOUN": "noun", "PROPN": "noun", "VERB": "verb", "ADJ": "adjective", "ADV": "adverb"}
MAX_VARIANTS = 10
FILE_DESCRIPTION = (
    "<fileDesc><titleStmt><title>{title}</title></titleStmt>"
    "<sourceDesc><p>pictolex {version}</p></sourceDesc></fileDesc>"
)


class Dialect(NamedTuple):
    start: str
    end: str
    concept_tag: str
    language_tag: str
    term_tag: str


DIALECTS = {
    2008: Dialect(
        '<!DOCTYPE martif SYSTEM "TBXBasiccoreStructV02.dtd">\n<martif type="TBX-Basic" xml:lang="{tag}">\n'
        f"<martifHeader>\n  {FILE_DESCRIPTION}\n"
        '  <encodingDesc><p type="XCSURI">TBXBasicXCSV02.xcs</p></encodingDesc>\n</martifHeader>\n<text><body>',
        *("</body></text>\n</martif>", "termEntry", "langSet", "tig"),
    ),
    2019: Dialect(
        '<tbx type="TBX-Basic" style="dca" xml:lang="{tag}" xmlns="urn:iso:std:iso:30042:ed-2">\n'
        f"<tbxHeader>\n  {FILE_DESCRIPTION}\n</tbxHeader>\n<text><body>",
        *("</body></text>\n</tbx>", "conceptEntry", "langSec", "termSec"),
    ),
}


class Term(NamedTuple):
    text: str
    term_notes: Mapping[str, str]
    context: ConcordanceLine | None = None
    reference: str = ""
    note: str = ""


def write_tbx(file: IO[bytes], edition: Edition, title: str, includes_notes: bool, version: int) -> None:
    dialect, run = DIALECTS[version], edition.run
    # Where the user chose the terms, two translations compete for one concept. A dictionary's may be two meanings.
    is_terminology = bool(run.get_metadata("settings").get("terms") or run.get_metadata("has_list"))
    concepts = (
        _format_concept(edition, entry, candidates, f"c{entry.id}-{number}", includes_notes, dialect)
        for entry in edition.run_entries.values()
        for number, candidates in enumerate(_group_concepts(entry, is_terminology), 1)
    )
    start = dialect.start.format(tag=edition.languages[0].tag, title=escape_text(title), version=__version__)
    write_document(file, start, concepts, dialect.end)


def _group_concepts(entry: Entry, is_terminology: bool) -> list[list[Candidate]]:
    """Return each concept's candidates, the preferred one first. A rejected one is listed if the text uses it."""
    concepts: dict[object, list[Candidate]] = {}
    for index, senses in enumerate(group_homographs(list_translations(entry))):
        for sense in senses:
            concepts.setdefault((index, sense.definition if is_terminology else sense.key), []).extend(sense.glosses)
    groups = [
        sorted(candidates, key=lambda candidate: EXPORT_STATUSES.index(get_export_status(candidate)))
        for candidates in concepts.values()
    ] or [[]]
    for sense in group_senses(c for c in entry.candidates if c.status == REJECTED and c.count):
        synonyms = (group for group in groups if any(candidate.sense_key == sense.key for candidate in group))
        next(synonyms, groups[0]).extend(sense.glosses)
    return [group for group in groups if group]


def _format_concept(
    edition: Edition, entry: Entry, candidates: list[Candidate], concept_id: str, includes_notes: bool, dialect: Dialect
) -> str:
    """Format it as text, since building and serializing a tree takes three times as long."""
    first = candidates[0]
    tag = first.part_of_speech or ("PROPN" if entry.headword.kind == NAME else "")
    grammar = {"partOfSpeech": PART_OF_SPEECH_VALUES.get(tag, "other")} if tag else {}
    examples = {
        (c.language, c.target): read_example(edition.run, entry.headword, c.target, c.lines[0], c.language)
        for c in candidates
        if c.lines
    }
    by_language, sections = Sense("", candidates).split_languages(), []
    for key, language in edition.gloss_languages.items():
        targets = [
            Term(
                gloss.target,
                grammar
                | {"administrativeStatus": DEPRECATED if gloss.status == REJECTED else ADMITTED if rank else PREFERRED},
                example.target if example else None,
                example.reference if example else "",
                describe_pair(entry, gloss) if rank else "",
            )
            for rank, gloss in enumerate(by_language[key].glosses if key in by_language else ())
            for example in [examples.get((key, gloss.target))]
        ]
        # The concept's own definition is in the first language.
        definition = by_language[key].definition if targets and key != edition.first_key else ""
        sections += [(edition.languages[0] if edition.reverse else language, definition, targets)] * bool(targets)
    example = examples.get((first.language, first.target))
    variants = dict(_iter_variants(entry.headword, edition.run_languages[0]))
    term_type = "fullForm" if "acronym" in variants.values() else "acronym" if "fullForm" in variants.values() else ""
    term_notes = grammar | ({"termType": term_type} if term_type else {}) | {"administrativeStatus": PREFERRED}
    sources = [
        Term(entry.word, term_notes, example.source if example else None, example.reference if example else ""),
        *(
            Term(form, grammar | {"termType": kind, "administrativeStatus": ADMITTED})
            for form, kind in variants.items()
        ),
    ]
    note = " ".join(filter(None, [describe_sense(edition, entry, candidates), entry.decision.note * includes_notes]))
    lines = [f'<{dialect.concept_tag} id="{concept_id}">']
    lines += _format_definition(
        by_language[edition.first_key].definition if edition.first_key in by_language else "", "  "
    )
    lines.append(f"  <note>{escape_text(note)}</note>")
    sections.insert(len(sections) if edition.reverse else 0, (edition.run_languages[0], "", sources))
    for language, definition, terms in sections:
        lines += [f'  <{dialect.language_tag} xml:lang="{language.tag}">', *_format_definition(definition, "    ")]
        lines += _format_terms(terms, dialect.term_tag)
        lines.append(f"  </{dialect.language_tag}>")
    return "\n".join([*lines, f"</{dialect.concept_tag}>"])


def _format_definition(definition: str, indentation: str) -> list[str]:
    return [f'{indentation}<descrip type="definition">{escape_text(definition)}</descrip>'] * bool(definition)


def _format_terms(terms: Sequence[Term], tag: str) -> Iterator[str]:
    for term in terms:
        yield f"    <{tag}>\n      <term>{escape_text(term.text)}</term>"
        yield from (f'      <termNote type="{name}">{value}</termNote>' for name, value in term.term_notes.items())
        if term.context:
            context = f'<descrip type="context">{escape_text(str(term.context))}</descrip>'
            source = f'<admin type="source">{escape_text(term.reference)}</admin>'
            yield f"      <descripGrp>{context}{source}</descripGrp>" if term.reference else f"      {context}"
        if term.note:
            yield f"      <note>{escape_text(term.note)}</note>"
        yield f"    </{tag}>"


def _iter_variants(headword: Headword, language: Language) -> Iterator[tuple[str, str]]:
    """Yield the commonest other forms, each with its type. One that differs only in letter case is no variant."""
    keys = {language.key(headword.text)}
    for form in headword.forms:
        is_acronym, is_full_form = _is_acronym_of(form, headword.text), _is_acronym_of(headword.text, form)
        if language.key(form) not in keys and (is_acronym or is_full_form or len(keys) <= MAX_VARIANTS):
            keys.add(language.key(form))
            yield form, "acronym" if is_acronym else "fullForm" if is_full_form else "variant"


def _is_acronym_of(short: str, long: str) -> bool:
    """Among the forms of one term, an acronym is mostly capitals and at most half as long: WHO, ICUs, SARS-CoV."""
    return 2 * sum(map(str.isupper, short)) > sum(map(str.isalpha, short)) > 1 and 2 * len(short) <= len(long)
