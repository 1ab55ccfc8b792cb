"""No command loses a reviewer's work, replaces a run's languages, or leaks what was removed or is private."""

import shutil
import sqlite3
import threading
from pathlib import Path

import pytest
from made_up import parallel_text, write
from saved_runs import decisions, edit, run_of
from text_runs import TERMS, text_run

import pictolex
from pictolex.runs import saving
from pictolex.runs.store import open_run

WRITERS = {
    "induce": lambda path: pictolex.induce(words=["perro"], candidates=["dog"], method="spelling", output=path),
    "induce with save": lambda path: run_of(output=path),
    "examples": lambda path: pictolex.induce(
        parallel=(["a b"] * 2, ["c d"] * 2), method="co-occurrence", examples=path
    ),
    "reinduce": lambda path: pictolex.reinduce("run", output=path),
    "export": lambda path: pictolex.export("run", path),
}


def write_edited_sheet(path="sheet.csv"):
    pictolex.export("run", "exported.csv")
    return write(path, Path("exported.csv").read_text("utf-8").replace("suggested", "accept", 1))


@pytest.mark.parametrize("writer", WRITERS)
def test_no_output_replaces_unimported_edits(writer):
    run_of()
    content = write_edited_sheet().read_bytes()
    with pytest.raises(pictolex.InputError, match="never imported"):
        WRITERS[writer]("sheet.csv")
    assert Path("sheet.csv").read_bytes() == content
    for path in ("exported.csv", "exported.csv", write("empty.csv", "")):
        WRITERS[writer](path)


def test_edits_made_during_the_work_are_not_replaced(monkeypatch):
    run_of()
    store_evidence = saving.store_evidence
    monkeypatch.setattr(saving, "store_evidence", lambda *args: (store_evidence(*args), write_edited_sheet()))
    with pytest.raises(pictolex.InputError, match="never imported"):
        run_of(output="sheet.csv")


def test_an_imported_sheet_may_be_replaced():
    pictolex.decide(run_of(), write_edited_sheet())
    pictolex.reinduce("run", output="sheet.csv")
    assert Path("sheet.csv").read_text("utf-8-sig").startswith("source,rank,target")


def test_saving_again_without_languages_keeps_the_lemmatizer():
    nouns = {"perros": "dogs", "perro": "dog", "gatos": "cats", "casas": "houses", "niños": "children"}
    verbs = {"fueron": "went", "tienen": "have", "hicieron": "made"}
    lines = [[f"{noun[side]} {verb[side]}" for noun in nouns.items() for verb in verbs.items()] for side in (0, 1)]
    expected = pictolex.induce(parallel=lines, languages=("es", "en"), save="run")
    assert "tener" in list(expected) and list(pictolex.induce(parallel=lines, save="run")) == list(expected)
    with open_run("run") as run:
        assert run.tags == ("es", "en")


@pytest.mark.parametrize("tags", [None, ("qaa", "qab")])
def test_text_in_another_language_does_not_replace_a_reviewed_run(tags, rng):
    source, target, pairs = parallel_text(rng, 200, 30)
    options = {"method": "co-occurrence", "save": "run"}
    pictolex.induce(parallel=(source[:100], target[:100]), languages=tags, **options)
    pictolex.decide("run", accepted=pairs[:1])
    before = sorted(Path("run").rglob("*"))
    other = [" ".join(f"{word}x" for word in line.split()) for line in source]
    with pytest.raises(pictolex.InputError, match="source text seems to be in another language"):
        pictolex.induce(parallel=(other, target), **options)
    assert sorted(Path("run").rglob("*")) == before
    pictolex.induce(parallel=(source[100:], target[100:]), **options)
    assert list(decisions()) == [pairs[0][0]]


def test_a_concurrent_save_is_checked_against_the_first(monkeypatch):
    errors, store_evidence = [], saving.store_evidence

    def save_without_seed():
        with pytest.raises(pictolex.InputError, match="would delete: `seed`") as error:
            run_of()
        errors.append(error)

    def store_while_the_other_starts(*args):
        monkeypatch.setattr(saving, "store_evidence", store_evidence)
        other.start(), other.join(0.3)
        store_evidence(*args)

    other = threading.Thread(target=save_without_seed)
    monkeypatch.setattr(saving, "store_evidence", store_while_the_other_starts)
    run_of(seed=[("perro", "dog")])
    other.join()
    assert len(errors) == 1


def test_removed_text_cannot_be_read_in_the_run(rng):
    source, target, pairs = parallel_text(rng, 200, 30)
    private = [[f"{line} confidential{side}" for line in lines[:100]] for side, lines in enumerate((source, target))]
    options = {"method": "co-occurrence", "top": 40, "save": "run"}
    pictolex.induce(parallel=(private[0] + source[100:], private[1] + target[100:]), **options)
    pictolex.decide("run", accepted=pairs[:5], rejected=[(pairs[6][0], pairs[7][1])])
    pictolex.export("run", "out.lift")
    assert b"confidential0" in Path("run/run.sqlite").read_bytes()
    pictolex.induce(parallel=(source[100:], target[100:]), **options)
    assert not [path for path in Path("run").rglob("*") if path.is_file() and b"confidential" in path.read_bytes()]


def test_a_migration_removes_text_that_was_deleted_earlier():
    shutil.unpack_archive(Path(__file__).parent / "stores/run-2.zip", "run")
    database = sqlite3.connect("run/run.sqlite", autocommit=True)
    database.execute("PRAGMA secure_delete = OFF")
    database.execute("INSERT INTO lines VALUES (99, ?, '')", ["confidential " * 50_000])
    database.execute("DELETE FROM lines WHERE id = 99"), database.close()
    assert b"confidential" in Path("run/run.sqlite").read_bytes()
    assert decisions() and b"confidential" not in Path("run/run.sqlite").read_bytes()


def test_a_termbase_has_notes_only_on_request():
    text_run(TERMS), edit("Wuhan", "note", "the client is wrong")
    assert pictolex.export("run", "out.tbx").left_out == {"reviewers' notes": 1}
    assert b"client" not in Path("out.tbx").read_bytes()
    pictolex.export("run", "out.tbx", notes=True)
    assert b"the client is wrong" in Path("out.tbx").read_bytes()
