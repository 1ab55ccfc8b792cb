"""The parts of phrase translation, against slow versions and values worked by hand."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from stages import run_lemmatize

from pictolex.alignment.hmm import Cells, index_cells, link_tokens
from pictolex.alignment.leave_one_out import align_tokens, compare_spellings
from pictolex.alignment.word_alignment import WORD_HMM
from pictolex.core.arrays import compute_offsets
from pictolex.core.corpus import Lines
from pictolex.core.folding import fold_word
from pictolex.corpus.language import Language
from pictolex.pipeline.text import read_corpus
from pictolex.terms.acronyms import find_definitions
from pictolex.terms.citation import Variants, cite_phrases
from pictolex.terms.matcher import PhraseMatcher
from pictolex.terms.subwords import split_compound
from pictolex.terms.token_table import SpanKeys, TokenTable, compute_keys, hash_words, number_pairs


def load_table(*lines, tag=""):
    if tag:
        corpus = run_lemmatize(text=[lines, ["x"]], languages=[tag, "qaa"]).corpora.whole[0]
    else:
        corpus = read_corpus(lines, "auto", "utf-8")
    return TokenTable.load(corpus, Language(tag), np.arange(len(lines)))


def find_occurrences(phrases, *lines):
    table = load_table(*lines)
    spans = PhraseMatcher.compile(phrases, table.corpus).find_spans(table)
    return [(phrases[index], table.get_text(start, stop)) for index, start, stop in zip(*spans, strict=True)]


def make_lines(lines):
    return Lines(np.concatenate(lines).astype(np.int32), compute_offsets(np.array(list(map(len, lines)))))


def test_a_spans_key_is_that_of_its_letters(rng):
    words, tokens = ["a", "Health", "care", "health-care", "c++", "c", "日本", "a'"], rng.integers(8, size=200)
    starts = rng.integers(190, size=300)
    stops = starts + rng.integers(1, 6, size=300)
    texts = ["".join(words[token] for token in tokens[start:stop]) for start, stop in zip(starts, stops, strict=True)]
    keys = SpanKeys(*hash_words(words, fold_word), tokens)(starts, stops)
    assert keys.tolist() == compute_keys(texts, fold_word).tolist()
    assert len(set(keys.tolist())) == len({text.lower().replace("-", "") for text in texts})


def test_pairs_of_near_keys_and_near_groups_stay_distinct():
    group_ids, keys = np.array(list(product(range(4), range(-2, 6)))).T
    assert len(set(number_pairs(group_ids, keys)[1].tolist())) == 32


def enumerate_posteriors(weights, model):
    """Sum over every alignment. `weights[j, i]` is the emission weight of step `j` in state `i`."""
    step_count, state_count = weights.shape
    posteriors, total = np.zeros(weights.shape), 0
    for first, *links in product(range(state_count), *[[None, *range(state_count)]] * step_count):
        probability, state = 0.5 / state_count + 0.5 * (first == 0), first
        for step, link in enumerate(links):
            if link is None:
                probability *= model.null_weight
                continue
            tail = (1 - model.decay) * model.decay ** (abs(link - state) - 1)
            near = model.stay if link == state else tail * (model.ahead if link > state else model.back)
            probability, state = probability * (near + model.anywhere / state_count) * weights[step, link], link
        total += probability
        for step, link in enumerate(links):
            if link is not None:
                posteriors[step, link] += probability
    return posteriors / total


def test_posteriors_sum_over_every_alignment_in_lines_of_unequal_sizes(rng):
    shapes, model = [(3, 4), (4, 2), (1, 3)], WORD_HMM._replace(null_weight=0.2, min_link=1e-12)
    source, target = (make_lines([np.zeros(shape[side]) for shape in shapes]) for side in (0, 1))
    offsets = index_cells(source, target, sparse.csr_array((1, 1), dtype=np.float32)).offsets
    emissions = rng.random((offsets[-1], 2), np.float32)
    links = link_tokens(source, target, Cells(offsets, np.arange(offsets[-1], dtype=np.int32)), emissions, model)
    tables = [part.reshape(*shape, 2) for part, shape in zip(np.split(emissions, [12, 20]), shapes, strict=True)]
    forward = np.concatenate([enumerate_posteriors(table[..., 0].T, model).T.ravel() for table in tables])
    backward = np.concatenate([enumerate_posteriors(table[..., 1], model).ravel() for table in tables])
    order = np.argsort(links.entries)
    assert links.forward[order] == pytest.approx(forward, abs=1e-5)
    assert links.backward[order] == pytest.approx(backward, abs=1e-5)


def test_a_word_that_occurs_once_is_linked_by_elimination_and_not_to_a_frequent_word(rng):
    lines = [np.r_[rng.choice(10, 4, replace=False), 10 + index] for index in range(100)]
    orders = [rng.permutation(5) for _ in lines]
    source, target = make_lines(lines), make_lines([line[order] for line, order in zip(lines, orders, strict=True)])
    forward = align_tokens(source, target, ["aaa"] * 110, ["ooo"] * 110).forward.toarray()
    assert (source.tokens[forward.argmax(axis=0)] == target.tokens).mean() > 0.97


def test_compounds_are_split_into_more_frequent_words():
    counts = Counter(erholung=3, phase=9, erholungsphase=1, hand=50, handel=20, schuh=4, handschuh=30)
    assert split_compound("erholungsphase", counts) == ["erholung", "phase"]
    assert split_compound("handschuh", counts) == ["handschuh"]  # 30 is more than the root of 50 × 4
    assert split_compound("handel", counts) == ["handel"]


def test_cognates_are_found_across_scripts():
    sources = ["Karzinom", "карцинома", "Verlauf"]
    similarities = compare_spellings(sources, ["carcinoma"], np.arange(3), np.zeros(3, np.int64))
    assert similarities[:2].min() > 0.3
    assert similarities[2] == 0


def test_a_phrase_is_found_inside_a_longer_one_and_with_any_hyphens():
    lines = "Un disco duro externo.", "El Disco-Duro falla.", "Este disco, duro como piedra", "otro disco", "duro no"
    assert find_occurrences(["disco duro", "disco duro externo"], *lines) == [
        ("disco duro", "disco duro"),
        ("disco duro", "Disco-Duro"),
        ("disco duro externo", "disco duro externo"),
    ]


def test_a_listed_phrase_may_contain_punctuation():
    assert find_occurrences(["acute, mild disease"], "An acute, mild disease.") == [("acute, mild disease",) * 2]


def test_an_acronym_is_not_the_word_with_the_same_letters():
    assert find_occurrences(["WHO"], "Those who know ask the WHO.", "And who else?") == [("WHO", "WHO")]


def test_a_long_text_is_searched_in_batches(monkeypatch):
    monkeypatch.setattr("pictolex.terms.matcher.BATCH_TOKENS", 50)
    corpus = load_table(
        *(f"{'no' if index % 2 else 'red'} card {index}" for index in range(200)), "a green card"
    ).corpus
    phrase_ids, lines = PhraseMatcher.compile(["red card", "green card", "blue card"], corpus).search_corpus(corpus)
    assert (phrase_ids.tolist(), lines.tolist()) == ([0] * 100 + [1], list(range(0, 201, 2)))
    assert TokenTable.load(corpus, Language(), np.array([0, 200])).get_text(3, 6) == "a green card"


def test_an_acronym_is_defined_only_by_words_that_spell_it():
    table = load_table(
        "Today the World Health Organization (WHO) spoke of an intensive care unit (ICU).",
        "It is seen by CT (computed tomography), in some places (USA).",
        "It has the effects specified in Regulation (EC) No 1272.",
    )
    assert find_definitions(table) == {
        "WHO": "World Health Organization",
        "ICU": "intensive care unit",
        "CT": "computed tomography",
    }


@pytest.mark.parametrize(
    ("tag", "phrase", "lines", "expected"),
    [
        (
            "en",
            "blood tests",
            ["We ran blood tests.", "Two blood tests failed.", "Blood test one is in."],
            "blood test",
        ),
        (
            "en",
            "red cross",
            ["We ask the Red Cross for help.", "It is the Red Cross that came.", "a red car"],
            "Red Cross",
        ),
        ("en", "hard disk", ["Check The Hard Disk", "a hard task for a disk"], "hard disk"),
        (
            "en",
            "test value",
            ["Mean of the Test Value", "Set the Test Value", "we test a value, test a value and test it"],
            "test value",
        ),
        ("en", "COVID-19", ["It is COVID-19 now", "We had COVID-19 then", "or Covid-19 here"], "COVID-19"),
        ("ru", "переменной", ["Для переменной нет места.", "Это переменная типа."], "переменная"),
        ("fr", "données", ["Les données sont là.", "Voir ces données ici."], "données"),
        ("ru", "поставщика", ["Укажите имя поставщика.", "Это для поставщика."], "поставщик"),
        ("ru", "главной книги", ["Это счет главной книги."], "главная книга"),
        ("ru", "номера документа", ["Для номера документа нет места."], "номер документа"),
        ("ru", "внешнего ключа", ["Для внешнего ключа нет места."], "внешний ключ"),
        ("ru", "генерируемого столбца", ["Для генерируемого столбца нет места."], "генерируемый столбец"),
        ("cs", "jazykového modelu", ["To je část jazykového modelu."], "jazykový model"),
        ("pl", "karty sieciowej", ["To jest adres karty sieciowej."], "karta sieciowa"),
        ("de", "Europäische Parlament", ["Nun hat das Europäische Parlament zugestimmt."], "Europäisches Parlament"),
        ("de", "offenen Betrag", ["Bitte zahlen Sie den offenen Betrag."], "offener Betrag"),
        ("de", "geplanten Buchung", ["Das ist Teil der geplanten Buchung."], "geplante Buchung"),
        ("de", "offenen Rechnungen", ["Das gilt bei den offenen Rechnungen."], "offene Rechnungen"),
        ("de", "zwischen Konten", ["Das gilt zwischen Konten."], "zwischen Konten"),
        ("de", "Konflikt", ["Fehler KONFLIKT hier", "Status KONFLIKT da", "Es ist der Konflikt"], "Konflikt"),
    ],
)
def test_a_phrase_is_cited_as_a_glossary_would(tag, phrase, lines, expected):
    table = load_table(*lines, tag=tag)
    variants = Variants(table, PhraseMatcher.compile([phrase], table.corpus).find_spans(table))
    assert cite_phrases([variants], Language(tag)) == [expected]


@pytest.mark.parametrize(
    ("tag", "is_known"), [("en", True), ("pt-BR", True), ("sw", False), ("qaa", False), ("?", False)]
)
def test_a_language_never_borrows_the_frequencies_of_another(tag, is_known):
    table = TokenTable.load(load_table("the house").corpus, Language(tag), np.arange(1))
    assert (table.reference_frequencies is not None) == is_known
