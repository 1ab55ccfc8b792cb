"""A program's messages: gettext PO and MO, Qt Linguist's TS, and resource files that hold one language by key."""

import gettext
import io
import json
import re
import struct
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from pictolex.core.errors import InputError
from pictolex.core.progress import log
from pictolex.core.segment import Segment
from pictolex.core.tags import OtherLanguagesError, get_language_code, is_reversed, is_tag, parse_tag
from pictolex.formats.files import PathLike, open_bytes, read_text
from pictolex.formats.memories import ZERO_FIRST_LANGUAGES, get_inline_text
from pictolex.formats.translations import SAMPLE_UNITS, Translations, Unit, check_source_is_text, orient_units
from pictolex.formats.xml_files import iter_elements

HEADER_BYTES = 1 << 16
MAX_CATALOGUE_SIZE = 1 << 27  # it is parsed in memory; the largest programs have about 10 MB in one language
MO_SIGNATURES = b"\xde\x12\x04\x95", b"\x95\x04\x12\xde"
# By convention these are answered with the translators' names.
CREDIT_MESSAGES = {"translator-credits", "translator_credits", "Your names", "Your emails"}
# polib ends a line at each of these, though gettext takes them as text.
UNICODE_LINE_BREAKS = re.compile("[\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
PLURAL_COUNT = 5  # every language uses its ordinary plural here: it is past any dual or paucal
RESOURCE_SUFFIXES = (".json", ".arb", ".properties", ".strings")
PROPERTY = re.compile(r"(?m)^[ \t]*([^\s#!=:][^\s=:]*)[ \t]*[=:](.*)")  # Java
QUOTED_PROPERTY = re.compile(r'(?m)^[ \t]*"(.*?)"\s*=\s*"((?:[^"\\]|\\.)*)"')  # Apple
BACKSLASH_ESCAPE = re.compile(r"\\(?:[uU]([\da-fA-F]{4})|(.))")


def read_catalogue(path: PathLike, encoding: str, languages: tuple[str, ...]) -> Translations:
    """Read a PO or MO file. Its messages are in English, unless the header or `languages` says otherwise."""
    source, target = read_catalogue_tags(path)
    if not source and not target and "en" in map(get_language_code, languages):
        source = "en"
    is_backward = is_reversed((source, target), languages)
    if is_backward is None:
        raise OtherLanguagesError(path, (source or "en", target or "a language that it does not name"), languages)

    def read_segments() -> Iterator[Segment]:
        units = list(read_catalogue_units(path, encoding))
        translated = [unit for unit in units if len(unit[2]) == 2]
        if not translated:
            raise InputError(f"{path} has no translated message. Give a PO file that a translator has filled in.")
        check_source_is_text(path, [texts[0] for _, _, texts in translated if texts[0] != texts[1]][:SAMPLE_UNITS])
        yield from orient_units(translated, is_backward)
        skipped_count = len(units) - len(translated)
        skipped = f", and skipped {skipped_count:,} that are fuzzy or not translated" if skipped_count else ""
        log.info("%s: read %s messages%s", path, f"{len(translated):,}", skipped)

    tags = (source or "en", target) if target and (source or get_language_code(target) != "en") else ()
    return Translations(tags[::-1] if is_backward else tags, read_segments())


def read_catalogue_tags(path: PathLike) -> tuple[str, str]:
    """Return the source's and the target's tags from a catalogue's header. One that it lacks is empty."""
    source, target = (parse_tag(_read_header_field(path, label)) for label in (b"X-Source-Language:", b"Language:"))
    return source if is_tag(source) else "", target if is_tag(target) else ""


def _read_header_field(path: PathLike, label: bytes) -> str:
    with open_bytes(path) as file:
        content = file.read(HEADER_BYTES)
        # An MO file's header follows all its source messages.
        content = (
            content + file.read(MAX_CATALOGUE_SIZE)
            if content.startswith(MO_SIGNATURES)
            else content.replace(b"\0", b"")
        )
    match = re.search(rb'(?m)(?:^|\0)"?' + label + rb" *([\w@.-]+)", content)
    return match[1].decode() if match and match[1] != b"CHARSET" else ""


def read_catalogue_units(path: PathLike, encoding: str) -> Iterator[Unit]:
    """Yield each message, and its plural. The reference is its context, or else its first location in the program."""
    catalogue, target_tag = parse_catalogue(path, encoding), read_catalogue_tags(path)[1]
    plural_indices = _evaluate_plural_rule(catalogue.metadata.get("Plural-Forms", ""))
    for entry in catalogue:
        if entry.obsolete or entry.msgid in CREDIT_MESSAGES:
            continue
        pairs = [(entry.msgid, entry.msgstr)]
        if forms := entry.msgstr_plural:
            singular, plural = plural_indices or _get_default_plural_indices(target_tag, len(forms))
            pairs = [(entry.msgid, forms.get(singular, "")), (entry.msgid_plural, forms.get(plural, ""))]
            if singular == plural:  # a language without plurals has one text, which usually holds the number
                pairs = [pairs["%" in entry.msgid_plural and "%" not in entry.msgid]]
        reference = entry.msgctxt or ":".join(filter(None, chain(*entry.occurrences[:1])))
        for source, target in pairs:
            # A fuzzy message holds the translation of another, which a program guessed to be similar.
            yield reference, (), [source, target] if source and target and "fuzzy" not in entry.flags else [source]


def parse_catalogue(path: PathLike, encoding: str) -> Any:
    import polib

    with open_bytes(path) as file:
        signature = file.read(4)
        compiled = signature + file.read(MAX_CATALOGUE_SIZE) if signature in MO_SIGNATURES else None
    if not compiled:
        text = read_text(path, _read_header_field(path, b"Content-Type:.*charset=") or encoding, MAX_CATALOGUE_SIZE)
    try:
        # polib takes text for a path if such a file exists, which the added line rules out.
        return polib.mofile(compiled) if compiled else polib.pofile(UNICODE_LINE_BREAKS.sub(" ", text) + "\n")
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise InputError(f"{path} cannot be read as a gettext catalogue ({error}). Check it with msgfmt.") from None


def _evaluate_plural_rule(rule: str) -> tuple[int, int] | None:
    """Return the indices of the forms for 1 and for `PLURAL_COUNT`, or None if the Plural-Forms `rule` is invalid.

    The standard library evaluates a rule only within a catalogue, so it gets one whose forms are their own indices.
    """
    import polib

    probe = polib.MOFile()
    probe.metadata = {"Content-Type": "text/plain; charset=UTF-8", "Plural-Forms": rule}
    probe.append(polib.MOEntry(msgid="x", msgid_plural="x", msgstr_plural={index: str(index) for index in range(10)}))
    try:
        translations = gettext.GNUTranslations(io.BytesIO(probe.to_binary()))
        return int(translations.ngettext("x", "x", 1)), int(translations.ngettext("x", "x", PLURAL_COUNT))
    except ValueError, LookupError, ArithmeticError:
        return None


def _get_default_plural_indices(tag: str, form_count: int) -> tuple[int, int]:
    has_zero_form = form_count > 4 and get_language_code(tag) in ZERO_FIRST_LANGUAGES
    return (1, 3) if has_zero_form else (0, min(1, form_count - 1))


def read_linguist_units(path: PathLike) -> Iterator[Unit]:
    for message, (root, *_) in iter_elements(path, {"message"}):
        source, target, reference = message.find("source"), message.find("translation"), message.get("id", "")
        source_text = "" if source is None else get_inline_text(source)
        if target is None or target.get("type") in ("unfinished", "obsolete", "vanished"):
            yield reference, (), [source_text]
            continue
        tags = root.get("sourcelanguage") or "en", root.get("language", "")
        if forms := target.findall("numerusform"):
            target = forms[_get_default_plural_indices(tags[1], len(forms))[0]]
        yield reference, tags, [source_text, get_inline_text(next(target.iter("lengthvariant"), target))]


def read_resources(path: PathLike, encoding: str) -> Iterator[tuple[str, str]]:
    """Yield each key and its text from a file with one of `RESOURCE_SUFFIXES`."""
    text, suffix = read_text(path, encoding, MAX_CATALOGUE_SIZE), Path(path).suffix.lower()
    if suffix in (".json", ".arb"):
        try:
            yield from _flatten_json(json.loads(text), "")
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} cannot be read as JSON ({error}). Export it again.") from None
    else:
        pattern = QUOTED_PROPERTY if suffix == ".strings" else PROPERTY
        yield from ((key, _unescape(value)) for key, value in pattern.findall(re.sub(r"\\\r?\n[ \t]*", "", text)))


def _flatten_json(value: object, key: str) -> Iterator[tuple[str, str]]:
    """ARB keeps notes for translators under keys that start with @, and Chrome beside each `message`."""
    if isinstance(value, dict) and isinstance(value.get("message"), str) and "description" in value:
        value = value["message"]
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            if not str(name).startswith("@"):
                yield from _flatten_json(child, f"{key}.{name}" if key else str(name))


def read_xml_resources(path: PathLike) -> Iterator[tuple[str, str]]:
    """Yield each key and its text from Android's `strings.xml` or a .NET `.resx` file."""
    for element, ancestors in iter_elements(path, {"string", "item", "value"}):
        holder = element if element.tag == "string" or not ancestors else ancestors[-1]
        if holder.tag != "resheader" and not holder.get("type") and holder.get("translatable") != "false":
            key = f"{holder.get('name', '')} {element.get('quantity', '')}".strip()
            yield key, _unescape(text) if (text := "".join(element.itertext())) and holder.tag != "data" else text


def _unescape(text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else " " if match[2] in "nrt" else match[2]

    return BACKSLASH_ESCAPE.sub(replace, text).strip()
