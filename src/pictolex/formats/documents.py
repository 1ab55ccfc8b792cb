"""The paragraphs of a document: Word, PDF, HTML, Markdown or plain text."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.formats.files import PathLike, list_documents, open_bytes, read_lines, read_text, split_lines

MAX_DOCUMENT_BYTES = 1 << 27  # of XML or HTML, which is parsed whole. A book has a few megabytes
UNSUPPORTED_SUFFIXES = (".doc", ".odt", ".rtf", ".pages", ".epub", ".ppt", ".pptx")

BLOCK_ELEMENTS = (
    "p, div, h1, h2, h3, h4, h5, h6, li, dt, dd, td, th, caption, figcaption, blockquote, section, article, header, "
    "aside, summary, address, option, button, hr"
)
# Besides code and navigation, the numbers that link to footnotes, and the arrows that link back.
IGNORED_ELEMENTS = (
    "head, script, style, template, noscript, svg, math, pre, nav, footer, rt, rp, del, sup > a[href^='#']"
)
PARAGRAPH_SEPARATOR = "\u2029"
FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)\s*\n.*?\n\1\s*\n", re.DOTALL)

SENTENCE_END = re.compile(r"[.!?:;…。！？：；।؟۔።][\"'”’»«“)\]」』）]*$")
LIST_MARKER = re.compile(r"[•◦▪●■*–-] |\(?(?:\d{1,3}|[a-z])[.)] |\d+(?:\.\d+)+\.? [^\Wa-z]")
UNSPACED_CHARACTER = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uff00-\uffef]")
MIN_FULL_LINE = 0.7  # of the usual width of a wrapped line. A shorter line ends its paragraph
MIN_WRAP_WIDTH, MAX_WRAP_WIDTH = 20, 130  # characters
PAGE_EDGE_LINES = 2  # at the top and at the bottom of a page, where headers and footers are sought
PDFIUM_HYPHEN = "\ufffe"  # replaces the hyphen and the line break in a word that runs over two lines


class Paragraph(NamedTuple):
    location: str  # such as "p. 3", "paragraph 12" or "line 40"
    text: str


def is_document(path: PathLike) -> bool:
    """Return whether `path` has a format whose lines cannot be segments."""
    return Path(path).suffix.lower() in (*READERS, *UNSUPPORTED_SUFFIXES)


def read_paragraphs(path: PathLike, encoding: str = "utf-8") -> list[Paragraph]:
    """Return the paragraphs that are not blank, with single spaces. A file of no other format is plain text."""
    if (suffix := Path(path).suffix.lower()) in UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path}: {suffix} files cannot be read. Save it as .docx, PDF, HTML or plain text.")
    return READERS.get(suffix, _read_plain_text)(path, encoding)


def match_documents(directories: Sequence[PathLike]) -> dict[str, list[Path | None]]:
    """Return, by name, each document of the first directory that others have too: its path in each, or None.

    Names match exactly, or else up to letter case and endings such as `.de.txt` or `_de.docx`.
    """
    sides = [list_documents(directory) for directory in directories]
    # Word leaves a lock file named ~$... beside an open document.
    sides = [{name: path for name, path in side.items() if not path.name.startswith("~$")} for side in sides]
    original_names = {path: name for name, path in sides[0].items()}
    for ending in ("", r"(\.[a-z]{2,3}|\.docx|\.html)+$", r"[ _-]\(?[a-z]{2,3}([_-][a-z]{2})?\)?$"):
        renamed = [{re.sub(ending, "", name.casefold()): path for name, path in side.items()} for side in sides]
        if list(map(len, renamed)) == list(map(len, sides)) and _count_matches(renamed) >= _count_matches(sides):
            sides = renamed
    matched = {key: [side.get(key) for side in sides] for key in sides[0] if any(key in side for side in sides[1:])}
    if not matched:
        names = " and ".join(map(str, directories))
        raise InputError(f"{names} have no file name in common. Give paired documents the same name.")
    if unmatched := [str(path) for side in sides for key, path in side.items() if key not in matched]:
        log.warning("Skipped documents with no partner: %s", format_list(unmatched))
    return {original_names[sides[0][key]]: paths for key, paths in matched.items()}


def _count_matches(sides: list[dict[str, Path]]) -> int:
    return sum(key in side for key in sides[0] for side in sides[1:])


def split_paragraphs(lines: Iterable[str]) -> list[Paragraph]:
    """Return each line of plain text as a paragraph, unless the text is wrapped at a fixed width."""
    lines = [" ".join(line.split()) for line in lines]
    numbered = [Paragraph(f"line {number}", line) for number, line in enumerate(lines, 1)]
    return _unwrap_lines(numbered) if is_wrapped(lines) else [line for line in numbered if line.text]


def is_wrapped(lines: Sequence[str]) -> bool:
    """Return whether most of the text is in lines of one width that stop inside a sentence."""
    width = _measure_width(lines)
    full_lines = [line for line in lines if MIN_FULL_LINE * width <= len(line) and not SENTENCE_END.search(line)]
    return MIN_WRAP_WIDTH <= width <= MAX_WRAP_WIDTH and sum(map(len, full_lines)) > 0.6 * sum(map(len, lines))


def _measure_width(lines: Iterable[str]) -> float:
    lengths = [len(line) for line in lines if line]
    return quantiles(lengths, n=10, method="inclusive")[-1] if lengths else 0


def _unwrap_lines(lines: Sequence[Paragraph]) -> list[Paragraph]:
    min_length = MIN_FULL_LINE * _measure_width(line.text for line in lines)
    paragraphs: list[tuple[str, list[str]]] = []
    previous = ""
    for location, text in lines:
        is_inside_sentence = bool(previous) and not SENTENCE_END.search(previous) and text[:1].islower()
        if text and not LIST_MARKER.match(text) and (len(previous) >= min_length or is_inside_sentence):
            has_no_space = UNSPACED_CHARACTER.match(text) and UNSPACED_CHARACTER.match(previous[-1])
            paragraphs[-1][1].append(text if has_no_space else f" {text}")
        elif text:
            paragraphs.append((location, [text]))
        previous = text
    return [Paragraph(location, "".join(parts)) for location, parts in paragraphs]


def _read_plain_text(path: PathLike, encoding: str) -> list[Paragraph]:
    return split_paragraphs(read_lines(path, encoding))


def _check_size(path: PathLike, byte_count: int) -> None:
    if byte_count > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path} holds over {MAX_DOCUMENT_BYTES:,} bytes of text, the limit for a document. Split it.")


def _read_docx(path: PathLike, encoding: str) -> list[Paragraph]:
    """Tracked changes are read as accepted. Footnotes come last, and headers and comments are left out."""
    import mammoth

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(item.file_size for item in archive.infolist() if item.filename.endswith(".xml")))
        with Path(path).open("rb") as file:
            html = mammoth.convert_to_html(file, convert_image=lambda image: [], include_embedded_style_map=False).value
    except InputError, MemoryError:
        raise
    except Exception as error:  # the archive, the XML parser and the converter each raise their own kinds
        raise InputError(f"{path} cannot be read as a Word file ({error}). Save it again, with no password.") from error
    return _extract_paragraphs(re.sub(r'<a href="#(foot|end)note-ref-\d+">↑</a>', "", html))


def _read_html(path: PathLike, encoding: str) -> list[Paragraph]:
    """The page's own declaration or byte-order mark gives its encoding, unless `encoding` names another than UTF-8."""
    with open_bytes(path) as file:
        _check_size(path, len(content := file.read(MAX_DOCUMENT_BYTES + 1)))
    is_declared = re.search(rb"(?i)<meta[^>]*charset\s*=\W*+(?!utf-?8)", content[:1024]) and encoding == "utf-8"
    return _extract_paragraphs(content if is_declared else read_text(path, encoding))


def _read_markdown(path: PathLike, encoding: str) -> list[Paragraph]:
    from markdown_it import MarkdownIt

    _check_size(path, len(text := "\n".join(split_lines(read_text(path, encoding)))))
    return _extract_paragraphs(MarkdownIt().enable(["table", "strikethrough"]).render(FRONT_MATTER.sub("", text)))


def _extract_paragraphs(html: str | bytes) -> list[Paragraph]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(html, encoding=True)
    for element in reversed(page.css(IGNORED_ELEMENTS)):
        element.decompose()
    for element in page.css(BLOCK_ELEMENTS):
        element.insert_before(PARAGRAPH_SEPARATOR)
        element.insert_after(PARAGRAPH_SEPARATOR)
    for element in page.css("br"):
        element.insert_after(" ")
    texts = (" ".join(text.split()) for text in (page.body.text() if page.body else "").split(PARAGRAPH_SEPARATOR))
    return [Paragraph(f"paragraph {number}", text) for number, text in enumerate(filter(None, texts), 1)]


def _read_pdf(path: PathLike, encoding: str) -> list[Paragraph]:
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(Path(path)) as document:
            texts = [page.get_textpage().get_text_range() for page in document]
    except pypdfium2.PdfiumError as error:
        raise InputError(f"{path} cannot be read as a PDF ({error}). Save it again, with no password.") from error
    if not any(map(str.strip, texts)):
        raise InputError(f"{path} has no text, as a scan has none. Run OCR on it, or give the file it was made from.")
    pages = [[" ".join(line.split()) for line in text.splitlines() if line.strip()] for text in _join_hyphenated(texts)]
    return _unwrap_lines(
        [
            Paragraph(f"p. {number}", line)
            for number, page in enumerate(_remove_running_lines(pages), 1)
            for line in page
        ]
    )


def _join_hyphenated(texts: list[str]) -> list[str]:
    """A hyphen at a line's end stays if the word has one elsewhere too, or if no lower-case letter follows."""
    compounds = {word for text in texts for word in re.findall(r"\b\w+-\w+", text.lower())}

    def join_parts(match: re.Match[str]) -> str:
        is_compound = f"{match[1]}-{match[2]}".lower() in compounds or not match[2][0].islower()
        return match[1] + "-" * is_compound + match[2]

    return [re.sub(rf"\b(\w+)(?:{PDFIUM_HYPHEN}|-\r\n)(\w+)", join_parts, text) for text in texts]


def _remove_running_lines(pages: list[list[str]]) -> list[list[str]]:
    """Remove page numbers, headers and footers: lines that recur, but for their digits, at the edges of many pages."""

    def list_edge_lines(page: list[str]) -> dict[int, str]:
        indices = [*range(len(page))[:PAGE_EDGE_LINES], *range(len(page))[-PAGE_EDGE_LINES:]]
        return {index: re.sub(r"\d+", "0", page[index]) for index in indices}

    edges = list(map(list_edge_lines, pages))
    counts, min_count = Counter(line for edge in edges for line in set(edge.values())), max(2, len(pages) / 3)
    counts["0"] = len(pages) + 2  # a number alone, even if only a chapter's first page has one
    return [
        [line for index, line in enumerate(page) if counts[edge.get(index, "")] < min_count]
        for page, edge in zip(pages, edges, strict=True)
    ]


READERS: dict[str, Callable[[PathLike, str], list[Paragraph]]] = {
    ".docx": _read_docx,
    ".pdf": _read_pdf,
    **dict.fromkeys((".html", ".htm", ".xhtml"), _read_html),
    **dict.fromkeys((".md", ".markdown"), _read_markdown),
}
