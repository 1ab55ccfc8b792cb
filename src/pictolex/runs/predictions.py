"""Writing a lexicon into a run, so that each entry and each sense keeps its identity.

A method that has learned from a decision no longer weighs that entry freely: it is certain of what was accepted, and
omits what was rejected. So such an entry keeps its earlier scores, which an undo and the accuracy estimate need.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pictolex.core.arrays import Floats, Indices, ranges, spans
from pictolex.core.decision import BULK, OPEN, SUGGESTED, UNDECIDED, Decision
from pictolex.core.entries import Candidate, Headword
from pictolex.core.lexicon import Lexicon
from pictolex.core.progress import track
from pictolex.pipeline.entries import InducedLexicon
from pictolex.runs.actions import Action
from pictolex.runs.decisions import create_entry, insert_entry
from pictolex.runs.history import Event, insert_actions, read_entry_events, update_decisions
from pictolex.runs.listing import INDEX_TABLE_NAMES, Indexer
from pictolex.runs.occurrences import relocate_examples
from pictolex.runs.run import Run
from pictolex.runs.schema import (
    ROW_DEFAULTS,
    SENSE_NAME,
    TARGET,
    CandidateRow,
    decode_rows,
    encode_json,
    encode_rows,
    get_row_language,
)
from pictolex.runs.senses import link_new_language

BATCH_SIZE = 2000  # entries whose columns are converted to lists at once


class StoredEntry(NamedTuple):
    id: int
    base_spelling: str
    lemma: str
    encoded_forms: str | None
    is_listed: bool
    decision: Decision


class EntryMatcher:
    """Assigns each source of a new lexicon to the stored entry that it continues.

    `rows` has the source index of each matched entry id. `duplicate_rows` are further sources of matched entries.
    """

    def __init__(self, entries: Sequence[StoredEntry], lexicon: Lexicon, matches_forms: bool) -> None:
        self.rows: dict[int, int] = {}
        self.duplicate_rows: set[int] = set()
        self._lexicon, self._unmatched = lexicon, {word: row for row, word in enumerate(lexicon.sources)}
        self._rows_by_form: dict[str, int] = {}
        listed = [entry for entry in entries if entry.is_listed]
        for entry in listed:
            self._match_spellings(entry, entry.base_spelling, entry.lemma)
        for entry in listed:
            self._match_spellings(entry, entry.decision.spelling)
        for entry in (entry for entry in entries if entry.decision.merged_into):
            self._match_spellings(entry, entry.base_spelling, entry.lemma)
        for entry in listed:
            self._match_duplicate(entry)
        for entry in entries:  # including those that an undo has hidden
            self._match_spellings(entry, entry.base_spelling)
        # Reviewed entries choose first. The others follow in list order, which has the more important ones first.
        remaining = sorted((e for e in listed if e.id not in self.rows), key=lambda entry: entry.decision is UNDECIDED)
        key = lexicon.sources.key
        spellings_by_key = {key(word): word for word in reversed(self._unmatched)} if remaining else {}
        for entry in remaining:
            self._match_spellings(entry, spellings_by_key.get(key(entry.lemma), ""))
        if matches_forms and entries:
            for row, headword in reversed(list(enumerate(lexicon.headwords))):
                self._rows_by_form |= dict.fromkeys(map(key, headword.forms), row)
        for entry in remaining:
            if entry.id not in self.rows and (successor := self.find_successor(entry)) is not None:
                self._match_spellings(entry, lexicon.sources[successor])

    def find_successor(self, entry: StoredEntry) -> int | None:
        """Return the source that now has most of the entry's occurrences, if any has one of its forms."""
        weights: dict[int, float] = defaultdict(float)
        for rank, form in enumerate(json.loads(entry.encoded_forms or "[]") or [entry.lemma], 1):
            if (row := self._rows_by_form.get(self._lexicon.sources.key(form))) is not None:
                weights[row] += 1 / rank  # forms are in order of frequency, which follows Zipf's law
        return max(weights, key=weights.__getitem__, default=None)

    def _match_spellings(self, entry: StoredEntry, *spellings: str) -> None:
        for spelling in spellings:
            if entry.id not in self.rows and spelling in self._unmatched:
                self.rows[entry.id] = self._unmatched.pop(spelling)

    def _match_duplicate(self, entry: StoredEntry) -> None:
        """Text may give a respelled entry under its new spelling, and images under its old one."""
        if entry.id in self.rows and entry.decision.spelling in self._unmatched:
            rows = self._unmatched.pop(entry.decision.spelling), self.rows[entry.id]
            self.rows[entry.id], duplicate = rows if self._lexicon.counts[rows[0]] else rows[::-1]
            self.duplicate_rows.add(duplicate)


def replace_predictions(
    run: Run, lexicon: InducedLexicon, learned: Mapping[int, Decision] | None = None, is_new_text: bool = False
) -> dict[int, int]:
    """Replace all the predictions, and return the source index of each entry id that `lexicon` has.

    `learned` has the decisions that the method learned from. `is_new_text` says that the segments have new ids.
    """
    with run.transaction():
        decisions, inflections = run.read_decisions(), lexicon.inflections
        query = """
            SELECT id, base_spelling, coalesce(lemma, base_spelling), forms, id IN (SELECT id FROM listing)
            FROM entries LEFT JOIN predictions USING (id) ORDER BY position
        """
        entries = {row[0]: StoredEntry(*row, decisions.get(row[0], UNDECIDED)) for row in run.execute(query)}  # type: ignore[call-arg]
        # The sources of a word list are the user's choice, so none of them continues an entry with another spelling.
        matcher = EntryMatcher(list(entries.values()), lexicon, matches_forms=not run.get_metadata("has_list"))
        logged_ids = set(run.query_column("SELECT id FROM decisions"))
        # A threshold changes nothing that the index holds, and may cover every entry.
        bulk_ids = {key for key, decision in decisions.items() if decision == Decision(BULK, decision.accepted)}
        bulk_ids -= {decision.merged_into for decision in decisions.values()}
        indexed_ids = set()
        earlier = {entry_id: run.get_prediction(entry_id).candidates for entry_id in logged_ids}
        if is_new_text:
            earlier = {key: _detach_from_text(earlier[key], entries[key].decision, lexicon) for key in earlier}
        for table in (*INDEX_TABLE_NAMES, "failed_lookups", "target_forms", *["segments"] * is_new_text):
            run.execute(f"DELETE FROM {table}")
        run.set_metadata(calibrated=bool(np.isfinite(lexicon.confidences).any()))
        for language, lemmas in inflections.items():
            rows = ((language, key, lemma) for key, lemma in lemmas.items())
            run.database.executemany("INSERT INTO target_forms VALUES (?, ?, ?)", rows)
        indexer, entry_ids = Indexer(run), {row: entry_id for entry_id, row in matcher.rows.items()}
        unmatched = [entry for entry in entries.values() if entry.id not in matcher.rows]
        for table in ("entries", "predictions"):
            deleted_ids = ([entry.id] for entry in unmatched if entry.id not in logged_ids)
            run.database.executemany(f"DELETE FROM {table} WHERE id = ?", deleted_ids)

        source_rows = np.setdiff1d(np.arange(len(lexicon)), list(matcher.duplicate_rows))
        for row, candidate_rows in _iter_candidate_rows(lexicon, source_rows):
            word, signal_names = lexicon.sources[row], list(lexicon.evidence)
            if row in entry_ids:
                entry_id, word = entry_ids[row], _choose_base_spelling(run, entries[entry_ids[row]], word)
                run.execute("UPDATE entries SET base_spelling = ?, position = ? WHERE id = ?", (word, row, entry_id))
                _keep_sense_names(run, entry_id, candidate_rows, lexicon.sense_ids is not None)
            else:
                entry_id = entry_ids[row] = insert_entry(run, word, row)
            if learned and entry_id in learned and entry_id in earlier:
                candidates = decode_rows(candidate_rows, signal_names)
                signal_names, candidate_rows = encode_rows(
                    _reconcile_candidates(run, candidates, earlier[entry_id], learned[entry_id])
                )
            headword = lexicon.headwords[row] if lexicon.headwords else None
            _write_prediction(run, entry_id, lexicon.sources[row], headword, signal_names, candidate_rows)
            if entry_id not in logged_ids or (entry_id in bulk_ids and word == lexicon.sources[row]):
                indexer.add_entry(
                    entry_id, replace(headword, text=word) if headword else Headword(word), candidate_rows
                )
                indexed_ids.add(entry_id)

        for position, entry in enumerate((entry for entry in unmatched if entry.id in logged_ids), len(lexicon)):
            run.execute("UPDATE entries SET position = ? WHERE id = ?", (position, entry.id))
            is_obsolete = is_new_text or matcher.find_successor(entry) is not None
            _retain_prediction(run, entry, earlier[entry.id], is_obsolete)
        changed_ids = set[int]()
        for language in run.gloss_languages:
            changed_ids |= _propagate_rejections(run, entries.values(), matcher, entry_ids, lexicon, language)
        indexer.update_entries((logged_ids - indexed_ids) | changed_ids)
        _write_segments(run, lexicon, source_rows, is_complete=not is_new_text and run.get_metadata("has_all_segments"))
        if is_new_text:
            relocate_examples(run)
        return {entry_id: row for row, entry_id in entry_ids.items()}


def add_predictions(run: Run, lexicon: InducedLexicon, source_rows: Indices) -> None:
    """Append entries for those of `source_rows` that the run does not list yet."""
    with run.transaction():
        for row, candidate_rows in _iter_candidate_rows(lexicon, source_rows):
            if run.find_exact_id(word := lexicon.sources[row]) is None:
                entry_id, headword = create_entry(run, word), lexicon.headwords[row] if lexicon.headwords else None
                _write_prediction(run, entry_id, word, headword, list(lexicon.evidence), candidate_rows)
                Indexer(run).update_entries([entry_id])
        _write_segments(run, lexicon, source_rows, is_complete=True)


def _choose_base_spelling(run: Run, entry: StoredEntry, lemma: str) -> str:
    """An entry follows the method's new lemma, unless a reviewer has added or respelled it, or checked it as it is."""
    decision = entry.decision
    is_checked = any(verdicts.state not in (OPEN, BULK) for verdicts in (decision, *decision.by_language.values()))
    is_fixed = (
        decision.spelling
        or decision.is_added
        or (is_checked and run.get_source_key(lemma) != run.get_source_key(entry.base_spelling))
    )
    return entry.base_spelling if is_fixed else lemma


def _write_prediction(
    run: Run, entry_id: int, lemma: str, headword: Headword | None, signal_names: list[str], rows: list[CandidateRow]
) -> None:
    details: tuple[Any, ...] = None, None, None
    if headword:
        details = headword.kind, None if headword.count is None else int(headword.count), encode_json(headword.forms)
    values = entry_id, lemma, *details, encode_json([signal_names, rows])
    run.execute("INSERT OR REPLACE INTO predictions VALUES (?, ?, ?, ?, ?, ?)", values)


def _keep_sense_names(run: Run, entry_id: int, rows: list[CandidateRow], has_synonyms: bool) -> None:
    """A gloss that the entry had stays in its sense, and a new synonym of it joins that sense."""
    encoded = run.query_value("SELECT candidates FROM predictions WHERE id = ?", entry_id) if has_synonyms else None
    if encoded is None:
        return
    stored_names = {
        (get_row_language(row), row[TARGET]): "".join(row[SENSE_NAME : SENSE_NAME + 1]) or row[TARGET]
        for row in json.loads(encoded)[1]
    }
    named_rows = [(row, stored_names.get((get_row_language(row), row[TARGET]))) for row in rows]
    renamed = {row[SENSE_NAME] or row[TARGET]: name for row, name in reversed(named_rows) if name}
    for row, stored_name in named_rows:
        new_name = row[SENSE_NAME] or row[TARGET]
        name = stored_name or renamed.get(new_name, new_name)
        row[SENSE_NAME] = "" if name == row[TARGET] else name


def _detach_from_text(candidates: list[Candidate], decision: Decision, lexicon: Lexicon) -> list[Candidate]:
    """Remove what refers to a text that is being replaced: its segments, and the words that only it had."""
    return [
        replace(candidate, lines=(), segments=())
        for candidate in candidates
        if candidate.target in lexicon.targets or _is_decided(candidate, decision)
    ]


def _is_decided(candidate: Candidate, decision: Decision) -> bool:
    return decision.select_language(candidate.language).get_status(candidate.target) != SUGGESTED


def _reconcile_candidates(
    run: Run, new: list[Candidate], earlier: list[Candidate], decision: Decision
) -> list[Candidate]:
    """Return the candidates to store for an entry whose `decision` the method has learned from."""
    candidates = [c for language in run.gloss_languages for c in _restore_scores(run, new, earlier, decision, language)]
    for language in run.gloss_languages[1:]:
        if all(candidate.language != language for candidate in earlier):
            candidates = link_new_language(run, candidates, decision, language)
    return candidates


def _restore_scores(
    run: Run, new: list[Candidate], earlier: list[Candidate], decision: Decision, language: str
) -> list[Candidate]:
    """Return the candidates of one gloss `language`.

    An open entry gets its rejected candidates back at their ranks. Any other keeps its whole earlier ranking, and so
    does one whose senses were edited, since the edits would be lost with their glosses.
    """
    decision, get_key = decision.select_language(language), run.target_languages[language].key
    new = [candidate for candidate in new if candidate.language == language]
    earlier = [candidate for candidate in earlier if candidate.language == language and candidate.score is not None]
    by_target = {candidate.target: candidate for candidate in new}
    if decision.state == OPEN and not decision.accepted and not decision.has_sense_edits:
        for rank, candidate in enumerate(earlier):
            if candidate.target in decision.rejected and candidate.target not in by_target:
                new.insert(rank, candidate)
        return new
    ranked = [
        replace(by_target.get(candidate.target, candidate), score=candidate.score, confidence=candidate.confidence)
        for candidate in earlier
    ] or [candidate for candidate in new if candidate.target not in decision.accepted]
    # A typed translation has the counts and examples of its candidate, but no score.
    typed_keys = {*map(get_key, decision.accepted)} - {get_key(c.target) for c in ranked}
    return ranked + [replace(c, score=None, confidence=None) for c in new if get_key(c.target) in typed_keys]


def _retain_prediction(run: Run, entry: StoredEntry, candidates: list[Candidate], is_obsolete: bool) -> None:
    """Keep what is still valid for an entry that has a log but no new prediction. A merge may yet be undone."""
    if is_obsolete and entry.decision.merged_into:
        encoded = encode_json(encode_rows(candidates))
        run.execute("UPDATE predictions SET candidates = ? WHERE id = ?", (encoded, entry.id))
    elif is_obsolete:
        run.execute("DELETE FROM predictions WHERE id = ?", [entry.id])
        if decided := [c for c in candidates if _is_decided(c, entry.decision)]:
            uncounted = [replace(candidate, count=None, share=None) for candidate in decided]
            _write_prediction(run, entry.id, entry.base_spelling, None, *encode_rows(uncounted))


def _propagate_rejections(
    run: Run,
    entries: Iterable[StoredEntry],
    matcher: EntryMatcher,
    entry_ids: Mapping[int, int],
    lexicon: Lexicon,
    language: str,
) -> set[int]:
    """Extend each rejection in `language` to the entry that now has its forms, and to its target's new lemma.

    The new action joins the step of the original one, so it has the same author and is undone with it.
    """

    def list_events(entry_id: int) -> list[Event]:
        return [e for e in read_entry_events(run, entry_id) if not e.is_undone and e.action.language == language]

    changed_ids = set()
    for entry in entries:
        if entry.decision.merged_into or not (rejected := entry.decision.select_language(language).rejected):
            continue
        rows = matcher.rows.get(entry.id), matcher.find_successor(entry)
        heir_ids = {run.list_ancestors(entry_ids[row])[-1] for row in rows if row is not None and row in entry_ids}
        events = [event for key in (*run.list_descendants(entry.id), entry.id) for event in list_events(key)]
        step_ids = {event.action.text: event.step_id for event in events if event.action.name == "reject"}
        for target in rejected:
            lemma = lexicon.targets[row] if (row := lexicon.targets.row(target)) >= 0 else target
            for heir_id in heir_ids:
                is_logged = any(event.action.text == lemma for event in list_events(heir_id))
                if not is_logged and not _is_decided(Candidate(lemma, language=language), run.get_decision(heir_id)):
                    insert_actions(run, step_ids[target], {heir_id: [Action("reject", lemma, language=language)]})
                    changed_ids.add(heir_id)
    update_decisions(run, changed_ids, updates_index=False)
    return changed_ids


def _write_segments(run: Run, lexicon: InducedLexicon, source_rows: Indices, is_complete: bool) -> None:
    """Store every sentence pair, unless the table `is_complete`. Of documents, only the examples are stored."""
    run.set_metadata(edition=uuid.uuid4().hex)
    if lexicon.text is None or lexicon.lines is None:
        return
    segment_ids = np.unique(lexicon.lines[ranges(lexicon.offsets[source_rows], lexicon.counts[source_rows])])
    if not is_complete and "parallel" in run.get_metadata("given"):
        segment_ids = np.arange(len(lexicon.text[0]))
        run.set_metadata(has_all_segments=True)
    elif run.get_metadata("has_all_segments"):
        return
    rows = (
        (index, lexicon.get_reference(index), encode_json(texts))
        for index in segment_ids[segment_ids >= 0].tolist()
        if any(texts := lexicon.line(index))
    )
    run.database.executemany("INSERT OR IGNORE INTO segments VALUES (?, ?, ?)", rows)


def _iter_candidate_rows(lexicon: Lexicon, source_rows: Indices) -> Iterator[tuple[int, list[CandidateRow]]]:
    batches = list(spans(len(source_rows), BATCH_SIZE))
    for batch in track(batches, "Saving the candidates", len(batches)):
        counts = lexicon.counts[source_rows[batch]]
        indices = ranges(lexicon.offsets[source_rows[batch]], counts)
        rows = map(list, zip(*_build_columns(lexicon, indices), strict=True))
        for source_row, candidate_count in zip(source_rows[batch].tolist(), counts.tolist(), strict=True):
            yield source_row, [next(rows) for _ in range(candidate_count)]


def _build_columns(lexicon: Lexicon, indices: Indices) -> list[list[Any]]:
    """Return the fields of `CandidateRow` for the lexicon's rows `indices`, without the empty fields at the end."""
    targets = [lexicon.targets[choice] for choice in lexicon.choices[indices].tolist()]
    signal_scores = np.array([column[indices] for column in lexicon.evidence.values()], np.float32)
    counts = None if lexicon.shares is None or lexicon.pair_counts is None else lexicon.pair_counts[indices]
    columns: list[list[Any] | None] = [
        targets,
        _round_values(lexicon.scores[indices]),
        _round_values(lexicon.confidences[indices]),
        _round_values(signal_scores.reshape(len(lexicon.evidence), len(indices)).T),
        None if lexicon.lines is None else [[i for i in lines if i >= 0] for lines in lexicon.lines[indices].tolist()],
        None if counts is None else [None if value is None else round(value) for value in _round_values(counts)],
        None if lexicon.shares is None else _round_values(lexicon.shares[indices]),
        None if lexicon.parts_of_speech is None else lexicon.parts_of_speech[indices].tolist(),
        None
        if lexicon.sense_ids is None
        else _name_senses(targets, lexicon.group_ids[indices], lexicon.sense_ids[indices]),
        None if lexicon.segments is None else [[] if s is None else s.tolist() for s in lexicon.segments[indices]],
        None if lexicon.languages is None else lexicon.languages[indices].tolist(),
    ]
    while columns[-1] is None:
        columns.pop()
    return [[default] * len(indices) if c is None else c for c, default in zip(columns, ROW_DEFAULTS, strict=False)]


def _name_senses(targets: list[str], group_ids: Indices, sense_ids: Indices) -> list[str]:
    """A sense is named after its first gloss."""
    names: dict[tuple[int, int], str] = {}
    return [
        "" if sense_id < 0 or (name := names.setdefault((group_id, sense_id), target)) == target else name
        for target, group_id, sense_id in zip(targets, group_ids.tolist(), sense_ids.tolist(), strict=True)
    ]


def _round_values(values: Floats) -> list[Any]:
    """Round to five decimals, as in the lexicon file. NaN becomes None."""
    return np.where(np.isfinite(values), values.astype(np.float64).round(5), None).tolist()  # type: ignore[call-overload]
