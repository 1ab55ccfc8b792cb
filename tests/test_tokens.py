"""How text is cut into words."""

import numpy as np
import pytest
from stages import run_lemmatize, run_tokenize

import pictolex
from pictolex.core.corpus import split_long_lines
from pictolex.corpus import token_store
from pictolex.corpus.builder import CorpusBuilder, TokenizedText
from pictolex.corpus.joining import join_phrases
from pictolex.corpus.language import Language
from pictolex.corpus.tokenizer import Tokenizer, detect_config
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.text import join_listed_phrases


def tokens(line, listed=(), kind="auto", tag="", sample=None):
    language = Language(tag)
    return Tokenizer(detect_config(kind, sample or [line], language), language, listed).tokenize([line])[0]


def corpus_of(lines, listed=()):
    builder = CorpusBuilder("auto", listed)
    builder.add_section("text", lines, "text", keep_text=True)
    return builder.build_corpora()["all"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("It isn’t well-known.", "it isn't well-known"),
        ("हिन्दी में लिखा।", "हिन्दी में लिखा"),
        ("ሰላም ለዓለም፡፡ Բարև աշխարհ։", "ሰላም ለዓለም բարև աշխարհ"),
        ("Open file...", "open file"),
        ("น้ำ\u200bดื่ม", "น้ำ ดื่ม"),
        ("می\u200cخواهم، بروم", "می\u200cخواهم بروم"),
        ("no\u00a0break Cafe\u0301 soft\u00adly İki 1,000.5!", "no break café softly iki 1,000.5"),
        ("«Quoted» 'words' - here.", "quoted words here"),
        ("ka:li ha`u 3:16 said:Go", "ka:li ha'u 3 16 said go"),
        ("東京 大学 に 行く 。", "東京 大学 に 行く"),
        ("猫は公園で2020年", "猫 は 公園 で 2020 年"),
        ("สุนัขกำลังวิ่งอยู่ในสวน", "สุนัข กำลัง วิ่ง อยู่ ใน สวน"),
    ],
)
def test_tokens(line, expected):
    assert tokens(line) == expected.split()


def test_spaces_alone_cut_tokenised_text_on_request():
    assert tokens("does n't like <unk> , low@@ er .", kind="spaces") == ["does", "n't", "like", "<unk>", "low@@", "er"]


def test_the_language_decides_on_elision_and_the_dotless_i():
    assert tokens("L’eau d'abord, aujourd'hui", ["d’abord"], tag="fr") == ["l'", "eau", "d'abord", "aujourd'hui"]
    assert tokens("Işık İnek", tag="tr") == ["ışık", "inek"]


def test_elision_is_learned_but_a_glottal_stop_is_not_taken_for_it():
    nouns = ["eau", "arbre", "oiseau", "école", "enfant", "homme", "étoile", "île"]
    sample = [f"l'{noun} un {noun} k'{noun[::-1]}" for noun in nouns]
    assert tokens("l'ours k'aax", sample=sample) == ["l'", "ours", "k'aax"]


def test_an_apostrophe_at_the_edge_is_a_letter_where_the_text_uses_it_so():
    assert tokens("le che' yaan", sample=["u ja' tu mo' wa che' ti"] * 3) == ["le", "che'", "yaan"]
    assert tokens("ko e 'ulu", sample=["ko e 'api 'o e 'eiki"] * 3) == ["ko", "e", "'ulu"]
    english = ["he said 'go home' to the boys' mother", "open 'file' now"] * 5
    assert tokens("the boys' 'own' car", sample=english) == ["the", "boys", "own", "car"]


def test_listed_words_keep_their_symbols_but_not_a_sentences_punctuation():
    listed = ["c++", ".NET", "che’", "dog.", "AC/DC band"]
    assert tokens("C++, c, .net, che' ac/dc dog.", listed) == ["c++", "c", ".net", "che'", "ac/dc", "dog"]


def test_the_longest_listed_phrase_is_one_token_within_a_line():
    corpus = corpus_of(["Ice cream, ice cream cone; nice cream ice", "cream"], ["ice cream", "Ice cream cone"])
    found, offsets = corpus.read_lines(slice(0, 2))
    assert [corpus.words[token] for token in found] == ["ice_cream", "ice_cream_cone", "nice", "cream", "ice", "cream"]
    assert offsets.tolist() == [0, 5, 6]


def test_a_phrase_swallows_its_words_only_for_published_methods():
    options = {"parallel": (["ice cream"], ["Eis"]), "words": ["ice cream", "ice"]}
    corpora = join_listed_phrases(load_inputs(options), run_tokenize(**options))
    assert corpora.parallel[0].words.words == ["ice_cream"]
    assert run_lemmatize(**options).corpora.parallel[0].words.words == ["ice", "cream"]


def test_a_line_can_be_put_together_again_as_it_was_written():
    line = "The WHO (World Health Organization), LDL/HDL & more"
    corpus = corpus_of(["first line", line])
    writing, written = corpus.writing, corpus.read_surface_tokens(slice(1, 2))
    assert (
        "".join(writing.separators[gap] + writing.surface_forms[word] for word, gap in zip(*written, strict=True))
        == line
    )
    assert np.array_equal(writing.words[written.surface_forms], corpus.read_lines(slice(1, 2)).tokens)


def test_the_summary_says_how_the_text_was_cut(caplog):
    with caplog.at_level("INFO", "pictolex"):
        pictolex.induce(parallel=(["l'eau coule"], ["水が流れる"]), languages=("fr", "ja"))
    assert "after c' d' j' l'" in caplog.text and "by ICU's dictionary" in caplog.text


def test_tone_letters_are_part_of_a_word():
    assert tokens("˗Ba ba, ꞊ba ˈyi ma˧˥ ka꞉li ˗ 3") == ["˗ba", "ba", "꞊ba", "ˈyi", "ma˧˥", "ka꞉li", "3"]


def test_ascii_tone_marks_and_tone_numbers_are_letters_only_in_a_text_that_has_many():
    assert tokens("-ba =ba ba-kɔ", sample=["a -ba =kɔ yi"] * 10) == ["-ba", "=ba", "ba-kɔ"]
    assert tokens("nda³¹ nda²", sample=["nda³¹ ti² ma"] * 10) == ["nda³¹", "nda²"]
    manual = ["Run the program with the option -v to see each of the files that it reads¹ and writes in its log"] * 10
    assert tokens("-v reads¹", sample=[*manual, *["No option or footnote is in this line"] * 10]) == ["v", "reads"]


@pytest.mark.parametrize(
    ("tag", "legacy", "current"),
    [
        ("ro", "Ţară oraş", "țară oraș"),
        ("ro", "oras\u0327", "oraș"),
        ("tr", "baș", "baş"),
        ("fa", "يك", "یک"),
        ("hu", "erdõ", "erdő"),
        ("yo", "e\u0329ja", "ẹja"),
        ("ml", "അവന്\u200d", "അവൻ"),
        ("", "ﬁle ĳs ＰＤＦ ﻛﺘﺎﺏ", "file ijs pdf كتاب"),
    ],
)
def test_legacy_letters_are_the_current_ones(tag, legacy, current):
    assert tokens(legacy, tag=tag) == current.split()
    assert Language(tag).key(legacy) == Language(tag).key(current)


def test_one_languages_legacy_letter_is_anothers_own():
    assert tokens("baş", tag="tr") == ["baş"] and tokens("põe", tag="pt") == ["põe"]


def test_a_duplicate_line_keeps_its_text_and_reference_but_is_counted_once():
    builder = CorpusBuilder("auto", ())
    builder.add_section("text", ["first"], "text", keep_text=False)
    lines = ["a b c d", "b", "A b c d", "a b c d"]
    builder.add_section("parallel", lines, "lines", True, ["r1", "r2", "r3", "r4"])
    text = builder.build().regroup_lines({}, {"parallel": np.array([[2, 0], [3, 0]])})
    text = TokenizedText(text.to_record(), Language(), ())
    corpus = join_phrases(text.corpus, ["c d"], Language()).slice_lines(*text.sections["parallel"])
    rows = corpus.words.rows(["a", "b", "c_d"])
    assert corpus.counts[rows].tolist() == [1, 2, 1] and corpus.occurrence_counts[rows].tolist() == [3, 4, 3]
    assert (corpus.read_line(2), corpus.read_reference(2)) == ("A b c d", "r3")
    assert corpus.add_duplicates(np.array([0])).tolist() == [0, 2, 3]
    chunked = split_long_lines((corpus, corpus), 2)[0]
    assert chunked.occurrence_counts[rows].tolist() == [3, 4, 3] and chunked.read_reference(1) == "r1"


@pytest.mark.parametrize("batch_tokens", [2, 1000])
def test_regrouped_lines_equal_the_same_lines_tokenized_anew(batch_tokens, monkeypatch):
    monkeypatch.setattr(token_store, "BATCH_TOKENS", batch_tokens)
    builder = CorpusBuilder("auto", ())
    lines = ["Gone for good.", "One two.", "", "Two Three.", "Two.", "好。", "Four"]
    builder.add_section("parallel", lines, "lines", True, list("abcdefg"))
    corpus = builder.build().regroup_lines({"parallel": np.array([[4, 5], [1, 4], [0, 0], [5, 7]])}, {}).corpus
    expected = corpus_of(["Two.", "One two. Two Three.", "", "好. Four"])
    assert [corpus.read_line(line).split() for line in range(4)] == [
        line.split() for line in ("Two.", "One two. Two Three.", "", "好。Four")
    ]
    assert list(map(corpus.read_reference, range(4))) == list("ebaf")
    assert corpus.words.words == expected.words.words and corpus.starts.tolist() == expected.starts.tolist()
    surfaces = [
        [(side.writing.surface_forms[form], side.writing.separators[separator]) for form, separator in tokens]
        for side in (corpus, expected)
        for tokens in [zip(*side.read_surface_tokens(slice(0, 4)), strict=True)]
    ]
    assert surfaces[0] == surfaces[1] and "Gone" not in corpus.writing.surface_forms
