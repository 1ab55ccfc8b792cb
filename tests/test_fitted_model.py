"""What is computed once and kept: a run's fitted model."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import parallel_text, rotated_spaces, source_names, target_names, units, write_space

import pictolex
from pictolex.corpus.tokenizer import Tokenizer
from pictolex.formats import vectors as vector_files
from pictolex.pipeline import signals
from pictolex.pipeline import vectors as vector_stage
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.stages import run_method
from pictolex.ranker.ranker import Ranker
from pictolex.runs.evidence import open_model
from pictolex.signals.base import Signal


def must_not_run(*_):
    raise AssertionError("This was computed before.")


@pytest.fixture
def saved(rng):
    *vectors, pairs = rotated_spaces(rng, 700, noise=0.9)
    options = {"vectors": vectors, "seed": pairs[:300], "words": dict(pairs[300:500])}
    return pairs, options, pictolex.induce(**options, save="run")


def test_a_second_induction_starts_from_the_model_and_agrees_with_the_first(saved, monkeypatch):
    _, _, first = saved
    monkeypatch.setattr(Ranker, "fit", must_not_run), monkeypatch.setattr(vector_stage, "fit_mapping", must_not_run)
    second = pictolex.reinduce("run")
    assert [second[word][0].target for word in first] == [first[word][0].target for word in first]
    np.testing.assert_allclose(*([each[word][0].confidence for word in first] for each in (first, second)), atol=0.02)


def test_an_unlisted_word_is_scored_as_if_it_had_been_listed(saved, monkeypatch):
    pairs, options, _ = saved
    listed = pictolex.induce(**options | {"words": dict(pairs[300:520])})
    monkeypatch.setattr(Ranker, "fit", must_not_run)
    found = {word: pictolex.translate("run", word)[word].translations[0] for word, _ in pairs[500:520]}
    assert sum(best.target == listed[word][0].target for word, best in found.items()) >= 18
    assert np.mean([abs(best.confidence - listed[word][0].confidence) for word, best in found.items()]) < 0.08


def read_model_files(run):
    return {path: path.read_bytes() for path in Path(run).glob("*/model/**/*") if path.is_file()}


def zero_arrays(path, _):
    if path.suffix == ".npy":
        np.save(path, np.zeros_like(np.load(path)))


def truncate_file(path, _):
    path.write_bytes(path.read_bytes()[:20])


def copy_foreign_file(path, foreign_model):
    path.write_bytes((foreign_model / path.parent.name / path.name).read_bytes())


@pytest.mark.parametrize("damage", [zero_arrays, truncate_file, copy_foreign_file])
def test_a_damaged_or_foreign_model_costs_only_time(damage, rng):
    expected = pictolex.induce(parallel=parallel_text(rng)[:2], save="run")
    pictolex.induce(parallel=[lines[::-1][:-40] for lines in parallel_text(rng)[:2]], save="other")
    paths = list(read_model_files("run"))
    assert len(paths) > 10
    for path in paths:
        damage(path, next(Path("other").glob("*/model")))
    actual = pictolex.reinduce("run")
    assert list(actual.example_rows()) == list(expected.example_rows())
    np.testing.assert_allclose(actual.confidences, expected.confidences, atol=1e-4)


@pytest.mark.parametrize("has_model", [True, False])
def test_a_look_up_never_changes_the_model(has_model, rng):
    *sides, pairs = parallel_text(rng)
    words, (unlisted, answer) = [word for word, _ in pairs[:50]], pairs[60]
    pictolex.induce(parallel=sides, words=words, save="run")
    pictolex.decide("run", accepted=[pairs[0]], rejected=[(pairs[1][0], pairs[2][1])])
    if not has_model:
        shutil.rmtree(next(Path("run").glob("*/model")))
    before = read_model_files("run")
    entries = pictolex.translate("run", [unlisted, " ".join(words[:2])])
    assert entries[unlisted].translations[0].target == answer and read_model_files("run") == before


@pytest.mark.parametrize("kind", ["parallel", "documents"])
def test_a_run_from_text_is_neither_cut_nor_counted_again(kind, rng, monkeypatch):
    *sides, pairs = parallel_text(rng)
    words, (unlisted, answer) = [word for word, _ in pairs[:50]], pairs[60]
    first = pictolex.induce(**{kind: sides}, words=words, save="run")
    (
        monkeypatch.setattr(Tokenizer, "encode_batch", must_not_run),
        monkeypatch.setattr(signals, "context_weights", must_not_run),
    )
    with monkeypatch.context() as patch:
        patch.setattr(signals, "build_shared_space", must_not_run)
        second = pictolex.reinduce("run")
        assert pictolex.translate("run", unlisted)[unlisted].translations[0].target == answer
    assert list(second.example_rows()) == list(first.example_rows())
    np.testing.assert_allclose(second.confidences, first.confidences, atol=1e-4)


def test_a_look_up_cuts_the_text_again_for_a_word_with_symbols(rng):
    source, target, pairs = parallel_text(rng)
    word, answer = pairs[5]
    source = [" ".join("c++" if token == word else token for token in line.split()) for line in source]
    pictolex.induce(parallel=(source, target), words=[pairs[0][0]], save="run")
    inputs = load_inputs({"parallel": (source, target), "words": [pairs[0][0]]}, queries=["c++"])
    lexicon, _ = run_method(inputs, open_model(next(Path().glob("run/evidence-*")), is_read_only=True))
    assert lexicon["c++"][0].target == answer


def test_alphabetical_vectors_are_not_cut_unseen(rng, monkeypatch, caplog):
    path = write_space("a.vec", (target_names(1500), units(rng, 1500, 4)))
    assert len(vector_files.read_vectors(path, 1200)) == 1200 and "alphabetical order" in caplog.text
    monkeypatch.setattr(vector_files.Reading, "max_words", 1200)
    with pytest.raises(pictolex.InputError, match="alphabetical order"):
        vector_files.read_vectors(path, 1200)


def test_a_users_signal_joins_auto(rng):
    sources, targets = source_names(200), rng.permutation(target_names(200)).tolist()
    answers = dict(zip(sources, targets, strict=True))

    class Oracle(Signal):
        def __init__(self, sources, targets):
            self.shape = len(sources), len(targets)
            right = np.array([[answers[source] == target for target in targets] for source in sources])
            self.table = (0.7 * right + 0.2 * rng.random(self.shape)).astype(np.float32)

        def pairs(self, sources, targets):
            return self.table[sources, targets]

    lexicon = pictolex.induce(words=sources, candidates=sorted(targets), signals={"oracle": Oracle})
    assert pictolex.evaluate(lexicon, answers).all["p@1"] > 0.97 and lexicon[sources[0]][0].evidence["oracle"] >= 0.7
    with pytest.raises(pictolex.InputError, match="Rename"):
        pictolex.induce(words=sources, candidates=targets, signals={"spelling": Oracle})


def test_an_option_that_the_evidence_cannot_use_draws_a_warning(cli):
    Path("a").write_text("noche\n"), Path("b").write_text("night\n")
    code, _, said = cli("induce --words a --candidates b --method spelling --mapping vecmap -o out.tsv")
    assert code == 0 and "--mapping has no effect" in said
