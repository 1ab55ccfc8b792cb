"""What is taken out of paired lines before they are learned from: markup, and lines that were never translated."""

import pytest
from made_up import write

import pictolex
from pictolex import InputError
from pictolex.pipeline import segments as paired_lines
from pictolex.pipeline.segments import load_segments, strip_line_markup

WORDS = {"perro": "dog", "gato": "cat", "casa": "house", "libro": "book", "mesa": "table", "agua": "water"}
WORDS |= {"fuego": "fire", "luna": "moon", "leche": "milk", "queso": "cheese", "Marta": "Marta", "hotel": "hotel"}


def streamed(pairs, kind="parallel"):
    table = load_segments(kind, list(zip(*pairs, strict=True)), "utf-8", ())
    return list(zip(table.iter_texts(0), table.iter_texts(1), strict=True))


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        ("<b>Save</b> the <a href='x.html'>file</a>", "Save the file"),
        ("<u>F</u>ile<br/>name", "File name"),
        ("Tom &amp; Ann&#39;s &amp;quot;caf&eacute;&quot; &lt;i&gt;x&lt;/i&gt;", 'Tom & Ann\'s "café" x'),
        ("Copy %s to %1$d, %(name)s, %.2f and %1", "Copy … to …, …, … and …"),
        ("Hi {0}, {{user}}, ${HOME} and %PRODUCTNAME", "Hi …, …, … and …"),
        ("{n, plural, one {# file} other {# files}}", "… file … files …"),
        ("See https://example.org/a?b=c&d, or me@example.org.", "See …, or …."),
        ("O&pen &File", "O&pen &File"),  # a label has only one key
        ("Welcome to %store_name, ###USER###", "Welcome to …, …"),
        ("O&pen File", "Open File"),
        ("&copy", "copy"),
        ("開く(&O)...", "開く..."),
        ("[b]Bold[/b] {\\an8}up", "Bold up"),
    ],
)
def test_markup_is_no_word(marked, plain):
    assert streamed([(marked, "uno")]) == [(plain, "uno")]


@pytest.mark.parametrize(
    "line",
    ["He said, <<Come>>", "a < b and c > d", "R&D at AT&T", "Tom & Ann", "50% of 100%ig", "It {was} good", "file_name"],
)
def test_what_only_looks_like_markup_stays(line):
    assert streamed([(line, "uno")]) == [(line, "uno")]


def test_an_underscore_is_a_key_only_in_a_text_that_uses_it_so():
    labels = [("_Open", "Ö_ffnen"), ("Sa_ve {name}", "{name} _speichern"), ("Set max_size", "max_size setzen")]
    assert streamed(labels) == [("Open", "Öffnen"), ("Save …", "… speichern"), labels[2]]
    joined = [("in new_york", "en nueva_york"), ("ice_cream", "helado"), ("it is _so_ good", "muy bueno")]
    assert streamed(joined) == joined


def test_unpaired_text_loses_its_markup_too():
    assert list(strip_line_markup(iter(["<p>a &amp; b</p>", "c"]))) == ["a & b", "c"]


def test_a_merged_verse_is_merged_on_both_sides(monkeypatch):
    monkeypatch.setattr(paired_lines, "BATCH_CHARACTERS", 1)
    verses = [
        ("uno dos tres", "one"),
        ("<range>", "two"),
        ("<range>", "three"),
        ("cuatro", "four"),
        ("cinco", "<range>"),
    ]
    assert streamed(verses) == [
        ("uno dos tres", "one two three"),
        ("", ""),
        ("", ""),
        ("cuatro cinco", "four"),
        ("", ""),
    ]


def sentences(rng, count):
    chosen = (rng.choice(list(WORDS), 6, replace=False) for _ in range(count))
    return [(" ".join(words) + ".", " ".join(map(WORDS.get, words)) + ".") for words in chosen]


@pytest.mark.parametrize("copy", [lambda s, t: (s, s), lambda s, t: (t, t), lambda s, t: (s, s.upper().rstrip("."))])
def test_untranslated_lines_are_emptied_and_counted(copy, rng, caplog, monkeypatch):
    monkeypatch.setattr(paired_lines, "BATCH_CHARACTERS", 1000)
    caplog.set_level("INFO")
    pairs = sentences(rng, 100)
    same = [("Marta", "Marta"), ("Hotel Marta", "Hotel Marta"), ("PDF", "PDF"), *[("Linux", "Linux")] * 2, ("12", "12")]
    copies = [copy(*pair) for pair in pairs[:40]] + [("Gato", "Gato"), ("Ventana", "Ventana")]
    assert streamed(copies + pairs[40:] + same) == [("", "")] * 42 + pairs[40:] + same
    assert "set aside 42 of 108 pairs as untranslated" in caplog.text


def test_an_unknown_name_stays_where_little_is_untranslated(rng):
    pairs = [*sentences(rng, 50), ("Firefox", "Firefox"), ("Transaktion", "transaction")]
    assert streamed(pairs) == pairs


def test_languages_that_are_spelt_alike_keep_their_equal_lines():
    pairs = [("vi har en stor hund her", "vi har en stor hund her"), ("vi har mye her", "vi har meget her")]
    pairs += [("en stor hund bjeffer", "en stor hund gør")]
    assert streamed(pairs) == pairs


def test_words_do_not_translate_as_themselves_but_names_do(rng):
    pairs = [(source, source if at % 2 else target) for at, (source, target) in enumerate(sentences(rng, 300))]
    lexicon = pictolex.induce(parallel=tuple(zip(*pairs, strict=True)), top=1)
    assert {word: lexicon[word][0].target.lower() for word in WORDS} == {s: t.lower() for s, t in WORDS.items()}


def test_the_same_text_on_both_sides_is_refused(rng):
    text = "\n".join(source for source, _ in sentences(rng, 5))
    with pytest.raises(InputError, match="the two sides are the same text"):
        pictolex.induce(parallel=(write("a", text), write("b", text)))


@pytest.mark.parametrize("option", ["parallel", "documents", "text", "vectors", "images", "captions"])
def test_the_same_path_on_both_sides_is_refused(option):
    write("folder/a", "x")
    with pytest.raises(InputError, match=f"`{option}` has folder/a on both sides"):
        pictolex.induce(**{option: ("folder/a", "folder/../folder/a")})


def test_a_seed_of_other_languages_draws_a_warning(rng, caplog):
    pictolex.induce(parallel=tuple(zip(*sentences(rng, 30), strict=True)), seed={"Hund": "chien"})
    assert "none of the seed's 1 pairs occurs" in caplog.text
