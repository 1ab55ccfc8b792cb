"""Terms on the demo's real text, and phrases whose keys are nearly equal."""

import lzma
import re
from importlib.resources import files

import numpy as np
import pytest

import pictolex

# Spanish phrases of the Gospels, and their translations in the World English Bible (model-labelled).
GOSPEL_TERMS = {
    "Espíritu Santo": "holy spirit",
    "reino de los cielos": "kingdom of heaven",
    "Hijo del hombre": "son of man",
    "vida eterna": "eternal life",
    "sumo sacerdote": "high priest",
    "príncipes de los sacerdotes": "chief priest",
    "higuera": "fig tree",
    "espíritu inmundo": "unclean spirit",
    "publicano": "tax collector",
    "monte de las Olivas": "mount of olive",
    "mar de Galilea": "sea of galilee",
    "falsos profetas": "false prophet",
    "grano de mostaza": "grain of mustard seed",
    "padre de familia": "master of the house",
    "crujir de dientes": "gnashing of teeth",
    "día del juicio": "day of judgment",
    "buen pastor": "good shepherd",
    "vino nuevo": "new wine",
    "sinagoga": "synagogue",
    "viña": "vineyard",
}
GOSPEL_GLOSSARY = {
    "disciple": "discípulo",
    "Pharisee": "fariseo",
    "scribe": "escriba",
    "synagogue": "sinagoga",
    "parable": "parábola",
    "prophet": "profeta",
    "demon": "demonio",
    "temple": "templo",
    "Sabbath": "sábado",
    "vineyard": "viña",
    "tomb": "sepulcro",
    "Passover": "pascua",
    "eternal life": "vida eterna",
    "Holy Spirit": "espíritu santo",
    "unclean spirit": "espíritu inmundo",
    "tax collector": "publicano",
    "fig tree": "higuera",
    "Son of Man": "hijo del hombre",
}


@pytest.fixture(scope="module")
def gospels():
    text = lzma.decompress((files("pictolex") / "demo_data/gospels.tsv.xz").read_bytes()).decode()
    return list(zip(*(line.split("\t")[-2:] for line in text.splitlines()[1:]), strict=True))


def count_correct(lexicon, expected):
    """Count the first translations that equal the expected ones, ignoring case and a plural -s."""
    first_targets = {source.lower(): candidates[0].target for source, candidates in lexicon.items() if candidates}
    return sum(
        first_targets.get(source.lower(), "").lower() in (target, f"{target}s") for source, target in expected.items()
    )


def test_listed_terms_of_real_text_are_translated_whole(gospels):
    lexicon = pictolex.induce(parallel=gospels, languages=["es", "en"], words=list(GOSPEL_TERMS))
    assert count_correct(lexicon, GOSPEL_TERMS) >= 17


def test_extracted_terms_of_real_text_include_its_glossary(gospels):
    lexicon = pictolex.induce(parallel=gospels[::-1], languages=["en", "es"], terms=150)
    assert count_correct(lexicon, GOSPEL_GLOSSARY) >= 14
    assert not {"say", "come", "go", "the", "therefore", "many", "Holy", "Jesus said"} & set(lexicon.sources)


def test_a_chinese_translation_is_not_cut_to_a_character_that_its_variants_share():
    translations = {
        "clearance": "间隙",
        "spacing": "间距",
        "error": "错误",
        "name": "名称",
        "field": "字段",
        "pad": "焊盘",
    }
    rng, verbs = np.random.default_rng(0), {"check": "检查", "delete": "删除", "show": "显示", "save": "保存"}
    rows = [(rng.choice(list(verbs)), *rng.choice(list(translations), 2, replace=False)) for _ in range(200)]
    memory = (
        [f"{verb} the {first} and the {second}." for verb, first, second in rows],
        [f"{verbs[verb]}{translations[first]}和{translations[second]}。" for verb, first, second in rows],
    )
    lexicon = pictolex.induce(parallel=memory, languages=["en", "zh"], words=list(translations), terms=1)
    assert {source: lexicon[source][0].target for source in translations} == translations


def make_memory(translations):
    """Return 300 segment pairs, each of which contains two of the terms."""
    rng, sources = np.random.default_rng(0), list(translations)
    pairs = [rng.choice(sources, 2, replace=False) for _ in range(300)]
    return (
        [f"see the {first} and the {second}" for first, second in pairs],
        [f"voir le {translations[first]} et le {translations[second]}" for first, second in pairs],
    )


@pytest.mark.parametrize("step", [1, -1])
def test_translations_that_differ_in_one_letter_keep_their_own_counts(step):
    sources = ["red door", "window", "garden", "ladder", "pencil", "bottle", "carpet", "mirror"][::step]
    translations = {source: f"{letter}ulo" for source, letter in zip(sources, "bcdefghi", strict=True)}
    memory = make_memory(translations)
    lexicon = pictolex.induce(parallel=memory, words=sources)
    assert {source: (lexicon[source][0].target, lexicon[source][0].count) for source in sources} == {
        source: (target, sum(source in line for line in memory[0])) for source, target in translations.items()
    }


@pytest.mark.parametrize("apostrophe", "'’ʼ")
def test_an_apostrophe_distinguishes_terms(apostrophe):
    translations = {"ha'u": "moi", "hau": "fumée", "uma boot": "palais", "bee": "eau", "ai": "arbre", "asu": "chien"}
    memory = make_memory(translations)
    lexicon = pictolex.induce(parallel=memory, words=[f"ha{apostrophe}u", "hau", "uma boot"])
    for source in ("ha'u", "hau"):
        assert lexicon[source][0].target == translations[source]
        assert lexicon.headword(source).count == sum(bool(re.search(source, line)) for line in memory[0])


@pytest.fixture(scope="module")
def dictionary(gospels):
    return pictolex.induce(parallel=gospels, languages=["es", "en"])


def test_a_fixed_expression_gets_an_entry_and_an_ordinary_phrase_does_not(dictionary):
    expressions = {source.lower(): dictionary[source][0].target for source in dictionary if " " in source}
    assert expressions.items() >= {"donde quiera": "wherever", "cada día": "daily", "mí mismo": "myself"}.items()
    assert "sus padres" not in expressions and len(expressions) < 10
    assert dictionary.headword("donde quiera").kind == "phrase" and dictionary.examples("donde quiera", "wherever")


def test_a_verb_that_is_linked_to_a_particle_is_glossed_by_a_phrasal_verb(dictionary):
    expected = {"salir": "go out", "quitar": "take away", "subir": "go up", "atrás": "back"}
    assert {source: dictionary[source][0].target for source in expected} == expected
