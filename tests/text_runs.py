"""Runs as from text, whose headwords, counts and examples are written by hand."""

import numpy as np
from saved_runs import run_of

from pictolex.core.entries import Headword
from pictolex.core.vocabulary import Vocabulary
from pictolex.pipeline.entries import InducedLexicon
from pictolex.runs.predictions import replace_predictions
from pictolex.runs.store import is_run, open_run

# Each headword's candidates: the target, its confidence, its count, and perhaps an example with its translation.
TERMS = {
    Headword("confirmed case", "phrase", 20, ("confirmed cases", "confirmed case", "Confirmed cases")): [
        ("cas confirmé", 0.9, 12, "Two confirmed cases.", "Deux cas confirmés."),
        ("cas avéré", 0.6, 5, "A confirmed case.", "Un cas avéré."),
        ("cas", 0.1, 1),
    ],
    Headword("intensive care unit", "phrase", 8, ("ICU", "intensive care unit")): [
        ("unité de soins intensifs", 0.8, 8)
    ],
    Headword("Wuhan", "name", 5, ("Wuhan",)): [("Wuhan", 0.99, 5)],
    Headword("2020", "number", 4, ("2020",)): [("2020", 0.99, 4)],
}


def text_run(entries, languages=("en", "fr"), columns=None, **evidence):
    """`columns` gives further columns of the lexicon, as lists. Example `i` has the reference "ref i"."""
    if not is_run("run"):
        run_of({headword.text: {} for headword in entries}, languages=languages, **evidence)
    rows = [(index, *candidate) for index, candidates in enumerate(entries.values()) for candidate in candidates]

    class LexiconWithLines(InducedLexicon):
        def line(self, number):
            return rows[number][4:]

        def get_reference(self, line_index):
            return f"ref {line_index}"

    targets = Vocabulary(row[1] for row in rows)
    confidences, counts = np.array([row[2:4] for row in rows], np.float32).T
    segments = np.empty(len(rows), object)
    for index, row in enumerate(rows):
        segments[index] = np.array([index] * bool(row[4:]), int)
    lexicon = LexiconWithLines.of_pairs(
        Vocabulary(headword.text for headword in entries),
        targets,
        np.array([(row[0], targets.row(row[1])) for row in rows]),
        confidences,
        confidences,
        headwords=list(entries),
        pair_counts=counts,
        lines=np.array([[number if row[4:] else -1] for number, row in enumerate(rows)]),
        segments=segments,
        text=(rows, rows),
        **{name: np.array(values) for name, values in (columns or {}).items()},
    )
    with open_run("run") as run:
        run.set_metadata(has_list=False)
        replace_predictions(run, lexicon, is_new_text=True)
    return "run"
