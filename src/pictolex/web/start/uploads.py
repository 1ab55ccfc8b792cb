"""The files that were uploaded for one run: a directory for each field of the form."""

import re
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from werkzeug.security import safe_join

from pictolex.core.errors import InputError
from pictolex.formats.files import atomic_write, is_visible, list_documents

MAX_FILE_BYTES, MAX_TOTAL_BYTES = 10**9, 2 * 10**10
MAX_FILE_COUNT = 50_000
MAX_NAME_BYTES, MAX_PATH_DEPTH = 255, 8
MAX_TEXT_COUNT = 8  # the source and its translations
TEXT_FIELDS = tuple(f"text-{index}" for index in range(MAX_TEXT_COUNT))
SINGLE_FILE_FIELDS = ("seed", "words", "candidates", "glossary")  # each is the option of `induce` with that name
FILE_FIELDS = (*TEXT_FIELDS, "images", *SINGLE_FILE_FIELDS)
INVALID_NAME_CHARACTER = re.compile(r"[\\\x00-\x1f\x7f]")


def check_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES / 1e9:g} GB for one file.")


class Uploads:
    """The sizes are indexed in memory, so that checking the limits does not scan the directory for each upload."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._lock = threading.Lock()
        self._sizes: dict[str, dict[str, int]] = {field: {} for field in FILE_FIELDS}
        for field in FILE_FIELDS:
            if (directory / field).is_dir():
                files = list_documents(directory / field)
                self._sizes[field] = {name: path.stat().st_size for name, path in files.items()}

    def get_sizes(self, field: str) -> dict[str, int]:
        """Return the size in bytes of each file of `field`, by relative name."""
        return dict(self._sizes[field])

    def get_path(self, field: str, name: str) -> Path:
        """Raise InputError unless `name` is a relative path that stays inside the directory of `field`."""
        parts = name.split("/")
        is_valid = len(parts) <= MAX_PATH_DEPTH and not INVALID_NAME_CHARACTER.search(name)
        is_valid &= all(0 < len(part.encode()) <= MAX_NAME_BYTES and is_visible(part) for part in parts)
        if not is_valid or not (path := safe_join(str(self.directory / field), name)):
            raise InputError(f"“{name}” cannot be used as a file name. Rename the file, or move it to another folder.")
        return Path(path)

    def add_file(self, field: str, name: str, content: IO[bytes], size: int) -> None:
        """`content` has `size` bytes. It replaces a file of the same name, and any file of a single-file field."""
        path = self.get_path(field, name)
        self._check_limits(field, name, size)
        try:
            with atomic_write(path) as file:
                shutil.copyfileobj(content, file)
        except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            raise InputError(f"“{name}” is the name of both a file and a folder. Rename one of them.") from error
        with self._lock:
            self._sizes[field][name] = size
            replaced_names = self._sizes[field].keys() - {name} if field in SINGLE_FILE_FIELDS else ()
        for replaced_name in replaced_names:
            self.remove_file(field, replaced_name)

    def remove_file(self, field: str, name: str) -> None:
        path = self.get_path(field, name)
        with self._lock:
            if self._sizes[field].pop(name, None) is not None:
                path.unlink(missing_ok=True)
                with suppress(OSError):  # an empty directory would count as a word that has no images
                    path.parent.rmdir()

    def remove_files(self, field: str) -> None:
        with self._lock:
            self._sizes[field] = {}
            shutil.rmtree(self.directory / field, ignore_errors=True)

    def _check_limits(self, field: str, name: str, size: int) -> None:
        with self._lock:
            file_count = sum(map(len, self._sizes.values())) + (name not in self._sizes[field])
            total_bytes = sum(sum(sizes.values()) for sizes in self._sizes.values()) - self._sizes[field].get(name, 0)
        if file_count > MAX_FILE_COUNT or total_bytes + size > MAX_TOTAL_BYTES:
            raise InputError(
                f"{name} was not added, since a run takes at most {MAX_FILE_COUNT:,} files "
                f"and {MAX_TOTAL_BYTES / 1e9:g} GB."
            )
