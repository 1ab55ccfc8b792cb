"""Edits to an entry's senses, as actions for the log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from pictolex.core.decision import CHECKED, Decision
from pictolex.core.entries import PARTS_OF_SPEECH, Candidate, Entry, Headword, Sense, group_homographs, group_senses
from pictolex.core.errors import InputError
from pictolex.runs.actions import (
    ADD_TRANSLATION,
    DEFINITION,
    HOMOGRAPH,
    MERGE_SENSE,
    MOVE_GLOSS,
    ORDER_SENSES,
    PART_OF_SPEECH,
    Action,
)
from pictolex.runs.history import extend_step, record_step
from pictolex.runs.run import Run
from pictolex.runs.schema import Prediction, encode_json

DEFINITION_SEPARATOR = "; "


def list_glosses(run: Run, entry: Entry) -> list[Candidate]:
    """Return the glosses that a dictionary would print, in all the gloss languages."""
    return [gloss for language in run.gloss_languages for gloss in entry.select_language(language).likely_translations]


def build_sense_actions(entry: Entry, field: str, value: str, target: str) -> list[Action]:
    """Set the PART_OF_SPEECH or the DEFINITION of the sense that has `target`. `entry` has one gloss language."""
    candidate = _get_candidate(entry, target)
    if field == DEFINITION:
        return [Action(field, value, candidate.sense_key, language=entry.language)] * (value != candidate.definition)
    if value not in (*PARTS_OF_SPEECH, candidate.part_of_speech, ""):
        raise InputError(f"The part of speech cannot be {value!r}. Choose from: {', '.join(PARTS_OF_SPEECH)}.")
    return [Action(field, value, candidate.sense_key)] * (value != candidate.part_of_speech)


class SenseEditor:
    """Builds the actions that restructure the senses of `list_glosses`. An empty sense key means a new one."""

    def __init__(self, run: Run, entry: Entry, language: str) -> None:
        self._run, self._entry, self._language = run, entry, language
        self._selected = entry.select_language(language)
        self._homographs = group_homographs(list_glosses(run, entry))
        self._senses = {sense.key: sense for homograph in self._homographs for sense in homograph}

    def add_glosses(self, sense_key: str, targets: Sequence[str]) -> list[Action]:
        """Accept `targets` as glosses of one sense. An entry with unread suggestions stays open."""
        if not targets:
            raise InputError("Type a gloss.")
        decision, name = self._selected.decision, ADD_TRANSLATION if self._selected.translations else "accept"
        unchecked = (target for target in targets if decision.get_status(target) != CHECKED)
        verdicts = [Action(name, target, language=self._language) for target in unchecked]
        return verdicts + self._move_glosses(sense_key, targets)

    def move_gloss(self, target: str, sense_key: str) -> list[Action]:
        return self._move_glosses(sense_key, [_get_candidate(self._selected, target).target])

    def merge_senses(self, sense_key: str, remaining_key: str) -> list[Action]:
        """The remaining sense gets both definitions, and keeps its part of speech if it has one."""
        merged, remaining = self._get_sense(sense_key), self._get_sense(remaining_key)
        if sense_key == remaining_key:
            raise InputError("A sense cannot be merged into itself.")
        actions = [Action(MERGE_SENSE, remaining_key, sense_key)]
        if merged.part_of_speech != remaining.part_of_speech:
            actions.append(Action(PART_OF_SPEECH, remaining.part_of_speech or merged.part_of_speech, remaining_key))
        for language in self._run.gloss_languages:
            definitions = self._entry.decision.select_language(language).definitions
            if added := definitions.get(sense_key):
                text = DEFINITION_SEPARATOR.join(dict.fromkeys(filter(None, (definitions.get(remaining_key), added))))
                actions.append(Action(DEFINITION, text, remaining_key, language=language))
        return actions

    def swap_senses(self, sense_key: str, other_key: str) -> list[Action]:
        swapped = {self._get_sense(sense_key).key: other_key, self._get_sense(other_key).key: sense_key}
        return [_order_senses(swapped.get(key, key) for key in self._senses)]

    def move_to_homograph(self, sense_key: str, member_key: str) -> list[Action]:
        """Put a sense in the homograph of `member_key`, or in a new one. All the senses get explicit numbers."""
        numbers = {
            sense.key: max(member.homograph for member in homograph) or index
            for index, homograph in enumerate(self._homographs, 1)
            for sense in homograph
        }
        key = self._get_sense(sense_key).key
        numbers[key] = numbers[self._get_sense(member_key).key] if member_key else max(numbers.values()) + 1
        stored = self._entry.decision.homographs
        return [Action(HOMOGRAPH, str(number), key) for key, number in numbers.items() if stored.get(key) != number]

    def _move_glosses(self, sense_key: str, targets: Sequence[str]) -> list[Action]:
        key = self._get_sense(sense_key).key if sense_key else self._create_key(targets[0])
        actions = [Action(MOVE_GLOSS, target, key, language=self._language) for target in targets]
        # Accepted glosses are listed before suggestions, so without an explicit order the senses would change ranks.
        return [*actions, _order_senses(dict.fromkeys([*self._senses, key]))]

    def _create_key(self, target: str) -> str:
        used_keys = {*self._entry.decision.merged_senses, *(gloss.sense_key for gloss in self._entry.candidates)}
        return next(key for number in count(1) if (key := f"{target}#{number}") not in used_keys)

    def _get_sense(self, sense_key: str) -> Sense:
        if sense_key not in self._senses:
            raise InputError(f"{self._entry.word} has no sense {sense_key!r}.")
        return self._senses[sense_key]


def record_verdicts(run: Run, actions: Mapping[int, Sequence[Action]], author: str | None) -> None:
    """Record one step, which also links each newly accepted gloss to the other gloss languages' senses."""
    if not (step_id := record_step(run, actions, author)) or len(run.gloss_languages) == 1:
        return
    for entry_id, entry_actions in actions.items():
        if any(action.name == MOVE_GLOSS for action in entry_actions):
            continue
        languages = {action.language for action in entry_actions if action.name == "accept" and not action.is_overruled}
        for language in sorted(languages):
            if (entry := run.get_entry(entry_id)) and (link := _find_link(run, entry, language)):
                moves = [Action(MOVE_GLOSS, gloss.target, link[1], language=language) for gloss in link[0].glosses]
                extend_step(run, step_id, {entry_id: moves})


def link_new_language(run: Run, candidates: list[Candidate], decision: Decision, language: str) -> list[Candidate]:
    """Return an entry's `candidates`, with the first gloss of a new `language` linked to the reviewed senses."""
    headword, decided = run.apply_decision(Prediction(Headword(""), candidates), decision)
    if not (link := _find_link(run, Entry(headword, tuple(decided), decision), language)):
        return candidates
    moved = {(language, gloss.target) for gloss in link[0].glosses}
    return [replace(c, sense_name=link[1]) if (c.language, c.target) in moved else c for c in candidates]


def _find_link(run: Run, entry: Entry, language: str) -> tuple[Sense, str] | None:
    """Return the first sense in `language`, if it has no other language, and the key of the first that lacks it.

    Unless the two are joined, a correction in one language splits a sense into two that have one language each.
    """
    selected, senses = entry.select_language(language), group_senses(list_glosses(run, entry))
    first_keys = [gloss.sense_key for gloss in selected.likely_translations[:1]]
    first = next((sense for sense in senses if sense.key in first_keys), None)
    lacking_key = next((sense.key for sense in senses if language not in sense.split_languages()), None)
    if first is None or lacking_key is None or len(first.split_languages()) > 1:
        return None
    is_edited = first.definition or any(gloss.target in selected.decision.gloss_senses for gloss in first.glosses)
    return None if is_edited else (first, lacking_key)


def _order_senses(sense_keys: Iterable[str]) -> Action:
    return Action(ORDER_SENSES, encode_json(list(sense_keys)))


def _get_candidate(entry: Entry, target: str) -> Candidate:
    if (candidate := next((other for other in entry.candidates if other.target == target), None)) is None:
        raise InputError(f"{target} is not a translation of {entry.word}.")
    return candidate
