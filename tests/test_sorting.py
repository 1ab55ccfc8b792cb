"""The sorting functions against NumPy's slower ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pictolex.core.sorting import argsort_keys, argsort_within_groups, find_distinct, renumber, sort_unique


@st.composite
def draw_keys(draw):
    """Return keys that repeat, from any part of their type's range."""
    dtype = draw(st.sampled_from([np.int32, np.uint32, np.int64, np.uint64]))
    values = draw(arrays(dtype, st.integers(1, 20), elements=draw(st.sampled_from([None, st.integers(0, 9)]))))
    return values[draw(arrays(np.int64, st.integers(0, 70), elements=st.integers(0, len(values) - 1)))]


@given(draw_keys())
def test_keys_are_sorted_and_numbered_as_numpy_does(keys):
    values, *expected = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    np.testing.assert_array_equal(argsort_keys(keys), np.argsort(keys, kind="stable"))
    np.testing.assert_array_equal(sort_unique(keys), values, strict=True)
    np.testing.assert_array_equal(renumber(np.array([keys, keys])), [expected[1], expected[1]])
    for column, expected_column in zip(find_distinct(keys), expected, strict=True):
        np.testing.assert_array_equal(column, expected_column)


def test_keys_that_span_their_whole_type():
    keys = np.array([2**63 - 1, 0, -(2**63), -1, 2**63 - 2, 0])
    assert argsort_keys(keys).tolist() == [2, 3, 1, 5, 4, 0]


def test_scores_descend_within_each_group(rng):
    scores = rng.choice(np.r_[rng.normal(size=20), 0.0, -0.0, np.inf, -1e38, np.nan].astype(np.float32), 500)
    group_ids = rng.integers(0, 7, 500)
    np.testing.assert_array_equal(argsort_within_groups(group_ids, scores), np.lexsort((-scores, group_ids)))
