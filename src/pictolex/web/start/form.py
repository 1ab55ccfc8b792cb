"""The values of the setup form, and the keywords of `induce` that they stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from pictolex.core.errors import InputError
from pictolex.formats.parallel import is_scripture
from pictolex.web.start.languages import UNLISTED_NAME, find_language_tag
from pictolex.web.start.uploads import MAX_TEXT_COUNT, SINGLE_FILE_FIELDS, TEXT_FIELDS, Uploads

MAX_TERM_COUNT, MAX_LANGUAGE_NAME_LENGTH = 100_000, 200
ENCODINGS = {
    "utf-8": "Unicode (UTF-8), the usual one",
    "utf-16le": "Unicode (UTF-16)",
    "windows-1252": "Western European (Windows)",
    "macintosh": "Western European (Mac)",
    "windows-1250": "Central European",
    "windows-1251": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1257": "Baltic",
    "windows-1258": "Vietnamese",
    "windows-874": "Thai",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "shift_jis": "Japanese",
    "euc-kr": "Korean",
}


class RunKind(NamedTuple):
    title: str
    description: str
    product: str


RUN_KINDS = {
    "dictionary": RunKind(
        "A dictionary from translated text",
        "A Bible, stories or any other text, with its translation. You get headwords with their forms and examples.",
        "dictionary",
    ),
    "termbase": RunKind(
        "A termbase from a memory or documents",
        "A translation memory, or documents with their translations. You get the main terms, each one translated.",
        "termbase",
    ),
    "photos": RunKind(
        "A word list from photos",
        "Photos that are named for their words, in any language. You get a translation of each word.",
        "word list",
    ),
}


class FormError(InputError):
    """`messages` has an error for each invalid field, by the field's name."""

    def __init__(self, messages: Mapping[str, str]) -> None:
        super().__init__(" ".join(messages.values()))
        self.messages = dict(messages)


@dataclass(frozen=True)
class Form:
    """The values as they were typed, so that an unfinished form can be stored."""

    kind: str
    languages: list[str]  # the source's name first
    has_bilingual_file: bool  # one file holds all the languages
    term_count: str = "500"
    encoding: str = "utf-8"

    @classmethod
    def create_default(cls, kind: str) -> Self:
        return cls(kind, ["", "English" if kind == "photos" else ""], kind == "termbase")

    @classmethod
    def from_json(cls, values: Any) -> Self:
        """Raise InputError unless `values` is something that the page can send."""
        match values:
            case {
                "kind": str(kind),
                "languages": [*names],
                "has_bilingual_file": bool(),
                "term_count": str(),
                "encoding": str(encoding),
            } if kind in RUN_KINDS and encoding in ENCODINGS and 2 <= len(names) <= MAX_TEXT_COUNT:
                if all(isinstance(name, str) and len(name) <= MAX_LANGUAGE_NAME_LENGTH for name in names):
                    return cls(**{field.name: values[field.name] for field in fields(cls)})
        raise InputError("The form's values are missing or invalid. Reload the page.")

    @property
    def text_fields(self) -> tuple[str, ...]:
        return TEXT_FIELDS[: 1 if self.has_bilingual_file else len(self.languages)]


def build_options(form: Form, uploads: Uploads) -> dict[str, Any]:
    """Return keywords of `induce` that JSON can represent. Raise FormError with all the invalid fields at once."""
    has_text = form.kind != "photos" or any(map(uploads.get_sizes, form.text_fields))
    has_images = bool(uploads.get_sizes("images"))
    # A bilingual file usually declares its languages.
    has_languages = any(map(str.strip, form.languages)) or not (has_text and form.has_bilingual_file)
    errors = (_check_languages(form) if has_languages else {}) | (_check_texts(form, uploads) if has_text else {})
    if form.kind == "photos" and not has_images:
        errors["images"] = "Add some photos."
    has_terms = form.kind == "termbase" and not uploads.get_sizes("words")
    if has_terms and not (form.term_count.isdecimal() and 1 <= float(form.term_count) <= MAX_TERM_COUNT):
        errors["term_count"] = f"Type a whole number from 1 to {MAX_TERM_COUNT:,}."
    if errors:
        raise FormError(errors)
    return {
        "languages": list(map(find_language_tag, form.languages)) if has_languages else None,
        "parallel": _select_text_paths(form, uploads) if has_text else None,
        "images": [str(uploads.directory / "images")] if has_images else None,
        "terms": int(float(form.term_count)) if has_terms else None,
        "encoding": form.encoding,
    } | {field: str(uploads.get_path(field, name)) for field in SINGLE_FILE_FIELDS for name in uploads.get_sizes(field)}


def _check_languages(form: Form) -> dict[str, str]:
    advice = f"Pick one of the suggestions, or “{UNLISTED_NAME}”."
    return {
        f"language-{index}": f"No language is listed as “{name}”. {advice}" if name else "Choose a language."
        for index, name in enumerate(map(str.strip, form.languages))
        if not find_language_tag(name)
    }


def _check_texts(form: Form, uploads: Uploads) -> dict[str, str]:
    if form.has_bilingual_file and len(uploads.get_sizes(TEXT_FIELDS[0])) > 1:
        return {TEXT_FIELDS[0]: "Only one file with both languages can be read. Remove the others."}
    return {field: "Add a file." for field in form.text_fields if not uploads.get_sizes(field)}


def _select_text_paths(form: Form, uploads: Uploads) -> list[str]:
    """If one language has several documents, all are directories. A whole Bible may still be one file."""
    files = {field: [uploads.get_path(field, name) for name in uploads.get_sizes(field)] for field in form.text_fields}
    are_single = all(len(paths) == 1 for paths in files.values())

    def select_path(field: str) -> Path:
        first, *others = files[field]
        return first if are_single or (not others and is_scripture(first)) else uploads.directory / field

    return [str(select_path(field)) for field in files]
