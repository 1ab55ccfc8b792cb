import numpy as np
import pytest
from made_up import matching_pictures, rotated_spaces, source_names, target_names, units, write_pairs, write_space
from scipy.linalg import fractional_matrix_power, orthogonal_procrustes

import pictolex
from pictolex.core.options import MAPPINGS
from pictolex.embeddings import contrastive, rcsls, self_learning
from pictolex.embeddings.linear import procrustes, ridge, whitened
from pictolex.embeddings.quality import Agreement, Report
from pictolex.formats.vectors import read_vectors
from pictolex.search.index import Index

FITTED = [name for name in MAPPINGS if name != "none"]


def accuracy(aligned, pairs):
    best = (aligned.source.matrix @ aligned.target.matrix.T).argmax(axis=1)
    return np.mean([aligned.target.words[best[aligned.source.words.row(s)]] == t for s, t in pairs])


@pytest.mark.parametrize("mapping", FITTED)
@pytest.mark.parametrize("target_dimensions", [30, 40])
def test_a_planted_rotation_is_recovered(mapping, target_dimensions, rng):
    source, target, pairs = rotated_spaces(rng, target_dimensions=target_dimensions)
    aligned = pictolex.align(source, target, seed=pairs[:200], mapping=mapping)
    assert accuracy(aligned, pairs[200:]) > 0.98
    assert aligned.report.aligned and aligned.report.held_out > 0.9


@pytest.mark.parametrize("mapping", FITTED)
def test_fewer_pairs_than_dimensions(mapping, rng):
    source, target, pairs = rotated_spaces(rng, dimensions=50)
    assert accuracy(pictolex.align(source, target, seed=pairs[:40], mapping=mapping), pairs[40:]) > (
        0.6 if mapping == "ridge" else 0.9
    )


@pytest.mark.parametrize("mapping", [*MAPPINGS, "no seed"])
@pytest.mark.parametrize("dimensions", [20, 120])
def test_unrelated_spaces_are_reported(mapping, dimensions, rng, cli):
    write_space("a", (source_names(500), units(rng, 500, dimensions)))
    write_space("b", (target_names(500), units(rng, 500, dimensions)))
    write_pairs("seed", zip(source_names(200), target_names(200), strict=True))
    code, output, _ = cli("align a b c d" + ("" if mapping == "no seed" else f" --seed seed --mapping {mapping}"))
    assert code == 1 and "did NOT align" in output


@pytest.mark.parametrize("start", ["seed", "spelling", "pictures", "structure"])
def test_each_start_of_self_learning(start, rng):
    source, target, pairs = rotated_spaces(rng)
    options = {"seed": {"seed": pairs[:4]}, "pictures": {"images": matching_pictures(rng, pairs[100:130])}}
    if start == "spelling":
        source[0][:20] = [t for _, t in pairs[:20]]
    aligned = pictolex.align(source, target, mapping="self-learning", **options.get(start, {}))
    assert accuracy(aligned, pairs[20:]) > 0.98
    assert aligned.report.aligned and aligned.report.start == start


def test_a_failed_start_is_followed_by_another(rng):
    source, target, pairs = rotated_spaces(rng)
    wrong = [(s, pairs[i][1]) for (s, _), i in zip(pairs[:100], rng.permutation(500), strict=False)]
    aligned = pictolex.align(source, target, seed=wrong, images=matching_pictures(rng, pairs[100:140]))
    assert aligned.report.start == "pictures" and accuracy(aligned, pairs) > 0.98


def test_closed_forms_against_the_textbook(rng):
    x, z, pairs = units(rng, 90, 6), units(rng, 90, 6), np.c_[np.arange(90), np.arange(90)]
    np.testing.assert_allclose(procrustes(x, z, pairs).source, orthogonal_procrustes(x, z)[0], atol=1e-5)
    stacked = np.linalg.lstsq(np.r_[x, np.eye(6)], np.r_[z, np.zeros((6, 6))])[0]
    np.testing.assert_allclose(ridge(x, z, pairs).source, stacked, atol=1e-5)
    a, b = (fractional_matrix_power(side.T @ side, -0.5).real for side in (x, z))
    u, s, vt = np.linalg.svd((x @ a).T @ (z @ b))
    left, right = (w @ t @ np.diag(s**0.5) @ t.T @ np.linalg.inv(w) @ t for w, t in ((a, u), (b, vt.T)))
    ours = whitened(x, z, pairs)
    np.testing.assert_allclose(ours.source @ ours.target.T, left @ right.T, atol=1e-4)


def slow_rcsls(w, x, z, n):
    scores = x @ w @ z.T
    return np.mean(
        [-2 * scores[i, i] + np.sort(scores[i])[-10:].mean() + np.sort(scores[:, i])[-10:].mean() for i in range(n)]
    )


def slow_contrastive(w, x, z, n):
    scores = np.exp(x @ w @ z.T)
    rivals = [
        np.sort(np.delete(scores[i], i))[-4:].sum() + np.sort(np.delete(scores[:, i], i))[-4:].sum() for i in range(n)
    ]
    return -np.mean(np.log(scores.diagonal()[:n] / (scores.diagonal()[:n] + rivals)))


@pytest.mark.parametrize("slow", [slow_rcsls, slow_contrastive])
def test_losses_and_gradients(slow, rng):
    x, z, w, n = units(rng, 40, 5), units(rng, 40, 5), units(rng, 5, 5), 12
    if slow is slow_rcsls:
        loss, gradient = rcsls.loss_and_gradient(w, x[:n], z[:n], Index(x), Index(z))
    else:
        loss, gradient = contrastive.loss_and_gradient(w, x[:n], z[:n], np.c_[:n, :n], Index(x), Index(z), 4)
    assert loss == pytest.approx(slow(w, x, z, n), abs=1e-5)
    steps = 1e-6 * np.eye(25).reshape(25, 5, 5)
    slopes = [(slow(w + step, x, z, n) - slow(w - step, x, z, n)) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-4)


@pytest.mark.parametrize("mapping", ["ridge", "vecmap"])
def test_a_kept_map_puts_later_vectors_in_the_same_place(mapping, rng, cli):
    source, target, pairs = rotated_spaces(rng)
    write_space("a", source), write_space("b", target), write_pairs("seed", pairs[:200])
    assert cli(f"align a b a.vec b.bin --seed seed --mapping {mapping} --save-map map")[0] == 0
    write_space("later", (source[0][-3:], source[1][-3:]))
    assert cli("align later b later.vec again.bin --map map")[0] == 0
    np.testing.assert_allclose(read_vectors("later.vec").matrix, read_vectors("a.vec").matrix[-3:], atol=1e-5)
    np.testing.assert_allclose(read_vectors("again.bin").matrix, read_vectors("b.bin").matrix, atol=1e-5)
    assert "also an input" in cli("align a b a c --seed seed")[2]
    assert "same name" in cli("align a b c c --seed seed")[2]


def test_pictures_align_vectors_whose_commonest_words_have_no_counterpart(rng, monkeypatch):
    for name, size in {"SEARCH_WORDS": 200, "SETTLING_WORDS": (200,) * 4}.items():
        monkeypatch.setattr(self_learning, name, size)
    (sources, x), (targets, z), pairs = rotated_spaces(rng, count=800, noise=0.3)
    source = [f"спам{at}" for at in range(200)] + sources, np.r_[3 * units(rng, 200, 30), x]
    aligned = pictolex.align(source, (targets, z), images=matching_pictures(rng, pairs[400:425]))
    assert aligned.report.start == "pictures" and accuracy(aligned, pairs) > 0.95


@pytest.mark.parametrize(("word_count", "is_aligned"), [(100, False), (650, False), (200_000, True)])
def test_a_small_vocabulary_needs_stronger_agreement(word_count, is_aligned):
    """Unrelated texts with 650 words reach a strength of about 0.1 by chance."""
    assert Report("self-learning", "structure", None, Agreement(0.75, 0.16), word_count).aligned == is_aligned
