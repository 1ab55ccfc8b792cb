"""Decisions in a run that has several gloss languages."""

from pathlib import Path
from unittest.mock import Mock

import pytest
from made_up import write
from saved_runs import edit, entry, undo
from sense_runs import create_sense_run, list_senses, list_verdicts, list_words

import pictolex
from pictolex.runs.decisions import accept_in_bulk, build_feedback
from pictolex.runs.estimates import estimate_accuracy
from pictolex.runs.listing import count_entries
from pictolex.runs.store import open_run
from pictolex.web.app import make_app
from pictolex.web.guard import Tokens

TAGS = "es", "en", "fi"


def test_each_language_has_its_own_verdicts_conflicts_and_feedback():
    create_sense_run(TAGS)
    edit("banco", "choose", "bench", author="Ana")
    edit("banco", "choose", "pankki", author="Aino", language="fi")
    edit("banco", "choose", "penkki", author="Eero", language="fi")
    edit("perro", "none", author="Ana")
    pictolex.decide("run", rejected=[("perro", "HAUKKUA")], language="FI", author="Aino")
    assert list_verdicts("banco") == [("checked", "bench"), ("checked", "penkki")]
    assert list_verdicts("perro") == [("no translation",), ("open", "not haukkua")]
    assert (list_words(state="disputed"), list_words(state="disputed", language="fi")) == ([], ["banco"])
    assert list_words(state="open", order="surest", language="fi") == ["perrito", "perro"]
    assert list_words(search="penk") == ["banco"]
    with open_run("run") as run:
        assert accept_in_bulk(run, 0.9, "Aino", "fi") == 1 and count_entries(run)["bulk"] == 0
        assert [estimate_accuracy(run, 0, language).judged_count for language in ("", "fi")] == [2, 2]
        english, finnish = map(build_feedback(run).select_language, ("", "fi"))
    assert (english.accepted, english.rejected, english.untranslatable) == ([("banco", "bench")], [], ["perro"])
    assert (finnish.accepted, finnish.rejected) == ([("banco", "penkki")], [("perro", "haukkua")])
    assert list(finnish.bulk) == [("perrito", "koira")] and not english.bulk
    sheet = write("late.csv", "source,target,decision\nperro,dog,accept\n")
    assert "Ana's decision" in pictolex.decide("run", sheet, author="Ben").left_out[0]
    undo("Eero")
    assert list_verdicts("banco") == [("checked", "bench"), ("checked", "pankki")]
    with pytest.raises(pictolex.InputError, match="gloss languages are en, fi"):
        pictolex.decide("run", accepted=[("perro", "Hund")], language="de")


def test_an_added_language_joins_the_senses_and_leaves_every_decision():
    create_sense_run()
    edit("banco", "correct", "bench, bank")
    edit("banco", "definition", "for money", "bank")
    edit("perrito", "correct", "puppy")
    before = entry("banco").decision
    create_sense_run(TAGS)
    assert entry("banco").decision == before and list_senses() == [[["bench", "penkki"], ["bank", "pankki"]]]
    assert [candidate.definition for candidate in entry("banco").candidates if candidate.sense_key == "bank"] == [
        "for money",
        "",
    ]
    assert list_senses("perrito") == [[["puppy", "koira"]]]
    assert len(list_words(state="open", language="fi")) == 3 and list_words(state="open") == ["perro"]


def test_a_correction_in_one_language_stays_in_the_sense_of_the_other():
    create_sense_run(TAGS)
    edit("perro", "choose", "koira", language="fi")
    assert list_senses("perro") == [[["dog", "koira"]]]
    edit("perro", "correct", "hound")
    create_sense_run(TAGS, is_new_text=False)
    assert list_senses("perro") == [[["hound", "koira"]]]
    assert undo() == undo() == ["perro"] and list_senses("perro") == [[["dog", "haukkua"]]]


def test_translate_prints_each_language(cli):
    create_sense_run(TAGS)
    edit("perrito", "reject", "dog")
    assert cli("translate run perritos")[1].splitlines() == [
        "perritos\t\t\tno candidates\ten",
        "perritos\tkoira\t96%\tsuggested\tfi",
    ]
    assert cli("translate run perritos --language fi")[1] == "perritos\tkoira\t96%\tsuggested\n"


def test_a_download_is_named_for_the_languages_that_it_has():
    tokens, jobs = Tokens(), Mock(**{"status.return_value": {}})
    client = make_app(Path(create_sense_run(TAGS)), "Ana", tokens, jobs).test_client()
    for choices in ({}, {"gloss_languages": "fi"}, {"reverse": True}):
        body = {"format": "csv", "source": "", "target": ""} | choices
        assert client.post(f"/api/jobs/export?token={tokens.lasting}", json=body).status_code == 200
    names = [call.args[0] for call in jobs.export.call_args_list]
    assert names == ["run.es-en-fi.csv", "run.es-fi.csv", "run.en-es.csv"]
