"""Recognition through concepts: gloss languages, glossaries, parts of speech and homonyms.

The images are synthesized from the shipped features of the concepts, so no model is loaded.
"""

import zlib

import numpy as np
import pytest
from made_up import draw_folders, source_names, units, write
from scipy import sparse
from scipy.special import logsumexp, softmax

import pictolex
from pictolex.core.arrays import unit_rows
from pictolex.core.errors import InputError
from pictolex.core.pictures import PictureSets
from pictolex.encoders.concepts import WordFeatures, load_english_names, load_inventory, load_shipped_concept_features
from pictolex.encoders.glosses import GLOSS_DIRECTORY, find_concepts, read_shipped_links
from pictolex.encoders.words import WordTower
from pictolex.formats.cache import DiskCache
from pictolex.pipeline import images as image_stage
from pictolex.pipeline import naming
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.stages import run_pipeline
from pictolex.signals.concept_overlap import AvgMaxWithConcepts, compute_root_posteriors
from pictolex.signals.homonyms import compute_log_bayes_factors
from pictolex.signals.recognition import (
    OUTSIDE_LOG_ODDS,
    PARTS_OF_SPEECH,
    Concepts,
    Readings,
    Recognition,
    recognize_images,
)

MODEL, ENCODER_IDENTITY = "google/siglip2-base-patch16-224", "siglip:612923381c76ec5a:1:"
THINGS = ["a dog", "a broom", "a knife", "a moon", "a banana"]
WORDS = source_names(len(THINGS))


@pytest.fixture(autouse=True)
def encoded_texts(monkeypatch):
    """Replace the text tower with one that knows no word, and record what it is asked to encode."""
    recorded = []

    def encode(_, texts):
        recorded.extend(texts)
        noise = [units(np.random.default_rng(zlib.crc32(text.encode())), 1, 768)[0] for text in texts]
        return unit_rows(load_english_names().features.centre + 0.4 * np.array(noise))

    monkeypatch.setattr(WordTower, "encode", encode)
    return recorded


def synthesize_image(rng, *glosses):
    """Return features that clearly show the mean of the concepts of `glosses`."""
    concepts = load_shipped_concept_features()[[find_concepts(gloss)[0] for gloss in glosses]]
    content = unit_rows(concepts.mean(axis=0, keepdims=True) - load_english_names().features.centre)[0]
    return np.array(load_inventory().constants["mean image"]) + 0.35 * content + 0.55 * units(rng, 1, 768)[0]


def synthesize_sets(rng, glosses_by_word):
    images = {word: [synthesize_image(rng, gloss) for gloss in glosses] for word, glosses in glosses_by_word.items()}
    return PictureSets.of(images, ENCODER_IDENTITY)


def name_images(rng, glosses, language, **options):
    """Return each word's first candidate."""
    sets = synthesize_sets(rng, {word: [gloss] * 2 for word, gloss in zip(WORDS, glosses, strict=False)})
    lexicon = pictolex.induce(images=[sets], languages=("qaa", language), **options)
    return [lexicon[word][0] for word in sets.words]


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("French", "chien balai couteau lune banane"),
        ("swh", "mbwa ufagio kisu mwezi ndizi"),
        ("ru-RU", "собака метла нож луна банан"),
    ],
)
def test_images_are_named_in_a_gloss_language_without_encoding_it(language, expected, rng, encoded_texts):
    answers = name_images(rng, THINGS, language)
    assert [answer.target for answer in answers] == expected.split()
    assert np.mean([answer.confidence for answer in answers]) > 0.5
    assert len(encoded_texts) == len(WORDS)  # only the source words, to test whether the encoder knows them


def test_the_main_gloss_languages_are_shipped_in_their_scripts():
    for tag in ("fr", "es", "pt-BR", "id", "ru", "ar", "zh", "zh-TW", "hi", "sw", "fil", "tpi"):
        links = read_shipped_links(tag)
        assert len(np.unique(links.meaning_ids)) > 1500 and len(links.words) == len(links.probabilities)
    assert "鸡" in read_shipped_links("zh").words and "鸡" not in read_shipped_links("zh-TW").words
    assert not any(map(read_shipped_links, ("", "qaa", "en", "hi-Latn")))
    assert sum(path.stat().st_size for path in GLOSS_DIRECTORY.iterdir()) < 11_000_000


def test_a_list_in_a_language_that_the_encoder_lacks_is_read_through_the_glosses(rng):
    expected = ["mbwa", "ufagio", "kisu", "mwezi"]
    answers = name_images(rng, THINGS, "sw", candidates=[*expected, "nyumba", "samaki", "mti"])
    assert [answer.target for answer in answers[:4]] == expected
    assert min(answer.confidence for answer in answers[:4]) > 0.7 and answers[4].confidence < 0.3


def test_the_image_selects_the_sense_of_an_ambiguous_english_name(rng):
    images = {WORDS[0]: ("a crane", "a crane", "a bird"), WORDS[1]: ("a crane", "a crane", "a machine")}
    sets = PictureSets.of({word: synthesize_image(rng, *glosses) for word, glosses in images.items()}, ENCODER_IDENTITY)
    lexicon = pictolex.induce(images=[sets], languages=("qaa", "es"), candidates=["grúa", "grulla"])
    assert [lexicon[word][0].target for word in images] == ["grulla", "grúa"]


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_glossary_serves_any_language(is_reversed, rng, encoded_texts):
    pairs = [("Dog", "asu"), ("a broom", "saar"), ("knife (n.)", "tudik"), ("to swim", "nani"), ("tais cloth", "tais")]
    path = write("glossary.tsv", "".join("\t".join(pair[:: -1 if is_reversed else 1]) + "\n" for pair in pairs))
    answers = name_images(rng, [*THINGS[:3], "to swim", "a moon"], "tet", glossary=path)
    assert [answer.target for answer in answers[:4]] == ["asu", "saar", "tudik", "nani"]
    assert answers[3].part_of_speech == "VERB" and answers[4].confidence < 0.3
    assert "a photo of a tais cloth." in encoded_texts


def test_spelling_is_discounted_where_only_recognition_describes_the_words(rng):
    options = {"images": [synthesize_sets(rng, {WORDS[0]: ["a dog"]})], "candidates": ["dog", "moon"]}
    ranker = run_pipeline(load_inputs(options), DiskCache()).ranker
    assert ranker.signal_weights.weights.tolist() == [naming.SPELLING_WEIGHT, 1]


def test_a_glossary_overrides_the_shipped_glosses_of_its_words_alone(rng):
    answers = name_images(rng, THINGS[:2], "fr", glossary={"dog": "toutou"})
    assert [answer.target for answer in answers] == ["toutou", "balai"]


@pytest.mark.parametrize(
    ("gloss", "expected"),
    [
        ("Fly", {"NOUN", "VERB"}),
        ("to fly", {"VERB"}),
        ("fly (n.)", {"NOUN"}),
        ("the fly", {"NOUN"}),
        ("fly (vehicle)", {"NOUN", "VERB"}),
        ("to zzz", set()),
        ("(", set()),
    ],
)
def test_a_gloss_selects_its_part_of_speech(gloss, expected):
    assert set(PARTS_OF_SPEECH[load_inventory().tag_ids[find_concepts(gloss)]]) == expected


def test_each_answer_has_its_part_of_speech(rng):
    answers = name_images(rng, ["a dog", "to swim", "to give", "wet (adj.)"], "en")
    expected = [("dog", "NOUN"), ("swim", "VERB"), ("give", "VERB"), ("wet", "ADJ")]
    assert [(answer.target, answer.part_of_speech) for answer in answers] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "no names in Tetum.*`glossary`"), ({"candidates": source_names(40)}, "does not know the language")],
)
def test_a_language_that_nothing_knows_is_refused_before_encoding(options, message, rng, monkeypatch):
    draw_folders(rng, [("a", "b")])
    monkeypatch.setattr(image_stage, "load_picture_sets", None)
    monkeypatch.setattr(naming, "load_encoder", lambda *_: type("Encoder", (), {"identity": ENCODER_IDENTITY}))
    with pytest.raises(InputError, match=message):
        pictolex.induce(images="source", languages=("qaa", "tet"), **options)


def test_a_homonym_gets_two_senses_and_a_warning(rng, caplog):
    glosses = {"мара": ["a broom", "a knife"], "бока": ["a dog", "a moon", "a dog", "a moon"], "лика": ["a banana"] * 2}
    sets = synthesize_sets(rng, glosses)
    lexicon = pictolex.induce(images=[sets], languages=("qaa", "en"), save="run")
    confident = {word: {answer.target for answer in lexicon[word] if answer.confidence > 0.5} for word in lexicon}
    assert confident == {"мара": {"broom", "knife"}, "бока": {"dog", "moon"}, "лика": {"banana"}}
    assert "мара (broom / knife), бока (dog / moon)" in caplog.text and "лика" not in caplog.text
    lexicon = pictolex.induce(images=[sets], words=["мара"], rejected=[("мара", "knife")])
    assert list(lexicon) == ["мара"] and "knife" not in [answer.target for answer in lexicon["мара"]]
    assert {answer.target for answer in pictolex.reinduce("run")["мара"][:2]} == {"broom", "knife"}


def test_one_quality_of_two_things_is_no_homonym(rng, caplog):
    images = [synthesize_image(rng, thing, "red (adj.)") for thing in ("a car", "a banana")]
    pictolex.induce(images=[PictureSets.of({"мара": images}, ENCODER_IDENTITY)])
    assert "two different things" not in caplog.text


def create_concepts(rng):
    priors = rng.dirichlet(np.ones(40)).astype(np.float32)
    return Concepts(units(rng, 40, 16), priors, np.arange(40) % 3, np.zeros(16, np.float32), 5, 0.5)


def test_scores_against_a_slow_version(rng):
    concepts, encoded = create_concepts(rng), units(rng, 2, 16)
    coverage = rng.random(40, np.float32)
    images = recognize_images(units(rng, 6, 16), concepts, coverage, concepts.sum_odds)
    links = (rng.random((5, 40)) * (rng.random((5, 40)) < 0.2) * [[1], [1], [1], [1], [0]]).astype(np.float32)
    views = (
        Readings(sparse.csr_array(links), concepts.features, concepts.tag_ids),
        Readings(sparse.csr_array(np.eye(5, dtype=np.float32)[:, 3:]), encoded, np.zeros(2, int)),
    )
    weights = images.tag_weights[concepts.tag_ids]
    unlisted, expected = concepts.priors * weights * (1 - 0.98 * coverage), np.empty((6, 5))
    for index, query in enumerate(images.queries):
        for word in range(5):
            options = [query @ encoded[word - 3]] if word >= 3 else []
            if links[word].any():
                options.append(logsumexp(concepts.features @ query, b=links[word] * weights / (links[word] @ weights)))
            log_total = logsumexp(concepts.features @ query, b=unlisted / unlisted.sum())
            expected[index, word] = max(options) - np.logaddexp(log_total, OUTSIDE_LOG_ODDS)
    signal = Recognition(images, *views)
    np.testing.assert_allclose(signal.block(*map(np.arange, signal.shape)), expected, atol=1e-4)
    np.testing.assert_allclose(signal.pairs(*np.indices(signal.shape).reshape(2, -1)), expected.ravel(), atol=1e-4)


@pytest.mark.parametrize("is_open", [False, True])
def test_the_demand_against_its_definition(is_open, rng):
    concepts = create_concepts(rng)._replace(scale=20)
    images = recognize_images(concepts.features[:7], concepts, np.zeros(40, "f4"), concepts.sum_odds)
    views = [Readings(sparse.diags_array(concepts.priors).tocsr(), concepts.features, concepts.tag_ids)] * 2
    signal = Recognition(images, *views, is_open)
    odds = np.exp(signal.block(np.arange(7), np.arange(40)), dtype=float) / 40
    posteriors = odds / (1 + odds.sum(axis=1, keepdims=True))
    expected = np.log1p(posteriors.sum(axis=0) - posteriors)
    for source in range(7):  # one at a time, as `translate` asks
        pairs = np.full(5 + 5 * source, source), np.arange(5 + 5 * source)
        features = signal.features(*pairs, signal.pairs(*pairs))
        np.testing.assert_allclose(features["log demand"], expected[pairs], atol=1e-3)


def test_a_plural_has_a_lower_prior_than_its_singular():
    priors = load_inventory().priors
    for singular in ("hand", "seat", "nut"):
        assert priors[find_concepts(f"a {singular}s")].sum() < priors[find_concepts(f"a {singular}")].sum() / 4


def test_a_run_of_verbs_raises_the_weight_of_verbs(rng):
    concepts = create_concepts(rng)._replace(scale=20)
    images = recognize_images(concepts.features[concepts.tag_ids == 1], concepts, np.zeros(40, "f4"), concepts.sum_odds)
    assert images.tag_weights[1] > 1.2 > 0.8 > images.tag_weights[0]


def test_the_concept_overlap_against_its_definition(rng):
    concepts = create_concepts(rng)
    sides = [PictureSets.of(dict(zip(WORDS, units(rng, len(WORDS), 16), strict=True))) for _ in range(2)]
    source, target = (
        softmax(concepts.compute_log_odds(concepts.build_queries(side.features, side.features)), axis=1)
        for side in sides
    )
    signal = AvgMaxWithConcepts(*sides, None, [compute_root_posteriors(side, concepts) for side in sides])
    pairs = np.indices(signal.shape).reshape(2, -1)
    overlaps = signal.features(*pairs, signal.pairs(*pairs))["concept overlap"]
    np.testing.assert_allclose(overlaps, np.sqrt(source[:, None] * target).sum(axis=2).ravel(), atol=1e-5)


def test_images_on_both_sides_are_matched_across_styles(rng):
    """The style of the target's images lowers every cosine. Only the first three sources have a translation."""
    names = source_names(2 * len(THINGS))[len(THINGS) :]
    style, glosses = units(rng, 1, 768)[0], [*THINGS[:3], "a ladder", "a violin"]
    images = {name: synthesize_image(rng, gloss) + 0.6 * style for name, gloss in zip(names, glosses, strict=True)}
    source = synthesize_sets(rng, {word: [gloss] for word, gloss in zip(WORDS, THINGS, strict=True)})
    lexicon = pictolex.induce(images=[source, PictureSets.of(images, ENCODER_IDENTITY)], languages=("qaa", "qab"))
    answers = [lexicon[word][0] for word in WORDS]
    assert [answer.target for answer in answers[:3]] == list(names[:3])
    assert min(answer.confidence for answer in answers[:3]) > 0.6
    assert max(answer.confidence for answer in answers[3:]) < 0.5


def test_the_bayes_factor_against_its_definition(rng):
    concepts, queries = create_concepts(rng), 5 * units(rng, 2, 16)
    first, second = softmax(queries @ concepts.features.T, axis=1)
    expected = concepts.priors @ (first * second) / (concepts.priors @ first) / (concepts.priors @ second)
    assert compute_log_bayes_factors(queries, concepts) == pytest.approx(np.log(expected), abs=1e-4)


def test_verbs_have_features_of_their_own():
    noun, verb, flying = WordFeatures(WordTower(MODEL)).encode_concepts(
        np.array([find_concepts(gloss)[0] for gloss in ("a fly", "to fly", "to soar")])
    )
    assert verb @ flying > noun @ flying
