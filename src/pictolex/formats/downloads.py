"""What `fetch` reads and writes: a table of image addresses, and word directories with credits and progress."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Container, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word
from pictolex.core.progress import format_list, log
from pictolex.formats.columns import MAX_HEADER_ROWS, find_header, find_text_columns, get_role
from pictolex.formats.files import PathLike, atomic_write, list_visible_entries, read_text
from pictolex.formats.images import is_image, parse_word_label, read_image
from pictolex.formats.tables import Row, read_table


def read_record[Content](path: Path, version: int, convert: Callable[[dict[str, Any]], Content]) -> Content | None:
    """The file's fields through `convert`, or None if there is no such file."""
    if not path.is_file():
        return None
    text = read_text(path)
    try:
        if (stored := json.loads(text))["format"] <= version:
            return convert(stored)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). Mend it, or remove it.") from error
    raise InputError(f"{path} was written by a newer pictolex (format {stored['format']}). Upgrade pictolex.")


def write_record(path: Path, version: int, fields: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        text = json.dumps({"format": version, **fields}, ensure_ascii=False, indent=1)
        file.write(text.encode(errors="replace") + b"\n")


CREDITS_FILE = "credits.json"
CREDITS_VERSION = 1
MAX_FIELD_LENGTH = 2000
BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


class Credit(NamedTuple):
    """Plain text from outside, to be escaped where it is shown. What the source does not say is empty."""

    origin: str  # the page that shows the picture, or else its own address
    author: str
    licence: str


class RemoteImage(NamedTuple):
    """A picture that is yet to be downloaded."""

    addresses: tuple[str, ...]  # of its copies, the preferred one first
    credit: Credit


def make_credit(origin: object, author: object, licence: object) -> Credit:
    """A credit from what a source says, each part on one line and without control characters."""
    return Credit(*(BLANKS.sub(" ", str(text or "")[:MAX_FIELD_LENGTH]).strip() for text in (origin, author, licence)))


def read_credits(directory: Path) -> dict[str, Credit]:
    """The credits in one word's folder, by picture file name. Empty if it has none."""
    return read_record(directory / CREDITS_FILE, CREDITS_VERSION, _parse_credits) or {}


def _parse_credits(stored: dict[str, Any]) -> dict[str, Credit]:
    return {
        name: Credit(*(str(credit.get(field) or "") for field in Credit._fields))
        for name, credit in stored["pictures"].items()
    }


def write_credits(directory: Path, credits: Mapping[str, Credit]) -> None:
    write_record(
        directory / CREDITS_FILE,
        CREDITS_VERSION,
        {"pictures": {name: credit._asdict() for name, credit in credits.items()}},
    )


PROGRESS_FILE = "fetch.json"
PROGRESS_VERSION = 1
MAX_NAME_LENGTH = 30  # letters, each of up to 4 bytes, and more where the system decomposes them
PLAIN = re.compile(r"[^\W_]+([ -][^\W_]+)*")
RESERVED = re.compile(r"con|prn|aux|nul|(com|lpt)\d|\d+")  # Windows' devices, and MMID's numbered folders


def get_directory_name(word: str) -> str:
    """The word itself, if no system would refuse it or confuse it with another; else its letters and a digest."""
    is_canonical = unicodedata.normalize("NFKC", word.upper().casefold()) == word
    if is_canonical and PLAIN.fullmatch(word) and len(word) <= MAX_NAME_LENGTH and not RESERVED.fullmatch(word):
        return word
    return _get_hashed_name(word)


def _get_hashed_name(word: str) -> str:
    letters = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in unicodedata.normalize("NFC", word))
    stem = "-".join(letters[:MAX_NAME_LENGTH].split()) or "word"
    return f"{stem}_{hashlib.sha256(word.encode()).hexdigest()[:12]}"


@dataclass
class Progress:
    language: str = ""  # of the pictures saved
    finished: dict[str, int] = field(default_factory=dict)  # for each search, the highest `top` that it has served
    taken: list[str] = field(default_factory=list)  # addresses; a picture that the user deletes stays deleted


def read_progress(directory: Path) -> Progress:
    def convert(stored: dict[str, Any]) -> Progress:
        finished = {search: int(top) for search, top in stored["finished"].items()}
        return Progress(str(stored["language"]), finished, list(map(str, stored["taken"])))

    return read_record(directory / PROGRESS_FILE, PROGRESS_VERSION, convert) or Progress()


class WordDirectory:
    """Nothing is written until there is something to keep, and no picture is ever written over."""

    def __init__(self, root: Path, word: str, names: Container[str]) -> None:
        """`names` are those that `root` lists, which tell `Pole` from `pole` where opening a path does not."""
        self.word, self.path = word, root / get_directory_name(word)
        if self.path.exists() and not self._belongs_to_word(names):
            self.path = root / _get_hashed_name(word)
        self.progress = read_progress(self.path)
        self.credits = read_credits(self.path)
        listed = list_visible_entries(self.path) if self.path.is_dir() else []
        self.pictures = [entry.name for entry in listed if is_image(entry)]

    def _belongs_to_word(self, names: Container[str]) -> bool:
        if (self.path / "word.txt").is_file():
            return parse_word_label(read_text(self.path / "word.txt")) == self.word
        return self.path.is_dir() and self.path.name in names

    @cached_property
    def _digests(self) -> set[bytes]:
        return {hashlib.sha256(read_image(self.path / name)).digest() for name in self.pictures}

    def add(self, image: RemoteImage, content: bytes, suffix: str, language: str) -> bool:
        """Save a picture, unless the word has it already. Its credit goes first, so that none is ever without one."""
        digest = hashlib.sha256(content).digest()
        if is_new := digest not in self._digests:
            stems = (name.partition(".")[0] for name in (*self.pictures, *self.credits))
            name = f"{max((int(stem) for stem in stems if re.fullmatch('[0-9]{1,9}', stem)), default=0) + 1:03}{suffix}"
            self._write_label()
            self.credits[name] = image.credit
            write_credits(self.path, self.credits)
            with atomic_write(self.path / name) as file:
                file.write(content)
            self.pictures.append(name)
            self._digests.add(digest)
        self.progress.language = language or self.progress.language
        self.progress.taken.append(image.addresses[0])
        self.save_progress()
        return is_new

    def save_progress(self) -> None:
        self._write_label()
        write_record(self.path / PROGRESS_FILE, PROGRESS_VERSION, asdict(self.progress))

    def _write_label(self) -> None:
        if not (self.path / "word.txt").exists():
            with atomic_write(self.path / "word.txt") as file:
                # Without a byte-order mark, these letters would be taken for the start of a bzip2 file.
                file.write(f"{self.word}\n".encode("utf-8-sig" if self.word.startswith("BZh") else "utf-8"))


ADDRESS = re.compile("https?://", re.IGNORECASE)
LABELS = {
    "author": {"author", "artist", "creator", "photographer", "credit"},
    "licence": {"licence", "license", "rights"},
    "origin": {"origin", "page"},
    "address": {"address", "url", "link", "image", "picture", "photo"},
}


def read_image_table(path: PathLike, encoding: str = "utf-8") -> dict[str, list[RemoteImage]]:
    """A word and an address on each row. Columns labelled `origin`, `author` and `licence` give the credit."""
    rows, separator = read_table(path, encoding)
    if separator is None:
        rows = [Row(row.line, re.split(r"(?i)\s+(?=https?://)", row.cells[0], maxsplit=1)) for row in rows]
    first = next((index for index, row in enumerate(rows) if any(map(ADDRESS.match, row.cells))), None)
    if first is None:
        raise InputError(f"{path} holds no http(s) address. Give a word and a picture's address on each line.")
    above = rows[:first][:MAX_HEADER_ROWS][::-1]  # the last row of labels counts
    index, labels = find_header(above, _is_image_header)
    header = above[index] if labels else None
    rows = rows[rows.index(header) + 1 if header else first :]
    columns = _find_image_columns(header, rows, path)
    table: dict[str, list[RemoteImage]] = {}
    skipped = []
    for row in rows:
        word, address, origin, author, licence = (
            row.cell(columns[name]) if name in columns else ""
            for name in ("word", "address", "origin", "author", "licence")
        )
        if header and any(row.cells[len(header.cells) :]):
            raise InputError(f"{path}:{row.line}: more cells than the header has. Quote a cell with {separator!r}.")
        if address and not ADDRESS.match(address):
            raise InputError(f"{path}:{row.line}: {address!r} is not an address. Begin it with http:// or https://.")
        if word and address:
            # An address with a password is refused when its turn comes, so none reaches the credits.
            table.setdefault(word, []).append(RemoteImage((address,), make_credit(origin or address, author, licence)))
        else:
            skipped.append(str(row.line))
    if skipped:
        log.info("%s: skipped lines that lack a word or an address: %s", path, format_list(skipped))
    return table


def _get_label_field(label: str) -> str | None:
    parts = set(re.findall(r"[^\W_]+", fold_word(label)))
    return next((name for name, labels in LABELS.items() if parts & labels), None)


def _is_image_header(labels: list[str]) -> bool:
    return sum(map(bool, labels)) > 1 and any(_get_label_field(label) or get_role(label) for label in labels)


def _find_image_columns(header: Row | None, rows: list[Row], path: PathLike) -> dict[str, int]:
    labels = header.cells if header else []
    columns = {name: index for index, label in reversed(list(enumerate(labels))) if (name := _get_label_field(label))}
    address_columns = sorted({index for row in rows for index, cell in enumerate(row.cells) if ADDRESS.match(cell)})
    if columns.get("address") not in address_columns:
        unlabelled = [index for index in address_columns if index not in columns.values()] or address_columns
        if len(unlabelled) > 1:
            raise InputError(f"{path} has several columns of addresses. Label the pictures' column `address`.")
        columns["address"] = unlabelled[0]
    others = [
        index
        for index in range(max(len(row.cells) for row in rows))
        if index not in (*address_columns, *columns.values())
    ]
    text_columns = [index for index in find_text_columns(header, rows) if index in others]
    named = [index for index in others if header and get_role(header.cell(index)) == "word"]
    if not (candidates := named or text_columns or [index for index in others if any(row.cell(index) for row in rows)]):
        raise InputError(f"{path} has no column of words. Give a word and a picture's address on each line.")
    return columns | {"word": candidates[0]}
