"""An open run: its metadata, its evidence, its segments and its entries."""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from pictolex.core.decision import UNDECIDED, Decision
from pictolex.core.entries import Candidate, Entry, Headword, apply_decision, list_gloss_languages
from pictolex.core.errors import InputError
from pictolex.runs.schema import Prediction, decode_candidates, decode_decision, decode_headword

if TYPE_CHECKING:
    from pictolex.corpus.language import Language

EVIDENCE_NAME = re.compile("evidence-[0-9a-f]{32}")
# In the evidence directory: the options, each source word that has evidence, the seed's file, and the fitted model.
INPUTS_FILE, KNOWN_WORDS_FILE, SEED_DIRECTORY, MODEL_DIRECTORY = "inputs.json", "known-words.json", "seed", "model"
LISTED_ENTRIES = "listing JOIN entries USING (id) LEFT JOIN decisions USING (id)"
# A row for each listed entry and gloss language. SQLite skips each outer join whose columns a query does not use.
ANSWERS = """
answers LEFT JOIN listing USING (id) LEFT JOIN entries USING (id) LEFT JOIN decisions USING (id)
LEFT JOIN verdicts USING (id, language)
"""
MAX_POOLED_EXAMPLES = 3


class Run:
    """`directory` is the run as the user names it. Its files are in `data_directory`, which may be a migrated copy."""

    def __init__(self, directory: Path, database: sqlite3.Connection, is_writable: bool, data_directory: Path) -> None:
        self.directory, self.data_directory = directory, data_directory
        self.database, self.is_writable = database, is_writable
        self.execute = database.execute

    def require_writable(self) -> None:
        if not self.is_writable:
            raise InputError(f"{self.directory} is read-only. To change it, copy it to a folder that you may write to.")

    def detach_from_disk(self) -> None:
        """Let a read-only run take changes, which last until it is closed."""
        self.database.deserialize(self.database.serialize())
        self.is_writable = True

    @contextmanager
    def transaction(self, is_writing: bool = True) -> Iterator[None]:
        """Atomic, and on disk when it ends. A nested transaction joins the outer one."""
        if is_writing:
            self.require_writable()
        if self.database.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE" if is_writing else "BEGIN")
        with self.database:
            yield

    def query_value(self, query: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return row and row[0]

    def query_column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.execute(query, parameters)]

    def get_metadata(self, name: str) -> Any:
        return json.loads(self.query_value("SELECT value FROM metadata WHERE name = ?", name) or "null")

    def set_metadata(self, **values: Any) -> None:
        rows = [(name, json.dumps(value, default=_convert_for_json)) for name, value in values.items()]
        self.database.executemany("INSERT OR REPLACE INTO metadata VALUES (?, ?)", rows)
        for name in ("languages", "target_languages", "gloss_languages"):
            vars(self).pop(name, None)

    @property
    def tags(self) -> tuple[str, ...]:
        """The languages' tags as the user or their file gave them, the source's first, or none."""
        return tuple(self.get_metadata("languages") or ())

    @cached_property
    def languages(self) -> tuple[Language, Language]:
        """The source language and the first gloss language."""
        from pictolex.corpus.language import Language  # the look-up of an exact headword does not need it

        source, target, *_ = self.tags or ("", "")
        return Language(source), Language(target)

    @cached_property
    def gloss_languages(self) -> list[str]:
        """The values of `Candidate.language` in this run."""
        return list_gloss_languages(self.tags)

    @cached_property
    def target_languages(self) -> dict[str, Language]:
        """The `Language` of each of `gloss_languages`."""
        return {tag: replace(self.languages[1], tag=tag or self.languages[1].tag) for tag in self.gloss_languages}

    def resolve_language(self, tag: str | None) -> str:
        """Return the one of `gloss_languages` that has `tag`, or the first if `tag` is empty."""
        languages = {language.tag.lower(): key for key, language in self.target_languages.items()} if tag else {}
        if tag and tag.lower() not in languages:
            names = ", ".join(dict.fromkeys(self.tags[1:])) or "not named"
            raise InputError(f"{tag!r} is not a gloss language of {self.directory}. Its gloss languages are {names}.")
        return languages[tag.lower()] if tag else ""

    def list_text_indices(self, language: str) -> list[int]:
        """Return the indices in a segment's texts of the references in one gloss language."""
        tags = self.tags or ("", "")
        return [index for index, tag in enumerate(tags) if index and tag == (language or tags[1])]

    def get_source_key(self, word: str) -> str:
        return self.languages[0].key(word)

    def get_target_key(self, word: str, language: str = "") -> str:
        return self.target_languages[language].key(word)

    @property
    def has_evidence(self) -> bool:
        name = str(self.get_metadata("evidence"))
        return bool(EVIDENCE_NAME.fullmatch(name)) and (self.data_directory / name).is_dir()

    @property
    def evidence_directory(self) -> Path:
        name = str(self.get_metadata("evidence"))
        if not self.has_evidence:
            raise InputError(f"{self.directory} lacks its folder {name}. Copy the whole run, or save over it again.")
        return self.data_directory / name

    @property
    def seed_file(self) -> Path | None:
        """The run's copy of the file that the seed came from, under its original name."""
        return next((self.evidence_directory / SEED_DIRECTORY).glob("*"), None)

    @property
    def has_counts(self) -> bool:
        return self.query_value("SELECT 1 FROM listing WHERE count") is not None

    @property
    def has_seed(self) -> bool:
        return self.query_value("SELECT 1 FROM seed") is not None

    def read_seed_pairs(self, language: str = "") -> list[tuple[str, str]]:
        return self.execute("SELECT source, target FROM seed WHERE language = ? ORDER BY rowid", [language]).fetchall()

    def replace_seed(self, pairs: Sequence[Sequence[str]], language: str = "") -> None:
        self.execute("DELETE FROM seed WHERE language = ?", [language])
        rows = ((source, target, self.get_source_key(source), language) for source, target in pairs)
        self.database.executemany("INSERT INTO seed VALUES (?, ?, ?, ?)", rows)

    def get_segment(self, segment_id: int) -> tuple[str, list[str]] | None:
        """Return the reference, which may be empty, and the text in each language."""
        row = self.execute("SELECT reference, texts FROM segments WHERE id = ?", [segment_id]).fetchone()
        return row and (row[0], json.loads(row[1]))

    def iter_segments(self) -> Iterator[tuple[int, str, list[str]]]:
        """Yield the id, reference and texts of each segment that has a position in the text."""
        for segment_id, reference, texts in self.execute("SELECT * FROM segments WHERE id >= 0 ORDER BY id"):
            yield segment_id, reference, json.loads(texts)

    def list_words(self) -> list[str]:
        return self.query_column("SELECT word FROM listing JOIN entries USING (id) ORDER BY position")

    def get_word(self, entry_id: int) -> str:
        """Return the current spelling of any entry, listed or not."""
        return self.get_decision(entry_id).spelling or self.get_base_spelling(entry_id)

    def get_base_spelling(self, entry_id: int) -> str:
        return self.query_value("SELECT base_spelling FROM entries WHERE id = ?", entry_id)

    def find_exact_id(self, word: str) -> int | None:
        """Return the listed entry that has or had this spelling. Another letter case is another spelling."""
        for query in ("SELECT id FROM listing WHERE word = ?", "SELECT id FROM aliases WHERE spelling = ?"):
            for spelling in (word, normalize("NFC", word), normalize("NFD", word)):
                if entry_id := self.query_value(query, spelling):
                    return entry_id
        return None

    def find_id(self, word: str) -> int | None:
        """Return the listed entry of `word`: as it is spelled, or else typed in another way, or else as a form."""
        query = "SELECT id FROM {} JOIN entries USING (id) WHERE key = ? ORDER BY position"
        return (
            self.find_exact_id(word)
            or self.query_value(query.format("listing"), key := self.get_source_key(word))
            or self.query_value(query.format("form_keys"), key)
        )

    def find_entry(self, word: str) -> Entry | None:
        return self.get_entry(entry_id) if (entry_id := self.find_id(word)) else None

    def get_entry(self, entry_id: int) -> Entry | None:
        return next(self.iter_entries("id = ?", entry_id), None)

    def iter_entries(self, condition: str = "1", *parameters: object, limit: int | None = None) -> Iterator[Entry]:
        """Yield the listed entries in order. `condition` is SQL over LISTED_ENTRIES.

        `limit` is passed to `decode_candidates` for entries that have no decision and no seed translation.
        """
        query = f"""
            SELECT id, word, first_spelling, kind, predictions.count, forms, candidates, seeds, decision
            FROM {LISTED_ENTRIES} LEFT JOIN predictions USING (id) WHERE {condition} ORDER BY position
        """
        for entry_id, word, first_spelling, *details, encoded, seeds, stored in self.execute(query, parameters):
            decision = decode_decision(stored)
            prediction = Prediction(
                decode_headword(word, *details), decode_candidates(encoded, None if stored or seeds else limit)
            )
            if stored:  # an entry has a row in `decisions` once another is merged into it
                prediction = self._add_merged_predictions(entry_id, prediction)
            headword, candidates = self.apply_decision(prediction, decision)
            if first_spelling != word:
                headword = replace(headword, first_spelling=first_spelling)
            if seeds := {key: tuple(targets) for key, targets in json.loads(seeds).items()} if seeds else {}:
                candidates = [replace(c, in_seed=c.target in seeds.get(c.language, ())) for c in candidates]
            yield Entry(headword, tuple(candidates), decision, seeds.pop("", ()), id=entry_id, further_seeds=seeds)

    def apply_decision(self, prediction: Prediction, decision: Decision) -> Prediction:
        """Apply `decision` to the candidates of each gloss language."""
        if decision is UNDECIDED:
            return Prediction(prediction.headword, [c for c in prediction.candidates if c.score is not None])
        headword, candidates = prediction.headword, list[Candidate]()
        for language in self.gloss_languages:
            predicted = [candidate for candidate in prediction.candidates if candidate.language == language]
            get_key = partial(self.get_target_key, language=language)
            headword, decided = apply_decision(
                headword, predicted, decision.select_language(language), get_key, language
            )
            candidates += decided
        if decision.examples:
            candidates = [self._apply_examples(c, decision.examples.get(c.sense_key, {})) for c in candidates]
        return Prediction(headword, candidates)

    def _apply_examples(self, candidate: Candidate, choices: Mapping[str, bool]) -> Candidate:
        """The chosen examples come first, and then those of the method on which `choices` has no verdict."""
        query = "SELECT segment_id FROM examples WHERE digest = ? AND segment_id IS NOT NULL"
        lines = [line for digest in choices if choices[digest] for line in self.query_column(query, digest)]
        for line in candidate.lines:
            if (segment := self.get_segment(line)) and hash_sentence(segment[1][0]) not in choices:
                lines.append(line)
        return replace(candidate, lines=tuple(lines))

    def get_prediction(self, entry_id: int) -> Prediction:
        """Return the method's result for an entry, pooled with those for the entries that are merged into it."""
        query = """
            SELECT coalesce(lemma, base_spelling), kind, count, forms, candidates
            FROM entries LEFT JOIN predictions USING (id) WHERE id = ?
        """
        *details, encoded = self.execute(query, [entry_id]).fetchone()
        prediction = Prediction(decode_headword(*details), decode_candidates(encoded))
        return self._add_merged_predictions(entry_id, prediction)

    def get_decision(self, entry_id: int) -> Decision:
        return decode_decision(self.query_value("SELECT decision FROM decisions WHERE id = ?", entry_id))

    def read_decisions(self) -> dict[int, Decision]:
        rows = self.execute("SELECT id, decision FROM decisions ORDER BY id")
        return {entry_id: decision for entry_id, encoded in rows if (decision := decode_decision(encoded)) != UNDECIDED}

    def list_children(self, entry_id: int) -> list[int]:
        """Return the entries that are merged directly into this one."""
        return self.query_column("SELECT id FROM decisions WHERE merged_into = ? ORDER BY id", entry_id)

    def list_descendants(self, entry_id: int) -> list[int]:
        return [other for child in self.list_children(entry_id) for other in (child, *self.list_descendants(child))]

    def list_ancestors(self, entry_id: int) -> list[int]:
        """Return the entry itself, then each entry that the previous one is merged into. The last is the listed one."""
        ancestors = [entry_id]
        while parent := self.query_value("SELECT merged_into FROM decisions WHERE id = ?", ancestors[-1]):
            if parent in ancestors:
                raise InputError(f"That would merge {self.get_word(parent)} into itself. Undo the later merge first.")
            ancestors.append(parent)
        return ancestors

    def lemmatize_target(self, word: str, language: str = "") -> str:
        """Return the lemma of a form that occurs in the target text, or else `word`."""
        query = "SELECT lemma FROM target_forms WHERE language = ? AND key = ?"
        return self.query_value(query, language, self.get_target_key(word, language)) or word

    def list_target_forms(self, target: str, language: str = "") -> list[str]:
        """Return the keys of a translation's inflected forms."""
        return self.query_column("SELECT key FROM target_forms WHERE language = ? AND lemma = ?", language, target)

    def match_candidate(self, entry_id: int, target: str, language: str = "") -> str:
        """Return the entry's candidate that is `target`, however that is typed or inflected, or else `target`."""
        entry, get_key = self.get_entry(entry_id), self.target_languages[language].key
        targets = [candidate.target for candidate in entry.select_language(language).candidates] if entry else []
        keys = map(get_key, (target, self.lemmatize_target(target, language)))
        matches = (other for key in keys for other in targets if get_key(other) == key)
        return target if target in targets else next(matches, target)

    def _add_merged_predictions(self, entry_id: int, prediction: Prediction) -> Prediction:
        if not (child_ids := self.list_children(entry_id)):
            return prediction
        # After a re-induction from text, the parent's prediction already counts the forms of a merged entry.
        counted_forms = {*prediction.headword.forms, *self.get_decision(entry_id).removed_forms}
        children = [
            child
            for child in map(self.get_prediction, child_ids)
            if not (child.headword.forms and counted_forms.issuperset(child.headword.forms))
        ]
        return _pool_predictions([prediction, *children]) if children else prediction


def hash_sentence(text: str | None) -> str:
    """Identify an example in the log without storing its text, which a later save may have to delete."""
    return hashlib.sha256(" ".join((text or "").split()).encode()).hexdigest()[:24]


def _pool_predictions(predictions: Sequence[Prediction]) -> Prediction:
    """The counts of a target add up, and its score is the highest that any prediction gives it."""
    headwords = [prediction.headword for prediction in predictions]
    total_count = sum(headword.count or 0 for headword in headwords) or None
    forms = tuple(dict.fromkeys(form for headword in headwords for form in headword.forms))
    by_target: dict[tuple[str, str], list[Candidate]] = {}
    for prediction in predictions:
        for candidate in prediction.candidates:
            by_target.setdefault((candidate.language, candidate.target), []).append(candidate)
    pooled = []
    for group in by_target.values():
        count = sum(candidate.count or 0 for candidate in group)
        pooled.append(
            replace(
                max(group, key=_get_score),
                count=count if total_count else None,
                share=min(1, count / total_count) if total_count else None,
                lines=tuple(dict.fromkeys(line for candidate in group for line in candidate.lines))[
                    :MAX_POOLED_EXAMPLES
                ],
                segments=tuple(sorted({segment for candidate in group for segment in candidate.segments})),
                sense_name=group[0].sense_name,
                sense_id=-1,
            )
        )
    pooled.sort(key=lambda candidate: (candidate.count or 0, _get_score(candidate)), reverse=True)
    pooled.sort(key=lambda candidate: candidate.language)
    return Prediction(Headword(headwords[0].text, headwords[0].kind, total_count, forms), pooled)


def _get_score(candidate: Candidate) -> float:
    return float("-inf") if candidate.score is None else candidate.score


def _convert_for_json(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else os.fspath(value)  # a NumPy number, or a path
