"""The ranker: each signal proposes pairs, all of them weigh every proposal, and confident pairs train them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from pictolex.compute.threads import call_concurrently
from pictolex.core.arrays import (
    NO_PAIRS,
    Floats,
    Indices,
    Mask,
    decode_pairs,
    encode_pairs,
    expit,
    is_pair_in,
    rank_within_groups,
    spans,
)
from pictolex.core.progress import track
from pictolex.core.sorting import argsort_within_groups, sort_unique
from pictolex.embeddings.aligner import hold_out
from pictolex.evaluation.calibration import Calibration
from pictolex.ranker.calibration import CandidateTable, ListStatistics, SignalWeights, compute_confidence_features
from pictolex.ranker.features import COMMON_WORD_COUNT, FeatureExtractor
from pictolex.ranker.networks import CONFIDENCE, NetworkSelector, select_network
from pictolex.ranker.reliability import fit_signal_weights
from pictolex.signals.base import SignalSpec, WordLists

MAX_ROUNDS = 2
MIN_ANSWERED_FRACTION = 0.75  # of the training words. Translations give about 0.9, and loosely related texts 0.6
TRAINING_PROPOSAL_COUNT, PROPOSAL_COUNT = 6, 20  # for each source and signal
# Low, since a map or an edit cost gains more from many pairs than it loses from some wrong ones.
MIN_PSEUDO_LABEL_CONFIDENCE = 0.4
MIN_RELIABILITY = 0.8  # below it, a signal may have misled a round of training
CERTAIN_LOG_ODDS = 25  # its confidence rounds to 1, and no estimate may reach it
MIN_VALIDATION_PAIRS = 50  # fewer give the accuracy less precisely than the fitted networks do
VALIDATION_FADE_FRACTION = 0.3  # a word's weight fades to nothing over this rarest part of the validated words
BATCH_PAIR_COUNT = 100_000


class Effort(NamedTuple):
    training_word_count: int = 10_000  # of each signal's first sources
    proposal_count: int = PROPOSAL_COUNT


FULL_EFFORT = Effort()


class Labels(NamedTuple):
    """What the seed and the reviewers say, as indices into the ranker's vocabulary."""

    accepted: Indices = NO_PAIRS
    rejected: Indices = NO_PAIRS
    likely: Indices = NO_PAIRS  # accepted in bulk: they train the signals, but are not certain
    untranslatable: Indices = NO_PAIRS[:, 0]


class Validation(NamedTuple):
    """Known pairs that trained no signal. For each of their sources, its first answer's confidence and correctness."""

    pairs: Indices = NO_PAIRS
    confidences: Floats = np.empty(0, np.float32)
    is_right: Mask = np.empty(0, bool)
    weight: float = 0  # how far it applies to the list. One value for all its words keeps their order


class Prediction(NamedTuple):
    table: CandidateTable
    log_odds: Floats  # that each pair is a right translation
    statistics: ListStatistics


class Ranker:
    """Words are indices into `vocabulary`. `list_statistics`, if set, are those of a list that predictions join."""

    def __init__(
        self,
        signals: Sequence[SignalSpec],
        vocabulary: WordLists,
        labels: Labels,
        network_selector: NetworkSelector = select_network,
        effort: Effort = FULL_EFFORT,
    ) -> None:
        self.extractors, self.vocabulary = [FeatureExtractor(spec, vocabulary) for spec in signals], vocabulary
        self.labels = labels._replace(accepted=labels.accepted[~is_pair_in(labels.accepted, labels.rejected)])
        self.pseudo_labels = NO_PAIRS
        self.signal_weights = SignalWeights(*np.ones((2, len(signals)), np.float32))
        self.list_statistics: ListStatistics | None = None
        self.validation = Validation()
        self._select_network, self.effort = network_selector, effort

    def fit(self, sources: Indices, targets: Indices, rng: np.random.Generator, validates: bool = False) -> Self:
        """Translate the common words and `sources`, and train the signals on the confident answers.

        If it `validates`, the held-out part of the known pairs trains nothing, and recalibrates the confidence.
        """
        training_pairs, held_out = hold_out(self.labels.accepted, rng)
        words = np.arange(len(self.vocabulary[0]))
        word_count, proposal_count = self.effort
        common_words = [
            words[extractor.observes(words) & (extractor.rows[0] < word_count)]
            for extractor in self.extractors
            if not extractor.signal.is_inactive
        ]
        queries = np.concatenate([*common_words, held_out[:, 0], sources[:word_count]])
        queries = np.setdiff1d(queries, training_pairs[:, 0])
        self._fit_signals(training_pairs)
        for round_number in track(range(1, MAX_ROUNDS + 1), "Learning from sure pairs", MAX_ROUNDS):
            tables = [self.build_table(queries, None, TRAINING_PROPOSAL_COUNT)]
            if len(targets) < self._count_targets(None):
                tables.append(self.build_table(np.intersect1d(sources, queries), targets, proposal_count))
            reliabilities = self.signal_weights.reliabilities
            self.signal_weights = fit_signal_weights(self.extractors, tables, held_out, reliabilities)
            confident = np.concatenate(
                [table.pairs[expit(self.score_table(table).log_odds) > MIN_PSEUDO_LABEL_CONFIDENCE] for table in tables]
            )
            self._set_pseudo_labels(confident[~np.isin(confident[:, 0], held_out[:, 0])])
            if round_number == MAX_ROUNDS or self._has_converged(len(queries)):
                break
            self._fit_signals(np.r_[training_pairs, self.pseudo_labels])
        held_out = held_out[np.isin(held_out[:, 1], targets)]
        # With fewer pseudo-labels, a map that was first fitted to all the known pairs would not be replaced.
        if not validates or len(held_out) < MIN_VALIDATION_PAIRS or len(self.pseudo_labels) < 2 * len(held_out):
            return self.refit(self.pseudo_labels, self.signal_weights, Validation())
        self.refit(self.pseudo_labels, self.signal_weights, Validation(held_out))
        self.validation = self._validate(held_out, sources, targets)
        return self

    def refit(self, pseudo_labels: Indices, signal_weights: SignalWeights, validation: Validation) -> Self:
        """Train the signals on an earlier fit's `pseudo_labels` and on the present labels."""
        self.signal_weights, self.validation, accepted = signal_weights, validation, self.labels.accepted
        self._set_pseudo_labels(pseudo_labels)
        self._fit_signals(np.r_[accepted[~is_pair_in(accepted, validation.pairs)], self.pseudo_labels])
        return self

    def predict(self, sources: Indices, targets: Indices, k: int) -> Prediction:
        """Score at least k candidates of each source among `targets`. Accepted pairs are certain."""
        accepted = self.labels.accepted
        accepted = accepted[np.isin(accepted[:, 0], sources) & np.isin(accepted[:, 1], targets)]
        table = self.build_table(sources, targets, max(k, self.effort.proposal_count), accepted)
        return self.score_table(table, is_pair_in(table.pairs, accepted))

    def build_table(
        self, sources: Indices, targets: Indices | None, k: int, extra_pairs: Indices = NO_PAIRS
    ) -> CandidateTable:
        """Gather each signal's k proposals for each source. Without `targets`, they come from all common words."""
        proposals = self._map_signals(lambda column: self.extractors[column].propose_pairs(sources, targets, k))
        keys = sort_unique(encode_pairs(np.concatenate([extra_pairs, *proposals])))
        pairs = decode_pairs(keys[~np.isin(keys, sort_unique(encode_pairs(self.labels.rejected)), assume_unique=True)])
        log_odds, scores = np.full((2, len(pairs), len(self.extractors)), np.nan, np.float32)

        def fill_column(column: int) -> None:
            for rows, signal_scores, features in self.iter_features(column, pairs, targets):
                log_odds[rows, column] = self._select_network(self.extractors[column].spec.kind, features)(features)
                scores[rows, column] = signal_scores

        self._map_signals(fill_column)
        target_count = self._count_targets(targets)
        max_answer_count = target_count * min(extractor.spec.max_sources_per_target for extractor in self.extractors)
        return CandidateTable(pairs, log_odds, scores, target_count, max_answer_count)

    def iter_features(
        self, column: int, pairs: Indices, targets: Indices | None
    ) -> Iterator[tuple[Indices, Floats, dict[str, Floats]]]:
        """Yield batches for the signal at `column`: the indices of pairs that it covers, their scores and features."""
        extractor = self.extractors[column]
        target_rows = extractor.rows[1] if targets is None else extractor.rows[1][targets]
        target_count = min(int((target_rows >= 0).sum()), self._count_targets(targets))
        covered = np.flatnonzero(extractor.covers(pairs[:, 0], pairs[:, 1]))
        for batch in spans(len(covered), BATCH_PAIR_COUNT):
            scores, features = extractor.compute_features(*np.ascontiguousarray(pairs[covered[batch]].T))
            features["log choices"] = np.full(len(scores), np.log(target_count), np.float32)
            yield covered[batch], scores, features

    def _map_signals[Result](self, work: Callable[[int], Result]) -> list[Result]:
        """Return `work` of each active signal's index, in no fixed order. Secondary signals run beside the others."""
        active = [
            (column, extractor.spec)
            for column, extractor in enumerate(self.extractors)
            if not extractor.signal.is_inactive
        ]
        primary, secondary = call_concurrently(
            lambda: [work(column) for column, spec in active if spec.is_primary],
            lambda: [work(column) for column, spec in active if not spec.is_primary],
        )
        return primary + secondary

    def score_table(self, table: CandidateTable, is_certain: Mask | bool = False) -> Prediction:
        sources = table.pairs[:, 0]
        is_observed = np.column_stack([extractor.observes(sources) for extractor in self.extractors])
        is_untranslatable = np.isin(sources, self.labels.untranslatable)
        features, statistics = compute_confidence_features(
            table, is_observed, self.signal_weights, is_certain, is_untranslatable, self.list_statistics
        )
        estimated = self._select_network(CONFIDENCE, features)(features)
        if len(self.validation.confidences):
            shifts = Calibration(self.validation.confidences, self.validation.is_right).compute_shifts(estimated)
            estimated += shifts * self.validation.weight
        estimated = estimated.clip(max=CERTAIN_LOG_ODDS - 2)
        # Certain pairs stay within 1 of each other, in the order of the evidence for them.
        evidence = features["log odds before competing"]
        certain = CERTAIN_LOG_ODDS + evidence / (2 * abs(evidence) + CERTAIN_LOG_ODDS)
        return Prediction(table, np.where(is_certain, certain, estimated), statistics)

    def _validate(self, pairs: Indices, sources: Indices, targets: Indices) -> Validation:
        table, log_odds, _ = self.score_table(self.build_table(np.unique(pairs[:, 0]), targets, PROPOSAL_COUNT))
        order = argsort_within_groups(table.pairs[:, 0], log_odds)
        firsts = order[rank_within_groups(table.pairs[order, 0]) == 0]
        is_right = is_pair_in(table.pairs[firsts], pairs)
        return Validation(pairs, expit(log_odds[firsts]), is_right, self._weigh_validation(pairs, sources))

    def _weigh_validation(self, pairs: Indices, sources: Indices) -> float:
        """Return the fraction of `sources` that `pairs` stand for. Words rarer than all of theirs count 0."""
        ranks = next(extractor.rows[0] for extractor in self.extractors if extractor.spec.is_primary)
        validated_ranks = np.sort(ranks[np.unique(pairs[:, 0])])
        rarer_fractions = 1 - np.searchsorted(validated_ranks, ranks[sources]) / max(1, len(validated_ranks))
        return float(np.mean((rarer_fractions / VALIDATION_FADE_FRACTION).clip(max=1) * (ranks[sources] >= 0)))

    def _count_targets(self, targets: Indices | None) -> int:
        return min(COMMON_WORD_COUNT, len(self.vocabulary[1])) if targets is None else len(targets)

    def _set_pseudo_labels(self, pairs: Indices) -> None:
        accepted, rejected, likely, untranslatable = self.labels
        pairs = np.r_[pairs[~np.isin(pairs[:, 0], untranslatable)], likely]
        self.pseudo_labels = decode_pairs(np.setdiff1d(encode_pairs(pairs), encode_pairs(np.r_[rejected, accepted])))

    def _has_converged(self, query_count: int) -> bool:
        """Another round helps only if an inactive signal may become active, or if an unreliable one misled this one.

        A weak signal, which has no test of its own, adds few pseudo-labels where most words already have one.
        """
        is_answered = len(sort_unique(self.pseudo_labels[:, 0])) >= MIN_ANSWERED_FRACTION * query_count
        inactive = [extractor.spec for extractor in self.extractors if extractor.signal.is_inactive]
        is_waiting = any(spec.is_primary and (spec.is_validated or not is_answered) for spec in inactive)
        return not is_waiting and float(self.signal_weights.reliabilities.min()) >= MIN_RELIABILITY

    def _fit_signals(self, pairs: Indices) -> None:
        for extractor in self.extractors:
            extractor.fit(pairs)
