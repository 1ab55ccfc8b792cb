"""Headwords from text, in made-up languages whose grammar is known, and in English."""

import numpy as np
import pytest
import simplemma
from stages import run_lemmatize, run_tokenize

import pictolex
from pictolex.core.feedback import Feedback
from pictolex.core.vocabulary import Vocabulary
from pictolex.corpus.language import Language
from pictolex.formats.dictionaries import read_lemmas
from pictolex.morphology.lemma_tables import LemmaSources, look_up_lemmas
from pictolex.pipeline.headwords import _prefer_usual_senses

NOUNS_TEXT = """dog cat house book table chair door window stone bird horse river hill boat tree road field king
servant flower garden wall star cloud lamp basket coin letter island bridge valley forest tower pot
rope ship tent sword lion snake"""
NOUNS = NOUNS_TEXT.split()
GRAMMARS = {
    "suffixes": lambda stem: [stem + ending for ending in ("an", "assa", "ille", "oja")],
    "prefixes": lambda stem: [prefix + stem + "a" for prefix in ("ni", "tuli", "wame", "ku")],
    "infixes": lambda stem: [stem[0] + infix + stem[1:] + "a" for infix in ("um", "in", "al")],
}


def stems():
    rng = np.random.default_rng(1)
    return ["".join(rng.choice(list(letters)) for letters in ("ptkmnslr", "aeiou") * 2 + ("ptkmr",)) for _ in NOUNS]


STEMS = stems()
HEADWORDS = [stem + "a" for stem in STEMS]
SEED = list(zip(HEADWORDS, NOUNS, strict=True))[:15]


def text(inflect, lines=700):
    """Lines of four nouns. The headwords themselves never occur, and English has plurals."""
    rng, source, target = np.random.default_rng(0), [], []
    for _ in range(lines):
        words = rng.choice(len(NOUNS), 4, replace=False)
        source.append(" ".join(rng.choice(inflect(STEMS[word])) for word in words).capitalize() + ".")
        target.append(" ".join(NOUNS[word] + "s" * rng.integers(2) for word in words).capitalize() + ".")
    return source, target


TEXT = text(GRAMMARS["suffixes"])


def induce(parallel=TEXT, **options):
    return pictolex.induce(parallel=parallel, languages=("qaa", "en"), **options)


def firsts(lexicon):
    return {word: lexicon[word][0].target for word in lexicon if lexicon[word]}


@pytest.mark.parametrize("grammar", GRAMMARS)
def test_an_unknown_language_is_learned_and_cited_as_the_seed_cites_it(grammar):
    lexicon = induce(text(GRAMMARS[grammar]), seed=SEED)
    assert len(firsts(lexicon).items() & set(zip(HEADWORDS, NOUNS, strict=True))) >= 37
    forms = GRAMMARS[grammar](STEMS[30])
    headword = lexicon.headword(forms[0])
    written = " ".join(text(GRAMMARS[grammar])[0]).lower().replace(".", "").split()
    assert (headword.text, sorted(headword.forms)) == (HEADWORDS[30], sorted(forms))
    assert headword.count == sum(map(written.count, forms))


def test_without_a_seed_a_short_form_of_the_text_is_cited():
    assert firsts(induce()) == {stem + "an": noun for stem, noun in zip(STEMS, NOUNS, strict=True)}


def test_forms_gives_every_form_a_row():
    assert set(induce(forms=True)) == {form for stem in STEMS for form in GRAMMARS["suffixes"](stem)}


def test_a_published_method_still_ranks_lower_case_forms():
    lexicon = induce(method="alignment")
    assert len(lexicon) == 4 * len(NOUNS) and {"dog", "dogs"} <= set(lexicon.targets)


def test_a_listed_form_is_answered_as_listed_and_an_absent_headword_gathers_its_forms():
    lexicon = induce(words=[STEMS[0] + "ille", HEADWORDS[1], "zzzzzz"])
    assert list(lexicon) == [STEMS[0] + "ille", HEADWORDS[1], "zzzzzz"]
    assert lexicon[STEMS[0] + "ille"][0].target in ("dog", "dogs") and not lexicon["zzzzzz"]
    cat, *others = lexicon[HEADWORDS[1]]
    assert cat.target == "cat" and cat.share > 0.9 and "cats" not in [other.target for other in others]
    assert len(lexicon.headword(HEADWORDS[1]).forms) == 4


def test_the_users_table_decides_and_teaches():
    table = [(form, stem + "us") for stem in STEMS[:20] for form in GRAMMARS["suffixes"](stem)]
    found = firsts(induce(lemmas=(table, "-")))
    assert all(found[stem + "us"] == noun for stem, noun in zip(STEMS[:20], NOUNS, strict=False))
    assert sum(stem + "us" in found for stem in STEMS[20:]) >= 18


def headwords_after(corrections):
    lemmas = run_lemmatize(Feedback(headwords=corrections), parallel=TEXT, languages=("qaa", "en"))
    words = lemmas.corpora.whole[0].words
    return lambda form: words[words.row(form)]


def test_a_moved_form_goes_alone_and_merged_headwords_go_whole():
    headword = headwords_after({STEMS[0] + "oja": STEMS[1] + "an", STEMS[2] + "an": STEMS[3] + "an"})
    assert (headword(STEMS[0] + "oja"), headword(STEMS[0] + "ille")) == (STEMS[1] + "an", STEMS[0] + "an")
    assert headword(STEMS[2] + "ille") == headword(STEMS[3] + "ille") == STEMS[3] + "an"


def test_respelt_headwords_are_kept_and_teach_the_others():
    headword = headwords_after({stem + "an": stem.capitalize() + "a" for stem in STEMS[:8]})
    assert headword(STEMS[0] + "oja") == HEADWORDS[0].capitalize()
    assert sum(headword(stem + "oja") == stem + "a" for stem in STEMS[8:]) >= 30


def with_words(*pairs):
    """The text, with one more word in the middle of every few lines."""
    sides = [list(side) for side in TEXT]
    for line in range(0, len(sides[0]), 2):
        for side, word in zip(sides, pairs[line // 2 % len(pairs)], strict=True):
            side[line] = side[line].replace(" ", f" {word} ", 1)
    return sides


def test_capitals_and_kinds():
    sides = with_words(("Yesu", "Jesus"), ("12", "12"), ("UKIMWI", "AIDS"))
    lexicon = induce(sides)
    assert list(lexicon)[-2:] == ["Yesu", "12"] and firsts(lexicon)["UKIMWI"] == "AIDS"
    assert [lexicon.headword(word).kind for word in ("yesu", "12", "ukimwi")] == ["name", "number", "word"]
    assert lexicon["yesu"][0].target == "Jesus" and STEMS[0] + "an" in list(lexicon)
    assert "Yesu" not in induce(sides, no_names=True)


def test_each_sense_has_its_share_and_examples_and_comes_before_a_gloss_that_the_text_lacks():
    lexicon = induce(with_words(("ci", "in"), ("ci", "in"), ("ci", "under")), seed=[*SEED, ("ci", "dog")])
    assert [each.target for each in lexicon["ci"][:3]] == ["in", "under", "dog"]
    assert [each.share for each in lexicon["ci"][:2]] == pytest.approx([2 / 3, 1 / 3], abs=0.03)
    examples = lexicon.examples("ci", "under")
    assert len(examples) == 3 and all(" under " in line for _, line in examples)


def test_a_name_that_the_dictionary_cuts_up_is_joined_by_its_translation():
    words = {"狗": "dog", "房子": "house", "河流": "river", "石头": "stone", "国王": "king", "仆人": "servant"}
    words |= {"亚比玛": "Abimah", "亚罗拿": "Alona", "米比拿": "Mibina", "花园": "garden", "桌子": "table"}
    rng = np.random.default_rng(0)
    lines = [rng.choice(list(words), 3, replace=False) for _ in range(300)]
    sides = ["".join(line) + "。" for line in lines], ["see " + " ".join(map(words.get, line)) for line in lines]
    lexicon = pictolex.induce(parallel=sides, languages=("zh", "en"))
    assert firsts(lexicon).items() >= words.items() and lexicon.headword("亚比玛").kind == "name"
    assert all(source in sides[0] for source, _ in lexicon.examples("狗", "dog"))


def test_a_compound_is_not_a_form_of_its_part():
    lexicon = induce(with_words(*[(STEMS[index] + STEMS[9] + "an", f"{NOUNS[index]}way") for index in range(4)]))
    assert all(len(lexicon.headword(stem + "an").forms) == 4 for stem in STEMS[:4])
    assert firsts(lexicon)[STEMS[0] + STEMS[9] + "an"] == "dogway"


def test_repeated_segments_change_counts_and_not_shares():
    once, thrice = (induce([side[:300] * repeats for side in TEXT]) for repeats in (1, 3))
    word = STEMS[0] + "an"
    assert thrice.headword(word).count == 3 * once.headword(word).count
    assert thrice[word][0].share == pytest.approx(once[word][0].share) and once[word][0].share > 0.9


def test_glosses_are_real_words_and_no_name_is_cut():
    lexicon = induce(with_words(("mkate", "loaves"), ("pweke", "unmarried"), ("Kuzimu", "Hades")))
    assert [firsts(lexicon)[word] for word in ("pweke", "Kuzimu")] == ["unmarried", "Hades"]
    assert firsts(lexicon)["mkate"] in ("loaf", "loaves")
    assert lexicon["kuzimu"][0].part_of_speech == "PROPN"


def test_english_forms_that_the_table_misses_get_their_lemmas():
    lines = [
        "They shook the tree and left it.",
        "He guarded the wife's loaves.",
        "The money-changers feed a dove.",
    ]
    corpus = run_tokenize(text=(lines, lines[::-1]), languages=("qaa", "en")).whole[1]
    lemmas = LemmaSources(corpus, Language("en")).initial_lemmas
    assert {"shake", "leave", "guard", "wife", "loaf", "money-changer", "feed", "dove"} <= set(lemmas)


def test_english_forms_that_no_dictionary_has_get_their_lemmas():
    lines = [
        "And so he saith that Zorbel's son taketh the lampstands and one lampstand.",
        "Then thou goest to Zorbel, who sitteth with the Zorbites and a Zorbite.",
        "But there Zemas met Zema, and they crossed the desert with the rest.",
    ]
    corpus = run_tokenize(text=(lines, lines[::-1]), languages=("qaa", "en")).whole[1]
    lemmas = dict(zip(corpus.words, LemmaSources(corpus, Language("en")).initial_lemmas, strict=True))
    expected = {"saith": "say", "taketh": "take", "goest": "go", "sitteth": "sit", "zorbel's": "zorbel"}
    expected |= {"lampstands": "lampstand", "zorbites": "zorbite", "zemas": "zemas", "rest": "rest"}
    assert {form: lemmas[form] for form in expected} == expected


def test_near_synonyms_are_one_sense_and_other_translations_are_not():
    lexicon = induce(with_words(("kubwa", "big"), ("kubwa", "large"), ("kubwa", "old")))
    sense_ids = {candidate.target: candidate.sense_id for candidate in lexicon["kubwa"]}
    assert sense_ids["big"] == sense_ids["large"] != sense_ids["old"]


def test_a_homograph_has_the_part_of_speech_of_each_translation():
    rng, source, target = np.random.default_rng(0), [], []
    verbs = {"ic": "drink", "ye": "eat", "gor": "see", "al": "take", "ver": "give"}
    nouns = dict(zip(STEMS, NOUNS, strict=True)) | {"ic": "interior"}
    for _ in range(500):
        verb, (first, second) = rng.choice(list(verbs)), rng.choice(list(nouns)[-12:], 2, replace=False)
        source.append(f"{first} {verb} {second}")
        target.append(f"the {nouns[first]} will {verbs[verb]} a {nouns[second]}")
    lexicon = induce((source, target))
    tags = {candidate.target: candidate.part_of_speech for candidate in lexicon["ic"]}
    assert (tags["drink"], tags["interior"]) == ("VERB", "NOUN")
    assert (lexicon["ye"][0].part_of_speech, lexicon[STEMS[-1]][0].part_of_speech) == ("VERB", "NOUN")


def test_a_table_of_another_language_is_not_used(caplog):
    lexicon = pictolex.induce(parallel=with_words(("dijo", "quartz")), languages=("es", "en"))
    assert "dijo" in list(lexicon) and "so it is not used" in caplog.text


@pytest.mark.parametrize("code", ["en", "hi", "ms"])
def test_the_packed_tables_are_read_as_simplemma_reads_them(code):
    table = simplemma.strategies.DefaultDictionaryFactory().get_dictionary(code)
    words = [*list(table)[::97], list(table)[-1]]
    expected = {word: table[word] for word in words}
    assert look_up_lemmas([*words, "", "qqqq", "\U0010ffff"], Language(code)) == expected


def test_a_table_that_is_written_backwards():
    assert look_up_lemmas(["alipenda", "qqqq"], Language("swh")) == {"alipenda": "penda"}


@pytest.mark.parametrize(
    "content",
    [
        "goes\tgo\nwent\tgo\ngone\tgo\n",
        "\ufeffLemma;Form;Tags\r\ngo;goes;V\r\n\r\ngo;went;V\r\ngo;gone;V\r\n",
        "go\tgoes\tV;3;SG\ngo\twent\tV;PST\ngo\tgone\tV;PTCP\n",
        "headword\tforms\ngo\tgoes, went, gone\n",
        "goes go\nwent go\ngone go\n",
    ],
)
def test_tables_of_lemmas(content, tmp_path):
    (tmp_path / "lemmas.txt").write_bytes(content.encode())
    assert read_lemmas(tmp_path / "lemmas.txt") == [("goes", "go"), ("went", "go"), ("gone", "go")]


def test_a_rare_look_alike_yields_to_the_usual_translation():
    pairs, scores = np.array([[0, 0], [0, 1], [0, 2]]), np.float32([0.5, 0, 0])
    words = Vocabulary(["agradable"]), Vocabulary(["agreeable", "pleasant", "uncounted"])
    lexicon = pictolex.Lexicon.of_pairs(*words, pairs, scores, scores, pair_counts=np.float32([1, 37, np.nan]))
    ordered = _prefer_usual_senses(lexicon, np.full(3, 100))
    np.testing.assert_allclose(ordered.scores, [0.5 + np.log((1 + 11) / (37 + 11)) / 2, 0, 0], atol=1e-6)
    assert ordered.best(1)["agradable"][0].target == "pleasant" and ordered.confidences[1] == 0.5
