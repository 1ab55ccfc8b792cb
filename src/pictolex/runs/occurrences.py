"""The segments in which a headword occurs, and a reviewer's choice of examples among them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pictolex.core.entries import Entry, Headword
from pictolex.core.errors import InputError
from pictolex.corpus.concordance import ConcordanceLine, build_concordance_line
from pictolex.runs.actions import CHOOSE_EXAMPLE, Action
from pictolex.runs.run import Run, hash_sentence


class Example(NamedTuple):
    source: ConcordanceLine
    target: ConcordanceLine
    reference: str  # empty if the text has none


def read_example(run: Run, headword: Headword, target: str, segment_id: int, language: str = "") -> Example | None:
    """Return a segment, shortened to the part around `headword` and `target`, or None if the run lacks it.

    Of several reference texts in `language`, the translation is the first that has `target`.
    """
    if not (segment := run.get_segment(segment_id)):
        return None
    (reference, texts), gloss = segment, Headword(target, forms=tuple(run.list_target_forms(target, language)))
    lines = [build_concordance_line(texts[index] or "", gloss) for index in run.list_text_indices(language)]
    translation = max(lines, key=lambda line: (bool(line.word), any(line)))
    return Example(build_concordance_line(texts[0], headword), translation, reference)


def iter_occurrences(run: Run, headword: Headword, start: int = 0) -> Iterator[int]:
    """Yield the ids, from `start`, of the stored segments whose source text has one of the headword's forms."""
    language = run.languages[0]
    keys = set(map(language.key, headword.forms or [headword.text]))
    pattern, forms = re.compile("|".join(map(re.escape, keys))), Headword("", forms=tuple(keys))
    for segment_id, text in _iter_source_texts(run, start):
        if pattern.search(folded := language.key(text)) and build_concordance_line(folded, forms).word in keys:
            yield segment_id


def build_example_action(run: Run, entry: Entry, name: str, sense_key: str, segment_id: str) -> Action:
    """`name` is CHOOSE_EXAMPLE or DROP_EXAMPLE. The log has the sentence's digest, since new text changes the ids."""
    if all(candidate.sense_key != sense_key for candidate in entry.candidates):
        raise InputError(f"{entry.word} has no sense {sense_key!r}.")
    if not re.fullmatch(r"-?[0-9]{1,18}", segment_id) or not (segment := run.get_segment(int(segment_id))):
        raise InputError(f"The run has no segment {segment_id!r}.")
    digest = hash_sentence(segment[1][0])
    if name == CHOOSE_EXAMPLE:
        run.execute("INSERT OR REPLACE INTO examples VALUES (?, ?)", (digest, int(segment_id)))
    return Action(name, digest, sense_key)


def relocate_examples(run: Run) -> None:
    """Find the chosen examples in a new text. One that it lacks has no segment until a later text has it."""
    run.execute("UPDATE examples SET segment_id = NULL")
    missing = set(run.query_column("SELECT digest FROM examples"))
    for segment_id, text in _iter_source_texts(run, 0) if missing else ():
        if (digest := hash_sentence(text)) in missing:
            missing.remove(digest)
            run.execute("UPDATE examples SET segment_id = ? WHERE digest = ?", (segment_id, digest))


def _iter_source_texts(run: Run, start: int) -> Iterator[tuple[int, str]]:
    return run.execute("SELECT id, coalesce(json_extract(texts, '$[0]'), '') FROM segments WHERE id >= ?", [start])
