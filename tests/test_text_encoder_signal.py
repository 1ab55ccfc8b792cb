"""A text encoder in `auto`, with made-up features in place of a model's."""

import numpy as np
import pytest
from made_up import rotated_spaces

import pictolex
from pictolex.core.arrays import unit_rows
from pictolex.pipeline import text_encoder


@pytest.fixture
def induce(rng, monkeypatch):
    """Gives P@1 and the words that were encoded, from poor vectors and an encoder that `knows` the languages or not."""
    source, target, pairs = rotated_spaces(rng, 800, noise=2.5)
    meanings = rng.normal(size=(len(pairs), 48))

    def run(knows=None, **options):
        seen, rows = set(), {}
        for pair, meaning in zip(pairs, meanings, strict=True):
            rows |= {word: bool(knows) * meaning + 0.4 * rng.normal(size=48) for word in pair}

        def encode(words):
            seen.update(words)
            return unit_rows(np.array([rows[word] for word in words], np.float32))

        monkeypatch.setattr(text_encoder, "TextEncoder", lambda name: encode)
        given = {"vectors": (source, target), "seed": pairs[:300], "words": [word for word, _ in pairs[300:]]}
        lexicon = pictolex.induce(**given | options, text_encoder=None if knows is None else "made up")
        return pictolex.evaluate(lexicon, pairs[300:]).all["p@1"], seen

    return run


def test_it_helps_where_it_knows_the_languages_and_is_left_out_where_it_does_not(induce, caplog):
    alone, _ = induce()
    assert alone < 0.9 and induce(knows=True)[0] > 0.97 and "left out" not in caplog.text
    assert induce(knows=False)[0] >= alone - 0.005 and "left out" in caplog.text


def test_it_sees_only_common_words_and_the_best_candidates(induce, monkeypatch):
    monkeypatch.setattr(text_encoder, "COMMON_WORD_COUNT", 20)
    monkeypatch.setattr(text_encoder, "TEST_WORD_COUNT", 20)
    monkeypatch.setattr(text_encoder, "CANDIDATE_COUNT", 1)
    assert len(induce(knows=True)[1]) <= 2 * 500 + 20
