"""Edits to words, senses, examples and pictures: each is logged, can be undone, lasts, and reaches the exports."""

from pathlib import Path

import pytest
from saved_runs import counted_run, edit, entry, run_of, undo
from sense_runs import SEGMENTS, create_png, create_sense_run, list_senses, list_words

import pictolex
from pictolex.core.entries import Headword
from pictolex.runs.decisions import add_entry, add_picture
from pictolex.runs.duplicates import find_duplicates
from pictolex.runs.occurrences import iter_occurrences
from pictolex.runs.store import open_run

UNEDITED = [[["bank"], ["bench"], ["seat"]]]


def test_senses_are_added_merged_reordered_and_split_and_each_step_is_undone():
    create_sense_run()
    states = [list_senses()]
    for action, text, subject, expected in [
        ("add glosses", "shoal، school", "", [[["bank"], ["bench"], ["seat"], ["shoal", "school"]]]),
        ("merge sense", "bench", "seat", [[["bank"], ["bench", "seat"], ["shoal", "school"]]]),
        ("swap senses", "bank", "bench", [[["bench", "seat"], ["bank"], ["shoal", "school"]]]),
        ("homograph", "", "bank", [[["bench", "seat"], ["shoal", "school"]], [["bank"]]]),
        ("move gloss", "", "seat", [[["bench"], ["shoal", "school"], ["seat"]], [["bank"]]]),
        ("homograph", "bench", "bank", [[["bench"], ["shoal", "school"], ["bank"], ["seat"]]]),
    ]:
        edit("banco", action, text, subject)
        states.append(list_senses())
        create_sense_run()
        assert states[-1] == list_senses() == expected, action
    assert entry("banco").decision.state == "open"
    while states.pop() and states:
        assert undo() == ["banco"] and list_senses() == states[-1]
    assert list_senses() == UNEDITED


def test_a_merged_sense_keeps_its_definition_part_of_speech_and_example():
    create_sense_run()
    edit("banco", "definition", "for several people", "bench")
    edit("banco", "definition", "to sit on", "seat")
    edit("banco", "part of speech", "NOUN", "seat")
    edit("banco", "choose example", "3", "seat")
    edit("banco", "merge sense", "bench", "seat")
    bench = entry("banco").candidates[1]
    assert (bench.definition, bench.part_of_speech, bench.lines) == ("for several people; to sit on", "NOUN", (3, 1))


@pytest.mark.parametrize(
    ("action", "text", "subject", "message"),
    [
        ("merge sense", "bank", "bank", "into itself"),
        ("swap senses", "the", "bank", "has no sense 'the'"),
        ("add glosses", " ", "", "Type a gloss"),
        ("move gloss", "bank", "pew", "not a translation"),
        ("choose example", "99", "bank", "no segment"),
        ("choose example", "9" * 30, "bank", "no segment"),
        ("distinguish", "banco", "", "no headword"),
    ],
)
def test_an_invalid_edit_is_refused_and_not_logged(action, text, subject, message):
    create_sense_run()
    with pytest.raises(pictolex.InputError, match=message):
        edit("banco", action, text, subject)
    assert undo() == []


def test_an_added_word_and_picture_last_through_reinduction_until_they_are_undone():
    run_of()
    with open_run("run") as run:
        assert add_entry(run, "perro") == entry("perro").id and undo() == []
        add_entry(run, " ñandú ")
        with pytest.raises(pictolex.InputError, match="not a picture"):
            add_picture(run, entry("ñandú"), b"text")
        add_picture(run, entry("ñandú"), create_png("red"))
    edit("gato", "definition", "a young cat", "kitten")  # a suggestion that the method will not make again
    pictolex.reinduce("run")
    assert entry("gato").translations[0].definition == "a young cat" and undo() == ["gato"]
    assert entry("ñandú").decision.pictures == (1,)
    edit("ñandú", "merge", "perro")
    assert entry("perro").decision.pictures == (1,)
    edit("perro", "remove picture", "1")
    assert entry("perro").decision.pictures == ()
    assert [undo() for _ in range(3)] == [["perro"], ["ñandú"], ["ñandú"]] and "ñandú" in list_words()
    assert undo() == ["ñandú"] and "ñandú" not in list_words()


def test_occurrences_are_whole_forms_and_chosen_examples_follow_their_sentences():
    create_sense_run()
    with open_run("run") as run:
        assert list(iter_occurrences(run, entry("banco").headword)) == [0, 1, 3]
        assert list(iter_occurrences(run, Headword("de madera"))) == [1]
    edit("banco", "choose example", "3", "bank")
    edit("banco", "drop example", "1", "bench")
    create_sense_run(segments=SEGMENTS[::-1])
    assert [candidate.lines for candidate in entry("banco").candidates[:2]] == [(2, 5), ()]
    assert b"BANCOS" in Path("run/run.sqlite").read_bytes()
    create_sense_run(segments=[("Otra.", "Another."), *SEGMENTS[:3], *SEGMENTS[4:]])
    assert entry("banco").candidates[0].lines == (1,) and b"BANCOS" not in Path("run/run.sqlite").read_bytes()


def test_duplicates_are_proposed_until_they_are_merged_or_distinguished():
    counted_run(
        {
            "perro": (9, ("perro", "perros"), {"dog": 8}),
            "can": (3, ("can",), {"dog": 3}),
            "perrito": (5, ("perritos",), {"dog": 3}),
            "pero": (30, ("pero",), {"but": 29}),
        }
    )
    assert list_words(state="duplicates") == ["perro", "perrito"]
    edit("perrito", "distinguish", "perro")
    with open_run("run") as run:
        assert list_words(state="duplicates") == [] and find_duplicates(run, entry("perro")) == []
        undo()
        assert find_duplicates(run, entry("perro")) == [entry("perrito").id]
        assert find_duplicates(run, run.get_entry(add_entry(run, "perros"))) == [entry("perro").id]
    edit("perro", "absorb", "perrito")
    assert list_words(state="duplicates") == [] and entry("perrito").word == "perro"


def test_frequent_and_doubtful_words_are_reviewed_first():
    counted_run(
        {
            "y": (1000, ("y",), {"and": 990}),
            "banco": (50, ("banco",), {"bank": 25}),
            "gato": (4, ("gato",), {"cat": 1}),
            "pez": (4, ("pez",), {"fish": 4}),
        }
    )
    assert list_words(order="impact") == ["banco", "gato", "y", "pez"]
