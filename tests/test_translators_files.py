"""Sentence pairs from the files that translators keep: memories, catalogues, tables and Bibles."""

import gzip
import tracemalloc

import polib
import pytest
from made_up import write

from pictolex import InputError
from pictolex.formats import memories, xml_files
from pictolex.formats.dictionaries import read_dictionary
from pictolex.formats.parallel import read_translations
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.segments import load_segments

PAIRS = [("Open the door, please", "Abra la puerta"), ("One dog", "Un perro"), ("Old trees; new", "Árboles viejos")]


def read(*sides, languages=()):
    table = load_segments("parallel", sides, "utf-8", languages)
    return list(zip(table.iter_texts(0), table.iter_texts(1), strict=True))


def each(template, pairs=PAIRS):
    return "".join(template.format(*pair, n=number) for number, pair in enumerate(pairs))


def tmx(units, tags=("en-US", "es-MX"), root="<tmx>"):
    variants = "".join(f'<tuv xml:lang="{tag}"><seg>{{{at}}}</seg></tuv>' for at, tag in enumerate(tags))
    return f'{root}<header srclang="{tags[0]}"/><body>{each(f"<tu>{variants}</tu>", units)}</body></tmx>'


XLIFF_1 = '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en-US" target-language="es-MX">'
XLIFF_1 += "<body><group>{}</group></body></file></xliff>"
XLIFF_2 = '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en-US" trgLang="es-MX"><file>{}</file></xliff>'
NOT_TRANSLATED = """<trans-unit><source>a</source></trans-unit>
<trans-unit translate="no"><source>b</source><target>c</target></trans-unit>
<trans-unit><source>d</source><target state="needs-translation">e</target></trans-unit>"""
PO = 'msgid ""\nmsgstr ""\n"Language: es_MX\\n"\n"X-Source-Language: en_US\\n"\n'
PO += '"Content-Type: text/plain; charset=ISO-8859-1\\n"\n\n' + each('msgid "{}"\nmsgstr ""\n"{}"\n\n')
PO += '#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgid "c"\nmsgstr ""\n\n#~ msgid "d"\n#~ msgstr "e"\n'
SENTENCES = '<mrk mtype="seg" mid="{n}">{%d}</mrk> '
TAGGED = {
    "plain.tmx": tmx(PAIRS),
    "no ending": '\n<?xml version="1.0"?>' + tmx(PAIRS),
    "packed.tmx.gz": gzip.compress(tmx(PAIRS).encode()),
    "namespace.tmx": tmx(PAIRS, root='<tmx xmlns="http://www.lisa.org/tmx14">'),
    "control.tmx": tmx(PAIRS).replace("One dog", "One\x0bdog").replace("n p", "n&#xB;p").replace("Á", "&Aacute;"),
    "latin.tmx": ('<?xml version="1.0" encoding="windows-1252"?>' + tmx(PAIRS)).encode("cp1252"),
    "converted.tmx": '<?xml version="1.0" encoding="utf-16"?>' + tmx(PAIRS),
    "codes.tmx": tmx(PAIRS).replace("dog", "<bpt>{\\b </bpt><hi>d</hi>og<ept>}</ept>"),
    "one.xlf": XLIFF_1.format(
        NOT_TRANSLATED
        + each(
            '<trans-unit><source><g id="1">{}</g></source><target>{}</target>'
            "<alt-trans><target>otro</target></alt-trans></trans-unit>"
        )
    ),
    "trados.sdlxliff": XLIFF_1.format(
        f"<trans-unit><source>all</source><seg-source>{each(SENTENCES % 0)}</seg-source>"
        f"<target>{each(SENTENCES % 1)}</target></trans-unit>"
    ),
    "two.xliff": XLIFF_2.format(
        each("<unit><segment><source><pc>{}</pc></source><target>{}</target></segment></unit>")
    ),
    "qt.ts": '<!DOCTYPE TS><TS language="es_MX" sourcelanguage="en_US"><context>'
    + each("<message><source>{}</source><translation>{}</translation></message>")
    + '<message><source>a</source><translation type="unfinished">b</translation></message></context></TS>',
    "es.po": PO.encode("latin-1"),
    "keys.csv": "key,en-US,es-MX,comment\n" + each('menu_{n},"{}","{}",Shown when it starts\n'),
    "data.jsonl": each('{{"id": "{n}", "translation": {{"en-US": "{}", "es-MX": "{}"}}}}\n'),
    "provenance.tsv": "source\ten-US\tes-MX\n" + each("Interview {n} with Ana\t{}\t{}\n"),
    "labels.tsv": "Source (en_US)\tTarget (es_MX)\tWho\n" + each("{}\t{}\tAna no. {n}\n"),
}
UNTAGGED = {
    "bars": each("{} ||| {}\n"),
    "verses": each("1 Kings 1:{n}\t{}\t{}\n"),
    "addresses": each("https://example.org/{n}\thttps://example.org/es/{n}\t{}\t{}\n"),
    "keys": each('main.menu.title,"{}","{}"\n'),
    "tatoeba": each("{n}\teng\t{}\t1{n}\tspa\t{}\n"),
    "data set": "source_lang\ttarget_lang\tsource_text\ttarget_text\n" + each("en\tes\t{}\t{}\n"),
    "credits": each("{}\t{}\tCC-BY 2.0 (France) Attribution: tatoeba.org #{n}\n"),
    "a comment": each("{}\t{}\n").replace("perro", "perro\tasked Ana about it"),
    "stray return": each("{}\t{}\n").replace("One ", "One\r"),
    "unnamed.xlf": XLIFF_1.replace(' target-language="es-MX"', "").format(
        each("<trans-unit><source>{}</source><target>{}</target></trans-unit>")
    ),
}


@pytest.mark.parametrize("name", TAGGED)
def test_a_file_that_names_its_languages(name):
    path = write(name, TAGGED[name])
    assert load_inputs({"parallel": path}).tags == ("en-US", "es-MX")
    assert read(path) == read(path, languages=("eng", "Spanish")) == PAIRS
    assert read(path, languages=("spa", "en")) == [pair[::-1] for pair in PAIRS]
    with pytest.raises(InputError, match=r"es[-_]MX.*nothing from en to es-AR"):
        read(path, languages=("en", "es-AR"))


@pytest.mark.parametrize("name", UNTAGGED)
def test_a_file_that_does_not(name):
    assert read(write(name, UNTAGGED[name])) == PAIRS
    assert load_inputs({"parallel": name}).tags == ()


def test_a_compiled_catalogue_with_plurals():
    plural = 'msgid "%d cat"\nmsgid_plural "%d cats"\nmsgstr[0] "%d gato"\nmsgstr[1] "%d gatos"\n'
    polib.pofile(f"{PO}\n{plural}").save_as_mofile("es.mo")
    assert sorted(read("es.mo")) == sorted([*PAIRS, ("… cat", "… gato"), ("… cats", "… gatos")])


def test_the_summary_says_which_columns_were_read(caplog):
    caplog.set_level("INFO")
    read(write("t", TAGGED["keys.csv"]))
    assert "column 2 (en-US) as the source and 3 (es-MX) as the target; left out 1 (key), 4 (comment)" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t", each("{0}\t{1}\t{1} otra vez\n"), "3 columns of text"),
        ("t", "en\tes\tgl\n" + each("{0}\t{1}\t{1} otra vez\n"), "the columns are en, es, gl"),
        ("t", each("msg_{n}\t{}\n"), "column 1 holds keys"),
        ("t.tmx", tmx([("a", "b", "c")], ("en", "es-ES", "es-AR")), "holds en, es-ES, es-AR. Name two"),
        ("t.tmx", tmx(PAIRS)[:-30], "cannot be read as XML"),
        ("t.tmx", tmx([("<hi>" * 5000 + "</hi>" * 5000, "b")]), "nested too deeply"),
        ("t.xlf", XLIFF_1.format(NOT_TRANSLATED), "no translated segment"),
        ("t.pot", 'msgid "a"\nmsgstr ""\n', "no translated message"),
        ("t.json", '[\n{\n"en": "a", "es": "b"}]', "t.json:1: expected one whole JSON object"),
        ("t.po", "Dear all,\n", "gettext catalogue"),
        ("t.tbx", "<martif/>", "Give it as `seed`"),
        ("t.usfm", "\\id MRK\n\\c 1\n\\v 1 a", "the other one too"),
    ],
    ids=range(12),
)
def test_what_is_unclear_is_asked(name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content))


def test_the_named_region_is_read(caplog):
    path = write("t.tmx", tmx([("boat", "barco", "lancha")], ("en", "es-ES", "es-AR")))
    assert read(path, languages=("en", "es-AR")) == [("boat", "lancha")]
    assert read(path, languages=("es_es", "es-AR")) == [("barco", "lancha")]
    assert read(path, languages=("en", "es")) == [("boat", "barco")] and "Only es-ES is read" in caplog.text


def test_a_memory_is_parsed_once_in_little_memory(monkeypatch):
    passes, units = [], memories._read_tmx_units
    monkeypatch.setattr(memories, "_read_tmx_units", lambda path: passes.append(path) or units(path))
    assert read(write("t.tmx", tmx(PAIRS))) == PAIRS and len(passes) == 1
    peaks = []
    for repeats in (500, 1500):
        write("t.tmx", tmx([("a " * 2000, "b")] * repeats))
        tracemalloc.start()
        assert sum(1 for _ in read_translations("t.tmx").segments) == repeats
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("size", [1, 7, 50])
def test_elements_are_whole_wherever_the_file_is_cut(size, monkeypatch):
    monkeypatch.setattr(xml_files, "BLOCK_BYTES", size)
    assert read(write("a.xlf", TAGGED["one.xlf"])) == read(write("a.tmx", TAGGED["codes.tmx"])) == PAIRS


def test_a_memory_of_terms_is_a_seed():
    path = write("t.tmx", tmx([("&amp;File", "&amp;Archivo"), ("Save as...", "Guardar como…"), ("It ran.", "Corrió.")]))
    assert read_dictionary(path).pairs == [("File", "Archivo"), ("Save as", "Guardar como")]
    with pytest.raises(InputError, match="holds sentences, not terms"):
        read_dictionary(write("t.tmx", tmx([("It ran.", "Corrió.")])))


def test_a_seed_follows_the_languages_that_the_text_names():
    write("t.tmx", tmx(PAIRS))
    assert load_inputs({"parallel": "t.tmx", "seed": write("s", "es-ES,en\nperro,dog")}).seed.pairs == [
        ("dog", "perro")
    ]
    assert load_inputs({"seed": "s"}).tags == ("es-ES", "en")


MARK = r"""\id MRK A draft
\h Marcos
\mt1 San Marcos
\c 1
\s1 Un título
\p
\v 1 El \w perro|strong="G1"\w*\f + \fr 1:1 \ft Una nota.\f* ladra
\q1 en \nd casa\nd*.\x - \xo 1:1 \xt Mt 3\x*
\s1 Otro título
\p
\v 2-3 Dos y tres.
\v 4 Solo aquí.
\v 5 Cinco.
"""
USX = """<usx version="3.0"><book code="MRK" style="id">Draft</book><chapter number="1"/><para style="s">Title</para>
<para style="p"><verse number="1"/>The dog<note style="f">A note</note> barks.<verse eid="MRK 1:1"/>
<verse number="2"/>Two. <verse number="3"/>Three. <verse number="5"/>Five.</para></usx>"""


def test_bibles_are_paired_by_verse():
    (
        write("es/42MRKes.SFM", MARK.replace("\n", "\r").replace("v 1", "v\u00a01")),
        write("es/Settings.xml", "<a/>"),
        write("es/1GEN.SFM", "\\id GEN\n\\c 1\n\\v 1 Solo"),
    )
    write("en/mark.usx", USX)
    verses = [("El perro ladra en casa.", "The dog barks."), ("Dos y tres.", "Two. Three."), ("Cinco.", "Five.")]
    assert read("es", "en") == read("es/42MRKes.SFM", "en/mark.usx") == verses
    with pytest.raises(InputError, match="no verse in common"):
        read("es/1GEN.SFM", "en")


def test_a_psalm_whose_title_is_a_verse_on_one_side_only():
    def psalm(word, lengths):
        return "\\id PSA\n\\c 3\n\\q1\n" + "".join(f"\\v {n} {word * size}\n" for n, size in enumerate(lengths, 1))

    lengths = [2, 9, 3, 7, 1, 8]
    expected = [(" ".join(["un"] * size), " ".join(["one"] * size)) for size in lengths]
    assert read(write("a.sfm", psalm("un ", [5, *lengths])), write("b.sfm", psalm("one ", lengths))) == expected
    assert read(write("a.sfm", psalm("un ", [*lengths, 5])), "b.sfm") == expected


def test_a_stray_return_in_one_of_two_files_ends_no_line():
    assert read(write("a", "uno\rdos\ntres\ncuatro\n"), write("b", "one two\rthree\rfour\r"))[0] == (
        "uno dos",
        "one two",
    )
