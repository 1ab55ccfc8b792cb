"""Properties of every reader: it gives back what was written, and a damaged file is an input error or nothing."""

import bz2
import csv
import gzip
import io
import lzma
import tarfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import picture_sets, write
from PIL import Image
from test_lexicon_files import LIFT
from test_translators_files import MARK, PO, TAGGED
from test_vector_files import CLEAN, binary, zipped

from pictolex import InputError, PictureSets
from pictolex.corpus.builder import CorpusBuilder
from pictolex.encoders.decode import UnreadablePictureError, decode
from pictolex.formats.arrays import read_features, read_map, write_features, write_map
from pictolex.formats.dictionaries import read_dictionary, read_ratings, read_words
from pictolex.formats.files import read_lines
from pictolex.formats.images import list_images, read_captions
from pictolex.formats.lexicon import read_lexicon, write_examples
from pictolex.formats.parallel import read_translations
from pictolex.formats.scripture import pair_verses
from pictolex.formats.tables import read_table
from pictolex.formats.vectors import read_vectors

ROUNDS = 120
WORD = st.text(st.characters(categories=["Ll", "Lu", "Lo"]), min_size=1, max_size=8)
PHRASE = st.lists(WORD, min_size=1, max_size=3).map(" ".join)
SENTENCE = st.builds("{}{} {}".format, PHRASE, st.sampled_from(["", ",", ";", '"', " <&>", "'s"]), PHRASE)
SAVED = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from("\t,;"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    }
)


def some(*cells):
    return st.lists(st.tuples(*cells), min_size=1, max_size=8, unique=True)


def table(rows, how):
    """Written by the standard library, as an independent writer."""
    text = io.StringIO()
    csv.writer(text, **{key: value for key, value in how.items() if key != "encoding"}).writerows(rows)
    return write("table", text.getvalue().encode(how["encoding"]))


@given(some(PHRASE, PHRASE), SAVED)
def test_dictionaries_and_word_lists(pairs, how):
    assert read_dictionary(table([("source", "target"), *pairs], how)).pairs == pairs
    words = list(dict.fromkeys(source for source, _ in pairs))
    assert read_words(table([["word"], *zip(words, strict=True)], how)).words == words


@given(some(WORD, WORD, st.floats(-100, 100)), SAVED)
def test_ratings(ratings, how):
    assert read_ratings(table([("word1", "word2", "score"), *ratings], how)) == ratings


@pytest.mark.parametrize(
    "content",
    [
        "conc,SimLex999,POS,word1,word2\n4,7,N,dog,cat\n1,1,A,old,new\n3,-2,N,sun,moon",
        "id,word1,word2,POS,mean\n,a,b,tag,of ten\n1,dog,cat,N,７\n2,old,new,A,1\n3,sun,moon,N,−2",
    ],
)
def test_ratings_in_other_layouts(content):
    assert read_ratings(write("r", content)) == [("dog", "cat", 7), ("sun", "moon", -2)]


def test_a_bad_first_rating_does_not_pass_for_another_column():
    with pytest.raises(InputError, match="r:1: expected two words and a number"):
        read_ratings(write("r", "dog cat n/a 4\nsun moon 2 3\nold new 1 1"))


def test_a_header_above_a_column_that_is_still_empty():
    path = write("d", "source\ttarget\nHund\t\nKatze\t\n")
    assert read_words(path).words == ["Hund", "Katze"]
    with pytest.raises(InputError, match="no pairs"):
        read_dictionary(path)


@given(some(st.sampled_from(["a.jpg", "b c.png"]), SENTENCE), SAVED)
def test_captions(rows, how):
    expected = {write(name, ""): [text for own, text in rows if own == name] for name, _ in rows}
    assert read_captions(table([("image", "caption"), *rows], how), "utf-8") == expected


@given(some(SENTENCE, SENTENCE), SAVED)
def test_sentence_pairs(pairs, how):
    assert read_pairs(table([("source", "target"), *pairs], how)) == pairs
    assert read_pairs(write("t.tmx", tmx(pairs))) == pairs


def tmx(pairs):
    unit = '<tu><tuv xml:lang="de"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>'
    units = "".join(unit.format(*map(escape, pair)) for pair in pairs)
    return f'<?xml version="1.0" encoding="utf-8"?><tmx><header srclang="de"/><body>{units}</body></tmx>'


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("cell", ["a\tb", "a\nb", 'a\n\n"b"'])
@pytest.mark.parametrize("column", [0, 1])
def test_a_quoted_cell_may_hold_a_tab_or_a_line_break(delimiter, cell, column):
    rows = [("a", "b"), (cell, "c")[:: 1 - 2 * column], *[("d", "e")] * 9]
    path = table([("source", "target"), *rows], {"delimiter": delimiter, "encoding": "utf-8"})
    assert [tuple(row.cells) for row in read_table(path).rows[1:]] == read_pairs(path) == rows


def test_a_quotation_that_runs_over_whole_rows_is_text():
    rows = [("source", "target"), ("Er kam.", '"He came.'), ("Er ging.", 'He left."')]
    path = write("t", "\n\n".join(map("\t".join, rows)))
    assert [tuple(row.cells) for row in read_table(path).rows] == rows


@given(some(PHRASE, PHRASE, SENTENCE, SENTENCE))
def test_examples(rows):
    write_examples("examples", rows)
    assert [tuple(row.cells) for row in read_table("examples").rows[1:]] == rows


@given(st.lists(st.lists(st.text("aäб犬", min_size=1, max_size=3)), min_size=1).filter(any), SAVED)
def test_a_corpus(lines, how):
    texts, builder = [" ".join(line) for line in lines], CorpusBuilder("spaces", ())
    write("text", "".join(text + how["lineterminator"] for text in texts).encode(how["encoding"]))
    builder.add_section("text", read_lines("text", "utf-8"), "text", keep_text=True)
    corpus = builder.build_corpora()["all"]
    assert [corpus.read_line(line) for line in range(len(corpus))] == texts
    assert [corpus.words[token] for token in corpus.read_tokens(0, sum(map(len, lines)))] == [*chain(*lines)]


@given(st.lists(st.text(min_size=1), min_size=1, unique=True), st.integers(1, 9), st.text())
def test_features(words, width, encoder):
    pictures = replace(picture_sets(np.random.default_rng(width), words, width), encoder=encoder)
    write_features("features", pictures)
    again = read_features("features")
    assert (again.words.words, again.encoder) == (words, encoder)
    for part in ("offsets", "members", "features"):
        np.testing.assert_array_equal(getattr(again, part), getattr(pictures, part))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 9))
def test_maps(source, target, shared):
    rng = np.random.default_rng(shared)
    sides = [(rng.random(n, np.float32), rng.random((n, shared), np.float32)) for n in (source, target)]
    write_map("map", *sides)
    np.testing.assert_equal(read_map("map"), sides)


def made_by(save, name="made"):
    save(name)
    return Path(name).read_bytes()


def spreadsheet(name):
    book = openpyxl.Workbook()
    book.active.append(["Hund", "dog"])
    book.save(name)


def tarred(name):
    with tarfile.open(name, "w:gz") as archive:
        archive.add(write("0/word.txt", "dog")), archive.add(write("0/1.jpg", "picture"))


def zstd(name):
    with pytest.importorskip("xopen").xopen(name, "wb", format="zst", threads=0) as file:
        file.write(CLEAN)


def picture(kind):
    return lambda: made_by(lambda name: Image.linear_gradient("L").resize((9, 9)).save(name, kind))


def read_picture(path):
    with suppress(UnreadablePictureError):
        assert decode(path.read_bytes(), 224).mode == "RGB"


def read_pairs(path):
    return [segment.texts for segment in read_translations(path).segments]


ROWS, CSV = np.ones((2, 3), np.float32), 'Title\n\nsource,target\nHund,"dog, hound"\nBär,bear\n'
SOUND = {
    "text.vec": (read_vectors, lambda: CLEAN),
    "binary.vec": (read_vectors, binary),
    "gzip.vec": (read_vectors, lambda: gzip.compress(CLEAN, mtime=0)),
    "bzip2.vec": (read_vectors, lambda: bz2.compress(CLEAN)),
    "xz.vec": (read_vectors, lambda: lzma.compress(CLEAN)),
    "zstd.vec": (read_vectors, lambda: made_by(zstd)),
    "zip.vec": (read_vectors, lambda: zipped("a")),
    "dictionary.csv": (read_dictionary, CSV.encode),
    "dictionary.txt": (read_dictionary, lambda: b"# my list\nHund dog, hound\nKatze cat\n"),
    "dictionary.xlsx": (read_dictionary, lambda: made_by(spreadsheet)),
    "words": (read_words, lambda: b"word\nde 9\nice cream 5\n"),
    "lexicon": (read_lexicon, lambda: b"source\trank\ttarget\tscore\na\t1\tx\t0.5\nb\t\t\t\n"),
    "ratings": (read_ratings, lambda: b"a\tb\tPOS\tscore\nx\ty\tN\t1.5\nx\tz\tN\t2\n"),
    "captions": (lambda path: read_captions(path, "utf-8"), lambda: b"image,caption\ncaptions,A dog\n"),
    "pairs.csv": (read_pairs, CSV.encode),
    "pairs.tmx": (read_pairs, tmx([("Hund", "dog")]).encode),
    **{name: (read_pairs, partial(str.encode, TAGGED[name])) for name in ("one.xlf", "qt.ts", "data.jsonl")},
    "es.po": (read_pairs, lambda: TAGGED["es.po"]),
    "es.mo": (read_pairs, lambda: made_by(polib.pofile(PO).save_as_mofile)),
    "ku.lift": (lambda path: (read_dictionary(path), read_pairs(path)), LIFT.encode),
    "mark.usfm": (lambda path: list(pair_verses([path, path], "utf-8")), MARK.encode),
    "corpus": (lambda path: CorpusBuilder("auto", ()).add_section("", read_lines(path, "utf-8"), "", True), CSV.encode),
    "features": (read_features, lambda: made_by(lambda name: write_features(name, PictureSets.of({"a": ROWS})))),
    "features.npz": (read_features, lambda: made_by(lambda name: np.savez_compressed(name, a=ROWS), "made.npz")),
    "features.npy": (
        lambda path: write("features.txt", "a\nb") and read_features(path),
        lambda: made_by(lambda name: np.save(name, ROWS), "made.npy"),
    ),
    "map": (read_map, lambda: made_by(lambda name: write_map(name, *[(ROWS[0], ROWS.T)] * 2))),
    "mmid/0.tar.gz": (lambda path: list_images(path.parent), lambda: made_by(tarred)),
    **{f"picture.{kind}": (read_picture, picture(kind)) for kind in ("png", "jpeg", "gif", "webp", "tiff")},
}


def damaged(content, rng):
    """With a few bytes changed, dropped or added; or cut short."""
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at, kind = int(rng.integers(len(content) + 1)), rng.integers(7)
        byte = bytes([rng.choice(list(b'\0\t\n\r ",;<09')) if rng.random() < 0.5 else rng.integers(256)])
        content[at : [at, at + 1, at + 1, at + 1, at + 1, at + 9, None][kind]] = byte * int(kind < 5)
    return bytes(content)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SOUND)
def test_damage_raises_nothing_but_input_errors(name, rng):
    read, make = SOUND[name]
    sound = make()
    read(write(name, sound))
    for _ in range(ROUNDS):
        with suppress(InputError):
            read(write(name, damaged(sound, rng)))


def test_a_store_that_is_damaged_but_read_has_the_same_numbers(rng):
    pictures, refused = picture_sets(rng, ["a", "b"], 99), 0
    sound = made_by(lambda name: write_features(name, pictures))
    for _ in range(ROUNDS):
        try:
            np.testing.assert_array_equal(read_features(write("f", damaged(sound, rng))).features, pictures.features)
        except InputError:
            refused += 1
    assert refused > ROUNDS / 2
