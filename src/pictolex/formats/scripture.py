"""Pairing translations of the Bible verse by verse, across their versifications."""

import io
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.core.segment import Segment
from pictolex.formats.bibles import BOOK_ORDER, Bible, Verse, is_scripture, read_bible
from pictolex.formats.files import PathLike

# By Paratext's numbers: original, Septuagint, Vulgate, English, Russian Protestant and Russian Orthodox.
VERSIFICATIONS = {1: "org", 2: "lxx", 3: "vul", 4: "eng", 5: "rsc", 6: "rso"}
DEFAULT_VERSIFICATION = 4
MIN_CORRELATION_VERSES = 5
# Verses and their translations have lengths that correlate by about 0.9, and unrelated verses by about 0.
MIN_LENGTH_CORRELATION = 0.6
MAX_OFFSET = 10  # verses; traditions start Job 41 eight verses apart
MIN_OFFSET_Z_SCORE = 3.7  # a wrong offset reaches it once in 10,000 tries


class MappedVerse(NamedTuple):
    """`first` and `last` are numbers that all the translations share, and `verse` is this translation's own."""

    first: int
    last: int
    side: int
    verse: Verse
    text: str


type Chapter = list[MappedVerse]


def pair_verses(paths: Sequence[PathLike], encoding: str) -> Iterator[Segment]:
    """Yield the verses that the source and at least one target have, with the source's references."""
    for path in paths:
        if not is_scripture(path):
            raise InputError(
                f"{path} has no verse numbers, though the other side has. Give USFM, "
                "or a file with a line for each line of vref.txt."
            )
    bibles = [read_bible(path, encoding) for path in paths]
    source, *targets = _map_chapters(bibles)
    segment_count, skipped_chapters = 0, []
    paired_books: dict[str, None] = {}
    for key in sorted(source, key=lambda key: (BOOK_ORDER.get(key[0], len(BOOK_ORDER)), key)):
        source_chapter = source[key]
        target_chapters = [_shift_chapter(source_chapter, target[key]) for target in targets if key in target]
        if not all(target_chapters):
            skipped_chapters.append(f"{source_chapter[0].verse.book} {source_chapter[0].verse.chapter}")
        for segment in _merge_verses([source_chapter, *target_chapters], len(paths)):
            segment_count += 1
            paired_books[source_chapter[0].verse.book] = None
            yield segment
    books = [list(dict.fromkeys(verse.book for verse in bible.verses)) for bible in bibles]
    if not segment_count:
        names, book_lists = (
            " and ".join(map(str, paths)),
            "; and ".join(format_list(codes) or "none" for codes in books),
        )
        raise InputError(f"{names} have no verse in common. Their books are {book_lists}.")
    log.info("Paired %s verses of %s by their numbers", f"{segment_count:,}", format_list(list(paired_books)))
    if unpaired_books := list(dict.fromkeys(code for codes in books for code in codes if code not in paired_books)):
        log.info("Skipped books that only one side has: %s", format_list(unpaired_books))
    if skipped_chapters:
        log.info("Skipped chapters whose verses are numbered differently: %s", format_list(skipped_chapters))


def _map_chapters(bibles: list[Bible]) -> list[dict[tuple[str, int], Chapter]]:
    """Group each Bible's verses by chapter. A book whose versifications differ is renumbered to the original one."""
    chapter_lengths = [_get_chapter_lengths(bible) for bible in bibles]
    custom_mappings = [_parse_custom_mapping(bible.custom_versification) for bible in bibles]
    declared = [bible.versification if bible.versification in VERSIFICATIONS else 0 for bible in bibles]
    versifications: dict[str, list[int]] = {}
    for book in {book for lengths in chapter_lengths for book in lengths}:
        book_lengths = [lengths.get(book, {}) for lengths in chapter_lengths]
        if len(set(declared) - {0}) < 2 and all(lengths in ({}, book_lengths[0]) for lengths in book_lengths):
            continue
        default = next(filter(None, declared), DEFAULT_VERSIFICATION)
        for lengths, number in zip(book_lengths, declared, strict=True):
            default = _detect_versification(book, lengths, number or default)
            versifications.setdefault(book, []).append(default)
    mapped_bibles: list[dict[tuple[str, int], Chapter]] = [{} for _ in bibles]
    for side, (bible, chapters) in enumerate(zip(bibles, mapped_bibles, strict=True)):
        for verse, text in bible.verses.items():
            numbers = versifications.get(verse.book, [])
            mapped = verse
            if len(set(numbers)) > 1 or any(custom_mappings):
                number = numbers[side] if numbers else declared[side] or DEFAULT_VERSIFICATION
                mapped = _map_verse(verse, _load_versification(number), custom_mappings[side])
            chapters.setdefault(mapped[:2], []).append(MappedVerse(mapped.first, mapped.last, side, verse, text))
    return mapped_bibles


def _get_chapter_lengths(bible: Bible) -> dict[str, dict[int, int]]:
    """Return the last verse number of each chapter, by book and chapter."""
    lengths: dict[str, dict[int, int]] = {}
    for book, chapter, _, last in bible.verses:
        book_lengths = lengths.setdefault(book, {})
        book_lengths[chapter] = max(last, book_lengths.get(chapter, 0))
    return lengths


@cache
def _load_versification(number: int) -> Any:
    from usfmtc.versification import Versification, cached_versification

    file = files("pictolex.formats") / "versifications" / f"{VERSIFICATIONS[number]}.vrs"
    if file.is_file():
        return Versification(io.StringIO(file.read_text("utf-8")))
    return cached_versification(VERSIFICATIONS[number])  # usfmtc ships org and eng


def _parse_custom_mapping(content: str) -> dict[str, Any]:
    from usfmtc.versification import Versification

    try:
        return Versification(io.StringIO("\n".join(re.findall(r"(?m)^[\w#!& ]+:[^=\n]*=.*", content)))).toorg
    except Exception as error:  # usfmtc raises many kinds on a malformed reference
        raise InputError(f"A project's custom.vrs cannot be read ({error}). Correct it, or remove it.") from error


def _get_chapter_length(versification: Any, book: str, chapter: int) -> int:
    offsets = versification[book] or []
    return offsets[chapter] - offsets[chapter - 1] if 0 < chapter < len(offsets) else 0


def _detect_versification(book: str, lengths: dict[int, int], default: int) -> int:
    """Return the versification that matches most of a book's chapter `lengths`, or `default` if none matches half.

    Many Bibles mix traditions from book to book, and many projects keep Paratext's default setting whatever they use.
    """
    match_counts = {
        number: sum(
            _get_chapter_length(_load_versification(number), book, item[0]) == item[1] for item in lengths.items()
        )
        for number in VERSIFICATIONS
    }
    best = max(match_counts, key=lambda number: (match_counts[number], number == default))
    return best if 2 * match_counts[best] > len(lengths) else default


def _map_verse(verse: Verse, versification: Any, custom_mapping: dict[str, Any]) -> Verse:
    """Return `verse` in the original versification. Verses past a chapter's standard end follow its last verse."""
    chapter_length = _get_chapter_length(versification, verse.book, verse.chapter)
    ends = []
    for number in (verse.first, verse.last):
        excess = max(0, number - chapter_length) if chapter_length else 0
        prefix = f"{verse.book} {verse.chapter}:"
        if custom := custom_mapping.get(f"{prefix}{number}"):
            excess = 0
        if mapped := custom or versification.toorg.get(f"{prefix}{number - excess}"):
            ends += [(end.book, end.chapter, end.verse + excess) for end in (mapped.first, mapped.last)]
        else:
            ends.append((verse.book, verse.chapter, number))
    book, chapter, last = ends[-1]
    return Verse(book, chapter, min(end[2] for end in ends if end[:2] == (book, chapter)), last)


def _shift_chapter(source: Chapter, target: Chapter) -> Chapter:
    """Return `target` numbered as `source` is, or no verses if the numbers cannot be matched.

    Many Bibles follow no standard versification exactly. A chapter is paired from its start or from its end, whichever
    makes the verses' lengths correlate. Failing both, another offset is used if the evidence for it is strong.
    """
    if min(len(source), len(target)) < MIN_CORRELATION_VERSES:
        return target
    end_offset = max(verse.last for verse in source) - max(verse.last for verse in target)
    for offsets, min_z_score in (({0, end_offset}, 0), (range(-MAX_OFFSET, MAX_OFFSET + 1), MIN_OFFSET_Z_SCORE)):
        candidates = (
            [v._replace(first=v.first + k, last=v.last + k) for v in target] if k else target for k in offsets
        )
        correlation, count, chapter = max((*_correlate_lengths(source, chapter), chapter) for chapter in candidates)
        # Fisher's transformation gives a correlation's z-score.
        if correlation >= MIN_LENGTH_CORRELATION and correlation >= math.tanh(min_z_score / math.sqrt(count - 3)):
            return chapter
    return [] if end_offset else target


def _correlate_lengths(source: Chapter, target: Chapter) -> tuple[float, int]:
    """Return the correlation of the paired verses' lengths, and their number."""
    segments = list(_merge_verses([source, target], target[0].side + 1))
    lengths = [[len(segment.texts[side] or "") for segment in segments] for side in (0, -1)]
    if len(segments) < MIN_CORRELATION_VERSES or any(len(set(side)) == 1 for side in lengths):
        return 0, len(segments)
    return statistics.correlation(lengths[0], lengths[1]), len(segments)


def _merge_verses(chapters: list[Chapter], side_count: int) -> Iterator[Segment]:
    """Yield one chapter's segments. Verses that any translation merges are merged in all."""
    groups: list[Chapter] = []
    end = -1
    for verse in sorted(verse for chapter in chapters for verse in chapter):
        if not groups or verse.first > end:
            groups.append([])
        groups[-1].append(verse)
        end = max(end, verse.last)
    for group in groups:
        texts = tuple(" ".join(v.text for v in group if v.side == side and v.text) for side in range(side_count))
        if texts[0] and any(texts[1:]):
            first, *_ = source_verses = [verse.verse for verse in group if verse.side == 0]
            suffix = f"-{source_verses[-1].last}" if source_verses[-1].last > first.first else ""
            yield Segment(f"{first.book} {first.chapter}:{first.first}{suffix}", texts)
