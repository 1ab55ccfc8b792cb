import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import (
    draw_folders,
    matching_pictures,
    parallel_text,
    rotated_spaces,
    source_names,
    target_names,
    write,
    write_pairs,
    write_space,
)
from scipy.stats import binomtest
from test_naming import PAIRS, photos_of, tower  # noqa: F401

import pictolex
from pictolex.core.pictures import PictureSets
from pictolex.core.vocabulary import Vocabulary
from pictolex.evaluation.significance import wilson_interval
from pictolex.experiments import trial as trials
from pictolex.experiments.judge import down_to_right_answer
from pictolex.experiments.results import Results
from pictolex.experiments.tables import as_latex
from pictolex.experiments.wording import verdict
from pictolex.formats.dictionaries import read_ratings
from pictolex.fusion.published import dispersion_filter
from pictolex.pipeline import naming
from pictolex.signals import shortlist
from pictolex.signals.base import Signal
from pictolex.signals.pictures import BestMatches


def test_each_row_equals_its_own_run_and_signals_are_computed_once(rng, monkeypatch):
    source, target, pairs = rotated_spaces(rng, noise=1.2)
    gold, calls, ceilings = pairs[300:380], [], BestMatches.ceilings
    evidence = {
        "vectors": (source, target),
        "images": matching_pictures(rng, gold[:70], noise=1.6),
        "seed": pairs[:200],
    }
    with monkeypatch.context() as patch:
        patch.setattr(
            BestMatches, "ceilings", lambda self, rows: calls.append((self, len(rows))) or ceilings(self, rows)
        )
        result = pictolex.experiment(**evidence, gold=gold, threads=1)
    assert sum(rows for signal, rows in calls if signal is calls[0][0]) == 70
    assert len(result.methods) == 16
    for name, row in result.methods.items():
        alone = pictolex.evaluate(pictolex.induce(**evidence, words=dict(gold), method=name, top=100), gold)
        assert (row.figures, row.coverage) == (pytest.approx(alone.all), alone.coverage), name
    curve = result.pairs[""].curves["Avg-L"]
    assert curve[5] == result.methods["Avg-L-0.5"].figures["p@1"] > curve[10] == result.methods["text"].figures["p@1"]


def test_the_files_and_what_must_not_flatter_a_score(rng, cli, tiny_model):
    source, target, pairs = rotated_spaces(rng)
    gold = [*pairs[195:205], ("<b>&amp;", "x")]
    draw_folders(rng, [*gold[:10], ("other", "x")])
    shutil.rmtree(f"target/{gold[0][1]}")
    shutil.copytree(f"source/{gold[0][0]}", f"target/{gold[0][1]}")
    write_space("a", source), write_space("b", target), write_pairs("seed", pairs[:200]), write_pairs("gold", gold)
    code, output, error = cli(
        "experiment --images source target --vectors a b --seed seed --gold gold -o out --encoder", tiny_model
    )
    assert (
        code == 0 and "Removed 5 seed pairs" in error and output == Path("out/results.txt").read_text(encoding="utf-8")
    )
    results = json.loads(Path("out/results.json").read_bytes())
    avgmax = results["methods"]["avgmax"]
    assert (results["shared_pictures"], avgmax["figures"]["p@1"], avgmax["without_shared_pictures"]) == (
        2,
        10 / 11,
        9 / 11,
    )
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 2 and "data:image/jpeg" in page and "http" not in page.split("base64")[0]
    assert "<b>&amp;" not in page and "&lt;b&gt;&amp;amp;" in page
    assert "Avg-L-ID & " in Path("out/results.tex").read_text(encoding="utf-8")


def text_of(path):
    return " ".join(re.sub("<style>.*?</style>|<[^>]+>", " ", Path(path).read_text("utf-8"), flags=re.S).split())


def test_the_report_says_who_won_and_on_what(rng):
    source, target, pairs = rotated_spaces(rng, noise=1.5)
    gold = pairs[300:342]
    write_pairs("answers.tsv", gold), write_space("a.vec", source), write_space("b.vec", target)
    images = matching_pictures(rng, gold, noise=2.5)
    result = pictolex.experiment(
        vectors=("a.vec", "b.vec"), images=images, seed=pairs[:200], gold=Path("answers.tsv").absolute(), output="out"
    )
    page, text = Path("out/report.html").read_text("utf-8"), text_of("out/report.html")
    rows = [(name, float(share)) for name, share in re.findall(r"<tr[^>]*><td>([^<]+)</td><td>([\d.]+)<", page)]
    assert dict(rows) == {name: round(100 * row.figures["p@1"], 1) for name, row in result.methods.items()}
    assert [share for _, share in rows] == sorted((share for _, share in rows), reverse=True)
    assert re.search(f"{rows[0][0]}.* (won|tied), .* for {rows[0][1]}% of the 42 words", text)
    assert "answers.tsv" in text and str(Path.cwd()) not in text and "vectors a.vec and b.vec" in text
    assert "Late fusion" in text and "most similar pair" in text and "SIFT" not in text
    assert "over all 42 gold words" in text and text.count("11 words") == text.count("10 words") == 2
    assert "Max-E at α = 0 need not equal max" in text and "both sides" not in text


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ((10, 2, 1), "a won, with a right first answer for 100.0% of the 10 words: 80.0 points ahead of avgmax "
         "(20.0%). That lead is unlikely to be chance (McNemar's p = 0.0078)."),  # 2 · ½⁸
        ((4, 5, 1), "avgmax won, with a right first answer for 50.0% of the 10 words: 10.0 points ahead of a (40.0%). "
         "That lead could be chance (McNemar's p = 1)."),
        ((3, 3, 1), "a and avgmax tied, each with a right first answer for 30.0% of the 10 words."),
        ((0, 0, 0), "No method had a right first answer for any of the 10 words."),
    ],
)  # fmt: skip
def test_verdicts_by_hand(right, expected):
    runs = [
        trials.MethodRun(name, "", (np.arange(10) < count).astype(int), np.zeros(10, int))
        for name, count in zip(("a", "avgmax", "text"), right, strict=True)
    ]
    assert verdict(Results.of(trials.Trial(source_names(10), [], Vocabulary([]), "", 0, runs=runs), {})) == expected


@pytest.mark.parametrize("option", ["accepted", "rejected"])
def test_known_pairs_cannot_leak_the_answers(option, rng, caplog):
    gold = list(zip(source_names(30), target_names(30), strict=True))
    images = matching_pictures(rng, gold, noise=30)
    wrong = [(word, other) for word, right in gold for _, other in gold if other != right]
    plain = pictolex.experiment(images=images, gold=gold)
    helped = pictolex.experiment(images=images, gold=gold, **{option: gold if option == "accepted" else wrong})
    assert helped.methods == plain.methods and plain.methods["auto"].figures["p@1"] < 0.5
    assert f"{option} pairs whose source word is in the gold file" in caplog.text


class Coarse(Signal):
    """Scores with many ties and gaps, under ceilings of which some are exact."""

    def __init__(self, rng):
        self.shape, self.scores = (60, 40), rng.integers(0, 9, (60, 40)).astype(np.float32)
        self.scores[rng.random(self.shape) < rng.random((60, 1)) * 1.1] = np.nan
        self.slack = rng.integers(-3, 4, self.shape).clip(0).astype(np.float32)

    def pairs(self, sources, targets):
        return self.scores[sources, targets]

    def ceilings(self, sources):
        return (self.scores + self.slack)[sources]


@pytest.mark.parametrize("depth", [1, 5, 100])
def test_a_ranking_that_stops_at_the_right_answer_is_the_start_of_the_whole(depth, rng):
    signal, right = Coarse(rng), rng.integers(-10, 40, (60, 2)).clip(-1)
    for scores, answers, listed in zip(
        signal.scores, right, down_to_right_answer(signal, np.arange(60), right, depth), strict=True
    ):
        whole = sorted(np.flatnonzero(scores >= 0), key=lambda target: -scores[target])[:depth]
        needed = next((place + 1 for place, target in enumerate(whole) if target in answers), min(1, len(whole)))
        listed = listed[listed >= 0].tolist()
        assert len(listed) >= needed and listed == whole[: len(listed)]


def test_each_embedding_and_the_sweep(rng, monkeypatch):
    monkeypatch.setattr(trials, "SWEEP_WINDOWS", (2,))
    monkeypatch.setattr(trials, "SWEEP_DIMENSIONS", (8, 16))
    *sides, pairs = parallel_text(rng, 400)
    training = {"dim": 16, "epochs": 1, "sample": 0}
    result = pictolex.experiment(parallel=sides, seed=pairs[:60], gold=pairs[60:], training=training, sweep=True)
    learned = [
        f"text ({name}{more})"
        for name in ("g-emb", "v-emb", "m-emb")
        for more in ("", ", window 2, d=8", ", window 2, d=16")
    ]
    assert list(result.methods) == ["spelling", "bootstrap", "alignment", "co-occurrence", *learned, "auto"]
    assert result.methods["alignment"].figures["p@1"] > 0.9


def test_all_pairs_of_a_list(rng, cli):
    things, codes = rng.standard_normal((4, 8)), ("en", "es", "wol")
    for code in codes:
        np.savez(
            f"{code}.npz",
            **{f"{code}{n}": things[n ^ (code == "wol" and n < 2)] + rng.normal(0, 0.01, (2, 8)) for n in range(4)},
        )
    write("list", "\n".join("\t".join(f"{code}{n}" for code in codes) for n in ("", 0, 1, 2, 3)))
    code, output, _ = cli("experiment --images {source}.npz {target}.npz --gold list --all-pairs -o out")
    header, _, avgmax = (line.split() for line in output.splitlines()[:3])
    assert (code, header[-3:], avgmax[:2], avgmax[-3:]) == (
        0,
        ["en-es", "en-wol", "es-wol"],
        ["avgmax", "66.7"],
        ["100.0", "50.0", "50.0"],
    )
    assert Path("out/es-wol/report.html").exists() and "en-es/report.html" in Path("out/report.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(("right", "words"), [(0, 10), (7, 9), (780, 1011)])
def test_intervals_against_scipy(right, words):
    assert wilson_interval(right, words) == pytest.approx(
        tuple(binomtest(right, words).proportion_ci(method="wilson")), abs=1e-6
    )


def test_latex_is_escaped():
    assert r"a\_b 5\% & \textbackslash{}x \\" in as_latex([["a_b 5%", r"\x"]])


def test_dispersion_and_its_filter(cli):
    np.savez("f.npz", same=[[1, 0], [2, 0]], unlike=[[1, 0], [0, 1]], one=[[1, 0]])
    assert cli("dispersion f.npz")[1:] == (
        "word\tdispersion\nsame\t0.0000\nunlike\t1.0000\none\t\n",
        "Mean dispersion: 0.500 (σ = 0.500)\n",
    )
    assert dispersion_filter(np.array([0, 1, np.nan]), np.array([0, 1, 2, -1])).tolist() == [0.5, 1, 0.5, 1]


@pytest.mark.parametrize(
    "content",
    [
        "sun sunlight 50.000000\ncar cat 2.500000\n",
        "sun-n sunlight-n 50.0\ncar-n cat-n 2.5\n",
        "word1\tword2\tPOS\tSimLex999\tconc(w1)\nold\tnew\tA\t1\t2\nsun\tsunlight\tN\t50\t2\ncar\tcat\tN\t2.5\t4\n",
        "Ratings\n\nfirst;second;score\nsun;sunlight;50\ncar;cat;2,5\n",
    ],
)
def test_ratings_as_published(content):
    assert read_ratings(write("r", content)) == [("sun", "sunlight", 50), ("car", "cat", 2.5)]


def test_relate_by_hand(cli):
    rows = {"a": [1, 0], "b": [4, 1], "c": [1, 1], "d": [1, 4], "e": [-1, 1]}
    write("r", "a b 9\na c 5\na d 7\na e 1\na unknown 3\n")
    np.savez("f.npz", **rows)
    write_space("v", (list(rows), np.array(list(rows.values()))))
    # The ranks differ by 0, 1, 1 and 0: 1 - 6 · 2 / (4 · 15).
    assert json.loads(cli("relate --vectors v r --json")[1]) == {
        "pairs": 5,
        "covered_pairs": 4,
        "coverage": 0.8,
        "correlations": {"text": pytest.approx(0.8)},
    }
    assert pictolex.relate("r", images="f.npz").correlations == pytest.approx(
        dict.fromkeys(["avgmax", "maxmax", "mean", "max"], 0.8)
    )


def test_the_shortlist_has_exact_scores(rng):
    pairs = list(zip(source_names(200), target_names(200), strict=True))
    images = [PictureSets.of(side) for side in matching_pictures(rng, pairs)]
    everyone = np.arange(200)
    exact, short = BestMatches(images[0], everyone, images[1], everyone), shortlist.ShortlistedAvgMax(*images)
    np.testing.assert_array_equal(short.shortlist(everyone, everyone, 1), exact.propose(everyone, 1))
    np.testing.assert_array_equal(short.block(everyone, everyone), exact.block(everyone, everyone))


def test_naming_is_reported_beside_the_papers_methods_and_changes_none(rng, tower, monkeypatch):  # noqa: F811
    images = photos_of(rng, dict(PAIRS)), photos_of(rng, {target: f"not a {target}" for _, target in PAIRS})
    both = pictolex.experiment(images=images, gold=PAIRS, output="both").pairs[""]
    assert both.methods["naming"].figures["p@1"] > both.methods[both.baseline].figures["p@1"]
    assert "naming pictolex&#39;s own signal, not in the papers" in text_of("both/report.html")
    alone = pictolex.experiment(images=images[:1], candidates=dict(PAIRS).values(), gold=PAIRS, output="one").pairs[""]
    assert (list(alone.methods), alone.baseline) == (["spelling", "naming", "auto"], "naming")
    assert alone.methods["naming"].figures == both.methods["naming"].figures
    monkeypatch.setattr(naming, "word_tower", lambda *_: None)
    without = pictolex.experiment(images=images, gold=PAIRS).methods
    assert without.keys() == both.methods.keys() - {"naming"}
    assert all(both.methods[name] == result for name, result in without.items() if name != "auto")
