"""Pictures against words, with a made-up model whose knowledge of words is planted."""

import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from made_up import draw_folders, rotated_spaces, source_names, target_names, units, write

import pictolex
from pictolex.core.pictures import PictureSets
from pictolex.encoders.concepts import PROMPT, WordFeatures, load_english_names
from pictolex.encoders.words import WordTower
from pictolex.pipeline import images as image_stage
from pictolex.pipeline import naming, word_encoding
from pictolex.signals.naming import CommonNames
from pictolex.signals.recognition import Concepts

WIDTH, MODEL = 256, "google/siglip2-base-patch16-224"
PAIRS = list(zip(source_names(30), target_names(30), strict=True))
TARGETS = target_names(60)
WORD_AXIS, PICTURE_AXIS = np.eye(WIDTH, dtype=np.float32)[:2]


@cache
def meaning(word):
    return units(np.random.default_rng(zlib.crc32(word.encode())), 1, WIDTH)[0]


class MadeUpTower:
    """As in the real model, words share one direction and pictures another, and a right name scores about 0.14."""

    identity = "made up"

    def __init__(self):
        self.translations, self.seen = {}, set()

    def encode(self, texts):
        words = [text.removeprefix("a photo of a ").removesuffix(".") for text in texts]
        self.seen.update(words)
        return np.array([0.8 * WORD_AXIS + 0.6 * meaning(self.translations.get(word, word)) for word in words])


@pytest.fixture
def tower(monkeypatch):
    made_up = MadeUpTower()
    monkeypatch.setattr(naming, "word_tower", lambda *_: made_up)
    return made_up


def photos_of(rng, things):
    """Two pictures for each word, of the thing that it is paired with."""
    shown = {
        word: 0.8 * PICTURE_AXIS + 0.25 * meaning(thing) + 0.5 * units(rng, 2, WIDTH) for word, thing in things.items()
    }
    return PictureSets.of(shown)


def firsts(lexicon, words):
    return [lexicon[word][0] for word in words]


def test_one_side_chooses_among_candidates(rng, tower):
    lexicon = pictolex.induce(images=[photos_of(rng, dict(PAIRS))], candidates=TARGETS)
    assert [first.target for first in firsts(lexicon, dict(PAIRS))] == TARGETS[:30]
    assert np.mean([first.confidence for first in firsts(lexicon, dict(PAIRS))]) > 0.75


@pytest.mark.parametrize("count", [1, 5, 30])
def test_the_best_of_unrelated_candidates_is_not_trusted(count, rng, tower):
    lexicon = pictolex.induce(images=[photos_of(rng, dict(PAIRS[:count]))], candidates=TARGETS[30 : 30 + count])
    assert lexicon.confidences.max(initial=0) < 0.3


@pytest.mark.parametrize("languages", [None, ("qaa", "en"), ("qaa", "en-GB")])
def test_with_no_list_the_names_are_english(languages, rng, tower):
    things = {"ааб": "dog", "ббв": "house", "ввг": "water"}
    lexicon = pictolex.induce(images=[photos_of(rng, things)], languages=languages)
    assert [first.target for first in firsts(lexicon, things)] == list(things.values())


@pytest.mark.parametrize("is_known", [True, False])
def test_a_language_is_used_only_if_its_own_pictures_show_that_it_is_known(is_known, rng, tower):
    pairs = list(zip(source_names(100), target_names(100), strict=True))
    tower.translations = dict(pairs) if is_known else {}
    images = photos_of(rng, dict(pairs)), photos_of(rng, {target: target for _, target in pairs})
    lexicon = pictolex.induce(images=images)
    assert [first.target for first in firsts(lexicon, dict(pairs))] == target_names(100)
    signals = {"spelling", "pictures", "naming"} | ({"reverse naming", "paraphrase"} if is_known else set())
    assert set(lexicon.evidence) == signals
    assert len(tower.seen & set(dict(pairs))) == (100 if is_known else word_encoding.TEST_WORD_COUNT)


def test_an_unknown_target_language_is_reached_the_other_way(rng, tower):
    images = photos_of(rng, {target: target for _, target in PAIRS}), photos_of(rng, dict(PAIRS))
    lexicon = pictolex.induce(images=images)
    assert [first.target for first in firsts(lexicon, TARGETS[:30])] == source_names(30)
    assert "reverse naming" in lexicon.evidence and "naming" not in lexicon.evidence


def test_few_of_the_words_of_large_vectors_are_encoded(rng, tower, monkeypatch):
    monkeypatch.setattr(word_encoding, "MIN_UNLISTED", 50)
    monkeypatch.setattr(word_encoding, "MIN_UNLISTED_TARGETS", 100)
    source, target, pairs = rotated_spaces(rng)
    asked = dict(pairs[-20:])
    lexicon = pictolex.induce(images=[photos_of(rng, asked)], vectors=(source, target), seed=pairs[:300], words=asked)
    assert 100 <= len(tower.seen & set(target[0])) < 105  # a few are also English names, which are always encoded
    assert tower.seen >= set(asked.values())  # the rarest words, so only their proposal brought them in
    assert [first.target for first in firsts(lexicon, asked)] == list(asked.values())


def test_a_saved_run_searches_the_inventory_only_once(rng, tower, monkeypatch):
    first = pictolex.induce(images=[photos_of(rng, dict(PAIRS))], candidates=TARGETS, save="run")
    (
        monkeypatch.setattr(CommonNames, "compute_baselines", None),
        monkeypatch.setattr(Concepts, "sum_odds", None),
    )
    second = pictolex.reinduce("run")
    assert [best.target for best in firsts(second, dict(PAIRS))] == TARGETS[:30]
    np.testing.assert_allclose(second.confidences, first.confidences, atol=1e-4)


def test_captions_on_one_side(rng, tower, monkeypatch):
    scenes = [rng.choice(30, 3, replace=False) for _ in range(300)]
    rows = [f"{write(f'{at}.jpg', '')}\t{' '.join(PAIRS[i][0] for i in scene)}" for at, scene in enumerate(scenes)]
    write("captions.tsv", "\n".join(["image\tcaption", *rows]))
    features = np.array([PICTURE_AXIS + 0.2 * sum(meaning(PAIRS[i][1]) for i in scene) for scene in scenes])
    features += 0.4 * units(rng, 300, WIDTH)

    def load_pictures(sides, *_):
        return [
            PictureSets.of({word: features[[int(file.stem) for file in files]] for word, files in side.files.items()})
            for side in sides
        ]

    monkeypatch.setattr(image_stage, "load_picture_sets", load_pictures)
    lexicon = pictolex.induce(captions="captions.tsv", candidates=TARGETS)
    assert [first.target for first in firsts(lexicon, dict(PAIRS))] == TARGETS[:30]
    glossary = {target: f"{target}ku" for target in TARGETS}
    lexicon = pictolex.induce(captions="captions.tsv", glossary=glossary, languages=("qaa", "qab"))
    assert [first.target for first in firsts(lexicon, dict(PAIRS))] == list(glossary.values())[:30]
    assert "usual name" in lexicon.evidence


def test_the_bare_signal_is_the_cosine(rng, tower):
    pictures = photos_of(rng, dict(PAIRS))
    first = pictolex.induce(images=[pictures], candidates=TARGETS, method="naming")[PAIRS[0][0]][0]
    mean = np.mean([row / np.linalg.norm(row) for row in pictures.features_of(0)], axis=0)
    assert first.score == pytest.approx(mean @ tower.encode([first.target])[0] / np.linalg.norm(mean), abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "encoder reads no words"),
        ("--languages qaa fr", "encoder reads no words"),
        ("--languages qaa fr --method naming", "only in English, not in fr"),
        ("--method avgmax", "compares pictures. Give both"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_encoding(options, message, rng, tiny_model, cli, monkeypatch):
    draw_folders(rng, PAIRS[:2])
    monkeypatch.setattr(image_stage, "load_picture_sets", None)
    code, _, errors = cli(f"induce --images source --encoder {tiny_model} {options} -o out.tsv")
    assert code and message in errors and not Path("out.tsv").exists()


def test_baselines_against_a_slow_version(rng):
    names, pictures = units(rng, 300, 16) + 1, units(rng, 20, 16)
    expected = np.sort(pictures @ names.T)[:, [-1, -50]].T
    np.testing.assert_allclose(CommonNames(names).compute_baselines(pictures), expected, atol=1e-5)


def test_the_names_that_come_with_pictolex_are_those_of_the_default_tower():
    names = load_english_names()
    assert names.tower == WordTower(MODEL).identity, "Run scripts/build_english_names.py again."
    dog, puppy, spoon, bear = WordFeatures(WordTower(MODEL)).encode_words(["Dog", "puppy", "spoon", "polar_bear"])
    assert dog @ puppy > dog @ bear > bear @ spoon


@pytest.mark.real_data
def test_rounding_hardly_changes_the_names():
    tower, words = WordTower(MODEL), load_english_names().words.words[::1000]
    cosines = (WordFeatures(tower).encode_words(words) * tower.encode([PROMPT.format(word) for word in words])).sum(
        axis=1
    )
    assert cosines.min() > 0.98
