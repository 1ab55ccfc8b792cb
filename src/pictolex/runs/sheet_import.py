"""The edits in a colleague's sheet, merged with what was decided since it was exported."""

import re
from collections.abc import Iterator

from pictolex.core.decision import CHECKED, NONE, NOTE_SEPARATOR, REJECTED, Decision, join_notes
from pictolex.core.entries import PARTS_OF_SPEECH, Entry
from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.core.typed import one_line
from pictolex.formats.files import PathLike
from pictolex.formats.sheets import ACCEPT, NO_TRANSLATION, REJECT, SheetRow, hash_cell
from pictolex.runs.actions import NOTE, PART_OF_SPEECH, VERDICTS, Action, diff_verdicts
from pictolex.runs.decisions import create_entry, split_translations
from pictolex.runs.history import read_entry_events
from pictolex.runs.run import Run
from pictolex.runs.senses import build_sense_actions, record_verdicts

# What a spreadsheet may convert a word to: a number, a date, a truth value, an error, or question marks.
CONVERTED_VALUE = re.compile(r"(?i).*\d.*|true|false|#.*|.*[?\ufffd].*")
CLEAR = "clear"
PART_OF_SPEECH_TAGS = {
    name.lower().rstrip("."): tag for tag, names in PARTS_OF_SPEECH.items() for name in (tag, *names)
}
ACTION_NAMES = {ACCEPT: "accept", REJECT: "reject", NO_TRANSLATION: "none", CLEAR: "clear"}


def import_sheet(
    run: Run, path: PathLike, rows: list[SheetRow], author: str, default_tag: str | None = None
) -> tuple[int, list[str]]:
    """Record the edits as one step. Return how many entries changed, and a line on each edit that was left out.

    `default_tag` is the gloss language of the rows for which the sheet gives none.
    """
    directions = {row.ref.reverse for row in rows if row.ref}
    if len(directions) > 1:
        raise InputError(f"{path} mixes rows that were exported in both directions. Give each its own sheet.")
    rows, reverse = list(map(_clean_row, rows)), True in directions
    words = {word for row in rows if (word := row.target if reverse else row.source)}
    if 2 * len(unknown := sorted(word for word in words if run.find_id(word) is None)) > len(words):
        raise InputError(
            f"{path}: most of its words are not in the run ({format_list(unknown)}). "
            "Check that it is the right run, and that the source column holds the source language."
        )
    new_ids: dict[str, int] = {}
    importers = {key: _LanguageImporter(run, path, author, key, reverse, new_ids) for key in run.gloss_languages}
    for row in rows:
        importers[run.resolve_language(row.language if row.ref else row.language or default_tag)].import_row(row)
    if new_ids:
        log.info("New words: %s", format_list(list(new_ids)))
    actions: dict[int, list[Action]] = {}
    for importer in importers.values():
        for entry_id, action in importer.iter_actions():
            actions.setdefault(entry_id, []).append(action)
    record_verdicts(run, actions, author)
    changed_count = sum(not all(action.is_overruled for action in group) for group in actions.values())
    return changed_count, [line for importer in importers.values() for line in importer.skipped]


class _LanguageImporter:
    """The edits in one gloss language. `new_ids` has the words that the sheet adds, and is shared between languages."""

    def __init__(
        self, run: Run, path: PathLike, author: str, language: str, reverse: bool, new_ids: dict[str, int]
    ) -> None:
        self._run, self._path, self._author = run, path, author
        self._language, self._reverse, self._new_ids = language, reverse, new_ids
        self._decisions: dict[int, Decision] = {}
        self._overruled: dict[int, list[Action]] = {}
        self._verdicts: dict[tuple[int, str], str] = {}
        self._sense_actions: dict[tuple[int, Action], None] = {}
        self.skipped: list[str] = []

    def iter_actions(self) -> Iterator[tuple[int, Action]]:
        """Yield each action with its entry's id."""
        for entry_id, after in self._decisions.items():
            before = self._get_stored_decision(entry_id)
            yield from ((entry_id, action) for action in diff_verdicts(before, after, self._language))
            if after.notes != before.notes:
                yield entry_id, Action(NOTE, after.get_note(self._author))
        yield from self._sense_actions
        for entry_id, overruled in self._overruled.items():
            events = read_entry_events(self._run, entry_id)
            logged = [event.action for event in events if event.author == self._author and not event.is_undone]
            yield from ((entry_id, action) for action in overruled if action not in logged)

    def _get_stored_decision(self, entry_id: int) -> Decision:
        return self._run.get_decision(entry_id).select_language(self._language)

    def _find_entry(self, word: str) -> Entry | None:
        return (entry := self._run.find_entry(word)) and entry.select_language(self._language)

    def import_row(self, row: SheetRow) -> None:
        verdict, corrections, target = row.verdict, split_translations(row.correction), row.target
        has_new_note = row.note is not None and hash_cell(row.note) != (row.ref.note if row.ref else hash_cell(""))
        if row.ref and hash_cell(row.source) != row.ref.source:
            if verdict or corrections or has_new_note or not CONVERTED_VALUE.fullmatch(row.source):
                self._skip_edit(row, "its first column was changed. For a new word, add a row with an empty ref")
            return
        if row.ref and hash_cell(target) != row.ref.target:
            if CONVERTED_VALUE.fullmatch(target):
                self._skip_edit(
                    row, f"the spreadsheet may have made {target!r} itself. Put it in the correction column"
                )
                return
            # The translation was typed over, which corrects it.
            corrections = corrections or split_translations(target)
            target = self._find_exported_target(row.source, row.ref.target)
            verdict = NO_TRANSLATION if verdict == NO_TRANSLATION else REJECT
        if verdict == NO_TRANSLATION and not self._reverse and not corrections:
            self._apply_verdict(row, "", NO_TRANSLATION)
        elif target and target not in corrections and (verdict or corrections):
            # A correction that only spells the target otherwise replaces it without rejecting it.
            get_key = (self._run.languages[0] if self._reverse else self._run.target_languages[self._language]).key
            is_respelled = get_key(target) in map(get_key, corrections)
            self._apply_verdict(row, target, CLEAR if is_respelled else ACCEPT if verdict == ACCEPT else REJECT)
        for correction in corrections:
            self._apply_verdict(row, correction, ACCEPT)
        if has_new_note and (word := target if self._reverse else row.source):
            self._apply_note(row, self._get_entry_id(word))
        if row.sense_cells and target == row.target:
            self._apply_sense_cells(row)

    def _apply_sense_cells(self, row: SheetRow) -> None:
        word, target = (row.target, row.source) if self._reverse else (row.source, row.target)
        if not target or (entry := self._find_entry(word)) is None:
            return
        for field, cell in row.sense_cells.items():
            value = (
                PART_OF_SPEECH_TAGS.get(cell.lower().rstrip("."), cell) if field == PART_OF_SPEECH else one_line(cell)
            )
            try:
                actions = build_sense_actions(entry, field, value, target)
            except InputError as error:
                self._skip_edit(row, str(error).rstrip("."))
            else:
                self._sense_actions |= dict.fromkeys((entry.id, action) for action in actions)

    def _get_entry_id(self, word: str) -> int:
        if entry_id := self._run.find_id(word) or self._new_ids.get(word):
            return entry_id
        return self._new_ids.setdefault(word, create_entry(self._run, word))

    def _find_exported_target(self, source: str, digest: str) -> str:
        """Return the translation that was typed over, if the run still has it."""
        entry = None if self._reverse else self._find_entry(source)
        targets = [candidate.target for candidate in entry.candidates] if entry else []
        choices = self._run.list_words() if self._reverse else targets
        return next((word for word in choices if hash_cell(word) == digest), "")

    def _apply_verdict(self, row: SheetRow, translation: str, verdict: str) -> None:
        word, target = (translation, row.source) if self._reverse else (row.source, translation)
        entry_id, verdicts = self._get_entry_id(word), self._verdicts
        target = self._run.match_candidate(entry_id, target, self._language) if verdict == REJECT else target
        stored, exported_status = self._get_stored_decision(entry_id), row.ref.status if row.ref else ""
        decision, status = self._decisions.get(entry_id, stored), stored.get_status(target)
        if verdict == NO_TRANSLATION:
            is_overruled = CHECKED in map(stored.get_status, stored.accepted) and exported_status != CHECKED
            is_contradicted = any(verdicts.get((entry_id, accepted)) == ACCEPT for accepted in decision.accepted)
        elif verdict == ACCEPT:
            is_overruled = status == REJECTED or (stored.state == NONE and exported_status != NONE)
            is_contradicted = verdicts.get((entry_id, target)) == REJECT or (entry_id, "") in verdicts
        else:
            is_overruled = status == CHECKED and exported_status != CHECKED
            is_contradicted = verdicts.get((entry_id, target)) == ACCEPT
        if is_overruled:
            action = Action(ACTION_NAMES[verdict], target, is_overruled=True, language=self._language)
            self._overruled.setdefault(entry_id, []).append(action)
            author = stored.verdict_authors.get(target) or stored.author
            description = f"{author}'s decision" if author else "another decision"
            self._skip_edit(row, f"the run holds {description}, which stays. Settle it on the review page")
        elif is_contradicted:
            self._skip_edit(row, "an earlier row says otherwise")
        else:
            verdicts[entry_id, target] = verdict
            self._decisions[entry_id] = VERDICTS[ACTION_NAMES[verdict]](decision, target)

    def _apply_note(self, row: SheetRow, entry_id: int) -> None:
        """The cell replaces the author's note if the row showed it, and else extends it. Others' notes stay."""
        decision = self._decisions.get(entry_id) or self._get_stored_decision(entry_id)
        is_current = row.ref is not None and hash_cell(decision.note) == row.ref.note
        retained = decision.set_note(self._author, "") if is_current else decision
        existing = retained.note.split(NOTE_SEPARATOR)
        added = [part for part in one_line(row.note or "").split(NOTE_SEPARATOR) if part not in existing]
        self._decisions[entry_id] = retained.set_note(self._author, join_notes(retained.get_note(self._author), *added))

    def _skip_edit(self, row: SheetRow, reason: str) -> None:
        self.skipped.append(f"{self._path}:{row.line}: left out an edit of {row.source!r}: {reason}.")


def _clean_row(row: SheetRow) -> SheetRow:
    """Typed words lose their control characters, and exported ones keep them."""
    source = row.source if row.ref and hash_cell(row.source) == row.ref.source else one_line(row.source)
    target = row.target if row.ref and hash_cell(row.target) == row.ref.target else one_line(row.target)
    return row._replace(source=source, target=target)
