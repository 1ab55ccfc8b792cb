"""Where each method ranks the right answers."""

from typing import NamedTuple

import numpy as np

from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, Indices, spans
from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word
from pictolex.core.lexicon import Lexicon
from pictolex.core.progress import track
from pictolex.core.vocabulary import Vocabulary
from pictolex.search.index import Neighbours, best_of
from pictolex.signals.base import BLOCK_SCORES, Signal


class Answers(NamedTuple):
    """For each gold word, the rank of its first right answer or 0, and its first answer or -1."""

    ranks: Indices
    firsts: Indices


class Judge:
    """Runs groups of methods block by block, so that the signals which they share are computed once."""

    def __init__(self, rows: Indices, answers: list[set[str]], targets: Vocabulary) -> None:
        """`rows` are the gold words' positions among the sources, or -1, and `answers` their folded translations."""
        self._rows, self._asked, self._target_count = rows, np.flatnonzero(rows >= 0), len(targets)
        if not len(self._asked):
            raise InputError(
                "None of the gold file's source words is in `words`. Check that the files belong together."
            )
        places: dict[str, list[int]] = {}
        for place, target in enumerate(targets):
            places.setdefault(fold_word(target), []).append(place)
        right = [[place for answer in translations for place in places.get(answer, ())] for translations in answers]
        if not any(right):
            raise InputError("None of the gold translations is among the candidates. Check the order of its columns.")
        self._right = np.full((len(right), max(map(len, right))), -1)
        for word, right_places in enumerate(right):
            self._right[word, : len(right_places)] = right_places

    def rank_signals(self, signals: list[Signal], depth: int) -> list[Answers]:
        """The answers of methods that rank by one signal. A right answer below `depth` counts as not found."""
        found = np.full((len(signals), len(self._rows), depth), -1)
        parts = spans(len(self._asked), max(1, BLOCK_SCORES // self._target_count))
        for part in track(parts, "Ranking", len(parts)):
            words = self._asked[part]

            def best(signal: Signal, words: Indices = words) -> Indices:
                return down_to_right_answer(signal, self._rows[words], self._right[words], depth)

            found[:, words] = list(in_threads(best, signals))
        return [self._answers(listed) for listed in found]

    def rank_lexicon(self, lexicon: Lexicon, depth: int) -> Answers:
        lexicon = lexicon.best(depth)
        listed = np.full((len(self._rows), depth), -1)
        for word, row in zip(self._asked, self._rows[self._asked], strict=True):
            listed[word, : lexicon.counts[row]] = lexicon.choices[lexicon.offsets[row] : lexicon.offsets[row + 1]]
        return self._answers(listed)

    def _answers(self, listed: Indices) -> Answers:
        is_right = (listed[:, :, None] == self._right[:, None, :]).any(axis=2) & (listed >= 0)
        return Answers(np.where(is_right.any(axis=1), is_right.argmax(axis=1) + 1, 0), listed[:, 0])


def down_to_right_answer(signal: Signal, sources: Indices, right: Indices, depth: int) -> Indices:
    """The start of each source's exact ranking: down to its best `right` target, or `depth`, or else just the first.

    What lies below a right answer changes no figure. So a target is scored exactly only if its ceiling reaches the
    right answer's score, which for a good method is a handful of targets. The right answers spare work, and change
    no score and no order.
    """
    ceilings = signal.ceilings(sources)
    right_scores = signal.scores_of(sources, right)
    least = np.fmax.reduce(right_scores, axis=1, initial=-np.inf)
    last = _last_with(least, right, right_scores)
    has_right = least > -np.inf
    # The worst of any k exact scores is a lower bound on the k-th best, and the highest ceilings give a tight one.
    is_crowded = has_right & ((ceilings >= least[:, None]).sum(axis=1) > depth)
    for chosen, k in ((np.flatnonzero(is_crowded), depth), (np.flatnonzero(~has_right), 1)):
        likely = Neighbours.of_block(ceilings[chosen], k).targets
        likely_scores = signal.scores_of(sources[chosen], likely)
        worst = likely_scores.min(axis=1)
        raised = worst >= least[chosen]
        least[chosen[raised]], last[chosen[raised]] = worst[raised], _last_with(worst, likely, likely_scores)[raised]
    # Ties go to the earlier target, so one that can at best equal the bound matters only up to the last that set it.
    is_early = np.arange(ceilings.shape[1]) <= last[:, None]
    rows, targets = np.nonzero((ceilings > least[:, None]) | ((ceilings == least[:, None]) & is_early))
    scores = signal.pairs(sources[rows], targets)
    is_listed = (scores > least[rows]) | ((scores == least[rows]) & is_early[rows, targets])
    return best_of(rows, targets, np.where(is_listed, scores, np.nan), len(sources), depth).targets


def _last_with(score: Floats, targets: Indices, scores: Floats) -> Indices:
    """In each row, the latest of the targets that have its score, or -1."""
    return np.where(scores == score[:, None], targets, -1).max(axis=1)
