"""The ranking stages: the ranker is fitted, or loaded from the saved model, and then scores the candidates."""

import hashlib
from collections.abc import Sequence

import numpy as np

from pictolex.core.arrays import NO_PAIRS, Indices, expit, rank_within_groups
from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.feedback import Feedback
from pictolex.core.lexicon import Lexicon
from pictolex.core.progress import log
from pictolex.core.sorting import argsort_within_groups
from pictolex.formats.cache import DiskCache, Record
from pictolex.pipeline.evidence import Words
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.pipeline.lemmas import is_terminology
from pictolex.ranker.calibration import ListStatistics, SignalWeights
from pictolex.ranker.matching import MatchingStatistics
from pictolex.ranker.networks import NetworkSelector, select_network
from pictolex.ranker.ranker import (
    FULL_EFFORT,
    MIN_PSEUDO_LABEL_CONFIDENCE,
    MIN_RELIABILITY,
    Effort,
    Labels,
    Prediction,
    Ranker,
    Validation,
)
from pictolex.signals.base import SignalSpec, WordLists

MIN_CONFIDENCE_BY_SPELLING = 0.2  # below it, a word with no other evidence gets no candidate
SHORTLIST_SIZE = 10  # candidates of each source that an encoder may be given
# Accepted pairs, as a fraction of the pseudo-labels. So few move a map too little to change any word's neighbors.
MAX_NEW_PAIR_FRACTION = 0.1
MIN_SAVED_DEMAND = 0.01  # for a target; a smaller demand changes no confidence
# With aligned text alone, only contexts and edit costs are learned, from a few thousand pairs at most. Most of a
# whole dictionary's words are too rare to have many links, and in terminology the phrase table replaces most answers.
LIST_EFFORT, DICTIONARY_EFFORT, TERMINOLOGY_EFFORT = Effort(5000), Effort(5000, 10), Effort(1000, 10)


def fit_ranker(
    inputs: ValidatedInputs,
    signals: Sequence[SignalSpec],
    words: Words,
    model: DiskCache,
    network_selector: NetworkSelector = select_network,
) -> Ranker:
    """Restore the saved ranker, unless it learned from a decision that has since been undone."""
    names = [signal.name for signal in signals]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two signals are called {name!r}. Rename yours.")
    labels = _build_labels(inputs, words.full_vocabulary)
    ranker = Ranker(signals, words.full_vocabulary, labels, network_selector, _select_effort(inputs, signals))
    if record := _load_record(inputs, ranker, model):
        return _restore_ranker(inputs, ranker, record, model)
    sources, targets = (np.arange(len(side)) for side in words.requested)
    # A seed's words stand for the others only where all have the same evidence, and a named map has seen them all.
    has_only_vectors = [signal.name for signal in signals if signal.is_primary] == ["text"]
    return ranker.fit(sources, targets, inputs.ranking.create_rng(), has_only_vectors and not inputs.ranking.mapping)


def predict_candidates(inputs: ValidatedInputs, ranker: Ranker, words: Words, model: DiskCache) -> Lexicon:
    """Return every candidate of the requested words, unsorted."""
    table, log_odds, _ = _predict(inputs, ranker, np.arange(len(words.requested[0])), words, inputs.ranking.top, model)
    for extractor, reliability in zip(ranker.extractors, ranker.signal_weights.reliabilities, strict=True):
        if reliability < MIN_RELIABILITY:
            name = extractor.spec.name
            log.info("Trusted %s less: it fits the other evidence for %.0f%% of words", name, 100 * reliability)
    scores = {
        extractor.spec.name: table.scores[:, column]
        for column, extractor in enumerate(ranker.extractors)
        if not extractor.signal.is_inactive
    }
    lexicon = Lexicon.of_pairs(*words.requested, table.pairs, log_odds, expit(log_odds), scores)
    is_observed = np.any([extractor.observes(lexicon.group_ids) for extractor in ranker.extractors], axis=0)
    return lexicon.keeping(is_observed | (lexicon.confidences >= MIN_CONFIDENCE_BY_SPELLING))


def predict_shortlist(
    inputs: ValidatedInputs, ranker: Ranker, sources: Indices, words: Words, model: DiskCache
) -> Indices:
    """Return the best pairs of `sources`, each source's best first. An encoder is too slow to see every target."""
    if not len(sources):
        return NO_PAIRS
    table, log_odds, _ = _predict(inputs, ranker, sources, words, SHORTLIST_SIZE, model)
    pairs = table.pairs[argsort_within_groups(table.pairs[:, 0], log_odds)]
    return pairs[rank_within_groups(pairs[:, 0]) < SHORTLIST_SIZE]


def _predict(
    inputs: ValidatedInputs, ranker: Ranker, sources: Indices, words: Words, k: int, model: DiskCache
) -> Prediction:
    """A new ranker is saved only now, since the statistics of the predicted list are part of the model."""
    prediction = ranker.predict(sources, np.arange(len(words.requested[1])), k)
    if model.is_writable and not _load_record(inputs, ranker, model):
        _save_ranker(inputs, ranker, prediction.statistics, model)
    return prediction


def _select_effort(inputs: ValidatedInputs, signals: Sequence[SignalSpec]) -> Effort:
    if {signal.family for signal in signals if signal.is_primary} - {"contexts"} != {"counts"}:
        return FULL_EFFORT
    return TERMINOLOGY_EFFORT if is_terminology(inputs) else LIST_EFFORT if inputs.listed_sources else DICTIONARY_EFFORT


def _build_labels(inputs: ValidatedInputs, vocabulary: WordLists) -> Labels:
    seed, feedback = inputs.seed.pairs if inputs.seed else [], inputs.feedback
    likely = [pair for pair, confidence in feedback.bulk.items() if confidence > MIN_PSEUDO_LABEL_CONFIDENCE]
    pairs = (Dictionary(pairs).rows(*vocabulary) for pairs in ([*seed, *feedback.accepted], feedback.rejected, likely))
    return Labels(next(pairs), next(pairs), next(pairs), vocabulary[0].rows(feedback.untranslatable))


def _save_ranker(inputs: ValidatedInputs, ranker: Ranker, statistics: ListStatistics, model: DiskCache) -> None:
    (sources, targets), demand = ranker.vocabulary, statistics.matching.target_demand
    record = {
        "pseudo_labels": [[sources[source], targets[target]] for source, target in ranker.pseudo_labels.tolist()],
        **ranker.validation._asdict(),
        "pairs": [[sources[source], targets[target]] for source, target in ranker.validation.pairs.tolist()],
        **ranker.signal_weights._asdict(),
        "missing_value_penalties": statistics.missing_value_penalties,
        **statistics.matching._replace(target_demand=demand * (demand >= MIN_SAVED_DEMAND))._asdict(),
        "scales": [extractor.get_scale() for extractor in ranker.extractors],
        "decisions": _list_decisions(inputs.feedback),
    }
    model.save(_get_record_name(ranker), record, _list_signal_names(ranker))
    for index, extractor in enumerate(ranker.extractors):
        if (shortlists := extractor.get_shortlists()) is not None:
            model.save(f"shortlists {index}", shortlists, _hash_words(extractor.spec))


def _load_record(inputs: ValidatedInputs, ranker: Ranker, model: DiskCache) -> Record | None:
    record = model.load(_get_record_name(ranker), _list_signal_names(ranker))
    return record if record and set(map(tuple, record["decisions"])) <= set(_list_decisions(inputs.feedback)) else None


def _restore_ranker(inputs: ValidatedInputs, ranker: Ranker, record: Record, model: DiskCache) -> Ranker:
    for extractor, scale in zip(ranker.extractors, record["scales"], strict=True):
        extractor.saved_scale = scale
    pseudo_labels = Dictionary(map(tuple, record["pseudo_labels"])).rows(*ranker.vocabulary)
    accepted_sources = ranker.vocabulary[0].rows(word for word, _ in inputs.feedback.accepted)
    validation_pairs = Dictionary(map(tuple, record["pairs"])).rows(*ranker.vocabulary)
    validation = Validation(validation_pairs, record["confidences"], record["is_right"], record["weight"])
    signal_weights = SignalWeights(record["reliabilities"], record["weights"])
    ranker.refit(pseudo_labels[~np.isin(pseudo_labels[:, 0], accepted_sources)], signal_weights, validation)
    if inputs.is_lookup:
        matching = MatchingStatistics(*(record[field] for field in MatchingStatistics._fields))
        ranker.list_statistics = ListStatistics(record["missing_value_penalties"], matching)
    elif len(inputs.feedback.accepted) <= MAX_NEW_PAIR_FRACTION * len(pseudo_labels):
        for index, extractor in enumerate(ranker.extractors):
            if extractor.get_shortlists() is not None:
                extractor.set_shortlists(model.load(f"shortlists {index}", _hash_words(extractor.spec)) or {})
    return ranker


def _get_record_name(ranker: Ranker) -> str:
    """A model with an encoder's signal also has the ranker of the other signals, which shortlists its words."""
    return f"ranker of {len(ranker.extractors)} signals"


def _list_signal_names(ranker: Ranker) -> list[str]:
    return [extractor.spec.name for extractor in ranker.extractors]


def _hash_words(signal: SignalSpec) -> str:
    """Shortlists hold indices, which are valid only for the same word lists."""
    text = "\t".join("\n".join(side) for side in signal.words)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _list_decisions(feedback: Feedback) -> list[tuple[str, ...]]:
    return [
        *(("accepted", *pair) for pair in feedback.accepted),
        *(("rejected", *pair) for pair in feedback.rejected),
        *(("bulk", *pair) for pair in feedback.bulk),
        *(("no translation", word) for word in feedback.untranslatable),
    ]
