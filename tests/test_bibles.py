"""Bibles in each format, and their pairing across versifications."""

import io
import random
import shutil
import zipfile
from pathlib import Path

import pytest
from made_up import write
from usfmtc import USX

from pictolex import InputError
from pictolex.formats.bibles import read_bible
from pictolex.formats.parallel import is_scripture, list_input_files, read_language_tags, read_segments

VERSES = {("MRK", 1, 1, 1): "The dog barks at home.", ("MRK", 1, 2, 3): "Two and three.", ("MRK", 2, 1, 1): "Next."}
USFM = r"""\id MRK A draft
\mt1 Mark
\ip An introduction.
\c 1
\s1 A title
\p
\v 1 The \w dog|strong="G1"\w*\f + \fr 1:1 \ft A \+nd note\+nd*.\f* barks
\q1 at \nd h\nd*ome.\x - \xo 1:1 \xt Mt 3\x*
\s1 Another title
\p
\v 2-3 \va 4\va*Two \fig A cat|src="a.png"\fig*and \w three|3\w*.
\c 2
\d A description
\p \v 1 Next.
"""
OSIS = '<osis xmlns="http://www.bibletechnologies.net/2003/OSIS/namespace"><osisText xml:lang="en">{}</osisText></osis>'
FORMATS = {
    "a.usfm": USFM,
    "digits.sfm": USFM.replace("\\c 1", "\\c ١").replace("\\v 2-3", "\\v ٢\u200f-٣").replace("\\c 2", "\\c ०२"),
    "spaces.sfm": USFM.replace("\\v 1", "\\v1").replace("\\c 2", "\\c\u00a02").replace("\n", "\r").encode("utf-16"),
    "containers.xml": OSIS.format(
        '<header><work><title>Draft</title></work></header><div type="book" osisID="Mark"><chapter osisID="Mark.1">'
        '<verse osisID="Mark.1.1"><title>A title</title>The <w lemma="x">dog</w><note>A note</note> barks<lb/>at home.'
        '</verse><p>A remark</p><verse osisID="Bible:Mark.1.2 Bible:Mark.1.3">Two and three.</verse></chapter>'
        '<chapter osisID="Mark.2"><verse osisID="Mark.2.1">Next.</verse></chapter></div>'
    ),
    "milestones.osis": "<!-- a > b -->"
    + OSIS.format(
        '<p><verse sID="a" osisID="Mark.1.1"/>The dog barks</p><lg><l>at home.<verse eID="a"/></l></lg>A remark'
        '<verse sID="b" osisID="Mark.1.2-Mark.1.3"/>Two and three.<verse eID="b"/>'
        '<verse sID="c" osisID="Mark.2.1"/>Next.<verse eID="c"/><div type="colophon">The end</div>'
    ),
    "zefania.xml": '<?xml version="1.0"?><XMLBIBLE><INFORMATION><language>ENG</language></INFORMATION>'
    '<BIBLEBOOK bnumber="41"><CHAPTER cnumber="1"><CAPTION>A title</CAPTION><VERS vnumber="1">The <gr str="1">dog </gr>'
    'barks<BR art="x-nl"/>at home.<DIV><NOTE>A note</NOTE></DIV></VERS><VERS vnumber="2-3">Two and three.</VERS>'
    '<REMARK>A remark</REMARK></CHAPTER><CHAPTER cnumber="2"><VERS vnumber="1">Next.</VERS></CHAPTER></BIBLEBOOK>'
    "</XMLBIBLE>",
    "usfx.xml": '<usfx><book id="MRK"><h>Mark</h><c id="1"/><p><v id="1"/>The dog<f>A note</f> barks</p><s>A title</s>'
    '<q>at home.<ve/><v id="2-3"/>Two and three.<ve/></q><c id="2"/><p sfm="ms">A title</p><v id="1"/>Next.'
    "</book></usfx>",
}


def make_book(code, chapters, word="a"):
    """Return USFM in which verse n of a chapter repeats `word` as often as the chapter's nth length says."""
    return f"\\id {code}\n" + "".join(
        f"\\c {chapter}\n\\p\n" + "".join(f"\\v {n} {f'{word} ' * length}\n" for n, length in enumerate(lengths, 1))
        for chapter, lengths in chapters.items()
    )


def make_settings(versification=4, language="en", code_page=65001):
    return (
        f"<ScriptureText><Versification>{versification}</Versification><Encoding>{code_page}</Encoding>"
        f"<LanguageIsoCode>{language}:::</LanguageIsoCode></ScriptureText>"
    )


def read_texts(*paths):
    return {segment.reference: segment.texts for segment in read_segments(paths)}


def read_lengths(*paths):
    return {reference: tuple(len(text.split()) for text in texts) for reference, texts in read_texts(*paths).items()}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_verses(name):
    assert read_bible(write(name, FORMATS[name]), "utf-8").verses == VERSES


def test_usfm_gives_the_verses_of_the_usx_that_usfmtc_makes_of_it():
    USX.fromUsfm(io.StringIO(USFM)).saveAs("a.usx")
    assert read_bible("a.usx", "utf-8").verses == VERSES


def test_the_book_codes_of_the_christodouloupoulos_corpus():
    content = '<cesDoc><language id="zu">Zulu</language><seg id="b.MAR.1.1" type="verse"> Inja. </seg></cesDoc>'
    paths = write("zu.xml", content), write("zefania.xml", FORMATS["zefania.xml"])
    assert read_texts(*paths) == {"MRK 1:1": ("Inja.", "The dog barks at home.")}
    assert read_language_tags(paths) == ("zu", "eng")


@pytest.mark.parametrize(
    "fault",
    [
        r"\f + \ft note",
        r"\fe + \ft note\f*",
        r"\x - \xo 1:1 \xt note",
        r"\ef - \ft note",
        r"\ft note\f*",
        r"\fig note|src",
        r"\rq note",
        r"\va note",
        r"\esb \p note",
        r"\nd \+add \wj*",
        r"\qt-s |note",
    ],
)
def test_an_unclosed_marker_loses_no_verse(fault):
    content = f"\\id MAT\n\\c 1\n\\p\n\\v 1 One {fault}\n\\v 2 Two.\n\\q1 \\v 3 Three\\f + \\ft note\\f*."
    assert list(read_bible(write("a.sfm", content), "utf-8").verses.values()) == ["One", "Two.", "Three."]


def test_a_bar_in_the_text_is_no_attribute():
    content = r"\id MAT \c 1 \v 1 \wj एक| दो|\wj* \w तीन|3 चार"
    assert list(read_bible(write("a.sfm", content), "utf-8").verses.values()) == ["एक| दो| तीन चार"]


@pytest.mark.parametrize("code", ["JUD", "JGS", ""])
def test_a_paratext_file_name_overrides_a_wrong_book_code(code, caplog):
    write("a/07JDGxyz.SFM", make_book(code, {1: [1]})), write("a/66JUDxyz.SFM", make_book("JUD", {1: [2]}))
    assert read_bible("a", "utf-8").verses == {("JDG", 1, 1, 1): "a", ("JUD", 1, 1, 1): "a a"}
    assert "07JDGxyz.SFM" in caplog.text


def test_a_book_may_span_files_but_a_repeated_chapter_is_reported(caplog):
    write("a/1.usfm", make_book("RUT", {1: [1]})), write("a/2.usfm", make_book("RUT", {2: [2]}))
    write("a/gather/1.usfm", make_book("RUT", {1: [3], 3: [3]}))
    assert list(read_bible("a", "utf-8").verses.values()) == ["a", "a a"] and not caplog.text
    write("a/1 - Copy.usfm", make_book("RUT", {1: [4]}))
    assert list(read_bible("a", "utf-8").verses.values()) == ["a", "a a"] and "1 - Copy.usfm" in caplog.text


@pytest.mark.parametrize(("versification", "psalm"), [(2, 22), (3, 22), (5, 22), (6, 22), (1, 23)])
def test_a_declared_versification(versification, psalm):
    write("a/19PSA.SFM", make_book("PSA", {psalm: [1, 2]})), write("a/Settings.xml", make_settings(versification))
    write("b/19PSA.SFM", make_book("PSA", {22: [9, 9], 23: [1, 2]})), write("b/Settings.xml", make_settings(4))
    assert read_lengths("a", "b") == {f"PSA {psalm}:1": (1, 1), f"PSA {psalm}:2": (2, 2)}


@pytest.mark.parametrize("settings", ["<ScriptureText/>", make_settings(4)])
def test_a_versification_is_detected_from_the_chapter_lengths(settings):
    """The English Malachi 4:1-6 is the Hebrew 3:19-24."""
    first_chapters = {1: [1] * 14, 2: [1] * 17}
    write("a/MAL.SFM", make_book("MAL", first_chapters | {3: range(1, 25)})), write("a/Settings.xml", settings)
    write("b.sfm", make_book("MAL", first_chapters | {3: range(1, 19), 4: range(19, 25)}))
    lengths = read_lengths("a", "b.sfm")
    assert len(lengths) == 55 and lengths["MAL 3:19"] == (19, 19) == read_lengths("b.sfm", "a")["MAL 4:1"]


def test_a_custom_versification():
    write("a/RUT.SFM", make_book("RUT", {1: [1, 2]})), write("b.sfm", make_book("RUT", {1: [1], 2: [2]}))
    write("a/Custom.vrs", "# ours\nRUT 1:2\nRUT 1:2 = RUT 2:1\n")
    assert read_lengths("a", "b.sfm") == {"RUT 1:1": (1, 1), "RUT 1:2": (2, 2)}


def test_a_chapter_that_is_shifted_though_it_ends_alike():
    lengths = random.Random(1).choices(range(1, 30), k=33)
    paths = write("a.sfm", make_book("JOB", {41: lengths[3:]})), write("b.sfm", make_book("JOB", {41: lengths[:-3]}))
    assert list(read_lengths(*paths).values()) == [(length, length) for length in lengths[3:-3]]


def test_a_paratext_backup_states_its_language_and_encoding():
    with zipfile.ZipFile("backup.zip", "w") as archive:
        archive.writestr("xyz/Settings.xml", make_settings(language="fr", code_page=1252))
        archive.writestr("xyz/42MRKxyz.SFM", "\\id MRK\n\\c 2\n\\v 1 Après.".encode("cp1252"))
        archive.writestr("xyz/Notes_Ana.xml", "<CommentList/>")
    write("en/a.usfm", USFM), write("en/Settings.xml", make_settings())
    assert read_texts("backup.zip", "en") == {"MRK 2:1": ("Après.", "Next.")}
    assert read_language_tags(["backup.zip", "en"]) == ("fr", "en")


@pytest.mark.parametrize("directory", ["corpus", "metadata"])
def test_verse_lines_take_their_references_from_vref(directory):
    write(f"{directory}/vref.txt", "MRK 1:1\nMRK 1:2\nMRK 1:3\nMRK 1:4\n")
    write("corpus/es.txt", "\nDos y tres.\n<range>\nCuatro.\n"), write("corpus/fr.txt", "Un.\nDeux.\nTrois.\nQuatre.\n")
    assert read_texts("corpus/es.txt", "corpus/fr.txt", write("a.usfm", USFM)) == {
        "MRK 1:2-3": ("Dos y tres.", "Deux. Trois.", "Two and three."),
        "MRK 1:4": ("Cuatro.", "Quatre.", ""),
    }
    assert not is_scripture(write("corpus/other.txt", "one\ntwo\n"))
    with pytest.raises(InputError, match=r"other\.txt has no verse numbers"):
        read_texts("corpus/es.txt", "corpus/other.txt")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("project", {"42MRK.SFM", "Settings.xml", "custom.vrs"}),
        ("project/42MRK.SFM", {"42MRK.SFM", "Settings.xml", "custom.vrs"}),
        ("corpus/es.txt", {"es.txt", "vref.txt"}),
        ("project.zip", {"project.zip"}),
    ],
)
def test_a_copy_of_the_listed_files_reads_the_same(path, expected):
    write("project/42MRK.SFM", USFM), write("project/Settings.xml", make_settings(5)), write("project/notes.txt", "a")
    write("project/custom.vrs", "MRK 2:1 = MRK 3:1"), shutil.make_archive("project", "zip", "project")
    write("corpus/es.txt", "Uno."), write("metadata/vref.txt", "MRK 1:1")
    files = list_input_files(path)
    for name, file in files.items():
        write(f"run/copy/{name}", file.read_bytes())
    copy = Path("run/copy", "" if Path(path).is_dir() else Path(path).name)
    assert {name.lower() for name in files} == {name.lower() for name in expected}
    assert read_bible(copy, "utf-8") == read_bible(path, "utf-8")
