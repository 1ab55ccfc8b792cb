"""Selecting the source and the targets among the languages of a file's translation units."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.core.segment import Segment
from pictolex.core.tags import (
    OtherLanguagesError,
    get_language_code,
    get_script,
    get_subtags,
    is_reversed,
    is_tag,
    match_tags,
    parse_tag,
)
from pictolex.formats.files import PathLike

# A unit's reference, its languages' tags, and its text in each. One that is not translated has at most its source.
type Unit = tuple[str, tuple[str, ...], Sequence[str]]

SAMPLE_UNITS = 500  # the languages are chosen from these
# Such as menu.open, ERROR_404, openFile, app/title and 10452: a key that a program looks a message up by.
MESSAGE_KEY = re.compile(
    r"(?a)(?=[\w.:/#@$\[\]-]+$)(?:.*(?:[A-Za-z\d][._:/]+\w\w|[a-z]{2}[A-Z][a-z]|\w-\w+-\w|\d{3}).*|\d+)"
)
MIN_KEY_FRACTION = 0.7


class Translations(NamedTuple):
    """`tags` are the file's own for the source and each target, or empty. `segments` are read as they are consumed."""

    tags: tuple[str, ...]
    segments: Iterator[Segment]


def select_languages(
    path: PathLike, units: Iterator[Unit], languages: tuple[str, ...], declared_source: str = ""
) -> Translations:
    """Without `languages`, the file must hold two. Its source is `declared_source`, or else the first."""
    sample: list[Unit] = []
    while not any(len(tags) > 1 for _, tags, _ in sample[-SAMPLE_UNITS:]):
        if not (batch := list(islice(units, SAMPLE_UNITS))):
            raise InputError(
                f"{path} holds no translated segment, or only drafts and fuzzy or rejected ones. "
                "Give a file whose translations are confirmed."
            )
        sample += batch
    translated = [unit for unit in sample if len(unit[1]) > 1]
    check_source_is_text(path, [texts[0] for _, _, texts in translated if texts[0] != texts[1]])
    tag_groups = [tags for tags in dict.fromkeys(tags for _, tags, _ in sample) if len(tags) > 1 or any(tags)]
    if all(len(tags) == 2 and not all(tags) for _, tags, _ in translated):  # XLIFF need not name its target language
        return Translations((), orient_units(chain(sample, units), bool(is_reversed(translated[0][1], languages))))
    requested = languages or _get_only_languages(path, tag_groups, declared_source)
    requested = [_narrow_tag(path, tag, tag_groups) for tag in requested]
    return Translations(tuple(map(parse_tag, requested)), _select_texts(path, chain(sample, units), requested))


def check_source_is_text(path: PathLike, sources: Sequence[str]) -> None:
    keys = [source for source in sources if MESSAGE_KEY.fullmatch(source[:200])]
    if len(keys) > max(1, MIN_KEY_FRACTION * len(sources)):
        raise InputError(
            f"{path} has keys, such as {keys[0]!r}, in place of source text, so it holds only one language. "
            "Give `parallel` one such file for each language, and they are joined by key."
        )


def _is_key(source: str, target: str) -> bool:
    """Return whether one message of a file of sentences has a key as its source."""
    return " " not in source and " " in target and source not in target and bool(MESSAGE_KEY.fullmatch(source[:200]))


def orient_units(units: Iterable[Unit], is_backward: bool) -> Iterator[Segment]:
    """Yield the translated units of a bilingual file, with the target first if `is_backward`."""
    for reference, _, texts in units:
        if len(texts) == 2 and not _is_key(*texts):
            yield Segment(reference, tuple(texts[::-1] if is_backward else texts))


def _get_only_languages(path: PathLike, tag_groups: list[tuple[str, ...]], declared_source: str) -> Sequence[str]:
    """Return the two languages of a file, its source first. Regions that share no unit are read together."""
    tags = list({get_subtags(tag): tag for tags in tag_groups for tag in tags}.values())
    if is_tag(parse_tag(declared_source)):
        tags = sorted(tags, key=lambda tag: tag not in match_tags(declared_source, tags))
    if len(tags) == 2:
        return tags
    codes = list(dict.fromkeys(map(get_language_code, tags)))
    variants = [[tag for tag in tags if get_language_code(tag) == code] for code in codes]
    has_several_scripts = any(len(set(map(get_script, code_tags))) > 1 for code_tags in variants)
    if len(codes) != 2 or any(len(set(group)) > 2 for group in tag_groups) or has_several_scripts:
        raise OtherLanguagesError(path, tags)
    return [code_tags[0] if len(code_tags) == 1 else code for code, code_tags in zip(codes, variants, strict=True)]


def _narrow_tag(path: PathLike, requested: str, tag_groups: list[tuple[str, ...]]) -> str:
    """Where `es` matches two texts of one unit, return the first one's tag, so that regions are not mixed."""
    for tags in tag_groups:
        if len(matches := match_tags(requested, tags)) > 1:
            log.warning(
                "%s holds %s. Only %s is read; `languages` can name another.", path, format_list(matches), matches[0]
            )
            return matches[0]
    return requested


def _find_indices(tags: tuple[str, ...], requested: Sequence[str]) -> list[int]:
    """Return each requested language's index in `tags`, or -1. Return none if the source or all targets lack one."""
    indices: list[int] = []
    for language in requested:
        unused = (index for index, tag in enumerate(tags) if tag in match_tags(language, tags) and index not in indices)
        indices.append(next(unused, -1))
    return indices if indices[0] >= 0 and max(indices[1:]) >= 0 else []


def _select_texts(path: PathLike, units: Iterator[Unit], requested: Sequence[str]) -> Iterator[Segment]:
    indices_by_tags: dict[tuple[str, ...], list[int]] = {}
    read_count = skipped_count = 0
    for reference, tags, texts in units:
        if (indices := indices_by_tags.get(tags)) is None:
            indices = indices_by_tags[tags] = _find_indices(tags, requested)
        if not indices or (" " not in texts[0] and _is_key(texts[0], texts[1])):
            skipped_count += 1
            continue
        read_count += 1
        yield Segment(reference, tuple([texts[index] if index >= 0 else "" for index in indices]))
    selected = {tags: indices for tags, indices in indices_by_tags.items() if indices}
    if not selected:
        raise OtherLanguagesError(path, filter(None, dict.fromkeys(chain(*indices_by_tags))), requested)
    source, *targets = (
        " and ".join(dict.fromkeys(tags[indices[side]] for tags, indices in selected.items() if indices[side] >= 0))
        for side in range(len(requested))
    )
    if not all(targets):
        raise OtherLanguagesError(path, dict.fromkeys(chain(*selected)), [source, requested[1 + targets.index("")]])
    skipped = f"; skipped {skipped_count:,} that are unfinished or lack one of these" if skipped_count else ""
    log.info("%s: read %s pairs, from %s to %s%s", path, f"{read_count:,}", source, ", ".join(targets), skipped)
