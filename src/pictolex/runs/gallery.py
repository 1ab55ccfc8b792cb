"""Reduced copies of each word's first few images, with their credits. They keep no metadata, such as a location."""

import io
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pictolex.compute.threads import in_threads
from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word
from pictolex.core.progress import track
from pictolex.encoders.decode import UnreadablePictureError, decode
from pictolex.formats.downloads import Credit, read_credits
from pictolex.formats.images import ImageFile, ImageFiles, read_image
from pictolex.runs.run import Run

GALLERY_FILE, PHOTO_DIRECTORY = "gallery.sqlite", "photos"
IMAGES_PER_WORD = 6
THUMBNAIL_PIXELS = 240
PRINT_PIXELS = 1024  # on the longer side: the width of a printed column, 87 mm, at 300 dots per inch
JPEG_QUALITY = 85
SOURCE, TARGET = 0, 1
# Only a word's first image has a `print_copy`, and only if the original is larger than a thumbnail.
SCHEMA = """
CREATE TABLE pictures (id INTEGER PRIMARY KEY, origin TEXT, author TEXT, licence TEXT, content BLOB, print_copy BLOB);
CREATE TABLE uses (side INTEGER, key TEXT, word TEXT, id INTEGER);
CREATE INDEX uses_by_key ON uses (side, key);
"""


class GalleryImage(NamedTuple):
    """An image that a reviewer added is in the run's own database, and `id` is the negative of its id there."""

    id: int
    credit: Credit


def create_thumbnail(file: ImageFile) -> bytes | None:
    return next(iter(_create_jpegs(file, [THUMBNAIL_PIXELS])), None)


def _create_jpegs(file: ImageFile, sizes: Sequence[int]) -> list[bytes]:
    """Return a copy for each of the descending `sizes`, without duplicates, or none if `file` is unreadable."""
    try:
        return _reduce_image(read_image(file), sizes)
    except UnreadablePictureError, OSError:
        return []


def store_picture(run: Run, content: bytes, credit: str) -> int:
    """Store reduced copies of an image file that a reviewer adds, and return their id in `Decision.pictures`."""
    try:
        jpegs = _reduce_image(content, [PRINT_PIXELS, THUMBNAIL_PIXELS])
    except UnreadablePictureError as error:
        raise InputError(f"That file cannot be used: {error}. Choose a JPEG, PNG, WebP or HEIC picture.") from error
    return run.query_value("INSERT INTO pictures VALUES (NULL, ?, ?, ?) RETURNING id", credit, jpegs[-1], jpegs[0])


def _reduce_image(original: bytes, sizes: Sequence[int]) -> list[bytes]:
    image = decode(original, sizes[0])
    image.info.clear()
    jpegs = {}
    for size in sizes:
        image.thumbnail((size, size))
        if image.size not in jpegs:
            image.save(content := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
            jpegs[image.size] = content.getvalue()
    return list(jpegs.values())


def write_gallery(directory: Path, sides: Sequence[ImageFiles], photo_ids: Mapping[ImageFile, int]) -> None:
    """`photo_ids` numbers, from 0, the images that PHOTO_DIRECTORY holds whole. Those are reduced on demand."""
    uses = [
        (side, word, file)
        for side, files_by_word in enumerate(sides)
        for word, files in files_by_word.items()
        for file in files[:IMAGES_PER_WORD]
    ]
    first_files = {files[0] for files_by_word in sides for files in files_by_word.values() if files}
    files = list(dict.fromkeys(file for _, _, file in uses))
    ids = {file: photo_ids.get(file, len(photo_ids) + index) for index, file in enumerate(files)}
    get_credits = cache(read_credits)

    def reduce_image(file: ImageFile) -> list[bytes]:
        sizes = [PRINT_PIXELS] * (file in first_files) + [THUMBNAIL_PIXELS]
        return [] if file in photo_ids else _create_jpegs(file, sizes)

    with closing(sqlite3.connect(directory / GALLERY_FILE)) as database, database:
        database.executescript(SCHEMA)
        reduced = track(in_threads(reduce_image, files), "Keeping pictures", len(files))
        for jpegs, file in zip(reduced, files, strict=True):
            if jpegs or file in photo_ids:
                credit = get_credits(file.parent).get(file.name) if isinstance(file, Path) else None
                content, print_copy, *_ = *reversed(jpegs), None, None
                row = ids[file], *(credit or Credit("", "", "")), content, print_copy
                database.execute("INSERT INTO pictures VALUES (?, ?, ?, ?, ?, ?)", row)
        rows = ((side, fold_word(word), word, ids[file]) for side, word, file in uses)
        database.executemany("INSERT INTO uses VALUES (?, ?, ?, ?)", rows)


class Gallery:
    def __init__(self, run: Run, database: sqlite3.Connection) -> None:
        self._run, self._execute = run, database.execute
        self._is_empty = self._execute("SELECT 1 FROM uses").fetchone() is None

    def list_images(self, side: int, word: str) -> list[GalleryImage]:
        """Return the images of `word` as it is spelled, or else of the first word that differs only in letter case."""
        if self._is_empty:
            return []
        rows = self._execute(
            "SELECT word, id, origin, author, licence FROM uses JOIN pictures USING (id) "
            "WHERE side = ? AND key = ? ORDER BY word != ?, uses.rowid",
            (side, fold_word(word), word),
        ).fetchall()
        return [GalleryImage(key, Credit(*credit)) for spelling, key, *credit in rows if spelling == rows[0][0]]

    def list_entry_images(self, entry_id: int) -> list[GalleryImage]:
        """Return the images that reviewers added to an entry, then its own, then those of its merged entries."""
        added = [
            GalleryImage(-key, Credit("", self._run.query_value("SELECT credit FROM pictures WHERE id = ?", key), ""))
            for key in self._run.get_decision(entry_id).pictures
        ]
        entry_ids = [] if self._is_empty else [entry_id, *self._run.list_descendants(entry_id)]
        return added + [
            image for key in entry_ids for image in self.list_images(SOURCE, self._run.get_base_spelling(key))
        ]

    def read_jpeg(self, image_id: int, for_print: bool = False) -> bytes | None:
        column = "coalesce(print_copy, content)" if for_print else "content"
        execute = self._execute if image_id >= 0 else self._run.execute
        if not (row := execute(f"SELECT {column} FROM pictures WHERE id = ?", [abs(image_id)]).fetchone()):
            return None
        photo = self._run.evidence_directory / PHOTO_DIRECTORY / str(image_id)
        return row[0] or next(iter(_create_jpegs(photo, [PRINT_PIXELS if for_print else THUMBNAIL_PIXELS])), None)


@contextmanager
def open_gallery(run: Run) -> Iterator[Gallery]:
    address = (run.evidence_directory / GALLERY_FILE).absolute().as_uri()
    with closing(sqlite3.connect(f"{address}?immutable=1&mode=ro", uri=True)) as database:
        yield Gallery(run, database)
