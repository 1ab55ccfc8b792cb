"""Image files by word: directories of `word/image` or `word.jpg` files, MMID packages, and tables of captions."""

import os
import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word, to_nfc
from pictolex.core.progress import format_list, log
from pictolex.formats.columns import find_header
from pictolex.formats.files import PathLike, is_visible, list_visible_entries, read_text, require_path
from pictolex.formats.tables import read_table

# Phones add the last three beside a photo.
SIDECAR_SUFFIXES = (".txt", ".json", ".tsv", ".csv", ".md", ".xmp", ".aae", ".mov", ".mp4")
ARCHIVES = (".tar.gz", ".tgz", ".tar")
MAX_FILE_BYTES = 1 << 29
MAX_ARCHIVE_BYTES = 1 << 30  # one word's, unpacked


class ArchivedFile(NamedTuple):
    archive: Path
    modified_time: int  # so that a changed archive is read again
    name: str

    def read_bytes(self) -> bytes:
        return _read_archive(self.archive, self.modified_time)[self.name]

    def __str__(self) -> str:
        return f"{self.archive}/{self.name}"


ImageFile = Path | ArchivedFile
ImageFiles = dict[str, list[ImageFile]]


def list_images(directory: PathLike) -> ImageFiles:
    """Return each word's files, in name order.

    A folder's word is its name, unless `word.txt` or MMID's index gives one. A loose picture's word is its own name.
    """
    if not require_path(directory).is_dir():
        raise InputError(f"{directory} is a file. Give a folder of pictures; unpack an archive first.")
    directory_words = list(_list_word_directories(Path(directory)))
    files: ImageFiles = {}
    for word, word_files in [
        *directory_words,
        *_list_loose_images(Path(directory), sum(bool(word_files) for _, word_files in directory_words)),
    ]:
        if any("\ud800" <= letter <= "\udfff" for letter in word):
            raise InputError(f"{directory}: the name {word!a} is not UTF-8. Rename it.")
        files.setdefault(word, []).extend(word_files)
    if not any(files.values()):
        raise InputError(f"{directory}: no pictures found. {_format_naming_advice(directory)}")
    return files


def _format_naming_advice(directory: PathLike) -> str:
    return (
        f"Name each picture for its word, as in {Path(directory, 'dog.jpg')} and {Path(directory, 'dog 2.jpg')}, "
        f"or give each word a folder, as in {Path(directory, 'dog', '1.jpg')}."
    )


def _list_loose_images(directory: Path, directory_count: int) -> list[tuple[str, list[ImageFile]]]:
    """Return the images in `directory` itself. A few among many folders are strays, such as a cover."""
    names = [entry.name for entry in list_visible_entries(directory) if entry.is_file() and is_image_name(entry.name)]
    if len(names) <= directory_count:
        if names:
            log.info("%s: skipped pictures that are in no word's folder: %s", directory, format_list(names))
        return []
    words = parse_file_words(names)
    unnamed = [name for name, word in zip(names, words, strict=True) if word is None]
    if len(unnamed) == len(names) and not directory_count:
        advice = _format_naming_advice(directory)
        raise InputError(f"{directory}: no picture is named for a word ({format_list(unnamed, 2)}). {advice}")
    if unnamed:
        log.warning("%s: skipped pictures that are not named for a word: %s", directory, format_list(unnamed))
    return [(word, [directory / name]) for name, word in zip(names, words, strict=True) if word]


def _list_word_directories(directory: Path, top: bool = True) -> Iterator[tuple[str, list[ImageFile]]]:
    index = _read_mmid_index(directory)
    for entry in list_visible_entries(directory):
        path = Path(entry.path)
        if entry.is_dir():
            entries = list_visible_entries(path)
            names = {file.name for file in entries}
            is_package = "index.tsv" in names or (entry.name.startswith("scale-") and not _is_word_directory(entries))
            if top and is_package:  # MMID's English is 27 packages
                yield from _list_word_directories(path, top=False)
            else:
                label = read_text(path / "word.txt") if "word.txt" in names else index.get(entry.name, "")
                yield parse_word_label(label) or entry.name, [Path(file.path) for file in entries if is_image(file)]
        elif (
            entry.name.endswith(ARCHIVES)
            and (number := entry.name.split(".")[0]).isdigit()
            and not (directory / number).is_dir()
        ):
            modified_time = entry.stat().st_mtime_ns
            try:
                members = _read_archive(path, modified_time)
            except OSError as error:
                raise InputError(f"{path}: {error}. Download it again, or remove it.") from error
            label = next(
                (text.decode(errors="replace") for name, text in members.items() if name.endswith("word.txt")), ""
            )
            images = [name for name in sorted(members) if not name.lower().endswith(SIDECAR_SUFFIXES)]
            yield (
                parse_word_label(label) or index.get(number, number),
                [ArchivedFile(path, modified_time, name) for name in images],
            )


def _is_word_directory(entries: list[os.DirEntry[str]]) -> bool:
    """Return whether a directory holds a word's files, as that of `scale-model` would."""
    return any(file.name == "word.txt" or (is_image(file) and not file.name.endswith(ARCHIVES)) for file in entries)


def parse_word_label(text: str) -> str:
    """Return the word in a `word.txt`. Spaces within it are kept as they are."""
    return " ".join(filter(None, (line.strip().strip("\ufeff") for line in text.replace("\t", " ").splitlines())))


def is_image(entry: os.DirEntry[str]) -> bool:
    return entry.is_file() and not entry.name.lower().endswith(SIDECAR_SUFFIXES)


def _read_mmid_index(directory: Path) -> dict[str, str]:
    """Return each numbered directory's word."""
    lines = read_text(directory / "index.tsv").split("\n") if (directory / "index.tsv").is_file() else []
    return {number.strip(): word for word, _, number in (line.rpartition("\t") for line in lines) if word}


@lru_cache(maxsize=4)
def _read_archive(archive: Path, modified_time: int) -> dict[str, bytes]:
    """Read an archive's files into memory. Nothing is written to disk, so member names can do no harm."""
    files, size = {}, 0
    try:
        with tarfile.open(archive) as opened:
            for member in opened:
                size += member.size + 512
                if size > MAX_ARCHIVE_BYTES:
                    raise OSError(f"it unpacks to over the limit of {MAX_ARCHIVE_BYTES:,} bytes")
                if member.isfile() and all(map(is_visible, PurePosixPath(member.name).parts)):
                    files[member.name] = opened.extractfile(member).read()  # type: ignore[union-attr]
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise OSError(f"the archive is damaged ({error})") from error
    return files


def read_image(file: ImageFile) -> bytes:
    if isinstance(file, Path) and file.stat().st_size > MAX_FILE_BYTES:
        raise OSError(f"over the limit of {MAX_FILE_BYTES:,} bytes")
    return file.read_bytes()


_SUFFIXES = re.compile(r"(\.(jpe?g|jpe|jfif|png|gif|webp|avif|hei[cf]|hif|bmp|tiff?|jp2))+$", re.IGNORECASE)
# What people and file managers add to tell files apart. A digit that touches the word stays, since it may mark a tone.
# Photo editors and Google Takeout, in the user's language, add the rest.
_COPY_SUFFIX = re.compile(
    r"(?i)^(copy of|copia de|cópia de|copie de|kopie von) "
    r"|( ?\(\d{1,3}\)|[ _.~]\d{1,3}|@\dx|[-_]\d{2,4}x\d{2,4}|( - |[ _-]?\()(copy|copia|copie|cópia|kopie)\)?"
    r"|( - |[_-]| ?\()(edit|edited|editad[oa]|editat|ha editado|modifi(ed|é|cato)|bearbeitet|bewerkt|edytowane"
    r"|redigerad|redigeret|redigert|muokattu|diedit|düzenlendi|измененный|編集済み|已修改|수정됨|cropped|resized|rotated"
    r"|compressed|enhanced(-[ns]r)?|retouched|removebg-preview)\)?(-\d)?)+$"
)
# These may be the word's own, as in `covid-19` and `carbon copy`, so they count only beside another file of that word.
_AMBIGUOUS_COPY_SUFFIX = re.compile(
    r"(?i)(-\d{1,3}|[ _-](copy|copia|copie|cópia|kopie|edit|edited|crop)"
    r"|[_-](effects|animation|collage|mix|smile|orig|original|final|scaled|min|small|large|thumb|thumbnail|hdr))$"
)
_CAMERA_NAME = re.compile(
    r"(_?(img|dsc[nf]?|pxl|mvimg|dji|gopr|p|photo|image)[ _-]?e?\d{4}|(screen ?shot|whatsapp image)[ _]\d|\d{8}[_-]).*",
    re.IGNORECASE,
)


def is_image_name(name: str) -> bool:
    return bool(_SUFFIXES.search(name))


def parse_file_words(names: Sequence[str]) -> list[str | None]:
    """Return each file's word, or None if a camera named it or it has no letters.

    Names that differ only in letter case are one word, since most file systems take them to be the same name.
    """
    stems = [_SUFFIXES.sub("", to_nfc(name)).strip() for name in names]
    words = [_COPY_SUFFIX.sub("", stem).strip() for stem in stems]
    bare = [_AMBIGUOUS_COPY_SUFFIX.sub("", word).strip() for word in words]
    file_counts = Counter(map(fold_word, bare))
    words = [short if file_counts[fold_word(short)] > 1 else word for word, short in zip(words, bare, strict=True)]
    spellings: dict[str, str] = {}
    for _, word in sorted(zip(map(len, stems), words, strict=True)):  # the file without a counter spells the word
        spellings.setdefault(fold_word(word), word)
    return [
        spellings[fold_word(word)] if any(map(str.isalpha, word)) and not _CAMERA_NAME.fullmatch(stem) else None
        for stem, word in zip(stems, words, strict=True)
    ]


def read_captions(path: PathLike, encoding: str) -> dict[Path, list[str]]:
    """Return each photo's captions. Paths are relative to the table."""
    rows = read_table(path, encoding).rows
    start, labels = find_header(rows, lambda labels: {"image", "caption"} <= set(labels))
    if not labels:
        raise InputError(f"{path} needs a header with image and caption columns.")
    image, caption = labels.index("image"), labels.index("caption")
    by_name: dict[str, list[str]] = {}
    for row in rows[start + 1 :]:
        if row.cell(image):
            # In the last column, a separator that was not quoted is part of the caption.
            text = ", ".join(row.cells[caption:]) if caption == len(labels) - 1 else row.cell(caption)
            by_name.setdefault(row.cell(image).replace("\\", "/"), []).append(text)
    files = dict(zip(by_name, map(Path(path).parent.joinpath, by_name), strict=True))
    captions = {files[name]: texts for name, texts in by_name.items() if files[name].is_file()}
    missing = [name for name, file in files.items() if file not in captions]
    if not captions:
        raise InputError(
            f"{path}: none of its photos was found ({format_list(missing, 2)}). Give paths relative to the table."
        )
    if missing:
        log.warning("%s: skipped photos that were not found: %s", path, format_list(missing))
    return captions
