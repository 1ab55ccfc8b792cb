"""The append-only log of who did what and when, and the decisions that result from replaying it.

A step is one reviewer's actions at one time. An undo is one more step, which cancels an earlier one.
"""

import getpass
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from pictolex.core.decision import (
    BULK,
    CHECKED,
    NONE,
    OPEN,
    REJECTED,
    SUGGESTED,
    UNDECIDED,
    Conflict,
    Decision,
    combine_languages,
)
from pictolex.core.errors import InputError
from pictolex.core.typed import one_line
from pictolex.runs.actions import ADD_ENTRY, ENTRY_CHANGES, MERGE, NOTE, SENSE_CHANGES, SETTLE, VERDICTS, Action
from pictolex.runs.listing import Indexer
from pictolex.runs.run import Run
from pictolex.runs.schema import encode_decision, encode_json

ENTRIES_WITH_MERGE = f"""
SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM actions WHERE entry_id = value AND name = '{MERGE}')
"""
IS_UNDONE = "EXISTS (SELECT 1 FROM steps AS later WHERE later.undoes = steps.id)"
IS_UNDOABLE_BY = f"author IN (?, '') AND undoes IS NULL AND NOT {IS_UNDONE}"  # anyone may undo an anonymous step


class Event(NamedTuple):
    step_id: int
    author: str
    time: str
    entry_id: int
    action: Action
    is_undone: bool = False


class Replay:
    """An entry's decision so far in one gloss language, and each reviewer's opinion, from which conflicts follow."""

    def __init__(self) -> None:
        self.decision = UNDECIDED
        self.opinions: dict[str, Decision] = {}
        self.verdict_authors: dict[str, str] = {}
        self.merge_step_id = 0

    def apply_step(self, events: Sequence[Event]) -> None:
        author = events[0].author
        if author in self.opinions and any(e.action.name in VERDICTS and not e.action.is_overruled for e in events):
            # A reviewer who decides again has seen the current decision, so only their new verdicts can conflict.
            self.opinions[author] = _drop_conflicts(self.opinions[author], self.decision)
        for event in events:
            self._apply_event(event)

    def merge_child(self, child: Replay) -> None:
        """Add the verdicts of a merged entry, under their authors' names. Where the two differ, the parent's stand.

        A parent that nobody has checked stays open, since its own candidates have not been read.
        """
        decision, added = self.decision, child.decision
        for target in added.rejected:
            if decision.get_status(target) == SUGGESTED:
                decision = decision.reject(target)
        for target in added.accepted:
            if added.state == BULK:
                decision = decision.accept_in_bulk(target) if decision.state == BULK else decision
            elif decision.state != NONE and target not in decision.rejected:
                decision = replace(decision.accept(target), state=CHECKED if decision.state == CHECKED else OPEN)
        self.decision = decision.merge_edits(added)
        self.verdict_authors = child.verdict_authors | self.verdict_authors
        for author, opinion in child.opinions.items():
            combined = self.opinions.get(author, UNDECIDED)
            for change, targets in ((Decision.reject, opinion.rejected), (Decision.accept, opinion.accepted)):
                for target in targets:
                    combined = change(combined, target)
            self.opinions[author] = combined

    def get_decision(self) -> Decision:
        decision = self.decision
        conflicts = tuple(
            Conflict(author, *verdict)
            for author, opinion in self.opinions.items()
            for verdict in _iter_conflicts(opinion, decision)
        )
        authors = {target: self.verdict_authors.get(target, "") for target in (*decision.accepted, *decision.rejected)}
        return decision.copy_with(conflicts=conflicts, verdict_authors=authors)

    def _apply_event(self, event: Event) -> None:
        (name, text, sense_key, is_overruled, _), author, decision = event.action, event.author, self.decision
        if name in VERDICTS and author:
            self.opinions[author] = VERDICTS[name](self.opinions.get(author, UNDECIDED), text)
        if is_overruled:
            return
        if name in VERDICTS or name == BULK:
            changed = VERDICTS.get(name, Decision.accept_in_bulk)(decision, text)
            if changed.get_status(text) != decision.get_status(text):
                self.verdict_authors[text] = author
            self.decision = decision if changed == decision else changed.copy_with(author=author, time=event.time)
        elif name in ENTRY_CHANGES:
            self.decision = ENTRY_CHANGES[name](decision, text)
            self.merge_step_id = event.step_id if name == MERGE else self.merge_step_id
        elif name in SENSE_CHANGES:
            self.decision = SENSE_CHANGES[name](decision, sense_key, text)
        elif name == NOTE:
            self.decision = decision.set_note(author, text)
        elif name == SETTLE:
            self.opinions = {name: _drop_conflicts(opinion, decision) for name, opinion in self.opinions.items()}


def _iter_conflicts(opinion: Decision, decision: Decision) -> Iterator[tuple[str, str]]:
    """Yield the status and target of each verdict in `opinion` that `decision` contradicts."""
    if opinion.state == NONE and decision.state != NONE:
        yield NONE, ""
    yield from ((CHECKED, target) for target in opinion.accepted if target not in decision.accepted)
    yield from ((REJECTED, target) for target in opinion.rejected if target not in decision.rejected)


def _drop_conflicts(opinion: Decision, decision: Decision) -> Decision:
    for status, target in list(_iter_conflicts(opinion, decision)):
        opinion = opinion.reopen() if status == NONE else opinion.clear(target)
    return opinion


def get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def resolve_author(name: str | None) -> str:
    """Return `name`, or else the name of the account."""
    if name is not None and not one_line(name):
        raise InputError("`author` is empty. Give the reviewer's name.")
    try:
        return one_line(name or getpass.getuser())
    except KeyError, OSError:  # a container's user may have no name
        return "reviewer"


def read_entry_events(run: Run, entry_id: int) -> list[Event]:
    return _read_events(run, "entry_id", entry_id)


def read_step_events(run: Run, step_id: int) -> list[Event]:
    return _read_events(run, "step_id", step_id)


def _read_events(run: Run, column: str, value: int) -> list[Event]:
    query = f"""
        SELECT step_id, author, time, entry_id, name, text, sense_key, is_overruled, language, {IS_UNDONE}
        FROM actions JOIN steps ON step_id = steps.id WHERE {column} = ? ORDER BY step_id, actions.rowid
    """
    return [Event(*row[:4], Action(*row[4:9]), row[9]) for row in run.execute(query, [value])]  # type: ignore[call-arg]


def record_step(run: Run, actions: Mapping[int, Sequence[Action]], author: str | None = None) -> int | None:
    """Append one step with these actions by entry id, unless there are none, and return its id."""
    if not any(actions.values()):
        return None
    with run.transaction():
        step_id = insert_step(run, resolve_author(author), get_timestamp())
        extend_step(run, step_id, actions)
    return step_id


def extend_step(run: Run, step_id: int, actions: Mapping[int, Sequence[Action]]) -> None:
    insert_actions(run, step_id, actions)
    # A threshold changes nothing that the index holds, and may cover every entry.
    is_bulk = all(action.name == BULK for group in actions.values() for action in group)
    update_decisions(run, [entry_id for entry_id in actions if actions[entry_id]], not is_bulk)


def insert_step(run: Run, author: str, time: str, undone_step_id: int | None = None) -> int:
    return run.query_value("INSERT INTO steps VALUES (NULL, ?, ?, ?) RETURNING id", author, time, undone_step_id)


def insert_actions(run: Run, step_id: int, actions: Mapping[int, Sequence[Action]]) -> None:
    rows = ((step_id, entry_id, *action) for entry_id, group in actions.items() for action in group)
    run.database.executemany("INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def find_last_step(run: Run, author: str | None = None, before: int = 1 << 62) -> int | None:
    """Return the author's last step before the step `before` that is not undone."""
    return run.query_value(
        f"SELECT max(id) FROM steps WHERE {IS_UNDOABLE_BY} AND id < ?", resolve_author(author), before
    )


def undo_step(run: Run, author: str | None = None, step_id: int | None = None) -> list[int]:
    """Cancel one of the author's steps, by default the last, and return its entries. Other steps remain in effect."""
    author = resolve_author(author)
    with run.transaction():
        if (step_id := step_id or find_last_step(run, author)) is None:
            return []
        if not run.query_value(f"SELECT 1 FROM steps WHERE {IS_UNDOABLE_BY} AND id = ?", author, step_id):
            raise InputError("That step is undone already, or is someone else's.")
        events = read_step_events(run, step_id)
        entry_ids = list(dict.fromkeys(event.entry_id for event in events))
        is_bulk = all(event.action.name == BULK for event in events)
        if run.get_metadata("has_list"):  # a re-induction scores an added word, and its prediction would keep it listed
            added_ids = ([event.entry_id] for event in events if event.action.name == ADD_ENTRY)
            run.database.executemany("DELETE FROM predictions WHERE id = ?", added_ids)
        insert_step(run, author, get_timestamp(), step_id)
        update_decisions(run, entry_ids, not is_bulk)
    return entry_ids


def update_decisions(run: Run, entry_ids: Iterable[int], updates_index: bool = True) -> None:
    """Replay the log of these entries, and of the entries that they were or now are merged into."""
    entry_ids = list(entry_ids)
    merged_ids = run.query_column(ENTRIES_WITH_MERGE, encode_json(entry_ids))
    parents = [parent for entry_id in merged_ids for parent in run.list_ancestors(entry_id)[1:]]
    for entry_id in merged_ids:  # a parent's replay needs to know its children
        merges = (event for event in read_entry_events(run, entry_id) if event.action.name == MERGE)
        parent = next((event.action.text for event in reversed(list(merges)) if not event.is_undone), None)
        run.execute("INSERT OR REPLACE INTO decisions (id, merged_into) VALUES (?, ?)", (entry_id, parent or None))
    parents += [parent for entry_id in merged_ids for parent in run.list_ancestors(entry_id)[1:]]
    affected_ids = list(dict.fromkeys([*entry_ids, *parents]))
    for entry_id in affected_ids:
        decisions = {
            language: _replay_entry(run, entry_id, language).get_decision() for language in run.gloss_languages
        }
        combined = combine_languages(decisions)
        values = entry_id, bool(combined.notes), combined.merged_into, encode_decision(combined)
        run.execute("INSERT OR REPLACE INTO decisions VALUES (?, ?, ?, ?)", values)
        for language, decision in decisions.items():
            flags = map(bool, (decision.accepted, decision.rejected, decision.conflicts))
            row = language, entry_id, decision.state, *flags
            run.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?)", row)
    if updates_index:
        Indexer(run).update_entries(affected_ids)


def _replay_entry(run: Run, entry_id: int, language: str) -> Replay:
    """Each merged entry joins at the step that merged it, so the parent's later verdicts override its verdicts."""
    replay = Replay()
    children = [_replay_entry(run, child_id, language) for child_id in run.list_children(entry_id)]
    children.sort(key=lambda child: child.merge_step_id)
    events = (e for e in read_entry_events(run, entry_id) if not e.is_undone and e.action.applies_to(language))
    for step_id, step_events in groupby(events, lambda event: event.step_id):
        while children and children[0].merge_step_id <= step_id:
            replay.merge_child(children.pop(0))
        replay.apply_step(list(step_events))
    for child in children:
        replay.merge_child(child)
    return replay
