"""A corpus's tokens in a temporary file, so that memory follows the vocabulary rather than the text."""

import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress, pairwise
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pictolex.core.arrays import Indices, compute_offsets, ranges
from pictolex.core.corpus import BATCH_TOKENS, SurfaceTokens, Tokens
from pictolex.corpus.language import Language
from pictolex.formats.files import report_full_disk

SENTENCE_SEPARATOR = ". "


class TokenBatch(NamedTuple):
    """The tokens of some lines. Token `i` is `surface_forms[items[i]]`, and `separators[items[i]]` precedes it."""

    separators: list[str]
    surface_forms: list[str]
    items: Indices
    lengths: Indices  # of the lines

    def split_items(self, parts: dict[int, list[str]]) -> TokenBatch:
        """Replace each item in `parts` by the tokens that it lists."""
        if not parts:
            return self
        separators, surface_forms = list(self.separators), list(self.surface_forms)
        firsts, sizes = np.arange(len(separators)), np.ones(len(separators), np.int64)
        for item, words in parts.items():
            firsts[item], sizes[item] = len(separators), len(words)
            separators += [separators[item], *[""] * (len(words) - 1)]
            surface_forms += words
        lengths = np.diff(compute_offsets(sizes[self.items])[compute_offsets(self.lengths)])
        return TokenBatch(separators, surface_forms, ranges(firsts[self.items], sizes[self.items]), lengths)


class Spool:
    """An array in a temporary file. It is appended to, and can be sliced from any thread."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._file, self._lock = np.dtype(dtype), tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self.size = 0  # bytes
        weakref.finalize(self, _close_file, self._file)

    def write(self, content: bytes) -> None:
        advice = "Set TMPDIR to a directory with more free space."
        with self._lock, report_full_disk(f"A temporary file in {tempfile.gettempdir()}", advice):
            self._file.seek(self.size)
            self.size += self._file.write(content)
            self._file.flush()

    def __getitem__(self, span: slice) -> NDArray[Any]:
        with self._lock:
            self._file.seek(self._dtype.itemsize * span.start)
            return np.frombuffer(self._file.read(self._dtype.itemsize * (span.stop - span.start)), self._dtype)

    def to_memmap(self) -> NDArray[Any]:
        with self._lock:  # mapping moves the file's position
            return np.memmap(self._file, self._dtype, "r") if self.size else np.empty(0, self._dtype)


def to_array[Value](value: Value | Spool) -> Value | NDArray[Any]:
    return value.to_memmap() if isinstance(value, Spool) else value


def _close_file(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing retries a write that failed on a full disk, which was already reported
        file.close()


class StoredTokens(NamedTuple):
    """Each token is one of the `items`, which stand for a surface form together with the separator before it."""

    items: Tokens | Spool
    starts: Indices  # of the lines
    surface_form_ids: Tokens  # for each item
    separator_ids: Tokens  # for each item
    form_ids: Tokens  # for each surface form
    surface_forms: list[str]
    separators: list[str]
    forms: list[str]  # in lower case, most frequent first

    def read_forms(self, start: int, stop: int) -> Tokens:
        return self.form_ids[self.surface_form_ids[self.items[start:stop]]]

    def read_surface_tokens(self, start: int, stop: int) -> SurfaceTokens:
        items = self.items[start:stop]
        return SurfaceTokens(self.surface_form_ids[items], self.separator_ids[items])

    def regroup_lines(self, spans: Indices) -> StoredTokens:
        """Return one line for each row of `spans`, which joins the lines from its start to its stop."""
        line_counts, (firsts, lasts) = spans[:, 1] - spans[:, 0], self.starts[spans].T
        starts, old_items = compute_offsets(lasts - firsts), to_array(self.items)
        # The first token of a joined line gets a new item, whose separator ends a sentence.
        group_ids, inner_lines = np.repeat(np.arange(len(spans)), line_counts), ranges(spans[:, 0], line_counts)
        is_joint = (self.starts[inner_lines] > firsts[group_ids]) & (np.diff(self.starts)[inner_lines] > 0)
        old_joints = self.starts[inner_lines[is_joint]]
        joints = old_joints + (starts[:-1] - firsts)[group_ids[is_joint]]
        joint_items, joint_ids = np.unique(old_items[old_joints], return_inverse=True)
        item_count, spool = len(self.separator_ids), Spool(np.int32)
        counts = np.zeros(item_count + len(joint_items), np.int64)
        for first, last in pairwise([0, *np.flatnonzero(np.diff(starts[:-1] // BATCH_TOKENS)) + 1, len(spans)]):
            items = old_items[ranges(firsts[first:last], (lasts - firsts)[first:last])]
            inside = slice(*np.searchsorted(joints, starts[[first, last]]))
            items[joints[inside] - starts[first]] = item_count + joint_ids[inside]
            spool.write(items.tobytes())
            counts += np.bincount(items, minlength=len(counts))
        return self._replace(
            items=spool,
            starts=starts,
            surface_form_ids=np.r_[self.surface_form_ids, self.surface_form_ids[joint_items]],
            separator_ids=np.r_[self.separator_ids, np.full(len(joint_items), len(self.separators), np.int32)],
            separators=[*self.separators, SENTENCE_SEPARATOR],
        ).sort_forms(counts)

    def sort_forms(self, item_counts: Indices) -> StoredTokens:
        """Put the most frequent forms first, and drop the forms and surface forms that do not occur."""
        surface_counts = np.bincount(self.surface_form_ids, item_counts, len(self.surface_forms))
        form_counts, is_used = np.bincount(self.form_ids, surface_counts, len(self.forms)), surface_counts > 0
        order = np.argsort(-form_counts, kind="stable")
        return self._replace(
            surface_form_ids=np.maximum(np.cumsum(is_used, dtype=np.int32) - 1, 0)[self.surface_form_ids],
            form_ids=np.argsort(order).astype(np.int32)[self.form_ids[is_used]],
            surface_forms=list(compress(self.surface_forms, is_used.tolist())),
            forms=[self.forms[index] for index in order[: np.count_nonzero(form_counts)].tolist()],
        )


class TokenStore:
    """Collects batches under one numbering of their items."""

    def __init__(self, language: Language) -> None:
        self._language, self._spool = language, Spool(np.int32)
        self._item_ids: dict[tuple[str, str], int] = {}
        self._counts = np.zeros(0, np.int64)
        self._lengths: list[Indices] = []

    def add_batch(self, batch: TokenBatch) -> None:
        counts, item_ids = np.bincount(batch.items), self._item_ids
        used, new_ids = np.flatnonzero(counts), np.zeros(len(counts), np.int32)
        new_ids[used] = [
            item_ids.setdefault((batch.separators[item], batch.surface_forms[item]), len(item_ids))
            for item in used.tolist()
        ]
        self._spool.write(new_ids[batch.items].tobytes())
        self._counts = np.pad(self._counts, (0, len(item_ids) - len(self._counts)))
        np.add.at(self._counts, new_ids[used], counts[used])
        self._lengths.append(batch.lengths)

    def build(self) -> StoredTokens:
        separators, separator_ids = factorize(separator for separator, _ in self._item_ids)
        surface_forms, surface_form_ids = factorize(surface_form for _, surface_form in self._item_ids)
        forms, form_ids = factorize(self._language.lower("\n".join(surface_forms)).split("\n"))
        starts = compute_offsets(np.concatenate(self._lengths))
        return StoredTokens(
            self._spool, starts, surface_form_ids, separator_ids, form_ids, surface_forms, separators, forms
        ).sort_forms(self._counts)


def factorize(texts: Iterable[str]) -> tuple[list[str], Tokens]:
    """Return the distinct `texts`, and each text's index among them."""
    ids: dict[str, int] = {}
    indices = np.array([ids.setdefault(text, len(ids)) for text in texts], np.int32)
    return list(ids), indices
