"""Reading the verses of one Bible: USFM, a Paratext project, XML formats, or eBible's lines with `vref.txt`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log, track
from pictolex.core.tags import is_tag, parse_tag
from pictolex.formats.files import (
    InputFile,
    PathLike,
    is_stream,
    list_files,
    read_lines,
    read_prefix,
    read_text,
)
from pictolex.formats.xml_files import check_depth, feed_parser, get_local_name, get_text, iter_elements

MAX_FILE_SIZE = 1 << 28  # a whole Bible with every word annotated has about 50 MB
FILE_NAME = re.compile(r"(?i)\.(u?sfm|usx|ptx|txt|xml|osis|usfx)(\.(gz|bz2|xz|zst))?$")
USFM_START = re.compile(rb"\s*\\(?:id\b[ \t]*(\w*)|(?:c|h|ide|mt1?|usfm)\s)")
XML_START = re.compile(
    rb"(?s)\s*(?:(?:<!--.*?-->|<[?!].*?>)\s*)*+<(?:\w+:)?(?i:usx|usfx|osis|xmlbible|cesdoc|bible)[\s>]"
)
XML_BOOK_CODE = re.compile(rb"""<book\b[^>]*\bcode=["'](\w{3})""")
XML_LANGUAGE = re.compile(
    rb"""(?:<osisText\b[^>]*\blang=["']|<language\b(?:\s+id=["']|[^>]*>)|<languageCode>)([\w-]+)"""
)
PARATEXT_FILE_NAME = re.compile(r"(?:^|\D)([\dA-C]\d)[-_]?([\dA-Z][A-Z]{2})")  # 41MATxyz.SFM
SETTINGS_FILE, VERSIFICATION_FILE, REFERENCES_FILE = "settings.xml", "custom.vrs", "vref.txt"
MERGED_VERSE = "<range>"  # eBible's line for a verse that is part of the one above
VERSE_NUMBER = re.compile(r"\s*(\d{1,4})[^\W\d]?(?:[-–,\u200e\u200f]+(\d{1,4})[^\W\d]?)*\S*")
REFERENCE = re.compile(r"(\w+)[ .](\d{1,4})[:.](\d{1,4})")  # GEN 1:1 and Gen.1.1

# Each USFM code with its name in OSIS, in the order of Zefania's book numbers.
BOOK_NAMES = """GEN=Gen EXO=Exod LEV=Lev NUM=Num DEU=Deut JOS=Josh JDG=Judg RUT=Ruth 1SA=1Sam 2SA=2Sam 1KI=1Kgs
2KI=2Kgs 1CH=1Chr 2CH=2Chr EZR=Ezra NEH=Neh EST=Esth JOB=Job PSA=Ps PRO=Prov ECC=Eccl SNG=Song ISA=Isa JER=Jer LAM=Lam
EZK=Ezek DAN=Dan HOS=Hos JOL=Joel AMO=Amos OBA=Obad JON=Jonah MIC=Mic NAM=Nah HAB=Hab ZEP=Zeph HAG=Hag ZEC=Zech MAL=Mal
MAT=Matt MRK=Mark LUK=Luke JHN=John ACT=Acts ROM=Rom 1CO=1Cor 2CO=2Cor GAL=Gal EPH=Eph PHP=Phil COL=Col 1TH=1Thess
2TH=2Thess 1TI=1Tim 2TI=2Tim TIT=Titus PHM=Phlm HEB=Heb JAS=Jas 1PE=1Pet 2PE=2Pet 1JN=1John 2JN=2John 3JN=3John JUD=Jude
REV=Rev JDT=Jdt WIS=Wis TOB=Tob SIR=Sir BAR=Bar 1MA=1Macc 2MA=2Macc"""
OTHER_BOOK_NAMES = """ESG=EsthGr LJE=EpJer S3Y=PrAzar SUS=Sus BEL=Bel 3MA=3Macc 4MA=4Macc 1ES=1Esd 2ES=2Esd MAN=PrMan
PS2=AddPs SNG=Son EZK=Eze JOL=Joe MRK=Mar JHN=Joh PHP=Phi JAS=Jam 1JN=1Jo 2JN=2Jo 3JN=3Jo"""  # the last ten are CES's
BOOK_CODES = {name.upper(): code for code, name in re.findall(r"(\w+)=(\w+)", f"{BOOK_NAMES} {OTHER_BOOK_NAMES}")}
BOOK_ORDER = {pair[:3]: number for number, pair in enumerate(BOOK_NAMES.split(), 1)}
BOOK_CODES |= {str(number): code for code, number in BOOK_ORDER.items()}

USFM_MARKER = re.compile(r"\\\+?([cv](?=\d)|[a-z][a-z\d-]*|(?=\*))(?:(\*)|\s?)")
USFM_ATTRIBUTES = re.compile(r'\|\s*(?:[\w-]+\s*=\s*"[^"]*"\s*)+')
# The markers whose text may be followed by an attribute without a name, as in \w dog|canis\w*. Elsewhere | is a danda.
DEFAULT_ATTRIBUTE_MARKERS = re.compile(r"w|rb|jmp|ref|k|.*-[se]|ts|vid")
NOTE_CATEGORIES = {"footnote", "crossreference"}  # these and the next are usfmtc's categories of markers
HEADING_CATEGORIES = {"header", "introduction", "title", "sectionpara"}
PARAGRAPH_CATEGORIES = {"versepara", "list", "otherpara", "cell"}
NON_VERSE_PARAGRAPHS = {"d", "qa", "qd", "rem", "lit", "sts", "cp", "periph"}
NON_VERSE_SPANS = {"rq", "fm", "efm", "va", "vp", "ca", "pro", "fig"}
NON_VERSE_ELEMENTS = {"note", "figure", "sidebar", "title", "head", "speaker", "caption", "remark", "xref", "prolog"}
NON_VERSE_ELEMENTS |= {"f", "fe", "ef", "x", "ex", "s", "h", "toc", *NON_VERSE_PARAGRAPHS, *NON_VERSE_SPANS}  # USFX
BLOCK_ELEMENTS = {"para", "cell", "optbreak", "p", "q", "l", "lb", "br", "item", "b"}


class Verse(NamedTuple):
    """`first` and `last` differ where a translation merges verses, as in 4-5."""

    book: str
    chapter: int
    first: int
    last: int


class Bible(NamedTuple):
    """`versification` is Paratext's number for the scheme, or 0. `custom_versification` is a `.vrs` file's text."""

    verses: dict[Verse, str]
    versification: int = 0
    custom_versification: str = ""


def is_scripture(path: PathLike) -> bool:
    """Return whether `path` is a Bible, or a part of one, in a format that numbers its verses."""
    return bool(_list_books(path) or _find_references_file(path))


def list_bible_files(path: PathLike) -> dict[str, InputFile]:
    """Return the files that `read_bible` needs for `path`, by relative name. Other inputs have none."""
    if references_file := _find_references_file(path):
        return {Path(path).name: Path(path), REFERENCES_FILE: references_file}
    books = _list_books(path)
    return books | {name: file for name in (SETTINGS_FILE, VERSIFICATION_FILE) if (file := _find_file(books, name))}


def read_bible_language(path: PathLike) -> str:
    """Return the language tag that a Bible declares, or an empty string."""
    books = _list_books(path)
    language = _read_settings(books).get("LanguageIsoCode", "").partition(":")[0]  # language:script:region:variant
    if not language and books and (match := XML_LANGUAGE.search(read_prefix(next(iter(books.values()))))):
        language = match[1].decode()
    return tag.lower() if is_tag(tag := parse_tag(language)) and tag != "und" else ""


def read_bible(path: PathLike, encoding: str) -> Bible:
    """Read the verses, without headings and notes. A Paratext project's own encoding overrides `encoding`."""
    if references_file := _find_references_file(path):
        return Bible(_read_verse_lines(path, references_file, encoding), versification=1)
    books = _list_books(path)
    settings = _read_settings(books)
    if (code_page := settings.get("Encoding", "")).isdecimal():
        encoding = f"cp{code_page}"
    verses: dict[Verse, str] = {}
    chapter_files: dict[tuple[str, int], InputFile] = {}
    for name, file in track(books.items(), f"Reading {path}", len(books)):
        is_xml = XML_START.match(read_prefix(file))
        file_verses = _parse_xml(file) if is_xml else _parse_usfm(read_text(file, encoding, MAX_FILE_SIZE), name)
        duplicated = set()
        for verse, parts in file_verses.items():
            if (first_file := chapter_files.setdefault(verse[:2], file)) is not file:
                duplicated.add(f"{verse.book} in {first_file}")
            elif verse.book:
                verses[verse] = " ".join("".join(parts).split())
        if duplicated:
            log.warning("Skipped %s, which repeats %s. Check the book codes.", file, format_list(sorted(duplicated)))
    custom_file, number = _find_file(books, VERSIFICATION_FILE), settings.get("Versification", "")
    custom_versification = read_text(custom_file, "latin-1", MAX_FILE_SIZE) if custom_file else ""
    return Bible(verses, int(number) if number.isdecimal() else 0, custom_versification)


def _list_books(path: PathLike) -> dict[str, InputFile]:
    """Return the files of Bible text in a file, directory or zip archive, by relative name, the preferred first."""
    files = {} if is_stream(path) else list_files(path)
    books: dict[str, InputFile] = {}
    depths: dict[str, int] = {}
    # A copy has a longer name than its original, and Paratext keeps working copies in subdirectories.
    for name in sorted(filter(FILE_NAME.search, files), key=lambda name: (name.count("/"), len(name))):
        prefix = read_prefix(files[name])
        if match := USFM_START.match(prefix):
            code = _get_file_name_code(name) or (match[1] or b"").decode().upper()
        elif XML_START.match(prefix):
            code = match[1].decode() if (match := XML_BOOK_CODE.search(prefix)) else "several"
        else:
            continue
        if code and depths.setdefault(code, name.count("/")) == name.count("/"):
            books[name] = files[name]
    return books


def _get_file_name_code(name: str) -> str:
    """Return the book code of a file name such as `41MATxyz.SFM`, if the number in it confirms the code."""
    from usfmtc.reference import bookcodes

    matches = PARATEXT_FILE_NAME.findall(Path(name).name.upper())
    return next((code for number, code in matches if bookcodes.get(code) == number), "")


def _find_file(books: dict[str, InputFile], name: str) -> InputFile | None:
    """Return the file that lies beside the books and has this `name` in any letter case."""
    siblings = next(iter(books.values())).parent.iterdir() if books else ()  # type: ignore[union-attr]
    return next((file for file in siblings if file.name.lower() == name), None)


def _read_settings(books: dict[str, InputFile]) -> dict[str, str]:
    file = _find_file(books, SETTINGS_FILE)
    fields = iter_elements(file, {"Versification", "Encoding", "LanguageIsoCode"}) if file else ()
    return {element.tag: get_text(element) for element, _ in fields}


def _find_references_file(path: PathLike) -> Path | None:
    """Return the `vref.txt` that has a line for each line of `path`. The eBible corpus keeps it in `metadata`."""
    directory = Path(path).absolute().parent
    for file in (directory / REFERENCES_FILE, directory.parent / "metadata" / REFERENCES_FILE):
        if file.is_file() and Path(path).is_file() and re.match(rb"\w{3} \d+:\d", read_prefix(file)):
            is_table = re.search(rb"\t|\|\|\|", read_prefix(path).strip().partition(b"\n")[0])
            return file if not is_table and _count_lines(file) == _count_lines(path) else None
    return None


def _count_lines(path: PathLike) -> int:
    with suppress(InputError):  # it is not a file of lines
        return sum(1 for _ in read_lines(path, "latin-1"))
    return 0


def _read_verse_lines(path: PathLike, references_file: Path, encoding: str) -> dict[Verse, str]:
    verses: dict[Verse, str] = {}
    lines = zip(read_lines(references_file, "utf-8"), read_lines(path, encoding), strict=True)
    for line_number, (reference, text) in enumerate(lines, 1):
        if not (match := REFERENCE.match(reference.strip())):
            if reference.strip():
                raise InputError(f"{references_file}:{line_number}: expected a verse, such as GEN 1:1.")
            continue
        verse = Verse(_get_book_code(match[1]), int(match[2]), int(match[3]), int(match[3]))
        if text.strip() != MERGED_VERSE:
            verses[verse] = text.strip()
        elif verses and (previous := next(reversed(verses)))[:2] == verse[:2]:
            verses[previous._replace(last=verse.last)] = verses.pop(previous)
    return {verse: text for verse, text in verses.items() if text}


def _get_book_code(name: str) -> str:
    return BOOK_CODES.get(name.upper().lstrip("0"), name.upper())


@cache
def _get_marker_kind(marker: str) -> str:
    """Return `note`, `heading`, `paragraph`, `span` (inline, and not verse text) or `text` for a USFM marker."""
    from usfmtc import Grammar

    category = Grammar.marker_categories.get(marker) or Grammar.marker_categories.get(marker.rstrip("0123456789-"))
    if category in NOTE_CATEGORIES:
        return "note"
    if category in HEADING_CATEGORIES or marker in NON_VERSE_PARAGRAPHS:
        return "heading"
    if category in ("footnotechar", "crossreferencechar") or marker in NON_VERSE_SPANS:
        return "span"
    return "paragraph" if category in PARAGRAPH_CATEGORIES or marker == "tr" else "text"


class _VerseBuilder:
    """Collects text into `parts`, the list of the current verse. Text outside verses goes to a discarded list."""

    def __init__(self) -> None:
        self.verses: dict[Verse, list[str]] = {}
        self.parts: list[str] = []
        self.book, self.chapter = "", 1  # a book of one chapter may omit its number

    def start_book(self, name: str) -> None:
        self.book, self.chapter, self.parts = _get_book_code(name), 1, []

    def start_chapter(self, number: str) -> None:
        self.chapter, self.parts = int(match[1]) if (match := VERSE_NUMBER.match(number)) else 0, []

    def start_verse(self, text: str) -> str:
        """Start the verse whose number `text` begins with, and return the rest of `text`."""
        if not (match := VERSE_NUMBER.match(text)):
            return text
        verse = Verse(self.book, self.chapter, int(match[1]), max(int(match[1]), int(match[2] or 0)))
        self.parts = self.verses.setdefault(verse, [])
        self.parts.append(" ")
        return text[match.end() :]


def _parse_usfm(content: str, file_name: str) -> dict[Verse, list[str]]:
    """A note or span that is not closed ends at the next verse or paragraph. usfmtc's parser drops those verses."""
    builder, file_name_code = _VerseBuilder(), _get_file_name_code(file_name)
    builder.start_book(file_name_code)
    is_heading = is_sidebar = is_span = False
    note_depth = 0
    tokens = USFM_MARKER.split(USFM_ATTRIBUTES.sub("", content).replace("~", " ").replace("//", " "))
    for marker, is_closing, text in _group_tokens(tokens):
        kind = _get_marker_kind(marker)
        if marker in ("id", "c", "v") or kind in ("heading", "paragraph"):
            is_heading, is_span, note_depth = kind == "heading" or marker in ("id", "c"), False, 0
            builder.parts.append(" ")
        if marker == "id":
            code = "".join(text.split()[:1])[:3].upper()
            if file_name_code and code != file_name_code and not builder.verses:
                log.warning("%s has `\\id %s`, but was read as %s, by its name.", file_name, code, file_name_code)
                code = file_name_code
            builder.start_book(code)
        elif marker == "c":
            builder.start_chapter(text)
        elif marker == "v":
            text, is_sidebar = builder.start_verse(text), False
        elif marker in ("esb", "esbe"):
            is_sidebar = marker == "esb"
        elif kind == "note":
            note_depth, is_span = max(0, note_depth + (-1 if is_closing else 1)), False
        elif kind == "span":
            is_span = not is_closing
        if not (is_heading or is_sidebar or is_span or note_depth):
            builder.parts.append(text)
    return builder.verses


def _group_tokens(tokens: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each marker, its closing asterisk if any, and the text after it without a default attribute."""
    for index in range(1, len(tokens), 3):
        marker, asterisk, text = tokens[index : index + 3]
        if "|" in text and not asterisk and DEFAULT_ATTRIBUTE_MARKERS.fullmatch(marker):
            is_closed = tokens[index + 4 : index + 5] == ["*"]
            text = re.sub(r"(?s)\|.*" if is_closed else r"\|\S*", "", text)
        yield marker, asterisk, text


class _XmlTarget(_VerseBuilder):
    """Receives the parse events of USX, USFX, OSIS, Zefania or CES. A verse is a milestone or a container."""

    def __init__(self, path: InputFile) -> None:
        super().__init__()
        self._path = path
        self._depth = self._skip_depth = self._verse_depth = 0  # of the open, skipped and verse elements; 0 is none

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        check_depth(self._depth, self._path)
        name, get = get_local_name(tag).lower(), attributes.get
        number = get("number") or get("code") or get("id") or get(f"{name[:1]}number") or ""
        if name == "ve" or (name == "verse" and (get("eID") or get("eid"))):
            self.parts = []
        elif name in ("verse", "seg") and (references := REFERENCE.findall(get("osisID") or number)):
            self.start_book(references[0][0])
            self.start_chapter(references[0][1])
            self.start_verse(f"{references[0][2]}-{references[-1][2]}")
            self._skip_depth, self._verse_depth = 0, 0 if get("sID") else self._depth
        elif name in ("verse", "v", "vers") and number:
            self.start_verse(number)
            self._skip_depth = 0  # if a verse starts in a heading, its paragraph marker was omitted
        elif name in ("chapter", "c") and number:
            self.start_chapter(number)
        elif name in ("book", "biblebook") and number:
            self.start_book(number)
        elif name in NON_VERSE_ELEMENTS or _get_marker_kind(get("style") or get("sfm", "")) in ("heading", "span"):
            self._skip_depth = self._skip_depth or self._depth
        elif name in BLOCK_ELEMENTS:
            self.parts.append(" ")

    def end(self, tag: str) -> None:
        if self._depth == self._skip_depth:
            self._skip_depth = 0
        if self._depth == self._verse_depth:
            self.parts, self._verse_depth = [], 0
        self._depth -= 1

    def data(self, text: str) -> None:
        if not self._skip_depth:
            self.parts.append(text)


def _parse_xml(path: InputFile) -> dict[Verse, list[str]]:
    target, size = _XmlTarget(path), 0
    for block_size in feed_parser(path, target):
        size += block_size
        if size > MAX_FILE_SIZE:
            raise InputError(f"{path} is over the limit of {MAX_FILE_SIZE:,} bytes for a Bible. Split it.")
    return target.verses
