"""A fitted run of `auto`, from which lists of words and their features are taken."""

from functools import partial

import numpy as np

from pictolex.formats.cache import DiskCache
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.stages import run_pipeline
from pictolex.ranker.ranker import PROPOSAL_COUNT
from scripts.fitting.lists import SLOTS, WordList
from scripts.fitting.networks import select_or_initialize

BEST_OF_EACH_SIGNAL = 2  # are kept whatever the present networks make of them, so that a new kind can be fitted
LARGEST_HALF_FLOAT = 60_000


class Run:
    """Words are positions in `everyone`. `label` is the task's name and its variant."""

    def __init__(self, options, gold, networks, label):
        selector = partial(select_or_initialize, networks=networks)
        _, _, words, self.ranker = run_pipeline(load_inputs(options), DiskCache(), selector)
        self.everyone, self.gold, self._label = words.full_vocabulary, gold, label
        self.sources = np.setdiff1d(np.arange(len(words.requested[0])), self.ranker.labels.accepted[:, 0])
        self.targets = np.arange(len(words.requested[1]))

    def answers(self, source):
        """The word's right translations among all the known targets."""
        rows = self.everyone[1].rows(self.gold.of_word(self.everyone[0][source]))
        return rows[rows >= 0]

    def take(self, situation, weight, sources, targets, k=PROPOSAL_COUNT, unjudged=()):
        """The list of these words, or None if they have no candidates. No `targets` means all the common words."""
        table = self.ranker.build_table(np.union1d(sources, unjudged).astype(np.int64), targets, k)
        if not np.isin(table.pairs[:, 0], sources).any():
            return None
        words, group_ids = np.unique(table.pairs[:, 0], return_inverse=True)
        judged, spelt = np.isin(words, sources), self.everyone
        right = np.array([self.gold.is_right(spelt[0][s], spelt[1][t]) for s, t in table.pairs.tolist()])
        slots = self._slots(table, group_ids, right)
        kept = slots < SLOTS
        places = group_ids[kept], slots[kept]
        signals, features = self._features(table.pairs[kept], targets)

        def in_slots(values, empty):
            padded = np.full((len(words), SLOTS, *values.shape[1:]), empty, values.dtype)
            padded[places] = values
            return padded

        answers = [self.answers(word) for word in words[judged]]
        listed = np.arange(len(spelt[1])) if targets is None else targets
        is_listed = np.bincount(listed, minlength=len(spelt[1])) > 0
        covered = np.array([is_listed[rows].any() for rows in answers]) | (np.bincount(group_ids, right) > 0)[judged]
        return WordList(
            *self._label,
            situation,
            weight,
            int(table.target_count),
            float(covered.mean()),
            sum(bool(self.gold.of_word(spelt[0][word])) for word in sources),
            [facts for _, facts in signals],
            in_slots(table.pairs[kept, 1], -1),
            in_slots(right[kept], False),
            in_slots(features, np.nan),
            np.column_stack([component.observes(words) for component, _ in signals]),
            judged,
        )

    def _slots(self, table, group_ids, right):
        """Each pair's place among its word's: the likeliest first, but for those that must be kept."""
        ranks = _ranks(group_ids, self.ranker.score_table(table).log_odds)
        wanted = right | (ranks < SLOTS // 2)
        for column in table.log_odds.T:
            wanted |= (_ranks(group_ids, np.nan_to_num(column, nan=-1e9)) < BEST_OF_EACH_SIGNAL) & ~np.isnan(column)
        return _ranks(group_ids, wanted * len(group_ids) - ranks)

    def _features(self, pairs, targets):
        """The signals that know any of the pairs, with the facts about each; and all their features side by side."""
        names, blocks, (reliabilities, weights) = {}, {}, self.ranker.signal_weights
        active = [number for number, extractor in enumerate(self.ranker.extractors) if not extractor.signal.is_inactive]
        batches = ((number, *batch) for number in active for batch in self.ranker.iter_features(number, pairs, targets))
        for number, places, _, features in batches:
            if number not in blocks:
                names[number], blocks[number] = list(features), np.full((len(pairs), len(features)), np.nan, np.float16)
            blocks[number][places] = np.column_stack(list(features.values())).clip(
                -LARGEST_HALF_FLOAT, LARGEST_HALF_FLOAT
            )
        signals = []
        for number, features in names.items():
            component = self.ranker.extractors[number]
            trust = {"reliability": float(reliabilities[number]), "weight": float(weights[number])}
            trust["max_sources_per_target"] = component.spec.max_sources_per_target
            signals.append((component, {"kind": component.spec.kind, "features": features, **trust}))
        return signals, np.hstack(list(blocks.values()))


def _ranks(group_ids, values):
    """Each value's rank among its owner's, from 0 for the highest. Owners are in order."""
    ranks = np.empty(len(group_ids), np.int64)
    ranks[np.lexsort((-values, group_ids))] = np.arange(len(group_ids)) - np.searchsorted(group_ids, group_ids)
    return ranks
