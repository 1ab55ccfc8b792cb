"""Reading a TBX termbase (2008 or 2019) as a dictionary."""

import re
from itertools import product
from xml.etree.ElementTree import Element

from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.progress import log
from pictolex.core.tags import OtherLanguagesError, get_language_code, get_subtags, match_tags, parse_tag
from pictolex.formats.columns import REJECTED_STATUS
from pictolex.formats.escapes import unescape_controls
from pictolex.formats.files import PathLike
from pictolex.formats.lift import check_term_count
from pictolex.formats.xml_files import XML_LANG, get_local_name, get_text, iter_elements

STATUS_TYPE = re.compile("(?i)status|authorization|usage$")

Terms = dict[str, list[str]]  # by language tag


def read_tbx(path: PathLike, languages: tuple[str, ...] = ()) -> Dictionary:
    """Without `languages`, the file must hold two, and the first is the source."""
    entries = [_get_terms(entry) for entry, _ in iter_elements(path, {"termEntry", "conceptEntry"})]
    selected = _select_tags(path, list(dict.fromkeys(tag for terms in entries for tag in terms)), languages)
    pairs: list[tuple[str, str]] = []
    for terms in entries:
        sources, targets = ([word for tag in terms if tag in tags for word in terms[tag]] for tags in selected)
        check_term_count(path, sources, targets)
        pairs += product(sources, targets)
    if not pairs:
        raise InputError(f"{path} holds no pairs. No entry has a word in both languages.")
    log.info("%s: read from %s to %s", path, *map(" and ".join, selected))
    return Dictionary(
        pairs, str(path), [parse_tag(tags[0]) if len(tags) == 1 else get_language_code(tags[0]) for tags in selected]
    )


def _select_tags(path: PathLike, tags: list[str], languages: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Return each side's tags. Regions, such as en-GB and en-US, are read together unless one is named."""
    if len(tags) < 2:
        raise InputError(f"{path} holds no pairs. No entry has a word in two languages.")
    distinct = list({get_subtags(tag): tag for tag in tags}.values())
    requested = languages[:2] or (distinct if len(distinct) == 2 else list(dict.fromkeys(map(get_language_code, tags))))
    if len(requested) == 2:
        source, target = (_match_regions(side, tags, requested[1 - index]) for index, side in enumerate(requested))
        if source and target and not set(source) & set(target):
            return source, target
    raise OtherLanguagesError(path, tags, languages)


def _match_regions(requested: str, tags: list[str], other_side: str) -> list[str]:
    """Return the best tags, and for a bare language also those that add only a region."""
    best = match_tags(requested, tags)
    if get_language_code(requested) == get_language_code(other_side):
        return best
    return [tag for tag in tags if tag in best or get_subtags(tag)._replace(region="") == get_subtags(requested)]


def _get_terms(entry: Element) -> Terms:
    """Return a concept's terms, except those that their own status, their language's or the concept's rejects."""
    terms: Terms = {}
    for section in _get_accepted_children(entry, ("langSet", "langSec")):
        tag = section.get(XML_LANG) or section.get("lang")
        for group in _get_accepted_children(section, ("tig", "ntig", "termSec")):
            term = get_text(group.find(".//{*}term"))
            if tag and term and not any(map(_is_rejection, group.iter())):
                terms.setdefault(tag, []).append(unescape_controls(term))
    return terms


def _get_accepted_children(parent: Element, names: tuple[str, ...]) -> list[Element]:
    """Return the children with these `names`, or none if another child gives `parent` a status that rejects it."""
    children = [child for child in parent if get_local_name(child.tag) in names]
    notes = (note for child in parent if get_local_name(child.tag) not in names for note in child.iter())
    return [] if any(map(_is_rejection, notes)) else children


def _is_rejection(note: Element) -> bool:
    """A status is an element's type or, in TBX's DCT style, its name. Some tools write `forbidden` as a flag."""
    category, value = note.get("type") or get_local_name(note.tag), (note.text or "").strip()
    if value.lower() in ("true", "yes", "1"):
        return bool(REJECTED_STATUS.search(category))
    return bool(STATUS_TYPE.search(category) and REJECTED_STATUS.search(value))
