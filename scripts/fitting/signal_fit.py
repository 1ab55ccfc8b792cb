"""The first stage: fit the signals' networks together, so that their sum ranks the right candidates first."""

from collections import defaultdict

import numpy as np
from scipy.special import expit, logit

from pictolex.core.arrays import compute_offsets, ranges
from pictolex.ranker.calibration import compute_log_prior
from pictolex.ranker.networks import get_fallback_kinds
from scripts.fitting.learning import Learner, averaged, descend
from scripts.fitting.lists import SLOTS
from scripts.fitting.networks import select_or_initialize

BATCH_WORDS = 400
FITS = 2  # are averaged. One fit's accuracy on a task varies by half a point with its random start
START_SLOPE = 0.3
FEWEST_ANSWERS = 0.002  # the share of right answers that a primary kind must know, to get a network of its own
WIDENED = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)  # quicker than NumPy's conversion
# Each primary signal sits out for this share of words, so that none leans on the others. For as many, each more
# general network stands in for it, and so learns what holds whatever the encoder or the kind.
DROPOUT = 0.1
# The sum is told how many of a list's words have an answer, which a run estimates, so that it need not guess that.
COVERAGE_RANGE = 0.03, 0.85
# Stand-ins read only what is relative to a signal's own scores.
GENERAL_FEATURES = [
    "csls", "lead among the source's partners", "lead among the target's partners", "source hubness", "target hubness",
    "log source rivals", "log target rivals", "log choices",
]  # fmt: skip


class KindTable:
    """One row for each word and each signal of one kind that knows it, in the order of the words."""

    def __init__(self, names, parts, words):
        group_ids, features, reliabilities = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(group_ids, kind="stable")
        self.names, self.features, self.reliabilities = names, features[order], reliabilities[order]
        self.counts = np.bincount(group_ids, minlength=words)
        self.starts, self.is_primary = compute_offsets(self.counts), set(GENERAL_FEATURES) <= set(names)

    def samples(self, names):
        rows = self.features[:: 1 + len(self.features) // 2000].reshape(-1, len(self.names)).astype(np.float32)
        return rows[~np.isnan(rows[:, 0])][:, [self.names.index(name) for name in names]]


class Words:
    """The judged words of many lists."""

    def __init__(self, lists):
        parts, names, start = defaultdict(list), {}, 0
        for word_list in lists:
            for signal, features in word_list.by_signal():
                if names.setdefault(signal["kind"], signal["features"]) != signal["features"]:
                    raise SystemExit(
                        f"The features of {signal['kind']} differ in {word_list.task}. Gather the older again."
                    )
                features = features[word_list.judged]
                known = np.flatnonzero(~np.isnan(features[:, :, 0]).all(axis=1))
                reliabilities = np.full(len(known), signal["reliability"], np.float32)
                parts[signal["kind"]].append((start + known, features[known], reliabilities))
            start += word_list.judged.sum()
        self.tables = {kind: KindTable(names[kind], parts.pop(kind), start) for kind in sorted(names)}
        sizes = [word_list.judged.sum() for word_list in lists]
        self.right = np.concatenate([word_list.right[word_list.judged] for word_list in lists])
        self.filled = np.concatenate([word_list.targets[word_list.judged] >= 0 for word_list in lists])
        priors = [
            logit(np.clip(word_list.coverage, *COVERAGE_RANGE)) + compute_log_prior(word_list.choices)
            for word_list in lists
        ]
        self.priors = np.repeat(np.float32(priors), sizes)
        self.cumulative_weights = np.repeat(np.divide([word_list.weight for word_list in lists], sizes), sizes).cumsum()
        self.primaries = sum((table.counts > 0) * table.is_primary for table in self.tables.values())

    def is_scarce(self, kind):
        table = self.tables[kind]
        known = ~np.isnan(table.features[:, :, 0]) & np.repeat(self.right, table.counts, axis=0)
        return table.is_primary and known.sum() < FEWEST_ANSWERS * self.right.sum()

    def draw(self, rng):
        return np.searchsorted(self.cumulative_weights, rng.random(BATCH_WORDS) * self.cumulative_weights[-1])


def fit_signals(lists, fixed, kinds, steps, features_by_kind=None):
    """New networks for `kinds`, or for every kind if that is None. The other kinds keep the `fixed` ones.

    A network reads all the features of its kind, unless `features_by_kind` selects some.
    """
    words = Words(lists)
    general = defaultdict(list)
    for kind, table in words.tables.items():
        for fallback in get_fallback_kinds(kind) if table.is_primary else ():
            general[fallback].append(table.samples(GENERAL_FEATURES))
    names = {kind: table.names for kind, table in words.tables.items()} | (features_by_kind or {})
    inputs = {kind: (names[kind], table.samples(names[kind])) for kind, table in words.tables.items()}
    inputs |= {kind: (GENERAL_FEATURES, np.concatenate(parts)) for kind, parts in general.items()}
    if unknown := set(kinds or ()) - inputs.keys():
        raise SystemExit(f"No gathered task has the kind {unknown.pop()}. They have: {', '.join(inputs)}.")
    if kinds is None:
        kinds = [kind for kind in inputs if kind in general or not words.is_scarce(kind)]
    inputs = {kind: given for kind, given in inputs.items() if kind in kinds}
    fits = [_fit_once(words, inputs, fixed, steps, seed) for seed in range(FITS)]
    return {kind: averaged([networks[kind] for networks in fits]) for kind in inputs}


def _fit_once(words, inputs, fixed, steps, seed):
    rng = np.random.default_rng(seed)
    learners = {kind: Learner(kind, *given, START_SLOPE, seed) for kind, given in inputs.items()}
    descend(learners, lambda: _gradients(words, words.draw(rng), learners, fixed, rng), steps if learners else 0)
    return {kind: learner.network() for kind, learner in learners.items()}


def _gradients(words, batch, learners, fixed, rng):
    """Of minus the log of the right candidates' share of the odds, or of the share of "none of these"."""
    total, backwards = np.repeat(words.priors[batch], SLOTS), []
    for kind, names, places, rows, reliabilities in _evidence(words, batch, learners, fixed, rng):
        if kind in learners:
            columns = [names.index(name) for name in learners[kind].features]
            terms, backward = learners[kind].forward(rows if len(columns) == len(names) else rows[:, columns])
            # Tempering passes on the share of the gradient that the signal's being reliable accounts for.
            backwards.append((kind, backward, places, expit(terms + logit(reliabilities))))
        else:
            terms = select_or_initialize(kind, names, fixed)(dict(zip(names, rows.T, strict=True)))
        terms = np.log(reliabilities * np.exp(terms.clip(-60, 60)) + (1 - reliabilities))
        total += np.bincount(places, terms, len(total))
    gradient = ranking_gradient(total.reshape(-1, SLOTS), words.filled[batch], words.right[batch]).ravel()
    return [(kind, backward(gradient[places] * share)) for kind, backward, places, share in backwards]


def ranking_gradient(log_odds, filled, right):
    odds = np.exp(log_odds.astype(np.float64).clip(-200, 200)) * filled
    found = (odds * right).sum(axis=1, keepdims=True)
    return np.float32(odds / (1 + odds.sum(axis=1, keepdims=True)) - odds * right / (found + (found == 0))) / len(odds)


def _evidence(words, batch, learners, fixed, rng):
    """For each kind: the network's kind, the names of the features, their pairs' places, their rows, the reliabilities.

    A word keeps at least one primary signal. Its candidates came from those, so letters alone would seem too good.
    """
    remaining = words.primaries[batch]
    for kind, table in words.tables.items():
        counts, luck = table.counts[batch], rng.random(len(batch))
        if table.is_primary:
            counts = counts * ~(dropped := (luck < DROPOUT) & (remaining > 1) & (counts > 0))
            remaining = remaining - dropped
        readers = [name for name in get_fallback_kinds(kind) if table.is_primary and name in learners]
        readers += [kind] * (kind in learners or kind in fixed or not readers)
        chosen = ((1 - luck) // DROPOUT).clip(max=len(readers) - 1)
        for at, name in enumerate(readers):
            if (taken := counts * (chosen == at)).any():
                entries = ranges(table.starts[batch], taken)
                rows = WIDENED.take(table.features[entries].view(np.uint16)).reshape(-1, len(table.names))
                known = np.flatnonzero(~np.isnan(rows[:, 0]))
                places = np.repeat(np.arange(len(batch)), taken)[known // SLOTS] * SLOTS + known % SLOTS
                yield name, table.names, places, rows.take(known, axis=0), table.reliabilities[entries][known // SLOTS]
