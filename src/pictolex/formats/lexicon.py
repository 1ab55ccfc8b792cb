"""The lexicon and its examples as tables: .csv, .xlsx, or else UTF-8 with tabs, a header and standard CSV quoting."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from pictolex.core.arrays import Floats, compute_offsets, ranges
from pictolex.core.entries import KINDS, Headword
from pictolex.core.errors import InputError
from pictolex.core.lexicon import COLUMNS, Lexicon
from pictolex.core.vocabulary import Vocabulary
from pictolex.formats.columns import find_header
from pictolex.formats.escapes import FORMULA_PATTERN, escape_controls, escape_formula, unescape_cell
from pictolex.formats.files import PathLike, atomic_write
from pictolex.formats.tables import Row, read_table
from pictolex.formats.workbooks import Column, write_workbook


def write_lexicon(path: PathLike, lexicon: Lexicon) -> None:
    """A word without candidates gets one row with an empty target."""
    heights = np.maximum(lexicon.counts, 1)
    places = ranges(np.zeros_like(heights), heights)
    words = np.repeat(np.arange(len(heights)), heights)
    entries = pl.Series(lexicon.offsets[words] + places).set(pl.Series(lexicon.counts[words] == 0), None)
    numbers = {"score": lexicon.scores, "confidence": lexicon.confidences, **lexicon.evidence}
    if lexicon.shares is not None:
        numbers["share"] = lexicon.shares
    labels = {} if lexicon.parts_of_speech is None else {"part_of_speech": lexicon.parts_of_speech}
    languages = {}
    if lexicon.languages is not None:
        languages["target_language"] = np.where(lexicon.languages == "", lexicon.gloss_tags[0], lexicon.languages)
    table = pl.DataFrame(
        {
            "source": pl.Series(lexicon.sources.words, dtype=pl.String).gather(words),
            "rank": pl.Series(lexicon.ranks + 1).gather(entries),
            "target": pl.Series(lexicon.targets.words, dtype=pl.String).gather(lexicon.choices).gather(entries),
            **{name: pl.Series(tags).gather(entries) for name, tags in languages.items()},
            **{name: pl.Series(values, nan_to_null=True).gather(entries) for name, values in numbers.items()},
            **{name: pl.Series(tags).replace("", None).gather(entries) for name, tags in labels.items()},
            **{name: column.gather(words) for name, column in _headword_columns(lexicon).items()},
        }
    )
    _write_table(path, table)


def _headword_columns(lexicon: Lexicon) -> dict[str, pl.Series]:
    if not lexicon.headwords:
        return {}
    return {
        "kind": pl.Series([headword.kind for headword in lexicon.headwords]),
        "count": pl.Series([headword.count for headword in lexicon.headwords], dtype=pl.Int64),
        "forms": pl.Series([", ".join(headword.forms) or None for headword in lexicon.headwords], dtype=pl.String),
    }


def write_examples(path: PathLike, rows: Iterable[tuple[str, str, str, str]]) -> None:
    labels = dict.fromkeys(("source", "target", "source_line", "target_line"), pl.String)
    _write_table(path, pl.DataFrame(list(rows), labels, orient="row"))


def _write_table(path: PathLike, table: pl.DataFrame) -> None:
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            write_workbook(file, [_sheet_column(*column) for column in table.schema.items()], table.iter_rows())
            return
        table = table.with_columns(_as_text(column) for column in table if column.dtype == pl.String)
        # Excel reads a .csv as UTF-8 only if it has a byte-order mark.
        table.write_csv(
            file, separator="," if suffix == ".csv" else "\t", include_bom=suffix == ".csv", float_precision=5
        )


def _sheet_column(name: str, kind: pl.DataType) -> Column:
    if kind == pl.String:
        return Column(name, 60 if name.endswith("_line") else 24)
    return Column(name, 12, "0.000" if kind.is_float() else "0")


def _as_text(column: pl.Series) -> pl.Series:
    """Cells that no spreadsheet will run and no terminal obey. `as_written` undoes this."""
    places = (column.str.contains(FORMULA_PATTERN) | column.str.contains(r"\p{Cc}")).arg_true()
    return (
        column.scatter(places, [escape_formula(escape_controls(cell)) for cell in column.gather(places)])
        if len(places)
        else column
    )


def read_lexicon(path: PathLike) -> Lexicon:
    """Any table with `source` and `target` columns. Candidates follow `rank` if there is one, else the file's order."""
    rows = read_table(path, blank=" ").rows
    start, labels = find_header(rows, lambda labels: {"source", "target"} <= set(labels))
    if not labels:
        raise InputError(f"{path} has no header with source and target columns. Give a lexicon, as induce writes it.")
    column = {label: at for at, label in enumerate(labels) if label}
    body = [row for row in rows[start + 1 :] if row.cell(column["source"])]
    if not body and rows[start + 1 :]:
        raise InputError(f"{path} holds no words: its source column is empty. Fill it in, or correct the header.")
    answered = [row for row in body if row.cell(column["target"])]

    def texts(label: str, rows: list[Row]) -> list[str]:
        return [unescape_cell(row.cell(column[label]), path) for row in rows] if label in column else [""] * len(rows)

    def numbers(label: str, rows: list[Row] = answered) -> Floats:
        cells = pl.Series([row.cell(column[label]) if label in column else "" for row in rows], dtype=pl.String)
        return cells.str.replace(",", ".").cast(pl.Float32, strict=False).to_numpy()

    word_rows = dict(zip(texts("source", body), body, strict=True))
    sources, targets = Vocabulary(word_rows), Vocabulary(texts("target", answered))
    group_ids = sources.rows(texts("source", answered))
    row_tags = texts("target_language", answered)
    tags = Vocabulary(filter(None, row_tags))
    language_ids = tags.rows(row_tags).clip(0)
    order = np.lexsort((numbers("rank"), language_ids, group_ids))
    described = list(word_rows.values()) if {"kind", "count", "forms"} & column.keys() else []
    details = zip(
        sources, texts("kind", described), numbers("count", described), texts("forms", described), strict=False
    )
    return Lexicon(
        sources,
        targets,
        compute_offsets(np.bincount(group_ids, minlength=len(sources))),
        targets.rows(texts("target", answered))[order],
        numbers("score")[order],
        numbers("confidence")[order],
        {label: numbers(label)[order] for label in column if label not in COLUMNS},
        [_headword(*detail) for detail in details],
        (numbers("share") * numbers("count"))[order] if "share" in column else None,
        parts_of_speech=np.array(texts("part_of_speech", answered), str)[order] if "part_of_speech" in column else None,
        languages=np.array(["", *tags.words[1:]])[language_ids[order]] if len(tags) > 1 else None,
        gloss_tags=tuple(tags) if len(tags) > 1 else (),
    )


def _headword(word: str, kind: str, count: float, forms: str) -> Headword:
    return Headword(
        word,
        kind.lower() if kind.lower() in KINDS else Headword.of(word).kind,
        round(count) if np.isfinite(count) else None,
        tuple(re.split(r",\s", forms)) if forms else (),
    )
