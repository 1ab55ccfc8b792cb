"""Translation memories and translators' files: TMX, XLIFF 1 and 2, and Wordfast."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from xml.etree.ElementTree import Element

from pictolex.core.tags import get_language_code
from pictolex.formats.files import PathLike, read_lines
from pictolex.formats.translations import Translations, Unit, select_languages
from pictolex.formats.xml_files import XML_LANG, get_local_name, iter_elements

# These hold the original document's markup, not its words. A placeholder stands for something between words.
PLACEHOLDER_ELEMENTS = {"ph", "x", "cp", "byte"}
CODE_ELEMENTS = {"bpt", "ept", "it", "ut", "note", "prop"}
# XLIFF's `state` and `subState`, Trados' `conf` and memoQ's `status` for a target that may not translate its source.
UNFINISHED_STATE = re.compile(
    r"(?i)^(new|initial|needs-(translation|adaptation|l10n)|unspecified|machinetranslated|assembledfromfragments)$"
    r"|^(partially)?edited$|draft|fuzzy|reject|stale|outdated|obsolete|not-?(started|translated)|untranslated"
)
CONFIRMED_STATE = re.compile(r"(?i)^(translated|reviewed|final|signed-off|proofread)$|^approved|confirmed")
# XLIFF's `state-qualifier`, or a tool's `origin`, for a target that a program inserted for another source or made up.
SUGGESTED_ORIGIN = re.compile(r"(?i)fuzzy|suggestion|id-match|\bn?mt\b")
ZERO_FIRST_LANGUAGES = ("ar", "cy")  # their first plural form is for 0, so the singular is the second
WORDFAST_HEADER = re.compile(rb"%\d{8}~\d{6}\t")
WORDFAST_CODE = re.compile(r"&t\w*;|&'([\dA-F]{2});")  # a tag, or a character in Windows-1252


def read_tmx(path: PathLike, languages: tuple[str, ...]) -> Translations:
    """Without `languages`, the source is the header's `srclang`, and the file must hold only one other language."""
    declared_source = next((element.get("srclang", "") for element, _ in iter_elements(path, {"header", "tu"})), "")
    return select_languages(path, _read_tmx_units(path), languages, declared_source)


def _read_tmx_units(path: PathLike) -> Iterator[Unit]:
    for unit, _ in iter_elements(path, {"tu"}):
        tags, texts, namespace = [], [], unit.tag.removesuffix("tu")
        variant_tag, segment_tag = f"{namespace}tuv", f"{namespace}seg"
        for child in unit:
            if child.tag == variant_tag:
                segment = child.find(segment_tag)
                if segment is None:  # some converters write the text straight into the <tuv>
                    text = get_inline_text(child).strip()
                else:
                    text = get_inline_text(segment) if len(segment) else segment.text or ""
                if text or segment is not None:
                    tags.append(child.get(XML_LANG) or child.get("lang", ""))
                    texts.append(text)
            elif child.get("type") == "x-ConfirmationLevel" and UNFINISHED_STATE.search(child.text or ""):  # Trados
                break
        yield unit.get("tuid", ""), tuple(tags), texts


def read_xliff_units(path: PathLike) -> Iterator[Unit]:
    for unit, ancestors in iter_elements(path, {"trans-unit", "segment"}):
        inherited: dict[str, str] = {}
        for ancestor in ancestors:
            inherited |= ancestor.attrib
        parts = {get_local_name(part.tag): part for part in unit}
        source, target = parts.get("source"), parts.get("target")
        if source is None or unit.get("restype") == "x-gettext-domain-header":
            continue
        names = inherited if unit.tag.endswith("segment") else unit.attrib  # in XLIFF 2, the enclosing <unit> has them
        reference = names.get("resname") or names.get("name") or names.get("id", "")
        if target is None or unit.get("translate", inherited.get("translate")) == "no":
            yield reference, (), [get_inline_text(source)]
            continue
        tags = (
            inherited.get("source-language") or inherited.get("srcLang") or source.get(XML_LANG, ""),
            inherited.get("target-language") or inherited.get("trgLang") or target.get(XML_LANG, ""),
        )
        # A converted PO file pairs the forms in order, which is right only where the singular comes first.
        if inherited.get("restype") == "x-gettext-plurals" and get_language_code(tags[1]) in ZERO_FIRST_LANGUAGES:
            continue
        attributes = [item for item in (*unit.items(), *target.items()) if item[0] not in ("id", "resname")]
        statuses = {status.get("id"): status.items() for status in parts.get("seg-defs", ())}  # Trados' sentences
        for key, source_part, target_part in _pair_sentences(source, parts.get("seg-source", source), target):
            if _is_unfinished((*attributes, *statuses.get(key, chain(*statuses.values()) if key is None else ()))):
                yield reference, (), []
            else:
                yield reference, tags, [get_inline_text(source_part), get_inline_text(target_part)]


def _pair_sentences(
    source: Element, segmented_source: Element, target: Element
) -> list[tuple[str | None, Element, Element]]:
    """Return each sentence's id and sides, if XLIFF 1.2 marks them in both, or else the whole unit."""
    if len(target):
        sources, targets = (
            {mark.get("mid", ""): mark for mark in side.iter() if mark.get("mtype") == "seg"}
            for side in (segmented_source, target)
        )
        if sources and sources.keys() == targets.keys():
            # A sentence that was split in Trados is 1_x0020_a here, and "1 a" in the list of statuses.
            return [(key.replace("_x0020_", " "), sources[key], targets[key]) for key in sources]
    return [(None, source, target)]


@lru_cache(1024)
def _is_unfinished(attribute_items: tuple[tuple[str, str], ...]) -> bool:
    """Return whether a target is a draft, a rejected translation, or a suggestion that nobody has confirmed."""
    attributes = {get_local_name(name): value for name, value in attribute_items}
    states = [attributes[name] for name in ("state", "subState", "conf", "status") if name in attributes]
    origin = " ".join(attributes[name] for name in ("state-qualifier", "origin", "trans-origin") if name in attributes)
    if attributes.get("approved") == "yes":
        return False
    if any(map(UNFINISHED_STATE.search, states)) or "reject" in origin:
        return True
    if any(map(CONFIRMED_STATE.search, states)) or attributes.get("confirmed", "0") != "0":
        return False
    percent = attributes.get("percent", "")
    return bool(
        SUGGESTED_ORIGIN.search(origin)
        or (percent.isdecimal() and 0 < float(percent) < 100)
        or (attributes.get("confirmed") == "0" and attributes.get("score", "").startswith("0."))  # Phrase's match rate
        or (attributes.get("approved") == "no" and states)  # a fuzzy message of a converted PO file
    )


def get_inline_text(element: Element) -> str:
    """Return a segment's text without its inline codes and tracked deletions."""
    name = get_local_name(element.tag)
    if name in PLACEHOLDER_ELEMENTS:
        return " "
    # Trados writes mtype="x-sdl-deleted" or "x-sdl-feedback-deleted", and memoQ mq:tctype="del".
    is_deleted = name == "mrk" and any(
        value.endswith(("deleted", "deletion", "del")) for key, value in element.items() if key.endswith("type")
    )
    if name in CODE_ELEMENTS or is_deleted:
        return ""
    text = element.text or ""
    return text + "".join(get_inline_text(child) + (child.tail or "") for child in element) if len(element) else text


def read_wordfast_units(path: PathLike, encoding: str) -> Iterator[Unit]:
    """Each row has a date, a user, a count, and the language and text of each side. An x in the date deletes it."""
    for line in read_lines(path, encoding):
        cells = line.split("\t")
        if len(cells) >= 7 and re.fullmatch(r"[\d~]*", cells[0]):
            yield "", (cells[3], cells[5]), [WORDFAST_CODE.sub(_decode_wordfast_code, text) for text in cells[4:7:2]]


def _decode_wordfast_code(match: re.Match[str]) -> str:
    return bytes.fromhex(match[1]).decode("cp1252", "replace") if match[1] else " "
