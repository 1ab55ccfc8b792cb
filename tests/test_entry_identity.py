"""Entries and senses keep their identifiers, decisions and authors through new text, respellings and merges."""

import os
from contextlib import suppress
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest
from made_up import parallel_text, write
from saved_runs import COUNTED, counted_run, decisions, edit, entry, targets, undo
from text_runs import text_run

import pictolex
from pictolex.core.entries import Headword
from pictolex.runs.store import open_run

# The same words after more text: "pero" and "perrito" have other lemmas, and "bancos" has become a word of its own.
RELEMMATIZED = {
    "bancos": (9, ("bancos",), {"bench": 6}),
    "perro": (30, ("perro", "perros", "pero"), {"dog": 20, "but": 9}),
    "banco": (20, ("banco",), {"bank": 12, "bench": 6}),
    "perritos": (9, ("perritos",), {"dog": 6, "puppy": 3}),
    "Pedro": (4, ("Pedro",), {"Peter": 4}),
}


def export_guids():
    """Return each headword's guid, and its senses' ids by gloss."""
    pictolex.export("run", "out.lift", min_confidence=0)
    return {
        element.findtext("lexical-unit/form/text"): (
            element.get("guid"),
            {sense.findtext("gloss/text"): sense.get("id") for sense in element.iter("sense")},
        )
        for element in ElementTree.parse("out.lift").iter("entry")
    }


def test_new_lemmas_keep_the_guids_and_the_decisions():
    pictolex.decide(counted_run(), accepted=[("pero", "dog")], rejected=[("perrito", "dog")])
    before, ids = export_guids(), [entry(word).id for word in COUNTED]
    counted_run(RELEMMATIZED)
    after = export_guids()
    assert [entry(word).id for word in ("perro", "banco", "perritos", "Pedro")] == ids
    assert (after["pero"], after["perritos"], after["banco"]) == (before["pero"], before["perrito"], before["banco"])
    assert entry("perro").word == "pero" and entry("perro").headword.count == 30  # it stays as it was checked
    assert decisions() == {"pero": ("checked", ["dog"], [], ""), "perritos": ("open", [], ["dog"], "")}
    assert targets("perritos") == ["puppy"] and after["bancos"][0] not in {guid for guid, _ in before.values()}


def test_a_rejection_follows_its_forms_into_another_entry_and_is_undone_there():
    pictolex.decide(counted_run(), rejected=[("perrito", "puppy")], author="Ana")
    for _ in range(2):
        counted_run({"pero": (15, ("perro", "perros", "perritos"), {"puppy": 9, "dog": 6})})
    assert targets("pero") == ["dog"] and entry("pero").decision.verdict_authors == {"puppy": "Ana"}
    undo("Ana")
    assert targets("pero") == ["puppy", "dog"] and decisions() == {}


def test_a_spelling_that_was_given_up_gets_a_new_guid():
    counted_run(), counted_run(RELEMMATIZED)
    counted_run(RELEMMATIZED | {"pero": (5, ("pero",), {"but": 5})})
    guids = export_guids()
    assert len({guid for guid, _ in guids.values()}) == len(guids) == 6


def test_a_sense_keeps_its_id_when_its_glosses_change():
    word = Headword("piedra", count=20)
    text_run({word: [("stone", 0.9, 9), ("rock", 0.8, 8)]}, columns={"sense_ids": [0, 0]})
    (sense_id,) = export_guids()["piedra"][1].values()
    text_run({word: [("boulder", 0.9, 9), ("rock", 0.8, 8), ("hail", 0.6, 3)]}, columns={"sense_ids": [4, 4, -1]})
    senses = export_guids()["piedra"][1]
    assert list(senses) == ["boulder; rock", "hail"] and senses["boulder; rock"] == sense_id


def test_a_look_up_and_a_respelling_leave_the_headwords_of_a_list_alone(rng):
    *sides, pairs = parallel_text(rng, 300, 40)
    words, (unlisted, answer) = [word for word, _ in pairs[:30]], pairs[35]
    pictolex.induce(parallel=sides, words=words, save="run")
    edit(words[3], "respell", "respelled")
    assert targets(unlisted)[0] == answer
    lexicon = pictolex.reinduce("run")
    assert list(lexicon) == [*words[:3], "respelled", *words[4:], unlisted]
    assert lexicon["respelled"][0].target == pairs[3][1]


@pytest.mark.parametrize(
    "change", [("note", "rare"), ("respell", "perro"), ("definition", "an animal", "but"), ("settle",)], ids=str
)
def test_no_other_edit_changes_a_verdict_or_its_author(change):
    pictolex.decide(counted_run(), accepted=[("pero", "dog")], author="Ana")
    edit("pero", "choose", "but", author="Ben")
    edit("pero", *change, author="Cy")
    decision = entry("pero").decision
    assert (decision.author, decision.verdict_authors) == ("Ben", {"but": "Ben"})
    assert decision.conflicts == (() if change == ("settle",) else (("Ana", "checked", "dog"),))


def test_a_merge_keeps_every_verdict_and_checks_nothing():
    pictolex.decide(counted_run(), accepted=[("perrito", "puppy"), ("perrito", "dog")], author="Ana")
    pictolex.decide("run", rejected=[("pero", "dog")], author="Ben")
    edit("perrito", "merge", "pero", author="Cy")
    decision = entry("pero").decision
    assert (decision.state, decision.verdict_authors) == ("open", {"puppy": "Ana", "dog": "Ben"})
    assert decision.conflicts == (("Ana", "checked", "dog"),)
    assert pictolex.export("run", "out.txt", only_checked=True) == (1, 1)
    edit("pero", "choose", "but", author="Cy")
    assert decisions()["pero"][:2] == ("checked", ["puppy", "but"])
    assert undo("Ana") == ["perrito"] and decisions()["pero"] == ("checked", ["but"], ["dog"], "")


def test_a_merge_cannot_form_a_cycle():
    counted_run()
    edit("perrito", "merge", "pero"), edit("pero", "move", "perrito", "perritos", author="Ana")
    edit("pero", "merge", "perrito")
    with pytest.raises(pictolex.InputError, match="into itself"):
        undo("Ana")
    with open_run("run") as run:
        assert run.list_words() == ["banco", "perrito", "Pedro"]


EDITS = ("accept", "reject", "choose", "none", "note", "respell", "merge", "move", "undo", "undo", "new text")
SPELLINGS = ("perro", "Perro", "pero", "perrito", "perritos", "bancos", "nuevo")


@pytest.mark.parametrize("seed", range(int(os.environ.get("PICTOLEX_TEST_SEEDS", "6"))))
def test_random_edits_and_new_text_lose_no_verdict_and_are_undone_whole(seed):
    def read_verdicts():
        with open_run("run") as run:
            return {
                (entry_id, target, decision.get_status(target))
                for entry_id, decision in run.read_decisions().items()
                for target in (*decision.accepted, *decision.rejected)
            }

    random = Random(seed)
    counted_run()
    for action in random.choices(EDITS, k=16):
        with open_run("run") as run:
            selected = run.find_entry(random.choice(run.list_words()))
        text = random.choice(SPELLINGS if action in ("respell", "merge", "move") else ("dog", "bench", "typed"))
        if action == "new text":
            verdicts = read_verdicts()
            counted_run(random.choice([COUNTED, RELEMMATIZED]))
            assert verdicts <= read_verdicts()
            continue
        with suppress(pictolex.InputError):  # such as for a spelling that another entry has
            form = random.choice(selected.headword.forms or ("",))
            undo() if action == "undo" else edit(selected.word, action, text, form)
    guids = export_guids()
    assert len({guid for guid, _ in guids.values()}) == len(guids)
    counted_run()
    with suppress(pictolex.InputError):
        while undo():
            pass
        assert decisions() == {}


def test_each_reviewer_edits_only_their_own_note():
    counted_run()
    edit("pero", "note", "ask Rosa", author="Ana"), edit("pero", "note", "rare", author="Ben")
    edit("pero", "note", "common", author="Ben")
    pictolex.export("run", "out.tsv")
    sheet = write("back.tsv", Path("out.tsv").read_text("utf-8").replace("ask Rosa | common", "common | archaic"))
    pictolex.decide("run", sheet, author="Cy")
    assert entry("pero").decision.notes == {"Ana": "ask Rosa", "Ben": "common", "Cy": "archaic"}
