"""Languages by name: the names that the form suggests, and the tag for what was typed."""

from collections.abc import Iterable
from functools import cache

import langcodes
from language_data.registry_parser import parse_registry

from pictolex.core.tags import get_display_name, is_tag, parse_tag

UNLISTED_NAME, UNLISTED_TAG = "Unlisted language", "qaa"


@cache
def list_languages() -> dict[str, str]:
    """Return the tag for each English name in the IANA registry, the most widely spoken languages first."""
    records = [
        record
        for record in parse_registry()
        if record["Type"] == "language"
        and "Deprecated" not in record
        and record.get("Scope", "macrolanguage") == "macrolanguage"  # no family, and no special code
    ]
    records.sort(key=lambda record: -langcodes.Language.make(language=record["Subtag"]).speaking_population())
    tags = {UNLISTED_NAME: UNLISTED_TAG}
    for record in records:
        for name in record["Description"]:
            tags.setdefault(name.removesuffix(" (macrolanguage)"), record["Subtag"])
    return tags


def find_language_tag(text: str) -> str | None:
    """`text` is a name in any language, or a tag. A capitalized word is a name: Ga is `gaa`, and `ga` is Irish."""
    name = text.strip().encode(errors="replace").decode()
    if name in list_languages() or (name.istitle() and is_tag(name)):
        return list_languages().get(name)
    tag = parse_tag(name)
    return tag if is_tag(tag) and langcodes.tag_is_valid(tag) else None


def describe_languages(texts: Iterable[str]) -> list[dict[str, str] | None]:
    """Return the tag and the usual name of each language in `texts`, or None for one that is not known."""
    return [{"tag": tag, "name": get_language_name(tag)} if tag else None for tag in map(find_language_tag, texts)]


def get_language_name(tag: str) -> str:
    return UNLISTED_NAME if tag == UNLISTED_TAG else get_display_name(tag)
