"""Runs with several reference texts and gloss languages, on made-up languages whose dictionaries are known."""

import csv
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from made_up import draw_folders, matching_pictures, names, rotated_spaces, write, write_pairs
from saved_runs import decisions, edit, entry
from scipy import sparse
from stages import run_tokenize

import pictolex
from pictolex.formats.cache import DiskCache
from pictolex.formats.lexicon import read_lexicon
from pictolex.morphology.translations import Translations, compare_meanings, pool_translations
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.text import tokenize_targets

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def generate_text(line_count=400, word_count=60):
    """Return the words of three languages, which share no stems, and lines of the first two."""
    rng = np.random.default_rng(0)
    alphabets = "абвгдежзиклмнопр", "abcdefghiklmnopr", "αβγδεζηθικλμνξοπ"
    words = [["".join(rng.choice(list(alphabet), 7)) for _ in range(word_count)] for alphabet in alphabets]
    lines = [rng.choice(word_count, 6, replace=False) for _ in range(line_count)]
    return words, [[" ".join(side[index] for index in line) for line in lines] for side in words[:2]]


WORDS, (SOURCE, FIRST) = generate_text()
PAIRS, SECOND_WORDS = list(zip(*WORDS[:2], strict=True)), dict(zip(*WORDS[1:], strict=True))
WORD, GLOSS = PAIRS[5]
POLYSEME, USUAL_GLOSS = PAIRS[7]
TAGS = ("qaa", "qab", "qac")


def replace_words(lines, replacements):
    return [" ".join(replacements.get(word, word) for word in line.split()) for line in lines]


def add_second_sense(lines, usual, other):
    return [replace_words([line], {usual: other})[0] if index % 5 < 2 else line for index, line in enumerate(lines)]


# The polyseme has its second sense in two lines of every five.
FIRST_LINES = add_second_sense(FIRST, USUAL_GLOSS, "zzzz")
SECOND_LINES = replace_words(FIRST_LINES, SECOND_WORDS | {"zzzz": "ωωωω"})


def read_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def write_rows(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)


def get_first_glosses(lexicon, tag):
    selected = lexicon.select_language(tag)
    return {word: selected[word][0].target for word in selected if selected[word]}


def read_lift_senses(path, word):
    entries = (e for e in ElementTree.parse(path).iter("entry") if e.findtext("lexical-unit/form/text") == word)
    senses = (sense for element in entries for sense in element.iter("sense"))
    return [{gloss.get("lang"): gloss.findtext("text") for gloss in sense.iter("gloss")} for sense in senses]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A run from one memory, in which the second gloss language lacks every fourth unit."""
    directory = tmp_path_factory.mktemp("targets")
    units = (
        "".join(
            f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in [*zip(TAGS, texts, strict=True)][:size]
        )
        for index, texts in enumerate(zip(SOURCE, FIRST_LINES, SECOND_LINES, strict=True))
        for size in [3 if index % 4 else 2]
    )
    body = "".join(f"<tu>{unit}</tu>" for unit in units)
    memory = write(directory / "a.tmx", f'<tmx version="1.4"><header/><body>{body}</body></tmx>')
    lexicon = pictolex.induce(parallel=memory, languages=TAGS, save=directory / "run", output=directory / "a.tsv")
    return directory, lexicon


@pytest.fixture
def run(saved):
    return shutil.copytree(saved[0] / "run", "run")


def test_each_gloss_language_has_its_own_ranks_in_one_lexicon(saved):
    directory, lexicon = saved
    for word, gloss in (pair for pair in PAIRS if pair[0] != POLYSEME):
        assert [get_first_glosses(lexicon, tag)[word] for tag in TAGS[1:]] == [gloss, SECOND_WORDS[gloss]]
    rows = [row for row in read_rows(directory / "a.tsv") if row["source"] == WORD and row["rank"] == "1"]
    assert [(row["target_language"], row["target"]) for row in rows] == [("qab", GLOSS), ("qac", SECOND_WORDS[GLOSS])]
    assert get_first_glosses(read_lexicon(directory / "a.tsv"), "qac") == get_first_glosses(lexicon, "qac")
    gold = {WORD: SECOND_WORDS[GLOSS]}
    assert "100" in str(pictolex.evaluate(directory / "a.tsv", gold, languages=("qaa", "qac")))
    assert SECOND_WORDS[GLOSS] in lexicon.examples(WORD, SECOND_WORDS[GLOSS])[0][1]


def test_lift_has_both_glosses_on_each_sense(run):
    pictolex.export(run, "a.lift", min_confidence=0)
    assert sorted(read_lift_senses("a.lift", POLYSEME)[:2], key=str) == [
        {"qab": USUAL_GLOSS, "qac": SECOND_WORDS[USUAL_GLOSS]},
        {"qab": "zzzz", "qac": "ωωωω"},
    ]
    translations = ElementTree.parse("a.lift").iter("translation")
    assert ["qab", "qac"] in ([form.get("lang") for form in translation] for translation in translations)


def test_tbx_has_one_concept_and_tmx_one_unit_for_all_languages(run):
    edit(WORD, "definition", "δ", GLOSS)
    pictolex.export(run, "a.tbx")
    concept = next(c for c in ElementTree.parse("a.tbx").iter("termEntry") if c.findtext(".//term") == WORD)
    terms = [(section.get(XML_LANG), section.findtext("tig/term")) for section in concept.iter("langSet")]
    assert terms == [*zip(TAGS, (WORD, GLOSS, SECOND_WORDS[GLOSS]), strict=True)]
    assert concept.findtext("descrip") == "δ"
    pictolex.export(run, "b.tmx")
    assert [len(unit) for unit in ElementTree.parse("b.tmx").iter("tu")][:5] == [2, 3, 3, 3, 2]


def test_a_sheet_has_the_languages_side_by_side_and_comes_back(run):
    pictolex.export(run, "a.tsv")
    pictolex.export(run, "a.tsv")  # it does not count as edited
    rows = read_rows("a.tsv")
    row = next(row for row in rows if row["source"] == WORD)
    assert (row["target"], row["target (qac)"]) == (GLOSS, SECOND_WORDS[GLOSS])
    row["correction (qac)"] = "ψψ"
    write_rows("a.tsv", rows)
    pictolex.decide(run, "a.tsv")
    assert [entry(WORD).decision.select_language(key).accepted for key in ("", "qac")] == [(), ("ψψ",)]
    pictolex.export(run, "a.lift")
    assert read_lift_senses("a.lift", WORD)[0] == {"qab": GLOSS, "qac": "ψψ"}


def test_the_book_has_the_languages_side_by_side_and_an_index_of_each(run):
    pictolex.export(run, "a.html")
    text = " ".join(re.sub("<[^>]+>|&nbsp;", " ", Path("a.html").read_text("utf-8")).split())
    assert re.search(rf"{WORD} qab {GLOSS} (\? )?qac {SECOND_WORDS[GLOSS]} ", text)
    assert "qab index" in text and "qac index" in text


def test_an_export_can_have_one_of_the_languages(run):
    pictolex.export(run, "a.txt", gloss_languages="qac", reverse=True)
    assert f"{SECOND_WORDS[GLOSS]}\t{WORD}\n" in Path("a.txt").read_text("utf-8")
    for name, tags in (("a.lift", None), ("b.lift", ["qac"])):
        pictolex.export(run, name, gloss_languages=tags)
    assert read_lift_senses("b.lift", WORD) == [{"qac": SECOND_WORDS[GLOSS]}]
    whole, part = ({e.get("guid") for e in ElementTree.parse(name).iter("entry")} for name in ("a.lift", "b.lift"))
    assert part <= whole
    with pytest.raises(pictolex.InputError, match="one gloss language"):
        pictolex.export(run, "b.txt", gloss_languages=TAGS[1:])
    with pytest.raises(pictolex.InputError, match="not a gloss language"):
        pictolex.export(run, "b.txt", gloss_languages="fi")


def test_a_target_is_added_to_a_reviewed_run():
    pictolex.induce(parallel=(SOURCE, FIRST_LINES), languages=TAGS[:2], save="run")
    edit(WORD, "accept", GLOSS)
    edit(POLYSEME, "reject", "zzzz")
    before = decisions()
    pictolex.export("run", "first.lift")
    with pytest.raises(pictolex.InputError, match="put it after these"):
        pictolex.induce(parallel=(SOURCE, SECOND_LINES, FIRST_LINES), languages=("qaa", "qac", "qab"), save="run")
    pictolex.induce(parallel=(SOURCE, FIRST_LINES, SECOND_LINES), languages=TAGS, save="run")
    assert decisions() == before
    pictolex.export("run", "second.lift", only_new=True)
    sense_id = next(s.get("id") for s in ElementTree.parse("first.lift").iter("sense") if s.findtext("*/text") == GLOSS)
    changes = ElementTree.parse("second.lift").find(f".//sense[@id='{sense_id}']")
    assert [(child.get("lang"), child.findtext("text")) for child in changes] == [("qac", SECOND_WORDS[GLOSS])]
    with pytest.raises(pictolex.InputError, match="glosses in qac"):
        pictolex.induce(parallel=(SOURCE, FIRST_LINES), languages=TAGS[:2], save="run")
    pictolex.decide("run", rejected=[(WORD, SECOND_WORDS[GLOSS])], language="qac")
    lexicon = pictolex.reinduce("run")
    assert get_first_glosses(lexicon, "qab")[WORD] == GLOSS
    assert get_first_glosses(lexicon, "qac").get(WORD) != SECOND_WORDS[GLOSS]


def test_a_seeds_sense_gains_the_gloss_that_it_lacks():
    sense = f'<sense id="s"><gloss lang="qab"><text>{GLOSS}</text></gloss></sense>'
    spelling = f'<lexical-unit><form lang="qaa"><text>{WORD}</text></form></lexical-unit>'
    seed = write("seed.lift", f'<lift version="0.13"><entry guid="e">{spelling}{sense}</entry></lift>')
    pictolex.induce(parallel=(SOURCE, FIRST_LINES, SECOND_LINES), languages=TAGS, seed=seed, save="run")
    pictolex.export("run", "a.lift")
    assert read_lift_senses("a.lift", WORD) == [{"qab": GLOSS, "qac": SECOND_WORDS[GLOSS]}]


def test_references_outvote_a_gloss_that_only_one_has():
    archaic, partial = replace_words(FIRST, {GLOSS: "yyyy"}), [*FIRST[:200], *[""] * 200]
    alone = pictolex.induce(parallel=(SOURCE, archaic), languages=TAGS[:2])
    others = [FIRST, partial, add_second_sense(FIRST, USUAL_GLOSS, "zzzz")]
    pooled = pictolex.induce(parallel=(SOURCE, archaic, *others), languages=("qaa", *["qab"] * 4))
    assert alone[WORD][0].target == "yyyy"
    assert [candidate.target for candidate in pooled[WORD][:2]] == [GLOSS, "yyyy"]
    assert pooled[WORD][1].confidence < 0.6 < pooled[WORD][0].confidence
    agreed = [word for word, _ in PAIRS if word not in (WORD, POLYSEME)]
    assert np.mean([pooled[word][0].confidence - alone[word][0].confidence for word in agreed]) > 0
    assert pooled.languages is None and all(0.7 < pooled[word][0].share <= 1 for word in agreed)
    assert all(f" {GLOSS} " in f" {translation} " for _, translation in pooled.examples(WORD, GLOSS))


def test_a_missing_segment_is_no_evidence_for_that_target():
    partial = [line if index % 3 else "" for index, line in enumerate(SECOND_LINES)]
    inputs = load_inputs({"parallel": (SOURCE, FIRST, partial), "languages": TAGS})
    whole, lacking = (corpora.parallel[0] for corpora in tokenize_targets(inputs, DiskCache()))
    expected = run_tokenize(parallel=(SOURCE, FIRST)).parallel[0]
    assert np.array_equal(whole.counts, expected.counts)
    tokens, _ = lacking.read_lines(slice(0, 5))
    assert [lacking.words[token] for token in tokens] == " ".join([SOURCE[1], SOURCE[2], SOURCE[4]]).split()
    assert len(lacking.read_surface_tokens(slice(0, 5)).surface_forms) == len(tokens)


def test_pictures_vectors_seeds_and_candidates_are_given_for_each_language(rng):
    source, first, pairs = rotated_spaces(rng, 120)
    translated = dict(zip(first[0], names("αβγδεζηθικ", 120), strict=True))
    source_images, first_images = matching_pictures(rng, pairs[:30])
    second_images = {translated[word]: features for word, features in first_images.items()}
    seed = write("seed.tsv", "qaa\tqab\tqac\n" + "".join(f"{s}\t{t}\t{translated[t]}\n" for s, t in pairs[60:]))
    lexicon = pictolex.induce(
        images=(source_images, first_images, second_images),
        vectors=(source, first, (list(translated.values()), first[1])),
        seed=seed,
        words=[word for word, _ in pairs[:60]],
        candidates={"qac": [translated[target] for _, target in pairs[1:70]]},
        rejected={"qab": [pairs[1]]},
        languages=TAGS,
        save="run",
    )
    for result in (lexicon, pictolex.reinduce("run")):
        first_glosses, second_glosses = (get_first_glosses(result, tag) for tag in TAGS[1:])
        assert [first_glosses.get(word) == gloss for word, gloss in pairs[:60]] == [True, False, *[True] * 58]
        assert [second_glosses.get(word) == translated[gloss] for word, gloss in pairs[:60]] == [False, *[True] * 59]
    assert len({candidate.sense_id for candidate in lexicon[pairs[5][0]] if candidate.confidence > 0.5}) == 1


def test_photos_alone_are_named_in_each_language(rng, tiny_siglip):
    draw_folders(rng, [("uno", "dog"), ("dos", "cat")])
    options = {"languages": ("qaa", "en", "fr"), "candidates": {"en": ["dog", "cat"], "fr": ["chien", "chat"]}}
    pictolex.induce(images="source", encoder=str(tiny_siglip), save="run", **options)
    pictolex.export("run", "a.lift", min_confidence=0, top=1)
    (sense,) = read_lift_senses("a.lift", "uno")
    assert sense["en"] in ("dog", "cat") and sense["fr"] in ("chien", "chat")


def test_the_command_line_takes_a_file_for_each_tag(cli):
    paths = [
        write(f"{tag}.txt", "\n".join(lines)) for tag, lines in zip(TAGS, (SOURCE, FIRST, SECOND_LINES), strict=True)
    ]
    write_pairs("seed.tsv", [(WORD, "ψψ")])
    arguments = "--languages", *TAGS, "--seed", "qac=seed.tsv", "--words", write("words.txt", WORD), "-o", "a.tsv"
    cli("induce", "--parallel", *paths, *arguments)
    assert [row["target_language"] for row in read_rows("a.tsv") if row["target"] == "ψψ"] == ["qac"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"languages": None}, "give a tag for each in `languages`"),
        ({"languages": TAGS[:1]}, "at least two tags"),
        ({"languages": (*TAGS, "qad")}, "`parallel` takes 4 values"),
        ({"languages": ("qaa", *["qab"] * 17)}, "the limit is 16"),
        ({"parallel": ("a", "b", "b")}, "has b twice"),
        ({"parallel": None, "text": ("a", "b"), "languages": ("qaa", "en", "eng")}, "repeats a target's tag"),
        ({"text": ("a", "b")}, "one for each gloss language"),
        ({"lemmas": ("-", "-")}, "one for each gloss language"),
        ({"seed": {"fi": Path("a")}}, "no target's tag"),
        ({"method": "alignment"}, "takes one target"),
    ],
)
def test_inputs_that_do_not_fit_the_targets_are_refused(options, message):
    paths = [write(name, name) for name in "abc"]
    with pytest.raises(pictolex.InputError, match=message):
        pictolex.induce(**{"parallel": paths, "languages": TAGS} | options)


def test_a_second_language_does_not_make_a_form_look_ambiguous():
    def build_tables(column):
        links = sparse.csr_array(np.outer([9, 3], np.arange(2) == column).astype(np.float32))
        counts = links.sum(axis=1)
        return Translations(counts, links, links, np.zeros((2, 1), np.float32), counts, links.sum(axis=0), 100)

    rows = np.array([1]), np.array([0])
    expected = compare_meanings(build_tables(0), *rows)
    pooled = pool_translations([[build_tables(0)], [build_tables(1)]])
    for features, expected_features in zip(compare_meanings(pooled, *rows), expected, strict=True):
        assert all(np.allclose(features[name], values) for name, values in expected_features.items())
