"""Fitting the networks: its gradients against numerical ones, and the whole procedure on made-up task folders."""

import json
from dataclasses import replace

import numpy as np
import pytest
from made_up import parallel_text, write
from scipy.special import logsumexp

from pictolex.ranker.networks import load_shipped_networks, read_networks, select_network
from scripts.fitting.__main__ import SHIPPED, main
from scripts.fitting.figures import calibration_error, first_answers
from scripts.fitting.learning import Learner
from scripts.fitting.lists import read_lists
from scripts.fitting.relisting import closed_lists
from scripts.fitting.signal_fit import Words, ranking_gradient
from scripts.fitting.weights import fit

ORIGINS = """
[tasks]
one = { family = "first", sources = ["made up"] }
two = { family = "second", sources = ["also made up"] }
[sources]
"made up" = { credit = "nobody", licence = "CC0" }
"also made up" = { credit = "nobody", licence = "MIT" }
"""


def slopes(function, values):
    """Central differences in each of `values`, which `function` reads."""
    found = np.zeros(values.shape)
    for place in np.ndindex(values.shape):
        for step in (1e-6, -1e-6):
            values[place] += step
            found[place] += function() / step / 2
            values[place] -= step
    return found


def test_a_learner_has_the_right_gradients_and_becomes_the_same_network(rng):
    rows, pulls = rng.normal(2, 3, (20, 3)), rng.standard_normal(20)
    learner = Learner("any", ["a", "b", "c"], rows, 0.3)
    log_odds, backward = learner.forward(rows)
    for name, gradient in backward(pulls).items():
        expected = slopes(lambda: learner.forward(rows)[0] @ pulls, learner.parameters[name])
        np.testing.assert_allclose(gradient, expected, atol=1e-5)
    np.testing.assert_allclose(learner.network()(dict(zip("abc", rows.T, strict=True))), log_odds, atol=1e-3)


def test_the_ranking_gradient(rng):
    log_odds, filled = rng.standard_normal((3, 3)), np.array([[1, 1, 0], [1, 1, 1], [1, 1, 1]], bool)
    right = np.array([[1, 0, 0], [0, 0, 0], [0, 1, 1]], bool)

    def loss():
        total = sum(logsumexp([0, *row[kept]]) for row, kept in zip(log_odds, filled, strict=True))
        return (total - log_odds[0, 0] - logsumexp(log_odds[2, 1:])) / 3

    np.testing.assert_allclose(ranking_gradient(log_odds, filled, right), slopes(loss, log_odds), atol=1e-5)


def test_calibration_error_by_hand():
    assert calibration_error(np.array([0.95, 1, 0.2, 0.25]), np.array([1, 0, 1, 0])) == pytest.approx((0.95 + 0.55) / 4)


@pytest.mark.parametrize("answered", [0, 0.2, 1])
def test_drawn_lists_have_the_asked_share_of_answers(answered, rng):
    answers = {word: [f"{word} a", f"{word} b"] for word in range(100)}
    words, targets = closed_lists(answers, 20, answered, 30, rng)
    assert len(targets) == 30 and np.mean([bool({*answers[word]} & {*targets}) for word in words]) == answered


@pytest.fixture(scope="module")
def gathered(tmp_path_factory):
    """Two tasks' features, from no weights at all. The first has two signals of each of two kinds, in small batches."""
    folder, rng = tmp_path_factory.mktemp("fitting"), np.random.default_rng(0)
    for name, evidence in (("one", "--parallel a b --documents a b"), ("two", "--parallel a b")):
        source, target, pairs = parallel_text(rng, 400, 120)
        files = {"a": source, "b": target, "gold.tsv": map("\t".join, pairs), "words": dict(pairs)}
        for file, lines in (files | {"args": [evidence, "--words words"]}).items():
            write(folder / name / file, "\n".join(lines))
    write(folder / "origins.toml", ORIGINS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pictolex.ranker.ranker.BATCH_PAIR_COUNT", 700)
        main(["gather", *(str(folder / name) for name in ("cache", "one", "two")), "--no-weights", "--parts", "lists"])
    return folder


def fitted(gathered, output, *more):
    main(
        ["fit", f"{gathered}/cache", "--origins", f"{gathered}/origins.toml", "--steps", "30", "-o", str(output), *more]
    )
    return {file.stem: file.read_text(encoding="utf-8") for file in output.iterdir()}


def test_every_batch_and_every_signal_of_a_kind_is_kept(gathered):
    own = read_lists([gathered / "cache"])[0]
    alignments = [features for signal, features in own.by_signal() if signal["kind"] == "alignment"]
    assert len(alignments) == 2 and (own.targets >= 0).sum() > 700
    assert not any(np.isnan(features[own.right]).any() for features in alignments)
    assert Words([own]).tables["alignment"].counts.max() == 2


def test_a_fit_is_repeatable_and_names_what_it_saw(gathered, tmp_path):
    files = fitted(gathered, tmp_path / "a")
    assert files == fitted(gathered, tmp_path / "b", "--no-weights") and {"other", "confidence"} < files.keys()
    assert json.loads(files["alignment"])["tasks"] == ["one", "two"]
    (only,) = fitted(gathered, tmp_path / "c", "--leave-out", "first", "--kinds", "alignment").values()
    assert json.loads(only)["tasks"] == ["two"] and list(json.loads(only)["sources"]) == ["also made up"]
    unseen = next(each for each in read_lists([gathered / "cache"]) if each.task == "one")
    confidences, right = first_answers(unseen, read_networks(tmp_path / "a"))
    assert right.mean() > 0.9 and calibration_error(confidences, right) < 0.1


def test_a_new_kind_can_be_fitted(gathered):
    lists = [
        replace(each, signals=[signal | {"kind": f"{signal['kind']} by chance"} for signal in each.signals])
        for each in read_lists([gathered / "cache"])
    ]
    assert list(fit(lists, load_shipped_networks(), ["alignment by chance"], steps=5)) == ["alignment by chance"]


def test_the_shipped_weights_fit_the_signals_and_say_where_they_came_from(gathered):
    for signal in read_lists([gathered / "cache"])[0].signals:
        network = load_shipped_networks()[signal["kind"]]
        assert select_network(signal["kind"], signal["features"], load_shipped_networks()) is network
    for file in SHIPPED.iterdir():
        facts = json.loads(file.read_bytes())
        assert facts["tasks"] and all(source["credit"] and source["licence"] for source in facts["sources"].values())
