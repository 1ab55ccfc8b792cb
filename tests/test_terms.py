"""From a translation memory to a termbase."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from stages import run_lemmatize

import pictolex
from pictolex.alignment.cooccurrence import cooccurrence
from pictolex.alignment.word_alignment import ROUNDS, align_words
from pictolex.core.errors import InputError
from pictolex.corpus.language import Language
from pictolex.runs.listing import list_entry_ids
from pictolex.runs.store import open_run
from pictolex.terms.phrase_table import build_phrase_table

# English, French's article, and each French translation as often as it is used.
TERMS = {
    "hard disk": ("le", ["disque dur"]),
    "external hard disk": ("le", ["disque dur externe"]),
    "power cable": ("le", ["câble de courant"]),
    "network card": ("la", ["carte de réseau"]),
    "random access memory": ("la", ["mémoire à accès direct"]),
    "password": ("le", ["mot de passe"]),
    "spreadsheet": ("la", ["feuille de calcul"]),
    "printer": ("la", ["machine"]),
    "keyboard": ("le", ["clavier"]),
    "toolbar": ("le", ["ruban", "ruban", "bandeau"]),
    "router": ("le", ["routeur"]),
    "firewall": ("le", ["pare-feu"]),
    "cable": ("le", ["câble"]),
    "card": ("la", ["carte"]),
}
VERBS = {"check": "vérifiez", "replace": "remplacez", "clean": "nettoyez", "test": "testez", "open": "ouvrez"}
FRAMES = [
    ("{verb} the {a}.", "{verb} {a}."),
    ("{verb} the {a} and the {b}.", "{verb} {a} et {b}."),
    ("If the {a} is slow, {verb} the {b}.", "Si {a} ralentit, {verb} {b}."),
    ("The {a} is in the {b}.", "{a} est dans {b}."),
    ("Then {verb} the {a} with the {b}.", "Puis {verb} {a} avec {b}."),
    ("The {a} is not the {b}, so {verb} it.", "{a} diffère de {b}, donc {verb}."),
]
EXTRA = [
    ("Test the random access memory (RAM).", "Testez la mémoire à accès direct (RAM)."),
    ("Replace the hard disks.", "Remplacez les disques durs."),
    ("Clean the hard-disk.", "Nettoyez le disque dur."),
]


def segments(count=500):
    rng = np.random.default_rng(0)
    for _ in range(count):
        (english, french), verb = FRAMES[rng.integers(len(FRAMES))], rng.choice(list(VERBS))
        terms = dict(zip("ab", rng.choice(list(TERMS), 2, replace=False), strict=True))
        translations = {slot: f"{TERMS[term][0]} {rng.choice(TERMS[term][1])}" for slot, term in terms.items()}
        lines = english.format(verb=verb, **terms), french.format(verb=VERBS[verb], **translations)
        yield tuple(line[0].upper() + line[1:] for line in lines)
    yield from EXTRA


MEMORY = [list(side) for side in zip(*segments(), strict=True)]
FIRST_ANSWERS = {term: translations[0] for term, (_, translations) in TERMS.items()}


def firsts(lexicon):
    return {word: candidates[0].target for word, candidates in lexicon.items() if candidates}


@pytest.fixture(scope="module")
def listed():
    return pictolex.induce(
        parallel=MEMORY, languages=["en", "fr"], words=[*TERMS, "depreciation", "soft disk", "routeur"]
    )


def test_words_and_phrases_translate_each_other_and_absent_ones_have_no_answer(listed):
    assert firsts(listed) == FIRST_ANSWERS
    assert min(listed[term][0].confidence for term in TERMS) > 0.5


def test_a_term_is_counted_inside_longer_ones_and_with_its_variants(listed):
    headword = listed.headword("hard disk")
    assert headword.kind == "phrase"
    assert headword.count == sum(line.replace("-", " ").count("hard disk") for line in MEMORY[0])
    assert set(headword.forms) == {"hard disk", "hard disks", "hard-disk"}
    assert "RAM" in listed.headword("random access memory").forms


def test_each_way_to_translate_a_term_has_its_count_and_examples(listed):
    used = {candidate.target: candidate.count for candidate in listed["toolbar"] if candidate.count}
    assert used == {word: sum(line.count(word) for line in MEMORY[1]) for word in ("ruban", "bandeau")}
    for target in used:
        examples = listed.examples("toolbar", target)
        assert examples
        assert all("toolbar" in english and target in french for english, french in examples)


def test_a_gerund_is_another_term_but_a_plural_is_not():
    extra = [("Testing the cable helps.", "La vérification du câble aide."), ("The tests help.", "Les essais aident.")]
    memory = [[*side, *lines] for side, lines in zip(MEMORY, zip(*extra, strict=True), strict=True)]
    lexicon = pictolex.induce(parallel=memory, languages=["en", "fr"], words=["test", "hard disk"])
    assert set(lexicon.headword("test").forms) == {"test", "tests"}


def test_each_occurrence_is_counted_for_one_translation_with_its_segment(listed):
    for term in TERMS:
        assert sum(candidate.count for candidate in listed[term]) <= listed.headword(term).count
    assert {candidate.target: candidate.segments for candidate in listed["toolbar"] if candidate.count} == {
        word: tuple(index for index, line in enumerate(MEMORY[1]) if word in line) for word in ("ruban", "bandeau")
    }


def test_translations_share_a_sense_only_if_they_alternate_in_the_same_contexts(tmp_path):
    frames = {
        "meuble": ("{} it: the {} is in the printer.", "{} : le {} est dans la machine."),
        "tableau": ("{} it: the password and the {}.", "{} : le mot de passe et le {}."),
    }
    rows = [
        (english.format(verb, term), french.format(VERBS[verb], target))
        for verb in VERBS
        for meaning, (english, french) in frames.items()
        for term, target in (("table", meaning), ("folder", "dossier"), ("folder", "classeur"), ("card", "carte"))
    ]
    memory = [[*side, *lines] for side, lines in zip(MEMORY, zip(*rows, strict=True), strict=True)]
    lexicon = pictolex.induce(
        parallel=memory, languages=["en", "fr"], words=["table", "folder", "hard disk"], save=tmp_path / "run"
    )
    assert {item.target for item in lexicon["table"] if item.count} == set(frames)
    with open_run(tmp_path / "run") as run:
        assert list(map(run.get_word, list_entry_ids(run, state="inconsistent"))) == ["folder"]


def test_a_keyword_that_is_left_in_latin_letters_ranks_below_the_translation():
    rng, nouns = np.random.default_rng(0), {"file": "файл", "index": "индекс", "server": "сервер", "key": "ключ"}
    rows = [(*rng.choice(list(nouns), 2, replace=False), index) for index in range(60)]
    english = [f"The {first} and the {second}, case {index}." for first, second, index in rows]
    russian = [f"{nouns[first]} и {nouns[second]}, случай {index}." for first, second, index in rows]
    russian = [line.replace("ключ", "key") if index % 5 < 3 else line for index, line in enumerate(russian)]
    lexicon = pictolex.induce(parallel=[english, russian], languages=["en", "ru"], words=list(nouns), terms=1)
    assert firsts(lexicon) == nouns
    assert "key" in [candidate.target for candidate in lexicon["key"]]


def test_fragments_extensions_and_inflections_are_no_inconsistency(listed):
    assert [term for term in TERMS if sum(bool(candidate.count) for candidate in listed[term]) > 1] == ["toolbar"]


@pytest.mark.parametrize(
    ("options", "excluded"),
    [
        ({"stop_words": ["Printer", "power-cable"]}, {"printer", "power cable"}),
        ({"max_term_length": 1}, {term for term in TERMS if " " in term}),
        ({"min_term_count": 100}, set(TERMS) - {"hard disk", "cable", "card"}),
    ],
)
def test_options_limit_the_terms(options, excluded):
    terms = set(pictolex.induce(parallel=MEMORY, languages=["en", "fr"], terms=30, **options).sources)
    assert "cable" in terms
    assert not terms & excluded


def test_a_common_word_loses_the_capital_that_only_headings_give_it():
    headings = {"Magnification": "agrandissement", "China": "Chine"}
    rows = [
        (f"{first.title()} {heading}", f"{second} {translation}")
        for heading, translation in headings.items()
        for first, second in [("", ""), *FIRST_ANSWERS.items()]
    ]
    memory = [[*side, *lines] for side, lines in zip(MEMORY, zip(*rows, strict=True), strict=True)]
    terms = set(pictolex.induce(parallel=memory, languages=["en", "fr"], terms=100))
    assert {"magnification", "China"} <= terms


def test_a_phrase_is_translated_by_one_word():
    lexicon = pictolex.induce(
        parallel=MEMORY[::-1], languages=["fr", "en"], words=["mot de passe", "feuille de calcul"]
    )
    assert firsts(lexicon) == {"mot de passe": "password", "feuille de calcul": "spreadsheet"}


def test_a_dictionary_gives_a_phrase_where_no_word_will_do():
    found = firsts(pictolex.induce(parallel=MEMORY, languages=["en", "fr"]))
    assert [found[word] for word in ("password", "keyboard", "cable")] == ["mot de passe", "clavier", "câble"]


def test_listed_candidates_are_the_only_answers_and_keep_their_spelling():
    candidates = ["disque-dur", "Mot de passe", "clavier"]
    lexicon = pictolex.induce(parallel=MEMORY, words=["hard disk", "password"], candidates=candidates)
    assert firsts(lexicon) == {"hard disk": "disque-dur", "password": "Mot de passe"}


def test_a_seeds_pair_stays_though_the_text_lacks_it():
    seed = [("depreciation", "amortissement"), ("hard disk", "unité fixe")]
    lexicon = pictolex.induce(
        parallel=MEMORY, words=[word for word, _ in seed], seed=seed, candidates=[*dict(seed).values(), "disque dur"]
    )
    assert firsts(lexicon) == dict(seed)


def disguised(lines):
    """In letters that no library has words for."""
    letters = str.maketrans(
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "αβψδεφγηιξκλμνοπϙρστθωϝχυζΑΒΨΔΕΦΓΗΙΞΚΛΜΝΟΠϘΡΣΤΘΩϜΧΥΖ"
    )
    return [line.translate(letters) for line in lines]


@pytest.mark.parametrize(("languages", "count"), [(("en", "fr"), 12), (("qaa", "fr"), 12), (("qaa", "qab"), 8)])
def test_the_main_terms_are_found_with_or_without_reference_frequencies(languages, count):
    written = list if languages[0] == "en" else disguised
    found = firsts(pictolex.induce(parallel=[written(MEMORY[0]), MEMORY[1]], languages=languages, terms=count))
    expected = dict(zip(written(TERMS), FIRST_ANSWERS.values(), strict=True))
    assert len(found) == count
    assert sum(expected.get(term) == target for term, target in found.items()) >= count - 2
    assert not set(found) & set(written(["the", "and", "hard", "access memory", "external hard", "random access"]))


def test_a_sample_of_a_long_text_gives_the_same_answers_and_whole_counts():
    bitext = run_lemmatize(parallel=MEMORY).corpora.parallel
    table = build_phrase_table(
        bitext,
        align_words(bitext, cooccurrence(bitext), ROUNDS),
        ["password", "power cable"],
        (Language(), Language()),
        10,
        max_cells=15_000,
    )
    assert [table.targets[row] for row in np.searchsorted(table.group_ids, [0, 1])] == [
        "mot de passe",
        "câble de courant",
    ]
    assert table.counts[0] == table.source_counts[0] == sum("password" in line for line in MEMORY[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parallel": MEMORY, "method": "alignment"}, "only to `method=auto`"),
        ({"documents": MEMORY}, "needs sentence pairs"),
        ({"parallel": [["one cat"], ["un chat"]]}, "too short to find terms"),
    ],
)
def test_terms_that_cannot_be_found_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        pictolex.induce(terms=10, **options)


def test_from_a_tmx_file_to_a_tbx_file_of_new_terms(cli):
    units = "".join(
        f'<tu><tuv xml:lang="en-GB"><seg>{english}</seg></tuv><tuv xml:lang="fr-FR"><seg>{french}</seg></tuv></tu>'
        for english, french in zip(*MEMORY, strict=True)
    )
    Path("memory.tmx").write_text(f'<tmx version="1.4"><header srclang="en-GB"/><body>{units}</body></tmx>', "utf-8")
    Path("glossary.tsv").write_text("keyboard\tclavier\nhard disk\tdisque dur\n", "utf-8")
    for line in (
        "induce --parallel memory.tmx --languages en-GB fr-FR --terms 14 --seed glossary.tsv --save terms -o terms.tsv",
        "export terms -o termbase.tbx --only-new --min-confidence 0.5",
    ):
        code, _, errors = cli(line)
        assert code == 0, errors
    with Path("terms.tsv").open(encoding="utf-8-sig") as file:
        assert {row["target"] for row in csv.DictReader(file, delimiter="\t") if row["source"] == "toolbar"} >= {
            "ruban",
            "bandeau",
        }
    language = "{http://www.w3.org/XML/1998/namespace}lang"
    sections = [each for each in ElementTree.parse("termbase.tbx").getroot()[1].iter() if language in each.attrib]
    terms = {(each.get(language), term.text) for each in sections for term in each.iterfind(".//{*}term")}
    assert {("en-GB", "password"), ("fr-FR", "mot de passe"), ("en-GB", "power cable"), ("en-GB", "RAM")} <= terms
    assert not {("en-GB", "keyboard"), ("en-GB", "hard disk")} & terms
    assert any("mot de passe" in each.text for each in ElementTree.parse("termbase.tbx").iterfind(".//{*}descrip"))
