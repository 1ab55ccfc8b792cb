"""Reading input files as bytes, text or lines, whatever their compression, and writing outputs atomically."""

import codecs
import errno
import io
import os
import re
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from itertools import chain
from pathlib import Path
from typing import IO, Any

import webencodings
from xopen import xopen

from pictolex.core.errors import InputError
from pictolex.core.folding import to_nfc

PathLike = str | os.PathLike[str]
InputFile = PathLike | zipfile.Path

CHUNK_BYTES = 1 << 24
MAX_LINE_LENGTH = 1 << 26
MAX_TABLE_SIZE = 1 << 30
PREFIX_BYTES = 1 << 13
SYSTEM_FILE_NAMES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
RUN_DATABASE = "run.sqlite"
RUN_PART = re.compile(r"(?i)run\.sqlite|(evidence|model)-[0-9a-f]{32}$")  # with SQLite's journals
DISK_FULL_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG

_pending_writes: ContextVar[dict[Path, Path] | None] = ContextVar("waiting", default=None)


class FullDiskError(OSError):
    def __str__(self) -> str:
        return str(self.strerror)


def require_path(path: PathLike) -> Path:
    if not Path(path).exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    return Path(path)


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in SYSTEM_FILE_NAMES


def list_visible_entries(directory: PathLike) -> list[os.DirEntry[str]]:
    """Return a directory's entries in name order, without hidden ones and those that operating systems leave behind."""
    with os.scandir(directory) as entries:
        visible_files = [entry for entry in entries if is_visible(entry.name)]
    return sorted(visible_files, key=lambda entry: to_nfc(entry.name))


@contextmanager
def _report_read_errors(path: InputFile) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # each decompressor raises its own kinds
        raise InputError(f"{path} cannot be read ({error}). Check that it is whole and readable.") from error


class _DecompressedFile(io.RawIOBase):
    def __init__(self, file: Any, path: InputFile) -> None:
        self._file, self._path = file, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _report_read_errors(self._path):
            return self._file.readinto(buffer)


@contextmanager
def open_bytes(path: InputFile) -> Iterator[IO[bytes]]:
    """Open a plain, gzip, bzip2, xz or zstd file, a member of a zip archive, or the only file in one."""
    if not isinstance(path, zipfile.Path) and require_path(path).is_dir():
        raise InputError(f"{path} is a folder. Give a file here.")
    with ExitStack() as stack:
        with _report_read_errors(path):
            file: Any = stack.enter_context((path if isinstance(path, zipfile.Path) else Path(path)).open("rb"))
            if file.peek(4).startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(file))
                file = stack.enter_context(archive.open(_get_only_member(archive, path)))
            elif not isinstance(path, zipfile.Path):
                file = stack.enter_context(xopen(file, "rb", threads=0))
        yield io.BufferedReader(_DecompressedFile(file, path))


def read_prefix(path: InputFile) -> bytes:
    """Return the first bytes, by which a format is recognised. ASCII in them is the same in UTF-8 and UTF-16."""
    with open_bytes(path) as file:
        return file.read(PREFIX_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")


def list_files(path: PathLike) -> dict[str, InputFile]:
    """Return the visible files in a directory or zip archive by relative name, or else `path` by its own name."""
    if Path(path).is_dir():
        return dict(list_documents(path))
    if not Path(path).is_file() or not zipfile.is_zipfile(path):
        return {Path(path).name: Path(path)}
    with _report_read_errors(path):
        archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.endswith("/") and all(map(is_visible, name.split("/")))]
    return {name: zipfile.Path(archive, name) for name in names}


def _get_only_member(archive: zipfile.ZipFile, path: InputFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if len(names) != 1:
        raise InputError(f"{path}: the archive holds {len(names)} files. Unpack it and name the one to read.")
    return names[0]


def _find_encoding(name: str) -> webencodings.Encoding:
    try:
        return webencodings.lookup(name) or webencodings.Encoding(name, codecs.lookup(name))
    except LookupError:
        raise InputError(f"`encoding` {name!r} is not known. Examples: windows-1252, shift_jis, koi8-r.") from None


def read_text_chunks(path: InputFile, encoding: str = "utf-8") -> Iterator[str]:
    """Yield a file's text in chunks. A byte-order mark overrides `encoding`."""
    with open_bytes(path) as file:
        for chunk in decode_chunks(file, path, encoding):
            if "\0" in chunk:
                raise InputError(f"{path} is not text. If it is UTF-16, add `encoding=utf-16le`.")
            yield chunk


def decode_chunks(file: IO[bytes], path: InputFile, encoding: str, prefix: bytes = b"") -> Iterator[str]:
    """Yield the text of `file`. `prefix` is what has already been read from it."""
    try:
        chunks = chain([prefix], iter(lambda: file.read(1 << 20), b""))
        yield from webencodings.iter_decode(chunks, _find_encoding(encoding), errors="strict")[0]
    except UnicodeDecodeError as error:
        context = error.object[max(0, error.start - 12) : error.end + 12]
        raise InputError(
            f"{path} is not {error.encoding} text (near {context!r}). Save it as UTF-8, "
            "or name its encoding, as in `encoding=windows-1252`."
        ) from error


def read_text(path: InputFile, encoding: str = "utf-8", max_size: int = MAX_TABLE_SIZE) -> str:
    chunks, size = [], 0
    for chunk in read_text_chunks(path, encoding):
        size += len(chunk)
        if size > max_size:
            raise InputError(f"{path} holds over {max_size:,} characters, the limit for its format. Split it.")
        chunks.append(chunk)
    return "".join(chunks)


def split_lines(text: str, return_ends_line: bool = True) -> list[str]:
    """Split `text` at CR and LF only. CR CR LF, which a doubled conversion leaves, ends one line."""
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n" if return_ends_line else " ")
    return text.split("\n")


def read_lines(path: PathLike, encoding: str, cut_long: bool = False) -> Iterator[str]:
    """With `cut_long`, a line of over a million characters is cut at a space.

    LF and CR LF end a line. CR alone does so only in a file whose lines mostly end in it; elsewhere it is a space.
    """
    pending = trailing_returns = ""
    return_ends_line = None
    for chunk in read_text_chunks(path, encoding):
        text = trailing_returns + chunk
        trailing_returns = text[len(text.rstrip("\r")) :][-2:]  # the LF may be in the next chunk
        if return_ends_line is None and ("\n" in text or "\r" in text.removesuffix(trailing_returns)):
            return_ends_line = text.count("\r") - text.count("\r\n") - text.count("\r\r\n") > text.count("\n")
        lines = split_lines(text.removesuffix(trailing_returns), bool(return_ends_line))
        lines[0] = pending + lines[0]
        pending = lines.pop()
        if cut_long and len(pending) > 1 << 20 and " " in pending:
            first, _, pending = pending.rpartition(" ")
            lines.append(first)
        if len(pending) > MAX_LINE_LENGTH:
            raise InputError(f"{path}: a line is over the limit of {MAX_LINE_LENGTH:,} characters.")
        yield from lines
    if pending or trailing_returns:
        yield from [pending, *[""] * (len(trailing_returns) - 1)]


def list_documents(directory: PathLike) -> dict[str, Path]:
    """Return the files in and below `directory`, by relative name."""
    files: dict[str, Path] = {}
    for entry in list_visible_entries(directory):
        if entry.is_dir(follow_symlinks=False):
            files |= {f"{entry.name}/{name}": path for name, path in list_documents(entry.path).items()}
        elif entry.is_file():
            files[entry.name] = Path(entry.path)
    return files


def check_output(path: PathLike, *inputs: object) -> None:
    """Fail before the work rather than after it, and never write over an input or a part of any saved run."""
    output = Path(path)
    directory = next(parent for parent in output.absolute().parents if parent.exists())
    if output.is_dir() or not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(f"{path} cannot be written. Name a file in a folder that you may write to.")
    resolved = output.resolve()
    for run in (parent for parent in resolved.parents if (parent / RUN_DATABASE).is_file()):
        if RUN_PART.match(resolved.relative_to(run).parts[0]):
            raise InputError(f"{path} is part of the run in {run}. Choose another name for the output.")
    if not output.is_file():
        return
    for input_path in (Path(input_path) for input_path in inputs if isinstance(input_path, str | os.PathLike)):
        if input_path.exists() and input_path.samefile(output):
            raise InputError(f"{path} is also an input. Choose another name for the output.")
        # Features may be written beside their images.
        if input_path.resolve() in resolved.parents and output.suffix != ".npz":
            raise InputError(f"{path} is in {input_path}, which is an input. Write the output to another folder.")


def check_outputs(paths: Iterable[PathLike | None], inputs: Sequence[object]) -> None:
    output_paths = [path for path in paths if path is not None]
    if len({Path(path).resolve() for path in output_paths}) < len(output_paths):
        raise InputError("Two outputs have the same name. Give each its own.")
    for path in output_paths:
        check_output(path, *inputs)


def is_stream(path: PathLike) -> bool:
    """Return whether `path` is a pipe or a device, such as /dev/stdout."""
    return Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir()


@contextmanager
def report_full_disk(location: PathLike, advice: str = "Free some space, and run this again.") -> Iterator[None]:
    """The system's error does not say which disk is full."""
    try:
        yield
    except OSError as error:
        # Polars gives the system's words, but not its number.
        number = next((n for n in DISK_FULL_ERRORS if error.errno == n or os.strerror(n) in str(error)), None)
        if number is None or isinstance(error, FullDiskError):
            raise
        raise FullDiskError(number, f"{location} could not be written ({os.strerror(number)}). {advice}") from error


@contextmanager
def write_together() -> Iterator[None]:
    """The enclosed atomic writes replace their files only once all of them are whole."""
    pending_writes: dict[Path, Path] = {}
    token = _pending_writes.set(pending_writes)
    try:
        yield
        for partial, final in pending_writes.items():
            partial.replace(final)
    finally:
        _pending_writes.reset(token)
        for partial in pending_writes:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all."""
    if is_stream(path):
        with report_full_disk(path), Path(path).open("wb") as file:
            yield file
        return
    final = Path(path).resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with report_full_disk(path), partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            partial.chmod(final.stat().st_mode)
        if (pending_writes := _pending_writes.get()) is None:
            partial.replace(final)
        else:
            pending_writes[partial] = final
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def compress_by_suffix(file: IO[bytes], path: PathLike) -> AbstractContextManager[IO[bytes]]:
    """Compress what is written to `file` if the name ends in .gz, .bz2 or .xz."""
    kind = Path(path).suffix.lower()[1:]
    return (
        xopen(file, "wb", compresslevel=1, threads=0, format=kind) if kind in ("gz", "bz2", "xz") else nullcontext(file)
    )
