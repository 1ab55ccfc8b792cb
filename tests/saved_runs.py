"""Runs whose candidates are written by hand."""

import os
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import pictolex
from pictolex.core.arrays import compute_offsets
from pictolex.core.vocabulary import Vocabulary
from pictolex.pipeline.entries import InducedLexicon
from pictolex.runs.decisions import edit_entry
from pictolex.runs.history import undo_step
from pictolex.runs.predictions import replace_predictions
from pictolex.runs.store import is_run, open_run

ANIMALS = {
    "perro": {"dog": 0.97, "hound": 0.3},
    "gato": {"kitten": 0.6, "cat": 0.4},
    "pájaro": {"bird": 0.9, "dog": 0.01},
    "oso": {"bare": 0.2},
    "duende": {},
}
# Each headword's count and forms, and how often each of its candidates translates it.
COUNTED = {
    "pero": (10, ("perro", "perros", "pero"), {"dog": 8, "but": 1}),
    "banco": (20, ("banco", "bancos"), {"bank": 12, "bench": 6}),
    "perrito": (5, ("perritos",), {"dog": 3, "puppy": 1}),
    "Pedro": (4, ("Pedro",), {"Peter": 4}),
}


def lexicon_of(confidences):
    listed = [target for candidates in confidences.values() for target in candidates]
    targets = Vocabulary(listed)
    values = np.array([value for candidates in confidences.values() for value in candidates.values()], np.float32)
    offsets = compute_offsets(np.array([len(candidates) for candidates in confidences.values()]))
    return InducedLexicon(
        Vocabulary(confidences), targets, offsets, targets.rows(listed), values, values, {"text": values}
    )


def run_of(confidences=ANIMALS, path="run", languages=("es", "en"), **evidence):
    """A run with the given confidence in each word's candidates."""
    pictolex.induce(
        words=list(confidences), candidates=["dog"], method="spelling", languages=languages, save=path, **evidence
    )
    with open_run(path) as run:
        replace_predictions(run, lexicon_of(confidences))
    return path


def counted_run(counted=COUNTED, path="run"):
    """A run as if from text, or new text for an existing one. A candidate's confidence is its share."""
    shares = {word: {to: times / count for to, times in uses.items()} for word, (count, _, uses) in counted.items()}
    lexicon = replace(
        lexicon_of(shares),
        headwords=[
            pictolex.Headword(word, "name" if word.istitle() else "word", count, forms)
            for word, (count, forms, _) in counted.items()
        ],
        pair_counts=np.array([times for _, _, uses in counted.values() for times in uses.values()], np.float32),
    )
    with open_run(path if is_run(path) else run_of(shares, path)) as run:
        run.set_metadata(has_list=False)
        replace_predictions(run, lexicon, is_new_text=True)
    return path


def decisions(path="run"):
    """Each decided word's state, accepted and rejected translations, and note."""
    with open_run(path) as run:
        return {
            run.get_word(entry_id): (decision.state, [*decision.accepted], [*decision.rejected], decision.note)
            for entry_id, decision in run.read_decisions().items()
        }


def edit(word, action, text="", subject="", author=None, path="run", language=""):
    """Do what a key of the review page does."""
    with open_run(path) as run:
        edit_entry(run, run.find_entry(word), action, text, subject, author, language)


def undo(author=None, step_id=None, path="run"):
    """Return the words of the step that was undone."""
    with open_run(path) as run:
        return [run.get_word(entry_id) for entry_id in undo_step(run, author, step_id)]


def entry(word, path="run"):
    return pictolex.translate(path, word)[word]


def targets(word, path="run"):
    return [candidate.target for candidate in entry(word, path).translations]


@contextmanager
def read_only(folder):
    """Root may write anywhere, so the folder is only said to be read-only. Its database must not change."""
    home, access = Path(folder).resolve(), os.access
    before = (home / "run.sqlite").read_bytes()
    with patch("os.access", lambda path, mode: not Path(path).resolve().is_relative_to(home) and access(path, mode)):
        yield
    assert (home / "run.sqlite").read_bytes() == before
