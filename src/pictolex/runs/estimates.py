"""What the reviewers' decisions say about the accuracy of the first candidates that nobody has checked."""

from typing import NamedTuple

import numpy as np

from pictolex.core.decision import BULK, CHECKED, NONE, OPEN, SUGGESTED
from pictolex.evaluation.calibration import Calibration, Estimate
from pictolex.runs.run import ANSWERS, Run

SAMPLE_SIZE = 20
# The seed's words are in neither set, since the method was given their translations.
JUDGED_ENTRIES = f"""
SELECT id FROM verdicts JOIN answers USING (id, language)
WHERE language = ? AND NOT in_seed AND (state IN ('{CHECKED}', '{NONE}') OR (state = '{OPEN}' AND has_rejected))
"""
UNCHECKED_ENTRIES = f"""
SELECT id, best_score FROM {ANSWERS}
WHERE language = ? AND NOT in_seed AND best_score >= ? AND coalesce(state, '{OPEN}') IN ('{OPEN}', '{BULK}') ORDER BY id
"""


class AccuracyEstimate(NamedTuple):
    """For the unchecked entries at a threshold or above. Checking those of `sample_ids` narrows it fastest."""

    judged_count: int
    estimate: Estimate
    sample_ids: list[int]


def estimate_accuracy(run: Run, threshold: float, language: str = "") -> AccuracyEstimate:
    """The run must have confidences."""
    confidences, labels = _read_judged_candidates(run, language)
    calibration = Calibration(confidences, labels)
    entry_ids, unchecked = np.array(run.execute(UNCHECKED_ENTRIES, [language, threshold]).fetchall()).reshape(-1, 2).T
    sample = calibration.sample(unchecked, SAMPLE_SIZE, np.random.default_rng(len(labels)))
    return AccuracyEstimate(len(labels), calibration.estimate(unchecked), entry_ids[sample].astype(int).tolist())


def _read_judged_candidates(run: Run, language: str) -> tuple[list[float], list[bool]]:
    """A decided candidate keeps the confidence that it had before, so a re-induction does not bias the estimate."""
    confidences, labels = [], []
    for judged in run.iter_entries(f"id IN ({JUDGED_ENTRIES})", language):
        entry = judged.select_language(language)
        first = next((candidate for candidate in entry.candidates if candidate.score is not None), None)
        if first and first.confidence is not None and (entry.decision.state != OPEN or first.status != SUGGESTED):
            confidences.append(first.confidence)
            labels.append(first.checked)
    return confidences, labels
