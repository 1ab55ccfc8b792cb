import gzip
import tracemalloc

import pytest
from made_up import parallel_text, write
from stages import run_tokenize

from pictolex import InputError
from pictolex.corpus import builder as corpus_files
from pictolex.formats.files import read_lines
from pictolex.pipeline.text import read_corpus


def test_only_lf_ends_a_line_among_lfs_even_across_chunks():
    long = "x" * ((1 << 20) - 1)
    assert list(read_lines(write("t", f"{long}\r\na\u2028b\x0c\r\n\r\nc\rd"), "utf-8")) == [
        long,
        "a\u2028b\x0c",
        "",
        "c d",
    ]


SOURCE, TARGET = ["Der Hund, er bellt.", "Die Katze", "Ein Bär"], ["The dog, it barks.", "The cat", "A bear"]
UNIT = '<tu><tuv xml:lang="EN-GB"><seg>{1}</seg></tuv>'
UNIT += '<tuv xml:lang="de"><seg><bpt i="1">&lt;b&gt;</bpt>{0}</seg></tuv></tu>'
TMX = '<tmx version="1.4"><header srclang="de"/><body>{}</body></tmx>'.format(
    "".join(map(UNIT.format, SOURCE, TARGET, strict=True))
)
FORMS = {
    "two files": lambda: (write("a", "\n".join(SOURCE)), write("b", "\r\n".join(TARGET) + "\r\n\r\n")),
    "packed": lambda: (
        write("a", gzip.compress("\n".join(SOURCE).encode())),
        write("b", "\n".join(TARGET).encode("utf-16")),
    ),
    "tsv": lambda: write("t", "\n".join(map("{}\t{}".format, SOURCE, TARGET, strict=True))),
    "csv": lambda: write(
        "t", "Manual\n\nid,English,German\n" + "\n".join(map('1,"{1}","{0}"'.format, SOURCE, TARGET, strict=True))
    ),
    "semicolons": lambda: write("t", "source;target\n" + "\n".join(map("{};{}".format, SOURCE, TARGET, strict=True))),
    "tmx": lambda: write("t.tmx", TMX.encode("utf-16")),
}


def text_of(bitext):
    return [[corpus.read_line(line) for line in range(len(corpus))] for corpus in bitext]


@pytest.mark.parametrize("form", FORMS)
def test_the_same_sentence_pairs_however_saved(form):
    languages = ("de", "en") if form == "csv" else None
    assert text_of(run_tokenize(parallel=FORMS[form](), languages=languages).parallel) == [
        SOURCE,
        TARGET,
    ]


def test_a_translation_memory_of_three_languages_needs_two_named():
    write("t.tmx", TMX.replace("</tu>", '<tuv xml:lang="fr"><seg>x</seg></tuv></tu>'))
    with pytest.raises(InputError, match=r"holds de, EN-GB, fr. Name two"):
        text_of(run_tokenize(parallel="t.tmx").parallel)
    assert text_of(run_tokenize(parallel="t.tmx", languages=("English", "de")).parallel) == [
        TARGET,
        SOURCE,
    ]


def test_folders_of_documents_pair_by_name():
    for name, text in {
        "a/1.de.txt": "Hund\nKatze",
        "a/only.txt": "x",
        "a/.DS_Store": "\0",
        "b/1.en.txt": "dog",
        "b/0.txt": "y",
    }.items():
        write(name, text)
    assert text_of(run_tokenize(documents=("a", "b")).aligned) == [["Hund\nKatze"], ["dog"]]


@pytest.mark.parametrize("kind", ["parallel", "documents"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[1:], "1,500 and 1,499 lines"),
        (lambda lines: lines[::-1], "do not line up"),
    ],
)
def test_texts_that_do_not_line_up(kind, spoil, message, rng):
    source, target, _ = parallel_text(rng)
    with pytest.raises(InputError, match=message):
        text_of(run_tokenize(**{kind: (source, spoil(target))}).aligned)


def test_memory_follows_the_vocabulary(monkeypatch):
    monkeypatch.setattr(corpus_files, "BATCH_CHARACTERS", 1 << 17)
    line, peaks = " ".join(f"word{n}" for n in range(500)) + "\n", []
    for repeats in (4400, 8800):
        write("t", line * repeats)
        tracemalloc.start()
        assert read_corpus("t", "auto", "utf-8").counts.tolist() == [repeats] * 500
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.1 * len(line) * 4400
