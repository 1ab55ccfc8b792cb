"""Reading each text option's lines, once: markup is removed, and untranslated segments are emptied."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log, track
from pictolex.core.segment import Segment
from pictolex.corpus.cleaning import CopyClassifier, find_similar_pairs, is_short
from pictolex.corpus.token_store import Spool
from pictolex.formats.documents import is_document, match_documents, read_paragraphs
from pictolex.formats.files import list_documents, read_lines, read_text
from pictolex.formats.markup import clean_pairs, detect_access_key_marks, find_marked_lines, strip_markup
from pictolex.formats.parallel import is_scripture, read_segments
from pictolex.pipeline.arguments import get_input_name, is_path

BATCH_CHARACTERS = 1 << 20
BATCH_LINES = 64  # few, since a line of running text may have a million characters
SAMPLE_CHARACTERS = 1 << 20  # of translated lines, to classify the others by
MERGED_VERSE = "<range>"  # the eBible corpus's line for a verse that is part of the one above


def iter_lines(text: Any, encoding: str) -> Iterator[str]:
    """Yield the lines of a file, of the files in a directory, or of an iterable of strings or of lists of tokens."""
    if not is_path(text):
        yield from (line if isinstance(line, str) else " ".join(line) for line in text)
        return
    for path in list_documents(text).values() if Path(text).is_dir() else [Path(text)]:
        if is_document(path):
            yield from (paragraph.text for paragraph in read_paragraphs(path, encoding))
        else:
            yield from read_lines(path, encoding, cut_long=True)


def strip_line_markup(lines: Iterator[str]) -> Iterator[str]:
    while batch := list(islice(lines, BATCH_LINES)):
        for index in find_marked_lines(batch):
            batch[index] = strip_markup(batch[index])
        yield from batch


def are_directories(values: Sequence[Any]) -> bool:
    """Return whether each language's input is a directory of documents."""
    return len(values) > 1 and all(is_path(path) and Path(path).is_dir() and not is_scripture(path) for path in values)


def get_joint_name(option: str, values: Sequence[Any]) -> str:
    return " and ".join(get_input_name(value, "") for value in values) if all(map(is_path, values)) else f"`{option}`"


def load_segments(option: str, values: Sequence[Any], encoding: str, tags: tuple[str, ...]) -> SegmentTable:
    """Read the `values` of `parallel` or `documents`. In directories, a segment is a whole document."""
    segments: Iterable[Segment]
    if are_directories(values):
        segments = (
            Segment(name, tuple(_read_whole_text(path, encoding) for path in paths))
            for name, paths in match_documents(values).items()
        )
    elif all(map(is_path, values)):
        segments = read_segments(values, encoding, tags)
    else:
        sides = (read_lines(value, encoding) if is_path(value) else iter_lines(value, encoding) for value in values)
        segments = (Segment("", texts) for texts in zip_longest(*sides))
    return SegmentTable(segments, max(2, len(values), len(tags)), get_joint_name(option, values))


def _read_whole_text(path: Path | None, encoding: str) -> str:
    if path is None:
        return ""
    return "\n".join(iter_lines(path, encoding)) if is_document(path) else read_text(path, encoding)


@dataclass
class _Batch:
    first_line: int
    spans: list[slice]  # each column's bytes in the file; the references come last
    similar: list[list[int]]  # for each target, the indices of the lines that may be untranslated
    copies: list[list[int]]  # and of those that are


class SegmentTable:
    """Segments in a temporary file, from which each language's column can be streamed. The source is column 0.

    A text that is set aside stays as an empty one, so that line numbers hold. A column that ends early is padded.
    """

    def __init__(self, segments: Iterable[Segment], language_count: int, name: str) -> None:
        self.name, self.language_count = name, language_count
        self.line_counts = [0] * language_count  # before padding
        self.is_truncated = False  # whether a column ends before the text of another does
        self.has_references = False
        self._spool, self._batches, self._key_marks = Spool(np.uint8), list[_Batch](), ""
        for batch in track(_split_batches(segments), f"Reading {name}"):
            self._add_batch(batch)
        for target in range(language_count - 1):
            if any(batch.similar[target] for batch in self._batches):
                self._find_copies(target)

    def iter_texts(self, column: int) -> Iterator[str]:
        for batch in self._batches:
            lines = self._read_strings(batch, column)
            for index in batch.copies[column - 1] if column else set.intersection(*map(set, batch.copies)):
                lines[index] = ""
            yield from lines

    def iter_references(self) -> Iterator[str]:
        for batch in self._batches if self.has_references else ():
            yield from self._read_strings(batch, -1)

    def _add_batch(self, segments: list[Segment]) -> None:
        first_line = max(self.line_counts)
        references, rows = zip(*segments, strict=True)
        self.has_references |= any(references)
        self.is_truncated |= any(None in row and any(text and text.strip() for text in row) for row in rows)
        columns = []
        for index, column in enumerate(zip(*rows, strict=True)):
            self.line_counts[index] += len(column) - column.count(None)
            columns.append([text or "" for text in column])
        _merge_verses(columns)
        marks = detect_access_key_marks([text for column in columns for text in column])
        self._key_marks, marked_sources = max(self._key_marks, marks, key=len), columns[0]
        for targets in reversed(columns[1:]):  # the source stays as it was cleaned with the first target
            columns[0] = list(marked_sources)
            clean_pairs(columns[0], targets, self._key_marks)
        similar = [find_similar_pairs(columns[0], targets) for targets in columns[1:]]
        spans = [self._write_strings(column) for column in (*columns, references)]
        self._batches.append(_Batch(first_line, spans, similar, [[] for _ in similar]))

    def _find_copies(self, target: int) -> None:
        translated, short_lines, long_count, line_count = [], Counter[str](), 0, max(self.line_counts)
        for batch in self._batches:
            pairs, similar = self._read_pairs(batch, target), set(batch.similar[target])
            short = [pairs[index][0] for index in similar if is_short(pairs[index][0])]
            short_lines.update(short)
            long_count += len(similar) - len(short)
            others = [pair for index, pair in enumerate(pairs) if index not in similar and all(pair)]
            size = sum(span.stop - span.start for span in batch.spans[:2]) * len(others) // len(pairs)
            translated += others[:: 1 + size * len(self._batches) // SAMPLE_CHARACTERS]
        if not translated and long_count:
            raise InputError(f"{self.name}: the two sides are the same text. Give a text and its translation.")
        classifier = CopyClassifier(translated, short_lines, long_count / line_count)
        for batch in (batch for batch in self._batches if batch.similar[target]):
            pairs = self._read_pairs(batch, target)
            batch.copies[target] = [index for index in batch.similar[target] if classifier.is_copy(*pairs[index])]
        if numbers := [f"{batch.first_line + index + 1}" for batch in self._batches for index in batch.copies[target]]:
            log.info(
                "%s: set aside %s of %s pairs as untranslated, since both sides are the same (numbers %s)",
                *(self.name, f"{len(numbers):,}", f"{line_count:,}", format_list(numbers)),
            )

    def _read_pairs(self, batch: _Batch, target: int) -> list[tuple[str, str]]:
        return list(zip(self._read_strings(batch, 0), self._read_strings(batch, 1 + target), strict=True))

    def _write_strings(self, strings: Sequence[str]) -> slice:
        """Each string ends with a NUL, since a document may hold line breaks."""
        text = "\0".join([*strings, ""])
        if text.count("\0") > len(strings):
            text = "".join(string.replace("\0", " ") + "\0" for string in strings)
        start = self._spool.size
        self._spool.write(text.encode(errors="replace"))
        return slice(start, self._spool.size)

    def _read_strings(self, batch: _Batch, column: int) -> list[str]:
        return self._spool[batch.spans[column]].tobytes().decode().split("\0")[:-1]


def _split_batches(segments: Iterable[Segment]) -> Iterator[list[Segment]]:
    batch: list[Segment] = []
    size = 0
    for segment in segments:
        if size >= BATCH_CHARACTERS and MERGED_VERSE not in segment.texts:
            yield batch
            batch, size = [], 0
        batch.append(segment)
        size += 1 + len(segment.texts[0] or "") + len(segment.texts[-1] or "")
    if batch:
        yield batch


def _merge_verses(columns: list[list[str]]) -> None:
    """Where one column has merged a verse into the one above, do so in the others too."""
    if not any(MERGED_VERSE in column for column in columns):
        return
    for index in reversed(range(len(columns[0]))):
        if any(column[index] == MERGED_VERSE for column in columns):
            for column in columns:
                if index and column[index] != MERGED_VERSE:
                    above = next((line for line in range(index - 1, 0, -1) if column[line] != MERGED_VERSE), 0)
                    column[above] = f"{column[above]} {column[index]}".strip()
                column[index] = ""
