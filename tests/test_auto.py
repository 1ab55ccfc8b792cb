"""`auto`: its parts against slow versions, and its promises on made-up evidence."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from made_up import matching_pictures, parallel_text, rotated_spaces, write
from scipy.special import expit
from stages import run_tokenize

import pictolex
from pictolex.core.arrays import is_pair_in
from pictolex.core.corpus import split_long_lines
from pictolex.core.dictionary import Dictionary
from pictolex.core.feedback import Feedback
from pictolex.core.vectors import Vectors
from pictolex.embeddings.signal import impute_vectors
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.stages import run_pipeline
from pictolex.ranker.calibration import (
    CandidateTable,
    SignalWeights,
    compute_confidence_features,
    sum_log_odds,
    temper_log_odds,
)
from pictolex.ranker.matching import compute_matching_features, compute_softmax, estimate_sharing_rate
from pictolex.ranker.networks import load_shipped_networks, select_network
from pictolex.ranker.reliability import estimate_reliability, fit_ranking_weights
from pictolex.signals.learned_spelling import (
    AFFIX_LENGTHS,
    AFFIX_SMOOTHING,
    AffixAssociations,
    StochasticEditDistance,
    romanize,
)

GREEK, CYRILLIC = "αβγδεζικλμνοπρστ", "абвгдезиклмнопрст"


def coined(rng, letters, count):
    return list(dict.fromkeys("".join(rng.choice(list(letters), 7)) for _ in range(count + 20)))[:count]


def unrelated_pairs(rng, count):
    return list(zip(coined(rng, GREEK, count), coined(rng, CYRILLIC, count), strict=True))


def accuracy(lexicon, gold):
    return pictolex.evaluate(lexicon, gold).all["p@1"]


def firsts(lexicon, words):
    return np.array([lexicon[word][0].confidence for word in words])


@pytest.mark.kernels
def test_edit_odds_are_the_sum_over_every_way_to_edit():
    edits = StochasticEditDistance(["kat", ""], ["cats", "a"])
    edits.learn(np.array([[0, 0], [1, 1]]))
    odds = edits._odds

    def slowly(a, b):
        deleted = odds[ord(a[0]), 0] * slowly(a[1:], b) if a else 0
        inserted = odds[0, ord(b[0])] * slowly(a, b[1:]) if b else 0
        return deleted + inserted + (odds[ord(a[0]), ord(b[0])] * slowly(a[1:], b[1:]) if a and b else not a + b)

    expected = [math.log(slowly(a, b)) for a, b in itertools.product(["kat", ""], ["cats", "a"])]
    np.testing.assert_allclose(edits.pairs(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])), expected, rtol=1e-5)


def test_romanisation():
    assert [romanize(word) for word in ("Жираф", "ピアノ", "Crème_brûlée")] == ["zhiraf", "piano", "creme brulee"]
    assert romanize("\ue000\ue001") != romanize("\ue001\ue000")


def test_spelling_learns_a_script_whose_letters_mislead(rng):
    """Half the words have pictures, and teach the letters of the rest."""
    cipher = str.maketrans(GREEK, "".join(rng.permutation(list(CYRILLIC[:16]))))
    pairs = [(word, word.translate(cipher)) for word in coined(rng, GREEK, 400)]
    lists = {"words": dict(pairs), "candidates": sorted(target for _, target in pairs)}
    assert accuracy(pictolex.induce(**lists, method="spelling"), pairs[200:]) < 0.05
    assert accuracy(pictolex.induce(**lists, images=matching_pictures(rng, pairs[:200])), pairs[200:]) > 0.9


def test_affixes_against_counting_by_hand(rng):
    sources, targets = ([word[: 2 + at % 6] for at, word in enumerate(coined(rng, "abc", 30))] for _ in range(2))
    known, asked = rng.integers(0, 30, (2, 60, 2))
    affixes = AffixAssociations(sources, targets)
    affixes.learn(known)

    def alike(words, i, j, size):
        return words[i][:size] == words[j][:size] if size > 0 else words[i][size:] == words[j][size:]

    for (mine, theirs), scores in zip(AFFIX_LENGTHS, affixes.pairs(*asked.T), strict=True):
        for (s, t), score in zip(asked, scores, strict=True):
            left, right = (
                np.array([alike(sources, s, i, mine) for i in known[:, 0]]),
                np.array([alike(targets, t, j, theirs) for j in known[:, 1]]),
            )
            together = (left & right & (known[:, 0] != s) & (known[:, 1] != t)).sum()
            expected = math.log((together + AFFIX_SMOOTHING) / (left.sum() * right.mean() + AFFIX_SMOOTHING))
            assert score == pytest.approx(expected, abs=1e-5)


def test_a_word_without_a_vector_takes_those_of_its_parts():
    vectors = Vectors.of(["hund", "hütte", "犬", "ピアノ"], np.eye(4))
    guesses = impute_vectors(["Hundehütte", "hund-hutte", "犬小屋", "ぴあの", "xyz"], vectors)
    np.testing.assert_allclose(guesses**2, [[0.5, 0.5, 0, 0]] * 2 + [[0, 0, 1, 0], [0, 0, 0, 1], [0] * 4], atol=1e-6)


def test_shares_leave_room_for_none_of_these():
    np.testing.assert_allclose(compute_softmax(np.array([0, 0, 2]), np.log([1, 2, 4])), [0.25, 0.5, 0.8])
    np.testing.assert_allclose(compute_softmax(np.array([0, 0]), np.array([900, 900 + math.log(3)])), [0.25, 0.75])


def run_matching(group_ids, targets, log_odds, choices, unanswered=False):
    pairs = np.column_stack([group_ids, targets])
    return compute_matching_features(
        pairs, log_odds, choices, np.zeros(len(group_ids), bool), np.broadcast_to(unanswered, len(group_ids))
    )


@pytest.mark.parametrize("coverage", [0.05, 0.5, 0.9])
def test_the_share_of_words_with_an_answer_is_estimated(coverage, rng):
    """Scores are normal, with mean 4 for right pairs and 0 for wrong ones, so their log odds are known exactly."""
    group_ids, answered = np.repeat(np.arange(2000), 10), rng.random(2000) < coverage
    scores = rng.normal(4 * np.outer(answered, np.arange(10) == 0)).ravel()
    log_odds, targets = np.float32(4 * scores - 8 - np.log(10)), np.arange(20_000)
    assert run_matching(group_ids, targets, log_odds, 20_000)[1].coverage == pytest.approx(answered.mean(), abs=0.02)
    found = run_matching(group_ids, targets, log_odds, 20_000, unanswered=group_ids < 1000)[1]
    assert found.coverage == pytest.approx(answered[1000:].mean() / 2, rel=0.3)


def test_words_compete_for_a_target_only_where_lists_pair_off():
    def runner_up_wins(targets_of_the_rest):
        group_ids = np.r_[0, 1, 1, np.arange(2, 202)]
        log_odds = np.r_[9, 3, 2, np.full(200, 6)].astype(np.float32)
        balanced = run_matching(group_ids, np.r_[0, 0, 1, targets_of_the_rest], log_odds, 202)[0]["balanced log odds"]
        return balanced[2] > balanced[1]

    assert runner_up_wins(2 + np.arange(200)) and not runner_up_wins(2 + np.arange(200) // 4)
    assert estimate_sharing_rate(np.array([0, 0, 1]), np.array([0.9, 0.9, 0.9]), 3) == pytest.approx(2 / 3)


def test_trust_follows_agreement_and_known_answers(rng):
    group_ids, right = np.repeat(np.arange(300), 8), np.tile(np.arange(8) == 0, 300)
    terms = rng.normal(0, 3, (len(right), 3)) + np.outer(right, [6, 6, 0])
    weights = fit_ranking_weights(group_ids, terms, right)
    assert weights[2] < 0.85 * weights[:2].min()
    random, sure = rng.standard_normal((2, 3000))
    found = [
        estimate_reliability(sure + 9 * (np.arange(3000) < told), random, np.ones(3000)) for told in (0, 1350, 3000)
    ]
    assert found == pytest.approx([0, 0.5, 1], abs=0.06)
    terms = np.log([[9, 9, 9], [1e-9, np.nan, 1e-9]])
    np.testing.assert_allclose(np.exp(temper_log_odds(terms, np.array([1, 0.5, 0]))), [[9, 5, 1], [1e-9, 1, 1]])


def test_the_weights_of_signals_do_not_change_whether_a_word_has_an_answer(rng):
    pairs, terms = (
        np.column_stack([np.repeat(np.arange(50), 4), np.arange(200)]),
        np.float32(rng.normal(4, 2, (200, 2))),
    )
    table, seen = CandidateTable(pairs, terms, terms, 200), np.ones((200, 2), bool)
    plain, weighted = (
        compute_confidence_features(table, seen, SignalWeights(np.ones(2), np.float32(weights)))[0]
        for weights in ([1, 1], [0.4, 1.1])
    )
    np.testing.assert_allclose(weighted["log total odds"], plain["log total odds"], atol=1e-4)
    assert abs(weighted["log odds"] - plain["log odds"]).max() > 1


def test_candidates_do_not_gain_from_lacking_evidence():
    group_ids, unknown = np.repeat(np.arange(200), 2), np.tile([[False, False], [False, True]], (200, 1))
    harsh, kind = (np.tile(np.float32([[12, term], [10, 0]]), (200, 1)) for term in (-3, 3))
    np.testing.assert_allclose(sum_log_odds(group_ids, harsh, unknown)[0][:2], [9, 9])
    np.testing.assert_array_equal(sum_log_odds(group_ids, kind, unknown)[0][:2], [15, 10])


def test_long_documents_are_cut_at_the_same_relative_places():
    documents = ["a b c d e f", "g"], ["x y z", "w v"]
    pieces = split_long_lines(run_tokenize(documents=documents, tokens="spaces").aligned, 2)
    assert [np.diff(side.starts).tolist() for side in pieces] == [[2, 2, 2, 1], [1, 1, 1, 2]]


def test_confidence_is_not_too_high_and_low_where_the_answer_is_missing(rng):
    """Random features have none of the look-alikes of real pictures, so here confidence errs low."""
    pairs = unrelated_pairs(rng, 900)
    source, target = matching_pictures(rng, pairs, dimensions=64, noise=1.5)
    lexicon = pictolex.induce(images=(source, dict(list(target.items())[200:])))
    confidences, words = firsts(lexicon, source), list(source)
    right = np.array([lexicon[word][0].target == answer for word, answer in pairs])
    assert 0.3 < right.mean() < 0.75 and 0.5 * right.mean() < confidences.mean() < right.mean() + 0.05
    assert right[confidences > 0.9].mean() > 0.9 and np.median(firsts(lexicon, words[:200])) < 0.3
    assert all(np.all(np.diff([c.confidence for c in listed]) <= 0) for listed in lexicon.values())


def test_min_confidence_filters_and_the_summary_counts(rng, cli):
    sides = matching_pictures(rng, unrelated_pairs(rng, 200), noise=0.9)
    for name, side in zip("ab", sides, strict=True):
        np.savez(name, words=list(side), features=list(side.values()))
    cli("induce --images a.npz b.npz -o all")
    code, _, error = cli("induce --images a.npz b.npz --min-confidence 0.8 -o sure")
    everything, kept = (
        [row for line in Path(name).read_text(encoding="utf-8").splitlines()[1:] if (row := line.split("\t"))[2]]
        for name in ("all", "sure")
    )
    assert code == 0 and 0 < len(kept) < 200 and kept == [row for row in everything if float(row[4]) >= 0.8]
    assert f"about {sum(float(row[4]) for row in kept):.0f} are expected to be right" in error
    assert cli("induce --images a.npz b.npz --min-confidence 80 -o l")[0] == 2
    assert cli("induce --images a.npz b.npz --min-confidence 0.8 --method avgmax -o l")[0] == 2


@pytest.mark.parametrize("options", [{"mapping": "none"}, {"seed": True}, {}])
def test_random_vectors_do_not_hurt(options, rng):
    pairs = unrelated_pairs(rng, 700)
    images = matching_pictures(rng, pairs[:400], noise=1.1)
    vectors = [(side, rng.standard_normal((700, 30))) for side in zip(*pairs, strict=True)]
    lists = {"words": dict(pairs[:400]), "candidates": list(images[1])}
    alone = accuracy(pictolex.induce(images=images, **lists), pairs[:400])
    both = pictolex.induce(
        images=images, vectors=vectors, **lists, **({"seed": pairs[400:]} if "seed" in options else options)
    )
    assert 0.4 < alone < 0.97 and accuracy(both, pairs[:400]) > alone - 0.02 and both.sound


@pytest.mark.parametrize("strays", [1, 3])
def test_stray_pictures_do_not_hurt(strays, rng):
    *vectors, pairs = rotated_spaces(rng, 900, noise=1.5)
    names = [
        dict(zip(side, coined(rng, letters, 900), strict=True))
        for side, letters in zip(zip(*pairs, strict=True), (GREEK, CYRILLIC), strict=True)
    ]
    vectors = [([own[word] for word in words], rows) for own, (words, rows) in zip(names, vectors, strict=True)]
    pairs = [(names[0][source], names[1][target]) for source, target in pairs]
    seed, gold = pairs[:400], pairs[400:]
    images = matching_pictures(rng, gold, noise=1)
    for side in images:
        for rows in side.values():
            rows[:strays] = rng.normal(0, 1.4, (strays, 24))
    alone, both = (
        accuracy(pictolex.induce(vectors=vectors, seed=seed, words=dict(gold), **more), gold)
        for more in ({}, {"images": images})
    )
    assert 0.4 < alone < 0.99 and both > alone + (0 if strays == 1 else -0.02)


def test_an_identical_string_is_evidence_but_not_proof(rng):
    pairs = [*unrelated_pairs(rng, 100), ("gift", "poison"), ("geschenk", "gift")]
    lists = {"words": [*dict(pairs), "hotel"], "candidates": [*dict(pairs).values(), "hotel"]}
    lexicon = pictolex.induce(images=matching_pictures(rng, pairs), **lists)
    assert [lexicon[word][0].target for word in ("gift", "hotel")] == ["poison", "hotel"]


@pytest.mark.parametrize("method", ["auto", "avgmax"])
def test_decisions_are_obeyed(method, rng):
    pairs = unrelated_pairs(rng, 50)
    odd = pairs[0][0], pairs[9][1]
    lexicon = pictolex.induce(images=matching_pictures(rng, pairs), accepted=[odd], rejected=[pairs[1]], method=method)
    assert lexicon[odd[0]][0].target == odd[1] and lexicon[odd[0]][0].confidence in (1, None)
    assert pairs[1][1] not in [c.target for c in lexicon[pairs[1][0]]] and len(lexicon[pairs[1][0]]) == 5


def run_auto(feedback=None, **options):
    return run_pipeline(load_inputs(options, feedback), DiskCache())


def test_list_statistics_score_a_word_as_if_it_had_been_listed(rng):
    source, target = matching_pictures(rng, unrelated_pairs(rng, 300), dimensions=64, noise=1.2)
    ranker, targets = run_auto(images=(source, dict(list(target.items())[200:]))).ranker, np.arange(100)
    table, listed, _ = ranker.predict(np.arange(300), targets, 5)
    ranker.list_statistics = ranker.predict(np.arange(10, 290), targets, 5).statistics
    for word in (*range(10), *range(290, 300)):
        later = ranker.predict(np.array([word]), targets, 5).log_odds
        assert expit(later.max()) == pytest.approx(expit(listed[table.pairs[:, 0] == word].max()), abs=0.12)


def test_a_prediction_does_not_change_later_ones(rng):
    ranker = run_auto(images=matching_pictures(rng, unrelated_pairs(rng, 100), noise=1.2)).ranker
    before = ranker.predict(np.arange(50), np.arange(100), 5).log_odds
    ranker.predict(np.arange(40, 100), np.arange(20), 5)
    np.testing.assert_array_equal(ranker.predict(np.arange(50), np.arange(100), 5).log_odds, before)


@pytest.mark.parametrize("kind", ["spelling", "pictures by siglip2", "pictures by another", "unknown", "confidence"])
def test_a_missing_feature_is_an_error(kind):
    every_feature = {name for network in load_shipped_networks().values() for name in network.features}
    *present, missing = select_network(kind, every_feature).features
    with pytest.raises(KeyError, match=missing):
        select_network(kind, present)


def test_certain_pairs_keep_the_order_of_the_evidence(rng):
    pairs = unrelated_pairs(rng, 40)
    seed = [(source, target) for source, right in pairs[20:25] for target in (pairs[0][1], right, pairs[39][1])]
    lexicon = pictolex.induce(images=matching_pictures(rng, pairs), seed=seed)
    for source, right in pairs[20:25]:
        assert lexicon[source][0].target == right and [each.confidence for each in lexicon[source][:3]] == [1, 1, 1]


def test_a_pair_accepted_in_bulk_is_not_certain(rng):
    pairs = unrelated_pairs(rng, 50)
    wrong = pairs[0][0], pairs[9][1]
    ranker = run_auto(Feedback(bulk={wrong: 0.39}), images=matching_pictures(rng, pairs)).ranker
    pair = Dictionary([wrong]).rows(*ranker.vocabulary)
    assert not len(ranker.labels.accepted) and not is_pair_in(pair, ranker.pseudo_labels).any()
    table, log_odds, _ = ranker.score_table(ranker.build_table(pair[:, 0], np.arange(50), 5, pair))
    assert expit(log_odds[is_pair_in(table.pairs, pair)]).item() < 0.4


def test_a_word_that_is_not_in_the_text_gets_no_confident_answer(rng):
    *lines, pairs = parallel_text(rng)
    absent = [f"{target}s" for _, target in pairs[:20]]
    lexicon = pictolex.induce(parallel=lines, words=[*dict(pairs), *absent])
    assert all(lexicon[source][0].confidence > 0.5 for source, _ in pairs[:20])
    assert {word: lexicon[word] for word in absent} == {word: [] for word in absent}


@pytest.mark.parametrize("size", [1, 2, 3, 12])
def test_tiny_inputs(size, rng):
    pairs = unrelated_pairs(rng, size)
    lexicon = pictolex.induce(images=matching_pictures(rng, pairs))
    assert accuracy(lexicon, pairs) == 1 and np.isfinite(lexicon.scores).all()


def test_counts_rescue_vectors_that_no_start_aligns(rng):
    *lines, pairs = parallel_text(rng, 4000, 400)
    source, target, _ = rotated_spaces(rng, 600, noise=0.5)
    order = rng.permutation(600)
    vectors = source, ([target[0][row] for row in order], target[1][order])
    lexicon = pictolex.induce(parallel=lines, vectors=vectors)
    unseen = rotated_spaces(rng, 600)[2][400:]
    assert accuracy(lexicon, pairs) > 0.95 and accuracy(lexicon, unseen) > 0.8


def test_the_thread_count_changes_nothing(rng):
    *lines, _ = parallel_text(rng)
    one, three = (pictolex.induce(parallel=lines, documents=lines, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.choices, three.choices)
    np.testing.assert_allclose(one.confidences, three.confidences, atol=1e-4)


@pytest.mark.real_data
def test_a_text_encoder_is_one_more_signal(cli):
    pytest.importorskip("sentence_transformers")
    gold = {"Hund": "dog", "Stuhl": "chair", "Krieg": "war", "Geld": "money", "Pferd": "horse", "Fenster": "window"}
    write("w", "\n".join(gold)), write("c", "\n".join(sorted(gold.values())))
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    assert cli("induce --words w --candidates c -o l --text-encoder", model)[0] == 0 and accuracy("l", gold) == 1
    write("m/config.json", "{}"), write("m/pytorch_model.bin", "")
    assert "pickled" in cli("induce --words w --candidates c -o l --text-encoder m")[2]
