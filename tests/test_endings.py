import numpy as np

from pictolex.signals.learned_spelling import EndingPreferences

TARGETS = ["hart", "harte", "tief", "tiefe", "kalt", "kalte", "alt", "alte"]


def test_endings_of_the_seed_are_favoured_and_no_word_vouches_for_itself():
    """The seed has 2 of the 8 words. Both end in t, as 3 of the 8 do, and 4 of the 8 end in e."""
    features = EndingPreferences(TARGETS, np.array([0, 4, 4])).features(np.array([6, 7, 0, 6]))
    expected = [(2 + 2) / (3 / 4 + 2), (0 + 2) / (4 / 4 + 2), (1 + 2) / (3 / 4 + 2), (2 + 2) / (3 / 4 + 2)]
    np.testing.assert_allclose(features["seed's liking for ending 1"], np.log(expected), rtol=1e-6)


def test_with_no_seed_they_say_nothing():
    assert not np.any(list(EndingPreferences(TARGETS, np.empty(0, np.int64)).features(np.arange(8)).values()))
