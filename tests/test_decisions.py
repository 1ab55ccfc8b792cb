"""The log of decisions, and how each output follows it."""

import sqlite3
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import pytest
from made_up import rotated_spaces, write, write_pairs
from saved_runs import ANIMALS, counted_run, decisions, edit, entry, lexicon_of, run_of, targets, undo

import pictolex
from pictolex.core.decision import Decision
from pictolex.core.feedback import Feedback
from pictolex.runs.actions import VERDICTS, Action, diff_verdicts
from pictolex.runs.decisions import accept_in_bulk, build_feedback
from pictolex.runs.estimates import estimate_accuracy
from pictolex.runs.history import record_step
from pictolex.runs.listing import count_entries, find_match, list_entry_ids
from pictolex.runs.predictions import replace_predictions
from pictolex.runs.store import open_run

CHANGES = VERDICTS | {"bulk": Decision.accept_in_bulk}


def listed(run, **query):
    return [run.get_word(entry_id) for entry_id in list_entry_ids(run, **query)]


def test_the_logged_actions_lead_from_any_decision_to_any_other():
    def sort_rejected(decision):
        return replace(decision, rejected=tuple(sorted(decision.rejected)))

    reachable = [Decision()]
    for decision in reachable:
        for change, target in product(CHANGES.values(), "abc"):
            if (changed := sort_rejected(change(decision, target))) not in reachable:
                reachable.append(changed)
    assert len(reachable) > 100
    for before, expected in product(reachable, repeat=2):
        actual = before
        for action in diff_verdicts(before, expected):
            actual = CHANGES[action.name](actual, action.text)
        assert sort_rejected(actual) == expected


def test_an_undo_is_ones_own_and_the_log_only_grows(cli):
    pictolex.decide(run_of(), accepted=[("perro", "dog")], author="Ana")
    sheet = write("sheet.csv", "source,target,decision,note\nperro,hound,accept,archaic\n")
    assert cli("decide run --as Ben", sheet)[0] == 0
    decision = entry("perro").decision
    assert decision.author == "Ben" and abs((datetime.now(UTC) - datetime.fromisoformat(decision.time)).days) <= 1
    with open_run("run") as run:
        assert undo("Cy") == [] and undo("Ana") == ["perro"] and undo("Ana") == []
        assert decisions() == {"perro": ("checked", ["hound"], [], "archaic")}
        with pytest.raises(pictolex.InputError, match="someone else's"):
            undo("Ana", step_id=2)
        assert run.execute("SELECT author, undoes FROM steps").fetchall() == [("Ana", None), ("Ben", None), ("Ana", 1)]
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            run.execute("DELETE FROM actions")


def test_a_disagreement_lasts_until_its_author_gives_way():
    pictolex.decide(run_of(), accepted=[("perro", "dog")], author="Ana")
    pictolex.decide("run", rejected=[("perro", "dog")], author="Ben")
    sheet = write("sheet.csv", "source,target,decision\nperro,dog,accept\n")
    for _ in range(2):
        assert "Ben's decision" in pictolex.decide("run", sheet, author="Cy").left_out[0]
    assert entry("perro").decision.conflicts == (("Ana", "checked", "dog"), ("Cy", "checked", "dog"))
    pictolex.decide("run", accepted=[("perro", "hound")], author="Ana")
    with open_run("run") as run:
        assert listed(run, state="disputed") == ["perro"] and undo("Cy") == ["perro"]
        assert listed(run, state="disputed") == [] and count_entries(run)["disputed"] == 0


def test_a_threshold_leaves_touched_words_alone_and_is_one_undo():
    pictolex.decide(run_of(ANIMALS | {"sol": {"sun": 0.9}}), rejected=[("pájaro", "dog")])
    with open_run("run") as run:
        edit("sol", "note", "?")
        before = decisions()
        assert accept_in_bulk(run, 0.6) == 2
        assert decisions() == before | {"perro": ("bulk", ["dog"], [], ""), "gato": ("bulk", ["kitten"], [], "")}
        assert build_feedback(run).bulk == {("perro", "dog"): 0.97, ("gato", "kitten"): 0.6}
        pictolex.decide("run", accepted=[("gato", "Cat")])
        assert decisions()["gato"][:2] == ("checked", ["Cat"]) and targets("gato") == ["Cat", "kitten"]
        assert undo() == ["gato"] and sorted(undo()) == ["gato", "perro"] and decisions() == before


@pytest.mark.parametrize("method", ["text", "auto"])
def test_every_output_follows_the_decisions_and_an_undo_restores_the_candidates(method, rng):
    source, target, pairs = rotated_spaces(rng, 200)
    (odd, _), (second, right), (bare, _), (renamed, answer), (weak, _) = pairs[100:105]
    words = [odd, second, bare, renamed, weak]
    pictolex.induce(vectors=(source, target), seed=pairs[:80], method=method, words=words, save="run")
    before = pictolex.translate("run", words)
    pictolex.decide(
        "run", accepted=[(odd, "typed by hand"), (odd, pairs[5][1]), ("new", "nuevo")], rejected=[(second, right)]
    )
    with open_run("run") as run:
        edit(bare, "none"), record_step(run, {entry(weak).id: [Action("bulk", targets(weak)[1])]})
        edit(renamed, "respell", "respelt")
        decided = decisions()
        lexicon = pictolex.reinduce("run")
        assert decisions() == decided and list(lexicon) == run.list_words() == [
            odd,
            second,
            bare,
            "respelt",
            weak,
            "new",
        ]
        for word in lexicon:
            assert [each.target for each in lexicon[word]][:2] == targets(word)[:2]
        assert (
            targets(odd)[:2] == ["typed by hand", pairs[5][1]] and lexicon[bare] == [] and right not in targets(second)
        )
        assert targets(renamed)[0] == answer
        if method == "auto":
            assert lexicon[odd][0].confidence == 1
            assert lexicon[weak][0].confidence == pytest.approx(before[weak].candidates[1].confidence) != 1
        while undo():
            pass
        assert run.list_words()[:5] == words and entry(second).candidates[0] == before[second].candidates[0]
    for word in (odd, bare, weak):
        assert [(each.target, each.confidence) for each in entry(word).candidates] == [
            (each.target, each.confidence) for each in before[word].candidates
        ]


def test_an_undo_during_a_reinduction_keeps_the_confidences():
    pictolex.decide(run_of(), accepted=[("gato", "cat")])
    with open_run("run") as run:
        learned = run.read_decisions()
        undo()
        replace_predictions(run, lexicon_of(ANIMALS | {"gato": {"cat": 1, "kitten": 0}}), learned)
    assert [(each.target, each.confidence) for each in entry("gato").translations] == [("kitten", 0.6), ("cat", 0.4)]


def test_a_decided_word_that_a_reinduction_passes_over_keeps_its_candidates():
    pictolex.decide(run_of(), accepted=[("gato", "cat")])
    with open_run("run") as run:
        replace_predictions(run, lexicon_of({"perro": {"dog": 0.9}}), run.read_decisions())
    assert [(each.target, each.confidence) for each in entry("gato").translations] == [("cat", 0.4), ("kitten", 0.6)]


def test_headwords_are_respelt_merged_and_parted_again():
    pictolex.decide(counted_run(), accepted=[("pero", "dog"), ("perrito", "puppy")])
    first = entry("perros")
    with open_run("run") as run:
        edit("pero", "respell", "perro")
        assert entry("pero").word == "perro" and entry("perro").headword.id == first.headword.id
        edit("perrito", "merge", "perro")
        edit("perro", "move", "banco", "perros")
        merged = entry("PERRITOS")
        assert (merged.word, merged.headword.count, merged.headword.forms) == (
            "perro",
            15,
            ("perro", "pero", "perritos"),
        )
        uses = [(each.target, each.count, each.checked) for each in merged.translations]
        assert uses == [("dog", 11, True), ("puppy", 1, True), ("but", 1, False)]
        assert entry("perros").word == "banco" and run.list_words() == ["perro", "banco", "Pedro"]
        assert (count_entries(run)["all"], count_entries(run)["checked"], count_entries(run)["open"]) == (3, 1, 2)
        assert build_feedback(run).headwords == {"pero": "perro", "perrito": "perro", "perros": "banco"}
        edit("perro", "respell", "pero")
        assert entry("perritos").word == "pero" and entry("perro").headword.id == first.headword.id
        for _ in range(4):
            undo()
        assert entry("perros") == first and run.list_words() == ["pero", "banco", "perrito", "Pedro"]
        edit("pero", "respell", "perro", author="Ana")
        pictolex.decide("run", rejected=[("perro", "but")], author="Ben")
        assert undo("Ana") == ["pero"] and decisions()["pero"] == ("checked", ["dog"], ["but"], "")


def test_a_merger_that_brings_no_decision_still_brings_its_forms():
    with open_run(counted_run()) as run:
        edit("perrito", "merge", "banco")
        assert entry("perritos").word == "banco" and listed(run, search="puppy") == ["banco"]
        undo()
        assert entry("perritos").word == "perrito" and listed(run, search="puppy") == ["perrito"]
        edit("perrito", "merge", "banco")
        edit("banco", "move", "perrito", "perritos")
        assert (entry("perritos").headword.count, entry("banco").headword.count) == (5, 20)


def test_changes_to_headwords_teach_a_reinduction():
    nouns = {"mbwa": "dog", "vibwa": "dogs", "paka": "cat", "simba": "lion", "tembo": "elephant", "nyani": "monkey"}
    verbs = {"lala": "sleeps", "kula": "eats", "imba": "sings", "cheza": "plays"}
    lines = [[f"{noun[side]} {verb[side]}" for noun in nouns.items() for verb in verbs.items()] for side in (0, 1)]
    pictolex.induce(parallel=lines, languages=("qaa", "qab"), save="run")
    with open_run("run") as run:
        edit(entry("vibwa").word, "merge", "mbwa")
        edit("paka", "respell", "Pakka")
        assert entry("mbwa").headword.count == 8
        lexicon = pictolex.reinduce("run")
        assert entry("mbwa").headword.count == lexicon.headword("vibwa").count == 8
        assert lexicon.headword("paka").text == entry("paka").word == "Pakka" and targets("paka")[0] == "cat"
        assert entry("Pakka").headword.count == 4 and list(lexicon) == run.list_words()
        undo()
        assert entry("paka").word == "paka" and targets("paka")[0] == "cat" and "Pakka" not in run.list_words()


def test_searches_filters_and_orders():
    with open_run(counted_run()) as run:
        assert listed(run, state="inconsistent") == ["banco"] and listed(run, search="PERROS") == ["pero"]
        assert [find_match(run, entry("pero"), search)[0] for search in ("PERROS", "pe")] == ["perros", ""]
        assert find_match(run, entry("pero"), "but") == ("but", entry("pero").candidates[1])
        pictolex.decide("run", rejected=[("banco", "bench")], accepted=[("Pedro", "Pépé")])
        assert count_entries(run)["inconsistent"] == 0 and listed(run, search="pepe") == ["Pedro"]
    words = {
        "ñu": {"gnu": 1},
        "mano": {"hand": 1},
        "nube": {"cloud": 0.9, "man": 0.1},
        "Árbol": {"woman": 1},
        "oso": {"man": 1},
    }
    with open_run(run_of(words, "other")) as run:
        assert listed(run, search="man") == ["oso", "nube", "mano", "Árbol"]
        assert listed(run, order="alphabet") == ["Árbol", "mano", "nube", "ñu", "oso"]


def test_the_estimate_learns_from_people_and_not_from_thresholds():
    run_of({f"w{number}": {"a": 0.8, "b": 0.1} for number in range(300)})
    with open_run("run") as run:
        assert (
            estimate_accuracy(run, 0.5).estimate.right == pytest.approx(240)
            and estimate_accuracy(run, 0.9).estimate.entries == 0
        )
        pictolex.decide("run", accepted=[(f"w{number}", "ab"[number % 2]) for number in range(100)])
        accept_in_bulk(run, 0.5)
        judged, estimate, sample = estimate_accuracy(run, 0.5)
    assert (judged, estimate.entries) == (100, 200) and estimate.low < 100 < estimate.high < 140
    assert len(set(sample)) == 20 and min(sample) > 100


def test_given_pairs_are_read_in_the_runs_direction():
    backwards = write_pairs("checked.tsv", [("en", "es"), ("dog", "perro")])
    pictolex.decide(run_of(), accepted=backwards)
    run_of(path="other", accepted=backwards)
    assert decisions() == decisions("other") == {"perro": ("checked", ["dog"], [], "")}
    with open_run("other") as run:
        assert build_feedback(run) == Feedback([("perro", "dog")], [], {}, [], {})


@pytest.mark.parametrize("name", ["sheet.tsv", "sheet.xlsx"])
def test_control_characters_survive_export_and_decide(name, cli):
    word, target = "a\x1b[2Jb", "c\x07d"
    pictolex.export(run_of({word: {target: 0.5}, "sol": {"sun": 0.5}}), name)
    if name.endswith("tsv"):
        write(name, Path(name).read_text("utf-8").replace("\tsuggested\t", "\taccept\t"))
    else:
        openpyxl = pytest.importorskip("openpyxl")
        book = openpyxl.load_workbook(name)
        for row in (2, 3):
            book.active.cell(row, [cell.value for cell in book.active[1]].index("decision") + 1, "accept")
        book.save(name)
    assert pictolex.decide("run", name).left_out == [] and decisions()[word] == ("checked", [target], [], "")
    output = cli("translate run", word)[1]
    assert "checked" in output and "\x1b" not in output and "\x07" not in output
