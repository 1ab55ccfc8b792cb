"""Other tools' dictionaries as seeds, and what is written: the lexicon, its examples and the terminal's text."""

import csv
import io
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from made_up import write

import pictolex
from pictolex import InputError, Lexicon
from pictolex.cli.console import harmless_output
from pictolex.core.entries import Headword
from pictolex.core.vocabulary import Vocabulary
from pictolex.formats.dictionaries import read_dictionary, read_words
from pictolex.formats.files import check_output
from pictolex.formats.lexicon import read_lexicon, write_examples, write_lexicon
from pictolex.formats.parallel import read_translations
from pictolex.pipeline.inputs import load_inputs

PAIRS = [("perro", "dog"), ("gato", "cat"), ("casa", "house")]
SAME = {
    "hunalign": "dog @ perro\ncat @ gato\nhouse @ casa\n",
    "bars": "perro ||| dog ||| 0.5 0.1\ngato ||| cat ||| 0.2 0.3\ncasa ||| house ||| 0.9 0.7\n",
    "omegat": "# Glossary in tab-separated format -*- coding: utf-8 -*-\nperro\tdog\tpet\ngato\tcat\ncasa\thouse\n",
    "comments in a column": "perro\tdog\tanimal, pet\ngato\tcat\ncasa\thouse\task the client\n",
    "comments between rows": "# animals\nperro\tdog\n# gato\tkitten\ngato\tcat\ncasa\thouse\n",
    "commented header": "# target\tsource\ndog\tperro\ncat\tgato\nhouse\tcasa\n",
    "unknown label": "term,translation,register\nperro,dog,neutral\ngato,cat,plain\ncasa,house,usual\n",
    "unknown label between": "spanish,checker,english\nperro,ana,dog\ngato,bo,cat\ncasa,cy,house\n",
    "provenance": "word,translation,source\nperro,dog,ana\ngato,cat,bo\ncasa,house,cy\n",
    "two unknown labels": "Wort,Beleg,translation\nperro,x,dog\ngato,y,cat\ncasa,z,house\n",
    "definitions": "word,definition\nperro,dog\ngato,cat\ncasa,house\n",
    "keys": "T1\tperro\tdog\nT2\tgato\tcat\nT3\tcasa\thouse\n",
    "pyglossary": "##sourceLang\tSpanish\nperro|perros\t<b>dog</b>\ngato|gatos\tcat\ncasa\thouse\n",
    "dict.cc": "# ES-EN\n\nperro {m}\tdog\tnoun\t[zool.]\ngato {m}\tcat [pet]\tnoun\t\ncasa {f}\thouse\tnoun\t\n",
    "stray return": "perro\r\tdog\ngato\tcat\ncasa\thouse\n",
}


@pytest.mark.parametrize("kind", SAME)
def test_only_translations_are_read_as_translations(kind):
    assert read_dictionary(write("d", SAME[kind])).pairs == PAIRS


@pytest.mark.parametrize("title", ["", "# Glossary in tab-separated format\n"])
def test_a_glossary_that_begins_with_the_word_source(title):
    assert read_dictionary(write("d", f"{title}source\toriginal\tas an adjective\n")).pairs == [("source", "original")]


def test_words_with_tone_numbers_are_no_keys():
    path = write("d", "gou3\tdog\ta pet, often\nmao1\tcat\nfang2zi5\thouse\n")
    assert read_dictionary(path).pairs == [("gou3", "dog"), ("mao1", "cat"), ("fang2zi5", "house")]


@pytest.mark.parametrize(
    ("read", "content", "kind"),
    [
        (read_words, "\\lx perro\n\\ge dog\n", "Toolbox"),
        (read_dictionary, '{"perro": "dog", "gato": "cat"}', "JSON"),
        (read_words, '<?xml version="1.0"?>\n<lift>\n</lift>', "XML"),
    ],
)
def test_another_format_is_not_taken_for_a_table(read, content, kind):
    with pytest.raises(InputError, match=kind):
        read(write("d", content))


def test_columns_by_language():
    path = write("d", "en\tpt-BR\tpt-PT\nbus\tônibus\tautocarro\n")
    assert read_dictionary(path, languages=("por-PT", "eng")).pairs == [("autocarro", "bus")]
    for languages, message in [(("pt", "en"), "the columns are"), (("sw", "en"), "nothing from sw to en")]:
        with pytest.raises(InputError, match=message):
            read_dictionary(path, languages=languages)
    assert read_dictionary(write("d", "English,Ours\ndog,kuli"), languages=("ntu", "en")).pairs == [("kuli", "dog")]
    assert read_dictionary(write("d", "es\tit\nHund\tdog"), languages=("de", "en")).pairs[0] == ("es", "it")
    with pytest.raises(InputError, match="the columns are English, Yami, Tao"):
        read_dictionary(write("d", "English,Yami,Tao\na,b,c\n"))


def entry(word, *glosses, kind="stem", more=""):
    form = '<form lang="qaa-x-ku-{}"><text>{}</text></form>'.format
    senses = "".join(f'<sense><gloss lang="en"><text>{gloss}</text></gloss>{more}</sense>' for gloss in glosses)
    written = form("ipa", "ə") * (word == "tapi") + form("orth", word)
    return f'<entry><lexical-unit>{written}</lexical-unit><trait name="morph-type" value="{kind}"/>{senses}</entry>'


EXAMPLE = """<example><form lang="qaa-x-ku-orth"><text>Tapi <span>lo</span>.</text></form>
<translation type="Literal"><form lang="en"><text>Palm there.</text></form></translation>
<translation type="Free"><form lang="en"><text>It is a palm.[?]</text></form></translation></example>"""
ENTRIES = [
    entry("tapi", "oil.palm.tree", "nut (dry)", more=EXAMPLE),
    entry("mola (old)", "announce, publish", "sugar;", "--"),
    entry("ka", "with", kind="suffix"),
    entry("-ni", "from"),
    entry("lo", "3SG.POSS", "PST; there?"),
    entry("tivi", "TV", more='<grammatical-info value="Noun"/>'),
]
LIFT = f'<?xml version="1.0"?><lift version="0.13">{"".join(ENTRIES)}</lift>'


@pytest.mark.parametrize("name", ["export/ku.lift", "export", "export.zip"])
def test_a_fieldworks_lexicon(name):
    write("export/ku.lift", LIFT)
    with zipfile.ZipFile("export.zip", "w") as archive:
        for member, content in {"ku/ku.lift": LIFT, "ku/ku.lift-ranges": "<a/>", "__MACOSX/ku/._ku.lift": ""}.items():
            archive.writestr(member, content)
    given = load_inputs({"parallel": name, "seed": name})
    glosses = {"tapi": "oil palm tree,nut", "mola": "announce,publish,sugar", "lo": "there", "tivi": "TV"}
    assert given.seed.pairs == [(word, gloss) for word, listed in glosses.items() for gloss in listed.split(",")]
    assert given.tags == given.seed.tags == ("qaa-x-ku-orth", "en")
    assert list(read_translations(name).segments) == [("", ("Tapi lo.", "It is a palm."))]
    assert read_dictionary(name, languages=("English", "qaa-x-ku-ipa")).pairs == [("oil palm tree", "ə"), ("nut", "ə")]


def test_a_lexicon_glossed_in_two_languages_needs_one_named():
    path = write("a.lift", LIFT.replace("</gloss>", '</gloss><gloss lang="fr"><text>mot</text></gloss>'))
    with pytest.raises(InputError, match=r"en, fr\. Name two"):
        read_dictionary(path)


RISKY = ["=1+1", "@SUM(A1)", "-2+cmd|' /C x'!A0", "+A1", " =1", "'=x", "'-ing", "a\x1b[2J\0\nb"]
HARMLESS = ["-ing", "-ito, -ita", "'ama", "c++", "=", "ñu"]


def lexicon_of(words):
    places, ones = np.arange(len(words)), np.ones(len(words), np.float32)
    lexicon = Lexicon(Vocabulary(words), Vocabulary(words[::-1]), np.arange(len(words) + 1), places, ones, ones / 2)
    return replace(lexicon, headwords=[Headword(word, "name", 8, (word, "b")) for word in words], pair_counts=2 * ones)


@pytest.mark.parametrize("name", ["l.tsv", "l.csv", "l.XLSX"])
def test_a_lexicon_comes_back_whole(name):
    words = [word for word in RISKY + HARMLESS if word == word.strip() and ", " not in word]
    lexicon = lexicon_of(words)
    write_lexicon(name, lexicon)
    again = read_lexicon(name)
    assert dict(again) == dict(lexicon) and list(again.headwords) == lexicon.headwords and again["ñu"][0].share == 0.25
    assert read_dictionary(name).pairs == list(zip(words, words[::-1], strict=True))
    assert read_words(name).words == words


def test_no_written_cell_can_run():
    words = RISKY + HARMLESS
    write_lexicon("l.csv", lexicon_of(words))
    write_examples("e.csv", [(word, "b", "c", "d") for word in words])
    for name in ("l.csv", "e.csv"):
        content = Path(name).read_text("utf-8")
        cells = [row["\ufeffsource"] for row in csv.DictReader(io.StringIO(content))]
        assert cells == [*(f"'{word}" for word in RISKY[:-1]), "a‹U+001B›[2J‹U+0000›‹U+000A›b", *HARMLESS]
    write_lexicon("l.xlsx", lexicon_of(words))
    first = openpyxl.load_workbook("l.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in first[:2]] == [("=1+1", "s"), (1, "n")]


@pytest.mark.parametrize("option", ["seed", "accepted", "rejected", "words"])
def test_no_output_replaces_an_input(option):
    path = write("mine.tsv", "perro\tdog\n")
    with pytest.raises(InputError, match="also an input"):
        pictolex.induce(parallel=(["perro"], ["dog"]), output="./mine.tsv", **{option: path})
    assert path.read_text() == "perro\tdog\n"


def test_no_output_replaces_a_file_in_an_input_folder_or_in_any_run():
    write("a/1.txt", "perro"), write("b/1.txt", "dog"), write("run/run.sqlite", "")
    with pytest.raises(InputError, match="which is an input"):
        pictolex.induce(documents=("a", "b"), output="b/1.txt")
    for part in ("run.sqlite", "run.sqlite-wal", f"evidence-{'0' * 32}/seed.tsv"):
        with pytest.raises(InputError, match="part of the run"):
            pictolex.induce(documents=("a", "b"), output=f"run/{part}")
    check_output("run/lexicon.tsv")


def test_redirected_output_is_utf_8_and_has_no_control_characters(monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252", newline="") for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    with harmless_output():
        for name in streams:
            print("犬\x1b]0;x\a\r\x9b", "b", sep="\t", file=getattr(sys, name), flush=True)
    for stream in streams.values():
        assert stream.buffer.getvalue().decode() == "犬‹U+001B›]0;x‹U+0007›‹U+000D›‹U+009B›\tb\n"


def test_an_error_shows_no_control_character(cli):
    shown = str(cli("induce --parallel a\x1b[2J b -o l.tsv"))
    assert "a‹U+001B›[2J" in shown
