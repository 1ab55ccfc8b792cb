"""The tables of a run's database, and the encoding of their JSON columns."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from pictolex.core.decision import UNDECIDED, Conflict, Decision
from pictolex.core.entries import MIN_LIKELY_CONFIDENCE, Candidate, Headword, is_in_use, select_competing_ways

VERSION = 3

# An entry's id is never reused. Its identifiers in exports derive from `first_spelling`, which never changes.
# `base_spelling` is its headword unless a reviewer has respelled it.
ENTRY_TABLES = (
    "TABLE metadata (name TEXT PRIMARY KEY, value TEXT)",
    """TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT, first_spelling TEXT UNIQUE, base_spelling TEXT, position INTEGER
    )""",
    "INDEX entries_by_position ON entries (position)",
)
# The method's results, without any decision. A segment's `texts` are a JSON array with one element for each language.
# A segment with a negative id is an example whose position in the text is unknown.
PREDICTION_TABLES = (
    "TABLE predictions (id INTEGER PRIMARY KEY, lemma TEXT, kind TEXT, count INTEGER, forms TEXT, candidates TEXT)",
    "TABLE segments (id INTEGER PRIMARY KEY, reference TEXT, texts TEXT)",
    "TABLE seed (source TEXT, target TEXT, key TEXT, language TEXT)",
    "INDEX seed_by_key ON seed (key)",
    # The inflections of the translations.
    "TABLE target_forms (language TEXT, key TEXT, lemma TEXT, PRIMARY KEY (language, key)) WITHOUT ROWID",
    "INDEX target_forms_by_lemma ON target_forms (language, lemma)",
    "TABLE failed_lookups (key TEXT PRIMARY KEY)",
)
# `steps` and `actions` are the append-only log, and `decisions` and `verdicts` cache the result of replaying it.
# Actions refer to `pictures`, and to the chosen `examples`. A `language` is a value of `Candidate.language`.
LOG_TABLES = (
    "TABLE steps (id INTEGER PRIMARY KEY, author TEXT, time TEXT, undoes INTEGER UNIQUE)",
    """TABLE actions (
        step_id INTEGER, entry_id INTEGER, name TEXT, text TEXT, sense_key TEXT, is_overruled INTEGER,
        language TEXT DEFAULT ''
    )""",
    "INDEX actions_by_step ON actions (step_id)",
    "INDEX actions_by_entry ON actions (entry_id)",
    *(
        f"TRIGGER no_{change}_{table} BEFORE {change} ON {table} BEGIN SELECT raise(ABORT, 'append-only log'); END"
        for table in ("steps", "actions")
        for change in ("update", "delete")
    ),
    "TABLE pictures (id INTEGER PRIMARY KEY, credit TEXT, content BLOB, print_copy BLOB)",
    "TABLE examples (digest TEXT PRIMARY KEY, segment_id INTEGER)",
    """TABLE verdicts (
        language TEXT, id INTEGER, state TEXT, has_accepted INTEGER, has_rejected INTEGER, has_conflicts INTEGER,
        PRIMARY KEY (id, language)
    ) WITHOUT ROWID""",
    "TABLE decisions (id INTEGER PRIMARY KEY, has_notes INTEGER, merged_into INTEGER, decision TEXT)",
    "INDEX decisions_by_parent ON decisions (merged_into) WHERE merged_into IS NOT NULL",
)
# Derived from the tables above, for look-up, search, filters and orders. Only visible entries are in `listing`,
# and each of them has a row in `answers` for each gloss language. `seeds` is a JSON object by gloss language.
INDEX_TABLES = (
    "TABLE listing (id INTEGER PRIMARY KEY, word TEXT UNIQUE, key TEXT, sort_key TEXT, count INTEGER, seeds TEXT)",
    "INDEX listing_by_key ON listing (key)",
    """TABLE answers (
        id INTEGER, language TEXT, best_target TEXT, best_score REAL, is_inconsistent INTEGER, in_seed INTEGER,
        PRIMARY KEY (id, language)
    ) WITHOUT ROWID""",
    # It is partial so that a scan of all the rows does not use it, which would look up the joined rows at random.
    "INDEX answers_by_target ON answers (best_target) WHERE best_target IS NOT NULL",
    "INDEX answers_inconsistent ON answers (language) WHERE is_inconsistent",
    "TABLE aliases (id INTEGER, spelling TEXT, PRIMARY KEY (id, spelling)) WITHOUT ROWID",
    "INDEX aliases_by_spelling ON aliases (spelling)",
    "TABLE form_keys (id INTEGER, key TEXT, PRIMARY KEY (id, key)) WITHOUT ROWID",
    "INDEX form_keys_by_key ON form_keys (key)",
    "TABLE search_texts (id INTEGER PRIMARY KEY, text TEXT)",
)
# `known_files` are those that were written from the run or imported into it. `lift_items` has digests and no text.
FILE_TABLES = (
    "TABLE known_files (digest TEXT PRIMARY KEY)",
    "TABLE lift_exports (id INTEGER PRIMARY KEY, languages TEXT, time TEXT, digest TEXT)",
    "TABLE lift_items (export_id INTEGER, key TEXT, value TEXT, PRIMARY KEY (export_id, key)) WITHOUT ROWID",
)
CREATE_STATEMENTS = [
    *(f"CREATE {part}" for part in (*ENTRY_TABLES, *PREDICTION_TABLES, *LOG_TABLES, *INDEX_TABLES, *FILE_TABLES)),
    f"PRAGMA user_version = {VERSION}",
]

encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

# A candidate is stored as an array with these indices. It may end early, and the missing fields have their defaults.
CandidateRow = list[Any]
TARGET, SCORE, CONFIDENCE, SIGNAL_SCORES, LINES, COUNT, SHARE, PART_OF_SPEECH, SENSE_NAME, SEGMENTS, LANGUAGE = range(
    11
)
ROW_DEFAULTS: CandidateRow = ["", None, None, (), (), None, None, "", "", (), ""]


class Prediction(NamedTuple):
    """The method's result for one entry."""

    headword: Headword
    candidates: list[Candidate]


def get_row_language(row: CandidateRow) -> str:
    return row[LANGUAGE] if len(row) > LANGUAGE else ""


def group_rows(rows: list[CandidateRow]) -> dict[str, list[CandidateRow]]:
    """Return `rows` by gloss language. Each language's are consecutive, and the first language's come first."""
    if not rows or not get_row_language(rows[-1]):
        return {"": rows}
    return {language: list(group) for language, group in groupby(rows, get_row_language)}


def is_row_in_use(row: CandidateRow) -> bool:
    return len(row) > SHARE and is_in_use(row[COUNT], row[SHARE])


def are_rows_inconsistent(rows: Sequence[CandidateRow]) -> bool:
    used_rows = [[*row[:SIGNAL_SCORES], (), *row[LINES:]] for row in rows if is_row_in_use(row)]
    return len(used_rows) > 1 and bool(select_competing_ways(decode_rows(used_rows, ())))


def decode_candidates(encoded: str | None, limit: int | None = None) -> list[Candidate]:
    """With `limit`, return only that many of each language's first candidates, and the likely or used ones."""
    signal_names, rows = json.loads(encoded or "[[], []]")
    if limit:
        rows = [
            row
            for group in group_rows([row for row in rows if row[SCORE] is not None]).values()
            for rank, row in enumerate(group)
            if rank < limit or is_row_in_use(row) or (row[CONFIDENCE] or 0) >= MIN_LIKELY_CONFIDENCE
        ]
    return decode_rows(rows, signal_names)


def decode_rows(rows: Sequence[CandidateRow], signal_names: Sequence[str]) -> list[Candidate]:
    candidates = []
    sense_ids: dict[str, int] = {}
    for row in rows:
        target, score, confidence, scores, lines, count, share, tag, sense_name, segments, language = (
            row + ROW_DEFAULTS[len(row) :]
        )
        evidence = {name: value for name, value in zip(signal_names, scores, strict=True) if value is not None}
        candidates.append(
            Candidate(
                *(target, score, confidence, evidence, count, share, tuple(lines)),
                part_of_speech=tag,
                sense_id=sense_ids.setdefault(sense_name or target, len(sense_ids)),
                segments=tuple(segments),
                sense_name=sense_name,
                language=language,
            )
        )
    return candidates


def encode_rows(candidates: Sequence[Candidate]) -> tuple[list[str], list[CandidateRow]]:
    """Return the names of the signals, and a row for each candidate."""
    signal_names = list(dict.fromkeys(name for candidate in candidates for name in candidate.evidence))
    return signal_names, [
        [
            *(candidate.target, candidate.score, candidate.confidence),
            [candidate.evidence.get(name) for name in signal_names],
            *(candidate.lines, candidate.count, candidate.share),
            *(candidate.part_of_speech, candidate.sense_name, candidate.segments, candidate.language),
        ]
        for candidate in candidates
    ]


def decode_headword(text: str, kind: str | None, count: int | None, forms: str | None) -> Headword:
    return Headword(text, kind, count, tuple(json.loads(forms or "[]"))) if kind else Headword.of(text)


def encode_decision(decision: Decision) -> str:
    return encode_json(_get_nonempty_fields(decision))


def decode_decision(encoded: str | None) -> Decision:
    return UNDECIDED if encoded is None else _build_decision(json.loads(encoded))


def _get_nonempty_fields(decision: Decision) -> dict[str, Any]:
    by_language = {language: _get_nonempty_fields(verdicts) for language, verdicts in decision.by_language.items()}
    return {name: value for name, value in (vars(decision) | {"by_language": by_language}).items() if value}


def _build_decision(fields: dict[str, Any]) -> Decision:
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    fields["conflicts"] = tuple(Conflict(*conflict) for conflict in fields.get("conflicts", ()))
    fields["by_language"] = {key: _build_decision(value) for key, value in fields.get("by_language", {}).items()}
    return Decision(**fields)
