"""LIFT exports, imported by a small model of FieldWorks' merge rules."""

import shutil
import uuid
import zipfile
from copy import deepcopy
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up import draw_folders, write
from saved_runs import edit, run_of, undo
from text_runs import TERMS, text_run

import pictolex
from pictolex.formats.downloads import Credit, write_credits
from pictolex.runs.decisions import accept_in_bulk
from pictolex.runs.store import open_run

TAG = "es-Qaaa-x-orth"


def guid(name):
    return str(uuid.UUID(bytes=name.encode().ljust(16)[:16][::-1], version=4))


def entry(word, *senses, order="", more=""):
    """Each sense is a gloss, and perhaps a status after a colon."""
    parts = [
        f'<sense id="{guid(gloss)}"><gloss lang="en"><text>{gloss}</text></gloss>'
        + f'<trait name="status" value="{status}"/>' * bool(status)
        + '<trait name="semantic-domain-ddp4" value="1.6 Animal"/></sense>'
        for gloss, _, status in (sense.partition(":") for sense in senses)
    ]
    return (
        f'<entry guid="{guid(word + order)}" dateModified="2020-01-01T00:00:00Z" {order and f"order={order!r}"}>'
        f'<citation><form lang="{TAG}"><text>{word}</text></form></citation>{"".join(parts)}{more}</entry>'
    )


LEXICON = "".join(
    [
        '<lift version="0.13"><header><ranges><range id="status" href="file://D:/a.lift-ranges"/></ranges>',
        '<fields><field tag="plural"/></fields></header>',
        entry(
            "perro", "dog:Checked by Ana", more='<note><form lang="en"><text>Ask <span>Ana</span></text></form></note>'
        ),
        entry("gato", "cat:Pending", "car.jack"),
        entry("banco", "bank", order="1"),
        entry("banco", "bench; pew", order="2"),
        entry("oso", "bare:Disproved"),
        entry("pez"),
        entry("=se", "self", more='<field type="a"/><trait name="morph-type" value="enclitic"/><field type="b"/>'),
        entry("sal", "salt", more=f'<variant><form lang="{TAG}"><text>sall</text></form></variant>'),
        "</lift>",
    ]
)
FOUND = {
    "perro": {"dog": 0.99, "hound": 0.3},
    "gato": {"jack": 0.7, "cat": 0.6},
    "banco": {"shoal": 0.6},
    "oso": {"bare": 0.5},
    "pez": {"fish": 0.9},
    "sall": {"salts": 0.6},
    "se": {"self": 0.5},
    "sal": {"salt": 0.9},
    "lobo": {"wolf": 0.8},
}


def imported(project, path, overwrite=False):
    """The project after an import with "skip identical modification times" ticked, as it is by default."""
    project = deepcopy(project)
    for new in ElementTree.parse(path).iter("entry"):
        old = project.find(f"entry[@guid='{new.get('guid')}']")
        if old is None:
            project.append(new)
        elif not new.get("dateModified") or new.get("dateModified") != old.get("dateModified"):
            old.set("order", new.get("order", ""))
            merge_fields(old, new, ("lexical-unit", "citation"), overwrite)
            for sense in new.iter("sense"):
                if (same := old.find(f"sense[@id='{sense.get('id')}']")) is None:
                    old.append(sense)
                else:
                    merge_fields(same, sense, ("gloss", "trait[@name='status']"), overwrite)
    return project


def merge_fields(old, new, paths, overwrite):
    for field, existing in ((new.find(path), old.find(path)) for path in paths):
        if field is not None and (existing is None or overwrite):
            old[:] = [field, *(child for child in old if child is not existing)]


def contents(lift):
    """Each entry's word and homograph number, with its glosses and statuses."""
    found = {}
    for each in lift.iter("entry"):
        name = each.findtext(f"*/form[@lang='{TAG}']/text") + each.get("order", "")
        assert name not in found
        statuses = ((sense, sense.find("trait[@name='status']")) for sense in each.iter("sense"))
        found[name] = [s.findtext("gloss/text") + ("" if t is None else f":{t.get('value')}") for s, t in statuses]
    return found


@pytest.fixture
def project():
    run_of(FOUND, seed=write("seed.lift", LEXICON))
    return ElementTree.fromstring(LEXICON)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("only_new", [False, True])
def test_an_import_adds_and_neither_duplicates_nor_downgrades(project, only_new, overwrite):
    with open_run("run") as run:
        accept_in_bulk(run, 0.95)
    pictolex.export("run", "out.lift", only_new=only_new)
    assert contents(imported(project, "out.lift", overwrite)) == contents(project) | {
        "banco1": ["bank", "shoal:Pending"],
        "pez": ["fish:Pending"],
        "lobo": ["wolf:Pending"],
    }
    lift = ElementTree.parse("out.lift").getroot()
    assert {form.get("lang") for form in lift.iter() if "lang" in form.attrib} == {TAG, "en"}
    assert [part.tag for part in lift.find("header")] == ["fields"]
    if only_new:
        assert [text.text for text in lift.iterfind("entry/sense/gloss/text")] == ["shoal", "fish", "wolf"]
        assert [text.text for text in lift.iterfind(f"entry/*/form[@lang='{TAG}']/text")] == ["lobo"]
    else:
        written, seed = (ElementTree.tostring(tree.find("entry")).strip() for tree in (lift, project))
        assert written == seed
        assert [part.tag for part in lift.find(f"entry[@guid='{guid('=se')}']")][-3:] == ["field", "field", "trait"]


@pytest.mark.parametrize("options", [{}, {"only_new": True}, {"only_checked": True}])
def test_verdicts_reach_an_earlier_import_when_it_overwrites(project, options):
    pictolex.export("run", "first.lift")
    project = imported(project, "first.lift")
    pictolex.decide(
        "run",
        accepted=[("perro", "dog"), ("pez", "fish"), ("oso", "bear"), ("gato", "cat")],
        rejected=[("lobo", "wolf"), ("banco", "bank"), ("banco", "pew")],
    )
    pictolex.export("run", "out.lift", **options)
    after, kept = (contents(imported(project, "out.lift", overwrite)) for overwrite in (True, False))
    assert after == contents(project) | {
        "gato": ["cat:Confirmed", "car.jack"],
        "banco1": ["bank:Disproved", "shoal:Pending"],
        "oso": ["bare:Disproved", "bear:Confirmed"],
        "pez": ["fish:Confirmed"],
        "lobo": ["wolf:Disproved"],
    }
    assert (kept["pez"], kept["lobo"], kept["oso"]) == (["fish:Pending"], ["wolf:Pending"], after["oso"])


def test_what_the_linguist_made_of_an_earlier_export_stays(project):
    pictolex.export("run", "first.lift")
    text = ElementTree.tostring(imported(project, "first.lift"), "unicode")
    mended = text.replace(">lobo<", ">llobo<").replace(">wolf<", ">jackal<")
    pictolex.export(run_of(FOUND, path="later", seed=write("later.lift", mended)), "out.lift")
    project = ElementTree.fromstring(mended)
    assert contents(imported(project, "out.lift", overwrite=True)) == contents(project)


def edit_in_fieldworks(project):
    """Respell and renumber entries, reword a sense and change its status, and move another sense."""
    text = ElementTree.tostring(project, "unicode").replace(">lobo<", ">llobo<").replace(">pez<", ">pex<")
    project = ElementTree.fromstring(text.replace(">wolf<", ">jackal<").replace(">fish<", ">trout<"))
    first, second = (project.find(f"entry[@guid='{guid(name)}']") for name in ("banco1", "banco2"))
    first.set("order", "2"), second.set("order", "1")
    first.remove(shoal := first.findall("sense")[-1]), second.append(shoal)
    shoal.find("trait").set("value", "Confirmed")
    return project


@pytest.mark.parametrize("has_fresh_seed", [False, True])
def test_a_later_export_carries_only_what_changed_since_the_last_one(project, has_fresh_seed):
    pictolex.export("run", "new.lift", only_new=True)
    first_export, project = Path("new.lift").read_bytes(), edit_in_fieldworks(imported(project, "new.lift"))
    if has_fresh_seed:
        run_of(FOUND, seed=write("seed.lift", ElementTree.tostring(project, "unicode")))
    pictolex.decide("run", accepted=[("lobo", "wolf"), ("pez", "fish"), ("oso", "bear")])
    with open_run("run") as run:
        accept_in_bulk(run, 0.55)
    assert pictolex.export("run", "new.lift", only_new=True) == (3, 3)
    assert contents(imported(project, "new.lift", overwrite=True)) == contents(project) | {
        "llobo": ["jackal:Confirmed"],
        "pex": ["trout:Confirmed"],
        "oso": ["bare:Disproved", "bear:Confirmed"],
    }
    assert Path("new.export-1.lift").read_bytes() == first_export
    assert pictolex.export("run", "third.lift", only_new=True).pairs == 0
    assert not list(ElementTree.parse("third.lift").iter("entry"))
    assert pictolex.export("run", "again.lift", only_new=True, since=1) == (3, 3)


def test_a_respelling_and_an_undo_reach_a_later_export():
    pictolex.decide(run_of(FOUND, languages=(TAG, "en")), rejected=[("lobo", "wolf")])
    pictolex.export("run", "first.lift")
    project = ElementTree.parse("first.lift").getroot()
    undo(), edit("pez", "respell", "Pez")
    pictolex.export("run", "later.lift", only_new=True)
    before, after = contents(project), contents(imported(project, "later.lift", overwrite=True))
    assert before.pop("pez") == after.pop("Pez") and before["lobo"] == ["wolf:Disproved"]
    assert after == before | {"lobo": ["wolf:Pending"]} and len(ElementTree.parse("later.lift").getroot()) == 2


def test_a_reviewers_note_follows_the_linguists(project):
    edit("perro", "note", "also <rude>")
    pictolex.export("run", "out.lift")
    (note,) = ElementTree.parse("out.lift").find("entry").findall("note")
    assert "".join(note.itertext()) == "Ask Ana | also <rude>"


def test_a_lexicon_of_the_target_language_is_met_in_reverse(cli):
    run_of({"dog": {"perro": 0.9}, "hound": {"perro": 0.8}}, languages=("en", "es"), seed=write("seed.lift", LEXICON))
    assert "--reverse" in cli("export run -o out.lift")[2]
    pictolex.export("run", "out.lift", reverse=True)
    assert contents(ElementTree.parse("out.lift")) == {"perro": ["dog:Checked by Ana", "hound:Pending"]}


def test_a_plain_seeds_pairs_are_not_pending():
    found = {"perro": {"dog": 1}, "gato": {"cat": 0.96}, "oso": {"bear": 0.5}, "duende": {}}
    with open_run(run_of(found, languages=(TAG, "en"), seed=[("perro", "dog"), ("perro", "cur")])) as run:
        accept_in_bulk(run, 0.95)
    pictolex.export("run", "out.lift", min_confidence=0)
    assert contents(ElementTree.parse("out.lift")) == {
        "perro": ["dog:Confirmed", "cur:Confirmed"],
        "gato": ["cat:Tentative"],
        "oso": ["bear:Pending"],
        "duende": [],
    }


def test_identifiers_are_those_of_the_first_release():
    pictolex.export(run_of(), "out.lift")
    first = ElementTree.parse("out.lift").find("entry")
    assert (first.get("guid"), first.find("sense").get("id")) == (
        "14b5f0fc-6125-5734-b16c-927ca1c077be",
        "40ccf6a3-7ea0-510e-8613-ce24f5c3904d",
    )


def test_new_entries_have_senses_examples_forms_and_kinds():
    pictolex.export(text_run(TERMS), "out.lift")
    case, _, name, _ = ElementTree.parse("out.lift").getroot()
    assert [[text.text for text in sense.iterfind("example//text")] for sense in case.iter("sense")] == [
        ["Two confirmed cases.", "Deux cas confirmés."],
        ["A confirmed case.", "Un cas avéré."],
    ]
    assert case.findtext("sense/note[@type='grammar']//text").startswith("Forms in the text: confirmed cases")
    assert (
        case.find("trait").get("value") == "phrase" and name.findtext("sense/note[@type='grammar']//text") == "A name."
    )


def test_pictures_lie_where_fieldworks_looks(rng, tiny_model):
    draw_folders(rng, [("perro", "dog"), ("lobo", "wolf")])
    write_credits(Path("source/lobo"), {"1.png": Credit("", "Ana", "CC0")})
    shutil.move("source", "pictures")
    run_of(FOUND, images=("pictures", "target"), encoder=tiny_model, seed=write("seed.lift", LEXICON))
    with pytest.raises(pictolex.InputError, match="a folder of its own"):
        pictolex.export("run", "out.lift")
    pictolex.export("run", "flex/out.lift"), pictolex.export("run", "out.zip", only_new=True, since=0)
    perro, lobo = ElementTree.parse("flex/out.lift").iterfind("entry/sense/illustration")
    assert {path.name for path in Path("flex/pictures").iterdir()} == {perro.get("href"), lobo.get("href")}
    assert lobo.findtext("label/form/text") == "Ana, CC0"
    assert zipfile.ZipFile("out.zip").namelist() == ["out.lift", f"pictures/{lobo.get('href')}"]
