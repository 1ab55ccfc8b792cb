"""Spelling as `auto` scores it: across scripts, with edit costs and affixes that are learned from known pairs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein, Prefix

from pictolex.compute.compiling import compiled, compiled_part
from pictolex.compute.threads import for_each, in_threads, thread_count
from pictolex.core.arrays import NO_PAIRS, Doubles, Floats, Indices, code_points, spans
from pictolex.core.folding import fold_word, fold_words
from pictolex.core.sorting import renumber, sort_unique
from pictolex.core.vocabulary import Vocabulary
from pictolex.search.index import Neighbours
from pictolex.search.spelling import ALPHABET_SIZE, Letters, encode_letters, find_near_spellings
from pictolex.signals.base import Signal

NO_WORDS = np.empty(0, np.int64)
NEIGHBOR_COUNT, MIN_SIMILARITY = 3, 0.5
MAX_COMPARISONS, MIN_COMPARED_TARGETS = 5 * 10**7, 3000  # an identical spelling is found among all the targets

MAX_LETTERS = 32  # of a word that are compared
EMPTY_LETTER = 0  # stands opposite an inserted or deleted one
EM_ITERATIONS, UNWEIGHTED_ITERATIONS = 8, 3
PRIOR_EDIT_COUNT = 300
MAX_TRAINING_PAIRS = 4000  # some 30,000 edits, which is enough for a table of letters

# The number of letters of the source and of the target. A negative number counts from the end.
AFFIX_LENGTHS = ((-1, -1), (-2, -1), (-1, -2), (-2, -2), (-3, -3), (-1, -4), (-4, -4), (1, 4), (2, 2), (4, 4), (6, 5))
AFFIX_SMOOTHING = 0.5  # added to both counts, so that an affix seen once or never has little effect
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, which spreads near numbers far apart

ENDING_LENGTHS = (1, 2, 4)
COMMON_TARGET_COUNT = 20_000
ENDING_SMOOTHING = 2  # added to both counts, so that a rare ending or a small seed has little effect


class LearnedSpelling(Signal):
    """Scores 1 - edit distance / length, in Latin letters. Being identical is one feature, as false friends abound."""

    def __init__(self, sources: Iterable[str], targets: Iterable[str], seeded: Indices = NO_WORDS) -> None:
        """`seeded` are the indices of the targets that a seed dictionary has."""
        plain = [_fold_words(side) for side in (sources, targets)]
        self.shape = len(plain[0]), len(plain[1])
        self._affixes, self._endings = AffixAssociations(*plain), EndingPreferences(plain[1], seeded)
        latin = [[word if word.isascii() else romanize(word) for word in side] for side in plain]
        self._edits, self._known = StochasticEditDistance(*latin), 0
        self._latin = [np.array(side, object) for side in latin]
        self._lengths = [lengths.clip(1, MAX_LETTERS).astype(np.float32) for lengths in self._edits.lengths]
        for words, lengths in zip(self._latin, self._edits.lengths, strict=True):
            words[lengths > 2 * MAX_LETTERS] = [word[: 2 * MAX_LETTERS] for word in words[lengths > 2 * MAX_LETTERS]]

    def learn(self, pairs: Indices) -> bool:
        differing = pairs[self._latin[0][pairs[:, 0]] != self._latin[1][pairs[:, 1]]]
        self._edits.learn(differing)
        self._affixes.learn(differing)
        self._known = len(differing)
        return False  # only its features change

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        longer = np.maximum(self._lengths[0][sources], self._lengths[1][targets])
        return (1 - self._compare(Levenshtein.distance, sources, targets) / longer).clip(0)

    def shortlist(self, sources: Indices, targets: Indices, k: int, reverse: bool = False) -> Neighbours:
        """The same spelling, and the few that are nearest once the source's letters are changed as they usually are."""
        if reverse:
            return super().shortlist(sources, targets, k, reverse)
        words, others, letter_map = self._latin[0][sources], self._latin[1][targets], self._edits.get_letter_map()
        target_indices = dict(zip(others[::-1].tolist(), range(len(others) - 1, -1, -1), strict=True))
        same = np.array([target_indices.get(word, -1) for word in words], np.int64)
        compared = others[: max(MIN_COMPARED_TARGETS, MAX_COMPARISONS // max(1, len(sources)))].tolist()
        near = find_near_spellings(
            [word.translate(letter_map) for word in words], compared, NEIGHBOR_COUNT, MIN_SIMILARITY
        )
        neighbors = np.column_stack([same, near.targets])[:, :k]
        return Neighbours(neighbors, self.scores_of(sources, np.where(neighbors >= 0, targets[neighbors], -1)))

    def features(self, sources: Indices, targets: Indices, scores: Floats) -> dict[str, Floats]:
        """The caps keep long words and large seeds within the range that the network was fitted on."""
        lengths, copied = (self._lengths[0][sources], self._lengths[1][targets]), self._edits.pairs(sources, targets)
        return {
            "log odds of a copy": np.logaddexp(copied, 0).clip(max=12),
            "log odds of a copy per letter": copied / np.maximum(*lengths),
            "likeness": scores,
            "shared start": self._compare(Prefix.similarity, sources, targets).clip(max=8),
            "identical": (scores == 1).astype(np.float32),
            "log source length": np.log(lengths[0]),
            "log target length": np.log(lengths[1]),
            "log known pairs": np.full(len(scores), np.log(30 + min(self._known, 5000)), np.float32),
            **{
                f"affixes {sizes[0]} {sizes[1]}": pmi
                for sizes, pmi in zip(AFFIX_LENGTHS, self._affixes.pairs(sources, targets), strict=True)
            },
            **self._endings.features(targets),
        }

    def _compare(self, scorer: Any, sources: Indices, targets: Indices) -> Floats:
        words = self._latin[0][sources], self._latin[1][targets]
        return process.cpdist(*words, scorer=scorer, dtype=np.float32, workers=thread_count()).ravel()


def _fold_words(words: Iterable[str]) -> list[str]:
    return words.word_keys if isinstance(words, Vocabulary) and words.key is fold_word else fold_words(words)


def romanize(word: str) -> str:
    """The word in lower-case Latin letters. A letter that has no romanisation gets an arbitrary one."""
    plain = fold_word(word)
    if plain.isascii():
        return plain
    return (anyascii(plain) or "".join(chr(ord("a") + ord(letter) % 26) for letter in plain)).lower()


class StochasticEditDistance:
    """The log odds that one romanised word was copied from another (Ristad and Yianilos 1998).

    It starts by trusting equal letters, and learns regular correspondences such as c for k, or a vowel that is dropped.
    """

    def __init__(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        self._sides = encode_letters(sources), encode_letters(targets)
        self.lengths = [np.diff(offsets) for _, offsets in self._sides]
        left, right = (np.bincount(letters, minlength=ALPHABET_SIZE) + 0.1 for letters, _ in self._sides)
        left, right = left / left.sum(), right / right.sum()
        # Before any pair is known: 55% of edits keep a letter, 25% change it, and 10% each insert or delete one.
        self._prior = 0.55 * np.diag(np.sqrt(left * right)) + 0.25 * np.outer(left, right)
        self._prior[:, EMPTY_LETTER], self._prior[EMPTY_LETTER] = 0.1 * left, 0.1 * right
        left[EMPTY_LETTER] = right[EMPTY_LETTER] = 1
        self._baseline = np.outer(left, right)
        self._odds = self._prior / self._prior.sum() / self._baseline

    def learn(self, pairs: Indices) -> None:
        """Most translations are no copies, so after a few rounds each pair counts as far as it seems to be one."""
        sources, targets = pairs[:: 1 + len(pairs) // MAX_TRAINING_PAIRS].T
        self._odds = self._prior / self._prior.sum() / self._baseline
        for iteration in range(EM_ITERATIONS):
            counts, half_odds = PRIOR_EDIT_COUNT * self._prior, float(iteration >= UNWEIGHTED_ITERATIONS)
            self._compute_odds(sources, targets, half_odds, counts)
            self._odds = counts / counts.sum() / self._baseline

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        out = np.empty(len(sources), np.float32)

        def score(part: slice) -> None:
            out[part] = np.log(self._compute_odds(sources[part], targets[part], 0.0, np.empty((0, 0))))

        for_each(score, spans(len(out), 32768))
        return out

    def get_letter_map(self) -> dict[int, int | None]:
        """For `str.translate`: the target letter that each source letter most often becomes."""
        usual = (self._odds * self._baseline).argmax(axis=1).tolist()
        return {letter: None if other == EMPTY_LETTER else other for letter, other in enumerate(usual)}

    def _compute_odds(self, sources: Indices, targets: Indices, half_odds: float, counts: Doubles) -> Doubles:
        """See `_sum_edits`."""
        word_spans, totals = np.empty((len(sources), 4), np.int64), np.empty(len(sources))
        for side, words in enumerate((sources, targets)):
            word_spans[:, 2 * side] = self._sides[side][1][words]
            word_spans[:, 2 * side + 1] = np.minimum(self.lengths[side][words], MAX_LETTERS)
        tables = np.empty((2, MAX_LETTERS + 1, MAX_LETTERS + 1))
        _sum_edits(self._sides[0][0], self._sides[1][0], word_spans, self._odds, *tables, totals, half_odds, counts)
        return totals


@compiled_part(fastmath=True, _nrt=False)
def _fill_forward_table(
    source: Letters, left: int, m: int, target: Letters, right: int, n: int, step: int, odds: Doubles, sums: Doubles
) -> float:
    """`sums[i, j]` becomes the odds, over all ways to edit, of the first i of `m` and the first j of `n` letters.

    The words are read from the indices `left` and `right`, forward if `step` is 1 and backward if it is -1.
    """
    sums[0, 0] = 1
    for j in range(n):
        sums[0, j + 1] = sums[0, j] * odds[EMPTY_LETTER, target[right + step * j]]
    for i in range(m):
        letter = source[left + step * i]
        deleted = odds[letter, EMPTY_LETTER]
        sums[i + 1, 0] = sums[i, 0] * deleted
        for j in range(n):
            other = target[np.uint64(right + step * j)]
            changed = sums[i, j] * odds[letter, other] + sums[i, j + 1] * deleted
            sums[i + 1, j + 1] = changed + sums[i + 1, j] * odds[EMPTY_LETTER, other]
    return sums[m, n]


@compiled(error_model="numpy", _nrt=False)
def _sum_edits(
    source: Letters,
    target: Letters,
    spans: Indices,
    odds: Doubles,
    before: Doubles,
    after: Doubles,
    totals: Doubles,
    half_odds: float,
    counts: Doubles,
) -> None:
    """Write each pair's odds to `totals`. A row of `spans` has the start and the length of each of its two words.

    Unless `counts` is empty, add to it each edit's expected count. `half_odds` is the odds that a pair must beat to
    count as half a copy.
    """
    for pair in range(len(totals)):
        left, m, right, n = spans[pair, 0], spans[pair, 1], spans[pair, 2], spans[pair, 3]
        totals[pair] = _fill_forward_table(source, left, m, target, right, n, np.int64(1), odds, before)
        if not len(counts):
            continue
        _fill_forward_table(source, left + m - 1, m, target, right + n - 1, n, np.int64(-1), odds, after)
        for i in range(m + 1):
            letter = source[left + i] if i < m else np.uint8(EMPTY_LETTER)
            for j in range(n + 1):
                other = target[right + j] if j < n else np.uint8(EMPTY_LETTER)
                weight = before[i, j] / (totals[pair] + half_odds)
                if i < m:
                    counts[letter, EMPTY_LETTER] += weight * odds[letter, EMPTY_LETTER] * after[m - i - 1, n - j]
                if j < n:
                    counts[EMPTY_LETTER, other] += weight * odds[EMPTY_LETTER, other] * after[m - i, n - j - 1]
                if i < m and j < n:
                    counts[letter, other] += weight * odds[letter, other] * after[m - i - 1, n - j - 1]


class AffixAssociations:
    """Prefixes and suffixes that co-occur in known pairs: inflections, shared stems, the heads of compounds."""

    def __init__(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        self._letters = code_points(sources), code_points(targets)
        self._known = NO_PAIRS

    def learn(self, pairs: Indices) -> None:
        self._known = pairs

    def pairs(self, sources: Indices, targets: Indices) -> list[Floats]:
        """For each of AFFIX_LENGTHS, the pointwise mutual information of this pair's affixes in known pairs.

        Pairs that hold either of the two words do not count, or a wrong pseudo-label would support itself.
        """
        if not (known := len(self._known)):
            return [np.zeros(len(sources), np.float32)] * len(AFFIX_LENGTHS)
        words = np.r_[self._known[:, 0], sources], np.r_[self._known[:, 1], targets]
        distinct, word_ids = [sort_unique(side) for side in words], [renumber(side) for side in words]
        same_pair = _count_pairs(word_ids[0], word_ids[1], known)

        @cache
        def number_affixes(side: int, size: int) -> Indices:
            return _number_affixes(*self._letters[side], distinct[side], size)[word_ids[side]]

        def compute_pmi(sizes: tuple[int, int]) -> Floats:
            left, right = number_affixes(0, sizes[0]), number_affixes(1, sizes[1])
            joint_counts = _count_pairs(left, right, known) + same_pair
            joint_counts -= _count_pairs(word_ids[0], right, known) + _count_pairs(word_ids[1], left, known)
            left_counts, right_counts = (
                np.bincount(ids[:known], minlength=ids.max() + 1).astype(np.float32)[ids[known:]]
                for ids in (left, right)
            )
            expected = left_counts * right_counts / np.float32(known)
            return np.log((joint_counts + AFFIX_SMOOTHING) / (expected + AFFIX_SMOOTHING), dtype=np.float32)

        return list(in_threads(compute_pmi, AFFIX_LENGTHS))


def _number_affixes(letters: NDArray[np.uint32], offsets: Indices, words: Indices, size: int) -> Indices:
    """Return an id for each word's first `size` letters, or for its last if `size` is negative."""
    starts, stops, hashes = offsets[words], offsets[words + 1], np.zeros(len(words), np.uint64)
    for step in range(abs(size) * bool(len(letters))):
        codes = letters.take(starts + step if size > 0 else stops - 1 - step, mode="clip")
        hashes = (hashes + codes * (step < stops - starts)) * HASH_MULTIPLIER
    return renumber(hashes)


def _count_pairs(left: Indices, right: Indices, known: int) -> Floats:
    """Return how often each later (left, right) is among the first `known`, from a hash table at most 1/8 full."""
    bits, counts = (8 * known).bit_length(), np.empty(len(left) - known, np.float32)
    _count_in_table(
        left, right, known, 64 - bits, np.zeros(1 << bits, np.int64), np.zeros(1 << bits, np.float32), counts
    )
    return counts


@compiled(_nrt=False)
def _count_in_table(
    left: Indices, right: Indices, known: int, shift: int, keys: Indices, key_counts: Floats, counts: Floats
) -> None:
    for index in range(len(left)):
        key = left[index] << 32 | right[index]
        slot = np.uint64(key) * HASH_MULTIPLIER >> np.uint64(shift)
        while key_counts[slot] and keys[slot] != key:
            slot = (slot + np.uint64(1)) & np.uint64(len(keys) - 1)
        if index < known:
            keys[slot], key_counts[slot] = key, key_counts[slot] + 1
        else:
            counts[index - known] = key_counts[slot]


class EndingPreferences:
    """The endings that a seed favours. Its translations are citation forms, where most common words are not.

    `targets` has the most frequent first, and `seeded` are the indices of those that the seed has.
    """

    def __init__(self, targets: Sequence[str], seeded: Indices) -> None:
        self._targets, self._seeded = targets, np.unique(seeded)
        groups = [targets[row] for row in self._seeded], targets[:COMMON_TARGET_COUNT]
        self._counts = {size: [Counter(word[-size:] for word in words) for words in groups] for size in ENDING_LENGTHS}
        self._seed_fraction = len(groups[0]) / max(1, len(groups[1]))

    def features(self, targets: Indices) -> dict[str, Floats]:
        """The log of how much more often the seed's translations end as each target does than common words do.

        A target does not count for itself. With no seed, all are 0.
        """
        rows, word_indices = sort_unique(targets), renumber(targets)
        words, itself = [self._targets[row] for row in rows.tolist()], np.isin(rows, self._seeded)
        features = {}
        for size, counts in self._counts.items():
            endings = [word[-size:] for word in words]
            in_seed, in_common = (np.array([count.get(ending, 0) for ending in endings]) for count in counts)
            ratios = (in_seed - itself + ENDING_SMOOTHING) / (self._seed_fraction * in_common + ENDING_SMOOTHING)
            features[f"seed's liking for ending {size}"] = np.log(ratios, dtype=np.float32)[word_indices]
        return features
