"""The first stage: the options, checked against each other. Small files are read now, so that errors come early."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.feedback import Feedback
from pictolex.core.options import GLOSS_OPTIONS, Inputs, Ranking, Reading
from pictolex.core.pictures import PictureSets
from pictolex.core.tags import OtherLanguagesError, get_language_code, get_subtags, parse_tag
from pictolex.core.vocabulary import Vocabulary
from pictolex.corpus.language import Language
from pictolex.formats.documents import is_document
from pictolex.formats.files import require_path
from pictolex.formats.parallel import read_language_tags
from pictolex.pipeline.arguments import check_sides, is_image_directory, is_path, load_dictionary, load_words

SIDE_NAMES = ("source", "target")
MAX_TARGETS = 16
TEXT_OPTIONS = ("parallel", "documents", "text")
IMAGE_OPTIONS = ("images", "captions")
PAIRED_OPTIONS = (*IMAGE_OPTIONS, "vectors", *TEXT_OPTIONS)
SINGLE_PATH_OPTIONS = (*IMAGE_OPTIONS, "parallel")
FILE_OPTIONS = ("seed", "accepted", "rejected", "words", "candidates", "stop_words", "glossary")
PAIR_LIST_NAMES = {"seed": "seed", "accepted": "accepted pairs", "rejected": "rejected pairs"}

# Each kind of evidence that a method may need, and the options that give it.
OPTIONS_BY_KIND = {
    "pictures": IMAGE_OPTIONS,
    "source pictures": IMAGE_OPTIONS,
    "picture files": IMAGE_OPTIONS,
    "vectors": ("vectors", *TEXT_OPTIONS),
    "text": TEXT_OPTIONS,
    "sentence pairs": ("parallel",),
    "aligned text": ("documents", "parallel"),
}
TEXT_KINDS = frozenset({"text", "sentence pairs", "aligned text"})
IMAGE_KINDS = frozenset({"pictures", "source pictures", "picture files"})


class Target(NamedTuple):
    """The inputs of one target. The references of one gloss language share them."""

    raw: Inputs  # with the source and this target for sides. Only `parallel` keeps all its values
    language: Language
    gloss_language: str  # as in `Candidate.language`
    seed: Dictionary | None
    stored_feedback: Feedback  # of a saved run's reviewers
    feedback: Feedback  # the same, with the `accepted` and `rejected` pairs that do not contradict it
    candidates: Vocabulary | None


@dataclass(frozen=True, eq=False)
class ValidatedInputs:
    """A stage sees the source and the target at `target_index`. `by_target` has that view for each of the `targets`.

    `lists` are the sources to translate and the allowed targets, and the model is fitted to `model_lists`. The two
    differ only where a saved run is asked for more words, which must not change its model.
    """

    reading: Reading
    ranking: Ranking
    tags: tuple[str, ...]  # of the source and each target, as named or as a file gives them; empty if they are unknown
    source_language: Language
    listed_sources: Vocabulary | None
    queries: Vocabulary | None
    targets: tuple[Target, ...]
    target_index: int = 0
    is_lookup: bool = False  # the sources are scored as if they had been part of the saved run's list
    excludes_shared_images: bool = False  # those that both sides have

    @property
    def by_target(self) -> list[ValidatedInputs]:
        return [replace(self, target_index=index) for index in range(len(self.targets))]

    @property
    def target(self) -> Target:
        return self.targets[self.target_index]

    @property
    def is_further_reference(self) -> bool:
        """Whether an earlier target has the same gloss language."""
        return any(other.gloss_language == self.target.gloss_language for other in self.targets[: self.target_index])

    @property
    def raw(self) -> Inputs:
        return self.target.raw

    @property
    def languages(self) -> tuple[Language, Language]:
        return self.source_language, self.target.language

    @property
    def seed(self) -> Dictionary | None:
        return self.target.seed

    @property
    def feedback(self) -> Feedback:
        return self.target.feedback

    @property
    def lists(self) -> tuple[Vocabulary | None, Vocabulary | None]:
        return self.queries or self.listed_sources, self.target.candidates

    @property
    def model_lists(self) -> tuple[Vocabulary | None, Vocabulary | None]:
        return self.listed_sources, self.target.candidates

    @property
    def gloss_targets(self) -> dict[str, Target]:
        """The inputs of each gloss language, by `Candidate.language`."""
        return {target.gloss_language: target for target in self.targets}

    def get_all_sides(self, option: str) -> Sequence[Any]:
        """Return the source's value of `option` and each target's, or else what `get_sides` returns."""
        sides = self.get_sides(option)
        if option == "parallel" or len(sides) < 2:
            return sides
        return [sides[0], *(getattr(target.raw, option)[1] for target in self.targets)]

    def get_gloss_sides(self, option: str) -> Sequence[Any]:
        """Return the values of `option` as they were given: the source's, and one for each gloss language."""
        sides = self.get_all_sides(option)
        if option == "parallel" or len(sides) < 2:
            return sides
        return [sides[0], *(getattr(target.raw, option)[1] for target in self.gloss_targets.values())]

    def get_sides(self, option: str) -> Sequence[Any]:
        """Return the one or two values of an option that has sides, or none."""
        return _get_sides(self.raw, option) or ()

    def get_listed_words(self, side: int) -> list[str]:
        """Return every word that the text of `side` must keep whole."""
        return list(dict.fromkeys([*(self.model_lists[side] or ()), *(self.lists[side] or ())]))

    @property
    def seeds(self) -> dict[str, Dictionary]:
        """The seed of each gloss language that has one, by `Candidate.language`."""
        return {target.gloss_language: target.seed for target in self.targets if target.seed}

    @property
    def paths(self) -> list[object]:
        """Every input, so that no output overwrites one."""
        paired = [side for option in (*PAIRED_OPTIONS, "lemmas") for side in self.get_all_sides(option)]
        return [*paired, *(getattr(target.raw, option) for target in self.targets for option in FILE_OPTIONS)]

    @property
    def image_side_count(self) -> int:
        """Either both sides have images, or the source alone, or neither."""
        return max(len(self.get_sides(option)) for option in IMAGE_OPTIONS)

    @property
    def kinds(self) -> set[str]:
        """The kinds of evidence that the inputs are, or can be made into."""
        kinds = {kind for kind, options in OPTIONS_BY_KIND.items() if any(map(self.get_sides, options))}
        images = self.get_sides("images")
        if len(images) < 2 or not all(map(is_image_directory, images)):
            kinds.discard("picture files")
        return kinds if self.image_side_count == 2 else kinds - {"pictures"}

    def require_kinds(self, kinds: Iterable[str], purpose: str) -> None:
        missing = set(kinds) - self.kinds
        if self.image_side_count == 1 and missing & IMAGE_KINDS:
            raise InputError(
                f"{purpose} compares pictures. Give both sides' `images` or `captions`, or use `method=auto`."
            )
        for kind in sorted(missing):
            if kind == "picture files":
                raise InputError(f"{purpose} needs the pictures themselves. Give `images` two folders, not features.")
            options = " or ".join(f"`{option}`" for option in OPTIONS_BY_KIND[kind])
            raise InputError(f"{purpose} needs {kind}. Add {options}.")

    def require_one_target(self, purpose: str) -> None:
        if len(self.targets) > 1:
            raise InputError(f"{purpose} takes one target, not {len(self.targets)}. Give `languages` two tags.")

    def load_pairs(self, pairs: Any, name: str) -> Dictionary:
        tags = _parse_named_tags(self.reading) or _read_parallel_tags(self.raw, self.reading)
        return _load_pairs(pairs, name, self.reading, tags)


def load_inputs(
    options: Mapping[str, Any], stored_feedback: Feedback | None = None, queries: Sequence[str] | None = None
) -> ValidatedInputs:
    """`options` are keywords of `induce`. `queries` are the sources to translate, if they are not those of `words`."""
    raw, reading, ranking = Inputs.pick(options), Reading.pick(options), Ranking.pick(options)
    tags = _unify_tags(_parse_named_tags(reading) or _read_parallel_tags(raw, reading))
    _check_side_counts(raw, tags)
    _check_documents(raw)
    gloss_tags = list(dict.fromkeys(tags[1:])) or [""]
    raws = _split_by_gloss_language(raw, gloss_tags)
    seeds, accepted, rejected = (_load_pair_lists(option, raw, raws, reading, tags) for option in PAIR_LIST_NAMES)
    tags = tags or (seeds[0].tags if seeds[0] else ())
    source_language, targets = Language(tags[0] if tags else ""), []
    for tag in tags[1:] or [""]:
        index, language = gloss_tags.index(tag) if len(gloss_tags) > 1 else 0, Language(tag)
        gloss_language = tag if index else ""
        stored = (stored_feedback or Feedback()).select_language(gloss_language)
        feedback = _merge_feedback(stored, accepted[index], rejected[index])
        candidates = _load_list(raws[index].candidates, language, reading)
        targets.append(Target(raws[index], language, gloss_language, seeds[index], stored, feedback, candidates))
    sources = _load_list(raw.words, source_language, reading)
    queried = source_language.vocabulary(queries) if queries else None
    return ValidatedInputs(reading, ranking, tags, source_language, sources, queried, tuple(targets))


def _load_list(words: Any, language: Language, reading: Reading) -> Vocabulary | None:
    return None if words is None else language.vocabulary(load_words(words, reading.encoding))


def _unify_tags(tags: tuple[str, ...]) -> tuple[str, ...]:
    """Spell the tags of one gloss language alike, as its first target has it."""
    if len(tags) < 3:
        return tags
    spellings = {get_subtags(tag): tag for tag in reversed(tags[1:])}
    return tags[0], *(spellings[get_subtags(tag)] for tag in tags[1:])


def _check_side_counts(raw: Inputs, tags: tuple[str, ...]) -> None:
    """`parallel` has a value for each target, and the other options have one for each gloss language."""
    target_count, language_count = len(tags[1:]) or 1, len(set(tags[1:])) or 1
    if len(tags) == 1:
        raise InputError("`languages` takes at least two tags: the source language's, then each target's.")
    if target_count > MAX_TARGETS:
        raise InputError(f"`languages` names {target_count} targets, and the limit is {MAX_TARGETS}.")
    if language_count < target_count and raw.parallel is None:
        raise InputError(
            "`languages` repeats a target's tag, which stands for a further text in `parallel`. Give that."
        )
    for option in PAIRED_OPTIONS:
        count = target_count if option == "parallel" else language_count
        check_sides(f"`{option}`", _get_sides(raw, option), option in SINGLE_PATH_OPTIONS, count)
        _check_sides_differ(raw, option)
    if raw.lemmas is not None and (is_path(raw.lemmas) or len(raw.lemmas) != 1 + language_count):
        tables = "two tables, the source's and the target's"
        tables = tables if language_count == 1 else "a table for the source and one for each gloss language"
        raise InputError(f"`lemmas` takes {tables}. Give - for a side that has none.")


def _split_by_gloss_language(raw: Inputs, gloss_tags: Sequence[str]) -> list[Inputs]:
    """Return the two-sided inputs of each gloss language. A value that names no language belongs to the first."""
    changes: list[dict[str, Any]] = [{} for _ in gloss_tags]
    for option in {*PAIRED_OPTIONS, "lemmas"} - {"parallel"}:
        source, *targets = _get_sides(raw, option) or [None]
        for change, target in zip(changes, targets, strict=False):
            change[option] = source, target
    for option in GLOSS_OPTIONS:
        value = getattr(raw, option)
        values = _parse_values_by_tag(option, value, gloss_tags) or {0: value}
        for index, change in enumerate(changes):
            change[option] = values.get(index)
    return [replace(raw, **change) for change in changes]


def _parse_values_by_tag(option: str, value: Any, gloss_tags: Sequence[str]) -> dict[int, Any]:
    """If `value` maps tags to inputs, and not words to their translations, return those by index in `gloss_tags`."""
    if not isinstance(value, Mapping) or len(value) > MAX_TARGETS:
        return {}
    indices = {get_subtags(tag): index for index, tag in enumerate(gloss_tags)}
    unknown = [key for key in value if get_subtags(str(key)) not in indices]
    has_files = any(isinstance(element, os.PathLike) for element in value.values())
    if unknown and has_files:
        raise InputError(f"`{option}` has a file for {unknown[0]}, which is no target's tag in `languages`.")
    is_by_tag = has_files or (len(gloss_tags) > 1 and not unknown)
    return {indices[get_subtags(tag)]: element for tag, element in value.items()} if is_by_tag else {}


def _load_pair_lists(
    option: str, raw: Inputs, raws: Sequence[Inputs], reading: Reading, tags: tuple[str, ...]
) -> list[Dictionary | None]:
    """Return the pairs of `option` for each gloss language. A file that names its languages serves all that it has."""
    shared, name = getattr(raw, option), PAIR_LIST_NAMES[option]
    dictionaries, errors = list[Dictionary | None](), list[OtherLanguagesError]()
    for target_raw, tag in zip(raws, dict.fromkeys(tags[1:]) or [""], strict=True):
        value, dictionary = getattr(target_raw, option), None
        try:
            if value or (value is not None and option == "seed"):
                dictionary = _load_pairs(value, name, reading, tags and (tags[0], tag))
            elif is_path(shared) and shared:
                dictionary = _load_pairs(shared, name, reading, (tags[0], tag))
                is_named = dictionary.tags and get_language_code(dictionary.tags[1]) == get_language_code(tag)
                dictionary = dictionary if is_named else None
        except OtherLanguagesError as error:
            errors.append(error)
        dictionaries.append(dictionary)
    if errors and not (is_path(shared) and any(dictionaries)):
        raise errors[0]
    return dictionaries


def _get_sides(raw: Inputs, option: str) -> Any:
    value = getattr(raw, option)
    is_single = is_path(value) or (option == "images" and isinstance(value, PictureSets | Mapping))
    return [value] if is_single and option in SINGLE_PATH_OPTIONS else value


def _check_sides_differ(raw: Inputs, option: str) -> None:
    """One file of vectors, or directory of images, may hold both languages if two lists say which word is whose."""
    sides = _get_sides(raw, option) or []
    is_split = option in ("vectors", "images") and raw.words is not None and raw.candidates is not None
    for (index, path), (_, other) in combinations(enumerate(sides), 2) if all(map(is_path, sides)) else ():
        if is_split or not Path(path).samefile(other):
            continue
        if index and option == "parallel":
            raise InputError(f"`parallel` has {path} twice, so it would agree with itself. Give each target once.")
        hint = " A file that holds both languages is given once." if option == "parallel" else ""
        if not index:
            raise InputError(
                f"`{option}` has {path} on both sides, so each word would translate as itself. "
                f"Give the source language's, then the target's.{hint}"
            )


def _check_documents(raw: Inputs) -> None:
    """A document's sentences can be aligned only with those of another document."""
    for option in ("parallel", "documents"):
        sides = _get_sides(raw, option) or []
        documents = [side for side in sides if is_path(side) and is_document(side)]
        if documents and any(is_path(side) and Path(side).is_dir() for side in sides):
            raise InputError(f"`{option}` has a directory and {documents[0]}. Give two documents, or two directories.")
        if documents and (option == "documents" or len(sides) == 1 or not all(map(is_path, sides))):
            raise InputError(f"{documents[0]} is one document. Give it and its translation as `parallel`.")


def _parse_named_tags(reading: Reading) -> tuple[str, ...]:
    return tuple(map(parse_tag, reading.languages or ()))


def _read_parallel_tags(raw: Inputs, reading: Reading) -> tuple[str, ...]:
    sides = _get_sides(raw, "parallel")
    if not isinstance(sides, tuple | list) or not sides or not all(map(is_path, sides)) or any(map(is_document, sides)):
        return ()
    return read_language_tags(list(map(require_path, sides)), reading.encoding)


def _load_pairs(pairs: Any, name: str, reading: Reading, tags: tuple[str, ...]) -> Dictionary:
    """`tags` that were named must be in the file. The parallel text's only help to choose among its languages."""
    if reading.languages:
        return load_dictionary(pairs, name, reading.encoding, tags)
    for requested in (tags, tuple(map(get_language_code, tags))) if tags else ():
        with suppress(OtherLanguagesError):
            return load_dictionary(pairs, name, reading.encoding, requested)
    return load_dictionary(pairs, name, reading.encoding)


def _merge_feedback(stored: Feedback, accepted: Dictionary | None, rejected: Dictionary | None) -> Feedback:
    stored_accepted, stored_rejected = set(stored.accepted), set(stored.rejected)
    return replace(
        stored,
        accepted=[
            *stored.accepted,
            *(pair for pair in (accepted.pairs if accepted else ()) if pair not in stored_rejected),
        ],
        rejected=[
            *stored.rejected,
            *(pair for pair in (rejected.pairs if rejected else ()) if pair not in stored_accepted),
        ],
    )
