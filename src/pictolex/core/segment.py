"""One unit of a parallel text."""

from typing import NamedTuple


class Segment(NamedTuple):
    """`reference` is a verse, a unit id or a key, and is empty if the segment has only its line number.

    `texts` has one element for each language, the source first. An element is None if that language's file has ended.
    """

    reference: str
    texts: tuple[str | None, ...]
