"""One contract for every signal, against slow and obvious versions."""

import itertools
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import picture_sets, source_names, target_names, units
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy import sparse

from pictolex.compute.threads import use_threads
from pictolex.core.arrays import centred_unit_rows, unit_rows
from pictolex.core.pictures import PictureSets
from pictolex.embeddings.signal import MappedCosine, MappedRows
from pictolex.fusion.published import dispersion_weights, early_fusion, late_fusion
from pictolex.ranker.features import CachedShortlists
from pictolex.search.index import Neighbours
from pictolex.search.spelling import find_near_spellings
from pictolex.signals.base import ReindexedSignal, Signal
from pictolex.signals.contexts import Contexts, build_shared_space
from pictolex.signals.cosine import Cosine
from pictolex.signals.counts import ScoreTable, SparseCosine
from pictolex.signals.csls import Csls, HubCorrected
from pictolex.signals.frequency import Frequency
from pictolex.signals.learned_spelling import LearnedSpelling
from pictolex.signals.pictures import BestMatches, dispersion, max_pooled, mean_pooled
from pictolex.signals.shortlist import ShortlistedAvgMax
from pictolex.signals.spelling import Spelling

pytestmark = pytest.mark.kernels
N, M = 13, 1040  # enough targets for the integer products
SOURCES, TARGETS = np.arange(N), np.arange(M)


def cos(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def table(score):
    return np.array([[score(i, j) for j in range(M)] for i in range(N)])


def hub_corrected(scores):
    return 2 * scores - np.sort(scores, axis=0)[-10:].mean(axis=0) - np.sort(scores)[:, -10:].mean(axis=1)[:, None]


def cosine(rng):
    x, z = units(rng, N, 16), units(rng, M, 16)
    z[500:] = z[: M - 500]  # ties
    return Cosine(x, z), x @ z.T


def csls(rng):
    x, z = units(rng, 60, 16), units(rng, M + 50, 16)
    return Csls(x[:N], z[:M], x, z), hub_corrected(x @ z.T)[:N, :M]


def best_matches(rng, average=True):
    a, b = picture_sets(rng, source_names(N)), picture_sets(rng, target_names(M))
    b = PictureSets(b.words, b.offsets, b.members % 1500, b.features, b.encoder)  # words share pictures
    mine, theirs = ([unit_rows(side.features_of(i)) for i in range(len(side.words))] for side in (a, b))
    combine = np.mean if average else np.max
    return BestMatches(a, SOURCES, b, TARGETS, average), table(
        lambda i, j: combine((mine[i] @ theirs[j].T).max(axis=1))
    )


def maxmax(rng):
    return best_matches(rng, average=False)


def pooled(rng, pool=mean_pooled, slowly=np.mean):
    a, b = picture_sets(rng, source_names(N)), picture_sets(rng, target_names(M))
    expected = table(lambda i, j: cos(slowly(a.features_of(i), axis=0), slowly(b.features_of(j), axis=0)))
    return Cosine(unit_rows(pool(a)), unit_rows(pool(b))), expected


def cnn_max(rng):
    return pooled(rng, max_pooled, np.max)


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
    return row[-1]


def spelling(rng):
    a, b = (["".join(rng.choice(list("abCñ"), rng.integers(1, 7))) for _ in range(n)] for n in (N, M))
    return Spelling(a, b), table(lambda i, j: 1 - levenshtein(a[i].lower(), b[j].lower()) / max(len(a[i]), len(b[j])))


def corrected_avgmax(rng):
    signal, scores = best_matches(rng)
    return HubCorrected(signal), hub_corrected(scores)


def with_gaps(rng):
    rows, columns = np.flatnonzero(rng.random(N) < 0.6), np.flatnonzero(rng.random(M) < 0.6)
    x, z = units(rng, len(rows), 8), units(rng, len(columns), 8)
    expected = np.full((N, M), np.nan)
    expected[np.ix_(rows, columns)] = x @ z.T
    return ReindexedSignal(Cosine(x, z), rows, columns, (N, M)), expected


def fused(rng):
    (text, a), (pictures, b), alpha = with_gaps(rng), with_gaps(rng), rng.random(N, np.float32)
    expected = alpha[:, None] * np.nan_to_num(a) + (1 - alpha[:, None]) * np.nan_to_num(b)
    return late_fusion(text, pictures, alpha), np.where(np.isnan(a) & np.isnan(b), np.nan, expected)


def fused_csls(rng):
    (text, a), (pictures, b) = csls(rng), best_matches(rng)
    return late_fusion(text, pictures, 0.7), 0.7 * a + 0.3 * b


def sparse_rows(rng, *shape):
    return (rng.random(shape) * (rng.random(shape) < 0.2)).astype(np.float32)


def counted(rng):
    scores = sparse_rows(rng, N, M).round(1)
    return ScoreTable(sparse.csr_array(scores)), np.where(scores > 0, scores, np.nan)


def sparse_cosine(rng):
    x, z = sparse_rows(rng, N, 20), sparse_rows(rng, M, 20)
    scores = unit_rows(x) @ unit_rows(z).T
    return SparseCosine(sparse.csr_array(x), sparse.csr_array(z)), np.where(scores > 0, scores, np.nan)


def shortlisted_avgmax(rng):
    a, b = picture_sets(rng, source_names(N)), picture_sets(rng, target_names(M))
    sources, targets = ([unit_rows(side.features_of(i)) for i in range(len(side.words))] for side in (a, b))
    return ShortlistedAvgMax(a, b), table(lambda i, j: (sources[i] @ targets[j].T).max(axis=1).mean())


def mapped(rng):
    x, z, matrix = units(rng, N, 16), units(rng, M, 12), rng.standard_normal((16, 12), np.float32)
    return MappedCosine(MappedRows(x[:9], x[9:], matrix), MappedRows(z, z[:0], None)), unit_rows(x @ matrix) @ z.T


def learned_spelling(rng):
    a, b = (["".join(rng.choice(list("abC"), rng.integers(1, 7))) for _ in range(n)] for n in (N, M))
    expected = table(lambda i, j: 1 - levenshtein(a[i].lower(), b[j].lower()) / max(len(a[i]), len(b[j])))
    return LearnedSpelling(a, b), expected


def frequency(rng):
    return Frequency(N, M), table(lambda i, j: np.log((20 + j) / (20 + i)))


def contexts(rng):
    """With fewer pairs than axes, the signal is the cosine of the centred weights of the pairs' words."""
    x, z = sparse_rows(rng, N, 40) + 0.01, sparse_rows(rng, M, 40) + 0.01
    space = partial(build_shared_space, [sparse.csc_array(x), sparse.csc_array(z)])
    signal, pairs = Contexts((N, M), space), np.c_[np.arange(26) % N, np.arange(26)]
    assert signal.is_inactive and signal.learn(pairs) and not signal.is_inactive
    return signal, centred_unit_rows(x[:, pairs[:, 0]]) @ centred_unit_rows(z[:, pairs[:, 1]]).T


def remembered(rng):
    signal, expected = cosine(rng)
    return CachedShortlists(signal), expected


def users_own(rng):
    expected = rng.random((N, M), np.float32)

    class Own(Signal):
        shape = N, M

        def pairs(self, sources, targets):
            return expected[sources, targets]

    return Own(), expected


CASES = [
    shortlisted_avgmax,
    mapped,
    learned_spelling,
    frequency,
    contexts,
    remembered,
    users_own,
    counted,
    sparse_cosine,
    cosine,
    csls,
    best_matches,
    maxmax,
    pooled,
    cnn_max,
    spelling,
    corrected_avgmax,
    with_gaps,
    fused,
    fused_csls,
]


@pytest.mark.parametrize("case", CASES)
def test_contract(case, rng):
    signal, expected = case(rng)
    with use_threads(3):
        proposed, ceilings = signal.propose(SOURCES, 7), signal.ceilings(SOURCES)
        scores = signal.block(SOURCES, TARGETS)
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    np.testing.assert_array_equal(np.isnan(ceilings), np.isnan(scores))
    assert not (ceilings < scores).any()

    order = np.argsort(-np.nan_to_num(scores, nan=-np.inf), axis=1, kind="stable")[:, :7]
    best = np.take_along_axis(scores, order, axis=1)
    np.testing.assert_array_equal(proposed.targets, np.where(np.isnan(best), -1, order))
    np.testing.assert_array_equal(proposed.scores[~np.isnan(best)], best[~np.isnan(best)])

    with use_threads(1):
        rows, columns = rng.integers(0, N, 50), rng.integers(0, M, 50)
        np.testing.assert_array_equal(signal.pairs(rows, columns), scores[rows, columns])
        np.testing.assert_array_equal(signal.propose(rows[:4], 7).targets, proposed.targets[rows[:4]])
    assert signal.pairs(rows[:0], columns[:0]).shape == (0,)
    assert signal.propose(rows[:0], 2).targets.shape == (0, 2)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_shortlists_hold_true_scores_and_the_best_partners(case, reverse, rng):
    signal, expected = case(rng)
    sources, targets = rng.permutation(N)[:9], np.sort(rng.permutation(M)[:1010])
    expected = expected[np.ix_(sources, targets)].T if reverse else expected[np.ix_(sources, targets)]
    for _ in range(2):  # the second may be remembered
        places, scores = signal.shortlist(sources, targets, 4, reverse)
        found = places >= 0
        np.testing.assert_allclose(scores[found], np.take_along_axis(expected, places, axis=1)[found], atol=1e-5)
        if case is not frequency:  # which proposes nothing
            best = np.nan_to_num(expected, nan=-np.inf).max(axis=1)
            assert np.isclose(np.where(found, scores, -np.inf).max(axis=1), best, atol=1e-5).mean() > 0.85


@pytest.mark.parametrize("case", CASES)
def test_features_are_finite_and_one_a_pair(case, rng):
    signal, _ = case(rng)
    pairs = rng.integers(0, N, 30), rng.integers(0, M, 30)
    scores = signal.pairs(*pairs)
    assert scores.dtype == np.float32
    assert all(
        column.shape == (30,) and np.isfinite(column).all() for column in signal.features(*pairs, scores).values()
    )


def test_avgmax_averages_over_the_source_pictures():
    one, two, row = PictureSets.of({"a": [[1, 0]]}), PictureSets.of({"b": [[1, 0], [0, 1]]}), np.array([0])
    assert BestMatches(one, row, two, row).pairs(row, row) == 1
    assert BestMatches(two, row, one, row).pairs(row, row) == 0.5


def test_dispersion_and_its_weights(rng):
    rows = rng.standard_normal((5, 7))
    slow = np.mean([1 - cos(a, b) for a, b in itertools.combinations(rows, 2)])
    assert dispersion(PictureSets.of({"w": rows})) == pytest.approx([slow], abs=1e-6)
    values = dispersion(
        PictureSets.of(
            {"same": [[1, 0], [2, 0]], "opposed": [[1, 0], [-1, 0]], "one": [[1, 1]], "some": [[1, 0], [3, 4]]}
        )
    )
    np.testing.assert_allclose(values, [0, 2, np.nan, 0.4], atol=1e-6)
    np.testing.assert_allclose(dispersion_weights(values, np.array([0, 1, 2, 3, -1])), [0, 1, 0.4, 0.4, 1], atol=1e-6)


@pytest.mark.parametrize("alpha", [0.5, 0.7])
def test_early_fusion_is_the_cosine_of_the_concatenation(rng, alpha):
    x, z, a, b = units(rng, N, 8), units(rng, M, 8), units(rng, N, 5), units(rng, M, 5)
    joined = unit_rows(np.c_[alpha * x, (1 - alpha) * a]) @ unit_rows(np.c_[alpha * z, (1 - alpha) * b]).T
    np.testing.assert_allclose(
        early_fusion(Cosine(x, z), Cosine(a, b), alpha).block(SOURCES, TARGETS), joined, atol=1e-6
    )


@pytest.mark.kernels
@given(*[st.lists(st.text("abc ", max_size=size), max_size=12) for size in (32, 50)], st.sampled_from([0, 0.5]))
def test_near_spellings_against_rapidfuzz(sources, targets, least):
    sources, targets = sources * 30, [f"a{word}" for word in targets]  # more than are compared at once
    likeness = process.cdist(sources, targets, scorer=Levenshtein.normalized_similarity)
    expected = Neighbours.of_block(np.where(likeness >= least, likeness, np.float32("nan")), 3)
    found = find_near_spellings(sources, targets, 3, least)
    np.testing.assert_array_equal(found.targets, expected.targets)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-6)
