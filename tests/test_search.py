import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import units

from pictolex.compute.threads import use_threads
from pictolex.core.arrays import unit_rows
from pictolex.search.csls import CslsSearch
from pictolex.search.groups import Groups
from pictolex.search.index import Index, Neighbours, dots
from pictolex.search.nearest import likely_nearest, likely_nearest_both_ways
from pictolex.search.products import FloatProduct, OnnxProduct, fastest_product

pytestmark = pytest.mark.kernels
PRODUCTS = [FloatProduct(), OnnxProduct(), fastest_product(10**6, 300)]
each_product = pytest.mark.parametrize("product", PRODUCTS, ids=["float", "onnx", "fastest"])


def all_dots(queries, targets):
    rows, columns = np.divmod(np.arange(len(queries) * len(targets)), len(targets))
    scores = dots(queries, rows, targets, columns).reshape(len(queries), -1)
    exact = queries.astype(float) @ targets.T.astype(float)
    np.testing.assert_allclose(scores, exact, atol=1e-5 * max(1e-30, np.abs(exact).max()) + 1e-6)
    return scores


def assert_exact(product, queries, targets, k, penalties=None):
    index, scores = Index(targets, product), all_dots(queries, targets)
    assert (index.ceilings(queries) >= scores).all()
    scores = scores if penalties is None else scores - penalties
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    found = index.top(queries, k, penalties)
    np.testing.assert_array_equal(found.targets[:, : len(targets)], expected)
    np.testing.assert_array_equal(found.scores[:, : len(targets)], np.take_along_axis(scores, expected, axis=1))
    assert (found.targets[:, len(targets) :] == -1).all()
    for together, alone in zip(
        index.tops(queries, (k, penalties), (2, None)), (found, index.top(queries, 2)), strict=True
    ):
        np.testing.assert_array_equal(together, alone)


@each_product
@given(st.integers(1, 40), st.integers(1, 1200), st.integers(1, 70), st.integers(1, 12), st.booleans())
def test_any_shape_gives_the_float_result(product, queries, targets, dimensions, k, penalised):
    rng = np.random.default_rng(queries)
    penalties = rng.random(targets, np.float32) if penalised else None
    assert_exact(product, units(rng, queries, dimensions), units(rng, targets, dimensions), k, penalties)


AWKWARD = {
    "outlying dimensions": lambda rows: unit_rows(rows * np.where(np.arange(300) < 2, 300, 1).astype(np.float32)),
    "near duplicates": lambda rows: unit_rows(1 + rows * np.float32(1e-3)),
    "exact duplicates": lambda rows: rows[np.arange(len(rows)) % 7],
    "saturating": lambda rows: np.sign(rows + np.float32(0.1)),
    "very unequal lengths": lambda rows: rows * np.logspace(-6, 3, len(rows), dtype=np.float32)[:, None],
    "zero rows": lambda rows: rows * (np.arange(len(rows)) % 3 > 0)[:, None],
}


@each_product
@pytest.mark.parametrize("kind", AWKWARD)
def test_data_that_defeats_rounding(product, kind, rng):
    rows = AWKWARD[kind](units(rng, 1500, 300))
    assert_exact(product, np.r_[rows[::50], -rows[:3]], rows, 10)


@each_product
def test_threads_and_tiles_change_nothing(product, rng):
    queries, index = units(rng, 1300, 20), Index(units(rng, 1100, 20), product)
    with use_threads(1):
        alone = index.top(queries, 3)
    with use_threads(3):
        np.testing.assert_array_equal(index.top(queries, 3), alone)
        np.testing.assert_array_equal(index.top(queries[700:701], 3).scores, alone.scores[700:701])


@each_product
@pytest.mark.parametrize("kind", AWKWARD)
def test_groups_bound_their_best_member(product, kind, rng):
    rows = AWKWARD[kind](units(rng, 700, 300))
    queries, offsets = rows[::20], np.r_[0, np.cumsum(rng.integers(1, 9, 200))]
    members = rng.integers(0, 700, offsets[-1])
    best = np.maximum.reduceat(all_dots(queries, rows)[:, members], offsets[:-1], axis=1).T
    gaps = Groups(rows, offsets, members, product).ceilings(queries) - best
    assert gaps.min() >= 0 and gaps.max() <= 0.3 * (rows**2).sum(axis=1).max()


def test_a_block_keeps_the_earlier_of_equals_and_never_nan():
    found = Neighbours.of_block(np.array([[1, np.nan, 2, 1], [np.nan] * 4], np.float32), 3)
    assert found.targets.tolist() == [[2, 0, 3], [-1, -1, -1]]


def test_queries_of_another_width_are_refused(rng):
    with pytest.raises(ValueError, match="do not fit"):
        Index(units(rng, 5, 4)).top(units(rng, 1, 5), 1)


@pytest.mark.parametrize("hubs", [0, 3])
def test_lazy_csls_equals_the_full_pass(rng, hubs):
    sources, targets = (unit_rows(units(rng, n, 12) + np.float32(hubs / 12)) for n in (17_000, 2500))
    cosines = sources @ targets.T
    hubness = np.partition(cosines, -10, axis=0)[-10:].mean(axis=0)
    scores = 2 * cosines[:40] - hubness - np.sort(cosines[:40])[:, -10:].mean(axis=1, keepdims=True)
    search = CslsSearch(sources[:40], targets, sources)
    found = search.propose(np.arange(40), 5)
    np.testing.assert_allclose(found.scores, -np.sort(-scores)[:, :5], atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(scores, found.targets, axis=1), found.scores, atol=1e-5)
    assert search._target_hubness.is_exact(np.arange(2500)).mean() < 0.5


def assert_nearly_exact(found, words, others, k):
    expected = Index(others).top(words, k)
    filled = expected.targets >= 0
    assert ((found.targets >= 0) == filled).all() and (found.targets != expected.targets).mean() <= 0.002
    np.testing.assert_array_equal(
        found.scores[filled], dots(words, np.nonzero(filled)[0], others, found.targets[filled])
    )


@each_product
@given(st.integers(1, 700), st.integers(1, 1200), st.integers(2, 70), st.integers(1, 12), st.integers(1, 3))
def test_likely_neighbours_of_any_shape_in_both_directions(product, sources, targets, dimensions, k, threads):
    rng = np.random.default_rng(sources)
    x, z = units(rng, sources, dimensions), units(rng, targets, dimensions)
    with use_threads(threads):
        forward, backward = likely_nearest_both_ways(x, z, k, product)
    assert_nearly_exact(forward, x, z, k), assert_nearly_exact(backward, z, x, k)
    with use_threads(1):
        np.testing.assert_array_equal(likely_nearest(x, z, k, product), forward)


@each_product
@pytest.mark.parametrize("kind", [*AWKWARD, "a large shared part"])
def test_likely_neighbours_of_awkward_data(product, kind, rng):
    rows = AWKWARD.get(kind, lambda rows: unit_rows(rows + np.float32(0.1)))(units(rng, 1500, 300))
    x, z = rows[:400], rows[400:]
    for found, sides in zip(likely_nearest_both_ways(x, z, 10, product), [(x, z), (z, x)], strict=True):
        expected = Index(sides[1]).top(sides[0], 10).scores
        assert np.isclose(found.scores, expected, rtol=1e-5, atol=0).mean() >= 0.998


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", ["plain", "hubs", "exact duplicates", "outlying dimensions"])
def test_csls_of_every_word_in_one_pass_equals_the_full_table(kind, threads, rng, monkeypatch):
    change = (AWKWARD | {"hubs": lambda rows: unit_rows(rows + rng.random((len(rows), 1), np.float32) / 20)}).get(kind)
    sources, targets = ((change or np.copy)(units(rng, n, 300)) for n in (1300, 1100))
    cosines = all_dots(sources, targets)
    source_means, target_means = (-np.sort(-side)[:, :10].mean(axis=1) for side in (cosines, cosines.T))
    scores, searched = 2 * cosines - target_means - source_means[:, None], []
    monkeypatch.setattr(
        Index, "_search", lambda *given, search=Index._search: searched.append(len(given[1])) or search(*given)
    )
    with use_threads(threads):
        found = CslsSearch(sources, targets).propose(np.arange(1300), 5)
    np.testing.assert_allclose(found.scores, -np.sort(-scores)[:, :5], atol=1e-6)
    np.testing.assert_allclose(np.take_along_axis(scores, found.targets, axis=1), found.scores, atol=1e-6)
    assert sum(searched) <= (600 if kind == "plain" else 1300)
