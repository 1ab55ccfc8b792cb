"""Writing an XML document piece by piece, so that the whole of it is never in memory."""

from collections.abc import Iterable
from typing import IO
from xml.sax.saxutils import escape

from pictolex.formats.escapes import escape_controls


def escape_text(text: str) -> str:
    """Escape `text` for an element's content, or for an attribute in double quotes."""
    return escape(escape_controls(text), {'"': "&quot;"})


def write_document(file: IO[bytes], start: str, elements: Iterable[str], end: str) -> None:
    file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{start}\n'.encode())
    for element in elements:
        file.write(f"{element}\n".encode())
    file.write(f"{end}\n".encode())
