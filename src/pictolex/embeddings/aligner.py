"""Fit a map by name, and say whether it worked."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from pictolex.core.arrays import NO_PAIRS, Floats, Indices
from pictolex.core.errors import InputError
from pictolex.core.vectors import Vectors
from pictolex.embeddings import self_learning
from pictolex.embeddings.linear import Map, canonical, procrustes, ridge, whitened
from pictolex.embeddings.quality import MIN_HELD_OUT, Report, agreement, held_out_accuracy
from pictolex.embeddings.rcsls import rcsls
from pictolex.embeddings.starts import alike_spellings, alike_structure, spread

CLOSED_FORM = {"ridge": ridge, "procrustes": procrustes, "vecmap": whitened, "cca": canonical}
FEWEST_PAIRS = 5
STRUCTURE_TRIES = 2

Starts = Mapping[str, Callable[[], Indices]]  # further first dictionaries by name, made only if they are needed


class Alignment(NamedTuple):
    map: Map
    report: Report


def default_mapping(seed: Indices, dimensions: int) -> str:
    """Self-learning helps a small seed, and adds little to a large one."""
    return "cca" if len(seed) >= 10 * dimensions else "self-learning"


def fit_mapping(
    name: str,
    source: Vectors,
    target: Vectors,
    seed: Indices,
    rng: np.random.Generator,
    starts: Starts,
) -> Alignment:
    """Align two spaces of unit rows."""
    x, z = source.matrix, target.matrix
    if name == "self-learning":
        return _self_learn(source, target, seed, rng, starts)
    if name == "none":
        if source.dimensions != target.dimensions:
            raise InputError(
                f"Vectors of {source.dimensions} and {target.dimensions} dimensions are not in one space. "
                "Choose another `mapping`."
            )
        return Alignment(Map(None), _judge(name, x, z, Map(None), Map(None), seed[:1000]))
    if len(seed) < FEWEST_PAIRS:
        raise InputError(
            f"`mapping={name}` needs a seed dictionary, and {len(seed)} usable pairs is too small a one (the least is "
            f"{FEWEST_PAIRS}). Give a larger `seed`; or use `mapping=self-learning`, which needs none; or "
            "`mapping=none` if the vectors are already in one space."
        )
    if name == "rcsls":
        mapping = rcsls(x, z, seed)
    elif name == "contrastive":
        from pictolex.embeddings.contrastive import contrastive

        mapping = contrastive(x, z, seed, rng)
    else:
        mapping = CLOSED_FORM[name](x, z, seed)
    # Fitting a slow map twice would double the run, so its starting map is the one tested.
    solver = {"rcsls": procrustes, "contrastive": whitened, **CLOSED_FORM}[name]
    training, held_out = hold_out(seed, rng)
    return Alignment(mapping, _judge(name, x, z, mapping, solver(x, z, training), held_out))


def hold_out(pairs: Indices, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Set aside the pairs of a fifth of the source words, at most 500; or none, if that would be too few to tell."""
    words = rng.permutation(np.unique(pairs[:, 0]))
    held = np.isin(pairs[:, 0], words[: min(500, len(words) // 5)]) & (len(words) >= 5 * MIN_HELD_OUT)
    return pairs[~held], pairs[held]


def _judge(
    name: str, x: Floats, z: Floats, mapping: Map, tested: Map, held_out: Indices, start: str = "seed"
) -> Report:
    accuracy = held_out_accuracy(x, z, tested, held_out) if len(held_out) >= MIN_HELD_OUT else None
    return Report(name, start, accuracy, agreement(x, z, mapping), min(len(x), len(z)))


class _Attempt(NamedTuple):
    """What a start led to. Its `anchors` stay in the dictionary of every later round."""

    report: Report
    pairs: Indices
    anchors: Indices
    held_out: Indices


def _self_learn(source: Vectors, target: Vectors, seed: Indices, rng: np.random.Generator, starts: Starts) -> Alignment:
    """Try starts until one works, or else keep the least bad; then grow its dictionary."""
    x, z = source.matrix, target.matrix
    tried = []
    for attempt in _attempts(source, target, seed, rng, starts):
        tried.append(attempt)
        if attempt.report.convincing:
            break
    report, pairs, anchors, held_out = max(
        tried, key=lambda each: (each.report.convincing, each.report.aligned, each.report.agreement.strength)
    )
    if report.aligned:
        pairs = self_learning.refine(x, z, pairs, self_learning.GROWING_WORDS, anchors)
    tested = canonical(x, z, pairs)
    mapping = canonical(x, z, np.r_[pairs, held_out]) if report.start == "seed" else tested
    return Alignment(mapping, _judge("self-learning", x, z, mapping, tested, held_out, report.start))


def _attempts(
    source: Vectors, target: Vectors, seed: Indices, rng: np.random.Generator, starts: Starts
) -> Iterator[_Attempt]:
    """The starts in order of promise, and for each the quicker ways first."""
    x, z = source.matrix, target.matrix
    spelled = cache(lambda: alike_spellings(source.words.words, target.words.words))

    def judged(start: str, pairs: Indices, anchors: Indices, held_out: Indices) -> _Attempt:
        mapping = canonical(x, z, pairs)
        return _Attempt(_judge("self-learning", x, z, mapping, mapping, held_out, start), pairs, anchors, held_out)

    def settled(start: str, pairs: Indices, anchors: Indices = NO_PAIRS, held_out: Indices = NO_PAIRS) -> _Attempt:
        pairs = self_learning.refine(x, z, pairs, self_learning.SETTLING_WORDS, anchors)
        return judged(start, pairs, anchors, held_out)

    every_start: Starts = {"seed": lambda: seed, **starts, "spelling": spelled}
    for start, make in every_start.items():
        if not len(first := make()):
            continue
        training, held_out = hold_out(first, rng)
        anchors = training if start == "seed" else NO_PAIRS
        if start in starts:
            # Pictures fix the names of things, and shared spellings the numbers and names: each helps the other.
            pooled = np.r_[training, spelled()[~np.isin(spelled()[:, 0], first[:, 0])]]
            yield judged(start, spread(x, z, pooled), training, held_out)
        elif len(training) >= source.dimensions or len(anchors):  # such a start rarely needs the search
            yield settled(start, training, anchors, held_out)
        yield settled(start, self_learning.search(x, z, training, rng, anchors), anchors, held_out)
    first = alike_structure(x, z)
    yield settled("structure", first)
    for _ in range(STRUCTURE_TRIES):
        yield settled("structure", self_learning.search(x, z, first, rng))
