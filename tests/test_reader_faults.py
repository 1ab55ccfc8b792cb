"""Ordinary files that are easy to misread: unfinished targets, plurals, keys, markup, statuses and empty columns."""

import gzip
import json

import pytest
from made_up import write

from pictolex import InputError
from pictolex.formats.dictionaries import read_dictionary, read_words
from pictolex.formats.images import parse_file_words
from pictolex.formats.lexicon import read_lexicon
from pictolex.formats.markup import strip_markup
from pictolex.formats.parallel import read_language_tags, read_segments

XLIFF = (
    '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:sdl="s" xmlns:mq="m" xmlns:m="p">'
    '<file source-language="en" target-language="de"><body>'
    '<trans-unit id="first"><source>Yes</source><target>Ja</target></trans-unit>{}</body></file></xliff>'
)
PO_HEADER = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n"Language: {}\\n"\n'


def read_texts(*paths, languages=()):
    return [segment.texts for segment in read_segments(paths, "utf-8", languages)]


def make_po(language, messages):
    return PO_HEADER.format(language) + "".join(f'\nmsgid "{key}"\nmsgstr "{text}"\n' for key, text in messages)


@pytest.mark.parametrize(
    ("unit", "target", "is_read"),
    [
        *[("", f'state="{state}"', False) for state in ("new", "needs-adaptation", "needs-l10n", "x-rejected")],
        *[("", f'state="{state}"', True) for state in ("translated", "final", "needs-review-translation", "x-done")],
        ("", 'state="needs-review-translation" state-qualifier="fuzzy-match"', False),
        ("", 'state-qualifier="mt-suggestion"', False),
        ("", 'state="translated" state-qualifier="rejected-inaccurate"', False),
        ("", 'state="translated" state-qualifier="fuzzy-match"', True),
        ('approved="no"', 'state="needs-review-translation"', False),
        ('approved="no"', "", True),
        ('approved="yes"', 'state="new"', True),
        ('mq:status="PreTranslated" mq:percent="78"', "", False),
        ('mq:status="PreTranslated" mq:percent="101"', "", True),
        ('mq:status="ManuallyConfirmed" mq:percent="78"', "", True),
        *[(f'mq:status="{status}"', "", False) for status in ("Rejected", "NotStarted", "MachineTranslated")],
        ('m:confirmed="0" m:score="0.75"', "", False),
        ('m:confirmed="1" m:score="0.75"', "", True),
    ],
)
def test_xliff_1_states(unit, target, is_read):
    content = XLIFF.format(f'<trans-unit id="2" {unit}><source>No</source><target {target}>Nein</target></trans-unit>')
    assert read_texts(write("a.xlf", content)) == [("Yes", "Ja"), ("No", "Nein")][: 1 + is_read]


def test_xliff_2_states_and_references():
    states = ['state="initial"', "", 'state="reviewed"', 'state="translated" subState="x:fuzzy"']
    units = "".join(
        f'<unit id="u{n}"><segment id="s" {state}><source>a</source><target>b</target></segment></unit>'
        for n, state in enumerate(states)
    )
    path = write("a.xlf", f'<xliff version="2.1" srcLang="en" trgLang="de"><file id="f">{units}</file></xliff>')
    assert [segment.reference for segment in read_segments([path])] == ["u1", "u2"]


def test_trados_has_a_status_for_each_sentence():
    statuses = ['conf="RejectedTranslation"', 'conf="Translated" percent="71"', 'conf="Draft"', 'percent="71"']
    statuses += ['conf="RejectedSignOff"', 'conf="ApprovedSignOff" origin="mt"']
    source, target = ("".join(f'<mrk mtype="seg" mid="{n}">{side} {n}</mrk>' for n in range(6)) for side in "ab")
    definitions = "".join(f'<sdl:seg id="{n}" {status}/>' for n, status in enumerate(statuses))
    unit = (
        f"<source/><seg-source>{source}</seg-source><target>{target}</target><sdl:seg-defs>{definitions}</sdl:seg-defs>"
    )
    path = write("a.sdlxliff", XLIFF.format(f"<trans-unit>{unit}</trans-unit>"))
    assert read_texts(path)[1:] == [("a 1", "b 1"), ("a 5", "b 5")]


@pytest.mark.parametrize("mark", ['"x-mq-tc" mq:tctype="del"', '"x-sdl-deleted"', '"x-sdl-feedback-deleted"'])
def test_a_tracked_deletion_is_not_read(mark):
    target = f'Das <mrk mtype={mark}>blaue </mrk><mrk mtype="x-mq-tc" mq:tctype="ins">rote </mrk>Auto'
    path = write(
        "a.xlf", XLIFF.format(f"<trans-unit><source>The red car</source><target>{target}</target></trans-unit>")
    )
    assert read_texts(path)[1] == ("The red car", "Das rote Auto")


def test_tmx_without_seg_and_with_several_targets():
    content = """<tmx><body><tu tuid="7"><tuv xml:lang="en"><note>ask</note> a dog </tuv>
    <tuv xml:lang="es">un perro</tuv></tu>
    <tu><prop type="x-ConfirmationLevel">Draft</prop><tuv xml:lang="en">no</tuv><tuv xml:lang="es">sí</tuv></tu>
    <tu><tuv xml:lang="fr"><seg>un chat</seg></tuv><tuv xml:lang="en"><seg>a cat</seg></tuv></tu></body></tmx>"""
    segments = read_segments([write("a.tmx", content)], "utf-8", ("en", "es", "fr"))
    assert list(segments) == [("7", ("a dog", "un perro", "")), ("", ("a cat", "", "un chat"))]
    with pytest.raises(InputError, match="nothing from en to it"):
        read_texts("a.tmx", languages=("en", "es", "it"))


def test_a_table_with_references_and_several_targets():
    path = write("a.tsv", "fr\tid\ten\tes\tstatus\nchat\tu1\tcat\tgato\tok\nnon\tu2\tyes\tno\tfuzzy\n")
    assert list(read_segments([path], "utf-8", ("en", "es", "fr"))) == [("u1", ("cat", "gato", "chat"))]


def test_a_wordfast_memory():
    rows = "%20200101~101010\t%User ID,AB\t%TU=2\t%FR-FR\t%Wordfast TM\t%EN-US\t%---\n"
    rows += "20200101~100000\tAB\t0\tFR-FR\tLe&tA;c&'9C;ur\tEN-US\tThe heart\tAttribute\n"
    rows += "xx200101~100000\tAB\t0\tFR-FR\tNon\tEN-US\tYes\n"
    path = write("memory.txt", rows.encode("utf-16"))
    assert read_texts(path) == [("Le cœur", "The heart")] and read_language_tags([path]) == ("FR-FR", "EN-US")


@pytest.mark.parametrize(
    ("language", "rule", "form_count", "expected"),
    [
        ("ar", "n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5", 6, "13"),
        ("ar", "", 6, "13"),
        ("lv", "n%10==0 || (n%100>=11 && n%100<=19) ? 0 : n%10==1 && n%100!=11 ? 1 : 2", 3, "12"),
        ("sl", "n%100==1 ? 1 : n%100==2 ? 2 : n%100==3 || n%100==4 ? 3 : 0", 4, "10"),
        ("fr", "n>1", 2, "01"),
        ("fr", "EXPRESSION", 2, "01"),
        ("fr", "n/0", 2, "01"),
        ("ja", "0", 1, " 0"),
    ],
)
def test_plural_forms_follow_the_catalogue_rule(language, rule, form_count, expected):
    content = PO_HEADER.format(language) + bool(rule) * f'"Plural-Forms: nplurals={form_count}; plural={rule};\\n"\n'
    content += '\nmsgid "one file"\nmsgid_plural "%d files"\n'
    content += "".join(f'msgstr[{index}] "{index}"\n' for index in range(form_count))
    pairs = [pair for pair in zip(("one file", "%d files"), expected, strict=True) if pair[1].strip()]
    assert read_texts(write("a.po", content)) == pairs


def test_the_singular_of_an_arabic_qt_message():
    forms = "".join(f"<numerusform>{index}</numerusform>" for index in range(6))
    message = f"<message><source>%n file(s)</source><translation>{forms}</translation></message>"
    assert read_texts(write("a.ts", f'<!DOCTYPE TS><TS language="ar">{message}</TS>')) == [("%n file(s)", "1")]


@pytest.mark.parametrize("separator", "\u2028\u2029\x85\x0b\x0c\x1e")
def test_a_unicode_line_separator_in_a_po_message(separator):
    assert read_texts(write("a.po", make_po("de", [("one two", f"eins{separator}zwei")]))) == [("one two", "eins zwei")]


@pytest.mark.parametrize("template", ["menu.title_{}", "ERROR_NO_{}", "openFile{}", "100{}", "app/main/t{}"])
def test_keys_are_no_source_text(template):
    messages = [(template.format(n), "Abrir el archivo") for n in range(9)]
    units = "".join(f"<trans-unit><source>{key}</source><target>{text}</target></trans-unit>" for key, text in messages)
    for path in write("a.po", make_po("es", messages)), write("a.xlf", XLIFF.format(units)):
        with pytest.raises(InputError, match="has keys, such as"):
            read_texts(path)
    assert read_texts(write("a.po", make_po("es", [messages[0], ("e-mail", "el correo")]))) == [("e-mail", "el correo")]


def format_rows(template, prefix="", suffix=""):
    return lambda rows: prefix + "".join(template.format(*row) for row in rows) + suffix


KEYED_FORMATS = {
    ".tsv": format_rows("{}\t{}\n"),
    ".header.txt": format_rows("{}\t{}\r\n", "My title\n\nreference\ttext\n"),
    ".csv": format_rows('{},"{}"\n', "key,text\n"),
    ".po": lambda rows: make_po("", rows),
    ".xlf": format_rows('<trans-unit id="{}"><source>{}</source></trans-unit>', "<xliff><file>", "</file></xliff>"),
    ".json": lambda rows: json.dumps({"@meta": "no", "menu": {key[5:]: text for key, text in rows}}, indent=1),
    ".properties": format_rows("{} = {}\n", "# a = comment\n"),
    ".strings": format_rows('/* note */\n"{}" = "{}";\n'),
    ".xml": format_rows('<string name="{}">{}</string>', "<resources>", "</resources>"),
    ".resx": format_rows('<data name="{}"><value>{}</value></data>', '<?xml version="1.0"?><root>', "</root>"),
}


@pytest.mark.parametrize("suffix", KEYED_FORMATS)
def test_two_files_are_joined_by_key(suffix):
    source = [("menu.dog", "Un perro, sí"), ("menu.only", "Solo aquí"), ("menu.cat", "Un gato"), ("menu.no", "No hay")]
    target = [("menu.cat", "A cat"), ("menu.new", "A new one"), ("menu.dog", "A dog, yes")]
    paths = [write(name + suffix, KEYED_FORMATS[suffix](rows)) for name, rows in (("es", source), ("en", target))]
    assert list(read_segments(paths)) == [
        ("menu.dog", ("Un perro, sí", "A dog, yes")),
        ("menu.cat", ("Un gato", "A cat")),
    ]


def test_two_catalogues_of_one_program_pair_their_translations():
    paths = [
        write(f"{tag}.po", make_po(tag, [("A dog", text)])) for tag, text in (("es", "Un perro"), ("de", "Ein Hund"))
    ]
    assert read_texts(*paths) == [("Un perro", "Ein Hund")] and read_language_tags(paths) == ("es", "de")
    assert read_texts("es.po", write("a.pot", make_po("", [("A dog", "")]))) == [("Un perro", "A dog")]


@pytest.mark.parametrize(
    "template",
    [
        "1 Kings 1:{}\t{}\n",
        "1KI 1:{} {}\n",
        "1KI\t1\t{}\t{}\n",
        "{}\t{}\n",
        "{1}\tRUT 1:{0}\n",
        "RUT 1:{};{}\n",
        '"RUT 1:{}"\t"{}"\n',
        "RUT.1.{}|{}\n",
    ],
)
def test_verse_references_join_whatever_the_order(template):
    write("a", format_rows(template)([(1, "uno y"), (2, "dos y"), (2, "más"), (3, "tres y")]))
    write("b", format_rows(template)([(3, "three and"), (2, "two and more"), (4, "four and")]))
    assert read_texts("a", "b") == [("dos y más", "two and more"), ("tres y", "three and")]


@pytest.mark.parametrize("template", ["Yes, {1}\n", "Ana:\t{1}\n", "the {1}\t0.{0}\n", '"{1}, {0}\n', "\t{1}\n"])
def test_lines_that_have_no_references(template):
    content = format_rows(template)(enumerate(["dog barks", "cat sleeps", "bird sings", "cow eats"]))
    lines = content.splitlines()
    assert read_texts(write("a", content), write("b", "\n".join(lines[::-1]))) == list(
        zip(lines, lines[::-1], strict=True)
    )


def test_an_unquoted_comma_after_a_reference_is_text():
    path = write("a", "RUT 1:1,Yes, he did\nRUT 1:2,He left\nRUT 1:3,She stayed\n")
    assert read_texts(path, path)[0] == ("Yes, he did", "Yes, he did")


def test_references_that_differ_or_are_missing_pair_by_line_only():
    write("a", "GEN 1:1\tuno\nGEN 1:2\tdos\nGEN 1:3\ttres\n"), write("plain", "one\ntwo\nthree\n")
    write("b", "Genesis 1:1\tone\nGenesis 1:2\ttwo\nGenesis 1:3\tthree\n")
    expected = [("GEN 1:1", ("uno", "one")), ("GEN 1:2", ("dos", "two")), ("GEN 1:3", ("tres", "three"))]
    assert list(read_segments(["a", "b"])) == list(read_segments(["a", "plain"])) == expected
    with pytest.raises(InputError, match="no reference or key in common"):
        read_texts("a", write("c", "1\tone\n2\ttwo\n"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Click :guilabel:`Save` or ``Quit``.", "Click Save or Quit."),
        ("See :ref:`the guide <setup-guide>`, :doc:`/admin/install`, :ref:`setup`.", "See the guide, …, …."),
        ("Call :py:func:`open` or :meth:`~os.stat`.", "Call … or …."),
        ("Read `the guide <https://example.org/a>`_ and `this`_.", "Read the guide and this."),
        ("A {term}`dog` in {ref}`the yard <yard>`", "A dog in the yard"),
        ('Read [the guide](../admin/install.md "Title") ![a dog](dog.png) [here][setup]', "Read the guide a dog here"),
        ("Use `Save` in |product| {#saving}", "Use Save in … …"),
        (
            "See [[Main Page|the start]], xref:a/b.adoc[the guide] and <<set-up,the setup>>",
            "See the start, the guide and the setup",
        ),
        (r"A \textbf{dog} \cite{knuth} and @emph{a cat}", "A dog … and a cat"),
        ("<u>F</u>ile, plan B<br/>vitamin C<sup>2</sup>", "File, plan B vitamin C 2"),
        ("Run B<ls> on I<files>", "Run ls on files"),
        ("I see {n, plural, one {dog} other {dogs}} now", "I see … dog … dogs … now"),
        ("{n, plural, offset:1 =0 {none} other {# by {name}}}", "… none … by …"),
        ("{g, select, male {he {n, plural, one {has} other {have}}} other {they}}", "… he … has … have … they …"),
        ("{ $n -> [one] a dog *[other] some dogs }", "… … a dog … some dogs …"),
        ("He said <<go-home now>> and `aa [sic] a | b", "He said <<go-home now>> and `aa [sic] a | b"),
    ],
)
def test_documentation_and_message_markup(text, expected):
    assert strip_markup(text, text) == expected


def test_a_plural_branch_that_the_other_side_lacks_is_dropped():
    arabic = "{n, plural, zero {صفر} one {كلب} two {كلبان} other {كلاب}}"
    assert strip_markup(arabic, "{n, plural, one {dog} other {dogs}}") == "… كلب … كلاب …"


@pytest.mark.parametrize(
    "note",
    [
        '<termNote type="status">deprecated</termNote>',
        '<termNote type="administrativeStatus">supersededTerm-admn-sts</termNote>',
        '<termNote type="usageStatus">notRecommended</termNote>',
        '<descripGrp><descrip type="Term Status">Do not use</descrip></descripGrp>',
        '<termNote type="forbidden">true</termNote>',
        '<administrativeStatus xmlns="urn:min">deprecatedTerm-admn-sts</administrativeStatus>',
    ],
)
def test_a_deprecated_term_or_concept_is_skipped(note):
    entry = '<termEntry>{}<langSet xml:lang="en"><tig><term>{}</term></tig></langSet>'
    entry += '<langSet xml:lang="de">{}</langSet></termEntry>'
    terms = (
        '<tig><term>Auto</term><note>Schlitten is deprecated</note><termNote type="forbidden">false</termNote></tig>'
    )
    entries = entry.format("", "car", f"{terms}<tig><term>Schlitten</term>{note}</tig>") + entry.format(
        note, "x", terms
    )
    assert read_dictionary(write("a.tbx", f"<martif>{entries}</martif>")).pairs == [("car", "Auto")]


def test_a_deprecated_row_is_skipped():
    path = write("a.csv", "en,de,status\ncar,Auto,preferred\ncar,Schlitten,Deprecated\n")
    assert read_dictionary(path).pairs == [("car", "Auto")]


@pytest.mark.parametrize(
    ("header", "languages"),
    [
        ("source,target,notes", ()),
        ("source,target,French", ()),
        ("Swahili,English,notes", ()),
        ("word,translation,notes", ()),
        ("Swahili,English,Remarks by Ana", ("sw", "en")),
    ],
)
def test_an_empty_source_column_is_refused(header, languages):
    path = write("a.csv", f"{header}\n,dog,ask Ana\n,cat,checked twice\n,house,as before\n")
    for read in (lambda: read_dictionary(path, languages=languages), lambda: read_texts(path, languages=languages)):
        with pytest.raises(InputError, match=r"column 1 \(\w+\) is empty"):
            read()


@pytest.mark.parametrize("read", [read_words, read_lexicon])
def test_a_word_list_or_lexicon_with_an_empty_source_column_is_refused(read):
    with pytest.raises(InputError, match=r"source.* is empty"):
        read(write("a.csv", "source,target\n,dog\n,cat\n"))


XML_TEMPLATES = {
    "a.tmx": '<tmx><tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>b</seg></tuv></tu></tmx>',
    "a.xlf": XLIFF.format("<trans-unit><source>{}</source><target>b</target></trans-unit>"),
    "a.ts": "<!DOCTYPE TS><TS><message><source>{}</source><translation>b</translation></message></TS>",
    "a.tbx": "<martif><termEntry>{}</termEntry></martif>",
    "a.lift": "<lift><entry>{}</entry></lift>",
    "outside.lift": "<lift>{}</lift>",
}


@pytest.mark.parametrize("name", XML_TEMPLATES)
def test_deep_or_huge_xml_is_refused(name):
    with pytest.raises(InputError, match="nested too deeply"):
        read_dictionary(write(name, XML_TEMPLATES[name].format("<a>" * 3000 + "</a>" * 3000)))
    start, end = (gzip.compress(part.encode()) for part in XML_TEMPLATES[name].split("{}"))
    with pytest.raises(InputError, match="over the limit of 16,777,216 bytes"):
        read_dictionary(write(f"{name}.gz", start + gzip.compress(b"word " * (1 << 18)) * 1000 + end))


@pytest.mark.parametrize("root", ["usx", "osis", "XMLBIBLE"])
def test_a_deeply_nested_bible_is_refused(root):
    path = write("a.xml", f"<{root}>{'<char>' * 3000}{'</char>' * 3000}</{root}>")
    with pytest.raises(InputError, match="nested too deeply"):
        read_texts(path, path)


@pytest.mark.parametrize(
    "name",
    ["{}-edited", "{}-bearbeitet", "{}-modifié(1)", "{}-Edit-2", "{} (edited)", "{}~2", "Copy of {}", "{}-EFFECTS"],
)
def test_an_edited_photo_has_the_word_of_its_original(name):
    assert parse_file_words(["estrella.jpg", f"{name.format('estrella')}.jpg", "cake-mix.jpg"]) == [
        "estrella",
        "estrella",
        "cake-mix",
    ]


TOOLBOX = r"""\_sh v3.0  400  MDF 4.0

\lx soma
\lc kusoma
\ps vt
\ge read ; go_to_school
\gn lire
\xv Anasoma |fv{kitabu}
kizuri.
\xe She reads a good book.
\se somo
\ps n
\de lesson
\dt 01/Jan/2020

\lx ku-
\ge INF

\lx paa
\hm 1
\ps n
\sn 1
\ge roof
\ps v
\re fly
\de to move through the air with wings
"""


def test_a_toolbox_lexicon():
    path = write("lexicon.db", TOOLBOX.replace("\n", "\r\n"))
    seed = read_dictionary(path, languages=("sw", "en"))
    assert seed.pairs == [
        ("kusoma", "read"),
        ("kusoma", "go to school"),
        ("somo", "lesson"),
        ("paa", "roof"),
        ("paa", "fly"),
    ]
    assert seed.affixes == ("ku-",)
    assert seed.parts_of_speech == {"kusoma": ("VERB",), "somo": ("NOUN",), "paa": ("NOUN", "VERB")}
    assert read_dictionary(path, languages=("en", "sw")).pairs == [pair[::-1] for pair in seed.pairs]
    assert read_dictionary(path, languages=("sw", "fr")).pairs == [("kusoma", "lire")]
    assert read_dictionary(path).pairs == seed.pairs
    assert read_texts(path) == [("Anasoma kitabu kizuri.", "She reads a good book.")]


def test_the_affixes_and_parts_of_speech_of_a_lift_lexicon():
    form = '<form lang="sw"><text>{}</text></form>'.format
    entries = "".join(
        f'<entry><lexical-unit>{form(word)}</lexical-unit><trait name="morph-type" value="{kind}"/>{variant}'
        f'<sense><grammatical-info value="{category}"/><gloss lang="en"><text>x</text></gloss></sense></entry>'
        for word, kind, category, variant in [
            ("ku", "prefix", "Verb", f"<variant>{form('kw')}</variant>"),
            ("ni", "enclitic", "", ""),
            ("um", "infix", "", ""),
            ("Musa", "stem", "Proper Noun", ""),
            ("soma", "root", "Transitive verb", ""),
            ("sana", "stem", "Adverbe", ""),
            ("lo", "stem", "Ideophone", ""),
        ]
    )
    seed = read_dictionary(write("a.lift", f"<lift>{entries}</lift>"))
    assert seed.affixes == ("ku-", "kw-", "-ni", "-um-")
    assert seed.parts_of_speech == {"Musa": ("PROPN",), "soma": ("VERB",), "sana": ("ADV",)}
