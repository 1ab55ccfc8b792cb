"""Language tags (BCP 47) and names. A tag is kept as it was written, and compared by what it means.

langcodes takes 50 ms to import, so it is imported by the first call that needs it.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from string import ascii_lowercase
from typing import NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.progress import format_list

TAG = re.compile(r"(?:[a-z]{2,3}|x(?=-))(?:-[a-z0-9]{1,8})*", re.IGNORECASE | re.ASCII)
# A locale such as sr_RS.UTF-8@latin says after the @ what a tag says in a subtag.
_MODIFIERS = {"latin": "Latn", "cyrillic": "Cyrl", "devanagari": "Deva", "valencia": "valencia"}
# A column is labelled in English, in its own language or in one of these. With every language's names, "male" is Malay.
_LABEL_LANGUAGES = ("en", "ar", "de", "es", "fr", "id", "it", "ja", "nl", "pt", "ru", "zh")
# Among the languages with fewer speakers, many names and codes are everyday words: Even, Bench, Are, `the`, `and`.
_WELL_KNOWN_SPEAKERS = 1_000_000
_MAX_AMBIGUOUS_NAME_LENGTH = 4  # letters; Iron is another English name for Ossetic


class Subtags(NamedTuple):
    language: str
    script: str = ""
    region: str = ""
    variants: tuple[str, ...] = ()


def is_tag(text: str) -> bool:
    """Return whether `text` has the form of a language tag."""
    return bool(TAG.fullmatch(text))


def parse_tag(text: str) -> str:
    """Return the tag for what someone wrote: `pt_BR` and "Brazilian Portuguese" give `pt-BR`, and `por` stays `por`.

    A name that is not known is returned as it is, since it may still be the label of a column.
    """
    locale, _, modifier = text.strip().partition("@")
    language, *rest = re.split("[-_]", re.sub(r"(?i)\.(utf|iso)[-\d]+$", "", locale))
    tag = "-".join([language, *rest])
    if not is_tag(tag):
        return _parse_name(text) or text.strip()
    if subtag := _MODIFIERS.get(modifier):
        return "-".join([language, subtag, *rest] if subtag.istitle() else [tag, subtag])
    return tag


@cache
def get_subtags(text: str) -> Subtags:
    """Return a tag's parts in their standard form, the same for `por_br` and `pt-BR`. Absent ones are empty."""
    tag = parse_tag(text)
    if re.fullmatch("[a-z]{2}", tag) and tag not in ("in", "iw", "ji", "jw", "mo", "sh"):  # those have been replaced
        return Subtags(tag)
    if not is_tag(tag):
        return Subtags(tag.casefold())
    import langcodes

    first, *rest = tag.lower().split("-")
    try:
        parsed = langcodes.Language.get(tag).prefer_macrolanguage()
    except ValueError:
        return Subtags(first, variants=tuple(rest))
    private = (parsed.private or "").split("-")[1:]
    language = {"fil": "tl"}.get(parsed.language or "", parsed.language or first)  # the older code is the better known
    if private and re.fullmatch("q[a-t][a-z]|x", language):  # FieldWorks names an unlisted language qaa-x-NAME
        language = f"{language}-x-{private.pop(0)}".replace("x-x-", "x-")
    return Subtags(language, parsed.script or "", parsed.territory or "", (*(parsed.variants or ()), *private))


def get_language_code(text: str) -> str:
    """Return the language alone, by its shortest code: `pt` for `por`, `pt-BR` and "Portuguese"; `sw` for `swh`."""
    return get_subtags(text).language


def get_script(text: str) -> str:
    """Return the script that a tag names or implies, such as `Hant` for `zh-TW`. The default is `Latn`."""
    import langcodes

    language, script, region, _ = get_subtags(text)
    if script or not is_tag(language) or not langcodes.Language.make(language=language).is_valid():
        return script
    return langcodes.Language.make(language=language, territory=region or None).maximize().script or ""


def get_display_name(text: str, display_tag: str = "en") -> str:
    """Return the language's name in that of `display_tag`, such as "Portuguese (Brazil)", or else the tag itself."""
    import langcodes

    tag = parse_tag(text)
    if not is_tag(tag) or not langcodes.tag_is_valid(tag):
        return tag
    language, script, region, _ = get_subtags(tag)
    script = "" if script.startswith("Q") else script  # a private script has no name
    parsed = langcodes.Language.make(language=language, script=script or None, territory=region or None)
    return tag if parsed.display_name().startswith("Unknown language") else parsed.display_name(display_tag)


def match_tags(requested: str, tags: Iterable[str]) -> list[str]:
    """Return those of a file's `tags` that best fit the `requested` tag or name.

    `pt` fits both `pt-BR` and `pt-PT`, unless there is a plain `pt`. `pt-PT` fits `pt`, but never `pt-BR`.
    """
    distances = {tag: distance for tag in tags if (distance := _compute_distance(requested, tag)) is not None}
    return [tag for tag, distance in distances.items() if distance == min(distances.values())]


def _compute_distance(requested: str, tag: str) -> tuple[bool, ...] | None:
    """Return how `tag` differs from `requested`, the most significant difference first, or None if they conflict."""
    query, candidate = get_subtags(requested), get_subtags(tag)
    if {query.language, candidate.language} == {"no", "nb"}:  # written Norwegian is tagged in either way
        candidate = candidate._replace(language=query.language)
    if candidate.language.startswith(f"{query.language}-x-"):
        candidate = candidate._replace(language=query.language)
    if query.language != candidate.language or (query.region and candidate.region and query.region != candidate.region):
        return None
    other_script = query != candidate and get_script(requested) != get_script(tag)
    if other_script and (query.script or query.region) and (candidate.script or candidate.region):
        return None
    # Two members of one macrolanguage, such as `twi` and `fat`, have the same subtags but are spelt apart.
    spelt_apart = parse_tag(requested).lower().split("-")[0] != parse_tag(tag).lower().split("-")[0]
    is_transcription = "fonipa" in candidate.variants or candidate.script == "Zxxx"
    return (
        query.variants != candidate.variants and is_transcription,
        other_script,
        query.variants != candidate.variants,
        query.region != candidate.region,
        spelt_apart,
    )


@cache
def parse_language_label(label: str) -> str | None:
    """Return the tag that a column's label plainly gives, as `de`, `pt_BR`, "Wolof" and "Español (México)" do.

    Only well-known languages count, so that an everyday word is not taken for a label.
    """
    tag = parse_tag(label)
    if not is_tag(tag):
        return None
    language, script, region, variants = get_subtags(tag)
    if language.startswith("qaa"):
        return tag
    if is_tag(label.strip().replace("_", "-").partition("@")[0]):
        import langcodes

        # These are valid, by way of withdrawn codes and extended subtags: "in", "mo", "no-one".
        if not langcodes.tag_is_valid(tag) or re.fullmatch("in|mo|[a-z]+-[a-z]{3}", tag.lower()):
            return None
        return tag if len(language) == 2 or script or region or variants or _is_well_known(language) else None
    if len(language) > 2 and not _is_well_known(language):
        return None
    if len(label) > _MAX_AMBIGUOUS_NAME_LENGTH and _find_subtag("language", label, ("en",)):
        return tag
    usual_names = _get_names("language", language, (*_LABEL_LANGUAGES, language))
    name = _normalize_name(label.partition("(")[0])
    return tag if name in usual_names or (" " in name and usual_names & set(name.split())) else None


def _is_well_known(code: str) -> bool:
    import langcodes

    return langcodes.Language.make(language=code).speaking_population() >= _WELL_KNOWN_SPEAKERS


def _parse_name(name: str) -> str | None:
    """Return the tag for a language's name, which a region or a script may follow in brackets."""
    if tag := _find_subtag("language", name):
        return tag
    parts = re.fullmatch(r"([^()]+?)\s*\(([^()]+)\)\s*", name)
    if not parts or not (language := _find_subtag("language", parts[1])):
        return None
    subtag = _find_subtag("territory", parts[2]) or _find_subtag("script", parts[2])
    return f"{language}-{subtag}" if subtag else None


def _find_subtag(kind: str, name: str, name_languages: tuple[str, ...] = ("en", "und")) -> str | None:
    """Return the subtag that the whole of `name` names. `und` stands for the names in every language.

    langcodes also accepts a name that merely starts with a known one, and so finds a language in "evening".
    """
    is_capitalized, name = name.strip()[:1].isupper(), _normalize_name(name)
    for name_language in name_languages:
        subtag = _find_by_prefix(kind, name, name_language)
        if not subtag:
            continue
        if subtag != _find_by_prefix(kind, name[:-1], name_language):  # the match needs the last character
            return subtag
        # Only the names themselves can decide now. They are slow to import, so they are kept for likely cases.
        is_likely = is_capitalized or kind != "language" or _is_well_known(subtag)
        if is_likely and name in _get_names(kind, subtag, ["en"] if name_language == "en" else _list_name_languages()):
            return subtag
    return None


@cache
def _list_name_languages() -> list[str]:
    import langcodes

    codes = map("".join, product(ascii_lowercase, repeat=2))
    return [code for code in codes if langcodes.Language.make(language=code).has_name_data()]


def _find_by_prefix(kind: str, name: str, name_language: str) -> str | None:
    import langcodes

    try:
        return langcodes.find_name(kind, name, name_language).to_tag().removeprefix("und-")
    except LookupError:
        return None


def _get_names(kind: str, subtag: str, name_languages: Iterable[str]) -> set[str]:
    """Return the normalized names that `name_languages` have for a language, territory or script."""
    import langcodes

    language = langcodes.Language.get(subtag if kind == "language" else f"und-{subtag}", normalize=False)
    return {_normalize_name(getattr(language, f"{kind}_name")(code) or "") for code in name_languages}


def _normalize_name(name: str) -> str:
    return re.sub("[(),]", "", name.casefold().replace("-", " ")).strip()


class OtherLanguagesError(InputError):
    """A file does not hold the languages that were asked for, or holds more than two and none were."""

    def __init__(self, path: object, available: Iterable[str], requested: Sequence[str] = ()) -> None:
        query = f", but nothing from {requested[0]} to {' or '.join(requested[1:])}" if requested else ""
        super().__init__(
            f"{path} holds {format_list(list(available), 20) or 'no languages'}{query}. "
            "Name two of them with `languages=SOURCE TARGET`."
        )


def is_reversed(tags: Sequence[str], languages: Sequence[str]) -> bool | None:
    """Return whether `languages` asks for a file's two tags the other way round. None if it asks for others.

    A tag that the file does not give is empty, and may be any language.
    """
    if len(languages) != 2:
        return None if languages else False
    fits = [
        sum(1 if tag in match_tags(requested, tags) else -2 for requested, tag in zip(order, tags, strict=True) if tag)
        for order in (languages, languages[::-1])
    ]
    return None if max(fits) < 0 else fits[1] > fits[0]
