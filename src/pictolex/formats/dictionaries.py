"""Tables of words, as people save and type them: dictionaries, word lists, lemma tables and ratings."""

import math
import re
from typing import NamedTuple
from unicodedata import normalize

from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.core.tags import is_reversed, is_tag, parse_tag
from pictolex.core.vocabulary import Vocabulary
from pictolex.formats.columns import (
    MAX_TITLE_ROWS,
    NUMBER,
    check_columns_filled,
    find_header,
    find_text_columns,
    get_role,
    select_columns,
    skip_rejected_rows,
    split_header,
)
from pictolex.formats.escapes import unescape_cell
from pictolex.formats.files import PathLike
from pictolex.formats.lift import read_lift
from pictolex.formats.markup import clean_pairs, detect_access_key_marks, strip_markup
from pictolex.formats.parallel import TERMBASES, detect_format, read_translations
from pictolex.formats.sheets import ACCEPT, is_exported, read_sheet
from pictolex.formats.tables import Row, Table, read_table
from pictolex.formats.termbases import read_tbx

# A comma or semicolon between translations, but not in "1,000" or within brackets.
TRANSLATION_SEPARATOR = re.compile(r"(?<=[^,;])\s*(?:[;、；，\u060c\u061b]|(?<!\d),|,(?!\d))\s*(?![^()]*\))")
COMMENT = re.compile(r"# \S|##\w")  # the second is PyGlossary's, for a field such as ##name
OMEGAT_TITLE = "# Glossary in tab-separated format"  # it has no header, and its third column is a comment
ALTERNATIVE = re.compile(r"(?<=[^\\|])\|(?=.)")  # PyGlossary's word|form|form
ANNOTATION = re.compile(r"\s+(?:\{[^{}]*\}|\[[^\[\]]*\])")  # Hund {m} [zool.]
LINE_BREAK = re.compile(r"\\n|\n|<br\s*/?>|</li>")
MARKED = re.compile(r"[|{\[<&\\\n]")
OTHER_FORMATS = {
    r"(?m)^\\(lx|_sh) ": ("a Toolbox lexicon", "Give it as `seed`."),
    r'^(\[\s*)?\{\s*"': ("JSON", "Save it as .csv or with tabs."),
    r"^<(\?xml|!DOCTYPE|html)": ("XML or HTML", "Give one word or phrase on each line."),
}
HUNALIGN = " @ "  # the target stands first
MAX_TERM_WORDS = 4  # words; a longer segment of a translation memory is a sentence


def read_dictionary(path: PathLike, encoding: str = "utf-8", languages: tuple[str, ...] = ()) -> Dictionary:
    """Read a table with a word and its translations on each row, a termbase, a lexicon, or a memory of terms.

    `languages` picks two of the languages that the file names.
    """
    kind = detect_format(path)
    if kind == "table":
        return _read_table_dictionary(path, encoding, languages)
    if kind in TERMBASES:
        return read_tbx(path, languages)
    return (read_lift if kind in ("lift", "toolbox") else _read_memory_dictionary)(path, encoding, languages)


def _read_table_dictionary(path: PathLike, encoding: str, languages: tuple[str, ...]) -> Dictionary:
    rows, separator = _read_word_table(path, encoding)
    rows, comments = _split_comments(rows, languages)
    if separator is None:
        rows = [
            Row(row.line, re.split("[ \t\u3000]+", re.sub("([,;]) +(?=\\S)(?<=\\w. )", r"\1", row.cells[0])))
            for row in rows
        ]
        rows = _join_titles(rows)
    if any(row.cells[0].startswith(OMEGAT_TITLE) for row in comments):
        header, rows = None, [Row(row.line, row.cells[:2]) for row in rows if any(row.cells[:2])]
    else:
        header, rows = _skip_header(rows, path, languages)
    if header and is_exported(header):
        return _read_exported_dictionary(path, encoding)
    if header and {"source", "rank", "target", "score"} <= set(labels := [cell.lower() for cell in header.cells]):
        return _read_first_answers(rows, labels, path)
    _check_widths(rows, header, separator, path)
    source, targets, _, tags, description = select_columns(header, rows, path, languages)
    fields = {row.cells[0]: parse_tag(row.cell(1)) for row in comments if row.cells[0].endswith("Lang")}
    declared = fields.get("##sourceLang", ""), fields.get("##targetLang", "")
    is_backward = separator == HUNALIGN and not header
    if all(map(is_tag, declared)):
        is_backward = bool(is_reversed(declared, languages))
        tags = declared[::-1] if is_backward else declared
    pairs, untranslated = [], []
    for row in skip_rejected_rows(header, rows):
        word = _parse_headword(row.cell(source))
        translations = [translation for index in targets for translation in _parse_translations(row.cell(index))]
        if word and translations:
            pairs += [(translation, word) if is_backward else (word, translation) for translation in translations]
        else:
            untranslated.append(str(row.line))
    dictionary = _make_dictionary(pairs, path, tags)
    if header or any(len(row.cells) > 2 for row in rows) or is_backward:
        log.info("%s: %s", path, "read the target first and the source second" if is_backward else description)
    if untranslated:
        log.info("%s: skipped lines that lack a word or a translation: %s", path, format_list(untranslated))
    return dictionary


def _read_word_table(path: PathLike, encoding: str) -> Table[list[Row]]:
    """Refuse the formats that would give their markup as words, if read as a table."""
    table = read_table(path, encoding)
    start = "\n".join(row.cells[0] for row in table.rows[:20])
    for pattern, (kind, advice) in OTHER_FORMATS.items():
        if re.search(pattern, start):
            raise InputError(f"{path} is {kind}, not a table of words. {advice}")
    if len(table.rows) == 2 and table.rows[0].line == table.rows[1].line:  # one object, read as a header and a row
        raise InputError(f"{path} is JSON, not a table of words. Save it as .csv or with tabs.")
    return table


def _make_dictionary(pairs: list[tuple[str, str]], path: PathLike, tags: tuple[str, ...] = ()) -> Dictionary:
    if not pairs:
        raise InputError(f"{path} holds no pairs. Give a word and its translation on each line.")
    return Dictionary(pairs, str(path), tags)


def _split_comments(rows: list[Row], languages: tuple[str, ...] = ()) -> tuple[list[Row], list[Row]]:
    """A header may be commented out, as in "# source, target", and is still the header."""
    comments = [row for row in rows if row.cells[0].startswith("#") and COMMENT.match(row.cells[0])]
    lines = {row.line for row in comments}
    body = [row for row in rows if row.line not in lines] if comments else rows
    above = [row for row in comments if body and row.line < body[0].line and not row.cells[0].startswith("##")]
    if above and len(above[-1].filled) > 1:
        labels = Row(above[-1].line, [above[-1].cells[0][2:], *above[-1].cells[1:]])
        if split_header([labels, *body[:200]], languages)[1] == labels:
            body = [labels, *body]
    return body, comments


def _check_widths(rows: list[Row], header: Row | None, separator: str | None, path: PathLike) -> None:
    width = len(header.cells) if header else 2
    for row in rows:
        if len(row.cells) == 1 or (separator is None and not all(map(NUMBER.fullmatch, row.cells[width:]))):
            advice = {None: "Separate phrases with a tab.", "\t": "Separate them with a tab, as on other lines."}
            raise InputError(
                f"{path}:{row.line}: expected 2 words, found {len(row.cells)}. "
                + advice.get(separator, f"Separate them with {separator!r}, as on other lines.")
            )


def _parse_headword(cell: str) -> str:
    return ANNOTATION.sub("", ALTERNATIVE.split(cell)[0]).strip() if MARKED.search(cell) else cell


def _parse_translations(cell: str) -> list[str]:
    if cell.isalpha():
        return [cell]
    parts = [cell]
    if MARKED.search(cell):
        lines = (part for line in LINE_BREAK.split(ANNOTATION.sub("", cell)) for part in ALTERNATIVE.split(line))
        parts = [strip_markup(line) if re.search(r"</\w|&#?\w+;", cell) else line.strip() for line in lines]
    return [word for part in parts for word in TRANSLATION_SEPARATOR.split(part) if word]


def _read_first_answers(rows: list[Row], labels: list[str], path: PathLike) -> Dictionary:
    """A lexicon, as `induce` writes it."""
    source, rank, target = map(labels.index, ("source", "rank", "target"))
    first = (row for row in rows if row.cell(rank) in ("1", "") and row.cell(source) and row.cell(target))
    return _make_dictionary(
        [(unescape_cell(row.cell(source), path), unescape_cell(row.cell(target), path)) for row in first], path
    )


def _read_memory_dictionary(path: PathLike, encoding: str, languages: tuple[str, ...]) -> Dictionary:
    """Translation tools also keep glossaries as TMX, XLIFF or PO. The segments that are terms are the pairs."""
    tags, segments = read_translations(path, encoding, languages[:2])
    sources, targets, count = [], [], 0
    for _, (source, target) in segments:
        count += 1
        if source and target and max(len(source.split()), len(target.split())) <= MAX_TERM_WORDS:
            sources.append(source)
            targets.append(target)
    clean_pairs(sources, targets, detect_access_key_marks(sources + targets))
    terms = (
        [side.strip().removesuffix("...").strip(" …:：") for side in pair]
        for pair in zip(sources, targets, strict=True)
    )
    pairs = [(s, t) for s, t in terms if s and t and "…" not in s + t and not re.search(r"\s\S*[.!?。！？]$", s)]
    if not pairs:
        raise InputError(f"{path} holds sentences, not terms. Give it as `parallel`.")
    if len(pairs) < count:
        log.info("%s: skipped %s segments that are sentences; `parallel` reads those", path, f"{count - len(pairs):,}")
    return Dictionary(pairs, str(path), tags)


def _read_exported_dictionary(path: PathLike, encoding: str) -> Dictionary:
    """A table from `export`, with any edits. Its targets are whole words, whatever commas they hold."""
    pairs = []
    for row in read_sheet(path, encoding):
        is_accepted = row.verdict == ACCEPT or not (row.verdict or row.correction)
        targets = [row.target] * is_accepted + TRANSLATION_SEPARATOR.split(row.correction)
        pairs += [(row.source, target) for target in targets if row.source and target]
    return _make_dictionary(pairs, path)


def read_column_languages(path: PathLike, encoding: str = "utf-8") -> list[str]:
    """Return the labels of a list that has a column for each language."""
    rows = read_table(path, encoding).rows
    _, header, rest = split_header(rows)
    header = header or next(iter(rest), None)  # the labels need not be languages that we know
    labels = [header.cell(index) for index in find_text_columns(header, rest)] if header else []
    if len(labels) < 2 or len(set(labels)) < len(labels):
        raise InputError(f"{path} needs a header that names each column's language, such as: en, es, it.")
    return labels


def read_words(path: PathLike, encoding: str = "utf-8") -> Vocabulary:
    """Read one word or phrase a line, or the first column of a table, or all the words on a single line."""
    rows, separator = _read_word_table(path, encoding)
    rows = _split_comments(rows)[0]
    counted = [re.fullmatch(r"(.+?) +\d+", row.cells[0]) for row in rows]
    if separator is None and all(counted):  # a frequency list
        rows = [Row(row.line, [match[1]]) for row, match in zip(rows, counted, strict=True) if match]
    if len(rows) == 1:
        words = rows[0].filled
        return Vocabulary(words[0].split() if len(words) == 1 and words[0].count(" ") > 3 else words)
    header, rows = _skip_header(rows, path)
    if not rows:
        raise InputError(f"{path} holds no words. Give one word or phrase on each line.")
    if header:
        check_columns_filled(header, rows, path, side_count=1)
    column, *others = find_text_columns(header, rows) or [0]
    if others:
        log.info("%s has several columns; the words were taken from column %d.", path, column + 1)
    is_lexicon = header is not None and {"source", "rank"} <= set(map(get_role, header.cells))
    return Vocabulary(unescape_cell(word, path) if is_lexicon else word for row in rows if (word := row.cell(column)))


def _join_titles(rows: list[Row]) -> list[Row]:
    """Among rows cut at spaces, make one cell again of each leading line that is a comment or precedes a gap."""
    gap = next((index for index in range(1, min(4, len(rows))) if rows[index].line > rows[index - 1].line + 1), 0)
    return [
        Row(row.line, [" ".join(row.cells)]) if len(row.cells) > 2 and (index < gap or row.cells[0] == "#") else row
        for index, row in enumerate(rows)
    ]


def _skip_header(rows: list[Row], path: PathLike, languages: tuple[str, ...] = ()) -> tuple[Row | None, list[Row]]:
    titles, header, rest = split_header(rows, languages)
    if skipped := [*titles, header] if header else titles:
        log.info("%s: read as a heading, not as words: %s", path, " / ".join(" ".join(row.filled) for row in skipped))
    return header, rest


FORM_LABEL = re.compile(r"(?i)(word|inflected|surface)?[ _-]?forms?|words?|tokens?|inflections?|variants?")
HEADWORD_LABEL = re.compile(
    r"(?i)lemmas?|head[ _-]?words?|lexemes?|stems?|roots?|(citation|base|dictionary)[ _-]?forms?"
)
MAX_LEMMA_RATIO = 0.8  # headwords have several forms each, so their column has fewer different words


def read_lemmas(path: PathLike, encoding: str = "utf-8") -> list[tuple[str, str]]:
    """Read (form, headword) pairs. Without labels the form comes first, unless the counts show the other order."""
    rows, separator = read_table(path, encoding)
    rows = [
        row for row in _split_at_spaces(rows, separator) if len(row.filled) > 1 and not row.cells[0].startswith("#")
    ]
    header_index, labels = find_header(rows, lambda labels: {"form", "lemma"} <= set(labels), _get_lemma_label)
    if labels:
        cells = [row.cells for row in rows[header_index + 1 :]]
        return _get_lemma_pairs(cells, labels.index("form"), labels.index("lemma"), path)
    words = [[cell for cell in row.filled if not cell.isdigit()] for row in rows]  # without numbers and counts
    pairs = _get_lemma_pairs(words, 0, 1, path)
    if len({form for form, _ in pairs}) < MAX_LEMMA_RATIO * len({headword for _, headword in pairs}):
        log.info("%s: read the first column as headwords, and the second as their forms", path)
        return [(form, headword) for headword, form in pairs]
    return pairs


def _split_at_spaces(rows: list[Row], separator: str | None) -> list[Row]:
    return rows if separator else [Row(row.line, row.cells[0].split()) for row in rows]


def _get_lemma_label(cell: str) -> str:
    return "form" if FORM_LABEL.fullmatch(cell) else "lemma" if HEADWORD_LABEL.fullmatch(cell) else ""


def _get_lemma_pairs(rows: list[list[str]], form: int, headword: int, path: PathLike) -> list[tuple[str, str]]:
    """A cell may hold several forms."""
    pairs = [
        (form_text, row[headword])
        for row in rows
        if len(row) > max(form, headword) and row[headword]
        for form_text in re.split(r"\s*[,;|]\s*", row[form])
        if form_text
    ]
    if not pairs:
        raise InputError(f"{path} has no two columns of words. `lemmas` takes a form and its headword on each line.")
    return pairs


MEN_TAG = re.compile("-[nvj]$")
RATING_LABELS = ("simlex999", "rating", "similarity", "relatedness", "score")


class Rating(NamedTuple):
    first: str
    second: str
    value: float


def read_ratings(path: PathLike, encoding: str = "utf-8", nouns_only: bool = True) -> list[Rating]:
    """Read two words and a number from each row. `nouns_only` applies to a table with a POS column."""
    rows = _split_at_spaces(*read_table(path, encoding))
    start, first_cells = find_header(rows[:MAX_TITLE_ROWS], _is_rating_row)  # whatever precedes it is the header
    start = start if first_cells else len(rows)
    if 0 < start < len(rows):
        log.info("%s: read as a heading: %s", path, " / ".join(" ".join(row.filled) for row in rows[:start]))
    labels = {
        cell.lower(): index for row in rows[:start] if len(row.filled) > 2 for index, cell in enumerate(row.cells)
    }
    first, second, column = _find_rating_columns(rows[start:], labels, path)
    ratings = []
    for row in rows[start:]:
        if (value := _parse_number(row.cell(column))) is None or not row.cell(first) or not row.cell(second):
            raise InputError(f"{path}:{row.line}: expected two words and a number, found {' '.join(row.filled)!r}.")
        if not (nouns_only and "pos" in labels) or row.cell(labels["pos"]).upper() in ("N", "NOUN"):
            ratings.append(Rating(row.cell(first), row.cell(second), value))
    if all(MEN_TAG.search(word) for rating in ratings for word in rating[:2]):
        return [Rating(a[:-2], b[:-2], value) for a, b, value in ratings]
    return ratings


def _is_rating_row(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 2 and any(_parse_number(cell) is not None for cell in cells)


def _find_rating_columns(rows: list[Row], labels: dict[str, int], path: PathLike) -> tuple[int, int, int]:
    """Return the words' columns and the rating's, judged on many rows so that one bad cell cannot move them."""
    sample, words, numbers = rows[:200], [], []
    for index in range(max((len(row.cells) for row in sample), default=0)):
        cells = [row.cell(index) for row in sample if row.cell(index)]
        if cells and 2 * sum(_parse_number(cell) is not None for cell in cells) >= len(cells):
            numbers.append(index)
        elif cells and index != labels.get("pos"):
            words.append(index)
    if len(words) < 2 or not numbers:
        raise InputError(f"{path} holds no ratings. Give two words and a number on each line.")
    named = [labels[label] for label in RATING_LABELS if labels.get(label) in numbers]
    return words[0], words[1], (named or [index for index in numbers if index > words[1]] or numbers[-1:])[0]


def _parse_number(cell: str) -> float | None:
    try:
        value = float(normalize("NFKC", cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
