"""The words that the pipeline translates, and its recalibration by the seed."""

from functools import partial

import numpy as np
import pytest
from made_up import matching_pictures, parallel_text, rotated_spaces

import pictolex
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.stages import run_pipeline
from pictolex.ranker.matching import compute_matching_features
from pictolex.ranker.networks import CONFIDENCE, load_shipped_networks, select_network


def make_text(rng):
    *sides, pairs = parallel_text(rng)
    return {"parallel": sides}, pairs


def make_vectors(rng):
    *vectors, pairs = rotated_spaces(rng, 300)
    return {"vectors": vectors}, pairs


def make_images(rng):
    pairs = rotated_spaces(rng, 120)[2]
    return {"images": matching_pictures(rng, pairs)}, pairs


@pytest.mark.parametrize("make_evidence", [make_text, make_vectors, make_images])
def test_the_seed_answers_a_listed_word_that_has_no_evidence(make_evidence, rng):
    evidence, pairs = make_evidence(rng)
    seed, (unseeded, answer) = [*pairs[:100], ("arpa", "harp"), ("roca", "sea cliff")], pairs[100]
    lexicon = pictolex.induce(**evidence, seed=seed, words=[unseeded, "arpa", "Roca"])
    assert [lexicon[word][0].target for word in lexicon] == [answer, "harp", "sea cliff"]
    assert lexicon["arpa"][0].confidence == 1


@pytest.mark.parametrize("error", [-1.0, 2.5])
def test_the_held_out_seed_corrects_a_miscalibrated_network(error, rng):
    *vectors, pairs = rotated_spaces(rng, 2000, noise=2.3)
    # Random names, so that spelling says nothing.
    names = {
        word: "".join(rng.choice(list(letters), 9))
        for (words, _), letters in zip(vectors, ("αβγδεζικ", "абвгдези"), strict=True)
        for word in words
    }
    vectors = [([names[word] for word in words], rows) for words, rows in vectors]
    pairs = [(names[source], names[target]) for source, target in pairs]
    seed, gold = pairs[::2], dict(pairs[1:1400:2])
    networks = dict(load_shipped_networks())
    networks[CONFIDENCE] = networks[CONFIDENCE]._replace(offset=networks[CONFIDENCE].offset + error)
    inputs = load_inputs({"vectors": vectors, "seed": seed, "words": gold})
    lexicon, _, _, ranker = run_pipeline(inputs, DiskCache(), partial(select_network, networks=networks))
    accuracy = np.mean([lexicon[word][0].target == answer for word, answer in gold.items()])
    assert abs(ranker.validation.confidences.mean() - accuracy) > 0.15
    assert np.mean([lexicon[word][0].confidence for word in gold]) == pytest.approx(accuracy, abs=0.06)


def test_the_estimated_coverage_respects_its_bound():
    pairs = np.column_stack([np.arange(200), np.arange(200) % 40])
    arguments = pairs, np.full(200, 4, np.float32), 40, np.zeros(200, bool), np.zeros(200, bool), None
    (free, free_statistics), (bounded, statistics) = (
        compute_matching_features(*arguments, max_answer_count) for max_answer_count in (np.inf, 50)
    )
    assert free_statistics.coverage > 0.8 and statistics.coverage == pytest.approx(51 / 202)
    assert (bounded["balanced log odds"] < free["balanced log odds"]).all()
