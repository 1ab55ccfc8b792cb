import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from made_up import draw_folders, matching_pictures, parallel_text, rotated_spaces, write, write_pairs, write_space
from saved_runs import decisions, read_only, run_of, targets

import pictolex
from pictolex.runs.evidence import load_evidence_options
from pictolex.runs.gallery import open_gallery
from pictolex.runs.store import open_run

PAIRS = [("perro", "dog"), ("gato", "cat"), ("oso", "bear"), ("búho", "owl")]
KEPT_IN_PART = ["lemmas", "scripture", "catalogue", "lexicon"]


def answers(lexicon):
    return {word: [(each.target, pytest.approx(each.score, abs=1e-3)) for each in lexicon[word]] for word in lexicon}


def given_evidence(kind, rng, model):
    """Keywords of induce. Any files are in the folder "in"."""
    source, target, pairs = rotated_spaces(rng, 200)
    mine, theirs, _ = parallel_text(rng, 300, 40)
    if kind == "vector files":
        files = write_space("in/s.vec", source), write_space("in/t.vec", target)
        return {"vectors": files, "seed": write_pairs("in/seed.tsv", pairs[:80]), "words": source[0][80:120]}
    if kind == "objects":
        return {"vectors": (source, target), "images": matching_pictures(rng, pairs), "seed": dict(pairs[:80])}
    if kind == "generators":
        return {"parallel": (iter(mine), (line.split() for line in theirs)), "encoding": "koi8-r"}
    if kind == "table":
        return {"parallel": write_pairs("in/memory.tsv", zip(mine, theirs, strict=True)), "method": "alignment"}
    if kind == "lemmas":
        table = write_pairs("in/lemmas.tsv", [(source[0][1], source[0][0]), (source[0][3], source[0][2])])
        return {"parallel": (mine, theirs), "lemmas": (table, "-")}
    if kind == "scripture":
        for name, lines in zip("st", (mine, theirs), strict=True):
            verses = "".join(f"\\v {number} {line}\n" for number, line in enumerate(lines[:150], 1))
            write(f"in/{name}/41MAT.SFM", f"\\id MAT\n\\c 1\n{verses}"), write(f"in/{name}/Settings.xml", "<a/>")
        return {"parallel": ("in/s", "in/t"), "method": "alignment"}
    if kind == "catalogue":
        units = "".join(f'msgid "{a}"\nmsgstr "{b}"\n\n' for a, b in dict(zip(theirs, mine, strict=True)).items())
        return {"parallel": write("in/ru.po", units), "method": "alignment"}
    if kind == "lexicon":
        form = '<{0} lang="{1}"><text>{2}</text></{0}>'.format
        examples = "".join(
            f"<example>{form('form', 'ru', a)}<translation>{form('form', 'en', b)}</translation></example>"
            for a, b in zip(mine, theirs, strict=True)
        )
        unit, gloss = form("form", "ru", pairs[0][0]), form("gloss", "en", pairs[0][1])
        entry = f"<entry><lexical-unit>{unit}</lexical-unit><sense>{gloss}{examples}</sense></entry>"
        write("in/export/words.lift", f'<lift version="0.13">{entry}</lift>'), write("in/export/audio/1.wav", "x")
        return {"parallel": "in/export", "seed": "in/export"}
    if kind == "documents":
        for at in range(60):
            write(f"in/s/{at}.txt", "\n".join(mine[at::60][:2])), write(f"in/t/{at}.txt", "\n".join(theirs[at::60][:2]))
        return {"documents": ("in/s", "in/t"), "method": "co-occurrence"}
    draw_folders(rng, PAIRS, ("in/s", "in/t"))
    if kind == "captions":
        for side, name in enumerate("st"):
            rows = [f'{name}/{pair[side]}/{n},"{pair[side]},\n""x"""\n' for pair in PAIRS for n in ("1.png", "2.jpg")]
            write(f"in/{name}.csv", "image,caption\n" + "".join(rows))
        return {"captions": ("in/s.csv", "in/t.csv"), "encoder": model}
    if kind == "bergsma":
        pytest.importorskip("cv2")
        return {"images": ("in/s", "in/t"), "method": "bergsma"}
    return {"images": ("in/s", "in/t"), "encoder": model}


@pytest.mark.parametrize(
    "kind",
    ["vector files", "objects", "generators", "table", "documents", "folders", "captions", "bergsma", *KEPT_IN_PART],
)
def test_a_moved_run_repeats_itself_without_its_inputs(kind, rng, tiny_model):
    first = pictolex.induce(**given_evidence(kind, rng, tiny_model), save="run")
    for gone in ("in", "cache"):
        shutil.rmtree(gone, ignore_errors=True)
    Path("run").rename("elsewhere #1?")
    for word, entry in pictolex.translate("elsewhere #1?", list(first)).items():
        assert [own.target for own in entry.translations] == [own.target for own in first[word]]
        assert [own.score for own in entry.translations] == pytest.approx([own.score for own in first[word]], abs=1e-5)
    assert answers(pictolex.reinduce("elsewhere #1?")) == answers(first) and len(first.choices)
    assert not list(Path("elsewhere #1?").rglob("*.wav"))
    if kind == "lexicon":
        with open_run("elsewhere #1?") as run:
            assert run.tags == ("ru", "en") and run.seed_file.name == "export.lift"
    if kind in ("folders", "captions", "bergsma"):
        with open_run("elsewhere #1?") as run, open_gallery(run) as gallery:
            assert [gallery.read_jpeg(own.id)[:2] for own in gallery.list_images(1, "OWL")] == [b"\xff\xd8"] * 2


def test_captioned_photos_are_not_read_again_unless_the_model_is_gone(rng, tiny_model, monkeypatch):
    first = pictolex.induce(**given_evidence("captions", rng, tiny_model), save="run")
    with monkeypatch.context() as patch:
        patch.delattr("pictolex.pipeline.images.load_picture_sets")
        assert answers(pictolex.reinduce("run")) == answers(first)
    shutil.rmtree(next(Path("run").glob("*/model")))
    assert answers(pictolex.reinduce("run")) == answers(first)


def test_learned_vectors_are_not_learned_again(rng, monkeypatch):
    lines = parallel_text(rng, 300, 40)[:2]
    first = pictolex.induce(parallel=lines, method="text", training={"dim": 16, "epochs": 2}, top=1, save="run")
    monkeypatch.delattr("pictolex.api.train.EmbeddingTrainer.train")
    again = pictolex.reinduce("run")
    assert [again[word][0].target for word in first] == [first[word][0].target for word in first]


@pytest.fixture
def spaces(rng):
    source, target, pairs = rotated_spaces(rng, 200)
    options = {"vectors": (source, target), "seed": pairs[:80], "method": "text", "save": "run"}
    pictolex.induce(**options, words=source[0][100:110], languages=("ru", "en"))
    return options, pairs


def test_unlisted_words_are_induced_together_and_remembered(spaces, monkeypatch, cli):
    _, pairs = spaces
    asked = dict([pairs[150], pairs[100], pairs[160]])
    calls = []
    monkeypatch.setattr(
        "pictolex.runs.induction.load_evidence_options", lambda path: calls.append(path) or load_evidence_options(path)
    )
    for _ in range(2):
        assert {word: own.translations[0].target for word, own in pictolex.translate("run", asked).items()} == asked
    code, output, error = cli("translate run", pairs[170][0] + "я", pairs[100][0].upper())
    assert code == 1 and f"Did you mean: {pairs[170][0]}" in error and len(calls) == 1
    assert output.startswith(f"{pairs[100][0].upper()}\t{pairs[100][1]}\t\tsuggested\n")
    assert len(pictolex.reinduce("run")) == 12


def test_an_unlisted_word_is_found_by_its_pictures(rng, tiny_model):
    draw_folders(rng, PAIRS)
    pictolex.induce(images=("source", "target"), words=["perro"], encoder=tiny_model, method="avgmax", save="run")
    shutil.rmtree("source")
    assert targets("oso")[0] == "bear"
    assert pictolex.translate("run", "buho")["buho"].suggestions == ("búho",)


def test_a_listed_word_needs_nothing_heavy():
    pictolex.decide(run_of(), accepted=[("gato", "cat")])
    script = "import sys; from pictolex.cli.main import main; main(['translate', 'run', 'gato']); print(*sys.modules)"
    first, second, modules = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (first, second) == ("gato\tcat\t40%\tchecked", "gato\tkitten\t60%\tsuggested")
    assert not set(modules.split()) & {"numpy", "numba", "polars", "onnxruntime", "flask", "PIL"}


def test_a_rejection_does_not_spread_to_another_letter_case():
    pictolex.induce(words=["hond"], candidates=["hund", "Hund", "Katze"], method="spelling", save="run")
    pictolex.decide("run", rejected=[("HOND", "hund"), ("hond", "katze")])
    pictolex.reinduce("run")
    assert targets("hond") == ["Hund"] and decisions()["hond"][2] == ["hund", "Katze"]


def test_accepted_pairs_act_as_seeds(rng):
    source, target, pairs = rotated_spaces(rng, 200)
    few = pictolex.induce(vectors=(source, target), seed=pairs[:8], method="text", save="run")
    pictolex.decide("run", accepted=pairs[8:100])
    before, after = (pictolex.evaluate(own, pairs[100:]).all["p@1"] for own in (few, pictolex.reinduce("run")))
    assert before < 0.5 and after > 0.95


def test_saving_over_a_run_keeps_every_decision(spaces):
    options, pairs = spaces
    (kept, right), (dropped, other) = pairs[100], pairs[101]
    pictolex.decide("run", accepted=[(dropped, other)], rejected=[(kept, right)])
    lexicon = pictolex.induce(**options, words=[kept.upper()], accepted=[(dropped, "more")])
    assert right not in [own.target for own in lexicon[kept]]
    assert decisions() == {kept.upper(): ("open", [], [right], ""), dropped: ("checked", [other, "more"], [], "")}
    assert targets(dropped) == [other, "more"] and len(list(Path("run").glob("evidence-*"))) == 1
    with pytest.raises(pictolex.InputError, match="decisions from ru to en"):
        pictolex.induce(**options, languages=("en", "ru"))


KILLED = """
import os, pictolex, {module} as module
work = module.{function}
module.{function} = lambda *arguments, **options: (work(*arguments, **options) if {after} else 0, os._exit(9))
pictolex.induce(words=["lobo"], candidates=["wolf"], method="spelling", save="run")
"""


@pytest.mark.parametrize(
    ("module", "function", "after", "is_new"),
    [
        ("pictolex.runs.saving", "store_evidence", True, False),
        ("pictolex.runs.saving", "replace_predictions", True, False),
        ("shutil", "rmtree", False, True),
    ],
)
def test_a_kill_leaves_the_old_run_or_the_new(module, function, after, is_new):
    pictolex.decide(run_of(), accepted=[("gato", "cat")])
    script = KILLED.format(module=module, function=function, after=after)
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert decisions() == {"gato": ("checked", ["cat"], [], "")}
    assert set(pictolex.reinduce("run")) == (
        {"lobo", "gato"} if is_new else {"perro", "gato", "pájaro", "oso", "duende"}
    )
    assert targets("perro") == (["wolf"] if is_new else ["dog"])


def test_saving_over_a_run_refuses_swapped_sides_and_less_evidence(rng):
    source, target, pairs = rotated_spaces(rng, 200)
    pictures, options = matching_pictures(rng, pairs[:20]), {"method": "text", "save": "run"}
    pictolex.induce(vectors=(target, source), images=pictures[::-1], mapping="none", **options)
    pictolex.induce(vectors=(source, target), images=pictures, seed=pairs, **options)  # with no decisions yet, it may
    pictolex.decide("run", accepted=pairs[:1])
    before = sorted(Path("run").rglob("*")), Path("run/run.sqlite").read_bytes()
    with pytest.raises(pictolex.InputError, match="on the target's side"):
        pictolex.induce(vectors=(target, source), images=pictures[::-1], seed=[pair[::-1] for pair in pairs], **options)
    with pytest.raises(pictolex.InputError, match="would delete: `images`, `seed`"):
        pictolex.induce(vectors=(source, target), **options)
    assert (sorted(Path("run").rglob("*")), Path("run/run.sqlite").read_bytes()) == before
    shutil.rmtree(next(Path("run").glob("evidence-*")))
    pictolex.induce(vectors=(source, target), seed=pairs, **options)
    assert list(decisions()) == [pairs[0][0]]


def test_no_output_replaces_an_input_or_another_run(cli):
    seed, checked = write_pairs("in/seed.tsv", [("gato", "Cat")]), write_pairs("in/checked.tsv", [("oso", "bear")])
    run_of(seed=seed, accepted=checked, path="in/run"), run_of(path="other")
    Path("in").rename("moved")
    shutil.copy("moved/seed.tsv", "renamed.tsv")
    for output in ("moved/seed.tsv", "moved/checked.tsv", "renamed.tsv", "other/run.sqlite"):
        before = Path(output).read_bytes()
        assert [cli(f"{verb} moved/run -o {output}")[0] for verb in ("reinduce", "export")] == [2, 2]
        assert Path(output).read_bytes() == before
    with open_run("moved/run") as run:
        assert run.seed_file.read_bytes() == Path("renamed.tsv").read_bytes() and run.read_seed_pairs() == [
            ("gato", "Cat")
        ]
        assert [each.in_seed for each in run.find_entry("gato").candidates] == [False, True]


def test_a_word_that_was_sought_in_vain_is_not_sought_again(rng, monkeypatch):
    lines = parallel_text(rng, 100, 20)[:2]
    pictolex.induce(parallel=lines, method="alignment", save="run")
    phrase = " ".join([lines[0][0].split()[0]] * 7)
    assert not pictolex.translate("run", phrase)[phrase].known
    monkeypatch.delattr("pictolex.runs.induction.induce_unlisted")
    assert not pictolex.translate("run", phrase)[phrase].known


def test_a_read_only_run_is_read_and_says_why_it_cannot_change(spaces, cli):
    _, pairs = spaces
    with read_only("run"):
        assert targets(pairs[150][0])[0] == pairs[150][1] and cli("export run -o out.tsv")[0] == 0
        sheet = write("sheet.csv", f"source,target,decision\n{pairs[100][0]},x,yes\n")
        for line in ("reinduce run", f"decide run {sheet}"):
            code, _, error = cli(line)
            assert code == 2 and "run is read-only" in error


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("induce --words w.txt --candidates w.txt --method spelling", "-o LEXICON.tsv, --save RUN"),
        ("induce --words w.txt --candidates w.txt --method spelling --save mine", "is not a saved run"),
        ("induce --words w.txt --candidates w.txt --method spelling --save w.txt", "is not a saved run"),
        ("induce --words w.txt --candidates w.txt --method spelling --save new -o new", "part of the run"),
        ("induce --text mine w.txt --save mine/new", "inside the input"),
        ("translate mine perro", "--save"),
        ("translate newer perro", "Upgrade pictolex"),
        ("translate broken perro", "cannot be used"),
        ("review unfinished", "never saved completely"),
        ("reinduce bare", "lacks its folder"),
        ("reinduce run -o run/run.sqlite", "part of the run"),
        ("review run --port 70000", "--port"),
    ],
)
def test_bad_input(line, message, cli):
    write("w.txt", "a\nb\n"), write("mine/a.txt", "a b"), write("broken/run.sqlite", "x" * 999)
    write("unfinished/run.sqlite", "")
    shutil.copytree(run_of(), "newer"), shutil.copytree("run", "bare", ignore=shutil.ignore_patterns("evidence-*"))
    with closing(sqlite3.connect("newer/run.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    code, _, error = cli(line)
    assert code == 2 and message in error
    assert list(Path("mine").iterdir()) == [Path("mine/a.txt")] and not Path("new").exists()


def test_a_run_holds_no_pickles(spaces):
    for path in Path("run").rglob("*.npz"):
        with np.load(path, allow_pickle=False) as arrays:
            assert all(arrays[name].size for name in arrays)
    assert [np.load(path, "r").shape for path in Path("run").rglob("*-vectors.npy")] == [(200, 30)] * 2
    assert {path.suffix for path in Path("run").rglob("*.*")} == {".sqlite", ".npz", ".npy", ".json", ""}
