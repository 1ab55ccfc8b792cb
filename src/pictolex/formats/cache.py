"""Results that are costly to compute, stored on disk: the user's cache, and the model of a saved run."""

import hashlib
import json
import os
import shutil
import struct
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from xxhash import xxh3_128

from pictolex.core.errors import InputError

# Raise it when a record's fields or their meaning change. Records of another version are computed again.
FORMAT_VERSION = 1
MANIFEST, VALUES = "manifest.json", "values.json"
SPARSE_PARTS = ("data", "indices", "indptr")
DEFAULT_SIZE_LIMIT_GB = 8  # the vectors of about 30 languages, or the features of two million images
MIN_CACHED_FILE_BYTES = 10 * 2**20  # a smaller file is parsed in a few hundredths of a second
# A file can change twice within one tick of the file system's clock, and a tick of FAT lasts two seconds.
MIN_STAMP_AGE_NANOSECONDS = 3 * 10**9

Record = Mapping[str, Any]  # of NumPy arrays, SciPy CSR arrays, and values that JSON can represent


@dataclass(frozen=True)
class DiskCache:
    """Named records, each with a format version and checksums. Without a `directory`, nothing is stored.

    A record is returned only for the `scope` and the key under which it was saved, and only if it is undamaged. A
    record that fails a check, or that cannot be written, is computed again. Arrays are memory-mapped copy-on-write.
    """

    directory: Path | None = None
    scope: str = ""
    is_read_only: bool = False
    max_bytes: int | None = None  # beyond it, the least recently used records are deleted

    @property
    def is_writable(self) -> bool:
        return self.directory is not None and not self.is_read_only

    @property
    def is_empty(self) -> bool:
        return self.directory is None or not any(self.directory.glob("*"))

    def select_target(self, index: int) -> DiskCache:
        """Return the part of a model that belongs to one target. That of the first is the model's own directory."""
        return replace(self, directory=self.directory / f"target {index + 1}") if self.directory and index else self

    def get_or_compute(self, name: str, compute: Callable[[], Record], key: Any = None) -> Record:
        """`key` holds everything that the result depends on, as values that JSON can represent."""
        if (record := self.load(name, key)) is None:
            self.save(name, record := compute(), key)
        return record

    def load(self, name: str, key: Any = None) -> Record | None:
        if self.directory is None:
            return None
        try:
            record = _read_record(self.directory / name, self._hash_key(name, key))
        except OSError, ValueError, LookupError, TypeError, AttributeError:
            return None
        if self.max_bytes is not None:
            with suppress(OSError):
                os.utime(self.directory / name)
        return record

    def save(self, name: str, record: Record, key: Any = None) -> None:
        if self.directory is None or self.is_read_only:
            return
        temporary = self.directory / f".{uuid.uuid4().hex}"
        try:
            with suppress(OSError):
                temporary.mkdir(parents=True)
                _write_record(temporary, record, self._hash_key(name, key))
                shutil.rmtree(self.directory / name, ignore_errors=True)
                temporary.rename(self.directory / name)
                if self.max_bytes is not None:
                    _evict_records(self.directory, self.max_bytes)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)

    def _hash_key(self, name: str, key: Any) -> str:
        return _hash_json([FORMAT_VERSION, self.scope, name, key])


def get_cache_directory() -> Path:
    return Path(os.environ.get("PICTOLEX_CACHE") or user_cache_path("pictolex")).expanduser()


def get_size_limit() -> int:
    """Return the limit in bytes. It applies to the records, and separately to the features of images and words."""
    setting = os.environ.get("PICTOLEX_CACHE_GB") or DEFAULT_SIZE_LIMIT_GB
    with suppress(ValueError, OverflowError):
        if (limit := int(float(setting) * 2**30)) >= 0:
            return limit
    raise InputError(f"PICTOLEX_CACHE_GB must be a number of gigabytes, such as 20, not {setting!r}.")


def open_user_cache() -> DiskCache:
    return DiskCache(get_cache_directory() / "records", max_bytes=get_size_limit())


def compute_cached(key: Any, compute: Callable[[], Record]) -> Record:
    """Return the result of `compute` from the user's cache. `key` holds everything that it depends on."""
    return open_user_cache().get_or_compute(_hash_json(key), compute)


def parse_cached(path: Path, settings: Any, parse: Callable[[], Record]) -> Record:
    """Return the result of `parse`, which depends only on the file's content and on `settings`."""
    if not path.is_file() or path.stat().st_size < MIN_CACHED_FILE_BYTES:
        return parse()
    return compute_cached([_get_content_hash(path), settings], parse)


def get_change_stamp(path: Path) -> bytes | None:
    """Return metadata that differs after any change to the file, or None if only its content can show a change.

    A program can restore `st_mtime`, but not `st_ctime`. On Windows, however, `st_ctime` is the time of creation.
    """
    status = path.stat()
    age = abs(time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns))
    if sys.platform == "win32" or age < MIN_STAMP_AGE_NANOSECONDS:
        return None
    fields = status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    return struct.pack("<4Q", *(field % (1 << 64) for field in fields))


def _get_content_hash(path: Path) -> str:
    if (stamp := get_change_stamp(path)) is None:
        return _hash_file(path)
    name = _hash_json(str(path.resolve()))
    return open_user_cache().get_or_compute(name, lambda: {"hash": _hash_file(path)}, stamp.hex())["hash"]


def _hash_json(value: Any) -> str:
    return xxh3_128(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()


def _hash_record(directory: Path) -> dict[str, str]:
    paths = [directory / VALUES, *directory.glob("[0-9]*.npy")]
    return {path.name: _hash_file(path) for path in paths}


def _write_record(directory: Path, record: Record, key_hash: str) -> None:
    values, arrays = {}, {}
    for index, (field, value) in enumerate(record.items()):
        if isinstance(value, np.ndarray):
            np.save(directory / f"{index}.npy", value, allow_pickle=False)
            arrays[field] = index, None
        elif hasattr(value, "indptr"):
            for part in SPARSE_PARTS:
                np.save(directory / f"{index}-{part}.npy", getattr(value.tocsr(), part), allow_pickle=False)
            arrays[field] = index, value.shape
        else:
            values[field] = value
    (directory / VALUES).write_text(json.dumps({"values": values, "arrays": arrays}, default=np.generic.item), "ascii")
    manifest = {"version": FORMAT_VERSION, "key": key_hash, "checksums": _hash_record(directory)}
    (directory / MANIFEST).write_text(json.dumps(manifest), "ascii")


def _read_record(directory: Path, key_hash: str) -> Record:
    manifest = json.loads((directory / MANIFEST).read_bytes())
    if manifest["key"] != key_hash or manifest["checksums"] != _hash_record(directory):
        raise ValueError(f"{directory} is damaged, or was computed from other inputs")
    content = json.loads((directory / VALUES).read_bytes())
    record = dict(content["values"])
    for field, (index, shape) in content["arrays"].items():
        record[field] = _read_array(directory, index) if shape is None else _read_sparse(directory, index, shape)
    return record


def _read_array(directory: Path, index: int, suffix: str = "") -> np.ndarray:
    return np.asarray(np.load(directory / f"{int(index)}{suffix}.npy", mmap_mode="c", allow_pickle=False))


def _read_sparse(directory: Path, index: int, shape: list[int]) -> Any:
    from scipy import sparse

    table = sparse.csr_array(tuple(_read_array(directory, index, f"-{part}") for part in SPARSE_PARTS), tuple(shape))
    table.check_format()  # compiled code does not check its indices
    return table


def _evict_records(directory: Path, max_bytes: int) -> None:
    """Delete the least recently used records beyond `max_bytes`. The most recent one always stays."""
    total_bytes = 0
    for rank, record in enumerate(sorted(directory.iterdir(), key=lambda path: -path.stat().st_mtime)):
        total_bytes += sum(path.stat().st_size for path in record.glob("*"))
        if rank and total_bytes > max_bytes:
            shutil.rmtree(record, ignore_errors=True)
