"""Words as a pretrained multilingual model sees them."""

import numpy as np

from pictolex.core.arrays import Floats, Indices, rank_within_groups, unit_rows
from pictolex.core.progress import log
from pictolex.encoders.text_encoder import TextEncoder
from pictolex.pipeline.evidence import Words
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.signals.base import SignalSpec, WordLists
from pictolex.signals.cosine import Cosine
from pictolex.signals.spelling import Spelling

# A text encoder is slow, so it sees only the words that matter.
COMMON_WORD_COUNT = (
    3000  # the first on each side, which are every word's competitors and show whether it knows the languages
)
MAX_UNLISTED_SOURCES = 20_000  # to translate, where the user gave no list
CANDIDATE_COUNT = 6  # of each word, by the other signals. They hold nearly all the right answers that those find at all
PRIOR_WORD_COUNT = 50  # shrinks a language's mean towards zero, since the mean of a few words is mostly their meaning
MAX_WORD_LENGTH = 16  # letters

# The test of whether it knows the languages. LaBSE agrees on 60% and finds 38% in Japanese, but 4% and 9% in Wolof.
TEST_WORD_COUNT, MIN_TEST_WORDS = 1000, 50
MIN_COGNATE_SIMILARITY = 0.5  # the fraction of their letters from which two words count as spelt alike
NEIGHBOR_COUNT, MIN_AGREEMENT = 3, 0.15  # for this fraction of the words, the others' answer is among its nearest three
MIN_MATCH_COSINE, MIN_MATCH_FRACTION = 0.7, 0.2  # this fraction of the words have so close a neighbor


def select_text_encoder_queries(inputs: ValidatedInputs, words: Words) -> Indices:
    """Return the sources for which the other signals must shortlist candidates."""
    if not inputs.reading.text_encoder or not (inputs.kinds or inputs.ranking.signals):
        return np.arange(0)
    return np.arange(max(_count_sources(inputs, words), min(len(words.full_vocabulary[0]), TEST_WORD_COUNT)))


def build_text_encoder_signals(inputs: ValidatedInputs, words: Words, shortlist: Indices) -> list[SignalSpec]:
    if not inputs.reading.text_encoder:
        return []
    encoder, vocabulary = TextEncoder(inputs.reading.text_encoder), words.full_vocabulary
    sources, targets = np.arange(_count_sources(inputs, words)), np.arange(len(words.requested[1]))
    if len(sources) < len(words.requested[0]):
        log.info("The text encoder judges the first %s words. List any others in `words`.", f"{len(sources):,}")
    if inputs.kinds or inputs.ranking.signals:
        ranks = rank_within_groups(shortlist[:, 0])
        if not _supports_languages(encoder, vocabulary, shortlist[(ranks == 0) & (shortlist[:, 0] < TEST_WORD_COUNT)]):
            log.warning("The text encoder does not seem to know one of the languages, so it was left out.")
            return []
        if len(targets) > (
            max(MAX_UNLISTED_SOURCES, CANDIDATE_COUNT * len(sources)) if inputs.lists[1] else COMMON_WORD_COUNT
        ):
            targets = shortlist[ranks < CANDIDATE_COUNT, 1]
    signal = _encode_words(encoder, vocabulary, sources, targets, COMMON_WORD_COUNT)
    return [SignalSpec("text encoder", signal, signal.words, "text encoder")]


def _count_sources(inputs: ValidatedInputs, words: Words) -> int:
    return len(words.requested[0]) if inputs.lists[0] else min(len(words.requested[0]), MAX_UNLISTED_SOURCES)


def _encode_words(
    encoder: TextEncoder, vocabulary: WordLists, sources: Indices, targets: Indices, common_count: int
) -> EncodedWords:
    """The signal over these words and the first `common_count` of each side."""
    source, target = (
        words.select(np.union1d(np.arange(min(len(words), common_count)), rows))
        for words, rows in zip(vocabulary, (sources, targets), strict=True)
    )
    return EncodedWords((source, target), _centre_rows(encoder(source.words)), _centre_rows(encoder(target.words)))


def _supports_languages(encoder: TextEncoder, vocabulary: WordLists, best: Indices) -> bool:
    """Whether it agrees with the other signals' `best` pairs, or else, as those may be wrong, finds pairs by itself.

    Words that are spelt alike prove nothing, since the model matches them in any language.
    """
    signal = _encode_words(encoder, vocabulary, best[:, 0], best[:, 1], TEST_WORD_COUNT)
    sources, targets = best[:, 0], signal.words[1].rows(vocabulary[1][row] for row in best[:, 1])
    is_dissimilar = signal.spelling.pairs(sources, targets) < MIN_COGNATE_SIMILARITY
    if is_dissimilar.sum() < MIN_TEST_WORDS:
        return True
    nearest, cosines = signal.propose(sources, NEIGHBOR_COUNT)
    agrees = (nearest == targets[:, None]).any(axis=1)[is_dissimilar]
    has_match = (cosines[:, 0] > MIN_MATCH_COSINE) & (
        signal.spelling.pairs(sources, nearest[:, 0]) < MIN_COGNATE_SIMILARITY
    )
    return bool(agrees.mean() >= MIN_AGREEMENT or has_match.mean() >= MIN_MATCH_FRACTION)


def _centre_rows(rows: Floats) -> Floats:
    """Takes out what a language's common words share."""
    common = rows[:COMMON_WORD_COUNT]
    return unit_rows(rows - common.sum(axis=0) / np.float32(len(common) + PRIOR_WORD_COUNT))


class EncodedWords(Cosine):
    """The model sees only letters, so words that are spelt alike score high whatever they mean. Its features say so."""

    def __init__(self, words: WordLists, sources: Floats, targets: Floats) -> None:
        super().__init__(sources, targets)
        self.words, self.spelling = words, Spelling(*words)
        self._lengths = [
            np.log(np.clip([len(word) for word in side], 1, MAX_WORD_LENGTH), dtype=np.float32) for side in words
        ]

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        spelling = self.spelling.pairs(sources, targets).astype(np.float32)
        return {
            "cosine": scores,
            "spelling": spelling,
            "same spelling": (spelling == 1).astype(np.float32),
            "log source length": self._lengths[0][sources],
            "log target length": self._lengths[1][targets],
        }
