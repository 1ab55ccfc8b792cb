"""Homographs, senses, term statuses, segments and pictures in each export."""

import base64
import csv
import io
import re
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up import draw_folders, parallel_text, write, write_pairs
from PIL import Image
from saved_runs import edit, entry, run_of
from text_runs import TERMS, text_run

import pictolex
from pictolex.core.entries import Headword
from pictolex.formats.dictionaries import read_dictionary
from pictolex.runs.decisions import add_entry, add_picture
from pictolex.runs.listing import list_entry_ids
from pictolex.runs.store import open_run

TURKISH = {
    Headword("iç", count=40): [
        ("inside", 0.9, 20, "evin içinde", "inside the house"),
        ("drink", 0.8, 12, "su iç", "drink water"),
        ("interior", 0.6, 1),
        ("water", 0.3, 6),
    ],
    Headword("taş", count=9): [("stone", 0.9, 9)],
    Headword("içinde", count=9): [("the", 0.4, 6)],
}
COLUMNS = {"parts_of_speech": ["NOUN", "VERB", "NOUN", "NOUN", "NOUN", "DET"], "sense_ids": [0, 1, 0, -1, -1, -1]}


def read_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_lift_entries(path):
    return [
        (
            element.findtext("lexical-unit/form/text") + element.get("order", ""),
            [
                (next((info.get("value") for info in s.iter("grammatical-info")), None), s.findtext("gloss/text"))
                for s in element.iter("sense")
            ],
        )
        for element in ElementTree.parse(path).iter("entry")
    ]


def read_concepts(path):
    """Return the target terms of each concept, with their statuses."""
    return [
        [
            (term.findtext("{*}term"), term.findtext("{*}termNote[@type='administrativeStatus']").partition("Term")[0])
            for term in concept[-1]
        ]
        for concept in ElementTree.parse(path).find(".//{*}body")
    ]


def test_the_book_lift_and_tbx_have_the_same_homographs_and_senses():
    text_run(TURKISH, ("tr", "en"), COLUMNS)
    assert [pictolex.export("run", name).pairs for name in ("a.html", "a.lift", "a.tbx", "a.tsv")] == [4, 4, 4, 6]
    book = " ".join(re.sub("<[^>]+>", "", Path("a.html").read_text("utf-8")).split())
    assert "iç1 n. inside, interior ? (52% of uses) evin içinde inside the house (ref 0) iç2 v. drink" in book
    assert read_lift_entries("a.lift") == [
        ("iç1", [("Noun", "inside; interior")]),
        ("iç2", [("Verb", "drink")]),
        ("taş", [("Noun", "stone")]),
    ]
    assert ElementTree.parse("a.lift").find(".//example").get("source") == "ref 0"
    assert set(read_dictionary("a.lift").pairs) == set(read_dictionary("a.tbx").pairs)
    assert read_concepts("a.tbx")[:2] == [[("inside", "preferred"), ("interior", "admitted")], [("drink", "preferred")]]
    columns = "target", "part of speech", "homograph", "sense", "reference"
    assert [tuple(map(row.get, columns)) for row in read_rows("a.tsv")[:4]] == [
        ("inside", "NOUN", "1", "1", "ref 0"),
        ("interior", "NOUN", "1", "1", ""),
        ("water", "NOUN", "1", "2", ""),
        ("drink", "VERB", "2", "", "ref 1"),
    ]


def test_a_reviewer_sets_a_senses_part_of_speech_and_definition():
    text_run(TURKISH, ("tr", "en"), COLUMNS)
    edit("iç", "part of speech", "NOUN", "drink"), edit("iç", "definition", "the inner part", "interior")
    text_run(TURKISH, ("tr", "en"), COLUMNS)
    for name in ("a.html", "a.lift", "a.tbx", "a.tsv"):
        pictolex.export("run", name)
        assert "the inner part" in Path(name).read_text("utf-8")
    assert read_lift_entries("a.lift")[0] == ("iç", [("Noun", "inside; interior"), ("Noun", "drink")])


def test_a_sheet_brings_back_parts_of_speech_and_reports_unknown_ones():
    pictolex.export(text_run(TURKISH, ("tr", "en"), COLUMNS), "a.tsv")
    sheet = Path("a.tsv").read_text("utf-8").replace("VERB", "adj.").replace("DET", "article")
    result = pictolex.decide("run", write("a.tsv", sheet))
    assert result.words == 1 and "cannot be 'article'" in result.left_out[0]
    assert [candidate.part_of_speech for candidate in entry("iç").candidates] == ["NOUN", "ADJ", "NOUN", "NOUN"]


def test_an_inflected_translation_is_found_marked_and_rejected():
    with open_run(text_run({Headword("decir", count=9): [("say", 0.9, 9, "dijo", "he said")]}, ("es", "en"))) as run:
        run.execute("INSERT INTO target_forms VALUES ('', 'said', 'say')")
        assert list_entry_ids(run, "Said") == [entry("decir").id]
    pictolex.export("run", "a.html")
    assert all(part in Path("a.html").read_text("utf-8") for part in ("<b>said</b>", 'data-forms="said"'))
    pictolex.decide("run", rejected=[("decir", "said")])
    assert entry("decir").decision.rejected == ("say",)


def test_an_exported_sense_stays_in_its_entry_when_the_ranking_changes():
    def export_parents():
        pictolex.export("run", "a.lift")
        return {
            s.findtext("gloss/text"): e.get("guid")
            for e in ElementTree.parse("a.lift").getroot()
            for s in e.iter("sense")
        }

    text_run(TURKISH, ("tr", "en"), COLUMNS)
    before = export_parents()
    pictolex.decide("run", accepted=[("iç", "drink"), ("iç", "inside"), ("iç", "interior")])
    assert export_parents() == before and len(set(before.values())) == 3


@pytest.mark.parametrize("version", [2008, 2019])
def test_a_term_is_preferred_admitted_or_forbidden(version):
    with open_run(text_run(TERMS)) as run:
        run.set_metadata(has_list=True)
    term = "confirmed case"
    pictolex.decide(
        "run", accepted=[(term, "cas attesté"), (term, "cas confirmé")], rejected=[(term, "cas avéré"), (term, "x")]
    )
    pictolex.export("run", "a.tbx", tbx_version=version)
    assert read_concepts("a.tbx")[0] == [
        ("cas attesté", "preferred"),
        ("cas confirmé", "admitted"),
        ("cas avéré", "deprecated"),
    ]
    assert [target for source, target in read_dictionary("a.tbx").pairs if source == term] == [
        "cas attesté",
        "cas confirmé",
    ]
    assert not re.search("processStatus|properNoun", Path("a.tbx").read_text("utf-8"))


def test_a_sheet_lists_the_segments_to_correct():
    def list_segments():
        pictolex.export("run", "fix.tsv", segments=True)
        return [[*row.values()][1:7] for row in read_rows("fix.tsv")]

    text_run(TERMS, columns={"sense_ids": [0] * sum(map(len, TERMS.values()))})
    assert list_segments() == [
        ["cas confirmé", "cas avéré", "other way", "ref 1", "A confirmed case.", "Un cas avéré."]
    ]
    pictolex.decide("run", accepted=[("confirmed case", "cas avéré")], rejected=[("confirmed case", "cas confirmé")])
    assert [row[:4] for row in list_segments()] == [["cas avéré", "cas confirmé", "forbidden", "ref 0"]]
    Path("fix.tsv").write_bytes(Path("fix.tsv").read_bytes().rstrip(b"\n") + b"Deux cas.\n")
    with pytest.raises(pictolex.InputError, match="may hold edits"):
        list_segments()


def test_a_memory_has_every_sentence_pair_with_its_reference(rng):
    tmx = pytest.importorskip("translate.storage.tmx")
    source, target, _ = parallel_text(rng, 60, 20)
    source[3] += ' & "more"'
    references = [f"MAT 1:{verse}" for verse in range(1, 61)]
    paths = [
        write_pairs(f"{side}.tsv", zip(references, lines, strict=True)) for side, lines in enumerate((source, target))
    ]
    pictolex.induce(parallel=paths, words=source[0].split()[:1], method="co-occurrence", save="run")
    assert str(pictolex.export("run", "memory.tmx")) == "Wrote 60 segments."
    units = [(unit.getid(), unit.source, unit.target) for unit in tmx.tmxfile.parsefile("memory.tmx").units]
    assert units == list(zip(references, source, target, strict=True))
    with pytest.raises(pictolex.InputError, match="no sentence pairs"):
        pictolex.export(run_of(path="other"), "other.tmx")


def test_pictures_are_fit_to_print_and_have_no_metadata(rng, tiny_model):
    draw_folders(rng, [("perro", "dog")])
    exif = Image.Exif()
    exif.get_ifd(0x8825)[2], exif[0x0112] = (4.0, 3.0, 2.0), 6  # a latitude, and a quarter turn
    Image.new("RGB", (3000, 2000), "red").save("source/perro/0.jpg", exif=exif, comment=b"home", xmp=b"<x>home</x>")
    run_of(images="source", encoder=tiny_model)
    pictolex.export("run", "book.html"), pictolex.export("run", "lift/a.lift")
    embedded = base64.b64decode(re.search('base64,([^"]+)', Path("book.html").read_text("utf-8"))[1])
    for jpeg in (embedded, *map(Path.read_bytes, Path("lift/pictures").iterdir())):
        image = Image.open(io.BytesIO(jpeg))
        assert image.size == (683, 1024) and not image.getexif() and b"home" not in jpeg


def make_every_edit():
    """Reorder and merge senses, split a homograph, change the examples, and add a word and a picture."""
    edit("iç", "part of speech", "NOUN", "drink")
    edit("iç", "merge sense", "inside", "water")
    edit("iç", "swap senses", "inside", "drink")
    edit("iç", "definition", "a beverage", "drink")
    edit("iç", "add glosses", "heart")
    edit("iç", "homograph", "", "heart#1")
    edit("iç", "drop example", "1", "drink")
    edit("iç", "choose example", "0", "drink")
    Image.new("RGB", (40, 30), "red").save(picture := io.BytesIO(), "PNG")
    with open_run("run") as run:
        add_entry(run, "kedi")
        add_picture(run, run.find_entry("iç"), picture.getvalue(), "Own drawing")
    edit("kedi", "add glosses", "cat")
    edit("kedi", "part of speech", "NOUN", "cat")


def test_every_edit_reaches_every_export():
    text_run(TURKISH, ("tr", "en"), COLUMNS)
    pictolex.export("run", "before.lift")
    make_every_edit()
    pictolex.export("run", "changes.lift", only_new=True)
    for name in ("a.lift", "a.html", "a.tbx", "a.tsv", "a.xlsx", "a.txt"):
        pictolex.export("run", name)
    assert [item for item in read_lift_entries("a.lift") if item[0] != "taş"] == [
        ("iç1", [("Noun", "drink"), ("Noun", "inside; interior")]),
        ("iç2", [(None, "heart")]),
        ("kedi", [("Noun", "cat")]),
    ]
    for lift in map(ElementTree.parse, ("a.lift", "changes.lift")):
        sense = lift.find(".//sense[definition]")
        assert [text.text for text in sense.findall("example/form/text")] == ["evin içinde"]
        assert lift.findtext(".//illustration/label/form/text") == "Own drawing"
    book = " ".join(re.sub("<[^>]+>", "", Path("a.html").read_text("utf-8")).split())
    assert re.search(
        "Own drawing iç1 n. 1 drink .* a beverage evin içinde .* 2 inside.* iç2 heart ✓ .* kedi n. cat", book
    )
    assert "su iç" not in book
    concepts = [concept[0][0] for concept in read_concepts("a.tbx")]
    assert concepts == ["drink", "inside", "heart", "stone", "cat"]
    columns = "target", "homograph", "sense", "definition", "example"
    rows = [tuple(map(row.get, columns)) for row in read_rows("a.tsv") if row["source"] in ("iç", "kedi")]
    assert rows[0] == ("drink", "1", "1", "a beverage", "evin içinde")
    assert [row[:3] for row in rows[1:]] == [
        *((target, "1", "2") for target in ("inside", "interior", "water")),
        ("heart", "2", ""),
        ("cat", "", ""),
    ]
    assert any(name.startswith("xl/media/") for name in zipfile.ZipFile("a.xlsx").namelist())
    assert {"kedi\tcat", "iç\theart"} <= set(Path("a.txt").read_text("utf-8").splitlines())


def test_edits_reach_the_senses_that_fieldworks_already_has():
    text_run(TURKISH, ("tr", "en"), COLUMNS)
    pictolex.export("run", "project.lift")
    shutil.rmtree("run")
    text_run(TURKISH, ("tr", "en"), COLUMNS, seed="project.lift")
    make_every_edit()
    pictolex.export("run", "changes.lift", only_new=True)
    lift = ElementTree.parse("changes.lift")
    sense = lift.find(".//sense[definition]")
    assert sense.get("id") == ElementTree.parse("project.lift").findall(".//sense")[1].get("id")
    assert sense.find("grammatical-info").get("value") == "Noun"
    assert [text.text for text in sense.findall("example/form/text")] == ["evin içinde"]
    assert lift.find(".//illustration") is not None
    assert [element.findtext(".//gloss/text") for element in lift.findall("entry[@order='3']")] == ["heart"]
