"""Lemmas of the demo's real text, and of random morphologies."""

import lzma
from collections import Counter
from importlib.resources import files

import numpy as np
import pytest
import simplemma

import pictolex
from pictolex.corpus.language import Language
from pictolex.morphology.lemma_tables import look_up_lemmas

ALPHABETS = [("ptkmns", "aiu"), ("ɓŋʃłç", "äöɛ"), ("бдклмн", "аои"), ("가나다라마", "고노도")]


def generate_language(rng):
    """Return sentence pairs and a seed. The stems are so short that a prefix and a suffix can cover a whole word."""
    consonants, vowels = ALPHABETS[rng.integers(len(ALPHABETS))]

    def generate_morpheme(max_length):
        return "".join(rng.choice(list((consonants, vowels)[i % 2])) for i in range(rng.integers(max_length + 1)))

    stems = sorted({generate_morpheme(6) for _ in range(90)} - {""})
    affixes = [(generate_morpheme(3), generate_morpheme(3)) for _ in range(5)]
    glosses = ["".join(rng.choice(list("bcdfghlmr"), 6)) for _ in stems]
    source, target = [], []
    for _ in range(250):
        words = rng.choice(len(stems), 4, replace=False)
        forms = [stems[word].join(affixes[rng.integers(len(affixes))]) for word in words]
        # A bare pair of affixes, which the edits that remove them would reduce to nothing.
        source.append(" ".join([*forms, "".join(affixes[rng.integers(len(affixes))])]))
        target.append(" ".join(glosses[word] for word in words))
    return (source, target), list(zip(stems, glosses, strict=True))[::2]


@pytest.mark.parametrize("random_seed", range(3))
def test_every_form_of_a_random_morphology_has_one_nonempty_headword(random_seed):
    sides, seed = generate_language(np.random.default_rng(random_seed))
    lexicon = pictolex.induce(parallel=sides, seed=seed, languages=("qaa", "qab"))
    assert all(headword.text for headword in lexicon.headwords)
    forms = Counter(form for headword in lexicon.headwords for form in headword.forms)
    assert forms == Counter(set(" ".join(sides[0]).split()))


@pytest.fixture(scope="module")
def gospels():
    text = lzma.decompress((files("pictolex") / "demo_data" / "gospels.tsv.xz").read_bytes()).decode()
    return list(zip(*(line.split("\t") for line in text.splitlines()[1:]), strict=True))


@pytest.fixture(scope="module")
def lexicon(gospels):
    seed_text = """hablar:speak dejar:leave llamar:call tomar:take entrar:enter enviar:send buscar:seek mirar:look
    sanar:heal orar:pray amar:love matar:kill comer:eat beber:drink creer:believe responder:answer temer:fear
    vender:sell recibir:receive escribir:write vivir:live abrir:open casa:house ciudad:city discípulo:disciple
    palabra:word mano:hand siervo:servant mujer:woman obra:work árbol:tree profeta:prophet piedra:stone ojo:eye"""
    seed = [tuple(pair.split(":")) for pair in seed_text.split()]
    return pictolex.induce(parallel=gospels, seed=seed, languages=("qaa", "en"))


def test_words_seen_once_and_inflected_forms_are_seldom_confident_and_frequent_lemmas_mostly_are(lexicon):
    headwords = [headword for headword in lexicon.headwords if headword.kind == "word" and lexicon[headword.text]]
    counts = np.array([headword.count for headword in headwords])
    is_confident = np.array([lexicon[headword.text][0].confidence >= 0.5 for headword in headwords])
    words = [headword.text.lower() for headword in headwords]
    is_lemma = np.array(
        [simplemma.is_known(word, "es") and simplemma.lemmatize(word, "es").lower() == word for word in words]
    )
    assert is_confident[counts == 1].mean() < 0.4
    assert is_confident[(counts >= 10) & is_lemma].mean() > 0.8
    assert is_confident[(counts >= 10) & ~is_lemma].mean() < is_confident[(counts >= 10) & is_lemma].mean() - 0.15


def test_parts_of_speech_of_spanish_entries(lexicon):
    expected = {"hermano": "NOUN", "reino": "NOUN", "predicar": "VERB", "perdonar": "VERB", "bueno": "ADJ"}
    assert {word: lexicon[word][0].part_of_speech for word in expected} == expected


def test_lemma_accuracy_on_spanish_as_an_unknown_language(lexicon):
    predicted = {form.lower(): headword.text.lower() for headword in lexicon.headwords for form in headword.forms}
    expected = look_up_lemmas(predicted, Language("es"))
    inflected = [form for form, lemma in expected.items() if form != lemma]
    assert len(inflected) > 3000
    assert np.mean([predicted[form] == expected[form] for form in inflected]) > 0.65
