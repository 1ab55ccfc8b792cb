"""The steps of a run's log in words, for the page's status line and history."""

from typing import Any

from pictolex.core.decision import BULK
from pictolex.runs import actions
from pictolex.runs.history import Event, read_entry_events, read_step_events
from pictolex.runs.run import Run

# These are followed by the action's text.
TEXT_PHRASES = {
    "accept": "accepted ",
    BULK: "accepted in bulk ",
    "reject": "rejected ",
    "clear": "took back ",
    actions.ADD_TRANSLATION: "added ",
    actions.NOTE: "note ",
    actions.RESPELL: "respelled as ",
    actions.MERGE: "merged into ",
    actions.DISTINGUISH: "not the same word as ",
    actions.ADD_FORM: "added the form ",
    actions.REMOVE_FORM: "removed the form ",
    actions.PART_OF_SPEECH: "part of speech ",
    actions.DEFINITION: "definition ",
    actions.MOVE_GLOSS: "moved the gloss ",
}
# These are for an action whose text is empty, or means nothing to a reader.
PHRASES = {
    "none": "no translation",
    "reopen": "open again",
    actions.SETTLE: "settled the disagreement",
    actions.NOTE: "removed the note",
    actions.MERGE: "a headword again",
    actions.PART_OF_SPEECH: "removed the part of speech",
    actions.DEFINITION: "removed the definition",
    actions.ADD_ENTRY: "added the word",
    actions.MERGE_SENSE: "merged two senses",
    actions.ORDER_SENSES: "reordered the senses",
    actions.HOMOGRAPH: "moved a sense to another homograph",
    actions.CHOOSE_EXAMPLE: "chose an example",
    actions.DROP_EXAMPLE: "dropped an example",
    actions.ADD_PICTURE: "added a picture",
    actions.REMOVE_PICTURE: "removed a picture",
}
# After the first action of a step, these only carry out its consequences.
SECONDARY_ACTIONS = {actions.MOVE_GLOSS, actions.ORDER_SENSES, actions.HOMOGRAPH}


def describe_step(run: Run, step_id: int) -> dict[str, Any]:
    """`said` is what the step did, in pieces: every other one is the run's own text, in any script."""
    events = read_step_events(run, step_id)
    entry_ids = list(dict.fromkeys(event.entry_id for event in events))
    changes_headwords = any(event.action.name in actions.HEADWORD_CHANGES for event in events)
    # A moved form involves two entries, and the first was on the screen.
    word = run.get_word(entry_ids[0]) if len(entry_ids) == 1 or changes_headwords else None
    if word is None:
        is_bulk = all(event.action.name == BULK for event in events)
        said = [f"accepted {len(entry_ids):,} words in bulk" if is_bulk else f"decisions on {len(entry_ids):,} words"]
    else:
        phrase, *rest = _describe_actions(run, [event for event in events if event.entry_id == entry_ids[0]])
        said = ["", word, f": {phrase}", *rest]
    return {"id": step_id, "word": word, "said": said, "time": events[0].time, "changesHeadwords": changes_headwords}


def describe_history(run: Run, entry_id: int) -> list[dict[str, Any]]:
    """Return the steps on an entry and on those that are merged into it, the latest first."""
    steps: dict[tuple[int, int], list[Event]] = {}
    for other_id in (entry_id, *run.list_descendants(entry_id)):
        for event in read_entry_events(run, other_id):
            steps.setdefault((event.step_id, other_id), []).append(event)
    return [
        {
            "author": events[0].author,
            "time": events[0].time,
            "word": "" if other_id == entry_id else run.get_word(other_id),
            "said": _describe_actions(run, events),
            "undone": bool(events[0].is_undone),
        }
        for (_, other_id), events in sorted(steps.items(), reverse=True)
    ]


def _describe_actions(run: Run, events: list[Event]) -> list[str]:
    pieces: list[str] = []
    for name, text, _, is_overruled, language in (event.action for event in events):
        if name == actions.DELETE_NOTES or (pieces and name in SECONDARY_ACTIONS):
            continue
        phrase, text = (TEXT_PHRASES[name], text) if text and name in TEXT_PHRASES else (PHRASES.get(name, name), "")
        text = run.get_word(int(text)) if name in (actions.MERGE, actions.DISTINGUISH) and text else text
        prefix = ", " * bool(pieces) + "(overruled) " * is_overruled
        if len(run.gloss_languages) > 1 and name in actions.LANGUAGE_ACTIONS:
            prefix += f"({language or run.tags[1]}) "
        pieces += [prefix + phrase, text]
    return pieces or ["", ""]
