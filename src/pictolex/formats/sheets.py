"""A dictionary as a table that a colleague can edit, and that table when it comes back."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

from pictolex.core.decision import BULK, CHECKED, NONE, OPEN, SUGGESTED
from pictolex.core.errors import InputError
from pictolex.core.folding import to_nfc
from pictolex.formats.columns import MAX_HEADER_ROWS, find_header
from pictolex.formats.escapes import escape_controls, escape_formula, unescape_controls, unescape_formula
from pictolex.formats.files import PathLike
from pictolex.formats.tables import BLANK, SPREADSHEET_SUFFIXES, Row, read_table, stream_table
from pictolex.formats.workbooks import Cell

COLUMNS = ("source", "target", "checked", "status", "confidence", "decision", "correction", "note", "ref")
# A sheet has these columns only if the run has something for them. Only SENSE_COLUMNS are read back.
SENSE_COLUMNS = ("part of speech", "definition")
TEXT_DETAILS = (
    "kind",
    "forms",
    "example",
    "example translation",
    "reviewer",
    "part of speech",
    "definition",
    "reference",
)
OTHER_DETAILS = ("picture", "occurrences", "ways", "count", "share", "sense", "homograph")
# Each further gloss language has a group of columns such as "target (fi)", which shares only the source column.
LANGUAGE_COLUMN = re.compile(r"(.+) \(([a-z][a-z0-9-]*)\)")
# The columns of a sheet of segments to correct, which is for a translator and is not read back.
SEGMENT_COLUMNS = ("term", "expected", "found", "status", "reference", "segment", "translation", "correction")
ACCEPT, REJECT, NO_TRANSLATION = "accept", "reject", "no translation"
VERDICTS = {
    **dict.fromkeys(
        ("accept", "accepted", "yes", "y", "ok", "true", "1", "right", "correct", "checked", "✓", "✔"), ACCEPT
    ),
    **dict.fromkeys(("reject", "rejected", "no", "n", "false", "0", "wrong", "incorrect", "✗", "✘"), REJECT),
    **dict.fromkeys(("no translation", "none", "untranslatable"), NO_TRANSLATION),
}
MAX_HEADER_BYTES = 1 << 12
HEADER_IN_ANY_ENCODING = re.compile(rb"(?i)\b(decision|correction)\b|\btarget\b.*\b(note|comment|checked|status)")
SEED = "seed"  # the status of a pair that the seed dictionary has
STATUS_LETTERS = {SUGGESTED: "s", CHECKED: "c", BULK: "b", NONE: "n", OPEN: "o", SEED: "d"}
REF = re.compile(r"([fr])([scbnod])-([0-9a-f]{6})-([0-9a-f]{6})-([0-9a-f]{6})(?:-([0-9a-f]{6}))?(?:@([a-z0-9-]+))?")


class Ref(NamedTuple):
    """What a row held when it was exported, so that an edit can be told from a row that is merely out of date."""

    reverse: bool
    status: str
    source: str  # these are digests
    target: str
    note: str
    details: str = ""
    language: str = ""  # the tag of the gloss language, or empty for the run's first

    @classmethod
    def of(cls, cells: Mapping[str, Cell], reverse: bool, language: str = "") -> Ref:
        source, target, note = (hash_cell(str(cells.get(name) or "")) for name in ("source", "target", "note"))
        details = " ".join(str(cells[name]) for name in TEXT_DETAILS if cells.get(name))
        return cls(
            reverse, str(cells["status"]), source, target, note, details and hash_cell(details), language.lower()
        )

    def __str__(self) -> str:
        kind = "fr"[self.reverse] + STATUS_LETTERS[self.status]
        digests = "-".join(filter(None, [kind, self.source, self.target, self.note, self.details]))
        return f"{digests}@{self.language}" if self.language else digests


def hash_cell(text: str) -> str:
    """It ignores what a spreadsheet may change by itself: blanks, and how accents are encoded."""
    plain = to_nfc(" ".join(text.strip(BLANK).split()))
    return f"{zlib.crc32(plain.encode(errors='replace')) & 0xFFFFFF:06x}"


def format_checked_cell(status: str) -> str:
    return "yes" if status in (CHECKED, NONE) else "no"


def is_exported(header: Row) -> bool:
    return set(COLUMNS) <= {cell.lower() for cell in header.cells}


def write_delimited(file: IO[bytes], header: Sequence[str], rows: Iterable[Sequence[Cell]], separator: str) -> None:
    # Excel reads a .csv as UTF-8 only if it has a byte-order mark.
    text = io.TextIOWrapper(file, "utf-8-sig" if separator == "," else "utf-8", newline="")
    table = csv.writer(text, delimiter=separator, lineterminator="\r\n" if separator == "," else "\n")
    table.writerow(header)
    table.writerows(
        [escape_formula(escape_controls(cell)) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    text.detach()


class SheetRow(NamedTuple):
    """`verdict` is ACCEPT, REJECT, NOTHING or empty. Without a `note` column, `note` is None.

    `sense_cells` has the SENSE_COLUMNS of a row whose details were edited. `language` is the tag that the sheet
    gives for the translation, or is empty.
    """

    line: int
    source: str
    target: str
    verdict: str
    correction: str
    note: str | None
    ref: Ref | None
    sense_cells: dict[str, str]
    language: str = ""


def read_sheet(path: PathLike, encoding: str) -> list[SheetRow]:
    """An exported table, or any with source and target columns and one for decisions, corrections or notes."""
    rows = read_table(path, encoding).rows
    start, labels = find_header(rows, _is_header, _normalize_label)
    if not labels:
        raise InputError(
            f"{path} needs a header with source, target and decision columns, as pictolex export writes it. "
            "A plain dictionary goes to induce as `seed`."
        )
    if duplicates := [label for label in labels if _split_label(label)[0] in COLUMNS and labels.count(label) > 1]:
        raise InputError(f"{path}:{rows[start].line}: there are two {duplicates[0]} columns. Remove or rename one.")
    body, sheet_rows = [row for row in rows[start + 1 :] if row.cells != rows[start].cells], []
    for tag, columns in _group_columns(labels).items():
        parsed = [
            _parse_row(path, row.line, {name: row.cell(index) for name, index in columns.items()}) for row in body
        ]
        # A row that was added by hand is in the language of the exported ones.
        default = tag or next((row.ref.language for row in parsed if row.ref), "")
        sheet_rows += [row._replace(language=row.ref.language if row.ref else default) for row in parsed]
    if sheet_rows and not any(row.source for row in sheet_rows):
        raise InputError(f"{path} holds no words: its source column is empty. Fill it in, or correct the header.")
    return sheet_rows


def _split_label(label: str) -> tuple[str, str]:
    """Return a column's name and its language tag, which may be empty."""
    return (match[1], match[2]) if (match := LANGUAGE_COLUMN.fullmatch(label)) else (label, "")


def _group_columns(labels: Sequence[str]) -> dict[str, dict[str, int]]:
    """Return the index of each known column, by language tag and name."""
    groups: dict[str, dict[str, int]] = {"": {}}
    for index, (name, tag) in enumerate(map(_split_label, labels)):
        if name in (*COLUMNS, *TEXT_DETAILS, *OTHER_DETAILS):
            groups.setdefault(tag, {"source": labels.index("source")}).setdefault(name, index)
    return {tag: columns for tag, columns in groups.items() if _is_header(list(columns))}


def _is_header(labels: Sequence[str]) -> bool:
    has_answers = not {"decision", "correction", "note", "checked", "status"}.isdisjoint(labels)
    return has_answers and {"source", "target"} <= set(labels)


def _normalize_label(cell: str) -> str:
    return {"notes": "note", "comment": "note", "comments": "note"}.get(cell.lower(), cell.lower())


def _parse_ref(cell: str) -> Ref | None:
    if not (match := REF.fullmatch(cell.lower())):
        return None
    status = next(name for name, letter in STATUS_LETTERS.items() if letter == match[2])
    return Ref(match[1] == "r", status, match[3], match[4], match[5], match[6] or "", match[7] or "")


def _unescape_cell(cell: str, exported: str = "") -> str:
    """The cell without its guard and escapes; unless the digest says that they were part of the exported word."""
    plain = unescape_controls(unescape_formula(cell))
    readings = plain, unescape_controls(cell), unescape_formula(cell), cell
    return plain if plain == cell else next((text for text in readings if hash_cell(text) == exported), plain)


def _parse_row(path: PathLike, line: int, cells: dict[str, str]) -> SheetRow:
    ref = _parse_ref(cells.get("ref", ""))
    if cells.get("ref") and not ref:
        raise InputError(f"{path}:{line}: the ref {cells['ref']!r} is not as it was exported. Restore or empty it.")
    cells = {name: _unescape_cell(cell, getattr(ref, name, "")) for name, cell in cells.items()}

    def parse_verdict(column: str, neutral: Iterable[str] = ()) -> str:
        text = " ".join(cells.get(column, "").lower().split()).rstrip(".!")
        if text and text not in neutral and text not in VERDICTS:
            raise InputError(
                f"{path}:{line}: the {column} is {cells[column]!r}. "
                f"Write {ACCEPT}, {REJECT} or {NO_TRANSLATION}, or nothing."
            )
        return "" if text in neutral else VERDICTS.get(text, "")

    # People also answer in the columns that report the status. "Not checked" is no rejection.
    was_checked = ref is not None and ref.status in (CHECKED, NONE)
    verdict = parse_verdict("decision") or parse_verdict(
        "status", (SUGGESTED, BULK, OPEN, SEED, ref.status if ref else "")
    )
    if not verdict and not was_checked and parse_verdict("checked", ("x",)) != REJECT and cells.get("checked"):
        verdict = ACCEPT
    if not verdict and not ref and "ref" in cells and cells["target"] and not cells.get("status"):
        verdict = "" if cells.get("correction") else ACCEPT  # a row that was added by hand
    is_edited = ref is not None and Ref.of({"status": ref.status} | cells, ref.reverse).details != ref.details
    sense_cells = {name: cells[name] for name in SENSE_COLUMNS if name in cells and is_edited}
    correction, note = cells.get("correction", ""), cells.get("note")
    return SheetRow(line, cells["source"], cells["target"], verdict, correction, note, ref, sense_cells)


def may_hold_edits(path: PathLike) -> bool:
    """Return whether an existing file is a sheet that someone has edited, or may be one and cannot be read."""
    if zipfile.is_zipfile(path) and _is_marked_up(path):
        return True
    try:
        rows = stream_table(path, "utf-8").rows
        header, *first_rows = list(islice(rows, MAX_HEADER_ROWS)) or [Row(1, [])]
        if not is_exported(header):
            return any(map(_suggests_sheet, [header, *first_rows]))
        groups = _group_columns([cell.lower() for cell in header.cells]).values()
        if len({index for columns in groups for index in columns.values()}) < len(header.cells):
            return True
        return not all(
            not any(row.cells[len(header.cells) :]) and all(_is_as_exported(row, columns) for columns in groups)
            for row in chain(first_rows, rows)
        )
    except InputError:  # such as a sheet that Excel saved in another encoding, or with a password
        with Path(path).open("rb") as file:
            prefix = file.read(MAX_HEADER_BYTES)
        is_workbook = prefix.startswith((b"PK", b"\xd0\xcf")) and Path(path).suffix.lower() in SPREADSHEET_SUFFIXES
        return is_workbook or HEADER_IN_ANY_ENCODING.search(prefix.replace(b"\0", b"")) is not None


def _suggests_sheet(row: Row) -> bool:
    labels = [*map(_normalize_label, row.cells)]
    return _is_header(labels) or set(SEGMENT_COLUMNS) <= set(labels) or any(map(_parse_ref, row.cells))


def _is_marked_up(workbook: PathLike) -> bool:
    """Whether it has comments, coloured cells or further sheets, none of which an export has."""
    try:
        with zipfile.ZipFile(workbook) as archive:
            parts = archive.namelist()
            styles = archive.open("xl/styles.xml").read(1 << 20) if "xl/styles.xml" in parts else b""
    except zipfile.BadZipFile, zlib.error:
        return True
    sheets = [part for part in parts if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part)]
    return len(sheets) > 1 or any("comment" in part.lower() for part in parts) or b'"solid"' in styles


def _is_as_exported(row: Row, columns: Mapping[str, int]) -> bool:
    """Compare one language's cells with their ref. A row may have none of that language."""
    cells = {name: row.cell(index) for name, index in columns.items()}
    if not (ref := _parse_ref(cells.get("ref", ""))):
        return "note" not in cells and not any(cell for name, cell in cells.items() if name != "source")
    unescaped = {name: _unescape_cell(cell, getattr(ref, name, "")) for name, cell in cells.items()}
    return (
        not (cells.get("decision") or cells.get("correction"))
        and Ref.of({"status": ref.status} | unescaped, ref.reverse, ref.language) == ref
        and cells.get("checked") in (None, format_checked_cell(ref.status))
    )
