"""A run's directory: one database, and the evidence directory that it names.

Every change is one transaction, and new evidence is complete before the database names it. So whenever a process is
killed, either the old state or the new one is intact.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from pictolex.core.errors import InputError
from pictolex.core.progress import log
from pictolex.runs.run import Run
from pictolex.runs.schema import CREATE_STATEMENTS, VERSION

RunPath = str | os.PathLike[str]

DATABASE_FILE, LOCK_FILE = "run.sqlite", ".lock"
BUSY_TIMEOUT_SECONDS = 120


def is_run(path: RunPath) -> bool:
    return Path(path, DATABASE_FILE).is_file()


@contextmanager
def open_run(path: RunPath, create: bool = False) -> Iterator[Run]:
    """A run of an older format is migrated: in place, or in a temporary copy if it is read-only."""
    directory, file = Path(path), Path(path, DATABASE_FILE)
    if create:
        directory.mkdir(parents=True, exist_ok=True)
    elif not is_run(directory):
        raise InputError(f"{path} is not a saved run. Make one with induce's `save`.")
    is_writable = all(os.access(part, os.W_OK) for part in (directory, file) if part.exists())
    try:
        with _connect(directory, directory, is_writable) as run:
            version = _get_version(run)
            if version > VERSION:
                raise InputError(f"{path} has format version {version}. Upgrade pictolex to read it.")
            if 0 < version < VERSION and not is_writable:
                copy = _migrate_copy(directory.absolute(), file.stat().st_mtime_ns)
                with _connect(directory, Path(copy.name), is_writable) as migrated:
                    yield migrated
                return
            if version < VERSION and (version or create):
                _upgrade(run)
            if not create and not (version and run.get_metadata("evidence")):
                raise InputError(f"{path} was never saved completely. Run induce with `save={path}` again.")
            yield run
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{file} cannot be used ({error}). Check that it is whole and writable, and the disk not full."
        ) from error


@contextmanager
def lock_run(directory: Path) -> Iterator[None]:
    """Only one process at a time may replace a run's predictions or evidence. Decisions need no lock."""
    from filelock import FileLock, Timeout

    lock = FileLock(directory / LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Waiting for another command that is working on %s.", directory)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _connect(directory: Path, data_directory: Path, is_writable: bool) -> Iterator[Run]:
    file = data_directory / DATABASE_FILE
    with closing(sqlite3.connect(file, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)) as database:
        database.execute("PRAGMA cache_spill = OFF")  # so that a long write blocks readers only while it commits
        database.execute("PRAGMA secure_delete = ON")  # so that deleted text is overwritten with zeros
        yield Run(directory, database, is_writable, data_directory)


def _get_version(run: Run) -> int:
    return run.query_value("PRAGMA user_version")


def _upgrade(run: Run) -> None:
    """Create the tables, or migrate them. The version is read again, since another process may have done either."""
    obsolete_directory = None
    with run.transaction():
        if (version := _get_version(run)) == 0:
            for statement in CREATE_STATEMENTS:
                run.execute(statement)
        elif version < VERSION:
            from pictolex.runs.migration import migrate_run

            obsolete_directory = migrate_run(run, version)
    if obsolete_directory and run.data_directory == run.directory:
        shutil.rmtree(obsolete_directory, ignore_errors=True)
    if 0 < version < VERSION:
        run.execute("VACUUM")  # earlier formats left deleted text in free pages


@lru_cache(maxsize=1)  # the review page opens the run for each request
def _migrate_copy(directory: Path, modification_time: int) -> TemporaryDirectory[str]:
    copy = TemporaryDirectory()
    with _connect(directory, directory, False) as stored, _connect(directory, Path(copy.name), True) as run:
        stored.database.backup(run.database)
        _upgrade(run)
    return copy
