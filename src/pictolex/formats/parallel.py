"""Reading a parallel text as segments: from one file of all its languages, or from one input per language."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path

from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.core.segment import Segment
from pictolex.core.tags import get_language_code
from pictolex.formats import catalogues, memories
from pictolex.formats.bibles import is_scripture as is_scripture
from pictolex.formats.bibles import list_bible_files, read_bible_language
from pictolex.formats.columns import (
    KEY,
    MAX_TITLE_ROWS,
    NUMBER,
    REFERENCE_LABEL,
    SAMPLE_ROWS,
    contains_keys,
    find_header,
    select_columns,
    skip_rejected_rows,
    split_header,
)
from pictolex.formats.files import PathLike, is_stream, list_documents, read_lines, read_prefix, require_path
from pictolex.formats.lift import contains_lift, read_lift_examples
from pictolex.formats.scripture import pair_verses
from pictolex.formats.tables import (
    SAMPLE_LINES,
    SPREADSHEET_SUFFIXES,
    Row,
    detect_separator,
    is_regular,
    read_table,
    split_rows,
    stream_table,
)
from pictolex.formats.toolbox import TOOLBOX_START
from pictolex.formats.translations import Translations, Unit, select_languages
from pictolex.formats.xml_files import is_xml, read_root_name

type KeyedTexts = Iterable[tuple[str, str]]  # each reference and its text

CATALOGUE_NAME = re.compile(r"(?i)\.(pot?|g?mo)(\.(gz|bz2|xz|zst|zip))?$")
TERMBASES = ("martif", "tbx", "TBX")
BILINGUAL_FORMATS = ("gettext", "xliff", "TS", "wordfast")
XML_RESOURCE_FORMATS = ("resources", "root")  # Android and .NET
VERSE_LINE = re.compile(r"^((?:\d )?[^\W_]+ \d+:\d+(?:-\d+)?) +(?=[^\t]*$)")  # GEN 1:1 In the beginning
MIN_KEYED_LINE_FRACTION = 0.9
MIN_KEY_OVERLAP = 0.2


def read_segments(
    paths: Sequence[PathLike], encoding: str = "utf-8", languages: tuple[str, ...] = ()
) -> Iterable[Segment]:
    """Read a parallel text from one file that holds all its languages, or from one path per language, source first.

    The texts still contain their markup. A text is None only where a file of lines ends before the others.
    """
    if any(map(is_scripture, paths)):
        if len(paths) == 1:
            raise InputError(f"{paths[0]} is one translation of the Bible. Give `parallel` the other one too.")
        return pair_verses(paths, encoding)
    if len(paths) == 1:
        return read_translations(paths[0], encoding, languages).segments
    if any(Path(path).is_dir() and not contains_lift(path) for path in paths):
        raise InputError("`parallel` takes two files, or two folders of USFM books.")
    return _join_sides(paths, encoding)


def read_language_tags(paths: Sequence[PathLike], encoding: str = "utf-8") -> tuple[str, ...]:
    """Return the language tags that the `paths` of `read_segments` declare, or () unless all are declared.

    A pipe is not opened, since it can be read only once.
    """
    if len(paths) == 1:
        is_bilingual = (Path(paths[0]).is_file() or contains_lift(paths[0])) and not is_scripture(paths[0])
        return read_translations(paths[0], encoding).tags if is_bilingual else ()
    tags = tuple(
        catalogues.read_catalogue_tags(path)[1] if CATALOGUE_NAME.search(str(path)) else read_bible_language(path)
        for path in paths
    )
    # Converters write one default language into every file.
    return tags if all(tags) and len(set(map(get_language_code, tags))) > 1 else ()


def list_input_files(path: PathLike) -> dict[str, Path]:
    """Return the files that `read_segments` needs for `path`, by the relative names under which to copy them."""
    bible_files = {name: file for name, file in list_bible_files(path).items() if isinstance(file, Path)}
    return bible_files or (list_documents(path) if Path(path).is_dir() else {Path(path).name: Path(path)})


def detect_format(path: PathLike) -> str:
    """Return `table`, `gettext`, `wordfast`, `toolbox`, or the name of an XML file's root element, such as `tmx`."""
    if require_path(path).suffix.lower() in SPREADSHEET_SUFFIXES:
        return "table"
    if CATALOGUE_NAME.search(Path(path).name):
        return "gettext"
    if contains_lift(path):
        return "lift"
    if is_xml(path):
        return read_root_name(path)
    prefix = b"" if is_stream(path) else read_prefix(path)
    return (
        "wordfast" if memories.WORDFAST_HEADER.match(prefix) else "toolbox" if TOOLBOX_START.search(prefix) else "table"
    )


def read_translations(path: PathLike, encoding: str = "utf-8", languages: tuple[str, ...] = ()) -> Translations:
    """Read one file that holds a text and its translations. `languages` selects the source and the targets."""
    match file_format := detect_format(path):
        case "table":
            return _read_sentence_table(path, encoding, languages)
        case "tmx":
            return memories.read_tmx(path, languages)
        case "gettext":
            return catalogues.read_catalogue(path, encoding, languages)
        case "lift" | "toolbox":
            return read_lift_examples(path, encoding, languages)
    if file_format in BILINGUAL_FORMATS:
        return select_languages(path, _read_units(path, encoding, file_format), languages)
    if file_format in TERMBASES:
        raise InputError(f"{path} is a termbase, which holds no sentences. Give it as `seed`.")
    if file_format in XML_RESOURCE_FORMATS:
        raise InputError(f"{path} holds one language, by key. Give `parallel` one such file for each language.")
    raise InputError(f"{path} begins with <{file_format}>: it is neither TBX nor LIFT, nor TMX or XLIFF. Convert it.")


def _read_units(path: PathLike, encoding: str, file_format: str) -> Iterator[Unit]:
    if file_format == "gettext":
        return catalogues.read_catalogue_units(path, encoding)
    if file_format == "wordfast":
        return memories.read_wordfast_units(path, encoding)
    return memories.read_xliff_units(path) if file_format == "xliff" else catalogues.read_linguist_units(path)


def _read_sentence_table(path: PathLike, encoding: str, languages: tuple[str, ...]) -> Translations:
    rows, separator = stream_table(path, encoding)
    _, header, sample = split_header(list(islice(rows, SAMPLE_ROWS)), languages)
    columns = select_columns(header, sample, path, languages, has_sentences=True)
    indices = [columns.source, *columns.targets]
    # Running text has commas too, but not the same number on each line.
    is_table = separator in ("\t", "|||") or is_regular([len(row.cells) for row in sample])
    if not is_table or not any(row.cell(indices[0]) and row.cell(indices[1]) for row in sample):
        raise InputError(
            f"{path} has no two columns of sentences. Give such a table, a TMX, XLIFF or PO file, or two text files."
        )

    def read_rows() -> Iterator[Segment]:
        log.info("%s: %s", path, columns.description)
        for row in skip_rejected_rows(header, chain(sample, rows)):
            reference = "" if columns.reference is None else row.cell(columns.reference)
            yield Segment(reference, tuple([row.cell(index) for index in indices]))

    return Translations(columns.tags, read_rows())


def _join_sides(paths: Sequence[PathLike], encoding: str) -> Iterator[Segment]:
    """Join the sides by reference if all have references, and otherwise line by line."""
    sides = [_read_side(path, encoding) for path in paths]
    keyed_sides = [texts for texts, is_keyed in sides if is_keyed]
    if len(keyed_sides) == len(paths):
        return _join_by_reference(paths, [list(texts) for texts in keyed_sides])
    if not keyed_sides:
        return (Segment("", texts) for texts in zip_longest(*((text for _, text in side) for side, _ in sides)))
    return _join_by_line([texts for texts, _ in sides])


def _join_by_line(sides: Sequence[KeyedTexts]) -> Iterator[Segment]:
    for lines in zip_longest(*sides):
        reference = next((line[0] for line in lines if line and line[0]), "")
        yield Segment(reference, tuple(line[1] if line else None for line in lines))


def _read_side(path: PathLike, encoding: str) -> tuple[KeyedTexts, bool]:
    """Return one language's texts, and whether they have references."""
    suffix = Path(path).suffix.lower()
    if suffix in catalogues.RESOURCE_SUFFIXES:
        return catalogues.read_resources(path, encoding), True
    # A file of lines may start with <?xml in a manual, but then it is not named as XML.
    file_format = "table" if suffix in (".txt", "") and not Path(path).is_dir() else detect_format(path)
    if file_format in XML_RESOURCE_FORMATS:
        return catalogues.read_xml_resources(path), True
    if file_format in BILINGUAL_FORMATS:
        return _get_keyed_translations(list(_read_units(path, encoding, file_format)), file_format == "xliff"), True
    if file_format in ("tmx", "lift", *TERMBASES):
        raise InputError(f"{path} holds both languages. Give it alone, as `parallel`.")
    if suffix in SPREADSHEET_SUFFIXES:
        rows = read_table(path).rows
        layout = _find_keyed_layout(rows[:SAMPLE_LINES], "\t")
        return _get_keyed_texts(rows, *layout or (range(0), 0)), bool(layout)
    lines = read_lines(path, encoding)
    sample = list(islice(lines, SAMPLE_LINES))
    tabbed_sample = [VERSE_LINE.sub("\\1\t", line) for line in sample]
    separator, layout = detect_separator(tabbed_sample), None
    with suppress(InputError):  # running text need not be valid CSV
        layout = _find_keyed_layout(list(split_rows(tabbed_sample, separator, path)), separator)
    if not layout:
        return (("", line) for line in chain(sample, lines)), False
    tabbed_lines = chain(tabbed_sample, (VERSE_LINE.sub("\\1\t", line) for line in lines))
    rows = list(split_rows(tabbed_lines, separator, path))
    if len({len(row.cells) for row in rows}) > 1 and separator != "\t":  # the text has separators that are not quoted
        rows = [Row(line, [*cells[: layout[1]], f"{separator} ".join(cells[layout[1] :])]) for line, cells in rows]
    return _get_keyed_texts(rows, *layout), True


def _find_keyed_layout(rows: list[Row], separator: str | None) -> tuple[range, int] | None:
    """Return the columns of the reference and of the text, or None unless nearly all `rows` have a reference.

    The text's column has most characters. The reference is the cells before it, as in `GEN 1 1`, or else the next cell.
    """
    keyed_rows = [row for row in rows if len(row.cells) > 1]
    if not keyed_rows or len(keyed_rows) < min(MIN_KEYED_LINE_FRACTION * len(rows), max(2, len(rows) - 2)):
        return None
    width = min(len(row.cells) for row in keyed_rows)
    columns = [[row.cells[index] for row in keyed_rows] for index in range(min(10, width))]
    text_columns = [index for index, cells in enumerate(columns) if not contains_keys(cells, has_sentences=True)]
    # Running text has commas, but seldom tabs, so before a tab any single word may be a key.
    if separator == "\t" and all(len(cell.split()) == 1 for cell in columns[0]):
        text_columns = [index for index in text_columns if index] or [len(columns) - 1]
    elif text_columns == list(range(len(columns))):
        return None
    text_index = max(text_columns, key=lambda index: sum(map(len, columns[index])), default=len(columns) - 1)
    reference_indices = range(text_index) or range(1, 2)
    references = list(zip(*(columns[index] for index in reference_indices), strict=True))
    is_distinct = 2 * len(set(references)) > len(references)  # as speakers' names are not
    is_score = not text_index and all(map(NUMBER.fullmatch, columns[1]))
    return (reference_indices, text_index) if is_distinct and not is_score else None


def _get_keyed_texts(rows: list[Row], reference_indices: range, text_index: int) -> KeyedTexts:
    """A row without a reference continues the one above, unless it is a title."""
    index, labels = find_header(rows[:MAX_TITLE_ROWS], lambda labels: any(map(REFERENCE_LABEL.fullmatch, labels[:2])))
    texts: list[tuple[str, str]] = []
    for row in rows[index + bool(labels) :]:
        if len(row.cells) > 1 or not reference_indices:
            texts.append((" ".join(" ".join(map(row.cell, reference_indices)).split()), row.cell(text_index)))
        elif texts and not KEY.fullmatch(row.cells[0][:200]):
            texts[-1] = texts[-1][0], f"{texts[-1][1]} {row.cells[0]}"
    return texts


def _get_keyed_translations(units: list[Unit], is_keyed_by_id: bool) -> KeyedTexts:
    """Return a catalogue's translations by source message or id. A template has none, so its messages stand in."""
    is_template = 10 * sum(len(texts) > 1 and bool(texts[1]) for _, _, texts in units) < len(units)
    return [
        (reference if is_keyed_by_id and reference else texts[0], texts[-1] or texts[0] * is_template)
        for reference, _, texts in units
        if len(texts) > 1 or (texts and is_template)
    ]


def _join_by_reference(paths: Sequence[PathLike], sides: list[list[tuple[str, str]]]) -> Iterator[Segment]:
    """Yield in the source's order. A repeated reference's texts pair in order if equally many, and else as one."""
    keys = [[" ".join(reference.casefold().split()) for reference, _ in side] for side in sides]
    overlap = min(len(set(keys[0]).intersection(side_keys)) for side_keys in keys[1:])
    # Keys that hardly overlap, such as each file's own sentence ids or times, say nothing about the pairing.
    is_unrelated = overlap < MIN_KEY_OVERLAP * len(set(keys[0]))
    if all(side_keys == keys[0] for side_keys in keys) or (is_unrelated and len(set(map(len, keys))) == 1):
        yield from _join_by_line(sides)
        return
    if not overlap:
        examples = (
            f"{path} (such as {side[0][0]!r})" if side else str(path) for path, side in zip(paths, sides, strict=True)
        )
        raise InputError(f"{' and '.join(examples)} have no reference or key in common. Write them alike in each file.")
    groups: list[dict[str, list[str]]] = [{} for _ in sides]
    for group, side_keys, side in zip(groups, keys, sides, strict=True):
        for key, (_, text) in zip(side_keys, side, strict=True):
            group.setdefault(key, []).append(text)
    references: dict[str, str] = {}  # as first written
    for key, (reference, _) in zip(chain(*keys), chain(*sides), strict=True):
        references.setdefault(key, reference)
    common_keys = dict.fromkeys(key for key in groups[0] if key and any(key in group for group in groups[1:]))
    for key in common_keys:
        texts = [group.get(key, []) for group in groups]
        if len({len(side_texts) for side_texts in texts if side_texts}) > 1:
            texts = [[" ".join(side_texts)] for side_texts in texts]
        yield from (Segment(references[key], row) for row in zip_longest(*texts, fillvalue=""))
    unpaired = [reference for key, reference in references.items() if key not in common_keys]
    skipped = f"; skipped {len(unpaired):,} that only one side has ({format_list(unpaired, 3)})" if unpaired else ""
    log.info("Paired %s segments by their references%s", f"{len(common_keys):,}", skipped)
