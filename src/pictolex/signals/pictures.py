"""The visual metrics of Kiela et al. (2015, table 1), and image dispersion."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.compute.compiling import compiled, compiled_part
from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, Indices, ranges, spans, take, unit_rows
from pictolex.core.pictures import PictureSets
from pictolex.core.progress import track
from pictolex.search.groups import Groups
from pictolex.signals.base import BLOCK_SCORES, Signal


class _Pictures(NamedTuple):
    """Some words' pictures. Features can run to gigabytes, so they are scaled as they are used rather than copied."""

    features: Floats
    scales: Floats
    offsets: Indices
    members: Indices

    @classmethod
    def of(cls, pictures: PictureSets, rows: Indices) -> _Pictures:
        return cls(pictures.features, inverse_lengths(pictures.features), *pictures.groups(rows))


class BestMatches(Signal):
    """Each source picture finds its most similar target picture.

    AvgMax averages those cosines, by the source pictures' weights if they have any, and MaxMax takes the best.
    """

    def __init__(
        self, source: PictureSets, sources: Indices, target: PictureSets, targets: Indices, average: bool = True
    ) -> None:
        self.shape, self._average = (len(sources), len(targets)), average
        self._source, self._target = _Pictures.of(source, sources), _Pictures.of(target, targets)
        self._weights = source.relative_weights(sources)

    @cached_property
    def _groups(self) -> Groups:
        used, members = np.unique(self._target.members, return_inverse=True)
        return Groups(unit_rows(take(self._target.features, used)), self._target.offsets, members)

    def pairs(self, sources: Indices, targets: Indices) -> Floats:
        out, parts = np.empty(len(sources), np.float32), spans(len(sources), 1024)

        def score(part: slice) -> None:
            source, target = (*self._source, self._weights, sources[part]), (*self._target, targets[part])
            _score_pairs(*source, *target, self._average, out[part])

        for _ in track(in_threads(score, parts), "Comparing pictures", len(parts)):
            pass
        return out

    def ceilings(self, sources: Indices) -> Floats:
        features, _, offsets, members = self._source
        counts = np.diff(offsets)[sources]
        places, group_ids = ranges(offsets[sources], counts), np.repeat(np.arange(len(sources)), counts)
        pictures, weights = members[places], self._weights[places]
        out = np.full((len(sources), self.shape[1]), 0 if self._average else -1, np.float32)
        operation = np.add if self._average else np.maximum
        for part in spans(len(pictures), max(16, min(self._groups.queries_at_once, BLOCK_SCORES // self.shape[1]))):
            words, starts = np.unique(group_ids[part], return_index=True)
            best = self._groups.ceilings(unit_rows(features[pictures[part]]))
            if self._average and (weights[part] != 1).any():
                best *= weights[part]
            out[words] = operation(out[words], operation.reduceat(best, starts, axis=1).T)
        # The margin covers float32 rounding in sums of many pictures.
        out /= counts[:, None] if self._average else 1
        return out + np.float32(1e-4)


@compiled_part(fastmath={"reassoc", "contract"})
def _eight_dots(left: Floats, a: int, b: int, c: int, d: int, right: Floats, j: int, k: int) -> tuple[np.float32, ...]:
    aj = bj = cj = dj = ak = bk = ck = dk = np.float32(0)
    for at in range(left.shape[1]):
        p, q, r, s, x, y = left[a, at], left[b, at], left[c, at], left[d, at], right[j, at], right[k, at]
        aj, bj, cj, dj = aj + p * x, bj + q * x, cj + r * x, dj + s * x
        ak, bk, ck, dk = ak + p * y, bk + q * y, ck + r * y, dk + s * y
    return aj, bj, cj, dj, ak, bk, ck, dk


@compiled()
def _score_pairs(
    source_features: Floats,
    source_scales: Floats,
    source_offsets: Indices,
    source_members: Indices,
    source_weights: Floats,
    sources: Indices,
    target_features: Floats,
    target_scales: Floats,
    target_offsets: Indices,
    target_members: Indices,
    targets: Indices,
    average: bool,
    out: Floats,
) -> None:
    best = np.empty(4, np.float32)
    for pair in range(len(sources)):
        start = source_offsets[sources[pair]]
        seeking = source_members[start : source_offsets[sources[pair] + 1]]
        sought = target_members[target_offsets[targets[pair]] : target_offsets[targets[pair] + 1]]
        total, highest = 0.0, -np.inf
        # Four pictures against two at a time, so that each number that is loaded is used several times.
        for at in range(0, len(seeking), 4):
            last = len(seeking) - 1
            a, b = seeking[at], seeking[min(at + 1, last)]
            c, d = seeking[min(at + 2, last)], seeking[min(at + 3, last)]
            best[:] = -np.inf
            for other in range(0, len(sought), 2):
                j, k = sought[other], sought[min(other + 1, len(sought) - 1)]
                products = _eight_dots(source_features, a, b, c, d, target_features, j, k)
                for i in range(4):
                    best[i] = max(best[i], products[i] * target_scales[j], products[i + 4] * target_scales[k])
            for i in range(min(4, len(seeking) - at)):
                cosine = best[i] * source_scales[seeking[at + i]]
                total, highest = total + cosine * source_weights[start + at + i], max(highest, cosine)
        out[pair] = total / len(seeking) if average else highest


def inverse_lengths(features: Floats) -> Floats:
    """What scales each row to length 1."""
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
    return np.reciprocal(np.where(lengths > 0, lengths, np.float32(1)))


def _reduce(operation: np.ufunc, pictures: PictureSets, scales: Floats | None = None) -> Floats:
    out = np.empty((len(pictures.words), pictures.features.shape[1]), np.float32)
    for word, members in enumerate(np.split(pictures.members, pictures.offsets[1:-1]) if len(out) else ()):
        rows = pictures.features[members]
        operation.reduce(rows if scales is None else rows * scales[members, None], axis=0, out=out[word])
    return out


def mean_pooled(pictures: PictureSets) -> Floats:
    """CNN-Mean: the mean of each word's features."""
    return np.divide(_reduce(np.add, pictures), pictures.counts[:, None], dtype=np.float32)


def mean_directions(pictures: PictureSets) -> Floats:
    """The weighted mean of each word's unit features. The more its pictures differ, the shorter it is."""
    shares = pictures.relative_weights(np.arange(len(pictures.words))) / pictures.counts[pictures.group_ids]
    scaled = (shares * inverse_lengths(pictures.features)[pictures.members]).astype(np.float32)
    shape = len(pictures.words), len(pictures.features)
    return sparse.csr_array((scaled, pictures.members, pictures.offsets), shape) @ pictures.features


def traits_of(pictures: PictureSets, means: Floats) -> dict[str, Floats]:
    """How much each word's pictures can be trusted, given their `mean_directions`. One picture has a spread of 0."""
    spread = 1 - np.einsum("ij,ij->i", means, means)
    counts = pictures.counts.astype(np.float32)
    # Only how few pictures there are matters, so that a hundred are not far beyond what the networks were fitted on.
    return {"spread": spread * counts / np.maximum(counts - 1, 1), "inverse count": 1 / counts}


def max_pooled(pictures: PictureSets) -> Floats:
    """CNN-Max: the element-wise maximum of each word's features."""
    return _reduce(np.maximum, pictures)


POOLING = {"mean": mean_pooled, "max": max_pooled}


def dispersion(pictures: PictureSets) -> Floats:
    """The mean cosine distance between a word's pictures, from 0 to 2. NaN for a word with one picture.

    For unit rows, the sum of all cosines is the squared length of the rows' sum.
    """
    self_cosines = np.add.reduceat(
        np.asarray(pictures.features.any(axis=1))[pictures.members], pictures.offsets[:-1], dtype=np.int64
    )
    sums, counts = _reduce(np.add, pictures, inverse_lengths(pictures.features)), pictures.counts
    pairs = np.where(counts > 1, counts * (counts - 1), np.nan)
    return (1 - (np.einsum("ij,ij->i", sums, sums) - self_cosines) / pairs).clip(0).astype(np.float32)
