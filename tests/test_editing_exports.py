"""Edits on their way to every export, and back from a sheet."""

import csv
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from made_up import write
from saved_runs import edit, entry, undo
from sense_runs import create_png, create_sense_run, list_senses, list_verdicts

import pictolex
from pictolex.formats.sheets import may_hold_edits
from pictolex.runs.decisions import add_entry, add_picture
from pictolex.runs.store import open_run


def get_sense_key(target, word="banco"):
    return next(candidate.sense_key for candidate in entry(word).candidates if candidate.target == target)


def export_text(suffix):
    pictolex.export("run", path := Path(f"out.{suffix}"))
    text = path.read_text("utf-8")
    path.unlink()
    return text


def edit_sheet(path, changes):
    """`changes` has the cells to set, by the row's source and first target."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(row | changes.get((row["source"], row["target"]), {}) for row in rows)


def test_the_edits_reach_every_export():
    create_sense_run()
    pictolex.export("run", "before.lift")  # a split must also move a sense that was exported before
    with open_run("run") as run:
        add_entry(run, "ñandú")
        add_picture(run, entry("banco"), create_png("red"), "Rosa, CC0")
    edit("ñandú", "correct", "rhea")
    edit("banco", "add glosses", "shoal")
    edit("banco", "definition", "a group of fish", "shoal")
    edit("banco", "merge sense", "bench", "seat")
    edit("banco", "swap senses", get_sense_key("shoal"), "bench")
    edit("banco", "homograph", "", "bank")
    edit("banco", "choose example", "3", "bank")
    edit("banco", "drop example", "0", "bank")
    create_sense_run()
    assert list_senses() == [[["shoal"], ["bench", "seat"]], [["bank"]]]
    for suffix in ("lift", "tbx", "html", "tsv"):
        text = re.sub(r"</?b>", "", export_text(suffix))
        assert all(part in text for part in ("ñandú", "rhea", "a group of fish", "BANCOS y perros")), suffix
        assert "El banco cierra" not in text, suffix
        assert re.search(r"[>\t]shoal[<\t].*[>\t]bench[<\t;].*[>\t]bank[<\t]", text, re.DOTALL), suffix
    assert "banco\tshoal" in export_text("txt") and "Rosa, CC0" in export_text("html")
    pictolex.export("run", "out.zip")
    with zipfile.ZipFile("out.zip") as archive:
        names = archive.namelist()
        lift = ElementTree.fromstring(archive.read(next(name for name in names if name.endswith(".lift"))))
    homographs = [element for element in lift.iter("entry") if element.findtext(".//text") == "banco"]
    glosses = [[gloss.findtext("text") for gloss in element.iter("gloss")] for element in homographs]
    assert glosses == [["shoal", "bench; seat"], ["bank"]] and sum(name.endswith(".jpg") for name in names) == 1
    pictolex.export("run", "out.xlsx")
    with zipfile.ZipFile("out.xlsx") as workbook:
        assert sum("media/" in name for name in workbook.namelist()) == 1


def test_a_sheet_is_imported_by_language_as_one_step():
    create_sense_run(("es", "en", "fi"))
    pictolex.export("run", "sheet.tsv")
    assert not may_hold_edits("sheet.tsv") and pictolex.decide("run", "sheet.tsv").words == 0
    edit_sheet("sheet.tsv", {("perro", "dog"): {"correction (fi)": "hurtta"}})
    assert may_hold_edits("sheet.tsv")
    edit_sheet("sheet.tsv", {("banco", "bench"): {"decision": "reject", "decision (fi)": "accept", "note": "ask"}})
    assert pictolex.decide("run", "sheet.tsv").words == 2
    assert list_verdicts("banco") == [("open", "not bench"), ("checked", "penkki")]
    assert list_verdicts("perro") == [("open",), ("checked", "hurtta", "not haukkua")]
    assert entry("banco").decision.note == "ask" and list_senses("perro") == [[["dog", "hurtta"]]]
    assert sorted(undo()) == ["banco", "perro"] and undo() == []
    pictolex.decide("run", write("own.csv", "source,target,decision,target (old)\nperro,koira,yes,x\n"), language="fi")
    assert list_verdicts("perro") == [("open",), ("checked", "koira")]
