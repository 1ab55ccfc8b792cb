from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import matching_pictures, parallel_text, write
from numba import njit
from scipy.special import expit
from stages import run_tokenize

import pictolex
from pictolex.alignment import cooccurrence as counting
from pictolex.alignment.word_alignment import PUBLISHED_ROUNDS, SMOOTHING, align_words
from pictolex.core.corpus import Lines
from pictolex.embeddings import training_kernel as kernel
from pictolex.embeddings.training import merge_lines
from pictolex.formats.vectors import read_vectors

pytestmark = pytest.mark.kernels
SMALL = {"dim": 24, "sample": 0, "epochs": 12, "negatives": 5}


def ints(*values):
    return np.array(values, np.int32)


update_window, cut_off = njit(kernel.update_window), njit(counting._cut_off)


@pytest.mark.parametrize(("count", "size", "centres"), [(1, 2, 1), (4, 16, 1), (7, 6, 2), (10, 13, 4)])
def test_a_window_step_is_the_gradient_of_the_loss(count, size, centres, rng):
    inputs, outputs = (rng.normal(0, 0.4, (12, 32)).astype(np.float32) for _ in range(2))
    contexts, predicted = rng.integers(0, 12, 14, np.int32), rng.integers(0, 12, size + 3, np.int32)
    expected_inputs, expected_outputs, rate = inputs.astype(float), outputs.astype(float), 0.002
    links = np.zeros((kernel.MOST_CENTRES + 1, 14), np.float32)
    links[:centres] = rng.random((centres, 14)) < 0.8
    links[-1] = links.sum(axis=0)
    for k, i in np.argwhere(links[:centres, :count]):
        for word, label in [
            (predicted[k], 1),
            *((word, 0) for word in predicted[centres:size] if word != predicted[k]),
        ]:
            error = rate * (label - expit(inputs[contexts[i]] @ outputs[word]))
            expected_inputs[contexts[i]] += error * outputs[word]
            expected_outputs[word] += error * inputs[contexts[i]]
    scratch = kernel.window_scratch(5, size - centres, 32)
    update_window(inputs, outputs, contexts, count, predicted, size, links, centres, rate, scratch)
    np.testing.assert_allclose(inputs, expected_inputs, atol=2e-5)
    np.testing.assert_allclose(outputs, expected_outputs, atol=2e-5)


def test_the_cross_lingual_step(rng):
    inputs = rng.normal(0, 0.4, (6, 16)).astype(np.float32)
    source, target, expected = ints(0, 1, 1, 6), ints(4, 5), inputs.copy()
    step = (0.15 * (inputs[[0, 1, 1]].mean(axis=0) - inputs[target].mean(axis=0))).clip(-0.1, 0.1)
    np.add.at(expected, [0, 1, 1], -step)
    expected[target] += step
    keep, state = np.array([1] * 6 + [0], np.float32), np.ones(1, np.uint64)
    kernel.pull_together(inputs, source, np.array([0, 4]), target, np.array([0, 2]), keep, 0.15, state)
    np.testing.assert_allclose(inputs, expected, atol=1e-6)


def test_documents_merge_by_length_ratio_or_at_random(rng):
    source, target = Lines(ints(1, 2, 3, 4, 5), np.array([0, 4, 4, 5])), Lines(ints(11, 12, 13), np.array([0, 2, 3, 3]))
    merged = merge_lines(source, target, None)
    assert (merged.tokens.tolist(), merged.offsets.tolist()) == ([1, 11, 2, 3, 12, 4, 13, 5], [0, 6, 7, 8])
    shuffled = merge_lines(source, target, rng).tokens.tolist()
    assert shuffled != merged.tokens.tolist() and (sorted(shuffled[:6]), shuffled[6:]) == (
        [1, 2, 3, 4, 11, 12],
        [13, 5],
    )


@pytest.mark.parametrize("batch", [1 << 20, 500])
def test_cooccurrence_is_the_cosine_of_root_counts(batch, rng, monkeypatch):
    monkeypatch.setattr(counting, "BATCH_TOKENS", batch)
    *sides, _ = parallel_text(rng, 200, 30)
    bitext = run_tokenize(documents=sides).aligned
    x, z = (
        np.sqrt([[line.split().count(w) for line in lines] for w in c.words])
        for c, lines in zip(bitext, sides, strict=True)
    )
    expected = x @ z.T / np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(z, axis=1))
    np.testing.assert_allclose(counting.cooccurrence(bitext).toarray(), expected, atol=1e-5)
    assert (counting.cooccurrence(bitext, 5).toarray().argmax(axis=1) == expected.argmax(axis=1)).all()


@given(st.lists(st.sampled_from([1e-9, 0.25, 0.2500001, 0.5, 0.7, 1]), max_size=40), st.integers(1, 9))
def test_the_cut_off_keeps_what_a_stable_sort_would(values, most):
    bits = np.float32(values).view(np.int32)
    least, ties = cut_off(bits, len(bits), most)
    kept = {*np.flatnonzero(bits > least), *np.flatnonzero(bits == least)[:ties]}
    assert kept == set(np.argsort(-bits, kind="stable")[:most])


def test_word_alignment_against_a_dense_version(rng):
    *sides, _ = parallel_text(rng, 30, 15)
    bitext = run_tokenize(parallel=sides).parallel
    table = counting.cooccurrence(bitext)
    counts = table.toarray() ** 2
    for model in PUBLISHED_ROUNDS:
        forward, backward = (counts / (counts.sum(axis=axis, keepdims=True) + SMOOTHING) for axis in (1, 0))
        counts = np.zeros_like(counts)
        for lines in zip(*sides, strict=True):
            rows = [corpus.words.rows(line.split()) for corpus, line in zip(bitext, lines, strict=True)]
            prior = np.exp(
                -model.tension * np.abs(np.subtract.outer(*((np.arange(len(r)) + 0.5) / len(r) for r in rows)))
            )
            a, b = prior * forward[np.ix_(*rows)], prior * backward[np.ix_(*rows)]
            a, b = a / (a.sum(axis=0) + model.null_weight), b / (b.sum(axis=1)[:, None] + model.null_weight)
            np.add.at(counts, np.ix_(*rows), a * b)
    np.testing.assert_allclose(align_words(bitext, table).counts.toarray(), counts, atol=0.06)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("parallel", {"method": "alignment"}),
        ("parallel", {"method": "co-occurrence", "retrieval": "csls"}),
        ("documents", {"method": "co-occurrence"}),
        ("documents", {"method": "bootstrap"}),
        ("parallel", {"method": "text", "training": SMALL | {"learning_rate": 0.05}}),
        ("documents", {"method": "text", "training": SMALL | {"window": 3}}),
        ("documents", {"method": "text", "training": SMALL | {"merge": "shuffle"}}),
        ("text", {"method": "text", "training": SMALL | {"window": 2}, "mapping": "procrustes"}),
        ("parallel", {}),
        ("documents", {}),
    ],
)
def test_planted_translations_are_found(kind, options, rng):
    *sides, pairs = parallel_text(rng, 3000)
    lexicon = pictolex.induce(**{kind: sides}, seed=pairs[:80] if kind == "text" else None, **options)
    assert pictolex.evaluate(lexicon, pairs[80:]).all["p@1"] > 0.85


def test_learned_vectors_fuse_with_pictures(rng):
    *sides, pairs = parallel_text(rng)
    lexicon = pictolex.induce(
        documents=sides, images=matching_pictures(rng, pairs[:50]), method="Avg-L-0.5", training=SMALL
    )
    assert lexicon[pairs[0][0]][0].evidence.keys() == {"text", "avgmax"}
    assert pictolex.evaluate(lexicon, pairs[:50]).all["p@1"] == 1


def test_the_same_spelling_in_two_languages_stays_two_words(rng):
    source, _, pairs = parallel_text(rng)
    words = [word for word, _ in pairs]
    cipher = dict(zip(words, words[1:] + words[:1], strict=True))
    target = [" ".join(cipher[word] for word in line.split()) for line in source]
    lexicon = pictolex.induce(documents=(source, target), method="text", training=SMALL | {"window": 3})
    assert pictolex.evaluate(lexicon, cipher).all["p@1"] > 0.9


@pytest.mark.parametrize(
    "model",
    ["skipgram a -o x", "bilbowa --parallel a b --text a b -o x y", "merged --documents a b --merge shuffle -o x y"],
)
def test_one_thread_and_one_seed_give_the_same_bytes(model, rng, cli):
    source, target, _ = parallel_text(rng, 300)
    write("a", "\n".join(source)), write("b", "\n".join(target))
    written = []
    for seed in (1, 1, 2):
        assert cli(f"train {model} --dim 10 --epochs 2 --sample 0.01 --threads 1 --random-seed {seed}")[0] == 0
        written.append(Path("x").read_bytes())
    assert written[0] == written[1] != written[2]
    assert read_vectors("x").matrix.shape == (120, 10)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train skipgram a -o x --min-count 999", "Lower --min-count"),
        ("train skipgram a -o x --dim 0", "--dim must be above 0"),
        ("train skipgram a -o a", "also an input"),
        ("train bilbowa --text a b -o x y", "needs sentence pairs"),
        ("induce --documents a b --method alignment -o x", "Add --parallel"),
        ("induce --documents a b --method text --gamma 2 -o x", "not a setting of v-emb"),
        ("induce --parallel a b --method alignment --dim 5 -o x", "only where vectors are learned"),
    ],
)
def test_bad_settings(line, message, cli):
    write("a", "one two three\n" * 9), write("b", "uno dos tres\n" * 9)
    code, _, error = cli(line)
    assert code == 2 and message in error


def test_examples_show_both_words(cli):
    write("a", "El perro ladra.\nUn perro, un gato.\nEl gato duerme.\n")
    write("b", "The dog barks.\nA dog, a cat.\nThe cat sleeps.\n")
    lexicon = pictolex.induce(parallel=("a", "b"), words=["Perro"], method="alignment", top=1, examples="e.tsv")
    assert lexicon.examples("Perro", "dog") == [
        ("El perro ladra.", "The dog barks."),
        ("Un perro, un gato.", "A dog, a cat."),
    ]
    assert Path("e.tsv").read_text().splitlines()[1] == "Perro\tdog\tEl perro ladra.\tThe dog barks."
