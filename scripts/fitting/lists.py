"""One list of words with its candidates' features, and the files that keep such lists."""

import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from pictolex.formats.files import atomic_write
from pictolex.ranker.calibration import CandidateTable, SignalWeights, compute_confidence_features
from scripts.fitting.networks import select_or_initialize

SLOTS = 16  # the candidates kept of each word. The others hold next to none of its odds
OWN = "own lists"


@dataclass
class WordList:
    task: str  # the name of its folder
    variant: str  # the options that were added to the task's
    situation: str
    weight: float  # in the fit, of all its words together
    choices: int  # how many targets its candidates came from
    coverage: float  # the share of its judged words that have an answer among those
    gold_words: int  # how many of the asked words have an answer anywhere, with or without candidates
    signals: list[dict[str, Any]]  # each one's kind, feature names, reliability and weight
    targets: np.ndarray  # words × SLOTS, with -1 for an empty slot
    right: np.ndarray  # words × SLOTS
    features: np.ndarray  # words × SLOTS × all the signals' features, NaN where a signal does not know a pair
    seen: np.ndarray  # words × signals: whether it knows more of the word than its letters
    judged: np.ndarray  # for each word, whether the gold says what is right. The others only compete

    def by_signal(self):
        """Each signal with its part of `features`."""
        ends = np.cumsum([len(signal["features"]) for signal in self.signals])
        return zip(self.signals, np.split(self.features, ends[:-1], axis=2), strict=True)

    def confidence_features(self, networks, shift=0):
        """The features of the filled slots, in order, as a run would compute them with all log odds `shift`ed."""
        filled, columns = self.targets >= 0, []
        for signal, features in self.by_signal():
            named = dict(zip(signal["features"], features[filled].T, strict=True))
            columns.append(select_or_initialize(signal["kind"], named, networks)(named))
        group_ids, log_odds = np.nonzero(filled)[0], np.column_stack(columns)
        log_odds[:, 0] += shift  # the first signal is spelling, which knows every pair
        max_answer_count = self.choices * min(signal["max_sources_per_target"] for signal in self.signals)
        pairs = np.column_stack([group_ids, self.targets[filled]])
        table = CandidateTable(pairs, log_odds, log_odds, self.choices, max_answer_count)
        trust = SignalWeights(
            *(np.float32([signal[name] for signal in self.signals]) for name in ("reliability", "weight"))
        )
        return compute_confidence_features(table, self.seen[group_ids], trust)[0]


ARRAYS = [field.name for field in fields(WordList) if field.type is np.ndarray]


def write_lists(path, lists):
    facts = [{name: value for name, value in vars(each).items() if name not in ARRAYS} for each in lists]
    arrays = {f"{at} {name}": getattr(each, name) for at, each in enumerate(lists) for name in ARRAYS}
    with atomic_write(path) as file:
        np.savez(file, facts=json.dumps(facts), **arrays)


def read_lists(folders):
    """The lists of all the files in these folders. Of two files with one name, the later folder's counts."""
    lists, paths = [], {path.name: path for folder in folders for path in folder.glob("*.npz")}
    for name in sorted(paths):
        with np.load(paths[name]) as stored:
            for at, facts in enumerate(json.loads(stored["facts"].item())):
                lists.append(WordList(**facts, **{array: stored[f"{at} {array}"] for array in ARRAYS}))
    if not lists:
        raise SystemExit(f"There are no features in {' or '.join(map(str, folders))}. Run `gather` first.")
    return lists
