"""Which content each file has. A file that has not changed since an earlier run is not read again."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from pictolex.compute.machines import is_worker
from pictolex.core.arrays import spans
from pictolex.core.progress import log
from pictolex.encoders.cache import MOST_KEYS, FeatureCache
from pictolex.formats.cache import get_change_stamp
from pictolex.formats.images import ArchivedFile, ImageFile, read_image

SHELF, WEIGHTS_SHELF = "files", "weights"


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def file_digests(files: Sequence[ImageFile], cache: FeatureCache) -> Iterator[bytes | None]:
    """Each file's digest, or None with a warning if it cannot be read."""
    working_directory = os.getcwd()  # noqa: PTH109
    for part in spans(len(files), MOST_KEYS):
        # As strings, since Path's own joining would take a third of a repeated run's time.
        keys = [os.fsencode(os.path.join(working_directory, str(file))) for file in files[part]]  # noqa: PTH118
        entries, new_entries = cache.read(SHELF, keys), {}
        for file, key in zip(files[part], keys, strict=True):
            try:
                stamp = _get_stamp(file)
                if stamp and (entry := entries.get(key, b"")).startswith(stamp):
                    digest = entry[len(stamp) :]
                else:
                    digest = digest_of(read_image(file))
                    if stamp:
                        new_entries[key] = stamp + digest
            except OSError as error:
                log.warning("Skipped %s: %s", file, error.strerror or error)
                digest = None
            yield digest
        cache.write(SHELF, new_entries)


def fingerprint(path: Path) -> str:
    """Identifies weights by their content, so that a name and a directory with the same weights share features."""
    key, stamp = os.fsencode(path.absolute()), _get_stamp(path)
    if stamp is None or is_worker.get():
        return _short_digest(path)
    with closing(FeatureCache(WEIGHTS_SHELF, compress=False)) as cache:
        if not (entry := cache.read(WEIGHTS_SHELF, [key]).get(key, b"")).startswith(stamp):
            cache.write(WEIGHTS_SHELF, {key: (entry := stamp + _short_digest(path).encode())})
    return entry[len(stamp) :].decode()


def _short_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _get_stamp(file: ImageFile) -> bytes | None:
    return get_change_stamp(file.archive if isinstance(file, ArchivedFile) else file)
