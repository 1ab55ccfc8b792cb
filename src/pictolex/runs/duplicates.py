"""Entries that are likely one word: they have the same first translation, and similar spellings."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from unicodedata import normalize

from rapidfuzz import distance, process

from pictolex.core.entries import Entry
from pictolex.runs.run import Run

MIN_SIMILARITY = 0.6  # a higher one loses most duplicates and gains little precision; see benchmarks/review_order.py
MAX_GROUP_SIZE = 200  # a translation that more entries share says little about any two, and comparing them is quadratic
MAX_PROPOSALS = 3  # for one entry
ANSWER_ROWS = "SELECT best_target, id, word FROM answers JOIN listing USING (id) WHERE language = ?1"

Row = tuple[str, int, str]  # of ANSWER_ROWS


def find_duplicates(run: Run, entry: Entry) -> list[int]:
    """Return the ids of an entry's likely duplicates, the likeliest first. They include any that has it as a form."""
    query = (
        f"{ANSWER_ROWS} AND best_target = (SELECT best_target FROM answers WHERE language = ?1 AND id = ?2) LIMIT ?3"
    )
    group = run.execute(query, (entry.language, entry.id, MAX_GROUP_SIZE + 1)).fetchall()
    key = run.get_source_key(entry.word)
    owner_ids = [] if entry.headword.forms else run.query_column("SELECT id FROM form_keys WHERE key = ?", key)
    return [
        other_id
        for other_id in dict.fromkeys([*owner_ids, *_match_spellings(run, group).get(entry.id, ())])
        if other_id not in entry.decision.distinct_ids and entry.id not in run.get_decision(other_id).distinct_ids
    ][:MAX_PROPOSALS]


def find_all_duplicates(run: Run, language: str) -> list[int]:
    """Return the ids of the entries that share their first translation in `language` with a likely duplicate."""
    distinct_ids = defaultdict[int, set[int]](set)
    for entry_id, decision in run.read_decisions().items():
        for other_id in decision.distinct_ids:
            distinct_ids[entry_id].add(other_id)
            distinct_ids[other_id].add(entry_id)
    rows = run.execute(f"{ANSWER_ROWS} AND best_target IS NOT NULL ORDER BY best_target", [language])
    return [
        entry_id
        for _, group in groupby(rows, lambda row: row[0])
        for entry_id, other_ids in _match_spellings(run, list(group)).items()
        if not distinct_ids[entry_id].issuperset(other_ids)
    ]


def _match_spellings(run: Run, group: Sequence[Row]) -> dict[int, list[int]]:
    """Return the ids of the other entries in `group` that are spelled like each one, the most similar first.

    The similarity counts the letters that two words share in order, so prefixes, suffixes and infixes cost alike.
    Accents are ignored, and Hangul syllables are decomposed.
    """
    if not 1 < len(group) <= MAX_GROUP_SIZE:
        return {}
    keys = {entry_id: normalize("NFD", run.languages[0].search_key(word)) for _, entry_id, word in group}
    scorer = distance.Indel.normalized_similarity
    return {
        entry_id: [
            other_id
            for _, _, other_id in process.extract(key, keys, scorer=scorer, score_cutoff=MIN_SIMILARITY, limit=None)
            if other_id != entry_id
        ]
        for entry_id, key in keys.items()
    }
