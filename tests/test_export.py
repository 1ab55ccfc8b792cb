import csv
import errno
import gzip
import io
import os
import re
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from made_up import draw_folders, write
from openpyxl.comments import Comment
from openpyxl.styles import PatternFill
from saved_runs import ANIMALS, decisions, edit, run_of
from text_runs import TERMS, text_run

import pictolex
from pictolex.core.entries import Headword
from pictolex.corpus.concordance import build_concordance_line
from pictolex.formats.dictionaries import read_dictionary
from pictolex.formats.downloads import Credit, write_credits
from pictolex.formats.xml_files import XML_LANG
from pictolex.runs.decisions import accept_in_bulk
from pictolex.runs.store import open_run

PREFERRED, ADMITTED = "preferredTerm-admn-sts", "admittedTerm-admn-sts"
AWKWARD = {
    "=SUM(A1)": {"@home": 0.5},
    "-ito": {"+1": 0.5},
    "'=x": {"#N/A": 0.5},
    'a "b"; c': {"<b>&amp;": 0.5},
    "007": {"TRUE": 0.5},
    "كلب": {"כלב": 0.5},
}


@pytest.fixture
def reviewed():
    pictolex.decide(run_of(), accepted=[("gato", "cat"), ("gato", "tom cat")], rejected=[("pájaro", "bird")])
    with open_run("run") as run:
        accept_in_bulk(run, 0.95)
    edit("duende", "none"), edit("gato", "note", "male\n<too>")
    return [("perro", "dog"), ("gato", "cat"), ("gato", "tom cat"), ("pájaro", "dog"), ("oso", "bare")]


def table(path):
    if path.endswith(".xlsx"):
        return [["" if cell is None else cell for cell in row] for row in openpyxl.load_workbook(path).active.values]
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.endswith(".tsv") else ","))


def edited(path, edits, added=(), separator=";"):
    """A colleague's copy of an exported table. `edits` has new cells by a row's source and target."""
    header, *rows = table(path)
    rows = [dict(zip(header, row, strict=True)) | edits.get((row[0], row[1]), {}) for row in rows]
    with Path("back.csv").open("w", encoding="utf-8", newline="") as file:
        file.write("Checked in March\n\n")
        sheet = csv.DictWriter(file, header, delimiter=separator)
        sheet.writeheader(), sheet.writerows([*reversed(rows), *added])
    return "back.csv"


@pytest.mark.parametrize("name", ["out.tsv", "out.csv", "out.xlsx"])
def test_tables_mark_what_was_checked(name, reviewed, cli):
    assert cli("export run -o", name)[0] == 0
    assert [[*row[:4], row[7]] for row in table(name)[1:]] == [
        ["perro", "dog", "no", "bulk", ""],
        ["gato", "cat", "yes", "checked", "male <too>"],
        ["gato", "tom cat", "yes", "checked", "male <too>"],
        ["pájaro", "dog", "no", "suggested", ""],
        ["oso", "bare", "no", "suggested", ""],
        ["duende", "", "yes", "no translation", ""],
    ]
    assert cli("export run --reverse --min-confidence 0.1 -o", name)[0] == 0
    assert [row[:3] for row in table(name)[1:]] == [
        ["bare", "oso", "no"],
        ["cat", "gato", "yes"],
        ["dog", "perro", "no"],
        ["tom cat", "gato", "yes"],
    ]


@pytest.mark.parametrize("name", ["out.tsv", "out.csv", "out.xlsx", "out.tbx", "out.lift"])
def test_words_stay_text_and_come_back(name):
    pictolex.export(run_of(AWKWARD), name)
    pairs = [(word, *own) for word, own in AWKWARD.items()]
    assert read_dictionary(name).pairs == pairs
    if name.endswith("xlsx"):
        cells = [row[:2] for row in openpyxl.load_workbook(name).active.iter_rows(min_row=2)]
        assert [(a.value, b.value) for a, b in cells] == pairs and {c.data_type for row in cells for c in row} == {"s"}
    elif name.endswith("sv"):
        assert {cell for row in table(name) for cell in row if cell.startswith(tuple("=+-@"))} == {"-ito"}
    if name.endswith(("sv", "xlsx")):
        assert pictolex.decide("run", name).words == 0
        everything = {tuple(row[:2]): {"decision": "OK"} for row in table(name)}
        assert pictolex.decide("run", edited(name, everything)).left_out == []
        assert decisions() == {word: ("checked", [target], [], "") for word, target in pairs}


@pytest.mark.parametrize("name", ["out.tsv", "out.csv", "out.xlsx", "out.tbx", "out.lift"])
def test_control_characters_survive(name):
    pairs = [("a\x01", "b\x0b\uffff"), ("c\x1b[2J", "\x85d\te"), ("f\rg", "h\0i")]
    pictolex.export(run_of({word: {target: 0.5} for word, target in pairs}), name)
    assert read_dictionary(name).pairs == pairs
    if not name.endswith("xlsx"):
        assert not re.search("[\0\x01\x0b\x1b\x85]", Path(name).read_text("utf-8"))
    if name.endswith(("sv", "xlsx")):
        pictolex.export("run", name)  # which shows that it does not pass for edited
        pictolex.decide("run", edited(name, {tuple(row[:2]): {"decision": "yes"} for row in table(name)}))
        assert decisions() == {word: ("checked", [target], [], "") for word, target in pairs}


def test_plain_pairs_have_two_fields_and_the_checked_first(reviewed):
    assert pictolex.export("run", "out.txt") == (5, 2)
    lines = [line.split() for line in Path("out.txt").read_text("utf-8").splitlines()]
    assert lines == [["gato", "cat"], ["gato", "tom_cat"], ["perro", "dog"], ["pájaro", "dog"], ["oso", "bare"]]
    assert pictolex.export("run", "out.txt", only_checked=True) == (2, 2)


@pytest.mark.parametrize("reverse", [False, True])
def test_translate_toolkit_reads_the_tbx(reverse, reviewed):
    tbx = pytest.importorskip("translate.storage.tbx")
    pictolex.export("run", "out.tbx", reverse=reverse, min_confidence=0)
    units = tbx.tbxfile.parsefile("out.tbx").units
    pairs = [(unit.target, unit.source) if reverse else (unit.source, unit.target) for unit in units]
    assert sorted(pairs) == sorted(set(reviewed) - {("gato", "tom cat")})  # it takes each concept's preferred term
    checked = {pair for pair, unit in zip(pairs, units, strict=True) if "Checked by a person" in unit.getnotes()}
    assert checked == {("gato", "cat")}
    assert sorted(read_dictionary("out.tbx", languages=("Spanish", "en")).pairs) == sorted(reviewed)


@pytest.mark.parametrize(
    ("line", "message"),
    [("-o out.pdf", ".lift"), ("-o out.tbx --only-checked", "no such"), ('-o out.lift --languages a"b en', "codes")],
)
def test_bad_exports_write_nothing(line, message, cli):
    code, _, error = cli(f"export {run_of()} {line}")
    assert code == 2 and message in error and not list(Path().glob("out*"))


def test_a_run_without_languages_gets_local_codes(cli):
    code, _, error = cli(f"export {run_of(languages=None)} -o out.tbx")
    assert code == 0 and "--languages" in error and 'xml:lang="qab"' in Path("out.tbx").read_text("utf-8")


def test_a_colleagues_edits_become_decisions(cli):
    pictolex.export(run_of(ANIMALS | {"lobo": {"fox": 0.1}, "sal": {"salt": 0.5}}), "out.xlsx")
    edits = {
        ("perro", "dog"): {"checked": "Yes", "note": "common"},
        ("gato", "kitten"): {"correction": "cat; tom cat"},
        ("pájaro", "bird"): {"decision": "No"},
        ("oso", "bare"): {"target": "bear"},
        ("duende", ""): {"decision": "no translation"},
        ("sal", "salt"): {"target": "01/03/2027"},
    }
    code, output, _ = cli("decide run", edited("out.xlsx", edits, [{"source": "pez", "target": "fish"}]))
    assert code == 0 and "on 6 words" in output and "back.csv:4: left out an edit of 'sal'" in output
    assert decisions() == {
        "perro": ("checked", ["dog"], [], "common"),
        "gato": ("checked", ["cat", "tom cat"], ["kitten"], ""),
        "pájaro": ("open", [], ["bird"], ""),
        "oso": ("checked", ["bear"], ["bare"], ""),
        "duende": ("no translation", [], [], ""),
        "pez": ("checked", ["fish"], [], ""),
    }
    assert pictolex.decide("run", "back.csv").words == 0
    assert {("gato", "cat"), ("gato", "kitten"), ("pájaro", "bird")} & set(read_dictionary("back.csv").pairs) == {
        ("gato", "cat")
    }


def test_a_sheet_overrules_only_the_decisions_that_it_showed():
    pictolex.decide(run_of(), accepted=[("perro", "dog"), ("oso", "bare")])
    pictolex.export("run", "out.tsv")
    pictolex.decide("run", accepted=[("gato", "kitten")], rejected=[("oso", "bare"), ("pájaro", "bird")])
    edit("gato", "note", "mine")
    edits = {
        ("perro", "dog"): {"decision": "reject"},
        ("gato", "kitten"): {"decision": "reject", "note": "theirs"},
        ("pájaro", "bird"): {"decision": "accept"},
    }
    assert len(pictolex.decide("run", edited("out.tsv", edits)).left_out) == 2
    assert decisions() == {
        "perro": ("open", [], ["dog"], ""),
        "gato": ("checked", ["kitten"], [], "mine | theirs"),
        "oso": ("open", [], ["bare"], ""),
        "pájaro": ("open", [], ["bird"], ""),
    }


def test_a_reversed_sheet_comes_back_the_right_way_round():
    pictolex.export(run_of(), "out.csv", reverse=True)
    edits = {("dog", "perro"): {"decision": "y", "note": "good"}, ("kitten", "gato"): {"target": "gatito"}}
    pictolex.decide("run", edited("out.csv", edits))
    assert decisions() == {
        "perro": ("checked", ["dog"], [], "good"),
        "gato": ("open", [], ["kitten"], ""),
        "gatito": ("checked", ["kitten"], [], ""),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,decision\nperro,dog,yes\ngato,cat,maybe\n", "sheet.csv:3: the decision is 'maybe'"),
        ("perro,dog\ngato,cat\n", "--seed"),
        ("source,target,decision\ndog,perro,yes\ncat,gato,yes\n", "not in the run"),
        ("source,target,decision,ref\nperro,dog,yes,12\n", "not as it was exported"),
    ],
)
def test_a_bad_sheet_changes_nothing(text, message, cli):
    code, _, error = cli("decide", run_of(), write("sheet.csv", text))
    assert code == 2 and message in error and decisions() == {}


def test_a_sheet_of_the_first_release_can_be_given_to_decide():
    """That release guarded every cell that starts with a hyphen, and had nine columns."""
    run_of({"-ito": {"-ling": 0.5}, "perro": {"dog": 0.97}})
    write(
        "old.tsv",
        "source\ttarget\tchecked\tstatus\tconfidence\tdecision\tcorrection\tnote\tref\n"
        "'-ito\t'-ling\tno\tsuggested\t0.5\taccept\t\t\tfs-44986b-2d166e-000000\n"
        "perro\tdog\tno\tsuggested\t0.97\t\thound\t\tfs-79cb60-2c397d-000000\n",
    )
    assert pictolex.decide("run", "old.tsv").left_out == []
    assert decisions() == {"-ito": ("checked", ["-ling"], [], ""), "perro": ("checked", ["hound"], ["dog"], "")}


def edit_workbook(change):
    book = openpyxl.load_workbook("out.xlsx")
    change(book.active)
    book.save("out.xlsx")


EDITS = {
    "a decision": lambda sheet: sheet.cell(2, 6, "accept"),
    "an unknown decision": lambda sheet: sheet.cell(2, 6, "ask Ana"),
    "a translation typed over": lambda sheet: sheet.cell(2, 2, "hound"),
    "a tick": lambda sheet: sheet.cell(2, 3, "x"),
    "a note": lambda sheet: sheet.cell(3, 8, "rare"),
    "a better example": lambda sheet: sheet.cell(2, 15, "The case is confirmed."),
    "a row": lambda sheet: sheet.append(["fish", "poisson"]),
    "a column": lambda sheet: sheet.cell(3, sheet.max_column + 1, "noun"),
    "renamed columns": lambda sheet: (sheet.cell(1, 1, "English"), sheet.cell(1, 2, "French")),
    "a comment": lambda sheet: setattr(sheet["B2"], "comment", Comment("no", "Ana")),
    "a colour": lambda sheet: setattr(sheet["B2"], "fill", PatternFill("solid", "FFFF00")),
    "a second sheet": lambda sheet: sheet.parent.create_sheet("questions"),
}


def test_no_edit_is_exported_over():
    text_run(TERMS)
    for name, change in EDITS.items():
        pictolex.export("run", "out.xlsx")
        edit_workbook(change)
        before = Path("out.xlsx").read_bytes()
        with pytest.raises(pictolex.InputError, match=r"pictolex decide run out\.xlsx"):
            pictolex.export("run", "out.xlsx")
        assert Path("out.xlsx").read_bytes() == before, name
        Path("out.xlsx").unlink()


def test_a_sheet_is_replaced_if_it_is_untouched_or_imported():
    pictolex.export(text_run(TERMS), "out.xlsx")
    edit_workbook(lambda sheet: sheet.delete_rows(3))
    pictolex.export("run", "out.xlsx")
    edit_workbook(EDITS["a decision"])
    pictolex.decide("run", "out.xlsx")
    assert pictolex.export("run", "out.xlsx").checked == 1
    pictolex.export("run", "out.csv"), pictolex.export("run", "out.csv")
    write("out.csv", Path("out.csv").read_text("utf-8-sig").replace("suggested", "accept").encode("cp1252"))
    with pytest.raises(pictolex.InputError, match="may hold edits"):
        pictolex.export("run", "out.csv")


@pytest.mark.parametrize("name", ["glossary.tsv", "moved.tsv", "{other}/new.tsv"])
def test_inputs_and_other_runs_are_not_replaced(name):
    shutil.copy(write("glossary.tsv", "perro\tdog\n"), "moved.tsv")
    run_of(seed="glossary.tsv")
    with pytest.raises(pictolex.InputError, match=r"input of the run|part of"):
        pictolex.export("run", name.format(other=next(Path(run_of(path="other")).glob("evidence-*"))))
    assert Path("glossary.tsv").read_text("utf-8") == Path("moved.tsv").read_text("utf-8") == "perro\tdog\n"


@pytest.mark.parametrize("name", ["out.xlsx", "out.csv", "out.zip", "out.html"])
def test_a_full_disk_is_a_plain_error(name, cli, monkeypatch):
    class FullFile(io.FileIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run, opening = run_of(), Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: FullFile(path, "w") if a == ("wb",) else opening(path, *a, **k)
    )
    code, _, error = cli(f"export {run} -o {name}")
    assert code and f"{name} could not be written" in error and [path.name for path in Path().iterdir()] == ["run"]


def test_a_workbook_shows_each_words_picture(rng, tiny_model):
    draw_folders(rng, [("perro", "dog"), ("gato", "cat")])
    write_credits(Path("source/gato"), {"1.png": Credit("", "Ana", "CC0")})
    pictolex.export(run_of(images=("source", "target"), encoder=tiny_model), "out.xlsx", top=2)
    sheet = openpyxl.load_workbook("out.xlsx").active
    places = [(sheet.cell(i.anchor._from.row + 1, 1).value, i.anchor._from.col, i.anchor.to.col) for i in sheet._images]
    assert places == [("perro", 2, 2), ("gato", 2, 2)] and sheet["C1"].value == "picture"
    assert b"Ana, CC0" in zipfile.ZipFile("out.xlsx").read("xl/drawings/drawing1.xml")
    pictolex.export("run", "out.xlsx")
    edit_workbook(lambda sheet: sheet.cell(2, 8, "puppy"))
    pictolex.decide("run", "out.xlsx")
    assert decisions() == {"perro": ("checked", ["puppy"], ["dog"], "")}


def test_a_sheet_shows_each_way_in_which_a_term_is_translated():
    pictolex.decide(text_run(TERMS), accepted=[("confirmed case", "cas confirmé")])
    pictolex.export("run", "out.tsv", no_names=True)
    header, *rows = table("out.tsv")
    shown = "source", "target", "status", "kind", "occurrences", "ways", "count", "share", "example translation"
    assert [[row[header.index(name)] for name in shown] for row in rows] == [
        ["confirmed case", "cas confirmé", "checked", "phrase", "20", "2", "12", "0.6", "Deux cas confirmés."],
        ["confirmed case", "cas avéré", "suggested", "phrase", "20", "2", "5", "0.25", "Un cas avéré."],
        ["intensive care unit", "unité de soins intensifs", "suggested", "phrase", "8", "1", "8", "1.0", ""],
    ]
    assert rows[0][header.index("forms")] == "confirmed cases, confirmed case, Confirmed cases"
    assert pictolex.export("run", "out.txt", no_names=True) == (2, 1)


def test_an_unlikely_further_sense_is_only_in_sheets():
    text_run({Headword("chest", count=66): [("poitrine", 0.6, 40), ("thorax", 0.3, 9), ("douleur", 0.15, 9)]})
    assert [pictolex.export("run", name).pairs for name in ("a.csv", "a.txt", "a.tbx", "a.lift", "a.html")] == [
        3,
        1,
        1,
        1,
        1,
    ]


def test_only_new_leaves_out_what_a_glossary_has(cli):
    glossary = [("Confirmed cases", "cas confirmés"), ("wuhan", "wuhan")]
    done = pictolex.export(text_run(TERMS, seed=glossary), "out.tbx", only_new=True)
    assert [term.text for term in ElementTree.parse("out.tbx").iterfind(".//tig[1]/term")] == [
        *("confirmed case", "cas avéré", "intensive care unit", "unité de soins intensifs", "2020", "2020")
    ]
    assert done.left_out == {"pairs that the seed has": 2}
    pictolex.export("run", "out.tsv")
    assert ["Wuhan", "Wuhan", "no", "seed"] in [row[:4] for row in table("out.tsv")]
    assert pictolex.decide("run", "out.tsv").words == 0
    code, _, error = cli(f"export {run_of(path='other')} --only-new -o new.tsv")
    assert code == 2 and "without --seed" in error


@pytest.mark.parametrize("reverse", [False, True])
def test_a_termbase_has_tags_capitals_contexts_and_variants(reverse):
    pictolex.export(text_run(TERMS, languages=("en-GB", "fr_CA")), "out.tbx", reverse=reverse, title="Health & <care>")
    tbx, concepts = ElementTree.parse("out.tbx").getroot(), {}
    for concept in tbx.iter("termEntry"):
        sides = {
            s.get(XML_LANG): [[part.text for part in tig.iter() if not len(part)] for tig in s]
            for s in concept.iter("langSet")
        }
        assert list(sides) == ["en-GB", "fr-CA"][:: -1 if reverse else 1]
        concepts[sides["fr-CA"][0][0]] = concept.findtext("note"), sides["en-GB"], sides["fr-CA"][0][-2:]
    assert tbx.findtext(".//title") == "Health & <care>"
    assert concepts["cas avéré"] == (
        "Unchecked. Confidence 60%. Translated so in 5 of 20 occurrences.",
        [["confirmed case", PREFERRED, "A confirmed case.", "ref 1"], ["confirmed cases", "variant", ADMITTED]],
        ["Un cas avéré.", "ref 1"],
    )
    assert concepts["unité de soins intensifs"][1] == [
        ["intensive care unit", "fullForm", PREFERRED],
        ["ICU", "acronym", ADMITTED],
    ]
    assert concepts["Wuhan"][1] == [["Wuhan", "noun", PREFERRED]]


@pytest.mark.parametrize(
    ("line", "headword", "expected"),
    [
        ("A manner of\tMan.", Headword("man"), ("A manner of ", "Man", ".")),
        ("He loved them", Headword("love"), ("He ", "loved", " them")),
        ("Ninampenda, alipenda.", Headword("penda", forms=("alipenda",)), ("Ninampenda, ", "alipenda", ".")),
        ("İstanbul IŞIK", Headword("ışık"), ("İstanbul ", "IŞIK", "")),
        ("神爱世人", Headword("爱"), ("神", "爱", "世人")),
        ("an apple", Headword("a"), ("", "", "an apple")),
        ("word " * 99 + "end", Headword("end"), ("…" + "word " * 47, "end", "")),
    ],
    ids=range(7),
)
def test_an_example_marks_its_word(line, headword, expected):
    assert build_concordance_line(line, headword) == expected


TBX_2019 = """<?xml version="1.0"?><tbx xmlns="urn:iso:std:iso:30042:ed-2" type="TBX-Basic" xml:lang="en">
<text><body><conceptEntry id="1">
<langSec xml:lang="de-DE"><termSec><term>Hund</term></termSec></langSec>
<langSec xml:lang="en-GB"><termSec><term>dog</term></termSec><termSec><term>guard <hi>dog</hi></term></termSec>
<termSec><term>cur</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></termSec></langSec>
<langSec xml:lang="fr"><termSec><term>chien</term></termSec></langSec>
</conceptEntry></body></text></tbx>"""
LIFT = """<lift version="0.13">
<entry><lexical-unit><form lang="seh"><text>-gwa</text></form><form lang="seh-fonipa"><text>ɡʷa</text></form>
</lexical-unit><citation><form lang="seh"><text>kugwa</text></form></citation>
<sense><gloss lang="en"><text>fall; drop</text></gloss><gloss lang="pt"><text>cair</text></gloss>
<example><form lang="seh"><text>no</text></form>
<translation><form lang="en"><text>no</text></form></translation></example>
<subsense><definition><form lang="en"><text>fail</text></form></definition></subsense></sense>
<sense><definition><form lang="en"><text>to come down from a height</text></form></definition></sense>
<sense><gloss lang="en"><text>rise</text></gloss><trait name="status" value="Disproved"/></sense></entry>
<entry dateDeleted="2020-01-01"><lexical-unit><form lang="seh"><text>x</text></form></lexical-unit>
<sense><gloss lang="en"><text>y</text></gloss></sense></entry></lift>"""


def test_termbases_from_other_tools_are_dictionaries():
    write("a.tbx", TBX_2019.encode("utf-16")), write("a.lift.gz", gzip.compress(LIFT.encode()))
    assert read_dictionary("a.tbx", languages=("de", "English")).pairs == [("Hund", "dog"), ("Hund", "guard dog")]
    assert read_dictionary("a.lift.gz", languages=("seh", "en")).pairs == [
        ("kugwa", w) for w in ("fall", "drop", "fail")
    ]
    assert read_dictionary("a.lift.gz", languages=("pt", "seh")).pairs == [("cair", "kugwa")]


SWELLING = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TBX_2019, "holds de-DE, en-GB, fr. Name two"),
        (TBX_2019[:200], "cannot be read as XML"),
        ("", "cannot be read as XML"),
        ("<html/>", "neither TBX nor LIFT"),
        ('<lift version="0.13"/>', "holds no pairs"),
        ('<!DOCTYPE lift [<!ENTITY e SYSTEM "private.txt">]><lift>&e;</lift>', "undefined entity"),
        (f'<!DOCTYPE lift [<!ENTITY e0 "ha">{SWELLING}]><lift>&e9;</lift>', "amplification"),
    ],
    ids=range(7),
)
def test_bad_termbases(text, message):
    write("private.txt", "mine")
    with pytest.raises(pictolex.InputError, match=message):
        read_dictionary(write("a.tbx", text))


def test_the_seed_of_a_run_that_knows_no_paths_is_not_replaced():
    with open_run(run_of(seed=write("glossary.tsv", "perro\tdog\nsal\tsalt\npez\tfish\n"))) as run:
        run.seed_file.unlink(), run.set_metadata(inputs=None)  # as after a migration
    write("glossary.tsv", "perro\tdog\nsal\tsalt\npez\tfish\nmar\tsea\n")
    with pytest.raises(pictolex.InputError, match="the seed of the run"):
        pictolex.export("run", "glossary.tsv")
    assert pictolex.export("run", write("other.tsv", "perro\tdog\n")).pairs == 4
