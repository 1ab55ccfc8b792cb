"""The list of a run's entries: the tables that index it, and its searches, filters and orders."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from pictolex.core.decision import BULK, CHECKED, NONE, OPEN, REJECTED, UNDECIDED
from pictolex.core.entries import Candidate, Entry, Headword
from pictolex.core.errors import InputError, require_choice
from pictolex.runs.duplicates import find_all_duplicates
from pictolex.runs.run import ANSWERS, Run
from pictolex.runs.schema import (
    CONFIDENCE,
    SCORE,
    TARGET,
    CandidateRow,
    are_rows_inconsistent,
    decode_decision,
    encode_json,
    encode_rows,
    group_rows,
)

INDEX_TABLE_NAMES = ("listing", "answers", "aliases", "form_keys", "search_texts")
DUPLICATES = "duplicates"
DECISION_FILTERS = {
    "checked": f"state = '{CHECKED}'",
    "bulk": f"state = '{BULK}'",
    "none": f"state = '{NONE}'",
    "rejected": "has_rejected",
    "noted": "has_notes",
    "disputed": "has_conflicts",
}
FILTERS = {
    "all": "1",
    "open": f"coalesce(state, '{OPEN}') = '{OPEN}'",
    "inconsistent": "is_inconsistent",
    DUPLICATES: "id IN (SELECT value FROM json_each(:duplicate_ids))",
    **DECISION_FILTERS,
}
ERROR_PROBABILITY = "max(0, 1 - coalesce(best_score, 0))"
ORDERS = {
    "list": "position",
    # The order of sqrt(count) * error probability, which is the geometric mean of the wrong entries and the wrong
    # occurrences that a review is expected to correct. The seed's words were given their answers, so they come last.
    "impact": f"in_seed, coalesce(count, 1) * {ERROR_PROBABILITY} * {ERROR_PROBABILITY} DESC, position",
    "surest": "best_score DESC, position",
    "doubtful": "best_score NULLS LAST, position",
    "alphabet": "sort_key, word",
}
# `search_texts.text` has a line for the headword, for each form, for each candidate and for the notes.
SEARCH_LINES = "char(10) || text || char(10)"
MATCH_RANK = f"""
CASE
    WHEN listing.key = :key THEN 0
    WHEN instr({SEARCH_LINES}, char(10) || :source || char(10)) = 1 THEN 1
    WHEN id IN (SELECT id FROM form_keys WHERE key = :key) THEN 2
    WHEN instr({SEARCH_LINES}, char(10) || :target || char(10)) THEN 3 + NOT is_answer(decision, best_target)
    WHEN instr({SEARCH_LINES}, char(10) || :lemma || char(10)) THEN 3.5 + NOT is_answer(decision, best_target)
    WHEN instr(text, :source) = 1 THEN 5
    WHEN instr(text, char(10) || :target) THEN 6
    WHEN instr(listing.key, :key) THEN 7
    ELSE 8
END
"""


class Indexer:
    """Writes the tables INDEX_TABLE_NAMES, within one transaction."""

    def __init__(self, run: Run) -> None:
        source = run.languages[0]
        self._run, self._source, self._get_sort_key = run, source, source.alphabet().sort_key
        self._search_key_functions = {key: cache(value.search_key) for key, value in run.target_languages.items()}
        self._score_index = CONFIDENCE if run.get_metadata("calibrated") else SCORE
        self._has_seed = run.has_seed

    def add_entry(self, entry_id: int, headword: Headword, rows: list[CandidateRow], note: str = "") -> None:
        """List an entry that is not listed yet."""
        run, word, key = self._run, headword.text, self._source.key(headword.text)
        lines, seeds = [*map(self._source.search_key, (word, *headword.forms))], {}
        rows_by_language = group_rows(rows)
        for language, get_search_key in self._search_key_functions.items():
            language_rows = rows_by_language.get(language, [])
            if self._has_seed and (targets := self._list_seed_targets(key, language, language_rows)):
                seeds[language] = targets
            scored = ((row[TARGET], row[self._score_index]) for row in language_rows if row[SCORE] is not None)
            is_inconsistent = are_rows_inconsistent(language_rows)
            answer = entry_id, language, *next(scored, (None, None)), is_inconsistent, language in seeds
            run.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)", answer)
            lines += [get_search_key(text) for text in (*(row[TARGET] for row in language_rows), note) if text]
        count = headword.count and int(headword.count)
        values = entry_id, word, key, self._get_sort_key(word), count, encode_json(seeds) if seeds else None
        run.execute("INSERT INTO listing VALUES (?, ?, ?, ?, ?, ?)", values)
        run.execute("INSERT INTO search_texts VALUES (?, ?)", (entry_id, "\n".join(dict.fromkeys(lines))))
        if headword.forms:
            form_keys = set(map(self._source.key, headword.forms)) - {key}
            run.database.executemany("INSERT INTO form_keys VALUES (?, ?)", ((entry_id, form) for form in form_keys))

    def update_entries(self, entry_ids: Iterable[int]) -> None:
        """Index entries from their predictions and decisions. One with neither, or a merged one, is hidden."""
        run, entry_ids = self._run, list(entry_ids)
        for table in INDEX_TABLE_NAMES:
            run.database.executemany(f"DELETE FROM {table} WHERE id = ?", zip(entry_ids))
        for entry_id in entry_ids:
            decision, descendants = run.get_decision(entry_id), run.list_descendants(entry_id)
            lemma = run.query_value("SELECT lemma FROM predictions WHERE id = ?", entry_id)
            if decision.merged_into or not (lemma is not None or descendants or decision != UNDECIDED):
                continue
            word = run.get_word(entry_id)
            if run.query_value("SELECT 1 FROM listing WHERE word = ?", word):
                raise InputError(f"{word} is the headword of another entry now. Respell or merge that one first.")
            aliases = dict.fromkeys(
                spelling
                for other in (entry_id, *descendants)
                for spelling in (run.get_base_spelling(other), *run.get_decision(other).spellings, lemma)
                if spelling and spelling != word
            )
            run.database.executemany("INSERT INTO aliases VALUES (?, ?)", ((entry_id, alias) for alias in aliases))
            headword, candidates = run.apply_decision(run.get_prediction(entry_id), decision)
            _, rows = encode_rows([candidate for candidate in candidates if candidate.status != REJECTED])
            headword = replace(headword, text=word, forms=(*headword.forms, *aliases))
            self.add_entry(entry_id, headword, rows, decision.note)

    def _list_seed_targets(self, key: str, language: str, rows: Sequence[CandidateRow]) -> list[str]:
        """Return the seed's translations of a headword, spelled as its candidates are."""
        query = "SELECT target FROM seed WHERE key = ? AND language = ? ORDER BY rowid"
        targets, get_key = self._run.query_column(query, key, language), self._run.target_languages[language].key
        spellings = {get_key(row[TARGET]): row[TARGET] for row in reversed(rows)} if targets else {}
        return [*dict.fromkeys(spellings.get(get_key(target), target) for target in targets)]


def list_entry_ids(
    run: Run,
    search: str = "",
    state: str = "all",
    order: str = "list",
    pinned_id: int | None = None,
    language: str = "",
) -> list[int]:
    """Return the matching entries, and `pinned_id`. `search` looks in headwords, forms, translations and notes.

    `state` and `order` go by the verdicts and candidates of one gloss `language`.
    """
    condition = FILTERS[require_choice("The filter", state, tuple(FILTERS))]
    ordering = ORDERS[require_choice("The order", order, tuple(ORDERS))]
    tables, parameters = ANSWERS, dict[str, object](pinned_id=pinned_id, language=language)
    if state == DUPLICATES:
        parameters["duplicate_ids"] = encode_json(list(find_all_duplicates(run, language)))
    if search:
        source, target = run.languages[0], run.target_languages[language]
        target_key, lemma_key = map(target.search_key, (search, run.lemmatize_target(search, language)))
        parameters |= {"key": source.key(search), "source": source.search_key(search)}
        parameters |= {"target": target_key, "lemma": lemma_key}

        def is_answer(decision: str | None, best_target: str | None) -> bool:
            answers = decode_decision(decision).select_language(language).accepted or [best_target or ""]
            return not {target_key, lemma_key}.isdisjoint(map(target.search_key, answers))

        run.database.create_function("is_answer", 2, is_answer)
        tables += " JOIN search_texts USING (id)"
        condition += " AND (instr(text, :source) OR instr(text, :target)"
        condition += f" OR (instr(text, :lemma) AND instr({SEARCH_LINES}, char(10) || :lemma || char(10))))"
        ordering = f"{MATCH_RANK}, {ordering}"
    query = f"SELECT id FROM {tables} WHERE language = :language AND ({condition} OR id = :pinned_id)"
    return [entry_id for (entry_id,) in run.execute(f"{query} ORDER BY {ordering}", parameters)]


def find_match(run: Run, entry: Entry, search: str, language: str = "") -> tuple[str, Candidate | None]:
    """Return the form, translation or note that matches `search`, with its candidate if it is a translation.

    The text is empty if the headword itself matches. The translations in `language` are tried before the others.
    """
    source, target = run.languages[0], run.target_languages[language]
    candidates = (*entry.select_language(language).translations, *entry.candidates)
    fields = [
        *((source, text, None) for text in (entry.word, *entry.headword.forms)),
        *((run.target_languages[candidate.language], candidate.target, candidate) for candidate in candidates),
        (target, entry.decision.note, None),
    ]
    keys = [(side.search_key(text), side.search_key(search)) for side, text, _ in fields]
    lemma = target.search_key(run.lemmatize_target(search, language))
    for is_match in (str.__eq__, lambda key, _: key == lemma, str.startswith, str.__contains__):
        for index, (key, search_key) in enumerate(keys):
            if is_match(key, search_key):
                return (fields[index][1], fields[index][2]) if index else ("", None)
    return "", None


def count_entries(run: Run, language: str = "") -> dict[str, int]:
    """Return the size of each filter but DUPLICATES. It follows every decision, so it scans no table of all entries."""
    sums = ", ".join(f"total({condition})" for condition in DECISION_FILTERS.values())
    query = f"""
        SELECT {sums} FROM decisions LEFT JOIN verdicts ON verdicts.id = decisions.id AND language = ?
        WHERE merged_into IS NULL
    """
    counts = dict(zip(DECISION_FILTERS, map(int, run.execute(query, [language]).fetchone()), strict=True))
    total = run.query_value("SELECT count(*) FROM listing")
    inconsistent = run.query_value("SELECT count(*) FROM answers WHERE is_inconsistent AND language = ?", language)
    open_count = total - counts["checked"] - counts["bulk"] - counts["none"]
    return counts | {"all": total, "open": open_count, "inconsistent": inconsistent}
