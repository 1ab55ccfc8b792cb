"""Word vectors: word2vec text and binary, fastText `.vec` and GloVe."""

import codecs
import io
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from pictolex.compute.centring import prepared
from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, spans
from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word
from pictolex.core.options import Reading
from pictolex.core.progress import log, quietly, track
from pictolex.core.vectors import Vectors, is_alphabetical, note_skipped
from pictolex.core.vocabulary import Vocabulary
from pictolex.formats.arrays import RUN_VECTORS_SUFFIX, read_run_vectors
from pictolex.formats.cache import Record, parse_cached
from pictolex.formats.files import CHUNK_BYTES, MAX_LINE_LENGTH, PathLike, atomic_write, compress_by_suffix, open_bytes

MOST_DIMENSIONS = 20_000
FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
HEADER = re.compile(rb"\s*\d+[ \t]+(\d+)[ \t\r]*\n")
ENDS_IN_NUMBERS = re.compile(rb"([ \t]+[-+]?[\d.][-+\d.eE]*){2}\s*$")
DECIMAL = re.compile(rb"[-+]?\d*\.\d+([eE][-+]?\d+)?")

# Words, and a function that gives their rows: past the limit most numbers are never parsed.
Batch = tuple[list[str], Callable[[list[int]], Floats]]


def read_vectors(
    path: PathLike, most: int = Reading.max_words, wanted: Iterable[str] = (), centred: bool | None = None
) -> Vectors:
    """The first `most` rows, and after them any of the `wanted` words that come later in the file.

    With `centred` they are `prepared`. The cache then holds them in that state, so a later run copies nothing.
    """
    if str(path).endswith(RUN_VECTORS_SUFFIX):
        return read_run_vectors(Path(path))
    with open_bytes(path) as file:
        name, rows = str(path), _reader(file, str(path))
        first = parse_cached(Path(path), [most, centred], lambda: _first_rows(rows, most, name, centred))
        vectors = Vectors(Vocabulary(first["words"]), first["matrix"], first["centre"])
        note_skipped(name, first["skipped"])
        if not first["has_more"]:
            return vectors
        _check_cut(first["words"], most, path)
        if not (missing := sorted({fold_word(word) for word in wanted if word not in vectors.words})):
            return vectors
        later = parse_cached(Path(path), missing, lambda: _later_rows(rows, set(missing), name))
    if not later["matrix"].any():
        return vectors
    more = Vectors.of(later["words"], later["matrix"].reshape(-1, vectors.dimensions), name)
    more = more if centred is None else prepared(more, centred, vectors.centre)
    return Vectors(Vocabulary([*vectors.words, *more.words]), np.r_[vectors.matrix, more.matrix], vectors.centre)


def _first_rows(rows: _TextRows | _BinaryRows, most: int, name: str, centred: bool | None) -> Record:
    words, parts = [], []
    for batch, matrix in track(rows.first(most), f"Reading {name}"):
        words += batch
        parts.append(matrix)
    if not words:
        raise InputError(f"{name} holds no vectors.")
    # A tool may cut a word inside its last character, and web text holds damaged words among its sound ones.
    garbled = [word for word in words if "\ufffd" in word.rstrip("\ufffd")]
    if len(garbled) > 0.005 * len(words) and len(garbled) > sum(not (w.isascii() or "\ufffd" in w) for w in words):
        raise InputError(f"{name} is not UTF-8 (see {garbled[0]!r}). Convert it, for example with iconv.")
    with quietly():
        vectors = Vectors.of(words, np.concatenate(parts), name)
    skipped = list((Counter(words) - Counter(vectors.words)).elements()) if len(vectors) < len(words) else []
    vectors = vectors if centred is None else prepared(vectors, centred)
    return vars(vectors) | {"words": vectors.words.words, "skipped": skipped, "has_more": rows.has_more()}


def _later_rows(rows: _TextRows | _BinaryRows, missing: set[str], name: str) -> Record:
    """The rows of the `missing` words, which are folded, among those that have not been read yet."""
    words, parts = [], [np.empty(0, np.float32)]
    for batch, numbers in track(rows.rest(), f"Looking for more words in {name}"):
        if found := [row for row, word in enumerate(batch) if fold_word(word) in missing]:
            words += [batch[row] for row in found]
            parts.append(numbers(found).ravel())
            missing -= {fold_word(batch[row]) for row in found}
        if not missing:
            break
    return {"words": words, "matrix": np.concatenate(parts)}


def _check_cut(words: list[str], most: int, path: PathLike) -> None:
    """Nobody chose the default limit, so it must not decide unseen that half the alphabet has no vectors."""
    if not is_alphabetical(words):
        log.info("%s: read the first %s words; `max_words` changes that.", path, f"{most:,}")
        return
    message = (
        f"{path} is in alphabetical order, so its first {most:,} words leave out every word after {words[-1]!r}, "
        "however common. Sort the file by frequency, or raise `max_words` to read all of it."
    )
    if most == Reading.max_words:
        raise InputError(message)
    log.warning("%s", message)


def _reader(file: IO[bytes], name: str) -> _TextRows | _BinaryRows:
    head = file.read(1 << 20).removeprefix(codecs.BOM_UTF8)
    if head.startswith(FASTTEXT_MODEL):
        raise InputError(f"{name} is a whole fastText model. Give its .vec file instead.")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{name} is UTF-16. Save vectors as UTF-8.")
    if b"\r" in head and b"\n" not in head:
        raise InputError(f"{name} ends its lines with CR alone. Save vectors with LF or CRLF.")
    header = HEADER.match(head)
    body = head[header.end() :] if header else head
    lines = [line for line in body.split(b"\n", 100)[:100] if line.strip()]
    dimensions = int(header[1]) if header else statistics.mode([len(line.split()) - 1 for line in lines] or [1])
    if not 0 < dimensions <= MOST_DIMENSIONS:
        raise InputError(
            f"{name}: found {dimensions:,} numbers a word. Expected a word and 1 to {MOST_DIMENSIONS:,} numbers "
            "on each line, separated by spaces."
        )
    looks_binary = re.search("[\0-\x08\x0e-\x1f\ufffd]", body[:1024].decode(errors="replace"))
    if header and looks_binary and not ENDS_IN_NUMBERS.search(lines[0][-200:]):
        return _BinaryRows(file, name, body, dimensions)
    return _TextRows(file, name, body, dimensions, 2 if header else 1)


class _TextRows:
    def __init__(self, file: IO[bytes], name: str, start: bytes, dimensions: int, line: int) -> None:
        self._file, self._name, self._dimensions = file, name, dimensions
        # Every chunk starts with a line break, or Polars could take a word for a compression or byte-order mark.
        self._pending, self._line = b"\n" + start, line - 1

    def first(self, count: int) -> Iterator[tuple[list[str], Floats]]:
        while count and self.has_more():  # again only if some lines were blank
            for words, matrix in in_threads(self._parse_chunk, self._numbered_chunks(count)):
                count -= len(words)
                yield words, matrix

    def _numbered_chunks(self, lines: int) -> Iterator[tuple[int, bytes]]:
        while lines and (chunk := self._chunk()):
            breaks = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            if breaks > lines:
                rest = b"\n" + chunk.split(b"\n", lines + 1)[-1]
                chunk, self._pending, breaks = chunk[: -len(rest)], rest + self._pending, lines
            yield self._line, chunk
            self._line, lines = self._line + breaks, lines - breaks

    def _parse_chunk(self, numbered: tuple[int, bytes]) -> tuple[list[str], Floats]:
        line, chunk = numbered
        return self._parse_regular(chunk) or self._parse(enumerate(chunk.split(b"\n"), line))

    def has_more(self) -> bool:
        while not self._pending.strip() and len(self._pending) < MAX_LINE_LENGTH and (more := self._file.read(1 << 20)):
            self._pending += more
        return bool(self._pending.strip())

    def rest(self) -> Iterator[Batch]:
        while chunk := self._chunk():
            lines = list(enumerate(chunk.split(b"\n"), self._line))
            self._line += len(lines) - 1
            lines = [line for line in lines if line[1][:200].strip()]
            words = [text[:200].split(None, 1)[0].decode(errors="replace") for _, text in lines]
            yield words, lambda rows, lines=lines: self._parse(lines[row] for row in rows)[1]  # type: ignore[misc]

    def _chunk(self) -> bytes:
        while (more := self._file.read(CHUNK_BYTES)) and b"\n" not in more:
            self._pending += more
            if len(self._pending) > MAX_LINE_LENGTH:
                raise InputError(f"{self._name}: a line is over the limit of {MAX_LINE_LENGTH:,} bytes.")
        end = max(more.rfind(b"\n"), 0)
        chunk, self._pending = b"".join([self._pending, memoryview(more)[:end]]), more[end:]
        return chunk

    def _parse_regular(self, chunk: bytes) -> tuple[list[str], Floats] | None:
        """The fast way, for lines with single spaces and nothing wrong."""
        import polars as pl  # slow to import, and needless for cached vectors

        schema = {"word": pl.String} | {str(column): pl.Float32 for column in range(self._dimensions)}
        trailing = chunk[-2:].rstrip(b"\r").endswith(b" ")
        try:
            table = pl.read_csv(
                chunk,
                has_header=False,
                skip_lines=1,
                separator=" ",
                quote_char=None,
                schema=schema | ({"end": pl.String} if trailing else {}),
                encoding="utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            return None
        if trailing and table.drop_in_place("end").count():
            return None
        words, matrix = table.drop_in_place("word"), table.to_numpy(order="c")
        return (words.to_list(), matrix) if not words.has_nulls() and np.isfinite(matrix).all() else None

    def _parse(self, lines: Iterable[tuple[int, bytes]]) -> tuple[list[str], Floats]:
        """The careful way. Numbers are taken from the right, so a word may hold spaces."""
        words, rows = [], []
        for number, line in lines:
            if not line.strip():
                continue
            fields = line.rsplit(None, self._dimensions)
            if len(fields) == self._dimensions and line[:1].isspace():
                fields.insert(0, b" ")
            if len(fields) <= self._dimensions or any(map(DECIMAL.fullmatch, fields[0].split()[1:])):
                raise InputError(
                    f"{self._name}:{number}: expected a word and {self._dimensions} numbers, "
                    f"found {len(line.split()) - 1}. Repair or remove the line."
                )
            try:
                with np.errstate(over="ignore"):
                    rows.append(np.array(fields[1:], np.float32))
            except ValueError as error:
                raise InputError(f"{self._name}:{number}: {error}. Repair or remove the line.") from None
            if not np.isfinite(rows[-1]).all():
                raise InputError(f"{self._name}:{number}: the vector holds NaN or infinity. Remove the line.")
            words.append(fields[0].decode(errors="replace"))
        return words, np.array(rows, np.float32).reshape(-1, self._dimensions)


class _BinaryRows:
    def __init__(self, file: IO[bytes], name: str, start: bytes, dimensions: int) -> None:
        self._file, self._name, self._pending, self._size = file, name, start, 4 * dimensions

    def first(self, count: int) -> Iterator[tuple[list[str], Floats]]:
        while count and self.has_more():
            words, matrix = self._batch(count)
            count -= len(words)
            yield words, matrix

    def has_more(self) -> bool:
        self._pending += self._file.read(max(0, CHUNK_BYTES - len(self._pending)))
        return bool(self._pending.strip())

    def rest(self) -> Iterator[Batch]:
        return ((words, matrix.__getitem__) for words, matrix in self.first(1 << 62))

    def _batch(self, most: int) -> tuple[list[str], Floats]:
        data, at = self._pending, 0
        words: list[str] = []
        rows = []
        while len(words) < most and 0 <= (space := data.find(b" ", at)) < len(data) - self._size:
            words.append(data[at:space].lstrip(b"\n").decode(errors="replace"))
            at = space + 1 + self._size
            rows.append(data[space + 1 : at])
        if not words:
            raise InputError(f"{self._name} ends in the middle of a vector. Download or copy it again.")
        self._pending = data[at:]
        return words, np.frombuffer(b"".join(rows), "<f4").reshape(len(words), -1)


def write_vectors(path: PathLike, vectors: Vectors) -> None:
    """word2vec text, or binary if the name ends in `.bin`. Other tools cut at spaces, so a word's become `_`."""
    import polars as pl

    words = pl.Series("word", vectors.words.words, pl.String).str.replace_all("[ \t\r\n]", "_")
    binary = re.search(r"\.bin(\.(gz|bz2|xz))?$", str(path).lower())

    def encoded(part: slice) -> bytes:
        rows = vectors.matrix[part].astype("<f4", copy=False)
        if binary:
            return b"".join(b"%s %s\n" % (w.encode(), row.tobytes()) for w, row in zip(words[part], rows, strict=True))
        # Six decimals are plenty for a word vector, and the shortest text of such a number is quick to find.
        table, text = pl.DataFrame(rows.round(6), orient="row").insert_column(0, words[part]), io.BytesIO()
        table.write_csv(text, include_header=False, separator=" ", quote_style="never")
        return text.getvalue()

    parts = spans(len(words), 5000)
    with atomic_write(path) as raw, compress_by_suffix(raw, path) as file:
        file.write(f"{len(words)} {vectors.dimensions}\n".encode())
        for content in track(in_threads(encoded, parts), f"Writing {path}", len(parts)):
            file.write(content)
