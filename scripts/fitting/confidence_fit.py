"""The second stage: fit the network that turns a candidate's standing into the chance that it is right."""

from itertools import product

import numpy as np
from scipy.special import expit

from pictolex.ranker.networks import CONFIDENCE
from scripts.fitting.learning import Learner, descend

BATCH_PAIRS = 2000
HOPELESS = -9  # log odds. Such pairs are most of all, and would teach nothing
# On data unlike the fit's, a whole list's log odds are off by about this much. The network is shown each list too high
# and too low as well, so that it does not lean on their exact level.
SHIFT = 1.0
UNREAD = ("log odds before competing",)  # the same as "log odds", but for certain pairs


def fit_confidence(lists, networks, steps):
    parts, rng = [], np.random.default_rng(0)
    for each, shift in product(lists, (-SHIFT, 0, SHIFT)):
        features, filled = each.confidence_features(networks, shift), each.targets >= 0
        names = [name for name in features if name not in UNREAD]
        group_ids, rows = np.nonzero(filled)[0], np.column_stack([features[name] for name in names])
        kept = each.judged[group_ids] & (rows[:, 0] > HOPELESS)
        parts.append((rows[kept], each.right[filled][kept], np.full(kept.sum(), each.weight / each.judged.sum())))
    rows, right, weights = map(np.concatenate, zip(*parts, strict=True))
    learner, cumulative = Learner(CONFIDENCE, names, rows, 0.7), weights.cumsum()

    def gradients():
        """Of the cross-entropy."""
        batch = np.searchsorted(cumulative, np.sort(rng.random(BATCH_PAIRS)) * cumulative[-1])
        log_odds, backward = learner.forward(rows[batch])
        return [(CONFIDENCE, backward((expit(log_odds) - right[batch]) / BATCH_PAIRS))]

    descend({CONFIDENCE: learner}, gradients, steps)
    return learner.network()
