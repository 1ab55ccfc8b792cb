"""Features kept in SQLite by content and encoder, so that no picture or word is encoded twice."""

import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from pictolex.core.arrays import Floats, spans
from pictolex.core.progress import log
from pictolex.formats.cache import get_cache_directory, get_size_limit

VERSION = 2
MOST_KEYS = 500  # in one look-up
SAVE_EVERY = 1  # seconds: the work that a kill can cost
LOCK_WAIT = 60  # seconds, for another run to finish writing
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS entries (shelf TEXT, key BLOB, value BLOB, checksum INTEGER, PRIMARY KEY (shelf, key))"
)
USED_BYTES = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
DELETE_OLDEST = "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid LIMIT ?)"


class FeatureCache:
    """One encoder's features. A cache that cannot be used costs time, never the run."""

    def __init__(self, encoder: str, compress: bool) -> None:
        self._encoder, self._max_bytes = encoder, get_size_limit()
        self._pack: Callable[[bytes], bytes] = zlib.compress if compress else bytes
        self._unpack: Callable[[bytes], bytes] = zlib.decompress if compress else bytes
        self._path = get_cache_directory() / f"features-{VERSION}.sqlite"
        self._database: sqlite3.Connection | None = None
        self._warned = False
        with self._faults_forgiven():
            try:
                self._open()
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if isinstance(error, sqlite3.OperationalError):  # locked, full or read-only, but not damaged
                    raise
                self.close()
                self._path.replace(self._path.with_suffix(".damaged"))
                log.warning("The cache %s was damaged, so it was set aside and a new one was begun.", self._path)
                self._open()

    def _open(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(self._path, timeout=LOCK_WAIT)
        self._database.execute(SCHEMA)

    def found(self, keys: Sequence[bytes], missing: list[int]) -> Iterator[tuple[int, Floats]]:
        """The number and the features of each key that is here. The other keys' numbers are added to `missing`."""
        for part in spans(len(keys), MOST_KEYS):
            values = self.read(self._encoder, keys[part])
            for number, key in enumerate(keys[part], part.start):
                if key in values:
                    yield number, np.frombuffer(self._unpack(values[key]), "<f4")
                else:
                    missing.append(number)

    @contextmanager
    def saving(self) -> Iterator[Callable[[bytes, Floats], None]]:
        """Gives a function that takes a key and its features. They are written every second, and at any exit."""
        unsaved: dict[bytes, bytes] = {}
        saved_at = time.monotonic()

        def save(key: bytes, features: Floats) -> None:
            nonlocal saved_at
            unsaved[key] = self._pack(features.astype("<f4").tobytes())
            if time.monotonic() > saved_at + SAVE_EVERY:
                self.write(self._encoder, unsaved)
                unsaved.clear()
                saved_at = time.monotonic()

        try:
            yield save
        finally:
            self.write(self._encoder, unsaved)
            self._evict_entries()

    def _evict_entries(self) -> None:
        """Delete the oldest entries beyond the size limit. SQLite reuses their pages, so the file stops growing."""
        with self._faults_forgiven():
            while self._database and (used_bytes := self._database.execute(USED_BYTES).fetchone()[0]) > self._max_bytes:
                (entry_count,) = self._database.execute("SELECT count(*) FROM entries").fetchone()
                if not entry_count:
                    return
                with self._database:
                    self._database.execute(
                        DELETE_OLDEST, [1 + entry_count * (used_bytes - self._max_bytes) // used_bytes]
                    )

    def read(self, shelf: str, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """SQLite does not notice changed bytes within a value, so an entry whose checksum fails counts as missing."""
        rows = []
        with self._faults_forgiven():
            if self._database:
                query = (
                    f"SELECT key, value, checksum FROM entries WHERE shelf = ? AND key IN ({','.join('?' * len(keys))})"
                )
                rows = self._database.execute(query, (shelf, *keys)).fetchall()
        return {
            key: value
            for key, value, checksum in rows
            if isinstance(key, bytes) and isinstance(value, bytes) and checksum == _checksum(shelf, key, value)
        }

    def write(self, shelf: str, entries: Mapping[bytes, bytes]) -> None:
        rows = [(shelf, key, value, _checksum(shelf, key, value)) for key, value in entries.items()]
        with self._faults_forgiven():
            if self._database and rows:
                with self._database:
                    self._database.executemany("INSERT OR REPLACE INTO entries VALUES (?,?,?,?)", rows)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _faults_forgiven(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            if self._database:  # a run that is paused while it writes must not hold this one up at every step
                with suppress(sqlite3.Error):
                    self._database.execute("PRAGMA busy_timeout = 100")
            if not self._warned:
                advice = "Check that its disk has room and may be written to; delete it; or set PICTOLEX_CACHE."
                log.warning("The cache %s failed (%s), so some features are not kept. %s", self._path, error, advice)
            self._warned = True


def _checksum(shelf: str, key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(shelf.encode() + key))
