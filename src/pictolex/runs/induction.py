"""Inducing from a run's stored evidence: every entry again, or a few more words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pictolex.compute.choice import use_machines
from pictolex.core.entries import Entry
from pictolex.core.feedback import Feedback
from pictolex.core.options import Hardware, Ranking, Reading, names_of
from pictolex.core.progress import log
from pictolex.pipeline.decisions import rebuild_lexicon
from pictolex.pipeline.entries import InducedLexicon
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.stages import run_method
from pictolex.runs.decisions import build_feedback
from pictolex.runs.evidence import load_evidence_options, open_model
from pictolex.runs.predictions import add_predictions, replace_predictions
from pictolex.runs.run import Run
from pictolex.runs.store import lock_run

# The keywords of `induce` that a run stores. The hardware is not among them, since a run may be moved.
SETTINGS = names_of(Reading, Ranking, but=("training", "signals"))
QUERY_WORDS = """
SELECT base_spelling FROM entries
WHERE id IN (SELECT id FROM listing) OR id IN (SELECT id FROM predictions) ORDER BY position
"""


def reinduce_run(run: Run, threads: int | None) -> InducedLexicon:
    """Replace the run's predictions, and return them with its decisions applied."""
    run.require_writable()
    with lock_run(run.directory):
        with run.transaction(is_writing=False):
            feedback, learned = build_feedback(run), run.read_decisions()
            queries = run.query_column(QUERY_WORDS) if run.get_metadata("has_list") else None
        log_feedback(run.directory, feedback)
        lexicon = _run_stored_method(run, feedback, threads, queries)
        with run.transaction():
            return apply_decisions(run, lexicon, replace_predictions(run, lexicon, learned), includes_unpredicted=True)


def apply_decisions(
    run: Run, lexicon: InducedLexicon, rows: Mapping[int, int], includes_unpredicted: bool
) -> InducedLexicon:
    """Return `lexicon` as the run lists it. `rows` is the result of `replace_predictions`."""
    if not run.query_value("SELECT 1 FROM decisions"):
        return lexicon
    entries: dict[int, Entry] = {entry.id: entry for entry in run.iter_entries("decision IS NOT NULL")}
    sources = [
        entries.get(entry_id) or rows[entry_id]
        for entry_id in run.query_column("SELECT id FROM listing JOIN entries USING (id) ORDER BY position")
        if includes_unpredicted or any(key in rows for key in (entry_id, *run.list_descendants(entry_id)))
    ]
    return rebuild_lexicon(lexicon, sources, run.get_metadata("settings")["top"])


def induce_unlisted(run: Run, words: Sequence[str], threads: int | None) -> None:
    """Add those of `words` that have evidence to the run, and record the others as failed look-ups."""
    settings = run.get_metadata("settings")
    # A published method has no fitted model. It needs some word that it can answer, and CSLS weighs all the others.
    limit = 0 if settings["method"].lower() == "auto" else -1 if settings.get("retrieval") else 1
    query = """
        SELECT base_spelling FROM answers JOIN entries USING (id)
        WHERE language = '' AND best_target IS NOT NULL ORDER BY position LIMIT ?
    """
    queries = [*words, *run.query_column(query, limit)]
    lexicon = _run_stored_method(run, build_feedback(run), threads, queries, is_lookup=True)
    rows = np.setdiff1d(lexicon.sources.rows(words), -1)
    with run.transaction():
        # Under `min_confidence`, a word with no candidates was still scored, and need not be scored again.
        add_predictions(run, lexicon, rows if settings.get("min_confidence") else rows[lexicon.counts[rows] > 0])
        failed_keys = [[run.get_source_key(word)] for word in words if run.find_id(word) is None]
        run.database.executemany("INSERT OR IGNORE INTO failed_lookups VALUES (?)", failed_keys)


def log_feedback(directory: Path, feedback: Feedback) -> None:
    parts = [(part.accepted, part.bulk, part.rejected) for part in (feedback, *feedback.by_language.values())]
    counts = [sum(map(len, groups)) for groups in zip(*parts, strict=True)]
    if any(counts):
        log.info("%s: used %s checked, %s bulk-accepted and %s rejected pairs", directory, *map("{:,}".format, counts))


def _run_stored_method(
    run: Run, feedback: Feedback, threads: int | None, queries: list[str] | None, is_lookup: bool = False
) -> InducedLexicon:
    settings = {name: value for name, value in run.get_metadata("settings").items() if name in SETTINGS}
    options: dict[str, Any] = load_evidence_options(run.evidence_directory) | settings
    if is_lookup:
        options["no_names"] = False
    encoder = Path(options.get("encoder") or "")
    if encoder.is_absolute() and not encoder.exists() and "captions" not in options:
        options |= {"encoder": None, "layers": ()}  # the run was moved away from the model, but has its features
    inputs = replace(load_inputs(options, feedback, queries), is_lookup=is_lookup)
    with use_machines(**vars(Hardware(threads=threads))):
        return run_method(inputs, open_model(run.evidence_directory, is_read_only=is_lookup)).lexicon
