"""Escaping the control characters and formulas in users' text, which terminals and spreadsheets would execute."""

import re

from pictolex.core.typed import UNPRINTABLE
from pictolex.formats.files import PathLike

ESCAPE = re.compile(r"‹U\+([0-9A-F]{4})›")


def escape_controls(text: str) -> str:
    """Return `text` with each control character written out, as in ‹U+001B›."""
    return text if text.isprintable() else UNPRINTABLE.sub(lambda match: f"‹U+{ord(match[0]):04X}›", text)


def unescape_controls(text: str) -> str:
    """Undo `escape_controls`."""

    def unescape(escape: re.Match[str]) -> str:
        character = chr(int(escape[1], 16))
        return character if UNPRINTABLE.match(character) else escape[0]

    return ESCAPE.sub(unescape, text)


# A cell that starts with + or - is a formula too, but it can call or reach nothing without a digit or a symbol, so
# affixes such as -ing stay as they are. A cell that only looks escaped is escaped again, so that it comes back whole.
# The pattern is also valid in Polars.
FORMULA_PATTERN = r"(?s)^(?:'+(?:[\t\r]|\s*[-+=@＝＋－＠])|\s*[=@＝＠].|\s*[-+＋－].*[!-&(-+/0-9:-@\[-^{-~（])"
_FORMULA = re.compile(FORMULA_PATTERN)
_ESCAPED_FORMULA = re.compile(r"'+(?:[\t\r]|\s*[-+=@＝＋－＠])")


def escape_formula(cell: str) -> str:
    """Return `cell` with an apostrophe before it, if a spreadsheet could run it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`."""
    return cell[1:] if _ESCAPED_FORMULA.match(cell) else cell


def unescape_cell(cell: str, path: PathLike) -> str:
    """Undo the escaping of a cell of one of our own tables. A workbook's cells have no formula escapes."""
    if cell.startswith("'") and not str(path).lower().endswith(".xlsx"):
        cell = unescape_formula(cell)
    return unescape_controls(cell) if "‹" in cell else cell
