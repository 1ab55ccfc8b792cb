"""Accuracy and calibration on gathered features."""

from collections import defaultdict

import numpy as np
from scipy.special import expit

from pictolex.ranker.networks import CONFIDENCE
from scripts.fitting.lists import OWN
from scripts.fitting.networks import select_or_initialize

HEADER = "task", "situation", "answers", "p@1", "recall@p95", "ece", "expected", "right", "at 0.9", "of them right"


def first_answers(word_list, networks):
    """The confidence of each judged word's first answer, and whether that is right."""
    features, filled = word_list.confidence_features(networks), word_list.targets >= 0
    log_odds = np.full(filled.shape, -np.inf)
    log_odds[filled] = select_or_initialize(CONFIDENCE, features, networks)(features)
    firsts = np.flatnonzero(word_list.judged), log_odds.argmax(axis=1)[word_list.judged]
    return expit(log_odds[firsts]), word_list.right[firsts]


def calibration_error(confidences, right):
    """The mean gap between confidence and accuracy, over ten bins."""
    return abs(np.bincount((confidences * 10).astype(int).clip(max=9), confidences - right)).sum() / len(right)


def rows_of_figures(lists, networks, every_situation=False):
    """A row for each task's own lists; and with `every_situation`, one for each of the others, in percent."""
    groups = defaultdict(list)
    for each in lists:
        if every_situation or each.situation == OWN:
            groups[f"{each.task} {each.variant}".strip(), each.situation].append(each)
    for names, group in groups.items():
        confidences, right = map(np.concatenate, zip(*(first_answers(each, networks) for each in group), strict=True))
        hits = right[np.argsort(-confidences, kind="stable")].cumsum()
        trusted = hits[hits >= 0.95 * np.arange(1, len(hits) + 1)].max(initial=0)
        gold_words, sure = max(1, sum(each.gold_words for each in group)), confidences >= 0.9
        shares = hits[-1] / gold_words, trusted / gold_words, calibration_error(confidences, right)
        percents = [f"{100 * share:.1f}" for share in (*shares, confidences.mean(), right.mean())]
        yield *names, len(right), *percents, sure.sum(), right[sure].sum()
