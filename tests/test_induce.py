import csv
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from made_up import draw_folders, matching_pictures, rotated_spaces, write, write_pairs, write_space

import pictolex

PUBLISHED = ["text", "avgmax", "maxmax", "mean", "max", "Max-E-0.5", "Max-E-ID", "Max-L-0.7", "Avg-L-0.35", "avg-l-id"]


@pytest.fixture
def files(rng):
    source, target, pairs = rotated_spaces(rng)
    write_space("a.vec", source), write_space("b.vec", target), write_pairs("seed", pairs[:200])
    return pairs


@pytest.mark.parametrize("method", [*PUBLISHED, "auto"])
@pytest.mark.parametrize("retrieval", [None, "csls"])
def test_every_method_finds_planted_translations(method, retrieval, rng):
    source, target, pairs = rotated_spaces(rng)
    before, gold = source[1].copy(), pairs[300:360]
    options = {"vectors": (source, target), "images": matching_pictures(rng, gold), "seed": pairs[:200]}
    lexicon = pictolex.induce(
        **options, words=dict(gold), method=method, retrieval=None if method == "auto" else retrieval
    )
    assert pictolex.evaluate(lexicon, gold).all["p@1"] > 0.95
    np.testing.assert_array_equal(source[1], before)


def test_late_fusion_by_hand():
    vectors = {"s": [1, 0]}, {"both": [3, 4], "text": [1, 0]}
    images = {"s": [[1, 0], [0, 1]], "lonely": [[1, 0]]}, {"both": [[1, 0]], "seen": [[0, 1], [1, 0]]}
    lexicon = pictolex.induce(vectors=vectors, images=images, mapping="none", method="Avg-L-0.7")
    assert [(c.target, round(c.score, 5), c.confidence) for c in lexicon["s"]] == [
        ("text", 0.7, None),
        ("both", 0.57, None),
        ("seen", 0.3, None),
    ]
    assert lexicon["s"][1].evidence == pytest.approx({"text": 0.6, "avgmax": 0.5})
    assert [c.target for c in lexicon["lonely"]] == ["both", "seen"]


def test_spelling_needs_only_two_lists():
    lexicon = pictolex.induce(words=["Nacht"], candidates=["day", "night", "naught"], method="spelling", top=2)
    assert [(c.target, round(c.score, 3)) for c in lexicon["nacht"]] == [("naught", 0.667), ("night", 0.6)]


def test_vectors_with_the_attributes_of_gensims(rng):
    *spaces, pairs = rotated_spaces(rng)
    keyed = [SimpleNamespace(index_to_key=words, vectors=rows) for words, rows in spaces]
    assert (
        pictolex.induce(vectors=keyed, seed=dict(pairs[:200]), method="text")[pairs[400][0]][0].target == pairs[400][1]
    )


@pytest.mark.parametrize("method", ["Avg-L-0.5", "auto"])
def test_the_command_from_files_to_a_lexicon(method, files, rng, cli, tiny_model):
    gold, first_signal = files[300:310], "spelling" if method == "auto" else "text"
    draw_folders(rng, [*gold, ("pictured", "drawn")])
    write("words", "\n".join([gold[0][0].upper(), files[499][0], "pictured", '"unknown']))
    code, output, error = cli(
        f"induce --images source target --vectors a.vec b.vec --seed seed --words words --method {method} --top 2",
        *("-o", "new/lexicon.tsv", "--encoder", tiny_model),
    )
    with Path("new/lexicon.tsv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    assert (code, output, header[:6]) == (0, "", ["source", "rank", "target", "score", "confidence", first_signal])
    assert [row[:3] for row in rows[::2]] == [
        [gold[0][0].upper(), "1", gold[0][1]],
        [files[499][0], "1", files[499][1]],
        ["pictured", "1", "drawn"],
        ['"unknown', "", ""],
    ]
    assert "Summary" in error and 'No evidence for "unknown' in error and "Wrote new/lexicon.tsv" in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "no evidence"),
        ("--vectors a.vec missing.vec", "missing.vec: there is no such file"),
        ("--vectors a.vec b.vec --method text", "needs a seed"),
        ("--vectors a.vec b.vec --method text --seed tiny", "too small"),
        ("--vectors b.vec a.vec --seed seed", "swapped"),
        ("--vectors a.vec b.vec --seed foreign", "only 0 of 50 pairs"),
        ("--vectors a.vec b.vec --seed seed --words foreign --method text", "None of the listed source words"),
        ("--vectors a.vec b.vec --method avgmax", "Add --images"),
        ("--vectors a.vec b.vec --method best", "Choose auto"),
        ("--vectors a.vec b.vec --method Avg-E-0.5", "one vector a word"),
        ("--vectors a.vec b.vec --method Avg-L-7", "from 0 to 1"),
        ("--vectors a.vec b.vec --mapping rotate", "procrustes"),
        ("--vectors a.vec b.vec --top 0", "--top must be above 0"),
        ("--vectors a.vec b.vec --threads 0", "--threads must be above 0"),
        ("--vectors a.vec b.vec --seed seed -o seed", "also an input"),
        ("--vectors a.vec b.vec -o seed/inside", "cannot be written"),
        ("--images . .", "both sides"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(options, message, files, cli):
    write_pairs("tiny", files[:2]), write_pairs("foreign", [(f"x{n}", f"y{n}") for n in range(50)])
    code, _, error = cli(f"induce -o out {options}")
    assert code == 2 and message in error and not Path("out").exists()


def test_help_imports_nothing_heavy():
    script = "import sys; from pictolex.cli.main import parser; parser().format_help(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "argparse" in loaded and not loaded & {"numpy", "numba", "polars", "onnxruntime"}


@pytest.mark.parametrize("languages", ["de en", "ja am"])
def test_the_demo_leaves_inputs_that_repeat_it(languages, cli, tiny_model, monkeypatch):
    code, output, said = cli(f"demo --languages {languages} -o demo --encoder", tiny_model)
    assert code == 0 and ("word vectors" in output) == (languages == "de en")
    assert "no effect" not in said and "headwords from the Gospels" in output
    monkeypatch.chdir("demo")
    first = Path("lexicon.tsv").read_bytes()
    assert cli("induce", *shlex.split(output.split("&& pictolex induce")[1]))[0] == 0
    assert Path("lexicon.tsv").read_bytes() == first
    assert pictolex.evaluate("lexicon.tsv", "gold.tsv").covered_words == 250


def test_the_demo_never_replaces_a_users_files(cli):
    write("words.txt", "mine")
    assert cli("demo -o .")[0] == 2 and Path("words.txt").read_text() == "mine"
    assert " sw " in cli("demo --languages xx en")[2]


def test_a_word_takes_the_photos_whose_captions_hold_it(rng, tiny_model):
    draw_folders(rng, [("a", "c"), ("b", "d"), ("e", "f")], ("de/photos", "en"))
    write(
        "de/t.tsv", 'Image\tCaption\nphotos/a/1.png\t"Ein Hund.\nphotos\\b\\1.png\tEin Eis am Stiel"!\ngone.png\tBär\n'
    )
    write(
        "t.csv", 'Products\ncaption,id,image\nA cat,1,en/f/2.jpg\nA dog,2,en/c/2.jpg\n"A popsicle, cold",3,en/d/2.jpg\n'
    )
    lists = {"words": ["Hund", "Eis am Stiel", "Bär"], "candidates": ["cat", "dog", "popsicle"]}
    lexicon = pictolex.induce(captions=("de/t.tsv", "t.csv"), **lists, method="avgmax", top=1, encoder=tiny_model)
    assert [[c.target for c in listed] for listed in lexicon.values()] == [["dog"], ["popsicle"], []]


def test_evidence_that_a_method_leaves_unread_is_named(files, rng, cli):
    write("w", "a\nb")
    assert (
        "Not used by spelling: --vectors, --seed"
        in cli("induce --vectors a.vec b.vec --seed seed --words w --candidates w --method spelling -o l")[2]
    )


def test_the_examples_in_the_api_page_run(files, rng, capsys, tiny_model, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
    draw_folders(rng, [("bicicleta", "bicycle"), ("perro", "dog"), ("gato", "cat")], ("pictures/es", "pictures/en"))
    Path("a.vec").rename("es.vec"), Path("b.vec").rename("en.vec"), Path("seed").rename("seed.tsv")
    write_pairs("gold.tsv", files[300:])
    monkeypatch.setattr(pictolex, "induce", partial(pictolex.induce, encoder=tiny_model))
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert "length" in names["lexicon"][files[400][0]][0].evidence
    printed = capsys.readouterr().out
    assert printed.startswith("bicycle") and printed.endswith("['night', 'milk']\n") and Path("es-en.tsv").exists()
