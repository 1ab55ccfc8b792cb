"""Looking words up. A listed word takes one query, so everything else is imported only when it is needed."""

import json
import unicodedata
from collections.abc import Sequence
from contextlib import nullcontext

from pictolex.core.entries import Entry, Headword
from pictolex.core.progress import format_list, log, quietly
from pictolex.core.typed import UNPRINTABLE, one_line
from pictolex.runs.run import KNOWN_WORDS_FILE, Run
from pictolex.runs.store import lock_run

MAX_SUGGESTIONS, MIN_SUGGESTION_SIMILARITY = 5, 0.6
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def look_up_words(run: Run, words: Sequence[str], threads: int | None) -> dict[str, Entry]:
    entries = {word: _find_entry(run, word) for word in words}
    if unlisted := [word for word, entry in entries.items() if entry is None]:
        entries |= _look_up_unlisted(run, unlisted, threads)
    return {word: entry for word, entry in entries.items() if entry}


def _find_entry(run: Run, word: str) -> Entry | None:
    """Try `word` as it is given, and then without control characters and stray spaces."""
    encodable = word.encode(errors="replace").decode()
    return run.find_entry(encodable) or run.find_entry(UNPRINTABLE.sub(" ", word)) or run.find_entry(one_line(word))


def _look_up_unlisted(run: Run, words: list[str], threads: int | None) -> dict[str, Entry]:
    known_words: list[str] = json.loads((run.evidence_directory / KNOWN_WORDS_FILE).read_bytes())
    if queries := _select_queries(run, words, known_words):
        from pictolex.runs.induction import induce_unlisted

        log.info("Looked for translations of %s, which the run did not list", format_list(queries))
        with quietly(), lock_run(run.directory) if run.is_writable else nullcontext():
            if not run.is_writable:
                run.detach_from_disk()
            induce_unlisted(run, queries, threads)
    entries = {word: _find_entry(run, word) for word in words}
    unknown = [word for word in words if not entries[word]]
    suggestions = _suggest_spellings(run, unknown, [*run.list_words(), *known_words]) if unknown else {}
    return {
        word: entries[word] or Entry(Headword.of(word), known=False, suggestions=suggestions[word]) for word in words
    }


def _select_queries(run: Run, words: list[str], known_words: list[str]) -> list[str]:
    """Return the `words` that may have evidence, and whose look-up has not failed before."""
    get_key, settings = run.languages[0].key, run.get_metadata("settings")
    words_by_key = {
        key: word
        for word in map(one_line, words)
        if word and not run.query_value("SELECT 1 FROM failed_lookups WHERE key = ?", key := get_key(word))
    }
    needs_no_evidence = settings["method"].lower() == "spelling" or settings.get("text_encoder")
    if needs_no_evidence or set(known_words).issuperset(words_by_key.values()):  # which saves computing every key
        return list(words_by_key.values())
    # A phrase of known words may occur in the text, or be given a vector from theirs.
    keys = set(map(get_key, known_words))
    return [
        word for key, word in words_by_key.items() if key in keys or keys.issuperset(key.split()) or _is_unspaced(key)
    ]


def _is_unspaced(text: str) -> bool:
    return unicodedata.name(text[0], "").startswith(UNSPACED_SCRIPTS) if text else False


def _suggest_spellings(run: Run, words: list[str], known_words: list[str]) -> dict[str, tuple[str, ...]]:
    """Return the nearest by edit distance, ignoring case and accents. Ties go to earlier `known_words`."""
    from rapidfuzz import distance, process

    language = run.languages[0]
    words_by_key: dict[str, str] = {}
    for word in known_words:
        words_by_key.setdefault(language.key(word), word)
    keys, choices = list(words_by_key), list(words_by_key.values())
    search_keys, scorer = list(map(language.search_key, choices)), distance.OSA.normalized_similarity

    def find_nearest(word: str) -> tuple[str, ...]:
        query, cutoff = language.search_key(word), MIN_SUGGESTION_SIMILARITY
        matches = process.extract(query, search_keys, scorer=scorer, limit=MAX_SUGGESTIONS, score_cutoff=cutoff)
        return tuple(choices[index] for _, _, index in matches if keys[index] != language.key(word))

    return {word: find_nearest(one_line(word)) for word in words}
