"""Folders of pictures as people bring them: flat, and with placeholders and off-topic pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import draw_folders, matching_pictures, source_names, target_names, units, write

import pictolex
from pictolex.core.errors import InputError
from pictolex.core.pictures import PictureSets
from pictolex.formats.images import list_images, parse_file_words
from pictolex.signals.cleaning import cleaned
from pictolex.signals.pictures import BestMatches, mean_directions

PAIRS = list(zip(source_names(40), target_names(40), strict=True))


def listed(folder):
    return {word: [file.name for file in files] for word, files in list_images(folder).items()}


@pytest.mark.parametrize(
    "name",
    [
        *("perro 2.jpg", "perro (2).JPG", "perro(2).jpeg", "perro_02.png", "perro-2.jpg", "perro.2.webp"),
        *("Perro 3.HEIC", "perro copy.jpg", "perro copy 2.jpg", "perro - Copy (2).jpg", "perro.jpg.jpg", "perro .jpg"),
    ],
)
def test_a_second_file_of_a_word(name):
    assert parse_file_words([name, "perro.jpg"]) == ["perro", "perro"]


def test_what_only_looks_like_a_counter_stays():
    words = ["ma1", "ma3", "covid-19", "carbon copy", "St. Bernard", "oso polar", "photo", "4x4", "犬"]
    assert parse_file_words([f"{word}.jpg" for word in words]) == words


def test_a_flat_folder(caplog):
    for name in "perro.jpg", "perro 2.heic", "perro.MOV", "nin\u0303o.png", "IMG_0042.JPG", "notes.txt", "._perro.jpg":
        write(f"es/{name}", "")
    assert listed("es") == {"niño": ["nin\u0303o.png"], "perro": ["perro 2.heic", "perro.jpg"]}
    assert "not named for a word: IMG_0042.JPG" in caplog.text


@pytest.mark.parametrize("name", ["1.jpg", "DSC01234.JPG", "PXL_20240101_1234.jpg", "Screenshot 2024-01-01 at 9.png"])
def test_a_folder_straight_from_a_camera_is_refused(name):
    write(f"es/{name}", "")
    with pytest.raises(InputError, match="no picture is named for a word"):
        list_images("es")


def test_loose_pictures_count_unless_they_are_strays_among_folders():
    write("es/perro/1.jpg", ""), write("es/gato.jpg", "")
    assert listed("es") == {"perro": ["1.jpg"]}
    write("es/perro.jpg", "")
    assert listed("es") == {"perro": ["1.jpg", "perro.jpg"], "gato": ["gato.jpg"]}


def test_a_flat_folder_gives_the_same_lexicon(rng, tiny_model):
    draw_folders(rng, PAIRS[:6])
    for file in Path("source").glob("*/*"):
        write(f"flat/{file.parent.name} {file.name}", file.read_bytes())
    nested, flat = (pictolex.induce(images=(name, "target"), encoder=tiny_model) for name in ("source", "flat"))
    assert [nested[word] for word, _ in PAIRS[:6]] == [flat[word] for word, _ in PAIRS[:6]]


def with_extra(side, words, picture):
    return side | {word: np.vstack([side[word], picture() if callable(picture) else picture]) for word in words}


def sets_of(*sides):
    return [PictureSets.of(side) for side in sides]


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_placeholder_is_set_aside_even_if_it_was_saved_again(noise, rng):
    source, target = matching_pictures(rng, PAIRS, 64)
    logo = rng.standard_normal(64)
    dirty = with_extra(source, list(source)[:9], lambda: logo + rng.normal(0, noise, 64))
    (kept, other), [placeholder] = cleaned(sets_of(dirty, target | {"bare": logo}))
    assert placeholder.words == 10 and (kept.counts == 3).all() and "bare" not in other.words


@pytest.mark.parametrize("dimensions", [4, 6, 8])
def test_different_pictures_are_no_placeholder_when_the_encoder_hardly_separates_them(dimensions, rng):
    source = dict(zip(source_names(300), rng.standard_normal((300, dimensions)), strict=True))
    assert not cleaned(sets_of(source)).placeholders
    logo = rng.standard_normal(dimensions)
    [kept], [placeholder] = cleaned(sets_of(source | dict.fromkeys(target_names(20), logo)))
    assert placeholder.words >= 20 and len(kept.words) >= 298


def test_pictures_that_are_rightly_shared_stay(rng):
    source, target = matching_pictures(rng, PAIRS, 64)
    target = {t: np.vstack([target[t], source[s][0]]) for s, t in PAIRS}
    first = source[PAIRS[0][0]]
    source |= {f"form {at}": [first[0], first[1] + rng.normal(0, 0.5, 64)] for at in range(5)}
    source |= {"sofa": (couch := rng.standard_normal(64)), "couch": couch}
    assert not cleaned(sets_of(source, target)).placeholders


def test_one_file_in_two_unrelated_folders_is_no_evidence(rng, caplog):
    source, target = matching_pictures(rng, PAIRS, 64)
    logo = rng.standard_normal(64)
    source["абак"], target["snake"] = (
        np.vstack([rng.standard_normal(64) + rng.normal(0, 0.3, (2, 64)), logo]) for _ in "ab"
    )
    lexicon = pictolex.induce(images=(source, target))
    assert all(candidate.evidence["pictures"] < 0.3 for candidate in lexicon["абак"])
    assert "Set aside shared pictures" in caplog.text and "(2 words)" in caplog.text
    assert pictolex.induce(images=(source, target), method="maxmax")["абак"][0].target == "snake"


def test_a_side_of_nothing_but_placeholders_is_refused(rng):
    source, target = matching_pictures(rng, PAIRS, 64)
    with pytest.raises(InputError, match="source words all have the same pictures"):
        pictolex.induce(images=(dict.fromkeys(source, rng.standard_normal(64)), target))


def test_an_off_topic_picture_counts_little_and_a_second_sense_fully(rng):
    source, _ = matching_pictures(rng, PAIRS, 64, noise=0.5)
    dirty = with_extra(source, source, lambda: rng.standard_normal(64))
    dirty["bat"] = np.vstack([rng.standard_normal(64) + rng.normal(0, 0.5, (count, 64)) for count in (6, 4)])
    [kept], _ = cleaned(sets_of(dirty))
    weights = kept.weights[:-10].reshape(-1, 4)
    assert weights[:, :3].min() > 0.9 and np.median(weights[:, 3]) < 0.2 and kept.weights[-10:].min() > 0.8


def test_weighted_scores_against_a_slow_version(rng):
    pictures, others, weights = units(rng, 5, 8), units(rng, 3, 8), rng.random(5, np.float32)
    source = replace(PictureSets.of({"a": 3 * pictures}), weights=weights)
    row = np.array([0])
    signal = BestMatches(source, row, PictureSets.of({"b": others}), row)
    expected = np.average((pictures @ others.T).max(axis=1), weights=weights)
    assert signal.pairs(row, row) == pytest.approx(expected, abs=1e-6)
    assert expected <= signal.ceilings(row) < expected + 0.05
    assert mean_directions(source)[0] == pytest.approx(np.average(pictures, axis=0, weights=weights), abs=1e-6)
