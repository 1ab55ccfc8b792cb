"""Noticing that a text is not in the language that it is said to be in, or that some of its lines are in another.

Any text in a language has most of that language's commonest words, whatever its topic. So two samples are in different
languages if most of the occurrences of one's commonest words are all but absent from the other.
"""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from pathlib import Path

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Doubles, Floats, Indices, Mask, compute_offsets, expit, ranges
from pictolex.core.corpus import BATCH_TOKENS, Corpus, split_batches
from pictolex.core.errors import InputError
from pictolex.core.tags import get_display_name
from pictolex.corpus.language import Language

PROFILES_PATH = Path(__file__).with_name("language_profiles.json")
PROFILE_ALIASES = {"tl": "fil", "no": "nb", "hr": "sh", "bs": "sh", "sr": "sh", "cmn": "zh"}
PROFILE_WORDS = 50
ABSENCE_RATIO = 0.05  # a word is absent if it has under this fraction of its expected frequency
MIN_TOKENS = 300  # to identify a language by
# A text is in the language whose profile it covers best, if that reaches MIN_COVERAGE. It is not in a language whose
# profile it covers less by MIN_MARGIN. A language with no profile may be a close relative of one that has.
MIN_COVERAGE, MIN_MARGIN, MIN_UNRELATED_COVERAGE = 0.65, 0.25, 0.85
MAX_RELATIVE_DISTANCE = 25  # CLDR's distance between tags, within which the speakers of one understand the other

COMMON_WORDS, MODEL_WORDS, SAMPLE_TOKENS = 150, 3000, 100_000
MIN_FOREIGN_LINES, MIN_FOREIGN_FRACTION = 15, 0.02
MIN_MEAN_TOKENS = 4  # per line. A list of names or terms has no common words to judge by
RELIABLE_COUNT = 10  # from which a word has its full weight
MIN_ABSENT_WORDS = 5  # fewer may exclude each other within one language, as the names of speakers do
MIN_EXPECTED_COUNT = 4  # at which a word's absence is significant
# The absent fraction of the common words at which a division of the lines is refined, and at which it is accepted.
MIN_SUSPECT_ABSENCE, MIN_ABSENCE = 0.18, 0.3
TOPIC_WEIGHT = 3  # a topic divides an inflected language's words up to this much more than their translations
MAX_MINORITY_FRACTION = 0.4  # above it, only the tag can say which of two languages is meant
MAX_FOREIGN_LANGUAGES = 3
EM_STARTS, EM_ITERATIONS, SMOOTHING = 8, 6, 100  # tokens with the pooled frequencies


@cache
def _load_profiles() -> dict[str, dict[str, int]]:
    return json.loads(PROFILES_PATH.read_text("utf-8"))["profiles"]


def _get_profile_code(language: Language) -> str:
    return PROFILE_ALIASES.get(language.code, language.code)


def _measure_coverage(corpus: Corpus, counts: Doubles) -> dict[str, float]:
    """Return, for each language with a profile, the fraction of it that is present in these `counts` of the words."""
    rates, scale = Counter[str](), 10_000 / max(MIN_TOKENS, counts.sum())
    for word, count in zip(corpus.words, counts[:MODEL_WORDS].tolist(), strict=False):
        rates[word.casefold().rstrip("'")] += count * scale  # wordfreq has ς as σ, and l' as l
    return {
        code: sum(rate for word, rate in profile.items() if rates[word] >= ABSENCE_RATIO * rate) / sum(profile.values())
        for code, profile in _load_profiles().items()
    }


def identify_language(corpus: Corpus, counts: Doubles) -> str:
    """Return the code of the language that has these `counts` of the words, or "" if none with a profile does."""
    code, coverage = max(_measure_coverage(corpus, counts).items(), key=itemgetter(1))
    return code if coverage >= MIN_COVERAGE and counts.sum() >= MIN_TOKENS else ""


def check_languages(corpora: Sequence[Corpus], languages: Sequence[Language]) -> None:
    """Refuse a text that is recognizably in another language than its own, whose tables would invent words in it."""
    codes = list(map(_get_profile_code, languages))
    for corpus, language, code in zip(corpora, languages, codes, strict=True):
        counts = corpus.counts.astype(float)
        if not code or (actual := identify_language(corpus, counts)) in ("", code):
            continue
        coverage = _measure_coverage(corpus, counts)
        is_swapped = any(
            other_code == actual and _measure_coverage(other, other.counts.astype(float))[actual] < MIN_COVERAGE / 2
            for other, other_code in zip(corpora, codes, strict=True)
        )
        if code in coverage:
            is_wrong = coverage[code] < coverage[actual] - MIN_MARGIN
        else:
            is_known = not language.is_private and not _are_relatives(code, actual)
            is_wrong = is_swapped or (is_known and coverage[actual] >= MIN_UNRELATED_COVERAGE)
        if is_wrong:
            advice = (
                "List them in the order of the texts." if is_swapped else "For a language with no tag, write `qaa`."
            )
            raise InputError(
                f"{corpus.name} is in {get_display_name(actual)} ({actual}), but its language is given as "
                f"{get_display_name(language.tag)} ({language.tag}). Correct `languages`. {advice}"
            )


def _are_relatives(code: str, other_code: str) -> bool:
    from langcodes import tag_distance, tag_is_valid

    return not tag_is_valid(code) or tag_distance(code, other_code) <= MAX_RELATIVE_DISTANCE


def find_foreign_lines(corpus: Corpus, language: Language, translation: Corpus, partners: Indices) -> Mask:
    """Return the lines that are in another language than the rest of `corpus`, which need not be a known one.

    A change of topic also divides the vocabulary, but does so in the `translation` too. `partners` has each line's
    index in `translation`, or -1.
    """
    is_foreign, lengths = np.zeros(len(corpus), bool), np.diff(corpus.starts)
    for _ in range(MAX_FOREIGN_LANGUAGES):
        lines = np.flatnonzero(~is_foreign & (lengths > 0))
        sample = lines[partners[lines] >= 0][:: 1 + lengths[lines].sum() // SAMPLE_TOKENS]
        counts = _count_words(corpus, sample)
        if not (divisions := _propose_divisions(counts)):
            break
        translated_counts = _count_words(translation, np.sort(partners[sample]))
        translated_counts = translated_counts[np.argsort(np.argsort(partners[sample]))]
        absences = np.array(
            [
                [_measure_absence(counts, mask, MIN_ABSENT_WORDS) for mask in divisions],
                [_measure_absence(translated_counts, mask) for mask in divisions],
            ]
        )
        best = (margins := absences[0] - TOPIC_WEIGHT * absences[1]).argmax()
        in_minority = divisions[best]
        majority, minority = (np.asarray(counts[part].sum(axis=0), float) for part in (~in_minority, in_minority))
        codes = [identify_language(corpus, part) for part in (majority, minority)]
        # Rows whose columns were swapped divide both sides, so only the profiles tell them from a topic.
        are_identified = all(codes) and codes[0] != codes[1]
        if (absences[0, best] if are_identified else margins[best]) < MIN_ABSENCE:
            break
        is_minority = _compute_log_odds(_count_words(corpus, lines), majority, minority, in_minority.mean()) > 0
        if (code := _get_profile_code(language)) and code in codes and codes[0] != codes[1]:
            is_foreign[lines] = is_minority if code == codes[0] else ~is_minority
        elif is_minority.mean() <= MAX_MINORITY_FRACTION:
            is_foreign[lines] = is_minority
        elif code and codes.count("") == 1:  # the tag has no profile, so the part that matches one is foreign
            is_foreign[lines] = is_minority if codes[1] else ~is_minority
        else:
            first_lines = sorted(int(sample[part][0]) + 1 for part in (in_minority, ~in_minority))
            raise InputError(
                f"{corpus.name} is in two languages in about equal parts: compare lines {first_lines[0]:,} and "
                f"{first_lines[1]:,}. Remove one language's lines, or name the other in `languages`."
            )
    return is_foreign


def _count_words(corpus: Corpus, lines: Indices) -> sparse.csr_array:
    """Count the `MODEL_WORDS` commonest words in each of the sorted `lines`. A last column counts all the others."""
    lengths, tokens = np.diff(corpus.starts), []
    for batch in split_batches(BATCH_TOKENS, corpus):
        selected, text = lines[slice(*np.searchsorted(lines, [batch.start, batch.stop]))], corpus.read_lines(batch)
        tokens.append(text.tokens[ranges(text.offsets[selected - batch.start], lengths[selected])])
    columns = np.minimum(np.concatenate(tokens), min(MODEL_WORDS, len(corpus.words)))
    shape = len(lines), min(MODEL_WORDS, len(corpus.words)) + 1
    counts = sparse.csr_array((np.ones(len(columns), np.float32), columns, compute_offsets(lengths[lines])), shape)
    counts.sum_duplicates()
    return counts


def _compute_absence(
    inside: Doubles, outside: Doubles, inside_total: Doubles, outside_total: Doubles, min_words: int = 1
) -> Doubles:
    """Return the fraction of the counts `outside` that are of words significantly absent `inside`, for each row."""
    expected = outside * (inside_total / np.maximum(outside_total, 1))[..., None]
    is_absent = (inside < ABSENCE_RATIO * expected) & (expected >= MIN_EXPECTED_COUNT)
    absent_counts = (outside * is_absent).sum(axis=-1) * (is_absent.sum(axis=-1) >= min_words)
    return absent_counts / np.maximum(outside.sum(axis=-1), 1)


def _measure_absence(counts: sparse.csr_array, in_minority: Mask, min_words: int = 1) -> float:
    """Return the fraction of one part's commonest words that the other part lacks, the lower of the two ways."""
    parts = [counts[part].sum(axis=0) for part in (in_minority, ~in_minority)]
    absences = []
    for inside, outside in (parts, parts[::-1]):
        common = np.argsort(-outside[:-1], kind="stable")[:PROFILE_WORDS]
        absence = _compute_absence(inside[common], outside[common], inside.sum(), outside.sum(), min_words)
        absences.append(float(absence))
    return min(absences)


def _propose_divisions(counts: sparse.csr_array) -> list[Mask]:
    """Return the smaller part of each division of the lines that may be one into two languages.

    The lines of a common word that lack most of the other common words start a naive Bayes mixture, fitted by EM.
    """
    min_lines, lengths = max(MIN_FOREIGN_LINES, MIN_FOREIGN_FRACTION * counts.shape[0]), counts.sum(axis=1)
    if counts.shape[0] < 2 * min_lines:
        return []
    common = counts[:, np.argsort(-counts.sum(axis=0)[:-1], kind="stable")[:COMMON_WORDS]]
    presence = (common > 0).astype(np.float32)
    inside, inside_totals = (presence.T @ common[:, :PROFILE_WORDS]).toarray(), presence.T @ lengths
    outside = common[:, :PROFILE_WORDS].sum(axis=0) - inside
    absences = _compute_absence(inside, outside, inside_totals, lengths.sum() - inside_totals)
    if absences.max() < MIN_SUSPECT_ABSENCE:
        return []
    divisions = []
    for word in np.argsort(-absences)[:EM_STARTS]:
        weights = presence[:, [word]].toarray().ravel()
        for _ in range(EM_ITERATIONS):
            fraction = np.clip(weights.mean(), MIN_FOREIGN_FRACTION, 1 - MIN_FOREIGN_FRACTION)
            weights = expit(_compute_log_odds(counts, (1 - weights) @ counts, weights @ counts, fraction))
        divisions.append((weights > 0.5) ^ (weights.mean() > 0.5))
    divisions = [mask for mask in divisions if mask.sum() >= min_lines]
    return [mask for mask in divisions if min(lengths[mask].mean(), lengths[~mask].mean()) >= MIN_MEAN_TOKENS]


def _compute_log_odds(counts: sparse.csr_array, first: Doubles, second: Doubles, second_fraction: float) -> Floats:
    """Return each line's log odds of having the word frequencies of `second` rather than those of `first`."""
    pooled = SMOOTHING * (first + second + 1) / (first + second + 1).sum()
    ratios = np.log((second + pooled) / (second.sum() + SMOOTHING) / ((first + pooled) / (first.sum() + SMOOTHING)))
    # A rare word would only confirm the side that its own few lines started on.
    return counts @ (ratios * np.minimum(1, (first + second) / RELIABLE_COUNT)) + np.log(
        second_fraction / (1 - second_fraction)
    )
