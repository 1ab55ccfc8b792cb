"""Streaming XML. The parser fetches no DTD or entity, and expansion, depth and element size are limited."""

import html.entities
import re
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from pictolex.core.errors import InputError
from pictolex.formats.files import InputFile, PathLike, decode_chunks, is_stream, open_bytes, read_prefix

type ElementWithAncestors = tuple[Element, tuple[Element, ...]]

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_NAME = re.compile(r"(?i)\.(xml|tmx|tbx|tbxm|lift|usx|\w*xliff|xlf)(\.(gz|bz2|xz|zst|zip))?$")
XML_START = re.compile(rb"\s*<(\?xml|!DOCTYPE|(tmx|xliff|lift|martif|tbx|usx)\s)")
DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!(?i:utf-?16))([\w-]+)""")
# XML forbids control characters, raw or by number, yet translation tools write those that were pasted from Word.
CONTROLS_AS_SPACES = bytes(byte if byte >= 32 or byte in b"\t\n\r" else 32 for byte in range(256))
REFERENCE = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)(#x0*1?[\da-fA-F]|#0*(?:[12]?\d|3[01])|[A-Za-z]\w{1,30});")
MAX_REFERENCE_LENGTH = 33
BLOCK_BYTES = 1 << 16  # small, so that reading the first elements parses little else
MAX_DEPTH = 100  # real files stay under 20, and recursive consumers need it far below Python's recursion limit
MAX_ELEMENT_BYTES = 1 << 24


@lru_cache(1024)
def get_local_name(tag: str) -> str:
    """Return an element's or attribute's name without its namespace."""
    return tag.rpartition("}")[2]


def get_text(element: Element | None) -> str:
    """Return all the text in `element`, with single spaces."""
    return "" if element is None else " ".join("".join(element.itertext()).split())


def is_xml(path: PathLike) -> bool:
    return not is_stream(path) and bool(XML_NAME.search(Path(path).name) or XML_START.match(read_prefix(path)))


def read_root_name(path: InputFile) -> str:
    return next((get_local_name(tree[0].tag) for tree, _ in _iter_partial_trees(path) if len(tree)), "")


def check_depth(depth: int, path: InputFile) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{path} is nested too deeply (over the limit of {MAX_DEPTH} levels). Export it again.")


def iter_elements(path: InputFile, names: Container[str]) -> Iterator[ElementWithAncestors]:
    """Yield each complete element whose local name is in `names`, with its ancestors, outermost first.

    Yielded elements are removed from the tree, so a file of any size takes little memory.
    """
    pending_bytes = 0  # parsed since an element was last complete

    def pop_complete(ancestors: tuple[Element, ...], is_complete: bool) -> Iterator[ElementWithAncestors]:
        """During parsing, only the last child of each incomplete element can be incomplete."""
        nonlocal pending_bytes
        check_depth(len(ancestors), path)
        parent, outer = ancestors[-1], ancestors[1:]
        children = parent[:]
        incomplete = children[-1] if children and not is_complete else None
        if complete_count := len(children) - (incomplete is not None):
            del parent[:complete_count]
            pending_bytes = 0
        for child in children:
            if get_local_name(child.tag) not in names:
                yield from pop_complete((*ancestors, child), child is not incomplete)
            elif child is not incomplete:
                if len([*child.iter()]) > MAX_DEPTH:  # with fewer descendants it cannot be too deep
                    check_depth(_measure_depth(child), path)
                yield child, outer

    for tree, block_size in _iter_partial_trees(path):
        pending_bytes += block_size
        yield from pop_complete((tree,), is_complete=not block_size)
        if pending_bytes > MAX_ELEMENT_BYTES:
            raise InputError(
                f"{path}: an element is over the limit of {MAX_ELEMENT_BYTES:,} bytes. Split or remove it."
            )


def _measure_depth(element: Element) -> int:
    level, depth = [element], 0
    while level and depth <= MAX_DEPTH:
        level, depth = [child for parent in level for child in parent], depth + 1
    return depth


def _iter_partial_trees(path: InputFile) -> Iterator[tuple[Element, int]]:
    """Yield an element that wraps the document so far, and the size of the block just parsed: 0 at the end."""
    builder = TreeBuilder()
    tree = builder.start("document", {})
    yield from ((tree, block_size) for block_size in feed_parser(path, builder))
    yield tree, 0


def feed_parser(path: InputFile, target: object) -> Iterator[int]:
    """Send the file's parse events to `target`, an `XMLParser` target, and yield each parsed block's size."""
    parser = XMLParser(target=target, encoding="utf-8")
    try:
        for chunk in _read_repaired_chunks(path):
            for start in range(0, len(chunk), BLOCK_BYTES):
                parser.feed(block := chunk[start : start + BLOCK_BYTES])
                yield len(block)
        parser.close()
    except ParseError as error:
        raise InputError(f"{path} cannot be read as XML ({error}). Export it again, as UTF-8.") from None


def _read_repaired_chunks(path: InputFile) -> Iterator[bytes]:
    """Yield the file as UTF-8, with spaces for control characters, and with HTML's entities by number."""
    with open_bytes(path) as file:
        prefix = file.read(200)
        declared = DECLARED_ENCODING.match(prefix)
        encoding = (
            declared[1].decode() if declared else {b"<\0": "utf-16le", b"\0<": "utf-16be"}.get(prefix[:2], "utf-8")
        )
        remainder = b""
        for index, text in enumerate(decode_chunks(file, path, encoding, prefix)):
            content = remainder + (text if index else text.lstrip()).encode().translate(CONTROLS_AS_SPACES)
            end = content.rfind(b"&", -MAX_REFERENCE_LENGTH)  # a reference may continue in the next chunk
            content, remainder = (content[:end], content[end:]) if end >= 0 else (content, b"")
            yield REFERENCE.sub(_repair_reference, content)
        yield remainder


def _repair_reference(reference: re.Match[bytes]) -> bytes:
    if reference[1].startswith(b"#"):
        return b" "
    code = html.entities.name2codepoint.get(reference[1].decode())
    return b"&#%d;" % code if code else reference[0]
