"""Rows of cells, from text with any usual separator, from JSON Lines or from a spreadsheet."""

import csv
import io
import json
import re
import statistics
import zipfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.progress import log
from pictolex.formats.files import MAX_TABLE_SIZE, PathLike, read_lines, read_text, require_path, split_lines

QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')
SEPARATOR = re.compile(r"[;,|]| [-–=] ")
TOOL_SEPARATORS = (" @ ", " :: ")  # hunalign's and Ding's, whose entries may hold any other
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
BLANK = " \t\u00a0\u3000\ufeff\u200b"
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")  # only the first two are read
MAX_LINES, MAX_CELLS = 20_000_000, 200_000_000  # an empty one costs as much memory as a word
MAX_SHEET_ROWS = 1 << 20  # Excel's own limit
MAX_CELL_LINES = 20
SAMPLE_LINES = 500
MIN_REGULAR_FRACTION = 0.8


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table[Rows](NamedTuple):
    """The rows that are not empty. Without a separator, each has one cell."""

    rows: Rows
    separator: str | None


def read_table(path: PathLike, encoding: str = "utf-8", blank: str = BLANK) -> Table[list[Row]]:
    """Read a whole table, within the limits of size, with the characters of `blank` stripped from each cell."""
    rows, separator = _parse_table(path, _read_limited_lines(path, encoding), blank)
    return Table(list(rows), separator)


def stream_table(path: PathLike, encoding: str) -> Table[Iterator[Row]]:
    """Read a table of any size, row by row."""
    return _parse_table(path, read_lines(path, encoding), BLANK)


def _parse_table(path: PathLike, lines: Iterator[str], blank: str) -> Table[Iterator[Row]]:
    if require_path(path).suffix.lower() in SPREADSHEET_SUFFIXES:
        return Table(_strip_rows(_read_sheet_rows(path), blank), "\t")
    sample = list(islice(lines, SAMPLE_LINES))
    if JSON_START.match("\n".join(sample[:3])):
        return Table(_strip_rows(_parse_json_lines(chain(sample, lines), path), blank), "\t")
    if sample and re.fullmatch('"?sep=."?', sample[0]):  # Excel's hint
        sample[0] = ""
    separator = detect_separator(sample)
    return Table(split_rows(chain(sample, lines), separator, path, blank), separator)


def _read_limited_lines(path: PathLike, encoding: str) -> Iterator[str]:
    """Among tabbed lines that end in LF, a CR ends a line only if it stands between two rows."""
    text = read_text(path, encoding)
    if max(map(text.count, "\r\n")) > MAX_LINES or sum(map(text.count, "\t,;|")) > MAX_CELLS:
        raise InputError(f"{path} is over a table's limit of {MAX_LINES:,} lines or {MAX_CELLS:,} cells. Split it.")
    if "\t" in text and 0 < text.count("\r") - text.count("\r\n") < text.count("\n"):
        for parts in (line.rstrip("\r").split("\r") for line in text.split("\n")):
            yield from parts if all("\t" in part.strip() for part in parts) else [" ".join(parts)]
    else:
        yield from split_lines(text)


def detect_separator(sample: list[str]) -> str | None:
    """Return a tab or a tool's separator if half the lines have it. Cells often hold the others, so of those return
    the one that gives the rows the most regular width, or else the one that comes first on half the lines."""
    lines = [line[:9999] for line in sample if line.strip() and not line.startswith("# ")]
    if 2 * sum("|||" in line for line in lines) > len(lines):
        return "|||"
    if 2 * sum("\t" in line for line in lines) >= len(lines) and any("\t" in line.strip() for line in lines):
        return "\t"
    for separator in TOOL_SEPARATORS:
        if 2 * sum(separator in line for line in lines) > len(lines):
            return separator
    first_counts = Counter(match[0] for line in lines if (match := SEPARATOR.search(QUOTED_CELL.sub("", line))))
    scores = {}
    for separator in {*first_counts, ";", ","}:
        with suppress(InputError):
            widths = [len(row.cells) for row in split_rows(lines, separator, "")]
            if is_regular(widths):
                width = statistics.mode(reversed(widths))
                scores[separator] = widths.count(width) / len(widths), first_counts[separator], separator
    if scores:
        return max(scores.values())[-1]
    line_count = sum(bool(line.strip()) for line in sample)
    return next((separator for separator, count in first_counts.most_common(1) if 2 * count >= line_count), None)


def is_regular(widths: list[int]) -> bool:
    """Return whether most rows have the same number of cells, and more than one."""
    width = statistics.mode(reversed(widths)) if widths else 0
    return width > 1 and widths.count(width) >= MIN_REGULAR_FRACTION * len(widths)


def split_rows(lines: Iterable[str], separator: str | None, path: PathLike, blank: str = BLANK) -> Iterator[Row]:
    if separator == "\t":
        return _strip_rows(_split_tabbed_lines(lines), blank)
    if separator in (",", ";"):
        return _strip_rows(_split_csv_lines(lines, separator, path), blank)
    return _strip_rows(enumerate((map(_unquote, line.split(separator or "\n")) for line in lines), 1), blank)


def _strip_rows(rows: Iterable[tuple[int, Iterable[str]]], blank: str) -> Iterator[Row]:
    for line_number, cells in rows:
        if any(stripped := [cell.strip(blank) for cell in cells]):
            yield Row(line_number, stripped)


def _split_csv_lines(lines: Iterable[str], separator: str, path: PathLike) -> Iterator[tuple[int, list[str]]]:
    # The added lines are empty rows, unless a cell is still open at the end of the file.
    terminated_lines = (f"{line}\n" for line in chain(lines, ["", "\0"]))
    reader, line_number = csv.reader(terminated_lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\0\n"):
                if (cell := cells.pop().rstrip("\0\n")).count("\n"):
                    raise csv.Error("a quotation mark is never closed")
                cells.append(cell)
            if reader.line_num > line_number:  # a cell with line breaks
                cells = [cell.rstrip("\n") for cell in cells]
            if cells != ["\0"]:
                yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line_number}: {error}. Check the quotation marks on this line.") from None


def _split_tabbed_lines(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells. Quotes hold a tab or a line break only if that repairs a ragged row."""
    lines, line_number = iter(lines), 1
    lookahead = deque(islice(lines, SAMPLE_LINES))
    tab_count = statistics.mode([line.count("\t") for line in lookahead if "\t" in line] or [0])
    while (line := lookahead.popleft() if lookahead else next(lines, None)) is not None:
        cells, line_count = line.split("\t"), 1
        if '"' in line:
            repaired = None
            if any(cell.startswith('"') and not QUOTED_CELL.fullmatch(cell) for cell in cells):
                lookahead.extend(islice(lines, max(0, MAX_CELL_LINES - len(lookahead))))
                repaired = _repair_row([line, *islice(lookahead, MAX_CELL_LINES - 1)], tab_count)
            cells, line_count = repaired or (list(map(_unquote, cells)), 1)
            for _ in range(line_count - 1):
                lookahead.popleft()
        yield line_number, cells
        line_number += line_count


def _repair_row(lines: list[str], tab_count: int) -> tuple[list[str], int] | None:
    """Return the cells of a row whose quotes span tabs or lines, and its number of lines."""
    reader = csv.reader((line + "\n" for line in lines), delimiter="\t", strict=True)
    with suppress(csv.Error):
        cells = next(reader)
        is_ragged = any(line and line.count("\t") != tab_count for line in lines[: reader.line_num])
        if len(cells) == tab_count + 1 and is_ragged:
            return cells, reader.line_num
    return None


def _unquote(cell: str) -> str:
    """Outside CSV a quotation mark is often part of a word, so it quotes only if it encloses a whole cell."""
    match = QUOTED_CELL.fullmatch(cell) if cell.startswith('"') else None
    return match[1].replace('""', '"') if match else cell


def _parse_json_lines(lines: Iterable[str], path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """The first object's keys are the header. They may lie one level down, as in {"translation": {"de": ...}}."""
    labels: list[str] = []
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = dict(json.loads(line).items())
        except ValueError, AttributeError, RecursionError:
            raise InputError(
                f"{path}:{line_number}: expected one whole JSON object on each line (JSON Lines)."
            ) from None
        for inner in [value for value in record.values() if isinstance(value, dict)]:
            record |= inner
        texts = {key: value.strip() for key, value in record.items() if isinstance(value, str)}
        if not labels and any(texts):
            labels = list(texts)
            yield line_number, labels
        yield line_number, [texts.get(label, "") for label in labels]


def _read_sheet_rows(path: PathLike) -> list[tuple[int, list[str]]]:
    """Return the rows of the first sheet that holds anything.

    python-calamine is faster, but allocates a sheet's whole rectangle: gigabytes for one stray cell far down.
    """
    import openpyxl

    if require_path(path).suffix.lower() not in SPREADSHEET_SUFFIXES[:2]:
        raise InputError(f"{path}: this kind of spreadsheet is not read. Save it as .xlsx or .csv.")
    content = io.BytesIO(require_path(path).read_bytes())
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_TABLE_SIZE:
            raise ValueError(f"it unpacks to over {MAX_TABLE_SIZE:,} bytes")
        sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
        for index, sheet in enumerate(sheets):
            sheet.reset_dimensions()  # some programs record a wrong size
            rows, cell_count = [], 0
            for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
                cell_count += len(row)
                if number > MAX_SHEET_ROWS or cell_count > MAX_CELLS:
                    raise ValueError(f"it is over the limit of {MAX_SHEET_ROWS:,} rows or {MAX_CELLS:,} cells")
                # Formatting alone can stretch a row to 16,384 cells.
                if filled := {column: str(value) for column, value in enumerate(row) if value not in (None, "")}:
                    rows.append((number, [filled.get(column, "") for column in range(max(filled) + 1)]))
            if rows:
                if any(any(row) for later in sheets[index + 1 :] for row in islice(later.values, 20)):
                    log.warning("%s: only the sheet %r is read. To read another, move it first.", path, sheet.title)
                return rows
    except Exception as error:  # openpyxl raises many kinds on a damaged file
        raise InputError(f"{path} cannot be read as a spreadsheet ({error}). Save it again as .xlsx.") from error
    return []
