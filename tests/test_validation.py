"""Line-aligned corpora that are not what they seem: unrelated, shifted, repeated, or in another language."""

import re
from itertools import product

import numpy as np
import pytest
from made_up import parallel_text, write
from parallel_files import list_pairs, load_gospels
from stages import run_tokenize

import pictolex
from pictolex import InputError
from pictolex.alignment.validation import _decode_states
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.text import tokenize

SPANISH, ENGLISH = (list(side) for side in load_gospels())
TRUE_PAIRS = set(zip(SPANISH, ENGLISH, strict=True))
# A language that nothing knows: Spanish with its letters permuted.
UNKNOWN = [line.lower().translate(str.maketrans("aeiouycdlnqrs", "iuaeowktrmpnh")) for line in SPANISH]


def pair(source, target, **options):
    return list_pairs(run_tokenize(parallel=(source, target), **options).parallel)


def count_wrong(pairs):
    return sum(pair not in TRUE_PAIRS for pair in pairs)


def write_lines(name, lines):
    return write(name, "\n".join(lines))


@pytest.mark.parametrize("line_count", [10, 30, 150, 3779])
def test_a_clean_corpus_is_left_as_it_is(line_count, caplog):
    assert pair(SPANISH[-line_count:], ENGLISH[-line_count:], languages=("es", "en")) == [
        *zip(SPANISH[-line_count:], ENGLISH[-line_count:], strict=True)
    ]
    assert not caplog.text


def test_a_loose_translation_is_left_as_it_is(rng, caplog):
    """Each line keeps a random part of its words, and gains some from another line."""
    words = [line.split() for line in ENGLISH]
    loose = [
        " ".join([word for word in line if rng.random() < 0.5] + words[rng.integers(len(words))][: rng.integers(1, 20)])
        for line in words[:1500]
    ]
    assert len(pair(SPANISH[:1500], loose)) == 1500 and not caplog.text


def test_a_glossary_has_too_few_words_in_a_line_to_be_refused(rng):
    sides = [rng.permutation(sorted(set(re.findall(r"\w+", " ".join(side)))))[:300].tolist() for side in load_gospels()]
    assert len(pair(*sides)) > 290


@pytest.mark.parametrize(("line_count", "repeats"), [(40, 1), (150, 1), (150, 10), (1000, 1)])
@pytest.mark.parametrize("as_files", [False, True])
def test_unrelated_lines_are_refused(line_count, repeats, as_files):
    sides = SPANISH[100 : 100 + line_count] * repeats, ENGLISH[-line_count:] * repeats
    with pytest.raises(InputError, match=r"do not line up: only \d+ of"):
        pair(*(map(write_lines, ("es.txt", "en.txt"), sides, strict=True) if as_files else sides))


def test_an_unrelated_half_is_set_aside_and_located(caplog):
    pairs = pair(SPANISH[:1000], ENGLISH[:500] + ENGLISH[-500:])
    assert count_wrong(pairs) <= 3 and len(pairs) >= 495
    first, last = re.search(r"set aside \d+ lines .*\(line (\d+) to line (\d+)", caplog.text).groups()
    assert abs(int(first) - 501) <= 3 and int(last) == 1000


@pytest.mark.parametrize(("start", "shift"), [(500, 5), (500, 1), (0, 5), (300, 200)])
def test_shifted_lines_are_realigned(start, shift, caplog):
    pairs = pair(SPANISH[2500:3500], ENGLISH[2500 : 2500 + start] + ENGLISH[2500 + start + shift : 3500 + shift])
    assert count_wrong(pairs) <= 10 and len(pairs) >= 985 - shift
    assert abs(int(re.search(r"realigned \d+ lines .*\(line (\d+) to", caplog.text)[1]) - start - shift) <= 3


def test_short_mispaired_stretches_are_located_by_reference(caplog):
    target = list(ENGLISH)
    for start in (700, 1500, 2900):  # as where a title counts as a verse
        target[start : start + 12] = ["A song of ascents.", *ENGLISH[start : start + 11]]
    paths = [
        write_lines(name, (f"v{number}\t{line}" for number, line in enumerate(lines)))
        for name, lines in (("es.tsv", SPANISH), ("en.tsv", target))
    ]
    bitext = run_tokenize(parallel=paths).parallel
    assert count_wrong(list_pairs(bitext)) <= 3
    assert (bitext[0].read_reference(1505), bitext[1].read_line(1505)) == ("v1505", ENGLISH[1505])
    assert re.search(r"realigned .*v150\d to v151[01]", caplog.text)


def test_books_in_another_order_are_paired_again():
    pairs = pair(SPANISH[:1200], ENGLISH[:600] + ENGLISH[900:1200] + ENGLISH[600:900])
    assert count_wrong(pairs) <= 10 and len(pairs) >= 1180


@pytest.mark.parametrize("missing", [0, 400, 797])
def test_a_file_that_lacks_a_line_is_realigned(missing):
    target = ENGLISH[:missing] + ENGLISH[missing + 1 : 800]
    pairs = pair(write_lines("es.txt", SPANISH[:800]), write_lines("en.txt", target))
    assert count_wrong(pairs) <= 4 and len(pairs) >= 792


def test_decoding_finds_the_likeliest_states(rng):
    for _ in range(20):
        evidence = np.r_[-9, rng.normal(0, 3, 8), -9]
        sequences = np.array(list(product([False, True], repeat=len(evidence))))
        switches = np.diff(sequences, prepend=False, append=False).sum(axis=1)
        assert (
            _decode_states(evidence, 4).tolist() == sequences[(sequences @ evidence - 2 * switches).argmax()].tolist()
        )


def test_repeated_segments_are_one_piece_of_evidence():
    source, target = SPANISH[100:300], ENGLISH[100:300]
    once = pictolex.induce(parallel=(source, target), languages=("qaa", "en"), top=1)
    retyped = [line.upper() + "!" for line in source]
    repeated = pictolex.induce(parallel=(source * 9 + retyped, target * 10), languages=("qaa", "en"), top=1)
    confidences = [
        {word: lexicon[word][0].confidence for word in ("luz", "padre", "cielos")} for lexicon in (once, repeated)
    ]
    assert confidences[1] == pytest.approx(confidences[0], abs=1e-3)
    assert (repeated.confidences > 0.9).sum() == (once.confidences > 0.9).sum()


def test_a_repeated_segment_is_still_counted_and_another_translation_is_no_repeat():
    source, target = run_tokenize(parallel=(["Save file", "save file.", "Save file"], ["a b", "A b", "a c"])).parallel
    assert source.duplicates.tolist() == target.duplicates.tolist() == [[1, 0]]
    assert (source.counts.tolist(), source.occurrence_counts.tolist()) == ([2, 2], [3, 3])
    assert source.read_line(1) == "save file."


@pytest.mark.parametrize(
    ("source", "languages", "message"),
    [
        (SPANISH, ("en", "es"), r"is in Spanish \(es\), but .* given as English \(en\).* order of the texts"),
        (SPANISH, ("tr", "en"), r"is in Spanish \(es\), but .* given as Turkish"),
        (SPANISH, ("pt", "en"), r"is in Spanish \(es\), but .* given as Portuguese"),
        (SPANISH, ("sw", "en"), r"is in Spanish \(es\), but .* given as Swahili"),
        (SPANISH, ("es", "de"), r"is in English \(en\), but .* given as German"),
        (UNKNOWN, ("en", "qaa"), r"is in English \(en\), but .* order of the texts"),
    ],
    ids=lambda value: "-".join(value) if len(value) == 2 else "",
)
@pytest.mark.parametrize("option", ["parallel", "text"])
def test_a_text_in_another_language_than_its_tag_is_refused(source, languages, message, option):
    with pytest.raises(InputError, match=message):
        run_tokenize(**{option: (source[500:700], ENGLISH[500:700])}, languages=languages)


@pytest.mark.parametrize("tag", ["es-MX", "qaa", "gl"])
def test_a_private_tag_or_a_close_relatives_is_accepted(tag):
    assert len(pair(SPANISH[500:700], ENGLISH[500:700], languages=(tag, "en"))) == 200


@pytest.mark.parametrize(
    ("main", "other", "tag"), [(SPANISH, UNKNOWN, "es"), (UNKNOWN, SPANISH, "qaa")], ids=["es", "qaa"]
)
@pytest.mark.parametrize("fraction", [0.05, 0.3])
@pytest.mark.parametrize("side", [0, 1])
def test_lines_in_a_third_language_are_set_aside(main, other, tag, fraction, side, rng, caplog):
    mixed, order = [(other if rng.random() < fraction else main)[line] for line in range(1000)], 1 - 2 * side
    pairs = pair(*(mixed, ENGLISH[:1000])[::order], languages=(tag, "en")[::order])
    remaining, expected = {pair[side] for pair in pairs}, set(mixed) & set(main)
    assert len(remaining - expected) <= 3 and len(expected - remaining) <= 10
    assert "in another language than the rest" in caplog.text


def test_rows_with_swapped_columns_are_set_aside(rng):
    rows = [row[:: -1 if rng.random() < 0.2 else 1] for row in zip(SPANISH[:1000], ENGLISH[:1000], strict=True)]
    pairs = pair(*zip(*rows, strict=True), languages=("es", "en"))
    assert count_wrong(pairs) <= 3 and len(pairs) >= 0.98 * len(set(rows) & TRUE_PAIRS)


def test_two_topics_with_no_word_in_common_are_not_two_languages(rng, caplog):
    source, target, _ = parallel_text(rng, 300)
    assert len(pair(SPANISH[:700] + source, ENGLISH[:700] + target)) == 1000 and not caplog.text


@pytest.mark.parametrize("seed", range(4))
def test_lines_with_one_of_a_few_markers_are_one_language(seed, caplog):
    rng = np.random.default_rng(seed)
    rows = rng.integers(60, size=(250, 5)).tolist()
    source = [" ".join(f"k{stem}a{rng.integers(5)}" for stem in row) + f" m{rng.integers(5)}" for row in rows]
    assert len(pair(source, [" ".join(f"w{stem}" for stem in row) for row in rows])) == 250 and not caplog.text


def test_two_languages_in_equal_parts_need_a_tag():
    source = UNKNOWN[:550] + SPANISH[550:1000]
    assert len({text for text, _ in pair(source, ENGLISH[:1000], languages=("es", "en"))} - set(SPANISH)) <= 10
    with pytest.raises(InputError, match="in two languages in about equal parts"):
        pair(source, ENGLISH[:1000])


def test_references_and_repairs_are_saved_with_a_run(tmp_path, monkeypatch):
    paths = [
        write_lines(name, (f"v{number}\t{line}" for number, line in enumerate(lines)))
        for name, lines in (("es.tsv", SPANISH[:300]), ("en.tsv", ENGLISH[:150] + ENGLISH[151:301]))
    ]
    inputs, model = load_inputs({"parallel": paths}), DiskCache(tmp_path / "model")
    tokenize(inputs, model)
    monkeypatch.setattr("pictolex.pipeline.text._read_texts", None)
    source, target = tokenize(inputs, model).parallel
    assert (source.read_reference(200), target.read_line(200)) == ("v200", ENGLISH[200])
