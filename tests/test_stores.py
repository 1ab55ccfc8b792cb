"""Each format version of each store, as it was first written. The samples never change."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
from made_up import write
from saved_runs import decisions, entry, read_only, targets, undo
from sense_runs import list_senses, list_verdicts

import pictolex
from pictolex.encoders.cache import FeatureCache
from pictolex.formats.arrays import read_features
from pictolex.formats.downloads import read_credits
from pictolex.runs.evidence import load_evidence_options
from pictolex.runs.store import open_run

STORES = Path(__file__).parent / "stores"


def test_a_run_of_version_1():
    shutil.unpack_archive(STORES / "run-1.zip", "run")
    decided = {"perro": ("checked", ["hound"], [], ""), "gato": ("open", [], ["bear"], "")}
    assert decisions() == decided and targets("perro")[:2] == ["hound", "dog"]
    pictolex.export("run", "page.html")
    assert all(part in Path("page.html").read_text("utf-8") for part in ("data:image/jpeg", "CC0", "the <b>cat"))
    assert pictolex.reinduce("run")["gato"][0].target == "cat" and targets("oso")[0] == "bear"
    assert sorted(undo()) == sorted(decided)


def test_a_reviewed_run_of_version_1():
    shutil.unpack_archive(STORES / "run-1-reviewed.zip", "run")
    by_people = {
        "perro": ("checked", ["hound"], [], "ask Rosa"),
        "perros": ("checked", ["dogs"], [], ""),
        "gato": ("open", [], ["cat"], ""),
        "un": ("no translation", [], [], ""),
    }
    with read_only("run"):
        decided = decisions()
        assert (
            len(decided) == 12 and by_people.items() < decided.items() and decided["pez"] == ("bulk", ["fish"], [], "")
        )
        assert targets("PERRO") == ["hound", "dog", "the"] and entry("oso").translations[0].in_seed
        pictolex.export("run", "terms.tbx")
        assert all(part in Path("terms.tbx").read_text("utf-8") for part in ('"es-MX"', "the dogs eat"))
    lexicon = pictolex.reinduce("run")
    assert decisions() == decided and lexicon["perros"][0].target == "dogs" and lexicon["comen"][0].target == "eat"
    assert len(undo()) == 8 and decisions() == by_people
    assert undo() == ["perro"] and decisions()["perro"] == ("checked", ["dog", "hound"], [], "")
    assert [len(undo()) for _ in range(4)] == [1, 3, 1, 0] and decisions() == {}
    assert targets("perro") == ["dog", "the"]


def test_a_run_of_version_2():
    shutil.unpack_archive(STORES / "run-2.zip", "run")
    dog = entry("perros")
    assert (dog.word, dog.headword.first_spelling, dog.headword.count) == ("Perro", "perro", 9)
    assert (dog.decision.author, dog.decision.conflicts) == ("Ben", (("Ana", "checked", "dog"),))
    assert targets("perro")[:2] == ["hound", "dog"] and dog.translations[1].count == 9
    assert entry("oso").translations[0].in_seed and entry("pez").decision.state == "bulk"
    pictolex.export("run", "page.html")
    assert all(part in Path("page.html").read_text("utf-8") for part in ("data:image/jpeg", "a <b>cat"))
    lexicon = pictolex.reinduce("run")
    assert (lexicon["perros"][0].target, lexicon["gato"][0].target, lexicon["el"]) == ("hound", "cat", [])
    with open_run("run") as run:
        assert run.tags == ("es-MX", "en") and run.seed_file.read_text("utf-8") == "oso\tbear\n"
        assert undo("Ben") == ["Perro"] and decisions()["Perro"] == ("checked", ["dog"], [], "ask Rosa")


def test_a_migration_keeps_the_exported_identifiers():
    shutil.unpack_archive(STORES / "run-2.zip", "run")
    pictolex.export("run", "out.lift")
    identifiers = 'guid="8f2a2d57-89dc-5a16-9649-f5609f47a50d"', 'id="ccd308b4-1742-5913-86d5-311a09646ebd"'
    assert all(identifier in Path("out.lift").read_text("utf-8") for identifier in identifiers)


def test_a_migration_stores_the_word_list_and_drops_the_model():
    shutil.unpack_archive(STORES / "run-1.zip", "run")
    write(next(Path("run").glob("evidence-*")) / "model/headwords/values.json", "{}")
    files = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    with read_only("run"):
        assert targets("oso")[0] == "bear"
    assert {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()} == files
    assert targets("oso")[0] == "bear" and entry("perro").candidates[0].lines
    (evidence_directory,) = Path("run").glob("evidence-*")
    assert load_evidence_options(evidence_directory)["words"] == ["perro", "gato"]
    assert not (evidence_directory / "model").exists()


def test_a_run_of_version_3():
    shutil.unpack_archive(STORES / "run-3.zip", "run")
    dog = entry("lobo")
    assert (dog.word, dog.headword.first_spelling, dog.headword.count) == ("Perro", "perro", 7)
    assert (dog.decision.notes, dog.decision.conflicts) == ({"Ana": "ask Rosa"}, (("Ana", "checked", "dog"),))
    assert targets("perro")[:2] == ["hound", "dog"] and dog.translations[1].definition == "a domestic animal"
    assert entry("gato").translations[0].part_of_speech == "PROPN" and entry("pez").decision.state == "bulk"
    pictolex.export("run", "page.html")
    assert all(part in Path("page.html").read_text("utf-8") for part in ("data:image/jpeg", "(GEN 1:"))
    assert pictolex.export("run", "new.lift", only_new=True) == (1, 1) and pictolex.export("run", "a.tmx").pairs == 19
    assert 'guid="8f2a2d57-89dc-5a16-9649-f5609f47a50d"' in Path("new.lift").read_text("utf-8")
    lexicon = pictolex.reinduce("run")
    assert (lexicon["perros"][0].target, lexicon["gato"][0].target, lexicon["el"]) == ("hound", "cat", [])
    assert undo("Ben") == ["Perro"] and decisions()["Perro"] == ("checked", ["dog"], [], "ask Rosa")


def test_an_edited_run_of_version_3_with_two_gloss_languages():
    shutil.unpack_archive(STORES / "run-3-edited.zip", "run")
    assert list_senses() == [[["shoal"], ["bench", "seat", "penkki"]], [["bank", "pankki"]]]
    assert list_verdicts("banco") == [("open", "shoal"), ("checked", "pankki", "penkki")]
    assert list_senses("ñandú") == [[["rhea"]]] and entry("perrito").decision.distinct_ids == (entry("perro").id,)
    pictolex.export("run", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert all(part in page for part in ("data:image/jpeg", "istuin", "BANCOS")) and "cierra" not in page
    assert [len(undo("Ana")) for _ in range(14)] == [1] * 13 + [0] and decisions() == {}


def test_features_of_version_1():
    pictures = read_features(STORES / "features-1.npz")
    assert list(pictures.words) == ["perro", "gato", "oso"] and pictures.features_of(1).tolist() == [[0, 1, 0]]


def test_a_map_of_version_1():
    aligned = pictolex.align({"a": [3, 4]}, {"b": [3, 4]}, saved_map=STORES / "map-1.npz")
    np.testing.assert_allclose([aligned.source.matrix[0], aligned.target.matrix[0]], [[0.8, 0.6], [0.6, 0.8]], 1e-6)


def test_a_cache_of_version_2():
    Path("cache").mkdir()
    shutil.copy(STORES / "features-2.sqlite", "cache")
    with closing(FeatureCache("sample", compress=False)) as cache:
        assert [(n, row.tolist()) for n, row in cache.found([b"digest"], [])] == [(0, [1, 2, 3])]


def test_credits_of_version_1():
    shutil.copy(STORES / "credits-1.json", "credits.json")
    assert read_credits(Path()) == {"1.png": ("https://example.org/1", "example.org", "CC0")}
