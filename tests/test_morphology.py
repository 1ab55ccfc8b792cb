"""The parts of the lemmatizer, against slow versions and values worked by hand."""

from difflib import SequenceMatcher

import numpy as np
import pytest
from scipy import sparse
from stages import run_tokenize

from pictolex.corpus.example_lines import example_lines
from pictolex.morphology.citation import LemmaSelector
from pictolex.morphology.clustering import Forms
from pictolex.morphology.edit_rules import EditRuleModel, Examples, MarkRestorer
from pictolex.morphology.form_pairs import Alternations
from pictolex.morphology.headwords import TAGS
from pictolex.morphology.lemmatizer import find_other_meanings
from pictolex.morphology.letters import Letters
from pictolex.morphology.paradigms import score_inflections
from pictolex.morphology.tables import keep_largest, scale_table
from pictolex.morphology.tagger import EnglishTagger
from pictolex.morphology.translations import Translations


def test_stems_and_hashes_agree_with_string_operations(rng):
    words = ["".join(rng.choice(list("abc"), rng.integers(1, 9))) for _ in range(200)]
    letters, (first, second) = Letters(words), rng.integers(len(words), size=(2, 500))
    for one, other, *match in zip(first, second, *letters.match_stems(first, second), strict=True):
        pair = [words[one], words[other]]
        ends = [
            max(n for n in range(min(map(len, pair)) + 1) if pair[0][::step][:n] == pair[1][::step][:n])
            for step in (1, -1)
        ]
        assert match == [*SequenceMatcher(None, *pair).find_longest_match(), *ends]
    hashes = letters.hash_suffixes(3)
    assert (hashes[first] == hashes[second]).tolist() == [
        words[i][-3:] == words[j][-3:] for i, j in zip(first, second, strict=True)
    ]


def test_keep_largest_agrees_with_a_dense_sort(rng):
    dense = (rng.random((30, 20)) * (rng.random((30, 20)) < 0.3)).astype(np.float32)
    expected = np.where(dense >= np.sort(dense)[:, [-3]], dense, 0)
    np.testing.assert_array_equal(keep_largest(sparse.csr_array(dense), 3).toarray(), expected)


def test_an_alternation_is_supported_by_the_other_pairs_and_by_the_seeds_affixes():
    affixes, weights = np.array([[1, 2, 1, 0], [2, 1, 2, 7]], np.uint64), np.float32([1, 0.5, 0.25, 1])
    for known, last in (([], 0), ([7], 10)):
        features = Alternations(affixes, np.array(known, np.uint64)).describe("suffix", weights, np.arange(4))
        np.testing.assert_allclose(np.exp(features["suffix support"]) - 0.1, [0.75, 1.25, 1.5, last], atol=1e-5)


def derive_lemmas(examples, forms):
    """Both are lists of tuples that start with a form and its class. An example also has the form's lemma."""
    words, classes = zip(*[row[:2] for row in (*examples, *forms)], strict=True)
    known = Examples(np.arange(len(examples)), [row[2] for row in examples], np.ones(len(examples), np.float32))
    proposals = EditRuleModel(Letters(words), np.array(classes), known).propose_lemmas(
        np.arange(len(examples), len(words))
    )
    best = {form: lemma for _, form, lemma in sorted(zip(proposals.probabilities, *proposals[:2], strict=True))}
    return [best.get(form) for form in range(len(examples), len(words))]


def test_a_rule_follows_the_longest_ending_that_has_examples():
    examples = [(f"{start}ies", 0, f"{start}y") for start in ("cit", "lad", "bod", "stor", "cop")]
    examples += [(noun + "s", 0, noun) for noun in ("dog", "cat", "book", "wall", "star", "lamp", "tent", "road")]
    assert derive_lemmas(examples, [("ponies", 0), ("goats", 0)]) == ["pony", "goat"]


def test_nouns_and_verbs_with_one_ending_are_cited_differently():
    examples = [(stem + "ler", 0, stem) for stem in ("ev", "el", "dil", "yer", "ses")]
    examples += [(stem + "ler", 1, stem + "mek") for stem in ("gel", "ver", "git", "sev", "bil")]
    assert derive_lemmas(examples, [("denizler", 0), ("kesler", 1)]) == ["deniz", "kesmek"]


def test_no_rule_leaves_less_than_a_stem():
    examples = [(f"ɓä{stem}ŋi", 0, stem) for stem in ("tok", "mal", "sur", "pin")]
    assert derive_lemmas(examples, [("ɓäŋi", 0), ("ɓärelŋi", 0)]) == [None, "rel"]


@pytest.mark.parametrize(
    ("examples", "lemma", "form", "expected"),
    [
        ([("puhuvat", "puhua"), ("kysyvät", "kysyä")], "pysya", "pysyvät", "pysyä"),
        ([("puhuvat", "puhua"), ("kysyvät", "kysyä")], "sanoa", "sanovat", "sanoa"),
        ([("먹고", "먹다")], "받다", "받고", "받다"),
        ([("먹고", "먹다")], "받\u1103", "받고", ""),
    ],
)
def test_a_derived_lemma_gets_its_marks_and_syllables_back(examples, lemma, form, expected):
    assert MarkRestorer(examples).restore_marks(Letters([lemma]).words, [[form]]) == [expected]


def test_a_form_with_translations_of_its_own_has_another_meaning():
    links = sparse.csr_array(np.array([[9, 0], [5, 1], [0, 8], [0, 1]], np.float32))  # kata, alikata, mkate, a stray
    assert find_other_meanings(links, np.zeros(4, np.int64)).tolist() == [False, False, True, False]


def tokenize_lines(source, target):
    return run_tokenize(parallel=(source, target), languages=("qaa", "en")).parallel


def test_a_word_is_tagged_by_its_context():
    corpus = tokenize_lines(["a b", "c d"], ["They will love the king.", "His love is very great."])[1]
    tags = [TAGS[tag] for tag in EnglishTagger(corpus).tag_tokens(slice(0, 2))]
    assert tags == ["PRON", "AUX", "VERB", "DET", "NOUN", "PRON", "NOUN", "AUX", "ADV", "ADJ"]


def test_the_best_example_has_common_words_and_the_pair_at_like_positions():
    source = ["mbwa b c d", "mbwa x y z", "mbwa c d b", "b c d b c d"]
    target = ["one two three dog", "dog four five six", "dog two three one", "one two three one two three"]
    bitext = tokenize_lines(source, target)
    lines = example_lines(bitext, bitext[0].words.rows(["mbwa", "none"]), bitext[1].words.rows(["dog", "dog"]))
    assert lines.tolist() == [[2, 1, 0], [-1, -1, -1]]


def test_changing_a_scaled_table_leaves_the_original_alone():
    table = sparse.csr_array(np.float32([[1, 2], [3, 4]]))
    scaled = scale_table(table, np.float32([0, 2]))
    scaled.eliminate_zeros()
    assert scaled.toarray().tolist() == [[0, 0], [6, 8]] and table.toarray().tolist() == [[1, 2], [3, 4]]


def test_a_lemma_explains_the_forms_that_its_inflection_class_has():
    stems = ["dom", "lup", "serv", "hort", "ros", "mens", "port", "silv"]
    words = [stem + ending for stem, ending in zip(stems, ["o"] * 4 + ["am"] * 4, strict=True)] + ["camp", "campo"]
    lemmas = [stem + ending for stem, ending in zip(stems, ["us"] * 4 + ["a"] * 4, strict=True)]
    examples = Examples(np.arange(8), lemmas, np.ones(8, np.float32))
    scores = score_inflections(words, np.zeros(10, int), examples, np.array([9, 9, 8]), ["campus", "campa", "campus"])
    assert scores[0] > -1 and scores[1:].max() < scores[0] - 4


@pytest.mark.parametrize(("translation", "expected"), [(0, "hila"), (1, "kila")])
def test_a_cluster_takes_a_settled_lemma_only_if_it_shares_its_translation(translation, expected):
    """Every example turns k- into h-. The translation of "hila" is column 0."""
    stems = ["ila", "osa", "upa", "ata", "eme"]
    words = ["kila", *("h" + stem for stem in stems), *("k" + stem for stem in stems[1:])]
    cluster_ids, counts = np.array([0, 1, 2, 3, 4, 5, 2, 3, 4, 5]), np.full(10, 3, np.float32)
    links = sparse.csr_array((counts, (np.arange(10), [translation, 0, 2, 3, 4, 5, 2, 3, 4, 5])))
    translations = Translations(counts, links, links, np.zeros((10, len(TAGS)), np.float32), counts, counts[:6], 1000)
    forms = Forms.build(words, translations, np.zeros(10, bool), np.ones(10, bool), [])
    settled = dict(enumerate(words[1:6], 1))
    selector = LemmaSelector(forms, cluster_ids, settled, True, lambda _, features, __: features["log vote"] + 2)
    examples = Examples(np.arange(6, 10), words[2:6], np.ones(4, np.float32))
    assert selector.select_lemmas(examples).lemmas == {0: expected}
