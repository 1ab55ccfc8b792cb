"""The stage that turns the evidence into the signals of `auto`. Their order is that of the lexicon's columns."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from scipy import sparse

from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, Indices
from pictolex.core.corpus import Bitext
from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.lexicon import COLUMNS
from pictolex.embeddings.bootstrap import context_weights
from pictolex.embeddings.signal import build_vector_signal
from pictolex.formats.cache import DiskCache, Record
from pictolex.pipeline.evidence import Evidence, get_vector_words
from pictolex.pipeline.image_signals import build_image_signals
from pictolex.pipeline.inputs import SIDE_NAMES, ValidatedInputs
from pictolex.pipeline.word_alignment import WordAlignment
from pictolex.signals.base import Signal, SignalSpec, WordLists
from pictolex.signals.contexts import CONTEXT_WORDS, Contexts, build_shared_space
from pictolex.signals.counts import CountedTable, LinkTable
from pictolex.signals.frequency import Frequency
from pictolex.signals.learned_spelling import LearnedSpelling

CONTEXT_WINDOW = 2  # near words tell a word's meaning, and far ones only its topic
MAX_WORDS_WITH_CONTEXTS, MIN_CONTEXT_COUNT = 20_000, 3


def build_signals(evidence: Evidence, vocabulary: WordLists, model: DiskCache) -> list[SignalSpec]:
    """Return every signal that needs no text encoder."""
    signals = [_build_spelling_signal(evidence.inputs, vocabulary), *build_image_signals(evidence, model)]
    signals += _build_alignment_signals(evidence.alignments)
    if evidence.space:
        vectors, alignment = evidence.space
        refits = vectors.mapping is None
        signals.append(build_vector_signal(vectors.sides, alignment, refits, len(vectors.seed), vocabulary))
    return [*signals, *_build_distribution_signals(evidence, model), *_build_user_signals(evidence.inputs, vocabulary)]


def _build_spelling_signal(inputs: ValidatedInputs, vocabulary: WordLists) -> SignalSpec:
    seed_targets = (inputs.seed or Dictionary([])).rows(*vocabulary)[:, 1]
    return SignalSpec("spelling", LearnedSpelling(*vocabulary, seed_targets), vocabulary, "spelling", is_primary=False)


def _build_alignment_signals(alignments: Sequence[WordAlignment]) -> Iterator[SignalSpec]:
    for index, ((source, target), cooccurrence, links) in enumerate(alignments):
        counts, words = (source.counts, target.counts), (source.words, target.words)
        for kind, signal in (
            ("alignment", LinkTable(links.scores(), links.counts, *counts)),
            ("co-occurrence", CountedTable(cooccurrence, *counts)),
        ):
            name, occurs = kind + " in documents" * index, (source.counts > 0, target.counts > 0)
            yield SignalSpec(name, signal, words, kind, "counts", is_validated=True, has_evidence=occurs)


def _build_distribution_signals(evidence: Evidence, model: DiskCache) -> Iterator[SignalSpec]:
    """Any two texts, related or not, show which words are adjacent and how frequent each is.

    Contexts are the slowest signal of a parallel text, and only the first reference in a language is searched for them.
    """
    words_by_frequency = get_vector_words(evidence.space) if evidence.space else None
    captions = [side.text for side in evidence.images.captioned] if evidence.images else []
    texts = evidence.lemmas.corpora.whole if evidence.lemmas else ()
    for name, sides in (("caption contexts", captions), ("contexts", texts)):
        if len(sides) == 2:
            if not (sides is texts and (_are_spans_final(evidence) or evidence.inputs.is_further_reference)):
                yield _build_context_signal(name, (sides[0], sides[1]), model)
            words_by_frequency = sides[0].words, sides[1].words
    if words_by_frequency:
        signal = Frequency(len(words_by_frequency[0]), len(words_by_frequency[1]))
        yield SignalSpec("frequency", signal, words_by_frequency, "frequency", is_primary=False)


def _are_spans_final(evidence: Evidence) -> bool:
    """In terminology, the phrase table replaces the ranking of every word that has a sentence pair."""
    has_other_text = any(map(evidence.inputs.get_sides, ("text", "documents")))
    return bool(evidence.phrases and evidence.phrases.is_terminology and not has_other_text)


def _build_context_signal(name: str, texts: Bitext, model: DiskCache) -> SignalSpec:
    """The model has the weights, and also the last space, which is the same until decisions change its pairs."""
    sizes = [int((side.counts[:MAX_WORDS_WITH_CONTEXTS] >= MIN_CONTEXT_COUNT).sum()) for side in texts]
    digests = [side.digest for side in texts]

    def compute_side_weights(side: int) -> sparse.csr_array:
        return context_weights(texts[side], np.arange(min(sizes[side], CONTEXT_WORDS)), CONTEXT_WINDOW)[: sizes[side]]

    def compute_weights() -> Record:
        return dict(zip(SIDE_NAMES, in_threads(compute_side_weights, [0, 1]), strict=True))

    @cache
    def get_weights() -> list[sparse.csc_array]:
        record = model.get_or_compute(f"{name} weights", compute_weights, digests)
        return [record[side].tocsc() for side in SIDE_NAMES]

    def get_space(pairs: Indices) -> list[Floats]:
        def compute_space() -> Record:
            return dict(zip(SIDE_NAMES, build_shared_space(get_weights(), pairs), strict=True))

        record = model.get_or_compute(f"{name} space", compute_space, [digests, pairs.tolist()])
        return [record[side] for side in SIDE_NAMES]

    sources, targets = (side.words.select(np.arange(size)) for side, size in zip(texts, sizes, strict=True))
    return SignalSpec(name, Contexts((sizes[0], sizes[1]), get_space), (sources, targets), "contexts", "contexts")


def _build_user_signals(inputs: ValidatedInputs, vocabulary: WordLists) -> Iterator[SignalSpec]:
    sources, targets = vocabulary
    for name, build in (inputs.ranking.signals or {}).items():
        if name in COLUMNS:
            raise InputError(f"A signal cannot be called {name!r}, since the lexicon has that column. Rename it.")
        signal = build(list(sources), list(targets))
        if not isinstance(signal, Signal) or tuple(signal.shape) != (len(sources), len(targets)):
            raise InputError(f"The signal {name!r} must be a Signal whose shape is the lengths of the two lists.")
        yield SignalSpec(name, signal, vocabulary)
