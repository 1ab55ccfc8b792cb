"""Skip-gram and the two bilingual embeddings of Vulić et al. (2016) that are trained jointly, on one kernel."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from pictolex.compute.lanes import LANES
from pictolex.compute.threads import in_threads
from pictolex.core.arrays import compute_offsets
from pictolex.core.corpus import Bitext, Corpus, Lines, Tokens, split_batches
from pictolex.core.errors import InputError, require_positive
from pictolex.core.progress import track
from pictolex.core.vectors import Vectors
from pictolex.core.vocabulary import Vocabulary
from pictolex.embeddings import training_kernel as kernel

BATCH_TOKENS = 20_000
LIMITS = {"dim": 4096, "window": 1000, "negatives": 1000, "epochs": 10_000, "learning_rate": 1}
MERGES = ("ratio", "shuffle")

Step = Callable[[float, np.random.Generator], None]  # one batch's work, at a learning rate


@dataclass(frozen=True)
class SkipGram:
    """The settings of the 2016 paper."""

    dim: int = 300
    window: int = 5
    negatives: int = 15
    epochs: int = 15
    sample: float = 1e-4
    min_count: int = 5
    learning_rate: float = 0.025
    max_words: int = 200_000

    def __post_init__(self) -> None:
        require_positive(**{**asdict(self), "sample": self.sample or None})
        for name, most in LIMITS.items():
            if getattr(self, name) > most:
                raise InputError(f"`{name}` cannot be over {most:,}.")


class _Model:
    """The languages' words, one after another in the same two matrices. The last row stands for every rare word."""

    def __init__(self, corpora: Sequence[Corpus], settings: SkipGram, joint: bool, rng: np.random.Generator) -> None:
        self._corpora, self._settings, self._rng = corpora, settings, rng
        self._words = [np.flatnonzero(c.counts >= settings.min_count)[: settings.max_words] for c in corpora]
        for corpus, words in zip(corpora, self._words, strict=True):
            if len(words) < 2:
                raise InputError(f"{corpus.name}: too few words occur {settings.min_count} times. Lower `min_count`.")
        self._starts = compute_offsets(np.array([len(words) for words in self._words]))
        size = self._starts[-1]
        self._rows = [np.full(len(corpus.words), size, np.int32) for corpus in corpora]
        for rows, words, start in zip(self._rows, self._words, self._starts, strict=False):
            rows[words] = start + np.arange(len(words))

        counts = [corpus.counts[words] for corpus, words in zip(corpora, self._words, strict=True)]
        pools = [np.concatenate(counts)] if joint else counts
        self._noise = [start + _noise_table(pool) for start, pool in zip(self._starts.tolist(), pools, strict=False)]
        rarity = np.concatenate([(settings.sample or 1) * pool.sum() / pool for pool in pools])
        self.keep = np.r_[np.sqrt(rarity) + rarity, 0].astype(np.float32)

        width = -(-settings.dim // LANES) * LANES
        self.inputs, self._outputs = kernel.aligned_zeros(size, width), kernel.aligned_zeros(size, width)
        self.inputs[:, : settings.dim] = (rng.random((size, settings.dim), np.float32) - 0.5) * (2 / settings.dim)

    def rows(self, side: int, lines: Lines) -> Lines:
        return Lines(self._rows[side][lines.tokens], lines.offsets)

    def learn(self, lines: Lines, pool: int, rate: float, rng: np.random.Generator) -> None:
        window, negatives = self._settings.window, self._settings.negatives
        scratch = kernel.window_scratch(window, negatives, self.inputs.shape[1])
        kernel.train_lines(
            self.inputs,
            self._outputs,
            *lines,
            self.keep,
            self._noise[pool],
            window,
            negatives,
            rate,
            _state(rng),
            scratch,
        )

    def monolingual_steps(self, side: int, weight: float = 1) -> list[Step]:
        def step(part: slice, rate: float, rng: np.random.Generator) -> None:
            self.learn(self.rows(side, self._corpora[side].read_lines(part)), side, weight * rate, rng)

        return [partial(step, part) for part in split_batches(BATCH_TOKENS, self._corpora[side])]

    def fit(self, steps: list[Step]) -> list[Vectors]:
        """Run the steps in a new order each epoch, at a linearly falling rate."""
        count, first_rate = len(steps) * self._settings.epochs, self._settings.learning_rate
        order = (at for _ in range(self._settings.epochs) for at in self._rng.permutation(len(steps)))
        work = (
            partial(steps[at], first_rate * max(1e-4, 1 - done / count), self._rng.spawn(1)[0])
            for done, at in enumerate(order)
        )
        for _ in track(in_threads(lambda step: step(), work), "Training", count):
            pass
        matrices = np.split(self.inputs[:, : self._settings.dim], self._starts[1:-1])
        return [
            Vectors(Vocabulary(corpus.words[at] for at in words.tolist()), np.ascontiguousarray(matrix))
            for corpus, words, matrix in zip(self._corpora, self._words, matrices, strict=True)
        ]


def _noise_table(counts: np.ndarray) -> Tokens:
    """Words in proportion to count^¾."""
    shares, size = np.cumsum(counts**0.75), max(1 << 17, 32 * len(counts))
    return np.searchsorted(shares, (np.arange(size) + 0.5) * shares[-1] / size).astype(np.int32)


def _state(rng: np.random.Generator) -> kernel.State:
    return rng.integers(0, 1 << 63, 1, np.uint64)


def skipgram(corpus: Corpus, settings: SkipGram, rng: np.random.Generator) -> Vectors:
    model = _Model([corpus], settings, False, rng)
    return model.fit(model.monolingual_steps(0))[0]


def bilbowa(
    text: Bitext, sentences: Bitext, settings: SkipGram, rng: np.random.Generator, gamma: float = 1, delta: float = 1
) -> list[Vectors]:
    """G-EMB (Gouws et al. 2015): γ · (skip-gram on each side's `text`) + δ · (distance between paired `sentences`).

    The sentences are repeated until they are as long as the text, so the balance does not depend on thread speed.
    """
    require_positive(gamma=gamma or None, delta=delta)
    if max(gamma, delta) * settings.learning_rate > 1:
        raise InputError("`gamma` or `delta` times `learning_rate` is over 1, where training diverges. Lower one.")
    model = _Model(text, settings, False, rng)

    def pull(part: slice, rate: float, rng: np.random.Generator) -> None:
        source, target = (model.rows(side, sentences[side].read_lines(part)) for side in (0, 1))
        kernel.pull_together(model.inputs, *source, *target, model.keep, delta * rate, _state(rng))

    monolingual = model.monolingual_steps(0, gamma) + model.monolingual_steps(1, gamma)
    bilingual: list[Step] = [partial(pull, part) for part in split_batches(BATCH_TOKENS, *sentences)]
    return model.fit((monolingual if gamma else []) + bilingual * max(1, round(len(monolingual) / len(bilingual))))


def merged(documents: Bitext, settings: SkipGram, rng: np.random.Generator, merge: str = "ratio") -> list[Vectors]:
    """V-EMB (Vulić and Moens 2016): skip-gram on each pair of documents merged into one."""
    model = _Model(documents, settings, True, rng)

    def step(part: slice, rate: float, rng: np.random.Generator) -> None:
        source, target = (model.rows(side, documents[side].read_lines(part)) for side in (0, 1))
        model.learn(merge_lines(source, target, rng if merge == "shuffle" else None), 0, rate, rng)

    return model.fit([partial(step, part) for part in split_batches(BATCH_TOKENS, *documents)])


def merge_lines(source: Lines, target: Lines, shuffle: np.random.Generator | None) -> Lines:
    """Interleave each pair of lines in the ratio of their lengths, so that each keeps its order; or shuffle them."""
    keys = []
    for lines in (source, target):
        group_ids = lines.group_ids
        through = (np.arange(len(group_ids)) - lines.offsets[group_ids] + 0.5) / np.diff(lines.offsets)[group_ids]
        keys.append(group_ids + (shuffle.random(len(group_ids)) if shuffle else through))
    order = np.argsort(np.concatenate(keys), kind="stable")
    return Lines(np.concatenate([source.tokens, target.tokens])[order], source.offsets + target.offsets)
