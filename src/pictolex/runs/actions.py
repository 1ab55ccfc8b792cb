"""The actions that the log can hold, and what each does to a decision."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from pictolex.core.decision import BULK, CHECKED, NONE, OPEN, Decision

Change = Callable[[Decision, str], Decision]

ADD_TRANSLATION = "add translation"
VERDICTS: dict[str, Change] = {
    "accept": Decision.accept,
    "reject": Decision.reject,
    "clear": Decision.clear,
    "none": lambda decision, _: decision.mark_untranslatable(),
    "reopen": lambda decision, _: decision.reopen(),
    ADD_TRANSLATION: Decision.add_translation,
}
NOTE, DELETE_NOTES, SETTLE = "note", "delete notes", "settle"

# The text of MERGE is the id of the parent entry, or is empty to end a merge.
ADD_ENTRY, RESPELL, MERGE, ADD_FORM, REMOVE_FORM = "add entry", "respell", "merge", "add form", "remove form"
HEADWORD_CHANGES: dict[str, Change] = {
    ADD_ENTRY: lambda decision, _: replace(decision, is_added=True),
    RESPELL: Decision.respell,
    MERGE: lambda decision, parent: replace(decision, merged_into=int(parent) if parent else None),
    ADD_FORM: Decision.add_form,
    REMOVE_FORM: Decision.remove_form,
}
# The text of DISTINGUISH is an entry id, that of ORDER_SENSES a JSON array of sense keys, and the others' a picture id.
DISTINGUISH, ADD_PICTURE, REMOVE_PICTURE, ORDER_SENSES = "distinguish", "add picture", "remove picture", "order senses"
ENTRY_CHANGES: dict[str, Change] = {
    **HEADWORD_CHANGES,
    DELETE_NOTES: lambda decision, _: replace(decision, notes={}),
    DISTINGUISH: lambda decision, text: replace(decision, distinct_ids=(*decision.distinct_ids, int(text))),
    ADD_PICTURE: lambda decision, text: decision.add_picture(int(text)),
    REMOVE_PICTURE: lambda decision, text: decision.remove_picture(int(text)),
    ORDER_SENSES: lambda decision, text: replace(decision, sense_order=tuple(json.loads(text))),
}

# These take the sense key, and then the text. That of MERGE_SENSE is the remaining sense's key, that of MOVE_GLOSS
# the gloss that joins the sense, and that of CHOOSE_EXAMPLE and DROP_EXAMPLE the digest of a source sentence.
PART_OF_SPEECH, DEFINITION, HOMOGRAPH = "part of speech", "definition", "homograph"
MERGE_SENSE, MOVE_GLOSS, CHOOSE_EXAMPLE, DROP_EXAMPLE = "merge sense", "move gloss", "choose example", "drop example"
SENSE_CHANGES: dict[str, Callable[[Decision, str, str], Decision]] = {
    PART_OF_SPEECH: lambda decision, key, tag: replace(
        decision, parts_of_speech={**decision.parts_of_speech, key: tag}
    ),
    DEFINITION: lambda decision, key, text: replace(decision, definitions={**decision.definitions, key: text}),
    HOMOGRAPH: lambda decision, key, number: replace(decision, homographs={**decision.homographs, key: int(number)}),
    MERGE_SENSE: Decision.merge_sense,
    MOVE_GLOSS: lambda decision, key, gloss: replace(decision, gloss_senses={**decision.gloss_senses, gloss: key}),
    CHOOSE_EXAMPLE: lambda decision, key, digest: decision.set_example(key, digest, is_chosen=True),
    DROP_EXAMPLE: lambda decision, key, digest: decision.set_example(key, digest, is_chosen=False),
}
LANGUAGE_ACTIONS = {*VERDICTS, BULK, SETTLE, DEFINITION, MOVE_GLOSS}  # the others apply to every gloss language


class Action(NamedTuple):
    """An action that `is_overruled` by an earlier decision counts only as its author's opinion."""

    name: str
    text: str = ""
    sense_key: str = ""
    is_overruled: bool = False
    language: str = ""

    def applies_to(self, language: str) -> bool:
        return self.language == language or self.name not in LANGUAGE_ACTIONS


def diff_verdicts(before: Decision, after: Decision, language: str = "") -> list[Action]:
    """Return the fewest verdicts that turn `before` into `after`, so that undoing them leaves others' work intact."""
    return [Action(name, target, language=language) for name, target in _iter_changed_verdicts(before, after)]


def _iter_changed_verdicts(before: Decision, after: Decision) -> Iterator[tuple[str, str]]:
    is_same_kind = (before.state == BULK) == (after.state == BULK)
    retained = [target for target in before.accepted if target in after.accepted and is_same_kind]
    is_reopened = before.state == CHECKED and after.state == OPEN  # only clearing every translation opens an entry
    if is_reopened or list(after.accepted[: len(retained)]) != retained:  # or their order has changed
        retained = []
    if before.state == NONE and after.state != NONE:
        yield "reopen", ""
    dropped = [
        *(target for target in before.accepted if target not in retained and after.state != NONE),
        *(target for target in before.rejected if target not in after.accepted or after.state == BULK),
    ]
    yield from (("clear", target) for target in dropped if target not in after.rejected)
    yield from (("reject", target) for target in after.rejected if target not in before.rejected)
    added = [target for target in after.accepted if target not in retained]
    if before.state == OPEN and after.state == CHECKED:  # which may only confirm what was added to an open entry
        added = added or retained[:1]
    name = {BULK: BULK, OPEN: ADD_TRANSLATION}.get(after.state, "accept")
    yield from ((name, target) for target in added)
    if after.state == NONE and before.state != NONE:
        yield "none", ""
