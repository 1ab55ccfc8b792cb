"""An edition as a sheet for a colleague or as plain pairs for a program, and a sheet of segments to correct."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import IO

from pictolex.core.decision import CHECKED, NONE, OPEN, REJECTED
from pictolex.core.entries import (
    NAME,
    NUMBER,
    Candidate,
    Entry,
    Sense,
    group_homographs,
    is_in_use,
    select_competing_ways,
)
from pictolex.core.errors import InputError
from pictolex.exports.edition import Edition
from pictolex.exports.selection import EXPORT_STATUSES, get_export_status, list_translations
from pictolex.formats import sheets
from pictolex.formats.escapes import escape_controls
from pictolex.formats.workbooks import PICTURE_COLUMN_WIDTH, Cell, CellPicture, Column, write_workbook
from pictolex.runs.run import Run

MAX_FORMS = 20  # a verb can have hundreds
COLUMNS = (
    Column("source", 22),
    Column("target", 22),
    Column("picture", PICTURE_COLUMN_WIDTH),
    Column("checked", 10),
    Column("status", 11),
    Column("confidence", 12, "0%"),
    Column("decision", 11, choices=(sheets.ACCEPT, sheets.REJECT, sheets.NO_TRANSLATION)),
    Column("correction", 20),
    Column("note", 20),
    Column("ref", 6),
    Column("part of speech", 15),
    Column("definition", 40),
    Column("kind", 8),
    Column("occurrences", 13, "0"),
    Column("ways", 8, "0"),
    Column("count", 8, "0"),
    Column("share", 8, "0%"),
    Column("example", 60),
    Column("example translation", 60),
    Column("reference", 14),
    Column("forms", 40),
    Column("reviewer", 14),
    Column("homograph", 11, "0"),
    Column("sense", 7, "0"),
)
# Each further gloss language has its own copy of these, and of any details that it has content for.
GLOSS_COLUMNS = ("target", "checked", "status", "confidence", "decision", "correction", "ref")
SEGMENT_COLUMNS = tuple(map(Column, sheets.SEGMENT_COLUMNS, (24, 24, 24, 11, 14, 70, 70, 70), strict=True))


def write_pairs(file: IO[bytes], edition: Edition) -> None:
    """VecMap and MUSE expect two fields a line and split at any space. So checked pairs are marked by coming first."""
    pairs = sorted(edition.iter_pairs(), key=lambda pair: EXPORT_STATUSES.index(get_export_status(pair[1])))
    for entry, candidate in pairs:
        fields = (re.sub(r"\s", "_", escape_controls(word)) for word in (entry.word, candidate.target))
        file.write("\t".join(fields).encode() + b"\n")


def write_sheet(file: IO[bytes], edition: Edition, file_format: str) -> None:
    """`file_format` is xlsx, csv or tsv. Only a workbook can hold pictures."""
    rows = [row for entry in edition.entries for row in _iter_rows(edition, entry, file_format == "xlsx")]
    filled = {*sheets.COLUMNS, *(name for row in rows for name, cell in row.items() if cell)}
    tags = [language.tag for language in edition.gloss_languages.values()][1:]
    filled.update(f"{name} ({tag})" for tag in tags for name in GLOSS_COLUMNS)
    first_detail = [column.name for column in COLUMNS].index("ref") + 1
    columns = [
        own
        for group in (COLUMNS[:first_detail], COLUMNS[first_detail:])
        for suffix in ("", *(f" ({tag})" for tag in tags))
        for column in group
        if (own := column._replace(name=column.name + suffix)).name in filled
    ]
    _write_table(file, columns, ([row.get(column.name) for column in columns] for row in rows), file_format)


def write_segment_sheet(file: IO[bytes], run: Run, language: str, only_checked: bool, file_format: str) -> int:
    """Write the segments that translate a term otherwise than expected, and return their number."""
    entries = (entry.select_language(language) for entry in run.iter_entries())
    rows = [row for entry in entries for row in _iter_segment_rows(run, entry, only_checked)]
    if not rows:
        raise InputError(
            f"{run.directory} has no segments to correct. They are known for terms, as from `terms`, that the text "
            "translates in several ways or in a rejected one."
        )
    _write_table(file, SEGMENT_COLUMNS, rows, file_format)
    return len(rows)


def _write_table(file: IO[bytes], columns: Sequence[Column], rows: Iterable[Sequence[Cell]], file_format: str) -> None:
    if file_format == "xlsx":
        write_workbook(file, columns, rows)
    else:
        sheets.write_delimited(file, [column.name for column in columns], rows, "\t" if file_format == "tsv" else ",")


def _iter_segment_rows(run: Run, entry: Entry, only_checked: bool) -> Iterator[list[Cell]]:
    """The accepted translations are expected, or else the commonest one."""
    in_use = entry.in_use if entry.decision.accepted else select_competing_ways(entry.in_use)
    commonest = [max(in_use, key=lambda candidate: candidate.count or 0).target] if in_use else []
    expected = entry.decision.accepted or commonest
    reports_other_ways = entry.decision.state == CHECKED or not only_checked
    for candidate in entry.candidates:
        is_other_way = reports_other_ways and candidate in in_use and candidate.target not in expected
        for segment_id in candidate.segments if is_other_way or candidate.status == REJECTED else ():
            if segment := run.get_segment(segment_id):
                status = "forbidden" if candidate.status == REJECTED else "other way"
                reference = segment[0] or str(segment_id + 1)
                texts = [segment[1][index] for index in run.list_text_indices(entry.language)]
                text = max(texts, key=lambda text: candidate.target.casefold() in text.casefold())
                yield [entry.word, ", ".join(expected), candidate.target, status, reference, segment[1][0], text, None]


def _iter_rows(edition: Edition, entry: Entry, includes_picture: bool) -> Iterator[dict[str, Cell]]:
    """Yield a row for each translation, with a sense's gloss languages side by side.

    An entry with none has a row too, for a colleague to fill.
    """
    headword, translations = entry.headword, list_translations(entry)
    forms = dict.fromkeys((*headword.forms[:MAX_FORMS], *entry.decision.added_forms))
    shared: dict[str, Cell] = {
        "source": entry.word,
        "kind": headword.kind if headword.count or headword.kind in (NAME, NUMBER) else None,
        "occurrences": headword.count,
        "ways": sum(is_in_use(c.count, c.share) for c in translations if c.language == edition.first_key)
        if headword.count
        else None,
        "forms": ", ".join(forms) if headword.forms != (entry.word,) else None,
    }
    illustration = edition.find_illustration(entry, for_print=False) if includes_picture else None
    homographs = group_homographs(translations) if translations else [[Sense("", [])]]
    for homograph_number, senses in enumerate(homographs, 1):
        for sense_number, sense in enumerate(senses, 1):
            glosses = ([gloss for gloss in sense.glosses if gloss.language == key] for key in edition.gloss_languages)
            for first, *further in list(zip_longest(*glosses)) or [(None,)]:
                row = shared | _build_first_cells(edition, entry, first)
                row["homograph"] = homograph_number if len(homographs) > 1 else None
                row["sense"] = sense_number if len(senses) > 1 and not edition.reverse else None
                if illustration:
                    row["picture"] = CellPicture(illustration.jpeg, illustration.caption or entry.word)
                    illustration = None
                row["ref"] = str(sheets.Ref.of(row, edition.reverse, edition.first_key))
                for gloss in filter(None, further):
                    row |= _build_further_cells(edition, entry, gloss, first)
                yield row


def _build_first_cells(edition: Edition, entry: Entry, candidate: Candidate | None) -> dict[str, Cell]:
    """Without a `candidate`, the cells have an empty target."""
    if not candidate:
        is_translated = any(other.language == edition.first_key for other in list_translations(entry))
        state = OPEN if is_translated else entry.decision.select_language(edition.first_key).state
        candidate = Candidate("", status=state, language=edition.first_key)
    cells = _build_gloss_cells(edition, entry, candidate)
    cells |= {"note": edition.get_decision(entry, candidate).note, "part of speech": candidate.part_of_speech}
    for source, target, reference in edition.list_examples(entry, candidate, limit=1):
        cells |= {"example": str(source), "example translation": str(target), "reference": reference}
    return cells


def _build_further_cells(edition: Edition, entry: Entry, gloss: Candidate, first: Candidate | None) -> dict[str, Cell]:
    """The example is that of the `first` language's gloss in the row, in the language of `gloss`."""
    cells = _build_gloss_cells(edition, entry, gloss)
    if first and first.lines and (example := edition.read_example(entry, gloss, first.lines[0])):
        cells["example translation"] = str(example.target)
    cells["ref"] = str(sheets.Ref.of({"source": entry.word} | cells, edition.reverse, gloss.language))
    return {f"{name} ({edition.gloss_languages[gloss.language].tag})": cell for name, cell in cells.items()}


def _build_gloss_cells(edition: Edition, entry: Entry, candidate: Candidate) -> dict[str, Cell]:
    status, decision = get_export_status(candidate), edition.get_decision(entry, candidate)
    author = decision.verdict_authors.get(entry.word if edition.reverse else candidate.target)
    return {
        "target": candidate.target,
        "checked": sheets.format_checked_cell(status),
        "status": status,
        "confidence": candidate.confidence,
        "definition": candidate.definition,
        "count": candidate.count,
        "share": candidate.share and round(candidate.share, 3),
        "reviewer": decision.author if status == NONE else author,
    }
