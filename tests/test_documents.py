"""Documents: reading their paragraphs, splitting them into sentences, and aligning those."""

import re
import textwrap
from html import escape
from pathlib import Path

import numpy as np
import pytest
from made_up import write
from parallel_files import list_pairs, load_gospels, paginate, write_docx, write_pdf
from scipy import sparse
from stages import run_tokenize

from pictolex import InputError
from pictolex.alignment import sentences as aligner
from pictolex.alignment.sentence_model import LEXICAL_WEIGHT, Band, Lexicon, Sentences
from pictolex.alignment.sentences import BEAD_PRIORS, BEAD_SHAPES, GAP_EXTEND, GAP_OPEN, Beads
from pictolex.corpus.language import Language
from pictolex.formats import documents
from pictolex.formats.documents import match_documents, read_paragraphs
from pictolex.pipeline.pairing import _combine_beads
from pictolex.pipeline.sentences import split_sentences

SPANISH, ENGLISH = (list(side) for side in load_gospels())


def read_texts(path, encoding="utf-8"):
    return [paragraph.text for paragraph in read_paragraphs(path, encoding)]


def test_word_files_are_read_with_their_changes_accepted():
    body = """<w:p><w:r><w:t>The sup</w:t></w:r><w:r><w:rPr><w:b/></w:rPr><w:t xml:space="preserve">plier </w:t></w:r>
    <w:del><w:r><w:delText>may</w:delText></w:r></w:del><w:ins><w:r><w:t>shall</w:t></w:r></w:ins>
    <w:r><w:br/><w:t>pay</w:t><w:footnoteReference w:id="2"/><w:tab/><w:t>&lt; 5.</w:t></w:r></w:p><w:p/>
    <w:tbl><w:tr><w:tc><w:p><w:r><w:t>Price</w:t></w:r></w:p></w:tc><w:tc><w:p><w:r><w:t>Term</w:t></w:r></w:p></w:tc>
    </w:tr></w:tbl>"""
    footnote = '<w:footnote w:id="2"><w:p><w:r><w:t>In euros.</w:t></w:r></w:p></w:footnote>'
    assert read_texts(write_docx("A.DOCX", body=body, footnotes=footnote)) == [
        "The supplier shall pay < 5.",
        *("Price", "Term", "In euros."),
    ]


def test_html_loses_its_code_and_navigation_and_may_declare_its_encoding():
    page = """<title>x</title><nav><p>Home</p></nav><h1>Caf&eacute;</h1><script>let x</script>
    <div>Über <b>al</b>les<sup><a href="#n1">[1]</a></sup><br>und<ul><li>one<li>two</ul>after</div><pre>ls -l</pre>"""
    expected = ["Café", "Über alles und", "one", "two", "after"]
    Path("b.htm").write_bytes(('<meta charset="windows-1252">' + page).encode("cp1252"))
    Path("c.html").write_bytes(page.encode("cp1252"))
    assert read_texts(write("a.html", page)) == read_texts("b.htm") == read_texts("c.html", "cp1252") == expected
    Path("d.html").write_bytes(('<meta charset="UTF-8">' + page).encode("cp1252"))
    for path in ("c.html", "d.html"):
        with pytest.raises(InputError, match="name its encoding"):
            read_texts(path)


def test_markdown_loses_its_front_matter_and_code():
    text = "---\ntitle: x\n---\n# Use *it*\n\nSee [the\nmanual](a.html).\n\n```\nls\n```\n| a | b |\n|-|-|\n| c | d |\n"
    Path("b.md").write_bytes(text.replace("\n", "\r").encode())
    assert read_texts(write("a.md", text)) == read_texts("b.md") == ["Use it", "See the manual.", "a", "b", "c", "d"]


def test_a_pdf_loses_its_headers_page_numbers_and_line_breaks():
    pages = [
        ["ACME terms", "Payment", "The buyer shall pay each long-term invoice that the sup-", "plier sends within"],
        ["ACME terms", "thirty days of its date, unless it is covered by a long-", "term agreement."],
    ]
    assert read_paragraphs(write_pdf("a.pdf", [[*page, f"Page {n} of 2"] for n, page in enumerate(pages, 1)])) == [
        ("p. 1", "Payment"),
        (
            "p. 1",
            "The buyer shall pay each long-term invoice that the supplier sends within thirty days of its date, "
            "unless it is covered by a long-term agreement.",
        ),
    ]


def test_wrapped_text_is_unwrapped_but_a_line_for_each_sentence_is_not():
    paragraphs = [" ".join(ENGLISH[start : start + 5]) for start in range(100, 150, 5)]
    wrapped = "\n\n".join(textwrap.fill(text, 70, break_on_hyphens=False) for text in paragraphs)
    assert read_texts(write("a.txt", wrapped)) == paragraphs
    assert read_texts(write("b.txt", "\n".join(ENGLISH[100:150]))) == ENGLISH[100:150]


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: write("a.docx", "text"), "a.docx cannot be read as a Word file"),
        (lambda: write_docx("a.docx", body="<w:p>"), "a.docx cannot be read as a Word file"),
        (lambda: write_docx("a.docx", ["word"] * 100), "the limit for a document"),
        (lambda: write("a.pdf", "text"), "a.pdf cannot be read as a PDF"),
        (lambda: write_pdf("a.pdf", [[]]), "Run OCR"),
        (lambda: write("a.doc", "text"), "Save it as .docx"),
    ],
)
def test_an_unreadable_document_names_its_cause(create, message, monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 2000)
    with pytest.raises(InputError, match=message):
        read_paragraphs(create())


def test_one_document_alone_is_refused():
    with pytest.raises(InputError, match=r"a\.docx is one document"):
        run_tokenize(parallel=write_docx("a.docx", ["text"]))
    with pytest.raises(InputError, match="Give two documents, or two directories"):
        run_tokenize(parallel=("a.docx", "."))


@pytest.mark.parametrize(
    ("source", "target"),
    [("a.docx", "A.pdf"), ("a.en.html", "a.de.html"), ("terms_EN.docx", "terms_de-DE.docx"), ("x/a (en).md", "x/a.md")],
)
def test_documents_match_by_name(source, target):
    write(f"en/{source}", ""), write(f"de/{target}", ""), write("en/~$a.docx", ""), write("de/~$a.docx", "")
    assert match_documents(["en", "de"]) == {source: [Path("en", source), Path("de", target)]}


@pytest.mark.parametrize(
    ("tag", "sentences"),
    [
        ("en", ["Mr. Smith paid 3.5 dollars, e.g. For J. Doe.", "Did he?", '"Yes."']),
        ("de", ["Am 3. Mai gilt Art. 5 Abs. 2 z. B. Für alle.", "Das ist neu."]),
        ("zh", ["你好。", "我很好！", "你呢？"]),
        ("qaa", ["यह घर है।", "वह नदी है।"]),
    ],
)
def test_sentence_boundaries(tag, sentences):
    assert list(split_sentences([" ".join(sentences), "", "No.", "end"], Language(tag))) == [
        sentences,
        [],
        ["No."],
        ["end"],
    ]


def build_paragraphs(verses, rng, omission_rate=0.03):
    kept = [verse for verse in verses if rng.random() >= omission_rate]
    return [" ".join(part) for part in np.split(kept, np.flatnonzero(rng.random(len(kept)) < 0.25)) if len(part)]


def measure_alignment(pairs, verses):
    """Return the fraction of pairs whose sides are from the same verses, and the fraction of `verses` in those."""
    texts = [" ".join(side[verses]) for side in (SPANISH, ENGLISH)]
    offsets = [np.cumsum([len(verse) + 1 for verse in side[verses]]) for side in (SPANISH, ENGLISH)]

    def locate(side, text):
        starts = [
            match.start() for part in (text[:25], text[-25:]) for match in re.finditer(re.escape(part), texts[side])
        ]
        return set(np.searchsorted(offsets[side], starts, "right").tolist())

    right = [source for source, target in pairs if locate(0, source) & locate(1, target)]
    return len(right) / len(pairs), sum(map(len, right)) / len(texts[0])


WRITERS = {
    "docx": write_docx,
    "pdf": lambda path, paragraphs: write_pdf(path, paginate(paragraphs, "The Gospel")),
    "html": lambda path, paragraphs: write(path, "".join(f"<p>{escape(text)}" for text in paragraphs)),
    "md": lambda path, paragraphs: write(path, "\n\n".join(paragraphs)),
    "txt": lambda path, paragraphs: write(path, "\n".join(paragraphs)),
    "text": lambda path, paragraphs: write(path, "\n\n".join(map(textwrap.fill, paragraphs))),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_documents_are_aligned_despite_omissions_and_other_paragraphs(suffix, rng, caplog):
    caplog.set_level("INFO")
    verses = slice(2950, 3350)
    paths = [
        WRITERS[suffix](f"{name}.{suffix}", build_paragraphs(side[verses], rng))
        for name, side in (("es", SPANISH), ("en", ENGLISH))
    ]
    precision, recall = measure_alignment(
        list_pairs(run_tokenize(parallel=paths, languages=("es", "en")).parallel), verses
    )
    assert precision > 0.96 and recall > 0.85
    assert re.search(rf"Paired \d+ of the \d+ sentences of es\.{suffix} \(9\d%\)", caplog.text)


def test_long_omissions_are_located_and_chunks_lose_nothing(rng, caplog, monkeypatch):
    caplog.set_level("INFO")
    monkeypatch.setattr(aligner, "CHUNK_SENTENCES", 200), monkeypatch.setattr(aligner, "BAND_CELLS", 1)
    paths = write_docx("es.docx", SPANISH[2900:3779]), write_docx("en.docx", ENGLISH[3200:3500] + ENGLISH[3600:3779])
    precision, recall = measure_alignment(list_pairs(run_tokenize(parallel=paths).parallel), slice(2900, 3779))
    assert precision > 0.98 and recall > 0.5
    assert re.search(r"passages are at paragraph 1 to paragraph (299|30\d), paragraph (599|60\d) to", caplog.text)


def test_sentences_of_one_length_are_aligned_by_their_words(rng):
    rows = rng.integers(10, 50, (300, 5)).tolist()
    source, target = ([" ".join(f"{prefix}{word}" for word in row) + "!" for row in rows] for prefix in ("Ka", "Zu"))
    paths = write_docx("a.docx", source[:100] + source[103:]), write_docx("b.docx", target[:200] + target[202:])
    pairs = list_pairs(run_tokenize(parallel=paths).parallel)
    assert len(set(pairs) & set(zip(source, target, strict=True))) >= 0.97 * max(295, len(pairs))


def test_a_chapter_on_each_line_is_split_into_sentences():
    paths = [
        write(name, "\n".join(" ".join(side[start : start + 30]) for start in range(3000, 3090, 30)))
        for name, side in (("es.txt", SPANISH), ("en.txt", ENGLISH))
    ]
    pairs = list_pairs(run_tokenize(parallel=paths).parallel)
    assert len(pairs) > 70 and measure_alignment(pairs, slice(3000, 3090))[0] > 0.96


def test_directories_pair_file_by_file_and_cite_the_file(caplog):
    caplog.set_level("INFO")
    for name, verses in (("b", slice(3000, 3060)), ("a", slice(3100, 3200))):
        write_docx(f"es/{name}.docx", SPANISH[verses]), write(f"en/{name}.txt", "\n".join(ENGLISH[verses]))
    write_docx("es/c.docx", SPANISH[100:130]), write("en/c.txt", "\n".join(ENGLISH[1900:1930]))
    source, target = run_tokenize(parallel=("es", "en")).parallel
    references = {source.read_reference(line): target.read_line(line) for line in range(len(source))}
    assert references["b.docx, paragraph 11"] in ENGLISH[3010] and references["b.docx, paragraph 11"]
    assert not any(text for reference, text in references.items() if reference.startswith("c."))
    assert "c.docx, paragraph 1 to c.docx, paragraph 30" in caplog.text


@pytest.mark.parametrize("verse_count", [15, 100, 600])
def test_documents_that_are_not_translations_are_refused(verse_count):
    paths = write_docx("es.docx", SPANISH[100 : 100 + verse_count]), write_docx("en.docx", ENGLISH[-verse_count:])
    with pytest.raises(InputError, match="do not line up"):
        run_tokenize(parallel=paths)


def test_untranslated_passages_are_set_aside_and_a_copy_is_refused():
    target = ENGLISH[3000:3100] + SPANISH[3100:3130] + ENGLISH[3130:3200]
    paths = write_docx("es.docx", SPANISH[3000:3200]), write_docx("en.docx", target)
    pairs = list_pairs(run_tokenize(parallel=paths).parallel)
    assert len(pairs) > 150 and not any("Jesús" in text for _, text in pairs)
    with pytest.raises(InputError, match="the two sides are the same text"):
        run_tokenize(parallel=(paths[0], write("es.md", "\n\n".join(SPANISH[3000:3200]))))


def test_window_scores_equal_the_formula(rng):
    stems = [rng.random((count, 8)) < 0.3 for count in (6, 9)]
    sentences, others = (
        Sentences(sparse.csr_array(side * 1.0), side.sum(axis=1), 1 + side.sum(axis=1)) for side in stems
    )
    lexicon = Lexicon(rng.integers(8, size=8), rng.random(8) * (rng.random(8) < 0.8), rng.random(8) / 10)
    band = Band(np.array([0, 0, 1, 3, 3, 7]), np.array([3, 5, 5, 8, 10, 10]))
    scores = lexicon.score_windows(sentences, others, band, 3)
    for cell, (row, stop) in enumerate(zip(*band.list_cells(), strict=True)):
        for size in range(1, min(3, stop) + 1):
            baseline = 1 - np.exp(-lexicon.rates * others.token_counts[stop - size : stop].sum())
            paired = lexicon.reliabilities + (1 - lexicon.reliabilities) * baseline
            occurs = stems[1][stop - size : stop].any(axis=0)[lexicon.translations]
            ratios = np.where(occurs, paired / baseline, (1 - paired) / (1 - baseline))
            assert scores[size - 1, cell] == pytest.approx(
                LEXICAL_WEIGHT * np.log(ratios[stems[0][row]]).sum(), abs=1e-4
            )


@pytest.mark.kernels
def test_posteriors_equal_those_of_enumerating_every_path(rng):
    band = Band(np.array([0, 0, 1, 2]), np.array([3, 4, 5, 5]))
    scores = rng.normal(0, 2, (len(BEAD_SHAPES), 14)).astype(np.float32)

    def list_paths(row, column, gap):
        """Yield the log weight and the beads of each way from this cell to the last. A first gap opens free."""
        if (row, column) == (3, 4):
            yield 0, []
        for shape, (i, j) in enumerate((BEAD_SHAPES + np.array([row, column])).tolist()):
            if i < 4 and band.starts[i] <= j < band.stops[i]:
                cell = band.origins[i] + j
                for weight, beads in list_paths(i, j, None):
                    yield weight + np.log(BEAD_PRIORS[shape]) + scores[shape, cell], [(shape, cell), *beads]
                for weight, beads in list_paths(i, j, shape) if 0 in BEAD_SHAPES[shape] else ():
                    yield weight + np.logaddexp(GAP_OPEN, 0 if gap in (shape, "start") else -np.inf) + GAP_EXTEND, beads

    paths, expected = list(list_paths(0, 0, "start")), np.zeros(scores.shape)
    for weight, beads in paths:
        for bead in beads:
            expected[bead] += np.exp(weight)
    posteriors, (forward, flows) = np.zeros_like(scores), np.zeros((2, 14, 3))
    aligner._compute_posteriors(
        *band, band.origins, BEAD_SHAPES, np.log(BEAD_PRIORS), scores, forward, flows, posteriors
    )
    assert posteriors == pytest.approx(expected / sum(np.exp(weight) for weight, _ in paths), abs=1e-5)


def test_several_targets_share_the_sources_coarsest_segments():
    def build_beads(*rows):
        return Beads(np.array(rows)[:, [0, 2]], np.array(rows)[:, [1, 3]], np.zeros(len(rows)))

    first, second = build_beads((0, 2, 0, 1), (2, 3, 1, 2)), build_beads((0, 1, 0, 1), (1, 2, 1, 3), (3, 4, 3, 4))
    assert _combine_beads([first, second], 5).tolist() == [
        [[0, 2], [1, 1], [2, 3], [3, 4], [4, 4]],
        [[0, 1], [0, 0], [1, 2], [0, 0], [0, 0]],
        [[0, 3], [0, 0], [0, 0], [3, 4], [0, 0]],
    ]
