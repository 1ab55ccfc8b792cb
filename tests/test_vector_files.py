import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import target_names, units, write, write_space

from pictolex import InputError, Vectors
from pictolex.formats import vectors as vector_files
from pictolex.formats.vectors import read_vectors, write_vectors

WORDS, ROWS = ["the", "größe", "犬"], [[0.5, -1, 2], [1e-3, 0, 0.25], [3, 2, 1]]
BODY = "the 0.5 -1 2\ngröße 1e-3 0 0.25\n犬 3 2 1\n"
CLEAN = ("3 3\n" + BODY).encode()


def binary(end=b"\n"):
    rows = (word.encode() + b" " + np.array(row, "<f4").tobytes() + end for word, row in zip(WORDS, ROWS, strict=True))
    return b"3 3\n" + b"".join(rows)


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return content.getvalue()


SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "count too high": "900 3\n" + BODY,
    "count too low": "1 3\n" + BODY,
    "trailing spaces": CLEAN.replace(b"\n", b" \n"),
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "both": CLEAN.replace(b"\n", b" \r\n"),
    "tabs": CLEAN.replace(b" ", b"\t"),
    "double spaces": CLEAN.replace(b" ", b"  "),
    "blank lines": CLEAN.replace(b"\n", b"\n\n"),
    "no last break": CLEAN[:-1],
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "repeated word": CLEAN + b"the 9 9 9\n",
    "zero row": CLEAN + b"nothing 0 0 0\n",
    "binary": binary(),
    "binary without breaks": binary(b""),
    "binary gzip": gzip.compress(binary()),
    "gzip": gzip.compress(CLEAN),
    "bzip2": bz2.compress(CLEAN),
    "xz": lzma.compress(CLEAN),
    "zip": zipped("a.vec", "__MACOSX/._a.vec"),
}


@pytest.mark.parametrize("kind", SAME)
def test_the_same_vectors_however_saved(kind):
    vectors = read_vectors(write("v", SAME[kind]))
    assert vectors.words.words == WORDS
    np.testing.assert_array_equal(vectors.matrix, np.array(ROWS, np.float32))


@pytest.mark.parametrize(
    "word", ["\u00a0", "a\u3000b", "\u2028", "\x85", '"', '"a', "12", "0.5", "null", "NaN", "#", " ", "a b", "x^"]
)
@pytest.mark.parametrize("header", ["", "4 3\n"])
def test_odd_words(word, header):
    vectors = read_vectors(write("v", f"{header}{word} 7 8 9\n{BODY}"))
    assert vectors.words.words == [word, *WORDS]
    assert vectors.matrix[0].tolist() == [7, 8, 9]


def test_a_word_cut_inside_a_character():
    assert read_vectors(write("v", CLEAN + "ab犬".encode()[:-1] + b" 1 1 1\n")).words[3] == "ab\ufffd"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + b"bad 1 nan 3\n", "v:5: .*NaN"),
        (CLEAN + b"bad 1 1e99 3\n", "v:5: .*infinity"),
        (BODY + "\nshort 1 2\n", "v:5: expected a word and 3 numbers, found 2"),
        (CLEAN + b"1990 1 2\n", "v:5: expected"),
        (CLEAN + b"long 0.1 0.2 0.3 0.4\n", "v:5: .*found 4"),
        (CLEAN + b"bad 1 two 3\n", "v:5: .*two"),
        (b"", "no vectors"),
        (b"0 300\n", "no vectors"),
        (b"just\nwords\n", "0 numbers a word"),
        (binary()[:-5], "middle of a vector"),
        (gzip.compress(CLEAN)[:-9], "cannot be read"),
        (zipped("a", "b"), "holds 2 files"),
        (BODY[:-8].encode("latin-1"), "not UTF-8"),
        (BODY.encode("utf-16"), "UTF-16"),
        (vector_files.FASTTEXT_MODEL + bytes(99), r"\.vec file"),
    ],
)
def test_faults_are_named(content, message):
    with pytest.raises(InputError, match=message):
        read_vectors(write("v", content))


@pytest.mark.parametrize("name", ["v.vec", "v.bin"])
def test_the_limit_spares_words_that_were_asked_for(name, rng, monkeypatch, caplog):
    monkeypatch.setattr(vector_files, "CHUNK_BYTES", 5000)
    words, rows = target_names(9000), units(rng, 9000, 40)
    write_vectors(name, Vectors.of(words, rows))
    with caplog.at_level("INFO"):
        vectors = read_vectors(name, 4000, [words[8999], words[5], words[4000].upper(), "absent"])
    assert vectors.words.words == [*words[:4001], words[8999]]
    np.testing.assert_allclose(vectors.matrix, rows[[*range(4001), 8999]], atol=1e-6)
    assert "first 4,000 words" in caplog.text


def test_lines_are_counted_across_chunks(rng, monkeypatch):
    monkeypatch.setattr(vector_files, "CHUNK_BYTES", 5000)
    path = write_space("v", (target_names(5000), units(rng, 5000, 40)))
    with pytest.raises(InputError, match="v:5002:"):
        read_vectors(write(path, path.read_bytes() + b"short 1\n"))


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters=" \ufffd"), min_size=1),
        min_size=1,
        unique=True,
    ),
    st.integers(2, 9),
    st.sampled_from(["v.vec", "v.bin"]),
)
def test_round_trip(words, dimensions, name):
    rows = units(np.random.default_rng(0), len(words), dimensions)
    write_vectors(name, Vectors.of(words, rows))
    again = read_vectors(name)
    assert again.words.words == words
    np.testing.assert_allclose(again.matrix, rows, atol=1e-6)


@pytest.mark.parametrize("name", ["v.vec", "v.bin"])
def test_we_read_gensims_files_and_write_the_same(name):
    """gensim 4.4 wrote them. It does not build on Python 3.14."""
    theirs = Path(__file__).parent / "gensim_files" / name
    assert read_vectors(theirs).words.words == WORDS
    np.testing.assert_allclose(read_vectors(theirs).matrix, ROWS)
    write_vectors(name, Vectors.of(WORDS, ROWS))
    # In a binary file, word2vec's own program and ours end each row with a line break, which readers skip.
    assert Path(name).read_bytes().replace(b"\n", b"") == theirs.read_bytes().replace(b"\n", b"")


def test_damaged_words_among_sound_ones_are_not_another_encoding():
    words = ["\ufffd犬", "猫", "熊", "a\ufffdb", "馬"]
    assert list(read_vectors(write("v", "".join(f"{word} 1 2 3\n" for word in words))).words) == words
