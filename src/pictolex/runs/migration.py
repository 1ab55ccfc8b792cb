"""Migrating a run of format 1 or 2. No other module knows those formats.

Both identify an entry by its spelling. Format 1 has each word's current decision and its state before each step, with
no authors or times. Format 2 has a log, in which a respelling copies the decision to a new word.
"""

import json
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pictolex.core.decision import Decision
from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word
from pictolex.core.tags import parse_tag
from pictolex.core.vectors import Vectors
from pictolex.formats.arrays import VECTORS_KIND, VECTORS_VERSION, open_store, write_run_vectors
from pictolex.runs.actions import DELETE_NOTES, MERGE, NOTE, RESPELL, Action, diff_verdicts
from pictolex.runs.decisions import insert_entry
from pictolex.runs.evidence import link_or_copy, write_json
from pictolex.runs.gallery import GALLERY_FILE
from pictolex.runs.history import insert_actions, update_decisions
from pictolex.runs.listing import Indexer
from pictolex.runs.run import EVIDENCE_NAME, INPUTS_FILE, MODEL_DIRECTORY, Run
from pictolex.runs.schema import (
    CONFIDENCE,
    CREATE_STATEMENTS,
    LINES,
    ROW_DEFAULTS,
    SCORE,
    SENSE_NAME,
    TARGET,
    encode_json,
)

TEXT_OPTIONS = {"parallel", "documents", "text"}
FORMAT_1_ENCODER = "facebook/dinov2-small"
LIST_UNDER, RESPELT_FROM = "list under", "respelt from"


class OldStep(NamedTuple):
    id: int
    author: str
    time: str
    undoes: int | None
    actions: list[tuple[str, Action]]  # with the word of each


def migrate_run(run: Run, version: int) -> Path | None:
    """Migrate within a transaction. Return the old evidence directory, which is obsolete once that is committed."""
    old_tables = _rename_old_tables(run)
    for statement in CREATE_STATEMENTS:
        run.execute(statement)
    run.execute("INSERT INTO metadata SELECT * FROM old_facts")
    run.set_metadata(languages=[parse_tag(name) for name in run.tags] or None)  # they may be names, such as Spanish
    if version == 2:
        run.replace_seed(run.execute("SELECT source, target FROM old_seed ORDER BY rowid").fetchall())
        run.execute("INSERT OR IGNORE INTO known_files SELECT digest FROM old_sheets")
    obsolete_directory = _migrate_evidence(run, version)
    # Only example lines were stored, and today's readers may number the text differently.
    run.execute("INSERT INTO segments SELECT -1 - id, '', json_array(source, target) FROM old_lines")
    _migrate_entries(run, version, list(_read_format_1_steps(run) if version == 1 else _read_format_2_steps(run)))
    for table in old_tables:
        run.execute(f"DROP TABLE old_{table}")
    return obsolete_directory


def _rename_old_tables(run: Run) -> list[str]:
    objects = run.execute("SELECT type, name FROM sqlite_schema WHERE sql IS NOT NULL").fetchall()
    for kind, name in sorted(objects, key=lambda row: row[0] == "table"):
        run.execute(f'ALTER TABLE "{name}" RENAME TO "old_{name}"' if kind == "table" else f'DROP {kind} "{name}"')
    return [name for kind, name in objects if kind == "table"]


def _migrate_evidence(run: Run, version: int) -> Path | None:
    """Build a new evidence directory from links to the old files, without the old model."""
    old_directory = run.directory / str(run.get_metadata("evidence"))
    if not EVIDENCE_NAME.fullmatch(old_directory.name) or not old_directory.is_dir():
        return None  # the decisions are worth having even without evidence
    directory = run.data_directory / f"evidence-{uuid.uuid4().hex}"
    directory.mkdir()
    for path in sorted(old_directory.rglob("*")):
        if (relative_path := path.relative_to(old_directory)).parts[0] != MODEL_DIRECTORY:
            copy = shutil.copyfile if path.name == GALLERY_FILE else link_or_copy
            (directory / relative_path).mkdir() if path.is_dir() else copy(path, directory / relative_path)
    run.set_metadata(evidence=directory.name)
    with closing(sqlite3.connect(directory / GALLERY_FILE)) as gallery, suppress(sqlite3.DatabaseError), gallery:
        gallery.create_function("fold_word", 1, fold_word)
        gallery.executescript("ALTER TABLE pictures ADD print_copy BLOB; UPDATE uses SET key = fold_word(word)")
    for path in directory.glob("*-vectors.npz"):
        with suppress(InputError):
            _migrate_vectors(path)
    with suppress(FileNotFoundError, ValueError, LookupError):  # a damaged file is reported when it is needed
        _migrate_inputs(run, directory / INPUTS_FILE, version)
    return old_directory


def _migrate_vectors(path: Path) -> None:
    """Version 1 of the file holds the matrix, which is now beside it so that it can be memory-mapped."""
    with open_store(path, VECTORS_KIND, VECTORS_VERSION) as (metadata, arrays):
        vectors = Vectors.of(metadata["words"], arrays["matrix"], str(path)) if metadata["version"] == 1 else None
    if vectors is not None:
        write_run_vectors(path, vectors)


def _migrate_inputs(run: Run, path: Path, version: int) -> None:
    stored, settings = json.loads(path.read_bytes()), run.get_metadata("settings")
    if run.get_metadata("has_list"):
        stored["words"] = run.query_column("SELECT word FROM old_words JOIN old_candidates USING (id) ORDER BY id")
    write_json(path, stored)
    given = {option: 2 if option in ("images", "captions") else 1 for option in stored["files"]}
    if version == 1:
        run.replace_seed(stored["seed"] or ())
        if TEXT_OPTIONS & given.keys():
            settings["forms"] = True  # its words are forms, and a re-induction must keep them apart
            if settings["method"] != "auto":  # its vectors may have been learned from the text
                given.pop("vectors", None)
        if "captions" in given and not settings.get("encoder"):
            settings["encoder"] = FORMAT_1_ENCODER
        run.set_metadata(given=given | ({"seed": 1} if stored["seed"] else {}))
    if settings.get("encoder") == FORMAT_1_ENCODER and "captions" not in given:
        settings["encoder"] = None  # format 1 names it whatever made the features, which know their own encoder
    run.set_metadata(settings=settings)


def _read_format_1_steps(run: Run) -> Iterator[OldStep]:
    """The history has each word's state before a step, so the states after it are found backwards."""

    def decode_state(state: str, accepted: str, rejected: str, note: str) -> Decision:
        return Decision(state, tuple(json.loads(accepted)), tuple(json.loads(rejected)), {"": note} if note else {})

    columns = "word, state, accepted, rejected, note"
    current = {word: decode_state(*state) for word, *state in run.execute(f"SELECT {columns} FROM old_decisions")}
    history = run.execute(f"SELECT step, {columns} FROM old_history ORDER BY step DESC, rowid").fetchall()
    changes = []
    for _, rows in groupby(history, lambda row: row[0]):
        before = {word: decode_state(*state) for _, word, *state in rows}
        changes.append([(word, before[word], current.get(word, Decision())) for word in before])
        current |= before
    changes.append([(word, Decision(), decision) for word, decision in current.items()])
    for step_id, step_changes in enumerate(reversed(changes), 1):
        actions = [
            (word, action)
            for word, before, after in step_changes
            for action in (*diff_verdicts(before, after), *[Action(NOTE, after.note)] * (before.note != after.note))
        ]
        if actions:
            yield OldStep(step_id, "", "", None, actions)


def _read_format_2_steps(run: Run) -> Iterator[OldStep]:
    actions: dict[int, list[tuple[str, Action]]] = {}
    query = """
        SELECT step, word, name, text, overruled
        FROM old_actions JOIN old_decisions ON decision = id ORDER BY old_actions.rowid
    """
    for step_id, word, name, text, is_overruled in run.execute(query):
        # An entry had one note, which the next reviewer's replaced.
        converted = [Action(DELETE_NOTES)] * (name == NOTE) + [Action(name, text, is_overruled=bool(is_overruled))]
        actions.setdefault(step_id, []).extend((word, action) for action in converted)
    for step_id, author, time, undoes in run.execute("SELECT * FROM old_steps ORDER BY id").fetchall():
        yield OldStep(step_id, author, time, undoes, actions.get(step_id, []))


def _find_respelling(step: OldStep) -> tuple[str, str] | None:
    """Return the old and the new spelling. A step that lists a word under another is otherwise a merge."""
    moved = next(
        ((word, action.text) for word, action in step.actions if action.name == LIST_UNDER and action.text), None
    )
    is_respelling = moved and any(
        word == moved[1] and action.name in (RESPELT_FROM, LIST_UNDER) for word, action in step.actions
    )
    return moved if is_respelling else None


def _migrate_entries(run: Run, version: int, steps: list[OldStep]) -> None:
    """Create an entry for each word, except for those that are only another entry's respelling."""
    details = (
        "kind, count, forms FROM old_words LEFT JOIN old_headwords USING (id)"
        if version == 2
        else "NULL, NULL, NULL FROM old_words"
    )
    rows = run.execute(f"SELECT word, listed, {details} LEFT JOIN old_candidates USING (id) ORDER BY id").fetchall()
    positions, predictions = {row[0]: index for index, row in enumerate(rows)}, {row[0]: row for row in rows if row[1]}
    entry_ids: dict[str, int] = {}  # by the spelling that the old log uses at the current step
    own_ids: dict[str, int] = {}
    shadowed: dict[int, tuple[str, int | None]] = {}  # for each respelling step, what its new spelling meant before

    def get_entry_id(word: str) -> int:
        if word not in entry_ids:
            entry_ids[word] = own_ids[word] = own_ids.get(word) or insert_entry(
                run, word, positions.get(word, len(rows))
            )
        return entry_ids[word]

    for step in steps:
        run.execute("INSERT INTO steps VALUES (?, ?, ?, ?)", step[:4])
        actions: dict[int, list[Action]] = {}
        if step.undoes in shadowed:
            spelling, previous_id = shadowed[step.undoes]
            entry_ids.pop(spelling, None)
            entry_ids |= {spelling: previous_id} if previous_id else {}
        if respelling := _find_respelling(step):
            word, spelling = respelling
            shadowed[step.id] = spelling, entry_ids.get(spelling)
            entry_ids[spelling] = get_entry_id(word)
            actions[entry_ids[spelling]] = [Action(RESPELL, spelling)]
        else:
            has_merge = False
            for word, action in step.actions:
                if action.name != LIST_UNDER:
                    actions.setdefault(get_entry_id(word), []).append(action)
                elif not has_merge:  # the further ones only move the words that were listed under the first
                    parent = str(get_entry_id(action.text)) if action.text else ""
                    actions.setdefault(get_entry_id(word), []).append(Action(MERGE, parent))
                    has_merge = True
        insert_actions(run, step.id, actions)
    for word in predictions:
        get_entry_id(word)
    update_decisions(run, run.query_column("SELECT DISTINCT entry_id FROM actions"), updates_index=False)
    # A re-induction from text stored a respelled entry's candidates under its new spelling, so those take precedence.
    owners = {word: own_ids.get(word) or entry_ids[word] for word in predictions}
    for word in sorted(predictions, key=lambda word: word == run.get_word(owners[word])):
        _, listed, *headword = predictions[word]
        candidates = _convert_candidates(run, listed, run.get_decision(owners[word]), version)
        run.execute(
            "INSERT OR REPLACE INTO predictions VALUES (?, ?, ?, ?, ?, ?)", (owners[word], word, *headword, candidates)
        )
    Indexer(run).update_entries(run.query_column("SELECT id FROM entries"))


def _convert_candidates(run: Run, listed: str, decision: Decision, version: int) -> str:
    signal_names, rows = json.loads(listed)
    targets = decision.list_targets([row[TARGET] for row in rows], run.get_target_key)
    for row, target in zip(rows, targets, strict=False):
        row[LINES] = [-1 - line for line in row[LINES]]
        if (
            version == 1
            and row[TARGET] in decision.accepted
            and row[CONFIDENCE] is None
            and run.get_metadata("calibrated")
        ):
            row[SCORE] = None  # a typed translation, which an undo must remove
        if target != row[TARGET]:  # a sense's identifier derived from the reviewer's spelling
            row += [*ROW_DEFAULTS[len(row) : SENSE_NAME], target]
    return encode_json([signal_names, rows])
